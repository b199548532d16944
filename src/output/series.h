/* SPDX-License-Identifier: MIT */
/* A report's values as time series, with collectd's names: plugin, plugin instance (the subject's
 * name), type and type instance. docs/reference/series.md lists them, and they must never change.
 */
#pragma once

#include "config/options.h"
#include "schema/report.h"

/* Whether collectd gets this value. The functions below are only for those that it does. */
bool pj_series_is_sent(const struct pj_value *value, const struct pj_options *options);

void pj_series_plugin(const struct pj_value *value, char name[PJ_NAME_SIZE]);
const char *pj_series_type(const struct pj_value *value);
void pj_series_type_instance(const struct pj_value *value, size_t max_length,
                             char name[PJ_NAME_SIZE]);

/* A sweep's amounts become rates, and microjoules become joules. A total's first value is 0, and
 * it catches up in the next report, so that a store that takes differences loses nothing. */
double pj_series_number(const struct pj_report *report, const struct pj_value *value);

/* Whether the report has a total that is sent as 0 because it is new, and that is not really 0. */
bool pj_series_hold_back(const struct pj_report *report);
