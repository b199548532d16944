/* SPDX-License-Identifier: MIT */
#include "bill/formats.h"

#include "bill/cells.h"

/* Scripts may find a column by its position, so this order must not change. */
static const enum pj_bill_figure first_figures[] = {PJ_KWH, PJ_COST, PJ_CO2_KG};
static const enum pj_bill_figure last_figures[] = {PJ_ENERGY_COST, PJ_HOST_COST, PJ_SHARED_COST,
                                                   PJ_MARKET_CO2_KG, PJ_EMBODIED_CO2_KG};

static void print_headings(const struct pj_statement *statement, FILE *stream)
{
    const struct pj_bill_keys *keys = &statement->terms->keys;

    for (size_t key = 0; key < keys->n_by; key++)
        pj_print_cell(keys->items[key].name, stream);
    fputs("line,", stream);
    for (size_t i = 0; i < PJ_LENGTH(first_figures); i++) {
        if (pj_statement_has(statement, first_figures[i]))
            fprintf(stream, "%s,", pj_figure_names[first_figures[i]]);
    }
    fputs("joules,cpu_seconds,idle_joules,estimated_joules,floor_unknown,floor_assumed,"
          "requested_cpu_seconds",
          stream);
    for (size_t i = 0; i < PJ_LENGTH(last_figures); i++) {
        if (pj_statement_has(statement, last_figures[i]))
            fprintf(stream, ",%s", pj_figure_names[last_figures[i]]);
    }
    if (pj_statement_has(statement, PJ_COST))
        fputs(",rounded_cost", stream);
    for (size_t i = 0; i < PJ_LENGTH(first_figures); i++) {
        if (statement->earlier.has_figure[first_figures[i]])
            fprintf(stream, ",previous_%s", pj_figure_names[first_figures[i]]);
    }
    fputc('\n', stream);
}

/* The cells are empty for a row that the earlier statement did not have. */
static void print_previous(const struct pj_statement *statement, const struct pj_line *line,
                           FILE *stream)
{
    for (size_t i = 0; i < PJ_LENGTH(first_figures); i++) {
        if (!statement->earlier.has_figure[first_figures[i]])
            continue;
        fputc(',', stream);
        if (line->previous)
            fprintf(stream, "%.15LG", pj_figure(line->previous, first_figures[i]));
    }
}

static void print_row(const struct pj_statement *statement, const struct pj_line *line,
                      FILE *stream)
{
    const struct pj_bill_keys *keys = &statement->terms->keys;
    char time[PJ_TIME_SIZE];

    for (size_t key = 0; key < keys->n_by; key++)
        pj_print_cell(pj_line_value(keys, line, key, time) ?: "", stream);
    fprintf(stream, "%s,", pj_line_kind_names[line->party->kind]);
    for (size_t i = 0; i < PJ_LENGTH(first_figures); i++) {
        if (pj_statement_has(statement, first_figures[i]))
            fprintf(stream, "%.15LG,", pj_figure(&line->figures, first_figures[i]));
    }
    pj_print_metered_cells(&line->figures, stream);
    for (size_t i = 0; i < PJ_LENGTH(last_figures); i++) {
        if (pj_statement_has(statement, last_figures[i]))
            fprintf(stream, ",%.15LG", pj_figure(&line->figures, last_figures[i]));
    }
    if (pj_statement_has(statement, PJ_COST))
        fprintf(stream, ",%.*Lf", statement->decimals[PJ_PRINTED_COST],
                pj_statement_rounded(statement, line->units, PJ_PRINTED_COST));
    print_previous(statement, line, stream);
    fputc('\n', stream);
}

void pj_statement_print_csv(const struct pj_statement *statement, FILE *stream)
{
    print_headings(statement, stream);
    for (size_t i = 0; i < statement->lines.count; i++)
        print_row(statement, statement->lines.items[i], stream);
}
