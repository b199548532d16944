/* SPDX-License-Identifier: MIT */
/* The ledger's tables and views. They are a public format, which docs/reference/ledger.md
 * describes. */
#pragma once

#include "base/sql.h"

#define PJ_LEDGER_VERSION 2

/* The start of 2020. A clock that says less has not been set since the machine was turned on, and
 * once it is, the entries from that time get their true dates. */
#define PJ_CLOCK_UNSET_BEFORE_NS INT64_C(1577836800000000000)

/* Every statement takes its columns from these lists. A new column also needs a new version, whose
 * migration adds it. The assertions in schema.c keep each list as long as what it stands for. */
/* clang-format off */
#define PJ_KEY_COLUMNS(X) /* as enum pj_key */                                                     \
    X(workload) X(kind) X(namespace) X(pod) X(container) X(controller) X(image) X(uid) X(job)
#define PJ_AMOUNT_COLUMNS(X) /* as struct pj_amounts */                                            \
    X(cpu_us) X(requested_us)                                                                      \
    X(package_uj) X(dram_uj) X(estimated_uj) X(rest_uj) X(accelerator_uj)                          \
    X(held_uj)
#define PJ_BOOK_COLUMNS(X)                                                                         \
    X(measured_uj) X(idle_uj) X(other_uj) X(floorless_uj) X(metered_ns)                            \
    X(given_uj) X(learned_uj) X(assumed_uj)
#define PJ_ENTRY_COLUMNS(X)                                                                        \
    X(origin) X(serial) X(revision) X(run) X(host) X(inside_host) X(cpus) X(period) X(seconds)     \
    X(begin_ns) X(end_ns) X(stepped_from_ns) X(trail)
/* clang-format on */

/* For those lists. Each item begins with its comma. */
#define PJ_NAMES(column) ", " #column
#define PJ_MARKS(column) ", ?"
#define PJ_INCREASES(column) ", " #column " = " #column " + excluded." #column

/* Returns the version. Or, with a text: -ENODATA for an empty database, -EPROTONOSUPPORT for a file
 * that is newer or is not a ledger, or an error of pj_sql_error(). */
int pj_ledger_version(struct pj_sql *sql, struct pj_error *error);

/* Makes an empty database a ledger. */
void pj_ledger_create(struct pj_sql *sql);

/* What version1.c needs to bring a ledger to this version. */
#define PJ_ENTRIES_TABLE                                                                           \
    "entries (\n"                                                                                  \
    "  id INTEGER PRIMARY KEY, origin TEXT NOT NULL, serial INTEGER NOT NULL,\n"                   \
    "  revision INTEGER NOT NULL, run TEXT NOT NULL, host TEXT NOT NULL,\n"                        \
    "  inside_host TEXT NOT NULL, cpus INTEGER NOT NULL, period INTEGER NOT NULL,\n"               \
    "  seconds INTEGER NOT NULL, begin_ns INTEGER NOT NULL, end_ns INTEGER NOT NULL,\n"            \
    "  stepped_from_ns INTEGER NOT NULL, trail TEXT NOT NULL);\n"
#define PJ_METERED_TABLE                                                                           \
    "metered (\n"                                                                                  \
    "  entry_id INTEGER NOT NULL, begin_ns INTEGER NOT NULL, end_ns INTEGER NOT NULL,\n"           \
    "  PRIMARY KEY (entry_id, begin_ns)) WITHOUT ROWID;\n"
void pj_ledger_create_views(struct pj_sql *sql);
