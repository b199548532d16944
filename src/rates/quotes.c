/* SPDX-License-Identifier: MIT */
#include "rates/quotes.h"

#include "base/text.h"
#include "rates/heading.h"
#include "rates/number.h"

#include <ctype.h>
#include <string.h>

#define MAX_FILTERS 16
#define LIST_SIZE (PJ_MESSAGE_SIZE / 2)

struct selection {
    const struct pj_sheet *sheet;
    const struct pj_rates_options *options;
    size_t unit_column, currency_column, n_filters;
    struct filter {
        size_t column;
        const char *value;
    } filters[MAX_FILTERS];
    struct pj_error stray; /* about a row without a time, if a row of data turns out to follow */
};

static const char *first_cell(const struct pj_sheet *sheet, size_t column)
{
    return column < sheet->first_row.count ? sheet->first_row.items[column] : "";
}

static bool is_wanted(const struct selection *selection, size_t column)
{
    const struct pj_rates_options *options = selection->options;

    if (options->column)
        return pj_sheet_is_named(selection->sheet, column, options->column);
    return pj_heading_names_rate(pj_sheet_heading(selection->sheet, column), options->is_price);
}

static int refuse_column(const struct selection *selection, size_t column, const char *list,
                         struct pj_error *error)
{
    return PJ_FAIL(error, -EINVAL,
                   "its column \"%.70s\" has \"%.40s\", and no plain number. Mend that, or choose "
                   "one of %s with --%s-column",
                   pj_sheet_heading(selection->sheet, column), first_cell(selection->sheet, column),
                   list, selection->options->flag);
}

/* The one that is named, or else the only one whose heading fits, or the only one with numbers. */
static int choose_column(const struct selection *selection, size_t *out, struct pj_error *error)
{
    const struct pj_sheet *sheet = selection->sheet;
    size_t n_numeric = 0, n_wanted = 0, numeric = 0, unreadable = PJ_NO_COLUMN;
    char list[LIST_SIZE] = "";

    for (size_t i = 0; i < sheet->n_columns; i++) {
        bool fits = i != sheet->time_column && is_wanted(selection, i);

        if (!sheet->has_numbers[i]) {
            if (fits && unreadable == PJ_NO_COLUMN)
                unreadable = i;
            continue;
        }
        pj_sheet_describe(sheet, i, list, sizeof list);
        numeric = i;
        n_numeric++;
        if (fits) {
            *out = i;
            n_wanted++;
        }
    }

    if (sheet->headings.count > 0 && numeric >= sheet->headings.count)
        return PJ_FAIL(error, -EINVAL,
                       "it has numbers in column %zu, which has no heading. If a comma is the "
                       "decimal mark, quote the numbers",
                       numeric + 1);

    /* Publishers put the main figure first, so a later one must not silently stand in for it. */
    if (n_wanted == 1 && (*out < unreadable || selection->options->column ||
                          !pj_is_no_value(first_cell(sheet, unreadable))))
        return 0;
    if (n_wanted <= 1 && unreadable != PJ_NO_COLUMN)
        return refuse_column(selection, unreadable, list, error);

    *out = numeric;
    if (n_numeric == 1 && !selection->options->column)
        return 0;
    return PJ_FAIL(error, -EINVAL,
                   "its columns of numbers are %s. Choose one with --%s-column, by its number or a "
                   "part of its heading",
                   list, selection->options->flag);
}

/* `text` is COLUMN=VALUE. */
static int add_filter(struct selection *selection, const char *text, struct pj_error *error)
{
    const struct pj_sheet *sheet = selection->sheet;
    const char *equals = strchrnul(text, '=');
    struct filter filter = {.value = equals + strspn(equals, "= ")};
    char name[200], list[LIST_SIZE] = "";
    size_t n_found = 0;

    pj_format(name, sizeof name, "%.*s", (int)(equals - text), text);
    for (size_t i = 0; i < sheet->n_columns; i++) {
        pj_sheet_describe(sheet, i, list, sizeof list);
        if (pj_sheet_is_named(sheet, i, pj_trim(name))) {
            filter.column = i;
            n_found++;
        }
    }
    if (n_found != 1)
        return PJ_FAIL(error, -EINVAL, "--%s-where \"%.60s\" fits %s of its columns, which are %s",
                       selection->options->flag, name, n_found == 0 ? "none" : "several", list);
    if (selection->n_filters == MAX_FILTERS)
        return PJ_FAIL(error, -EINVAL, "give --%s-where at most %d times", selection->options->flag,
                       MAX_FILTERS);

    selection->filters[selection->n_filters++] = filter;
    return 0;
}

