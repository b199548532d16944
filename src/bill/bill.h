/* SPDX-License-Identifier: MIT */
/* Makes a statement: gathers the ledgers, checks the terms against them, and finishes the lines. */
#pragma once

#include "bill/statement.h"

/* The statement must be open. `names` are as for pj_fleet_bill(). Returns 0, or -errno with a text.
 * -ENOKEY means that a flag names a key that nothing has. */
int pj_bill(char *const *names, struct pj_statement *statement, const struct pj_log *log,
            struct pj_error *error);
