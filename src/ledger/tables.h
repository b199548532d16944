/* SPDX-License-Identifier: MIT */
/* The changes that both the daemon and an export make to a ledger's tables. */
#pragma once

#include "base/sql.h"
#include "schema/keys.h"

/* A workload's labels: the built-in keys, and then `group_values`. */
#define PJ_N_LABEL_COLUMNS (PJ_N_BUILT_IN_KEYS + 1)

/* Returns the row with these labels, which is added if need be. It is kept at least as long as the
 * newest entry, so call this again after adding an entry. */
int64_t pj_tables_workload(struct pj_sql *sql,
                           const struct pj_sql_value labels[PJ_N_LABEL_COLUMNS]);

/* The values are the rows of the entry and of the workload, and then the increases of the amounts.
 */
void pj_tables_add_usage(struct pj_sql *sql, const struct pj_sql_value *values);

/* Deletes the entries in these rows, with all that they hold. */
void pj_tables_delete_entries(struct pj_sql *sql, int64_t first, int64_t last);
