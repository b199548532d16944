/* SPDX-License-Identifier: MIT */
#include "bill/formats.h"

#include "bill/remarks.h"
#include "output/print.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#define MAX_WIDTH 60 /* a longer name is printed whole, but does not widen its column */
#define GUTTER 2     /* the spaces between two columns */
#define CELL_SIZE 1024
#define PLAIN_SIGNS "_.-:/@+"

static const char *const headings[PJ_N_PRINTED_COLUMNS] = {
    [PJ_PRINTED_CPU_HOURS] = "CPU HOURS",
    [PJ_PRINTED_KWH] = "KWH",
    [PJ_PRINTED_IDLE_KWH] = "OF IT IDLE",
    [PJ_PRINTED_COST] = "COST",
    [PJ_PRINTED_HOST_COST] = "OF IT HOST",
    [PJ_PRINTED_SHARED_COST] = "OF IT SHARED",
    [PJ_PRINTED_CO2_KG] = "CO2 KG",
    [PJ_PRINTED_MARKET_CO2_KG] = "MARKET KG",
    [PJ_PRINTED_EMBODIED_CO2_KG] = "EMBODIED KG",
    [PJ_PRINTED_BEFORE] = "BEFORE",
    [PJ_PRINTED_CHANGE] = "CHANGE",
};

struct layout {
    const struct pj_statement *statement;
    const struct pj_bill_keys *keys;
    FILE *stream;
    int key_widths[PJ_MAX_BY_KEYS], keys_width;
    int widths[PJ_N_PRINTED_COLUMNS]; /* a width of 0 leaves the column out */
};

/* Tenants choose their own names. A name is printed without quotes only if it cannot be mistaken
 * for the row "Total", or for one of the table's figures or marks. */
static bool is_plain(const char *name)
{
    for (const char *c = name; *c; c++) {
        if (!isalnum((unsigned char)*c) && !strchr(PLAIN_SIGNS, *c))
            return false;
    }
    return *name && strncasecmp(name, "total", strlen("total")) != 0;
}

static void quote(const char *name, char cell[CELL_SIZE])
{
    /* Escaping can double the length, and the two quotes need room as well. */
    char printable[CELL_SIZE / 2 - 2];

    pj_printable(printable, sizeof printable, name);
    *cell++ = '"';
    for (const char *c = printable; *c; c++) {
        if (*c == '"')
            *cell++ = '\\';
        *cell++ = *c;
    }
    stpcpy(cell, "\"");
}

static const char *cell_of(const struct layout *layout, const struct pj_line *line, size_t key,
                           char cell[CELL_SIZE])
{
    char time[PJ_TIME_SIZE];
    const char *value = pj_line_value(layout->keys, line, key, time);

    if (value && !is_plain(value))
        quote(value, cell);
    else
        pj_format(cell, CELL_SIZE, "%s", value ?: "");

    if (line->party->kind != PJ_LINE_WORKLOADS && key == pj_bill_keys_for_kind(layout->keys))
        pj_append(cell, CELL_SIZE, " ", "(%s)", pj_line_kind_names[line->party->kind]);
    return cell;
}

static void lay_out_keys(struct layout *layout)
{
    const struct pj_lines *lines = &layout->statement->lines;
    char cell[CELL_SIZE];

    for (size_t key = 0; key < layout->keys->n_by; key++) {
        size_t width = MAX(strlen(layout->keys->items[key].name), strlen("(other)"));

        for (size_t i = 0; i < lines->count; i++) {
            size_t length = strlen(cell_of(layout, lines->items[i], key, cell));

            width = MAX(width, MIN(length, MAX_WIDTH));
        }
        layout->key_widths[key] = (int)width + GUTTER;
        layout->keys_width += layout->key_widths[key];
    }
}

/* Returns the figure's length. */
static size_t format_figure(const struct pj_statement *statement, const double *units,
                            enum pj_printed_column column, char cell[CELL_SIZE])
{
    long double figure = pj_statement_rounded(statement, units, column);
    const char *sign = column == PJ_PRINTED_CHANGE && figure > 0 ? "+" : "";

    pj_format(cell, CELL_SIZE, "%s%.*Lf", sign, statement->decimals[column], figure);
    return strlen(cell);
}

static void lay_out_figures(struct layout *layout)
{
    const struct pj_statement *statement = layout->statement;
    char cell[CELL_SIZE];

    for (enum pj_printed_column column = 0; column < PJ_N_PRINTED_COLUMNS; column++) {
        if (!pj_statement_prints(statement, column))
            continue;

        size_t width = format_figure(statement, statement->units, column, cell);
        for (size_t i = 0; i < statement->lines.count; i++) {
            size_t length =
                format_figure(statement, statement->lines.items[i]->units, column, cell);

            width = MAX(width, length);
        }
        layout->widths[column] = (int)MAX(width, strlen(headings[column])) + GUTTER;
    }
}

