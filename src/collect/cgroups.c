/* SPDX-License-Identifier: MIT */
#include "collect/cgroups.h"

#include "base/file.h"
#include "collect/counting.h"

#include <string.h>

static void credit(void *context, void *owner, int cpu, const struct pj_group_spec *spec,
                   const struct pj_delta *delta)
{
    pj_counting_credit(((struct pj_cgroups *)context)->machine, owner, cpu, spec, delta);
}

static void *adopt(void *context, const char *below)
{
    struct pj_tracked_cgroup *cgroup =
        pj_tracker_adopt(&((struct pj_cgroups *)context)->tracker, below);

    return cgroup && (cgroup->ended ? !cgroup->excluded : pj_counting_is_active(cgroup)) ? cgroup
                                                                                         : NULL;
}

static void take_usage_baseline(struct pj_cgroups *cgroups, const struct pj_tracked_cgroup *cgroup)
{
    struct pj_counting *counting = cgroup->counting;

    if (cgroups->usage_roots.has_counters)
        pj_usage_read(&cgroups->usage_roots, cgroup->below, &(struct pj_usage){0},
                      &counting->last_usage);
}

static int start_counting(void *context, struct pj_tracked_cgroup *cgroup)
{
    struct pj_subtree subtree = {cgroup->path, cgroup->below, cgroup->inode, cgroup->sealed,
                                 cgroup};
    struct pj_cgroups *cgroups = context;

    struct pj_counting *counting = pj_counting_reserve(cgroups->machine, cgroup);
    if (!counting)
        return -ENOMEM;

    if (cgroup->ever_ran)
        cgroup->is_new = false; /* it is selected again, and its first work has been counted */
    counting->remainder = (struct pj_remainder){.has_baseline = cgroup->is_new};
    if (cgroup->is_outer || pj_remainder_has_early_work(&cgroups->remainders, cgroup))
        pj_remainder_read(&cgroups->remainders, cgroup);
    if (cgroup->is_outer)
        return 0;

    take_usage_baseline(cgroups, cgroup);
    counting->counted = pj_engine_add(cgroups->engine, &subtree);
    return counting->counted ? 0 : -ENOMEM;
}

static void stop_counting(void *context, struct pj_tracked_cgroup *cgroup)
{
    struct pj_cgroups *cgroups = context;

    if (cgroup->is_outer)
        pj_remainder_read(&cgroups->remainders, cgroup);

    struct pj_counting *counting = cgroup->counting;
    if (counting && counting->counted)
        pj_engine_remove(cgroups->engine, PJ_TAKE(counting->counted));
}

static void admit(struct pj_cgroups *cgroups, bool retry)
{
    pj_engine_set_root(cgroups->engine, pj_tree_root_id(cgroups->tracker.tree));
    pj_engine_admit(cgroups->engine, retry);
}

static void attend(void *self)
{
    pj_tracker_attend(&((struct pj_cgroups *)self)->tracker);
    admit(self, false);
}

static uint64_t due_ns(const void *self)
{
    return pj_tracker_due_ns(&((const struct pj_cgroups *)self)->tracker);
}

/* The top of the hierarchy holds the idle task too, so its CPU time comes from /proc/stat. */
static void take_out_idle_time(struct pj_cgroups *cgroups, struct pj_tracked_cgroup *top)
{
    size_t n_slots = pj_setup_shape(&cgroups->machine->setup).n_slots;
    struct pj_counting *counting = top->counting;

    for (size_t i = 0; i < counting->n_counts; i += n_slots)
        counting->counts[i + PJ_TIME_SLOT] = (struct pj_count){0};

    PJ_FOR_EACH_CPU(cpu, pj_engine_cpus(cgroups->engine)) {
        struct pj_group_spec clock = {
            .keeps_time = true, .layout = pj_plan_layout(cgroups->plan, cpu)->groups[0].layout};
        struct pj_delta busy = {.enabled_ns = pj_load_cpu_ns(cgroups->machine->load, cpu)};

        credit(cgroups, top, cpu, &clock, &busy);
    }
}

static void read_cgroups(void *self)
{
    struct pj_cgroups *cgroups = self;

    pj_remainders_read(&cgroups->remainders);
    pj_engine_read(cgroups->engine);
    pj_remainders_credit(&cgroups->remainders);

    struct pj_tracked_cgroup *first = TAILQ_FIRST(&cgroups->tracker.cgroups);
    if (first && first->inode == PJ_TOP_ID && first->ran)
        take_out_idle_time(cgroups, first);
}

