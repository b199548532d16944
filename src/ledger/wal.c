/* SPDX-License-Identifier: MIT */
#include "ledger/wal.h"

#include "base/clock.h"
#include "base/text.h"
#include "ledger/schema.h"

#include <string.h>
#include <sys/stat.h>

/* From SQLite's file format: this byte of the header is 2 in a file that has a log. */
#define WRITE_VERSION_OFFSET 18
#define WRITE_VERSION_WAL 2

struct pj_write_stamp pj_ledger_stamp(struct pj_sql *sql)
{
    struct pj_write_stamp stamp = {""};
    struct pj_rows *rows = pj_sql_query(
        sql, "SELECT printf('%s %d %s %d', id, revision, boot_id, monotonic_ns) FROM ledger", NULL);

    if (pj_rows_next(rows))
        pj_format(stamp.text, sizeof stamp.text, "%s", pj_rows_text(rows, 0));
    pj_sql_script(sql, ""); /* ends the query */
    return stamp;
}

int pj_wal_base(const char *path, struct pj_write_stamp *stamp, struct pj_error *error)
{
    PJ_AUTO(pj_sql_close) struct pj_sql *sql = pj_sql_open(path, PJ_SQL_READ_ALONE);

    *stamp = (struct pj_write_stamp){""};
    if (!sql)
        return PJ_NO_MEMORY(error);

    /* While a checkpoint is half done, the file alone may make no sense. */
    int version = pj_ledger_version(sql, error);
    if (version > 0)
        *stamp = pj_ledger_stamp(sql);

    int err = pj_sql_error(sql, error);
    return err == -EILSEQ ? 0 : err;
}

int pj_wal_is_used(int fd, struct pj_error *error)
{
    char version = 0;

    if (pread(fd, &version, 1, WRITE_VERSION_OFFSET) < 0)
        return PJ_FAIL(error, -EIO, "%s", pj_strerror(-errno));
    return version == WRITE_VERSION_WAL;
}

/* Returns -1 if there is no such file. One that cannot be examined is taken to hold something. */
static off_t size_beside(const char *path, const char *suffix)
{
    char name[PJ_WAL_PATH_SIZE];
    struct stat status;

    pj_format(name, sizeof name, "%s%s", path, suffix);
    if (stat(name, &status) == 0)
        return status.st_size;
    return errno == ENOENT || errno == ENAMETOOLONG ? -1 : 1;
}

/* The daemon keeps both "-wal" and "-shm" beside its ledger, so a file that lacks one is a copy. */
enum pj_sql_mode pj_wal_reading_mode(const char *path, bool is_used)
{
    if (!is_used)
        return PJ_SQL_READ;
    if (size_beside(path, "-wal") < 0)
        return PJ_SQL_READ_ALONE;
    return size_beside(path, "-shm") < 0 ? PJ_SQL_READ_UNLOCKED : PJ_SQL_READ;
}

/* Version 1 does not say what its log is based on, so only the ledger's id can be compared. */
static bool is_based_on(struct pj_sql *sql, int version, const char *base)
{
    if (version == 1)
        return PJ_RUN(sql, "SELECT instr(?, id) = 1 FROM ledger", PJ_TEXT(base));
    return PJ_RUN(sql, "SELECT log_base = ? FROM ledger", PJ_TEXT(base)) ||
           strcmp(pj_ledger_stamp(sql).text, base) == 0;
}

int pj_wal_is_foreign(const char *path, bool is_used, struct pj_error *error)
{
    struct pj_write_stamp base;

    if (size_beside(path, "-wal") <= 0)
        return 0;
    if (!is_used)
        return 1;

    PJ_AUTO(pj_sql_close) struct pj_sql *sql = pj_sql_open(path, pj_wal_reading_mode(path, true));
    if (!sql)
        return PJ_NO_MEMORY(error);

    /* Our transaction keeps a daemon from moving the file past the state that we see. */
    pj_sql_script(sql, "BEGIN");
    int version = pj_ledger_version(sql, error);
    if (version == -EPROTONOSUPPORT)
        return 0;

    int err = pj_wal_base(path, &base, error);
    if (err < 0 || !base.text[0])
        return err;
    if (version > 0 && is_based_on(sql, version, base.text))
        return 0;

    err = pj_sql_error(sql, error);
    return err == 0 || err == -EILSEQ ? 1 : err;
}

int pj_wal_set_aside(const char *path, char aside[PJ_WAL_PATH_SIZE])
{
    char log[PJ_WAL_PATH_SIZE], index[PJ_WAL_PATH_SIZE];

    pj_format(log, sizeof log, "%s-wal", path);
    pj_format(index, sizeof index, "%s-shm", path);
    pj_format(aside, PJ_WAL_PATH_SIZE, "%s-wal.%llu", path,
              (unsigned long long)(pj_wall_clock_ns() / PJ_MILLISECOND));
    if (rename(log, aside) < 0)
        return -errno;
    unlink(index);
    return 0;
}
