/* SPDX-License-Identifier: MIT */
#include "collect/energy/energy.h"

#include <string.h>
#include <sys/param.h>

#define STILL_SWEEPS_TO_WARN 5
#define START_PATIENCE_NS (2 * PJ_SECOND)

/* What the sensors of one domain on one socket have measured since it was last in a snapshot. */
struct pj_energy_delta {
    uint64_t pending_uj, since_ns;
    size_t n_sensors;
    bool present; /* it has been seen to count */
    bool gap;     /* some of the time since `since_ns` is missing from `pending_uj` */
    unsigned still_sweeps;
    struct pj_fault still;

    /* At the end of a sweep. */
    bool failing;      /* a sensor's latest reading was lost */
    uint64_t until_ns; /* the sweep's end, unless a sensor has yet to answer */
};

static struct pj_energy_delta *delta_of(const struct pj_energy *energy,
                                        const struct pj_sensor *sensor)
{
    return &energy->deltas[sensor->socket * PJ_N_DOMAIN_IDS + sensor->domain];
}

/* Cores and a GPU can be switched off. Anything else that uses nothing has a stalled sensor. */
static bool may_use_nothing(enum pj_domain_id domain)
{
    return domain == PJ_CORES || domain == PJ_GPU;
}

static void report_failure(struct pj_energy *energy, const struct pj_sensor *sensor)
{
    struct pj_error why;

    /* Hotplug takes zones away before we hear of it, so a file may be gone for good reason. */
    if (sensor->state.err == -ESTALE ||
        pj_load_socket(energy->machine->load, sensor->socket).n_cpus == 0) {
        energy->stale = true;
        return;
    }
    energy->samples_dropped++;
    pj_sensor_explain(sensor, &why);
    pj_fault_raise(&energy->unreadable, energy->machine->log, "%s", why.text);
}

static void report_step(struct pj_energy *energy, const struct pj_sensor *sensor, enum pj_step step,
                        uint64_t span_ns)
{
    if (step == PJ_STEP_DROPPED || step == PJ_STEP_LATE)
        energy->samples_dropped++;
    if (step == PJ_STEP_DROPPED)
        pj_fault_raise(&energy->implausible, energy->machine->log,
                       "%s/%s gave a reading that cannot be true; such samples are dropped, and "
                       "counted in samples_dropped",
                       sensor->dir, sensor->file);
    if (step == PJ_STEP_LATE)
        pj_fault_raise(&energy->paused, energy->machine->log,
                       "%s/%s gave no reading for %.1f s, so there is a gap in its energy, which "
                       "is counted in samples_dropped. Was the process paused, or the sensor away?",
                       sensor->dir, sensor->file, pj_seconds(span_ns));
}

/* Adds a sensor's answer to its delta. `is_baseline`: it is the first of a sensor that takes over
 * from another without a break, so there is no gap. */
static void take_reading(struct pj_energy *energy, struct pj_sensor *sensor, bool is_baseline)
{
    struct pj_sensor_state *state = &sensor->state;
    struct pj_energy_delta *delta = delta_of(energy, sensor);
    uint64_t used_uj;

    state->lost = state->err < 0;
    if (state->lost) {
        report_failure(energy, sensor);
        return;
    }
    if (sensor->reads_power && state->reading == 0 && !may_use_nothing(sensor->domain))
        return;

    uint64_t now_ns = state->read_ns, span_ns = now_ns - state->odometer.read_ns;
    enum pj_step step =
        sensor->reads_power
            ? pj_odometer_integrate(&state->odometer, state->reading, now_ns, &used_uj)
            : pj_odometer_step(&state->odometer, state->reading, now_ns, &used_uj);

    report_step(energy, sensor, step, span_ns);
    state->lost = step == PJ_STEP_DROPPED;
    delta->pending_uj += used_uj;
    delta->gap |= step == PJ_STEP_LATE || (step == PJ_STEP_RESUMED && !is_baseline);
    delta->present |= state->reading > 0 && !state->lost;
}

static void take_answer(struct pj_energy *energy, struct pj_sensor *sensor, uint64_t patience_ns)
{
    if (sensor->in_use && pj_sensor_take(sensor, patience_ns))
        take_reading(energy, sensor, false);
}

