/* SPDX-License-Identifier: MIT */
/* Make-believe hardware whose ground truth is known, registered with the real perf core. */
#pragma once

#include <linux/perf_event.h>

/* Everything that is counted. Each is a function of which kinds of task have run, and how long. */
enum quantity {
    TIME_NS,
    CYCLES,
    INSTRUCTIONS,
    MISSES,
    BRANCHES,
    PACKAGE_NJ,
    DRAM_NJ,
    BRANCH_MISSES,
    N_QUANTITIES,
};

#define N_KINDS 5

extern int first_atom; /* CPUs from this one on are of a second, slower type */

/* What the tasks on one CPU have done so far. */
u64 truth_of_cpu(int cpu, enum quantity quantity);

/* The same for a count that each kind of task adds to at its own rate for each microsecond. */
u64 truth_at_rates(int cpu, const unsigned int rates_by_kind[N_KINDS]);

/* The same for the die that `cpu` is on. Energy includes the idle floor. */
u64 truth_of_die(int cpu, enum quantity quantity);
u64 truth_of_platform_nj(void);

int die_of(int cpu);
int n_dies(void);
int cpu_of_die(int die);

int core_init(void);
int socket_init(void);

#define LAB_ATTR(variable, file, text)                                                             \
    static struct perf_pmu_events_attr variable = {                                                \
        .attr = __ATTR(file, 0444, perf_event_sysfs_show, NULL), .event_str = (text)}
