/* SPDX-License-Identifier: MIT */
/* An exact sum of millionths, such as microjoules. One 64-bit count would overflow at 5 GWh, which
 * a large fleet uses in a month, so whole units are counted separately. */
#pragma once

#include "base/index.h"
#include "base/text.h"

#include <inttypes.h>

#define PJ_MILLION 1000000
#define PJ_SUM_SIZE 32

/* The value is whole + millionths / 10^6. `millionths` may be far above a million. */
struct pj_sum {
    uint64_t whole, millionths;
};

/* Returns the same value, with `millionths` below a million. */
static inline struct pj_sum pj_sum_carried(struct pj_sum sum)
{
    sum.whole += sum.millionths / PJ_MILLION;
    sum.millionths %= PJ_MILLION;
    return sum;
}

/* `millionths` must be below 2^63. Carrying costs a division, so it is put off until the count
 * reaches 2^62. Below that, the next addition cannot overflow. */
static inline void pj_sum_add(struct pj_sum *sum, uint64_t millionths)
{
    sum->millionths += millionths;
    if (sum->millionths >= UINT64_C(1) << 62)
        *sum = pj_sum_carried(*sum);
}

static inline void pj_sum_merge(struct pj_sum *sum, struct pj_sum other)
{
    sum->whole += other.whole;
    pj_sum_add(sum, other.millionths);
}

static inline int pj_sum_compare(struct pj_sum a, struct pj_sum b)
{
    a = pj_sum_carried(a);
    b = pj_sum_carried(b);
    if (a.whole != b.whole)
        return PJ_COMPARE(a.whole, b.whole);
    return PJ_COMPARE(a.millionths, b.millionths);
}

static inline long double pj_sum_value(struct pj_sum sum)
{
    return (long double)sum.whole + (long double)sum.millionths / PJ_MILLION;
}

/* Writes the sum in decimal, without rounding. Returns `text`. */
static inline const char *pj_sum_format(struct pj_sum sum, char text[PJ_SUM_SIZE])
{
    sum = pj_sum_carried(sum);
    pj_format(text, PJ_SUM_SIZE, "%" PRIu64 ".%06" PRIu64, sum.whole, sum.millionths);
    return text;
}
