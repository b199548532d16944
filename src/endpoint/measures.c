/* SPDX-License-Identifier: MIT */
#include "endpoint/measures.h"

#include "base/array.h"
#include "base/text.h"

#include <string.h>

/* These rows share their unit and metric, so pj_measure_find() chooses among them itself. */
enum {
    ENERGY,
    IDLE_ENERGY,
    EVENTS,
    EVENT_BYTES,
};

/* clang-format off */
const struct pj_measure pj_measures[] = {
    [ENERGY] = {"energy_joules_total", "Energy. A workload's is its share above the idle floor.",
     PJ_ADDS_INCREASE, PJ_UNIT_ENERGY_TOTAL, "", NULL},
    [IDLE_ENERGY] = {"idle_energy_joules_total", "Its share of the idle floor.",
     PJ_ADDS_INCREASE, PJ_UNIT_ENERGY_TOTAL, "", NULL},
    [EVENTS] = {"events_total", "Perf events. The clocks count nanoseconds.",
     PJ_ADDS_INCREASE, PJ_UNIT_EVENTS_TOTAL, "", "event"},
    [EVENT_BYTES] = {"event_bytes_total", "Perf events whose unit is bytes.",
     PJ_ADDS_INCREASE, PJ_UNIT_EVENTS_TOTAL, "", "event"},
    {"cpu_seconds_total", "CPU time.",
     PJ_ADDS_INCREASE, PJ_UNIT_CPU_SECONDS_TOTAL, "cpus", NULL},
    {"instructions_per_cycle", "Instructions for each cycle, in the latest sweep.",
     PJ_GAUGE, PJ_UNIT_IPC, "all", NULL},
    {"counted_ratio", "The lowest share of its time for which a hardware event was counting.",
     PJ_GAUGE, PJ_UNIT_PERCENT, "counted", NULL},

    {"memory_bytes", "Memory in use, without inactive file cache.",
     PJ_GAUGE, PJ_UNIT_MEMORY_BYTES, "used", NULL},
    {"io_read_bytes_total", "Bytes read from block devices.",
     PJ_ADDS_AMOUNT, PJ_UNIT_BYTES, "io_read", NULL},
    {"io_written_bytes_total", "Bytes written to block devices.",
     PJ_ADDS_AMOUNT, PJ_UNIT_BYTES, "io_write", NULL},
    {"io_reads_total", "Reads from block devices.",
     PJ_ADDS_AMOUNT, PJ_UNIT_EVENTS, "io_read", NULL},
    {"io_writes_total", "Writes to block devices.",
     PJ_ADDS_AMOUNT, PJ_UNIT_EVENTS, "io_write", NULL},
    {"pressure_cpu_seconds_total", "Time in which some or all of its tasks waited for a CPU.",
     PJ_ADDS_TIME_SHARE, PJ_UNIT_PERCENT, "pressure_cpu_", "stall"},
    {"pressure_memory_seconds_total", "Time in which some or all of its tasks waited for memory.",
     PJ_ADDS_TIME_SHARE, PJ_UNIT_PERCENT, "pressure_memory_", "stall"},
    {"pressure_io_seconds_total", "Time in which some or all of its tasks waited for I/O.",
     PJ_ADDS_TIME_SHARE, PJ_UNIT_PERCENT, "pressure_io_", "stall"},
    {"throttled_ratio", "The share of the latest sweep's periods in which its CPU quota ran out.",
     PJ_GAUGE, PJ_UNIT_PERCENT, "throttled", NULL},

    {"waiting_seconds_total", "Time that it waited for a CPU, other than for a quota.",
     PJ_ADDS_TIME_SHARE, PJ_UNIT_PERCENT_OF_CPU, "waiting", NULL},
    {"waiting_caused_seconds_total", "The waiting of others that is put down to it.",
     PJ_ADDS_TIME_SHARE, PJ_UNIT_PERCENT_OF_CPU, "waiting_caused", NULL},
    {"frequency_hertz", "The effective frequency while it ran, in the latest sweep.",
     PJ_GAUGE, PJ_UNIT_HERTZ, "effective", NULL},
    {"cache_misses_per_kilo_instruction", "Cache misses for a thousand instructions.",
     PJ_GAUGE, PJ_UNIT_RATIO, "cache_misses_per_kilo_instruction", NULL},
    {"branch_miss_ratio", "The share of its branches that were predicted wrongly.",
     PJ_GAUGE, PJ_UNIT_PERCENT, "branch_misses", NULL},
    {"topdown_ratio", "Where its cycles went, in the latest sweep.",
     PJ_GAUGE, PJ_UNIT_PERCENT, "topdown_", "part"},
    {"busy_ratio", "The share of time in which the GPU was busy.",
     PJ_GAUGE, PJ_UNIT_PERCENT, "busy", NULL},

    {"sweep_duration_seconds", "How long the latest sweep took.",
     PJ_GAUGE, PJ_UNIT_SECONDS, "sweep", NULL},
    {"open_files", "Descriptors held.",
     PJ_GAUGE, PJ_UNIT_FILES, "open", NULL},
    {"cgroups", "Cgroups that are counted.",
     PJ_GAUGE, PJ_UNIT_COUNT, "cgroups", NULL},
    {"cgroups_skipped", "Cgroups that are not counted, because of a limit or a fault.",
     PJ_GAUGE, PJ_UNIT_COUNT, "cgroups_skipped", NULL},
    {"cgroups_awaiting_labels", "Cgroups whose joules wait for their labels.",
     PJ_GAUGE, PJ_UNIT_COUNT, "cgroups_awaiting_labels", NULL},
    {"samples_dropped_total", "Readings that failed, came too late or were implausible.",
     PJ_RISES_TO, PJ_UNIT_COUNT, "samples_dropped", NULL},
    {"engine_bpf", "1 with the BPF engine, and 0 with another.",
     PJ_GAUGE, PJ_UNIT_COUNT, "engine_bpf", NULL},
    {"ledger_failing", "1 while the ledger cannot be written.",
     PJ_GAUGE, PJ_UNIT_COUNT, "ledger_failing", NULL},
    {"rest_k_ratio", "The joules of rest that a workload is charged for each of its other joules.",
     PJ_GAUGE, PJ_UNIT_PERCENT, "rest_k", NULL},
    {"model_error_ratio", "The power model's recent error, on the worst socket.",
     PJ_GAUGE, PJ_UNIT_PERCENT, "model_error", NULL},
    {"model_weight_ratio", "How far the power model has taken over from the starting rule.",
     PJ_GAUGE, PJ_UNIT_PERCENT, "model_weight", NULL},
};
/* clang-format on */

