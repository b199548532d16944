/* SPDX-License-Identifier: MIT */
#include "bill/sharing.h"

static const enum pj_bill_figure shared_figures[] = {PJ_COST, PJ_CO2_KG, PJ_MARKET_CO2_KG,
                                                     PJ_EMBODIED_CO2_KG};

/* The lines of one hour, day or month, or of the whole range. */
struct sharing {
    const struct pj_terms *terms;
    struct pj_line **lines;
    size_t count;

    struct pj_figures given, taking; /* the sums of those that give, and of those that take */
    bool goes_by_cost;
};

static bool gives(const struct pj_terms *terms, const struct pj_line *line)
{
    if (line->party->kind == PJ_LINE_OTHER && terms->shares_other)
        return true;

    for (size_t i = 0; i < terms->shares.count; i++) {
        if (pj_terms_meets(terms, &terms->shares.items[i], line->party->values))
            return true;
    }
    return false;
}

static bool takes(const struct pj_terms *terms, const struct pj_line *line)
{
    return line->party->kind == PJ_LINE_WORKLOADS && !gives(terms, line);
}

/* With negative prices, the costs can add up to nearly 0. Shares by cost would then be huge, and of
 * both signs. So costs are the weights only while their sum is more than what negative prices have
 * taken off it. */
static bool can_go_by_cost(const struct pj_figures *taking)
{
    return pj_figure(taking, PJ_COST) > pj_figure(taking, PJ_REBATE);
}

static long double weigh(const struct sharing *sharing, const struct pj_figures *figures)
{
    if (!sharing->goes_by_cost)
        return pj_sum_value(figures->joules);
    return pj_figure(figures, PJ_ENERGY_COST) + pj_figure(figures, PJ_HOST_COST);
}

static void add_shared(struct pj_line *line, enum pj_bill_figure figure, struct pj_amount amount)
{
    pj_amount_merge(&line->figures.amounts[figure], amount);
    if (figure == PJ_COST)
        pj_amount_merge(&line->figures.amounts[PJ_SHARED_COST], amount);
}

/* What rounding leaves over goes to the line with the most weight, where it shows least. */
static void move_figure(const struct sharing *sharing, enum pj_bill_figure figure)
{
    long double for_each = pj_figure(&sharing->given, figure) / weigh(sharing, &sharing->taking);
    struct pj_amount left = sharing->given.amounts[figure];
    struct pj_line *heaviest = NULL;

    for (size_t i = 0; i < sharing->count; i++) {
        struct pj_line *line = sharing->lines[i];

        if (gives(sharing->terms, line))
            add_shared(line, figure, pj_amount_negated(line->figures.amounts[figure]));
        if (!takes(sharing->terms, line))
            continue;

        long double weight = weigh(sharing, &line->figures);
        struct pj_amount share = pj_amount_of((double)(for_each * weight));

        add_shared(line, figure, share);
        pj_amount_merge(&left, pj_amount_negated(share));
        if (!heaviest || weight > weigh(sharing, &heaviest->figures))
            heaviest = line;
    }
    if (heaviest)
        add_shared(heaviest, figure, left);
}

static int refuse_lack_of_takers(const struct sharing *sharing, struct pj_error *error)
{
    char time[PJ_TIME_SIZE];
    struct pj_span span = sharing->lines[0]->time;

    if (span.end_ns == INT64_MAX)
        return PJ_FAIL(error, -EINVAL,
                       "--share: no other workloads have used anything, so no row can take it. "
                       "Share less");
    return PJ_FAIL(
        error, -EINVAL,
        "--share: no other workloads have used anything in the rows from %s, so none can "
        "take it. Share less, or leave that time's key out of --by",
        pj_format_ns(span.begin_ns, time));
}

static int share_out_one_time(struct sharing *sharing, struct pj_warnings *warnings,
                              struct pj_error *error)
{
    for (size_t i = 0; i < sharing->count; i++) {
        const struct pj_line *line = sharing->lines[i];

        if (gives(sharing->terms, line))
            pj_figures_add(&sharing->given, &line->figures);
        if (takes(sharing->terms, line))
            pj_figures_add(&sharing->taking, &line->figures);
    }
    sharing->goes_by_cost = can_go_by_cost(&sharing->taking);
    if (!sharing->goes_by_cost && pj_figure(&sharing->taking, PJ_REBATE) > 0)
        pj_warn(warnings,
                "where negative prices have cancelled half of the workloads' cost or more, "
                "--share goes by their joules");

    for (size_t i = 0; i < PJ_LENGTH(shared_figures); i++) {
        if (weigh(sharing, &sharing->taking) > 0)
            move_figure(sharing, shared_figures[i]);
        else if (pj_figure(&sharing->given, shared_figures[i]) != 0)
            return refuse_lack_of_takers(sharing, error);
    }
    return 0;
}

/* A mistyped name would otherwise leave every other row too low. */
static int check_is_met(const struct pj_lines *lines, const struct pj_terms *terms,
                        const struct pj_condition *condition, struct pj_error *error)
{
    const char *key = terms->keys.items[condition->key].name;

    for (size_t i = 0; i < lines->count; i++) {
        if (pj_terms_meets(terms, condition, lines->items[i]->party->values))
            return 0;
    }
    return PJ_FAIL(error, -EINVAL,
                   "--share %s=%.200s matches no row in this range. --by %s lists the values", key,
                   condition->value, key);
}

int pj_share_out(struct pj_lines *lines, const struct pj_terms *terms, struct pj_warnings *warnings,
                 struct pj_error *error)
{
    struct pj_order order = {{PJ_ORDER_TIME, PJ_ORDER_KIND}, 2};
    int err = 0;

    if (!pj_terms_share_costs(terms))
        return 0;
    for (size_t i = 0; err == 0 && i < terms->shares.count; i++)
        err = check_is_met(lines, terms, &terms->shares.items[i], error);

    pj_order_add_keys(&order, lines->divided_by);
    pj_lines_sort(lines, &order);
    for (size_t first = 0; err == 0 && first < lines->count;) {
        struct sharing sharing = {.terms = terms, .lines = &lines->items[first]};

        sharing.count = pj_lines_count_equal(sharing.lines, lines->count - first, PJ_ORDER_TIME);
        err = share_out_one_time(&sharing, warnings, error);
        first += sharing.count;
    }
    return err;
}
