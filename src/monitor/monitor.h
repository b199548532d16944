/* SPDX-License-Identifier: MIT */
/* The pipeline that the plugin and the commands drive: collectors fill a snapshot, and the
 * accounting turns it into a report. It has no lock: call it from one thread at a time. */
#pragma once

#include "accounting/accounting.h"
#include "base/clock.h"
#include "monitor/open.h"

/* The first and the last sweep may come at any moment, and rates over a millisecond are noise. */
#define PJ_MIN_SWEEP_NS (100 * PJ_MILLISECOND)

/* Opens everything and takes the first readings. `options` and `log` must outlive the monitor.
 * Returns 0, or -errno with the cause and the remedy. */
int pj_monitor_open(const struct pj_options *options, const struct pj_log *log,
                    struct pj_monitor **out, struct pj_error *error);

/* When this descriptor is readable, call pj_monitor_attend() without delay: a cgroup has been
 * made, a CPU has come online, or a sensor or a name is due to be read. It returns the time by
 * which the descriptor will be readable again, for a caller that cannot poll. */
int pj_monitor_fd(const struct pj_monitor *monitor);
uint64_t pj_monitor_attend(struct pj_monitor *monitor);

/* Reports on the time since the last sweep. The report and the accounting stay as they are until
 * the next sweep, whatever pj_monitor_attend() does meanwhile. */
const struct pj_report *pj_monitor_sweep(struct pj_monitor *monitor);
const struct pj_accounting *pj_monitor_accounting(const struct pj_monitor *monitor);
const struct pj_setup *pj_monitor_setup(const struct pj_monitor *monitor);

/* The sweeps that follow are the last, so they hold nothing back to wait for a name. */
void pj_monitor_wind_up(struct pj_monitor *monitor);

/* False if there is no CPU to count on, or if there are cgroups and every one is skipped. */
bool pj_monitor_is_counting(const struct pj_monitor *monitor);

/* Waits for the recording, if there is one. Returns 0, or an error that has been logged: that the
 * recording cannot be written, or that the address of Listen cannot be had. */
int pj_monitor_flush(struct pj_monitor *monitor);
