/* SPDX-License-Identifier: MIT */
/* The ledger's tables and views. They are a public format, which docs/ledger.md describes. */
#pragma once

#include "ledger/sql.h"

/* In the orders of enum pj_key, and of pj_billed_domains. */
#define PJ_KEY_COLUMNS "workload, kind, namespace, pod, container, controller, image, uid"
#define PJ_ENERGY_COLUMNS "package_uj, dram_uj, estimated_uj, rest_uj, accelerator_uj"

/* Returns 0, -ENODATA for an empty database, or with a text an error of pj_sql_error() or
 * -EPROTONOSUPPORT, for a file that is newer or is not a ledger. */
int pj_ledger_check_version(struct pj_sql *sql, struct pj_error *error);

/* Makes an empty database a ledger. */
void pj_ledger_create(struct pj_sql *sql);
