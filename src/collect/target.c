/* SPDX-License-Identifier: MIT */
#include "collect/target.h"

#include "base/clock.h"
#include "collect/counters.h"
#include "perf/trial.h"

#include <math.h>
#include <string.h>

#define REST_ID INT64_MAX

int pj_stat_target_open(struct pj_stat_target *target, struct pj_machine *machine,
                        const struct pj_plan *plan)
{
    char name[] = "target";
    struct pj_error why;

    target->machine = machine;
    target->plan = plan;
    target->labels = pj_labels_share(&(struct pj_labels){.of[PJ_LABEL_NAME] = name});
    target->no_labels = pj_labels_share(&(struct pj_labels){0});
    if (!target->labels || !target->no_labels)
        return -ENOMEM;
    if (machine->options->attribution == PJ_BY_CPU_TIME)
        return 0;

    if (pj_counters_try_cpu(machine, &why) < 0) {
        pj_log(machine->log, PJ_WARNING,
               "the rest of the host cannot be counted, so its work is known by CPU time alone: %s",
               why.text);
        return 0;
    }
    target->host = pj_socket_counters_new(machine, plan);
    return target->host ? 0 : -ENOMEM;
}

int pj_stat_target_attach(struct pj_stat_target *target, pid_t pid, bool from_exec,
                          struct pj_error *error)
{
    struct pj_error why;

    pj_process_free(PJ_TAKE(target->process));
    target->pid = pid;

    int err =
        pj_process_open(target->plan, pid, from_exec, &target->machine->files, &target->process);
    if (err == 0)
        return 0;
    if (err == -ESRCH)
        return PJ_FAIL(error, err, "process %d is not running", pid);

    pj_trial_explain(err, &why);
    return PJ_FAIL(error, err, "cannot count process %d: %s", pid, why.text);
}

static void close_target(void *self)
{
    struct pj_stat_target *target = self;

    pj_process_free(target->process);
    pj_socket_counters_free(target->host);
    pj_labels_unref(target->labels);
    pj_labels_unref(target->no_labels);
}

static void read_target(void *self)
{
    struct pj_stat_target *target = self;

    memset(target->counts, 0, sizeof target->counts);
    if (target->process)
        pj_process_read(target->process, &target->counts[PJ_TIME_SLOT],
                        &target->counts[PJ_SLOT_OF(0)]);
    if (target->host)
        pj_socket_counters_read(target->host, false);
}

static struct pj_count *add_sample(struct pj_snapshot *snapshot, uint64_t id,
                                   struct pj_labels *labels)
{
    struct pj_sample *sample = pj_samples_add(&snapshot->cgroups, id, labels);

    return sample ? pj_snapshot_add_counts(snapshot, sample, pj_snapshot_counts_each(snapshot))
                  : NULL;
}

static double counted_by_target(const struct pj_snapshot *snapshot, size_t socket, size_t slot)
{
    struct pj_shape shape = pj_setup_shape(snapshot->setup);
    double sum = 0;

    for (size_t i = 0; i < snapshot->cgroups.count; i++) {
        const struct pj_sample *sample = &snapshot->cgroups.items[i];
        size_t first = sample->counts + pj_setup_socket_offset(snapshot->setup, socket) + slot;

        if (sample->counts == PJ_NO_COUNTS || sample->id == REST_ID)
            continue;
        for (size_t type = 0; type < shape.n_types; type++)
            sum += pj_count_estimate(&snapshot->counts[first + type * shape.n_slots]);
    }
    return sum;
}

static void add_rest(const struct pj_stat_target *target, struct pj_snapshot *snapshot)
{
    struct pj_count *counts = add_sample(snapshot, REST_ID, target->no_labels);

    for (size_t socket = 0; counts && socket < snapshot->n_sockets; socket++) {
        struct pj_count *row = &counts[pj_setup_socket_offset(snapshot->setup, socket)];
        uint64_t busy_ns = snapshot->sockets[socket].busy_ns;

        for (size_t slot = 0; slot < pj_setup_shape(snapshot->setup).n_slots; slot++) {
            struct pj_count all = {pj_seconds(busy_ns), busy_ns, busy_ns, 0};

            if (slot != PJ_TIME_SLOT)
                all = pj_socket_counters_take(target->host, socket, slot - PJ_SLOT_OF(0));
            pj_count_add(
                &row[slot],
                fmax(0, pj_count_estimate(&all) - counted_by_target(snapshot, socket, slot)),
                busy_ns, all.running_ns > 0 ? busy_ns : 0);
        }
    }
}

static void fill(void *self, struct pj_snapshot *snapshot)
{
    const struct pj_stat_target *target = self;

    /* A cgroup's own labels could hold its counts back: while its name is looked up, or for good if
     * it is a pause container. */
    for (size_t i = 0; i < snapshot->cgroups.count; i++) {
        struct pj_sample *sample = &snapshot->cgroups.items[i];

        pj_labels_unref(sample->labels);
        sample->labels = pj_labels_ref(target->labels);
        sample->is_pending = false;
    }
    if (target->process) {
        struct pj_count *counts = add_sample(snapshot, PJ_TARGET_ID, target->labels);

        if (counts)
            pj_snapshot_spread(snapshot, target->counts, counts);
    }
    if (target->host)
        add_rest(target, snapshot);
}

const struct pj_collector_ops pj_stat_target_ops = {
    .read = read_target, .fill = fill, .close = close_target};