/* All answers are taken before any sensor is asked again. Otherwise, of two sensors that share a
 * file, the second would always find it being read for the first. */
static void take_answers(struct pj_energy *energy, uint64_t patience_ns)
{
    for (size_t i = 0; i < energy->sensors.count; i++)
        take_answer(energy, &energy->sensors.items[i], patience_ns);
}

static uint64_t sensor_due_ns(const struct pj_sensor *sensor)
{
    uint64_t period_ns = sensor->in_use ? pj_sensor_period_ns(sensor) : UINT64_MAX;

    return period_ns == UINT64_MAX ? UINT64_MAX : sensor->state.tried_ns + period_ns;
}

static uint64_t due_ns(const void *self)
{
    const struct pj_energy *energy = self;
    uint64_t soonest_ns = UINT64_MAX;

    for (size_t i = 0; i < energy->sensors.count; i++)
        soonest_ns = MIN(soonest_ns, sensor_due_ns(&energy->sensors.items[i]));
    return soonest_ns;
}

/* Sensors that are nearly due are read too, so that each does not need a wake-up of its own. */
static void attend(void *self)
{
    struct pj_energy *energy = self;
    uint64_t now_ns = pj_now_ns();

    take_answers(energy, 0);
    for (size_t i = 0; i < energy->sensors.count; i++) {
        struct pj_sensor *sensor = &energy->sensors.items[i];

        if (sensor_due_ns(sensor) <= now_ns + pj_sensor_period_ns(sensor) / 4)
            pj_sensor_ask(&energy->sensors, sensor, &energy->machine->files);
    }
}

/* Moves the state of a sensor that has been found again out of `old`, so that it continues from its
 * last reading. With `reopen`, perf events are left behind, to be closed. */
static void carry_over(struct pj_sensors *old, struct pj_sensor *sensor, bool reopen)
{
    for (struct pj_sensor *before = old->items; before < old->items + old->count; before++) {
        if (before->socket != sensor->socket || before->domain != sensor->domain ||
            before->cpu != sensor->cpu || (reopen && before->state.spec) ||
            strcmp(before->dir, sensor->dir) != 0 || strcmp(before->file, sensor->file) != 0)
            continue;

        sensor->state = before->state;
        sensor->state.odometer.range_uj = sensor->range_uj;
        sensor->state.odometer.average_ns = sensor->average_ns;
        sensor->in_use = before->in_use;
        *before = (struct pj_sensor){.dir = before->dir, .domain = PJ_NO_DOMAIN};
        return;
    }
}

static void choose_meter(struct pj_energy *energy, enum pj_domain_id domain)
{
    struct pj_meter before = energy->meters[domain];
    struct pj_meter best = pj_choice_best(&energy->sensors, domain, before);

    energy->meters[domain] = best;
    if (!best.source || (best.source == before.source && best.rank == before.rank))
        return;

    for (size_t i = domain; i < energy->n_deltas; i += PJ_N_DOMAIN_IDS)
        energy->deltas[i].gap = true;
    if (before.source || energy->deltas[domain].since_ns > 0)
        pj_log(energy->machine->log, PJ_INFO, "%s energy comes from %s%s from now on",
               pj_domains[domain].name, before.source == best.source ? "another sensor of " : "",
               best.source->name);
}

/* Takes the old perf events' last reading and the new ones' first, as close together as can be. */
static void hand_over(struct pj_energy *energy, struct pj_sensors *old)
{
    struct pj_files *files = &energy->machine->files;

    for (struct pj_sensor *s = old->items; s < old->items + old->count; s++) {
        if (!s->in_use)
            continue;

        take_answer(energy, s, 0);
        if (!s->state.lost && s->state.group)
            pj_sensor_ask(old, s, files);
        if (pj_sensor_take(s, 0) && s->state.err == 0)
            take_reading(energy, s, false);
        else
            delta_of(energy, s)->gap = true;
    }

    for (size_t i = 0; i < energy->sensors.count; i++) {
        struct pj_sensor *sensor = &energy->sensors.items[i];
        bool was_in_use = sensor->in_use;

        sensor->in_use = pj_meter_has(energy->meters[sensor->domain], sensor);
        if (sensor->in_use && !was_in_use) {
            sensor->state.odometer.started = false;
            pj_sensor_ask(&energy->sensors, sensor, files);
            if (pj_sensor_take(sensor, PJ_SENSOR_PATIENCE_NS))
                take_reading(energy, sensor, true);
        }
    }
}

