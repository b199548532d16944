/* SPDX-License-Identifier: MIT */
#include "base/calendar.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define LAST_YEAR 2261 /* the last whole year that signed 64-bit nanoseconds can hold */

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " ");
}

static const char *parse_date(const char *text, const char *format, int64_t *seconds)
{
    struct tm date = {.tm_mday = 1};

    const char *rest = strptime(text, format, &date);
    if (date.tm_year + 1900 < 100 && format[1] != 'Y')
        date.tm_year += 2000;

    /* timegm() would make March of 31 February. */
    int day = date.tm_mday;
    *seconds = timegm(&date);
    if (date.tm_mday != day || date.tm_year < 70 || date.tm_year + 1900 > LAST_YEAR)
        return NULL;
    return rest;
}

/* Meters call the end of a day 24:00. Fractions of a second are dropped. */
static const char *parse_time(const char *text, int64_t *seconds)
{
    bool is_day_end = pj_skip_prefix(text, "24:00") != NULL;
    struct tm time = {0};

    const char *rest = is_day_end ? text + strlen("24:00") : strptime(text, "%H:%M", &time);
    if (rest && *rest == ':')
        rest = strptime(rest, ":%S", &time);
    if (!rest)
        return NULL;
    if (*rest == '.')
        rest += 1 + strspn(rest + 1, PJ_DIGITS);

    const char *half = skip_spaces(rest);
    if (strncasecmp(half, "AM", 2) == 0 || strncasecmp(half, "PM", 2) == 0) {
        time.tm_hour = time.tm_hour % 12 + (strchr("Pp", *half) ? 12 : 0);
        rest = half + 2;
    }
    *seconds += is_day_end ? PJ_DAY_S : time.tm_hour * PJ_HOUR_S + time.tm_min * 60 + time.tm_sec;
    return rest;
}

bool pj_stamp_parse(const char *text, const char *date_format, struct pj_stamp *out)
{
    struct tm zone = {0};

    *out = (struct pj_stamp){0};

    const char *rest = parse_date(text, date_format, &out->naive_s);
    out->has_time = rest && *rest && strchr("T ,", *rest);
    if (out->has_time)
        rest = parse_time(skip_spaces(rest + 1), &out->naive_s);
    if (!rest)
        return false;

    rest = skip_spaces(rest);
    if (!*rest)
        return true;

    out->has_zone = true;
    rest = pj_skip_prefix(rest, "UTC") ?: pj_skip_prefix(rest, "GMT") ?: rest;
    if (*rest)
        rest = strptime(rest, "%z", &zone);
    out->offset_s = zone.tm_gmtoff;
    return rest && !*rest;
}

static long local_offset_s(int64_t seconds)
{
    struct tm local = {0};

    localtime_r(&(time_t){(time_t)seconds}, &local);
    return local.tm_gmtoff;
}

/* A time that the clocks skip is read by the offset from before the change. */
int64_t pj_stamp_resolve(const struct pj_stamp *stamp, int64_t after_s)
{
    if (stamp->has_zone)
        return stamp->naive_s - stamp->offset_s;

    tzset();

    int64_t early_s = stamp->naive_s - local_offset_s(stamp->naive_s - PJ_DAY_S);
    int64_t late_s = stamp->naive_s - local_offset_s(stamp->naive_s + PJ_DAY_S);
    bool is_early = early_s + local_offset_s(early_s) == stamp->naive_s;
    bool is_late = late_s + local_offset_s(late_s) == stamp->naive_s;

    return is_late && (!is_early || early_s <= after_s) ? late_s : early_s;
}

bool pj_time_parse(const char *text, int64_t *seconds)
{
    struct pj_stamp stamp;

    if (!pj_stamp_parse(text, PJ_ISO_DATE, &stamp))
        return false;
    *seconds = pj_stamp_resolve(&stamp, INT64_MIN);
    return true;
}

bool pj_zone_has_file(const char *zone)
{
    const char *directory = *zone == '/' ? "" : getenv("TZDIR") ?: "/usr/share/zoneinfo";
    char magic[sizeof "TZif"];

    if (strcmp(zone, "UTC") == 0)
        return true;
    return pj_file_read(directory, zone, magic, sizeof magic) == 0 && strcmp(magic, "TZif") == 0;
}

/* POSIX's own form is a name and an offset, as in "CET-1CEST,M3.5.0,M10.5.0/3" or "<+03>-3". */
bool pj_zone_is_known(const char *zone)
{
    static const char posix[] = "@([A-Za-z][A-Za-z]+([A-Za-z])|<+([!>])>)?([-+])[0-9]*";

    zone += *zone == ':';
    return !*zone || pj_zone_has_file(zone) || fnmatch(posix, zone, FNM_EXTMATCH) == 0;
}

const char *pj_time_format(int64_t seconds, bool in_utc, char text[PJ_TIME_SIZE])
{
    tzset();

    long offset_s = in_utc ? 0 : local_offset_s(seconds), minutes = labs(offset_s) / 60;
    struct tm time = {0};

    gmtime_r(&(time_t){(time_t)(seconds + offset_s)}, &time);
    strftime(text, PJ_TIME_SIZE, "%Y-%m-%dT%H:%M:%S", &time);
    if (in_utc)
        pj_append(text, PJ_TIME_SIZE, "", "Z");
    else
        pj_append(text, PJ_TIME_SIZE, offset_s < 0 ? "-" : "+", "%02ld:%02ld", minutes / 60,
                  minutes % 60);
    return text;
}
