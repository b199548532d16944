/* SPDX-License-Identifier: MIT */
#include "collect/metrics.h"

#include "base/clock.h"
#include "base/shortage.h"
#include "base/text.h"
#include "collect/counters.h"
#include "event/terms.h"
#include "perf/resolve.h"
#include "perf/trial.h"

#include <string.h>

#define OPERAND_BIT(operand) (1U << (operand))

/* The events are portable names, and feed the operands from the first on. */
static const struct {
    const char *name;
    enum pj_operand first;
    const char *events[2];
} metrics[PJ_N_METRICS] = {
    [PJ_FREQUENCY] = {"frequency", PJ_OPERAND_CYCLES, {"cycles"}},
    [PJ_CACHE] = {"cache", PJ_OPERAND_INSTRUCTIONS, {"instructions", "cache-misses"}},
    [PJ_BRANCH] = {"branch", PJ_OPERAND_BRANCHES, {"branches", "branch-misses"}},
    [PJ_TOPDOWN] = {"topdown", PJ_OPERAND_TOPDOWN, {NULL}},
};

struct planning {
    struct pj_machine *machine;
    struct pj_plan *plan;
    struct pj_plan_options options;
    struct pj_metric_limits limits;
    struct pj_group_spec *groups; /* the metric's, for each layout */
    size_t *places;               /* the index that each gets in its layout */
};

static int resolve_event(struct planning *planning, const char *event, enum pj_operand operand,
                         struct pj_error *why)
{
    const struct pj_plan *plan = planning->plan;
    struct pj_error cause;

    int err = pj_resolve_event(plan->layouts, plan->n_layouts, &planning->options, event,
                               (int)operand, planning->groups, &cause);
    if (err < 0)
        return PJ_FAIL(why, err, "a hardware event cannot be counted: %.600s",
                       pj_is_shortage(err) ? "" : cause.text);

    for (size_t i = 0; i < plan->n_layouts; i++) {
        struct pj_group_spec *group = &planning->groups[i];

        if (!pj_resolve_counts(group, (int)operand))
            return PJ_FAIL(why, -ENODEV, "%s cannot be counted on %s", event,
                           plan->layouts[i].pmu->name);
        group->members[group->count - 1].event = PJ_NO_EVENT;
        group->members[group->count - 1].operands = OPERAND_BIT(operand);
    }
    return 0;
}

/* A frequency is cycles over all of the CPU time, so no mode may be left out of the cycles. */
static int resolve_portable(struct planning *planning, enum pj_metric metric, struct pj_error *why)
{
    const char *const *events = metrics[metric].events;
    int err = 0;

    planning->options.user_only = planning->machine->setup.user_only && metric != PJ_FREQUENCY;
    for (size_t i = 0; err == 0 && i < PJ_LENGTH(metrics[metric].events) && events[i]; i++)
        err = resolve_event(planning, events[i], metrics[metric].first + (unsigned)i, why);

    if (err == 0 && metric == PJ_FREQUENCY && planning->groups[0].members[0].code.exclude.guest)
        return PJ_FAIL(why, -EOPNOTSUPP,
                       "the cycles leave out virtual machines, and the time does not");
    return err;
}

static int resolve_topdown(struct planning *planning, const struct pj_topdown *topdown,
                           struct pj_error *why)
{
    const struct pj_setup *setup = &planning->machine->setup;
    const struct pj_pmu *pmu = planning->plan->layouts[0].pmu;
    struct pj_group_spec *group = &planning->groups[0];

    if (!topdown || planning->plan->n_layouts > 1)
        return PJ_FAIL(why, -ENODEV, "perfjoule has no formula for this CPU");
    if (topdown->is_led_by_slots && planning->limits.is_bpf)
        return PJ_FAIL(why, -EOPNOTSUPP,
                       "on this CPU it needs Engine \"Groups\", and the BPF engine is used");

    /* A raw code opens even where the PMU lacks the event, as in many virtual machines. */
    int is_listed = topdown->listed_event ? pj_terms_has_event(pmu, topdown->listed_event) : 1;
    if (is_listed <= 0)
        return PJ_FAIL(why, is_listed < 0 ? is_listed : -ENODEV,
                       "this PMU has no event %s, as is usual in a virtual machine",
                       topdown->listed_event);

