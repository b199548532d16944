/* SPDX-License-Identifier: MIT */
/* The units of prices and of carbon. Only a short list of exact spellings is known. */
#pragma once

#include "rates/currency.h"

#define PJ_PRICE_UNITS "kWh, MWh, or c/kWh for hundredths"
#define PJ_CARBON_UNITS "g/kWh, kg/kWh, kg/MWh or lb/MWh"

struct pj_rate_unit {
    char name[40];
    double factor;                   /* to whole units of the currency, or grams, for a kWh */
    char currency[PJ_CURRENCY_SIZE]; /* empty unless it has a code */
    bool is_like_dollars;            /* a kWh costs well under two whole units of it */
};

enum pj_unit_search {
    PJ_NO_UNIT,
    PJ_KNOWN_UNIT,
    PJ_UNKNOWN_UNIT, /* something looks like a unit, but is not one on the list */
};

/* Looks in a heading for something such as "EUR/MWh". */
enum pj_unit_search pj_unit_find(const char *text, bool is_price, struct pj_rate_unit *unit);

/* Whether a heading that has no such unit still hints at one, as "Price (cents)" does. */
bool pj_unit_is_hinted(const char *text, bool is_price);

/* The value of --price-unit or --carbon-unit. */
bool pj_unit_parse(const char *text, bool is_price, struct pj_rate_unit *unit);
