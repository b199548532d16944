/* SPDX-License-Identifier: MIT */
#include "perf/group.h"

#include "base/clock.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/syscall.h>

struct counter {
    int fd;
    uint64_t last;
};

struct pj_group {
    const struct pj_group_spec *spec;
    struct pj_files *files;
    uint64_t enabled_ns, running_ns;
    bool inherits;
    size_t n_open;
    struct counter counters[];
};

/* What read() returns for READ_FORMAT. */
struct record {
    uint64_t count, enabled_ns, running_ns;
    uint64_t values[PJ_MAX_EVENTS];
};

#define READ_FORMAT                                                                                \
    (PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

struct pj_group_spec pj_group_dummy(size_t count)
{
    struct pj_group_spec spec = {.count = count};

    for (size_t i = 0; i < count; i++) {
        spec.members[i] = (struct pj_member){
            .code = {.type = PERF_TYPE_SOFTWARE,
                     .config = {PERF_COUNT_SW_DUMMY},
                     .exclude.kernel = true},
            .event = PJ_NO_EVENT,
        };
    }
    return spec;
}

static bool inherits(struct pj_target target)
{
    return target.kind == PJ_TARGET_THREAD || target.kind == PJ_TARGET_COMMAND;
}

static int open_event(const struct pj_code *code, struct pj_target target, int leader_fd)
{
    bool on_one_cpu = target.kind == PJ_TARGET_CPU || target.kind == PJ_TARGET_CGROUP;
    struct perf_event_attr attr = {
        .size = sizeof attr,
        .type = code->type,
        .config = code->config[0],
        .config1 = code->config[1],
        .config2 = code->config[2],
        .read_format = READ_FORMAT,
        .disabled = leader_fd < 0,
        .inherit = inherits(target),
        .enable_on_exec = target.kind == PJ_TARGET_COMMAND && leader_fd < 0,
        .exclude_user = code->exclude.user,
        .exclude_kernel = code->exclude.kernel,
        .exclude_guest = code->exclude.guest,
        .exclude_host = code->exclude.host,
    };
    unsigned long flags =
        PERF_FLAG_FD_CLOEXEC | (target.kind == PJ_TARGET_CGROUP ? PERF_FLAG_PID_CGROUP : 0);

    long fd = syscall(SYS_perf_event_open, &attr, target.kind == PJ_TARGET_CPU ? -1 : target.id,
                      on_one_cpu ? target.cpu : -1, leader_fd, flags);
    return fd < 0 ? -errno : (int)fd;
}

static int open_disabled(struct pj_group *group, struct pj_target target)
{
    for (size_t i = 0; i < group->spec->count; i++) {
        int fd = open_event(&group->spec->members[i].code, target, i ? group->counters[0].fd : -1);
        if (fd < 0)
            return fd;

        int err = pj_files_adopt(group->files, &fd);
        group->counters[group->n_open++].fd = fd;
        if (err < 0)
            return err;
    }
    return 0;
}

int pj_group_open(const struct pj_group_spec *spec, struct pj_target target, struct pj_files *files,
                  struct pj_group **out)
{
    size_t size = sizeof(struct pj_group) + spec->count * sizeof(struct counter);

    PJ_AUTO(pj_group_free) struct pj_group *group = calloc(1, size);
    if (!group)
        return -ENOMEM;

    group->spec = spec;
    group->files = files;
    group->inherits = inherits(target);

    /* A sibling that joins a running leader can stay at zero, so enable last. */
    int err = open_disabled(group, target);
    if (err == 0 && target.kind != PJ_TARGET_COMMAND)
        err = pj_group_enable(group);
    if (err < 0)
        return err;

    *out = PJ_TAKE(group);
    return 0;
}

static int control(const struct pj_group *group, unsigned long request, unsigned long flags)
{
    return ioctl(group->counters[0].fd, request, flags) < 0 ? -errno : 0;
}

void pj_group_free(struct pj_group *group)
{
    if (!group)
        return;

    /* On the kernels that host/kernel.c lists, closing a cgroup event that is still enabled leaves
     * a dangling pointer in the CPU's context. A sibling is enabled even if its leader is not. */
    if (group->n_open > 0)
        control(group, PERF_EVENT_IOC_DISABLE, PERF_IOC_FLAG_GROUP);

    while (group->n_open > 0)
        pj_files_close(group->files, group->counters[--group->n_open].fd);
    free(group);
}

/* Only the leader is toggled. Its siblings run exactly when it does. */
int pj_group_enable(struct pj_group *group)
{
    return control(group, PERF_EVENT_IOC_ENABLE, 0);
}

int pj_group_disable(struct pj_group *group)
{
    return control(group, PERF_EVENT_IOC_DISABLE, 0);
}

/* Not PERF_EVENT_IOC_RESET: that zeroes the counts and leaves the times, which spoils scaling. */
int pj_group_reset(struct pj_group *group)
{
    struct pj_delta discarded;

    return pj_group_read(group, &discarded);
}

static int read_record(int fd, struct record *record)
{
    const size_t header = offsetof(struct record, values);

    ssize_t length = read(fd, record, sizeof *record);
    if (length < 0)
        return -errno;
    if ((size_t)length <= header || (size_t)length != header + record->count * sizeof(uint64_t))
        return -EIO;
    return 0;
}

/* When a CPU goes offline, each member becomes a group of its own, which keeps its last count. */
static int read_separately(const struct pj_group *group, struct record *record)
{
    for (size_t i = 1; i < group->n_open; i++) {
        struct record own;

        int err = read_record(group->counters[i].fd, &own);
        if (err < 0)
            return err;
        record->values[i] = own.count == 1 ? own.values[0] : group->counters[i].last;
    }
    return 0;
}

/* How far a value has grown since `*last`, across a wrap of its 64 bits. */
static uint64_t advance(uint64_t *last, uint64_t now)
{
    uint64_t delta = now - *last;

    if (delta > INT64_MAX)
        return 0;
    *last = now;
    return delta;
}

/* An inherited count is briefly too high while a child exits, and the excess must not count twice.
 * Any other count goes backwards only through a driver bug, and continues from its new value. */
static void take_count(struct pj_group *group, size_t member, uint64_t now, struct pj_delta *out)
{
    uint64_t *last = &group->counters[member].last;

    out->counts[member] = advance(last, now);
    if (*last != now && !group->inherits) {
        *last = now;
        out->fell = true;
    }
}

int pj_group_read(struct pj_group *group, struct pj_delta *out)
{
    struct record record;

    int err = read_record(group->counters[0].fd, &record);
    if (err == 0 && record.count != group->n_open)
        err = read_separately(group, &record);
    if (err < 0)
        return err;

    out->fell = false;
    out->broken = record.count != group->n_open;
    out->enabled_ns = advance(&group->enabled_ns, record.enabled_ns);
    out->running_ns = advance(&group->running_ns, record.running_ns);
    for (size_t i = 0; i < group->n_open; i++)
        take_count(group, i, record.values[i], out);
    return 0;
}

static uint64_t distance(uint64_t a, uint64_t b)
{
    return MAX(a, b) - MIN(a, b);
}

/* The two always differ a little: they start and stop at different points of a task switch. */
bool pj_delta_has_wrong_times(const struct pj_delta *delta, uint64_t clock_ns)
{
    uint64_t longer_ns = MAX(delta->enabled_ns, clock_ns);

    return distance(delta->enabled_ns, clock_ns) > longer_ns / 4 + PJ_MILLISECOND;
}

void pj_delta_fix_times(struct pj_delta *delta, uint64_t clock_ns)
{
    uint64_t gap_ns = distance(delta->enabled_ns, clock_ns);

    if (!pj_delta_has_wrong_times(delta, clock_ns))
        return;

    /* The error is in the time running too, if the group had a counter at that moment. */
    if (delta->enabled_ns < clock_ns)
        delta->running_ns += gap_ns;
    else if (delta->running_ns >= gap_ns)
        delta->running_ns -= gap_ns;

    delta->enabled_ns = clock_ns;
    delta->running_ns = MIN(delta->running_ns, clock_ns);
}

const struct pj_group_spec *pj_group_spec(const struct pj_group *group)
{
    return group->spec;
}

uint64_t pj_group_total(const struct pj_group *group, size_t member)
{
    return group->counters[member].last;
}

int pj_group_fd(const struct pj_group *group, size_t member)
{
    return group->counters[member].fd;
}
