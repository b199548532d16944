/* SPDX-License-Identifier: MIT */
/* Decides who pays for a workload at a given time: by its labels, then --hosts, then each --map. */
#pragma once

#include "bill/statement.h"
#include "ledger/reader.h"

struct pj_ownership {
    struct pj_party *party;    /* among the statement's `gathered` */
    struct pj_party *workload; /* among its `workloads`, or NULL */
    bool is_shown;             /* by --only */
    struct pj_span holds;      /* the fields above are valid throughout this time */

    int64_t workload_id;
    size_t size;
    char labels[]; /* for each key, what the ledger has, ending in NUL */
};

/* An assigner serves one file. Set the first three fields, and leave the rest zero. */
struct pj_assigner {
    struct pj_reader *reader;
    struct pj_statement *statement;
    struct pj_strings *groups; /* collects the name of every group that it sees */

    const char *host;
    struct pj_ownership *unallocated[PJ_N_LINE_KINDS];
    struct pj_ownership **cache; /* each workload has one place in it, by its id */
};

/* Call this before each entry. `host` must outlive the assigner. Returns 0 or -ENOMEM. */
int pj_assigner_set_host(struct pj_assigner *assigner, const char *host);

/* Idle and other need no id. The ownership lasts until the next call. Returns 0, -EDOM if the
 * workload's labels are damaged, or -ENOMEM. */
int pj_assign(struct pj_assigner *assigner, enum pj_line_kind kind, int64_t workload_id,
              int64_t at_ns, const struct pj_ownership **out);
void pj_assigner_clear(struct pj_assigner *assigner);
