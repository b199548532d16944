/* SPDX-License-Identifier: MIT */
/* Places sweeps and readings on the wall clock, and cuts them into the ledger's entries. Each
 * period begins a new entry, and so does a step of the clock. */
#pragma once

#include "schema/snapshot.h"

/* Set `period_s`, and leave the rest zero. Times are since the Unix epoch. */
struct pj_timeline {
    int64_t period_s;
    int64_t swept_until_ns;
    int64_t steady_since_ns;              /* the clock has not stepped since then */
    int64_t stepped_from_ns;              /* what it said just before, or 0 */
    int64_t steady_serial, latest_serial; /* of the entry that began then, and of the newest */
};

struct pj_interval {
    int64_t begin_ns, end_ns;
};

/* How far some readings have been placed. */
struct pj_timeline_cursor {
    uint64_t monotonic_ns;
    int64_t time_ns;
};

/* The part of an interval that lies in one entry. */
struct pj_piece {
    struct pj_interval whole;
    int64_t serial, begin_ns, end_ns;
    int64_t period_s; /* when its period begins */
};

/* After a step of the clock, the sweep is where the clock now says, and is as long as it was. */
struct pj_interval pj_timeline_place_sweep(struct pj_timeline *timeline,
                                           const struct pj_snapshot *snapshot);

/* Readings cover the time between these two moments of the monotonic clock. Returns the part of it
 * that is new to the cursor. Call it after the snapshot has been placed. */
struct pj_interval pj_timeline_place_readings(const struct pj_timeline *timeline,
                                              const struct pj_snapshot *snapshot, uint64_t from_ns,
                                              uint64_t until_ns, struct pj_timeline_cursor *cursor);

bool pj_timeline_next_piece(const struct pj_timeline *timeline, struct pj_piece *piece);

#define PJ_FOR_EACH_PIECE(piece, timeline, interval)                                               \
    for (struct pj_piece piece = {.whole = (interval), .end_ns = (interval).begin_ns};             \
         pj_timeline_next_piece(timeline, &(piece));)

/* The piece's part of an amount, by time. The parts of all pieces add up to the amount. */
int64_t pj_piece_part(const struct pj_piece *piece, uint64_t amount);
