/* SPDX-License-Identifier: MIT */
#include "bill/entries.h"

#include "base/assert.h"
#include "bill/posting.h"
#include "ledger/entry.h"

/* A host hands joules to its VM some time after it has metered them, so the VM's entry can end a
 * little later than the host's. A shorter leftover is only that lag, and is not billed. */
#define MAX_HANDOVER_LAG_NS (60 * PJ_SECOND_NS)

/* No period is longer than an hour. */
#define MAX_ENTRY_NS (PJ_HOUR_S * PJ_SECOND_NS)

/* The columns of the query in read_head(). */
enum column {
    ORIGIN,
    SERIAL,
    HOST,
    INSIDE_HOST,
    PERIOD,
    IS_OF_VERSION1,
    BEGIN_NS,
    END_NS,
};

/* The entry that is being billed. Its strings point into the row that read_head() has read. */
struct billing {
    struct pj_statement *statement;
    struct pj_host *host;
    const char *host_name, *inside_host;
    int64_t period_s;
    bool is_of_version1;
    struct pj_span extent;   /* from its first sweep to its last */
    struct pj_span wanted;   /* the range, less what another copy has */
    struct pj_spans metered; /* when every domain was metered */
    struct pj_spans times;   /* the times over which its joules are spread evenly */
    struct pj_spans billed;  /* the parts of `wanted` that this bill takes from it */
};

static void clear_billing(struct billing *billing)
{
    pj_spans_clear(&billing->metered);
    pj_spans_clear(&billing->times);
    pj_spans_clear(&billing->billed);
}

/* Sets `metered` and `times`. Joules are normally spread over the whole entry, since the other
 * domains go on while one is silent. Two kinds of entry have joules only in their metered times: an
 * entry of version 1, which may span a stop of the daemon, and a VM's, which gets joules only while
 * its host hands them over. */
static int read_times(struct billing *billing, struct pj_reader *reader, int64_t row)
{
    bool has_gaps = billing->is_of_version1 || *billing->inside_host;
    struct pj_rows *rows = pj_reader_spans(reader, row);

    while (pj_rows_next(rows)) {
        struct pj_span span = {pj_rows_integer(rows, 0), pj_rows_integer(rows, 1)};

        span = pj_span_overlap(span, billing->extent);
        if (pj_spans_add(&billing->metered, span) < 0)
            return -ENOMEM;
        if (has_gaps && pj_spans_add(&billing->times, span) < 0)
            return -ENOMEM;
    }
    if (billing->times.count == 0)
        return pj_spans_add(&billing->times, billing->extent);
    return 0;
}

/* Returns how much of the entry's `times` lies within the spans. */
static int64_t time_within(const struct billing *billing, const struct pj_spans *spans)
{
    int64_t sum_ns = 0;

    for (size_t i = 0; i < billing->times.count; i++) {
        for (size_t k = 0; k < spans->count; k++) {
            struct pj_span overlap = pj_span_overlap(billing->times.items[i], spans->items[k]);

            sum_ns += pj_span_length(overlap);
        }
    }
    return sum_ns;
}

/* Sets `billed` for a virtual machine. Its joules are also in its host's ledger, so it is billed
 * only for the times at which this bill has no energy from that host. */
static int choose_times_of_vm(struct billing *billing)
{
    struct pj_statement *statement = billing->statement;
    struct pj_spans wanted = {.items = &billing->wanted, .count = 1};
    struct pj_spans in_host = {0};

    const struct pj_host *outer = pj_coverage_find(&statement->coverage, billing->inside_host);
    if (outer)
        in_host = outer->holding;
    if (pj_spans_complement(&in_host, billing->wanted, &billing->billed) < 0)
        return -ENOMEM;

    int64_t left_ns = time_within(billing, &billing->billed);
    if (left_ns < time_within(billing, &wanted)) {
        pj_warn(&statement->warnings,
                "%.200s is left out while it was a virtual machine on %.200s, whose ledger has "
                "those joules. To divide them further, bill it by itself",
                billing->host_name, billing->inside_host);
        if (left_ns < MAX_HANDOVER_LAG_NS)
            billing->billed.count = 0;
    }
    if (time_within(billing, &billing->billed) > 0)
        pj_warn(&statement->warnings,
                "some of these joules are those of virtual machines on %.200s. Never add this bill "
                "to one that has that host for the same time",
                billing->inside_host);
    return 0;
}

/* Sets `billed`. Returns 0 or -ENOMEM. */
static int choose_times(struct billing *billing)
{
    if (*billing->inside_host)
        return choose_times_of_vm(billing);
    return pj_spans_add(&billing->billed, billing->wanted);
}

