/* SPDX-License-Identifier: MIT */
#include "bill/fleet.h"

#include "bill/entries.h"
#include "bill/files.h"
#include "bill/survey.h"
#include "config/grouping.h"

#include <sys/param.h>

struct fleet {
    struct pj_statement *statement;
    const struct pj_log *log;
    struct pj_strings paths, groups;
    struct file {
        struct pj_surveyed surveyed;
        bool is_shared; /* it or another file may have a second copy of one of its entries */
        bool is_refused;
    } * files;
    struct pj_copies copies; /* in the files that are shared */
    size_t n_refused;
};

static void clear_fleet(struct fleet *fleet)
{
    pj_strings_clear(&fleet->paths);
    pj_strings_clear(&fleet->groups);
    pj_copies_clear(&fleet->copies);
    free(fleet->files);
}

static void refuse(struct fleet *fleet, size_t file, const struct pj_error *why)
{
    pj_log(fleet->log, PJ_ERROR, "cannot bill %.300s: %.550s", fleet->paths.items[file], why->text);
    fleet->files[file].is_refused = true;
    fleet->n_refused++;
}

static void survey_files(struct fleet *fleet)
{
    __attribute__((cleanup(pj_copies_clear))) struct pj_copies runs = {0};
    struct pj_error why;

    for (size_t i = 0; i < fleet->paths.count; i++) {
        PJ_AUTO(pj_reader_close) struct pj_reader *reader = NULL;
        struct pj_surveyed *surveyed = &fleet->files[i].surveyed;

        surveyed->file = i;
        if (pj_reader_open(fleet->paths.items[i], &reader, &why) < 0 ||
            pj_survey_file(reader, surveyed, &runs, fleet->statement, &why) < 0)
            refuse(fleet, i, &why);
    }

    pj_copies_sort_by_key(&runs);
    for (size_t i = 1; i < runs.count; i++) {
        if (runs.items[i - 1].key == runs.items[i].key) {
            fleet->files[runs.items[i - 1].file].is_shared = true;
            fleet->files[runs.items[i].file].is_shared = true;
        }
    }
}

