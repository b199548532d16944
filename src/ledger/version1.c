/* SPDX-License-Identifier: MIT */
#include "ledger/version1.h"

#include "base/text.h"
#include "ledger/schema.h"

#define JOB "CASE kind WHEN 'job' THEN substr(workload, length('job_') + 1) ELSE '' END"
#define METERED_NS(period)                                                                         \
    "coalesce((SELECT metered_ns FROM main.periods AS p WHERE p.period = " period "), 0)"

/* A period's start becomes its entry's id, so `usage`, which is nearly all of the file, stays as it
 * is. The ledger's id becomes the origin.
 *
 * The trail lists the metered stretches that touch the period, as "BEGIN-END" with a space after
 * each, in the order in which they were written, whatever the clock did. Every start of the daemon
 * began a stretch at some nanosecond of its own, so they tell a clone from its original. Pruning
 * cut the oldest stretch at a whole second; "<" marks such a beginning. entry.c compares them. */
/* clang-format off */
static const char derive_entries[] =
    "CREATE TEMP TABLE stretches (period INTEGER, place INTEGER, begin_ns INTEGER, end_ns INTEGER,\n"
    "  PRIMARY KEY (period, place)) WITHOUT ROWID;\n"
    "INSERT OR IGNORE INTO stretches SELECT period, m.rowid, begin_ns, end_ns\n"
    "FROM main.metered AS m CROSS JOIN main.periods\n"
    "WHERE period > begin_ns / 1000000000 - (SELECT min(max(seconds), 3600) FROM main.periods)\n"
    "  AND period <= end_ns / 1000000000\n"
    "  AND max(begin_ns, first_second * 1000000000) < min(end_ns, last_second * 1000000000);\n"

    "CREATE TEMP TABLE " PJ_METERED_TABLE
    "INSERT OR IGNORE INTO temp.metered\n"
    "SELECT period, max(begin_ns, first_second * 1000000000), min(end_ns, last_second * 1000000000)\n"
    "FROM stretches JOIN main.periods USING (period) ORDER BY period, end_ns DESC;\n"

    "CREATE TEMP TABLE " PJ_ENTRIES_TABLE
    "INSERT INTO temp.entries (id" PJ_ENTRY_COLUMNS(PJ_NAMES) ")\n"
    "SELECT period, l.id, period, l.revision, '', l.host, p.inside_host, 0, period, seconds,\n"
    "  first_second * 1000000000, last_second * 1000000000, 0, coalesce((\n"
    "    SELECT group_concat(CASE begin_ns WHEN cut_ns THEN '<' ELSE '' END\n"
    "      || begin_ns || '-' || end_ns || ' ', '')\n"
    "    FROM stretches AS s WHERE s.period = p.period), '')\n"
    "FROM (SELECT * FROM main.ledger LIMIT 1) AS l\n"
    "  CROSS JOIN (SELECT min(begin_ns) / 1000000000 * 1000000000 AS cut_ns FROM main.metered)\n"
    "  CROSS JOIN main.periods AS p;\n";

static const char present_tables[] =
    "CREATE TEMP VIEW ledger AS SELECT *, 0 AS pruned_ns FROM main.ledger;\n"
    "CREATE TEMP VIEW usage AS SELECT period AS entry_id, * FROM main.usage;\n"
    "CREATE TEMP VIEW workloads AS SELECT *, " JOB " AS job FROM main.workloads;\n"
    "CREATE TEMP VIEW books AS SELECT period AS entry_id, *, " METERED_NS("b.period") " AS metered_ns,\n"
    "  0 AS given_uj, 0 AS learned_uj, 0 AS assumed_uj FROM main.books AS b;\n";

/* Version 1 could lose track of a workload's latest period while the clock was wrong, and then even
 * delete its row. Its joules must not go to whichever workload gets that row next. */
static const char mend_workloads[] =
    "CREATE TEMP TABLE later (id INTEGER PRIMARY KEY, period);\n"
    "INSERT OR REPLACE INTO later SELECT workload_id, period\n"
    "FROM usage LEFT JOIN workloads ON id = workload_id\n"
    "WHERE id IS NULL OR period > last_period ORDER BY period;\n"
    "INSERT OR IGNORE INTO workloads SELECT id, '', '', '', '', '', '', '', '', '{}', 0 FROM later;\n"
    "UPDATE workloads SET last_period = (SELECT period FROM later WHERE later.id = workloads.id)\n"
    "WHERE id IN (SELECT id FROM later);\n"
    "DROP TABLE later;\n";

static const char move_entries[] =
    "DROP VIEW IF EXISTS energy;\n"
    "DROP VIEW IF EXISTS gaps;\n"
    "DROP TABLE main.metered;\n"
    "CREATE TABLE main." PJ_METERED_TABLE
    "INSERT INTO main.metered SELECT * FROM temp.metered;\n"
    "CREATE TABLE main." PJ_ENTRIES_TABLE
    "INSERT INTO main.entries SELECT * FROM temp.entries;\n"
    "DROP TABLE temp.metered;\n"
    "DROP TABLE temp.entries;\n"
    "DROP TABLE temp.stretches;\n";

/* Without writable_schema, a user's own view of `energy` would make the renaming fail. */
static const char alter_tables[] =
    "PRAGMA writable_schema = ON;\n"
    "ALTER TABLE usage RENAME COLUMN period TO entry_id;\n"
    "ALTER TABLE books RENAME COLUMN period TO entry_id;\n"
    "ALTER TABLE workloads RENAME COLUMN last_period TO last_entry_id;\n"
    "PRAGMA writable_schema = OFF;\n"
    "ALTER TABLE ledger ADD COLUMN pruned_ns INTEGER NOT NULL DEFAULT 0;\n"
    "ALTER TABLE ledger ADD COLUMN log_base TEXT NOT NULL DEFAULT '';\n"
    "ALTER TABLE books ADD COLUMN metered_ns INTEGER NOT NULL DEFAULT 0;\n"
    "ALTER TABLE books ADD COLUMN given_uj INTEGER NOT NULL DEFAULT 0;\n"
    "ALTER TABLE books ADD COLUMN learned_uj INTEGER NOT NULL DEFAULT 0;\n"
    "ALTER TABLE books ADD COLUMN assumed_uj INTEGER NOT NULL DEFAULT 0;\n"
    "ALTER TABLE workloads ADD COLUMN job TEXT NOT NULL DEFAULT '';\n"
    "UPDATE books SET metered_ns = " METERED_NS("entry_id") ";\n"
    "UPDATE workloads SET job = " JOB " WHERE kind = 'job';\n"
    "DROP TABLE periods;\n";
/* clang-format on */

/* In a real ledger, what is derived is no more than a few times the size of the file. */
static void derive(struct pj_sql *sql)
{
    int64_t n_pages = pj_sql_run(sql, "PRAGMA main.page_count", NULL);
    char limit[64];

    pj_format(limit, sizeof limit, "PRAGMA temp.max_page_count = %lld",
              (long long)n_pages * 16 + 100);
    pj_sql_script(sql, limit);
    pj_sql_script(sql, derive_entries);
}

void pj_version1_present(struct pj_sql *sql)
{
    derive(sql);
    pj_sql_script(sql, present_tables);
}

void pj_version1_migrate(struct pj_sql *sql)
{
    derive(sql);
    pj_sql_script(sql, mend_workloads);
    pj_sql_script(sql, move_entries);
    pj_sql_script(sql, alter_tables);
    pj_ledger_create_views(sql);
}
