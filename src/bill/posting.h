/* SPDX-License-Identifier: MIT */
/* Prices an entry's charges, and adds them to the lines of those who pay. */
#pragma once

#include "bill/assigner.h"
#include "bill/charges.h"

/* A slice is a part of the time over which an entry's joules are spread. */
struct pj_slice {
    struct pj_span time;
    int64_t before_ns; /* how much of the entry's time comes before the slice */
    int64_t whole_ns;  /* the length of all the entry's time */
};

/* Set the first three fields, and leave the rest zero. */
struct pj_entry_poster {
    struct pj_assigner *assigner;
    const struct pj_tariff *tariff;
    const struct pj_charges *charges;

    bool has_shown; /* --only has let some charge through */
};

/* Adds the slice's share of the charges. The shares of all slices add up to the entry exactly, even
 * if they go to different statements. Returns 0, -EDOM if labels are damaged, or -errno with a
 * text. */
int pj_post(struct pj_entry_poster *poster, struct pj_slice slice, struct pj_error *error);
