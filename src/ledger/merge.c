/* SPDX-License-Identifier: MIT */
#include "ledger/merge.h"

#include "base/array.h"
#include "ledger/entry.h"
#include "ledger/schema.h"
#include "ledger/tables.h"

#include <string.h>

/* What to do with an entry: `row` is the stale copy that it replaces, or 0 to add it. */
struct change {
    int64_t from_row, row;
};

struct plan {
    struct change *changes;
    size_t count, capacity;
};

/* Returns 1 if the entry is to be copied, 0 if not, or -errno with a text. */
static int judge(struct pj_merge *merge, struct pj_reader *from, struct pj_reader *before,
                 struct pj_rows *copies, struct change *change, struct pj_error *error)
{
    __attribute__((cleanup(pj_entry_clear))) struct pj_entry entry = {0};
    int64_t fork_ns;

    int err = pj_entry_read(&entry, from, change->from_row, error);
    while (err == 0 && pj_rows_next(copies)) {
        __attribute__((cleanup(pj_entry_clear))) struct pj_entry copy = {0};

        err = pj_entry_read(&copy, before, pj_rows_integer(copies, 0), error);
        if (err < 0)
            return err;

        bool is_later = pj_entry_compare(&entry, &copy) < 0;
        enum pj_relation relation = is_later ? pj_entry_relate(&entry, &copy, &fork_ns)
                                             : pj_entry_relate(&copy, &entry, &fork_ns);
        if (relation == PJ_FORKED)
            continue;
        if (relation == PJ_CONFLICTING && merge->n_conflicts++ == 0)
            merge->conflict_ns = entry.begin_ns;
        if (relation == PJ_CONFLICTING || !is_later)
            return 0;
        change->row = copy.id;
    }
    return err < 0 ? err : 1;
}

static int make_plan(struct pj_merge *merge, struct pj_reader *from, struct pj_reader *before,
                     struct pj_sql *to, struct plan *plan, struct pj_error *error)
{
    struct pj_rows *rows =
        pj_sql_query(from->sql, "SELECT run, serial, origin, id FROM entries ORDER BY id", NULL);

    while (pj_rows_next(rows)) {
        struct pj_sql_value key[PJ_MAX_COLUMNS];
        struct change change = {.from_row = pj_rows_integer(rows, 3)};

        pj_rows_values(rows, key);

        struct pj_rows *copies = pj_sql_query(
            to, "SELECT id FROM entries WHERE run = ? AND serial = ? AND origin = ?", key);
        int is_wanted = judge(merge, from, before, copies, &change, error);
        if (is_wanted < 0)
            return is_wanted;
        if (!is_wanted)
            continue;
        if (PJ_RESERVE(plan->changes, plan->capacity, plan->count + 1) < 0)
            return PJ_NO_MEMORY(error);
        plan->changes[plan->count++] = change;
    }
    return pj_reader_error(from, error);
}

/* The statement takes the entry's row, and then the values of one of `rows`. */
static void copy_rows(struct pj_rows *rows, struct pj_sql *to, const char *statement, int64_t row)
{
    struct pj_sql_value values[1 + PJ_MAX_COLUMNS] = {PJ_INTEGER(row)};

    while (pj_rows_next(rows)) {
        pj_rows_values(rows, values + 1);
        pj_sql_run(to, statement, values);
    }
}

/* A stale copy keeps its row, by which a bill that is under way knows it. */
static void copy_head(struct pj_reader *from, struct pj_sql *to, struct change *change)
{
    /* clang-format off */
    static const char select[] =
        "SELECT id" PJ_ENTRY_COLUMNS(PJ_NAMES) " FROM entries WHERE id = ?";
    static const char insert[] =
        "INSERT INTO entries (id" PJ_ENTRY_COLUMNS(PJ_NAMES) ") "
        "VALUES (?" PJ_ENTRY_COLUMNS(PJ_MARKS) ")";
    /* clang-format on */
    struct pj_sql_value values[PJ_MAX_COLUMNS];

    if (change->row != 0)
        pj_tables_delete_entries(to, change->row, change->row);
    else
        change->row = pj_sql_run(to, "SELECT coalesce(max(id), 0) + 1 FROM entries", NULL);

    struct pj_rows *rows = PJ_QUERY(from->sql, select, PJ_INTEGER(change->from_row));
    if (!pj_rows_next(rows))
        return;

    pj_rows_values(rows, values);
    values[0] = PJ_INTEGER(change->row);
    pj_sql_run(to, insert, values);
}

static int64_t find_workload(struct pj_reader *from, struct pj_sql *to, int64_t workload_id)
{
    struct pj_memo *memo = pj_reader_memo(from, workload_id);
    struct pj_sql_value labels[PJ_MAX_COLUMNS];

    struct pj_rows *rows = memo->number == 0 ? pj_reader_labels(from, workload_id) : NULL;
    if (rows) {
        pj_rows_values(rows, labels);
        memo->number = (uint64_t)pj_tables_workload(to, labels);
    }
    return (int64_t)memo->number;
}

static void copy_contents(struct pj_reader *from, struct pj_sql *to, struct change change)
{
    /* clang-format off */
    static const char insert_book[] =
        "INSERT INTO books (entry_id, domain, method, model_percent" PJ_BOOK_COLUMNS(PJ_NAMES) ") "
        "VALUES (?, ?, ?, ?" PJ_BOOK_COLUMNS(PJ_MARKS) ")";
    /* clang-format on */
    struct pj_sql_value values[1 + PJ_MAX_COLUMNS] = {PJ_INTEGER(change.row)};

    copy_rows(pj_reader_books(from, change.from_row), to, insert_book, change.row);
    copy_rows(pj_reader_spans(from, change.from_row), to,
              "INSERT INTO metered (entry_id, begin_ns, end_ns) VALUES (?, ?, ?)", change.row);

    for (struct pj_rows *rows = pj_reader_usage(from, change.from_row); pj_rows_next(rows);) {
        pj_rows_values(rows, values + 1);
        values[1] = PJ_INTEGER(find_workload(from, to, pj_rows_integer(rows, 0)));
        pj_tables_add_usage(to, values);
    }
}

/* All heads come first, so that each workload is looked up once, after the newest entry. */
static void carry_out(struct plan *plan, struct pj_reader *from, struct pj_sql *to)
{
    for (size_t i = 0; i < plan->count; i++)
        copy_head(from, to, &plan->changes[i]);

    /* The memos held digests until now. */
    memset(from->memos, 0, sizeof from->memos);
    for (size_t i = 0; i < plan->count; i++)
        copy_contents(from, to, plan->changes[i]);

    PJ_RUN(to, "UPDATE ledger SET revision = max(revision + ?, ?), pruned_ns = min(pruned_ns, ?)",
           PJ_INTEGER(plan->count > 0), PJ_INTEGER(from->revision), PJ_INTEGER(from->pruned_ns));
}

int pj_merge(struct pj_merge *merge, struct pj_reader *from, struct pj_reader *before,
             struct pj_sql *to, struct pj_error *error)
{
    struct plan plan = {0};

    int err = make_plan(merge, from, before, to, &plan, error);
    if (err == 0) {
        carry_out(&plan, from, to);
        err = pj_reader_error(from, error);
    }
    merge->n_copied = plan.count;
    free(plan.changes);
    return err;
}
