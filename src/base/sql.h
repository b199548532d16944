/* SPDX-License-Identifier: MIT */
/* The little of SQLite that we need. After an error every call does nothing, and the first error is
 * kept, so that a caller checks once for a whole transaction. */
#pragma once

#include "base/cleanup.h"
#include "base/log.h"

struct pj_sql;
struct pj_rows;

struct pj_sql_value {
    int64_t integer;
    const char *text; /* NULL for an integer */
};

#define PJ_INTEGER(value) ((struct pj_sql_value){.integer = (int64_t)(value)})
#define PJ_TEXT(value) ((struct pj_sql_value){.text = (value)})

/* Returns 0, or -ENOSYS in a build without SQLite. */
int pj_sql_check_build(struct pj_error *error);

enum pj_sql_mode {
    PJ_SQL_WRITE,
    PJ_SQL_READ,
    PJ_SQL_READ_UNLOCKED, /* with its write-ahead log, where nobody can be writing */
    PJ_SQL_READ_ALONE,    /* without locks and without that log */
};

/* The file must exist. Returns NULL without memory; any other failure is the first error. Closing
 * leaves the file and its write-ahead log as they are. */
struct pj_sql *pj_sql_open(const char *path, enum pj_sql_mode mode);

/* For the bytes of anybody's database, which must outlive it. It has no views, and queries fail
 * once `patience_ns` have passed. Before SQLite 3.36, all queries fail. */
struct pj_sql *pj_sql_open_copy(void *bytes, size_t size, uint64_t patience_ns);
void pj_sql_close(struct pj_sql *sql);
PJ_DEFINE_CLEANUP(struct pj_sql *, pj_sql_close)

/* Runs statements that have no parameters, and ends all queries first. */
void pj_sql_script(struct pj_sql *sql, const char *script);

/* `text` must be static, since it is prepared once. The values must last while rows are read. */
struct pj_rows *pj_sql_query(struct pj_sql *sql, const char *text,
                             const struct pj_sql_value *values);
#define PJ_QUERY(sql, text, ...) pj_sql_query(sql, text, (const struct pj_sql_value[]){__VA_ARGS__})

bool pj_rows_next(struct pj_rows *rows);
int64_t pj_rows_integer(struct pj_rows *rows, int column);
const char *pj_rows_text(struct pj_rows *rows, int column); /* "" for NULL */

/* Lists all of the row's values, which last until the next row. Returns their number. */
#define PJ_MAX_COLUMNS 24
size_t pj_rows_values(struct pj_rows *rows, struct pj_sql_value values[PJ_MAX_COLUMNS]);

/* As pj_sql_query(), for a statement that gives one number or no row. Returns the number, or 0. */
int64_t pj_sql_run(struct pj_sql *sql, const char *text, const struct pj_sql_value *values);
#define PJ_RUN(sql, text, ...) pj_sql_run(sql, text, (const struct pj_sql_value[]){__VA_ARGS__})

/* Returns 0; or with a text -EILSEQ for a damaged file, -ENOMEM, -EBUSY or -EIO. */
int pj_sql_error(const struct pj_sql *sql, struct pj_error *error);
