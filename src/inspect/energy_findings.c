/* SPDX-License-Identifier: MIT */
#include "inspect/topics.h"

#include "accounting/estimate.h"
#include "base/text.h"

static const char *sharing(const struct pj_monitor *monitor)
{
    const struct pj_options *options = monitor->machine.options;
    bool has_cycles = monitor->machine.setup.cycles != PJ_TIME_SLOT;

    if (options->attribution == PJ_BY_MODEL && options->energy_source != PJ_SOURCE_ESTIMATE)
        return has_cycles && !monitor->machine.setup.exclude_guest
                   ? "by the power model, and by cycles and CPU time until that is calibrated"
                   : "by the power model, and by CPU time until that is calibrated";
    if (options->attribution == PJ_BY_CYCLES)
        return has_cycles ? "by cycles" : "by CPU time, since cycles are not counted";
    return "by CPU time";
}

static bool has_learned_floor(const struct pj_monitor *monitor, enum pj_domain_id domain)
{
    const struct pj_calibration *calibration = pj_accounting_calibration(monitor->accounting);

    for (size_t i = 0; i < calibration->n_models; i++) {
        if (calibration->models[i].domain == domain && calibration->models[i].model->floor.known)
            return true;
    }
    return false;
}

static void tell_floor(const struct pj_monitor *monitor, const struct pj_reporter *reporter)
{
    if (monitor->machine.options->idle_w < 0 && !has_learned_floor(monitor, PJ_PACKAGE))
        pj_say(reporter, "energy", PJ_NEWS,
               "the idle floor is not yet known, so it is assumed from the lowest power until the "
               "host has been seen at rest or nearly so. IdleWatts sets it, and `perfjoule verify` "
               "measures it");
    else if (monitor->energy.meters[PJ_DRAM].source && monitor->machine.options->idle_dram_w < 0 &&
             !has_learned_floor(monitor, PJ_DRAM))
        pj_say(reporter, "energy", PJ_NEWS,
               "DRAM's idle floor is not yet known, so it is assumed from the lowest power until "
               "the host has been seen at rest or nearly so. IdleDramWatts sets it");
}

static bool is_measured(const struct pj_monitor *monitor, enum pj_domain_id domain)
{
    return pj_energy_health(&monitor->energy, domain) > PJ_AT_ZERO;
}

/* Cores and a GPU may be switched off. A count that has not moved yet may only be coarse. */
static bool seems_dead(const struct pj_sensors *sensors, const struct pj_sensor *sensor)
{
    enum pj_sensor_health health = pj_sensor_health(sensor);

    if (sensor->domain == PJ_CORES || sensor->domain == PJ_GPU || health == PJ_UNREADABLE)
        return false;
    if (health != PJ_STILL || sensor->in_use)
        return health == PJ_AT_ZERO;

    /* It is dead if a later sensor of its domain is used in its place, and counts. */
    for (const struct pj_sensor *s = sensor + 1; s < sensors->items + sensors->count; s++) {
        if (s->domain == sensor->domain && s->in_use && pj_sensor_health(s) == PJ_COUNTING)
            return true;
    }
    return false;
}

static void tell_dead_sensors(const struct pj_monitor *monitor, const struct pj_reporter *reporter)
{
    const struct pj_sensors *sensors = &monitor->energy.sensors;

    for (enum pj_domain_id domain = 0; domain < PJ_N_DOMAIN_IDS; domain++) {
        char names[PJ_MESSAGE_SIZE * 2 / 3] = "";

        for (const struct pj_sensor *s = sensors->items; s < sensors->items + sensors->count; s++) {
            if (s->domain == domain && seems_dead(sensors, s))
                pj_append(names, sizeof names, ", ", "%s/%s", s->dir, s->file);
        }
        if (names[0])
            pj_say(reporter, "energy", PJ_ADVICE, "%s energy stays at 0 in %s. %s",
                   pj_domains[domain].name, names,
                   is_measured(monitor, domain)
                       ? "The sensors that work are used"
                       : "None is published until it counts: see the firmware's settings");
    }
}

