/* SPDX-License-Identifier: MIT */
#include "collect/counters.h"

#include "base/clock.h"
#include "base/text.h"
#include "config/event_list.h"
#include "perf/trial.h"

#include <string.h>
#include <sys/param.h>

_Static_assert(PJ_SLOT_OF(PJ_MAX_EVENTS) <= PJ_MAX_SLOTS, "a row has a slot for each event");

/* The lines are tried in order, until one has an event that can be counted. */
static const char *const default_events[] = {"cycles instructions cache-misses",
                                             "context-switches page-faults", NULL};
static const char *const default_uncore_events[] = {"memory_read memory_write", "memory_total",
                                                    NULL};

struct pj_plan_options pj_counters_plan_options(struct pj_machine *machine,
                                                enum pj_plan_scope scope)
{
    const struct pj_options *options = machine->options;

    return (struct pj_plan_options){
        .scope = scope,
        .pmus = scope == PJ_PLAN_SYSTEM ? &machine->socket_pmus : &machine->pmus,
        .cpus = &machine->topology->online,
        .definitions = {options->definitions.items, options->definitions.count},
        .user_only = options->user_only,
        .exclude_guest = machine->setup.exclude_guest,
        .files = &machine->files,
        .log = machine->log,
    };
}

static int add_defaults(struct pj_counters *counters, const struct pj_plan_options *options)
{
    const char *const *lines =
        options->scope == PJ_PLAN_SYSTEM ? default_uncore_events : default_events;

    for (size_t i = 0; lines[i] && counters->plan->n_events == 0; i++) {
        PJ_AUTO_STRINGS struct pj_strings events = {0};

        counters->plan->n_refusals = 0;
        counters->lacks_hardware = i > 0;

        int err = pj_event_list_split(lines[i], &events)
                      ?: pj_plan_add_line(counters->plan, options, &events);
        if (err < 0)
            return err;
    }
    return 0;
}

int pj_counters_list_event(const struct pj_event *event, struct pj_events *events)
{
    size_t i = 0;

    while (i < events->count && strcmp(events->items[i].label, event->label) != 0)
        i++;
    if (i == PJ_LENGTH(events->items))
        return -1;

    if (i == events->count) {
        pj_format(events->items[i].label, sizeof events->items[i].label, "%s", event->label);
        events->items[i].is_hardware = event->hardware;
        events->items[events->count++].counts_bytes = event->bytes;
    }
    return (int)i;
}

/* The slot of the first event that has one of the names, and leaves out exactly these modes. */
static size_t find_slot(const struct pj_plan *plan, const char *names, struct pj_exclusions modes)
{
    for (size_t i = 0; i < plan->n_events; i++) {
        struct pj_spelling spelling;
        struct pj_error ignored;

        if (pj_spelling_parse(plan->events[i].label, &spelling, &ignored) == 0 &&
            !spelling.pmu[0] && pj_list_has(names, spelling.body) &&
            spelling.exclude.user == modes.user && spelling.exclude.kernel == modes.kernel &&
            !spelling.exclude.host)
            return PJ_SLOT_OF(i);
    }
    return PJ_TIME_SLOT;
}

static void fill_setup(const struct pj_plan *plan, struct pj_setup *setup)
{
    static const struct pj_exclusions modes[] = {{0}, {.kernel = true}, {.user = true}};

    setup->n_core_types = plan->n_layouts;
    for (size_t i = 0; i < plan->n_events; i++)
        pj_counters_list_event(&plan->events[i], &setup->events);

    for (size_t i = 0; i < PJ_LENGTH(modes); i++) {
        if (!setup->cycles) {
            setup->cycles = find_slot(plan, "cycles,cpu-cycles", modes[i]);
            if (setup->cycles)
                setup->instructions = find_slot(plan, "instructions", modes[i]);
        }
        if (!setup->misses)
            setup->misses = find_slot(plan, "cache-misses,LLC-load-misses,LLC-misses", modes[i]);
    }
}

/* Events that are refused for one reason share one message. Only the first of them gets it, and for
 * the others `out` is empty. */
static void describe_refusals(const struct pj_plan *plan, size_t first, struct pj_error *out)
{
    char labels[PJ_MESSAGE_SIZE / 3] = "";

    out->text[0] = '\0';
    for (size_t i = 0; i < plan->n_refusals; i++) {
        if (strcmp(plan->refusals[i].why.text, plan->refusals[first].why.text) != 0)
            continue;
        if (i < first)
            return;
        pj_append(labels, sizeof labels, ", ", "\"%s\"", plan->refusals[i].label);
    }
    pj_error_set(out, "%s: %s", labels, plan->refusals[first].why.text);
}

static int report_refusals(const struct pj_counters *counters, bool fatal, const struct pj_log *log,
                           struct pj_error *error)
{
    const struct pj_plan *plan = counters->plan;
    char all[PJ_MESSAGE_SIZE] = "";

