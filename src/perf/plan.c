/* SPDX-License-Identifier: MIT */
#include "perf/plan.h"

#include "base/shortage.h"
#include "base/text.h"
#include "perf/resolve.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/param.h>

struct pj_plan *pj_plan_new(const struct pj_plan_options *options)
{
    const struct pj_pmus *pmus = options->pmus;

    struct pj_plan *plan = calloc(1, sizeof *plan + pmus->count * sizeof *plan->layouts);
    if (!plan)
        return NULL;

    for (size_t i = 0; i < pmus->count; i++) {
        if (options->scope == PJ_PLAN_SYSTEM || pmus->items[i].kind == PJ_PMU_CORE)
            plan->layouts[plan->n_layouts++].pmu = &pmus->items[i];
    }
    return plan;
}

void pj_plan_free(struct pj_plan *plan)
{
    if (!plan)
        return;
    for (size_t i = 0; i < plan->n_layouts; i++)
        free(plan->layouts[i].groups);
    free(plan->refusals);
    free(plan);
}

static int add_group(struct pj_plan *plan, struct pj_layout *layout,
                     const struct pj_group_spec *spec)
{
    if (PJ_RESERVE(layout->groups, layout->capacity, layout->n_groups + 1) < 0)
        return -ENOMEM;

    struct pj_group_spec *group = &layout->groups[layout->n_groups++];
    *group = *spec;
    group->layout = (size_t)(layout - plan->layouts);
    layout->n_files += spec->count;

    for (size_t i = 0; i < spec->count; i++) {
        const struct pj_code *code = &spec->members[i].code;
        int event = spec->members[i].event;

        if (event == PJ_NO_EVENT)
            continue;
        plan->events[event].hardware |= code->hardware;
        plan->events[event].user_only |= code->exclude.kernel;
        plan->events[event].host_only |= code->hardware && code->exclude.guest;
        plan->events[event].bytes |= code->bytes;
    }
    return 0;
}

/* A hardware event leads if there is one, since its PMU decides when the group runs. */
static void put_hardware_first(struct pj_group_spec *spec)
{
    struct pj_group_spec sorted = {0};

    for (int hardware = 1; hardware >= 0; hardware--) {
        for (size_t i = 0; i < spec->count; i++) {
            if (spec->members[i].code.hardware == hardware)
                sorted.members[sorted.count++] = spec->members[i];
        }
    }
    *spec = sorted;
}

static void log_split(const struct pj_plan *plan, const struct pj_layout *layout,
                      size_t first_group, const struct pj_log *log)
{
    char groups[PJ_MESSAGE_SIZE] = "";

    for (size_t g = first_group; g < layout->n_groups; g++) {
        const struct pj_group_spec *spec = &layout->groups[g];
        char events[PJ_MESSAGE_SIZE] = "";

        for (size_t i = 0; i < spec->count; i++)
            pj_append(events, sizeof events, ", ", "%s",
                      plan->events[spec->members[i].event].label);
        pj_append(groups, sizeof groups, " ", "{%s}", events);
    }
    pj_log(log, PJ_WARNING,
           "a line of events cannot run as one group on %s, and is split into %zu that are "
           "multiplexed: %s",
           layout->pmu->name, layout->n_groups - first_group, groups);
}

/* Splits a line into groups that can run. Every member is known to run alone. */
static int pack(struct pj_plan *plan, const struct pj_plan_options *options,
                struct pj_layout *layout, const struct pj_group_spec *line)
{
    struct pj_group_spec group = {0};

    int err = line->count == 1 ? 0 : pj_resolve_trial(options, layout, line);
    if (err == 0)
        return add_group(plan, layout, line);
    if (pj_is_shortage(err))
        return err;

    for (size_t i = 0; i < line->count; i++) {
        group.members[group.count++] = line->members[i];
        err = group.count == 1 ? 0 : pj_resolve_trial(options, layout, &group);
        if (pj_is_shortage(err))
            return err;
        if (err == 0)
            continue;

        group.count--;
        if (add_group(plan, layout, &group) < 0)
            return -ENOMEM;
        group = (struct pj_group_spec){.count = 1, .members = {line->members[i]}};
    }
    return add_group(plan, layout, &group);
}

