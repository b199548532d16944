/* SPDX-License-Identifier: MIT */
#include "output/table.h"

#include "base/array.h"
#include "base/index.h"
#include "output/series.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void add_to(double *sum, double value)
{
    *sum = isnan(*sum) ? value : *sum + value;
}

static bool is(const struct pj_value *value, enum pj_unit unit, const char *metric)
{
    return metric && value->unit == unit && value->breakdown == PJ_WHOLE &&
           strcmp(value->metric, metric) == 0;
}

static unsigned billed_domains_at(enum pj_place place)
{
    unsigned domains = 0;

    for (enum pj_domain_id domain = 0; domain < PJ_N_BILLED; domain++) {
        if (pj_domains[domain].place == place)
            domains |= PJ_DOMAIN_BIT(domain);
    }
    return domains;
}

/* A subject's watts in the billed domains of one kind of place, or NaN. DRAM alone would pass for
 * a socket's power, so that counts only beside the package or its estimate. */
static double sum_watts(const struct pj_report *report, const struct pj_value *first,
                        enum pj_place place)
{
    unsigned processors = PJ_DOMAIN_BIT(PJ_PACKAGE) | PJ_DOMAIN_BIT(PJ_ESTIMATED);

    if (place == PJ_PLACE_SOCKET && isnan(pj_report_watts(report, first, processors)))
        return NAN;
    return pj_report_watts(report, first, billed_domains_at(place));
}

static int compare_subjects(const void *a, const void *b)
{
    return PJ_COMPARE((uintptr_t)((const struct pj_table_row *)a)->subject,
                      (uintptr_t)((const struct pj_table_row *)b)->subject);
}

const char *pj_view_grouping(const struct pj_view *view)
{
    return view->scope == PJ_SCOPE_GROUPING ? view->groupings->items[view->grouping].name : NULL;
}

static struct pj_table_row *add_row(struct pj_table *table, const struct pj_report *report,
                                    const struct pj_value *first)
{
    if (PJ_RESERVE(table->rows, table->rows_capacity, table->n_rows + 1) < 0)
        return NULL;

    struct pj_table_row *row = &table->rows[table->n_rows++];
    *row = (struct pj_table_row){.subject = first->subject};
    for (int column = 0; column < PJ_N_COLUMNS; column++)
        row->cells[column] = NAN;
    row->cells[PJ_WATTS] = sum_watts(report, first, PJ_PLACE_SOCKET);
    row->cells[PJ_REST_WATTS] = sum_watts(report, first, PJ_PLACE_HOST);
    row->cells[PJ_GPU_WATTS] = sum_watts(report, first, PJ_PLACE_DEVICE);
    return row;
}

static void take_own_value(struct pj_table_row *row, const struct pj_value *value)
{
    static const struct {
        enum pj_unit unit;
        const char *metric;
        double scale;
    } sources[PJ_N_COLUMNS] = {
        [PJ_GIGAHERTZ] = {PJ_UNIT_HERTZ, "effective", 1e-9},
        [PJ_MPKI] = {PJ_UNIT_RATIO, "cache_misses_per_kilo_instruction", 1},
        [PJ_BRANCH_MISSES] = {PJ_UNIT_PERCENT, "branch_misses", 1},
        [PJ_FRONTEND_PERCENT] = {PJ_UNIT_PERCENT, "topdown_frontend", 1},
        [PJ_BACKEND_PERCENT] = {PJ_UNIT_PERCENT, "topdown_backend", 1},
        [PJ_SPECULATION_PERCENT] = {PJ_UNIT_PERCENT, "topdown_speculation", 1},
        [PJ_RETIRING_PERCENT] = {PJ_UNIT_PERCENT, "topdown_retiring", 1},
        [PJ_WAITING] = {PJ_UNIT_PERCENT_OF_CPU, "waiting", 1},
        [PJ_WAITING_CAUSED] = {PJ_UNIT_PERCENT_OF_CPU, "waiting_caused", 1},
    };

    for (enum pj_column column = PJ_GIGAHERTZ; column < PJ_N_COLUMNS; column++) {
        if (is(value, sources[column].unit, sources[column].metric))
            row->cells[column] = value->number * sources[column].scale;
    }
}

/* Each row begins as its subject's own CPUs and watts: a pod's include its pause container. */
static int add_rows(struct pj_table *table, const struct pj_report *report,
                    const struct pj_view *view)
{
    static const enum pj_column idle_columns[] = {[PJ_PLACE_SOCKET] = PJ_IDLE_WATTS,
                                                  [PJ_PLACE_HOST] = PJ_REST_IDLE_WATTS,
                                                  [PJ_PLACE_DEVICE] = PJ_GPU_IDLE_WATTS};
    struct pj_table_row *row = NULL;

    table->n_rows = 0;
    for (const struct pj_value *value = report->values; value < report->values + report->count;
         value++) {
        if (value->subject->scope != view->scope || value->breakdown != PJ_WHOLE ||
            value->subject->grouping != pj_view_grouping(view) ||
            !strcasestr(value->subject->name, view->filter))
            continue;
        if (!row || row->subject != value->subject)
            row = add_row(table, report, value);
        if (!row)
            return -ENOMEM;

        take_own_value(row, value);
        if (value->unit == PJ_UNIT_CPU_SECONDS)
            row->cells[PJ_CPUS] = pj_series_number(report, value);
        if (value->unit == PJ_UNIT_ENERGY && value->part == PJ_IDLE_PART)
            add_to(&row->cells[idle_columns[pj_domains[value->domain].place]],
                   pj_series_number(report, value));
    }
    return 0;
}

