/* SPDX-License-Identifier: MIT */
#include "inspect/inspect.h"

#include "accounting/estimate.h"
#include "base/file.h"
#include "base/text.h"
#include "inspect/topics.h"
#include "perf/trial.h"

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static void list_events(const struct pj_plan *plan, char *list, size_t size)
{
    list[0] = '\0';
    for (size_t i = 0; i < plan->n_events; i++)
        pj_append(list, size, ", ", "%s", plan->events[i].label);
}

/* When CpuStat is a fallback, the engine's reason also says how to get the events back. */
static void tell_engine(const struct pj_monitor *monitor, const struct pj_reporter *reporter)
{
    const struct pj_cgroups *cgroups = &monitor->cgroups;
    const struct pj_options *options = monitor->machine.options;
    const char *reason = cgroups->engine_reason.text;

    if (reason[0] && cgroups->has_only_time)
        pj_say(reporter, "cgroups", PJ_PROBLEM,
               "the CpuStat engine is used, which gives CPU time and energy but no events. To "
               "count those too, mend this: %.750s",
               reason);
    else if (reason[0])
        pj_say(reporter, "cgroups", PJ_NEWS, "the BPF engine is used, since %.800s", reason);
    else if (options->engine == PJ_ENGINE_AUTO)
        pj_say(reporter, "cgroups", PJ_DETAIL,
               "this kernel's version is one on which groups are safe");

    if (cgroups->has_only_time && (options->report_by_cpu || pj_cpuset_count(&options->cpus) > 0))
        pj_say(reporter, "cgroups", PJ_PROBLEM,
               "the CpuStat engine cannot tell CPUs apart, so CPUs and ReportByCpu have no effect");
}

static void tell_cgroups(const struct pj_monitor *monitor, const struct pj_reporter *reporter)
{
    static const char *const engines[] = {
        [PJ_ENGINE_GROUPS] = "groups", [PJ_ENGINE_BPF] = "BPF", [PJ_ENGINE_CPU_STAT] = "CpuStat"};
    const struct pj_cgroups *cgroups = &monitor->cgroups;
    const struct pj_root *root = &cgroups->tracker.root;
    const struct pj_files *files = &monitor->machine.files;
    struct pj_engine_status engine = pj_engine_status(cgroups->engine);
    char events[PJ_MESSAGE_SIZE / 2], cpus[128];

    list_events(monitor->counters.plan, events, sizeof events);
    pj_cpuset_format(pj_engine_cpus(cgroups->engine), cpus, sizeof cpus);
    pj_say(reporter, "cgroups", cpus[0] ? PJ_NEWS : PJ_PROBLEM,
           "counting CPU time%s%s for %zu cgroup%s below %s (cgroup v%d) on CPUs %s, with the %s "
           "engine",
           events[0] ? ", " : "", events, engine.n_active, plural(engine.n_active), root->path,
           root->v1 ? 1 : 2, cpus[0] ? cpus : "(none is online: see the CPUs option)",
           engines[engine.kind]);
    tell_engine(monitor, reporter);

    pj_say(reporter, "descriptors", PJ_DETAIL,
           "%zu in use of the %zu that %s allows; with groups, each cgroup needs %zu", files->held,
           files->max, files->capped ? "the hard limit" : "MaxFiles",
           pj_engine_files_each(cgroups->engine));
}

static void tell_codes(const struct pj_plan *plan, const char *topic,
                       const struct pj_reporter *reporter)
{
    for (size_t i = 0; i < plan->n_events; i++) {
        char codes[PJ_MESSAGE_SIZE / 2] = "";

        pj_plan_describe(plan, i, codes, sizeof codes);
        pj_say(reporter, topic, PJ_DETAIL, "%s (%s) opens, and its group runs",
               plan->events[i].label, codes);
    }
}

static void tell_events(const struct pj_monitor *monitor, const struct pj_reporter *reporter)
{
    const struct pj_counters *uncore = &monitor->uncore.counters;
    char events[PJ_MESSAGE_SIZE / 2];

    if (monitor->counters.lacks_hardware)
        pj_say(
            reporter, "events", PJ_ADVICE,
            "no hardware counters on this host, so software events are counted instead (a virtual "
            "machine needs a virtual PMU)");
    tell_codes(monitor->counters.plan, "events", reporter);

    list_events(uncore->plan, events, sizeof events);
    if (events[0])
        pj_say(reporter, "uncore", PJ_NEWS, "counting %s for each socket", events);
    else if (uncore->is_default)
        pj_say(reporter, "uncore", monitor->counters.lacks_hardware ? PJ_DETAIL : PJ_NEWS,
               "no PMU here counts memory traffic");
    tell_codes(uncore->plan, "uncore", reporter);
}

