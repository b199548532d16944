/* SPDX-License-Identifier: MIT */
#include "inspect/verification.h"

#include "base/clock.h"

#include <assert.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

/* In sweeps. The first of each stage are left out, while power settles. */
#define REST 12
#define REST_SETTLING 3
#define ALONE 6
#define MIXES 18
#define PAIR 5
#define ROUND (REST + PJ_N_LOADS * ALONE + MIXES + PJ_N_PAIRS * PAIR)
static_assert(PJ_N_ROUNDS * ROUND + REST == PJ_VERIFICATION_SWEEPS, "the length is public");

#define FIRST_LOOK 6  /* the sweep after which an unfit host is first refused */
#define MIN_RISE 0.01 /* of the power at rest; a load that adds less is lost in noise */

const char *const pj_load_names[] = {"compute", "memory", "branchy", "bursty"};

static const enum pj_load pairs[PJ_N_PAIRS][2] = {{0, 1}, {2, 3}, {0, 2}, {1, 3}, {0, 3}, {1, 2}};

struct step {
    enum {
        RESTING,
        LOAD_ALONE,
        MIXING,
        PAIRING
    } kind;
    size_t round, index, age; /* age: sweeps since the stage began */
};

static struct step find_step(size_t sweep)
{
    size_t round = sweep / ROUND, at = sweep % ROUND;

    if (at < REST)
        return (struct step){RESTING, round, 0, at};
    at -= REST;
    if (at < (size_t)PJ_N_LOADS * ALONE)
        return (struct step){LOAD_ALONE, round, at / ALONE, at % ALONE};
    at -= (size_t)PJ_N_LOADS * ALONE;
    if (at < MIXES)
        return (struct step){MIXING, round, at, 0};
    at -= MIXES;
    return (struct step){PAIRING, round, at / PAIR, at % PAIR};
}

int pj_verification_init(struct pj_verification *verification, const struct pj_options *options,
                         const struct pj_setup *setup, unsigned n_cpus)
{
    *verification = (struct pj_verification){.n_cpus = n_cpus};
    for (int method = 0; method < PJ_N_METHODS; method++) {
        verification->options[method] = *options;
        verification->options[method].attribution = method;
        verification->accountings[method] =
            pj_accounting_new(&verification->options[method], setup);
        if (!verification->accountings[method])
            return -ENOMEM;
    }
    return 0;
}

void pj_verification_clear(struct pj_verification *verification)
{
    for (int method = 0; method < PJ_N_METHODS; method++)
        pj_accounting_free(verification->accountings[method]);
}

/* So that a pair takes half of the CPUs, and need not share cores. */
unsigned pj_verification_max_threads(unsigned n_cpus)
{
    return MAX(n_cpus / 4, 1);
}

const char *pj_verification_plan(const struct pj_verification *verification,
                                 unsigned n_threads[PJ_N_LOADS])
{
    static const char *const words[] = {"at rest", "each load alone", "mixed loads",
                                        "loads in pairs"};
    unsigned most = pj_verification_max_threads(verification->n_cpus);
    struct step step = find_step(verification->n_sweeps);

    for (size_t load = 0; load < PJ_N_LOADS; load++) {
        /* The mixes go through every set of loads, each at a quarter to all of its size. */
        size_t set = 1 + (7 * verification->n_sweeps) % ((1 << PJ_N_LOADS) - 1);
        unsigned quarters = step.kind == MIXING ? 1 + (unsigned)(step.index + load) % 4 : 4;
        bool runs = (step.kind == LOAD_ALONE && load == step.index) ||
                    (step.kind == MIXING && (set >> load & 1)) ||
                    (step.kind == PAIRING &&
                     (load == pairs[step.index][0] || load == pairs[step.index][1]));

        n_threads[load] = runs ? howmany(most * quarters, 4) : 0;
    }
    return words[step.kind];
}

