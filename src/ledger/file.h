/* SPDX-License-Identifier: MIT */
/* Adds batches to a ledger file, each in one transaction. Every call here can block. */
#pragma once

#include "ledger/sql.h"
#include "schema/postings.h"

#include <sys/stat.h>

/* Set the first four, and `lock_fd` to -1. */
struct pj_ledger_file {
    char path[PATH_MAX], host[NAME_MAX + 1];
    int period_s, days;
    char inside_host[NAME_MAX + 1]; /* whose books have these joules too; or empty */

    int lock_fd;
    struct pj_sql *sql;
    char boot_id[64];
    int64_t epoch;           /* rises whenever payers' rows must be looked up again */
    int64_t period;          /* the latest that was written */
    bool may_have_old;       /* periods to prune */
    struct stat judged;      /* the file, when it was last checked whole */
    struct pj_error verdict; /* on that file; empty if it is sound */
};

/* Opens the file if need be, and makes it if it is not there. It also prunes some old periods.
 * After -EALREADY, another daemon has these sweeps, and the batch is to be dropped. After any other
 * error, the same batch is to be given again. */
int pj_ledger_file_add(struct pj_ledger_file *file, const struct pj_batch *batch,
                       struct pj_error *error);

/* Both close it. Finishing first merges the write-ahead log, so that the one file can be copied. */
void pj_ledger_file_finish(struct pj_ledger_file *file);
void pj_ledger_file_close(struct pj_ledger_file *file);
