/* SPDX-License-Identifier: MIT */
#include "bill/survey.h"

#include "ledger/entry.h"
#include "ledger/schema.h"

#include <string.h>
#include <sys/param.h>

/* A smaller step of the clock moves too little energy to be worth a warning. */
#define MIN_STEP_NS (60 * PJ_SECOND_NS)

/* The columns of the query in pj_survey_file(). */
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

/* Warns if the host's clock jumped into or out of the range. Joules are dated by that clock, and
 * only the operator can say whether it was right before the jump or after it. */
static void warn_of_step(struct pj_host *host, struct pj_span range, int64_t from_ns, int64_t to_ns)
{
    char from[PJ_TIME_SIZE], to[PJ_TIME_SIZE];

    if (from_ns <= 0 || llabs(to_ns - from_ns) < MIN_STEP_NS)
        return;

    bool was_in_range = pj_span_has(range, from_ns - 1);
    if (was_in_range == pj_span_has(range, to_ns))
        return;

    pj_warn(&host->warnings,
            "the clock of %.200s jumped from %s to %s, across an end of this range. What it "
            "metered while its clock was wrong is billed at the wrong date",
            host->name, pj_format_ns(from_ns, from), pj_format_ns(to_ns, to));
}

/* A ledger that is in use is an interval or more behind. */
static void warn_if_early(struct pj_host *host, const struct pj_terms *terms, int64_t end_ns)
{
    char end[PJ_TIME_SIZE];

    if (terms->wait_s == 0 && end_ns < pj_terms_range(terms).end_ns)
        pj_warn(
            &host->warnings,
            "this bill is early: the daemon is still writing the ledger of %.200s, which so far "
            "ends at %s. For all that has been used until now, give --wait 60",
            host->name, pj_format_ns(end_ns, end));
}

/* `before` is the host of the file's previous entry, or NULL. If it is another host, the machine
 * was renamed or cloned between the two entries. */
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

/* Of several ledgers with this host's name, the one that ends last counts. */
static void note_ledger(struct pj_host *host, struct pj_reader *reader, int64_t end_ns)
{
    int order = PJ_COMPARE(end_ns, host->ledger_end_ns);

    if (order < 0 || (order == 0 && strcmp(reader->id, host->ledger_id) < 0))
        return;

    _Static_assert(sizeof host->ledger_id == sizeof reader->id, "the id is copied whole");
    memcpy(host->ledger_id, reader->id, sizeof reader->id);
    host->ledger_end_ns = end_ns;
    host->is_of_version1 = pj_sql_run(reader->sql, "SELECT max(run) = '' FROM entries", NULL);
}

/* Notes when the host metered energy, since its VMs are left out for those times. A VM may have the
 * same name as its host, and must not be left out because of its own entries. */
static int note_entry(struct pj_host *host, struct pj_span extent, struct pj_rows *rows)
{
    host->has_entries = true;
    if (!pj_rows_integer(rows, HAS_ENERGY))
        return 0;
    if (strcasecmp(pj_rows_text(rows, INSIDE_HOST), host->name) == 0)
        return 0;
    return pj_spans_add(&host->holding, extent);
}

/* Reads `begin_ns` from the column, and `end_ns` from the next. A negative time becomes 0. */
static struct pj_span read_extent(struct pj_rows *rows, int column)
{
    int64_t begin_ns = pj_rows_integer(rows, column);
    int64_t end_ns = pj_rows_integer(rows, column + 1);

    return (struct pj_span){MAX(begin_ns, 0), MAX(end_ns, 0)};
}

/* An entry with no length overlaps nothing. It is damaged, so it counts if it begins in the range:
 * billing it then reports the damage. */
static bool is_in_range(struct pj_span extent, struct pj_span range)
{
    if (pj_span_has(range, extent.begin_ns))
        return true;
    return pj_span_length(pj_span_overlap(extent, range)) > 0;
}

/* An entry that was written before the clock was set is dated 1970, and gets its true date later. A
 * stale copy keeps the wrong date. So if the range reaches that far back, even the entries outside
 * it are needed, to supersede such copies. */
static bool is_relevant(struct pj_span extent, struct pj_span range)
{
    return is_in_range(extent, range) || range.begin_ns < PJ_CLOCK_UNSET_BEFORE_NS;
}

/* Adds the entry's run to `runs`, whose `row` holds the latest serial number seen. A run is noted
 * once for each stretch of rising serial numbers. An export that holds two forks of one entry
 * repeats a number, so their run is noted twice, and the file is found to share it with itself. */
static int note_run(struct pj_copies *runs, size_t file, struct pj_rows *rows)
{
    uint64_t key = pj_entry_key(pj_rows_text(rows, RUN), 0);
    int64_t serial = pj_rows_integer(rows, SERIAL);

    if (runs->count > 0) {
        struct pj_copy *last = &runs->items[runs->count - 1];

        if (last->file == file && last->key == key && last->row < serial) {
            last->row = serial;
            return 0;
        }
    }
    return pj_copies_add(runs, key, file, serial);
}

/* Version 1 has no runs, so the query takes the ledger's id, which is `origin` there, for one. */
int pj_survey_file(struct pj_reader *reader, struct pj_surveyed *surveyed, struct pj_copies *runs,
                   struct pj_statement *statement, struct pj_error *error)
{
    struct pj_rows *rows =
        pj_sql_query(reader->sql,
                     "SELECT id, coalesce(nullif(run, ''), origin), serial, host, inside_host, "
                     "begin_ns, end_ns, stepped_from_ns, "
                     "EXISTS (SELECT 1 FROM books WHERE entry_id = id AND measured_uj > 0) "
                     "FROM entries ORDER BY id",
                     NULL);
    struct pj_span range = pj_terms_range(statement->terms);
    int64_t before_end_ns = 0;
    struct pj_host *before = NULL;

    while (pj_rows_next(rows)) {
        struct pj_span extent = read_extent(rows, BEGIN_NS);

        struct pj_host *host = pj_coverage_add(&statement->coverage, pj_rows_text(rows, HOST));
        if (!host)
            return PJ_NO_MEMORY(error);

        /* What was pruned belonged to the host of the file's first entry. */
        if (!before)
            host->pruned_ns = MAX(host->pruned_ns, reader->pruned_ns);

        note_life(host, extent, before, before_end_ns);
        warn_of_step(host, range, pj_rows_integer(rows, STEPPED_FROM_NS), extent.begin_ns);
        before = host;
        before_end_ns = extent.end_ns;
        surveyed->last_row = pj_rows_integer(rows, ROW);

        if (is_in_range(extent, range) && note_entry(host, extent, rows) < 0)
            return PJ_NO_MEMORY(error);
        if (is_relevant(extent, range) && note_run(runs, surveyed->file, rows) < 0)
            return PJ_NO_MEMORY(error);
    }
    if (before && reader->is_live)
        warn_if_early(before, statement->terms, before_end_ns);
    if (before)
        note_ledger(before, reader, before_end_ns);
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
        int64_t row = pj_rows_integer(rows, 0);
        const char *origin = pj_rows_text(rows, 1);
        int64_t serial = pj_rows_integer(rows, 2);
        struct pj_span extent = read_extent(rows, 3);

        if (!is_relevant(extent, pj_terms_range(terms)))
            continue;
        if (pj_copies_add(copies, pj_entry_key(origin, serial), surveyed->file, row) < 0)
            return PJ_NO_MEMORY(error);
    }
    return pj_reader_error(reader, error);
}