static bool is_selected(const struct selection *selection, const struct pj_row *row)
{
    for (size_t i = 0; i < selection->n_filters; i++) {
        const struct filter *filter = &selection->filters[i];

        if (strcasecmp(pj_row_cell(row, filter->column), filter->value) != 0)
            return false;
    }
    return true;
}

static int refuse_filters(const struct selection *selection, struct pj_error *error)
{
    char list[LIST_SIZE] = "";

    for (size_t i = 0; i < selection->n_filters; i++) {
        size_t column = selection->filters[i].column;

        pj_append(list, sizeof list, " and ", "\"%.60s\" in column %zu",
                  first_cell(selection->sheet, column), column + 1);
    }
    return PJ_FAIL(error, -EINVAL, "no row fits --%s-where. One row, for example, has %s",
                   selection->options->flag, list);
}

static size_t find_unit_column(const struct selection *selection)
{
    const struct pj_strings *row = &selection->sheet->first_row;
    struct pj_rate_unit unit;

    for (size_t i = 0; selection->options->unit.factor == 0 && i < row->count; i++) {
        if (pj_unit_find(row->items[i], selection->options->is_price, &unit) != PJ_NO_UNIT)
            return i;
    }
    return PJ_NO_COLUMN;
}

static size_t find_currency_column(const struct selection *selection)
{
    const struct pj_strings *headings = &selection->sheet->headings;

    for (size_t i = 0; selection->options->is_price && i < headings->count; i++) {
        if (strcasecmp(headings->items[i], "currency") == 0)
            return i;
    }
    return PJ_NO_COLUMN;
}

/* A unit or a currency must be the same in all rows. `fact` gets the first row's. */
static int check_fact(char fact[PJ_FACT_SIZE], size_t column, const struct selection *selection,
                      const struct pj_row *row, struct pj_error *error)
{
    const char *cell = pj_row_cell(row, column);

    if (*cell && !*fact)
        pj_format(fact, PJ_FACT_SIZE, "%s", cell);
    if (!*cell || strncasecmp(cell, fact, PJ_FACT_SIZE - 1) == 0)
        return 0;
    return PJ_FAIL(
        error, -EINVAL,
        "line %zu is in \"%.60s\", and those before it are in \"%.60s\". Choose one with "
        "a flag such as --%s-where '%zu=%.60s'",
        row->line, cell, fact, selection->options->flag, column + 1, cell);
}

/* A row with no time is a note, or the headings again, unless it looks like data. */
static void note_stray(struct selection *selection, const struct pj_row *row, size_t column)
{
    const char *time = pj_row_cell(row, selection->sheet->time_column);
    const char *value = pj_row_cell(row, column);
    struct pj_rate_unit unit;

    if (selection->stray.text[0])
        return;
    if (pj_is_number(value) || isdigit((unsigned char)*time))
        pj_error_set(&selection->stray,
                     "line %zu has \"%.60s\" where a time should be. Write it as 2026-03-01 14:00",
                     row->line, time);
    else if (!strstr(pj_sheet_heading(selection->sheet, column), value) &&
             pj_unit_find(value, selection->options->is_price, &unit) != PJ_NO_UNIT)
        pj_error_set(&selection->stray,
                     "line %zu begins another table, of \"%.60s\". Keep one table in a file",
                     row->line, value);
}

/* "7", "H07" or "07 - 08". */
static int read_number(const char *cell)
{
    if (*cell == 'H' || *cell == 'h')
        cell++;

    size_t length = strspn(cell, PJ_DIGITS);
    if (length == 0 || length > 4 || !strchr(" -", cell[length]))
        return -1;
    return (int)strtol(cell, NULL, 10);
}

static int add_quote(struct pj_quotes *quotes, const struct pj_sheet *sheet,
                     const struct pj_row *row, const char *time)
{
    const char *value = pj_row_cell(row, quotes->column);
    struct pj_quote quote = {.line = row->line, .text = quotes->texts_size, .number = -1};
    char end[PJ_TIME_TEXT_SIZE] = "";

    if (sheet->end_column != PJ_NO_COLUMN)
        pj_time_text(row, sheet->end_column, end);
    if (sheet->time_column + 1 != quotes->column)
        quote.number = read_number(pj_row_cell(row, sheet->time_column + 1));

    size_t size = strlen(time) + 1 + strlen(value) + 1 + strlen(end) + 1;
    if (PJ_RESERVE(quotes->items, quotes->capacity, quotes->count + 1) < 0 ||
        PJ_RESERVE(quotes->texts, quotes->texts_capacity, quotes->texts_size + size) < 0)
        return -ENOMEM;

    char *next = stpcpy(quotes->texts + quotes->texts_size, time) + 1;
    next = stpcpy(next, value) + 1;
    stpcpy(next, end);
    quotes->texts_size += size;
    quotes->items[quotes->count++] = quote;
    return 0;
}

