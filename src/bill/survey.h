/* SPDX-License-Identifier: MIT */
/* A first look at one file: which entries it has in the range, and what it says of its hosts. */
#pragma once

#include "bill/copies.h"
#include "bill/statement.h"
#include "ledger/reader.h"

/* Adds to `copies`, and to the statement's coverage and warnings. Returns 0, or -errno with a
 * text. */
int pj_survey_file(struct pj_reader *reader, size_t file, struct pj_copies *copies,
                   struct pj_statement *statement, struct pj_error *error);
