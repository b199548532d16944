/* SPDX-License-Identifier: MIT */
#include "bill/tariffs.h"

#include "base/text.h"
#include "bill/hosts.h"
#include "rates/read.h"

#include <string.h>

#define DEFAULT_LIFE_YEARS 4
#define HOURS_IN_YEAR (365.25 * 24)

/* A number or a file, as read with one set of options. */
struct known_rates {
    enum pj_rate_kind kind;
    struct pj_settings settings;
    struct pj_strings filters;
    struct pj_rates rates;
};

static int compare_setting(const struct known_rates *x, const struct known_rates *y, size_t setting)
{
    return strcmp(x->settings.texts[setting] ?: "", y->settings.texts[setting] ?: "");
}

static int compare_known(const void *a, const void *b)
{
    const struct known_rates *x = a, *y = b;
    int order = PJ_COMPARE(x->kind, y->kind);

    for (enum pj_rate_setting i = 0; order == 0 && i < PJ_N_RATE_SETTINGS; i++)
        order = compare_setting(x, y, pj_rate_setting(x->kind, i));
    for (size_t i = PJ_DATE_ORDER; order == 0 && i <= PJ_HOLD; i++)
        order = compare_setting(x, y, i);
    return order;
}

static void free_known(void *item)
{
    struct known_rates *known = item;

    pj_strings_clear(&known->filters);
    pj_rates_clear(&known->rates);
    free(known);
}

PJ_DEFINE_CLEANUP(struct known_rates *, free_known)

static int read_rates(struct pj_tariffs *tariffs, const struct pj_settings *settings,
                      enum pj_rate_kind kind, const struct pj_rates **rates, struct pj_error *error)
{
    const struct known_rates key = {.kind = kind, .settings = *settings};
    const char *given = settings->texts[pj_rate_setting(kind, PJ_RATE)];
    const struct pj_log log = {pj_warnings_sink, tariffs->warnings};

    const struct known_rates *found = pj_index_find(&tariffs->rates, &key);
    if (found) {
        *rates = &found->rates;
        return 0;
    }

    PJ_AUTO(free_known) struct known_rates *known = malloc(sizeof *known);
    if (!known)
        return PJ_NO_MEMORY(error);

    *known = key;
    if (pj_settings_rate_options(settings, kind, &known->filters, &known->rates.options) < 0)
        return PJ_NO_MEMORY(error);

    int err = pj_rates_read(&known->rates, given, &log, error);
    if (err < 0)
        return err;
    if (pj_index_add(&tariffs->rates, known) < 0)
        return PJ_NO_MEMORY(error);

    *rates = &PJ_TAKE(known)->rates;
    return 0;
}

static bool is_given(const struct pj_terms *terms, size_t setting)
{
    return terms->settings.texts[setting] || (terms->hosts && pj_hosts_have(terms->hosts, setting));
}

static int refuse_currency(const char *flag, const char *file, const char *found,
                           const char *wanted, struct pj_error *error)
{
    return PJ_FAIL(error, -EINVAL,
                   "--%s %.200s is in %s, and --currency is %s. Nothing is converted: give the "
                   "file's currency, or prices in %s",
                   flag, file, found, wanted, wanted);
}

/* A sign such as "$" does not name a currency, but it rules some out. */
static int check_signs(const struct pj_tariffs *tariffs, struct pj_error *error)
{
    const struct pj_map *hosts = tariffs->terms->hosts;
    const char *currency = tariffs->currency;

    if (!*currency)
        return 0;
    if (tariffs->dollar_file && !pj_currency_has_sign(currency, "$"))
        return refuse_currency("price", tariffs->dollar_file, "dollars", currency, error);

    const char *sign = hosts ? hosts->notation.currency_sign : NULL;
    if (sign && !pj_currency_has_sign(currency, sign))
        return refuse_currency("hosts", hosts->path, "another currency", currency, error);
    return 0;
}

/* Prices are never converted, so all that name a currency must name the same. */
static int settle_currency(struct pj_tariffs *tariffs, const struct pj_settings *settings,
                           const struct pj_rates *price, const char *host, struct pj_error *error)
{
    const char *named = price ? price->unit.currency : "";
    char currency[PJ_CURRENCY_SIZE];

    pj_format(currency, sizeof currency, "%s", named);
    if (settings->texts[PJ_CURRENCY])
        pj_currency_parse(settings->texts[PJ_CURRENCY], currency);
    if (*named && strcmp(named, currency) != 0)
        return refuse_currency("price", price->name, named, currency, error);

    if (!*currency && tariffs->has_currencies)
        return PJ_FAIL(
            error, -EINVAL,
            "it has no currency, and other hosts have one. Give it one, or give --currency");
    if (*currency && *tariffs->currency && strcmp(currency, tariffs->currency) != 0)
        return PJ_FAIL(
            error, -EINVAL,
            "its price is in %s, and that of %.200s is in %s. Nothing is converted: give "
            "all prices in one currency, or make a bill for each",
            currency, tariffs->currency_source, tariffs->currency);

    if (*currency && !*tariffs->currency) {
        memcpy(tariffs->currency, currency, sizeof currency);
        tariffs->currency_source = host;
    }
    if (price && !*named && strchr(price->unit.name, '$'))
        tariffs->dollar_file = price->name;
    return check_signs(tariffs, error);
}