/* Adds what the sensors and the host's load show. Returns false if some of that is not known. */
static bool add_host(struct pj_verification *verification, double seconds, struct pj_stage *stage)
{
    const struct pj_allocation *allocation = pj_accounting_allocation(verification->accountings[0]);
    bool is_known = true;

    stage->seconds += seconds;
    verification->n_sockets = verification->n_drams = 0;
    PJ_FOR_EACH_BOOK(book, allocation) {
        double joules = (double)book->sweep_uj / 1e6;

        if (book->domain == PJ_PLATFORM && book->has_power) {
            stage->platform_j += joules;
            stage->platform_s += seconds;
        }
        if (book->rule != PJ_SOCKET_RULE || pj_domains[book->domain].is_estimate)
            continue;

        is_known &= book->is_divided;
        if (book->domain == PJ_DRAM) {
            verification->n_drams++;
            stage->dram_j += joules;
        } else {
            verification->n_sockets++;
            stage->package_j += joules;
        }
    }
    for (size_t i = 0; i < allocation->n_sockets; i++)
        stage->background_s += allocation->sockets[i].unmonitored_s;
    return is_known && verification->n_sockets > 0;
}

static void add_load(const struct pj_verification *verification, const struct pj_snapshot *snapshot,
                     size_t index, enum pj_load load, struct pj_stage *stage)
{
    stage->cpu_s[load] += pj_sample_cpu_seconds(snapshot, &snapshot->cgroups.items[index]);
    for (int method = 0; method < PJ_N_METHODS; method++) {
        const struct pj_allocation *allocation =
            pj_accounting_allocation(verification->accountings[method]);
        if (index >= allocation->n_cgroups)
            continue;

        const uint64_t *energy_uj = allocation->charges[index].energy_uj;
        stage->billed_j[method][load] += (double)(energy_uj[PJ_PACKAGE] + energy_uj[PJ_DRAM]) / 1e6;
    }
}

static int check_host(const struct pj_verification *verification, const struct pj_stage *rest,
                      struct pj_error *error)
{
    double limit = fmin(fmax(0.05 * verification->n_cpus, 0.5), 1);

    if (rest->seconds == 0)
        return PJ_FAIL(
            error, -ENODEV,
            "there is no sensor of package energy that counts, and an estimate, a "
            "platform meter or a host's figures for a VM will not do. See `perfjoule check`");
    if (rest->background_s > limit * rest->seconds)
        return PJ_FAIL(error, -EBUSY,
                       "this host is too busy: other work keeps %.2f CPUs busy, and %.2f is the "
                       "most that will do. Stop its workloads, or drain the node",
                       rest->background_s / rest->seconds, limit);
    return 0;
}

/* NULL for the mixes, which only teach the model. */
static struct pj_stage *find_stage(struct pj_verification *verification, struct step step)
{
    switch (step.kind) {
    case RESTING:
        return &verification->rests[step.round];
    case LOAD_ALONE:
        return &verification->alone[step.round][step.index];
    case PAIRING:
        return &verification->pairs[step.round][step.index];
    default:
        return NULL;
    }
}

int pj_verification_add(struct pj_verification *verification, const struct pj_snapshot *snapshot,
                        struct pj_error *error)
{
    struct step step = find_step(verification->n_sweeps++);
    struct pj_stage *stage = find_stage(verification, step);

    for (int method = 0; method < PJ_N_METHODS; method++)
        pj_accounting_sweep(verification->accountings[method], snapshot);
    if (!stage || step.age < (step.kind == RESTING ? REST_SETTLING : 1))
        return 0;

    struct pj_stage sum = *stage;
    double seconds = pj_seconds(pj_snapshot_elapsed_ns(snapshot));
    if (add_host(verification, seconds, &sum)) {
        for (size_t i = 0; i < snapshot->cgroups.count; i++) {
            for (enum pj_load load = 0; load < PJ_N_LOADS; load++) {
                if (strcmp(snapshot->cgroups.items[i].labels->of[PJ_LABEL_NAME],
                           pj_load_names[load]) == 0)
                    add_load(verification, snapshot, i, load, &sum);
            }
        }
        *stage = sum;
    }
    if (step.kind == RESTING && (verification->n_sweeps == FIRST_LOOK || step.age == REST - 1))
        return check_host(verification, stage, error);
    return 0;
}

static double watts_of(const struct pj_stage *stage)
{
    return (stage->package_j + stage->dram_j) / stage->seconds;
}

