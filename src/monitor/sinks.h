/* SPDX-License-Identifier: MIT */
/* The outputs that the options ask for, besides the front end's own. */
#pragma once

#include "accounting/accounting.h"
#include "store/sink.h"

#define PJ_MAX_SINKS 8

/* All zeros has none open. */
struct pj_sinks {
    struct pj_sink {
        const struct pj_sink_type *type;
        void *self;
    } items[PJ_MAX_SINKS];
    size_t count;
};

/* Returns 0 or -ENOMEM. They are to be closed in either case. */
int pj_sinks_open(struct pj_sinks *sinks, const struct pj_options *options,
                  const struct pj_log *log);

/* Adds to the report, for each sink that can tell, whether it is failing. */
void pj_sinks_report_failures(const struct pj_sinks *sinks, struct pj_accounting *accounting);

/* Each calls the function of that name in every sink. */
void pj_sinks_take_snapshot(const struct pj_sinks *sinks, const struct pj_snapshot *snapshot,
                            const struct pj_calibration *calibration);
void pj_sinks_take_results(const struct pj_sinks *sinks, const struct pj_allocation *allocation,
                           const struct pj_report *report);
int pj_sinks_flush(const struct pj_sinks *sinks);
void pj_sinks_close(struct pj_sinks *sinks);
