/* SPDX-License-Identifier: MIT */
/* --wait: a ledger is an interval or more behind, so a job that has just ended is not yet in it. */
#pragma once

#include "bill/terms.h"

/* Returns once every ledger has been metered up to this moment, or to the end of the range if that
 * is earlier. Returns 0, or -ETIMEDOUT with a text. */
int pj_wait_for_ledgers(const struct pj_strings *paths, const struct pj_terms *terms,
                        struct pj_error *error);
