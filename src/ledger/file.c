/* SPDX-License-Identifier: MIT */
#include "ledger/file.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "ledger/schema.h"
#include "ledger/version1.h"

#include <fcntl.h>
#include <string.h>

#define DISK_REMEDY "Make room or grant access there"

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_unchanged(const struct stat *a, const struct stat *b)
{
    return is_same_file(a, b) && a->st_size == b->st_size &&
           a->st_ctim.tv_sec == b->st_ctim.tv_sec && a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

/* The database first: closing any descriptor of a file drops SQLite's locks on it. */
void pj_ledger_file_close(struct pj_ledger_file *file)
{
    pj_sql_close(PJ_TAKE(file->writer.sql));
    pj_close_cleanup(&file->lock_fd);
    file->lock_fd = -1;
}

/* The first statement makes SQLite open the log. A checkpoint that has to do so itself fails. */
static void merge_log(struct pj_ledger_file *file)
{
    if (file->writer.sql)
        pj_sql_script(file->writer.sql, "PRAGMA user_version; PRAGMA busy_timeout = 500; "
                                        "PRAGMA wal_checkpoint(TRUNCATE)");
}

/* An operator may have moved the file, deleted it or copied another over it. Returns whether it is
 * still as we left it. If not, it is closed, and opening it again finds out what it holds. */
static bool check_for_changes(struct pj_ledger_file *file)
{
    struct stat held, named;

    if (file->lock_fd < 0 || fstat(file->lock_fd, &held) < 0)
        return false;

    if (stat(file->path, &named) < 0)
        named = errno == ENOENT ? (struct stat){0} : held;

    bool is_there = is_same_file(&held, &named);
    if (is_there && is_unchanged(&held, &file->seen))
        return true;

    if (!is_there && file->written.text[0]) {
        pj_error_set(&file->news,
                     held.st_nlink > 0
                         ? "was moved while in use. The moved file keeps all that was written"
                         : "was deleted or replaced while in use. What was written since its last "
                           "export is lost. Stop the daemon before you restore a ledger");
        file->written = (struct pj_write_stamp){""};
    }
    if (is_there) {
        file->judged = (struct stat){0};
        pj_sql_close(PJ_TAKE(file->writer.sql));
    } else {
        merge_log(file);
        pj_ledger_file_close(file);
    }
    return false;
}

/* The file keeps its write-ahead mode, since a reader could hold up the change back to it. */
void pj_ledger_file_finish(struct pj_ledger_file *file)
{
    if (check_for_changes(file))
        merge_log(file);
    pj_ledger_file_close(file);
}

static int explain(int err, struct pj_error *error)
{
    struct pj_error cause = *error;

    if (err == -EILSEQ)
        return PJ_FAIL(error, err,
                       "it is damaged, or no ledger (%.200s). It is left as it is: move it away, "
                       "and a new one is created",
                       cause.text);
    if (err == -EBUSY)
        return PJ_FAIL(error, err,
                       "another program has locked it. Close it there, or open it read-only");
    return err == -EIO ? PJ_FAIL(error, err, "%.200s. " DISK_REMEDY, cause.text) : err;
}

/* The lock is on the first byte, which SQLite does not use. A reader can hold a shared lock there,
 * and then we go on without ours: add_batch() still writes no second twice. */
static int lock_file(struct pj_ledger_file *file, struct pj_error *error)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_len = 1};

    if (fcntl(file->lock_fd, F_OFD_SETLK, &lock) == 0)
        return 0;
    if (errno != EAGAIN || fcntl(file->lock_fd, F_OFD_GETLK, &lock) < 0)
        return PJ_FAIL(error, -EIO, "it cannot be locked: %s. Put it on a local disk",
                       pj_strerror(-errno));
    if (lock.l_type == F_WRLCK)
        return PJ_FAIL(error, -EALREADY, "another daemon is writing to it. Stop one of the two");
    return 0;
}

