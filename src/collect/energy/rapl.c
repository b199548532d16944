/* SPDX-License-Identifier: MIT */
/* RAPL through perf: the `power` PMU, and AMD's `power_core`. */
#include "collect/energy/sensor.h"

#include "base/file.h"
#include "base/shortage.h"
#include "base/text.h"
#include "event/terms.h"

#include <strings.h>

static const struct rapl_event {
    const char *pmu, *name;
    enum pj_domain_id domain;
    bool per_core;
} events[] = {
    {"power", "energy-pkg", PJ_PACKAGE, false},   {"power", "energy-ram", PJ_DRAM, false},
    {"power", "energy-cores", PJ_CORES, false},   {"power", "energy-gpu", PJ_GPU, false},
    {"power", "energy-psys", PJ_PLATFORM, false}, {"power_core", "energy-core", PJ_CORES, true},
};

/* An old AMD driver has a PMU of the same name that reads milliwatts. */
static int encode(const struct pj_pmu *pmu, const char *event, struct pj_code *code)
{
    char file[64], unit[16];
    struct pj_error ignored;

    pj_format(file, sizeof file, "events/%s.unit", event);
    *code = (struct pj_code){.type = pmu->type, .scale = 1};

    int err = pj_file_read(pmu->dir, file, unit, sizeof unit);
    if (err < 0)
        return err;
    return strcasecmp(unit, "Joules") == 0 ? pj_terms_encode(pmu, event, code, &ignored) : -EINVAL;
}

/* Some kernels list a CPU for each AMD die, although all of them read the package's counter. */
static bool is_covered(const struct pj_topology *topology, const struct pj_sensors *sensors,
                       const struct rapl_event *event, const struct pj_sensor *candidate)
{
    for (size_t i = 0; i < sensors->count; i++) {
        const struct pj_sensor *other = &sensors->items[i];

        if (other->source != &pj_perf_source || other->domain != event->domain ||
            other->socket != candidate->socket)
            continue;
        if (event->per_core)
            return other->code.type != candidate->code.type;
        if (event->domain == PJ_PLATFORM || !topology->energy_per_die ||
            topology->cpus[other->cpu].die == topology->cpus[candidate->cpu].die)
            return true;
    }
    return false;
}

static int discover_event(const struct pj_pmu *pmu, const struct pj_topology *topology,
                          const struct rapl_event *event, struct pj_sensors *sensors)
{
    struct pj_sensor sensor = {.source = &pj_perf_source, .domain = event->domain};

    int err = pmu ? encode(pmu, event->name, &sensor.code) : -ENOENT;
    if (err < 0)
        return pj_is_shortage(err) ? err : 0;

    PJ_FOR_EACH_CPU(cpu, &topology->online) {
        sensor.cpu = cpu;
        sensor.socket = event->domain == PJ_PLATFORM ? 0 : topology->cpus[cpu].socket;
        if (pj_cpuset_has(&pmu->cpus, cpu) && !is_covered(topology, sensors, event, &sensor) &&
            pj_sensors_add(sensors, sensor, pmu->dir, event->name) < 0)
            return -ENOMEM;
    }
    return 0;
}

/* With TPMI, the count steps back by the hardware's range at each wrap. Only powercap has that. */
static int find_ranges(const char *sysfs, const struct pj_topology *topology,
                       struct pj_sensors *sensors)
{
    __attribute__((cleanup(pj_sensors_clear))) struct pj_sensors zones = {0};

    int err = pj_powercap_source.discover(sysfs, topology, &zones);
    for (struct pj_sensor *s = sensors->items; s < sensors->items + sensors->count; s++) {
        for (size_t i = 0; i < zones.count; i++) {
            if (zones.items[i].socket == s->socket && zones.items[i].domain == s->domain)
                s->range_uj = zones.items[i].range_uj;
        }
    }
    return err;
}

static int discover(const char *sysfs, const struct pj_topology *topology,
                    struct pj_sensors *sensors)
{
    __attribute__((cleanup(pj_pmus_clear))) struct pj_pmus pmus = {0};

    int err = pj_pmus_load(&pmus, sysfs);
    for (size_t i = 0; err == 0 && i < PJ_LENGTH(events); i++)
        err = discover_event(pj_pmus_find(&pmus, events[i].pmu), topology, &events[i], sensors);
    return err == 0 && sensors->count > 0 ? find_ranges(sysfs, topology, sensors) : err;
}

static int open_counter(struct pj_sensor *sensor, struct pj_files *files)
{
    struct pj_target target = {.kind = PJ_TARGET_CPU, .cpu = sensor->cpu};
    struct pj_sensor_state *state = &sensor->state;

    if (!state->spec)
        state->spec = malloc(sizeof *state->spec);
    if (!state->spec)
        return -ENOMEM;

    *state->spec =
        (struct pj_group_spec){.count = 1, .members = {{sensor->code, .event = PJ_NO_EVENT}}};
    return pj_group_open(state->spec, target, files, &state->group);
}

static int read_counter(struct pj_sensor *sensor, struct pj_files *files, uint64_t *out)
{
    struct pj_sensor_state *state = &sensor->state;
    struct pj_delta delta;

    if (!state->group) {
        *out = 0;
        return open_counter(sensor, files);
    }

    uint64_t before = pj_group_total(state->group, 0);
    int err = pj_group_read(state->group, &delta);
    if (err < 0)
        return err;

    /* The kernel moves the event when its CPU goes offline. It dies with the die's last CPU. */
    if (delta.enabled_ns == 0)
        return -ESTALE;

    /* The 64 bits wrap at 2^32 J, which the difference hides. A step back is left for the odometer
     * to see, and may lead below 0. */
    int64_t step = (int64_t)(pj_group_total(state->group, 0) - before);
    state->total_uj += (long double)step * sensor->code.scale * 1e6L;
    *out = (uint64_t)(int64_t)state->total_uj;
    return 0;
}

/* The kernel reads the hardware's 32 bits often enough for 200 W, and whenever we do. */
const struct pj_source pj_perf_source = {
    .name = "perf",
    .remedy = "grant CAP_PERFMON, and set kernel.perf_event_paranoid to 2 or less",
    .max_period_ns = 4 * PJ_SECOND,
    .unbounded = true,
    .discover = discover,
    .read_event = read_counter,
};
