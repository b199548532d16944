/* SPDX-License-Identifier: MIT */
/* Opens a ledger of any version for reading, as the current one. It never writes, and never holds
 * up the daemon. All is read in one transaction, so the daemon's later writes do not show. */
#pragma once

#include "base/sql.h"

#define PJ_MEMO_SIZE 65536

struct pj_reader {
    struct pj_sql *sql;
    char *real_path;
    enum pj_sql_mode mode;
    char id[64], host[256];
    int version;  /* of the file itself */
    bool is_live; /* a daemon is writing to it */
    int64_t revision, pruned_ns;

    /* What the reader's one user has worked out for the rows of `workloads`. */
    struct pj_memo {
        int64_t workload_id;
        uint64_t number;
    } memos[PJ_MEMO_SIZE];
};

/* Returns 0, or -errno with a text that gives the cause and the remedy but not the path. */
int pj_reader_open(const char *path, struct pj_reader **out, struct pj_error *error);
void pj_reader_close(struct pj_reader *reader);
PJ_DEFINE_CLEANUP(struct pj_reader *, pj_reader_close)

/* The first error in reading, in the same form. */
int pj_reader_error(const struct pj_reader *reader, struct pj_error *error);

/* Says why a row that was there a moment ago is not. Returns -errno. */
static inline int pj_reader_lacks_row(const struct pj_reader *reader, struct pj_error *error)
{
    int err = pj_reader_error(reader, error);

    if (err < 0)
        return err;
    return PJ_FAIL(error, -ESTALE, "it was pruned or replaced meanwhile. Try again");
}

/* Copies the file, in its own version and as it is now, into an empty one. */
int pj_reader_copy(const struct pj_reader *reader, const char *path, struct pj_error *error);

/* A memo that is new, or that had to make room for another, is all zeros but for its id. */
struct pj_memo *pj_reader_memo(struct pj_reader *reader, int64_t workload_id);

/* A row with the built-in keys and `group_values`. They are empty if the workload's row is lost. */
struct pj_rows *pj_reader_labels(struct pj_reader *reader, int64_t workload_id);

/* The rows of an entry's workloads: `workload_id`, and then the amounts. */
struct pj_rows *pj_reader_usage(struct pj_reader *reader, int64_t entry_id);

/* The rows of its domains: `domain`, `method`, `model_percent`, and then PJ_BOOK_COLUMNS. */
struct pj_rows *pj_reader_books(struct pj_reader *reader, int64_t entry_id);

/* The times in which it was metered, in order: `begin_ns` and `end_ns`. */
struct pj_rows *pj_reader_spans(struct pj_reader *reader, int64_t entry_id);
