/* SPDX-License-Identifier: MIT */
/* Adds to one ledger what another has and it lacks. It takes nothing away. */
#pragma once

#include "ledger/reader.h"

struct pj_merge {
    size_t n_copied;     /* entries that were new, or later than the copy that was there */
    size_t n_conflicts;  /* entries that were left as they were, since neither is the later */
    int64_t conflict_ns; /* the beginning of the first of those */
};

/* `to` is a ledger of the current version, inside a transaction. `before` reads what it held when
 * that began. Returns 0, or -errno with a text. */
int pj_merge(struct pj_merge *merge, struct pj_reader *from, struct pj_reader *before,
             struct pj_sql *to, struct pj_error *error);
