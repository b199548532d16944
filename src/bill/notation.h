/* SPDX-License-Identifier: MIT */
/* How one spreadsheet writes its numbers and dates. Most cells can be read in only one way, and
 * they settle how to read the ambiguous ones, such as 1.300 or 03/09/2026. So pass every cell to a
 * pj_notation_see_*() function before reading any. */
#pragma once

#include "base/log.h"

/* Set the first three fields, and leave the rest zero. */
struct pj_notation {
    const char *decimal, *date_order; /* as the flags give them, or NULL */
    char delimiter;

    bool has_point, has_comma, has_day_first, has_month_first;
    const char *currency_sign;
};

void pj_notation_see_number(struct pj_notation *notation, const char *cell);
void pj_notation_see_time(struct pj_notation *notation, const char *cell);

/* Each returns 0, or -EINVAL with a text that goes after the cell's own. */
int pj_notation_read_number(const struct pj_notation *notation, const char *cell, double *number,
                            struct pj_error *error);
int pj_notation_read_time(const struct pj_notation *notation, const char *cell, int64_t *seconds,
                          struct pj_error *error);
