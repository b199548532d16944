/* SPDX-License-Identifier: MIT */
/* Sets of times, in nanoseconds since the Unix epoch. */
#pragma once

#include "base/calendar.h"
#include "base/clock.h"

#include <stddef.h>

/* A span includes its beginning and excludes its end. */
struct pj_span {
    int64_t begin_ns, end_ns;
};

#define PJ_ALL_TIME ((struct pj_span){0, INT64_MAX})
#define PJ_HOUR_NS (PJ_HOUR_S * PJ_SECOND_NS)

/* All zeros is empty. */
struct pj_spans {
    struct pj_span *items;
    size_t count, capacity;
};

/* Writes a time as local time, to the second. Returns `text`. */
static inline const char *pj_format_ns(int64_t time_ns, char text[PJ_TIME_SIZE])
{
    return pj_time_format(time_ns / PJ_SECOND_NS, false, text);
}

/* Returns the intersection of two spans. Its length is 0 if they do not overlap. */
struct pj_span pj_span_overlap(struct pj_span a, struct pj_span b);

static inline int64_t pj_span_length(struct pj_span span)
{
    return span.end_ns - span.begin_ns;
}

static inline bool pj_span_has(struct pj_span span, int64_t time_ns)
{
    return time_ns >= span.begin_ns && time_ns < span.end_ns;
}

/* Each end is clamped to the range from 0 to INT64_MAX. */
struct pj_span pj_span_of_seconds(int64_t from_s, int64_t to_s);

enum pj_local_unit {
    PJ_LOCAL_HOUR,
    PJ_LOCAL_DAY,
    PJ_LOCAL_MONTH,
};

/* Returns the hour, day or month of the local clock in which a moment lies. */
struct pj_span pj_local_span(enum pj_local_unit unit, int64_t at_ns);

/* Appends a span. An empty span is ignored, and a span that begins where the last one ends extends
 * that one. Returns 0 or -ENOMEM. */
int pj_spans_add(struct pj_spans *spans, struct pj_span span);

/* Sorts the spans, and merges those that touch or overlap. Returns the longest overlap. */
struct pj_span pj_spans_unite(struct pj_spans *spans);

/* Adds to `out` the parts of `span` that are not in `spans`, which must be united. Returns 0 or
 * -ENOMEM. */
int pj_spans_complement(const struct pj_spans *spans, struct pj_span span, struct pj_spans *out);

/* Returns the sum of their lengths, or INT64_MAX if that overflows. */
int64_t pj_spans_length(const struct pj_spans *spans);
void pj_spans_clear(struct pj_spans *spans);
