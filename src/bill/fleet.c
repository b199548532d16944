/* SPDX-License-Identifier: MIT */
/* This takes three passes, each with one file open at a time. survey_files() finds the files that
 * share a run, choose_copies() decides which copy of each of their entries counts, and bill_files()
 * adds the entries to the statement. */
#include "bill/fleet.h"

#include "base/assert.h"
#include "bill/entries.h"
#include "bill/files.h"
#include "bill/survey.h"
#include "bill/waiting.h"

#include <sys/param.h>

struct fleet {
    struct pj_statement *statement;
    const struct pj_log *log;
    struct pj_strings paths, *groups;
    struct file {
        struct pj_surveyed surveyed;
        bool is_shared; /* one of its entries may have another copy, here or elsewhere */
        bool is_refused;
    } * files;
    struct pj_copies copies; /* the entries of the shared files */
    size_t n_refused;
};

static void clear_fleet(struct fleet *fleet)
{
    pj_strings_clear(&fleet->paths);
    pj_copies_clear(&fleet->copies);
    free(fleet->files);
}

/* The other files are still read, so that one attempt names all that cannot be billed. */
static void refuse(struct fleet *fleet, size_t file, const struct pj_error *why)
{
    pj_log(fleet->log, PJ_ERROR, "cannot bill %.300s: %.550s", fleet->paths.items[file], why->text);
    fleet->files[file].is_refused = true;
    fleet->n_refused++;
}

static void survey_file(struct fleet *fleet, size_t file, struct pj_copies *runs)
{
    PJ_AUTO(pj_reader_close) struct pj_reader *reader = NULL;
    struct pj_surveyed *surveyed = &fleet->files[file].surveyed;
    struct pj_error why;

    surveyed->file = file;

    int err = pj_reader_open(fleet->paths.items[file], &reader, &why);
    if (err == 0)
        err = pj_survey_file(reader, surveyed, runs, fleet->statement, &why);
    if (err < 0)
        refuse(fleet, file, &why);
}

static void survey_files(struct fleet *fleet)
{
    __attribute__((cleanup(pj_copies_clear))) struct pj_copies runs = {0};

    for (size_t file = 0; file < fleet->paths.count; file++)
        survey_file(fleet, file, &runs);

    /* After sorting, the files that have the same run are neighbours. */
    pj_copies_sort_by_key(&runs);
    for (size_t i = 1; i < runs.count; i++) {
        const struct pj_copy *previous = &runs.items[i - 1], *run = &runs.items[i];

        if (previous->key == run->key) {
            fleet->files[previous->file].is_shared = true;
            fleet->files[run->file].is_shared = true;
        }
    }
}

static void list_shared_entries(struct fleet *fleet, size_t file)
{
    PJ_AUTO(pj_reader_close) struct pj_reader *reader = NULL;
    const struct pj_surveyed *surveyed = &fleet->files[file].surveyed;
    size_t n_before = fleet->copies.count;
    struct pj_error why;

    int err = pj_reader_open(fleet->paths.items[file], &reader, &why);
    if (err == 0)
        err = pj_survey_entries(reader, surveyed, fleet->statement->terms, &fleet->copies, &why);
    if (err < 0) {
        refuse(fleet, file, &why);
        fleet->copies.count = n_before;
    }
}

/* Most files share no run with any other, and so their entries need not be kept in memory. */
static int choose_copies(struct fleet *fleet, struct pj_error *error)
{
    for (size_t i = 0; i < fleet->paths.count; i++) {
        if (fleet->files[i].is_shared && !fleet->files[i].is_refused)
            list_shared_entries(fleet, i);
    }
    return pj_copies_choose(&fleet->copies, fleet->paths.items, &fleet->statement->warnings, error);
}

/* A shared file is billed for the copies in `chosen`. Any other is billed for all its entries. */
static int bill_file(struct fleet *fleet, size_t file, const struct pj_copies *chosen,
                     struct pj_error *error)
{
    __attribute__((cleanup(pj_copies_clear))) struct pj_copies all = {0};
    PJ_AUTO(pj_reader_close) struct pj_reader *reader = NULL;
    const struct pj_surveyed *surveyed = &fleet->files[file].surveyed;

