/* SPDX-License-Identifier: MIT */
/* Every option, in one table, for both front ends. */
#pragma once

#include "base/array.h"
#include "base/cpuset.h"
#include "base/log.h"
#include "config/grouping.h"
#include "config/setters.h"

enum pj_engine_kind {
    PJ_ENGINE_AUTO,
    PJ_ENGINE_GROUPS,
    PJ_ENGINE_BPF,
    PJ_ENGINE_CPU_STAT,
};

enum pj_source_option {
    PJ_SOURCE_AUTO,
    PJ_SOURCE_PERF,
    PJ_SOURCE_POWERCAP,
    PJ_SOURCE_HWMON,
    PJ_SOURCE_ESTIMATE,
    PJ_SOURCE_NONE,
};

enum pj_platform_option {
    PJ_PLATFORM_AUTO,
    PJ_PLATFORM_PSYS,
    PJ_PLATFORM_HWMON,
    PJ_PLATFORM_IPMI,
    PJ_PLATFORM_REDFISH,
    PJ_PLATFORM_NONE,
};

enum pj_attribution {
    PJ_BY_MODEL,
    PJ_BY_CYCLES,
    PJ_BY_CPU_TIME,
    PJ_N_METHODS
};

extern const char *const pj_method_names[PJ_N_METHODS];

/* `perfjoule stat` counts one target. Everything else counts all workloads. */
enum pj_target_option {
    PJ_ALL_WORKLOADS,
    PJ_ONE_CGROUP,
    PJ_ONE_PROCESS,
};

#define PJ_UNSET (-1)
#define PJ_MAX_PROCESSES 256

/* The walk goes no deeper below the root. A cgroup at this depth is counted with all it holds. */
#define PJ_MAX_DEPTH 32

struct pj_options {
    char *cgroup_root; /* NULL: find it */
    struct pj_strings selectors;
    int depth; /* or PJ_UNSET, to recognise workloads */
    bool ignore_selected;

    struct pj_groupings groupings;
    int max_group_values;
    double label_wait_s;
    bool kubernetes;
    char *kubernetes_url, *kubernetes_node;           /* NULL: from the environment */
    char *kubernetes_token_file, *kubernetes_ca_file; /* NULL: the service account's */

    struct pj_option_lines events, uncore_events, definitions;
    char *events_file;     /* its events are in those lists */
    int metrics;           /* a bit for each of enum pj_metric */
    struct pj_cpuset cpus; /* empty: all */
    bool user_only, exclude_guest;
    int engine; /* enum pj_engine_kind */
    int max_files, max_cgroups;

    int energy_source; /* enum pj_source_option */
    double idle_w, idle_dram_w, busy_w;
    int attribution; /* enum pj_attribution */
    bool share_idle;
    char *state_file; /* NULL: the front end's default; empty: none */

    int platform_source; /* enum pj_platform_option */
    double idle_platform_w;
    char *redfish_url, *redfish_user, *redfish_password_file, *redfish_ca_file, *redfish_chassis;
    char *redfish_sensor;
    bool redfish_insecure;
    bool accelerators;
    char *guest_powercap, *powercap_root;

    double sleeping_interval_s, memory_interval_s;
    bool report_workloads, report_totals, report_by_socket, report_by_cpu;
    bool report_memory, report_io, report_pressure, report_throttling, report_contention;
    int max_name_length;
    double dispatch_spread_s;
    char *sysfs_root, *host_root; /* NULL: /sys and / */

    struct pj_option_lines processes; /* each a name and a PID file */
    char *record;                     /* NULL or empty: nothing is recorded */
    int record_megabytes;
    char *ledger; /* NULL or empty: no ledger is kept */
    int ledger_period_s, ledger_days;
    char *listen; /* NULL or empty: no port is opened */

    enum pj_target_option target;
    const char *host_name;   /* the daemon's name for this host */
    double interval_s;       /* between the daemon's sweeps */
    bool is_daemon;          /* if not, a daemon may be running: leave its files and totals alone */
    struct pj_strings given; /* all that was set, as lines of collectd.conf */
};

/* Ends with a NULL key. */
extern const struct pj_option pj_option_table[];

void pj_options_init(struct pj_options *options);
void pj_options_clear(struct pj_options *options);

/* Values are text, whichever way they were typed. Each returns 0, -EINVAL or -ENOMEM. */
int pj_options_set(struct pj_options *options, const char *key, const struct pj_strings *values,
                   struct pj_error *error);
int pj_options_add_process(struct pj_options *options, const char *name, const char *pid_file,
                           struct pj_error *error);

bool pj_options_given(const struct pj_options *options, const char *key);

/* Only the daemon keeps the ledger: a command beside it would post the same joules again. */
static inline bool pj_options_keep_ledger(const struct pj_options *options)
{
    return options->is_daemon && options->ledger && *options->ledger;
}

static inline bool pj_options_listen(const struct pj_options *options)
{
    return options->is_daemon && options->listen && *options->listen;
}

/* ReportWorkloads applies only to collectd and `serve`: other commands always need workloads'
 * values. */
static inline bool pj_options_report_workloads(const struct pj_options *options)
{
    return options->report_workloads || !options->host_name;
}

/* PlatformSource, with Auto settled as far as the other options settle it. */
enum pj_platform_option pj_options_platform(const struct pj_options *options);

/* Checks the options against each other, once all are set. */
int pj_options_check(const struct pj_options *options, struct pj_error *error);
