/* SPDX-License-Identifier: MIT */
/* Finds out whether the write-ahead log beside a ledger belongs to it.
 *
 * SQLite applies whatever log has the right name. After a crash and a restore, that is the log of
 * the file that was there before, and it would corrupt the backup. So each write leaves a new stamp
 * in the table `ledger`, and also, as `log_base`, the stamp that the file has without its log. */
#pragma once

#include "base/sql.h"

#include <limits.h>

#define PJ_WAL_PATH_SIZE (PATH_MAX + 32)

/* An empty text if it cannot be read. */
struct pj_write_stamp {
    char text[192];
};

struct pj_write_stamp pj_ledger_stamp(struct pj_sql *sql);

/* The stamp of the file without its log. Returns 0, or -errno with a text. */
int pj_wal_base(const char *path, struct pj_write_stamp *stamp, struct pj_error *error);

/* Returns 1 if the file's header says that it has a log, 0 if not, or -EIO with a text. */
int pj_wal_is_used(int fd, struct pj_error *error);

/* How to read the file without leaving new files beside it, also in a read-only directory. */
enum pj_sql_mode pj_wal_reading_mode(const char *path, bool is_used);

/* `path` has no symbolic link. Returns 1 if there is a log that belongs to another file, 0 if not,
 * or -errno with a text. */
int pj_wal_is_foreign(const char *path, bool is_used, struct pj_error *error);

/* Renames the log to `aside`, where SQLite does not look. Returns 0 or -errno. */
int pj_wal_set_aside(const char *path, char aside[PJ_WAL_PATH_SIZE]);
