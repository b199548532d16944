/* SPDX-License-Identifier: MIT */
/* The BPF backend: one set of counters per CPU, whose counts a BPF program splits by cgroup. */
#include "collect/cpu/backend.h"

#include "collect/cpu/bpf/owner_map.h"
#include "perf/trial.h"

_Static_assert(PJ_BPF_MAX_DEPTH == PJ_MAX_DEPTH, "the program goes as deep as the walk");
_Static_assert(PJ_BPF_MAX_COUNTERS == PJ_MAX_LAYOUT_FILES, "it has room for every plan");

struct bpf {
    struct pj_engine_state *state;
    struct pj_program *program;
    struct pj_owner_map owners;
    bool discarding, has_missed_switches;
    struct pj_fault full, bad_cpu;

    double *running_shares; /* running / enabled of each group, if the program cannot read times */
    size_t stride;
    struct pj_group *groups[]; /* `stride` for each CPU */
};

static void bpf_close(void *self)
{
    struct bpf *bpf = self;

    if (bpf->program)
        bpf->state->options.files->held -= PJ_BPF_OWN_FILES;
    pj_program_free(bpf->program);
    for (size_t i = 0; i < bpf->state->options.n_cpus * bpf->stride; i++)
        pj_group_free(bpf->groups[i]);
    pj_owner_map_clear(&bpf->owners);
    free(bpf->running_shares);
    free(bpf);
}

PJ_DEFINE_CLEANUP(struct bpf *, bpf_close)

static void on_created(void *context, uint64_t id, const char *below)
{
    struct bpf *bpf = context;

    pj_owner_map_add_pending(&bpf->owners, id, below);
}

static struct pj_group **on_cpu(struct bpf *bpf, int cpu)
{
    return &bpf->groups[(size_t)cpu * bpf->stride];
}

static void on_credited(void *context, const struct pj_bpf_key *key,
                        const struct pj_bpf_reading *readings)
{
    struct bpf *bpf = context;
    const struct pj_engine_sink *sink = &bpf->state->options.sink;
    const struct pj_layout *layout = pj_plan_layout(bpf->state->options.plan, (int)key->cpu);

    if (bpf->discarding || !layout)
        return;

    void *owner = pj_owner_map_find_owner(&bpf->owners, key->cgroup_id, sink);
    for (size_t g = 0; owner && g < layout->n_groups; g++) {
        const struct pj_group_spec *spec = &layout->groups[g];
        struct pj_delta delta = {.enabled_ns = readings->enabled_ns,
                                 .running_ns = readings->running_ns};

        if (bpf->running_shares)
            delta.running_ns = (uint64_t)((double)delta.enabled_ns *
                                          bpf->running_shares[key->cpu * bpf->stride + g]);
        for (size_t i = 0; i < spec->count; i++)
            delta.counts[i] = readings++->count;
        if (delta.enabled_ns > 0)
            sink->credit(sink->context, owner, (int)key->cpu, spec, &delta);
    }
}

static void disarm(struct bpf *bpf, int cpu)
{
    pj_program_set_counters(bpf->program, cpu, NULL, 0);
    for (size_t i = 0; i < bpf->stride; i++)
        pj_group_free(PJ_TAKE(on_cpu(bpf, cpu)[i]));
}

static int arm(struct bpf *bpf, int cpu)
{
    const struct pj_engine_options *options = &bpf->state->options;
    const struct pj_layout *layout = pj_plan_layout(options->plan, cpu);
    struct pj_group **groups = on_cpu(bpf, cpu);
    struct pj_target target = {.kind = PJ_TARGET_CPU, .cpu = cpu};
    int err = 0;

    for (size_t i = 0; err == 0 && i < layout->n_groups; i++)
        err = pj_group_open(&layout->groups[i], target, options->files, &groups[i]);
    if (err == 0)
        err = pj_program_set_counters(bpf->program, cpu, groups, layout->n_groups);
    if (err < 0)
        disarm(bpf, cpu);
    return err;
}

/* A CPU that has just gone offline is no error: its hotplug canary will report it. */
static int arm_all(struct bpf *bpf)
{
    int result = 0;

    PJ_FOR_EACH_CPU(cpu, &bpf->state->cpus) {
        int err = on_cpu(bpf, cpu)[0] ? 0 : arm(bpf, cpu);

        if (err < 0 && err != -ENODEV)
            result = err;
    }
    return result;
}

static void rearm(struct bpf *bpf)
{
    const struct pj_log *log = bpf->state->options.log;
    struct pj_error why;

    int err = arm_all(bpf);
    if (err == 0) {
        pj_fault_clear(&bpf->bad_cpu, log, "every CPU has its counters again");
        return;
    }
    pj_trial_explain(err, &why);
    pj_fault_raise(&bpf->bad_cpu, log, "cannot open the counters of every CPU: %s", why.text);
}

