/* SPDX-License-Identifier: MIT */
#include "accounting/journal.h"

#include "accounting/accounting.h"
#include "accounting/metered.h"
#include "base/cleanup.h"
#include "base/clock.h"

#include <argz.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#define SECOND ((int64_t)PJ_SECOND)

/* While the disk is away, these take at most 16, 5 and 19 MB, and each payer about 300 bytes. */
#define MAX_POSTINGS 200000
#define MAX_MOVES 50000
#define MAX_ENTRIES 50000
#define MAX_PROVISIONAL 4096

/* The wall clock is slewed by up to 0.05%, and is read a moment after the monotonic one. */
#define MAX_DRIFT(elapsed_ns) (SECOND / 20 + (elapsed_ns) / 1000)

/* Since the Unix epoch. */
struct interval {
    int64_t begin_ns, end_ns;
};

/* The part of an interval that lies in one entry. Begin with `end_ns` equal to `from_ns`. */
struct piece {
    int64_t from_ns, to_ns;
    int64_t serial, period_s, begin_ns, end_ns;
};

static bool next_piece(const struct pj_journal *journal, struct piece *piece)
{
    int64_t length_s = journal->options->ledger_period_s;
    int64_t first_period = journal->steady_since_ns / SECOND / length_s;
    int64_t period = piece->end_ns / SECOND / length_s;

    piece->serial = journal->steady_serial + period - first_period;
    piece->period_s = period * length_s;
    piece->begin_ns = piece->end_ns;
    piece->end_ns = MIN((piece->period_s + length_s) * SECOND, piece->to_ns);
    return piece->begin_ns < piece->to_ns;
}

#define FOR_EACH_PIECE(name, journal, span)                                                        \
    for (struct piece name = {(span).begin_ns, (span).end_ns, .end_ns = (span).begin_ns};          \
         next_piece(journal, &(name));)

static int64_t share_until(const struct piece *piece, int64_t amount, int64_t until_ns)
{
    if (until_ns == piece->to_ns || until_ns == piece->from_ns)
        return until_ns == piece->to_ns ? amount : 0;
    return (int64_t)((double)amount * (double)(until_ns - piece->from_ns) /
                     (double)(piece->to_ns - piece->from_ns));
}

/* The running sum is rounded, so that the pieces add up to the amount. */
static int64_t share_of(const struct piece *piece, int64_t amount)
{
    return share_until(piece, amount, piece->end_ns) - share_until(piece, amount, piece->begin_ns);
}

/* What is returned is valid until the next call. NULL if there is no room. */
static struct pj_entry_posting *find_entry(struct pj_journal *journal, const struct piece *piece)
{
    struct pj_batch *batch = &journal->batch;

    for (size_t i = batch->n_entries; i-- > 0;) {
        if (batch->entries[i].serial == piece->serial)
            return &batch->entries[i];
    }
    if (batch->n_entries == MAX_ENTRIES ||
        PJ_RESERVE(batch->entries, batch->entries_capacity, batch->n_entries + 1) < 0) {
        journal->is_full = true;
        return NULL;
    }
    batch->entries[batch->n_entries] =
        (struct pj_entry_posting){.serial = piece->serial, .period_s = piece->period_s};
    return &batch->entries[batch->n_entries++];
}

/* Sweeps that wait for the disk add to one posting for each cgroup and period. */
static bool post(struct pj_journal *journal, struct pj_journaled *journaled, int64_t serial,
                 const struct pj_amounts *amounts)
{
    struct pj_batch *batch = &journal->batch;
    bool is_open = journaled->batch_serial == journal->batch_serial &&
                   journaled->latest < batch->n_postings &&
                   batch->postings[journaled->latest].payer == journaled->payer &&
                   batch->postings[journaled->latest].serial == serial;

    if (!journaled->payer)
        return false;
    if (!is_open) {
        if (batch->n_postings == MAX_POSTINGS ||
            PJ_RESERVE(batch->postings, batch->postings_capacity, batch->n_postings + 1) < 0) {
            journal->is_full = true;
            return false;
        }
        journaled->batch_serial = journal->batch_serial;
        journaled->latest = batch->n_postings++;
        batch->postings[journaled->latest] =
            (struct pj_posting){.payer = pj_payer_ref(journaled->payer), .serial = serial};
    }
    pj_amounts_add(&batch->postings[journaled->latest].amounts, amounts);
    return true;
}

