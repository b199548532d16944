/* SPDX-License-Identifier: MIT */
#include "ledger/schema.h"

#define APPLICATION_ID 1886014535 /* "pjLG" */
#define VERSION 1

#define AS_TEXT(number) #number
#define NUMBER(macro) AS_TEXT(macro)

/* The views keep to standard SQL, since other engines run their text in their own dialects. */
/* clang-format off */
static const char schema[] =
    "BEGIN IMMEDIATE;\n"
    "PRAGMA application_id = " NUMBER(APPLICATION_ID) ";\n"
    "PRAGMA user_version = " NUMBER(VERSION) ";\n"
    "CREATE TABLE ledger (\n"
    "  id TEXT NOT NULL, host TEXT NOT NULL, revision INTEGER NOT NULL,\n"
    "  boot_id TEXT NOT NULL, monotonic_ns INTEGER NOT NULL, inside_host TEXT NOT NULL);\n"
    "INSERT INTO ledger VALUES (lower(hex(randomblob(16))), '', 0, '', 0, '');\n"
    "CREATE TABLE metered (begin_ns INTEGER NOT NULL, end_ns INTEGER NOT NULL);\n"
    "CREATE INDEX metered_by_end ON metered (end_ns);\n"
    "CREATE TABLE periods (\n"
    "  period INTEGER PRIMARY KEY, seconds INTEGER NOT NULL, metered_ns INTEGER NOT NULL,\n"
    "  first_second INTEGER NOT NULL, last_second INTEGER NOT NULL, inside_host TEXT NOT NULL);\n"
    "CREATE TABLE books (\n"
    "  period INTEGER NOT NULL, domain TEXT NOT NULL, measured_uj INTEGER NOT NULL,\n"
    "  idle_uj INTEGER NOT NULL, other_uj INTEGER NOT NULL, floorless_uj INTEGER NOT NULL,\n"
    "  method TEXT NOT NULL, model_percent INTEGER NOT NULL,\n"
    "  PRIMARY KEY (period, domain)) WITHOUT ROWID;\n"
    "CREATE TABLE workloads (\n"
    "  id INTEGER PRIMARY KEY, workload TEXT NOT NULL, kind TEXT NOT NULL,\n"
    "  namespace TEXT NOT NULL, pod TEXT NOT NULL, container TEXT NOT NULL,\n"
    "  controller TEXT NOT NULL, image TEXT NOT NULL, uid TEXT NOT NULL,\n"
    "  group_values TEXT NOT NULL, last_period INTEGER NOT NULL);\n"
    "CREATE INDEX workloads_by_name ON workloads (workload);\n"
    "CREATE TABLE usage (\n"
    "  period INTEGER NOT NULL, workload_id INTEGER NOT NULL,\n"
    "  cpu_us INTEGER NOT NULL, requested_us INTEGER NOT NULL,\n"
    "  package_uj INTEGER NOT NULL, dram_uj INTEGER NOT NULL, estimated_uj INTEGER NOT NULL,\n"
    "  rest_uj INTEGER NOT NULL, accelerator_uj INTEGER NOT NULL, held_uj INTEGER NOT NULL,\n"
    "  PRIMARY KEY (period, workload_id)) WITHOUT ROWID;\n"

    "CREATE VIEW energy AS\n"
    "SELECT l.id AS ledger_id, l.revision, l.host, p.inside_host, period, 'workload' AS line,\n"
    "  " PJ_KEY_COLUMNS ", group_values,\n"
    "  cpu_us, requested_us, held_uj,\n"
    "  package_uj + dram_uj + estimated_uj + rest_uj + accelerator_uj AS energy_uj,\n"
    "  " PJ_ENERGY_COLUMNS "\n"
    "FROM usage AS u JOIN workloads AS w ON w.id = u.workload_id\n"
    "  JOIN periods AS p USING (period) CROSS JOIN ledger AS l\n"
    "UNION ALL\n"
    "SELECT l.id, l.revision, l.host, p.inside_host, period, line,\n"
    "  '', '', '', '', '', '', '', '', '{}', 0, 0, 0, uj,\n"
    "  CASE domain WHEN 'package' THEN uj ELSE 0 END, CASE domain WHEN 'dram' THEN uj ELSE 0 END,\n"
    "  CASE domain WHEN 'estimated' THEN uj ELSE 0 END, CASE domain WHEN 'rest' THEN uj ELSE 0 END,\n"
    "  CASE domain WHEN 'accelerator' THEN uj ELSE 0 END\n"
    "FROM (SELECT period, domain, 'idle' AS line, idle_uj AS uj FROM books\n"
    "  UNION ALL SELECT period, domain, 'other', other_uj FROM books) AS b\n"
    "  JOIN periods AS p USING (period) CROSS JOIN ledger AS l;\n"

    "CREATE VIEW gaps AS\n"
    "SELECT covered_ns AS begin_ns, next_ns AS end_ns FROM (\n"
    "  SELECT begin_ns AS next_ns, max(end_ns) OVER (\n"
    "    ORDER BY begin_ns ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS covered_ns\n"
    "  FROM metered) AS m\n"
    "WHERE covered_ns < next_ns;\n"
    "COMMIT;";
/* clang-format on */

void pj_ledger_create(struct pj_sql *sql)
{
    pj_sql_script(sql, schema);
}

int pj_ledger_check_version(struct pj_sql *sql, struct pj_error *error)
{
    int64_t application = pj_sql_run(sql, "PRAGMA application_id", NULL);
    int64_t version = pj_sql_run(sql, "PRAGMA user_version", NULL);
    int64_t n_tables = pj_sql_run(sql, "SELECT count(*) FROM sqlite_master", NULL);

    int err = pj_sql_error(sql, error);
    if (err < 0)
        return err;
    if (application == 0 && version == 0 && n_tables == 0)
        return PJ_FAIL(error, -ENODATA,
                       "it is empty. collectd fills it from its first interval on");
    if (application != APPLICATION_ID || version < 1)
        return PJ_FAIL(error, -EPROTONOSUPPORT,
                       "it is a database, but not a ledger. Name another file");
    if (version > VERSION)
        return PJ_FAIL(error, -EPROTONOSUPPORT,
                       "it is from a newer perfjoule (version %lld of the format; this one knows "
                       "up to %d). Upgrade perfjoule",
                       (long long)version, VERSION);
    return 0;
}
