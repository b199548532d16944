/* SPDX-License-Identifier: MIT */
/* Reads what a cgroup's controllers say it uses. */
#pragma once

#include "config/options.h"
#include "schema/usage.h"
#include "track/mount.h"

#define PJ_DISKS_REMEMBERED 509 /* a prime, since minor numbers come in steps of 16 */

/* Set `sysfs`, and leave the rest zero. */
struct pj_disks {
    const char *sysfs;
    struct pj_disk {
        uint32_t number;
        int level; /* 0 if nothing is below it */
    } seen[PJ_DISKS_REMEMBERED];
};

/* Of lines that begin "MAJOR:MINOR", sums the number after `key`. Returns 0 or -errno.
 *
 * With LVM, LUKS or md, the kernel books a request to the device that it was sent to, and often
 * to those below as well. So that it counts once, each level of the stack is summed by itself, and
 * the largest sum is taken. */
int pj_disks_sum(struct pj_disks *disks, const char *text, const char *key, uint64_t *out);

enum pj_resource {
    PJ_MEMORY,
    PJ_IO,
    PJ_PRESSURE,
    PJ_THROTTLING,
    PJ_N_RESOURCES,
};

struct pj_usage_roots {
    struct pj_root of[PJ_N_RESOURCES]; /* with an empty path if not wanted, or not mounted */
    bool has_any;
    bool has_counters; /* any resource but memory, so a cgroup needs a first reading */
    bool wants_all_pressure, wants_periods, wants_contention;
    uint64_t memory_interval_ns;
    struct pj_disks disks;
};

/* Finds the hierarchies of the resources that the options report. Returns 0 or a shortage. */
int pj_usage_find_roots(const struct pj_root *root, const struct pj_options *options,
                        struct pj_usage_roots *out);

/* A cgroup's memory when it was last read. The files are expensive, and an idle cgroup seldom
 * changes. So a figure that has stood still for 10 s is reused for another 10 s, and so on up to a
 * minute. It starts as all zeros. */
struct pj_memory_cache {
    int64_t used_bytes; /* negative if not known */
    bool may_have_run;  /* since then; for the caller to set */
    uint64_t changed_ns, expires_ns;
    uint64_t earliest_ns; /* by MemoryInterval */
};

/* Reads all but the memory. `below` is the cgroup's path after the root's: empty, or starting with
 * a slash. `last` is what the previous call gave. */
void pj_usage_read(struct pj_usage_roots *roots, const char *below, const struct pj_usage *last,
                   struct pj_usage *out);

/* Opens the root of the memory's hierarchy for one sweep, or returns -1. That saves walking the
 * root's path twice for each cgroup, which is an eighth of what ReportMemory costs. */
int pj_usage_open_memory(const struct pj_usage_roots *roots);

/* Adds the memory to `usage`, if it is known. */
void pj_usage_read_memory(const struct pj_usage_roots *roots, int root_fd, const char *below,
                          struct pj_memory_cache *cache, struct pj_usage *usage);

/* Turns the counters in `usage` into their increase since `last`, and updates that. */
void pj_usage_subtract(struct pj_usage *usage, struct pj_usage *last);

/* A cgroup's CPU time since it was made, with all below it. On v1 the root must be cpuacct's.
 * Returns 0 or -errno. */
int pj_usage_read_cpu(const struct pj_root *root, const char *below, uint64_t *usage_ns);