    for (size_t i = 0; i < PJ_MAX_TOPDOWN_EVENTS && topdown->events[i]; i++) {
        group->members[group->count++] = (struct pj_member){
            .code = {.type = pmu->type,
                     .config = {topdown->events[i]},
                     .exclude = {.kernel = setup->user_only, .guest = setup->exclude_guest},
                     .scale = 1,
                     .hardware = true},
            .event = PJ_NO_EVENT,
            .operands = OPERAND_BIT(PJ_OPERAND_TOPDOWN + i),
        };
    }
    return 0;
}

static struct pj_member *find_member(struct pj_group_spec *group, const struct pj_code *wanted)
{
    for (size_t i = 0; i < group->count; i++) {
        const struct pj_code *code = &group->members[i].code;

        if (code->type == wanted->type &&
            memcmp(code->config, wanted->config, sizeof code->config) == 0 &&
            memcmp(&code->exclude, &wanted->exclude, sizeof code->exclude) == 0)
            return &group->members[i];
    }
    return NULL;
}

/* Adds the members that `group` lacks. Returns false if there is no room. */
static bool join(struct pj_group_spec *group, const struct pj_group_spec *metric, bool must_lead)
{
    size_t place = must_lead ? 0 : group->count;

    for (size_t i = 0; i < metric->count; i++) {
        struct pj_member *same = find_member(group, &metric->members[i].code);

        if (same) {
            same->operands |= metric->members[i].operands;
            continue;
        }
        if (group->count == PJ_MAX_EVENTS)
            return false;
        memmove(&group->members[place + 1], &group->members[place],
                (group->count - place) * sizeof *group->members);
        group->members[place++] = metric->members[i];
        group->count++;
    }
    group->has_operands = true;
    return true;
}

/* A ratio of events that were counted at different times would be a guess, so a metric's group is
 * never split. It joins another group if both fit the PMU together, since then they never take
 * turns. */
static int find_place(struct planning *planning, size_t index, bool must_lead, struct pj_error *why)
{
    const struct pj_layout *layout = &planning->plan->layouts[index];
    struct pj_group_spec *group = &planning->groups[index];
    size_t *place = &planning->places[index];
    struct pj_error cause;

    if (layout->n_files + group->count > PJ_MAX_LAYOUT_FILES)
        return PJ_FAIL(why, -E2BIG, "there are too many events already");

    for (*place = 0; *place < layout->n_groups; ++*place) {
        struct pj_group_spec joined = layout->groups[*place];

        if (!joined.members[0].code.hardware || !join(&joined, group, must_lead))
            continue;

        int err = pj_resolve_trial(&planning->options, layout, &joined);
        if (err == 0)
            *group = joined;
        if (err == 0 || pj_is_shortage(err))
            return err;
    }

    if (planning->limits.must_not_take_turns && pj_layout_count_hardware_groups(layout) > 0)
        return PJ_FAIL(why, -EBUSY,
                       "it would take turns with the other events, and this kernel may miscount "
                       "groups then. %s",
                       must_lead ? "Count fewer events" : "Set Engine \"BPF\"");

    group->has_operands = true;

    int err = pj_resolve_trial(&planning->options, layout, group);
    if (err == 0)
        return 0;

    pj_trial_explain(err, &cause);
    return PJ_FAIL(why, err, "its %zu events cannot be counted as one group: %.600s", group->count,
                   cause.text);
}

/* A hypervisor that filters an event lets it open, and count nothing. */
static int try_under_load(const struct planning *planning, size_t n_busy_events,
                          struct pj_error *why)
{
    struct pj_group_spec group = planning->groups[0];
    struct pj_trial_counts seen = {0};

    for (size_t i = 0; i < n_busy_events; i++)
        group.members[i].event = (int)i;
    pj_trial_under_load(&group, planning->options.files, &seen);

    for (size_t i = 0; i < n_busy_events; i++) {
        if (seen.ran[i] && !seen.counted[i])
            return PJ_FAIL(
                why, -ENODEV,
                "its events open, and count nothing. A hypervisor may be filtering them");
    }
    return 0;
}