    for (size_t i = 0; i < plan->n_refusals; i++) {
        struct pj_error one;

        describe_refusals(plan, i, &one);
        if (!one.text[0])
            continue;
        if (fatal)
            pj_append(all, sizeof all, "; ", "%s", one.text);
        else
            pj_log(log, counters->is_default ? PJ_INFO : PJ_WARNING, "cannot count %s", one.text);
    }
    if (fatal)
        return PJ_FAIL(error, plan->refusals[0].err, "none of the events can be counted. %s", all);
    return 0;
}

static void warn_of_partial_events(const struct pj_plan *plan, const struct pj_log *log)
{
    for (size_t i = 0; i < plan->n_events; i++) {
        if (plan->events[i].lacking)
            pj_log(log, PJ_WARNING,
                   "\"%s\" cannot be counted on %s, so work on those cores is not in it. "
                   "DefineEvent can give it a spelling for each type of core",
                   plan->events[i].label, plan->events[i].lacking->name);
    }
}

int pj_counters_open(struct pj_counters *counters, struct pj_machine *machine,
                     enum pj_plan_scope scope, struct pj_error *error)
{
    struct pj_plan_options options = pj_counters_plan_options(machine, scope);
    bool is_uncore = scope == PJ_PLAN_SYSTEM;
    const struct pj_option_lines *lines =
        is_uncore ? &machine->options->uncore_events : &machine->options->events;

    if (machine->pmus.n_core > PJ_MAX_CORE_TYPES)
        return PJ_FAIL(error, -E2BIG, "this host has more than %d types of core",
                       PJ_MAX_CORE_TYPES);

    *counters = (struct pj_counters){pj_plan_new(&options), .is_default = lines->count == 0};
    if (!counters->plan)
        return PJ_NO_MEMORY(error);

    int err = counters->is_default ? add_defaults(counters, &options) : 0;
    for (size_t i = 0; err == 0 && i < lines->count; i++)
        err = pj_plan_add_line(counters->plan, &options, &lines->items[i]);
    if (err == 0 && !is_uncore)
        err = pj_plan_add_clock(counters->plan);
    if (err < 0)
        return pj_machine_fail(err, error);

    if (!is_uncore)
        fill_setup(counters->plan, &machine->setup);
    warn_of_partial_events(counters->plan, machine->log);

    /* Most hosts cannot count memory traffic, which the summary mentions. */
    if (is_uncore && counters->is_default)
        return 0;
    return report_refusals(counters, !is_uncore && counters->plan->n_events == 0, machine->log,
                           error);
}

int pj_counters_open_without_events(struct pj_counters *counters, struct pj_machine *machine,
                                    struct pj_error *error)
{
    struct pj_plan_options options = pj_counters_plan_options(machine, PJ_PLAN_CGROUPS);
    struct pj_setup *setup = &machine->setup;

    *counters = (struct pj_counters){.plan = pj_plan_new(&options)};
    if (!counters->plan || pj_plan_add_clock(counters->plan) < 0)
        return PJ_NO_MEMORY(error);

    setup->n_core_types = MIN(counters->plan->n_layouts, PJ_MAX_CORE_TYPES);
    setup->events.count = setup->n_cpu_rows = 0;
    setup->cycles = setup->instructions = setup->misses = PJ_TIME_SLOT;
    return 0;
}

void pj_counters_close(struct pj_counters *counters)
{
    pj_plan_free(PJ_TAKE(counters->plan));
}

int pj_counters_try_cpu(struct pj_machine *machine, struct pj_error *why_not)
{
    struct pj_target cpu = {PJ_TARGET_CPU, .cpu = pj_cpuset_next(&machine->topology->online, 0)};
    struct pj_group_spec dummy = pj_group_dummy(1);

    int err = pj_trial_run(&dummy, cpu, &machine->files);
    if (err < 0)
        pj_trial_explain(err, why_not);
    return err;
}

void pj_counters_credit(struct pj_count *row, const struct pj_group_spec *spec,
                        const struct pj_delta *delta)
{
    if (spec->keeps_time)
        pj_count_add(&row[PJ_TIME_SLOT], pj_seconds(delta->enabled_ns), delta->enabled_ns,
                     delta->enabled_ns);

    for (size_t i = 0; i < spec->count; i++) {
        const struct pj_member *member = &spec->members[i];

        if (member->event != PJ_NO_EVENT)
            pj_count_add(&row[PJ_SLOT_OF(member->event)],
                         (double)delta->counts[i] * member->code.scale, delta->enabled_ns,
                         delta->running_ns);
    }
}

void pj_counters_warn_of_zero(const struct pj_machine *machine, size_t event)
{
    const struct pj_event_info *dead = &machine->setup.events.items[event];
    size_t slot = PJ_SLOT_OF(event);

    if (slot == machine->setup.cycles || slot == machine->setup.instructions)
        pj_log(machine->log, PJ_WARNING,
               "\"%s\" stays at 0 under load, so its counter does not work. A hypervisor may offer "
               "a PMU that never counts: give this machine a real one, or use software events",
               dead->label);
    else
        pj_log(machine->log, dead->is_hardware ? PJ_WARNING : PJ_INFO,
               "\"%s\" stays at 0 under load. Unless it is rare, this host does not count it",
               dead->label);
}
