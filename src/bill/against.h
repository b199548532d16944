/* SPDX-License-Identifier: MIT */
/* --against: sets the rows of an earlier statement beside those of this one. */
#pragma once

#include "bill/statement.h"

/* The statement must be finished. A row that only the earlier one has is added, with zeros. Returns
 * 0, or -errno with a text. */
int pj_set_against(struct pj_statement *statement, const char *path, struct pj_error *error);