/* Each overlap of `times` with `billed` is one slice of the entry. */
static int add_slices(const struct billing *billing, struct pj_entry_poster *poster,
                      struct pj_error *error)
{
    struct pj_slice slice = {.whole_ns = pj_spans_length(&billing->times)};
    int64_t passed_ns = 0;

    for (size_t i = 0; i < billing->times.count; i++) {
        struct pj_span time = billing->times.items[i];

        for (size_t k = 0; k < billing->billed.count; k++) {
            slice.time = pj_span_overlap(time, billing->billed.items[k]);
            slice.before_ns = passed_ns + (slice.time.begin_ns - time.begin_ns);

            int err = pj_post(poster, slice, error);
            if (err < 0)
                return err;
        }
        passed_ns += pj_span_length(time);
    }
    PJ_ASSERT(passed_ns == slice.whole_ns);
    return 0;
}

/* Adds to the host's swept time, and to each domain's metered time. An entry that is billed in part
 * adds the same fraction of each, as it does of its joules. */
static void add_durations(struct billing *billing, const struct pj_charges *charges,
                          int64_t billed_ns)
{
    struct pj_host *host = billing->host;
    int64_t swept_ns = pj_span_length(billing->extent);

    /* Version 1 does not say for how long it swept while a domain was silent. */
    if (billing->is_of_version1)
        swept_ns = pj_spans_length(&billing->metered);

    double fraction = (double)billed_ns / (double)pj_spans_length(&billing->times);
    PJ_ASSERT(fraction > 0 && fraction <= 1);

    host->swept_s += fraction * (double)swept_ns / (double)PJ_SECOND;
    for (size_t i = 0; i < PJ_N_BILLED; i++) {
        if (!charges->has_domain[i])
            continue;
        host->has_domain[i] = true;
        host->domain_s[i] += fraction * (double)charges->metered_ns[i] / (double)PJ_SECOND;
    }
}

/* This goes by `wanted` and not by `billed`: a VM that is left out for a while has no gap then. */
static int add_metered_spans(struct billing *billing)
{
    for (size_t i = 0; i < billing->metered.count; i++) {
        struct pj_span span = pj_span_overlap(billing->metered.items[i], billing->wanted);

        if (pj_spans_add(&billing->host->metered, span) < 0)
            return -ENOMEM;
    }
    return 0;
}

static int refuse_books(int64_t period_s, struct pj_error *error)
{
    char time[PJ_TIME_SIZE];

    return PJ_FAIL(error, -EILSEQ,
                   "its books do not balance in the period from %s. It is damaged: name a sound "
                   "copy",
                   pj_time_format(period_s, false, time));
}

static bool is_possible_extent(struct pj_span extent)
{
    if (extent.begin_ns < 0 || extent.end_ns <= extent.begin_ns)
        return false;
    return pj_span_length(extent) <= MAX_ENTRY_NS;
}

static int read_head(struct billing *billing, struct pj_reader *reader, const struct pj_copy *copy,
                     struct pj_error *error)
{
    struct pj_rows *rows = PJ_QUERY(reader->sql,
                                    "SELECT origin, serial, host, inside_host, period, run = '', "
                                    "begin_ns, end_ns FROM entries WHERE id = ?",
                                    PJ_INTEGER(copy->row));

    if (!pj_rows_next(rows))
        return pj_reader_lacks_row(reader, error);

    /* If the file has been replaced since the survey, the row may hold another entry. */
    uint64_t key = pj_entry_key(pj_rows_text(rows, ORIGIN), pj_rows_integer(rows, SERIAL));
    if (key != copy->key)
        return pj_reader_lacks_row(reader, error);

    billing->host_name = pj_rows_text(rows, HOST);
    billing->inside_host = pj_rows_text(rows, INSIDE_HOST);
    billing->period_s = pj_rows_integer(rows, PERIOD);
    billing->is_of_version1 = pj_rows_integer(rows, IS_OF_VERSION1);
    billing->extent.begin_ns = pj_rows_integer(rows, BEGIN_NS);
    billing->extent.end_ns = pj_rows_integer(rows, END_NS);
    if (!is_possible_extent(billing->extent))
        return refuse_books(billing->period_s, error);

    struct pj_span range = pj_terms_range(billing->statement->terms);
    struct pj_span own = {copy->from_ns, INT64_MAX};
    billing->wanted = pj_span_overlap(range, own);

    billing->host = pj_coverage_add(&billing->statement->coverage, billing->host_name);
    if (!billing->host)
        return PJ_NO_MEMORY(error);
    return 0;
}

/* A period can have several entries, and must be counted once. So the last period that was counted
 * is remembered. */
struct counted_periods {
    int64_t floorless_s, assumed_s;
};