const size_t pj_n_measures = PJ_LENGTH(pj_measures);

static bool matches(const struct pj_measure *measure, const struct pj_value *value)
{
    const char *rest = pj_skip_prefix(value->metric, measure->metric);

    return measure->unit == value->unit && rest && (measure->label || !*rest);
}

const struct pj_measure *pj_measure_find(const struct pj_value *value, bool counts_bytes)
{
    /* A balance's parts add up. A workload's idle share is kept out of sums of its energy. */
    bool is_idle_share = value->part == PJ_IDLE_PART && value->subject->scope != PJ_SCOPE_BALANCE;

    if (value->unit == PJ_UNIT_ENERGY_TOTAL && is_idle_share)
        return &pj_measures[IDLE_ENERGY];
    if (value->unit == PJ_UNIT_EVENTS_TOTAL && counts_bytes)
        return &pj_measures[EVENT_BYTES];

    for (size_t i = 0; i < pj_n_measures; i++) {
        if (matches(&pj_measures[i], value))
            return &pj_measures[i];
    }
    return NULL;
}

double pj_measure_update(const struct pj_measure *measure, double number,
                         const struct pj_value *value, double elapsed_s)
{
    switch (measure->kind) {
    case PJ_ADDS_INCREASE:
        return number + value->increase;
    case PJ_ADDS_AMOUNT:
        return number + value->number;
    case PJ_ADDS_TIME_SHARE:
        return number + value->number * elapsed_s;
    default:
        return value->number;
    }
}

double pj_measure_divisor(const struct pj_measure *measure)
{
    switch (measure->unit) {
    case PJ_UNIT_ENERGY_TOTAL:
        return 1e6;
    case PJ_UNIT_PERCENT:
    case PJ_UNIT_PERCENT_OF_CPU:
        return 100;
    default:
        return 1;
    }
}
