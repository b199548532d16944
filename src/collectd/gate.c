/* SPDX-License-Identifier: MIT */
#include "collectd/gate.h"

#include "base/clock.h"
#include "output/series.h"

#include <sys/param.h>

#define PATIENCE_NS (5 * PJ_SECOND)

static bool is_draining(const struct pj_gate *gate, const struct pj_burst *burst)
{
    double cached = pj_burst_last_in_cache(burst);

    for (size_t i = 0; i < MIN(gate->n_sent, PJ_MAX_QUEUED_BURSTS); i++) {
        if (gate->sent[i] == cached)
            return true;
    }
    return false;
}

static bool is_blocked(struct pj_gate *gate, const struct pj_burst *burst)
{
    if (is_draining(gate, burst)) {
        gate->has_seen_one = true;
        gate->n_behind = 0;
        return false;
    }
    if (gate->n_behind++ == 0)
        gate->behind_since_ns = pj_now_ns();
    return gate->has_seen_one && gate->n_behind >= PJ_MAX_QUEUED_BURSTS &&
           pj_now_ns() - gate->behind_since_ns >= PATIENCE_NS;
}

void pj_gate_admit(struct pj_gate *gate, struct pj_burst *burst, const struct pj_log *log)
{
    size_t count = burst->report->count;

    if (count == 0)
        return;
    if (burst->time <= gate->sent_time) {
        pj_fault_raise(&gate->clock, log,
                       "the clock has been set back by %.0f s, and collectd takes no value older "
                       "than one it has had. Metering and the ledger go on, but series pause for "
                       "that long, or until collectd is restarted",
                       CDTIME_T_TO_DOUBLE(gate->sent_time - burst->time));
        burst->next = count;
        return;
    }
    pj_fault_clear(&gate->clock, log, "the clock has caught up, and series go on");

    /* The last value is still sent, to show when the queue has drained. */
    if (is_blocked(gate, burst)) {
        pj_fault_raise(&gate->queue, log,
                       "collectd's write queue does not drain, so no series are added to it. "
                       "Metering and the ledger go on. Check the writers, and their servers");
        burst->next = count - 1;
    } else if (gate->n_behind == 0) {
        pj_fault_clear(&gate->queue, log, "collectd's write queue drains again");
    }
    gate->sent_time = burst->time;
    gate->sent[gate->n_sent++ % PJ_MAX_QUEUED_BURSTS] =
        pj_series_number(burst->report, &burst->report->values[count - 1]);
}