static void list_shared_entries(struct fleet *fleet, size_t file)
{
    PJ_AUTO(pj_reader_close) struct pj_reader *reader = NULL;
    size_t n_before = fleet->copies.count;
    struct pj_error why;

    if (pj_reader_open(fleet->paths.items[file], &reader, &why) < 0 ||
        pj_survey_entries(reader, &fleet->files[file].surveyed, fleet->statement->terms,
                          &fleet->copies, &why) < 0) {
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

/* `chosen` has the copies of a file that is shared. */
static int bill_file(struct fleet *fleet, size_t file, const struct pj_copies *chosen,
                     struct pj_error *error)
{
    __attribute__((cleanup(pj_copies_clear))) struct pj_copies all = {0};
    PJ_AUTO(pj_reader_close) struct pj_reader *reader = NULL;

    int err = pj_reader_open(fleet->paths.items[file], &reader, error);
    if (err == 0 && !fleet->files[file].is_shared) {
        err = pj_survey_entries(reader, &fleet->files[file].surveyed, fleet->statement->terms, &all,
                                error);
        chosen = &all;
    }
    return err ?: pj_entries_bill(reader, chosen, fleet->statement, &fleet->groups, error);
}

/* Returns an error only if the other files cannot be billed either. */
static int bill_files(struct fleet *fleet, struct pj_error *error)
{
    struct pj_coverage *coverage = &fleet->statement->coverage;
    size_t next = 0;

    for (size_t i = 0; i < coverage->count; i++)
        pj_spans_unite(&coverage->hosts[i]->holding);

    for (size_t file = 0; file < fleet->paths.count; file++) {
        struct pj_copies chosen = {0};

        for (; next < fleet->copies.count && fleet->copies.items[next].file == file; next++) {
            if (chosen.count++ == 0)
                chosen.items = &fleet->copies.items[next];
        }

        int err = fleet->files[file].is_refused ? 0 : bill_file(fleet, file, &chosen, error);
        if (err == -ERANGE || err == -ENOMEM)
            return err;
        if (err < 0)
            refuse(fleet, file, error);
    }
    return 0;
}

static int refuse_empty_range(const struct pj_coverage *coverage, struct pj_error *error)
{
    int64_t first_ns = INT64_MAX, last_ns = 0;
    char first[PJ_TIME_SIZE], last[PJ_TIME_SIZE];

    for (size_t i = 0; i < coverage->count; i++) {
        first_ns = MIN(first_ns, coverage->hosts[i]->life.begin_ns);
        last_ns = MAX(last_ns, coverage->hosts[i]->life.end_ns);
    }
    if (last_ns == 0)
        return PJ_FAIL(error, -ENODATA,
                       "these ledgers have no data yet. collectd fills them from its first "
                       "interval on");
    return PJ_FAIL(error, -ENODATA,
                   "these ledgers have no data in this range. They reach from %s to %s: check "
                   "--month, --from and --to, and that the exports still run",
                   pj_time_format(first_ns / PJ_SECOND_NS, false, first),
                   pj_time_format(last_ns / PJ_SECOND_NS, false, last));
}

static int check_key(const char *key, const struct pj_strings *groups, struct pj_error *error)
{
    char known[PJ_MESSAGE_SIZE / 2] = "host, month, day, hour";

    if (pj_list_has(PJ_PLACE_AND_TIME_KEYS, key) || pj_key_parse(key) < PJ_N_BUILT_IN_KEYS)
        return 0;

    for (enum pj_key i = 0; i < PJ_N_BUILT_IN_KEYS; i++)
        pj_append(known, sizeof known, ", ", "%s", pj_key_names[i]);
    for (size_t i = 0; i < groups->count; i++) {
        if (pj_grouping_is_called(groups->items[i], key))
            return 0;
        pj_append(known, sizeof known, ", ", "%s", groups->items[i]);
    }
    return PJ_FAIL(error, -ENOKEY,
                   "--by \"%.100s\" is not in these ledgers for this range. They have %s. A group "
                   "is kept from when a GroupBy names it",
                   key, known);
}

/* With no workload at all, nothing shows which groups there are. */
static int check_keys(const struct fleet *fleet, struct pj_error *error)
{
    const struct pj_statement *statement = fleet->statement;
    bool has_workload = false;
    int err = 0;

    for (size_t i = 0; i < statement->n_lines; i++)
        has_workload |= statement->lines[i]->party->kind == PJ_LINE_WORKLOADS;
    for (size_t i = 0; has_workload && err == 0 && i < statement->terms->keys.count; i++)
        err = check_key(statement->terms->keys.items[i], &fleet->groups, error);
    return err;
}

int pj_fleet_bill(char *const *names, struct pj_statement *statement, const struct pj_log *log,
                  struct pj_error *error)
{
    __attribute__((cleanup(clear_fleet))) struct fleet fleet = {.statement = statement, .log = log};

    int err = pj_sql_check_build(error)
                  ?: pj_ledger_files_list(&fleet.paths, names, &statement->warnings, error);
    if (err < 0)
        return err;

    fleet.files = calloc(fleet.paths.count + 1, sizeof *fleet.files);
    if (!fleet.files)
        return PJ_NO_MEMORY(error);

    survey_files(&fleet);
    err = choose_copies(&fleet, error) ?: bill_files(&fleet, error);
    if (err < 0)
        return err;
    if (fleet.n_refused > 0)
        return PJ_FAIL(error, -EILSEQ, "there is no bill, since %zu of %zu files cannot be read",
                       fleet.n_refused, fleet.paths.count);
    if (statement->n_lines == 0)
        return refuse_empty_range(&statement->coverage, error);

    err = check_keys(&fleet, error);
    if (err < 0)
        return err;

    pj_statement_finish(statement);
    if (pj_coverage_sum_up(&statement->coverage, statement->terms, &statement->warnings) < 0 ||
        statement->warnings.is_incomplete)
        return PJ_NO_MEMORY(error);
    return 0;
}