/* After "--carbon 0.4 --carbon-unit kg/kWh", "--market-carbon 0.1" may be in either unit. */
static int check_market_unit(const struct pj_tariff *tariff, struct pj_error *error)
{
    const struct pj_rates *carbon = tariff->rates[PJ_CARBON];
    const struct pj_rates *market = tariff->rates[PJ_MARKET_CARBON];

    if (!carbon || !market || market->unit.name[0])
        return 0;
    if (carbon->options.unit.factor == 0 || carbon->options.unit.factor == 1)
        return 0;
    return PJ_FAIL(
        error, -EINVAL,
        "--carbon is in %s, and --market-carbon names no unit. Give --market-carbon-unit",
        carbon->options.unit.name);
}

static int read_all_rates(struct pj_tariffs *tariffs, const struct pj_settings *settings,
                          struct pj_tariff *tariff, struct pj_error *error)
{
    for (enum pj_rate_kind kind = 0; kind < PJ_N_RATES; kind++) {
        if (!settings->texts[pj_rate_setting(kind, PJ_RATE)])
            continue;

        int err = read_rates(tariffs, settings, kind, &tariff->rates[kind], error);
        if (err < 0)
            return err;
    }
    return 0;
}

static int make_tariff(struct pj_tariffs *tariffs, const struct pj_settings *settings,
                       const char *host, struct pj_tariff *tariff, struct pj_error *error)
{
    double life_h = pj_settings_number(settings, PJ_LIFE_YEARS, DEFAULT_LIFE_YEARS) * HOURS_IN_YEAR;

    *tariff = (struct pj_tariff){
        .pue = pj_settings_number(settings, PJ_PUE, 1),
        .cost_per_hour = pj_settings_number(settings, PJ_COST_PER_HOUR, 0),
        .embodied_kg_per_hour = pj_settings_number(settings, PJ_EMBODIED_KG, 0) / life_h,
    };

    int err = read_all_rates(tariffs, settings, tariff, error);
    if (err == 0)
        err = check_market_unit(tariff, error);
    if (err == 0)
        err = settle_currency(tariffs, settings, tariff->rates[PJ_PRICE], host, error);
    return err;
}

int pj_tariffs_open(struct pj_tariffs *tariffs, struct pj_error *error)
{
    const struct pj_terms *terms = tariffs->terms;
    struct pj_tariff tariff;

    tariffs->rates.compare = compare_known;
    for (enum pj_rate_kind kind = 0; kind < PJ_N_RATES; kind++)
        tariffs->has_rate[kind] = is_given(terms, pj_rate_setting(kind, PJ_RATE));
    tariffs->has_host_cost = is_given(terms, PJ_COST_PER_HOUR);
    tariffs->has_currencies = is_given(terms, PJ_CURRENCY);
    tariffs->has_embodied = is_given(terms, PJ_EMBODIED_KG);

    /* A cost that left the energy out would look like the whole. */
    tariffs->has_rate[PJ_PRICE] |= tariffs->has_host_cost;

    /* With --hosts, the flags may be only a part of each host's terms. */
    if (terms->hosts)
        return 0;
    return make_tariff(tariffs, &terms->settings, NULL, &tariff, error);
}

static int check_has_rates(const struct pj_tariffs *tariffs, const struct pj_settings *settings,
                           const char *host, struct pj_error *error)
{
    for (enum pj_rate_kind kind = 0; kind < PJ_N_RATES; kind++) {
        size_t setting = pj_rate_setting(kind, PJ_RATE);
        const char *name = pj_setting_names[setting];

        if (tariffs->has_rate[kind] && !settings->texts[setting])
            return PJ_FAIL(
                error, -ENOENT,
                "the host %.200s has no %s. Give it one in --hosts, or give --%s for all "
                "such hosts. It can be 0",
                host, name, name);
    }
    return 0;
}

int pj_tariffs_find(struct pj_tariffs *tariffs, const char *host, struct pj_tariff *tariff,
                    struct pj_error *error)
{
    const struct pj_terms *terms = tariffs->terms;
    struct pj_settings settings = terms->settings;
    struct pj_error why;

    if (terms->hosts && pj_hosts_find(terms->hosts, host, &settings, error) < 0)
        return -ERANGE;

    int err = check_has_rates(tariffs, &settings, host, error);
    if (err < 0)
        return err;
    if (make_tariff(tariffs, &settings, host, tariff, &why) < 0)
        return PJ_FAIL(error, -ERANGE, "with --hosts, for %.100s: %.770s", host, why.text);
    return 0;
}

void pj_tariffs_clear(struct pj_tariffs *tariffs)
{
    tdestroy(tariffs->rates.root, free_known);
}
