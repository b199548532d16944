/* SPDX-License-Identifier: MIT */
#include "accounting/grouper.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/name.h"

#include <string.h>
#include <sys/param.h>

/* In a full grouping, a value that has had no member for so long makes room for a new one. */
#define KEEP_NS (3600 * PJ_SECOND)

/* However others flood a grouping, a namespace or a user may have this part of MaxGroupValues. */
#define FAIR_DIVISOR 10

static const char *name_of(const struct pj_grouper *grouper, size_t index)
{
    return grouper->options->groupings.items[index].name;
}

static bool is_value_of(const struct pj_account *account, const char *grouping)
{
    return account->is_limited && account->subject.grouping == grouping;
}

void pj_grouper_begin_sweep(struct pj_grouper *grouper, uint64_t now_ns)
{
    grouper->now_ns = now_ns;
    grouper->n_held = 0;
    for (size_t i = 0; i < grouper->options->groupings.count; i++) {
        struct pj_account **unassigned = &grouper->of[i].unassigned;

        if (!*unassigned)
            *unassigned =
                pj_accounts_of_value(grouper->accounts, name_of(grouper, i), PJ_UNASSIGNED, true);
        if (*unassigned)
            (*unassigned)->present = (*unassigned)->ran = true;
    }
}

/* Closes the value that has been without members for longest, if that is long enough. */
static bool make_room(struct pj_grouper *grouper, size_t index)
{
    struct pj_grouping_state *state = &grouper->of[index];
    struct pj_account *account, *oldest = NULL;

    if (state->n_values < (size_t)grouper->options->max_group_values)
        return true;
    if (grouper->now_ns < state->vacancy_ns)
        return false;

    TAILQ_FOREACH(account, &grouper->accounts->live, link) {
        if (is_value_of(account, name_of(grouper, index)) && !account->present &&
            account->absent_sweeps > PJ_ZERO_SWEEPS &&
            (!oldest || account->present_ns < oldest->present_ns))
            oldest = account;
    }
    state->vacancy_ns = (oldest ? oldest->present_ns : grouper->now_ns) + KEEP_NS;
    if (!oldest || grouper->now_ns < state->vacancy_ns)
        return false;

    pj_accounts_close_live(grouper->accounts, oldest);
    state->n_values--;
    return true;
}

/* Whose value it is: a namespace's, or a user's. */
static uint32_t origin_of(const struct pj_labels *labels)
{
    if (labels->creator != 0)
        return labels->creator;
    return pj_hash(PJ_HASH_START, labels->of[PJ_LABEL_NAMESPACE] ?: "");
}

struct crowding {
    bool has_fair_part; /* the one who asks for a value */
    bool is_flooded;    /* somebody has more than that */
};

static struct crowding find_crowding(const struct pj_grouper *grouper, size_t index,
                                     uint32_t origin)
{
    size_t fair = MAX((size_t)grouper->options->max_group_values / FAIR_DIVISOR, 1), n_own = 0;
    const struct pj_account *account;
    bool is_flooded = false;

    TAILQ_FOREACH(account, &grouper->accounts->live, link) {
        if (is_value_of(account, name_of(grouper, index))) {
            n_own += account->origin == origin;
            is_flooded |= account->is_surplus;
        }
    }
    return (struct crowding){n_own >= fair, is_flooded};
}