static bool was_asked_for(const struct pj_plan *plan, const char *label)
{
    for (size_t i = 0; i < plan->n_events; i++) {
        if (strcmp(plan->events[i].label, label) == 0)
            return true;
    }
    for (size_t i = 0; i < plan->n_refusals; i++) {
        if (strcmp(plan->refusals[i].label, label) == 0)
            return true;
    }
    return false;
}

static void make_label(const char *text, struct pj_definitions definitions,
                       char label[PJ_SPELLING_SIZE])
{
    struct pj_spelling spelling;
    struct pj_error ignored; /* resolving it gives the same error */
    bool parsed = pj_spelling_parse(text, &spelling, &ignored) == 0;

    pj_format(label, PJ_SPELLING_SIZE, "%s", parsed ? spelling.label : text);
    if (parsed && !spelling.pmu[0] && pj_skip_prefix(label, spelling.body)) {
        pj_candidate_fix_case(spelling.body, definitions);
        memcpy(label, spelling.body, strlen(spelling.body));
    }
}

/* A PMU whose line did not get the event that is being added, or NULL. */
static const struct pj_pmu *find_lacking(const struct pj_plan *plan,
                                         const struct pj_group_spec *lines)
{
    for (size_t i = 0; i < plan->n_layouts; i++) {
        if (!pj_resolve_counts(&lines[i], (int)plan->n_events))
            return plan->layouts[i].pmu;
    }
    return NULL;
}

static int add_event(struct pj_plan *plan, const struct pj_plan_options *options, const char *text,
                     struct pj_group_spec *lines)
{
    struct pj_refusal attempt;

    make_label(text, options->definitions, attempt.label);
    if (was_asked_for(plan, attempt.label))
        return 0;

    if (plan->n_events == PJ_MAX_EVENTS)
        attempt.err =
            PJ_FAIL(&attempt.why, -E2BIG, "at most %d events can be counted", PJ_MAX_EVENTS);
    else
        attempt.err = pj_resolve_event(plan->layouts, plan->n_layouts, options, text,
                                       (int)plan->n_events, lines, &attempt.why);

    if (attempt.err == 0) {
        struct pj_event *event = &plan->events[plan->n_events];

        memcpy(event->label, attempt.label, sizeof attempt.label);
        if (options->scope != PJ_PLAN_SYSTEM && !strchr(text, '/'))
            event->lacking = find_lacking(plan, lines);
        plan->n_events++;
        return 0;
    }
    if (pj_is_shortage(attempt.err))
        return attempt.err;
    if (PJ_RESERVE(plan->refusals, plan->refusals_capacity, plan->n_refusals + 1) < 0)
        return -ENOMEM;
    plan->refusals[plan->n_refusals++] = attempt;
    return 0;
}

int pj_plan_add_line(struct pj_plan *plan, const struct pj_plan_options *options,
                     const struct pj_strings *events)
{
    PJ_AUTO_FREE struct pj_group_spec *lines = calloc(plan->n_layouts, sizeof *lines);
    const struct pj_pmu *last_split = NULL;
    int err = lines ? 0 : -ENOMEM;

    for (size_t i = 0; err == 0 && i < events->count; i++)
        err = add_event(plan, options, events->items[i], lines);

    for (size_t i = 0; err == 0 && i < plan->n_layouts; i++) {
        struct pj_layout *layout = &plan->layouts[i];
        size_t before = layout->n_groups;

        put_hardware_first(&lines[i]);
        err = lines[i].count > 0 ? pack(plan, options, layout, &lines[i]) : 0;

        /* Warn once per PMU family, and not for a single event, which the user cannot split. */
        if (err == 0 && layout->n_groups > before + 1 && events->count > 1 &&
            !(last_split && pj_pmu_same_family(last_split, layout->pmu))) {
            log_split(plan, layout, before, options->log);
            last_split = layout->pmu;
        }
    }
    return err;
}

static bool can_keep_time(const struct pj_group_spec *spec)
{
    const struct pj_code *leader = &spec->members[0].code;

    return leader->type == PERF_TYPE_SOFTWARE && !leader->hardware && spec->count < PJ_MAX_EVENTS;
}

