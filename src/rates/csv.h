/* SPDX-License-Identifier: MIT */
/* A CSV file, a row at a time. libcsv splits the cells; this adds line numbers and limits. */
#pragma once

#include "base/cleanup.h"
#include "base/log.h"

#define PJ_MAX_CELLS 1000

/* In the order to try them. The comma comes last, since it may be a decimal one. */
#define PJ_DELIMITERS "\t;|,"

struct pj_csv;

/* The cells are trimmed, and last until the next row. */
struct pj_row {
    size_t line, count;
    const char *cells[PJ_MAX_CELLS];
};

/* `text` must outlive it. NULL without memory. */
struct pj_csv *pj_csv_new(const char *text, char delimiter);
void pj_csv_free(struct pj_csv *csv);
PJ_DEFINE_CLEANUP(struct pj_csv *, pj_csv_free)

/* Empty lines are skipped. Returns 1, 0 at the end, or -errno with a text. */
int pj_csv_next(struct pj_csv *csv, const struct pj_row **row, struct pj_error *error);

static inline const char *pj_row_cell(const struct pj_row *row, size_t column)
{
    return column < row->count ? row->cells[column] : "";
}
