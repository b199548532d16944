/* SPDX-License-Identifier: MIT */
#include "rates/times.h"

#include "base/index.h"
#include "base/text.h"
#include "rates/heading.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#define HOUR_S 3600
#define DAY_S 86400

struct reading {
    struct pj_quotes *quotes;
    const struct pj_rates_options *options;
    struct pj_timing *timing;
    const char *date_format;
    bool has_ranges; /* "10:00-11:00" is from and to, and not a time with its offset */
    char heading[200];
};

static bool read_stamp(const struct reading *reading, size_t index, struct pj_stamp *stamp)
{
    return pj_time_text_parse(pj_quote_time(reading->quotes, index), reading->date_format,
                              reading->has_ranges, stamp);
}

/* What follows the dash changes in every row of ranges. An offset changes twice a year. */
static bool has_ranges(const struct pj_quotes *quotes)
{
    const char *before = "";

    for (size_t i = 0; i < MIN(quotes->count, 3); i++) {
        const char *dash = strchr(strchrnul(pj_quote_time(quotes, i), ':'), '-');

        if (!dash || strcmp(dash, before) == 0)
            return false;
        before = dash;
    }
    return true;
}

/* Returns the first quote that the format does not fit, or the number of quotes. */
static size_t try_format(struct reading *reading, const char *format, size_t *first_changed)
{
    struct pj_quotes *quotes = reading->quotes;
    struct pj_stamp stamp;

    *first_changed = quotes->count;
    for (size_t i = 0; i < quotes->count; i++) {
        if (!pj_time_text_parse(pj_quote_time(quotes, i), format, reading->has_ranges, &stamp))
            return i;
        if (!reading->date_format)
            quotes->items[i].naive_s = stamp.naive_s;
        if (quotes->items[i].naive_s != stamp.naive_s)
            *first_changed = MIN(*first_changed, i);
    }
    return quotes->count;
}

/* Also sets each quote's naive time. */
static int choose_date_format(struct reading *reading, struct pj_error *error)
{
    const struct pj_quotes *quotes = reading->quotes;
    const char *order = reading->options->date_order;
    size_t most = 0, changed;

    for (const struct pj_date_format *date = pj_date_formats; date->format; date++) {
        if (order && date->order && strcasecmp(order, date->order) != 0)
            continue;

        size_t count = try_format(reading, date->format, &changed);
        most = MAX(most, count);
        if (count < quotes->count)
            continue;
        if (changed < count)
            return PJ_FAIL(error, -EINVAL,
                           "line %zu has \"%.60s\", where the day or the month may come first. "
                           "Give --date-order dmy or mdy",
                           quotes->items[changed].line, pj_quote_time(quotes, changed));
        reading->date_format = date->format;
    }
    if (reading->date_format)
        return 0;
    return PJ_FAIL(error, -EINVAL,
                   "line %zu has \"%.60s\", which does not fit the other dates or --date-order",
                   quotes->items[most].line, pj_quote_time(quotes, most));
}

/* A file of whole days that begins a step after midnight, and ends at midnight, has ends. */
static bool looks_like_ends(const struct pj_quotes *quotes)
{
    int64_t first_s = INT64_MAX, second_s = INT64_MAX, last_s = 0;

    for (size_t i = 0; i < quotes->count; i++) {
        int64_t at_s = quotes->items[i].naive_s;

        if (at_s != first_s)
            second_s = MIN(second_s, MAX(at_s, first_s));
        first_s = MIN(first_s, at_s);
        last_s = MAX(last_s, at_s);
    }
    return last_s % DAY_S == 0 && second_s - first_s <= HOUR_S &&
           first_s % DAY_S == second_s - first_s;
}

static int choose_ends(struct reading *reading, const char *name, const struct pj_log *log,
                       struct pj_error *error)
{
    const struct pj_rates_options *options = reading->options;
    enum pj_ends ends = reading->has_ranges ? PJ_STARTS : pj_heading_ends(reading->heading);
    const char *doubt = NULL;

    reading->timing->are_ends = options->has_ends || (ends == PJ_ENDS && !options->has_starts);
    if (options->has_ends || options->has_starts || options->step_minutes > 0)
        return 0;

    if (ends == PJ_ENDS)
        pj_log(log, PJ_WARNING, "%s: by \"%s\", each value holds until its time, and not from it",
               name, reading->heading);
    else if (ends == PJ_STARTS_OR_ENDS)
        doubt = "their heading speaks of an end";
    else if (!reading->has_ranges && looks_like_ends(reading->quotes))
        doubt = "they begin just after midnight and stop at midnight";

