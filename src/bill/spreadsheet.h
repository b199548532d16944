/* SPDX-License-Identifier: MIT */
/* A table that someone has saved from a spreadsheet: its headings, and its rows of text. */
#pragma once

#include "base/array.h"
#include "base/log.h"

#define PJ_MAX_SPREADSHEET_COLUMNS 100

/* All zeros is empty. */
struct pj_spreadsheet {
    char delimiter;
    struct pj_strings headings;
    struct pj_spreadsheet_row {
        size_t line;
        char **cells; /* one for each heading */
    } * rows;
    size_t n_rows, rows_capacity;
};

/* The headings are in the first row that has a cell like `telling`, which is a shell pattern. What
 * is above that row is left out, and so are empty rows. Returns 0, -ENOENT if no row has such a
 * cell, or another -errno with a text. It is to be cleared in any case. */
int pj_spreadsheet_parse(struct pj_spreadsheet *sheet, const char *text, const char *telling,
                         struct pj_error *error);
void pj_spreadsheet_clear(struct pj_spreadsheet *sheet);
