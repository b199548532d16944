/* SPDX-License-Identifier: MIT */
/* Decides how much of a burst collectd may have. Metering goes on in any case, and the totals catch
 * up once bursts are sent again. */
#pragma once

#include "base/log.h"
#include "collectd/dispatch.h"

#define PJ_MAX_QUEUED_BURSTS 3

struct pj_gate {
    cdtime_t sent_time;
    double sent[PJ_MAX_QUEUED_BURSTS]; /* the last value of each of the latest bursts */
    size_t n_sent, n_behind;
    uint64_t behind_since_ns;
    bool has_seen_one; /* such a value has reached the cache, so no filter chain drops them */
    struct pj_fault clock, queue;
};

/* Before pj_burst_start(). It moves the burst's `next` past the values that are not to be sent. */
void pj_gate_admit(struct pj_gate *gate, struct pj_burst *burst, const struct pj_log *log);
