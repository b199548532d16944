/* SPDX-License-Identifier: MIT */
/* Which values a report has, and when each is known. docs/reference/series.md says the same in
 * words. */
#pragma once

#include "accounting/members.h"
#include "accounting/places.h"
#include "accounting/processes.h"

/* Set the five pointers, and leave the rest zero. */
struct pj_values {
    const struct pj_allocation *allocation;
    const struct pj_contention *contention;
    const struct pj_members *members;
    const struct pj_places *places;
    const struct pj_processes *processes;

    /* As in series names. */
    struct pj_event_names {
        size_t count;
        char items[PJ_MAX_SLOTS][PJ_NAME_SIZE];
    } events, uncore_events;

    struct pj_report report;
};

/* Fills in the report, once the totals have the allocation. */
void pj_values_list(struct pj_values *values);
void pj_values_add_own(struct pj_values *values, enum pj_unit unit, const char *metric,
                       double number);
