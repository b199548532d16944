/* SPDX-License-Identifier: MIT */
/* Takes from a sheet the rows and the column that the flags ask for. A quote is one such row. */
#pragma once

#include "rates/rates.h"
#include "rates/sheet.h"

#define PJ_FACT_SIZE 100

struct pj_quote {
    size_t line;
    size_t text;           /* where its time, its value and its end are among the texts */
    int number;            /* the whole number in the cell after its date, such as an hour; or -1 */
    double value;          /* set by values.c; NaN if it has none */
    int64_t naive_s, at_s; /* set by times.c */
    int64_t until_s;       /* when it stops holding, if that is known; else 0 */
};

/* All zeros is empty. */
struct pj_quotes {
    struct pj_quote *items;
    size_t count, capacity;
    char *texts;
    size_t texts_size, texts_capacity;
    size_t column;
    char unit_cell[PJ_FACT_SIZE], currency_cell[PJ_FACT_SIZE]; /* empty unless a column has it */
};

/* What the quotes' times turned out to be. times.c finds that out. */
struct pj_timing {
    const char *date_format;
    bool has_ranges; /* "10:00-11:00" is from and to, and not a time with its offset */
    bool has_end_column, has_time_of_day, are_ends;
};

/* There is at least one if it returns 0. Otherwise it returns -errno with a text. */
int pj_quotes_read(struct pj_quotes *quotes, const struct pj_sheet *sheet,
                   const struct pj_rates_options *options, struct pj_error *error);
void pj_quotes_clear(struct pj_quotes *quotes);

const char *pj_quote_time(const struct pj_quotes *quotes, size_t index);
const char *pj_quote_value(const struct pj_quotes *quotes, size_t index);
const char *pj_quote_end(const struct pj_quotes *quotes, size_t index); /* from the end column */

/* Parses the quote's time. The date format must have been chosen, and so fits every quote. */
struct pj_stamp pj_quote_stamp(const struct pj_quotes *quotes, const struct pj_timing *timing,
                               size_t index);

/* Finds a column of names in which two lines differ, and gives "COLUMN=VALUE" for the first line.
 * Returns false if there is none. */
bool pj_quotes_tell_apart(const struct pj_sheet *sheet, size_t first_line, size_t second_line,
                          char *filter, size_t size);
