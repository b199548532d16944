/* SPDX-License-Identifier: MIT */
/* One subject's figures: this sweep's, and its totals. The first row is for the whole subject.
 * A workload may then have a row for each CPU, and after those a row for each socket. */
#pragma once

#include "accounting/allocation.h"

struct pj_tally {
    struct pj_count sweep;
    double total, reported;
    bool was_reported;
};

struct pj_joules {
    uint64_t sweep_uj;
    uint64_t total_uj; /* enough for 500 years at 1 kW */
    uint64_t reported_uj;
    bool missed; /* some of this sweep's energy is not known */
    bool was_reported;
};

struct pj_row {
    struct pj_joules active[PJ_N_BILLED], idle[PJ_N_BILLED];
    struct pj_tally slots[];
};

/* Set `n_slots`, and leave the rest zero. */
struct pj_totals {
    size_t n_slots, n_rows;
    void *rows;
    bool has_changed; /* in this sweep */
};

/* How many rows there are of each kind, after the first. */
struct pj_layout {
    size_t n_cpus, n_sockets;
};

static inline size_t pj_layout_cpu_row(size_t cpu)
{
    return 1 + cpu;
}

static inline size_t pj_layout_socket_row(struct pj_layout layout, size_t socket)
{
    return 1 + layout.n_cpus + socket;
}

static inline size_t pj_layout_size(struct pj_layout layout)
{
    return 1 + layout.n_cpus + layout.n_sockets;
}

/* Makes it have at least `n_rows`. Returns 0 or -ENOMEM. */
int pj_totals_grow(struct pj_totals *totals, size_t n_rows);
void pj_totals_clear(struct pj_totals *totals);
struct pj_row *pj_totals_row(const struct pj_totals *totals, size_t index);

/* The first zeroes the sweep's figures, and the second adds its counts to the totals. */
void pj_totals_begin_sweep(struct pj_totals *totals);
void pj_totals_end_sweep(struct pj_totals *totals);

/* These add what one cgroup did and got, to those of the layout's rows that the totals have. */
void pj_totals_add_counts(struct pj_totals *totals, struct pj_layout layout,
                          const struct pj_snapshot *snapshot, const struct pj_sample *sample);
void pj_totals_add_share(struct pj_totals *totals, struct pj_layout layout,
                         const struct pj_share *share);

static inline void pj_tally_set(struct pj_tally *tally, struct pj_count sweep)
{
    tally->sweep = sweep;
    tally->total += pj_count_estimate(&sweep);
}
