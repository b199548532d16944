/* SPDX-License-Identifier: MIT */
/* Lists how a statement's hosts, terms and files differ from those of an earlier statement. */
#pragma once

#include "base/json.h"
#include "bill/statement.h"

/* Adds to `earlier.changes`, whose range must be set. `is_wider` means that the earlier statement
 * has all tenants, and this one has only some. Returns 0 or -ENOMEM. */
int pj_find_changes(struct pj_statement *statement, const json_t *earlier, bool is_wider);
