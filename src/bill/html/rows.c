/* SPDX-License-Identifier: MIT */
/* The table of the rows. */
#include "bill/html/markup.h"
#include "bill/html/sections.h"

/* CPU time has a section of its own. A part is printed more lightly than its whole. */
static const struct {
    const char *heading;
    enum pj_printed_column column;
    bool is_part;
} columns[] = {
    {"Cost", PJ_PRINTED_COST, false},
    {"of it machines", PJ_PRINTED_HOST_COST, true},
    {"of it shared", PJ_PRINTED_SHARED_COST, true},
    {"Before", PJ_PRINTED_BEFORE, false},
    {"Change", PJ_PRINTED_CHANGE, false},
    {"kWh", PJ_PRINTED_KWH, false},
    {"of it idle", PJ_PRINTED_IDLE_KWH, true},
    {"kg CO&#8322; location", PJ_PRINTED_CO2_KG, false},
    {"kg CO&#8322; market", PJ_PRINTED_MARKET_CO2_KG, false},
    {"kg CO&#8322; embodied", PJ_PRINTED_EMBODIED_CO2_KG, false},
};

static bool is_in_kwh(const struct pj_statement *statement, enum pj_printed_column column)
{
    return column >= PJ_PRINTED_BEFORE && pj_statement_compared(statement) == PJ_PRINTED_KWH;
}

static const char *class_of(const struct pj_statement *statement, size_t i)
{
    if (columns[i].column == pj_statement_main_column(statement))
        return "main";
    return columns[i].is_part ? "part" : "";
}

static void print_heading(const struct pj_statement *statement, size_t i, FILE *stream)
{
    const char *currency = statement->tariffs.currency;

    fputs(columns[i].heading, stream);
    if (columns[i].column == PJ_PRINTED_COST && *currency)
        fprintf(stream, " in %s", currency);
    if (is_in_kwh(statement, columns[i].column))
        fputs(" in kWh", stream);
}

static void print_headings(const struct pj_statement *statement, FILE *stream)
{
    const struct pj_bill_keys *keys = &statement->terms->keys;

    fputs("<thead><tr>", stream);
    for (size_t key = 0; key < keys->n_by; key++) {
        fputs("<th scope=\"col\">", stream);
        pj_html_name(keys->items[key].name, stream);
        fputs("</th>", stream);
    }
    for (size_t i = 0; i < PJ_LENGTH(columns); i++) {
        if (!pj_statement_prints(statement, columns[i].column))
            continue;
        fprintf(stream, "<th scope=\"col\" class=\"figure %s\">", class_of(statement, i));
        print_heading(statement, i, stream);
        fputs("</th>", stream);
    }
    fputs("</tr></thead>\n", stream);
}

static void print_figures(const struct pj_statement *statement, const double *units, FILE *stream)
{
    for (size_t i = 0; i < PJ_LENGTH(columns); i++) {
        enum pj_printed_column column = columns[i].column;

        if (!pj_statement_prints(statement, column))
            continue;

        fprintf(stream, "<td class=\"%s\" data-heading=\"", class_of(statement, i));
        print_heading(statement, i, stream);
        fputs("\">", stream);
        if (column == PJ_PRINTED_CHANGE && units[column] > 0)
            fputc('+', stream);
        pj_html_number(pj_statement_rounded(statement, units, column), statement->decimals[column],
                       stream);
        fputs("</td>", stream);
    }
    fputs("</tr>\n", stream);
}

static void print_marks(const struct pj_figures *figures, FILE *stream)
{
    if (pj_sum_value(figures->estimated_joules) > 0)
        fputs("&nbsp;<span class=\"mark\" title=\"estimated\">~</span>", stream);
    if (figures->lacks_floor)
        fputs("&nbsp;<span class=\"mark\" title=\"idle floor not known\">*</span>", stream);
}

/* Tenants choose their own names, so ours have a style that no name can have. */
static void print_row(const struct pj_statement *statement, const struct pj_line *line,
                      FILE *stream)
{
    const struct pj_bill_keys *keys = &statement->terms->keys;
    enum pj_line_kind kind = line->party->kind;
    char time[PJ_TIME_SIZE];

    fputs("<tr>", stream);
    for (size_t key = 0; key < keys->n_by; key++) {
        const char *value = pj_line_value(keys, line, key, time);

        fputs("<th scope=\"row\">", stream);
        if (value)
            pj_html_name(value, stream);
        if (key == pj_bill_keys_for_kind(keys) && kind != PJ_LINE_WORKLOADS)
            fprintf(stream, " <span class=\"ours\">(%s)</span>", pj_line_kind_names[kind]);
        if (key == pj_bill_keys_for_kind(keys))
            print_marks(&line->figures, stream);
        fputs("</th>", stream);
    }
    print_figures(statement, line->units, stream);
}

/* Once the floor has been shared, the idle line is usually all zeros. */
static bool is_worth_a_row(const struct pj_line *line)
{
    for (size_t i = 0; i < PJ_N_PRINTED_COLUMNS; i++) {
        if (line->units[i] != 0)
            return true;
    }
    return line->party->kind == PJ_LINE_WORKLOADS;
}

static void print_key_to_rows(const struct pj_statement *statement, FILE *stream)
{
    fputs("<p><small>", stream);
    if (pj_sum_value(statement->total.idle_joules) > 0)
        fputs("Idle is what the hosts draw at rest. ", stream);
    if (pj_sum_value(statement->other.joules) > 0)
        fputs("Other is work outside the workloads. ", stream);
    if (pj_statement_prints(statement, PJ_PRINTED_SHARED_COST))
        fputs("Shared is a row's part of the common costs, and is negative where they came from. ",
              stream);
    if (pj_sum_value(statement->total.estimated_joules) > 0)
        fputs("~ Some or all of it is estimated. ", stream);
    if (statement->total.lacks_floor)
        fputs("* The idle floor was not known for some of the time. ", stream);
    fputs("Figures are rounded up or down so that they add up.</small></p>", stream);
}

void pj_html_print_rows(const struct pj_statement *statement, FILE *stream)
{
    fputs("<section id=\"rows\"><h2>Rows</h2>\n<div class=\"wide\"><table>", stream);
    print_headings(statement, stream);
    fputs("<tbody>\n", stream);
    for (size_t i = 0; i < statement->lines.count; i++) {
        if (is_worth_a_row(statement->lines.items[i]))
            print_row(statement, statement->lines.items[i], stream);
    }

    /* In a <tfoot>, the total would be printed on every page. */
    if (statement->lines.count > 1) {
        fprintf(stream, "<tr class=\"total\"><th scope=\"row\" colspan=\"%zu\">Total</th>",
                statement->terms->keys.n_by);
        print_figures(statement, statement->units, stream);
    }
    fputs("</tbody></table></div>\n", stream);
    print_key_to_rows(statement, stream);
    fputs("</section>\n", stream);
}
