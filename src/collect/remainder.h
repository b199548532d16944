/* SPDX-License-Identifier: MIT */
/* Finds CPU time that the engine has not counted, from the cgroups' own files. That is the work of
 * an outer cgroup outside the workloads in it, and the first moments of a new cgroup. */
#pragma once

#include "track/mount.h"
#include "track/tracked.h"

/* What one cgroup's file has shown, less what has been credited at or below it. */
struct pj_remainder {
    bool has_baseline;
    uint64_t usage_ns;
    int64_t pending_ns;
};

/* Adds what the cgroup has used since the last call. The first call only sets the baseline. */
void pj_remainder_read(struct pj_remainder *remainder, const struct pj_root *time_root,
                       const struct pj_tracked_cgroup *cgroup);

/* The time that is now to be credited. The file and the engine are not read at one moment, so up
 * to `slack_ns` that was credited too much is carried on, and an idle cgroup needs that much. */
uint64_t pj_remainder_take(struct pj_remainder *remainder, uint64_t slack_ns, bool has_run);
