/* SPDX-License-Identifier: MIT */
/* An entry is what one run of the daemon metered in one period. Two entries with one origin and
 * serial number are copies, in whichever files they are. This decides how two copies relate, in the
 * same way for a bill and for an export. */
#pragma once

#include "ledger/reader.h"

struct pj_entry {
    int64_t id; /* its row in its file */
    int64_t revision, begin_ns, end_ns, measured_uj;
    bool is_of_version1;
    char *host, *trail;
    uint64_t digest; /* of its labels and figures */
};

/* Uses the reader's memos. Returns 0, or -errno with a text. It is to be cleared in either case. */
int pj_entry_read(struct pj_entry *entry, struct pj_reader *reader, int64_t id,
                  struct pj_error *error);
void pj_entry_clear(struct pj_entry *entry);

/* A step of a 64-bit hash. The shift lets high bits reach low ones. */
static inline uint64_t pj_mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ (hash >> 29);
}

uint64_t pj_mix_text(uint64_t hash, const char *text);

/* A hash of a workload's labels, which is the same in every file. Uses the reader's memos. */
uint64_t pj_labels_digest(struct pj_reader *reader, int64_t workload_id);

/* The same for all copies of an entry, and for no other. */
uint64_t pj_entry_key(const char *origin, int64_t serial);

/* An order in which a copy comes before any that it supersedes. It does not depend on the files. */
int pj_entry_compare(const struct pj_entry *a, const struct pj_entry *b);

enum pj_relation {
    PJ_SUPERSEDED,  /* the first has all that the second has */
    PJ_CONFLICTING, /* they differ, and neither is the later: one has been edited */
    PJ_FORKED,      /* they are of clones, which have each gone on by themselves */
};

/* `first` must come before `second` in that order, or be equal to it. For clones, `fork_ns` is the
 * time up to which the second repeats the first. That is its beginning if it is not known, and 0
 * if they have nothing in common. */
enum pj_relation pj_entry_relate(const struct pj_entry *first, const struct pj_entry *second,
                                 int64_t *fork_ns);
