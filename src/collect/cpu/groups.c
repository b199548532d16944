/* SPDX-License-Identifier: MIT */
/* The groups backend: each cgroup has its own perf cgroup events on each CPU. */
#include "collect/cpu/backend.h"

#include "base/shortage.h"
#include "host/kernel.h"
#include "perf/mmap_seq.h"

#include <fcntl.h>
#include <math.h>
#include <sys/stat.h>

/* Half of vm.max_map_count's default, since the daemon needs mappings too. */
#define MAX_MAPPINGS 32768

/* Where the pages count against other processes' locked memory: an eighth of the usual 8 MB. */
#define MAX_SHARED_BYTES (1 << 20)

#define MAX_SCALING 0.01 /* that is taken for no turns at all */

/* The open groups of one cgroup. For an idle cgroup, a sweep touches only `seqs`. */
struct pj_group_set {
    struct pj_group **groups;  /* `stride` for each CPU, the one that keeps time first */
    struct pj_mmap_seq seqs[]; /* for each CPU, on that first group */
};

struct groups {
    struct pj_engine_state *state;
    size_t stride;
    size_t n_mappings, max_mappings;
    bool distrusts_turns;

    /* With no task or cgroup event open, opening one takes 6 ms, to patch the scheduler. */
    struct pj_group_spec dummy;
    struct pj_group *keepalive;
};

static int groups_open(struct pj_engine_state *state, void **self, struct pj_error *error)
{
    struct groups *groups = calloc(1, sizeof *groups);
    if (!groups)
        return PJ_NO_MEMORY(error);

    groups->state = state;
    groups->distrusts_turns = pj_kernel_may_miscount_turns(pj_kernel_running());
    groups->stride = pj_plan_most_groups(state->options.plan);

    groups->dummy = pj_group_dummy(1);
    int err = pj_group_open(&groups->dummy, (struct pj_target){.kind = PJ_TARGET_SELF},
                            state->options.files, &groups->keepalive);
    if (pj_is_shortage(err)) {
        free(groups);
        return PJ_FAIL(error, err, "%s", pj_strerror(err));
    }

    if (err == 0 && pj_mmap_seq_works(groups->keepalive))
        groups->max_mappings = pj_kernel_shares_locked_memory(pj_kernel_running())
                                   ? MAX_SHARED_BYTES / (size_t)getpagesize()
                                   : MAX_MAPPINGS;
    else
        pj_log(state->options.log, PJ_INFO,
               "mapped pages cannot tell here which groups have run, so all are read");

    *self = groups;
    return 0;
}

static struct pj_group_set *new_set(const struct groups *groups)
{
    size_t n_cpus = groups->state->options.n_cpus;
    size_t size_each = sizeof(struct pj_mmap_seq) + groups->stride * sizeof(struct pj_group *);

    struct pj_group_set *set = calloc(1, sizeof *set + n_cpus * size_each);
    if (set)
        set->groups = (void *)&set->seqs[n_cpus];
    return set;
}

static struct pj_group **on_cpu(const struct groups *groups, const struct pj_counted *counted,
                                int cpu)
{
    return counted->set->groups + (size_t)cpu * groups->stride;
}

static void close_cpu(struct groups *groups, const struct pj_counted *counted, int cpu)
{
    struct pj_mmap_seq *seq = &counted->set->seqs[cpu];
    struct pj_group **group = on_cpu(groups, counted, cpu);

    groups->n_mappings -= seq->attached;
    pj_mmap_seq_detach(seq);
    for (size_t i = 0; i < groups->stride; i++)
        pj_group_free(PJ_TAKE(group[i]));
}

static void free_set(struct groups *groups, struct pj_counted *counted)
{
    for (int cpu = 0; cpu < (int)groups->state->options.n_cpus; cpu++)
        close_cpu(groups, counted, cpu);
    free(PJ_TAKE(counted->set));
}

static void groups_close(void *self)
{
    struct groups *groups = self;
    struct pj_counted *counted;

    TAILQ_FOREACH(counted, &groups->state->lists[PJ_COUNTED_ACTIVE], link)
        free_set(groups, counted);
    pj_group_free(groups->keepalive);
    free(groups);
}

/* A count that would have to be scaled by a doubtful time is made unknown. */
static void drop_if_scaled(struct groups *groups, struct pj_delta *delta)
{
    if (delta->running_ns == 0 ||
        fabs((double)delta->enabled_ns / (double)delta->running_ns - 1) <= MAX_SCALING)
        return;
    *delta = (struct pj_delta){.enabled_ns = delta->enabled_ns};
    groups->state->has_miscounted = true;
}