static bool is_clock(const struct pj_code *code)
{
    return code->type == PERF_TYPE_SOFTWARE && code->config[0] == PERF_COUNT_SW_CPU_CLOCK;
}

static int add_clock(struct pj_plan *plan, struct pj_layout *layout)
{
    size_t found = 0;

    while (found < layout->n_groups && !can_keep_time(&layout->groups[found]))
        found++;
    if (found == layout->n_groups && add_group(plan, layout, &(struct pj_group_spec){0}) < 0)
        return -ENOMEM;

    struct pj_group_spec spec = layout->groups[found];
    while (spec.clock < spec.count && !is_clock(&spec.members[spec.clock].code))
        spec.clock++;
    if (spec.clock == spec.count) {
        spec.members[spec.count++] = (struct pj_member){
            .code = {.type = PERF_TYPE_SOFTWARE, .config = {PERF_COUNT_SW_CPU_CLOCK}},
            .event = PJ_NO_EVENT,
        };
        layout->n_files++;
    }

    spec.keeps_time = true;
    memmove(&layout->groups[1], &layout->groups[0], found * sizeof spec);
    layout->groups[0] = spec;
    return 0;
}

int pj_plan_add_clock(struct pj_plan *plan)
{
    for (size_t i = 0; i < plan->n_layouts; i++) {
        if (add_clock(plan, &plan->layouts[i]) < 0)
            return -ENOMEM;
    }
    return 0;
}

int pj_plan_set_group(struct pj_plan *plan, size_t layout_index, size_t index,
                      const struct pj_group_spec *group)
{
    struct pj_layout *layout = &plan->layouts[layout_index];

    if (index == layout->n_groups)
        return add_group(plan, layout, group);

    layout->n_files += group->count - layout->groups[index].count;
    layout->groups[index] = *group;
    return 0;
}

size_t pj_layout_count_hardware_groups(const struct pj_layout *layout)
{
    size_t count = 0;

    for (size_t g = 0; g < layout->n_groups; g++)
        count += layout->groups[g].members[0].code.hardware;
    return count;
}

const struct pj_layout *pj_plan_layout(const struct pj_plan *plan, int cpu)
{
    for (size_t i = 0; i < plan->n_layouts; i++) {
        if (pj_cpuset_has(&plan->layouts[i].pmu->cpus, cpu))
            return &plan->layouts[i];
    }
    return NULL;
}

bool pj_plan_takes_turns(const struct pj_plan *plan)
{
    for (size_t i = 0; i < plan->n_layouts; i++) {
        if (pj_layout_count_hardware_groups(&plan->layouts[i]) > 1)
            return true;
    }
    return false;
}

size_t pj_plan_most_groups(const struct pj_plan *plan)
{
    size_t most = 0;

    for (size_t i = 0; i < plan->n_layouts; i++)
        most = MAX(most, plan->layouts[i].n_groups);
    return most;
}

size_t pj_plan_most_files(const struct pj_plan *plan)
{
    size_t most = 0;

    for (size_t i = 0; i < plan->n_layouts; i++)
        most = MAX(most, plan->layouts[i].n_files);
    return most;
}

void pj_plan_describe(const struct pj_plan *plan, size_t event, char *text, size_t size)
{
    const struct pj_layout *end = plan->layouts + plan->n_layouts;
    const struct pj_pmu *last = NULL;

    for (const struct pj_layout *layout = plan->layouts; layout < end; layout++) {
        if (last && (pj_pmu_same_family(last, layout->pmu) || !plan->events[event].hardware))
            continue;

        for (size_t g = 0; g < layout->n_groups; g++) {
            for (size_t i = 0; i < layout->groups[g].count; i++) {
                const struct pj_member *member = &layout->groups[g].members[i];
                const struct pj_code *code = &member->code;

                if (member->event != (int)event)
                    continue;
                pj_append(text, size, "; ", "%s%stype %" PRIu32 ", config 0x%" PRIx64,
                          code->hardware ? layout->pmu->name : "", code->hardware ? ": " : "",
                          code->type, code->config[0]);
                last = layout->pmu;
            }
        }
    }
}
