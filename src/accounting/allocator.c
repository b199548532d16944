/* SPDX-License-Identifier: MIT */
#include "accounting/allocator.h"

#include "accounting/estimate.h"
#include "accounting/portion.h"
#include "accounting/rules/socket.h"
#include "base/assert.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

void pj_allocator_clear(struct pj_allocator *allocator)
{
    struct pj_draft *draft = &allocator->draft;

    for (size_t i = 0; i < draft->sockets_capacity; i++)
        free(draft->sockets[i].claims);
    free(draft->sockets);
    free(draft->host.claims);
    free(draft->books);
    free(draft->shares);
    free(draft->charges);
    pj_step_rule_clear(&allocator->steps);
    pj_device_rule_clear(&allocator->devices);
    pj_rest_rule_clear(&allocator->rest);
}

/* A book keeps only its identity and a little history from one sweep to the next. */
static void reset_book(struct pj_book *book)
{
    if (pj_has_floor(book->next_floor))
        book->earlier_origin = book->next_floor.origin;

    *book = (struct pj_book){
        .domain = book->domain,
        .index = book->index,
        .reading = {.step_ns = book->reading.step_ns,
                    .whole_since_ns = book->reading.whole_since_ns,
                    .until_ns = book->reading.until_ns},
        .lowest = book->lowest,
        .earlier_origin = book->earlier_origin,
        .model_weight = NAN,
        .model_error = NAN,
    };
}

static void begin_draft(struct pj_draft *draft, const struct pj_snapshot *snapshot,
                        const struct pj_audience *audience)
{
    draft->snapshot = snapshot;
    draft->has_load = snapshot->load_ns == pj_snapshot_elapsed_ns(snapshot);
    draft->n_shares = 0;
    for (size_t i = 0; i < draft->n_books; i++)
        reset_book(&draft->books[i]);

    PJ_RESERVE(draft->charges, draft->charges_capacity, audience->n_cgroups);
    draft->n_cgroups = MIN(draft->charges_capacity, audience->n_cgroups);
    for (size_t i = 0; i < draft->n_cgroups; i++)
        draft->charges[i] = (struct pj_cgroup_charge){0};

    PJ_RESERVE(draft->sockets, draft->sockets_capacity, audience->n_sockets);
    draft->n_sockets = MIN(draft->sockets_capacity, audience->n_sockets);
    for (size_t i = 0; i < draft->n_sockets; i++)
        pj_work_of_socket(&draft->sockets[i], snapshot, draft->n_cgroups, i);
}

static struct pj_book *find_book(const struct pj_draft *draft, enum pj_domain_id domain,
                                 size_t index)
{
    for (size_t i = 0; i < draft->n_books; i++) {
        if (draft->books[i].domain == domain && draft->books[i].index == index)
            return &draft->books[i];
    }
    return NULL;
}

/* Returns NULL without memory. Adding a book moves the others. */
static struct pj_book *need_book(struct pj_draft *draft, enum pj_domain_id domain, size_t index)
{
    struct pj_book *book = find_book(draft, domain, index);
    if (book)
        return book;
    if (PJ_RESERVE(draft->books, draft->books_capacity, draft->n_books + 1) < 0)
        return NULL;

    book = &draft->books[draft->n_books++];
    *book = (struct pj_book){.domain = domain, .index = index};
    reset_book(book);
    return book;
}

/* All of a reading is booked. The sweep's figure is the reading's mean power for the length of the
 * sweep, which is the reading itself when the two intervals are the same. */
static void add_reading(struct pj_draft *draft, const struct pj_energy_sample *sample)
{
    const struct pj_snapshot *snapshot = draft->snapshot;
    struct pj_book *book = need_book(draft, sample->domain, sample->index);
    if (!book)
        return;

    struct pj_reading *reading = &book->reading;
    reading->is_listed = true;
    reading->step_ns = sample->step_ns;
    reading->energy_uj += sample->energy_uj;
    reading->span_ns = sample->end_ns - sample->begin_ns;
    reading->is_whole = reading->span_ns > 0 && !sample->has_gap;
    book->booked_uj = reading->energy_uj;
    book->has_power = reading->is_whole;
    reading->covers_sweep = false;
    if (reading->span_ns == 0)
        return;

    if (sample->has_gap)
        reading->whole_since_ns = sample->end_ns;
    else if (sample->begin_ns > reading->until_ns)
        reading->whole_since_ns = sample->begin_ns;
    reading->until_ns = sample->end_ns;

    uint64_t elapsed_ns = pj_snapshot_elapsed_ns(snapshot);
    book->sweep_uj = sample->energy_uj;
    if (reading->span_ns != elapsed_ns)
        book->sweep_uj =
            pj_whole_uj((double)sample->energy_uj * (double)elapsed_ns / (double)reading->span_ns);
    reading->covers_sweep = reading->is_whole && sample->begin_ns <= snapshot->begin_ns &&
                            sample->end_ns >= snapshot->end_ns &&
                            book->sweep_uj <= sample->energy_uj;
}

