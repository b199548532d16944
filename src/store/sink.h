/* SPDX-License-Identifier: MIT */
/* An output that gets every sweep, and knows nothing of the others. monitor/sinks.c lists them.
 * None of its functions but `flush` and `close` may wait for a disk or a network. */
#pragma once

#include "accounting/allocation.h"
#include "accounting/calibration.h"

struct pj_sink_type {
    bool (*is_wanted)(const struct pj_options *options);

    /* `options` and `log` outlive it. Returns NULL without memory. */
    void *(*open)(const struct pj_options *options, const struct pj_log *log);

    /* Before the accounting has the snapshot, and after. Either may be NULL. */
    void (*take_snapshot)(void *self, const struct pj_snapshot *snapshot,
                          const struct pj_calibration *calibration);
    void (*take_results)(void *self, const struct pj_allocation *allocation,
                         const struct pj_report *report);

    /* For alerts: each report has the answer, under this name. Both may be NULL. */
    bool (*is_failing)(const void *self);
    const char *failure_metric;

    /* Waits a few seconds at most for all to be written. Returns 0, or an error that has been
     * logged. It may be NULL. */
    int (*flush)(void *self);

    /* Writes what is left, and waits a few seconds at most for that. */
    void (*close)(void *self);
};
