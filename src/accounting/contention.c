/* SPDX-License-Identifier: MIT */
/* Write r(v, c) for the time that cgroup v ran on CPU c, and o(v, c) for the time that anything
 * else did. v is taken to have waited on each CPU in proportion to r * o, and there for each other
 * cgroup j in proportion to r(j, c). So of the time W that v waited for others, j is blamed for
 *
 *     a(v) * sum over c of r(v, c) * r(j, c),   where a(v) = W / sum over c of r(v, c) * o(v, c)
 *
 * a(v) is `blame_per_pair`. Its sum over v, times r(v, c), is each CPU's `blame_per_second`. That
 * gives what each cgroup has caused without going through all pairs of cgroups. */
#include "accounting/contention.h"

#include "base/array.h"
#include "base/clock.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define PRESSURE_PERIOD_S 2.0

/* Sums over the CPUs that one cgroup ran on. */
struct presence {
    double ran_s, ran_squared;
    double others_s; /* of o(v, c) */
    double pairs;    /* of r(v, c) * o(v, c) */
    double stolen_s;
};

static struct presence find_presence(const struct pj_snapshot *snapshot,
                                     const struct pj_sample *sample)
{
    struct presence sums = {0};

    for (size_t i = 0; i < sample->n_stays; i++) {
        const struct pj_stay *stay = &snapshot->stays[sample->first_stay + i];
        const struct pj_cpu_sample *cpu = &snapshot->cpus[stay->cpu];
        double ran_s = pj_seconds(stay->time_ns);
        double busy_s = fmax(pj_seconds(cpu->busy_ns), ran_s);

        sums.ran_s += ran_s;
        sums.ran_squared += ran_s * ran_s;
        sums.others_s += busy_s - ran_s;
        sums.pairs += ran_s * (busy_s - ran_s);
        if (busy_s > 0)
            sums.stolen_s += fmin(pj_seconds(cpu->stolen_ns), busy_s) * ran_s / busy_s;
    }
    return sums;
}

static double seconds_of(const struct pj_usage *usage, enum pj_figure figure)
{
    return pj_usage_has(usage, figure) ? (double)usage->figures[figure] / 1e6 : 0;
}

/* The kernel gives a stall as the mean over CPUs, weighted by how long the cgroup had work on each
 * (kernel/sched/psi.c). If it was slowed alike on all, their sum is that mean times
 *
 *     (sum of r)^2 / sum of r^2 */
static double find_most_breadth(const struct pj_snapshot *snapshot, const struct presence *presence)
{
    if (presence->ran_squared == 0)
        return (double)snapshot->setup->n_cpus;
    return presence->ran_s * presence->ran_s / presence->ran_squared;
}

/* But the kernel takes that mean anew every PRESSURE_PERIOD_S, and the cgroup may have been on
 * other CPUs each time. So that no waiting is made up, this is the least that the breadth can have
 * been. It must also leave time for all of the cgroup's work. */
static double find_least_breadth(const struct pj_snapshot *snapshot, const struct pj_sample *sample,
                                 const struct presence *presence)
{
    double elapsed_s = pj_seconds(pj_snapshot_elapsed_ns(snapshot));
    double unstalled_s = elapsed_s - seconds_of(&sample->usage, PJ_CPU_FULL_US);
    double most = find_most_breadth(snapshot, presence), least = 1;

    if (presence->ran_squared > 0)
        least = fmax(least, most * PRESSURE_PERIOD_S / elapsed_s);
    if (unstalled_s > 0)
        least = fmax(least, pj_sample_cpu_seconds(snapshot, sample) / unstalled_s);
    return fmin(least, most);
}

/* `full` is the time in which none of its threads ran, which includes being throttled. `some` adds
 * the time in which one ran and another waited. */
static struct pj_wait find_wait(const struct pj_snapshot *snapshot, const struct pj_sample *sample)
{
    const struct pj_usage *usage = &sample->usage;
    struct presence presence = find_presence(snapshot, sample);
    struct pj_wait wait = {.is_known = true, .stolen_s = presence.stolen_s};

    wait.breadth = find_least_breadth(snapshot, sample, &presence);

