/* SPDX-License-Identifier: MIT */
#include "bill/figures.h"

#include "base/clock.h"

const char *const pj_figure_names[PJ_N_NAMED_FIGURES] = {
    [PJ_KWH] = "kwh",
    [PJ_COST] = "cost",
    [PJ_ENERGY_COST] = "energy_cost",
    [PJ_HOST_COST] = "host_cost",
    [PJ_SHARED_COST] = "shared_cost",
    [PJ_CO2_KG] = "co2_kg",
    [PJ_MARKET_CO2_KG] = "market_co2_kg",
    [PJ_EMBODIED_CO2_KG] = "embodied_co2_kg",
};

void pj_figures_add(struct pj_figures *sum, const struct pj_figures *figures)
{
    pj_sum_merge(&sum->joules, figures->joules);
    pj_sum_merge(&sum->cpu_seconds, figures->cpu_seconds);
    pj_sum_merge(&sum->requested_cpu_seconds, figures->requested_cpu_seconds);
    pj_sum_merge(&sum->estimated_joules, figures->estimated_joules);
    pj_sum_merge(&sum->idle_joules, figures->idle_joules);
    for (size_t i = 0; i < PJ_N_BILL_FIGURES; i++)
        pj_amount_merge(&sum->amounts[i], figures->amounts[i]);
    sum->lacks_floor |= figures->lacks_floor;
    sum->assumes_floor |= figures->assumes_floor;
}

const enum pj_bill_figure pj_column_figures[PJ_N_PRINTED_COLUMNS] = {
    [PJ_PRINTED_KWH] = PJ_KWH,
    [PJ_PRINTED_IDLE_KWH] = PJ_IDLE_KWH,
    [PJ_PRINTED_COST] = PJ_COST,
    [PJ_PRINTED_HOST_COST] = PJ_HOST_COST,
    [PJ_PRINTED_SHARED_COST] = PJ_SHARED_COST,
    [PJ_PRINTED_CO2_KG] = PJ_CO2_KG,
    [PJ_PRINTED_MARKET_CO2_KG] = PJ_MARKET_CO2_KG,
    [PJ_PRINTED_EMBODIED_CO2_KG] = PJ_EMBODIED_CO2_KG,
    [PJ_PRINTED_BEFORE] = PJ_COMPARED,
};

struct pj_amount pj_column_amount(enum pj_printed_column column, const struct pj_figures *figures,
                                  const struct pj_figures *previous)
{
    if (column == PJ_PRINTED_CPU_HOURS) {
        struct pj_sum seconds = pj_sum_carried(figures->cpu_seconds);
        int64_t parts = (int64_t)seconds.millionths * (PJ_PARTS_IN_ONE / PJ_MILLION);

        return (struct pj_amount){(double)seconds.whole, parts};
    }
    if (column != PJ_PRINTED_BEFORE)
        return figures->amounts[pj_column_figures[column]];
    if (!previous)
        return (struct pj_amount){0};
    return previous->amounts[pj_column_figures[column]];
}

long double pj_column_value(enum pj_printed_column column, struct pj_amount amount)
{
    if (column == PJ_PRINTED_CPU_HOURS)
        return pj_amount_value(amount) / PJ_HOUR_S;
    return pj_amount_value(amount);
}
