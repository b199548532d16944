/* SPDX-License-Identifier: MIT */
#include "config/options.h"

#include "base/name.h"
#include "base/text.h"
#include "config/events_file.h"
#include "host/files.h"
#include "schema/domain.h"
#include "schema/metrics.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define MAX_SLEEPING_S 240 /* Prometheus drops a series after five minutes */
#define MAX_WATTS 2500

#define FIELD(name) offsetof(struct pj_options, name)

const char *const pj_method_names[] = {
    [PJ_BY_MODEL] = "Model", [PJ_BY_CYCLES] = "Cycles", [PJ_BY_CPU_TIME] = "CpuTime"};

/* clang-format off */
const struct pj_option pj_option_table[] = {
    {"CgroupRoot", PJ_OPTION_DIRECTORY, FIELD(cgroup_root),
     .help = "count only what lies below this cgroup"},
    {"Depth", PJ_OPTION_INTEGER, FIELD(depth), .max = PJ_MAX_DEPTH,
     .help = "count the cgroups this far below the root, by path"},
    {"Cgroup", PJ_OPTION_SELECTORS, FIELD(selectors),
     .help = "select a workload by name, path or /regex/"},
    {"IgnoreSelected", PJ_OPTION_FLAG, FIELD(ignore_selected),
     .help = "count all but the selected workloads"},
    {"GroupBy", PJ_OPTION_GROUP_KEYS, FIELD(groupings),
     .help = "a roll-up's name, then its keys, such as label:team"},
    {"GroupRule", PJ_OPTION_GROUP_RULE, FIELD(groupings),
     .help = "a roll-up's name, a value, and the workloads that get it"},
    {"MaxGroupValues", PJ_OPTION_INTEGER, FIELD(max_group_values), .min = 1, .max = 100000,
     .help = "values that labels may give one roll-up", .is_recorded = true},
    {"LabelWait", PJ_OPTION_NUMBER, FIELD(label_wait_s), .max = 3600,
     .help = "seconds for which joules wait for late labels"},
    {"Kubernetes", PJ_OPTION_FLAG, FIELD(kubernetes),
     .help = "ask the API server for this node's pods"},
    {"KubernetesURL", PJ_OPTION_URL, FIELD(kubernetes_url),
     .help = "the API server, if not a pod's own"},
    {"KubernetesTokenFile", PJ_OPTION_FILE, FIELD(kubernetes_token_file),
     .help = "the bearer token, if not a pod's own"},
    {"KubernetesCAFile", PJ_OPTION_FILE, FIELD(kubernetes_ca_file),
     .help = "who signs the server's certificate"},
    {"KubernetesNode", PJ_OPTION_HOST_NAME, FIELD(kubernetes_node),
     .help = "this node, if not $NODE_NAME or the host's name"},
    {"Events", PJ_OPTION_EVENTS, FIELD(events),
     .help = "count these events as one group"},
    {"UncoreEvents", PJ_OPTION_EVENTS, FIELD(uncore_events),
     .help = "count these events for each socket"},
    {"DefineEvent", PJ_OPTION_DEFINITION, FIELD(definitions),
     .help = "a name, then the events to try for it"},
    {"EventsFile", PJ_OPTION_FILE, FIELD(events_file),
     .help = "count the events in this file of cAdvisor's"},
    {"Metrics", PJ_OPTION_KEYWORDS, FIELD(metrics), .keywords = PJ_METRIC_KEYWORDS,
     .help = "count what these need, and report them"},
    {"CPUs", PJ_OPTION_CPUS, FIELD(cpus),
     .help = "count cgroups on these CPUs only"},
    {"UserOnly", PJ_OPTION_FLAG, FIELD(user_only),
     .help = "leave out kernel mode"},
    {"ExcludeGuest", PJ_OPTION_FLAG, FIELD(exclude_guest),
     .help = "leave out virtual machines' guest mode"},
    {"Engine", PJ_OPTION_KEYWORD, FIELD(engine), .keywords = "Auto|Groups|BPF|CpuStat",
     .help = "how cgroups are counted"},
    {"MaxFiles", PJ_OPTION_INTEGER, FIELD(max_files), .min = 1, .max = 1 << 30,
     .help = "descriptors that may be held"},
    {"MaxCgroups", PJ_OPTION_INTEGER, FIELD(max_cgroups), .min = 1, .max = 1000000,
     .help = "cgroups that may be counted", .is_recorded = true},
    {"EnergySource", PJ_OPTION_KEYWORD, FIELD(energy_source),
     .keywords = "Auto|Perf|Powercap|Hwmon|Estimate|None",
     .help = "where joules come from", .is_recorded = true},
    {"IdleWatts", PJ_OPTION_NUMBER, FIELD(idle_w), .max = MAX_WATTS,
     .help = "one socket's package power at rest", .is_recorded = true},
    {"IdleDramWatts", PJ_OPTION_NUMBER, FIELD(idle_dram_w), .max = MAX_WATTS,
     .help = "one socket's DRAM power at rest", .is_recorded = true},
    {"BusyWatts", PJ_OPTION_NUMBER, FIELD(busy_w), .max = MAX_WATTS,
     .help = "one socket's power at full load, for the estimate", .is_recorded = true},
    {"PlatformSource", PJ_OPTION_KEYWORD, FIELD(platform_source),
     .keywords = "Auto|Psys|Hwmon|Ipmi|Redfish|None",
     .help = "the meter of the whole machine", .is_recorded = true},
    {"IdlePlatformWatts", PJ_OPTION_NUMBER, FIELD(idle_platform_w), .max = PJ_MAX_PLATFORM_WATTS,
     .help = "the whole machine's power at rest", .is_recorded = true},
    {"RedfishURL", PJ_OPTION_URL, FIELD(redfish_url),
     .help = "the BMC, as https://host"},
    {"RedfishUser", PJ_OPTION_WORD, FIELD(redfish_user),
     .help = "an account there that may read"},
    {"RedfishPasswordFile", PJ_OPTION_FILE, FIELD(redfish_password_file),
     .help = "a file with its password"},
    {"RedfishCAFile", PJ_OPTION_FILE, FIELD(redfish_ca_file),
     .help = "who signs the BMC's certificate"},
    {"RedfishInsecure", PJ_OPTION_FLAG, FIELD(redfish_insecure),
     .help = "do not verify that certificate"},
    {"RedfishChassis", PJ_OPTION_WORD, FIELD(redfish_chassis),
     .help = "this machine's chassis, by its id"},
    {"RedfishSensor", PJ_OPTION_WORD, FIELD(redfish_sensor),
     .help = "the path of this machine's power"},
    {"Accelerators", PJ_OPTION_FLAG, FIELD(accelerators),
     .help = "measure GPUs, and share their energy", .is_recorded = true},
    {"GuestPowercap", PJ_OPTION_DIRECTORY, FIELD(guest_powercap),
     .help = "where the daemon keeps a powercap tree for each VM"},
    {"PowercapRoot", PJ_OPTION_DIRECTORY, FIELD(powercap_root),
     .help = "in a VM, where that tree is mounted"},
    {"Attribution", PJ_OPTION_KEYWORD, FIELD(attribution), .keywords = "Model|Cycles|CpuTime",
     .help = "how energy above the idle floor is shared", .is_recorded = true},
    {"ShareIdle", PJ_OPTION_FLAG, FIELD(share_idle),
     .help = "give each cgroup its part of the idle floor too", .is_recorded = true},
    {"StateFile", PJ_OPTION_FILE, FIELD(state_file),
     .help = "the calibration, which only the daemon writes"},
    {"Ledger", PJ_OPTION_FILE, FIELD(ledger),
     .help = "the books for bills, which only the daemon writes"},
    {"LedgerPeriod", PJ_OPTION_PERIOD, FIELD(ledger_period_s), .min = 1, .max = 3600,
     .help = "the ledger's resolution, in seconds"},
    {"LedgerDays", PJ_OPTION_INTEGER, FIELD(ledger_days), .min = 1, .max = 36500,
     .help = "how many days of history the ledger keeps"},
    {"Listen", PJ_OPTION_ADDRESS, FIELD(listen),
     .help = "where the daemon serves /metrics, for Prometheus"},
    {"Record", PJ_OPTION_FILE, FIELD(record),
     .help = "append every sweep to this recording"},
    {"RecordMegabytes", PJ_OPTION_INTEGER, FIELD(record_megabytes), .min = 1, .max = 1000000,
     .help = "stop recording at this size"},
    {"ReportWorkloads", PJ_OPTION_FLAG, FIELD(report_workloads),
     .help = "the daemon reports each workload, and not only sums"},
    {"SleepingInterval", PJ_OPTION_NUMBER, FIELD(sleeping_interval_s), .max = MAX_SLEEPING_S,
     .help = "the plugin sends unchanged workloads and pods only so often"},
    {"ReportTotals", PJ_OPTION_FLAG, FIELD(report_totals),
     .help = "report cumulative counts", .is_recorded = true},
    {"ReportBySocket", PJ_OPTION_FLAG, FIELD(report_by_socket),
     .help = "report each workload on each socket", .is_recorded = true},
    {"ReportByCpu", PJ_OPTION_FLAG, FIELD(report_by_cpu),
     .help = "report each workload on each CPU"},
    {"ReportMemory", PJ_OPTION_FLAG, FIELD(report_memory),
     .help = "report memory in use", .is_recorded = true},
    {"MemoryInterval", PJ_OPTION_NUMBER, FIELD(memory_interval_s), .max = 3600,
     .help = "read a cgroup's memory at most once in so many seconds"},
    {"ReportIO", PJ_OPTION_FLAG, FIELD(report_io),
     .help = "report block I/O"},
    {"ReportPressure", PJ_OPTION_FLAG, FIELD(report_pressure),
     .help = "report pressure stalls"},
    {"ReportContention", PJ_OPTION_FLAG, FIELD(report_contention),
     .help = "report who waits for a CPU, and who causes that"},
    {"ReportThrottling", PJ_OPTION_FLAG, FIELD(report_throttling),
     .help = "report CPU throttling"},
    {"MaxNameLength", PJ_OPTION_INTEGER, FIELD(max_name_length),
     .min = PJ_MIN_NAME_LENGTH, .max = PJ_NAME_SIZE - 1,
     .help = "cut longer series names", .is_recorded = true},
    {"DispatchSpread", PJ_OPTION_NUMBER, FIELD(dispatch_spread_s), .max = 86400,
     .help = "the plugin spreads a sweep's values over so many seconds"},
    {"SysfsRoot", PJ_OPTION_DIRECTORY, FIELD(sysfs_root),
     .help = "where sysfs is mounted"},
    {"HostRoot", PJ_OPTION_DIRECTORY, FIELD(host_root),
     .help = "where the runtimes' files are"},
    {.key = NULL},
};
/* clang-format on */