static void count_sensors(struct pj_energy *energy)
{
    for (struct pj_energy_delta *delta = energy->deltas; delta < energy->deltas + energy->n_deltas;
         delta++) {
        size_t count = 0;

        for (size_t i = 0; i < energy->sensors.count; i++)
            count += energy->sensors.items[i].in_use &&
                     delta_of(energy, &energy->sensors.items[i]) == delta;
        delta->gap |= count != delta->n_sensors;
        delta->n_sensors = count;
    }
}

/* Looks for new sensors, and replaces a meter that has stopped with one that works. After hotplug,
 * which may have killed perf events, it must `reopen` those. */
static int search(struct pj_energy *energy, bool reopen, uint64_t patience_ns)
{
    struct pj_sensors old = energy->sensors, found = {0};
    size_t n_deltas = energy->machine->topology->n_sockets * PJ_N_DOMAIN_IDS;

    int err =
        PJ_RESERVE(energy->deltas, energy->n_deltas, n_deltas)
            ?: pj_discovery_run(&energy->discovery, energy->machine, &old, patience_ns, &found);
    if (err < 0) {
        pj_sensors_clear(&found);
        energy->stale |= reopen;
        return err;
    }

    energy->sensors = found;
    for (size_t i = 0; i < found.count; i++)
        carry_over(&old, &found.items[i], reopen);

    err = pj_choice_examine(&energy->sensors, &energy->machine->files);
    energy->stale = err < 0;
    for (enum pj_domain_id domain = 0; err == 0 && domain < PJ_N_DOMAIN_IDS; domain++)
        choose_meter(energy, domain);
    hand_over(energy, &old);
    pj_sensors_clear(&old);
    count_sensors(energy);
    return err;
}

static void rescan(void *self, bool hotplug)
{
    search(self, hotplug, PJ_SENSOR_PATIENCE_NS);
}

int pj_energy_open(struct pj_energy *energy, struct pj_machine *machine, struct pj_error *error)
{
    energy->machine = machine;

    int err = search(energy, false, START_PATIENCE_NS);
    if (err < 0)
        pj_error_set(error, "cannot look for energy sensors: %s", pj_strerror(err));
    return err;
}

static void close_energy(void *self)
{
    struct pj_energy *energy = self;

    pj_discovery_clear(&energy->discovery);
    pj_sensors_clear(&energy->sensors);
    free(energy->deltas);
}

static bool is_stalled(struct pj_energy_delta *delta, size_t socket, enum pj_domain_id domain,
                       const struct pj_log *log)
{
    if (delta->pending_uj > 0 || delta->gap || may_use_nothing(domain)) {
        delta->still_sweeps = 0;
        pj_fault_clear(&delta->still, log, "%s energy on socket %zu is counting again",
                       pj_domains[domain].name, socket);
        return false;
    }

    /* A platform or DRAM domain that never counts is common, and the summary has named it. */
    if (++delta->still_sweeps >= STILL_SWEEPS_TO_WARN && (delta->present || domain == PJ_PACKAGE))
        pj_fault_raise(
            &delta->still, log,
            "%s energy on socket %zu stands still, so its power is not published (a virtual "
            "machine often lists a sensor that never counts: use EnergySource \"Estimate\")",
            pj_domains[domain].name, socket);
    return true;
}

