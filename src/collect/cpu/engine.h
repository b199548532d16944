/* SPDX-License-Identifier: MIT */
/* Counts perf events per cgroup. It reports the raw counts and times since the last read, for each
 * cgroup, CPU and group of events. Scaling and naming are left to the caller. */
#pragma once

#include "config/options.h"
#include "perf/plan.h"
#include "track/mount.h"

#define PJ_UNKNOWN_CPU (-1)

struct pj_engine_sink {
    /* May be called from any of the engine's functions. CpuStat gives PJ_UNKNOWN_CPU. */
    void (*credit)(void *context, void *owner, int cpu, const struct pj_group_spec *spec,
                   const struct pj_delta *delta);

    /* Only during a read: a new cgroup ran before it was added, and may be gone already. `below` is
     * its path relative to the root. Returns the owner to credit, or NULL. */
    void *(*adopt)(void *context, const char *below);
    void *context;
};

/* What the pointers point to must outlive the engine. */
struct pj_engine_options {
    enum pj_engine_kind kind; /* Auto is groups while they fit and count right, and then BPF */
    const struct pj_plan *plan;
    size_t n_cpus; /* the highest possible CPU, plus 1 */
    size_t max_cgroups;
    bool v1;
    const struct pj_root *usage_root; /* for CpuStat: where the cgroups' CPU time is */
    struct pj_engine_sink sink;
    struct pj_files *files;
    const struct pj_log *log;
};

/* A cgroup, with everything below it. Subtrees must not overlap. */
struct pj_subtree {
    const char *path, *below; /* whole, and from the root on; valid until it is removed */
    uint64_t id;
    bool sealed; /* no descendant will ever be counted separately */
    void *owner; /* valid until the first read after it is removed */
};

struct pj_engine;
struct pj_counted;

struct pj_engine *pj_engine_new(const struct pj_engine_options *options);
void pj_engine_free(struct pj_engine *engine);

/* Counts on these CPUs from now on. Returns whether any came or went, even if it is back. */
bool pj_engine_set_cpus(struct pj_engine *engine, const struct pj_cpuset *cpus);
const struct pj_cpuset *pj_engine_cpus(const struct pj_engine *engine);

/* For a host on which groups must not be used at all. Returns 0, or -errno with the cause. */
int pj_engine_change_to_bpf(struct pj_engine *engine, struct pj_error *error);

/* Sets the cgroup (by inode) below which new cgroups are tracked from their creation, or 0. */
void pj_engine_set_root(struct pj_engine *engine, uint64_t id);

/* Counting begins at the next pj_engine_admit(), if there is room. Returns NULL without memory. */
struct pj_counted *pj_engine_add(struct pj_engine *engine, const struct pj_subtree *subtree);

/* Its last counts are credited now, or by the next read. */
void pj_engine_remove(struct pj_engine *engine, struct pj_counted *counted);

/* Starts counting what was added. A subtree is counted on all CPUs or on none. With `retry`, those
 * that were skipped before get another chance. */
void pj_engine_admit(struct pj_engine *engine, bool retry);

void pj_engine_read(struct pj_engine *engine);

/* The descriptors that groups need for one cgroup, whichever engine is in use. */
size_t pj_engine_files_each(const struct pj_engine *engine);

bool pj_counted_is_active(const struct pj_counted *counted);

struct pj_engine_status {
    enum pj_engine_kind kind; /* the one in use */
    size_t n_active, n_skipped;
    uint64_t samples_dropped;
};

struct pj_engine_status pj_engine_status(const struct pj_engine *engine);
