/* SPDX-License-Identifier: MIT */
/* For how long each cgroup waited for a CPU, and whose work it waited for. It needs no tracing: the
 * pressure files give the waiting, and the engine gives who ran on which CPU. */
#pragma once

#include "schema/snapshot.h"

/* One cgroup in one sweep. All times are in seconds, summed over CPUs. */
struct pj_wait {
    bool is_known;
    double breadth;        /* over how many CPUs its work was spread, and at least 1 */
    double own_quota_s;    /* its quota had run out */
    double outer_quota_s;  /* that of a cgroup around it had */
    double for_others_s;   /* it was ready, and none of its own threads was running there */
    double for_itself_s;   /* it was ready, and one of its own was */
    double stolen_s;       /* it seemed to run, and the hypervisor had taken the CPU */
    double caused_s;       /* the waiting of other cgroups that is put down to it */
    double blame_per_pair; /* see contention.c */
};

/* All zeros is empty. */
struct pj_contention {
    struct pj_wait *waits; /* in the order of the snapshot's cgroups */
    size_t count, capacity;
    bool knows_causes;
    double *blame_per_second; /* for each CPU */
    size_t cpus_capacity;
};

/* `count` is 0 if the snapshot says nothing about waiting, or if there is no memory. */
void pj_contention_find(struct pj_contention *contention, const struct pj_snapshot *snapshot);

/* Adds to each cgroup's place in `blame_s` how much of one cgroup's `for_others_s` is put down to
 * it. The rest is due to work that is in no counted cgroup. */
void pj_contention_blame(const struct pj_contention *contention, const struct pj_snapshot *snapshot,
                         size_t victim, double *blame_s);
void pj_contention_clear(struct pj_contention *contention);
