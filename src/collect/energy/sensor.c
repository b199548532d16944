/* SPDX-License-Identifier: MIT */
#include "collect/energy/sensor.h"

#include "base/array.h"
#include "base/text.h"
#include "base/worker.h"

#include <string.h>
#include <sys/param.h>

/* Several times what any socket, or any host, is built to draw. */
#define MAX_SOCKET_WATTS 3000

#define POWER_PERIOD_NS (250 * PJ_MILLISECOND)
#define MIN_PERIOD_NS (20 * PJ_MILLISECOND)

/* One rail may feed two domains, so sensors can share a file. */
struct pj_sensor_file {
    struct pj_worker worker;
    unsigned refs;
    const struct pj_source *source;
    int err;
    uint64_t value, read_ns;
    char name[sizeof((struct pj_sensor){0}).file], dir[];
};

int pj_sensors_add(struct pj_sensors *sensors, struct pj_sensor sensor, const char *dir,
                   const char *file)
{
    if (PJ_RESERVE(sensors->items, sensors->capacity, sensors->count + 1) < 0)
        return -ENOMEM;

    sensor.dir = strdup(dir);
    if (!sensor.dir)
        return -ENOMEM;

    pj_format(sensor.file, sizeof sensor.file, "%s", file);
    sensor.in_use = false;
    sensor.state = (struct pj_sensor_state){0};
    sensor.state.odometer = (struct pj_odometer){
        .range_uj = sensor.range_uj,
        .unbounded = sensor.source->unbounded,
        .average_ns = sensor.average_ns,
        .max_watts = sensor.domain == PJ_PLATFORM ? PJ_MAX_PLATFORM_WATTS : MAX_SOCKET_WATTS,
        .sieve.has_floor = sensor.domain == PJ_PLATFORM && sensor.reads_power,
    };
    sensors->items[sensors->count++] = sensor;
    return 0;
}

void pj_sensors_clear(struct pj_sensors *sensors)
{
    for (size_t i = 0; i < sensors->count; i++) {
        struct pj_sensor_file *file = sensors->items[i].state.file;

        if (file && --file->refs == 0)
            pj_worker_free(&file->worker);
        pj_group_free(sensors->items[i].state.group);
        free(sensors->items[i].state.spec);
        free(sensors->items[i].dir);
    }
    free(sensors->items);
    *sensors = (struct pj_sensors){0};
}

bool pj_sensors_have_like(const struct pj_sensors *sensors, const struct pj_sensor *sensor)
{
    for (size_t i = 0; i < sensors->count; i++) {
        const struct pj_sensor *other = &sensors->items[i];

        if (other->source == sensor->source && other->domain == sensor->domain &&
            other->rank == sensor->rank && other->socket == sensor->socket)
            return true;
    }
    return false;
}

static void read_file(void *job)
{
    struct pj_sensor_file *file = job;

    file->err = file->source->read_file(file->dir, file->name, &file->value);
    file->read_ns = pj_now_ns();
}

static struct pj_sensor_file *find_file(const struct pj_sensors *sensors,
                                        const struct pj_sensor *sensor)
{
    static const struct pj_job_type type = {"perfjoule meter", read_file, free};

    for (const struct pj_sensor *s = sensors->items; s < sensors->items + sensors->count; s++) {
        if (s->state.file && strcmp(s->dir, sensor->dir) == 0 &&
            strcmp(s->file, sensor->file) == 0) {
            s->state.file->refs++;
            return s->state.file;
        }
    }

    struct pj_sensor_file *file = calloc(1, sizeof *file + strlen(sensor->dir) + 1);
    if (file) {
        pj_worker_init(&file->worker, &type);
        file->refs = 1;
        file->source = sensor->source;
        stpcpy(file->name, sensor->file);
        stpcpy(file->dir, sensor->dir);
    }
    return file;
}

static void set_answer(struct pj_sensor *sensor, int err, uint64_t reading, uint64_t read_ns)
{
    struct pj_sensor_state *state = &sensor->state;
    bool has_changed = state->read_ns > 0 && state->err == 0 && reading != state->reading;

    if (err == 0 && (sensor->reads_power ? reading > 0 : has_changed))
        state->moved_ns = read_ns;
    if (err == 0)
        state->reading = reading;
    state->err = err;
    state->read_ns = read_ns;
    state->phase = PJ_SENSOR_ANSWERED;
}

static int ask_file(const struct pj_sensors *sensors, struct pj_sensor *sensor, uint64_t now_ns)
{
    struct pj_sensor_state *state = &sensor->state;

    if (!state->file)
        state->file = find_file(sensors, sensor);
    if (!state->file)
        return -ENOMEM;

    struct pj_worker *worker = &state->file->worker;
    if (worker->has_thread && now_ns - worker->started_ns < sensor->average_ns) {
        state->tried_ns = worker->started_ns; /* its last answer still holds */
        return 0;
    }
    return pj_worker_wait(worker, 0) ? pj_worker_start(worker) : 0;
}

void pj_sensor_ask(const struct pj_sensors *sensors, struct pj_sensor *sensor,
                   struct pj_files *files)
{
    struct pj_sensor_state *state = &sensor->state;
    uint64_t now_ns = pj_now_ns(), reading = 0;

    state->tried_ns = now_ns;
    if (state->phase != PJ_SENSOR_IDLE)
        return;
    state->phase = PJ_SENSOR_ASKED;
    state->asked_ns = now_ns;

    if (sensor->source->read_event) {
        int err = sensor->source->read_event(sensor, files, &reading);
        set_answer(sensor, err, reading, now_ns);
        return;
    }

    int err = ask_file(sensors, sensor, now_ns);
    if (err < 0)
        set_answer(sensor, err, 0, now_ns);
}

bool pj_sensor_take(struct pj_sensor *sensor, uint64_t patience_ns)
{
    struct pj_sensor_file *file = sensor->state.file;

    if (sensor->state.phase == PJ_SENSOR_ASKED && pj_worker_wait(&file->worker, patience_ns))
        set_answer(sensor, file->err, file->value / (sensor->n_parts ?: 1),
                   MAX(file->read_ns, sensor->state.asked_ns));
    if (sensor->state.phase != PJ_SENSOR_ANSWERED)
        return false;

    sensor->state.phase = PJ_SENSOR_IDLE;
    return true;
}

uint64_t pj_sensor_period_ns(const struct pj_sensor *sensor)
{
    if (sensor->reads_power)
        return MAX(sensor->average_ns, POWER_PERIOD_NS);

    uint64_t period_ns = MAX(pj_odometer_period_ns(&sensor->state.odometer), MIN_PERIOD_NS);
    return MIN(period_ns, sensor->source->max_period_ns ?: UINT64_MAX);
}

void pj_sensor_explain(const struct pj_sensor *sensor, struct pj_error *error)
{
    int err = sensor->state.err;
    const char *why =
        err == -EINVAL && !sensor->state.spec ? "it does not hold a number" : pj_strerror(err);
    bool denied = err == -EACCES || err == -EPERM;

    pj_error_set(error, "cannot read %s/%s: %s (%s)", sensor->dir, sensor->file, why,
                 denied ? sensor->source->remedy
                        : "check its driver, or choose another EnergySource");
}
