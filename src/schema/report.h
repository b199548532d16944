/* SPDX-License-Identifier: MIT */
/* The result of one sweep: deltas and totals, each with its subject and unit. What is not known is
 * left out. Every output reads the same report, and none changes it. */
#pragma once

#include "base/name.h"
#include "schema/count.h"
#include "schema/domain.h"
#include "schema/labels.h"

/* A subject that has ended stays for this many reports, with deltas of 0, so that graphs drop. */
#define PJ_ZERO_SWEEPS 2

/* What a value is about. */
struct pj_subject {
    enum pj_scope scope;
    bool is_incomplete; /* one of its cgroups is skipped, so this sweep's figures are not known */
    bool assumes_floor; /* of a balance: one of its floors is neither given nor learned yet */

    /* Unique within its scope. It is safe in a series name, on a terminal and in JSON. */
    char name[PJ_NAME_SIZE];

    /* Of a workload, a pod or a namespace: the labels of the latest cgroup that joined it. */
    struct pj_labels *labels;

    /* Of a workload: its pod and namespace, and its value in each grouping. Each may be NULL. */
    const struct pj_subject *within[PJ_N_CGROUP_SCOPES], *grouped[PJ_MAX_GROUPINGS];

    /* Of a grouping's value: "team" and "web". The value is not escaped. */
    const char *grouping, *value;
};

enum pj_unit {
    /* Amounts in this sweep, which series show as rates. */
    PJ_UNIT_CPU_SECONDS,
    PJ_UNIT_EVENTS,
    PJ_UNIT_BYTES,
    PJ_UNIT_ENERGY,

    /* Totals since the subject appeared. */
    PJ_UNIT_ENERGY_TOTAL,
    PJ_UNIT_EVENTS_TOTAL,
    PJ_UNIT_CPU_SECONDS_TOTAL,

    /* Levels. */
    PJ_UNIT_COUNT,
    PJ_UNIT_IPC,
    PJ_UNIT_PERCENT,
    PJ_UNIT_MEMORY_BYTES,
    PJ_UNIT_SECONDS,
    PJ_UNIT_FILES,
    PJ_UNIT_PERCENT_OF_CPU, /* may be above 100 */
    PJ_UNIT_HERTZ,
    PJ_UNIT_RATIO,
};

/* Which of a domain's joules a value has. */
enum pj_part {
    PJ_MAIN_PART, /* all that a sensor measured, or a workload's share above the floor */
    PJ_IDLE_PART, /* the floor, or a workload's share of it */
    PJ_CGROUPS_PART,
    PJ_OTHER_PART,
    PJ_N_PARTS
};

/* Whether a value is of the whole subject, or of its work in one place. */
enum pj_breakdown {
    PJ_WHOLE,
    PJ_ON_SOCKET,
    PJ_ON_CPU
};

struct pj_value {
    const struct pj_subject *subject;
    const char *metric; /* "cycles", "model_error"; empty for energy */
    union {
        double number;      /* finite, and not negative */
        uint64_t energy_uj; /* for the two units of energy */
    };
    double increase;   /* of a total, since it was last reported; energy is in microjoules */
    uint16_t index;    /* of the breakdown's socket or CPU */
    uint8_t breakdown; /* enum pj_breakdown */
    uint8_t unit;      /* enum pj_unit */
    uint8_t domain;    /* enum pj_domain_id, or PJ_NO_DOMAIN */
    uint8_t part;      /* enum pj_part */
    bool is_first;     /* a total that no earlier report has had */
    bool is_sparse;    /* its next may not come for a SleepingInterval */
};

static inline bool pj_value_is_energy(const struct pj_value *value)
{
    return value->unit == PJ_UNIT_ENERGY || value->unit == PJ_UNIT_ENERGY_TOTAL;
}

/* Energy is in joules. */
static inline double pj_value_amount(const struct pj_value *value)
{
    return pj_value_is_energy(value) ? (double)value->energy_uj / 1e6 : value->number;
}

/* The values of one subject are next to each other. */
struct pj_report {
    struct pj_value *values;
    size_t count, capacity;
    uint64_t end_ns; /* of the sweep, by pj_now_ns() */
    double elapsed_s;
    const char *events[PJ_MAX_SLOTS];           /* the metric of each slot's event */
    const char *cycles, *instructions, *misses; /* the same for those events, or NULL */
    bool overflows[PJ_MAX_GROUPINGS];           /* a workload counts as that grouping's overflow */

    size_t n_reserved; /* places that are kept free for values that come later */
    uint64_t n_lost;   /* values, ever, for which there was no memory */
};

/* Where in a report values are being added. */
struct pj_report_cursor {
    struct pj_report *report;
    const struct pj_subject *subject;
    enum pj_breakdown breakdown;
    size_t index;
};

/* Returns the new value, or NULL. A number that is negative, infinite or NaN is left out. */
struct pj_value *pj_report_add(const struct pj_report_cursor *at, enum pj_unit unit,
                               const char *metric, double number);

/* The index after the last value of the subject whose values begin at `first`. */
size_t pj_report_end_of_subject(const struct pj_report *report, size_t first);

/* A subject's watts in a set of domains. They are NaN if it has none of those domains, or if one of
 * them is not known. `first` is the first of the subject's values. */
double pj_report_watts(const struct pj_report *report, const struct pj_value *first,
                       unsigned domains);
