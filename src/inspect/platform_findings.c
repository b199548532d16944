/* SPDX-License-Identifier: MIT */
#include "inspect/topics.h"

#include "base/text.h"

#include <libgen.h>

#define TRIAL_NS (300 * PJ_MILLISECOND)

static bool has_own_meter(const struct pj_monitor *monitor)
{
    return pj_energy_health(&monitor->energy, PJ_PLATFORM) > PJ_AT_ZERO;
}

bool pj_has_platform(const struct pj_monitor *monitor)
{
    return has_own_meter(monitor) || monitor->bmc.watts > 0 || monitor->bmc.is_asked;
}

void pj_try_platform(struct pj_monitor *monitor, const struct pj_reporter *reporter)
{
    struct pj_snapshot *snapshot = &monitor->snapshot;
    double platform_w = 0, sockets_w = 0;
    struct pj_error why;

    pj_bmc_await(&monitor->bmc);
    if (!has_own_meter(monitor))
        return;

    for (uint64_t pause_ns = 0; pause_ns <= TRIAL_NS; pause_ns += TRIAL_NS) {
        pj_sleep_ns(pause_ns);
        pj_machine_begin_sweep(&monitor->machine, false, snapshot);
        pj_energy_ops.read(&monitor->energy);
        pj_energy_ops.fill(&monitor->energy, snapshot);
    }
    for (size_t i = 0; i < snapshot->n_energy; i++) {
        const struct pj_energy_sample *sample = &snapshot->energy[i];
        double watts =
            (double)sample->energy_uj * 1e3 / (double)(sample->end_ns - sample->begin_ns ?: 1);

        if (pj_domains[sample->domain].place == PJ_PLACE_HOST)
            platform_w += watts;
        if (pj_domain_is_billed(sample->domain))
            sockets_w += watts;
    }
    if (pj_monitor_doubts_platform(monitor, platform_w, sockets_w, pj_seconds(TRIAL_NS), &why))
        pj_say(reporter, "energy", PJ_PROBLEM, "%s", why.text);
}

static const char *describe_floor(const struct pj_options *options, bool has_sockets)
{
    if (options->idle_platform_w >= 0)
        return "follows from IdlePlatformWatts";
    if (has_sockets)
        return "is learned, unless IdlePlatformWatts is set";
    return "is assumed until it has been learned, unless IdlePlatformWatts is set";
}

static void tell_rest(const struct pj_monitor *monitor, const struct pj_reporter *reporter)
{
    const struct pj_options *options = monitor->machine.options;
    bool has_sockets = options->energy_source == PJ_SOURCE_ESTIMATE ||
                       pj_energy_health(&monitor->energy, PJ_PACKAGE) > PJ_AT_ZERO ||
                       pj_energy_health(&monitor->energy, PJ_DRAM) > PJ_AT_ZERO;

    pj_say(reporter, "energy", PJ_NEWS, "%s. Its idle floor %s",
           has_sockets ? "`rest` is the platform less the sockets, and is shared by workloads' "
                         "other joules"
                       : "the platform's is the only meter, so all energy is `rest`, and is shared "
                         "by workloads' counts",
           describe_floor(options, has_sockets));
}

static void tell_trees(const char *top, const struct pj_reporter *reporter)
{
    char parent[PATH_MAX];

    pj_format(parent, sizeof parent, "%s", top);
    if (reporter->is_check && access(top, W_OK) < 0 &&
        (errno != ENOENT || access(dirname(parent), W_OK) < 0))
        pj_say(reporter, "energy", PJ_PROBLEM,
               "GuestPowercap %s cannot be written to (%s). Make it, or grant access there", top,
               pj_strerror(-errno));
    else
        pj_say(reporter, "energy", PJ_NEWS,
               "the daemon keeps a powercap tree for each virtual machine in %s", top);
}

void pj_tell_platform(const struct pj_monitor *monitor, const struct pj_reporter *reporter)
{
    const struct pj_options *options = monitor->machine.options;
    const struct pj_bmc *bmc = &monitor->bmc;
    enum pj_platform_option source = pj_options_platform(options);

    if (bmc->failure.text[0] && !bmc->fault.standing)
        pj_say(reporter, "energy", bmc->rival ? PJ_NEWS : PJ_PROBLEM, "%s", bmc->failure.text);
    else if ((source == PJ_PLATFORM_PSYS || source == PJ_PLATFORM_HWMON) && !has_own_meter(monitor))
        pj_say(reporter, "energy", PJ_PROBLEM,
               "no meter of the kind that PlatformSource names works here. Load its driver, or "
               "leave the option out");
    else if (pj_has_platform(monitor) && (!bmc->rival || !bmc->is_asked))
        tell_rest(monitor, reporter);

    if (source == PJ_PLATFORM_REDFISH && options->redfish_insecure)
        pj_say(reporter, "energy", PJ_ADVICE,
               "with RedfishInsecure, whoever can pose as the BMC gets its password. RedfishCAFile "
               "is safer");
    if (options->guest_powercap)
        tell_trees(options->guest_powercap, reporter);
}
