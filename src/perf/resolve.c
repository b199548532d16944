/* SPDX-License-Identifier: MIT */
#include "perf/resolve.h"

#include "base/shortage.h"
#include "config/event_list.h"
#include "event/encode.h"
#include "event/syntax.h"
#include "perf/trial.h"

int pj_resolve_trial(const struct pj_plan_options *options, const struct pj_layout *layout,
                     const struct pj_group_spec *spec)
{
    struct pj_cpuset cpus = layout->pmu->cpus;

    pj_cpuset_intersect(&cpus, options->cpus);

    struct pj_target target = {.kind = PJ_TARGET_CPU, .cpu = pj_cpuset_next(&cpus, 0)};
    if (options->scope == PJ_PLAN_SELF)
        target = (struct pj_target){.kind = PJ_TARGET_SELF};

    /* No core of this type is online, so there is nowhere to try. One may come later. */
    if (target.cpu < 0)
        return layout->pmu->kind == PJ_PMU_CORE && options->pmus->n_core > 1 ? 0 : -ENODEV;

    int err = pj_trial_run(spec, target, options->files);

    /* A thread runs on one type of core at a time, and the other types' groups wait. */
    if (err == -EBUSY && options->scope == PJ_PLAN_SELF && options->pmus->n_core > 1)
        return 0;
    return err;
}

/* A cgroup's groups hold its core's events, and those of any PMU that can follow a task. */
static int encode_for_tasks(const struct pj_pmus *pmus, const struct pj_pmu *core,
                            const struct pj_spelling *spelling, struct pj_code *code,
                            struct pj_error *error)
{
    int err = pj_event_encode(pmus, core, spelling, code, error);

    for (size_t i = 0; err == -ENODEV && i < pmus->count; i++) {
        const struct pj_pmu *pmu = &pmus->items[i];

        if (pmu->kind == PJ_PMU_CORE)
            continue;

        err = pj_event_encode(pmus, pmu, spelling, code, error);
        if (err == 0 && pmu->kind == PJ_PMU_UNCORE)
            return PJ_FAIL(error, -EXDEV,
                           "%s counts for a whole socket: list the event in UncoreEvents",
                           pmu->name);
    }
    return err;
}

static int try_alone(const struct pj_plan_options *options, const struct pj_layout *layout,
                     struct pj_code *code, struct pj_error *error)
{
    struct pj_group_spec alone = {.count = 1, .members = {{.code = *code}}};

    int err = pj_resolve_trial(options, layout, &alone);

    /* Events that would count a guest's work are refused by Apple's PMU, and by any PMU that KVM
     * has handed to a guest. */
    if (err == -EOPNOTSUPP && layout->pmu->kind == PJ_PMU_CORE) {
        code->exclude.guest = alone.members[0].code.exclude.guest = true;
        err = pj_resolve_trial(options, layout, &alone);
    }

    /* Without privilege, a user may still count their own processes in user mode. */
    if (err == -EACCES && options->scope == PJ_PLAN_SELF && code->by_mode && !code->exclude.user) {
        code->exclude.kernel = alone.members[0].code.exclude.kernel = true;
        err = pj_resolve_trial(options, layout, &alone);
    }
    if (err < 0)
        pj_trial_explain(err, error);
    return err;
}

static int resolve_term(const struct pj_plan_options *options, const struct pj_layout *layout,
                        const struct pj_candidate *candidate, const char *text,
                        struct pj_code *code, struct pj_error *error)
{
    struct pj_spelling spelling;

    int err = pj_spelling_parse(text, &spelling, error);
    if (err < 0)
        return err;

    if (options->scope == PJ_PLAN_SYSTEM)
        err = pj_event_encode(options->pmus, layout->pmu, &spelling, code, error);
    else
        err = encode_for_tasks(options->pmus, layout->pmu, &spelling, code, error);
    if (err < 0)
        return err;

    pj_exclusions_add(&code->exclude, candidate->exclude);
    if (options->exclude_guest && code->hardware && layout->pmu->kind == PJ_PMU_CORE &&
        !code->exclude.host)
        code->exclude.guest = true;
    if (options->user_only && code->by_mode && !code->exclude.user)
        code->exclude.kernel = true;
    if (candidate->bytes_each > 0) {
        code->scale = candidate->bytes_each;
        code->bytes = true;
    }
    return try_alone(options, layout, code, error);
}

/* Appends all of the candidate's terms to `spec`, or none. */
static int resolve_candidate(const struct pj_plan_options *options, const struct pj_layout *layout,
                             const struct pj_candidate *candidate, int event,
                             struct pj_group_spec *spec, struct pj_error *error)
{
    PJ_AUTO_STRINGS struct pj_strings terms = {0};

    int suits = pj_candidate_suits(candidate, layout->pmu);
    if (suits < 0)
        return suits;
    if (!suits)
        return PJ_FAIL(error, -ENODEV, "this host has no PMU that counts it");
    if (pj_event_list_split(candidate->events, &terms) < 0)
        return -ENOMEM;
    if (spec->count + terms.count > PJ_MAX_EVENTS)
        return PJ_FAIL(error, -E2BIG, "a line holds at most %d counters: split it", PJ_MAX_EVENTS);

    for (size_t i = 0; i < terms.count; i++) {
        struct pj_member *member = &spec->members[spec->count + i];

        int err = resolve_term(options, layout, candidate, terms.items[i], &member->code, error);
        if (err < 0)
            return err;
        member->event = event;
    }
    spec->count += terms.count;
    return 0;
}

bool pj_resolve_counts(const struct pj_group_spec *spec, int event)
{
    return spec->count > 0 && spec->members[spec->count - 1].event == event;
}

int pj_resolve_event(const struct pj_layout *layouts, size_t n_layouts,
                     const struct pj_plan_options *options, const char *text, int event,
                     struct pj_group_spec *specs, struct pj_error *error)
{
    struct pj_candidates candidates;
    int result = PJ_FAIL(error, -ENODEV, "this host has no PMU that counts it");

    pj_candidates_find(text, options->definitions, &candidates);
    for (size_t c = 0; c < candidates.count; c++) {
        for (size_t i = 0; i < n_layouts; i++) {
            struct pj_error why;

            if (pj_resolve_counts(&specs[i], event))
                continue;

            int err = resolve_candidate(options, &layouts[i], &candidates.items[c], event,
                                        &specs[i], &why);
            if (pj_is_shortage(err))
                return err;
            if (err == 0 || result == -ENODEV)
                result = err;
            if (err < 0 && err == result && (err != -ENODEV || candidates.count == 1))
                *error = why;
        }

        /* Each type of core takes its own best candidate. Uncore PMUs must all take the same one,
         * because two families can count the same traffic. */
        if (result == 0 && options->scope == PJ_PLAN_SYSTEM)
            break;
    }
    return result;
}