static void tell_sources(const struct pj_monitor *monitor, bool has_obstacle,
                         const struct pj_reporter *reporter)
{
    char sources[256] = "";

    for (enum pj_domain_id domain = 0; domain < PJ_N_DOMAIN_IDS; domain++) {
        if (is_measured(monitor, domain))
            pj_append(sources, sizeof sources, ", ", "%s from %s", pj_domains[domain].name,
                      monitor->energy.meters[domain].source->name);
    }

    if (is_measured(monitor, PJ_PACKAGE) || is_measured(monitor, PJ_DRAM)) {
        pj_say(reporter, "energy", PJ_NEWS, "measuring energy: %s; shared %s", sources,
               sharing(monitor));
        tell_floor(monitor, reporter);
    } else if (sources[0] && !is_measured(monitor, PJ_PLATFORM)) {
        pj_say(reporter, "energy", PJ_ADVICE,
               "measuring energy: %s; with no package sensor, cgroups get no joules", sources);
    } else if (sources[0]) {
        pj_say(reporter, "energy", PJ_NEWS, "measuring energy: %s", sources);
    } else if (!has_obstacle && monitor->machine.options->powercap_root) {
        pj_say(reporter, "energy", PJ_PROBLEM,
               "PowercapRoot %s has no tree yet, so no joules are published. Mount there this "
               "machine's folder of the host's GuestPowercap",
               monitor->machine.options->powercap_root);
    } else if (!has_obstacle && !pj_has_platform(monitor)) {
        pj_say(reporter, "energy",
               monitor->machine.options->energy_source == PJ_SOURCE_AUTO ? PJ_ADVICE : PJ_PROBLEM,
               "no energy source found, so no joules are published%s. On a physical host run "
               "`modprobe -a rapl intel_rapl_msr`; in a virtual machine set PowercapRoot, or "
               "EnergySource \"Estimate\"",
               monitor->accelerators.n_devices > 0 ? " but GPUs'" : "");
    }
}

static void tell_estimate(const struct pj_monitor *monitor, const struct pj_reporter *reporter)
{
    const struct pj_options *options = monitor->machine.options;
    const char *model = monitor->machine.setup.cpu_model;
    const struct pj_processor *processor = pj_processor_find(model);

    if (options->busy_w >= 0)
        pj_say(reporter, "energy", PJ_NEWS,
               "energy is estimated, not measured: %g W at rest to %g W at full load for each "
               "socket, shared %s",
               options->idle_w, options->busy_w, sharing(monitor));
    else if (processor)
        pj_say(reporter, "energy", PJ_NEWS,
               "energy is estimated, not measured: %.2f W at rest to %.2f W at full load for each "
               "vCPU with its memory, from a typical TDP for %s; shared %s",
               pj_processor_thread_w(processor, 0), pj_processor_thread_w(processor, 1),
               processor->name, sharing(monitor));
    else
        pj_say(reporter, "energy", PJ_PROBLEM,
               "the processor (%s) is unknown to the table of TDPs, so nothing is "
               "estimated. Set IdleWatts and BusyWatts",
               model[0] ? model : "sysfs does not name it");
}

static void tell_handover(const struct pj_handover *handover, const struct pj_reporter *reporter)
{
    char domains[PJ_MESSAGE_SIZE / 4] = "";

    for (size_t i = 0; i < PJ_N_HANDED_OVER; i++) {
        if (handover->has[i])
            pj_append(domains, sizeof domains, ", ", "%s", pj_domains[i].name);
    }
    pj_say(reporter, "energy", PJ_NEWS,
           "energy is this virtual machine's share on its host %s: %s, %s the host's idle floor",
           handover->host, domains, handover->has_idle ? "with a part of" : "above");
}

void pj_tell_energy(const struct pj_monitor *monitor, const struct pj_reporter *reporter)
{
    const struct pj_options *options = monitor->machine.options;
    struct pj_error obstacle;
    bool has_obstacle = pj_energy_find_obstacle(&monitor->energy, &obstacle);

    if (options->energy_source == PJ_SOURCE_NONE)
        pj_say(reporter, "energy", PJ_NEWS, "EnergySource is None, so no joules are published%s",
               pj_has_platform(monitor) || options->accelerators ? " for sockets" : "");
    else if (options->energy_source == PJ_SOURCE_ESTIMATE)
        tell_estimate(monitor, reporter);
    else if (monitor->guest.latest.host[0])
        tell_handover(&monitor->guest.latest, reporter);
    else
        tell_sources(monitor, has_obstacle, reporter);

    tell_dead_sensors(monitor, reporter);
    if (has_obstacle)
        pj_say(reporter, "energy", PJ_PROBLEM, "%s", obstacle.text);
}
