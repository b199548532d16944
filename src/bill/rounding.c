/* SPDX-License-Identifier: MIT */
#include "bill/rounding.h"

#include "base/assert.h"

#include <stdlib.h>

#define MIN_DECIMALS 2
#define MAX_DECIMALS 9
#define MIN_TOTAL_UNITS 1000

/* Below this many units, the error of a long double is far less than one unit. */
#define MAX_EXACT_UNITS 1e13L

struct rounding {
    const struct pj_order *order;
    enum pj_printed_column column;
    long double scale; /* the units in a whole */
};

/* Lines that are equal at the first `depth` levels of the order. */
struct group {
    struct pj_line **lines;
    size_t count, depth;
    long double units;    /* what they are to add up to */
    long double fraction; /* of a unit, which their sum lost by being rounded down */
};

struct groups {
    struct group *items;
    size_t count, capacity;
};

int pj_choose_decimals(long double total)
{
    int decimals = MIN_DECIMALS;

    if (total == 0)
        return decimals;
    while (decimals < MAX_DECIMALS && fabsl(total) * powl(10, decimals) < MIN_TOTAL_UNITS)
        decimals++;
    return decimals;
}

static long double exact_units(const struct rounding *rounding, const struct group *group)
{
    struct pj_amount sum = {0};

    for (size_t i = 0; i < group->count; i++) {
        const struct pj_line *line = group->lines[i];

        pj_amount_merge(&sum, pj_column_amount(rounding->column, &line->figures, line->previous));
    }
    return pj_column_value(rounding->column, sum) * rounding->scale;
}

static int largest_fraction_first(const void *a, const void *b)
{
    const struct group *x = a, *y = b;

    if (x->fraction != y->fraction)
        return PJ_COMPARE(y->fraction, x->fraction);
    return PJ_COMPARE(x->lines, y->lines);
}

/* Divides a group by the next level, and appends the parts. This is the largest remainder method:
 * every part is rounded down, and then those that lost most are rounded up instead, until they add
 * up to the whole. Returns 0 or -ENOMEM. */
static int divide(const struct rounding *rounding, struct group whole, struct groups *groups)
{
    size_t level = rounding->order->levels[whole.depth];
    size_t first = groups->count;
    long double missing = whole.units, magnitude = 0;

    for (size_t n_passed = 0; n_passed < whole.count;) {
        struct group part = {.lines = whole.lines + n_passed, .depth = whole.depth + 1};

        part.count = pj_lines_count_equal(part.lines, whole.count - n_passed, level);
        n_passed += part.count;

        long double exact = exact_units(rounding, &part);
        part.units = floorl(exact);
        part.fraction = exact - part.units;
        missing -= part.units;
        magnitude += fabsl(exact);

        if (PJ_RESERVE(groups->items, groups->capacity, groups->count + 1) < 0)
            return -ENOMEM;
        groups->items[groups->count++] = part;
    }

    qsort(&groups->items[first], groups->count - first, sizeof whole, largest_fraction_first);
    for (size_t i = first; i < groups->count && missing > 0; i++) {
        groups->items[i].units += 1;
        missing -= 1;
    }

    /* The parts can all be whole, and their sum still be a hair less, and rounded down. */
    if (missing < 0) {
        groups->items[groups->count - 1].units -= 1;
        missing += 1;
    }
    PJ_ASSERT(missing == 0 || magnitude > MAX_EXACT_UNITS);
    return 0;
}

int pj_round_column(struct pj_lines *lines, const struct pj_order *order,
                    enum pj_printed_column column, int decimals)
{
    const struct rounding rounding = {order, column, powl(10, decimals)};
    struct group all = {.lines = lines->items, .count = lines->count};
    struct groups waiting = {0};

    if (lines->count == 0)
        return 0;
    all.units = roundl(exact_units(&rounding, &all));

    int err = divide(&rounding, all, &waiting);
    while (err == 0 && waiting.count > 0) {
        struct group group = waiting.items[--waiting.count];

        PJ_ASSERT(group.count == 1 || group.depth < order->count);
        if (group.count == 1)
            group.lines[0]->units[column] = (double)group.units;
        else
            err = divide(&rounding, group, &waiting);
    }
    free(waiting.items);
    return err;
}
