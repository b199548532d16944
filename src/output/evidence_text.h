/* SPDX-License-Identifier: MIT */
/* A verdict for people and for programs. The keys are in docs/reference/command.md. */
#pragma once

#include "base/json.h"
#include "output/evidence.h"

/* The evidence must have been judged, and must have some time in it. */
void pj_evidence_print(const struct pj_evidence *evidence, enum pj_hindrance verdict, FILE *stream);

/* Returns NULL without memory. */
json_t *pj_evidence_json(const struct pj_evidence *evidence, enum pj_hindrance verdict);
