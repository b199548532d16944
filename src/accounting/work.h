/* SPDX-License-Identifier: MIT */
/* What one socket, or the whole host, did in one sweep, and what each part of it is worth.
 *
 * Every way of sharing energy is a list of prices: so much for a second of CPU time, so much for
 * a cycle. A cgroup's weight is then linear in its counts, so two halves are charged as one whole.
 */
#pragma once

#include "schema/snapshot.h"

#define PJ_MAX_AMOUNTS (PJ_MAX_CORE_TYPES * PJ_MAX_SLOTS)

/* One cgroup's part of the work. */
struct pj_claim {
    size_t cgroup;                 /* its index in the snapshot */
    const struct pj_count *counts; /* a shape for each of the work's sockets */
    double cpu_s;
};

/* All zeros to begin with. The owner frees `claims`. */
struct pj_work {
    struct pj_shape shape;
    size_t n_sockets, n_cpus;
    double elapsed_s;

    struct pj_claim *claims; /* of the cgroups that ran there, in their order */
    size_t n_claims, claims_capacity;

    double monitored_s, unmonitored_s;
    double ahead_s;                         /* see pj_work_even_out() */
    struct pj_count counts[PJ_MAX_AMOUNTS]; /* of all claims */
    double amounts[PJ_MAX_AMOUNTS];         /* the same, with what was missed filled in */
};

struct pj_prices {
    double each[PJ_MAX_AMOUNTS];
    double unmonitored; /* for a second */
};

static inline double pj_work_busy_s(const struct pj_work *work)
{
    return work->monitored_s + work->unmonitored_s;
}

/* The share of the CPUs that was busy. */
static inline double pj_work_load(const struct pj_work *work)
{
    double capacity_s = (double)work->n_cpus * work->elapsed_s;

    return capacity_s > 0 ? pj_work_busy_s(work) / capacity_s : 0;
}

/* These two take the work of the snapshot's first `n_cgroups`. Without memory for the claims, all
 * of it is unmonitored. */
void pj_work_of_socket(struct pj_work *work, const struct pj_snapshot *snapshot, size_t n_cgroups,
                       size_t socket);
void pj_work_of_host(struct pj_work *work, const struct pj_snapshot *snapshot, size_t n_cgroups,
                     const struct pj_work *sockets, size_t n_sockets);

/* Sums the claims. The rest of `busy_s` is work that nobody monitors. */
void pj_work_sum(struct pj_work *work, double busy_s);

/* /proc/stat rounds busy time to ticks, so the claims can exceed `busy_s` in one sweep and fall
 * short by as much in the next. `ahead_s` carries up to `rounding_s` of the excess over, so that it
 * does not show up as unmonitored work. */
void pj_work_even_out(struct pj_work *work, double busy_s, double rounding_s);

/* NULL if the cgroup did not run there. */
const struct pj_claim *pj_work_find_claim(const struct pj_work *work, size_t cgroup);

/* Whether every event that had something to count was counted for some of the time. */
bool pj_work_is_whole(const struct pj_work *work);

/* The sum of one slot over all types of core. */
double pj_work_amount(const struct pj_work *work, size_t slot);

/* A claim's count `i`. If its event never had a counter, the mean rate of all claims fills in. */
double pj_work_claimed(const struct pj_work *work, const struct pj_claim *claim, size_t i);

/* What one claim, or all of the work, is worth. */
double pj_work_weigh(const struct pj_work *work, const struct pj_prices *prices,
                     const struct pj_claim *claim);
double pj_work_worth(const struct pj_work *work, const struct pj_prices *prices);

/* Prices by one slot alone, with unmonitored time at the monitored work's mean rate. If the slot
 * was not counted wherever work ran, or counted nothing, CPU time takes its place. */
void pj_prices_plain(struct pj_prices *prices, const struct pj_work *work, size_t slot);

/* Moves `prices` towards `other`, so that each share is that mix of the two. */
void pj_prices_blend(struct pj_prices *prices, const struct pj_prices *other, double weight,
                     const struct pj_work *work);
