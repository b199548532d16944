/* SPDX-License-Identifier: MIT */
/* How well a workload uses the CPU while it runs: the finished figures of the option Metrics. */
#pragma once

#include "schema/topdown.h"

/* Each is NaN if it is not known. */
struct pj_pace {
    double hertz;
    double misses_per_kilo_instruction;
    double branch_misses;               /* from 0 to 1 */
    double topdown[PJ_N_TOPDOWN_PARTS]; /* the same */
};

/* `topdown` is NULL if no top-down events are counted. */
struct pj_pace pj_pace_of(const struct pj_operands *operands, const struct pj_topdown *topdown);
