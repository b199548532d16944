/* SPDX-License-Identifier: MIT */
#include "collect/counting.h"

#include "base/clock.h"
#include "collect/counters.h"
#include "collect/metrics.h"

#include <string.h>
#include <sys/param.h>

struct pj_counting *pj_counting_reserve(const struct pj_machine *machine,
                                        struct pj_tracked_cgroup *cgroup)
{
    size_t n_counts = pj_setup_socket_offset(&machine->setup, machine->topology->n_sockets);
    struct pj_counting *old = cgroup->counting;

    if (old && old->n_counts == n_counts)
        return old;

    size_t counts_size = n_counts * sizeof(struct pj_count);
    size_t operands_size = machine->options->metrics ? sizeof(struct pj_operands) : 0;
    size_t stays_size =
        machine->options->report_contention ? machine->setup.n_cpus * sizeof(uint64_t) : 0;
    size_t size = counts_size + operands_size + stays_size;

    struct pj_counting *counting = calloc(1, sizeof *counting + size);
    if (!counting)
        return NULL;

    if (old)
        memcpy(counting, old, sizeof *old + old->n_counts * sizeof(struct pj_count));
    free(old);

    char *behind = (char *)counting->counts + counts_size;
    counting->n_counts = n_counts;
    counting->size = size;
    counting->operands = operands_size ? (void *)behind : NULL;
    counting->stays_ns = stays_size ? (void *)(behind + operands_size) : NULL;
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
        if (counting->operands)
            pj_metrics_credit(counting->operands, spec, delta);
        if (counting->stays_ns && spec->keeps_time)
            counting->stays_ns[cpu] += delta->enabled_ns;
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

    /* Without memory, only the metrics or the contention are short of this cgroup's part. */
    if (counting->operands)
        pj_snapshot_add_operands(snapshot, sample, counting->operands);
    for (size_t cpu = 0; cpu < snapshot->n_cpus; cpu++) {
        if (counting->stays_ns[cpu] > 0)
            pj_snapshot_add_stay(snapshot, sample, (struct pj_stay){cpu, counting->stays_ns[cpu]});
    }
}

void pj_counting_empty(struct pj_tracked_cgroup *cgroup)
{
    struct pj_counting *counting = cgroup->counting;

    if (!cgroup->ran)
        return;
    memset(counting->counts, 0, counting->size);
    counting->unplaced_ns = 0;
    counting->has_events = cgroup->ran = false;
}