void pj_options_init(struct pj_options *options)
{
    *options = (struct pj_options){
        .depth = PJ_UNSET,
        .max_group_values = 1000,
        .label_wait_s = 120,
        .max_files = PJ_DEFAULT_MAX_FILES,
        .max_cgroups = 10000,
        .idle_w = PJ_UNSET,
        .idle_dram_w = PJ_UNSET,
        .busy_w = PJ_UNSET,
        .idle_platform_w = PJ_UNSET,
        .record_megabytes = 256,
        .ledger_period_s = 3600,
        .ledger_days = 400,
        .report_workloads = true,
        .report_memory = true,
        .max_name_length = PJ_NAME_SIZE - 1,
        .dispatch_spread_s = PJ_UNSET,
    };
}

static void clear_lines(struct pj_option_lines *lines)
{
    for (size_t i = 0; i < lines->count; i++)
        pj_strings_clear(&lines->items[i]);
    free(lines->items);
}

static bool is_text(enum pj_option_type type)
{
    return type == PJ_OPTION_DIRECTORY || type == PJ_OPTION_FILE || type == PJ_OPTION_URL ||
           type == PJ_OPTION_HOST_NAME || type == PJ_OPTION_WORD || type == PJ_OPTION_ADDRESS;
}

void pj_options_clear(struct pj_options *options)
{
    for (const struct pj_option *option = pj_option_table; option->key; option++) {
        if (is_text(option->type))
            free(*(char **)((char *)options + option->offset));
    }
    pj_groupings_clear(&options->groupings);
    pj_strings_clear(&options->selectors);
    clear_lines(&options->events);
    clear_lines(&options->uncore_events);
    clear_lines(&options->definitions);
    clear_lines(&options->processes);
    pj_strings_clear(&options->given);
    pj_options_init(options);
}

