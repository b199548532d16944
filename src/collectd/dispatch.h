/* SPDX-License-Identifier: MIT */
/* Hands a report's values to collectd. A large burst is spread over time: sent at once, it would
 * overflow a UDP receiver's socket buffer. */
#pragma once

#include "collectd/daemon.h"
#include "config/options.h"
#include "schema/report.h"

/* A report on its way out. All of its values carry one time. */
struct pj_burst {
    const struct pj_report *report;
    const struct pj_options *options;
    cdtime_t time, interval;
    cdtime_t sparse_interval; /* by which collectd's cache judges whether a series has ended */

    size_t next;
    uint64_t due_ns, spread_ns;
};

/* Set the first group of fields, and leave the rest zero. A small burst is sent at once. Without
 * DispatchSpread, the pace is chosen by its size. */
void pj_burst_start(struct pj_burst *burst);

/* Sends what is due. Returns the milliseconds until more will be, or -1 if all is sent. */
int pj_burst_step(struct pj_burst *burst);

/* Both send all that is left. The second still paces it, and blocks for up to two seconds. */
void pj_burst_flush(struct pj_burst *burst);
void pj_burst_hurry(struct pj_burst *burst);

/* We cannot see collectd's write queue, but a value enters its cache as it leaves that. This is
 * what the cache has for the last series of a burst that is not empty, or NaN. */
double pj_burst_last_in_cache(const struct pj_burst *burst);

/* Whether a write thread has taken the burst's last value, and so all before it. This stays false
 * if a filter chain drops that value before the cache. */
bool pj_burst_has_left_queue(const struct pj_burst *burst);
