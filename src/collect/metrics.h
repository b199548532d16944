/* SPDX-License-Identifier: MIT */
/* Adds the events of the option Metrics to a plan, and reads their counts into operands. */
#pragma once

#include "collect/machine.h"
#include "perf/plan.h"

/* What the engine that is going to be used can do. */
struct pj_metric_limits {
    bool has_no_counters;
    bool is_bpf;
    bool must_not_take_turns; /* one more group of hardware events would make it miscount */
};

/* Each metric that cannot be counted is logged. Returns 0, or a shortage. */
int pj_metrics_plan(struct pj_machine *machine, struct pj_plan *plan,
                    struct pj_metric_limits limits);

/* Adds what a group has counted to the operands that it feeds. */
void pj_metrics_credit(struct pj_operands *operands, const struct pj_group_spec *spec,
                       const struct pj_delta *delta);