static struct pj_payer *make_payer(const struct pj_options *options, const struct pj_labels *labels,
                                   const struct pj_account *account)
{
    size_t max_length = (size_t)options->max_name_length, size = 0;
    PJ_AUTO_FREE char *texts = NULL;
    struct pj_assignment found;

    /* A workload goes by its series, whose name no other has. */
    int err =
        argz_add(&texts, &size,
                 account ? account->subject.name : pj_selectable_of(labels, max_length).series);
    for (enum pj_key key = PJ_KEY_WORKLOAD + 1; err == 0 && key < PJ_N_BUILT_IN_KEYS; key++) {
        pj_key_value(pj_key_names[key], labels, found.value);
        err = argz_add(&texts, &size, found.value);
    }
    for (size_t i = 0; err == 0 && i < options->groupings.count; i++) {
        pj_grouping_assign(&options->groupings.items[i], labels, max_length, &found);
        err = argz_add(&texts, &size, options->groupings.items[i].name)
                  ?: argz_add(&texts, &size, found.value);
    }
    return err == 0 ? pj_payer_new(texts, size) : NULL;
}

static int64_t requested_us(const struct pj_labels *labels, int64_t lived_us)
{
    return lived_us * labels->request_millicpus / 1000;
}

/* Without room, what was provisional stays where it is. */
static void move_provisional(struct pj_journal *journal, struct pj_journaled *journaled,
                             struct pj_payer *to, const struct pj_labels *labels)
{
    struct pj_batch *batch = &journal->batch;
    size_t need = batch->n_moves + journaled->n_provisional;

    if (journaled->epoch != journal->epoch || need > MAX_MOVES ||
        PJ_RESERVE(batch->moves, batch->moves_capacity, need) < 0)
        journaled->n_provisional = 0;
    for (size_t i = 0; i < journaled->n_provisional; i++) {
        struct pj_provisional *was = &journaled->provisional[i];
        struct pj_move move = {{pj_payer_ref(journaled->payer), was->serial, was->amounts},
                               pj_payer_ref(to),
                               requested_us(labels, was->lived_us)};

        batch->moves[batch->n_moves++] = move;
        was->amounts.requested_us = move.requested_us;
    }
}

/* Without memory, it keeps its payer until the next sweep. */
static void follow_labels(struct pj_journal *journal, struct pj_cgroup_member *member,
                          const struct pj_sample *sample)
{
    struct pj_journaled *journaled = &member->journaled;
    bool has_series = member->labels != NULL;

    if (journaled->labels == sample->labels &&
        (journaled->has_series == has_series || sample->is_gone))
        return;

    struct pj_payer *payer =
        make_payer(journal->options, sample->labels, member->accounts[PJ_SCOPE_WORKLOAD]);
    if (!payer)
        return;

    move_provisional(journal, journaled, payer, sample->labels);
    pj_payer_unref(journaled->payer);
    pj_labels_unref(journaled->labels);
    journaled->payer = payer;
    journaled->labels = pj_labels_ref(sample->labels);
    journaled->has_series = has_series;
    journaled->had_series |= has_series;
}

/* In a pod that is known, a container's own name decides no one's bill, and may never come. */
static bool is_provisional(const struct pj_sample *sample)
{
    unsigned harmless = pj_labels_in_kubernetes(sample->labels) ? PJ_AWAITS_CONTAINER : 0;

    return sample->is_pending || sample->labels->awaited & ~harmless;
}

