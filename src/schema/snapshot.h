/* SPDX-License-Identifier: MIT */
/* The facts of one sweep. The collectors fill it in, and after that nobody changes it. It is all
 * that the accounting sees of the host, so a recording of snapshots gives the same reports. */
#pragma once

#include "base/cpuset.h"
#include "schema/count.h"
#include "schema/domain.h"
#include "schema/labels.h"
#include "schema/topdown.h"
#include "schema/usage.h"

struct pj_events {
    size_t count;
    struct pj_event_info {
        char label[512]; /* as the user wrote it */
        bool is_hardware, counts_bytes;
    } items[PJ_MAX_SLOTS - 1];
};

/* What is the same in every snapshot of one run. */
struct pj_setup {
    char cpu_model[128];
    size_t n_cpus; /* the highest possible CPU, plus 1 */
    size_t n_core_types;
    struct pj_events events;
    size_t cycles, instructions, misses; /* their slots, or PJ_TIME_SLOT if they are not counted */
    bool user_only, exclude_guest;
    size_t n_cpu_rows;                /* `n_cpus` with ReportByCpu, else 0 */
    const struct pj_topdown *topdown; /* the design whose top-down events are counted, or NULL */
};

#define PJ_NO_COUNTS SIZE_MAX

/* One cgroup, or one <Process>. */
struct pj_sample {
    uint64_t id; /* the same in each sweep while it is counted; later ones have higher ids */
    struct pj_labels *labels;
    size_t counts;      /* where its counts start in the snapshot's, or PJ_NO_COUNTS */
    bool is_pending;    /* its name is not settled, so what it does is held back */
    bool is_incomplete; /* it was skipped, or some of its counts are missing */
    bool is_gone;       /* it ended in an earlier sweep, and is only here to get its labels */
    struct pj_usage usage;
    size_t operands;            /* their index in the snapshot's, or PJ_NO_COUNTS */
    size_t first_stay, n_stays; /* in the snapshot's, in order of CPU */
};

/* The time that one cgroup ran on one CPU. */
struct pj_stay {
    size_t cpu;
    uint64_t time_ns;
};

/* The time that anything ran on one CPU. `busy_ns` includes what the hypervisor took. */
struct pj_cpu_sample {
    uint64_t busy_ns, stolen_ns;
};

struct pj_samples {
    struct pj_sample *items; /* by id */
    size_t count, capacity;
};

struct pj_socket_sample {
    size_t n_cpus;                            /* online */
    uint64_t busy_ns;                         /* summed over them, from /proc/stat */
    uint64_t rounding_ns;                     /* the most by which that may lag behind the truth */
    struct pj_count uncore[PJ_MAX_SLOTS - 1]; /* with no time enabled where it was not counted */
};

/* The energy of a domain, over an interval of its own. That is the sweep's if the sensor answered
 * in time. It starts earlier after failed readings, and ends earlier if the sensor is slow. */
struct pj_energy_sample {
    enum pj_domain_id domain;
    size_t index;              /* of the socket or the device */
    uint64_t step_ns;          /* how often a VM's host hands over this energy; 0 for a sensor */
    uint64_t begin_ns, end_ns; /* equal if there is no reading */
    uint64_t energy_uj;
    bool has_gap; /* some of the interval's energy is missing */
};

#define PJ_MAX_DEVICES 64
#define PJ_ADDRESS_SIZE 32
#define PJ_UNTRACED 0 /* the id of whatever is in no counted cgroup */

/* What a device's energy above its floor is shared by. */
enum pj_use_rule {
    PJ_BY_USE,
    PJ_BY_HOLDERS, /* use is not known by process */
    PJ_BY_MPS_CLIENTS,
    PJ_BY_SLICES,
    PJ_USERS_HIDDEN, /* they may not be listed, so all of it is `other` */
};

#define PJ_RULE_WORDS "use", "holders", "mps_clients", "slices", "hidden"

/* What one cgroup did with a device, in the interval of that device's reading. */
struct pj_use {
    size_t device;
    uint64_t id;
    double busy_s; /* for how long it kept it busy */
    double held_s; /* for how long it had it open; with slices, times their size */
};

struct pj_device_sample {
    enum pj_use_rule rule;
    double busy_percent, memory_bytes; /* NaN if not known */
    char address[PJ_ADDRESS_SIZE];     /* on the PCI bus: "0000:3b:00.0" */
    bool is_silent;                    /* it has a sensor and is not asleep, but gave no reading */
};

