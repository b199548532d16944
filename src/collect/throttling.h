/* SPDX-License-Identifier: MIT */
/* For how long a cgroup has been stopped by a CPU quota. The pressure files count that as waiting.
 */
#pragma once

#include "schema/usage.h"
#include "track/mount.h"

/* `root` is in the hierarchy of the cpu controller, and `usage` has the cgroup's CPU pressure. Sets
 * its totals of time throttled. `last` has the totals of the previous sweep, if there was one. */
void pj_throttling_read(const struct pj_root *root, const char *below, const struct pj_usage *last,
                        struct pj_usage *usage);