static int add_metric(struct planning *planning, enum pj_metric metric, struct pj_error *why)
{
    struct pj_setup *setup = &planning->machine->setup;
    const struct pj_topdown *topdown = pj_topdown_for_cpu(setup->cpu_model);
    size_t n_layouts = planning->plan->n_layouts;
    int err;

    if (planning->limits.has_no_counters)
        return PJ_FAIL(why, -ENODEV, "the CpuStat engine has no counters");

    memset(planning->groups, 0, n_layouts * sizeof *planning->groups);
    if (metric == PJ_TOPDOWN)
        err = resolve_topdown(planning, topdown, why);
    else
        err = resolve_portable(planning, metric, why);

    if (err == 0)
        err = try_under_load(planning, metric == PJ_TOPDOWN ? 2 : 1, why);
    for (size_t i = 0; err == 0 && i < n_layouts; i++)
        err = find_place(planning, i, metric == PJ_TOPDOWN && topdown->is_led_by_slots, why);
    for (size_t i = 0; err == 0 && i < n_layouts; i++)
        err = pj_plan_set_group(planning->plan, i, planning->places[i], &planning->groups[i]);
    if (err == 0 && metric == PJ_TOPDOWN)
        setup->topdown = topdown;
    return err;
}

/* Metrics that are refused for one reason share one message. It is a warning only if the user
 * asked for Metrics, and not if a command did so by default. */
static void log_refusals(const struct pj_machine *machine, struct pj_error *refusals)
{
    enum pj_level level = pj_options_given(machine->options, "Metrics") ? PJ_WARNING : PJ_INFO;

    for (enum pj_metric first = 0; first < PJ_N_METRICS; first++) {
        const struct pj_error why = refusals[first];
        char names[64] = "";

        for (enum pj_metric i = first; i < PJ_N_METRICS && why.text[0]; i++) {
            if (strcmp(refusals[i].text, why.text) != 0)
                continue;
            pj_append(names, sizeof names, ", ", "%s", metrics[i].name);
            refusals[i].text[0] = '\0';
        }
        if (names[0])
            pj_log(machine->log, level, "there are no series for Metrics %s, since %s", names,
                   why.text);
    }
}

int pj_metrics_plan(struct pj_machine *machine, struct pj_plan *plan,
                    struct pj_metric_limits limits)
{
    struct pj_error refusals[PJ_N_METRICS] = {0};

    if (machine->options->metrics == 0 || machine->options->target != PJ_ALL_WORKLOADS)
        return 0;

    PJ_AUTO_FREE struct pj_group_spec *groups = calloc(plan->n_layouts, sizeof *groups);
    PJ_AUTO_FREE size_t *places = calloc(plan->n_layouts, sizeof *places);
    if (!groups || !places)
        return -ENOMEM;

    struct planning planning = {machine, plan,   pj_counters_plan_options(machine, PJ_PLAN_CGROUPS),
                                limits,  groups, places};
    for (enum pj_metric metric = 0; metric < PJ_N_METRICS; metric++) {
        struct pj_error why;

        if (!(machine->options->metrics & PJ_METRIC_BIT(metric)))
            continue;

        int err = add_metric(&planning, metric, &why);
        if (pj_is_shortage(err))
            return err;
        if (err < 0)
            refusals[metric] = why;
    }
    log_refusals(machine, refusals);
    return 0;
}

void pj_metrics_credit(struct pj_operands *operands, const struct pj_group_spec *spec,
                       const struct pj_delta *delta)
{
    if (!spec->has_operands || delta->running_ns == 0 || delta->fell)
        return;

    double scale = (double)delta->enabled_ns / (double)delta->running_ns;
    for (size_t i = 0; i < spec->count; i++) {
        uint32_t fed = spec->members[i].operands;

        for (enum pj_operand operand = 0; fed >> operand; operand++) {
            if (fed & OPERAND_BIT(operand))
                operands->of[operand] += scale * (double)delta->counts[i];
        }
        if (fed & OPERAND_BIT(PJ_OPERAND_CYCLES))
            operands->of[PJ_OPERAND_SECONDS] += pj_seconds(delta->enabled_ns);
    }
}
