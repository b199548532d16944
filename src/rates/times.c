/* SPDX-License-Identifier: MIT */
#include "rates/times.h"

#include "base/clock.h"
#include "base/index.h"
#include "base/text.h"
#include "rates/ends.h"
#include "rates/heading.h"
#include "rates/numbered.h"

#include <string.h>
#include <sys/param.h>

struct reading {
    struct pj_quotes *quotes;
    const struct pj_rates_options *options;
    struct pj_timing *timing;
    const struct pj_sheet *sheet;
    char heading[200];
};

/* Tells the range "10:00-11:00" from the time and offset "10:00-05:00". In ranges, what follows the
 * dash changes in every row. An offset changes only twice a year. */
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

/* Returns the first quote that the format does not fit, or the number of quotes. If another format
 * has fitted already, `first_changed` is the first quote that the two read differently. */
static size_t try_format(struct reading *reading, const char *format, size_t *first_changed)
{
    struct pj_quotes *quotes = reading->quotes;
    struct pj_stamp stamp;

    *first_changed = quotes->count;
    for (size_t i = 0; i < quotes->count; i++) {
        if (!pj_time_text_parse(pj_quote_time(quotes, i), format, reading->timing->has_ranges,
                                &stamp))
            return i;
        if (!reading->timing->date_format)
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
        reading->timing->date_format = date->format;
    }
    if (reading->timing->date_format)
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
    return last_s % PJ_DAY_S == 0 && second_s - first_s <= PJ_HOUR_S &&
           first_s % PJ_DAY_S == second_s - first_s;
}

static bool are_ends_of_months(const struct pj_quotes *quotes)
{
    struct tm next_day;

    for (size_t i = 0; i < quotes->count; i++) {
        gmtime_r(&(time_t){(time_t)(quotes->items[i].naive_s + PJ_DAY_S)}, &next_day);
        if (next_day.tm_mday != 1)
            return false;
    }
    return llabs(quotes->items[0].naive_s - quotes->items[quotes->count - 1].naive_s) > PJ_DAY_S;
}

/* Returns why the times might be the ends of intervals, though their heading does not say so, or
 * NULL. If each row gives its end separately, its time must be the start. */
static const char *find_doubt(const struct reading *reading)
{
    const struct pj_strings *titles = &reading->sheet->titles;

    if (reading->timing->has_ranges || reading->timing->has_end_column)
        return NULL;
    for (size_t i = 0; i < titles->count; i++) {
        if (strcasestr(titles->items[i], " ending") || strcasestr(titles->items[i], "-ending"))
            return "a title says so";
    }
    if (looks_like_ends(reading->quotes))
        return "they begin just after midnight and stop at midnight";
    if (are_ends_of_months(reading->quotes))
        return "each is the last day of a month";
    return NULL;
}

static int choose_ends(struct reading *reading, const char *name, const struct pj_log *log,
                       struct pj_error *error)
{
    const struct pj_rates_options *options = reading->options;
    enum pj_ends ends = reading->timing->has_ranges ? PJ_STARTS : pj_heading_ends(reading->heading);
    const char *doubt = NULL;

    reading->timing->are_ends = options->has_ends || (ends == PJ_ENDS && !options->has_starts);
    if (options->has_ends || options->has_starts || options->step_minutes > 0)
        return 0;

    if (ends == PJ_ENDS)
        pj_log(log, PJ_WARNING, "%s: by \"%s\", each value holds until its time, and not from it",
               name, reading->heading);
    else if (ends == PJ_STARTS_OR_ENDS)
        doubt = "their heading speaks of an end";
    else
        doubt = find_doubt(reading);

    if (!doubt)
        return 0;
    return PJ_FAIL(error, -EINVAL,
                   "the times in \"%.100s\" may be the ends of intervals, since %s. Give --%s-ends "
                   "if they are, or else --no-%s-ends",
                   reading->heading, doubt, options->flag, options->flag);
}

/* The sign says whether most rows follow the one before them in time, or precede it. */
static int find_direction(const struct pj_quotes *quotes)
{
    int64_t sum = 0;

    for (size_t i = 1; i < quotes->count; i++)
        sum += PJ_COMPARE(quotes->items[i].naive_s, quotes->items[i - 1].naive_s);
    return sum < 0 ? -1 : 1;
}

static int by_naive_time(const void *a, const void *b, void *direction)
{
    const struct pj_quote *x = a, *y = b;

    if (x->naive_s != y->naive_s)
        return PJ_COMPARE(x->naive_s, y->naive_s);
    return *(int *)direction * PJ_COMPARE(x->line, y->line);
}