/* Values from labels count towards MaxGroupValues, since tenants invent them. A rule's do not. */
static struct pj_account *open_value(struct pj_grouper *grouper, size_t index,
                                     const struct pj_assignment *assignment, uint32_t origin)
{
    struct pj_grouping_state *state = &grouper->of[index];
    const char *name = name_of(grouper, index);
    bool is_limited = assignment->key && strcmp(assignment->value, PJ_UNASSIGNED) != 0 &&
                      strcmp(assignment->value, PJ_OVERFLOW) != 0;

    struct pj_account *account =
        pj_accounts_of_value(grouper->accounts, name, assignment->value, !is_limited);
    if (account && account->is_limited && assignment->pattern) {
        account->is_limited = false;
        state->n_values--;
        state->vacancy_ns = 0;
    }
    if (account || !is_limited)
        return account;

    struct crowding crowding = find_crowding(grouper, index, origin);
    bool may_exceed = crowding.is_flooded && !crowding.has_fair_part &&
                      state->n_values < 2 * (size_t)grouper->options->max_group_values;
    if (!make_room(grouper, index) && !may_exceed)
        return state->overflow = pj_accounts_of_value(grouper->accounts, name, PJ_OVERFLOW, true);

    account = pj_accounts_of_value(grouper->accounts, name, assignment->value, true);
    if (account) {
        account->is_limited = true;
        account->origin = origin;
        account->is_surplus = crowding.has_fair_part;
        state->n_values++;
    }
    return account;
}

/* Returns false without memory. */
static bool assign(struct pj_grouper *grouper, struct pj_grouped *grouped, size_t index,
                   bool may_wait)
{
    struct pj_place_in_grouping *place = &grouped->places[index];
    struct pj_assignment assignment;

    pj_grouping_assign(&grouper->options->groupings.items[index], grouped->labels,
                       (size_t)grouper->options->max_name_length, &assignment);
    place->account = NULL;
    if (assignment.is_awaited && may_wait)
        return true;

    place->account = open_value(grouper, index, &assignment, origin_of(grouped->labels));
    if (!place->account)
        return false;

    place->account->present = true;
    if (place->held.rows) {
        pj_totals_release(&place->account->totals, &place->held);
        pj_totals_clear(&place->held);
        place->account->ran = true;
    }
    return true;
}

static bool may_leave_overflow(const struct pj_grouper *grouper, const struct pj_grouped *grouped,
                               size_t index)
{
    const struct pj_grouping_state *state = &grouper->of[index];

    return state->overflow && grouped->places[index].account == state->overflow &&
           grouper->now_ns >= state->vacancy_ns;
}

void pj_grouper_place(struct pj_grouper *grouper, struct pj_grouped *grouped,
                      const struct pj_sample *sample, struct pj_subject *own)
{
    size_t count = grouper->options->groupings.count;

    /* A skipped cgroup may stay pending for good. It is placed, to mark its value as incomplete. */
    bool is_named = !sample->is_pending || sample->is_incomplete;
    bool was_placed = grouped->is_placed && grouped->labels == sample->labels, is_held = false;

    if (!grouped->places && !(grouped->places = calloc(count, sizeof *grouped->places)))
        return;
    if (is_named && !was_placed) {
        pj_labels_unref(grouped->labels);
        grouped->labels = pj_labels_ref(sample->labels);
    }

    grouped->is_placed = is_named;
    for (size_t i = 0; i < count; i++) {
        struct pj_place_in_grouping *place = &grouped->places[i];

        if (!is_named)
            place->account = NULL;
        else if (!was_placed || may_leave_overflow(grouper, grouped, i))
            grouped->is_placed &= assign(grouper, grouped, i, true);

        if (place->account) {
            pj_account_mark(place->account, sample);
        } else if (sample->counts != PJ_NO_COUNTS) {
            place->held.n_slots = 1;
            pj_totals_grow(&place->held, 1);
        }
        if (own)
            own->grouped[i] = place->account ? &place->account->subject : NULL;
        is_held |= place->held.rows != NULL;
    }
    grouper->n_held += is_held;
}

void pj_grouper_drop(struct pj_grouper *grouper, struct pj_grouped *grouped)
{
    for (size_t i = 0; grouped->places && i < grouper->options->groupings.count; i++) {
        if (grouped->places[i].held.rows && grouped->labels)
            assign(grouper, grouped, i, false);
        pj_totals_clear(&grouped->places[i].held);
    }
    free(grouped->places);
    pj_labels_unref(grouped->labels);
}
