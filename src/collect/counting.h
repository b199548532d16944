/* SPDX-License-Identifier: MIT */
/* One tracked cgroup's counts, from one sweep to the next. */
#pragma once

#include "collect/cpu/engine.h"
#include "collect/machine.h"
#include "collect/usage.h"
#include "track/tracked.h"

/* The collector's part of a tracked cgroup. */
struct pj_counting {
    struct pj_counted *counted; /* NULL once it has ended, or if it is not selected */
    struct pj_memory_cache memory;
    struct pj_usage last_usage;

    /* What its own file has shown, less what has been credited at or below it: see remainder.h. */
    struct pj_remainder {
        bool has_baseline;
        uint64_t usage_ns;
        int64_t pending_ns;
    } remainder;

    uint64_t unplaced_ns; /* in this sweep, on CPUs that are not known */
    bool has_events;      /* some of its work in this sweep has been counted */
    size_t n_counts;

    /* Of this sweep. The first two lie behind the counts, and are NULL unless an option needs them.
     */
    struct pj_operands *operands;
    uint64_t *stays_ns;       /* for each CPU */
    size_t size;              /* of all three */
    struct pj_count counts[]; /* laid out as in a snapshot */
};

/* Makes room for the counts of every socket that is known. Returns NULL without memory. */
struct pj_counting *pj_counting_reserve(const struct pj_machine *machine,
                                        struct pj_tracked_cgroup *cgroup);

/* Whether the engine is counting it. */
bool pj_counting_is_active(const struct pj_tracked_cgroup *cgroup);

/* Of work on PJ_UNKNOWN_CPU, only the time counts. */
void pj_counting_credit(const struct pj_machine *machine, struct pj_tracked_cgroup *cgroup, int cpu,
                        const struct pj_group_spec *spec, const struct pj_delta *delta);

/* Time that one cgroup gets is not left for those around it. Crediting it calls this. */
void pj_counting_subtract_from_outer(const struct pj_tracked_cgroup *cgroup, uint64_t time_ns);

/* Gives the cgroup's sample its counts, if it has run. */
void pj_counting_fill(const struct pj_tracked_cgroup *cgroup, struct pj_snapshot *snapshot,
                      struct pj_sample *sample);

/* After a sweep. */
void pj_counting_empty(struct pj_tracked_cgroup *cgroup);
