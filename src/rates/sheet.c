/* SPDX-License-Identifier: MIT */
#include "rates/sheet.h"

#include "base/text.h"
#include "rates/heading.h"
#include "rates/number.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/param.h>

#define MAX_TITLE_ROWS 100
#define MAX_HEADING_SIZE 1000

const char *pj_sheet_heading(const struct pj_sheet *sheet, size_t column)
{
    return column < sheet->headings.count ? sheet->headings.items[column] : "";
}

bool pj_sheet_is_named(const struct pj_sheet *sheet, size_t column, const char *name)
{
    int number;

    if (pj_parse_int(name, &number) == 0)
        return (size_t)number == column + 1;

    for (size_t i = 0; i < sheet->headings.count; i++) {
        if (strcasecmp(pj_sheet_heading(sheet, i), name) == 0)
            return i == column;
    }
    return strcasestr(pj_sheet_heading(sheet, column), name) != NULL;
}

void pj_sheet_describe(const struct pj_sheet *sheet, size_t column, char *list, size_t size)
{
    pj_append(list, size, ", ", "%zu \"%.70s\"", column + 1, pj_sheet_heading(sheet, column));
}

static bool read_stamp(const struct pj_row *row, size_t column, bool is_range,
                       struct pj_stamp *stamp)
{
    char text[PJ_TIME_TEXT_SIZE];

    pj_time_text(row, column, text);
    return pj_time_text_guess(text, is_range, stamp);
}

static bool has_stamp(const struct pj_row *row, size_t column)
{
    struct pj_stamp stamp;

    return read_stamp(row, column, true, &stamp);
}

static bool has_number(const struct pj_row *row, size_t column)
{
    return pj_is_number(row->cells[column]) && !has_stamp(row, column);
}

static size_t find_column(const struct pj_row *row, bool (*has)(const struct pj_row *, size_t))
{
    size_t column = 0;

    while (column < row->count && !has(row, column))
        column++;
    return column;
}

/* The column of times whose heading fits best, unless a later one has the same time with its
 * offset. */
static size_t choose_time_column(const struct pj_sheet *sheet, const struct pj_row *row)
{
    size_t best = find_column(row, has_stamp);
    struct pj_stamp plain, other;

    for (size_t i = best + 1; i < row->count; i++) {
        if (has_stamp(row, i) && pj_heading_rank_as_start(pj_sheet_heading(sheet, i)) >
                                     pj_heading_rank_as_start(pj_sheet_heading(sheet, best)))
            best = i;
    }

    if (!read_stamp(row, best, false, &plain) || plain.has_zone)
        return best;
    for (size_t i = best + 1; i < row->count; i++) {
        if (read_stamp(row, i, false, &other) && other.has_zone && other.naive_s == plain.naive_s &&
            other.offset_s != 0)
            return i;
    }
    return best;
}

/* The column after the starts that has their ends, if there is one. */
static size_t find_end_column(const struct pj_sheet *sheet)
{
    for (size_t i = sheet->time_column + 1 + sheet->is_time_split; i < sheet->headings.count; i++) {
        if (pj_heading_ends(pj_sheet_heading(sheet, i)) != PJ_STARTS)
            return i;
    }
    return PJ_NO_COLUMN;
}

static int add_cells(struct pj_strings *strings, const struct pj_row *row)
{
    for (size_t i = 0; i < row->count; i++) {
        if (pj_strings_add_n(strings, row->cells[i], MAX_HEADING_SIZE) < 0)
            return -ENOMEM;
    }
    return 0;
}

/* Joins a second row of headings, such as one of units, to the first. */
static int join_headings(struct pj_strings *headings, const struct pj_row *row)
{
    for (size_t i = 0; i < row->count; i++) {
        char **heading = &headings->items[i];
        const char *space = **heading && *row->cells[i] ? " " : "";

        if (strlen(*heading) < MAX_HEADING_SIZE &&
            pj_format_new(heading, "%s%s%s", *heading, space, row->cells[i]) < 0)
            return -ENOMEM;
    }
    return 0;
}

/* Takes a row above the table that has no time. */
static int add_heading_or_title(struct pj_sheet *sheet, const struct pj_row *row)
{
    size_t n_filled = 0;

    for (size_t i = 0; i < row->count; i++)
        n_filled += row->cells[i][0] != '\0';

    bool is_filled_past_first = n_filled > 1 || (n_filled == 1 && !*row->cells[0]);
    if (row->count == sheet->headings.count && is_filled_past_first)
        return join_headings(&sheet->headings, row);
    if (n_filled < 2)
        return add_cells(&sheet->titles, row);

    /* The lowest row of headings counts, and those above it were titles. */
    if (pj_strings_add_all(&sheet->titles, &sheet->headings) < 0)
        return -ENOMEM;
    pj_strings_clear(&sheet->headings);
    return add_cells(&sheet->headings, row);
}

static bool has_cells(const struct pj_row *row, size_t first, const char *const patterns[3])
{
    for (size_t i = 0; i < 3; i++) {
        if (fnmatch(patterns[i], pj_row_cell(row, first + i), FNM_EXTMATCH) != 0)
            return false;
    }
    return true;
}

