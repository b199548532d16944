/* SPDX-License-Identifier: MIT */
#include "base/sql.h"

#include "base/array.h"
#include "base/clock.h"
#include "pj_config.h"

#ifdef HAVE_SQLITE

#include <limits.h>
#include <sqlite3.h>
#include <string.h>

#define BUSY_TIMEOUT_MS 2000
#define MAX_VALUE_BYTES (8 << 20)
#define STEPS_BETWEEN_CHECKS 100
#define URI_SIZE (3 * PATH_MAX + 64)

struct pj_rows {
    struct pj_sql *sql;
    const char *text;
    sqlite3_stmt *statement;
};

struct pj_sql {
    sqlite3 *db;
    uint64_t deadline_ns;
    int err;
    struct pj_error error;
    struct pj_rows prepared[48];
};

int pj_sql_check_build(struct pj_error *error)
{
    return 0;
}

static bool succeeds(struct pj_sql *sql, int status)
{
    static const int errors[] = {
        [SQLITE_ERROR] = -EILSEQ,      [SQLITE_BUSY] = -EBUSY,    [SQLITE_NOMEM] = -ENOMEM,
        [SQLITE_CORRUPT] = -EILSEQ,    [SQLITE_NOTADB] = -EILSEQ, [SQLITE_TOOBIG] = -EILSEQ,
        [SQLITE_CONSTRAINT] = -EILSEQ,
    };

    if (sql->err == 0 && status != SQLITE_OK && status != SQLITE_ROW && status != SQLITE_DONE) {
        bool is_of_system = status == SQLITE_CANTOPEN || status == SQLITE_IOERR;
        int cause = is_of_system ? sqlite3_system_errno(sql->db) : 0;
        bool is_listed = (size_t)status < PJ_LENGTH(errors) && errors[status] != 0;

        sql->err = is_listed ? errors[status] : -EIO;
        pj_error_set(&sql->error, "%.200s", cause ? pj_strerror(-cause) : sqlite3_errmsg(sql->db));
    }
    return sql->err == 0;
}

/* A relative path begins with "./", so that ":memory:" is a file like any other. */
static void make_uri(const char *path, const char *parameters, char uri[URI_SIZE])
{
    char *end = stpcpy(uri, *path == '/' ? "file://" : "file:./");

    for (size_t i = 0; path[i] && i < PATH_MAX; i++) {
        if (strchr("%?#", path[i]))
            end += snprintf(end, sizeof "%XX", "%%%02X", path[i]);
        else
            *end++ = path[i];
    }
    stpcpy(end, parameters);
}

struct pj_sql *pj_sql_open(const char *path, enum pj_sql_mode mode)
{
    static const char *const parameters[] = {
        [PJ_SQL_WRITE] = "?mode=rw",
        [PJ_SQL_READ] = "?mode=ro",
        [PJ_SQL_READ_UNLOCKED] = "?mode=ro&vfs=unix-none",
        [PJ_SQL_READ_ALONE] = "?mode=ro&immutable=1",
    };
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX;
    struct pj_sql *sql = calloc(1, sizeof *sql);
    char uri[URI_SIZE];

    make_uri(path, parameters[mode], uri);
    if (!sql || !succeeds(sql, sqlite3_open_v2(uri, &sql->db, flags, NULL)))
        return sql;

    sqlite3_busy_timeout(sql->db, BUSY_TIMEOUT_MS);
    sqlite3_db_config(sql->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);

