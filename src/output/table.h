/* SPDX-License-Identifier: MIT */
/* A sweep's report as the rows and columns that `top` shows. */
#pragma once

#include "config/grouping.h"
#include "schema/report.h"

#include <jansson.h>
#include <stdio.h>

enum pj_column {
    PJ_CPUS,
    PJ_IPC,
    PJ_MISSES,
    PJ_MEMORY,
    PJ_WATTS,
    PJ_IDLE_WATTS, /* with ShareIdle */
    PJ_REST_WATTS,
    PJ_REST_IDLE_WATTS,
    PJ_GPU_WATTS,
    PJ_GPU_IDLE_WATTS,
    PJ_GIGAHERTZ, /* from here on, each is one of the subject's own values */
    PJ_MPKI,
    PJ_BRANCH_MISSES,
    PJ_FRONTEND_PERCENT,
    PJ_BACKEND_PERCENT,
    PJ_SPECULATION_PERCENT,
    PJ_RETIRING_PERCENT,
    PJ_WAITING,
    PJ_WAITING_CAUSED,
    PJ_N_COLUMNS,
    PJ_BY_NAME = PJ_N_COLUMNS
};

/* What the user has asked to see. */
struct pj_view {
    enum pj_scope scope; /* workloads, pods, namespaces, or the values of a grouping */
    size_t grouping;
    const struct pj_groupings *groupings;
    enum pj_column sort;
    char filter[64]; /* a part of the name */
};

/* The name of the grouping whose values it shows, or NULL. */
const char *pj_view_grouping(const struct pj_view *view);

/* NaN stands for what is not known. */
struct pj_table_row {
    const struct pj_subject *subject;
    double cells[PJ_N_COLUMNS];
    double cycles;
};

/* The books of a socket, an accelerator or the rest. */
struct pj_table_summary {
    const struct pj_subject *subject;
    double watts[PJ_N_PARTS];
    bool assumes_floor;
};

/* All zeros is an empty table. It points into the report that it was filled from. */
struct pj_table {
    struct pj_table_row *rows;
    size_t n_rows, rows_capacity;
    struct pj_table_summary *summaries;
    size_t n_summaries, summaries_capacity;
    double platform_w;
    bool has[PJ_N_COLUMNS]; /* once a column has had a value, it stays */
    bool estimated;
    double elapsed_s;
};

/* Returns 0 or -ENOMEM. */
int pj_table_fill(struct pj_table *table, const struct pj_report *report,
                  const struct pj_view *view);
void pj_table_clear(struct pj_table *table);

/* The lines of the table: first the summaries, then the heading, then the rows. Names are last, so
 * that a narrow screen cuts only them. */
#define PJ_LINE_SIZE 384
void pj_table_summary_line(const struct pj_table *table, size_t index, char line[PJ_LINE_SIZE]);
void pj_table_heading(const struct pj_table *table, const struct pj_view *view,
                      char line[PJ_LINE_SIZE]);
void pj_table_row_line(const struct pj_table *table, size_t index, char line[PJ_LINE_SIZE]);

void pj_table_print(const struct pj_table *table, const struct pj_view *view, FILE *stream);
json_t *pj_table_json(const struct pj_table *table);

/* "cpus", "watts", ...; "name" for PJ_BY_NAME. */
const char *pj_column_name(enum pj_column column);
extern const char *const pj_scope_headings[PJ_N_CGROUP_SCOPES];
