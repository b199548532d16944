/* SPDX-License-Identifier: MIT */
/* What a monitor is made of. Besides monitor/, only inspect/ and `stat` look inside. */
#pragma once

#include "accounting/accounting.h"
#include "collect/accelerator/accelerators.h"
#include "collect/bmc/bmc.h"
#include "collect/cgroups.h"
#include "collect/energy/energy.h"
#include "collect/guest.h"
#include "collect/pidfile_watch.h"
#include "collect/target.h"
#include "collect/uncore.h"
#include "monitor/sinks.h"
#include "store/state.h"

#define PJ_MAX_COLLECTORS 8

struct pj_monitor {
    struct pj_machine machine;
    struct pj_counters counters;
    struct pj_energy energy;
    struct pj_bmc bmc;
    struct pj_guest guest;
    struct pj_accelerators accelerators;
    struct pj_cgroups cgroups;
    struct pj_uncore uncore;
    struct pj_pidfile_watches processes;
    struct pj_stat_target target;
    struct pj_collector collectors[PJ_MAX_COLLECTORS]; /* those of the above that are open */
    size_t n_collectors;

    int epoll_fd; /* over all that cannot wait for the next sweep: these two, and the cgroups' fd */
    int hotplug_fd, timer_fd;
    bool polls_cgroups;

    struct pj_snapshot snapshot;
    struct pj_accounting *accounting;
    struct pj_state state;
    struct pj_sinks sinks;

    uint64_t rescanned_ns;
    bool hotplug;    /* since the last sweep */
    bool stale_pmus; /* the PMUs' cpumasks could not be read after hotplug */
    bool has_checked_events;
    double counted[PJ_MAX_SLOTS]; /* by all cgroups, until then */
    struct pj_fault overflows[PJ_MAX_GROUPINGS], small_platform;
};

struct pj_opening_step {
    const char *topic;
    int (*open)(struct pj_monitor *monitor, struct pj_error *error);
    bool needs_the_rest; /* it is skipped if an earlier step has failed */
};

/* A monitor with only its machine open. The steps, which end with an empty one, open the rest. */
int pj_monitor_new(const struct pj_options *options, const struct pj_log *log,
                   struct pj_monitor **out, struct pj_error *error);
extern const struct pj_opening_step pj_opening_steps[];

/* Adds a descriptor to `epoll_fd`. Returns 0 or -errno. */
int pj_monitor_poll(struct pj_monitor *monitor, int fd);

/* Whether the platform's meter shows too little to be the whole machine. `why` gets the warning. */
bool pj_monitor_doubts_platform(const struct pj_monitor *monitor, double platform_w,
                                double sockets_w, double seconds, struct pj_error *why);

/* After each sweep: what the accounting has learned, and what it has found amiss. */
void pj_monitor_log_news(struct pj_monitor *monitor);