    if (!doubt)
        return 0;
    return PJ_FAIL(error, -EINVAL,
                   "the times in \"%.100s\" may be the ends of intervals, since %s. Give --%s-ends "
                   "if they are, or else --no-%s-ends",
                   reading->heading, doubt, options->flag, options->flag);
}

static void put_oldest_first(struct pj_quotes *quotes)
{
    struct pj_quote *first = quotes->items, *last = first + quotes->count - 1;

    if (first->naive_s <= last->naive_s)
        return;
    for (; first < last; first++, last--) {
        struct pj_quote swapped = *first;

        *first = *last;
        *last = swapped;
    }
}

static int compare_quotes(const void *a, const void *b)
{
    const struct pj_quote *x = a, *y = b;

    return PJ_COMPARE(x->at_s, y->at_s) ?: PJ_COMPARE(x->line, y->line);
}

/* The last row holds for as long as the one before it: so many months, days or seconds. */
static int64_t find_end(const struct reading *reading)
{
    const struct pj_quotes *quotes = reading->quotes;
    const struct pj_quote *last = &quotes->items[quotes->count - 1], *before = last;
    struct tm from, to;
    struct pj_stamp stamp;

    while (before > quotes->items && before->at_s == last->at_s)
        before--;
    if (before->at_s == last->at_s)
        return INT64_MAX;
    if ((last->naive_s - before->naive_s) % DAY_S != 0 || last->naive_s == before->naive_s)
        return 2 * last->at_s - before->at_s;

    gmtime_r(&(time_t){(time_t)before->naive_s}, &from);
    gmtime_r(&(time_t){(time_t)last->naive_s}, &to);
    read_stamp(reading, quotes->count - 1, &stamp);
    if (from.tm_mday == to.tm_mday) {
        to.tm_mon += 12 * (to.tm_year - from.tm_year) + to.tm_mon - from.tm_mon;
        stamp.naive_s = timegm(&to);
    } else {
        stamp.naive_s += last->naive_s - before->naive_s;
    }
    return pj_stamp_resolve(&stamp, INT64_MIN);
}

/* Rows are taken from the oldest on, so that an hour that the clocks repeat is told by its place.
 */
static void resolve_stamps(struct reading *reading)
{
    struct pj_quotes *quotes = reading->quotes;
    int64_t before_s = INT64_MIN;
    struct pj_stamp stamp;

    put_oldest_first(quotes);
    for (size_t i = 0; i < quotes->count; i++) {
        read_stamp(reading, i, &stamp);
        before_s = pj_stamp_resolve(&stamp, before_s);
        quotes->items[i].at_s = before_s;
    }
    qsort(quotes->items, quotes->count, sizeof *quotes->items, compare_quotes);
    reading->timing->until_s = find_end(reading);
}

/* The midnight with which a quote's date begins. An end at midnight is of the day before. */
static int64_t date_of(const struct reading *reading, size_t index)
{
    int64_t naive_s = reading->quotes->items[index].naive_s;

    if (naive_s % DAY_S == 0 && reading->timing->has_time_of_day &&
        (reading->timing->are_ends || strstr(pj_quote_time(reading->quotes, index), "24:00")))
        return naive_s - DAY_S;
    return naive_s - naive_s % DAY_S;
}

/* Gives the quotes from `first` up to `end` their times. Some files keep an empty row for the hour
 * that the clocks skip; that row shares the next one's time, and so drops out. */
static int fill_day(struct reading *reading, size_t first, size_t end, struct pj_error *error)
{
    struct pj_quote *items = reading->quotes->items;
    struct pj_stamp midnight = {.naive_s = date_of(reading, first)};
    struct pj_stamp next_midnight = {.naive_s = midnight.naive_s + DAY_S};
    int64_t step_s = reading->options->step_minutes * INT64_C(60);
    int64_t at_s = pj_stamp_resolve(&midnight, INT64_MIN);
    int64_t day_s = pj_stamp_resolve(&next_midnight, INT64_MIN) - at_s;
    int64_t n_rows = (int64_t)(end - first), n_empty = 0;

    for (size_t i = first; i < end; i++)
        n_empty += isnan(items[i].value);

    bool skips_empty = day_s < DAY_S && (n_rows - n_empty) * step_s == day_s;
    if (n_rows * step_s != day_s && !skips_empty)
        return PJ_FAIL(error, -EINVAL,
                       "the date \"%.40s\" in line %zu has %lld rows, but %g of %d minutes fill "
                       "that day. Check --%s-step and --%s-zone, keep one region with --%s-where, "
                       "or complete the day",
                       pj_quote_time(reading->quotes, first), items[first].line, (long long)n_rows,
                       (double)day_s / (double)step_s, reading->options->step_minutes,
                       reading->options->flag, reading->options->flag, reading->options->flag);

    for (size_t i = first; i < end; i++) {
        items[i].at_s = at_s;
        if (!skips_empty || !isnan(items[i].value))
            at_s += step_s;
    }
    reading->timing->until_s = at_s;
    return 0;
}

