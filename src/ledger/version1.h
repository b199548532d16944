/* SPDX-License-Identifier: MIT */
/* Version 1 of the ledger has periods where version 2 has entries. Reading and migrating derive the
 * entries by the same statements, so an old copy and its migrated ledger hold the same ones. */
#pragma once

#include "base/sql.h"

/* Makes the file look like version 2 to this connection, without writing to it. */
void pj_version1_present(struct pj_sql *sql);

/* Makes it version 2. Call it inside a transaction. */
void pj_version1_migrate(struct pj_sql *sql);