/* Says why a row is no row of rates, if it has a shape that publishers are known to use. */
static const char *diagnose(const struct pj_row *row)
{
    static const char *const date[] = {"20[0-9][0-9]", "?([01])[0-9]", "?([0-3])[0-9]"};
    static const char *const hours[] = {"?([Hh])?(0)1", "?([Hh])?(0)2", "?([Hh])?(0)3"};

    if (row->count == 1 && strstr(row->cells[0], ",\"") && *row->cells[0] != '"')
        return "each row is one quoted cell, as when a spreadsheet has opened a file with the "
               "wrong delimiter and saved it. Use the file as it was downloaded";
    for (size_t i = 0; i < row->count; i++) {
        if (has_cells(row, i, date))
            return "the year, the month and the day are in separate columns. Join them into one "
                   "date, such as 2026-03-01";
        if (has_cells(row, i, hours) && row->count > 20)
            return "the hours run across the columns. Transpose it, so that each row has a time "
                   "and a value";
        if (fnmatch("*[0-9]:[0-9][0-9] [A-Z][A-Z]+([A-Z])", row->cells[i], FNM_EXTMATCH) == 0 &&
            !has_stamp(row, i))
            return "the times end in a zone's letters, which mean different things in different "
                   "places. Remove them, and give the zone with a flag such as --price-zone";
        if (fnmatch("4[0-9][0-9][0-9][0-9][.,]+([0-9])", row->cells[i], FNM_EXTMATCH) == 0)
            return "the times look like a spreadsheet's own numbers. Please format them as dates "
                   "before you save";
    }
    return NULL;
}

/* Rows of one shape that follow one another, and have a time. */
struct streak {
    size_t first_line, time_column, n_cells;
};

/* The table has the first row with a time and a number, and begins with that row's streak, whose
 * first values may be missing. Returns 1, 0 if there is none, or -errno with a text. */
static int find_table(struct pj_sheet *sheet, const char **cause, struct pj_error *error)
{
    PJ_AUTO(pj_csv_free) struct pj_csv *csv = pj_sheet_open(sheet);
    struct streak streak = {0};
    const struct pj_row *row;
    char text[PJ_TIME_TEXT_SIZE];

    pj_strings_clear(&sheet->headings);
    pj_strings_clear(&sheet->titles);
    for (int i = 0; i < MAX_TITLE_ROWS; i++) {
        int found = pj_sheet_next(sheet, csv, &row, error);
        if (found <= 0)
            return found;

        size_t time_column = find_column(row, has_stamp);
        bool has_time = time_column < row->count;

        if (time_column != streak.time_column || row->count != streak.n_cells)
            streak = (struct streak){row->line, time_column, row->count};
        if (has_time && find_column(row, has_number) < row->count) {
            sheet->first_line = streak.first_line;
            sheet->time_column = choose_time_column(sheet, row);
            sheet->is_time_split = pj_time_text(row, sheet->time_column, text);
            sheet->end_column = find_end_column(sheet);
            return add_cells(&sheet->first_row, row) < 0 ? PJ_NO_MEMORY(error) : 1;
        }
        if (!*cause)
            *cause = diagnose(row);
        if (!has_time && add_heading_or_title(sheet, row) < 0)
            return PJ_NO_MEMORY(error);
    }
    return 0;
}

/* A column may be empty for years, so all rows are read. Notes below the table do not count. */
static int find_numbers(struct pj_sheet *sheet, struct pj_error *error)
{
    PJ_AUTO(pj_csv_free) struct pj_csv *csv = pj_sheet_open(sheet);
    const struct pj_row *row;
    int found;

    while ((found = pj_sheet_next(sheet, csv, &row, error)) > 0) {
        size_t column = 0;

        while (column < row->count && (sheet->has_numbers[column] || !has_number(row, column)))
            column++;
        if (column == row->count || !has_stamp(row, sheet->time_column))
            continue;

        for (; column < row->count; column++)
            sheet->has_numbers[column] |= has_number(row, column);
        sheet->n_columns = MAX(sheet->n_columns, row->count);
    }
    return found;
}

int pj_sheet_find(struct pj_sheet *sheet, const char *text, struct pj_error *error)
{
    const char *cause = NULL;
    int found = 0;

    sheet->text = text;
    for (const char *delimiter = PJ_DELIMITERS; *delimiter && found != -ENOMEM; delimiter++) {
        sheet->delimiter = *delimiter;
        found = find_table(sheet, &cause, error);
        if (found > 0)
            return find_numbers(sheet, error);
    }
    if (found < 0)
        return found;
    if (cause)
        return PJ_FAIL(error, -EINVAL, "%s", cause);
    return PJ_FAIL(error, -EINVAL,
                   "none of its first %d rows has a time and a number, as in 2026-03-01 14:00,0.25",
                   MAX_TITLE_ROWS);
}

struct pj_csv *pj_sheet_open(const struct pj_sheet *sheet)
{
    return pj_csv_new(sheet->text, sheet->delimiter);
}

int pj_sheet_next(const struct pj_sheet *sheet, struct pj_csv *csv, const struct pj_row **row,
                  struct pj_error *error)
{
    if (!csv)
        return PJ_NO_MEMORY(error);

    int found = pj_csv_next(csv, row, error);
    while (found > 0 && (*row)->line < sheet->first_line)
        found = pj_csv_next(csv, row, error);
    return found;
}

void pj_sheet_clear(struct pj_sheet *sheet)
{
    pj_strings_clear(&sheet->titles);
    pj_strings_clear(&sheet->headings);
    pj_strings_clear(&sheet->first_row);
}