static void read_cpu(struct groups *groups, const struct pj_counted *counted, int cpu)
{
    const struct pj_engine_sink *sink = &groups->state->options.sink;
    struct pj_mmap_seq *seq = &counted->set->seqs[cpu];
    struct pj_group **group = on_cpu(groups, counted, cpu);
    uint64_t clock_ns = 0;
    bool has_wrong_times = false;

    for (size_t i = 0; i < groups->stride && group[i]; i++) {
        const struct pj_group_spec *spec = pj_group_spec(group[i]);
        struct pj_delta delta;

        /* What is not read now is read next time. */
        int err =
            i == 0 ? pj_mmap_seq_read(seq, group[0], &delta) : pj_group_read(group[i], &delta);
        if (err < 0) {
            groups->state->samples_dropped++;
            seq->idle = false;
            return;
        }

        if (spec->keeps_time) {
            clock_ns = delta.counts[spec->clock];
            has_wrong_times = pj_delta_has_wrong_times(&delta, clock_ns);

            /* A small error in the times cannot be told from noise, and must not be billed. This
             * group has only software events, so it ran for all of the time. */
            delta.enabled_ns = delta.running_ns = clock_ns;
        } else if (has_wrong_times) {
            pj_delta_fix_times(&delta, clock_ns);
        }
        if (groups->distrusts_turns && !spec->keeps_time)
            drop_if_scaled(groups, &delta);
        if (delta.enabled_ns > 0)
            sink->credit(sink->context, counted->subtree.owner, cpu, spec, &delta);
    }
}

/* The first group runs whenever the cgroup does, so if it has not, none has. */
static void read_cgroup(struct groups *groups, const struct pj_counted *counted)
{
    for (int cpu = 0; cpu < (int)groups->state->options.n_cpus; cpu++) {
        if (pj_mmap_seq_may_have_run(&counted->set->seqs[cpu]))
            read_cpu(groups, counted, cpu);
    }
}

static int open_cpu(struct groups *groups, const struct pj_counted *counted, int cgroup_fd, int cpu)
{
    const struct pj_engine_options *options = &groups->state->options;
    const struct pj_layout *layout = pj_plan_layout(options->plan, cpu);
    struct pj_target target = {.kind = PJ_TARGET_CGROUP, .id = cgroup_fd, .cpu = cpu};
    struct pj_mmap_seq *seq = &counted->set->seqs[cpu];
    struct pj_group **group = on_cpu(groups, counted, cpu);

    for (size_t i = 0; i < layout->n_groups; i++) {
        int err = pj_group_open(&layout->groups[i], target, options->files, &group[i]);
        if (err < 0)
            return err;
    }

    if (groups->n_mappings < groups->max_mappings)
        pj_mmap_seq_attach(seq, group[0]);
    groups->n_mappings += seq->attached;
    return 0;
}

static bool is_still_there(const struct pj_subtree *subtree)
{
    struct stat status;

    return stat(subtree->path, &status) == 0 && status.st_ino == subtree->id;
}

static int groups_start(void *self, struct pj_counted *counted)
{
    struct groups *groups = self;
    struct stat status;

    if (!counted->set)
        counted->set = new_set(groups);
    if (!counted->set)
        return -ENOMEM;

    PJ_AUTO_CLOSE int fd = open(counted->subtree.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT || errno == ENODEV ? -ESTALE : -errno;
    if (fstat(fd, &status) < 0 || status.st_ino != counted->subtree.id)
        return -ESTALE;

    PJ_FOR_EACH_CPU(cpu, &groups->state->cpus) {
        int err = on_cpu(groups, counted, cpu)[0] ? 0 : open_cpu(groups, counted, fd, cpu);

        /* The CPU has just gone offline, which its hotplug canary will report. */
        if (err == -ENODEV)
            close_cpu(groups, counted, cpu);
        else if (err < 0)
            return is_still_there(&counted->subtree) ? err : -ESTALE;
    }
    return 0;
}

/* Open events would keep a removed cgroup in the kernel's memory, so they are closed at once. */
static void groups_stop(void *self, struct pj_counted *counted)
{
    if (!counted->set)
        return;
    read_cgroup(self, counted);
    free_set(self, counted);
}

static void groups_change_cpus(void *self, const struct pj_cpuset *lost)
{
    struct groups *groups = self;
    struct pj_counted *counted;

    TAILQ_FOREACH(counted, &groups->state->lists[PJ_COUNTED_ACTIVE], link) {
        PJ_FOR_EACH_CPU(cpu, lost) {
            read_cpu(groups, counted, cpu);
            close_cpu(groups, counted, cpu);
        }
    }
}

static void groups_read(void *self)
{
    struct groups *groups = self;
    struct pj_counted *counted;

    TAILQ_FOREACH(counted, &groups->state->lists[PJ_COUNTED_ACTIVE], link)
        read_cgroup(groups, counted);
}

const struct pj_backend pj_groups_backend = {
    .kind = PJ_ENGINE_GROUPS,
    .open = groups_open,
    .close = groups_close,
    .start = groups_start,
    .stop = groups_stop,
    .change_cpus = groups_change_cpus,
    .read = groups_read,
};
