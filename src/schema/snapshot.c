/* SPDX-License-Identifier: MIT */
#include "schema/snapshot.h"

#include "base/array.h"
#include "base/index.h"

#include <stdlib.h>
#include <string.h>

void pj_samples_empty(struct pj_samples *samples)
{
    while (samples->count > 0)
        pj_labels_unref(samples->items[--samples->count].labels);
}

void pj_snapshot_reset(struct pj_snapshot *snapshot)
{
    pj_samples_empty(&snapshot->cgroups);
    pj_samples_empty(&snapshot->processes);
    snapshot->n_energy = snapshot->n_counts = snapshot->n_devices = snapshot->n_uses = 0;
    snapshot->n_operands = snapshot->n_cpus = snapshot->n_stays = 0;
    snapshot->has_contention = false;
    snapshot->health = (struct pj_health){0};
}

void pj_snapshot_clear(struct pj_snapshot *snapshot)
{
    pj_snapshot_reset(snapshot);
    free(snapshot->sockets);
    free(snapshot->energy);
    free(snapshot->uses);
    free(snapshot->cgroups.items);
    free(snapshot->processes.items);
    free(snapshot->counts);
    free(snapshot->operands);
    free(snapshot->cpus);
    free(snapshot->stays);
    *snapshot = (struct pj_snapshot){0};
}

struct pj_sample *pj_samples_add(struct pj_samples *samples, uint64_t id, struct pj_labels *labels)
{
    if (PJ_RESERVE(samples->items, samples->capacity, samples->count + 1) < 0)
        return NULL;

    struct pj_sample *sample = &samples->items[samples->count++];
    sample->id = id;
    sample->labels = pj_labels_ref(labels);
    sample->counts = sample->operands = PJ_NO_COUNTS;
    sample->n_stays = 0;
    sample->is_pending = sample->is_incomplete = sample->is_gone = false;
    sample->usage.known = 0;
    return sample;
}

struct pj_energy_sample *pj_snapshot_add_energy(struct pj_snapshot *snapshot,
                                                enum pj_domain_id domain, size_t index)
{
    if (PJ_RESERVE(snapshot->energy, snapshot->energy_capacity, snapshot->n_energy + 1) < 0)
        return NULL;

    snapshot->energy[snapshot->n_energy] =
        (struct pj_energy_sample){.domain = domain, .index = index};
    return &snapshot->energy[snapshot->n_energy++];
}

struct pj_use *pj_snapshot_add_use(struct pj_snapshot *snapshot, size_t device, uint64_t id)
{
    if (PJ_RESERVE(snapshot->uses, snapshot->uses_capacity, snapshot->n_uses + 1) < 0)
        return NULL;

    snapshot->uses[snapshot->n_uses] = (struct pj_use){.device = device, .id = id};
    return &snapshot->uses[snapshot->n_uses++];
}

static int compare_id(const void *id, const void *sample)
{
    return PJ_COMPARE(*(const uint64_t *)id, ((const struct pj_sample *)sample)->id);
}

struct pj_sample *pj_samples_find(const struct pj_samples *samples, uint64_t id)
{
    if (samples->count == 0)
        return NULL;
    return bsearch(&id, samples->items, samples->count, sizeof *samples->items, compare_id);
}

struct pj_count *pj_snapshot_add_counts(struct pj_snapshot *snapshot, struct pj_sample *sample,
                                        size_t count)
{
    if (PJ_RESERVE(snapshot->counts, snapshot->counts_capacity, snapshot->n_counts + count) < 0) {
        sample->is_incomplete = true;
        return NULL;
    }
    sample->counts = snapshot->n_counts;
    snapshot->n_counts += count;
    return memset(&snapshot->counts[sample->counts], 0, count * sizeof *snapshot->counts);
}

int pj_snapshot_add_operands(struct pj_snapshot *snapshot, struct pj_sample *sample,
                             const struct pj_operands *operands)
{
    if (PJ_RESERVE(snapshot->operands, snapshot->operands_capacity, snapshot->n_operands + 1) < 0)
        return -ENOMEM;

    sample->operands = snapshot->n_operands++;
    snapshot->operands[sample->operands] = *operands;
    return 0;
}

int pj_snapshot_add_stay(struct pj_snapshot *snapshot, struct pj_sample *sample,
                         struct pj_stay stay)
{
    if (PJ_RESERVE(snapshot->stays, snapshot->stays_capacity, snapshot->n_stays + 1) < 0)
        return -ENOMEM;

    if (sample->n_stays == 0)
        sample->first_stay = snapshot->n_stays;
    snapshot->stays[snapshot->n_stays++] = stay;
    sample->n_stays++;
    return 0;
}

double pj_sample_cpu_seconds(const struct pj_snapshot *snapshot, const struct pj_sample *sample)
{
    size_t n_slots = pj_setup_shape(snapshot->setup).n_slots;
    size_t end = pj_snapshot_counts_each(snapshot);
    double seconds = 0;

    if (sample->counts == PJ_NO_COUNTS)
        return 0;
    for (size_t i = pj_setup_socket_offset(snapshot->setup, 0); i < end; i += n_slots)
        seconds += snapshot->counts[sample->counts + i + PJ_TIME_SLOT].value;
    return seconds;
}

void pj_snapshot_spread(const struct pj_snapshot *snapshot, const struct pj_count *row,
                        struct pj_count *counts)
{
    uint64_t busy_ns = 0;

    for (size_t socket = 0; socket < snapshot->n_sockets; socket++)
        busy_ns += snapshot->sockets[socket].busy_ns;

    for (size_t socket = 0; socket < snapshot->n_sockets; socket++) {
        struct pj_count *own = &counts[pj_setup_socket_offset(snapshot->setup, socket)];
        double part = socket == 0 ? 1 : 0; /* if no socket was busy */

        if (busy_ns > 0)
            part = (double)snapshot->sockets[socket].busy_ns / (double)busy_ns;
        for (size_t slot = 0; slot < pj_setup_shape(snapshot->setup).n_slots; slot++) {
            const struct pj_count *all = &row[slot];

            pj_count_merge(&own[slot],
                           &(struct pj_count){all->value * part,
                                              (uint64_t)((double)all->enabled_ns * part),
                                              (uint64_t)((double)all->running_ns * part),
                                              (uint64_t)((double)all->blind_ns * part)});
        }
    }
}
