/* SPDX-License-Identifier: MIT */
/* Adds up one GPU's readings until the next sweep. Pure. */
#pragma once

#include "base/clock.h"
#include "collect/accelerator/vendor.h"
#include "collect/energy/odometer.h"

#define PJ_GPU_SILENCE_NS (5 * PJ_SECOND) /* several polls */

struct pj_gpu_device {
    char address[PJ_ADDRESS_SIZE], name[sizeof((struct pj_gpu){0}).name];
    const struct pj_vendor *vendor;
    bool is_away;        /* its latest reading failed, or its vendor no longer lists it */
    const char *trouble; /* why, if that is known */
    struct pj_fault fault, hidden;

    struct pj_odometer odometer;
    bool reads_power;
    double lowest_w;
    bool is_unexplained; /* in its latest reading it did much more than its known users did */
    uint64_t holders;    /* a digest of those that it had then */

    /* Since the last sweep. */
    struct pj_energy_sample energy;
    struct pj_device_sample state;
    double busy_s, busy_known_s;
    struct pj_gpu_user {
        char *path; /* of a cgroup; NULL for processes that were not traced */
        double busy_s, held_s;
        uint64_t held_until_ns;
    } * users;
    size_t n_users, capacity;
};

/* Returns whether the reading was dropped, as one that cannot be true or that came too late. */
bool pj_gpu_device_add(struct pj_gpu_device *device, const struct pj_gpu *gpu);

/* Before a sweep. The time in which it was busy for no known process becomes an untraced user's. */
void pj_gpu_device_add_unexplained(struct pj_gpu_device *device);

/* After a sweep. */
void pj_gpu_device_empty(struct pj_gpu_device *device);
