/* SPDX-License-Identifier: MIT */
/* Finds the table in a CSV file of rates: its delimiter, its headings and its columns. */
#pragma once

#include "base/array.h"
#include "rates/stamp.h"

#define PJ_NO_COLUMN SIZE_MAX

struct pj_sheet {
    const char *text;
    char delimiter;
    size_t first_line; /* of the table's rows */
    size_t time_column, n_columns;
    size_t end_column;           /* has when each row stops holding; or PJ_NO_COLUMN */
    bool is_time_split;          /* the time of day is in the column after the date */
    struct pj_strings headings;  /* may be empty */
    struct pj_strings titles;    /* the other cells above the table */
    struct pj_strings first_row; /* that has a number */
    bool has_numbers[PJ_MAX_CELLS];
};

/* `text` must outlive the sheet, which must be all zeros, and is to be cleared in either case.
 * Returns 0 or -errno with a text. */
int pj_sheet_find(struct pj_sheet *sheet, const char *text, struct pj_error *error);
void pj_sheet_clear(struct pj_sheet *sheet);

/* "" where there is none. */
const char *pj_sheet_heading(const struct pj_sheet *sheet, size_t column);

/* Goes through the rows from the table's first on. */
struct pj_csv *pj_sheet_open(const struct pj_sheet *sheet);
int pj_sheet_next(const struct pj_sheet *sheet, struct pj_csv *csv, const struct pj_row **row,
                  struct pj_error *error);

/* Whether `name` is the column's number or its heading. If no column has exactly that heading, a
 * part of the heading is enough. */
bool pj_sheet_is_named(const struct pj_sheet *sheet, size_t column, const char *name);

/* Appends `2 "buy"` to a list for a message. */
void pj_sheet_describe(const struct pj_sheet *sheet, size_t column, char *list, size_t size);
