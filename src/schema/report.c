/* SPDX-License-Identifier: MIT */
#include "schema/report.h"

#include "base/array.h"

#include <math.h>

struct pj_value *pj_report_add(const struct pj_report_cursor *at, enum pj_unit unit,
                               const char *metric, double number)
{
    struct pj_report *report = at->report;
    size_t need = report->count + 1 + report->n_reserved;

    if (!isfinite(number) || number < 0)
        return NULL;
    if (need > report->capacity && PJ_RESERVE(report->values, report->capacity, need) < 0) {
        report->n_lost++;
        return NULL;
    }

    report->values[report->count] = (struct pj_value){
        .subject = at->subject,
        .metric = metric,
        .number = unit == PJ_UNIT_PERCENT && number > 100 ? 100 : number,
        .index = (uint16_t)at->index,
        .breakdown = (uint8_t)at->breakdown,
        .unit = (uint8_t)unit,
        .domain = PJ_NO_DOMAIN,
    };
    return &report->values[report->count++];
}

size_t pj_report_end_of_subject(const struct pj_report *report, size_t first)
{
    size_t end = first;

    while (end < report->count && report->values[end].subject == report->values[first].subject)
        end++;
    return end;
}

/* A domain always has a total, and has this sweep's energy only if that is known. */
double pj_report_watts(const struct pj_report *report, const struct pj_value *first,
                       unsigned domains)
{
    const struct pj_value *end = report->values + report->count;
    size_t n_domains = 0, n_known = 0;
    double watts = 0;

    for (const struct pj_value *value = first; value < end && value->subject == first->subject;
         value++) {
        if (value->breakdown != PJ_WHOLE || value->part != PJ_MAIN_PART ||
            !(domains & PJ_DOMAIN_BIT(value->domain)))
            continue;
        if (value->unit == PJ_UNIT_ENERGY_TOTAL)
            n_domains++;
        if (value->unit == PJ_UNIT_ENERGY) {
            n_known++;
            watts += pj_value_amount(value) / report->elapsed_s;
        }
    }
    return n_known > 0 && n_known == n_domains ? watts : NAN;
}