static void add_usage(struct pj_cgroups *cgroups, int memory_fd,
                      const struct pj_tracked_cgroup *cgroup, struct pj_sample *sample)
{
    bool has_series = !sample->is_pending && !sample->labels->is_pause;
    struct pj_counting *counting = cgroup->counting;

    if (cgroup->ended || cgroup->is_outer || !(has_series || cgroups->usage_roots.has_counters))
        return;

    counting->memory.may_have_run |=
        cgroup->ran || cgroups->on_some_cpus || !pj_counting_is_active(cgroup);
    pj_usage_read(&cgroups->usage_roots, cgroup->below, &counting->last_usage, &sample->usage);
    if (memory_fd >= 0)
        pj_usage_read_memory(&cgroups->usage_roots, memory_fd, cgroup->below, &counting->memory,
                             &sample->usage);
    if (cgroups->usage_roots.has_counters)
        pj_usage_subtract(&sample->usage, &counting->last_usage);
}

static void add_sample(struct pj_cgroups *cgroups, int memory_fd, struct pj_tracked_cgroup *cgroup,
                       struct pj_snapshot *snapshot)
{
    bool is_active = pj_counting_is_active(cgroup);

    struct pj_sample *sample =
        pj_samples_add(&snapshot->cgroups, cgroup->serial, pj_tracked_labels(cgroup, is_active));
    if (sample) {
        sample->is_pending = !cgroup->named || cgroup->excluded;
        sample->is_gone = cgroup->is_gone;
    }
    if (!sample || cgroup->excluded)
        return;

    sample->is_incomplete = (!is_active && !cgroup->ended && !cgroup->is_outer) ||
                            (cgroup->inode == PJ_TOP_ID && !pj_load_known(cgroups->machine->load));
    if (cgroups->usage_roots.has_any)
        add_usage(cgroups, memory_fd, cgroup, sample);
    pj_counting_fill(cgroup, snapshot, sample);
}

/* CpuStat does not know where a cgroup ran, and with the option CPUs the rest is not seen. */
static void add_cpus(const struct pj_cgroups *cgroups, struct pj_snapshot *snapshot)
{
    const struct pj_machine *machine = cgroups->machine;
    size_t n_cpus = machine->setup.n_cpus;

    snapshot->has_contention = true;
    if (cgroups->has_only_time || cgroups->on_some_cpus || !pj_load_known(machine->load))
        return;
    if (PJ_RESERVE(snapshot->cpus, snapshot->cpus_capacity, n_cpus) < 0)
        return;

    snapshot->n_cpus = n_cpus;
    for (size_t cpu = 0; cpu < n_cpus; cpu++)
        snapshot->cpus[cpu] =
            (struct pj_cpu_sample){pj_load_cpu_ns(machine->load, (int)cpu),
                                   pj_load_cpu_stolen_ns(machine->load, (int)cpu)};
}

/* The kernel works out Intel's top-down events when their whole group is read, and BPF reads one
 * counter at a time. That matters once Auto has run out of descriptors, and changed to BPF. */
static void drop_topdown(struct pj_cgroups *cgroups, struct pj_snapshot *snapshot)
{
    const struct pj_topdown *topdown = snapshot->setup->topdown;

    if (!topdown || !topdown->is_led_by_slots)
        return;

    pj_fault_raise(
        &cgroups->no_topdown, cgroups->machine->log,
        "there are no more series for Metrics topdown, since the BPF engine is now used. "
        "Raise MaxFiles");
    for (size_t i = 0; i < snapshot->n_operands; i++)
        memset(&snapshot->operands[i].of[PJ_OPERAND_TOPDOWN], 0,
               PJ_MAX_TOPDOWN_EVENTS * sizeof(double));
}

/* The first snapshot only starts the clock, so what was counted before it is thrown away. */
static void fill(void *self, struct pj_snapshot *snapshot)
{
    struct pj_cgroups *cgroups = self;
    bool is_baseline = snapshot->begin_ns == 0;
    struct pj_tracked_cgroup *cgroup;

    if (cgroups->machine->options->report_contention)
        add_cpus(cgroups, snapshot);
    if (!is_baseline)
        pj_tracker_take_names(&cgroups->tracker, cgroups->is_last);

    PJ_AUTO_CLOSE int memory_fd = pj_usage_open_memory(&cgroups->usage_roots);
    TAILQ_FOREACH(cgroup, &cgroups->tracker.cgroups, link) {
        /* An excluded cgroup stays while its name is looked up, since that name may select it. */
        if (!is_baseline && (!cgroup->excluded || cgroup->request))
            add_sample(cgroups, memory_fd, cgroup, snapshot);
        if (is_baseline && pj_counting_is_active(cgroup))
            take_usage_baseline(cgroups, cgroup);
        pj_counting_empty(cgroup);
    }
    pj_tracker_end_sweep(&cgroups->tracker);
    admit(cgroups, true);

    struct pj_engine_status engine = pj_engine_status(cgroups->engine);
    snapshot->counted_cpus = *pj_engine_cpus(cgroups->engine);
    snapshot->health.n_counted = engine.n_active;
    snapshot->health.n_skipped = engine.n_skipped + pj_tree_count_unseen(cgroups->tracker.tree);
    snapshot->health.samples_dropped += engine.samples_dropped;
    snapshot->health.uses_bpf = engine.kind == PJ_ENGINE_BPF;
    if (engine.kind == PJ_ENGINE_BPF)
        drop_topdown(cgroups, snapshot);
}

