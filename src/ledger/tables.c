/* SPDX-License-Identifier: MIT */
#include "ledger/tables.h"

#include "base/array.h"
#include "ledger/schema.h"

#define AND_EQUAL(column) #column " = ? AND "

/* clang-format off */
static const char select_workload[] =
    "SELECT id FROM workloads WHERE " PJ_KEY_COLUMNS(AND_EQUAL) "group_values = ?";

static const char insert_workload[] =
    "INSERT INTO workloads (last_entry_id" PJ_KEY_COLUMNS(PJ_NAMES) ", group_values) "
    "VALUES (0" PJ_KEY_COLUMNS(PJ_MARKS) ", ?)";

/* The list after SET needs a first item, and an amount that is set twice takes the last value. */
static const char add_usage[] =
    "INSERT INTO usage (entry_id, workload_id" PJ_AMOUNT_COLUMNS(PJ_NAMES) ") "
    "VALUES (?, ?" PJ_AMOUNT_COLUMNS(PJ_MARKS) ") ON CONFLICT (entry_id, workload_id) DO UPDATE "
    "SET cpu_us = 0" PJ_AMOUNT_COLUMNS(PJ_INCREASES);
/* clang-format on */

int64_t pj_tables_workload(struct pj_sql *sql, const struct pj_sql_value labels[PJ_N_LABEL_COLUMNS])
{
    int64_t row = pj_sql_run(sql, select_workload, labels);

    if (row == 0) {
        pj_sql_run(sql, insert_workload, labels);
        row = pj_sql_run(sql, "SELECT last_insert_rowid()", NULL);
    }
    PJ_RUN(sql, "UPDATE workloads SET last_entry_id = (SELECT max(id) FROM entries) WHERE id = ?",
           PJ_INTEGER(row));
    return row;
}

void pj_tables_add_usage(struct pj_sql *sql, const struct pj_sql_value *values)
{
    pj_sql_run(sql, add_usage, values);
}

void pj_tables_delete_entries(struct pj_sql *sql, int64_t first, int64_t last)
{
    static const char *const deletions[] = {
        "DELETE FROM usage WHERE entry_id BETWEEN ? AND ?",
        "DELETE FROM books WHERE entry_id BETWEEN ? AND ?",
        "DELETE FROM metered WHERE entry_id BETWEEN ? AND ?",
        "DELETE FROM entries WHERE id BETWEEN ? AND ?",
    };

    for (size_t i = 0; i < PJ_LENGTH(deletions); i++)
        PJ_RUN(sql, deletions[i], PJ_INTEGER(first), PJ_INTEGER(last));
}