static int refuse_key(const char *key, const struct pj_strings *values, struct pj_error *error)
{
    struct pj_suggestion suggestion = {.typed = key};
    char keys[PJ_MESSAGE_SIZE] = "", hint[64] = "";

    if (strcasestr(key, "password") || strcasestr(key, "token"))
        return PJ_FAIL(error, -EINVAL,
                       "unknown option %.100s. A secret is never an option's value: put it in a "
                       "file, and name that in RedfishPasswordFile or KubernetesTokenFile",
                       key);

    for (const struct pj_option *option = pj_option_table; option->key; option++) {
        pj_append(keys, sizeof keys, ", ", "%s", option->key);
        pj_suggestion_offer(&suggestion, option->key);
    }
    if (suggestion.best)
        pj_format(hint, sizeof hint, " Did you mean %s?", suggestion.best);
    return PJ_FAIL(error, -EINVAL,
                   "unknown option %.40s (set to \"%.30s\").%s The options are %s and <Process>",
                   key, values->count ? values->items[0] : "", hint, keys);
}

static int remember(struct pj_options *options, const struct pj_option *option,
                    const struct pj_strings *values, struct pj_error *error)
{
    char line[PJ_MESSAGE_SIZE];

    pj_format(line, sizeof line, "%s", option->key);
    for (size_t i = 0; i < values->count; i++) {
        pj_append(line, sizeof line, " ", "\"");
        for (const char *c = values->items[i]; *c; c++)
            pj_append(line, sizeof line, strchr("\"\\", *c) ? "\\" : "", "%c", *c);
        pj_append(line, sizeof line, "", "\"");
    }
    return pj_strings_add(&options->given, line) < 0 ? PJ_NO_MEMORY(error) : 0;
}

