/* SPDX-License-Identifier: MIT */
#include "accounting/journal/journal.h"

#include "accounting/journal/metered.h"
#include "accounting/journal/payer.h"
#include "accounting/journal/timeline.h"
#include "accounting/roster.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

/* While the ledger cannot be written, these take at most 19 MB. */
#define MAX_ENTRIES 50000

struct pj_journal {
    const struct pj_options *options;
    struct pj_open_batch open;
    struct pj_roster cgroups; /* of struct pj_paying_cgroup */
    struct pj_timeline timeline;
    struct pj_timeline_cursor host, domains[PJ_N_BILLED]; /* how far each is metered */
};

struct pj_journal *pj_journal_new(const struct pj_options *options)
{
    struct pj_journal *journal = calloc(1, sizeof *journal);

    if (journal) {
        journal->options = options;
        journal->cgroups.item_size = sizeof(struct pj_paying_cgroup);
        journal->timeline.period_s = options->ledger_period_s;
    }
    return journal;
}

void pj_journal_free(struct pj_journal *journal)
{
    if (!journal)
        return;

    pj_roster_clear(&journal->cgroups, pj_payer_drop, &journal->open);
    pj_batch_clear(&journal->open.batch);
    free(journal);
}

/* What is returned is valid until the next call. NULL if there is no room. */
static struct pj_entry_posting *find_entry(struct pj_journal *journal, const struct pj_piece *piece)
{
    struct pj_batch *batch = &journal->open.batch;

    for (size_t i = batch->n_entries; i-- > 0;) {
        if (batch->entries[i].serial == piece->serial)
            return &batch->entries[i];
    }
    if (batch->n_entries == MAX_ENTRIES ||
        PJ_RESERVE(batch->entries, batch->entries_capacity, batch->n_entries + 1) < 0) {
        journal->open.is_full = true;
        return NULL;
    }
    batch->entries[batch->n_entries] =
        (struct pj_entry_posting){.serial = piece->serial, .period_s = piece->period_s};
    return &batch->entries[batch->n_entries++];
}

/* The entry for a piece of the sweep, which it extends to that piece's end. Whoever posts joules
 * calls this, since an earlier call may have had no memory, and the file cannot take joules for an
 * entry that has no time. */
static struct pj_entry_posting *extend_entry(struct pj_journal *journal,
                                             const struct pj_piece *piece)
{
    struct pj_entry_posting *entry = find_entry(journal, piece);
    if (!entry)
        return NULL;

    if (entry->end_ns == 0)
        entry->begin_ns = piece->begin_ns;
    if (piece->begin_ns == journal->timeline.steady_since_ns)
        entry->stepped_from_ns = journal->timeline.stepped_from_ns;
    entry->end_ns = piece->end_ns;
    return entry;
}

static void add_swept_time(struct pj_journal *journal, const struct pj_snapshot *snapshot,
                           struct pj_interval sweep)
{
    size_t n_cpus = 0;

    for (size_t i = 0; i < snapshot->n_sockets; i++)
        n_cpus += snapshot->sockets[i].n_cpus;

    PJ_FOR_EACH_PIECE(piece, &journal->timeline, sweep) {
        struct pj_entry_posting *entry = extend_entry(journal, &piece);

        if (entry)
            entry->n_cpus = MAX(entry->n_cpus, n_cpus);
    }
}

/* Enters the domain in the entry, even if it turns out to have no joules. NULL if `entry` is. */
static struct pj_book_posting *open_book(const struct pj_journal *journal,
                                         struct pj_entry_posting *entry, enum pj_domain_id domain)
{
    if (!entry)
        return NULL;

    struct pj_book_posting *posting = &entry->books[domain];
    if (!posting->method) {
        posting->method = pj_method_names[journal->options->attribution];
        posting->model_percent = 100;
    }
    return posting;
}

/* Idle and other. The cgroups' joules are added with each cgroup, so that every piece balances. */
static void add_book(struct pj_journal *journal, const struct pj_book *book,
                     struct pj_interval sweep)
{
    int model_percent = isnan(book->model_weight) ? 0 : (int)(100 * book->model_weight);