static void count_period(const struct billing *billing, const struct pj_charges *charges,
                         struct counted_periods *last)
{
    if (pj_charges_lack_floor(charges) && billing->period_s != last->floorless_s) {
        billing->statement->n_floorless_periods++;
        last->floorless_s = billing->period_s;
    }
    if (charges->assumed_uj > 0 && billing->period_s != last->assumed_s) {
        billing->statement->n_assumed_periods++;
        last->assumed_s = billing->period_s;
    }
}

/* Bills are expected to end at midnight. At any other time, someone may be asking for one job's
 * energy, and get only a part of it. */
static bool cuts_entry(const struct billing *billing, int64_t at_ns)
{
    struct pj_span inside = {billing->extent.begin_ns + PJ_SECOND_NS,
                             billing->extent.end_ns - PJ_SECOND_NS};

    return pj_span_has(inside, at_ns) && pj_local_span(PJ_LOCAL_DAY, at_ns).begin_ns != at_ns;
}

/* What is kept from one entry of a file to the next. */
struct file_billing {
    struct pj_assigner assigner;
    struct pj_charges charges;
    struct counted_periods last;
};

static void clear_file_billing(struct file_billing *file)
{
    pj_assigner_clear(&file->assigner);
    pj_charges_clear(&file->charges);
}

static void add_to_digest(const struct billing *billing, uint64_t digest, int64_t billed_ns)
{
    digest = pj_mix(digest, (uint64_t)billing->extent.begin_ns);
    digest = pj_mix(digest, (uint64_t)billing->extent.end_ns);
    billing->host->digest += pj_mix(digest, (uint64_t)billed_ns);
}

/* Returns 0, -EDOM if the entry is damaged, or another -errno with a text. */
static int post_entry(struct billing *billing, struct file_billing *file, struct pj_error *error)
{
    struct pj_statement *statement = billing->statement;
    struct pj_host *host = billing->host;
    struct pj_entry_poster poster = {&file->assigner, &host->tariff, &file->charges, false};
    struct pj_span range = pj_terms_range(statement->terms);
    int64_t billed_ns = time_within(billing, &billing->billed);
    int err = 0;

    if (billed_ns == 0)
        return 0;
    if (pj_assigner_set_host(&file->assigner, host->name) < 0)
        return PJ_NO_MEMORY(error);

    /* Only a host that is billed needs a price. */
    if (!host->is_billed)
        err = pj_tariffs_find(&statement->tariffs, host->name, &host->tariff, error);
    if (err == 0)
        err = add_slices(billing, &poster, error);
    if (err < 0)
        return err;

    host->is_billed = true;
    host->has_model |= file->charges.has_model;
    add_durations(billing, &file->charges, billed_ns);
    add_to_digest(billing, file->charges.digest, billed_ns);
    if (!poster.has_shown)
        return 0;

    host->is_shown = true;
    count_period(billing, &file->charges, &file->last);
    if (cuts_entry(billing, range.begin_ns) || cuts_entry(billing, range.end_ns))
        statement->cuts_period = true;
    return 0;
}

static int read_and_post(struct billing *billing, struct file_billing *file, int64_t row,
                         struct pj_error *error)
{
    struct pj_reader *reader = file->assigner.reader;

    int err = pj_charges_read(&file->charges, reader, row, billing->statement->terms->idle, error);
    if (err < 0)
        return err;

    if (read_times(billing, reader, row) < 0)
        return PJ_NO_MEMORY(error);
    if (choose_times(billing) < 0 || add_metered_spans(billing) < 0)
        return PJ_NO_MEMORY(error);
    return post_entry(billing, file, error);
}

static int bill_entry(struct file_billing *file, const struct pj_copy *copy, struct pj_error *error)
{
    struct pj_statement *statement = file->assigner.statement;
    __attribute__((cleanup(clear_billing))) struct billing billing = {.statement = statement};

    int err = read_head(&billing, file->assigner.reader, copy, error);
    if (err < 0)
        return err;
    if (pj_span_length(pj_span_overlap(billing.extent, billing.wanted)) == 0)
        return 0;

    err = read_and_post(&billing, file, copy->row, error);
    if (err == -EDOM)
        return refuse_books(billing.period_s, error);
    return err;
}

int pj_entries_bill(struct pj_reader *reader, const struct pj_copies *copies,
                    struct pj_statement *statement, struct pj_strings *groups,
                    struct pj_error *error)
{
    __attribute__((cleanup(clear_file_billing))) struct file_billing file = {
        .assigner = {.reader = reader, .statement = statement, .groups = groups},
        .last = {-1, -1},
    };

    for (size_t i = 0; i < copies->count; i++) {
        if (copies->items[i].from_ns == PJ_COPY_SUPERSEDED)
            continue;

        int err = bill_entry(&file, &copies->items[i], error);
        if (err < 0)
            return err;
    }
    return pj_reader_error(reader, error);
}