int pj_options_set(struct pj_options *options, const char *key, const struct pj_strings *values,
                   struct pj_error *error)
{
    for (const struct pj_option *option = pj_option_table; option->key; option++) {
        if (strcasecmp(option->key, key) != 0)
            continue;

        int err = pj_option_assign(option, (char *)options + option->offset, values, error);
        if (err == 0 && option->offset == FIELD(events_file) && *options->events_file)
            err = pj_events_file_read(options->events_file, &options->events,
                                      &options->uncore_events, error);
        return err < 0 ? err : remember(options, option, values, error);
    }
    return refuse_key(key, values, error);
}

bool pj_options_given(const struct pj_options *options, const char *key)
{
    for (size_t i = 0; i < options->given.count; i++) {
        const char *rest = pj_skip_prefix(options->given.items[i], key);

        if (rest && *rest == ' ')
            return true;
    }
    return false;
}

int pj_options_add_process(struct pj_options *options, const char *name, const char *pid_file,
                           struct pj_error *error)
{
    PJ_AUTO_STRINGS struct pj_strings line = {0};

    if (!*name || !*pid_file)
        return PJ_FAIL(error, -EINVAL, "<Process \"%s\"> needs a name and a PidFile", name);
    if (options->processes.count == PJ_MAX_PROCESSES)
        return PJ_FAIL(error, -EINVAL,
                       "at most %d <Process> blocks are allowed: count cgroups instead",
                       PJ_MAX_PROCESSES);

    for (size_t i = 0; i < options->processes.count; i++) {
        char *const *other = options->processes.items[i].items;

        if (strcmp(other[0], name) != 0)
            continue;
        if (strcmp(other[1], pid_file) == 0)
            return 0;
        return PJ_FAIL(error, -EINVAL,
                       "there are two <Process \"%s\"> blocks: give each a name of its own", name);
    }

    if (pj_strings_add(&line, name) < 0 || pj_strings_add(&line, pid_file) < 0 ||
        pj_option_lines_take(&options->processes, &line) < 0)
        return PJ_NO_MEMORY(error);
    return 0;
}

enum pj_platform_option pj_options_platform(const struct pj_options *options)
{
    if (options->platform_source != PJ_PLATFORM_AUTO)
        return (enum pj_platform_option)options->platform_source;
    if (options->redfish_url)
        return PJ_PLATFORM_REDFISH;
    return options->energy_source == PJ_SOURCE_NONE ? PJ_PLATFORM_NONE : PJ_PLATFORM_AUTO;
}

static int check_redfish(const struct pj_options *options, struct pj_error *error)
{
    bool has_password = options->redfish_password_file && *options->redfish_password_file;

    if (!options->redfish_url && (options->redfish_user || has_password))
        return PJ_FAIL(error, -EINVAL,
                       "Redfish needs RedfishURL, the BMC's address as https://host");
    if (!options->redfish_user != !has_password)
        return PJ_FAIL(error, -EINVAL, "RedfishUser and RedfishPasswordFile need each other");
    return 0;
}

int pj_options_check(const struct pj_options *options, struct pj_error *error)
{
    if (options->energy_source == PJ_SOURCE_ESTIMATE &&
        (options->idle_w < 0) != (options->busy_w < 0))
        return PJ_FAIL(error, -EINVAL,
                       "EnergySource \"Estimate\" needs both IdleWatts and BusyWatts: one socket's "
                       "package power at rest, and at full load. With neither, it takes published "
                       "figures for the processor");

    if (options->busy_w >= 0 && options->busy_w < options->idle_w)
        return PJ_FAIL(error, -EINVAL,
                       "BusyWatts %g is less than IdleWatts %g: it must be at least as much",
                       options->busy_w, options->idle_w);
    return check_redfish(options, error) ?: pj_groupings_check(&options->groupings, error);
}
