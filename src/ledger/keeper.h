/* SPDX-License-Identifier: MIT */
/* Hands the journal's postings to a worker that writes the ledger. While the disk is away they wait
 * in the journal, and no sweep waits for them. */
#pragma once

#include "accounting/journal.h"

struct pj_ledger;

/* The options, the log and the journal must outlive it. Returns NULL without memory. */
struct pj_ledger *pj_ledger_new(const struct pj_options *options, const struct pj_log *log,
                                struct pj_journal *journal);

/* Before and after the accounting of each sweep. `inside_host` is empty unless this is a virtual
 * machine that gets its joules from a host. */
void pj_ledger_begin_sweep(struct pj_ledger *ledger);
void pj_ledger_end_sweep(struct pj_ledger *ledger, const char *inside_host);

/* Writes what is left, and waits a few seconds at most for that. */
void pj_ledger_free(struct pj_ledger *ledger);