struct pj_snapshot {
    const struct pj_setup *setup;
    uint64_t begin_ns, end_ns; /* on the monotonic clock */
    uint64_t time_ns;          /* the end, since the Unix epoch */
    uint64_t load_ns; /* the time up to the end that `busy_ns` cover; 0 if they are not known */
    bool may_learn;   /* false after CPU hotplug, and in `perfjoule stat` */
    struct pj_cpuset counted_cpus;
    const char *inside_host; /* of a VM that gets its joules from a host, or NULL; not recorded */

    struct pj_socket_sample *sockets; /* their number never falls */
    size_t n_sockets, sockets_capacity;
    struct pj_events uncore_events; /* the list only ever grows */
    struct pj_energy_sample *energy;
    size_t n_energy, energy_capacity;
    struct pj_device_sample devices[PJ_MAX_DEVICES]; /* one that is away has no energy sample */
    size_t n_devices;
    struct pj_use *uses;
    size_t n_uses, uses_capacity;

    struct pj_samples cgroups;   /* with pj_snapshot_counts_each() counts, if they ran */
    struct pj_samples processes; /* with one row of counts, if they are running */
    struct pj_count *counts;
    size_t n_counts, counts_capacity;
    struct pj_operands *operands;
    size_t n_operands, operands_capacity;

    /* With ReportContention. There are no CPUs and no stays if the engine cannot tell who ran
     * where. */
    bool has_contention;
    struct pj_cpu_sample *cpus;
    size_t n_cpus, cpus_capacity;
    struct pj_stay *stays;
    size_t n_stays, stays_capacity;

    struct pj_health {
        uint64_t n_files, n_counted, n_skipped, samples_dropped;
        bool uses_bpf;
    } health;
};

static inline struct pj_shape pj_setup_shape(const struct pj_setup *setup)
{
    return (struct pj_shape){setup->n_core_types, PJ_SLOT_OF(setup->events.count)};
}

/* A cgroup's counts are a row for each of `n_cpu_rows`, and then a shape for each socket. */
static inline size_t pj_setup_socket_offset(const struct pj_setup *setup, size_t socket)
{
    return (setup->n_cpu_rows + socket * setup->n_core_types) * PJ_SLOT_OF(setup->events.count);
}

static inline size_t pj_snapshot_counts_each(const struct pj_snapshot *snapshot)
{
    return pj_setup_socket_offset(snapshot->setup, snapshot->n_sockets);
}

static inline uint64_t pj_snapshot_elapsed_ns(const struct pj_snapshot *snapshot)
{
    return snapshot->end_ns - snapshot->begin_ns;
}

/* Empties it for the next sweep, and keeps its memory. */
void pj_snapshot_reset(struct pj_snapshot *snapshot);
void pj_snapshot_clear(struct pj_snapshot *snapshot);
void pj_samples_empty(struct pj_samples *samples);

/* Each of these returns NULL without memory. What they return is valid until the next call. */
struct pj_sample *pj_samples_add(struct pj_samples *samples, uint64_t id, struct pj_labels *labels);
struct pj_energy_sample *pj_snapshot_add_energy(struct pj_snapshot *snapshot,
                                                enum pj_domain_id domain, size_t index);
struct pj_use *pj_snapshot_add_use(struct pj_snapshot *snapshot, size_t device, uint64_t id);

/* These add to the sample that was added last. Each returns 0 or -ENOMEM. */
int pj_snapshot_add_operands(struct pj_snapshot *snapshot, struct pj_sample *sample,
                             const struct pj_operands *operands);
int pj_snapshot_add_stay(struct pj_snapshot *snapshot, struct pj_sample *sample,
                         struct pj_stay stay);

/* For a `row` of work whose CPUs are not known: adds it to the sockets of a cgroup's `counts`,
 * by how busy each was. */
void pj_snapshot_spread(const struct pj_snapshot *snapshot, const struct pj_count *row,
                        struct pj_count *counts);

/* A cgroup's CPU time, summed over all sockets. */
double pj_sample_cpu_seconds(const struct pj_snapshot *snapshot, const struct pj_sample *sample);

/* The cgroup with this id, or NULL. */
struct pj_sample *pj_samples_find(const struct pj_samples *samples, uint64_t id);

/* Gives a sample `count` counts of 0. If that fails, it marks the sample as incomplete. */
struct pj_count *pj_snapshot_add_counts(struct pj_snapshot *snapshot, struct pj_sample *sample,
                                        size_t count);
