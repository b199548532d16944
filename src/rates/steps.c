/* SPDX-License-Identifier: MIT */
#include "rates/steps.h"

#include "base/index.h"
#include "base/text.h"

#include <math.h>
#include <sys/param.h>

/* `index` is of the second of two quotes that give one time different values. */
static int refuse_clash(const struct pj_rates *rates, const struct pj_quotes *quotes,
                        const struct pj_sheet *sheet, const struct pj_timing *timing, size_t index,
                        struct pj_error *error)
{
    const struct pj_quote *second = &quotes->items[index];
    size_t first_line = rates->steps[rates->count - 1].line, n_at_once = 0, n_repeats = 0;
    const char *flag = rates->options.flag;
    char filter[120], remedy[300];

    for (size_t i = 0; i < quotes->count; i++) {
        n_at_once += quotes->items[i].at_s == second->at_s;
        n_repeats += i > 0 && quotes->items[i].at_s == quotes->items[i - 1].at_s;
    }

    bool is_everywhere = 4 * n_repeats >= quotes->count;
    bool has_names = pj_quotes_tell_apart(sheet, first_line, second->line, filter, sizeof filter);
    if (is_everywhere && has_names)
        pj_format(remedy, sizeof remedy, "Choose the rows with a flag such as --%s-where '%s'",
                  flag, filter);
    else if (!timing->has_time_of_day && n_at_once >= 23)
        pj_format(remedy, sizeof remedy,
                  "Its rows have no time of day: if they follow one another from midnight, give "
                  "--%s-step %ld",
                  flag, 60 / lround((double)n_at_once / 24));
    else if (is_everywhere)
        pj_format(remedy, sizeof remedy, "Choose one region's rows with --%s-where COLUMN=VALUE",
                  flag);
    else
        pj_format(
            remedy, sizeof remedy,
            "If the clocks change then, give --%s-zone, or --%s-step if the rows are numbered "
            "through the day. Otherwise delete the one that is wrong",
            flag, flag);

    return PJ_FAIL(error, -EINVAL, "lines %zu and %zu give two values for one time. %s", first_line,
                   second->line, remedy);
}

/* Makes a step for each time, which begins at that time. Its end is 0 unless it is known. */
static int list_times(struct pj_rates *rates, const struct pj_quotes *quotes,
                      const struct pj_sheet *sheet, const struct pj_timing *timing,
                      struct pj_error *error)
{
    for (size_t i = 0; i < quotes->count; i++) {
        const struct pj_quote *quote = &quotes->items[i];
        struct pj_rate step = {quote->at_s, quote->until_s, quote->value, quote->line};
        struct pj_rate *before = rates->count > 0 ? &rates->steps[rates->count - 1] : NULL;

        if (!before || before->from_s != step.from_s)
            rates->steps[rates->count++] = step;
        else if (isnan(before->value))
            *before = step;
        else if (!isnan(step.value) && step.value != before->value)
            return refuse_clash(rates, quotes, sheet, timing, i, error);
        else
            before->until_s = MAX(before->until_s, step.until_s);
    }
    return 0;
}

static int compare_lengths(const void *a, const void *b)
{
    return PJ_COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

/* The time from each step to the next, and the median of those. */
struct spacing {
    int64_t *lengths_s;
    size_t count;
    int64_t usual_s;
    bool is_even; /* most are about the usual length */
};

static void measure(const struct pj_rates *rates, struct spacing *spacing)
{
    for (size_t i = 0; i < spacing->count; i++)
        spacing->lengths_s[i] = rates->steps[i + 1].from_s - rates->steps[i].from_s;
}

static void find_spacing(const struct pj_rates *rates, struct spacing *spacing)
{
    size_t n_usual = 0;

    measure(rates, spacing);
    qsort(spacing->lengths_s, spacing->count, sizeof(int64_t), compare_lengths);
    spacing->usual_s = spacing->lengths_s[(spacing->count - 1) / 2];

    measure(rates, spacing);
    for (size_t i = 0; i < spacing->count; i++)
        n_usual += llabs(spacing->lengths_s[i] - spacing->usual_s) < spacing->usual_s / 2 + 1;
    spacing->is_even = 4 * n_usual >= 3 * spacing->count;
}

/* Where rows are evenly spaced, a long step means that some are missing. Several long steps in a
 * row are a coarser part of the file, as when a market has gone from hours to quarters. */
static int64_t length_of(const struct spacing *spacing, size_t index)
{
    const int64_t *lengths_s = spacing->lengths_s;
    int64_t length_s = lengths_s[index];

    if (!spacing->is_even || 2 * length_s < 3 * spacing->usual_s)
        return length_s;

    size_t first = index, last = index;
    while (first > 0 && index - first < 2 && lengths_s[first - 1] == length_s)
        first--;
    while (last + 1 < spacing->count && last - index < 2 && lengths_s[last + 1] == length_s)
        last++;
    return last - first >= 2 ? length_s : spacing->usual_s;
}

static int set_lengths(struct pj_rates *rates, const struct pj_timing *timing,
                       struct pj_error *error)
{
    struct pj_rate *steps = rates->steps;
    struct spacing spacing = {.count = rates->count - 1};

    if (spacing.count == 0) {
        if (timing->are_ends)
            *steps = (struct pj_rate){INT64_MIN, steps->from_s, steps->value, steps->line};
        return 0;
    }

    PJ_AUTO_FREE int64_t *lengths_s = calloc(spacing.count, sizeof *lengths_s);
    if (!lengths_s)
        return PJ_NO_MEMORY(error);

    spacing.lengths_s = lengths_s;
    find_spacing(rates, &spacing);

    if (timing->are_ends) {
        for (size_t i = 0; i < rates->count; i++) {
            steps[i].until_s = steps[i].from_s;
            steps[i].from_s -= length_of(&spacing, i > 0 ? i - 1 : 0);
        }
        return 0;
    }
    for (size_t i = 0; i < spacing.count; i++) {
        if (steps[i].until_s == 0)
            steps[i].until_s = steps[i].from_s + length_of(&spacing, i);
        steps[i].until_s = MIN(steps[i].until_s, steps[i + 1].from_s);
    }
    return 0;
}

/* Each value holds until the next one, and the first from the beginning of time. */
static void hold_values(struct pj_rates *rates)
{
    struct pj_rate *steps = rates->steps;
    size_t count = 0;

    for (size_t i = 0; i < rates->count; i++) {
        if (isnan(steps[i].value))
            continue;
        if (count > 0)
            steps[count - 1].until_s = steps[i].from_s;
        steps[count++] = steps[i];
    }
    if (count == 0)
        return;

    steps[0].from_s = INT64_MIN;
    steps[count - 1].until_s = INT64_MAX;
    rates->count = count;
}

int pj_rates_make_steps(struct pj_rates *rates, const struct pj_quotes *quotes,
                        const struct pj_sheet *sheet, const struct pj_timing *timing,
                        struct pj_error *error)
{
    rates->steps = calloc(quotes->count, sizeof *rates->steps);
    if (!rates->steps)
        return PJ_NO_MEMORY(error);

    int err = list_times(rates, quotes, sheet, timing, error);
    if (err == 0)
        err = set_lengths(rates, timing, error);
    if (err == 0 && rates->options.holds)
        hold_values(rates);
    return err;
}