static int bpf_open(struct pj_engine_state *state, void **self, struct pj_error *error)
{
    const struct pj_engine_options *options = &state->options;
    size_t stride = pj_plan_most_groups(options->plan);
    size_t size = sizeof(struct bpf) + options->n_cpus * stride * sizeof(struct pj_group *);

    PJ_AUTO(bpf_close) struct bpf *bpf = calloc(1, size);
    if (!bpf)
        return PJ_NO_MEMORY(error);

    bpf->state = state;
    bpf->stride = stride;

    struct pj_program_options program = {
        .n_cpus = options->n_cpus,
        .n_counters = pj_plan_most_files(options->plan),
        .max_cgroups = options->max_cgroups,
        .v1 = options->v1,
        .created = on_created,
        .credited = on_credited,
        .context = bpf,
    };
    if (!pj_files_fit(options->files, PJ_BPF_OWN_FILES))
        return PJ_FAIL(error, PJ_OVER_BUDGET,
                       "there are no descriptors left for it: raise MaxFiles");

    int err = pj_program_load(&program, &bpf->program, error);
    if (err < 0)
        return err;
    options->files->held += PJ_BPF_OWN_FILES;
    pj_owner_map_init(&bpf->owners, bpf->program);

    if (!pj_program_reads_times(bpf->program)) {
        bpf->running_shares = calloc(options->n_cpus * stride, sizeof *bpf->running_shares);
        if (!bpf->running_shares)
            return PJ_NO_MEMORY(error);
    }

    err = arm_all(bpf);
    if (err < 0) {
        pj_trial_explain(err, error);
        return err;
    }
    pj_program_set_root(bpf->program, state->root_id);
    *self = PJ_TAKE(bpf);
    return 0;
}

static int bpf_start(void *self, struct pj_counted *counted)
{
    struct bpf *bpf = self;

    return pj_owner_map_add(&bpf->owners, &counted->subtree);
}

static void bpf_stop(void *self, struct pj_counted *counted)
{
    struct bpf *bpf = self;

    pj_owner_map_remove(&bpf->owners, counted->subtree.id);
}

static void bpf_change_cpus(void *self, const struct pj_cpuset *lost)
{
    PJ_FOR_EACH_CPU(cpu, lost)
        disarm(self, cpu);
    rearm(self);
}

static void bpf_catch_up(void *self)
{
    struct bpf *bpf = self;

    pj_program_set_root(bpf->program, bpf->state->root_id);
    pj_program_take_mkdirs(bpf->program);
}

static void report_losses(struct bpf *bpf)
{
    const struct pj_log *log = bpf->state->options.log;
    struct pj_bpf_losses losses = pj_program_take_losses(bpf->program);

    bpf->state->samples_dropped += losses.no_room + losses.missed_switches;
    if (losses.missed_switches > 0 && !bpf->has_missed_switches)
        pj_log(log, PJ_INFO,
               "this kernel does not run the BPF program at every context switch. The time around "
               "each missed switch is booked as other, and counted in samples_dropped. Engine "
               "\"Groups\" misses none");
    bpf->has_missed_switches |= losses.missed_switches > 0;

    if (losses.no_room == 0)
        pj_fault_clear(&bpf->full, log, "the BPF map has room again");
    else
        pj_fault_raise(
            &bpf->full, log,
            "more cgroups ran in one interval than the BPF map holds, so some of their work "
            "is booked as other. Raise MaxCgroups, or shorten the interval");
}

/* Without times from the program, all cgroups on a CPU get that CPU's multiplexing ratio. */
static void read_running_shares(struct bpf *bpf)
{
    for (size_t i = 0; bpf->running_shares && i < bpf->state->options.n_cpus * bpf->stride; i++) {
        struct pj_delta delta;

        if (bpf->groups[i] && pj_group_read(bpf->groups[i], &delta) == 0 && delta.enabled_ns > 0)
            bpf->running_shares[i] = (double)delta.running_ns / (double)delta.enabled_ns;
    }
}

static void bpf_read(void *self)
{
    struct bpf *bpf = self;

    pj_owner_map_begin_read(&bpf->owners);
    pj_program_swap_maps(bpf->program, &bpf->state->cpus);
    read_running_shares(bpf);
    bpf_catch_up(bpf);
    pj_program_take_credits(bpf->program);
    pj_owner_map_end_read(&bpf->owners);
    report_losses(bpf);
    if (bpf->bad_cpu.standing)
        rearm(bpf);
}

static void bpf_discard(void *self)
{
    struct bpf *bpf = self;

    bpf->discarding = true;
    pj_program_swap_maps(bpf->program, &bpf->state->cpus);
    pj_program_take_credits(bpf->program);
    bpf->discarding = false;
}

const struct pj_backend pj_bpf_backend = {
    .kind = PJ_ENGINE_BPF,
    .open = bpf_open,
    .close = bpf_close,
    .start = bpf_start,
    .stop = bpf_stop,
    .change_cpus = bpf_change_cpus,
    .catch_up = bpf_catch_up,
    .read = bpf_read,
    .discard = bpf_discard,
};
