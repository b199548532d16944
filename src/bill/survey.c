/* SPDX-License-Identifier: MIT */
#include "bill/survey.h"

#include "ledger/entry.h"
#include "ledger/schema.h"

#include <string.h>
#include <sys/param.h>

/* A smaller step moves too little energy to speak of. */
#define MIN_STEP_NS (60 * PJ_SECOND_NS)

enum column {
    ROW,
    RUN,
    SERIAL,
    HOST,
    INSIDE_HOST,
    BEGIN_NS,
    END_NS,
    STEPPED_FROM_NS,
    HAS_ENERGY,
};

static bool is_within(struct pj_span range, int64_t time_ns)
{
    return time_ns >= range.begin_ns && time_ns < range.end_ns;
}

/* Joules are dated by the clock, and only the operator can say which of two dates was right. */
static void warn_of_step(struct pj_statement *statement, const struct pj_host *host,
                         int64_t from_ns, int64_t to_ns)
{
    struct pj_span range = pj_terms_range(statement->terms);
    char from[PJ_TIME_SIZE], to[PJ_TIME_SIZE];

    if (from_ns <= 0 || llabs(to_ns - from_ns) < MIN_STEP_NS ||
        is_within(range, from_ns - 1) == is_within(range, to_ns))
        return;
    pj_warn(&statement->warnings,
            "the clock of %.200s jumped from %s to %s, across an end of this range. What it "
            "metered while its clock was wrong is billed at the wrong date",
            host->name, pj_time_format(from_ns / PJ_SECOND_NS, false, from),
            pj_time_format(to_ns / PJ_SECOND_NS, false, to));
}

/* `before` is the host of the file's previous entry, if that had another name. */
static void note_life(struct pj_host *host, struct pj_span extent, struct pj_host *before,
                      int64_t before_end_ns)
{
    host->life.begin_ns = MIN(host->life.begin_ns, extent.begin_ns);
    host->life.end_ns = MAX(host->life.end_ns, extent.end_ns);
    if (before && before != host) {
        before->renamed_ns = MAX(before->renamed_ns, before_end_ns);
        host->had_other_name = true;
    }
}

/* A VM may have the name of its host. */
static int note_entry(struct pj_host *host, struct pj_span extent, struct pj_rows *rows)
{
    host->has_entries = true;
    if (!pj_rows_integer(rows, HAS_ENERGY) ||
        strcasecmp(pj_rows_text(rows, INSIDE_HOST), host->name) == 0)
        return 0;
    return pj_spans_add(&host->holding, extent);
}

static struct pj_span read_extent(struct pj_rows *rows, int column)
{
    return (struct pj_span){MAX(pj_rows_integer(rows, column), 0),
                            MAX(pj_rows_integer(rows, column + 1), 0)};
}

/* An entry with no length is damaged, and is taken so that billing it says so. */
static bool is_in_range(struct pj_span extent, struct pj_span range)
{
    return is_within(range, extent.begin_ns) || pj_span_length(pj_span_overlap(extent, range)) > 0;
}

/* An entry that has its true date by now must still supersede a stale copy that is dated 1970. */
static bool is_relevant(struct pj_span extent, struct pj_span range)
{
    return is_in_range(extent, range) || range.begin_ns < PJ_CLOCK_UNSET_BEFORE_NS;
}

/* A run is noted once for each stretch of rising serial numbers. So an export that holds two forks
 * of one entry notes their run twice, and is found to share it with itself. */
static int note_run(struct pj_copies *runs, size_t file, struct pj_rows *rows)
{
    struct pj_copy *last = runs->count > 0 ? &runs->items[runs->count - 1] : NULL;
    uint64_t key = pj_entry_key(pj_rows_text(rows, RUN), 0);
    int64_t serial = pj_rows_integer(rows, SERIAL);

    if (!last || last->file != file || last->key != key || last->row >= serial)
        return pj_copies_add(runs, key, file, serial);
    last->row = serial;
    return 0;
}

/* In version 1, the ledger's id stands for the run. */
int pj_survey_file(struct pj_reader *reader, struct pj_surveyed *surveyed, struct pj_copies *runs,
                   struct pj_statement *statement, struct pj_error *error)
{
    struct pj_rows *rows = pj_sql_query(
        reader->sql,
        "SELECT id, coalesce(nullif(run, ''), origin), serial, host, inside_host, begin_ns, "
        "end_ns, "
        "stepped_from_ns, EXISTS (SELECT 1 FROM books WHERE entry_id = id AND measured_uj > 0) "
        "FROM entries ORDER BY id",
        NULL);
    struct pj_span range = pj_terms_range(statement->terms), previous = {0, 0};
    struct pj_host *before = NULL;

    while (pj_rows_next(rows)) {
        struct pj_span extent = read_extent(rows, BEGIN_NS);

        struct pj_host *host = pj_coverage_add(&statement->coverage, pj_rows_text(rows, HOST));
        if (!host)
            return PJ_NO_MEMORY(error);
        if (!before)
            host->pruned_ns = MAX(host->pruned_ns, reader->pruned_ns);

        note_life(host, extent, before, previous.end_ns);
        warn_of_step(statement, host, pj_rows_integer(rows, STEPPED_FROM_NS), extent.begin_ns);
        before = host;
        previous = extent;
        surveyed->last_row = pj_rows_integer(rows, ROW);

        if (is_in_range(extent, range) && note_entry(host, extent, rows) < 0)
            return PJ_NO_MEMORY(error);
        if (is_relevant(extent, range) && note_run(runs, surveyed->file, rows) < 0)
            return PJ_NO_MEMORY(error);
    }
    if (before) {
        memcpy(before->ledger_id, reader->id, sizeof reader->id);
        before->is_of_version1 = pj_sql_run(reader->sql, "SELECT max(run) = '' FROM entries", NULL);
    }
    return pj_reader_error(reader, error);
}

int pj_survey_entries(struct pj_reader *reader, const struct pj_surveyed *surveyed,
                      const struct pj_terms *terms, struct pj_copies *copies,
                      struct pj_error *error)
{
    struct pj_rows *rows = PJ_QUERY(
        reader->sql,
        "SELECT id, origin, serial, begin_ns, end_ns FROM entries WHERE id <= ? ORDER BY id",
        PJ_INTEGER(surveyed->last_row));

    while (pj_rows_next(rows)) {
        uint64_t key = pj_entry_key(pj_rows_text(rows, 1), pj_rows_integer(rows, 2));

        if (is_relevant(read_extent(rows, 3), pj_terms_range(terms)) &&
            pj_copies_add(copies, key, surveyed->file, pj_rows_integer(rows, 0)) < 0)
            return PJ_NO_MEMORY(error);
    }
    return pj_reader_error(reader, error);
}
