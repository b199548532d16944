/* SPDX-License-Identifier: MIT */
#include "bill/spans.h"

#include "base/array.h"
#include "base/assert.h"
#include "base/index.h"

#include <stdlib.h>
#include <sys/param.h>

struct pj_span pj_span_overlap(struct pj_span a, struct pj_span b)
{
    int64_t begin_ns = MAX(a.begin_ns, b.begin_ns);
    int64_t end_ns = MIN(a.end_ns, b.end_ns);

    return (struct pj_span){begin_ns, MAX(end_ns, begin_ns)};
}

static int64_t to_ns(int64_t seconds)
{
    if (seconds > INT64_MAX / PJ_SECOND_NS)
        return INT64_MAX;
    return MAX(seconds, 0) * PJ_SECOND_NS;
}

struct pj_span pj_span_of_seconds(int64_t from_s, int64_t to_s)
{
    return (struct pj_span){to_ns(from_s), to_ns(to_s)};
}

/* Returns the start of a local day. The date may lie past the end of its month or year. */
static int64_t local_midnight_s(struct tm date)
{
    date.tm_hour = 0;
    date.tm_min = 0;
    date.tm_sec = 0;

    struct pj_stamp midnight = {.naive_s = timegm(&date)};
    return pj_stamp_resolve(&midnight, INT64_MIN);
}

struct pj_span pj_local_span(enum pj_local_unit unit, int64_t at_ns)
{
    time_t at_s = (time_t)(at_ns / PJ_SECOND_NS);
    struct tm local = {0};

    PJ_ASSERT(at_ns >= 0);
    tzset();
    localtime_r(&at_s, &local);

    /* Some zones are half an hour off UTC, so the hour is found on the local clock. */
    if (unit == PJ_LOCAL_HOUR) {
        int64_t start_s = at_s - local.tm_min * 60L - local.tm_sec;

        return pj_span_of_seconds(start_s, start_s + PJ_HOUR_S);
    }

    struct tm first = local, next = local;
    if (unit == PJ_LOCAL_DAY) {
        next.tm_mday++;
    } else {
        first.tm_mday = 1;
        next.tm_mday = 1;
        next.tm_mon++;
    }

    /* Where the clocks go back over midnight, the next midnight occurs twice, and its first
     * occurrence may have passed. The span must still end after `at_ns`. */
    return pj_span_of_seconds(local_midnight_s(first), MAX(local_midnight_s(next), at_s + 1));
}

int pj_spans_add(struct pj_spans *spans, struct pj_span span)
{
    if (span.end_ns <= span.begin_ns)
        return 0;
    if (spans->count > 0 && spans->items[spans->count - 1].end_ns == span.begin_ns) {
        spans->items[spans->count - 1].end_ns = span.end_ns;
        return 0;
    }
    if (PJ_RESERVE(spans->items, spans->capacity, spans->count + 1) < 0)
        return -ENOMEM;
    spans->items[spans->count++] = span;
    return 0;
}

static int compare_spans(const void *a, const void *b)
{
    const struct pj_span *x = a, *y = b;

    if (x->begin_ns != y->begin_ns)
        return PJ_COMPARE(x->begin_ns, y->begin_ns);
    return PJ_COMPARE(x->end_ns, y->end_ns);
}

struct pj_span pj_spans_unite(struct pj_spans *spans)
{
    struct pj_span longest = {0, 0};

    if (spans->count == 0)
        return longest;
    qsort(spans->items, spans->count, sizeof *spans->items, compare_spans);

    /* The merged spans are written over the start of the array. */
    size_t n_merged = 1;
    for (size_t i = 1; i < spans->count; i++) {
        struct pj_span *last = &spans->items[n_merged - 1];
        struct pj_span span = spans->items[i];
        struct pj_span overlap = pj_span_overlap(*last, span);

        if (pj_span_length(overlap) > pj_span_length(longest))
            longest = overlap;

        if (span.begin_ns <= last->end_ns)
            last->end_ns = MAX(last->end_ns, span.end_ns);
        else
            spans->items[n_merged++] = span;
    }
    spans->count = n_merged;
    return longest;
}

int pj_spans_complement(const struct pj_spans *spans, struct pj_span span, struct pj_spans *out)
{
    struct pj_span rest = span;

    for (size_t i = 0; i < spans->count; i++) {
        struct pj_span covered = spans->items[i];
        struct pj_span gap = {rest.begin_ns, covered.begin_ns};

        PJ_ASSERT(i == 0 || spans->items[i - 1].end_ns < covered.begin_ns);
        if (covered.begin_ns >= rest.end_ns)
            break;
        if (pj_spans_add(out, gap) < 0)
            return -ENOMEM;
        rest.begin_ns = MAX(rest.begin_ns, covered.end_ns);
    }
    return pj_spans_add(out, rest);
}

int64_t pj_spans_length(const struct pj_spans *spans)
{
    int64_t sum_ns = 0;

    for (size_t i = 0; i < spans->count; i++) {
        if (__builtin_add_overflow(sum_ns, pj_span_length(spans->items[i]), &sum_ns))
            return INT64_MAX;
    }
    return sum_ns;
}

void pj_spans_clear(struct pj_spans *spans)
{
    free(spans->items);
    *spans = (struct pj_spans){0};
}
