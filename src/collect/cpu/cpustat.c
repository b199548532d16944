/* SPDX-License-Identifier: MIT */
/* The CpuStat backend: each cgroup's CPU time from its own file. It opens no counter, and so knows
 * neither on which CPU a cgroup ran nor what it did between the last read and its removal. */
#include "collect/cpu/backend.h"

#include "collect/usage.h"

#include <errno.h>

static int read_usage(const struct pj_engine_state *state, const struct pj_counted *counted,
                      uint64_t *usage_ns)
{
    return pj_usage_read_cpu(state->options.usage_root, counted->subtree.below, usage_ns);
}

static bool is_absent(int err)
{
    return err == -ENOENT || err == -ENODEV;
}

/* A count falls if the cgroup was made anew, or if root has reset it. */
static void read_cgroup(struct pj_engine_state *state, struct pj_counted *counted)
{
    static const struct pj_group_spec clock = {.keeps_time = true};
    const struct pj_engine_sink *sink = &state->options.sink;
    uint64_t usage_ns;

    int err = read_usage(state, counted, &usage_ns);
    if (err < 0) {
        state->samples_dropped += !is_absent(err);
        return;
    }
    if (usage_ns > counted->usage_ns)
        sink->credit(sink->context, counted->subtree.owner, PJ_UNKNOWN_CPU, &clock,
                     &(struct pj_delta){.enabled_ns = usage_ns - counted->usage_ns});
    counted->usage_ns = usage_ns;
}

static int cpustat_open(struct pj_engine_state *state, void **self, struct pj_error *error)
{
    *self = state;
    return 0;
}

static void cpustat_close(void *self)
{
}

/* On cgroup v1, its twin under cpuacct may be made a moment later, and then starts from 0. */
static int cpustat_start(void *self, struct pj_counted *counted)
{
    if (counted->state == PJ_COUNTED_ACTIVE)
        return 0;

    int err = read_usage(self, counted, &counted->usage_ns);
    if (!is_absent(err))
        return err;
    counted->usage_ns = 0;
    return 0;
}

static void cpustat_stop(void *self, struct pj_counted *counted)
{
    if (counted->state == PJ_COUNTED_ACTIVE)
        read_cgroup(self, counted);
}

static void cpustat_change_cpus(void *self, const struct pj_cpuset *lost)
{
}

static void cpustat_read(void *self)
{
    struct pj_engine_state *state = self;
    struct pj_counted *counted;

    TAILQ_FOREACH(counted, &state->lists[PJ_COUNTED_ACTIVE], link)
        read_cgroup(state, counted);
}

const struct pj_backend pj_cpustat_backend = {
    .kind = PJ_ENGINE_CPU_STAT,
    .open = cpustat_open,
    .close = cpustat_close,
    .start = cpustat_start,
    .stop = cpustat_stop,
    .change_cpus = cpustat_change_cpus,
    .read = cpustat_read,
};
