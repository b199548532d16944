/* SPDX-License-Identifier: MIT */
#include "bill/settings.h"

#include "base/calendar.h"
#include "base/clock.h"
#include "base/text.h"

#include <fnmatch.h>
#include <string.h>

#define DAY_MINUTES (PJ_DAY_S / 60)
#define YES "@(yes|true|1)"
#define NO "@(no|false|0)"

#define RATE_NAMES(rate)                                                                           \
    rate, rate "-unit", rate "-column", rate "-where", rate "-zone", rate "-ends", rate "-step"

const char *const pj_setting_names[PJ_N_SETTINGS + 1] = {
    RATE_NAMES("price"),
    RATE_NAMES("carbon"),
    RATE_NAMES("market-carbon"),
    [PJ_DATE_ORDER] = "date-order",
    [PJ_DECIMAL] = "decimal",
    [PJ_HOLD] = "hold",
    [PJ_CURRENCY] = "currency",
    [PJ_PUE] = "pue",
    [PJ_COST_PER_HOUR] = "cost-per-hour",
    [PJ_EMBODIED_KG] = "embodied-kg",
    [PJ_LIFE_YEARS] = "life-years",
};

static bool is_like(const char *text, const char *pattern)
{
    return text && fnmatch(pattern, text, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static bool is_within(const char *text, double min, double max)
{
    double number;

    return pj_parse_double(text, &number) == 0 && number >= min && number <= max;
}

static bool divides_day(const char *text)
{
    int minutes;

    return pj_parse_int(text, &minutes) == 0 && minutes > 0 && DAY_MINUTES % minutes == 0;
}

static bool are_filters(const char *text)
{
    for (const char *line = text; line; line = pj_next_line(line)) {
        size_t name_length = strcspn(line, "=\n");

        if (name_length == 0 || line[name_length] != '=')
            return false;
    }
    return true;
}

static const char *check_rate_setting(size_t setting, bool is_price, const char *text)
{
    struct pj_rate_unit unit;

    if (setting == PJ_RATE_UNIT && !pj_unit_parse(text, is_price, &unit))
        return is_price ? PJ_PRICE_UNITS : PJ_CARBON_UNITS;
    if (setting == PJ_RATE_WHERE && !are_filters(text))
        return "COLUMN=VALUE";
    if (setting == PJ_RATE_ZONE && !pj_zone_has_file(text))
        return "a zone that tzdata has, such as UTC or Europe/Berlin";
    if (setting == PJ_RATE_ENDS && !is_like(text, YES) && !is_like(text, NO))
        return "yes or no";
    if (setting == PJ_RATE_STEP && !divides_day(text))
        return "minutes that divide a day, such as 15, 30 or 60";
    return NULL;
}

const char *pj_setting_check(size_t setting, const char *text)
{
    char currency[PJ_CURRENCY_SIZE];

    if (setting < PJ_DATE_ORDER)
        return check_rate_setting(setting % PJ_N_RATE_SETTINGS,
                                  setting / PJ_N_RATE_SETTINGS == PJ_PRICE, text);
    if (setting == PJ_DATE_ORDER && !is_like(text, "@(dmy|mdy)"))
        return "dmy or mdy";
    if (setting == PJ_DECIMAL && !is_like(text, "[.,]"))
        return "a point or a comma";
    if (setting == PJ_HOLD && !is_like(text, YES) && !is_like(text, NO))
        return "yes or no";
    if (setting == PJ_CURRENCY && !pj_currency_parse(text, currency))
        return "a code of ISO 4217, such as EUR";
    if (setting == PJ_PUE && !is_within(text, 1, 10))
        return "a number from 1 to 10";
    if (setting == PJ_COST_PER_HOUR && !is_within(text, 0, 1e9))
        return "a number from 0 to 1,000,000,000";
    if (setting == PJ_EMBODIED_KG && !is_within(text, 0, 1e6))
        return "a number from 0 to 1,000,000";
    if (setting == PJ_LIFE_YEARS && !is_within(text, 0.1, 30))
        return "a number from 0.1 to 30";
    return NULL;
}

double pj_settings_number(const struct pj_settings *settings, enum pj_setting setting,
                          double otherwise)
{
    double number;

    if (!settings->texts[setting] || pj_parse_double(settings->texts[setting], &number) < 0)
        return otherwise;
    return number;
}

int pj_settings_rate_options(const struct pj_settings *settings, enum pj_rate_kind kind,
                             struct pj_strings *filters, struct pj_rates_options *options)
{
    size_t first = pj_rate_setting(kind, PJ_RATE);
    const char *const *texts = &settings->texts[first];

    *options = (struct pj_rates_options){
        .flag = pj_setting_names[first],
        .is_price = kind == PJ_PRICE,
        .column = texts[PJ_RATE_COLUMN],
        .zone = texts[PJ_RATE_ZONE],
        .date_order = settings->texts[PJ_DATE_ORDER],
        .decimal = settings->texts[PJ_DECIMAL],
        .filters = filters,
        .has_ends = is_like(texts[PJ_RATE_ENDS], YES),
        .has_starts = is_like(texts[PJ_RATE_ENDS], NO),
        .holds = is_like(settings->texts[PJ_HOLD], YES),
    };
    if (texts[PJ_RATE_UNIT])
        pj_unit_parse(texts[PJ_RATE_UNIT], options->is_price, &options->unit);
    if (texts[PJ_RATE_STEP])
        pj_parse_int(texts[PJ_RATE_STEP], &options->step_minutes);

    for (const char *line = texts[PJ_RATE_WHERE]; line; line = pj_next_line(line)) {
        if (pj_strings_add_n(filters, line, strcspn(line, "\r\n")) < 0)
            return -ENOMEM;
    }
    return 0;
}
