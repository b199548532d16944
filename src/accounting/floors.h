/* SPDX-License-Identifier: MIT */
/* The floor of a book for which the options give none. */
#pragma once

#include "accounting/allocation.h"
#include "accounting/learning/floor.h"

/* It is unknown until one has been learned. */
struct pj_idle_power pj_learned_floor(const struct pj_floor *floor);

/* Returns the floor to assume, now that the book has drawn `watts` at this `load`. `watts` is NaN
 * if it is not known. The floor is unknown until there has been a reading. A new lowest power is
 * remembered if the reading `is_sound`, and otherwise counts only for this sweep. */
struct pj_idle_power pj_assume_floor(struct pj_book *book, double watts, double load,
                                     bool is_sound);