/* Without room, what it has done so far stays where it is. */
static void note_provisional(const struct pj_journal *journal, struct pj_journaled *journaled,
                             int64_t serial, int64_t lived_us, const struct pj_amounts *amounts)
{
    size_t count = journaled->epoch == journal->epoch ? journaled->n_provisional : 0;

    if (count == 0 || journaled->provisional[count - 1].serial != serial) {
        if (count == MAX_PROVISIONAL ||
            PJ_RESERVE(journaled->provisional, journaled->provisional_capacity, count + 1) < 0)
            return;
        journaled->provisional[count++] = (struct pj_provisional){.serial = serial};
    }
    journaled->provisional[count - 1].lived_us += lived_us;
    pj_amounts_add(&journaled->provisional[count - 1].amounts, amounts);
    journaled->n_provisional = count;
    journaled->epoch = journal->epoch;
}

/* `shared` is each billed domain's index among the shared ones, or -1. */
static void add_member(struct pj_journal *journal, struct pj_cgroup_member *member,
                       const struct pj_snapshot *snapshot, const struct pj_sample *sample,
                       const int *shared, struct interval sweep)
{
    struct pj_journaled *journaled = &member->journaled;
    int64_t cpu_us = llround(pj_sample_cpu_seconds(snapshot, sample) * 1e6), held_uj = 0;
    bool has_work = sample->counts != PJ_NO_COUNTS;

    follow_labels(journal, member, sample);
    if (!is_provisional(sample) && journaled->labels == sample->labels)
        journaled->n_provisional = 0;
    for (size_t i = 0; i < PJ_N_BILLED; i++) {
        if (shared[i] >= 0 && pj_domains[pj_billed_domains[i]].place == PJ_PLACE_DEVICE)
            held_uj += (int64_t)member->idle_uj[shared[i]];
        has_work |= held_uj > 0 || (shared[i] >= 0 && member->sweep_uj[shared[i]] > 0);
    }
    if (!has_work &&
        (sample->is_gone || (sample->labels->request_millicpus == 0 && !is_provisional(sample))))
        return;

    FOR_EACH_PIECE(piece, journal, sweep) {
        int64_t lived_us = (piece.end_ns - piece.begin_ns) / 1000;
        struct pj_amounts amounts = {share_of(&piece, cpu_us),
                                     requested_us(sample->labels, lived_us),
                                     {0},
                                     share_of(&piece, held_uj)};

        for (size_t i = 0; i < PJ_N_BILLED; i++)
            amounts.energy_uj[i] =
                shared[i] < 0 ? 0 : share_of(&piece, (int64_t)member->sweep_uj[shared[i]]);

        struct pj_entry_posting *entry = find_entry(journal, &piece);
        bool is_posted = entry && post(journal, journaled, piece.serial, &amounts);
        for (size_t i = 0; entry && i < PJ_N_BILLED; i++) {
            entry->books[i].measured_uj += amounts.energy_uj[i];
            entry->books[i].other_uj += is_posted ? 0 : amounts.energy_uj[i];
        }
        if (is_posted && is_provisional(sample))
            note_provisional(journal, journaled, piece.serial, lived_us, &amounts);
    }
}

static enum pj_floor_origin floor_origin(const struct pj_books *books, const struct pj_book *book)
{
    if (book->domain.is_estimate)
        return books->options->busy_w >= 0 ? PJ_FLOOR_GIVEN : PJ_FLOOR_ASSUMED;
    if (pj_books_given_floor(books, book->domain.shared_by) >= 0)
        return PJ_FLOOR_GIVEN;
    return PJ_FLOOR_LEARNED;
}

/* Enters the domain in the entry, even if it turns out to have no joules. */
static struct pj_book_posting *open_book(struct pj_journal *journal, const struct piece *piece,
                                         size_t billed)
{
    struct pj_entry_posting *entry = find_entry(journal, piece);
    if (!entry)
        return NULL;

    struct pj_book_posting *posting = &entry->books[billed];
    if (!posting->method) {
        posting->method = pj_method_names[journal->options->attribution];
        posting->model_percent = 100;
    }
    return posting;
}

