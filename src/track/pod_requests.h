/* SPDX-License-Identifier: MIT */
/* Divides each pod's CPU request among its cgroups, so that theirs add up to it. */
#pragma once

#include "track/tracked.h"

/* What the running containers have not asked for themselves goes to them in equal parts. If none
 * is running, it goes to the pod's sandbox. */
void pj_pod_requests_divide(const struct pj_tracked_list *cgroups);
