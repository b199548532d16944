/* SPDX-License-Identifier: MIT */
/* What a line of a bill has used, and what it pays. */
#pragma once

#include "bill/amount.h"
#include "bill/sum.h"

#define PJ_GRAMS_PER_KG 1000

/* The figures that follow from the terms. */
enum pj_bill_figure {
    PJ_KWH,
    PJ_COST, /* the sum of the next three */
    PJ_ENERGY_COST,
    PJ_HOST_COST,
    PJ_SHARED_COST, /* negative on a line that was shared out */
    PJ_CO2_KG,
    PJ_MARKET_CO2_KG,
    PJ_EMBODIED_CO2_KG,
    PJ_N_NAMED_FIGURES,

    PJ_IDLE_KWH = PJ_N_NAMED_FIGURES,
    PJ_ESTIMATED_KWH,
    PJ_REBATE,   /* how much negative prices have taken off the energy's cost */
    PJ_COMPARED, /* of an earlier statement: its cost as it was printed, or else its kWh */
    PJ_N_BILL_FIGURES,
};

/* As in JSON and CSV. */
extern const char *const pj_figure_names[PJ_N_NAMED_FIGURES];

struct pj_figures {
    struct pj_sum joules, cpu_seconds, requested_cpu_seconds;
    struct pj_sum estimated_joules, idle_joules; /* parts of `joules` */
    struct pj_amount amounts[PJ_N_BILL_FIGURES];
    bool lacks_floor;   /* at some time the idle floor was neither given nor learned */
    bool assumes_floor; /* at some time one was assumed, which also affects idle and other */
};

void pj_figures_add(struct pj_figures *sum, const struct pj_figures *figures);

static inline long double pj_figure(const struct pj_figures *figures, enum pj_bill_figure figure)
{
    return pj_amount_value(figures->amounts[figure]);
}

/* The columns that are rounded, and printed for people. */
enum pj_printed_column {
    PJ_PRINTED_CPU_HOURS,
    PJ_PRINTED_KWH,
    PJ_PRINTED_IDLE_KWH,
    PJ_PRINTED_COST,
    PJ_PRINTED_HOST_COST,
    PJ_PRINTED_SHARED_COST,
    PJ_PRINTED_CO2_KG,
    PJ_PRINTED_MARKET_CO2_KG,
    PJ_PRINTED_EMBODIED_CO2_KG,
    PJ_PRINTED_BEFORE,
    PJ_PRINTED_CHANGE,
    PJ_N_PRINTED_COLUMNS,
};

/* The figure in each column, but for the CPU hours and the change. */
extern const enum pj_bill_figure pj_column_figures[PJ_N_PRINTED_COLUMNS];

/* What a column adds up, and the value that it has for such an amount. `previous` may be NULL. */
struct pj_amount pj_column_amount(enum pj_printed_column column, const struct pj_figures *figures,
                                  const struct pj_figures *previous);
long double pj_column_value(enum pj_printed_column column, struct pj_amount amount);
