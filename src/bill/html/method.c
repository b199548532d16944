/* SPDX-License-Identifier: MIT */
/* Tells a tenant how this statement's figures were made. It says only what applies to it. */
#include "bill/html/markup.h"
#include "bill/html/sections.h"
#include "bill/remarks.h"

static const char *const sensed_parts[PJ_N_BILLED] = {
    [PJ_PACKAGE] = "the processors",
    [PJ_DRAM] = "the memory",
    [PJ_ACCELERATOR] = "the GPUs",
    [PJ_REST] = "the machine as a whole",
};

static const char *const idle_rules[PJ_N_IDLE_RULES] = {
    [PJ_IDLE_SEPARATE] = "It is kept apart, and is not charged to workloads.",
    [PJ_IDLE_BY_USAGE] = "It is shared among each host's workloads by the CPU time that they used.",
    [PJ_IDLE_BY_REQUESTS] = "It is shared among each host's workloads by the CPU time that they "
                            "requested, or that they used if that is more. So a request that is "
                            "not used has a cost.",
};

/* What the hosts that are billed have. */
struct fleet {
    size_t count, n_with_model;
    size_t n_with_domain[PJ_N_BILLED];
};

static struct fleet count_hosts(const struct pj_coverage *coverage)
{
    struct fleet fleet = {0};

    for (size_t i = 0; i < coverage->count; i++) {
        const struct pj_host *host = coverage->hosts[i];

        fleet.count += host->is_billed;
        fleet.n_with_model += host->has_model;
        for (size_t k = 0; k < PJ_N_BILLED; k++)
            fleet.n_with_domain[k] += host->has_domain[k];
    }
    return fleet;
}

static void print_on_how_many(size_t count, const struct fleet *fleet, FILE *stream)
{
    if (count < fleet->count)
        fprintf(stream, " (on %zu of %zu hosts)", count, fleet->count);
}

static void print_sensors(const struct fleet *fleet, FILE *stream)
{
    const char *before = "Sensors in the hosts measured the energy of ";
    bool has_sensors = false;

    fputs("<div><h3>What was measured</h3><p>", stream);
    for (size_t i = 0; i < PJ_N_BILLED; i++) {
        if (!sensed_parts[i] || fleet->n_with_domain[i] == 0)
            continue;
        fprintf(stream, "%s%s", before, sensed_parts[i]);
        print_on_how_many(fleet->n_with_domain[i], fleet, stream);
        before = ", and of ";
        has_sensors = true;
    }
    fputs(has_sensors ? ". " : "No energy was measured by a sensor. ", stream);

    if (has_sensors && fleet->n_with_domain[PJ_REST] < fleet->count)
        fputs("Where a machine was not measured as a whole, its disks, fans and power supply are "
              "left out. ",
              stream);
    fputs("The kernel counted each workload's CPU time.</p></div>\n", stream);
}

static void print_division(const struct pj_statement *statement, const struct fleet *fleet,
                           FILE *stream)
{
    fputs("<div><h3>How it was divided</h3><p>No sensor measures one workload. What a host drew "
          "above its idle floor was divided by the work that each did",
          stream);
    if (fleet->n_with_model > 0) {
        fputs(", as weighed by a power model that the host learns from its counters", stream);
        print_on_how_many(fleet->n_with_model, fleet, stream);
    } else {
        fputs(", in CPU time or cycles", stream);
    }
    fprintf(stream, ".</p><p>The idle floor is what a host draws at rest. %s",
            idle_rules[statement->terms->idle]);
    if (fleet->n_with_domain[PJ_ACCELERATOR] > 0 && statement->terms->idle != PJ_IDLE_SEPARATE)
        fputs(" A GPU's floor goes to those that held the GPU.", stream);
    fputs("</p></div>\n", stream);
}

static void print_shares(const struct pj_terms *terms, FILE *stream)
{
    const char *before = "The cost and carbon of ";

    if (terms->shares_other) {
        fprintf(stream, "%swork outside the workloads", before);
        before = " and of ";
    }
    for (size_t i = 0; i < terms->shares.count; i++) {
        /* A tenant must not see the names of the others. */
        if (pj_terms_are_narrowed(terms)) {
            fprintf(stream, "%ssome common workloads", before);
            break;
        }
        fputs(before, stream);
        pj_html_name(terms->keys.items[terms->shares.items[i].key].name, stream);
        fputc(' ', stream);
        pj_html_name(terms->shares.items[i].value, stream);
        before = " and of ";
    }
    fputs(
        " were spread over all other workloads, in proportion to their own cost, or else to their "
        "energy. The kWh stay where they were used.",
        stream);
}

