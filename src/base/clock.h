/* SPDX-License-Identifier: MIT */
/* CLOCK_MONOTONIC time, in nanoseconds. */
#pragma once

#include <stdint.h>
#include <time.h>

#define PJ_MILLISECOND UINT64_C(1000000)
#define PJ_SECOND UINT64_C(1000000000)
#define PJ_SECOND_NS ((int64_t)PJ_SECOND) /* for times that are signed */

#define PJ_HOUR_S 3600
#define PJ_DAY_S 86400

static inline uint64_t pj_now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * PJ_SECOND + (uint64_t)now.tv_nsec;
}

/* The time left, or 0 once the deadline has passed. */
static inline uint64_t pj_ns_until(uint64_t deadline_ns)
{
    uint64_t now_ns = pj_now_ns();

    return deadline_ns > now_ns ? deadline_ns - now_ns : 0;
}

/* Since the Unix epoch. Only for labelling a moment: it can be stepped. */
static inline uint64_t pj_wall_clock_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * PJ_SECOND + (uint64_t)now.tv_nsec;
}

static inline struct timespec pj_timespec(uint64_t ns)
{
    return (struct timespec){.tv_sec = (time_t)(ns / PJ_SECOND), .tv_nsec = (long)(ns % PJ_SECOND)};
}

static inline double pj_seconds(uint64_t ns)
{
    return (double)ns / 1e9;
}

/* Returns early if a signal arrives. */
static inline void pj_sleep_ns(uint64_t ns)
{
    struct timespec duration = pj_timespec(ns);

    nanosleep(&duration, NULL);
}

/* Doubles a pause, within bounds. */
static inline uint64_t pj_back_off_ns(uint64_t pause_ns, uint64_t min_ns, uint64_t max_ns)
{
    if (2 * pause_ns < min_ns)
        return min_ns;
    return 2 * pause_ns > max_ns ? max_ns : 2 * pause_ns;
}
