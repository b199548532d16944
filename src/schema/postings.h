/* SPDX-License-Identifier: MIT */
/* What some sweeps add to the ledger. Every figure is an increase, and a batch is written whole or
 * not at all. An entry is the unbroken sweeps of one period, and is known by its serial number. */
#pragma once

#include "schema/domain.h"
#include "schema/keys.h"

#include <stdatomic.h>
#include <stdint.h>

/* A workload with one set of labels. It is shared between threads, and its texts never change. */
struct pj_payer {
    atomic_uint refs;
    int64_t row, row_epoch; /* the writer's note of where it is in the file */
    size_t size;
    char texts[]; /* as argz: the built-in keys' values, then groupings' names and values */
};

/* With one reference; NULL without memory. */
struct pj_payer *pj_payer_new(const char *texts, size_t size);
struct pj_payer *pj_payer_ref(struct pj_payer *payer);
void pj_payer_unref(struct pj_payer *payer);

struct pj_amounts {
    int64_t cpu_us, requested_us, energy_uj[PJ_N_BILLED];
    int64_t held_uj; /* its part of the floors of the devices that it held */
};

/* The same as an array, in the order of the ledger's columns. */
#define PJ_N_AMOUNTS (sizeof(struct pj_amounts) / sizeof(int64_t))
union pj_amount_list {
    struct pj_amounts named;
    int64_t each[PJ_N_AMOUNTS];
};

void pj_amounts_add(struct pj_amounts *sum, const struct pj_amounts *amounts);

struct pj_posting {
    struct pj_payer *payer;
    int64_t serial;
    struct pj_amounts amounts;
};

/* Takes what was posted before a cgroup's labels came, and gives it to the right payer. Moves are
 * written after the postings. One is skipped if the file lacks the amounts to take, as when they
 * went to a file that has since been replaced. */
struct pj_move {
    struct pj_posting from;
    struct pj_payer *to;  /* NULL for `other` */
    int64_t requested_us; /* by the new labels */
};

enum pj_floor_origin {
    PJ_FLOOR_UNKNOWN,
    PJ_FLOOR_GIVEN,
    PJ_FLOOR_LEARNED,
    PJ_FLOOR_PUBLISHED, /* an estimate's, from the table of processors */
    PJ_FLOOR_ASSUMED,   /* from the lowest power, until there is a given or learned one */
    PJ_N_FLOOR_ORIGINS,
};

struct pj_book_posting {
    const char *method; /* static; NULL unless the host should have this domain */
    int model_percent;  /* the least weight that the power model had */
    int64_t metered_ns;
    int64_t measured_uj, other_uj;
    int64_t idle_uj[PJ_N_FLOOR_ORIGINS];
    int64_t floorless_uj; /* what cgroups got while the floor was unknown, or only assumed */
};

int64_t pj_book_posting_idle_uj(const struct pj_book_posting *book);

/* Times are since the Unix epoch. */
struct pj_entry_posting {
    int64_t serial, period_s;
    int64_t begin_ns, end_ns; /* what was swept; both 0 if only late readings are added */
    int64_t stepped_from_ns;  /* what the clock said before it stepped to `begin_ns`; or 0 */
    size_t n_cpus;
    struct pj_book_posting books[PJ_N_BILLED];
};

/* A time in which every domain was metered. */
struct pj_metered_span {
    int64_t serial, begin_ns, end_ns;
};

/* All zeros is empty. */
struct pj_batch {
    uint64_t begin_ns, end_ns; /* on the monotonic clock; both 0 while it is empty */
    struct pj_posting *postings;
    size_t n_postings, postings_capacity;
    struct pj_move *moves;
    size_t n_moves, moves_capacity;
    struct pj_entry_posting *entries;
    size_t n_entries, entries_capacity;
    struct pj_metered_span *spans;
    size_t n_spans, spans_capacity;
};

/* pj_batch_empty() keeps the arrays for reuse, and pj_batch_clear() frees them. */
void pj_batch_empty(struct pj_batch *batch);
void pj_batch_clear(struct pj_batch *batch);
