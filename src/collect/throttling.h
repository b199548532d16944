/* SPDX-License-Identifier: MIT */
/* Reads from cpu.stat how often, and for how long, a CPU quota has stopped a cgroup. The pressure
 * files count that time as waiting. */
#pragma once

#include "schema/usage.h"
#include "track/mount.h"

/* Sets the numbers of periods and of throttled periods, if the cgroup has the cpu controller. */
void pj_throttling_read_periods(const char *dir, struct pj_usage *usage);

/* `root` is in the hierarchy of the cpu controller, and `usage` has the cgroup's CPU pressure. Sets
 * its totals of time throttled. `last` has the totals of the previous sweep, if there was one. */
void pj_throttling_read_time(const struct pj_root *root, const char *below,
                             const struct pj_usage *last, struct pj_usage *usage);
