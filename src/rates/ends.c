/* SPDX-License-Identifier: MIT */
#include "rates/ends.h"

#include "base/clock.h"
#include "base/text.h"

/* An end is a date, maybe with a time, or only a time of day. Returns false if there is none. */
static bool read_end(const struct pj_quotes *quotes, const struct pj_timing *timing, size_t index,
                     struct pj_stamp *end)
{
    const char *text = pj_time_text_end(pj_quote_time(quotes, index), timing->has_ranges)
                           ?: pj_quote_end(quotes, index);
    char dated[PJ_TIME_TEXT_SIZE];
    struct pj_stamp clock;

    if (!*text)
        return false;
    if (!pj_time_text_parse(text, timing->date_format, false, end)) {
        pj_format(dated, sizeof dated, "1970-01-01 %s", text);
        if (!pj_stamp_parse(dated, PJ_ISO_DATE, &clock))
            return false;

        *end = pj_quote_stamp(quotes, timing, index);
        end->naive_s += PJ_DAY_S - (end->naive_s - clock.naive_s + PJ_DAY_S) % PJ_DAY_S;
    }

    /* Both 10:59:59 and 10:59 stand for 11:00, and 10:14 stands for 10:15. */
    if (end->naive_s % 60 == 59)
        end->naive_s += 1;
    else if (end->naive_s % 300 == 240)
        end->naive_s += 60;
    return true;
}

/* An end that is only a date includes that day, unless the next row begins on it. */
static bool includes_last_day(const struct pj_quotes *quotes, const struct pj_timing *timing)
{
    struct pj_stamp end;

    for (size_t i = 0; i + 1 < quotes->count; i++) {
        if (read_end(quotes, timing, i, &end) && end.naive_s == quotes->items[i + 1].naive_s)
            return false;
    }
    return true;
}

/* With no end of its own, the last row holds for as long as the one before it: so many months,
 * days or seconds. */
static int64_t extrapolate(const struct pj_quotes *quotes, const struct pj_timing *timing)
{
    const struct pj_quote *last = &quotes->items[quotes->count - 1], *before = last;
    struct pj_stamp end = pj_quote_stamp(quotes, timing, quotes->count - 1);
    struct tm from, to;

    while (before > quotes->items && before->at_s == last->at_s)
        before--;
    if (before->at_s == last->at_s)
        return INT64_MAX;
    if ((last->naive_s - before->naive_s) % PJ_DAY_S != 0 || last->naive_s == before->naive_s)
        return 2 * last->at_s - before->at_s;

    gmtime_r(&(time_t){(time_t)before->naive_s}, &from);
    gmtime_r(&(time_t){(time_t)last->naive_s}, &to);
    if (from.tm_mday == to.tm_mday) {
        to.tm_mon += 12 * (to.tm_year - from.tm_year) + to.tm_mon - from.tm_mon;
        end.naive_s = timegm(&to);
    } else {
        end.naive_s += last->naive_s - before->naive_s;
    }
    return pj_stamp_resolve(&end, INT64_MIN);
}

void pj_ends_find(struct pj_quotes *quotes, const struct pj_timing *timing)
{
    struct pj_quote *last = &quotes->items[quotes->count - 1];
    bool is_inclusive = includes_last_day(quotes, timing), has_ends = false;
    struct pj_stamp end;

    for (size_t i = 0; i < quotes->count; i++) {
        struct pj_quote *quote = &quotes->items[i];

        if (!read_end(quotes, timing, i, &end))
            continue;
        if (!end.has_time && is_inclusive)
            end.naive_s += PJ_DAY_S;

        int64_t until_s = pj_stamp_resolve(&end, quote->at_s);
        if (until_s > quote->at_s)
            quote->until_s = until_s;
        has_ends = true;
    }

    /* A tariff that is still in force has an empty end. */
    if (last->until_s == 0 && has_ends && timing->has_end_column &&
        !*pj_quote_end(quotes, quotes->count - 1))
        last->until_s = INT64_MAX;
    if (last->until_s == 0)
        last->until_s = extrapolate(quotes, timing);
}
