/* SPDX-License-Identifier: MIT */
#include "bill/spreadsheet.h"

#include "base/json.h"
#include "rates/csv.h"

#include <fnmatch.h>
#include <string.h>

#define MAX_TITLE_ROWS 100
#define MAX_ROWS 1000000

/* Returns the number of cells up to the last that is not empty. */
static size_t width_of(const struct pj_row *row)
{
    size_t width = row->count;

    while (width > 0 && !*row->cells[width - 1])
        width--;
    return width;
}

/* With the wrong delimiter a row is one cell, so that counts as headings only if it has no sign of
 * another delimiter. */
static bool has_headings(const struct pj_row *row, const char *telling)
{
    if (row->count == 1 && strpbrk(row->cells[0], PJ_DELIMITERS))
        return false;

    for (size_t i = 0; i < row->count; i++) {
        if (fnmatch(telling, row->cells[i], FNM_CASEFOLD | FNM_EXTMATCH) == 0)
            return true;
    }
    return false;
}

/* Leaves `csv` after the headings. Returns 1, 0 if there are none, or -errno with a text. */
static int find_headings(struct pj_csv *csv, const char *telling, const struct pj_row **row,
                         struct pj_error *error)
{
    for (int i = 0; i < MAX_TITLE_ROWS; i++) {
        int found = pj_csv_next(csv, row, error);

        if (found <= 0 || has_headings(*row, telling))
            return found;
    }
    return 0;
}

/* Bytes outside UTF-8 could be any of several code pages, and a name must not be guessed. */
static int check_encoding(const struct pj_row *row, struct pj_error *error)
{
    for (size_t i = 0; i < row->count; i++) {
        PJ_AUTO(json_decref) json_t *text = json_string(row->cells[i]);

        if (!text)
            return PJ_FAIL(error, -EILSEQ,
                           "\"%.100s\" in line %zu is not in UTF-8. Save the file as \"CSV UTF-8\"",
                           row->cells[i], row->line);
    }
    return 0;
}

static int take_headings(struct pj_spreadsheet *sheet, const struct pj_row *row,
                         struct pj_error *error)
{
    size_t width = width_of(row);

    if (width > PJ_MAX_SPREADSHEET_COLUMNS)
        return PJ_FAIL(error, -E2BIG, "it has more than %d columns. Leave some out",
                       PJ_MAX_SPREADSHEET_COLUMNS);

    for (size_t i = 0; i < width; i++) {
        if (pj_strings_add(&sheet->headings, row->cells[i]) < 0)
            return PJ_NO_MEMORY(error);
    }
    return check_encoding(row, error);
}

/* Files that were joined with cat repeat their headings. */
static bool repeats_headings(const struct pj_spreadsheet *sheet, const struct pj_row *row)
{
    for (size_t i = 0; i < sheet->headings.count; i++) {
        if (strcasecmp(pj_row_cell(row, i), sheet->headings.items[i]) != 0)
            return false;
    }
    return true;
}

/* A quote that is left open swallows the rows up to the next quote. A note can have several lines,
 * but its lines do not have as many delimiters as a row. */
static bool has_swallowed_rows(const struct pj_spreadsheet *sheet, const char *cell)
{
    size_t n_delimiters = 0;

    for (const char *c = strpbrk(cell, "\r\n") ?: ""; *c; c++) {
        if (*c == '\r' || *c == '\n')
            n_delimiters = 0;
        if (*c == sheet->delimiter && ++n_delimiters + 1 >= sheet->headings.count)
            return true;
    }
    return false;
}

static int check_row(const struct pj_spreadsheet *sheet, const struct pj_row *row,
                     struct pj_error *error)
{
    for (size_t i = 0; i < row->count; i++) {
        bool has_heading = i < sheet->headings.count && *sheet->headings.items[i];

        if (has_swallowed_rows(sheet, row->cells[i]))
            return PJ_FAIL(
                error, -EINVAL,
                "a quote in line %zu is closed only some rows later. Close it in its own "
                "line, or remove it",
                row->line);
        if (*row->cells[i] && !has_heading)
            return PJ_FAIL(error, -EINVAL,
                           "\"%.100s\" in line %zu is in a column with no heading. Add the "
                           "heading, or put quotes around a cell that has a \"%c\" in it",
                           row->cells[i], row->line, sheet->delimiter);
    }
    if (sheet->n_rows == MAX_ROWS)
        return PJ_FAIL(error, -E2BIG,
                       "it has more than %d rows. Cut it down to the months that you bill",
                       MAX_ROWS);
    return check_encoding(row, error);
}

static int add_row(struct pj_spreadsheet *sheet, const struct pj_row *row)
{
    if (PJ_RESERVE(sheet->rows, sheet->rows_capacity, sheet->n_rows + 1) < 0)
        return -ENOMEM;

    char **cells = calloc(sheet->headings.count, sizeof *cells);
    if (!cells)
        return -ENOMEM;

    sheet->rows[sheet->n_rows++] = (struct pj_spreadsheet_row){row->line, cells};
    for (size_t i = 0; i < sheet->headings.count; i++) {
        cells[i] = strdup(pj_row_cell(row, i));
        if (!cells[i])
            return -ENOMEM;
    }
    return 0;
}

static int take_rows(struct pj_spreadsheet *sheet, struct pj_csv *csv, struct pj_error *error)
{
    const struct pj_row *row;
    int found;

    while ((found = pj_csv_next(csv, &row, error)) > 0) {
        if (width_of(row) == 0 || repeats_headings(sheet, row))
            continue;

        int err = check_row(sheet, row, error);
        if (err < 0)
            return err;
        if (add_row(sheet, row) < 0)
            return PJ_NO_MEMORY(error);
    }
    return found;
}

int pj_spreadsheet_parse(struct pj_spreadsheet *sheet, const char *text, const char *telling,
                         struct pj_error *error)
{
    int failure = -ENOENT;

    for (const char *delimiter = PJ_DELIMITERS; *delimiter; delimiter++) {
        PJ_AUTO(pj_csv_free) struct pj_csv *csv = pj_csv_new(text, *delimiter);
        const struct pj_row *row;

        if (!csv)
            return PJ_NO_MEMORY(error);

        /* An error may come from the wrong delimiter, so it counts only if no other fits. */
        int found = find_headings(csv, telling, &row, error);
        if (found < 0)
            failure = found;
        if (found <= 0)
            continue;

        sheet->delimiter = *delimiter;

        int err = take_headings(sheet, row, error);
        if (err < 0)
            return err;
        return take_rows(sheet, csv, error);
    }
    return failure;
}

void pj_spreadsheet_clear(struct pj_spreadsheet *sheet)
{
    for (size_t i = 0; i < sheet->n_rows; i++) {
        for (size_t k = 0; k < sheet->headings.count; k++)
            free(sheet->rows[i].cells[k]);
        free(sheet->rows[i].cells);
    }
    free(sheet->rows);
    pj_strings_clear(&sheet->headings);
}
