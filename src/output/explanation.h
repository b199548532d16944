/* SPDX-License-Identifier: MIT */
/* Why a workload, a pod or a namespace got its watts in one sweep. */
#pragma once

#include "accounting/allocation.h"
#include "base/json.h"

/* Whether one of the subject's cgroups ran in that sweep. */
bool pj_explanation_has_work(const struct pj_allocation *allocation,
                             const struct pj_subject *subject);

/* The keys are in docs/reference/command.md. Returns NULL without memory. */
json_t *pj_explanation_json(const struct pj_allocation *allocation, const struct pj_report *report,
                            const struct pj_subject *subject);