int pj_cgroups_open(struct pj_cgroups *cgroups, struct pj_machine *machine, struct pj_error *error)
{
    cgroups->machine = machine;
    cgroups->on_some_cpus = pj_cpuset_count(&machine->options->cpus) > 0;

    int err = pj_tracker_open(&cgroups->tracker, machine->options, machine->log, error);
    if (err < 0)
        return err;

    err = pj_usage_find_roots(&cgroups->tracker.root, machine->options, &cgroups->usage_roots);
    if (err < 0)
        return pj_machine_fail(err, error);

    const char *pressure = cgroups->usage_roots.of[PJ_PRESSURE].path;
    if (machine->options->report_contention &&
        pj_options_given(machine->options, "ReportContention") &&
        (!*pressure || pj_file_check("/proc", "pressure/cpu") == -ENOENT))
        pj_log(
            machine->log, PJ_WARNING,
            "there are no series for ReportContention, since it needs cgroup v2 and its pressure "
            "files. Some kernels need psi=1 at boot for those");
    return 0;
}

struct pj_cpuset pj_cgroups_cpus(const struct pj_cgroups *cgroups)
{
    return cgroups->has_only_time ? cgroups->machine->topology->online
                                  : pj_machine_cpus(cgroups->machine);
}

/* On cgroup v1, only the hierarchy of cpuacct has CPU time. Only CpuStat cannot do without. */
static int find_time_root(struct pj_cgroups *cgroups, struct pj_error *error)
{
    const struct pj_root *root = &cgroups->tracker.root;

    cgroups->time_root = *root;

    int err = root->v1 ? pj_root_in_controller(root, "cpuacct", &cgroups->time_root) : 0;
    if (err < 0 && cgroups->has_only_time)
        return PJ_FAIL(
            error, err,
            "%.400s%sthe CpuStat engine needs cgroup v2, or cpuacct mounted beside %.300s",
            cgroups->engine_reason.text, cgroups->engine_reason.text[0] ? "; and " : "",
            root->path);
    return 0;
}

int pj_cgroups_make_engine(struct pj_cgroups *cgroups, const struct pj_plan *plan,
                           struct pj_error *error)
{
    struct pj_machine *machine = cgroups->machine;
    struct pj_cpuset cpus = pj_cgroups_cpus(cgroups);

    int err = find_time_root(cgroups, error);
    if (err < 0)
        return err;

    cgroups->plan = plan;
    cgroups->engine = pj_engine_new(&(struct pj_engine_options){
        .kind = cgroups->has_only_time ? PJ_ENGINE_CPU_STAT
                                       : (enum pj_engine_kind)machine->options->engine,
        .plan = plan,
        .n_cpus = machine->topology->n_cpus,
        .max_cgroups = (size_t)machine->options->max_cgroups,
        .v1 = cgroups->tracker.root.v1,
        .usage_root = &cgroups->time_root,
        .sink = {credit, adopt, cgroups},
        .files = &machine->files,
        .log = machine->log,
    });
    if (!cgroups->engine)
        return PJ_NO_MEMORY(error);
    pj_engine_set_cpus(cgroups->engine, &cpus);
    return 0;
}

/* The files know nothing of the CPUs option. In another v1 hierarchy, they may be of other work. */
static bool are_files_comparable(const struct pj_cgroups *cgroups)
{
    return !cgroups->on_some_cpus &&
           strcmp(cgroups->time_root.path, cgroups->tracker.root.path) == 0;
}

int pj_cgroups_start(struct pj_cgroups *cgroups)
{
    struct pj_tracker_listener listener = {start_counting, stop_counting, cgroups};

    cgroups->remainders = (struct pj_remainders){
        .machine = cgroups->machine,
        .engine = cgroups->engine,
        .tracker = &cgroups->tracker,
    };
    if (are_files_comparable(cgroups))
        cgroups->remainders.time_root = &cgroups->time_root;

    if (pj_tracker_start(&cgroups->tracker, listener) < 0)
        return -ENOMEM;
    attend(cgroups);
    return 0;
}

static void close_cgroups(void *self)
{
    pj_engine_free(((struct pj_cgroups *)self)->engine);
    pj_tracker_close(&((struct pj_cgroups *)self)->tracker);
}

const struct pj_collector_ops pj_cgroups_ops = {
    .read = read_cgroups, .fill = fill, .attend = attend, .due_ns = due_ns, .close = close_cgroups};