/* Above the mean of the rests before and after. NaN unless that is plainly more than nothing. */
static double watts_alone(const struct pj_verification *verification, size_t round,
                          enum pj_load load)
{
    double rest_w =
        (watts_of(&verification->rests[round]) + watts_of(&verification->rests[round + 1])) / 2;
    const struct pj_stage *alone = &verification->alone[round][load];

    if (alone->cpu_s[load] > 0 && watts_of(alone) > (1 + MIN_RISE) * rest_w)
        return watts_of(alone) - rest_w;
    return NAN;
}

/* The true share of a pair's first load. Each load's joules are its CPU time in the pair, times the
 * joules for a CPU second that it drew when it ran alone. */
static double true_share(const struct pj_verification *verification, size_t round,
                         const struct pj_stage *together, const enum pj_load pair[2])
{
    double joules[2];

    for (size_t i = 0; i < 2; i++) {
        const struct pj_stage *alone = &verification->alone[round][pair[i]];

        joules[i] = watts_alone(verification, round, pair[i]) * alone->seconds /
                    alone->cpu_s[pair[i]] * together->cpu_s[pair[i]];
    }
    return joules[0] / (joules[0] + joules[1]);
}

/* The noise is the largest difference between the two rounds: in the true shares, or in any
 * method's error. */
static void judge_shares(const struct pj_verification *verification, struct pj_verdict *verdict)
{
    double points[PJ_N_METHODS][PJ_N_ROUNDS] = {0};

    for (size_t pair = 0; pair < PJ_N_PAIRS; pair++) {
        const struct pj_stage *first = &verification->pairs[0][pair];

        verdict->noise_points += fabs(true_share(verification, 0, first, pairs[pair]) -
                                      true_share(verification, 1, first, pairs[pair])) *
                                 100 / (int)PJ_N_PAIRS;
        for (size_t round = 0; round < PJ_N_ROUNDS; round++) {
            const struct pj_stage *together = &verification->pairs[round][pair];
            double truth = true_share(verification, round, together, pairs[pair]);

            for (int method = 0; method < PJ_N_METHODS; method++) {
                double a = together->billed_j[method][pairs[pair][0]],
                       b = together->billed_j[method][pairs[pair][1]];

                points[method][round] += fabs(a / (a + b) - truth) * 100 / (int)PJ_N_PAIRS;
            }
        }
    }
    for (int method = 0; method < PJ_N_METHODS; method++) {
        verdict->error_points[method] = (points[method][0] + points[method][1]) / 2;

        double difference = fabs(points[method][0] - points[method][1]);
        if (isnan(difference) || difference > verdict->noise_points)
            verdict->noise_points = difference;
    }
}

/* Power lingers after work, so the floors are those of the lowest rest. A platform's meter may lag
 * by a minute, so its floor is that of the first, before any load. */
struct pj_verdict pj_verification_judge(const struct pj_verification *verification)
{
    const struct pj_stage *first = verification->rests, *lowest = first;
    struct pj_verdict verdict = {0};
    double highest_w = 0;

    for (const struct pj_stage *rest = first; rest <= first + PJ_N_ROUNDS; rest++) {
        if (watts_of(rest) < watts_of(lowest))
            lowest = rest;
        highest_w = fmax(highest_w, watts_of(rest));
        verdict.background_cpus += rest->background_s / rest->seconds / (PJ_N_ROUNDS + 1);
    }
    verdict.idle_w = lowest->package_j / lowest->seconds / (double)verification->n_sockets;
    verdict.idle_dram_w = verification->n_drams > 0
                              ? lowest->dram_j / lowest->seconds / (double)verification->n_drams
                              : NAN;
    verdict.idle_platform_w = first->platform_s > 0 ? first->platform_j / first->platform_s : NAN;
    verdict.idle_noise_percent = 100 * (highest_w / watts_of(lowest) - 1);

    for (enum pj_load load = 0; load < PJ_N_LOADS; load++) {
        for (size_t round = 0; round < PJ_N_ROUNDS; round++) {
            const struct pj_stage *alone = &verification->alone[round][load];

            verdict.load_w[load] += watts_alone(verification, round, load) / PJ_N_ROUNDS;
            verdict.load_cpus[load] += alone->cpu_s[load] / alone->seconds / PJ_N_ROUNDS;
        }
    }
    judge_shares(verification, &verdict);
    return verdict;
}
