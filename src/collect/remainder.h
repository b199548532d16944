/* SPDX-License-Identifier: MIT */
/* Finds CPU time that the engine has not counted, from the cgroups' own files. That is the work of
 * an outer cgroup outside the workloads in it, and the first moments of a new cgroup. */
#pragma once

#include "collect/cpu/engine.h"
#include "collect/machine.h"
#include "track/tracker.h"

struct pj_remainders {
    const struct pj_machine *machine;
    const struct pj_engine *engine;
    const struct pj_tracker *tracker;
    const struct pj_root *time_root; /* where the files are; NULL if they count other work */
};

/* Whether the cgroup is new, and may have run before the engine saw it. */
bool pj_remainder_has_early_work(const struct pj_remainders *all,
                                 const struct pj_tracked_cgroup *cgroup);

/* Call it when an outer cgroup's counting starts and stops. Also call it before the engine counts a
 * cgroup with early work, because the file may be gone by the next sweep. */
void pj_remainder_read(const struct pj_remainders *all, struct pj_tracked_cgroup *cgroup);

/* Call this before the engine is read, so that the files have no work that it has yet to credit. */
void pj_remainders_read(const struct pj_remainders *all);

/* Call this after the engine is read. */
void pj_remainders_credit(const struct pj_remainders *all);