static void tell_host(const struct pj_machine *machine, const struct pj_reporter *reporter)
{
    size_t n_sockets = machine->topology->n_sockets;
    char cpus[128], core[256] = "", other[PJ_MESSAGE_SIZE / 2] = "";

    if (machine->options->host_root && pj_file_check(machine->options->host_root, ".") < 0)
        pj_say(reporter, "host", PJ_PROBLEM,
               "HostRoot %s is not a directory, so containers are named by their ids. Name the "
               "directory where the host's / is mounted, or leave HostRoot out",
               machine->options->host_root);

    pj_cpuset_format(&machine->topology->online, cpus, sizeof cpus);
    pj_say(reporter, "topology", PJ_DETAIL, "%zu socket%s; CPUs %s are online", n_sockets,
           plural(n_sockets), cpus);

    for (size_t i = 0; i < machine->pmus.count; i++) {
        const struct pj_pmu *pmu = &machine->pmus.items[i];

        if (pmu->kind == PJ_PMU_CORE && pj_file_check(pmu->dir, "type") == 0)
            pj_append(core, sizeof core, ", ", "%s", pmu->name);
        else if (pmu->kind == PJ_PMU_UNCORE && (i == 0 || !pj_pmu_same_family(pmu, pmu - 1)))
            pj_append(other, sizeof other, ", ", "%s", pmu->name);
    }
    pj_say(reporter, "pmus", PJ_DETAIL, "core: %s; uncore (the first of each family): %s",
           core[0] ? core : "none", other[0] ? other : "none");
}

static void tell_all(const struct pj_monitor *monitor, const struct pj_reporter *reporter)
{
    const struct pj_root *root = &monitor->cgroups.tracker.root;

    tell_host(&monitor->machine, reporter);
    if (monitor->cgroups.tracker.root_length > 0 && !monitor->cgroups.tracker.no_counters.text[0])
        pj_say(reporter, "hierarchy", PJ_DETAIL,
               "%s is in the hierarchy that carries perf_event (cgroup v%d)", root->path,
               root->v1 ? 1 : 2);
    if (monitor->cgroups.engine) {
        tell_cgroups(monitor, reporter);
        pj_tell_labels(monitor, reporter);
    }
    if (monitor->counters.plan && monitor->counters.plan->n_events > 0 && monitor->uncore.sockets)
        tell_events(monitor, reporter);
    if (monitor->energy.machine) {
        pj_tell_energy(monitor, reporter);
        pj_tell_platform(monitor, reporter);
    }
    pj_tell_accelerators(monitor, reporter);
    pj_tell_ledger(monitor, reporter);
    pj_tell_hazards(monitor, reporter);
}

/* Finds counters that stay at 0. The daemon needs no such trial: it sees the cgroups' own work. */
static void try_under_load(struct pj_monitor *monitor)
{
    const struct pj_setup *setup = &monitor->machine.setup;
    const struct pj_plan *plan = monitor->counters.plan;
    struct pj_trial_counts seen = {0};

    for (size_t i = 0; i < plan->n_layouts; i++) {
        for (size_t g = 0; g < plan->layouts[i].n_groups; g++)
            pj_trial_under_load(&plan->layouts[i].groups[g], &monitor->machine.files, &seen);
    }
    for (size_t event = 0; event < plan->n_events; event++) {
        if (seen.ran[event] && !seen.counted[event] &&
            (PJ_SLOT_OF(event) == setup->cycles || PJ_SLOT_OF(event) == setup->instructions))
            pj_counters_warn_of_zero(&monitor->machine, event);
    }
}

static void suggest_events(const struct pj_plan *plan, const char *key,
                           const struct pj_reporter *reporter)
{
    char line[PJ_MESSAGE_SIZE] = "";

    for (size_t i = 0; plan && i < plan->n_events; i++)
        pj_append(line, sizeof line, " ", "\"%s\"", plan->events[i].label);
    if (line[0])
        pj_say(reporter, PJ_CONFIG_TOPIC, PJ_DETAIL, "%s %s", key, line);
}