static void print_who_pays(const struct pj_terms *terms, FILE *stream)
{
    fputs("<div><h3>Who pays</h3><p>A workload belongs to a row by the labels that it had at the "
          "time",
          stream);
    if (terms->n_maps > 0)
        fputs(", as corrected and completed when this statement was made", stream);
    fputs(". ", stream);
    if (pj_terms_share_costs(terms))
        print_shares(terms, stream);
    fputs("</p></div>\n", stream);
}

static void print_price(const struct pj_statement *statement, FILE *stream)
{
    const struct pj_tariffs *tariffs = &statement->tariffs;
    char pue[64];

    bool has_pue = pj_describe_pue(&statement->coverage, pue, sizeof pue);
    if (!has_pue && !tariffs->has_rate[PJ_PRICE])
        return;

    fputs("<div><h3>From energy to cost</h3><p>", stream);
    if (has_pue)
        fprintf(stream,
                "The kWh include the building's cooling and losses: each host's energy is "
                "multiplied by its site's PUE, %s. ",
                pue);
    if (tariffs->has_rate[PJ_PRICE])
        fprintf(stream,
                "Energy is priced at each host's rate for the time, on average %.4Lg %s per kWh. ",
                pj_statement_mean(statement, PJ_PRICE), tariffs->currency);
    if (tariffs->has_host_cost)
        fputs("The machines' own cost is counted for each hour that they were metered, and is "
              "shared as the idle floor is.",
              stream);
    fputs("</p></div>\n", stream);
}

static void print_carbon(const struct pj_statement *statement, FILE *stream)
{
    const struct pj_tariffs *tariffs = &statement->tariffs;
    bool by_location = tariffs->has_rate[PJ_CARBON],
         by_market = tariffs->has_rate[PJ_MARKET_CARBON];

    if (!by_location && !by_market && !tariffs->has_embodied)
        return;

    fputs("<div><h3>Carbon</h3><p>", stream);
    if (by_location)
        fprintf(stream,
                "By location, it is what the local grid emits: on average %.4Lg g per kWh. ",
                pj_statement_mean(statement, PJ_CARBON));
    if (by_market)
        fprintf(stream,
                "By market, it is what the contracts for the power stand for: %.4Lg g per kWh. ",
                pj_statement_mean(statement, PJ_MARKET_CARBON));
    if (by_location && by_market)
        fputs("These are two views of the same energy, so never add them. ", stream);
    if (tariffs->has_embodied)
        fputs("Embodied carbon is that of making the machines. It is spread over their life, and "
              "shared as the idle floor is.",
              stream);
    fputs("</p></div>\n", stream);
}

static void print_kwh(const char *before, const struct pj_figures *figures,
                      enum pj_bill_figure figure, const char *after, FILE *stream)
{
    fputs(before, stream);
    pj_html_quantity(pj_figure(figures, figure), stream);
    fprintf(stream, " kWh%s", after);
}

static void print_assumptions(const struct pj_statement *statement, FILE *stream)
{
    fputs("<div><h3>What is estimated or assumed</h3><p>", stream);
    if (pj_sum_value(statement->total.estimated_joules) > 0)
        print_kwh("", &statement->total, PJ_ESTIMATED_KWH,
                  " are estimated from CPU load, and not read from a sensor. ", stream);
    else
        fputs("No host's energy is estimated. ", stream);

    if (statement->n_floorless_periods > 0)
        print_kwh("An idle floor was not known while ", &statement->floorless, PJ_KWH,
                  " went to workloads, so they may have paid for some of it. ", stream);
    if (statement->n_assumed_periods > 0)
        print_kwh("In that time, ", &statement->assumed, PJ_KWH,
                  " were assumed to be idle, which may be too much or too little. ", stream);

    fputs("A workload's part is always a share, not a measurement. Within each period of the "
          "ledger, usually an hour, use is taken to be even. Nothing is made up for time that was "
          "not metered.</p></div>\n",
          stream);
}

void pj_html_print_method(const struct pj_statement *statement, FILE *stream)
{
    struct fleet fleet = count_hosts(&statement->coverage);

    fputs("<section id=\"method\"><h2>How the figures were made</h2>\n<div class=\"columns\">\n",
          stream);
    print_sensors(&fleet, stream);
    print_division(statement, &fleet, stream);
    print_who_pays(statement->terms, stream);
    print_price(statement, stream);
    print_carbon(statement, stream);
    print_assumptions(statement, stream);
    fputs("</div></section>\n", stream);
}
