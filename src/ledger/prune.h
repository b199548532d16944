/* SPDX-License-Identifier: MIT */
/* Deletes a ledger's oldest entries, in the order in which they were written. An entry goes only
 * once enough history has been written after it, so that no wrong clock can delete any. */
#pragma once

#include "base/sql.h"

/* Set `days`, and leave the rest zero. Zero the rest again whenever the file is opened. */
struct pj_pruner {
    int days;
    int64_t last_old;        /* the entries up to this row are to go; 0 for none */
    int64_t searched_at_row; /* the newest entry, when that was last worked out */
};

/* To keep the transaction small, it deletes only a few more entries than the `n_added` that the
 * transaction has added. Returns whether it deleted any. */
bool pj_prune(struct pj_pruner *pruner, struct pj_sql *sql, size_t n_added);
