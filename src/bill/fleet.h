/* SPDX-License-Identifier: MIT */
/* Gathers any number of ledger files into a statement. Some of them may be copies of others. */
#pragma once

#include "bill/statement.h"

/* `names` is a NULL-terminated list of files and directories, whose order does not matter. The name
 * of every group in them is added to `groups`. Each file that cannot be billed is logged. Returns
 * 0, or -errno with a text. */
int pj_fleet_bill(char *const *names, struct pj_statement *statement, struct pj_strings *groups,
                  const struct pj_log *log, struct pj_error *error);
