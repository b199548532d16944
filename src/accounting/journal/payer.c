/* SPDX-License-Identifier: MIT */
#include "accounting/journal/payer.h"

#include "base/cleanup.h"

#include <argz.h>

/* While the ledger cannot be written, postings take at most 16 MB and moves 5 MB. Each payer takes
 * about 300 bytes more. */
#define MAX_POSTINGS 200000
#define MAX_MOVES 50000
#define MAX_PROVISIONAL 4096

/* A workload goes by its series, whose name no other has. */
static struct pj_payer *make_payer(const struct pj_options *options, const struct pj_labels *labels,
                                   const struct pj_subject *workload)
{
    size_t max_length = (size_t)options->max_name_length, size = 0;
    PJ_AUTO_FREE char *texts = NULL;
    struct pj_assignment found;

    if (argz_add(&texts, &size,
                 workload ? workload->name : pj_selectable_of(labels, max_length).series) != 0)
        return NULL;
    for (enum pj_key key = PJ_KEY_WORKLOAD + 1; key < PJ_N_BUILT_IN_KEYS; key++) {
        pj_key_value(pj_key_names[key], labels, found.value);
        if (argz_add(&texts, &size, found.value) != 0)
            return NULL;
    }
    for (size_t i = 0; i < options->groupings.count; i++) {
        const struct pj_grouping *grouping = &options->groupings.items[i];

        pj_grouping_assign(grouping, labels, max_length, &found);
        if (argz_add(&texts, &size, grouping->name) != 0 ||
            argz_add(&texts, &size, found.value) != 0)
            return NULL;
    }
    return pj_payer_new(texts, size);
}

static int64_t requested_us(const struct pj_labels *labels, int64_t lived_us)
{
    return lived_us * labels->request_millicpus / 1000;
}

/* Without room, what was provisional stays where it is. */
static void move_provisional(struct pj_paying_cgroup *cgroup, struct pj_open_batch *open,
                             struct pj_payer *to, const struct pj_labels *labels)
{
    struct pj_batch *batch = &open->batch;
    size_t need = batch->n_moves + cgroup->n_provisional;

    if (cgroup->epoch != open->epoch || need > MAX_MOVES ||
        PJ_RESERVE(batch->moves, batch->moves_capacity, need) < 0)
        cgroup->n_provisional = 0;

    for (size_t i = 0; i < cgroup->n_provisional; i++) {
        struct pj_provisional *was = &cgroup->provisional[i];
        struct pj_move *move = &batch->moves[batch->n_moves++];

        move->from = (struct pj_posting){pj_payer_ref(cgroup->payer), was->serial, was->amounts};
        move->to = pj_payer_ref(to);
        move->requested_us = requested_us(labels, was->lived_us);
        was->amounts.requested_us = move->requested_us;
    }
}

/* In a pod that is known, a container's own name decides no one's bill, and may never come. */
bool pj_payer_is_provisional(const struct pj_sample *sample)
{
    unsigned harmless = pj_labels_in_kubernetes(sample->labels) ? PJ_AWAITS_CONTAINER : 0;

    return sample->is_pending || (sample->labels->awaited & ~harmless);
}

void pj_payer_follow(struct pj_paying_cgroup *cgroup, struct pj_open_batch *open,
                     const struct pj_allocation *allocation, size_t index)
{
    const struct pj_sample *sample = &allocation->snapshot->cgroups.items[index];
    const struct pj_names *names = &allocation->names[index];
    bool has_new_name = cgroup->has_series != names->is_settled && !sample->is_gone;

    if (cgroup->labels != sample->labels || has_new_name) {
        struct pj_payer *payer =
            make_payer(allocation->options, sample->labels, names->subjects[PJ_SCOPE_WORKLOAD]);
        if (!payer)
            return;

        move_provisional(cgroup, open, payer, sample->labels);
        pj_payer_unref(cgroup->payer);
        pj_labels_unref(cgroup->labels);
        cgroup->payer = payer;
        cgroup->labels = pj_labels_ref(sample->labels);
        cgroup->has_series = names->is_settled;
        cgroup->had_series |= names->is_settled;
    }
    if (!pj_payer_is_provisional(sample))
        cgroup->n_provisional = 0;
}

/* Sweeps that wait for the disk add to one posting for each cgroup and entry. NULL without room. */
static struct pj_posting *find_posting(struct pj_paying_cgroup *cgroup, struct pj_open_batch *open,
                                       int64_t serial)
{
    struct pj_batch *batch = &open->batch;

    if (cgroup->batch_serial == open->serial && cgroup->latest < batch->n_postings) {
        struct pj_posting *latest = &batch->postings[cgroup->latest];

        if (latest->payer == cgroup->payer && latest->serial == serial)
            return latest;
    }
    if (batch->n_postings == MAX_POSTINGS ||
        PJ_RESERVE(batch->postings, batch->postings_capacity, batch->n_postings + 1) < 0) {
        open->is_full = true;
        return NULL;
    }

    cgroup->batch_serial = open->serial;
    cgroup->latest = batch->n_postings++;
    batch->postings[cgroup->latest] =
        (struct pj_posting){.payer = pj_payer_ref(cgroup->payer), .serial = serial};
    return &batch->postings[cgroup->latest];
}

/* NULL without room. What is posted then stays where it is. */
static struct pj_provisional *find_provisional(struct pj_paying_cgroup *cgroup, uint64_t epoch,
                                               int64_t serial)
{
    if (cgroup->epoch != epoch)
        cgroup->n_provisional = 0;
    cgroup->epoch = epoch;

    size_t count = cgroup->n_provisional;
    if (count > 0 && cgroup->provisional[count - 1].serial == serial)
        return &cgroup->provisional[count - 1];
    if (count == MAX_PROVISIONAL ||
        PJ_RESERVE(cgroup->provisional, cgroup->provisional_capacity, count + 1) < 0)
        return NULL;

    cgroup->provisional[cgroup->n_provisional++] = (struct pj_provisional){.serial = serial};
    return &cgroup->provisional[count];
}

bool pj_payer_post(struct pj_paying_cgroup *cgroup, struct pj_open_batch *open,
                   const struct pj_sample *sample, int64_t serial, int64_t lived_us,
                   struct pj_amounts amounts)
{
    struct pj_posting *posting = cgroup->payer ? find_posting(cgroup, open, serial) : NULL;
    if (!posting)
        return false;

    amounts.requested_us = requested_us(sample->labels, lived_us);
    pj_amounts_add(&posting->amounts, &amounts);
    if (!pj_payer_is_provisional(sample))
        return true;

    struct pj_provisional *provisional = find_provisional(cgroup, open->epoch, serial);
    if (provisional) {
        provisional->lived_us += lived_us;
        pj_amounts_add(&provisional->amounts, &amounts);
    }
    return true;
}

void pj_payer_drop(void *open, void *item)
{
    struct pj_paying_cgroup *cgroup = item;

    if (!cgroup->had_series)
        move_provisional(cgroup, open, NULL, cgroup->labels);
    pj_payer_unref(cgroup->payer);
    pj_labels_unref(cgroup->labels);
    free(cgroup->provisional);
}
