/* SPDX-License-Identifier: MIT */
#include "collect/energy/odometer.h"

#include <math.h>

#define UJ_PER_WATT_NS 1e-3

/* A counter moves in steps, so a reading can hold a little more than the time since the last. */
#define SLACK_NS 100e6

/* One reading of power says too little about a longer time than this. */
#define MAX_INTEGRATION_NS 5e9

#define MIN_HISTORY_NS 0.5e9

static double watts_of(uint64_t used_uj, uint64_t span_ns)
{
    return (double)used_uj / (((double)span_ns + SLACK_NS) * UJ_PER_WATT_NS);
}

static bool plausible(const struct pj_odometer *odometer, uint64_t used_uj, uint64_t span_ns)
{
    return watts_of(used_uj, span_ns) <= odometer->max_watts;
}

/* A step forward is judged by the time since the counter last moved. A wrap is judged by the time
 * since the last read, or a reset after a long stall would pass for one. */
static bool measure(const struct pj_odometer *odometer, uint64_t from_uj, uint64_t to_uj,
                    uint64_t since_read_ns, uint64_t since_moved_ns, uint64_t *used_uj)
{
    *used_uj = to_uj - from_uj;
    if (*used_uj <= INT64_MAX)
        return plausible(odometer, *used_uj, since_moved_ns);

    *used_uj += odometer->range_uj;
    return plausible(odometer, *used_uj, since_read_ns);
}

/* A counter that went unread for long enough may have gone all the way round. */
static bool has_missed_a_wrap(const struct pj_odometer *odometer, uint64_t used_uj,
                              uint64_t span_ns)
{
    if (odometer->range_uj == 0 || odometer->measured_ns < MIN_HISTORY_NS)
        return false;

    double expected_uj = odometer->measured_uj / odometer->measured_ns * (double)span_ns;
    return used_uj < odometer->range_uj && expected_uj > (double)odometer->range_uj * 0.9 &&
           expected_uj - (double)used_uj > (double)odometer->range_uj / 2;
}

static enum pj_step accept_reading(struct pj_odometer *odometer, uint64_t reading_uj,
                                   uint64_t now_ns, enum pj_step step)
{
    if (step == PJ_STEP_RESUMED || reading_uj != odometer->last_uj)
        odometer->moved_ns = now_ns;
    odometer->started = true;
    odometer->has_suspect = false;
    odometer->last_uj = reading_uj;
    odometer->read_ns = now_ns;
    return step;
}

enum pj_step pj_odometer_step(struct pj_odometer *odometer, uint64_t reading_uj, uint64_t now_ns,
                              uint64_t *used_uj)
{
    uint64_t since_read_ns = now_ns - odometer->read_ns;
    uint64_t since_suspect_ns = now_ns - odometer->suspect_ns;
    uint64_t since_moved_ns = now_ns - odometer->moved_ns;
    uint64_t direct_uj, onward_uj;

    *used_uj = 0;
    if (!odometer->unbounded && odometer->range_uj > 0 && reading_uj > odometer->range_uj)
        return PJ_STEP_DROPPED;
    if (!odometer->started)
        return accept_reading(odometer, reading_uj, now_ns, PJ_STEP_RESUMED);

    /* After a reading that was not believed, the next shows which it was: a glitch, if it follows
     * on from the one before, or a reset, if it follows on from the suspect. A suspect that was
     * only steeper than usual is borne out by that, and was a real step in the load. */
    bool direct =
        measure(odometer, odometer->last_uj, reading_uj, since_read_ns, since_moved_ns, &direct_uj);
    bool onward = odometer->has_suspect && measure(odometer, odometer->suspect_uj, reading_uj,
                                                   since_suspect_ns, since_suspect_ns, &onward_uj);
    bool follows_suspect = onward && (!direct || onward_uj < direct_uj);
    double watts = watts_of(direct_uj, since_moved_ns);
    bool is_believed = follows_suspect ? odometer->is_suspect_possible && onward_uj > 0
                                       : pj_sieve_is_usual(&odometer->sieve, watts);

    if (direct && is_believed) {
        pj_sieve_believe(&odometer->sieve, watts);
        *used_uj = direct_uj;
        if (has_missed_a_wrap(odometer, direct_uj, since_read_ns))
            return accept_reading(odometer, reading_uj, now_ns, PJ_STEP_LATE);

        odometer->measured_uj += (double)direct_uj;
        odometer->measured_ns += (double)since_read_ns;
        return accept_reading(odometer, reading_uj, now_ns, PJ_STEP_MEASURED);
    }
    if (follows_suspect && onward_uj > 0) {
        *used_uj = onward_uj;
        return accept_reading(odometer, reading_uj, now_ns, PJ_STEP_RESUMED);
    }

    if (!follows_suspect) {
        odometer->has_suspect = true;
        odometer->is_suspect_possible = direct;
        odometer->suspect_uj = reading_uj;
        odometer->suspect_ns = now_ns;
    }
    return PJ_STEP_DROPPED;
}

enum pj_step pj_odometer_integrate(struct pj_odometer *odometer, uint64_t reading_uw,
                                   uint64_t now_ns, uint64_t *used_uj)
{
    double watts = (double)reading_uw / 1e6;
    double span_ns = (double)(now_ns - odometer->read_ns);

    *used_uj = 0;
    if (watts > odometer->max_watts ||
        pj_sieve_judge(&odometer->sieve, watts, now_ns) == PJ_READING_DOUBTED)
        return PJ_STEP_DROPPED;
    if (!odometer->started)
        return accept_reading(odometer, 0, now_ns, PJ_STEP_RESUMED);
    if (span_ns > MAX_INTEGRATION_NS + (double)odometer->average_ns)
        return accept_reading(odometer, 0, now_ns, PJ_STEP_LATE);

    *used_uj = (uint64_t)llround(watts * span_ns * UJ_PER_WATT_NS);
    return accept_reading(odometer, 0, now_ns, PJ_STEP_MEASURED);
}

uint64_t pj_odometer_period_ns(const struct pj_odometer *odometer)
{
    double fastest_wrap_ns = (double)odometer->range_uj / (odometer->max_watts * UJ_PER_WATT_NS);

    return odometer->range_uj > 0 && fastest_wrap_ns < 1e18 ? (uint64_t)(fastest_wrap_ns / 2)
                                                            : UINT64_MAX;
}
