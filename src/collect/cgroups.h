/* SPDX-License-Identifier: MIT */
/* The collector of cgroups' counts and usage. It has the engine count what the tracker lists. */
#pragma once

#include "collect/collector.h"
#include "collect/cpu/engine.h"
#include "collect/machine.h"
#include "collect/remainder.h"
#include "collect/usage.h"
#include "track/tracker.h"

struct pj_cgroups {
    struct pj_machine *machine;
    const struct pj_plan *plan;
    struct pj_tracker tracker;
    struct pj_engine *engine;
    bool has_only_time;            /* the engine is CpuStat */
    struct pj_error engine_reason; /* why it is not the one that was asked for or usual, or empty */
    struct pj_root time_root;
    struct pj_usage_roots usage_roots;
    struct pj_remainders remainders;
    struct pj_fault no_topdown;
    bool on_some_cpus; /* the CPUs option is set, so work on other CPUs is not seen */
    bool is_last;      /* the last sweep: nothing is held back to wait for a name */
};

extern const struct pj_collector_ops pj_cgroups_ops;

/* Finds the hierarchy. `cgroups` must be all zeros, and is to be closed in either case. */
int pj_cgroups_open(struct pj_cgroups *cgroups, struct pj_machine *machine, struct pj_error *error);

/* Those that are to be counted. CpuStat cannot leave any out. */
struct pj_cpuset pj_cgroups_cpus(const struct pj_cgroups *cgroups);

/* The engine is CpuStat with `has_only_time`, and else as the options say. */
int pj_cgroups_make_engine(struct pj_cgroups *cgroups, const struct pj_plan *plan,
                           struct pj_error *error);

/* Starts counting the cgroups that are there. Returns 0 or -ENOMEM. */
int pj_cgroups_start(struct pj_cgroups *cgroups);
