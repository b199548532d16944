/* SPDX-License-Identifier: MIT */
#include "bill/statement.h"

#include "base/assert.h"
#include "bill/rounding.h"
#include "bill/sharing.h"

int pj_statement_open(struct pj_statement *statement, const struct pj_terms *terms,
                      struct pj_error *error)
{
    const struct pj_bill_keys *keys = &terms->keys;
    uint64_t by = pj_bill_keys_by(keys);
    int workload = pj_bill_keys_find(keys, "workload");

    statement->terms = terms;
    statement->lines = (struct pj_lines){.keys = keys, .divided_by = by};
    statement->gathered = statement->lines;
    statement->gathered.divided_by |= terms->only.keys | terms->shares.keys;
    statement->workloads = statement->lines;
    if (workload >= 0)
        statement->workloads.divided_by |= PJ_KEY_BIT(workload);
    statement->hours.keys = keys;
    statement->labels.keys = keys;

    statement->tariffs = (struct pj_tariffs){.terms = terms, .warnings = &statement->warnings};
    return pj_tariffs_open(&statement->tariffs, error);
}

void pj_statement_clear(struct pj_statement *statement)
{
    pj_lines_clear(&statement->gathered);
    pj_lines_clear(&statement->workloads);
    pj_lines_clear(&statement->hours);
    pj_lines_clear(&statement->labels);
    pj_lines_clear(&statement->lines);
    pj_tariffs_clear(&statement->tariffs);
    pj_coverage_clear(&statement->coverage);
    pj_warnings_clear(&statement->warnings);
    pj_warnings_clear(&statement->earlier.changes);
}

bool pj_statement_has(const struct pj_statement *statement, enum pj_bill_figure figure)
{
    const struct pj_tariffs *tariffs = &statement->tariffs;

    switch (figure) {
    case PJ_COST:
    case PJ_ENERGY_COST:
    case PJ_HOST_COST:
    case PJ_SHARED_COST:
        return tariffs->has_rate[PJ_PRICE];
    case PJ_CO2_KG:
        return tariffs->has_rate[PJ_CARBON];
    case PJ_MARKET_CO2_KG:
        return tariffs->has_rate[PJ_MARKET_CARBON];
    case PJ_EMBODIED_CO2_KG:
        return tariffs->has_embodied;
    default:
        return true;
    }
}

bool pj_statement_prints(const struct pj_statement *statement, enum pj_printed_column column)
{
    switch (column) {
    case PJ_PRINTED_CPU_HOURS:
        return true;
    case PJ_PRINTED_IDLE_KWH:
        return statement->terms->idle != PJ_IDLE_SEPARATE;
    case PJ_PRINTED_HOST_COST:
        return statement->tariffs.has_host_cost;
    case PJ_PRINTED_SHARED_COST:
        return pj_terms_share_costs(statement->terms) && pj_statement_has(statement, PJ_COST);
    case PJ_PRINTED_BEFORE:
    case PJ_PRINTED_CHANGE:
        return statement->earlier.is_given;
    default:
        return pj_statement_has(statement, pj_column_figures[column]);
    }
}

enum pj_printed_column pj_statement_main_column(const struct pj_statement *statement)
{
    return pj_statement_has(statement, PJ_COST) ? PJ_PRINTED_COST : PJ_PRINTED_KWH;
}

enum pj_printed_column pj_statement_compared(const struct pj_statement *statement)
{
    if (!statement->earlier.has_figure[PJ_COST])
        return PJ_PRINTED_KWH;
    return pj_statement_main_column(statement);
}

long double pj_statement_rounded(const struct pj_statement *statement, const double *units,
                                 enum pj_printed_column column)
{
    /* Adding 0 turns a negative zero into a plain one. */
    return units[column] / powl(10, statement->decimals[column]) + 0.0L;
}

long double pj_statement_mean(const struct pj_statement *statement, enum pj_rate_kind kind)
{
    const struct pj_figures *figures = &statement->unshared;
    long double kwh = pj_figure(figures, PJ_KWH);

    if (kwh <= 0)
        return 0;
    if (kind == PJ_PRICE)
        return pj_figure(figures, PJ_ENERGY_COST) / kwh;
    if (kind == PJ_CARBON)
        return pj_figure(figures, PJ_CO2_KG) * PJ_GRAMS_PER_KG / kwh;
    return pj_figure(figures, PJ_MARKET_CO2_KG) * PJ_GRAMS_PER_KG / kwh;
}

static void choose_decimals(struct pj_statement *statement, const struct pj_figures *total)
{
    int *decimals = statement->decimals;

    for (enum pj_printed_column column = 0; column < PJ_PRINTED_BEFORE; column++) {
        struct pj_amount amount = pj_column_amount(column, total, NULL);

        decimals[column] = pj_choose_decimals(pj_column_value(column, amount));
    }
    decimals[PJ_PRINTED_HOST_COST] = decimals[PJ_PRINTED_COST];
    decimals[PJ_PRINTED_SHARED_COST] = decimals[PJ_PRINTED_COST];
}

/* All lines are rounded, also those that --only leaves out. The order puts first what a tenant is
 * chosen by, so that the tenants' statements add up to the whole one. */
