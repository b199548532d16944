/* SPDX-License-Identifier: MIT */
#include "collect/energy/sieve.h"

#include "base/clock.h"

#include <math.h>

#define LEAP_WATTS 1000           /* one GPU can add this at once, from almost nothing */
#define MAX_FALL 8                /* no machine rests at so small a part of its lowest load */
#define LARGE_MACHINE_WATTS 16000 /* few draw more, and a BMC's "unknown" often does */

/* Some BMCs take a new reading only once a minute. */
#define PATIENCE_NS (75 * PJ_SECOND)

static double usual_limit(const struct pj_sieve *sieve)
{
    return 2 * sieve->highest_watts + LEAP_WATTS;
}

bool pj_sieve_is_usual(const struct pj_sieve *sieve, double watts)
{
    if (sieve->has_floor && watts < sieve->lowest_watts / MAX_FALL)
        return false;
    return watts <= usual_limit(sieve);
}

/* For a doubted reading that has come again. */
static bool is_confirmed(const struct pj_sieve *sieve, double watts, uint64_t now_ns)
{
    bool is_first = sieve->highest_watts == 0;
    bool has_lasted = now_ns - sieve->doubted_since_ns >= PATIENCE_NS;

    if (watts > LARGE_MACHINE_WATTS || (!is_first && watts > 4 * usual_limit(sieve)))
        return sieve->has_moved && has_lasted;
    return sieve->has_moved || has_lasted || is_first;
}

void pj_sieve_believe(struct pj_sieve *sieve, double watts)
{
    sieve->lowest_watts = sieve->highest_watts > 0 ? fmin(sieve->lowest_watts, watts) : watts;
    sieve->highest_watts = fmax(sieve->highest_watts, watts);
    sieve->doubted_watts = 0;
}

enum pj_credence pj_sieve_judge(struct pj_sieve *sieve, double watts, uint64_t now_ns)
{
    if (pj_sieve_is_usual(sieve, watts)) {
        pj_sieve_believe(sieve, watts);
        return PJ_READING_USUAL;
    }

    bool has_stayed = watts > sieve->doubted_watts / 2 && watts < sieve->doubted_watts * 2;
    if (has_stayed) {
        sieve->has_moved |= watts != sieve->doubted_watts;
    } else {
        sieve->has_moved = false;
        sieve->doubted_since_ns = now_ns;
    }
    sieve->doubted_watts = watts;
    if (!has_stayed || !is_confirmed(sieve, watts, now_ns))
        return PJ_READING_DOUBTED;

    pj_sieve_believe(sieve, watts);
    return PJ_READING_CONFIRMED;
}
