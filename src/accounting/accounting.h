/* SPDX-License-Identifier: MIT */
/* A snapshot goes in, and an allocation and a report come out. Nothing in this folder does I/O or
 * reads a clock, so the same snapshots and options always give the same results. */
#pragma once

#include "accounting/allocation.h"
#include "accounting/calibration.h"
#include "accounting/contention.h"

struct pj_accounting;

/* `options` and `setup` must outlive it. Returns NULL without memory. */
struct pj_accounting *pj_accounting_new(const struct pj_options *options,
                                        const struct pj_setup *setup);
void pj_accounting_free(struct pj_accounting *accounting);

void pj_accounting_sweep(struct pj_accounting *accounting, const struct pj_snapshot *snapshot);

/* The results of the latest sweep, which are valid until the next. Before the first they are empty,
 * and the allocation has no snapshot. */
const struct pj_allocation *pj_accounting_allocation(const struct pj_accounting *accounting);
const struct pj_contention *pj_accounting_contention(const struct pj_accounting *accounting);
const struct pj_report *pj_accounting_report(const struct pj_accounting *accounting);

/* Adds a value about the daemon itself that only the caller knows, such as the sweep's duration. */
void pj_accounting_add_own(struct pj_accounting *accounting, enum pj_unit unit, const char *metric,
                           double number);

/* For SleepingInterval: takes the workloads and pods whose values have not changed out of the
 * report, unless they are due. */
void pj_accounting_thin_report(struct pj_accounting *accounting, double interval_s);

/* What it has learned. The state file may replace that between two sweeps. */
struct pj_calibration *pj_accounting_calibration(struct pj_accounting *accounting);

/* Goes through the workloads, pods, namespaces and groupings' values that have series. It begins
 * and ends with NULL. */
const struct pj_subject *pj_accounting_next_subject(const struct pj_accounting *accounting,
                                                    const struct pj_subject *previous);

/* The subject of a grouping's value, or NULL if that has no series. */
const struct pj_subject *pj_accounting_find_value(const struct pj_accounting *accounting,
                                                  const char *grouping, const char *value);
