/* SPDX-License-Identifier: MIT */
#include "rates/csv.h"

#include "base/text.h"

#include <csv.h>
#include <string.h>

#define MAX_ROWS 3000000
#define MAX_ROW_BYTES 65536

struct pj_csv {
    struct csv_parser parser;
    const char *next;
    size_t line, n_rows;
    bool has_row, has_too_many_cells;
    struct pj_row row;
    size_t used;
    char text[MAX_ROW_BYTES + PJ_MAX_CELLS];
};

struct pj_csv *pj_csv_new(const char *text, char delimiter)
{
    struct pj_csv *csv = calloc(1, sizeof *csv);
    if (!csv)
        return NULL;

    csv_init(&csv->parser, 0);
    csv_set_delim(&csv->parser, (unsigned char)delimiter);
    csv_set_blk_size(&csv->parser, MAX_ROW_BYTES);
    csv->next = pj_skip_prefix(text, "\xef\xbb\xbf") ?: text;
    csv->line = 1;
    return csv;
}

void pj_csv_free(struct pj_csv *csv)
{
    csv_free(&csv->parser);
    free(csv);
}

/* Spreadsheets put no-break spaces into numbers and times. */
static void make_spaces_plain(char *cell)
{
    char *out = cell;

    for (const char *in = cell; *in;) {
        const char *rest = pj_skip_prefix(in, "\u00a0") ?: pj_skip_prefix(in, "\u202f");

        if (rest) {
            *out++ = ' ';
            in = rest;
        } else {
            *out++ = *in++;
        }
    }
    *out = '\0';
}

static void take_cell(void *bytes, size_t length, void *context)
{
    struct pj_csv *csv = context;
    char *cell = csv->text + csv->used;

    if (csv->row.count == PJ_MAX_CELLS) {
        csv->has_too_many_cells = true;
        return;
    }
    if (length > 0)
        memcpy(cell, bytes, length);
    cell[length] = '\0';
    csv->used += length + 1;

    if (strpbrk(cell, "\xc2\xe2"))
        make_spaces_plain(cell);
    csv->row.cells[csv->row.count++] = pj_trim(cell);
}

static void end_row(int terminator, void *context)
{
    struct pj_csv *csv = context;

    csv->has_row = true;
}

static void count_line(struct pj_csv *csv, const char *c)
{
    if (*c == '\n' || (*c == '\r' && c[1] != '\n'))
        csv->line++;
}

static void skip_empty_lines(struct pj_csv *csv)
{
    char delimiter = (char)csv_get_delim(&csv->parser);

    for (; *csv->next && *csv->next != delimiter && strchr(PJ_SPACES, *csv->next); csv->next++)
        count_line(csv, csv->next);
}

/* The parser gets a line at a time, so it can finish at most one row. */
static int parse_row(struct pj_csv *csv, struct pj_error *error)
{
    const char *start = csv->next;

    while (!csv->has_row && *csv->next) {
        size_t length = strcspn(csv->next, "\r\n");

        if (csv->next[length])
            length++;
        if (csv->next + length - start > MAX_ROW_BYTES)
            return PJ_FAIL(error, -E2BIG,
                           "the row in line %zu is longer than %d bytes. Close its quote, or save "
                           "the file as CSV",
                           csv->row.line, MAX_ROW_BYTES);
        if (csv_parse(&csv->parser, csv->next, length, take_cell, end_row, csv) != length)
            return PJ_NO_MEMORY(error);
        csv->next += length;
        count_line(csv, csv->next - 1);
    }
    if (csv->has_row)
        return 0;

    /* These options make it an error that the text ends within quotes. */
    csv_set_opts(&csv->parser, CSV_STRICT | CSV_STRICT_FINI);
    if (csv_fini(&csv->parser, take_cell, end_row, csv) != 0)
        return PJ_FAIL(error, -EINVAL,
                       "a quote in line %zu is never closed. Close it, or remove it",
                       csv->row.line);
    return 0;
}

int pj_csv_next(struct pj_csv *csv, const struct pj_row **row, struct pj_error *error)
{
    skip_empty_lines(csv);
    csv->has_row = false;
    csv->used = csv->row.count = 0;
    csv->row.line = csv->line;
    *row = &csv->row;

    int err = parse_row(csv, error);
    if (err < 0)
        return err;
    if (csv->has_too_many_cells)
        return PJ_FAIL(error, -E2BIG,
                       "line %zu has more than %d columns. Keep only those that the bill needs",
                       csv->row.line, PJ_MAX_CELLS);
    if (++csv->n_rows > MAX_ROWS)
        return PJ_FAIL(error, -E2BIG,
                       "it has more than %d rows. Cut it down to the months that you bill",
                       MAX_ROWS);
    return csv->has_row;
}
