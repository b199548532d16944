/* SPDX-License-Identifier: MIT */
#include "collect/counting.h"

#include "base/clock.h"
#include "collect/counters.h"

#include <string.h>
#include <sys/param.h>

struct pj_counting *pj_counting_reserve(const struct pj_machine *machine,
                                        struct pj_tracked_cgroup *cgroup)
{
    size_t n_counts = pj_setup_socket_offset(&machine->setup, machine->topology->n_sockets);
    struct pj_counting *old = cgroup->counting;

    if (old && old->n_counts == n_counts)
        return old;

    struct pj_counting *counting = calloc(1, sizeof *counting + n_counts * sizeof(struct pj_count));
    if (!counting)
        return NULL;

    if (old)
        memcpy(counting, old, sizeof *old + old->n_counts * sizeof(struct pj_count));
    free(old);
    counting->n_counts = n_counts;
    return cgroup->counting = counting;
}

bool pj_counting_is_active(const struct pj_tracked_cgroup *cgroup)
{
    const struct pj_counting *counting = cgroup->counting;

    return counting && counting->counted && pj_counted_is_active(counting->counted);
}

void pj_counting_subtract_from_outer(const struct pj_tracked_cgroup *cgroup, uint64_t time_ns)
{
    for (const struct pj_tracked_cgroup *outer = cgroup->outer; outer; outer = outer->outer) {
        struct pj_counting *counting = outer->counting;

        if (counting)
            counting->remainder.pending_ns -= (int64_t)time_ns;
    }
}

void pj_counting_credit(const struct pj_machine *machine, struct pj_tracked_cgroup *cgroup, int cpu,
                        const struct pj_group_spec *spec, const struct pj_delta *delta)
{
    size_t n_slots = pj_setup_shape(&machine->setup).n_slots;

    struct pj_counting *counting = pj_counting_reserve(machine, cgroup);
    if (!counting)
        return;

    if (cpu == PJ_UNKNOWN_CPU) {
        counting->unplaced_ns += delta->enabled_ns;
    } else {
        size_t socket =
            pj_setup_socket_offset(&machine->setup, machine->topology->cpus[cpu].socket);

        pj_counters_credit(&counting->counts[socket + spec->layout * n_slots], spec, delta);
        if (machine->setup.n_cpu_rows > 0)
            pj_counters_credit(&counting->counts[(size_t)cpu * n_slots], spec, delta);
        counting->has_events = true;
    }
    cgroup->ran = cgroup->ever_ran = true;

    if (spec->keeps_time) {
        counting->remainder.pending_ns -= cgroup->is_new ? (int64_t)delta->enabled_ns : 0;
        pj_counting_subtract_from_outer(cgroup, delta->enabled_ns);
    }
}

/* Its events are unknown, unless this is only the first moments of work that was then counted. */
static void add_unplaced(const struct pj_counting *counting, const struct pj_snapshot *snapshot,
                         struct pj_count *counts)
{
    uint64_t time_ns = counting->unplaced_ns;
    struct pj_count row[PJ_MAX_SLOTS] = {0};

    pj_count_add(&row[PJ_TIME_SLOT], pj_seconds(time_ns), time_ns, time_ns);
    for (size_t event = 0; !counting->has_events && event < snapshot->setup->events.count; event++)
        pj_count_add(&row[PJ_SLOT_OF(event)], 0, time_ns, 0);
    pj_snapshot_spread(snapshot, row, counts);
}

void pj_counting_fill(const struct pj_tracked_cgroup *cgroup, struct pj_snapshot *snapshot,
                      struct pj_sample *sample)
{
    const struct pj_counting *counting = cgroup->counting;
    size_t n_counts = pj_snapshot_counts_each(snapshot);

    struct pj_count *counts =
        cgroup->ran ? pj_snapshot_add_counts(snapshot, sample, n_counts) : NULL;
    if (!counts)
        return;
    memcpy(counts, counting->counts, MIN(n_counts, counting->n_counts) * sizeof *counts);
    if (counting->unplaced_ns > 0)
        add_unplaced(counting, snapshot, counts);
}

void pj_counting_empty(struct pj_tracked_cgroup *cgroup)
{
    struct pj_counting *counting = cgroup->counting;

    if (!cgroup->ran)
        return;
    memset(counting->counts, 0, counting->n_counts * sizeof *counting->counts);
    counting->unplaced_ns = 0;
    counting->has_events = cgroup->ran = false;
}
