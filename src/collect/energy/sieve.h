/* SPDX-License-Identifier: MIT */
/* Tells a sensor's wild readings from real steps in its load. Pure: the caller gives the time.
 *
 * A reading far from all that the sensor has shown is doubted. A real load wavers, and a faulty
 * sensor repeats one number, so the doubt ends when the reading stays there and moves. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct pj_sieve {
    bool has_floor; /* it never draws almost nothing, so a low reading can be wild too */

    double lowest_watts, highest_watts; /* of those believed; 0 before the first */
    double doubted_watts;               /* the latest reading, if it was doubted; else 0 */
    uint64_t doubted_since_ns;
    bool has_moved; /* since then */
};

enum pj_credence {
    PJ_READING_USUAL,
    PJ_READING_DOUBTED,
    PJ_READING_CONFIRMED, /* and so are the doubted ones just before it */
};

/* Takes a reading of power. */
enum pj_credence pj_sieve_judge(struct pj_sieve *sieve, double watts, uint64_t now_ns);

/* For a counter, whose next reading shows by itself whether the last was true. */
bool pj_sieve_is_usual(const struct pj_sieve *sieve, double watts);
void pj_sieve_believe(struct pj_sieve *sieve, double watts);
