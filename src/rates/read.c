/* SPDX-License-Identifier: MIT */
#include "rates/read.h"

#include "rates/number.h"
#include "rates/steps.h"
#include "rates/times.h"
#include "rates/values.h"

#include <string.h>

int pj_rates_parse(struct pj_rates *rates, const char *text, const struct pj_log *log,
                   struct pj_error *error)
{
    __attribute__((cleanup(pj_sheet_clear))) struct pj_sheet sheet = {0};
    __attribute__((cleanup(pj_quotes_clear))) struct pj_quotes quotes = {0};
    struct pj_timing timing = {0};

    rates->is_from_file = true;

    int err = pj_sheet_find(&sheet, text, error);
    if (err == 0)
        err = pj_quotes_read(&quotes, &sheet, &rates->options, error);
    if (err == 0)
        err = pj_values_read(&quotes, &sheet, rates, error);
    if (err == 0)
        err = pj_times_read(&quotes, &sheet, rates, &timing, log, error);
    if (err == 0)
        err = pj_rates_make_steps(rates, &quotes, &sheet, &timing, error);
    return err;
}

static int read_number(struct pj_rates *rates, const char *text, struct pj_error *error)
{
    double by_point, by_comma;
    bool has_point = pj_number_parse(text, '.', &by_point);
    bool has_comma = pj_number_parse(text, ',', &by_comma);

    if (has_point && has_comma && strchr(text, ','))
        return PJ_FAIL(error, -EINVAL,
                       "it may be a fraction or thousands. Write it with a point, or with none");

    rates->unit = rates->options.unit;

    double factor = rates->unit.factor > 0 ? rates->unit.factor : 1;
    double value = (has_point ? by_point : by_comma) * factor;
    if (!pj_value_is_possible(value, rates->options.is_price))
        return PJ_FAIL(error, -ERANGE, "it is out of range");

    rates->steps = malloc(sizeof *rates->steps);
    if (!rates->steps)
        return PJ_NO_MEMORY(error);

    rates->steps[rates->count++] = (struct pj_rate){INT64_MIN, INT64_MAX, value, 0};
    return 0;
}

static int read_file(struct pj_rates *rates, const char *path, const struct pj_log *log,
                     struct pj_error *error)
{
    PJ_AUTO_FREE char *text = NULL;
    struct pj_error why;

    int err = pj_source_load(path, &text, rates->sha256, &why);
    if (err == -EIO)
        return PJ_FAIL(error, err, "it is not a number, and cannot be read as a file: %.200s",
                       why.text);
    if (err < 0)
        return PJ_FAIL(error, err, "%s", why.text);
    return pj_rates_parse(rates, text, log, error);
}

int pj_rates_read(struct pj_rates *rates, const char *given, const struct pj_log *log,
                  struct pj_error *error)
{
    struct pj_error why;
    int err;

    rates->name = given;
    if (pj_is_number(given))
        err = read_number(rates, given, &why);
    else
        err = read_file(rates, given, log, &why);
    if (err < 0)
        return PJ_FAIL(error, err, "--%s %.200s: %.650s", rates->options.flag, given, why.text);
    return 0;
}
