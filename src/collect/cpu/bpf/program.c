/* SPDX-License-Identifier: MIT */
#include "collect/cpu/bpf/program.h"

#include "base/file.h"
#include "base/shortage.h"
#include "host/privilege.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <credit.skel.h>
#include <malloc.h>
#include <string.h>
#include <sys/param.h>

#define BATCH 256
#define VERIFIER_LOG_SIZE (1 << 20)
#define MKDIRS_SIZE (128 << 10) /* about 1,000 paths */
#define SPARE_ENTRIES 4096
#define FLUSH_TRIES 3

/* Room for every cgroup on every CPU would take gigabytes of a large host. */
#define CPUS_FOR_EACH_CGROUP 16
#define MIN_LARGE_MAP 131072U

struct pj_program {
    struct pj_program_options options;
    struct credit_bpf *skeleton;
    struct ring_buffer *mkdirs;
    uint64_t active_map; /* which of the two maps credits go to */
    struct pj_bpf_losses losses;
    struct pj_bpf_key keys[BATCH];
    struct pj_bpf_reading readings[];
};

PJ_DEFINE_CLEANUP(struct pj_program *, pj_program_free)

static int on_mkdir_event(void *context, void *record, size_t size)
{
    const struct pj_program *program = context;
    const struct pj_bpf_mkdir *event = record;
    const char *below = event->path + strlen(event->path);

    /* The path starts at the top of the hierarchy, which a cgroup namespace may hide from us. */
    for (uint64_t i = 0; below && i < event->depth; i++)
        below = memrchr(event->path, '/', (size_t)(below - event->path));

    program->options.created(program->options.context, event->cgroup_id, below ?: "");
    return 0;
}

/* These calls fail only on a map that has already been created. */
static void size_maps(const struct pj_program_options *options, const struct credit_bpf *skeleton)
{
    __u32 credit_size = (__u32)(options->n_counters * sizeof(struct pj_bpf_reading));
    size_t n_possible = (options->max_cgroups + SPARE_ENTRIES / 4) * options->n_cpus;
    size_t n_credits =
        MIN(n_possible, MAX(options->max_cgroups * CPUS_FOR_EACH_CGROUP, MIN_LARGE_MAP));

    bpf_map__set_max_entries(skeleton->maps.counters,
                             (__u32)(options->n_cpus * options->n_counters));
    bpf_map__set_max_entries(skeleton->maps.cpus, (__u32)options->n_cpus);
    bpf_map__set_max_entries(skeleton->maps.tracked,
                             (__u32)options->max_cgroups + 2 * SPARE_ENTRIES);
    bpf_map__set_max_entries(skeleton->maps.mkdirs, MKDIRS_SIZE);
    bpf_map__set_max_entries(skeleton->maps.credits_0, (__u32)n_credits);
    bpf_map__set_max_entries(skeleton->maps.credits_1, (__u32)n_credits);
    bpf_map__set_value_size(skeleton->maps.credits_0, credit_size);
    bpf_map__set_value_size(skeleton->maps.credits_1, credit_size);
}

static int load(struct pj_program *program, bool reads_times, char *verifier_log)
{
    struct bpf_object_open_opts options = {
        .sz = sizeof options,
        .kernel_log_buf = verifier_log,
        .kernel_log_size = VERIFIER_LOG_SIZE,
    };

    program->skeleton = credit_bpf__open_opts(&options);
    if (!program->skeleton)
        return -errno;

    program->skeleton->rodata->n_counters = (__u32)program->options.n_counters;
    program->skeleton->rodata->reads_times = reads_times;
    program->skeleton->rodata->on_v1 = program->options.v1;
    size_maps(&program->options, program->skeleton);

    int err = credit_bpf__load(program->skeleton) ?: credit_bpf__attach(program->skeleton);
    if (err < 0)
        return err;

    program->mkdirs = ring_buffer__new(bpf_map__fd(program->skeleton->maps.mkdirs), on_mkdir_event,
                                       program, NULL);
    return program->mkdirs ? 0 : -errno;
}