static int claim_file(struct pj_ledger_file *file, struct pj_error *error)
{
    if (file->lock_fd < 0)
        file->lock_fd =
            open(file->path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0640);
    if (file->lock_fd < 0 || fstat(file->lock_fd, &file->seen) < 0 ||
        !realpath(file->path, file->real_path))
        return PJ_FAIL(error, -EIO, "%s. " DISK_REMEDY ", or name another file",
                       pj_strerror(-errno));
    if (!S_ISREG(file->seen.st_mode))
        return PJ_FAIL(error, -EIO, "it is not a regular file. Name another");
    return lock_file(file, error);
}

static int remove_foreign_log(struct pj_ledger_file *file, struct pj_error *error)
{
    char aside[PJ_WAL_PATH_SIZE];

    int is_used = pj_wal_is_used(file->lock_fd, error);
    if (is_used < 0)
        return explain(is_used, error);

    int is_foreign = pj_wal_is_foreign(file->real_path, is_used, error);
    if (is_foreign <= 0)
        return explain(is_foreign, error);

    int err = pj_wal_set_aside(file->real_path, aside);
    if (err < 0)
        return PJ_FAIL(error, -EIO, "another file's log lies beside it, and cannot be moved: %s",
                       pj_strerror(err));

    pj_append(file->news.text, sizeof file->news.text, ". It ",
              "had the write-ahead log of an earlier file beside it, which is now %.300s. If you "
              "have kept that file as OLD, rename the log to OLD-wal",
              aside);
    return 0;
}

/* A large file takes seconds to check, so that is done once, or for each change of a bad one.
 * Returns the version, or -errno. */
static int check_file(struct pj_ledger_file *file, struct pj_error *error)
{
    struct pj_sql *sql = file->writer.sql;

    if (file->verdict.text[0] && is_unchanged(&file->seen, &file->judged))
        return PJ_FAIL(error, -EILSEQ, "%s", file->verdict.text);

    int version = pj_ledger_version(sql, error);
    if (version > 0 && (file->verdict.text[0] || !is_same_file(&file->seen, &file->judged))) {
        struct pj_rows *rows = pj_sql_query(sql, "PRAGMA quick_check(1)", NULL);

        if (pj_rows_next(rows) && strcmp(pj_rows_text(rows, 0), "ok") != 0)
            version = PJ_FAIL(error, -EILSEQ, "SQLite's check fails");
        else if (pj_sql_error(sql, error) < 0)
            version = pj_sql_error(sql, error);
    }

    version = explain(version, error);
    if (version > 0 || version == -EILSEQ) {
        file->judged = file->seen;
        file->verdict = version < 0 ? *error : (struct pj_error){""};
    }
    return version;
}

/* A commit may have merged the log into the file. That changes the stamp which the next commit
 * stores as `log_base`, so it is read again. */
static int note_state(struct pj_ledger_file *file, bool is_new, struct pj_error *error)
{
    struct stat before = file->seen;

    if (fstat(file->lock_fd, &file->seen) < 0)
        return PJ_FAIL(error, -EIO, "%s", pj_strerror(-errno));
    if (!is_new && is_unchanged(&before, &file->seen))
        return 0;
    return pj_wal_base(file->real_path, &file->base, error);
}

static int open_file(struct pj_ledger_file *file, struct pj_error *error)
{
    int err = claim_file(file, error) ?: remove_foreign_log(file, error);
    if (err < 0)
        return err;

    struct pj_sql *sql = pj_sql_open(file->real_path, PJ_SQL_WRITE);
    if (!sql)
        return PJ_NO_MEMORY(error);

    file->writer.sql = sql;
    file->writer.epoch++;
    file->pruner = (struct pj_pruner){.days = file->pruner.days};

    int version = check_file(file, error);
    if (version == -ENODATA)
        pj_ledger_create(sql);
    else if (version < 0)
        return version;

    /* With a write-ahead log, readers never hold us up. Each commit is synced. On a full disk,
     * merging the log gives back the room that it took. */
    pj_sql_script(sql, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; "
                       "PRAGMA journal_size_limit = 8000000");
    merge_log(file);
    pj_file_read("/proc/sys/kernel/random", "boot_id", file->boot_id, sizeof file->boot_id);
    return explain(pj_sql_error(sql, error) ?: note_state(file, true, error), error);
}

/* Our entries may go on only in the very state that we left. In any other, such as a restored
 * backup, they would differ from the copies of them that have been exported. */
