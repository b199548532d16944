/* SPDX-License-Identifier: MIT */
#include "ledger/file.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"
#include "ledger/schema.h"

#include <argz.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>

#define DAY_S 86400
#define PRUNED_AT_ONCE 24 /* periods */
#define DISK_REMEDY "Make room or grant access there"

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* An operator may have moved it away, or put another in its place. */
static bool is_still_there(const struct pj_ledger_file *file)
{
    struct stat held, named;

    return fstat(file->lock_fd, &held) == 0 && stat(file->path, &named) == 0 &&
           is_same_file(&held, &named);
}

/* The database first: closing any descriptor of a file drops SQLite's locks on it. */
void pj_ledger_file_close(struct pj_ledger_file *file)
{
    pj_sql_close(PJ_TAKE(file->sql));
    pj_close_cleanup(&file->lock_fd);
    file->lock_fd = -1;
}

/* SQLite would leave the write-ahead log as it is if the file has been moved, or has a reader. */
void pj_ledger_file_finish(struct pj_ledger_file *file)
{
    if (file->sql)
        pj_sql_script(file->sql, "PRAGMA busy_timeout = 500; PRAGMA wal_checkpoint(TRUNCATE)");
    if (file->sql && is_still_there(file))
        pj_sql_script(file->sql, "PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE");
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
        return PJ_FAIL(error, err, "another program has locked it. Open it read-only there");
    return err == -EIO ? PJ_FAIL(error, err, "%.200s. " DISK_REMEDY, cause.text) : err;
}

/* A large file takes seconds to check, so that is done once, or for each change of a bad one. */
static int check_file(struct pj_ledger_file *file, const struct stat *status,
                      struct pj_error *error)
{
    bool is_known = is_same_file(status, &file->judged);

    if (is_known && file->verdict.text[0] &&
        status->st_mtim.tv_sec == file->judged.st_mtim.tv_sec &&
        status->st_mtim.tv_nsec == file->judged.st_mtim.tv_nsec)
        return PJ_FAIL(error, -EILSEQ, "%s", file->verdict.text);

    int err = pj_ledger_check_version(file->sql, error);
    if (err == 0 && (!is_known || file->verdict.text[0])) {
        struct pj_rows *rows = pj_sql_query(file->sql, "PRAGMA quick_check(1)", NULL);

        if (pj_rows_next(rows) && strcmp(pj_rows_text(rows, 0), "ok") != 0)
            err = PJ_FAIL(error, -EILSEQ, "SQLite's check fails");
        err = err ?: pj_sql_error(file->sql, error);
    }

    err = explain(err, error);
    if (err == 0 || err == -EILSEQ) {
        file->judged = *status;
        file->verdict = err < 0 ? *error : (struct pj_error){""};
    }
    return err;
}

static int open_file(struct pj_ledger_file *file, struct pj_error *error)
{
    struct stat status;

    if (file->lock_fd < 0)
        file->lock_fd =
            open(file->path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0640);
    if (file->lock_fd < 0 || fstat(file->lock_fd, &status) < 0)
        return PJ_FAIL(error, -EIO, "%s. " DISK_REMEDY ", or name another file",
                       pj_strerror(-errno));
    if (!S_ISREG(status.st_mode))
        return PJ_FAIL(error, -EIO, "it is not a regular file. Name another");
    if (flock(file->lock_fd, LOCK_EX | LOCK_NB) < 0)
        return errno == EWOULDBLOCK
                   ? PJ_FAIL(error, -EALREADY,
                             "another daemon is writing to it. Stop one of the two")
                   : PJ_FAIL(error, -EIO, "it cannot be locked: %s. Put it on a local disk",
                             pj_strerror(-errno));

    file->sql = pj_sql_open(file->path, true);

    int err = file->sql ? check_file(file, &status, error) : PJ_NO_MEMORY(error);
    if (err < 0 && err != -ENODATA)
        return err;
    if (err == -ENODATA)
        pj_ledger_create(file->sql);

    /* With a write-ahead log, readers never hold us up. Each commit is synced. */
    pj_sql_own(file->sql);
    pj_sql_script(file->sql, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA "
                             "journal_size_limit = 8000000");
    pj_file_read("/proc/sys/kernel/random", "boot_id", file->boot_id, sizeof file->boot_id);
    file->period = -1;
    return 0;
}

