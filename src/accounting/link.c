/* SPDX-License-Identifier: MIT */
#include "accounting/link.h"

#include <sys/param.h>

void pj_link_wait(struct pj_link *link, size_t n_slots, size_t n_rows, struct pj_account *fallback)
{
    link->account = NULL;
    link->held.n_slots = n_slots;
    link->n_rows_to_hold = n_rows;
    link->fallback = fallback;
}

static void add_joules_to_totals(struct pj_row *row, const struct pj_row *held)
{
    for (enum pj_domain_id domain = 0; domain < PJ_N_BILLED; domain++) {
        row->active[domain].total_uj += held->active[domain].total_uj;
        row->idle[domain].total_uj += held->idle[domain].total_uj;
    }
}

static void add_to_sweep(struct pj_row *row, const struct pj_row *held)
{
    for (enum pj_domain_id domain = 0; domain < PJ_N_BILLED; domain++) {
        row->active[domain].sweep_uj += held->active[domain].total_uj;
        row->idle[domain].sweep_uj += held->idle[domain].total_uj;
    }
    row->slots[PJ_TIME_SLOT].sweep.value += held->slots[PJ_TIME_SLOT].total;
}

/* A grouping's rates catch up too, since stores integrate them to get a team's energy. It has one
 * row, and no count but CPU time, which the sweep's end then adds to its total. */
static void hand_over(const struct pj_totals *held, struct pj_account *account)
{
    struct pj_totals *totals = &account->totals;

    if (account->subject.scope == PJ_SCOPE_GROUPING) {
        add_joules_to_totals(pj_totals_row(totals, 0), pj_totals_row(held, 0));
        add_to_sweep(pj_totals_row(totals, 0), pj_totals_row(held, 0));
        totals->has_changed = true;
        return;
    }

    for (size_t i = 0; i < MIN(held->n_rows, totals->n_rows); i++) {
        struct pj_row *row = pj_totals_row(totals, i);

        add_joules_to_totals(row, pj_totals_row(held, i));
        for (size_t slot = 0; slot < held->n_slots; slot++)
            row->slots[slot].total += pj_totals_row(held, i)->slots[slot].total;
    }
}

void pj_link_attach(struct pj_link *link, struct pj_account *account)
{
    if (account && pj_link_is_holding(link))
        hand_over(&link->held, account);
    pj_totals_clear(&link->held);
    *link = (struct pj_link){.account = account};
}

/* Where the figures of a link with no account go, or NULL. */
static struct pj_totals *make_room(struct pj_link *link)
{
    pj_totals_grow(&link->held, link->n_rows_to_hold);
    if (pj_link_is_holding(link))
        return &link->held;
    return link->fallback ? &link->fallback->totals : NULL;
}

void pj_link_add_counts(struct pj_link *link, struct pj_layout layout,
                        const struct pj_snapshot *snapshot, const struct pj_sample *sample)
{
    struct pj_totals *totals = link->account ? &link->account->totals : make_room(link);

    if (totals)
        pj_totals_add_counts(totals, layout, snapshot, sample);

    /* Each sweep's counts are scaled by their own times, so they are added up at once. */
    if (totals == &link->held) {
        pj_totals_end_sweep(totals);
        pj_totals_begin_sweep(totals);
    }
}

void pj_link_add_share(struct pj_link *link, struct pj_layout layout, const struct pj_share *share)
{
    struct pj_totals *totals = NULL;

    if (link->account)
        totals = &link->account->totals;
    else if (share->energy_uj > 0 || share->idle_uj > 0)
        totals = make_room(link);
    if (totals)
        pj_totals_add_share(totals, layout, share);
}
