/* SPDX-License-Identifier: MIT */
#include "rates/rates.h"

#include "base/text.h"
#include "rates/number.h"
#include "rates/steps.h"
#include "rates/values.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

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

int pj_rates_read(struct pj_rates *rates, const char *given, const struct pj_log *log,
                  struct pj_error *error)
{
    PJ_AUTO_FREE char *text = NULL;
    struct pj_error why;
    int err;

    rates->name = given;
    if (pj_is_number(given))
        err = read_number(rates, given, &why);
    else
        err = pj_csv_load(given, &text, &why) ?: pj_rates_parse(rates, text, log, &why);
    if (err < 0)
        return PJ_FAIL(error, err, "--%s %.200s: %.650s", rates->options.flag, given, why.text);
    return 0;
}

void pj_rates_clear(struct pj_rates *rates)
{
    free(rates->steps);
}

/* The last step that begins no later than this, or else the first. */
static const struct pj_rate *find_step(const struct pj_rates *rates, int64_t at_s)
{
    size_t low = 0, high = rates->count;

    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;

        if (rates->steps[middle].from_s <= at_s)
            low = middle;
        else
            high = middle;
    }
    return &rates->steps[low];
}

static int refuse_time(const struct pj_rates *rates, const struct pj_rate *step, int64_t at_s,
                       struct pj_error *error)
{
    const char *cause = "it lacks rows after";
    char time[PJ_TIME_SIZE];

    if (at_s < step->from_s)
        cause = "it begins later, in";
    else if (at_s < step->until_s)
        cause = "the value is missing in";
    else if (step == &rates->steps[rates->count - 1])
        cause = "it ends earlier, in";

    return PJ_FAIL(error, -ERANGE,
                   "--%s %.200s has no value for %s: %s line %zu. Complete it, narrow the range, "
                   "or give --hold to use the nearest earlier value",
                   rates->options.flag, rates->name, pj_time_format(at_s, false, time), cause,
                   step->line);
}

int pj_rates_mean(const struct pj_rates *rates, int64_t from_s, int64_t to_s, double *mean,
                  struct pj_error *error)
{
    *mean = 0;
    for (int64_t at_s = from_s; rates->count > 0 && at_s < to_s;) {
        const struct pj_rate *step = find_step(rates, at_s);
        int64_t end_s = MIN(step->until_s, to_s);

        if (at_s < step->from_s || at_s >= end_s || isnan(step->value))
            return refuse_time(rates, step, at_s, error);
        *mean += step->value * ((double)(end_s - at_s) / (double)(to_s - from_s));
        at_s = end_s;
    }
    return 0;
}