static void add_book(struct pj_journal *journal, const struct pj_books *books,
                     const struct pj_book *book, size_t billed, struct interval sweep)
{
    bool has_model = journal->options->attribution == PJ_BY_MODEL && book->model;
    int percent = has_model ? (int)(100 * book->model->weight) : 0;
    uint64_t other_uj = book->reading_uj - book->idle.sweep_uj - book->cgroups.sweep_uj;

    FOR_EACH_PIECE(piece, journal, sweep) {
        struct pj_book_posting *posting = open_book(journal, &piece, billed);
        if (!posting)
            continue;

        int64_t idle = share_of(&piece, (int64_t)book->idle.sweep_uj);
        int64_t other = share_of(&piece, (int64_t)other_uj);

        posting->model_percent = MIN(posting->model_percent, percent);
        posting->measured_uj += idle + other;
        posting->idle_uj[floor_origin(books, book)] += idle;
        posting->other_uj += other;
        if (book->shares_floor)
            posting->floorless_uj += share_of(&piece, (int64_t)book->cgroups.sweep_uj);
    }
}

/* Returns the part of the readings that is new, on the wall clock. A reading from before the clock
 * last stepped has no entry to go to, so that time is a gap. */
static struct interval advance(const struct pj_journal *journal, struct pj_metered_cursor *cursor,
                               struct pj_metered readings, const struct pj_snapshot *snapshot)
{
    uint64_t from_ns = MAX(readings.from_ns, cursor->monotonic_ns);
    uint64_t until_ns = MIN(readings.until_ns, snapshot->end_ns);

    if (until_ns <= from_ns)
        return (struct interval){0, 0};

    int64_t length_ns = (int64_t)(until_ns - from_ns);
    int64_t end_ns = journal->swept_until_ns - (int64_t)(snapshot->end_ns - until_ns);
    int64_t begin_ns = end_ns - length_ns;

    if (from_ns == cursor->monotonic_ns &&
        llabs(begin_ns - cursor->time_ns) <= MAX_DRIFT(length_ns))
        begin_ns = cursor->time_ns;
    *cursor = (struct pj_metered_cursor){until_ns, end_ns};
    if (!readings.is_whole)
        return (struct interval){0, 0};
    return (struct interval){MAX(begin_ns, journal->steady_since_ns), end_ns};
}

static void add_span(struct pj_journal *journal, const struct piece *piece)
{
    struct pj_batch *batch = &journal->batch;
    struct pj_metered_span *last = batch->n_spans > 0 ? &batch->spans[batch->n_spans - 1] : NULL;

    if (last && last->serial == piece->serial && last->end_ns == piece->begin_ns)
        last->end_ns = piece->end_ns;
    else if (batch->n_spans < MAX_ENTRIES &&
             PJ_RESERVE(batch->spans, batch->spans_capacity, batch->n_spans + 1) == 0)
        batch->spans[batch->n_spans++] =
            (struct pj_metered_span){piece->serial, piece->begin_ns, piece->end_ns};
}

/* Each domain has its own metered time. The host is metered for as long as all of them are. */
static void add_metered(struct pj_journal *journal, const struct pj_books *books,
                        const struct pj_snapshot *snapshot, struct interval sweep)
{
    struct pj_metered all = pj_metered_none(snapshot);

    for (size_t i = 0; i < PJ_N_BILLED; i++) {
        struct pj_metered readings = pj_metered_of(books, snapshot, pj_billed_domains[i]);
        struct interval metered = advance(journal, &journal->domains[i], readings, snapshot);

        if (!readings.is_expected)
            continue;
        pj_metered_intersect(&all, readings);
        FOR_EACH_PIECE(piece, journal, sweep) {
            struct pj_book_posting *posting = open_book(journal, &piece, i);

            if (posting && !pj_books_present(books, pj_billed_domains[i]))
                posting->model_percent = 0;
        }
        FOR_EACH_PIECE(piece, journal, metered) {
            struct pj_book_posting *posting = open_book(journal, &piece, i);

            if (posting)
                posting->metered_ns += piece.end_ns - piece.begin_ns;
        }
    }

    all.is_whole &= all.is_expected;

    struct interval metered = advance(journal, &journal->host, all, snapshot);
    FOR_EACH_PIECE(piece, journal, metered) {
        if (find_entry(journal, &piece))
            add_span(journal, &piece);
    }
}

