/* SPDX-License-Identifier: MIT */
/* The daemon's ledger file: it adds each batch in one transaction, and follows what operators do to
 * the file meanwhile. Every call here can block. */
#pragma once

#include "ledger/prune.h"
#include "ledger/wal.h"
#include "ledger/writer.h"

#include <sys/stat.h>

/* Set `path`, `lock_fd` to -1, and what the writer and the pruner ask for. */
struct pj_ledger_file {
    char path[PATH_MAX];
    struct pj_writer writer;
    struct pj_pruner pruner;
    struct pj_error news; /* what the operator should hear of; the caller empties it */

    int lock_fd;
    char real_path[PATH_MAX], boot_id[64];
    struct pj_write_stamp written; /* by our latest write */
    struct pj_write_stamp base;    /* of the file without its write-ahead log */
    struct stat seen;              /* the file, as we left it */
    struct stat judged;            /* the file, when it was last checked whole */
    struct pj_error verdict;       /* on that file; empty if it is sound */
};

/* Opens the file if need be: it is made if it is not there, and migrated if it is old. It also
 * prunes some old entries. After -EALREADY, another daemon has these sweeps, and the batch is to be
 * dropped. After any other error, the same batch is to be given again. */
int pj_ledger_file_add(struct pj_ledger_file *file, const struct pj_batch *batch,
                       struct pj_error *error);

/* Both close it. Finishing first merges the write-ahead log, so that the one file can be copied. */
void pj_ledger_file_finish(struct pj_ledger_file *file);
void pj_ledger_file_close(struct pj_ledger_file *file);