/* With no time of day, nothing shows in which order a file that runs backwards has a day's rows. */
static int resolve_steps(struct reading *reading, struct pj_error *error)
{
    struct pj_quotes *quotes = reading->quotes;
    size_t first = 0;

    if (reading->timing->has_time_of_day)
        put_oldest_first(quotes);
    for (size_t i = 1; i < quotes->count; i++) {
        if (quotes->items[i].naive_s < quotes->items[i - 1].naive_s - HOUR_S)
            return PJ_FAIL(error, -EINVAL,
                           "line %zu is earlier than the row before it, and --%s-step takes the "
                           "rows in order. Sort them, oldest first",
                           quotes->items[i].line, reading->options->flag);
    }

    for (size_t end = 1; end <= quotes->count; end++) {
        if (end < quotes->count && date_of(reading, end) == date_of(reading, first))
            continue;
        if (fill_day(reading, first, end, error) < 0)
            return -EINVAL;
        first = end;
    }
    reading->timing->are_ends = false;
    return 0;
}

static void set_zone(const char *zone)
{
    if (zone)
        setenv("TZ", zone, 1);
    else
        unsetenv("TZ");
    tzset();
}

/* `zone` is empty for local time. */
static int resolve_in_zone(struct reading *reading, const char *zone, struct pj_error *error)
{
    const char *variable = getenv("TZ");
    PJ_AUTO_FREE char *own_zone = variable ? strdup(variable) : NULL;
    int err = 0;

    if (variable && !own_zone)
        return PJ_NO_MEMORY(error);

    set_zone(*zone ? zone : own_zone);
    if (reading->options->step_minutes > 0)
        err = resolve_steps(reading, error);
    else
        resolve_stamps(reading);
    set_zone(own_zone);
    return err;
}

/* Returns whether any quote needs the file's zone. */
static bool survey_stamps(struct reading *reading)
{
    bool needs_zone = reading->options->step_minutes > 0;
    struct pj_stamp stamp;

    for (size_t i = 0; i < reading->quotes->count; i++) {
        read_stamp(reading, i, &stamp);
        needs_zone |= !stamp.has_zone;
        reading->timing->has_time_of_day |= stamp.has_time;
    }
    return needs_zone;
}

int pj_times_read(struct pj_quotes *quotes, const struct pj_sheet *sheet,
                  const struct pj_rates *rates, struct pj_timing *timing, const struct pj_log *log,
                  struct pj_error *error)
{
    const struct pj_rates_options *options = &rates->options;
    struct reading reading = {quotes, options, timing, NULL, has_ranges(quotes), ""};
    char named[PJ_ZONE_SIZE];

    for (size_t i = 0; i < (sheet->is_time_split ? 2U : 1U); i++)
        pj_append(reading.heading, sizeof reading.heading, " ", "%s",
                  pj_sheet_heading(sheet, sheet->time_column + i));

    int err = choose_date_format(&reading, error) ?: choose_ends(&reading, rates->name, log, error);
    if (err < 0)
        return err;

    bool is_clear = pj_heading_zone(reading.heading, named);
    const char *zone = options->zone ?: named;
    if (survey_stamps(&reading) && !*zone) {
        if (!is_clear)
            return PJ_FAIL(error, -EINVAL,
                           "the zone in \"%s\" may or may not have summer time. Give --%s-zone, "
                           "such as Europe/Berlin, or Etc/GMT-1 for UTC+1 all year",
                           reading.heading, options->flag);
        pj_log(log, PJ_WARNING,
               "%s names no time zone, so its times are taken to be local. If they are not, give "
               "--%s-zone",
               rates->name, options->flag);
    }
    return resolve_in_zone(&reading, zone, error);
}