/* After a step of the clock, the sweep is where the clock now says, and is as long as it was. */
static struct interval place_sweep(struct pj_journal *journal, const struct pj_snapshot *snapshot)
{
    int64_t elapsed_ns = (int64_t)(snapshot->end_ns - snapshot->begin_ns);
    int64_t now_ns = MAX((int64_t)snapshot->time_ns, elapsed_ns);
    struct interval sweep = {journal->swept_until_ns, now_ns};
    int64_t stepped_from_ns = 0;
    size_t n_cpus = 0;

    if (now_ns <= sweep.begin_ns ||
        llabs(now_ns - elapsed_ns - sweep.begin_ns) > MAX_DRIFT(elapsed_ns)) {
        stepped_from_ns = sweep.begin_ns;
        sweep.begin_ns = now_ns - elapsed_ns;
        journal->steady_since_ns = sweep.begin_ns;
        journal->steady_serial = journal->latest_serial + 1;
    }
    journal->swept_until_ns = now_ns;

    for (size_t i = 0; i < snapshot->n_sockets; i++)
        n_cpus += snapshot->sockets[i].n_cpus;
    FOR_EACH_PIECE(piece, journal, sweep) {
        struct pj_entry_posting *entry = find_entry(journal, &piece);

        journal->latest_serial = piece.serial;
        if (!entry)
            continue;
        if (entry->end_ns == 0)
            entry->begin_ns = piece.begin_ns;
        if (piece.begin_ns == journal->steady_since_ns)
            entry->stepped_from_ns = stepped_from_ns;
        entry->end_ns = piece.end_ns;
        entry->n_cpus = MAX(entry->n_cpus, n_cpus);
    }
    return sweep;
}

void pj_journal_add_sweep(struct pj_journal *journal, const struct pj_accounting *accounting)
{
    const struct pj_snapshot *snapshot = accounting->snapshot;
    const struct pj_books *books = &accounting->books;
    struct interval sweep = place_sweep(journal, snapshot);
    int shared[PJ_N_BILLED];

    journal->batch.begin_ns = journal->batch.begin_ns ?: snapshot->begin_ns;
    journal->batch.end_ns = snapshot->end_ns;

    for (size_t i = 0; i < PJ_N_BILLED; i++) {
        shared[i] = -1;
        for (const struct pj_book *book = books->items; book < books->items + books->count;
             book++) {
            if (book->present && book->shared >= 0 &&
                strcmp(book->domain.name, pj_domains[pj_billed_domains[i]].name) == 0) {
                shared[i] = book->shared;
                add_book(journal, books, book, i, sweep);
            }
        }
    }
    for (size_t i = 0; i < accounting->members.count; i++)
        add_member(journal, &accounting->members.items[i], snapshot, &snapshot->cgroups.items[i],
                   shared, sweep);
    add_metered(journal, books, snapshot, sweep);
}

void pj_journal_drop(struct pj_journal *journal, struct pj_journaled *journaled)
{
    if (!journaled->had_series)
        move_provisional(journal, journaled, NULL, journaled->labels);
    pj_payer_unref(journaled->payer);
    pj_labels_unref(journaled->labels);
    free(journaled->provisional);
}

void pj_journal_take(struct pj_journal *journal, struct pj_batch *empty)
{
    struct pj_batch full = journal->batch;

    journal->batch = *empty;
    journal->batch_serial++;
    journal->is_full = false;
    *empty = full;
}

void pj_journal_start_afresh(struct pj_journal *journal)
{
    pj_batch_empty(&journal->batch);
    journal->batch_serial++;
    journal->epoch++;
}
