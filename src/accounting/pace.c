/* SPDX-License-Identifier: MIT */
#include "accounting/pace.h"

#include <math.h>

static double ratio(double part, double whole)
{
    return whole > 0 ? part / whole : NAN;
}

struct pj_pace pj_pace_of(const struct pj_operands *operands, const struct pj_topdown *topdown)
{
    const double *of = operands->of;
    struct pj_pace pace = {
        .hertz = ratio(of[PJ_OPERAND_CYCLES], of[PJ_OPERAND_SECONDS]),
        .misses_per_kilo_instruction =
            1000 * ratio(of[PJ_OPERAND_CACHE_MISSES], of[PJ_OPERAND_INSTRUCTIONS]),
        .branch_misses = ratio(of[PJ_OPERAND_BRANCH_MISSES], of[PJ_OPERAND_BRANCHES]),
    };

    /* Work takes cycles, so a counter that shows none does not work. */
    if (pace.hertz == 0)
        pace.hertz = NAN;
    pj_topdown_divide(topdown, &of[PJ_OPERAND_TOPDOWN], pace.topdown);
    return pace;
}
