/* SPDX-License-Identifier: MIT */
/* Dates and times as people write them. Local time is that of the TZ variable. For the command
 * only. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define PJ_ISO_DATE "%Y-%m-%d"
#define PJ_TIME_SIZE 40

struct pj_stamp {
    int64_t naive_s; /* since the Unix epoch, as if it were UTC */
    bool has_zone, has_time;
    long offset_s;
};

/* A date in strptime()'s `date_format`, then maybe a time, and then maybe a zone. */
bool pj_stamp_parse(const char *text, const char *date_format, struct pj_stamp *out);

/* Seconds since the Unix epoch. A local time that occurs twice is the first after `after_s`. */
int64_t pj_stamp_resolve(const struct pj_stamp *stamp, int64_t after_s);

/* Both of those, for ISO 8601. */
bool pj_time_parse(const char *text, int64_t *seconds);

/* Whether the C library knows this value of TZ. It would take any other for UTC, without a word. */
bool pj_zone_is_known(const char *zone);

/* Whether tzdata has a zone of this name. */
bool pj_zone_has_file(const char *zone);

/* Local time as in "2026-03-01T14:05:30+01:00", or UTC with a Z. Returns `text`. */
const char *pj_time_format(int64_t seconds, bool in_utc, char text[PJ_TIME_SIZE]);
