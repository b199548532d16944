/* The kernel does the work: each cgroup has its own groups on each CPU. */
#include "engine/backend.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

/* Half of vm.max_map_count's default: the daemon needs mappings too. Each of ours has a descriptor.
 */
#define MAX_MAPPINGS 32768

/* A cgroup has an array of groups: `stride` for each CPU, the one that keeps time first. */
struct groups {
    struct pj_engine_state *state;
    size_t stride;
    bool can_skip;

    /* With no task or cgroup event open, opening one takes 6 ms, to patch the scheduler. */
    struct pj_group_spec dummy;
    struct pj_group *primer;
};

/* That the page changes whenever the event is scheduled in is how kernels behave, not a promise. */
static bool page_shows_activity(struct pj_group *group)
{
    if (pj_group_watch(group) < 0 || pj_group_disable(group) < 0 || pj_group_reset(group) < 0 ||
        pj_group_reset(group) < 0 || pj_group_may_have_run(group))
        return false;

    return pj_group_enable(group) == 0 && pj_group_may_have_run(group);
}

static int groups_open(struct pj_engine_state *state, void **self, struct pj_error *error)
{
    struct groups *groups = calloc(1, sizeof *groups);
    if (!groups)
        return PJ_FAIL(error, -ENOMEM, "out of memory");

    groups->state = state;
    groups->stride = pj_plan_most_groups(state->options.plan);

    groups->dummy = pj_group_dummy(1);
    if (pj_group_open(&groups->dummy, (struct pj_target){.kind = PJ_TARGET_SELF},
                      state->options.files, &groups->primer) == 0) {
        groups->can_skip = page_shows_activity(groups->primer);
        pj_group_disable(groups->primer);
    }
    if (!groups->can_skip)
        pj_log(state->options.log, PJ_INFO,
               "this kernel does not show which groups have run, so all are read");

    *self = groups;
    return 0;
}

static void free_groups(const struct groups *groups, struct pj_counted *counted)
{
    for (size_t i = 0; i < groups->state->options.n_cpus * groups->stride; i++)
        pj_group_free(counted->groups[i]);
    free(PJ_TAKE(counted->groups));
}

static void groups_close(void *self)
{
    struct groups *groups = self;
    struct pj_counted *counted;

    TAILQ_FOREACH(counted, &groups->state->lists[PJ_COUNTED_ACTIVE], link)
        free_groups(groups, counted);
    pj_group_free(groups->primer);
    free(groups);
}

static struct pj_group **on_cpu(const struct groups *groups, const struct pj_counted *counted,
                                int cpu)
{
    return counted->groups + (size_t)cpu * groups->stride;
}

/* The first group runs whenever the cgroup does, so if it has not, none has. */
static void read_cpu(struct groups *groups, const struct pj_counted *counted, int cpu)
{
    const struct pj_engine_sink *sink = &groups->state->options.sink;
    struct pj_group **group = on_cpu(groups, counted, cpu);
    uint64_t clock_ns = 0;

    if (!group[0] || !pj_group_may_have_run(group[0]))
        return;

    for (size_t i = 0; i < groups->stride && group[i]; i++) {
        const struct pj_group_spec *spec = pj_group_spec(group[i]);
        struct pj_delta delta;

        /* What is not read now is read next time. */
        if (pj_group_read(group[i], &delta) < 0) {
            groups->state->samples_dropped++;
            return;
        }
        if (spec->keeps_time)
            clock_ns = delta.counts[spec->clock];
        pj_delta_mend_times(&delta, clock_ns);
        if (delta.enabled_ns > 0)
            sink->credit(sink->context, counted->subtree.owner, cpu, spec, &delta);
    }
}

static void close_cpu(struct groups *groups, const struct pj_counted *counted, int cpu)
{
    struct pj_group **group = on_cpu(groups, counted, cpu);

    read_cpu(groups, counted, cpu);
    for (size_t i = 0; i < groups->stride; i++)
        pj_group_free(PJ_TAKE(group[i]));
}

static int open_cpu(struct groups *groups, const struct pj_counted *counted, int cgroup_fd, int cpu)
{
    const struct pj_engine_options *options = &groups->state->options;
    const struct pj_layout *layout = pj_plan_layout(options->plan, cpu);
    struct pj_target target = {.kind = PJ_TARGET_CGROUP, .id = cgroup_fd, .cpu = cpu};
    struct pj_group **group = on_cpu(groups, counted, cpu);

    for (size_t i = 0; i < layout->n_groups; i++) {
        int err = pj_group_open(&layout->groups[i], target, options->files, &group[i]);
        if (err < 0)
            return err;
    }

    /* Past the limit on locked memory this fails, and the group is read every time. */
    if (groups->can_skip && options->files->held <= MAX_MAPPINGS)
        pj_group_watch(group[0]);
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

    if (!counted->groups)
        counted->groups =
            calloc(groups->state->options.n_cpus * groups->stride, sizeof(struct pj_group *));
    if (!counted->groups)
        return -ENOMEM;

    PJ_AUTO_CLOSE int fd = open(counted->subtree.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT || errno == ENODEV ? -ESTALE : -errno;
    if (fstat(fd, &status) < 0 || status.st_ino != counted->subtree.id)
        return -ESTALE;

    PJ_FOR_EACH_CPU(cpu, &groups->state->cpus) {
        int err = on_cpu(groups, counted, cpu)[0] ? 0 : open_cpu(groups, counted, fd, cpu);

        /* The CPU has just gone offline, which its sentinel will report. */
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
    struct groups *groups = self;

    if (!counted->groups)
        return;
    PJ_FOR_EACH_CPU(cpu, &groups->state->cpus)
        read_cpu(groups, counted, cpu);
    free_groups(groups, counted);
}

static void groups_change_cpus(void *self, const struct pj_cpuset *lost)
{
    struct groups *groups = self;
    struct pj_counted *counted;

    TAILQ_FOREACH(counted, &groups->state->lists[PJ_COUNTED_ACTIVE], link) {
        PJ_FOR_EACH_CPU(cpu, lost)
            close_cpu(groups, counted, cpu);
    }
}

static void groups_read(void *self)
{
    struct groups *groups = self;
    struct pj_counted *counted;

    TAILQ_FOREACH(counted, &groups->state->lists[PJ_COUNTED_ACTIVE], link) {
        for (int cpu = 0; cpu < (int)groups->state->options.n_cpus; cpu++)
            read_cpu(groups, counted, cpu);
    }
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