static int by_time(const void *a, const void *b)
{
    const struct pj_quote *x = a, *y = b;

    if (x->at_s != y->at_s)
        return PJ_COMPARE(x->at_s, y->at_s);
    return PJ_COMPARE(x->line, y->line);
}

/* Of two rows with a time that the clocks repeat, the one that comes first in the file's own
 * direction is the earlier. */
static void resolve_stamps(struct reading *reading)
{
    struct pj_quotes *quotes = reading->quotes;
    int direction = find_direction(quotes);
    bool is_repeat = false;

    qsort_r(quotes->items, quotes->count, sizeof *quotes->items, by_naive_time, &direction);
    for (size_t i = 0; i < quotes->count; i++) {
        struct pj_quote *quote = &quotes->items[i];
        struct pj_stamp stamp = pj_quote_stamp(quotes, reading->timing, i);

        is_repeat = i > 0 && quote->naive_s == quote[-1].naive_s && !is_repeat;
        quote->at_s = pj_stamp_resolve(&stamp, is_repeat ? quote[-1].at_s : INT64_MIN);
    }
    qsort(quotes->items, quotes->count, sizeof *quotes->items, by_time);
    if (!reading->timing->are_ends)
        pj_ends_find(quotes, reading->timing);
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
        err = pj_numbered_resolve(reading->quotes, reading->options, reading->timing, error);
    else
        resolve_stamps(reading);
    set_zone(own_zone);
    return err;
}

/* Returns whether any quote needs the file's zone. */
static bool survey_stamps(struct reading *reading)
{
    bool needs_zone = reading->options->step_minutes > 0;

    for (size_t i = 0; i < reading->quotes->count; i++) {
        struct pj_stamp stamp = pj_quote_stamp(reading->quotes, reading->timing, i);

        needs_zone |= !stamp.has_zone;
        reading->timing->has_time_of_day |= stamp.has_time;
    }
    return needs_zone;
}

/* Where the file speaks of a zone outside the heading of its times, or NULL. */
static const char *find_zone_elsewhere(const struct pj_sheet *sheet)
{
    char zone[PJ_ZONE_SIZE];

    for (size_t i = 0; i < sheet->titles.count; i++) {
        if (!pj_heading_zone(sheet->titles.items[i], zone) || zone[0])
            return sheet->titles.items[i];
    }
    for (size_t i = 0; i < sheet->headings.count; i++) {
        if (pj_heading_is_of_zones(sheet->headings.items[i]))
            return sheet->headings.items[i];
    }
    return NULL;
}

/* `zone` is left empty for local time. */
static int choose_zone(struct reading *reading, const char *name, char zone[PJ_ZONE_SIZE],
                       const struct pj_log *log, struct pj_error *error)
{
    const char *flag = reading->options->flag, *unclear = reading->heading;

    if (pj_heading_zone(reading->heading, zone))
        unclear = zone[0] ? NULL : find_zone_elsewhere(reading->sheet);
    if (unclear)
        return PJ_FAIL(error, -EINVAL,
                       "\"%.100s\" does not make the zone of its times plain. Give --%s-zone, such "
                       "as Europe/Berlin, or Etc/GMT-1 for UTC+1 with no summer time",
                       unclear, flag);
    if (!zone[0])
        pj_log(log, PJ_WARNING,
               "%s names no time zone, so its times are taken to be local. If they are not, give "
               "--%s-zone",
               name, flag);
    return 0;
}

int pj_times_read(struct pj_quotes *quotes, const struct pj_sheet *sheet,
                  const struct pj_rates *rates, struct pj_timing *timing, const struct pj_log *log,
                  struct pj_error *error)
{
    struct reading reading = {quotes, &rates->options, timing, sheet, ""};
    char named[PJ_ZONE_SIZE] = "";

    timing->has_ranges = has_ranges(quotes);
    timing->has_end_column = sheet->end_column != PJ_NO_COLUMN;
    pj_format(reading.heading, sizeof reading.heading, "%s",
              pj_sheet_heading(sheet, sheet->time_column));
    if (sheet->is_time_split)
        pj_append(reading.heading, sizeof reading.heading, " ", "%s",
                  pj_sheet_heading(sheet, sheet->time_column + 1));

    int err = choose_date_format(&reading, error);
    if (err == 0)
        err = choose_ends(&reading, rates->name, log, error);
    if (err == 0 && survey_stamps(&reading) && !rates->options.zone)
        err = choose_zone(&reading, rates->name, named, log, error);
    if (err < 0)
        return err;
    return resolve_in_zone(&reading, rates->options.zone ?: named, error);
}
