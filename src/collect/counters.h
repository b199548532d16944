/* SPDX-License-Identifier: MIT */
/* Turns the options Events and UncoreEvents into a plan of groups, and reads from it into slots. */
#pragma once

#include "collect/machine.h"
#include "perf/plan.h"

struct pj_counters {
    struct pj_plan *plan;
    bool is_default, lacks_hardware;
};

/* Plans UncoreEvents for PJ_PLAN_SYSTEM. Otherwise it plans Events, and enters them in the
 * machine's setup. What cannot be counted is logged; for Events it is an error if nothing can.
 * `counters` is to be closed in either case. */
int pj_counters_open(struct pj_counters *counters, struct pj_machine *machine,
                     enum pj_plan_scope scope, struct pj_error *error);

/* In place of Events, a plan that has only CPU time. */
int pj_counters_open_without_events(struct pj_counters *counters, struct pj_machine *machine,
                                    struct pj_error *error);
void pj_counters_close(struct pj_counters *counters);

struct pj_plan_options pj_counters_plan_options(struct pj_machine *machine,
                                                enum pj_plan_scope scope);

/* Returns 0 if we have the privilege to count a whole CPU, and else -errno. */
int pj_counters_try_cpu(struct pj_machine *machine, struct pj_error *why_not);

/* Returns the event's index in the list, and appends it if it is new. -1 if the list is full. */
int pj_counters_list_event(const struct pj_event *event, struct pj_events *events);

/* Scales a group's delta into a row of slots. */
void pj_counters_credit(struct pj_count *row, const struct pj_group_spec *spec,
                        const struct pj_delta *delta);

/* Logs that an event has counted nothing under load. For a rare event, that may be right. */
void pj_counters_warn_of_zero(const struct pj_machine *machine, size_t event);
