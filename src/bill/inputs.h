/* SPDX-License-Identifier: MIT */
/* What a statement was made from. It has no path and no clock, so that the same ledgers and terms
 * give the same bytes on any machine. */
#pragma once

#include "base/json.h"
#include "bill/statement.h"

/* Returns the JSON statement's `inputs`, or NULL without memory. */
json_t *pj_statement_inputs(const struct pj_statement *statement);

/* Returns the conditions of --only as a sorted array of texts, or NULL without memory. */
json_t *pj_only_as_json(const struct pj_terms *terms);
