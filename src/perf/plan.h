/* SPDX-License-Identifier: MIT */
/* Turns the requested events into the groups to open on each PMU, checked by trial runs. */
#pragma once

#include "event/syntax.h"
#include "perf/layout.h"

#define PJ_MAX_LAYOUT_FILES 40 /* the BPF engine has room for so many counters */

struct pj_event {
    char label[PJ_SPELLING_SIZE];
    bool hardware, bytes, user_only;
    bool host_only; /* a hardware event that leaves out virtual machines' guest mode */
    const struct pj_pmu *lacking; /* a type of core that lacks it; NULL if it names a PMU */
};

/* An event that was asked for and cannot be counted. */
struct pj_refusal {
    char label[PJ_SPELLING_SIZE];
    int err; /* -EXDEV: it is an uncore event */
    struct pj_error why;
};

struct pj_plan {
    struct pj_event events[PJ_MAX_EVENTS];
    size_t n_events;
    struct pj_refusal *refusals;
    size_t n_refusals, refusals_capacity;
    size_t n_layouts;
    struct pj_layout layouts[];
};

struct pj_plan *pj_plan_new(const struct pj_plan_options *options);
void pj_plan_free(struct pj_plan *plan);

/* Adds the events as one group, or as several if one cannot run. An event that is there already
 * is not added again, and one that cannot be counted is added to `refusals`. Returns 0, or a
 * shortage (-ENOMEM, -EMFILE or -ENFILE), after which the plan is incomplete and must be freed. */
int pj_plan_add_line(struct pj_plan *plan, const struct pj_plan_options *options,
                     const struct pj_strings *events);

/* Completes a plan for cgroups or threads: the first group of each layout now measures CPU time. It
 * has cpu-clock and no hardware event, so it is never multiplexed. Returns 0 or -ENOMEM. */
int pj_plan_add_clock(struct pj_plan *plan);

/* Replaces one of a layout's groups with one that has the same events and more members. An `index`
 * just past the last adds a group. Returns 0 or -ENOMEM. */
int pj_plan_set_group(struct pj_plan *plan, size_t layout, size_t index,
                      const struct pj_group_spec *group);

size_t pj_layout_count_hardware_groups(const struct pj_layout *layout);

/* The layout for a CPU's type of core, or NULL. */
const struct pj_layout *pj_plan_layout(const struct pj_plan *plan, int cpu);

/* Whether some CPU gets several groups with hardware events, which may then be multiplexed. */
bool pj_plan_takes_turns(const struct pj_plan *plan);

/* The largest number of groups, or of descriptors, in any layout. */
size_t pj_plan_most_groups(const struct pj_plan *plan);
size_t pj_plan_most_files(const struct pj_plan *plan);

/* Appends an event's encoding, as "cpu: type 0, config 0x1", once for each family of PMUs. */
void pj_plan_describe(const struct pj_plan *plan, size_t event, char *text, size_t size);
