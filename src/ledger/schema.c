/* SPDX-License-Identifier: MIT */
#include "ledger/schema.h"

#include "schema/postings.h"

#include <assert.h>

#define APPLICATION_ID 1886014535 /* "pjLG" */

#define AS_TEXT(number) #number
#define NUMBER(macro) AS_TEXT(macro)

#define ONE(column) 1,
#define COUNT(columns) sizeof((char[]){columns(ONE)})
static_assert(COUNT(PJ_KEY_COLUMNS) == PJ_N_BUILT_IN_KEYS, "a key has no column");
static_assert(COUNT(PJ_AMOUNT_COLUMNS) == PJ_N_AMOUNTS, "an amount has no column");

/* Users' files of a version have that version's columns, and no more. */
static_assert(PJ_LEDGER_VERSION != 2 ||
                  (COUNT(PJ_KEY_COLUMNS) == 9 && COUNT(PJ_AMOUNT_COLUMNS) == 8 &&
                   COUNT(PJ_BOOK_COLUMNS) == 8 && COUNT(PJ_ENTRY_COLUMNS) == 13),
              "a new column needs a new version, with a migration: see docs/architecture.md");

#define TEXTS(column) ",\n  " #column " TEXT NOT NULL"
#define INTEGERS(column) ",\n  " #column " INTEGER NOT NULL"

/* clang-format off */
static const char tables[] =
    "PRAGMA application_id = " NUMBER(APPLICATION_ID) ";\n"
    "CREATE TABLE ledger (\n"
    "  id TEXT NOT NULL, host TEXT NOT NULL, revision INTEGER NOT NULL,\n"
    "  boot_id TEXT NOT NULL, monotonic_ns INTEGER NOT NULL, inside_host TEXT NOT NULL,\n"
    "  pruned_ns INTEGER NOT NULL, log_base TEXT NOT NULL);\n"
    "INSERT INTO ledger VALUES (lower(hex(randomblob(16))), '', 0, '', 0, '', 0, '');\n"
    "CREATE TABLE " PJ_ENTRIES_TABLE
    "CREATE TABLE " PJ_METERED_TABLE
    "CREATE TABLE books (\n"
    "  entry_id INTEGER NOT NULL, domain TEXT NOT NULL,\n"
    "  method TEXT NOT NULL, model_percent INTEGER NOT NULL" PJ_BOOK_COLUMNS(INTEGERS) ",\n"
    "  PRIMARY KEY (entry_id, domain)) WITHOUT ROWID;\n"
    "CREATE TABLE workloads (\n"
    "  id INTEGER PRIMARY KEY" PJ_KEY_COLUMNS(TEXTS) ",\n"
    "  group_values TEXT NOT NULL, last_entry_id INTEGER NOT NULL);\n"
    "CREATE INDEX workloads_by_name ON workloads (workload);\n"
    "CREATE TABLE usage (\n"
    "  entry_id INTEGER NOT NULL, workload_id INTEGER NOT NULL" PJ_AMOUNT_COLUMNS(INTEGERS) ",\n"
    "  PRIMARY KEY (entry_id, workload_id)) WITHOUT ROWID;\n";

/* The views keep to standard SQL, since other engines run their text in their own dialects. */
static const char views[] =
    "PRAGMA user_version = " NUMBER(PJ_LEDGER_VERSION) ";\n"
    "CREATE INDEX entries_by_run ON entries (run, serial);\n"

    "CREATE VIEW energy AS\n"
    "SELECT e.origin AS ledger_id, e.revision, e.host, e.inside_host, e.period, 'workload' AS line,\n"
    "  workload, kind, namespace, pod, container, controller, image, uid, group_values,\n"
    "  cpu_us, requested_us, held_uj,\n"
    "  package_uj + dram_uj + estimated_uj + rest_uj + accelerator_uj AS energy_uj,\n"
    "  package_uj, dram_uj, estimated_uj, rest_uj, accelerator_uj\n"
    "FROM entries AS e JOIN usage AS u ON u.entry_id = e.id\n"
    "  JOIN workloads AS w ON w.id = u.workload_id\n"
    "UNION ALL\n"
    "SELECT e.origin, e.revision, e.host, e.inside_host, e.period, line,\n"
    "  '', '', '', '', '', '', '', '', '{}', 0, 0, 0, uj,\n"
    "  CASE domain WHEN 'package' THEN uj ELSE 0 END, CASE domain WHEN 'dram' THEN uj ELSE 0 END,\n"
    "  CASE domain WHEN 'estimated' THEN uj ELSE 0 END, CASE domain WHEN 'rest' THEN uj ELSE 0 END,\n"
    "  CASE domain WHEN 'accelerator' THEN uj ELSE 0 END\n"
    "FROM (SELECT entry_id, domain, 'idle' AS line, idle_uj AS uj FROM books\n"
    "  UNION ALL SELECT entry_id, domain, 'other', other_uj FROM books) AS b\n"
    "  JOIN entries AS e ON e.id = b.entry_id;\n"

    "CREATE VIEW gaps AS\n"
    "SELECT covered_ns AS begin_ns, next_ns AS end_ns FROM (\n"
    "  SELECT begin_ns AS next_ns, max(end_ns) OVER (\n"
    "    ORDER BY begin_ns ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS covered_ns\n"
    "  FROM metered) AS m\n"
    "WHERE covered_ns < next_ns;\n";

/* A view or a virtual table in the place of a table could run for ever. */
static const char count_impostors[] =
    "SELECT count(*) FROM sqlite_master WHERE type != 'trigger' AND sql NOT LIKE 'CREATE TABLE %' "
    "AND lower(name) IN ('ledger', 'metered', 'books', 'workloads', 'usage', ?)";
/* clang-format on */

void pj_ledger_create_views(struct pj_sql *sql)
{
    pj_sql_script(sql, views);
}

void pj_ledger_create(struct pj_sql *sql)
{
    pj_sql_script(sql, "BEGIN IMMEDIATE");
    pj_sql_script(sql, tables);
    pj_ledger_create_views(sql);
    pj_sql_script(sql, "COMMIT");
}

int pj_ledger_version(struct pj_sql *sql, struct pj_error *error)
{
    int64_t application = pj_sql_run(sql, "PRAGMA application_id", NULL);
    int64_t version = pj_sql_run(sql, "PRAGMA user_version", NULL);
    int64_t n_tables = pj_sql_run(sql, "SELECT count(*) FROM sqlite_master", NULL);
    int64_t n_impostors =
        PJ_RUN(sql, count_impostors, PJ_TEXT(version == 1 ? "periods" : "entries"));

    int err = pj_sql_error(sql, error);
    if (err < 0)
        return err;
    if (application == 0 && version == 0 && n_tables == 0)
        return PJ_FAIL(error, -ENODATA,
                       "it is empty. The daemon fills it from its first interval on");
    if (application != APPLICATION_ID || version < 1)
        return PJ_FAIL(error, -EPROTONOSUPPORT,
                       "it is a database, but not a ledger. Name another file");
    if (version > PJ_LEDGER_VERSION)
        return PJ_FAIL(error, -EPROTONOSUPPORT,
                       "it is from a newer perfjoule (version %lld of the format; this one knows "
                       "up to %d). Upgrade perfjoule",
                       (long long)version, PJ_LEDGER_VERSION);
    if (n_impostors > 0)
        return PJ_FAIL(error, -EILSEQ, "it has a view where a ledger has a table");
    return (int)version;
}
