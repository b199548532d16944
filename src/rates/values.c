/* SPDX-License-Identifier: MIT */
#include "rates/values.h"

#include "rates/number.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#define MAX_PRICE 1e12
#define MAX_GRAMS 5000 /* lignite gives about 1,200 */

/* Most of a file's values lie within these, if they are for a kWh and in the unit that we think. */
#define MAX_USUAL_PRICE 2
#define MIN_USUAL_GRAMS 2
#define MAX_USUAL_GRAMS 1500

bool pj_value_is_possible(double value, bool is_price)
{
    if (is_price)
        return fabs(value) <= MAX_PRICE;
    return value >= 0 && value <= MAX_GRAMS;
}

/* Returns the first quote that is not a number with this decimal mark, or the number of quotes. */
static size_t parse_values(struct pj_quotes *quotes, char decimal)
{
    for (size_t i = 0; i < quotes->count; i++) {
        const char *cell = pj_quote_value(quotes, i);

        if (pj_number_parse(cell, decimal, &quotes->items[i].value))
            continue;
        if (!pj_is_no_value(cell))
            return i;
        quotes->items[i].value = NAN;
    }
    return quotes->count;
}

static int choose_decimal(struct pj_quotes *quotes, char delimiter, const char *given,
                          struct pj_error *error)
{
    size_t by_comma = 0, by_point = 0; /* how many quotes each mark fits, from the first on */

    if (!given || *given == ',')
        by_comma = parse_values(quotes, ',');
    if (!given || *given == '.')
        by_point = parse_values(quotes, '.');

    size_t bad = MAX(by_comma, by_point);
    if (bad < quotes->count)
        return PJ_FAIL(error, -EINVAL,
                       "line %zu has \"%.60s\", which is not a number like those before it. Mend "
                       "it, or leave the cell empty",
                       quotes->items[bad].line, pj_quote_value(quotes, bad));

    /* If both marks fit, a value that has one is ambiguous. But in a file whose delimiter is the
     * comma, a point is a decimal point. */
    for (size_t i = 0; by_comma == by_point && i < quotes->count; i++) {
        if (strpbrk(pj_quote_value(quotes, i), delimiter == ',' ? "," : ",."))
            return PJ_FAIL(error, -EINVAL,
                           "line %zu has \"%.60s\", which may be a fraction or thousands. Give "
                           "--decimal . or --decimal ,",
                           quotes->items[i].line, pj_quote_value(quotes, i));
    }
    if (by_point < by_comma)
        parse_values(quotes, ',');
    return 0;
}

static const char *units_of(const struct pj_rates_options *options)
{
    return options->is_price ? PJ_PRICE_UNITS : PJ_CARBON_UNITS;
}

/* The unit is in the column's heading, or else in a column of units, or else in a title. Returns 1
 * if there is one, 0 if not, or -EINVAL. */
static int find_unit(const struct pj_quotes *quotes, const struct pj_sheet *sheet,
                     struct pj_rates *rates, struct pj_error *error)
{
    const struct pj_rates_options *options = &rates->options;
    const char *heading = pj_sheet_heading(sheet, quotes->column), *text = heading;

    enum pj_unit_search found = pj_unit_find(text, options->is_price, &rates->unit);
    if (found == PJ_NO_UNIT && pj_unit_is_hinted(heading, options->is_price))
        found = PJ_UNKNOWN_UNIT;
    if (found == PJ_NO_UNIT) {
        text = quotes->unit_cell;
        found = pj_unit_find(text, options->is_price, &rates->unit);
    }
    for (size_t i = 0; found == PJ_NO_UNIT && i < sheet->titles.count; i++) {
        text = sheet->titles.items[i];
        found = pj_unit_find(text, options->is_price, &rates->unit);
    }

    if (found == PJ_UNKNOWN_UNIT)
        return PJ_FAIL(error, -EINVAL, "the unit in \"%.100s\" is not plain. Give --%s-unit %s",
                       text, options->flag, units_of(options));
    return found == PJ_KNOWN_UNIT;
}