/* The payer's texts as valid UTF-8: the built-in keys, then the groupings as a JSON object. */
static json_t *list_texts(const struct pj_payer *payer)
{
    PJ_AUTO(json_decref) json_t *texts = json_array();
    PJ_AUTO(json_decref) json_t *groups = json_object();
    const char *text = payer->texts;
    int failed = 0;

    for (int i = 0; i < PJ_N_BUILT_IN_KEYS; i++, text = argz_next(payer->texts, payer->size, text))
        failed |= json_array_append_new(texts, pj_json_text(text));
    for (const char *value; text; text = argz_next(payer->texts, payer->size, value)) {
        value = argz_next(payer->texts, payer->size, text);
        failed |= json_object_set_new(groups, text, pj_json_text(value));
    }

    size_t size = json_dumpb(groups, NULL, 0, JSON_COMPACT | JSON_SORT_KEYS);
    PJ_AUTO_FREE char *dumped = calloc(1, size + 1);
    if (failed || !dumped || size == 0 ||
        json_dumpb(groups, dumped, size, JSON_COMPACT | JSON_SORT_KEYS) != size)
        return NULL;
    return json_array_append_new(texts, json_string(dumped)) < 0 ? NULL : PJ_TAKE(texts);
}

/* Also notes that the row is still in use. Returns 0 or -ENOMEM. */
static int find_row(struct pj_ledger_file *file, struct pj_payer *payer, int64_t period)
{
    struct pj_sql_value values[PJ_N_BUILT_IN_KEYS + 1];

    PJ_AUTO(json_decref) json_t *texts = list_texts(payer);
    if (!texts)
        return -ENOMEM;
    for (size_t i = 0; i < PJ_LENGTH(values); i++)
        values[i] = PJ_TEXT(json_string_value(json_array_get(texts, i)));

    payer->row_epoch = file->epoch;
    payer->row = pj_sql_run(file->sql,
                            "SELECT id FROM workloads WHERE (" PJ_KEY_COLUMNS
                            ", group_values) = (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                            values);
    if (payer->row == 0) {
        pj_sql_run(file->sql, "INSERT INTO workloads VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0)",
                   values);
        payer->row = pj_sql_run(file->sql, "SELECT last_insert_rowid()", NULL);
    }
    PJ_RUN(file->sql, "UPDATE workloads SET last_period = ?1 WHERE id = ?2 AND last_period < ?1",
           PJ_INTEGER(period), PJ_INTEGER(payer->row));
    return 0;
}

static int add_posting(struct pj_ledger_file *file, const struct pj_posting *posting, int sign)
{
    static const struct pj_amounts nothing;
    const struct pj_amounts *amounts = &posting->amounts;
    struct pj_payer *payer = posting->payer;

    if (memcmp(amounts, &nothing, sizeof nothing) == 0)
        return 0;
    if (payer->row_epoch != file->epoch && find_row(file, payer, file->period) < 0)
        return -ENOMEM;

    PJ_RUN(file->sql,
           "INSERT INTO usage VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10) "
           "ON CONFLICT (period, workload_id) DO UPDATE SET cpu_us = cpu_us + ?3, "
           "requested_us = requested_us + ?4, package_uj = package_uj + ?5, "
           "dram_uj = dram_uj + ?6, estimated_uj = estimated_uj + ?7, rest_uj = rest_uj + ?8, "
           "accelerator_uj = accelerator_uj + ?9, held_uj = held_uj + ?10",
           PJ_INTEGER(posting->period), PJ_INTEGER(payer->row), PJ_INTEGER(sign * amounts->cpu_us),
           PJ_INTEGER(sign * amounts->requested_us), PJ_INTEGER(sign * amounts->energy_uj[0]),
           PJ_INTEGER(sign * amounts->energy_uj[1]), PJ_INTEGER(sign * amounts->energy_uj[2]),
           PJ_INTEGER(sign * amounts->energy_uj[3]), PJ_INTEGER(sign * amounts->energy_uj[4]),
           PJ_INTEGER(sign * amounts->held_uj));
    return 0;
}

static int add_move(struct pj_ledger_file *file, const struct pj_move *move)
{
    struct pj_posting posting = move->from;

    if (add_posting(file, &posting, -1) < 0)
        return -ENOMEM;

    struct pj_sql_value row[] = {PJ_INTEGER(posting.period), PJ_INTEGER(posting.payer->row)};
    bool was_there =
        !pj_sql_run(file->sql,
                    "SELECT min(cpu_us, requested_us, held_uj, " PJ_ENERGY_COLUMNS ") < 0 "
                    "FROM usage WHERE period = ? AND workload_id = ?",
                    row);
    if (was_there) {
        posting.payer = move->to;
        posting.amounts.requested_us = move->requested_us;
    }
    if (posting.payer && add_posting(file, &posting, 1) < 0)
        return -ENOMEM;
    for (size_t i = 0; !posting.payer && i < PJ_N_BILLED; i++)
        PJ_RUN(file->sql,
               "UPDATE books SET other_uj = other_uj + ? WHERE period = ? AND domain = ?",
               PJ_INTEGER(posting.amounts.energy_uj[i]), PJ_INTEGER(posting.period),
               PJ_TEXT(pj_domains[pj_billed_domains[i]].name));

    pj_sql_run(file->sql,
               "DELETE FROM usage WHERE period = ? AND workload_id = ? "
               "AND (cpu_us, requested_us, held_uj, " PJ_ENERGY_COLUMNS
               ") = (0, 0, 0, 0, 0, 0, 0, 0)",
               row);
    return 0;
}

static void add_period(struct pj_ledger_file *file, const struct pj_period_posting *period)
{
    PJ_RUN(file->sql,
           "INSERT INTO periods VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (period) DO UPDATE SET "
           "seconds = max(seconds, ?2), metered_ns = metered_ns + ?3, "
           "first_second = min(first_second, ?4), last_second = max(last_second, ?5), "
           "inside_host = coalesce(nullif(inside_host, ''), ?6)",
           PJ_INTEGER(period->period), PJ_INTEGER(file->period_s), PJ_INTEGER(period->metered_ns),
           PJ_INTEGER(period->first_s), PJ_INTEGER(period->last_s), PJ_TEXT(file->inside_host));

    for (size_t i = 0; i < PJ_N_BILLED; i++) {
        const struct pj_book_posting *book = &period->books[i];

        if (book->method)
            PJ_RUN(file->sql,
                   "INSERT INTO books VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) "
                   "ON CONFLICT (period, domain) DO UPDATE SET measured_uj = measured_uj + ?3, "
                   "idle_uj = idle_uj + ?4, other_uj = other_uj + ?5, "
                   "floorless_uj = floorless_uj + ?6, model_percent = min(model_percent, ?8), "
                   "method = CASE method WHEN ?7 THEN ?7 ELSE 'Mixed' END",
                   PJ_INTEGER(period->period), PJ_TEXT(pj_domains[pj_billed_domains[i]].name),
                   PJ_INTEGER(book->measured_uj), PJ_INTEGER(book->idle_uj),
                   PJ_INTEGER(book->other_uj), PJ_INTEGER(book->floorless_uj),
                   PJ_TEXT(book->method), PJ_INTEGER(book->model_percent));
    }
}

static void add_span(struct pj_sql *sql, const struct pj_metered_span *span)
{
    struct pj_sql_value values[] = {PJ_INTEGER(span->begin_ns), PJ_INTEGER(span->end_ns)};

    pj_sql_run(sql, "UPDATE metered SET end_ns = ?2 WHERE end_ns = ?1", values);
    if (pj_sql_run(sql, "SELECT changes()", NULL) == 0)
        pj_sql_run(sql, "INSERT INTO metered VALUES (?1, ?2)", values);
}

/* A clock that is far ahead would make every period look old. So the time counts only once the
 * file has a day's periods to bear it out. Returns 0 until it has any. */
static int64_t find_trusted_now_s(struct pj_sql *sql, int64_t now_s)
{
    return PJ_RUN(sql,
                  "SELECT min(period + ?1, ?2) FROM (SELECT period, sum(seconds) OVER "
                  "(ORDER BY period DESC) AS since FROM periods) WHERE since >= ?1 LIMIT 1",
                  PJ_INTEGER(DAY_S), PJ_INTEGER(now_s));
}

/* A few periods at a time, so that no transaction is large. Returns whether it found any. */
static bool prune(struct pj_ledger_file *file)
{
    static const char *const deletions[] = {
        "DELETE FROM usage WHERE period < ?",
        "DELETE FROM books WHERE period < ?",
        "DELETE FROM periods WHERE period < ?",
        "DELETE FROM workloads WHERE last_period < ?",
        "DELETE FROM metered WHERE end_ns <= ? * 1000000000",
        "UPDATE metered SET begin_ns = ?1 * 1000000000 WHERE begin_ns < ?1 * 1000000000",
    };
    int64_t kept_s = (int64_t)file->days * DAY_S;

    if (!PJ_RUN(file->sql, "SELECT min(period) < ? FROM periods",
                PJ_INTEGER(file->period - kept_s)))
        return false;

    int64_t keep_from_s = find_trusted_now_s(file->sql, file->period) - kept_s;
    int64_t until_s = PJ_RUN(file->sql,
                             "SELECT max(period + seconds) FROM (SELECT * FROM periods WHERE "
                             "period < ?1 AND period + seconds <= ?1 ORDER BY period LIMIT ?2)",
                             PJ_INTEGER(keep_from_s), PJ_INTEGER(PRUNED_AT_ONCE));

    for (size_t i = 0; until_s > 0 && i < PJ_LENGTH(deletions); i++)
        PJ_RUN(file->sql, deletions[i], PJ_INTEGER(until_s));
    return until_s > 0;
}

/* The file says where on this boot's clock it has got to. A commit that seemed to fail may have
 * worked, and a daemon that has just let go of the file may have counted the same seconds. */
static int add_batch(struct pj_ledger_file *file, const struct pj_batch *batch,
                     struct pj_error *error)
{
    struct pj_sql *sql = file->sql;
    int64_t latest = -1;

    pj_sql_script(sql, "BEGIN IMMEDIATE");

    uint64_t reached_ns = (uint64_t)PJ_RUN(sql, "SELECT monotonic_ns FROM ledger WHERE boot_id = ?",
                                           PJ_TEXT(file->boot_id));
    if (reached_ns > batch->begin_ns && reached_ns <= pj_now_ns()) {
        pj_sql_script(sql, "ROLLBACK");
        return reached_ns == batch->end_ns
                   ? 0
                   : PJ_FAIL(error, -EALREADY,
                             "another daemon has just written the same seconds to it");
    }

    for (size_t i = 0; i < batch->n_periods; i++) {
        add_period(file, &batch->periods[i]);
        latest = MAX(latest, batch->periods[i].period);
    }
    if (latest != file->period) {
        file->period = latest;
        file->may_have_old = true;
        file->epoch++;
    }
    for (size_t i = 0; i < batch->n_postings; i++) {
        if (add_posting(file, &batch->postings[i], 1) < 0)
            return PJ_NO_MEMORY(error);
    }
    for (size_t i = 0; i < batch->n_moves; i++) {
        if (add_move(file, &batch->moves[i]) < 0)
            return PJ_NO_MEMORY(error);
    }
    for (size_t i = 0; i < batch->n_spans; i++)
        add_span(sql, &batch->spans[i]);
    if (file->may_have_old && (file->may_have_old = prune(file)))
        file->epoch++;

    PJ_RUN(sql,
           "UPDATE ledger SET host = ?, revision = revision + 1, boot_id = ?, monotonic_ns = ?",
           PJ_TEXT(file->host), PJ_TEXT(file->boot_id), PJ_INTEGER(batch->end_ns));
    if (file->inside_host[0])
        PJ_RUN(sql, "UPDATE ledger SET inside_host = ?", PJ_TEXT(file->inside_host));
    pj_sql_script(sql, "COMMIT");
    return explain(pj_sql_error(sql, error), error);
}

/* Closing rolls back what a failure has left half done. A sound file stays locked, so that a
 * second daemon does not take over while our joules wait. */
static int try_to_add(struct pj_ledger_file *file, const struct pj_batch *batch,
                      struct pj_error *error)
{
    if (!is_still_there(file))
        pj_ledger_file_finish(file);

    int err = (file->sql ? 0 : open_file(file, error)) ?: add_batch(file, batch, error);
    if (err == -EILSEQ && !file->verdict.text[0])
        file->judged = (struct stat){0};
    if (err == -EIO || err == -EBUSY || err == -ENOMEM)
        pj_sql_close(PJ_TAKE(file->sql));
    else if (err < 0)
        pj_ledger_file_close(file);
    return err;
}

/* On a full disk, closing gives back the room that the write-ahead log took, so try again. */
int pj_ledger_file_add(struct pj_ledger_file *file, const struct pj_batch *batch,
                       struct pj_error *error)
{
    bool was_open = file->sql != NULL;
    int err = try_to_add(file, batch, error);

    return err == -EIO && was_open ? try_to_add(file, batch, error) : err;
}
