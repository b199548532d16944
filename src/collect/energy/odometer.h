/* SPDX-License-Identifier: MIT */
/* Turns a sensor's readings into energy used. It handles wraps and resets, and drops readings that
 * would mean an impossible power, or a wild one. Pure: the caller gives the time. */
#pragma once

#include "collect/energy/sieve.h"

#include <stdbool.h>
#include <stdint.h>

struct pj_odometer {
    uint64_t range_uj;   /* how far the counter steps back when it wraps; 0 if not known */
    bool unbounded;      /* it does not count from 0 to its range, and may not wrap at all */
    uint64_t average_ns; /* for readings of power: the time that each is the mean of, if known */
    double max_watts;    /* more than this is not believed */
    struct pj_sieve sieve;

    bool started, has_suspect;
    bool is_suspect_possible; /* it is within `max_watts` */
    uint64_t last_uj, read_ns, moved_ns;
    uint64_t suspect_uj, suspect_ns;
    double measured_uj, measured_ns; /* so far, for its mean power */
};

enum pj_step {
    PJ_STEP_MEASURED, /* `used_uj` is all the energy since the last measured step */
    PJ_STEP_RESUMED,  /* a first reading, or one after a reset: what came before is unknown */
    PJ_STEP_LATE,     /* it came too late to cover its time: `used_uj` is only a part */
    PJ_STEP_DROPPED,  /* not believed; the next reading may cover its time */
};

/* Takes a counter's reading. */
enum pj_step pj_odometer_step(struct pj_odometer *odometer, uint64_t reading_uj, uint64_t now_ns,
                              uint64_t *used_uj);

/* Takes a reading of power, as the mean since the one before. */
enum pj_step pj_odometer_integrate(struct pj_odometer *odometer, uint64_t reading_uw,
                                   uint64_t now_ns, uint64_t *used_uj);

/* How often the counter must be read so that no wrap is missed, or UINT64_MAX. */
uint64_t pj_odometer_period_ns(const struct pj_odometer *odometer);
