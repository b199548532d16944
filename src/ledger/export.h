/* SPDX-License-Identifier: MIT */
/* Merges a ledger into DIRECTORY/HOST-ID.db. That file is replaced in one step, so a fleet can
 * share the directory, and a bill can read it at any time. */
#pragma once

#include "ledger/merge.h"

#include <limits.h>

struct pj_export {
    char path[PATH_MAX];
    struct pj_merge merge;
};

/* Returns 0, or -errno with a text. After an error the directory holds what it did before. */
int pj_export(struct pj_export *export, const char *ledger, const char *directory,
              struct pj_error *error);
