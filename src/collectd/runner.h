/* SPDX-License-Identifier: MIT */
/* Drives a monitor inside the daemon. collectd calls once an interval to sweep. In between, a
 * thread of our own attends to what cannot wait, paces large bursts, and sweeps if no call comes.
 */
#pragma once

#include "config/options.h"

struct pj_runner;

/* To be called from one of collectd's callbacks. `options` and `log` must outlive the runner. */
int pj_runner_start(const struct pj_options *options, const struct pj_log *log,
                    struct pj_runner **out, struct pj_error *error);

void pj_runner_stop(struct pj_runner *runner);

void pj_runner_sweep(struct pj_runner *runner);
bool pj_runner_is_counting(struct pj_runner *runner);

/* Sends the rest of a paced burst and a last sweep, and waits for collectd's write threads to take
 * them. It returns within ten seconds. Only pj_runner_stop() may follow. */
void pj_runner_finish(struct pj_runner *runner);

/* For a process that is exiting with its threads still running: closes the counters, and blocks any
 * thread that would use them. */
void pj_runner_abandon(struct pj_runner *runner);
