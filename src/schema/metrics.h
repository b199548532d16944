/* SPDX-License-Identifier: MIT */
/* The ratios that the option Metrics names, and the counts that they are made from. Those counts
 * are kept apart from the events', so that the power model never sees them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PJ_METRIC_KEYWORDS "frequency|cache|branch|topdown"
#define PJ_METRIC_BIT(metric) (1 << (metric))

enum pj_metric {
    PJ_FREQUENCY,
    PJ_CACHE,
    PJ_BRANCH,
    PJ_TOPDOWN,
    PJ_N_METRICS,
};

#define PJ_MAX_TOPDOWN_EVENTS 8

enum pj_operand {
    PJ_OPERAND_CYCLES,
    PJ_OPERAND_SECONDS, /* the CPU time that those cycles are for */
    PJ_OPERAND_INSTRUCTIONS,
    PJ_OPERAND_CACHE_MISSES,
    PJ_OPERAND_BRANCHES,
    PJ_OPERAND_BRANCH_MISSES,
    PJ_OPERAND_TOPDOWN, /* the first of this CPU's top-down events */
    PJ_N_OPERANDS = PJ_OPERAND_TOPDOWN + PJ_MAX_TOPDOWN_EVENTS,
};

/* Scaled for multiplexing, so that they can be summed over CPUs and cgroups. The operands of one
 * metric are always counted together, and are all 0 if it was not counted. */
struct pj_operands {
    double of[PJ_N_OPERANDS];
};

static inline void pj_operands_add(struct pj_operands *sum, const struct pj_operands *more)
{
    for (size_t i = 0; i < PJ_N_OPERANDS; i++)
        sum->of[i] += more->of[i];
}
