/* SPDX-License-Identifier: MIT */
#include "collect/energy/choice.h"

#include "base/clock.h"
#include "base/shortage.h"

#include <sys/param.h>

/* RAPL moves every millisecond, and a coarse platform counter every ten or so. */
#define SIGN_OF_LIFE_NS (30 * PJ_MILLISECOND)

#define STILL_NS (10 * PJ_SECOND)

enum pj_sensor_health pj_sensor_health(const struct pj_sensor *sensor)
{
    const struct pj_sensor_state *state = &sensor->state;

    if (state->err < 0)
        return PJ_UNREADABLE;
    if (state->phase == PJ_SENSOR_ASKED &&
        (state->read_ns == 0 || state->tried_ns - state->asked_ns >= STILL_NS))
        return PJ_SILENT;
    if (state->moved_ns > 0 && state->read_ns - state->moved_ns < STILL_NS)
        return PJ_COUNTING;
    return state->reading == 0 ? PJ_AT_ZERO : PJ_STILL;
}

static bool has_rival(const struct pj_sensors *sensors, const struct pj_sensor *sensor)
{
    for (size_t i = 0; i < sensors->count; i++) {
        const struct pj_sensor *other = &sensors->items[i];

        if (other->domain == sensor->domain &&
            !pj_meter_has((struct pj_meter){sensor->source, sensor->rank}, other))
            return true;
    }
    return false;
}

static int poll_unused(struct pj_sensors *sensors, struct pj_files *files, bool *needs_time)
{
    struct pj_sensor *end = sensors->items + sensors->count;
    int err = 0;

    for (struct pj_sensor *s = sensors->items; s < end; s++) {
        if (!s->in_use)
            pj_sensor_ask(sensors, s, files);
    }
    for (struct pj_sensor *s = sensors->items; s < end; s++) {
        if (s->in_use || !pj_sensor_take(s, PJ_SENSOR_PATIENCE_NS))
            continue;
        if (pj_is_shortage(s->state.err) || s->state.err == -EAGAIN)
            err = s->state.err;
        if (!s->state.was_examined && !s->reads_power && s->state.err == 0)
            *needs_time |= s->state.group || has_rival(sensors, s);
        s->state.was_examined = true;
    }
    return err;
}

int pj_choice_examine(struct pj_sensors *sensors, struct pj_files *files)
{
    bool needs_time = false;

    int err = poll_unused(sensors, files, &needs_time);
    if (err < 0 || !needs_time)
        return err;

    pj_sleep_ns(SIGN_OF_LIFE_NS);
    return poll_unused(sensors, files, &needs_time);
}

struct pj_meter pj_choice_best(const struct pj_sensors *sensors, enum pj_domain_id domain,
                               struct pj_meter current)
{
    enum pj_sensor_health best_health = PJ_UNREADABLE, current_health = PJ_UNREADABLE;
    struct pj_meter best = {0};

    for (size_t i = 0; i < sensors->count; i++) {
        const struct pj_sensor *sensor = &sensors->items[i];
        if (sensor->domain != domain)
            continue;

        enum pj_sensor_health health = pj_sensor_health(sensor);
        if (pj_meter_has(current, sensor))
            current_health = MAX(current_health, health);
        if (health > best_health ||
            (health == best_health && sensor->source == best.source && sensor->rank < best.rank)) {
            best = (struct pj_meter){sensor->source, sensor->rank};
            best_health = health;
        }
    }
    return best_health > current_health ? best : current;
}
