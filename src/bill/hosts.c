/* SPDX-License-Identifier: MIT */
#include "bill/hosts.h"

#include "base/text.h"
#include "rates/number.h"

#include <math.h>
#include <string.h>

static bool is_number(size_t setting, const char *cell)
{
    if (pj_setting_is_rate(setting))
        return pj_is_number(cell);
    return setting >= PJ_PUE;
}

static int rewrite_number(const struct pj_map *hosts, char **cell, struct pj_error *error)
{
    double number;

    int err = pj_notation_read_number(&hosts->notation, *cell, &number, error);
    if (err < 0)
        return err;
    if (pj_format_new(cell, "%.15g", number) < 0)
        return PJ_NO_MEMORY(error);
    return 0;
}

/* A path is relative to the file that has it. */
static int rewrite_path(const struct pj_map *hosts, char **cell, struct pj_error *error)
{
    int directory_length = (int)(basename(hosts->path) - hosts->path);

    if (**cell != '/' && pj_format_new(cell, "%.*s%s", directory_length, hosts->path, *cell) < 0)
        return PJ_NO_MEMORY(error);
    return 0;
}

static int rewrite_cell(const struct pj_map *hosts, size_t setting, char **cell,
                        struct pj_error *error)
{
    int err = 0;

    if (is_number(setting, *cell))
        err = rewrite_number(hosts, cell, error);
    else if (pj_setting_is_rate(setting))
        err = rewrite_path(hosts, cell, error);
    if (err < 0)
        return err;

    const char *allowed = pj_setting_check(setting, *cell);
    if (allowed)
        return PJ_FAIL(error, -EINVAL, "is not allowed: it takes %s", allowed);
    return 0;
}

static void see_numbers(struct pj_map *hosts, const struct pj_spreadsheet_row *row)
{
    for (size_t i = 0; i < hosts->sheet.headings.count; i++) {
        const struct pj_map_column *column = &hosts->columns[i];

        if (column->role == PJ_COLUMN_SETTING && is_number(column->index, row->cells[i]))
            pj_notation_see_number(&hosts->notation, row->cells[i]);
    }
}

static int rewrite_row(const struct pj_map *hosts, struct pj_spreadsheet_row *row,
                       struct pj_error *error)
{
    char typed[100];
    struct pj_error why;

    for (size_t i = 0; i < hosts->sheet.headings.count; i++) {
        const struct pj_map_column *column = &hosts->columns[i];

        if (column->role != PJ_COLUMN_SETTING || !*row->cells[i])
            continue;

        pj_format(typed, sizeof typed, "%s", row->cells[i]);

        int err = rewrite_cell(hosts, column->index, &row->cells[i], &why);
        if (err < 0)
            return PJ_FAIL(error, err, "--hosts %.200s: %s \"%s\" in line %zu %.400s", hosts->path,
                           pj_setting_names[column->index], typed, row->line, why.text);
    }
    return 0;
}

static bool is_sum_of_rows_above(const struct pj_map *hosts, size_t row, size_t column)
{
    double sum = 0, number;
    size_t count = 0;

    for (size_t i = 0; i < row; i++) {
        if (pj_parse_double(hosts->sheet.rows[i].cells[column], &number) == 0 && number != 0) {
            sum += number;
            count++;
        }
    }
    if (count < 2 || pj_parse_double(hosts->sheet.rows[row].cells[column], &number) < 0)
        return false;
    return fabs(number - sum) <= 1e-9 * fabs(sum);
}

/* An empty cell matches every host, so a last row of totals would price any that was forgotten. */
static int check_last_row(const struct pj_map *hosts, struct pj_error *error)
{
    size_t last = hosts->sheet.n_rows - 1;
    bool has_sum = false;

    for (size_t i = 0; i < hosts->sheet.headings.count; i++) {
        if (hosts->columns[i].role == PJ_COLUMN_MATCH && *hosts->sheet.rows[last].cells[i])
            return 0;
        if (hosts->columns[i].role == PJ_COLUMN_SETTING)
            has_sum |= is_sum_of_rows_above(hosts, last, i);
    }
    if (!has_sum)
        return 0;
    return PJ_FAIL(error, -EINVAL,
                   "--hosts %.200s: line %zu seems to be a row of totals. Remove it, or write * as "
                   "its host if it is for all other hosts",
                   hosts->path, hosts->sheet.rows[last].line);
}

