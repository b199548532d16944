/* SPDX-License-Identifier: MIT */
/* Turns each sweep into postings for the ledger, divided among the periods that it crosses. Each
 * period begins a new entry, and so does a step of the clock.
 *
 * A cgroup that awaits its labels is posted at once under those that it has, so that a crash does
 * not lose its joules. They are moved when the labels arrive. */
#pragma once

#include "config/options.h"
#include "schema/postings.h"
#include "schema/snapshot.h"

struct pj_accounting;

/* A cgroup's part. All zeros to begin with. */
struct pj_journaled {
    struct pj_payer *payer;
    struct pj_labels *labels; /* that the payer was made from */
    bool has_series, had_series;
    uint64_t batch_serial; /* of the batch in which `latest` is the index of its latest posting */
    size_t latest;

    uint64_t epoch;
    struct pj_provisional {
        int64_t serial, lived_us;
        struct pj_amounts amounts;
    } * provisional;
    size_t n_provisional, provisional_capacity;
};

/* How far some readings have been entered as metered time. */
struct pj_metered_cursor {
    uint64_t monotonic_ns;
    int64_t time_ns; /* since the Unix epoch */
};

/* Set `options`, and leave the rest zero. */
struct pj_journal {
    const struct pj_options *options;
    struct pj_batch batch;
    uint64_t batch_serial, epoch;
    int64_t swept_until_ns;               /* since the Unix epoch */
    int64_t steady_since_ns;              /* the same: the clock has not stepped since then */
    int64_t steady_serial, latest_serial; /* of the entry that began then, and of the newest */
    struct pj_metered_cursor host, domains[PJ_N_BILLED];
    bool is_full; /* in this batch, joules went to `other` or were lost, for lack of room */
};

/* pj_accounting_sweep() calls it, once the books have shared the sweep's energy. */
void pj_journal_add_sweep(struct pj_journal *journal, const struct pj_accounting *accounting);

/* What a cgroup did before the options left it out becomes `other`. */
void pj_journal_drop(struct pj_journal *journal, struct pj_journaled *journaled);

/* Exchanges the batch for an empty one. */
void pj_journal_take(struct pj_journal *journal, struct pj_batch *empty);

/* A batch will never be written. Later postings may correct it, so they are dropped too. */
void pj_journal_start_afresh(struct pj_journal *journal);