static int take_row(struct pj_quotes *quotes, struct selection *selection, const struct pj_row *row,
                    struct pj_error *error)
{
    char time[PJ_TIME_TEXT_SIZE];
    struct pj_stamp stamp;

    if (!is_selected(selection, row))
        return 0;

    pj_time_text(row, selection->sheet->time_column, time);
    if (!pj_time_text_guess(time, true, &stamp)) {
        note_stray(selection, row, quotes->column);
        return 0;
    }
    if (selection->stray.text[0])
        return PJ_FAIL(error, -EINVAL, "%s", selection->stray.text);
    if (add_quote(quotes, selection->sheet, row, time) < 0)
        return PJ_NO_MEMORY(error);

    int err = check_fact(quotes->unit_cell, selection->unit_column, selection, row, error);
    if (err < 0)
        return err;
    return check_fact(quotes->currency_cell, selection->currency_column, selection, row, error);
}

int pj_quotes_read(struct pj_quotes *quotes, const struct pj_sheet *sheet,
                   const struct pj_rates_options *options, struct pj_error *error)
{
    PJ_AUTO(pj_csv_free) struct pj_csv *csv = pj_sheet_open(sheet);
    struct selection selection = {.sheet = sheet, .options = options};
    const struct pj_row *row;

    int err = choose_column(&selection, &quotes->column, error);
    for (size_t i = 0; err == 0 && options->filters && i < options->filters->count; i++)
        err = add_filter(&selection, options->filters->items[i], error);

    selection.unit_column = find_unit_column(&selection);
    selection.currency_column = find_currency_column(&selection);
    while (err == 0 && (err = pj_sheet_next(sheet, csv, &row, error)) > 0)
        err = take_row(quotes, &selection, row, error);
    if (err == 0 && quotes->count == 0)
        return refuse_filters(&selection, error);
    return err;
}

void pj_quotes_clear(struct pj_quotes *quotes)
{
    free(quotes->items);
    free(quotes->texts);
}

const char *pj_quote_time(const struct pj_quotes *quotes, size_t index)
{
    return quotes->texts + quotes->items[index].text;
}

const char *pj_quote_value(const struct pj_quotes *quotes, size_t index)
{
    return strchr(pj_quote_time(quotes, index), '\0') + 1;
}

const char *pj_quote_end(const struct pj_quotes *quotes, size_t index)
{
    return strchr(pj_quote_value(quotes, index), '\0') + 1;
}

struct pj_stamp pj_quote_stamp(const struct pj_quotes *quotes, const struct pj_timing *timing,
                               size_t index)
{
    struct pj_stamp stamp;

    pj_time_text_parse(pj_quote_time(quotes, index), timing->date_format, timing->has_ranges,
                       &stamp);
    return stamp;
}

static const struct pj_row *find_line(const struct pj_sheet *sheet, struct pj_csv *csv, size_t line)
{
    const struct pj_row *row;
    struct pj_error error;

    while (pj_sheet_next(sheet, csv, &row, &error) > 0) {
        if (row->line == line)
            return row;
    }
    return NULL;
}

bool pj_quotes_tell_apart(const struct pj_sheet *sheet, size_t first_line, size_t second_line,
                          char *filter, size_t size)
{
    PJ_AUTO(pj_csv_free) struct pj_csv *first_csv = pj_sheet_open(sheet);
    PJ_AUTO(pj_csv_free) struct pj_csv *second_csv = pj_sheet_open(sheet);
    const struct pj_row *first = find_line(sheet, first_csv, first_line);
    const struct pj_row *second = find_line(sheet, second_csv, second_line);

    for (size_t i = 0; first && second && i < first->count; i++) {
        const char *name = first->cells[i], *heading = pj_sheet_heading(sheet, i);

        if (!isalpha((unsigned char)*name) || sheet->has_numbers[i] ||
            strcasecmp(name, pj_row_cell(second, i)) == 0)
            continue;
        if (*heading && !strpbrk(heading, "='") && strlen(heading) < 40)
            pj_format(filter, size, "%s=%s", heading, name);
        else
            pj_format(filter, size, "%zu=%s", i + 1, name);
        return true;
    }
    return false;
}
