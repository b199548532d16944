/* SPDX-License-Identifier: MIT */
/* Sweeps this host at an interval, for `top`, `record`, `explain`, `why`, `verify` and `serve`. A
 * signal ends that in good order, because some kernels do not survive counters that are closed
 * while enabled. */
#pragma once

#include "base/clock.h"
#include "monitor/monitor.h"

#include <signal.h>

#define PJ_MIN_INTERVAL_S 0.1
#define PJ_MAX_INTERVAL_S PJ_DAY_S

struct pj_live {
    struct pj_monitor *monitor;
    uint64_t interval_ns, due_ns;
    sigset_t original_mask;
    sigset_t waiting_mask; /* signals are let in only while waiting, so that none is missed */
};

enum pj_live_event {
    PJ_LIVE_SWEPT,
    PJ_LIVE_INPUT, /* or the terminal has changed its size */
    PJ_LIVE_ENDED,
};

/* Logs why, and returns false, if it fails. It is to be closed in either case. */
bool pj_live_open(struct pj_live *live, const struct pj_options *options, const struct pj_log *log,
                  double interval_s);
void pj_live_close(struct pj_live *live);

/* Waits for the next sweep and takes it; or for input on `fd`, unless that is -1. */
enum pj_live_event pj_live_next(struct pj_live *live, int fd);