/* Whether more than half of the values that are not 0 lie in the range, by their size. */
static bool are_mostly_within(const struct pj_quotes *quotes, double low, double high)
{
    size_t n_within = 0, n_outside = 0;

    for (size_t i = 0; i < quotes->count; i++) {
        double size = fabs(quotes->items[i].value);

        if (size >= low && size < high && size > 0)
            n_within++;
        else if (size > 0)
            n_outside++;
    }
    return n_within > n_outside || n_outside == 0;
}

static int choose_unit(const struct pj_quotes *quotes, const struct pj_sheet *sheet,
                       struct pj_rates *rates, struct pj_error *error)
{
    const struct pj_rates_options *options = &rates->options;
    struct pj_rate_unit *unit = &rates->unit;

    *unit = options->unit;
    if (unit->factor > 0)
        return 0;

    int is_named = find_unit(quotes, sheet, rates, error);
    if (is_named < 0)
        return is_named;

    if (is_named && options->is_price && unit->is_like_dollars &&
        !are_mostly_within(quotes, 0, MAX_USUAL_PRICE / unit->factor))
        return PJ_FAIL(error, -EINVAL,
                       "its unit seems to be %s, but most of its values are too high for that. "
                       "Give --price-unit " PJ_PRICE_UNITS,
                       unit->name);
    if (is_named)
        return 0;

    *unit = (struct pj_rate_unit){.factor = 1};
    if (options->is_price && are_mostly_within(quotes, 0, MAX_USUAL_PRICE))
        return 0;
    if (!options->is_price && are_mostly_within(quotes, MIN_USUAL_GRAMS, MAX_USUAL_GRAMS))
        return 0;
    return PJ_FAIL(error, -EINVAL,
                   "it names no unit, and its values, such as %.20s, are not plainly %s for a kWh. "
                   "Give --%s-unit %s",
                   pj_quote_value(quotes, 0), options->is_price ? "prices" : "grams", options->flag,
                   units_of(options));
}

/* Publishers write these where they have no value. Markets do reach -999.99. */
static bool is_placeholder(double value)
{
    static const double nines[] = {9999, 9999.9, 9999.99, 99999, 99999.9, 99999.99, 999999};

    for (size_t i = 0; i < PJ_LENGTH(nines); i++) {
        if (fabs(value) == nines[i])
            return true;
    }
    return value == -999 || value == -999.9;
}

/* A flag gives the unit, but the file still says what the currency is. */
static void find_currency(const struct pj_quotes *quotes, const struct pj_sheet *sheet,
                          struct pj_rate_unit *unit)
{
    const char *heading = pj_sheet_heading(sheet, quotes->column);
    struct pj_rate_unit named;

    if (unit->currency[0] || pj_currency_parse(quotes->currency_cell, unit->currency))
        return;
    if (pj_unit_find(heading, true, &named) == PJ_KNOWN_UNIT)
        memcpy(unit->currency, named.currency, sizeof unit->currency);
    if (!unit->currency[0])
        pj_currency_find(heading, unit->currency);
}

static int convert(struct pj_quotes *quotes, const struct pj_rates *rates, struct pj_error *error)
{
    for (size_t i = 0; i < quotes->count; i++) {
        struct pj_quote *quote = &quotes->items[i];
        double value = quote->value * rates->unit.factor;

        if (is_placeholder(quote->value) ||
            (!isnan(value) && !pj_value_is_possible(value, rates->options.is_price)))
            return PJ_FAIL(error, -EINVAL,
                           "line %zu has \"%.60s\", which cannot be %s. Mend it, or leave the cell "
                           "empty if it stands for no value",
                           quote->line, pj_quote_value(quotes, i),
                           rates->options.is_price ? "a price" : "a carbon intensity");
        quote->value = value;
    }
    return 0;
}

int pj_values_read(struct pj_quotes *quotes, const struct pj_sheet *sheet, struct pj_rates *rates,
                   struct pj_error *error)
{
    int err = choose_decimal(quotes, sheet->delimiter, rates->options.decimal, error);

    if (err == 0)
        err = choose_unit(quotes, sheet, rates, error);
    if (err < 0)
        return err;
    if (rates->options.is_price)
        find_currency(quotes, sheet, &rates->unit);
    return convert(quotes, rates, error);
}