    PJ_FOR_EACH_PIECE(piece, &journal->timeline, sweep) {
        struct pj_book_posting *posting =
            open_book(journal, extend_entry(journal, &piece), book->domain);
        if (!posting)
            continue;

        int64_t idle_uj = pj_piece_part(&piece, book->split.idle_uj);
        int64_t other_uj = pj_piece_part(&piece, pj_book_other_uj(book));

        posting->model_percent = MIN(posting->model_percent, model_percent);
        posting->measured_uj += idle_uj + other_uj;
        posting->idle_uj[book->floor.origin] += idle_uj;
        posting->other_uj += other_uj;
        if (book->is_floorless)
            posting->floorless_uj += pj_piece_part(&piece, book->split.cgroups_uj);
    }
}

/* A cgroup's part of the floors of the devices that it held. */
static uint64_t held_uj(const struct pj_cgroup_charge *charge)
{
    uint64_t sum_uj = 0;

    for (enum pj_domain_id domain = 0; domain < PJ_N_BILLED; domain++) {
        if (pj_domains[domain].place == PJ_PLACE_DEVICE)
            sum_uj += charge->idle_uj[domain];
    }
    return sum_uj;
}

/* A cgroup that did nothing still holds its request, which may also come with late labels. */
static bool has_anything_to_post(const struct pj_sample *sample,
                                 const struct pj_cgroup_charge *charge)
{
    if (sample->counts != PJ_NO_COUNTS || pj_cgroup_charge_uj(charge) > 0 || held_uj(charge) > 0)
        return true;
    if (sample->is_gone)
        return false;
    return sample->labels->request_millicpus > 0 || pj_payer_is_provisional(sample);
}

/* What cannot be posted to the cgroup is `other`. Without memory, `cgroup` is NULL. */
static void add_cgroup(struct pj_journal *journal, struct pj_paying_cgroup *cgroup,
                       const struct pj_allocation *allocation, size_t index,
                       struct pj_interval sweep)
{
    const struct pj_sample *sample = &allocation->snapshot->cgroups.items[index];
    const struct pj_cgroup_charge *charge = &allocation->charges[index];

    if (cgroup)
        pj_payer_follow(cgroup, &journal->open, allocation, index);
    if (!has_anything_to_post(sample, charge))
        return;

    uint64_t cpu_us = (uint64_t)llround(pj_sample_cpu_seconds(allocation->snapshot, sample) * 1e6);
    PJ_FOR_EACH_PIECE(piece, &journal->timeline, sweep) {
        struct pj_entry_posting *entry = extend_entry(journal, &piece);
        if (!entry)
            continue;

        struct pj_amounts amounts = {.cpu_us = pj_piece_part(&piece, cpu_us),
                                     .held_uj = pj_piece_part(&piece, held_uj(charge))};
        for (enum pj_domain_id domain = 0; domain < PJ_N_BILLED; domain++)
            amounts.energy_uj[domain] = pj_piece_part(&piece, charge->energy_uj[domain]);

        int64_t lived_us = (piece.end_ns - piece.begin_ns) / 1000;
        bool is_posted = cgroup && pj_payer_post(cgroup, &journal->open, sample, piece.serial,
                                                 lived_us, amounts);
        for (enum pj_domain_id domain = 0; domain < PJ_N_BILLED; domain++) {
            entry->books[domain].measured_uj += amounts.energy_uj[domain];
            if (!is_posted)
                entry->books[domain].other_uj += amounts.energy_uj[domain];
        }
    }
}

/* The time that is newly metered. The cursor moves on even if a sensor is missing. */
static struct pj_interval place_metered(const struct pj_journal *journal,
                                        const struct pj_snapshot *snapshot,
                                        struct pj_metered metered,
                                        struct pj_timeline_cursor *cursor)
{
    struct pj_interval interval = pj_timeline_place_readings(
        &journal->timeline, snapshot, metered.from_ns, metered.until_ns, cursor);

