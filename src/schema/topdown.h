/* SPDX-License-Identifier: MIT */
/* Top-down analysis, level 1: what becomes of a core's slots, which are its chances to start an
 * operation. Each design of core has its own events for that, and its own formula. */
#pragma once

#include "schema/metrics.h"

enum pj_topdown_part {
    PJ_FRONTEND,
    PJ_BACKEND,
    PJ_SPECULATION,
    PJ_RETIRING,
    PJ_SMT, /* only AMD tells it apart */
    PJ_N_TOPDOWN_PARTS,
};

extern const char *const pj_topdown_part_names[PJ_N_TOPDOWN_PARTS];

struct pj_topdown {
    const char *name; /* recordings have it, so it never changes */
    const char *pattern;
    void (*formula)(const struct pj_topdown *topdown, const double *counts, double *parts);

    /* Raw codes, up to a 0. The first two count whenever anything runs. */
    uint64_t events[PJ_MAX_TOPDOWN_EVENTS];
    const char *listed_event; /* the PMU has the events only if sysfs lists this; or NULL */
    bool is_led_by_slots;

    /* The formula's constants. */
    double width;                         /* slots in a cycle */
    double frontend_flush, backend_flush; /* what one flush adds to each stall */
    double false_stalls;                  /* in each cycle */
};

/* Each returns NULL if there is none. */
const struct pj_topdown *pj_topdown_for_cpu(const char *cpu_model);
const struct pj_topdown *pj_topdown_find(const char *name);

/* Turns the counts of its events into shares of the slots, from 0 to 1. All are NaN if `topdown` is
 * NULL, or if the counts cannot be right. */
void pj_topdown_divide(const struct pj_topdown *topdown, const double *counts,
                       double parts[PJ_N_TOPDOWN_PARTS]);