    int err = pj_reader_open(fleet->paths.items[file], &reader, error);
    if (err < 0)
        return err;

    if (!fleet->files[file].is_shared) {
        PJ_ASSERT(chosen->count == 0);
        err = pj_survey_entries(reader, surveyed, fleet->statement->terms, &all, error);
        if (err < 0)
            return err;
        chosen = &all;
    }
    return pj_entries_bill(reader, chosen, fleet->statement, fleet->groups, error);
}

/* Returns a view of the file's copies, which begin at index `first` if it has any. */
static struct pj_copies copies_of_file(const struct pj_copies *all, size_t first, size_t file)
{
    size_t end = first;

    while (end < all->count && all->items[end].file == file)
        end++;
    if (end == first)
        return (struct pj_copies){0};
    return (struct pj_copies){.items = &all->items[first], .count = end - first};
}

/* A fault of one file only refuses that file. An error is returned if it would stop the other files
 * too: a fault in the terms, or a lack of memory. */
static int bill_files(struct fleet *fleet, struct pj_error *error)
{
    struct pj_coverage *coverage = &fleet->statement->coverage;
    size_t n_passed = 0;

    for (size_t i = 0; i < coverage->count; i++)
        pj_spans_unite(&coverage->hosts[i]->holding);

    for (size_t file = 0; file < fleet->paths.count; file++) {
        struct pj_copies chosen = copies_of_file(&fleet->copies, n_passed, file);

        n_passed += chosen.count;
        if (fleet->files[file].is_refused)
            continue;

        int err = bill_file(fleet, file, &chosen, error);
        if (err == -ERANGE || err == -ENOMEM)
            return err;
        if (err < 0)
            refuse(fleet, file, error);
    }
    PJ_ASSERT(n_passed == fleet->copies.count);
    return 0;
}

static int refuse_empty_range(struct pj_statement *statement, struct pj_error *error)
{
    const struct pj_coverage *coverage = &statement->coverage;
    int64_t first_ns = INT64_MAX, last_ns = 0;
    char first[PJ_TIME_SIZE], last[PJ_TIME_SIZE];

    for (size_t i = 0; i < coverage->count; i++) {
        first_ns = MIN(first_ns, coverage->hosts[i]->life.begin_ns);
        last_ns = MAX(last_ns, coverage->hosts[i]->life.end_ns);

        /* A jump of its clock may be the cause. */
        pj_warnings_add_all(&statement->warnings, &coverage->hosts[i]->warnings);
    }
    if (last_ns == 0)
        return PJ_FAIL(error, -ENODATA,
                       "these ledgers have no data yet. The daemon fills them from its first "
                       "interval on");
    return PJ_FAIL(error, -ENODATA,
                   "these ledgers have no data in this range. They reach from %s to %s: check "
                   "--month, --from and --to, and that the exports still run",
                   pj_format_ns(first_ns, first), pj_format_ns(last_ns, last));
}

int pj_fleet_bill(char *const *names, struct pj_statement *statement, struct pj_strings *groups,
                  const struct pj_log *log, struct pj_error *error)
{
    __attribute__((cleanup(clear_fleet))) struct fleet fleet = {
        .statement = statement, .log = log, .groups = groups};

    int err = pj_sql_check_build(error);
    if (err == 0)
        err = pj_ledger_files_list(&fleet.paths, names, &statement->warnings, error);
    if (err == 0 && statement->terms->wait_s > 0)
        err = pj_wait_for_ledgers(&fleet.paths, statement->terms, error);
    if (err < 0)
        return err;

    fleet.files = calloc(fleet.paths.count + 1, sizeof *fleet.files);
    if (!fleet.files)
        return PJ_NO_MEMORY(error);

    survey_files(&fleet);
    err = choose_copies(&fleet, error);
    if (err == 0)
        err = bill_files(&fleet, error);
    if (err < 0)
        return err;
    if (fleet.n_refused > 0)
        return PJ_FAIL(error, -EILSEQ, "there is no bill, since %zu of %zu files cannot be billed",
                       fleet.n_refused, fleet.paths.count);
    if (statement->gathered.count == 0)
        return refuse_empty_range(statement, error);
    return 0;
}