    /* The file may be anybody's, so it gets to run no code of its own, and no huge values. */
    sqlite3_db_config(sql->db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_limit(sql->db, SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES);

    /* There may be no directory that we can write to. */
    pj_sql_script(sql, "PRAGMA temp_store = MEMORY");

    /* In this mode SQLite indexes the log in memory, and needs no "-shm" file. */
    if (mode == PJ_SQL_READ_UNLOCKED)
        pj_sql_script(sql, "PRAGMA locking_mode = EXCLUSIVE");
    return sql;
}

#if SQLITE_VERSION_NUMBER >= 3036000
static int is_overdue(void *sql)
{
    return pj_now_ns() > ((struct pj_sql *)sql)->deadline_ns;
}

static void load_copy(struct pj_sql *sql, void *bytes, sqlite3_int64 size)
{
    sqlite3_db_config(sql->db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(sql->db, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(sql->db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_limit(sql->db, SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES);
    sqlite3_progress_handler(sql->db, STEPS_BETWEEN_CHECKS, is_overdue, sql);
    succeeds(sql,
             sqlite3_deserialize(sql->db, "main", bytes, size, size, SQLITE_DESERIALIZE_READONLY));
    pj_sql_script(sql, "PRAGMA cell_size_check = ON; PRAGMA automatic_index = OFF");
}
#else
static void load_copy(struct pj_sql *sql, void *bytes, sqlite3_int64 size)
{
    sql->err = PJ_FAIL(&sql->error, -ENOSYS, "this needs SQLite 3.36");
}
#endif

struct pj_sql *pj_sql_open_copy(void *bytes, size_t size, uint64_t patience_ns)
{
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
    struct pj_sql *sql = calloc(1, sizeof *sql);

    if (sql && succeeds(sql, sqlite3_open_v2(":memory:", &sql->db, flags, NULL))) {
        sql->deadline_ns = pj_now_ns() + patience_ns;
        load_copy(sql, bytes, (sqlite3_int64)size);
    }
    return sql;
}

void pj_sql_close(struct pj_sql *sql)
{
    if (!sql)
        return;
    for (size_t i = 0; i < PJ_LENGTH(sql->prepared); i++)
        sqlite3_finalize(sql->prepared[i].statement);
    sqlite3_close(sql->db);
    free(sql);
}

void pj_sql_script(struct pj_sql *sql, const char *script)
{
    for (size_t i = 0; i < PJ_LENGTH(sql->prepared); i++)
        sqlite3_reset(sql->prepared[i].statement);
    if (sql->err == 0)
        succeeds(sql, sqlite3_exec(sql->db, script, NULL, NULL, NULL));
}

struct pj_rows *pj_sql_query(struct pj_sql *sql, const char *text,
                             const struct pj_sql_value *values)
{
    struct pj_rows *rows = sql->prepared;

    while (rows->text && rows->text != text && rows + 1 < sql->prepared + PJ_LENGTH(sql->prepared))
        rows++;
    if (rows->text != text && sql->err == 0) {
        sqlite3_finalize(rows->statement);
        *rows = (struct pj_rows){sql, text, NULL};
        succeeds(sql, sqlite3_prepare_v2(sql->db, text, -1, &rows->statement, NULL));
    }
    if (sql->err < 0)
        return NULL;

    sqlite3_reset(rows->statement);
    for (int i = 0, count = sqlite3_bind_parameter_count(rows->statement); i < count; i++)
        succeeds(sql,
                 values[i].text
                     ? sqlite3_bind_text(rows->statement, i + 1, values[i].text, -1, SQLITE_STATIC)
                     : sqlite3_bind_int64(rows->statement, i + 1, values[i].integer));
    return rows;
}

bool pj_rows_next(struct pj_rows *rows)
{
    if (!rows || rows->sql->err < 0)
        return false;

    int status = sqlite3_step(rows->statement);
    return succeeds(rows->sql, status) && status == SQLITE_ROW;
}

int64_t pj_rows_integer(struct pj_rows *rows, int column)
{
    return sqlite3_column_int64(rows->statement, column);
}

const char *pj_rows_text(struct pj_rows *rows, int column)
{
    return (const char *)sqlite3_column_text(rows->statement, column) ?: "";
}

size_t pj_rows_values(struct pj_rows *rows, struct pj_sql_value values[PJ_MAX_COLUMNS])
{
    int count = sqlite3_column_count(rows->statement);

    for (int i = 0; i < count; i++) {
        if (sqlite3_column_type(rows->statement, i) == SQLITE_INTEGER)
            values[i] = PJ_INTEGER(pj_rows_integer(rows, i));
        else
            values[i] = PJ_TEXT(pj_rows_text(rows, i));
    }
    return (size_t)count;
}

int64_t pj_sql_run(struct pj_sql *sql, const char *text, const struct pj_sql_value *values)
{
    struct pj_rows *rows = pj_sql_query(sql, text, values);
    int64_t number = pj_rows_next(rows) ? pj_rows_integer(rows, 0) : 0;

    if (rows)
        sqlite3_reset(rows->statement);
    return number;
}

int pj_sql_error(const struct pj_sql *sql, struct pj_error *error)
{
    if (sql->err < 0)
        *error = sql->error;
    return sql->err;
}

#else

/* Callers check the build first, so the rest is never reached. */
int pj_sql_check_build(struct pj_error *error)
{
    return PJ_FAIL(error, -ENOSYS,
                   "this perfjoule was built without SQLite. Install libsqlite3-dev (Debian) or "
                   "sqlite-devel (Fedora), and build it again");
}

/* clang-format off */
struct pj_sql *pj_sql_open(const char *path, enum pj_sql_mode mode) { return NULL; }
struct pj_sql *pj_sql_open_copy(void *bytes, size_t size, uint64_t patience_ns) { return NULL; }
void pj_sql_close(struct pj_sql *sql) {}
void pj_sql_script(struct pj_sql *sql, const char *script) {}
struct pj_rows *pj_sql_query(struct pj_sql *sql, const char *text, const struct pj_sql_value *values) { return NULL; }
bool pj_rows_next(struct pj_rows *rows) { return false; }
int64_t pj_rows_integer(struct pj_rows *rows, int column) { return 0; }
const char *pj_rows_text(struct pj_rows *rows, int column) { return ""; }
size_t pj_rows_values(struct pj_rows *rows, struct pj_sql_value values[PJ_MAX_COLUMNS]) { return 0; }
int64_t pj_sql_run(struct pj_sql *sql, const char *text, const struct pj_sql_value *values) { return 0; }
int pj_sql_error(const struct pj_sql *sql, struct pj_error *error) { return pj_sql_check_build(error); }
/* clang-format on */

#endif
