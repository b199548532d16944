/* SPDX-License-Identifier: MIT */
/* A file that a bill is made from, other than a ledger: its text, and a digest to cite it by. */
#pragma once

#include "base/log.h"

#define PJ_SHA256_SIZE 65

/* Reads the whole file, which may be a pipe. The text is to be freed. `sha256` gets what sha256sum
 * prints for the file. Returns 0, or -errno with a text: -EIO if the file cannot be read. */
int pj_source_load(const char *path, char **text, char sha256[PJ_SHA256_SIZE],
                   struct pj_error *error);
