/* SPDX-License-Identifier: MIT */
/* Finds CPU time that the engine has not counted, from the cgroups' own files. That is the work of
 * an outer cgroup outside the workloads in it, and the first moments of a new cgroup. */
#pragma once

#include "collect/cgroups.h"

/* For an outer cgroup, when its counting starts and stops. */
void pj_remainder_read(struct pj_cgroups *cgroups, struct pj_tracked_cgroup *cgroup);

/* Before the engine is read, so that no work is in the files that it has yet to credit; and after.
 */
void pj_remainders_read(struct pj_cgroups *cgroups);
void pj_remainders_credit(struct pj_cgroups *cgroups);
