/* SPDX-License-Identifier: MIT */
/* --share: moves some lines' cost and carbon to the other workloads. Joules stay where they are. */
#pragma once

#include "bill/lines.h"
#include "bill/terms.h"

/* The lines must be divided by the keys of --share. Their sums do not change. Returns 0, or -EINVAL
 * with a text. */
int pj_share_out(struct pj_lines *lines, const struct pj_terms *terms, struct pj_warnings *warnings,
                 struct pj_error *error);
