/* SPDX-License-Identifier: MIT */
#include "accounting/journal/timeline.h"

#include "accounting/portion.h"
#include "base/clock.h"

#include <stdlib.h>
#include <sys/param.h>

/* The wall clock is slewed by up to 0.05%, and is read a moment after the monotonic one. */
static bool is_mere_drift(int64_t difference_ns, int64_t elapsed_ns)
{
    return llabs(difference_ns) <= PJ_SECOND_NS / 20 + elapsed_ns / 1000;
}

bool pj_timeline_next_piece(const struct pj_timeline *timeline, struct pj_piece *piece)
{
    int64_t first_period = timeline->steady_since_ns / PJ_SECOND_NS / timeline->period_s;
    int64_t period = piece->end_ns / PJ_SECOND_NS / timeline->period_s;

    piece->serial = timeline->steady_serial + period - first_period;
    piece->period_s = period * timeline->period_s;
    piece->begin_ns = piece->end_ns;
    piece->end_ns = MIN((piece->period_s + timeline->period_s) * PJ_SECOND_NS, piece->whole.end_ns);
    return piece->begin_ns < piece->whole.end_ns;
}

int64_t pj_piece_part(const struct pj_piece *piece, uint64_t amount)
{
    const struct pj_interval *whole = &piece->whole;
    struct pj_portion time = {.total = amount, .weight = (double)(whole->end_ns - whole->begin_ns)};

    pj_portion_take(&time, (double)(piece->begin_ns - whole->begin_ns));
    return (int64_t)pj_portion_take(&time, (double)(piece->end_ns - piece->begin_ns));
}

struct pj_interval pj_timeline_place_sweep(struct pj_timeline *timeline,
                                           const struct pj_snapshot *snapshot)
{
    int64_t elapsed_ns = (int64_t)pj_snapshot_elapsed_ns(snapshot);
    int64_t now_ns = MAX((int64_t)snapshot->time_ns, elapsed_ns);
    struct pj_interval sweep = {timeline->swept_until_ns, now_ns};

    if (now_ns <= sweep.begin_ns ||
        !is_mere_drift(now_ns - elapsed_ns - sweep.begin_ns, elapsed_ns)) {
        sweep.begin_ns = now_ns - elapsed_ns;
        timeline->stepped_from_ns = timeline->swept_until_ns;
        timeline->steady_since_ns = sweep.begin_ns;
        timeline->steady_serial = timeline->latest_serial + 1;
    }
    timeline->swept_until_ns = now_ns;
    PJ_FOR_EACH_PIECE(piece, timeline, sweep)
        timeline->latest_serial = piece.serial;
    return sweep;
}

struct pj_interval pj_timeline_place_readings(const struct pj_timeline *timeline,
                                              const struct pj_snapshot *snapshot, uint64_t from_ns,
                                              uint64_t until_ns, struct pj_timeline_cursor *cursor)
{
    from_ns = MAX(from_ns, cursor->monotonic_ns);
    until_ns = MIN(until_ns, snapshot->end_ns);
    if (until_ns <= from_ns)
        return (struct pj_interval){0};

    int64_t length_ns = (int64_t)(until_ns - from_ns);
    int64_t end_ns = timeline->swept_until_ns - (int64_t)(snapshot->end_ns - until_ns);
    int64_t begin_ns = end_ns - length_ns;

    /* Readings that follow each other leave no gap, however the two clocks have drifted. */
    if (from_ns == cursor->monotonic_ns && is_mere_drift(begin_ns - cursor->time_ns, length_ns))
        begin_ns = cursor->time_ns;
    *cursor = (struct pj_timeline_cursor){until_ns, end_ns};

    /* A reading from before the clock last stepped has no entry to go to, so that time is a gap. */
    return (struct pj_interval){MAX(begin_ns, timeline->steady_since_ns), end_ns};
}
