/* SPDX-License-Identifier: MIT */
#include "monitor/sinks.h"

#include "endpoint/endpoint.h"
#include "ledger/keeper.h"
#include "store/guests.h"
#include "store/recorder.h"

#include <assert.h>

/* They are closed in this order, and a stop may be cut short, so the ledger comes first. */
static const struct pj_sink_type *const types[] = {
    &pj_ledger_sink,
    &pj_guests_sink,
    &pj_recorder_sink,
    &pj_endpoint_sink,
};
static_assert(PJ_LENGTH(types) <= PJ_MAX_SINKS, "raise PJ_MAX_SINKS");

#define FOR_EACH_SINK(sink, sinks)                                                                 \
    for (const struct pj_sink *(sink) = (sinks)->items; (sink) < (sinks)->items + (sinks)->count;  \
         (sink)++)

int pj_sinks_open(struct pj_sinks *sinks, const struct pj_options *options,
                  const struct pj_log *log)
{
    for (size_t i = 0; i < PJ_LENGTH(types); i++) {
        if (!types[i]->is_wanted(options))
            continue;

        void *self = types[i]->open(options, log);
        if (!self)
            return -ENOMEM;
        sinks->items[sinks->count++] = (struct pj_sink){types[i], self};
    }
    return 0;
}

void pj_sinks_take_snapshot(const struct pj_sinks *sinks, const struct pj_snapshot *snapshot,
                            const struct pj_calibration *calibration)
{
    FOR_EACH_SINK(sink, sinks) {
        if (sink->type->take_snapshot)
            sink->type->take_snapshot(sink->self, snapshot, calibration);
    }
}

void pj_sinks_take_results(const struct pj_sinks *sinks, const struct pj_allocation *allocation,
                           const struct pj_report *report)
{
    FOR_EACH_SINK(sink, sinks) {
        if (sink->type->take_results)
            sink->type->take_results(sink->self, allocation, report);
    }
}

void pj_sinks_report_failures(const struct pj_sinks *sinks, struct pj_accounting *accounting)
{
    FOR_EACH_SINK(sink, sinks) {
        if (sink->type->is_failing)
            pj_accounting_add_own(accounting, PJ_UNIT_COUNT, sink->type->failure_metric,
                                  sink->type->is_failing(sink->self));
    }
}

int pj_sinks_flush(const struct pj_sinks *sinks)
{
    FOR_EACH_SINK(sink, sinks) {
        int err = sink->type->flush ? sink->type->flush(sink->self) : 0;

        if (err < 0)
            return err;
    }
    return 0;
}

void pj_sinks_close(struct pj_sinks *sinks)
{
    FOR_EACH_SINK(sink, sinks)
        sink->type->close(sink->self);
    sinks->count = 0;
}
