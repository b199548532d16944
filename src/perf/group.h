/* SPDX-License-Identifier: MIT */
/* A perf event group: a leader and its siblings, scheduled together and read in one call. */
#pragma once

#include "base/cleanup.h"
#include "event/code.h"
#include "host/files.h"

#include <sys/types.h>

#define PJ_MAX_EVENTS 32 /* in one group, and in one plan */
#define PJ_NO_EVENT (-1)

struct pj_member {
    struct pj_code code;
    int event;         /* which of the plan's events it adds to, or PJ_NO_EVENT */
    uint32_t operands; /* a bit for each of the metrics' operands that it adds to */
};

struct pj_group_spec {
    size_t count;
    struct pj_member members[PJ_MAX_EVENTS]; /* the leader first */
    size_t layout;                           /* which of the plan's layouts it belongs to */
    bool keeps_time;                         /* it gives the target's CPU time */
    size_t clock;                            /* if so, the member that is cpu-clock */
    bool has_operands;
};

struct pj_target {
    enum {
        PJ_TARGET_CPU,     /* all that runs on `cpu` */
        PJ_TARGET_CGROUP,  /* what the cgroup `id` (a directory descriptor) runs on `cpu` */
        PJ_TARGET_SELF,    /* the calling thread alone, on any CPU */
        PJ_TARGET_THREAD,  /* the thread `id` and those it starts, on any CPU */
        PJ_TARGET_COMMAND, /* the same, from its next exec */
    } kind;
    int id, cpu;
};

/* What happened since the last read, unscaled. */
struct pj_delta {
    uint64_t enabled_ns, running_ns;
    uint64_t counts[PJ_MAX_EVENTS];
    bool broken; /* its CPU has been offline, so these are the group's final counts */
    bool fell;   /* a counter went backwards, so its delta of 0 means unknown */
};

struct pj_group;

/* A group of `count` dummy events, which count nothing but do report time enabled and running. */
struct pj_group_spec pj_group_dummy(size_t count);

/* Opens and enables the group. `spec` and `files` must outlive it. Returns 0 or -errno. */
int pj_group_open(const struct pj_group_spec *spec, struct pj_target target, struct pj_files *files,
                  struct pj_group **out);
void pj_group_free(struct pj_group *group);
PJ_DEFINE_CLEANUP(struct pj_group *, pj_group_free)

int pj_group_enable(struct pj_group *group);
int pj_group_disable(struct pj_group *group);

/* Discards the counts and the times so far. */
int pj_group_reset(struct pj_group *group);

/* A failed read loses nothing: the next one covers its time too. */
int pj_group_read(struct pj_group *group, struct pj_delta *out);

/* A member's count since it was opened, as the kernel gave it in the last read. */
uint64_t pj_group_total(const struct pj_group *group, size_t member);

const struct pj_group_spec *pj_group_spec(const struct pj_group *group);
int pj_group_fd(const struct pj_group *group, size_t member);

/* On some kernels, a cgroup's times enabled and running go wrong in two ways. If the cgroup is
 * running when a CPU gets its first cgroup event, they stall until it is switched out, and then
 * jump by as much as the uptime. They also jump when a task with events of its own takes turns on a
 * CPU with another task of the cgroup. Counts are not affected, so `clock_ns`, which is what
 * cpu-clock counted in the same period, shows whether the times are far off. */
bool pj_delta_has_wrong_times(const struct pj_delta *delta, uint64_t clock_ns);

/* Changes nothing unless the times are wrong. */
void pj_delta_fix_times(struct pj_delta *delta, uint64_t clock_ns);