/* A replay's options may leave out what was recorded. */
static bool is_wanted(const struct pj_draft *draft, const struct pj_energy_sample *sample,
                      size_t n_devices)
{
    const struct pj_options *options = draft->options;

    if (pj_domains[sample->domain].place == PJ_PLACE_DEVICE)
        return options->accelerators && sample->index < n_devices;
    if (sample->index >= draft->n_sockets)
        return false;
    if (sample->domain == PJ_PLATFORM)
        return pj_options_platform(options) != PJ_PLATFORM_NONE;
    if (sample->domain == PJ_REST && sample->step_ns == 0)
        return false;
    return options->energy_source != PJ_SOURCE_ESTIMATE && options->energy_source != PJ_SOURCE_NONE;
}

static void add_readings(struct pj_draft *draft, size_t n_devices)
{
    const struct pj_snapshot *snapshot = draft->snapshot;
    bool is_estimated = draft->options->energy_source == PJ_SOURCE_ESTIMATE;
    struct pj_energy_sample estimate;

    for (size_t socket = 0; is_estimated && socket < draft->n_sockets; socket++) {
        if (pj_estimate(draft->options, snapshot, socket, &estimate))
            add_reading(draft, &estimate);
    }
    for (size_t i = 0; i < snapshot->n_energy; i++) {
        if (is_wanted(draft, &snapshot->energy[i], n_devices))
            add_reading(draft, &snapshot->energy[i]);
    }

    /* The rest has no sensor of its own. `stat` ends too soon for a platform's meter. */
    if (find_book(draft, PJ_PLATFORM, 0) && draft->options->target == PJ_ALL_WORKLOADS)
        need_book(draft, PJ_REST, 0);
}

static enum pj_book_rule choose_rule(const struct pj_book *book)
{
    enum pj_place place = pj_domains[book->domain].place;

    if (!pj_domain_is_billed(book->domain))
        return PJ_NO_RULE;
    if (place == PJ_PLACE_DEVICE)
        return PJ_DEVICE_RULE;
    if (book->reading.step_ns > 0)
        return PJ_STEP_RULE;
    return place == PJ_PLACE_SOCKET ? PJ_SOCKET_RULE : PJ_REST_RULE;
}

static void apply_rule(struct pj_allocator *allocator, struct pj_book *book)
{
    struct pj_draft *draft = &allocator->draft;

    if (book->rule == PJ_SOCKET_RULE)
        pj_socket_rule(draft, book);
    else if (book->rule == PJ_STEP_RULE)
        pj_step_rule(&allocator->steps, draft, book);
    else if (book->rule == PJ_DEVICE_RULE)
        pj_device_rule(&allocator->devices, draft, book);
    else if (book->rule == PJ_REST_RULE)
        pj_rest_rule(&allocator->rest, draft, book, find_book(draft, PJ_PLATFORM, 0));

    PJ_ASSERT(book->split.idle_uj + book->split.cgroups_uj + book->split.other_uj <=
              book->booked_uj);
}

/* A socket that lacks a domain which another has makes the share of whoever ran there unknown, and
 * not 0. Those shares are of no book. */
static void add_unmetered_shares(struct pj_draft *draft, enum pj_domain_id domain)
{
    for (size_t socket = 0; socket < draft->n_sockets; socket++) {
        if (find_book(draft, domain, socket))
            continue;

        struct pj_book none = {.domain = domain,
                               .index = socket,
                               .rule = PJ_SOCKET_RULE,
                               .work = &draft->sockets[socket]};
        pj_draft_offer_work(draft, &none);
        pj_draft_divide(draft, &none);
    }
}

static void apply_rules(struct pj_allocator *allocator)
{
    struct pj_draft *draft = &allocator->draft;
    bool is_by_socket[PJ_N_DOMAIN_IDS] = {false}, needs_host = false;

    for (size_t i = 0; i < draft->n_books; i++) {
        struct pj_book *book = &draft->books[i];

        book->rule = choose_rule(book);
        is_by_socket[book->domain] |= book->rule == PJ_SOCKET_RULE;
        needs_host |= book->rule == PJ_STEP_RULE || book->rule == PJ_REST_RULE;
    }
    if (needs_host)
        pj_work_of_host(&draft->host, draft->snapshot, draft->n_cgroups, draft->sockets,
                        draft->n_sockets);

    for (enum pj_book_rule rule = PJ_SOCKET_RULE; rule < PJ_N_RULES; rule++) {
        for (size_t i = 0; i < draft->n_books; i++) {
            if (draft->books[i].rule == rule)
                apply_rule(allocator, &draft->books[i]);
        }
    }
    for (enum pj_domain_id domain = 0; domain < PJ_N_BILLED; domain++) {
        if (is_by_socket[domain])
            add_unmetered_shares(draft, domain);
    }
}

struct pj_allocation pj_allocate(struct pj_allocator *allocator, const struct pj_snapshot *snapshot,
                                 const struct pj_audience *audience)
{
    struct pj_draft *draft = &allocator->draft;

    begin_draft(draft, snapshot, audience);
    add_readings(draft, MIN(audience->n_devices, snapshot->n_devices));
    apply_rules(allocator);

    return (struct pj_allocation){
        .options = draft->options,
        .snapshot = snapshot,
        .books = draft->books,
        .n_books = draft->n_books,
        .shares = draft->shares,
        .n_shares = draft->n_shares,
        .names = audience->names,
        .charges = draft->charges,
        .n_cgroups = draft->n_cgroups,
        .sockets = draft->sockets,
        .n_sockets = draft->n_sockets,
    };
}
