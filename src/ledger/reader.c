/* SPDX-License-Identifier: MIT */
#include "ledger/reader.h"

#include "base/text.h"
#include "ledger/schema.h"
#include "ledger/version1.h"
#include "ledger/wal.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

static int add_remedy(int err, struct pj_error *error)
{
    if (err == -EILSEQ)
        pj_append(error->text, sizeof error->text, ". ",
                  "It is damaged, or no ledger: name a sound copy");
    if (err == -EIO)
        pj_append(error->text, sizeof error->text, ". ",
                  "Run this as root, or on an export of the ledger that you may read");
    return err;
}

/* Returns whether the file has a write-ahead log, or -errno with a text. */
static int read_header(struct pj_reader *reader, struct pj_error *error)
{
    PJ_AUTO_CLOSE int fd = open(reader->real_path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    struct flock lock = {.l_type = F_RDLCK, .l_whence = SEEK_SET, .l_len = 1};
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        return PJ_FAIL(error, -EIO, "%s", pj_strerror(-errno));
    if (!S_ISREG(status.st_mode))
        return PJ_FAIL(error, -EISDIR, "it is not a regular file");

    /* The daemon keeps the first byte locked: see file.c. */
    reader->is_live = fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_WRLCK;
    return pj_wal_is_used(fd, error);
}

static int open_database(struct pj_reader *reader, const char *path, struct pj_error *error)
{
    const char *real_path = reader->real_path = realpath(path, NULL);
    if (!real_path)
        return PJ_FAIL(error, errno == EACCES ? -EIO : -ENOENT, "%s", pj_strerror(-errno));

    int has_log = read_header(reader, error);
    if (has_log < 0)
        return has_log;

    /* A file that has no log by its header is whole, whatever lies beside it. */
    int is_foreign = pj_wal_is_foreign(real_path, has_log, error);
    if (is_foreign < 0)
        return is_foreign;
    if (is_foreign && has_log)
        return PJ_FAIL(error, -ESTALE,
                       "the \"-wal\" file beside it belongs to an earlier ledger of that name. "
                       "Move it away, or start the daemon, which does so");

    reader->mode = is_foreign ? PJ_SQL_READ_ALONE : pj_wal_reading_mode(real_path, has_log);
    reader->sql = pj_sql_open(real_path, reader->mode);
    return reader->sql ? 0 : PJ_NO_MEMORY(error);
}

static int identify(struct pj_reader *reader, struct pj_error *error)
{
    /* Nearly every page is read only once. */
    pj_sql_script(reader->sql, "PRAGMA cache_size = 128; BEGIN");

    reader->version = pj_ledger_version(reader->sql, error);
    if (reader->version < 0)
        return reader->version;
    if (reader->version == 1)
        pj_version1_present(reader->sql);

    struct pj_rows *rows =
        pj_sql_query(reader->sql, "SELECT id, host, revision, pruned_ns FROM ledger", NULL);
    if (!pj_rows_next(rows))
        return pj_sql_error(reader->sql, error) ?: PJ_FAIL(error, -EILSEQ, "it has no id");

    pj_format(reader->id, sizeof reader->id, "%s", pj_rows_text(rows, 0));
    pj_format(reader->host, sizeof reader->host, "%s", pj_rows_text(rows, 1));
    reader->revision = pj_rows_integer(rows, 2);
    reader->pruned_ns = pj_rows_integer(rows, 3);
    return 0;
}

int pj_reader_open(const char *path, struct pj_reader **out, struct pj_error *error)
{
    PJ_AUTO(pj_reader_close) struct pj_reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        return PJ_NO_MEMORY(error);

    int err = open_database(reader, path, error) ?: identify(reader, error);
    if (err < 0)
        return add_remedy(err, error);

    *out = PJ_TAKE(reader);
    return 0;
}

void pj_reader_close(struct pj_reader *reader)
{
    pj_sql_close(reader->sql);
    free(reader->real_path);
    free(reader);
}

int pj_reader_error(const struct pj_reader *reader, struct pj_error *error)
{
    return add_remedy(pj_sql_error(reader->sql, error), error);
}

/* A connection of its own, since VACUUM would stumble over the views of version 1. */
int pj_reader_copy(const struct pj_reader *reader, const char *path, struct pj_error *error)
{
    PJ_AUTO(pj_sql_close) struct pj_sql *sql = pj_sql_open(reader->real_path, reader->mode);
    if (!sql)
        return PJ_NO_MEMORY(error);

    PJ_RUN(sql, "VACUUM INTO ?", PJ_TEXT(path));
    return pj_sql_error(sql, error);
}

struct pj_memo *pj_reader_memo(struct pj_reader *reader, int64_t workload_id)
{
    struct pj_memo *memo = &reader->memos[(uint64_t)workload_id % PJ_MEMO_SIZE];

    if (memo->workload_id != workload_id)
        *memo = (struct pj_memo){.workload_id = workload_id};
    return memo;
}

#define NAME_FIRST(column) #column ", "

struct pj_rows *pj_reader_labels(struct pj_reader *reader, int64_t workload_id)
{
    /* clang-format off */
    struct pj_rows *rows = PJ_QUERY(reader->sql,
        "SELECT " PJ_KEY_COLUMNS(NAME_FIRST) "coalesce(group_values, '{}') "
        "FROM (SELECT ? AS wanted) LEFT JOIN workloads ON id = wanted", PJ_INTEGER(workload_id));
    /* clang-format on */

    return pj_rows_next(rows) ? rows : NULL;
}

struct pj_rows *pj_reader_usage(struct pj_reader *reader, int64_t entry_id)
{
    return PJ_QUERY(
        reader->sql,
        "SELECT workload_id" PJ_AMOUNT_COLUMNS(PJ_NAMES) " FROM usage WHERE entry_id = ?",
        PJ_INTEGER(entry_id));
}

struct pj_rows *pj_reader_books(struct pj_reader *reader, int64_t entry_id)
{
    /* clang-format off */
    return PJ_QUERY(reader->sql,
        "SELECT domain, method, model_percent" PJ_BOOK_COLUMNS(PJ_NAMES) " FROM books "
        "WHERE entry_id = ?", PJ_INTEGER(entry_id));
    /* clang-format on */
}

struct pj_rows *pj_reader_spans(struct pj_reader *reader, int64_t entry_id)
{
    return PJ_QUERY(reader->sql,
                    "SELECT begin_ns, end_ns FROM metered WHERE entry_id = ? ORDER BY begin_ns",
                    PJ_INTEGER(entry_id));
}