/* Redact a value that names no file: it may be a pasted password. */
static const char *without_secret(const struct pj_options *options, const char *line)
{
    if (pj_skip_prefix(line, "RedfishPasswordFile ") &&
        access(options->redfish_password_file, F_OK) < 0)
        return "# RedfishPasswordFile \"a file with the password\"";
    return line;
}

static void suggest_estimate(bool has_figures, const struct pj_reporter *reporter)
{
    pj_say(reporter, PJ_CONFIG_TOPIC, PJ_DETAIL, "# For estimated joules, %s:",
           has_figures ? "from a typical TDP for this processor"
                       : "give one socket's watts at rest and at full load");
    pj_say(reporter, PJ_CONFIG_TOPIC, PJ_DETAIL, "# EnergySource \"Estimate\"");
    if (!has_figures) {
        pj_say(reporter, PJ_CONFIG_TOPIC, PJ_DETAIL, "# IdleWatts 10");
        pj_say(reporter, PJ_CONFIG_TOPIC, PJ_DETAIL, "# BusyWatts 60");
    }
}

/* The options that were given, and the defaults that depend on the host. */
static void suggest_config(const struct pj_monitor *monitor, const struct pj_reporter *reporter)
{
    const struct pj_options *options = monitor->machine.options;
    struct pj_error obstacle;

    if (!options->cgroup_root && monitor->cgroups.tracker.root_length > 0)
        pj_say(reporter, PJ_CONFIG_TOPIC, PJ_DETAIL, "CgroupRoot \"%s\"",
               monitor->cgroups.tracker.root.path);
    if (monitor->counters.is_default)
        suggest_events(monitor->counters.plan, "Events", reporter);
    if (monitor->uncore.counters.is_default)
        suggest_events(monitor->uncore.counters.plan, "UncoreEvents", reporter);
    for (size_t i = 0; i < options->given.count; i++)
        pj_say(reporter, PJ_CONFIG_TOPIC, PJ_DETAIL, "%s",
               without_secret(options, options->given.items[i]));

    if (options->energy_source == PJ_SOURCE_AUTO && monitor->energy.machine &&
        !monitor->energy.meters[PJ_PACKAGE].source && !pj_has_platform(monitor) &&
        !options->powercap_root && !pj_energy_find_obstacle(&monitor->energy, &obstacle))
        suggest_estimate(pj_processor_find(monitor->machine.setup.cpu_model) != NULL, reporter);
}

static void pass_on(void *context, enum pj_level level, const char *line)
{
    const struct pj_reporter *reporter = context;

    if (level != PJ_DEBUG)
        reporter->found(reporter->context,
                        &(struct pj_finding){reporter->topic, level, false, line});
}

bool pj_diagnose(const struct pj_options *options, pj_finding_fn *found, void *context)
{
    struct pj_reporter reporter = {found, context, "host", true};
    const struct pj_log log = {pass_on, &reporter};
    PJ_AUTO(pj_monitor_close) struct pj_monitor *monitor = NULL;
    struct pj_error error;
    bool failed = false;

    if (pj_monitor_new(options, &log, &monitor, &error) < 0) {
        pass_on(&reporter, PJ_ERROR, error.text);
        return false;
    }

    for (const struct pj_opening_step *step = pj_opening_steps; step->open; step++) {
        reporter.topic = step->topic;
        if (!(failed && step->needs_the_rest) && step->open(monitor, &error) < 0) {
            pass_on(&reporter, PJ_ERROR, error.text);
            failed = true;
        }
    }
    reporter.topic = "events";
    if (!failed)
        try_under_load(monitor);
    reporter.topic = "energy";
    pj_try_platform(monitor, &reporter);
    tell_all(monitor, &reporter);
    suggest_config(monitor, &reporter);
    return !failed && pj_monitor_is_counting(monitor);
}

static void log_finding(void *log, const struct pj_finding *finding)
{
    if (!finding->is_detail)
        pj_log(log, finding->level, "%s", finding->text);
}

void pj_diagnosis_log(const struct pj_monitor *monitor)
{
    tell_all(monitor,
             &(struct pj_reporter){.found = log_finding, .context = (void *)monitor->machine.log});
}
