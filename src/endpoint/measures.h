/* SPDX-License-Identifier: MIT */
/* What Prometheus calls each kind of value. A metric's name is perfjoule_<scope>_<measure>.
 * docs/reference/metrics.md lists the names, and they must never change. */
#pragma once

#include "schema/report.h"

enum pj_measure_kind {
    PJ_GAUGE,

    /* The others are counters. They differ in what a sweep adds. */
    PJ_ADDS_INCREASE,   /* the report has a total, and tells how far it has risen */
    PJ_ADDS_AMOUNT,     /* the report has the sweep's amount */
    PJ_ADDS_TIME_SHARE, /* the report has a percentage of the sweep's time */
    PJ_RISES_TO,        /* the report has the counter itself */
};

struct pj_measure {
    const char *name, *help;
    enum pj_measure_kind kind;
    enum pj_unit unit;
    const char *metric; /* with `label`, only its start */
    const char *label;  /* takes the rest of the metric, or NULL */
};

extern const struct pj_measure pj_measures[];
extern const size_t pj_n_measures;

/* NULL for a rate that Prometheus works out from a counter. `counts_bytes` says that the value is
 * of a perf event whose unit is bytes. */
const struct pj_measure *pj_measure_find(const struct pj_value *value, bool counts_bytes);

/* Returns a series' number after this value. It is in the report's unit, so that microjoules add up
 * exactly. pj_measure_divisor() turns it into the base unit, such as joules. */
double pj_measure_update(const struct pj_measure *measure, double number,
                         const struct pj_value *value, double elapsed_s);
double pj_measure_divisor(const struct pj_measure *measure);