static int round_lines(struct pj_statement *statement)
{
    struct pj_lines *lines = &statement->gathered;
    uint64_t by = statement->lines.divided_by;
    uint64_t only = statement->terms->only.keys & ~by;
    struct pj_order order = {{PJ_ORDER_KIND}, 1};

    pj_order_add_keys(&order, only);
    pj_order_add_keys(&order, by);
    order.levels[order.count++] = PJ_ORDER_TIME;
    pj_order_add_keys(&order, lines->divided_by & ~by & ~only);
    pj_lines_sort(lines, &order);

    for (enum pj_printed_column column = 0; column < PJ_PRINTED_BEFORE; column++) {
        if (!pj_statement_prints(statement, column))
            continue;
        if (pj_round_column(lines, &order, column, statement->decimals[column]) < 0)
            return -ENOMEM;
    }
    return 0;
}

static int add_to_lines(struct pj_statement *statement, const struct pj_line *gathered)
{
    struct pj_line *line = pj_lines_find_like(&statement->lines, gathered);
    if (!line)
        return -ENOMEM;

    pj_figures_add(&line->figures, &gathered->figures);
    pj_figures_add(&statement->total, &gathered->figures);
    if (line->party->kind == PJ_LINE_IDLE)
        pj_figures_add(&statement->idle, &gathered->figures);
    if (line->party->kind == PJ_LINE_OTHER)
        pj_figures_add(&statement->other, &gathered->figures);

    for (size_t i = 0; i < PJ_N_PRINTED_COLUMNS; i++) {
        line->units[i] += gathered->units[i];
        statement->units[i] += gathered->units[i];
    }
    return 0;
}

/* Each gathered line is freed once it has been added, so that memory never holds both sets. */
static int make_lines(struct pj_statement *statement)
{
    struct pj_lines *gathered = &statement->gathered;

    while (gathered->count > 0) {
        const struct pj_line *last = gathered->items[gathered->count - 1];

        if (pj_terms_shows(statement->terms, last->party->values)) {
            if (add_to_lines(statement, last) < 0)
                return -ENOMEM;
        }
        pj_lines_drop_last(gathered);
    }
    return 0;
}

static int link_workloads(struct pj_statement *statement)
{
    struct pj_lines *workloads = &statement->workloads;
    struct pj_order order = {{PJ_ORDER_MOST_JOULES}, 1};

    pj_order_add_keys(&order, workloads->divided_by);
    pj_lines_sort(workloads, &order);
    for (size_t i = workloads->count; i > 0; i--) {
        struct pj_line *part = workloads->items[i - 1];

        struct pj_line *line = pj_lines_find_like(&statement->lines, part);
        if (!line)
            return -ENOMEM;
        part->next = line->parts;
        line->parts = part;
    }
    return 0;
}

void pj_statement_sort(struct pj_statement *statement)
{
    struct pj_order order = {{PJ_ORDER_TIME, PJ_ORDER_KIND, PJ_ORDER_MOST_JOULES}, 3};

    pj_order_add_keys(&order, statement->lines.divided_by);
    pj_lines_sort(&statement->lines, &order);
}

static int refuse_only(const struct pj_terms *terms, struct pj_error *error)
{
    char flags[PJ_MESSAGE_SIZE / 2] = "";

    for (size_t i = 0; i < terms->only.count; i++) {
        const struct pj_condition *only = &terms->only.items[i];

        pj_append(flags, sizeof flags, " ", "--only %s=%s", terms->keys.items[only->key].name,
                  only->value);
    }
    return PJ_FAIL(error, -ENODATA,
                   "%s matches no row in this range. --by %s lists the values, and each needs a "
                   "flag of its own",
                   flags, terms->keys.items[terms->only.items[0].key].name);
}

static bool has_cost_or_carbon(const struct pj_statement *statement)
{
    return pj_statement_has(statement, PJ_COST) || pj_statement_has(statement, PJ_CO2_KG) ||
           pj_statement_has(statement, PJ_MARKET_CO2_KG) ||
           pj_statement_has(statement, PJ_EMBODIED_CO2_KG);
}

int pj_statement_finish(struct pj_statement *statement, struct pj_error *error)
{
    const struct pj_terms *terms = statement->terms;
    struct pj_figures all = {0};

    for (size_t i = 0; i < statement->gathered.count; i++) {
        const struct pj_line *line = statement->gathered.items[i];

        pj_figures_add(&all, &line->figures);
        if (pj_terms_shows(terms, line->party->values))
            pj_figures_add(&statement->unshared, &line->figures);
    }
    PJ_ASSERT(pj_sum_compare(all.joules, statement->charged_joules) == 0);

    int err = pj_share_out(&statement->gathered, terms, &statement->warnings, error);
    if (err < 0)
        return err;
    if (pj_terms_share_costs(terms) && !has_cost_or_carbon(statement))
        return PJ_FAIL(error, -EINVAL,
                       "--share moves cost and carbon, and this bill has neither. Add --price or "
                       "--carbon. With --price 1, the costs are the shared kWh");

    choose_decimals(statement, &all);
    if (round_lines(statement) < 0 || make_lines(statement) < 0 || link_workloads(statement) < 0)
        return PJ_NO_MEMORY(error);
    if (statement->lines.count == 0)
        return refuse_only(terms, error);
    PJ_ASSERT(pj_terms_are_narrowed(terms) ||
              pj_figure(&statement->total, PJ_COST) == pj_figure(&all, PJ_COST));

    pj_statement_sort(statement);
    pj_lines_sort(&statement->hours, &(struct pj_order){{PJ_ORDER_TIME, PJ_ORDER_KIND}, 2});
    return 0;
}
