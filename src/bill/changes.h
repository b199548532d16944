/* SPDX-License-Identifier: MIT */
/* Says what a statement was made from that an earlier one was not, and the other way round. */
#pragma once

#include "base/json.h"
#include "bill/statement.h"

/* Adds to `earlier.changes`, whose range must be set. `is_wider` means that the earlier statement
 * has all tenants, and this one has only some. Returns 0 or -ENOMEM. */
int pj_find_changes(struct pj_statement *statement, const json_t *earlier, bool is_wider);