int pj_hosts_read(struct pj_map *hosts, struct pj_bill_keys *keys, struct pj_error *error)
{
    hosts->settings = pj_setting_names;

    int err = pj_map_read(hosts, keys, error);
    if (err < 0)
        return err;

    for (size_t i = 0; i < hosts->sheet.n_rows; i++)
        see_numbers(hosts, &hosts->sheet.rows[i]);
    for (size_t i = 0; i < hosts->sheet.n_rows && err == 0; i++)
        err = rewrite_row(hosts, &hosts->sheet.rows[i], error);
    if (err == 0 && hosts->sheet.n_rows > 0)
        err = check_last_row(hosts, error);
    return err;
}

/* Returns the index of the setting's column, or -1. */
static int find_column(const struct pj_map *hosts, size_t setting)
{
    for (size_t i = 0; i < hosts->sheet.headings.count; i++) {
        if (hosts->columns[i].role == PJ_COLUMN_SETTING && hosts->columns[i].index == setting)
            return (int)i;
    }
    return -1;
}

bool pj_hosts_have(const struct pj_map *hosts, size_t setting)
{
    int column = find_column(hosts, setting);

    for (size_t i = 0; column >= 0 && i < hosts->sheet.n_rows; i++) {
        if (*hosts->sheet.rows[i].cells[column])
            return true;
    }
    return false;
}

/* With "--price prices.csv --price-unit MWh", a row's price of 0.08 may be for a kWh or for a MWh.
 * So a unit that was given beside another rate is not handed on. */
static int check_unit(const struct pj_map *hosts, const struct pj_verdict *verdict,
                      const struct pj_settings *defaults, enum pj_rate_kind kind,
                      struct pj_error *error)
{
    size_t rate = pj_rate_setting(kind, PJ_RATE), unit = pj_rate_setting(kind, PJ_RATE_UNIT);
    int rate_column = find_column(hosts, rate), unit_column = find_column(hosts, unit);

    if (rate_column < 0 || !verdict->rows[rate_column])
        return 0;

    const struct pj_spreadsheet_row *rate_row = verdict->rows[rate_column];
    const char *unit_text = defaults->texts[unit];
    bool is_of_another_rate = defaults->texts[rate] != NULL;

    if (unit_column >= 0 && verdict->rows[unit_column]) {
        const struct pj_spreadsheet_row *unit_row = verdict->rows[unit_column];

        unit_text = unit_row->cells[unit_column];
        is_of_another_rate = unit_row != rate_row && *unit_row->cells[rate_column];
    }
    if (!unit_text || !is_of_another_rate)
        return 0;

    /* A number with no unit is in whole units for a kWh anyway. */
    struct pj_rate_unit parsed;
    pj_unit_parse(unit_text, kind == PJ_PRICE, &parsed);
    if (parsed.factor == 1 && pj_is_number(rate_row->cells[rate_column]))
        return 0;

    return PJ_FAIL(
        error, -EINVAL,
        "--hosts %.200s: the %s in line %zu has no unit, and %.40s was given for another "
        "one. Give that line its own, in a column \"%s\"",
        hosts->path, pj_setting_names[rate], rate_row->line, unit_text, pj_setting_names[unit]);
}

int pj_hosts_find(struct pj_map *hosts, const char *host, struct pj_settings *settings,
                  struct pj_error *error)
{
    const char *values[PJ_MAX_BILL_KEYS];
    struct pj_verdict verdict;

    /* The host is the only key that the file matches. */
    for (size_t i = 0; i < PJ_LENGTH(values); i++)
        values[i] = host;
    pj_map_apply(hosts, values, 0, &verdict);

    for (enum pj_rate_kind kind = 0; kind < PJ_N_RATES; kind++) {
        int err = check_unit(hosts, &verdict, settings, kind, error);
        if (err < 0)
            return err;
    }
    for (size_t i = 0; i < hosts->sheet.headings.count; i++) {
        if (hosts->columns[i].role == PJ_COLUMN_SETTING && verdict.rows[i])
            settings->texts[hosts->columns[i].index] = verdict.rows[i]->cells[i];
    }
    return 0;
}