/* Finds how far each delta reaches, and logs the sensors' faults that have begun or ended. */
static void check_sensors(struct pj_energy *energy, uint64_t end_ns)
{
    const struct pj_log *log = energy->machine->log;
    bool all_read = true, all_whole = true, all_answered = true;

    for (size_t i = 0; i < energy->n_deltas; i++) {
        energy->deltas[i].failing = false;
        energy->deltas[i].until_ns = end_ns;
    }

    for (size_t i = 0; i < energy->sensors.count; i++) {
        const struct pj_sensor *sensor = &energy->sensors.items[i];
        struct pj_energy_delta *delta = delta_of(energy, sensor);

        if (!sensor->in_use)
            continue;
        delta->failing |= sensor->state.lost;
        all_read &= sensor->state.err == 0;
        all_whole &= !sensor->state.lost && !delta->gap;
        if (sensor->state.phase != PJ_SENSOR_ASKED)
            continue;

        delta->until_ns = MIN(delta->until_ns, sensor->state.odometer.read_ns);
        all_answered = false;
        energy->samples_dropped++;
        pj_fault_raise(
            &energy->slow, log,
            "%s/%s does not answer within %.2f s, so its energy comes late, and no cgroup "
            "gets a share of it. Check its driver, or choose another EnergySource",
            sensor->dir, sensor->file, pj_seconds(PJ_SENSOR_PATIENCE_NS));
    }
    if (all_read)
        pj_fault_clear(&energy->unreadable, log, "all energy sensors can be read again");
    if (all_answered)
        pj_fault_clear(&energy->slow, log, "all energy sensors answer in time again");
    if (all_whole) {
        pj_fault_clear(&energy->implausible, log, "all energy readings are plausible again");
        pj_fault_clear(&energy->paused, log, "energy is measured without a gap again");
    }
}

static void read_energy(void *self)
{
    struct pj_energy *energy = self;

    take_answers(energy, 0);
    for (size_t i = 0; i < energy->sensors.count; i++) {
        if (energy->sensors.items[i].in_use)
            pj_sensor_ask(&energy->sensors, &energy->sensors.items[i], &energy->machine->files);
    }
}

/* A delta that cannot be given now is kept, and a later snapshot gets it with a longer interval. */
static void add_delta(struct pj_energy *energy, size_t index, struct pj_snapshot *snapshot)
{
    struct pj_energy_delta *delta = &energy->deltas[index];
    enum pj_domain_id id = (enum pj_domain_id)(index % PJ_N_DOMAIN_IDS);
    size_t socket = index / PJ_N_DOMAIN_IDS;
    bool has_reading =
        delta->until_ns > delta->since_ns && !delta->failing &&
        (delta->n_sensors == 0 || !is_stalled(delta, socket, id, energy->machine->log));
    struct pj_energy_sample *sample = delta->present && socket < snapshot->n_sockets
                                          ? pj_snapshot_add_energy(snapshot, id, socket)
                                          : NULL;

    if (!has_reading || (delta->present && !sample))
        return;
    if (sample) {
        sample->begin_ns = delta->since_ns;
        sample->end_ns = delta->until_ns;
        sample->energy_uj = delta->pending_uj;
        sample->has_gap = delta->gap || delta->n_sensors == 0;
    }
    delta->pending_uj = 0;
    delta->since_ns = delta->until_ns;
    delta->gap = false;
}

static void fill(void *self, struct pj_snapshot *snapshot)
{
    struct pj_energy *energy = self;

    take_answers(energy, PJ_SENSOR_PATIENCE_NS);
    if (energy->stale || pj_discovery_has_news(&energy->discovery))
        rescan(energy, energy->stale);

    check_sensors(energy, snapshot->end_ns);
    for (size_t i = 0; i < energy->n_deltas; i++)
        add_delta(energy, i, snapshot);
    snapshot->health.samples_dropped += energy->samples_dropped;
}

enum pj_sensor_health pj_energy_health(const struct pj_energy *energy, enum pj_domain_id domain)
{
    enum pj_sensor_health best = PJ_UNREADABLE;

    for (size_t i = 0; i < energy->sensors.count; i++) {
        const struct pj_sensor *sensor = &energy->sensors.items[i];

        if (sensor->domain == domain && sensor->in_use)
            best = MAX(best, pj_sensor_health(sensor));
    }
    return best;
}

bool pj_energy_find_obstacle(const struct pj_energy *energy, struct pj_error *why)
{
    for (size_t i = 0; i < energy->sensors.count; i++) {
        const struct pj_sensor *sensor = &energy->sensors.items[i];

        if (sensor->state.err < 0 && !energy->meters[sensor->domain].source) {
            pj_sensor_explain(sensor, why);
            return true;
        }
    }
    return false;
}

const struct pj_collector_ops pj_energy_ops = {
    .read = read_energy,
    .fill = fill,
    .attend = attend,
    .due_ns = due_ns,
    .rescan = rescan,
    .close = close_energy,
};