/* The other columns are sums over workloads. For IPC, that is instructions over cycles. */
static void add_workloads(struct pj_table *table, const struct pj_report *report,
                          const struct pj_view *view)
{
    qsort(table->rows, table->n_rows, sizeof *table->rows, compare_subjects);

    for (const struct pj_value *value = report->values; value < report->values + report->count;
         value++) {
        const struct pj_subject *own = value->subject;
        struct pj_table_row key = {.subject = pj_view_grouping(view) ? own->grouped[view->grouping]
                                                                     : own->within[view->scope]};
        struct pj_table_row *row =
            bsearch(&key, table->rows, table->n_rows, sizeof key, compare_subjects);

        if (!row || own->scope != PJ_SCOPE_WORKLOAD)
            continue;
        if (is(value, PJ_UNIT_MEMORY_BYTES, "used"))
            add_to(&row->cells[PJ_MEMORY], pj_series_number(report, value));
        if (is(value, PJ_UNIT_EVENTS, report->misses))
            add_to(&row->cells[PJ_MISSES], pj_series_number(report, value));
        if (is(value, PJ_UNIT_EVENTS, report->instructions))
            add_to(&row->cells[PJ_IPC], pj_series_number(report, value));
        if (is(value, PJ_UNIT_EVENTS, report->cycles))
            row->cycles += pj_series_number(report, value);
    }

    for (struct pj_table_row *row = table->rows; row < table->rows + table->n_rows; row++) {
        row->cells[PJ_IPC] = row->cycles > 0 ? row->cells[PJ_IPC] / row->cycles : NAN;
        for (int column = 0; column < PJ_N_COLUMNS; column++)
            table->has[column] |= !isnan(row->cells[column]);
    }
}

/* The values of a socket, an accelerator or the host come just before those of its balance. */
static int add_summaries(struct pj_table *table, const struct pj_report *report)
{
    struct pj_table_summary *summary = NULL;
    const struct pj_value *first = NULL;

    table->n_summaries = 0;
    table->platform_w = NAN;
    for (const struct pj_value *value = report->values; value < report->values + report->count;
         value++) {
        const struct pj_subject *subject = value->subject;

        if (!first || first->subject != subject)
            first = value;
        if (!pj_value_is_energy(value))
            continue;
        if (value->domain == PJ_PLATFORM && value->unit == PJ_UNIT_ENERGY)
            table->platform_w = pj_series_number(report, value);
        if (!pj_domain_is_billed(value->domain))
            continue;

        if (pj_scope_is_place(subject->scope) && (!summary || summary->subject != subject)) {
            if (PJ_RESERVE(table->summaries, table->summaries_capacity, table->n_summaries + 1) < 0)
                return -ENOMEM;

            double watts = sum_watts(report, first, pj_domains[value->domain].place);
            summary = &table->summaries[table->n_summaries++];
            *summary =
                (struct pj_table_summary){.subject = subject, .watts = {watts, NAN, NAN, NAN}};
            table->estimated |= pj_domains[value->domain].is_estimate;
        }
        if (subject->scope == PJ_SCOPE_BALANCE && value->unit == PJ_UNIT_ENERGY && summary &&
            !isnan(summary->watts[PJ_MAIN_PART])) {
            add_to(&summary->watts[value->part], pj_series_number(report, value));
            summary->assumes_floor = subject->assumes_floor;
        }
    }
    return 0;
}

/* The largest first, and what is not known last. */
static int compare_rows(const void *a, const void *b, void *sort)
{
    const struct pj_table_row *x = a, *y = b;
    enum pj_column column = *(enum pj_column *)sort;
    int order = 0;

    if (column != PJ_BY_NAME)
        order = PJ_COMPARE(fmax(y->cells[column], -1), fmax(x->cells[column], -1));
    return order ?: strverscmp(x->subject->name, y->subject->name);
}

int pj_table_fill(struct pj_table *table, const struct pj_report *report,
                  const struct pj_view *view)
{
    enum pj_column sort = view->sort;

    if (add_rows(table, report, view) < 0 || add_summaries(table, report) < 0)
        return -ENOMEM;

    table->elapsed_s = report->elapsed_s;
    table->has[PJ_CPUS] = true;
    if (table->n_rows == 0)
        return 0;

    add_workloads(table, report, view);
    if (sort != PJ_BY_NAME && !table->has[sort])
        sort = sort == PJ_WATTS && table->has[PJ_REST_WATTS] ? PJ_REST_WATTS : PJ_CPUS;
    qsort_r(table->rows, table->n_rows, sizeof *table->rows, compare_rows, &sort);
    return 0;
}

void pj_table_clear(struct pj_table *table)
{
    free(table->rows);
    free(table->summaries);
}
