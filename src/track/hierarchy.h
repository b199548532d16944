/* SPDX-License-Identifier: MIT */
/* Chooses the cgroup hierarchy in which workloads are looked for. */
#pragma once

#include "config/options.h"
#include "track/mount.h"

/* Unless the options name an engine that needs perf_event, the root may be one that gives only CPU
 * time. `no_counters` then says why, and is otherwise left empty. */
int pj_hierarchy_choose(const struct pj_options *options, struct pj_root *root,
                        struct pj_error *no_counters, struct pj_error *error);
