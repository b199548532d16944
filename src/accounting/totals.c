/* SPDX-License-Identifier: MIT */
#include "accounting/totals.h"

#include "base/array.h"

#include <stdlib.h>

static size_t row_size(const struct pj_totals *totals)
{
    return sizeof(struct pj_row) + totals->n_slots * sizeof(struct pj_tally);
}

int pj_totals_grow(struct pj_totals *totals, size_t n_rows)
{
    return pj_array_reserve(&totals->rows, &totals->n_rows, n_rows, row_size(totals));
}

void pj_totals_clear(struct pj_totals *totals)
{
    free(totals->rows);
}

struct pj_row *pj_totals_row(const struct pj_totals *totals, size_t index)
{
    return (void *)((char *)totals->rows + index * row_size(totals));
}

void pj_totals_begin_sweep(struct pj_totals *totals)
{
    if (!totals->has_changed)
        return;

    totals->has_changed = false;
    for (size_t r = 0; r < totals->n_rows; r++) {
        struct pj_row *row = pj_totals_row(totals, r);

        for (enum pj_domain_id domain = 0; domain < PJ_N_BILLED; domain++) {
            row->active[domain].sweep_uj = row->idle[domain].sweep_uj = 0;
            row->active[domain].missed = row->idle[domain].missed = false;
        }
        for (size_t slot = 0; slot < totals->n_slots; slot++)
            row->slots[slot].sweep = (struct pj_count){0};
    }
}

void pj_totals_end_sweep(struct pj_totals *totals)
{
    for (size_t r = 0; totals->has_changed && r < totals->n_rows; r++) {
        struct pj_row *row = pj_totals_row(totals, r);

        for (size_t slot = 0; slot < totals->n_slots; slot++)
            row->slots[slot].total += pj_count_estimate(&row->slots[slot].sweep);
    }
}

static void add_counts(const struct pj_totals *totals, size_t index, const struct pj_count *counts)
{
    if (index >= totals->n_rows)
        return;

    struct pj_row *row = pj_totals_row(totals, index);
    for (size_t slot = 0; slot < totals->n_slots; slot++)
        pj_count_merge(&row->slots[slot].sweep, &counts[slot]);
}

void pj_totals_add_counts(struct pj_totals *totals, struct pj_layout layout,
                          const struct pj_snapshot *snapshot, const struct pj_sample *sample)
{
    struct pj_shape shape = pj_setup_shape(snapshot->setup);
    const struct pj_count *counts = &snapshot->counts[sample->counts];

    totals->has_changed = true;
    for (size_t cpu = 0; cpu < layout.n_cpus; cpu++, counts += shape.n_slots)
        add_counts(totals, pj_layout_cpu_row(cpu), counts);

    for (size_t socket = 0; socket < snapshot->n_sockets; socket++) {
        for (size_t type = 0; type < shape.n_types; type++, counts += shape.n_slots) {
            add_counts(totals, 0, counts);
            if (socket < layout.n_sockets)
                add_counts(totals, pj_layout_socket_row(layout, socket), counts);
        }
    }
}

static void add_joules(struct pj_joules *joules, uint64_t energy_uj, bool is_known)
{
    joules->sweep_uj += energy_uj;
    joules->total_uj += energy_uj;
    joules->missed |= !is_known;
}

static void add_share(const struct pj_totals *totals, size_t index, const struct pj_share *share)
{
    if (index >= totals->n_rows)
        return;

    struct pj_row *row = pj_totals_row(totals, index);
    add_joules(&row->active[share->domain], share->energy_uj, share->is_known);
    add_joules(&row->idle[share->domain], share->idle_uj, share->is_idle_known);
}

void pj_totals_add_share(struct pj_totals *totals, struct pj_layout layout,
                         const struct pj_share *share)
{
    totals->has_changed = true;
    add_share(totals, 0, share);
    if (share->socket < layout.n_sockets)
        add_share(totals, pj_layout_socket_row(layout, share->socket), share);
}
