/* SPDX-License-Identifier: MIT */
/* What a kWh and an hour cost on each host. Hosts with the same file of rates share one copy. */
#pragma once

#include "base/index.h"
#include "bill/terms.h"

struct pj_tariff {
    const struct pj_rates *rates[PJ_N_RATES]; /* NULL for a kind that the bill does not have */
    double pue; /* power usage effectiveness, which adds the building's cooling and losses */
    double cost_per_hour, embodied_kg_per_hour;
};

/* Set the first two fields, and leave the rest zero. */
struct pj_tariffs {
    const struct pj_terms *terms;
    struct pj_warnings *warnings;

    bool has_rate[PJ_N_RATES], has_host_cost, has_embodied, has_currencies;
    char currency[PJ_CURRENCY_SIZE]; /* empty if it is not known */
    const char *currency_source;     /* the host that first had it, or NULL */
    const char *dollar_file;         /* one that has prices in "$", or NULL */
    struct pj_index rates;
};

/* Reads the rates of the command line, so that a fault in them shows before any ledger is read.
 * Returns 0, or -errno with a text. */
int pj_tariffs_open(struct pj_tariffs *tariffs, struct pj_error *error);

/* `host` must outlive the tariffs. Returns 0, -ENOENT with a text if the host lacks a rate that the
 * bill has, or -ERANGE with a text for any other fault in the terms. */
int pj_tariffs_find(struct pj_tariffs *tariffs, const char *host, struct pj_tariff *tariff,
                    struct pj_error *error);
void pj_tariffs_clear(struct pj_tariffs *tariffs);