/* The verifier's verdict is the line before its statistics. */
static const char *find_verdict(char *verifier_log, int err)
{
    char *statistics = strstr(verifier_log, "\nprocessed ");
    if (!statistics)
        return pj_strerror(err);

    *statistics = '\0';

    const char *newline = strrchr(verifier_log, '\n');
    return newline ? newline + 1 : verifier_log;
}

static int explain(int err, char *verifier_log, struct pj_error *error)
{
    if (pj_file_check("/sys/kernel/btf", "vmlinux") < 0)
        return PJ_FAIL(error, err,
                       "the kernel has no BTF (CONFIG_DEBUG_INFO_BTF), or /sys is not mounted");

    /* Lockdown hides the helpers that read kernel memory, which every kernel with BTF has. */
    if (strstr(verifier_log, "func bpf_probe_read") ||
        strstr(verifier_log, "helper bpf_probe_read"))
        return PJ_FAIL(error, err, "%s", PJ_LOCKDOWN_ADVICE);
    if (err == -EPERM || (err == -EACCES && !*verifier_log)) {
        pj_privilege_explain(PJ_NEED_BPF, err, error);
        return err;
    }
    if (pj_is_shortage(err))
        return PJ_FAIL(error, err, "loading it failed: %s", pj_strerror(err));

    /* libbpf gives ESRCH whatever the cause, so treat it as a transient shortage. */
    if (err == -ESRCH)
        return PJ_FAIL(error, -ENOMEM,
                       "libbpf cannot read the kernel's BTF. It is short of memory or "
                       "descriptors, or needs an upgrade for this kernel");
    return PJ_FAIL(error, err,
                   "the kernel refused the program, which needs Linux 5.14 or later: %.200s",
                   find_verdict(verifier_log, err));
}

int pj_program_load(const struct pj_program_options *options, struct pj_program **out,
                    struct pj_error *error)
{
    /* With 32 bits, a cgroup's inode is only half of the id that the kernel knows it by. */
    if (sizeof(long) < sizeof(uint64_t))
        return PJ_FAIL(error, -ENOSYS, "it needs a 64-bit system");
    if (options->n_counters > PJ_BPF_MAX_COUNTERS)
        return PJ_FAIL(error, -E2BIG, "it takes at most %d counters on a CPU: count fewer events",
                       PJ_BPF_MAX_COUNTERS);

    size_t batch_size = BATCH * options->n_counters * sizeof(struct pj_bpf_reading);
    PJ_AUTO(pj_program_free) struct pj_program *program = calloc(1, sizeof *program + batch_size);
    PJ_AUTO_FREE char *verifier_log = calloc(1, VERIFIER_LOG_SIZE);
    if (!program || !verifier_log)
        return PJ_NO_MEMORY(error);
    program->options = *options;

    /* libbpf would print to standard error, and its setting is the whole process's. */
    libbpf_print_fn_t print = libbpf_set_print(NULL);
    int err = load(program, true, verifier_log);
    if (err == -EINVAL && strstr(verifier_log, "bpf_perf_event_read_value#")) {
        credit_bpf__destroy(PJ_TAKE(program->skeleton));
        err = load(program, false, verifier_log);
    }
    libbpf_set_print(print);
    if (err < 0)
        return explain(err, verifier_log, error);

    /* Reading the kernel's types took several megabytes, which are free now. */
    malloc_trim(0);
    *out = PJ_TAKE(program);
    return 0;
}

void pj_program_free(struct pj_program *program)
{
    if (!program)
        return;
    ring_buffer__free(program->mkdirs);
    credit_bpf__destroy(program->skeleton);
    free(program);
}