static void print_figures(const struct layout *layout, const struct pj_figures *figures,
                          const double *units, bool has_cpu_time)
{
    char cell[CELL_SIZE];

    for (enum pj_printed_column column = 0; column < PJ_N_PRINTED_COLUMNS; column++) {
        if (layout->widths[column] == 0)
            continue;

        format_figure(layout->statement, units, column, cell);
        if (column == PJ_PRINTED_CPU_HOURS && !has_cpu_time)
            cell[0] = '\0';
        fprintf(layout->stream, "%*s", layout->widths[column], cell);
    }

    /* The foot of the table explains these marks. */
    if (pj_sum_value(figures->estimated_joules) > 0)
        fputs(" ~", layout->stream);
    if (figures->lacks_floor)
        fputs(" *", layout->stream);
    fputc('\n', layout->stream);
}

static void print_remark(void *stream, enum pj_level level, const char *line)
{
    fprintf(stream, "%s.\n", line);
}

static void print_head(const struct pj_statement *statement, FILE *stream)
{
    const struct pj_coverage *coverage = &statement->coverage;
    char from[PJ_TIME_SIZE], to[PJ_TIME_SIZE], pue[64];

    if (coverage->to_s == 0)
        fputs("No energy was metered", stream);
    else
        fprintf(stream, "%s to %s: %zu host%s, metered for %.2f%% of it",
                pj_time_format(coverage->from_s, false, from),
                pj_time_format(coverage->to_s, false, to), coverage->n_counted,
                coverage->n_counted == 1 ? "" : "s", pj_coverage_round_down(coverage->percent));
    if (pj_describe_pue(coverage, pue, sizeof pue))
        fprintf(stream, ". PUE %s", pue);
    fputc('\n', stream);
    pj_remark_on_rates(statement, &(struct pj_log){print_remark, stream});
}

static void print_headings(const struct layout *layout)
{
    char heading[CELL_SIZE];

    fprintf(layout->stream, "\n%s", pj_style(layout->stream, PJ_BOLD));
    for (size_t key = 0; key < layout->keys->n_by; key++) {
        pj_printable(heading, sizeof heading, layout->keys->items[key].name);
        for (char *c = heading; *c; c++)
            *c = (char)toupper(*c);
        fprintf(layout->stream, "%-*s", layout->key_widths[key], heading);
    }
    for (enum pj_printed_column column = 0; column < PJ_N_PRINTED_COLUMNS; column++) {
        if (layout->widths[column] > 0)
            fprintf(layout->stream, "%*s", layout->widths[column], headings[column]);
    }
    fprintf(layout->stream, "%s\n", pj_style(layout->stream, PJ_PLAIN));
}

static void print_lines(const struct layout *layout)
{
    const struct pj_statement *statement = layout->statement;
    char cell[CELL_SIZE];

    for (size_t i = 0; i < statement->lines.count; i++) {
        const struct pj_line *line = statement->lines.items[i];

        for (size_t key = 0; key < layout->keys->n_by; key++) {
            int width = layout->key_widths[key] - GUTTER;

            cell_of(layout, line, key, cell);
            fprintf(layout->stream, "%-*s%*s", width, cell, GUTTER, "");
        }
        print_figures(layout, &line->figures, line->units, line->party->kind == PJ_LINE_WORKLOADS);
    }
    fprintf(layout->stream, "%-*s", layout->keys_width, "Total");
    print_figures(layout, &statement->total, statement->units, true);
}

static void print_earlier(const struct pj_statement *statement, FILE *stream)
{
    bool is_cost = pj_statement_compared(statement) == PJ_PRINTED_COST;
    char from[PJ_TIME_SIZE], to[PJ_TIME_SIZE];

    fprintf(stream, "BEFORE is the %s in the earlier statement, from %s to %s.\n",
            is_cost ? "cost" : "kWh", pj_time_format(statement->earlier.from_s, false, from),
            pj_time_format(statement->earlier.to_s, false, to));
}

static void print_foot(const struct pj_statement *statement, FILE *stream)
{
    const struct pj_log remarks = {print_remark, stream};

    fputs("\nIdle is what the hosts draw at rest, and other is work outside the workloads.\n",
          stream);
    if (statement->earlier.is_given)
        print_earlier(statement, stream);
    if (pj_sum_value(statement->total.estimated_joules) > 0)
        fprintf(stream, "~ %.4Lg kWh are estimated, not measured.\n",
                pj_figure(&statement->total, PJ_ESTIMATED_KWH));
    pj_remark_on_metering(statement, &remarks);
    for (size_t i = 0; i < statement->warnings.texts.count; i++)
        pj_log(&remarks, PJ_WARNING, "Note: %s", statement->warnings.texts.items[i]);
}

void pj_statement_print_table(const struct pj_statement *statement, FILE *stream)
{
    struct layout layout = {statement, &statement->terms->keys, .stream = stream};

    lay_out_keys(&layout);
    lay_out_figures(&layout);
    print_head(statement, stream);
    print_headings(&layout);
    print_lines(&layout);
    print_foot(statement, stream);
}
