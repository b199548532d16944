/* SPDX-License-Identifier: MIT */
#include "rates/rates.h"

#include "base/calendar.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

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
    for (int64_t at_s = from_s; at_s < to_s;) {
        const struct pj_rate *step = find_step(rates, at_s);
        int64_t end_s = MIN(step->until_s, to_s);

        if (at_s < step->from_s || at_s >= end_s || isnan(step->value))
            return refuse_time(rates, step, at_s, error);
        *mean += step->value * ((double)(end_s - at_s) / (double)(to_s - from_s));
        at_s = end_s;
    }
    return 0;
}