    return metered.is_whole ? interval : (struct pj_interval){0};
}

static void add_span(struct pj_batch *batch, const struct pj_piece *piece)
{
    struct pj_metered_span *last = batch->n_spans > 0 ? &batch->spans[batch->n_spans - 1] : NULL;

    if (last && last->serial == piece->serial && last->end_ns == piece->begin_ns)
        last->end_ns = piece->end_ns;
    else if (batch->n_spans < MAX_ENTRIES &&
             PJ_RESERVE(batch->spans, batch->spans_capacity, batch->n_spans + 1) == 0)
        batch->spans[batch->n_spans++] =
            (struct pj_metered_span){piece->serial, piece->begin_ns, piece->end_ns};
}

/* Each domain has its own metered time. The host is metered for as long as all of them are. */
static void add_metered_time(struct pj_journal *journal, const struct pj_allocation *allocation,
                             struct pj_interval sweep)
{
    const struct pj_snapshot *snapshot = allocation->snapshot;
    struct pj_metered all = pj_metered_none(snapshot);

    for (enum pj_domain_id domain = 0; domain < PJ_N_BILLED; domain++) {
        struct pj_metered metered = pj_metered_of(allocation, domain);
        struct pj_interval interval =
            place_metered(journal, snapshot, metered, &journal->domains[domain]);

        if (!metered.is_expected)
            continue;
        pj_metered_intersect(&all, metered);

        /* A domain whose sensor has never answered is entered too, so that a bill misses it. */
        if (!pj_allocation_find(allocation, domain))
            add_book(journal, &(struct pj_book){.domain = domain}, sweep);

        PJ_FOR_EACH_PIECE(piece, &journal->timeline, interval) {
            struct pj_book_posting *posting =
                open_book(journal, find_entry(journal, &piece), domain);

            if (posting)
                posting->metered_ns += piece.end_ns - piece.begin_ns;
        }
    }

    all.is_whole &= all.is_expected;

    struct pj_interval interval = place_metered(journal, snapshot, all, &journal->host);
    PJ_FOR_EACH_PIECE(piece, &journal->timeline, interval) {
        if (find_entry(journal, &piece))
            add_span(&journal->open.batch, &piece);
    }
}

void pj_journal_add(struct pj_journal *journal, const struct pj_allocation *allocation)
{
    const struct pj_snapshot *snapshot = allocation->snapshot;
    struct pj_interval sweep = pj_timeline_place_sweep(&journal->timeline, snapshot);
    struct pj_roster *cgroups = &journal->cgroups;
    struct pj_batch *batch = &journal->open.batch;

    if (batch->begin_ns == 0)
        batch->begin_ns = snapshot->begin_ns;
    batch->end_ns = snapshot->end_ns;
    add_swept_time(journal, snapshot, sweep);

    PJ_FOR_EACH_BOOK(book, allocation) {
        if (book->rule != PJ_NO_RULE)
            add_book(journal, book, sweep);
    }

    pj_roster_follow(cgroups, &snapshot->cgroups, pj_payer_drop, &journal->open);
    for (size_t i = 0; i < allocation->n_cgroups; i++)
        add_cgroup(journal, i < cgroups->count ? pj_roster_at(cgroups, i) : NULL, allocation, i,
                   sweep);
    add_metered_time(journal, allocation, sweep);
}

const struct pj_batch *pj_journal_batch(const struct pj_journal *journal)
{
    return &journal->open.batch;
}

bool pj_journal_is_full(const struct pj_journal *journal)
{
    return journal->open.is_full;
}

void pj_journal_take(struct pj_journal *journal, struct pj_batch *empty)
{
    struct pj_batch full = journal->open.batch;

    journal->open.batch = *empty;
    journal->open.serial++;
    journal->open.is_full = false;
    *empty = full;
}

void pj_journal_start_afresh(struct pj_journal *journal)
{
    pj_batch_empty(&journal->open.batch);
    journal->open.serial++;
    journal->open.epoch++;
}
