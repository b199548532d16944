/* SPDX-License-Identifier: MIT */
#include "collectd/dispatch.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "output/series.h"

#include <math.h>
#include <sys/param.h>

/* A default socket buffer takes about a hundred datagrams, and each of those a dozen values. */
#define SMALL_BURST 1000
#define VALUES_PER_SECOND 5000.0

/* Each step wakes collectd's write threads, which costs as much as a hundred values. */
#define STEP_VALUES 500

#define LOOK_AHEAD 8        /* values */
#define AUTOMATIC_SHARE 0.5 /* of the interval, at most */
#define MAX_SHARE 0.9
#define HURRIED_SPREAD_NS (2 * PJ_SECOND)

_Static_assert(DATA_MAX_NAME_LEN >= PJ_NAME_SIZE, "collectd 5.7 or later has room for our names");

/* Dispatches the values up to, but not including, `end`. */
static void send_values(struct pj_burst *burst, size_t end)
{
    const struct pj_value *named = NULL;
    value_t number;
    value_list_t list = {.values = &number, .values_len = 1, .time = burst->time};

    for (; burst->next < end; burst->next++) {
        const struct pj_value *value = &burst->report->values[burst->next];

        /* By now the subjects have left the CPU's cache. */
        __builtin_prefetch(
            burst->report->values[MIN(burst->next + LOOK_AHEAD, end - 1)].subject->name);
        if (!pj_series_is_sent(value, burst->options))
            continue;
        if (!named || named->subject != value->subject || named->breakdown != value->breakdown) {
            pj_series_plugin(value, list.plugin);
            stpcpy(list.plugin_instance, value->subject->name);
            named = value;
        }
        stpcpy(list.type, pj_series_type(value));
        pj_series_type_instance(value, (size_t)burst->options->max_name_length, list.type_instance);
        list.interval = value->is_sparse ? burst->sparse_interval : burst->interval;
        number.gauge = pj_series_number(burst->report, value);
        plugin_dispatch_values(&list);
    }
}

void pj_burst_start(struct pj_burst *burst)
{
    double spread_s = burst->options->dispatch_spread_s;
    double interval_s = CDTIME_T_TO_DOUBLE(burst->interval);
    size_t count = burst->report->count;

    if (spread_s < 0 && count > SMALL_BURST)
        spread_s = fmin((double)count / VALUES_PER_SECOND, AUTOMATIC_SHARE * interval_s);

    burst->due_ns = pj_now_ns();
    if (spread_s > 0 && count > STEP_VALUES)
        burst->spread_ns = (uint64_t)(fmin(spread_s, MAX_SHARE * interval_s) * 1e9);
    if (burst->spread_ns == 0)
        pj_burst_flush(burst);
}

void pj_burst_flush(struct pj_burst *burst)
{
    if (burst->report)
        send_values(burst, burst->report->count);
}

int pj_burst_step(struct pj_burst *burst)
{
    size_t count = burst->report ? burst->report->count : 0;
    uint64_t now_ns = pj_now_ns();

    /* One step at a time, even when late: catching up would be the very burst to avoid. */
    if (burst->next < count && now_ns >= burst->due_ns) {
        uint64_t step_ns = (uint64_t)((double)burst->spread_ns * STEP_VALUES / (double)count);

        send_values(burst, MIN(burst->next + STEP_VALUES, count));
        burst->due_ns = MAX(burst->due_ns + step_ns, now_ns + step_ns / 2);
    }
    if (burst->next == count)
        return -1;
    return (int)((burst->due_ns - now_ns + PJ_MILLISECOND - 1) / PJ_MILLISECOND);
}

void pj_burst_hurry(struct pj_burst *burst)
{
    burst->spread_ns = MIN(burst->spread_ns, HURRIED_SPREAD_NS);
    burst->due_ns = pj_now_ns();
    for (int wait_ms; (wait_ms = pj_burst_step(burst)) >= 0;)
        pj_sleep_ns((uint64_t)wait_ms * PJ_MILLISECOND);
}

double pj_burst_last_in_cache(const struct pj_burst *burst)
{
    const struct pj_value *last = &burst->report->values[burst->report->count - 1];
    PJ_AUTO_FREE value_t *cached = NULL;
    char name[5 * DATA_MAX_NAME_LEN], plugin[PJ_NAME_SIZE];
    size_t count = 0;

    pj_series_plugin(last, plugin);
    pj_format(name, sizeof name, "%s/%s-%s/%s-%s", hostname_g, plugin, last->subject->name,
              pj_series_type(last), last->metric);
    return uc_get_value_by_name(name, &cached, &count) == 0 ? cached->gauge : NAN;
}

bool pj_burst_has_left_queue(const struct pj_burst *burst)
{
    const struct pj_report *report = burst->report;

    return report->count == 0 || pj_burst_last_in_cache(burst) ==
                                     pj_series_number(report, &report->values[report->count - 1]);
}
