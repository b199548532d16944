/* SPDX-License-Identifier: MIT */
#include "bill/notation.h"

#include "base/array.h"
#include "rates/number.h"
#include "rates/stamp.h"

#include <string.h>

static const char *find_currency_sign(const char *cell)
{
    static const char *const signs[] = {"$", "\u20ac", "\u00a3", "\u00a5"};

    for (size_t i = 0; i < PJ_LENGTH(signs); i++) {
        if (strstr(cell, signs[i]))
            return signs[i];
    }
    return NULL;
}

void pj_notation_see_number(struct pj_notation *notation, const char *cell)
{
    double number;
    bool fits_point = pj_number_parse(cell, '.', &number);
    bool fits_comma = pj_number_parse(cell, ',', &number);

    notation->has_point |= fits_point && !fits_comma;
    notation->has_comma |= fits_comma && !fits_point;
    if (!notation->currency_sign && (fits_point || fits_comma))
        notation->currency_sign = find_currency_sign(cell);
}

/* Returns the decimal mark of a cell that fits both, or 0 if nothing tells. */
static char choose_decimal(const struct pj_notation *notation, const char *cell)
{
    if (notation->decimal)
        return *notation->decimal;
    if (notation->has_point != notation->has_comma)
        return notation->has_point ? '.' : ',';

    /* In a file whose delimiter is the comma, a point is a decimal point. */
    if (notation->delimiter == ',' && !notation->has_comma && !strchr(cell, ','))
        return '.';
    return 0;
}

int pj_notation_read_number(const struct pj_notation *notation, const char *cell, double *number,
                            struct pj_error *error)
{
    const char *sign = find_currency_sign(cell);
    double by_point = 0, by_comma = 0;
    bool fits_point = pj_number_parse(cell, '.', &by_point);
    bool fits_comma = pj_number_parse(cell, ',', &by_comma);

    if (!fits_point && !fits_comma)
        return PJ_FAIL(error, -EINVAL, "is not a number. Write one, or leave the cell empty");
    if (sign && sign != notation->currency_sign)
        return PJ_FAIL(error, -EINVAL,
                       "is in another currency than the cells before it. Nothing is converted: "
                       "give all amounts in one currency");

    if (fits_point && fits_comma && by_point != by_comma) {
        char decimal = choose_decimal(notation, cell);

        if (!decimal)
            return PJ_FAIL(error, -EINVAL,
                           "may be a fraction or thousands. Give --decimal . or --decimal ,");
        fits_point = decimal == '.';
    }
    *number = fits_point ? by_point : by_comma;
    return 0;
}

/* A date in a format such as ISO 8601 has both readings, and they are the same. */
struct readings {
    bool fits_day_first, fits_month_first;
    struct pj_stamp day_first, month_first;
};

static struct readings read_both_ways(const char *cell)
{
    struct readings readings = {0};
    struct pj_stamp stamp;

    for (const struct pj_date_format *date = pj_date_formats; date->format; date++) {
        if (!pj_stamp_parse(cell, date->format, &stamp))
            continue;

        if (!readings.fits_day_first && (!date->order || strcmp(date->order, "dmy") == 0)) {
            readings.fits_day_first = true;
            readings.day_first = stamp;
        }
        if (!readings.fits_month_first && (!date->order || strcmp(date->order, "mdy") == 0)) {
            readings.fits_month_first = true;
            readings.month_first = stamp;
        }
    }
    return readings;
}

void pj_notation_see_time(struct pj_notation *notation, const char *cell)
{
    struct readings readings = read_both_ways(cell);

    notation->has_day_first |= readings.fits_day_first && !readings.fits_month_first;
    notation->has_month_first |= readings.fits_month_first && !readings.fits_day_first;
}

int pj_notation_read_time(const struct pj_notation *notation, const char *cell, int64_t *seconds,
                          struct pj_error *error)
{
    struct readings readings = read_both_ways(cell);
    bool is_day_first = readings.fits_day_first;

    if (!readings.fits_day_first && !readings.fits_month_first)
        return PJ_FAIL(error, -EINVAL,
                       "is not a date. Write it as 2026-03-09 or 2026-03-09 14:00, or leave the "
                       "cell empty");

    if (readings.fits_day_first && readings.fits_month_first &&
        readings.day_first.naive_s != readings.month_first.naive_s) {
        if (notation->date_order)
            is_day_first = strcasecmp(notation->date_order, "dmy") == 0;
        else if (notation->has_day_first != notation->has_month_first)
            is_day_first = notation->has_day_first;
        else
            return PJ_FAIL(error, -EINVAL,
                           "may have the day or the month first. Give --date-order dmy or "
                           "--date-order mdy");
    }

    const struct pj_stamp *stamp = is_day_first ? &readings.day_first : &readings.month_first;
    *seconds = pj_stamp_resolve(stamp, INT64_MIN);
    return 0;
}
