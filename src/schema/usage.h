/* SPDX-License-Identifier: MIT */
/* What a cgroup's controllers say it used: memory, I/O, pressure and throttling. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The first is a level. The others are counters, of which a snapshot has the increase. */
enum pj_figure {
    PJ_MEMORY_BYTES, /* without inactive file cache, as `docker stats` and the kubelet show it */
    PJ_READ_BYTES,
    PJ_WRITE_BYTES,
    PJ_READS,
    PJ_WRITES,
    PJ_CPU_SOME_US,
    PJ_CPU_FULL_US,
    PJ_MEMORY_SOME_US,
    PJ_MEMORY_FULL_US,
    PJ_IO_SOME_US,
    PJ_IO_FULL_US,
    PJ_PERIODS,
    PJ_THROTTLED_PERIODS,
    PJ_THROTTLED_US,       /* by quotas on it or inside it, summed over CPUs */
    PJ_OUTER_THROTTLED_US, /* by those of the cgroups around it */
    PJ_N_FIGURES,
};

struct pj_usage {
    uint32_t known; /* a bit for each figure; an absent controller leaves its own unknown */
    uint64_t figures[PJ_N_FIGURES];
};

static inline bool pj_usage_has(const struct pj_usage *usage, enum pj_figure figure)
{
    return usage->known >> figure & 1;
}

static inline void pj_usage_set(struct pj_usage *usage, enum pj_figure figure, uint64_t value)
{
    usage->figures[figure] = value;
    usage->known |= 1U << figure;
}
