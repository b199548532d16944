/* SPDX-License-Identifier: MIT */
/* What holds a workload, a pod or a namespace back, over one or more sweeps. */
#pragma once

#include "accounting/accounting.h"
#include "base/index.h"

/* The first is for none. The others are the ways of losing time. */
enum pj_hindrance {
    PJ_NO_HINDRANCE,
    PJ_THROTTLED,
    PJ_NEIGHBOURS,
    PJ_ITSELF,
    PJ_STEAL,
    PJ_MEMORY_STALL,
    PJ_IO_STALL,
    PJ_N_HINDRANCES,
};

extern const char *const pj_hindrance_names[PJ_N_HINDRANCES];

/* What is in no counted cgroup. No series can have this name. */
#define PJ_UNCOUNTED_SUSPECT "(other)"

struct pj_suspect {
    char name[PJ_NAME_SIZE];
    double blame_s;
};

/* All zeros has seen nothing. Times are in seconds, summed over CPUs. */
struct pj_evidence {
    char name[PJ_NAME_SIZE];
    double elapsed_s, ran_s; /* in the sweeps in which its waiting is known */
    double lost_s[PJ_N_HINDRANCES];
    bool is_known[PJ_N_HINDRANCES];
    double outer_quota_s; /* the part of being throttled that is not by its own quota */
    bool knows_causes;
    bool has_contention; /* some sweep was taken with ReportContention */

    struct pj_operands operands;
    const struct pj_topdown *topdown;

    struct pj_suspect **suspects; /* after pj_evidence_judge(), the likeliest first */
    size_t n_suspects, suspects_capacity;
    struct pj_index index;
};

/* Adds the latest sweep. Returns 0 or -ENOMEM. */
int pj_evidence_add(struct pj_evidence *evidence, const struct pj_accounting *accounting,
                    const struct pj_subject *subject);

/* Returns the largest hindrance, if it is large enough to matter. */
enum pj_hindrance pj_evidence_judge(struct pj_evidence *evidence);
void pj_evidence_clear(struct pj_evidence *evidence);
