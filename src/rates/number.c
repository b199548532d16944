/* SPDX-License-Identifier: MIT */
#include "rates/number.h"

#include "base/array.h"
#include "base/text.h"

#include <fnmatch.h>
#include <string.h>

#define MAX_LENGTH 64

/* Keeps the digits, the marks and the sign. An accountant's "(5)" is negative. */
static bool strip(const char *cell, char plain[MAX_LENGTH])
{
    static const char *const ignored[] = {"$",    "\u20ac", "\u00a3", "\u00a5", "\x80",
                                          "\xa3", "\xa0",   " ",      "'",      ")"};
    size_t length = 0;

    while (*cell && length + 1 < MAX_LENGTH) {
        if (strchr(PJ_DIGITS ".,+-eE", *cell)) {
            plain[length++] = *cell++;
            continue;
        }

        const char *rest = pj_skip_prefix(cell, "\u2212") ?: pj_skip_prefix(cell, "(");
        if (rest)
            plain[length++] = '-';
        for (size_t i = 0; !rest && i < PJ_LENGTH(ignored); i++)
            rest = pj_skip_prefix(cell, ignored[i]);
        if (!rest)
            return false;
        cell = rest;
    }
    plain[length] = '\0';
    return !*cell && length > 0;
}

static bool has_regular_thousands(const char *plain, char thousands, char decimal)
{
    char pattern[80];

    pj_format(pattern, sizeof pattern,
              "?([-+])[1-9]?([0-9])?([0-9])+(%c[0-9][0-9][0-9])?(%c*([0-9]))", thousands, decimal);
    return fnmatch(pattern, plain, FNM_EXTMATCH) == 0;
}

bool pj_number_parse(const char *cell, char decimal, double *out)
{
    char thousands = decimal == '.' ? ',' : '.';
    char plain[MAX_LENGTH];
    size_t length = 0;

    if (!strip(cell, plain))
        return false;
    if (strchr(plain, thousands) && !has_regular_thousands(plain, thousands, decimal))
        return false;

    for (const char *c = plain; *c; c++) {
        if (*c != thousands)
            plain[length++] = (char)(*c == decimal ? '.' : *c);
    }
    plain[length] = '\0';
    return pj_parse_double(plain, out) == 0;
}

bool pj_is_number(const char *cell)
{
    double number;

    return pj_number_parse(cell, '.', &number) || pj_number_parse(cell, ',', &number);
}

bool pj_is_no_value(const char *cell)
{
    static const char *const spellings[] = {"",   "-",   "--", "\u2013", "\u2014", "n/a",
                                            "na", "n/e", "nd", "nan",    "null",   "#n/a"};

    for (size_t i = 0; i < PJ_LENGTH(spellings); i++) {
        if (strcasecmp(cell, spellings[i]) == 0)
            return true;
    }
    return false;
}