static int check_run(struct pj_ledger_file *file, struct pj_error *error)
{
    struct pj_write_stamp found = pj_ledger_stamp(file->writer.sql);

    if (!found.text[0])
        return pj_sql_error(file->writer.sql, error) ?: PJ_FAIL(error, -EILSEQ, "it has no id");
    if (strcmp(found.text, file->written.text) == 0)
        return 0;

    if (file->written.text[0])
        pj_append(file->news.text, sizeof file->news.text, ". It ",
                  "was overwritten while in use. What was written since its last export may be "
                  "lost. Stop the daemon before you restore a ledger");
    file->written = (struct pj_write_stamp){""};
    return pj_writer_start_run(&file->writer, error);
}

static void stamp_write(struct pj_ledger_file *file, const struct pj_batch *batch)
{
    PJ_RUN(file->writer.sql,
           "UPDATE ledger SET host = ?, revision = revision + 1, boot_id = ?, monotonic_ns = ?, "
           "inside_host = coalesce(nullif(?, ''), inside_host), "
           "log_base = coalesce(nullif(?, ''), log_base)",
           PJ_TEXT(file->writer.host), PJ_TEXT(file->boot_id), PJ_INTEGER(batch->end_ns),
           PJ_TEXT(file->writer.inside_host), PJ_TEXT(file->base.text));
}

/* The file says where on this boot's clock it has got to. A commit that seemed to fail may have
 * worked, and a daemon that has just let go of the file may have counted the same seconds. */
static int add_batch(struct pj_ledger_file *file, const struct pj_batch *batch,
                     struct pj_error *error)
{
    struct pj_sql *sql = file->writer.sql;

    pj_sql_script(sql, "BEGIN IMMEDIATE");

    uint64_t reached_ns = (uint64_t)PJ_RUN(sql, "SELECT monotonic_ns FROM ledger WHERE boot_id = ?",
                                           PJ_TEXT(file->boot_id));
    if (reached_ns == batch->end_ns) {
        file->written = pj_ledger_stamp(sql);
        pj_sql_script(sql, "ROLLBACK");
        return pj_sql_error(sql, error);
    }
    if (reached_ns > batch->begin_ns && reached_ns <= pj_now_ns())
        return PJ_FAIL(error, -EALREADY, "another daemon has just written the same seconds to it");

    if (pj_sql_run(sql, "PRAGMA user_version", NULL) == 1)
        pj_version1_migrate(sql);

    int err = check_run(file, error) ?: pj_writer_add(&file->writer, batch, error);
    if (err < 0)
        return err;
    if (pj_prune(&file->pruner, sql, batch->n_entries))
        file->writer.epoch++;
    stamp_write(file, batch);

    struct pj_write_stamp stamp = pj_ledger_stamp(sql);
    pj_sql_script(sql, "COMMIT");
    err = pj_sql_error(sql, error);
    if (err < 0)
        return err;

    file->written = stamp;
    return note_state(file, false, error);
}

/* Closing rolls back what a failure has left half done. A sound file stays locked, so that a
 * second daemon does not take over while our joules wait. */
static int try_to_add(struct pj_ledger_file *file, const struct pj_batch *batch,
                      struct pj_error *error)
{
    check_for_changes(file);

    int err = file->writer.sql ? 0 : open_file(file, error);
    if (err == 0)
        err = explain(add_batch(file, batch, error), error);
    if (err == 0)
        return 0;

    if (err == -EILSEQ && !file->verdict.text[0])
        file->judged = (struct stat){0};
    if (err == -EILSEQ || err == -EPROTONOSUPPORT || err == -EALREADY) {
        pj_ledger_file_close(file);
    } else {
        pj_sql_close(PJ_TAKE(file->writer.sql));
        fstat(file->lock_fd, &file->seen);
    }
    return err;
}

/* On a full disk, opening it again may make room. */
int pj_ledger_file_add(struct pj_ledger_file *file, const struct pj_batch *batch,
                       struct pj_error *error)
{
    bool was_open = file->writer.sql != NULL;
    int err = try_to_add(file, batch, error);

    return err == -EIO && was_open ? try_to_add(file, batch, error) : err;
}
