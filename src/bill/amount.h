/* SPDX-License-Identifier: MIT */
/* A sum of money, kWh or carbon that does not depend on the order of its terms. A sum of floating
 * point numbers does, in its last digits, and then renaming a ledger would change the statement.
 * Here each term is rounded once, to 18 decimals, and the adding is exact. */
#pragma once

#include <math.h>
#include <stdint.h>

#define PJ_PARTS_IN_ONE INT64_C(1000000000000000000)

/* The value is whole + parts / 10^18. `whole` is a whole number, and `parts` is less than one. */
struct pj_amount {
    double whole;
    int64_t parts;
};

static inline void pj_amount_merge(struct pj_amount *sum, struct pj_amount other)
{
    int64_t parts = sum->parts + other.parts;
    int64_t carried = parts / PJ_PARTS_IN_ONE;

    sum->whole += other.whole + (double)carried;
    sum->parts = parts - carried * PJ_PARTS_IN_ONE;
}

static inline struct pj_amount pj_amount_of(double value)
{
    double whole = trunc(value);

    return (struct pj_amount){whole, llrint((value - whole) * (double)PJ_PARTS_IN_ONE)};
}

static inline void pj_amount_add(struct pj_amount *sum, double value)
{
    if (value != 0)
        pj_amount_merge(sum, pj_amount_of(value));
}

static inline struct pj_amount pj_amount_negated(struct pj_amount amount)
{
    return (struct pj_amount){-amount.whole, -amount.parts};
}

/* The two fields are first given the same sign, so that equal amounts are rounded alike. */
static inline long double pj_amount_value(struct pj_amount amount)
{
    if (amount.whole > 0 && amount.parts < 0)
        amount = (struct pj_amount){amount.whole - 1, amount.parts + PJ_PARTS_IN_ONE};
    if (amount.whole < 0 && amount.parts > 0)
        amount = (struct pj_amount){amount.whole + 1, amount.parts - PJ_PARTS_IN_ONE};
    return amount.whole + (long double)amount.parts / PJ_PARTS_IN_ONE;
}
