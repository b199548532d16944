/* SPDX-License-Identifier: MIT */
/* Bills the chosen entries of one file, each for the part of its time that belongs in the bill. */
#pragma once

#include "bill/copies.h"
#include "bill/statement.h"
#include "ledger/reader.h"

/* Adds the name of every group in the entries to `groups`. Returns 0, or -errno with a text.
 * -ERANGE means that the terms do not fit an entry, which is no fault of the file. */
int pj_entries_bill(struct pj_reader *reader, const struct pj_copies *copies,
                    struct pj_statement *statement, struct pj_strings *groups,
                    struct pj_error *error);
