/* SPDX-License-Identifier: MIT */
#include "output/evidence.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A hindrance matters if it is a tenth of the time that the workload wanted. One that hardly runs
 * always waits about as long as it works, so it must also be a fiftieth of one CPU. */
#define MIN_SHARE_OF_DEMAND 0.1
#define MIN_SHARE_OF_CPU 0.02

const char *const pj_hindrance_names[PJ_N_HINDRANCES] = {
    "none", "throttled", "neighbours", "itself", "steal", "memory", "io",
};

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct pj_suspect *)a)->name, ((const struct pj_suspect *)b)->name);
}

static int blame(struct pj_evidence *evidence, const char *name, double blame_s)
{
    struct pj_suspect key = {.blame_s = blame_s};

    if (blame_s <= 0)
        return 0;
    pj_format(key.name, sizeof key.name, "%s", name);
    evidence->index.compare = compare_names;

    struct pj_suspect *known = pj_index_find(&evidence->index, &key);
    if (known) {
        known->blame_s += blame_s;
        return 0;
    }

    PJ_AUTO_FREE struct pj_suspect *suspect = malloc(sizeof *suspect);
    if (!suspect ||
        PJ_RESERVE(evidence->suspects, evidence->suspects_capacity, evidence->n_suspects + 1) < 0)
        return -ENOMEM;

    *suspect = key;
    if (pj_index_add(&evidence->index, suspect) < 0)
        return -ENOMEM;
    evidence->suspects[evidence->n_suspects++] = PJ_TAKE(suspect);
    return 0;
}

static void add_loss(struct pj_evidence *evidence, enum pj_hindrance hindrance, double lost_s)
{
    evidence->lost_s[hindrance] += lost_s;
    evidence->is_known[hindrance] = true;
}

static void add_stall(struct pj_evidence *evidence, enum pj_hindrance hindrance,
                      const struct pj_usage *usage, enum pj_figure figure, double breadth)
{
    if (pj_usage_has(usage, figure))
        add_loss(evidence, hindrance, breadth * (double)usage->figures[figure] / 1e6);
}

static void add_cgroup(struct pj_evidence *evidence, const struct pj_snapshot *snapshot,
                       const struct pj_sample *sample, const struct pj_wait *wait)
{
    evidence->ran_s += fmax(pj_sample_cpu_seconds(snapshot, sample) - wait->stolen_s, 0);
    evidence->outer_quota_s += wait->outer_quota_s;
    add_loss(evidence, PJ_THROTTLED, wait->own_quota_s + wait->outer_quota_s);
    add_loss(evidence, PJ_NEIGHBOURS, wait->for_others_s);
    add_loss(evidence, PJ_ITSELF, wait->for_itself_s);
    if (snapshot->n_cpus > 0)
        add_loss(evidence, PJ_STEAL, wait->stolen_s);
    add_stall(evidence, PJ_MEMORY_STALL, &sample->usage, PJ_MEMORY_SOME_US, wait->breadth);
    add_stall(evidence, PJ_IO_STALL, &sample->usage, PJ_IO_SOME_US, wait->breadth);
    if (sample->operands != PJ_NO_COUNTS)
        pj_operands_add(&evidence->operands, &snapshot->operands[sample->operands]);
}

/* A pod whose containers wait for each other is held back by itself. */
static int add_suspects(struct pj_evidence *evidence, const struct pj_allocation *allocation,
                        const struct pj_subject *subject, const double *blame_s, double waited_s)
{
    for (size_t i = 0; i < allocation->n_cgroups; i++) {
        const struct pj_subject *const *subjects = allocation->names[i].subjects;

        if (subjects[subject->scope] == subject) {
            evidence->lost_s[PJ_NEIGHBOURS] -= blame_s[i];
            evidence->lost_s[PJ_ITSELF] += blame_s[i];
        } else if (!subjects[PJ_SCOPE_WORKLOAD]) {
            continue;
        } else if (blame(evidence, subjects[PJ_SCOPE_WORKLOAD]->name, blame_s[i]) < 0) {
            return -ENOMEM;
        }
        waited_s -= blame_s[i];
    }
    return blame(evidence, PJ_UNCOUNTED_SUSPECT, waited_s);
}

int pj_evidence_add(struct pj_evidence *evidence, const struct pj_accounting *accounting,
                    const struct pj_subject *subject)
{
    const struct pj_allocation *allocation = pj_accounting_allocation(accounting);
    const struct pj_contention *contention = pj_accounting_contention(accounting);
    const struct pj_snapshot *snapshot = allocation->snapshot;
    double waited_s = 0;
    bool is_seen = false;

    pj_format(evidence->name, sizeof evidence->name, "%s", subject->name);
    evidence->has_contention |= snapshot->has_contention;
    if (contention->count == 0)
        return 0;

    PJ_AUTO_FREE double *blame_s = calloc(contention->count, sizeof *blame_s);
    if (!blame_s)
        return -ENOMEM;

    for (size_t i = 0; i < allocation->n_cgroups; i++) {
        const struct pj_wait *wait = &contention->waits[i];

        if (allocation->names[i].subjects[subject->scope] != subject || !wait->is_known)
            continue;
        add_cgroup(evidence, snapshot, &snapshot->cgroups.items[i], wait);
        is_seen = true;

        /* Of a cgroup that never got to run, it is not known which CPUs it waited for. */
        if (wait->blame_per_pair > 0) {
            pj_contention_blame(contention, snapshot, i, blame_s);
            waited_s += wait->for_others_s;
        }
    }
    if (!is_seen)
        return 0;

    evidence->elapsed_s += pj_seconds(pj_snapshot_elapsed_ns(snapshot));
    evidence->knows_causes |= contention->knows_causes;
    evidence->topdown = snapshot->setup->topdown;
    return add_suspects(evidence, allocation, subject, blame_s, waited_s);
}

static int likeliest_first(const void *a, const void *b)
{
    const struct pj_suspect *x = *(struct pj_suspect *const *)a,
                            *y = *(struct pj_suspect *const *)b;

    if (x->blame_s != y->blame_s)
        return PJ_COMPARE(y->blame_s, x->blame_s);
    return compare_names(x, y);
}

enum pj_hindrance pj_evidence_judge(struct pj_evidence *evidence)
{
    const double *lost_s = evidence->lost_s;
    enum pj_hindrance largest = PJ_THROTTLED;
    double demand_s = evidence->ran_s;

    if (evidence->n_suspects > 0)
        qsort(evidence->suspects, evidence->n_suspects, sizeof(struct pj_suspect *),
              likeliest_first);

    for (enum pj_hindrance i = PJ_THROTTLED; i < PJ_N_HINDRANCES; i++) {
        demand_s += lost_s[i];
        if (lost_s[i] > lost_s[largest])
            largest = i;
    }

    /* Pages that were evicted are read back from the disk, and that wait is in both figures. */
    if (largest == PJ_IO_STALL && 2 * lost_s[PJ_MEMORY_STALL] >= lost_s[PJ_IO_STALL])
        largest = PJ_MEMORY_STALL;

    double least_s = fmax(MIN_SHARE_OF_DEMAND * demand_s, MIN_SHARE_OF_CPU * evidence->elapsed_s);
    return lost_s[largest] >= least_s ? largest : PJ_NO_HINDRANCE;
}

void pj_evidence_clear(struct pj_evidence *evidence)
{
    tdestroy(evidence->index.root, free);
    free(evidence->suspects);
}
