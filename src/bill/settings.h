/* SPDX-License-Identifier: MIT */
/* The terms that can differ from host to host. Each has one name, as a flag and as a column of
 * --hosts, and is kept as text until a host's tariff is made from it. */
#pragma once

#include "rates/rates.h"

enum pj_rate_kind {
    PJ_PRICE,
    PJ_CARBON,
    PJ_MARKET_CARBON,
    PJ_N_RATES,
};

/* Each kind of rate has these. */
enum pj_rate_setting {
    PJ_RATE,
    PJ_RATE_UNIT,
    PJ_RATE_COLUMN,
    PJ_RATE_WHERE, /* a line for each filter */
    PJ_RATE_ZONE,
    PJ_RATE_ENDS,
    PJ_RATE_STEP,
    PJ_N_RATE_SETTINGS,
};

/* The rates' settings come first: see pj_rate_setting(). */
enum pj_setting {
    PJ_DATE_ORDER = PJ_N_RATES * PJ_N_RATE_SETTINGS,
    PJ_DECIMAL,
    PJ_HOLD,
    PJ_CURRENCY,
    PJ_PUE,
    PJ_COST_PER_HOUR,
    PJ_EMBODIED_KG,
    PJ_LIFE_YEARS,
    PJ_N_SETTINGS,
};

/* Ends with a NULL. */
extern const char *const pj_setting_names[PJ_N_SETTINGS + 1];

/* NULL for a setting that is not given. A switch is "yes" or "no". */
struct pj_settings {
    const char *texts[PJ_N_SETTINGS];
};

static inline size_t pj_rate_setting(enum pj_rate_kind kind, enum pj_rate_setting setting)
{
    return (size_t)kind * PJ_N_RATE_SETTINGS + setting;
}

/* Whether it is --price, --carbon or --market-carbon itself. */
static inline bool pj_setting_is_rate(size_t setting)
{
    return setting < PJ_DATE_ORDER && setting % PJ_N_RATE_SETTINGS == PJ_RATE;
}

/* Returns NULL if the setting can have this text, and otherwise says what it takes. */
const char *pj_setting_check(size_t setting, const char *text);

/* The functions below need settings that have passed pj_setting_check(). */
double pj_settings_number(const struct pj_settings *settings, enum pj_setting setting,
                          double otherwise);

/* The options point into the settings, and to `filters`, which this fills. Returns 0 or -ENOMEM. */
int pj_settings_rate_options(const struct pj_settings *settings, enum pj_rate_kind kind,
                             struct pj_strings *filters, struct pj_rates_options *options);