int pj_program_set_counters(struct pj_program *program, int cpu, struct pj_group *const *groups,
                            size_t n_groups)
{
    int counters = bpf_map__fd(program->skeleton->maps.counters);
    __u32 first = (__u32)((size_t)cpu * program->options.n_counters);
    struct pj_bpf_cpu fresh = {.active_map = program->active_map};

    for (size_t g = 0, leader = 0; g < n_groups; g++) {
        fresh.leaders |= UINT64_C(1) << leader;
        leader += pj_group_spec(groups[g])->count;
    }
    for (__u32 index = first; index < first + program->options.n_counters; index++)
        bpf_map_delete_elem(counters, &index);

    int err = bpf_map_update_elem(bpf_map__fd(program->skeleton->maps.cpus), &cpu, &fresh, BPF_ANY);
    for (size_t g = 0; err == 0 && g < n_groups; g++) {
        for (size_t i = 0; err == 0 && i < pj_group_spec(groups[g])->count; i++, first++)
            err = bpf_map_update_elem(counters, &first, &(int){pj_group_fd(groups[g], i)}, BPF_ANY);
    }
    return err;
}

bool pj_program_reads_times(const struct pj_program *program)
{
    return program->skeleton->rodata->reads_times;
}

void pj_program_set_root(struct pj_program *program, uint64_t id)
{
    program->skeleton->bss->root_id = id;
}

int pj_program_track(struct pj_program *program, uint64_t id, enum pj_bpf_tracking how)
{
    return bpf_map_update_elem(bpf_map__fd(program->skeleton->maps.tracked), &id, &(__u32){how},
                               BPF_ANY);
}

void pj_program_untrack(struct pj_program *program, uint64_t id)
{
    bpf_map_delete_elem(bpf_map__fd(program->skeleton->maps.tracked), &id);
}

void pj_program_take_mkdirs(struct pj_program *program)
{
    ring_buffer__consume(program->mkdirs);
}

/* The call allocates, and so can fail. ENXIO is a CPU that has just gone offline. */
static void flush(const struct pj_program *program, int cpu)
{
    struct bpf_test_run_opts run = {
        .sz = sizeof run,
        .ctx_in = &program->active_map,
        .ctx_size_in = sizeof program->active_map,
        .flags = BPF_F_TEST_RUN_ON_CPU,
        .cpu = (__u32)cpu,
    };

    for (int tries = 0; tries < FLUSH_TRIES; tries++) {
        int err = bpf_prog_test_run_opts(bpf_program__fd(program->skeleton->progs.flush), &run);
        if (err == 0 || err == -ENXIO)
            return;
    }
}

void pj_program_swap_maps(struct pj_program *program, const struct pj_cpuset *cpus)
{
    program->active_map = !program->active_map;
    PJ_FOR_EACH_CPU(cpu, cpus)
        flush(program, cpu);
}

void pj_program_take_credits(struct pj_program *program)
{
    const struct credit_bpf *skeleton = program->skeleton;
    int inactive =
        bpf_map__fd(program->active_map ? skeleton->maps.credits_0 : skeleton->maps.credits_1);
    __u32 position = 0;

    /* The last batch comes with ENOENT. After any other error the rest stays until this map is next
     * drained, but the `count` entries that the kernel returned are already deleted. */
    for (int err = 0; err == 0;) {
        __u32 count = BATCH;

        err = bpf_map_lookup_and_delete_batch(inactive, &position, &position, program->keys,
                                              program->readings, &count, NULL);
        if (err == -EFAULT || (err < 0 && err != -ENOENT && count == BATCH))
            return;
        for (__u32 i = 0; i < count; i++)
            program->options.credited(program->options.context, &program->keys[i],
                                      &program->readings[i * program->options.n_counters]);
    }
}

struct pj_bpf_losses pj_program_take_losses(struct pj_program *program)
{
    const volatile struct pj_bpf_losses *current = &program->skeleton->bss->losses;
    struct pj_bpf_losses before = program->losses,
                         now = {current->no_room, current->missed_switches};

    program->losses = now;
    return (struct pj_bpf_losses){now.no_room - before.no_room,
                                  now.missed_switches - before.missed_switches};
}
