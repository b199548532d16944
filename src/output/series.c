/* SPDX-License-Identifier: MIT */
#include "output/series.h"

#include "base/text.h"

#include <string.h>

/* Each scope has its own plugin name, so that no wildcard adds a pod to its own containers. */
static const char *const plugins[] = {
    [PJ_SCOPE_WORKLOAD] = "perfjoule_cgroup",     [PJ_SCOPE_POD] = "perfjoule_pod",
    [PJ_SCOPE_NAMESPACE] = "perfjoule_namespace", [PJ_SCOPE_SOCKET] = "perfjoule_socket",
    [PJ_SCOPE_BALANCE] = "perfjoule_balance",     [PJ_SCOPE_PROCESS] = "perfjoule_process",
    [PJ_SCOPE_HOST] = "perfjoule_host",           [PJ_SCOPE_SELF] = "perfjoule_self",
    [PJ_SCOPE_GROUPING] = "perfjoule_by_",        [PJ_SCOPE_ACCELERATOR] = "perfjoule_accelerator",
};

static const struct {
    const char *plugin, *suffix;
} breakdowns[] = {
    [PJ_ON_SOCKET] = {"perfjoule_cgroup_socket", "_socket"},
    [PJ_ON_CPU] = {"perfjoule_cgroup_cpu", "_cpu"},
};

static const char *const parts[] = {
    [PJ_MAIN_PART] = "",
    [PJ_IDLE_PART] = "_idle",
    [PJ_CGROUPS_PART] = "_cgroups",
    [PJ_OTHER_PART] = "_other",
};

/* All are stock types, so no receiver needs a types.db of ours. All are GAUGEs, because InfluxDB
 * drops points whose type differs within a measurement. */
static const char *const types[] = {
    [PJ_UNIT_CPU_SECONDS] = "gauge",
    [PJ_UNIT_EVENTS] = "operations_per_second",
    [PJ_UNIT_BYTES] = "bytes",
    [PJ_UNIT_EVENTS_TOTAL] = "count",
    [PJ_UNIT_COUNT] = "count",
    [PJ_UNIT_IPC] = "ipc",
    [PJ_UNIT_PERCENT] = "percent",
    [PJ_UNIT_ENERGY] = "power",
    [PJ_UNIT_ENERGY_TOTAL] = "energy",
    [PJ_UNIT_MEMORY_BYTES] = "memory",
    [PJ_UNIT_SECONDS] = "duration",
    [PJ_UNIT_FILES] = "file_handles",
    [PJ_UNIT_PERCENT_OF_CPU] = "percent",
    [PJ_UNIT_HERTZ] = "frequency",
    [PJ_UNIT_RATIO] = "gauge",
};

/* A test run sends no totals: beside the daemon's, they would look like resets. */
bool pj_series_is_sent(const struct pj_value *value, const struct pj_options *options)
{
    switch (value->unit) {
    case PJ_UNIT_CPU_SECONDS_TOTAL:
        return false;
    case PJ_UNIT_EVENTS_TOTAL:
        return options->is_daemon && options->report_totals;
    case PJ_UNIT_ENERGY_TOTAL:
    case PJ_UNIT_COUNT:
        return options->is_daemon;
    default:
        return true;
    }
}

void pj_series_plugin(const struct pj_value *value, char name[PJ_NAME_SIZE])
{
    const struct pj_subject *subject = value->subject;

    if (value->breakdown == PJ_WHOLE)
        name = stpcpy(name, plugins[subject->scope]);
    else
        name = stpcpy(name, breakdowns[value->breakdown].plugin);
    stpcpy(name, subject->grouping ?: "");
}

const char *pj_series_type(const struct pj_value *value)
{
    return types[value->unit];
}

void pj_series_type_instance(const struct pj_value *value, size_t max_length,
                             char name[PJ_NAME_SIZE])
{
    char whole[PJ_NAME_SIZE + sizeof "_per_second_socket4294967295"];
    char *end = stpcpy(whole, value->metric);

    if (value->domain != PJ_NO_DOMAIN) {
        if (end > whole)
            *end++ = '_';
        end = stpcpy(end, pj_domains[value->domain].name);
        end = stpcpy(end, parts[value->part]);
    }
    if (value->unit == PJ_UNIT_BYTES)
        end = stpcpy(end, "_per_second");
    if (value->breakdown != PJ_WHOLE)
        end = pj_put_u64(stpcpy(end, breakdowns[value->breakdown].suffix), value->index);

    if ((size_t)(end - whole) <= max_length)
        stpcpy(name, whole);
    else
        pj_name_make(name, max_length, whole);
}

double pj_series_number(const struct pj_report *report, const struct pj_value *value)
{
    if (value->is_first)
        return 0;
    if (value->unit <= PJ_UNIT_ENERGY) /* an amount in this sweep */
        return pj_value_amount(value) / report->elapsed_s;
    return pj_value_amount(value);
}

bool pj_series_hold_back(const struct pj_report *report)
{
    for (size_t i = 0; i < report->count; i++) {
        if (report->values[i].is_first && pj_value_amount(&report->values[i]) > 0)
            return true;
    }
    return false;
}
