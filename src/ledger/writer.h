/* SPDX-License-Identifier: MIT */
/* Turns a batch into the ledger's rows, inside the caller's transaction. */
#pragma once

#include "base/sql.h"
#include "schema/postings.h"

#define PJ_RUN_ID_SIZE 33

/* Set `host` and `period_s`. The caller keeps `sql` and `inside_host` up to date. */
struct pj_writer {
    struct pj_sql *sql;
    char host[NAME_MAX + 1];
    char inside_host[NAME_MAX + 1]; /* whose books have these joules too; or empty */
    int period_s;

    char run[PJ_RUN_ID_SIZE];
    int64_t epoch;       /* rises whenever rows must be looked up again */
    int64_t serial, row; /* the entry that was looked up last, */
    int64_t row_epoch;   /* and when */
};

/* From now on, sweeps go to new entries, and none to those that the file has. Returns 0 or -errno
 * with a text. */
int pj_writer_start_run(struct pj_writer *writer, struct pj_error *error);

/* Returns 0 or -errno with a text. An error of SQLite's is left for the caller to find. */
int pj_writer_add(struct pj_writer *writer, const struct pj_batch *batch, struct pj_error *error);
