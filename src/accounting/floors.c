/* SPDX-License-Identifier: MIT */
#include "accounting/floors.h"

/* Power that differs by this factor, at loads this close, cannot both be true. */
#define WILD_FACTOR 2
#define NEAR_LOAD 0.1

struct pj_idle_power pj_learned_floor(const struct pj_floor *floor)
{
    if (!floor->known)
        return (struct pj_idle_power){0};
    return (struct pj_idle_power){PJ_FLOOR_LEARNED, floor->watts};
}

/* The lowest power is kept for good, so one false reading must not set it. A sudden drop counts
 * only once the next reading has it too, and the very first reading is dropped if the second is far
 * higher at about the same load. */
static void remember(struct pj_lowest *lowest, double watts, double load)
{
    bool is_sudden = watts * WILD_FACTOR < lowest->watts;
    bool is_belied = watts > WILD_FACTOR * lowest->watts && load < lowest->load + NEAR_LOAD;
    bool is_first = lowest->watts == 0;

    if (lowest->is_from_one && is_belied)
        lowest->watts = 0;
    if (!is_sudden || lowest->has_dropped)
        pj_lowest_note(lowest, watts, load);
    lowest->has_dropped = is_sudden;
    lowest->is_from_one = is_first;
}

struct pj_idle_power pj_assume_floor(struct pj_book *book, double watts, double load, bool is_sound)
{
    if (is_sound && watts > 0)
        remember(&book->lowest, watts, load);

    struct pj_lowest lowest = book->lowest;
    pj_lowest_note(&lowest, watts, load);
    if (lowest.watts == 0)
        return (struct pj_idle_power){0};
    return (struct pj_idle_power){PJ_FLOOR_ASSUMED, pj_curve_floor_w(lowest, book->domain)};
}