    double full_s = wait.breadth * seconds_of(usage, PJ_CPU_FULL_US);
    double some_s = wait.breadth * seconds_of(usage, PJ_CPU_SOME_US);
    double most_s = find_most_breadth(snapshot, &presence) * seconds_of(usage, PJ_CPU_FULL_US);
    wait.own_quota_s = fmin(seconds_of(usage, PJ_THROTTLED_US), most_s);
    wait.outer_quota_s = fmin(seconds_of(usage, PJ_OUTER_THROTTLED_US), most_s - wait.own_quota_s);
    wait.for_others_s = fmax(full_s - wait.own_quota_s - wait.outer_quota_s, 0);
    wait.for_itself_s = fmax(some_s - full_s, 0);

    /* It cannot have waited for others for longer than they ran. */
    if (presence.ran_s > 0)
        wait.for_others_s = fmin(wait.for_others_s, presence.others_s);
    if (presence.pairs > 0)
        wait.blame_per_pair = wait.for_others_s / presence.pairs;
    return wait;
}

static void find_causes(struct pj_contention *contention, const struct pj_snapshot *snapshot)
{
    const struct pj_sample *samples = snapshot->cgroups.items;

    memset(contention->blame_per_second, 0, snapshot->n_cpus * sizeof(double));
    for (size_t i = 0; i < contention->count; i++) {
        for (size_t k = 0; k < samples[i].n_stays; k++) {
            const struct pj_stay *stay = &snapshot->stays[samples[i].first_stay + k];

            contention->blame_per_second[stay->cpu] +=
                contention->waits[i].blame_per_pair * pj_seconds(stay->time_ns);
        }
    }

    for (size_t i = 0; i < contention->count; i++) {
        struct pj_wait *wait = &contention->waits[i];

        for (size_t k = 0; k < samples[i].n_stays; k++) {
            const struct pj_stay *stay = &snapshot->stays[samples[i].first_stay + k];
            double ran_s = pj_seconds(stay->time_ns);
            double own = wait->blame_per_pair * ran_s;

            wait->caused_s += ran_s * fmax(contention->blame_per_second[stay->cpu] - own, 0);
        }
    }
}

void pj_contention_find(struct pj_contention *contention, const struct pj_snapshot *snapshot)
{
    const struct pj_samples *cgroups = &snapshot->cgroups;
    bool has_any = false;

    contention->count = 0;
    contention->knows_causes = false;
    if (!snapshot->has_contention)
        return;
    if (PJ_RESERVE(contention->waits, contention->capacity, cgroups->count) < 0 ||
        PJ_RESERVE(contention->blame_per_second, contention->cpus_capacity, snapshot->n_cpus) < 0)
        return;

    for (size_t i = 0; i < cgroups->count; i++) {
        const struct pj_sample *sample = &cgroups->items[i];

        contention->waits[i] = (struct pj_wait){0};
        if (pj_usage_has(&sample->usage, PJ_CPU_FULL_US) && !sample->is_incomplete)
            contention->waits[i] = find_wait(snapshot, sample);
        has_any |= contention->waits[i].is_known;
    }
    if (!has_any)
        return;

    contention->count = cgroups->count;
    contention->knows_causes = snapshot->n_cpus > 0;
    if (contention->knows_causes)
        find_causes(contention, snapshot);
}

/* Both lists are in order of CPU. */
static double sum_pairs(const struct pj_snapshot *snapshot, const struct pj_sample *a,
                        const struct pj_sample *b)
{
    double sum = 0;

    for (size_t i = 0, k = 0; i < a->n_stays && k < b->n_stays;) {
        const struct pj_stay *x = &snapshot->stays[a->first_stay + i];
        const struct pj_stay *y = &snapshot->stays[b->first_stay + k];

        if (x->cpu == y->cpu)
            sum += pj_seconds(x->time_ns) * pj_seconds(y->time_ns);
        i += x->cpu <= y->cpu;
        k += y->cpu <= x->cpu;
    }
    return sum;
}

void pj_contention_blame(const struct pj_contention *contention, const struct pj_snapshot *snapshot,
                         size_t victim, double *blame_s)
{
    const struct pj_sample *samples = snapshot->cgroups.items;
    double per_pair = contention->waits[victim].blame_per_pair;

    for (size_t i = 0; i < contention->count; i++) {
        if (i != victim)
            blame_s[i] += per_pair * sum_pairs(snapshot, &samples[victim], &samples[i]);
    }
}

void pj_contention_clear(struct pj_contention *contention)
{
    free(contention->waits);
    free(contention->blame_per_second);
}
