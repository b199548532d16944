/* SPDX-License-Identifier: MIT */
#include "bill/fleet.h"

#include "base/file.h"
#include "bill/entries.h"
#include "bill/survey.h"
#include "config/grouping.h"

#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

struct fleet {
    struct pj_statement *statement;
    const struct pj_log *log;
    struct pj_strings paths, groups;
    struct pj_copies copies;
    size_t n_refused;
};

static void clear_fleet(struct fleet *fleet)
{
    pj_strings_clear(&fleet->paths);
    pj_strings_clear(&fleet->groups);
    pj_copies_clear(&fleet->copies);
}

static void refuse(struct fleet *fleet, const char *path, const struct pj_error *why)
{
    pj_log(fleet->log, PJ_ERROR, "cannot bill %.300s: %.550s", path, why->text);
    fleet->n_refused++;
}

/* A file that ends in .db is taken even if it is no database, so that a damaged one is named. */
static bool is_ledger(const char *directory, const char *name)
{
    const char *extension = strrchr(name, '.');
    char path[PATH_MAX], header[sizeof "SQLite format 3"];
    struct stat status;

    if (*name == '.')
        return false;
    if (extension && strcmp(extension, ".db") == 0)
        return true;

    pj_format(path, sizeof path, "%s/%s", directory, name);
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           pj_file_read(directory, name, header, sizeof header) == 0 &&
           strcmp(header, "SQLite format 3") == 0;
}

static int list_directory(struct fleet *fleet, const char *directory, struct pj_error *error)
{
    PJ_AUTO_STRINGS struct pj_strings names = {0};
    const char *slash = directory[strlen(directory) - 1] == '/' ? "" : "/";
    size_t n_before = fleet->paths.count;

    int err = pj_dir_list(directory, ".", &names);
    if (err < 0)
        return PJ_FAIL(error, err, "cannot list %.300s: %s", directory, pj_strerror(err));

    for (size_t i = 0; i < names.count; i++) {
        PJ_AUTO_FREE char *path = NULL;

        if (is_ledger(directory, names.items[i]) &&
            (pj_format_new(&path, "%s%s%s", directory, slash, names.items[i]) < 0 ||
             pj_strings_add(&fleet->paths, path) < 0))
            return PJ_NO_MEMORY(error);
    }
    if (fleet->paths.count == n_before)
        return PJ_FAIL(error, -ENOENT,
                       "%.300s has no ledger in it. Name the directory that holds the *.db files",
                       directory);
    return 0;
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static int list_files(struct fleet *fleet, char *const *names, struct pj_error *error)
{
    struct stat status;
    int err = 0;

    for (; err == 0 && *names; names++) {
        if (stat(*names, &status) == 0 && S_ISDIR(status.st_mode))
            err = list_directory(fleet, *names, error);
        else if (pj_strings_add(&fleet->paths, *names) < 0)
            err = PJ_NO_MEMORY(error);
    }
    if (err == 0 && fleet->paths.count > 0)
        qsort(fleet->paths.items, fleet->paths.count, sizeof(char *), compare_paths);
    return err;
}

static void survey_file(struct fleet *fleet, size_t file)
{
    PJ_AUTO(pj_reader_close) struct pj_reader *reader = NULL;
    size_t n_before = fleet->copies.count;
    struct pj_error why;

    if (pj_reader_open(fleet->paths.items[file], &reader, &why) < 0 ||
        pj_survey_file(reader, file, &fleet->copies, fleet->statement, &why) < 0) {
        refuse(fleet, fleet->paths.items[file], &why);
        fleet->copies.count = n_before;
    }
}

/* Returns an error only if the other files cannot be billed either. */
static int bill_file(struct fleet *fleet, const struct pj_copy *copies, size_t count,
                     struct pj_error *error)
{
    PJ_AUTO(pj_reader_close) struct pj_reader *reader = NULL;
    const char *path = fleet->paths.items[copies->file];

    int err =
        pj_reader_open(path, &reader, error)
            ?: pj_entries_bill(reader, copies, count, fleet->statement, &fleet->groups, error);
    if (err == 0 || err == -ERANGE || err == -ENOMEM)
        return err;
    refuse(fleet, path, error);
    return 0;
}

static int bill_files(struct fleet *fleet, struct pj_error *error)
{
    struct pj_coverage *coverage = &fleet->statement->coverage;
    const struct pj_copy *copies = fleet->copies.items;
    int err = 0;

    for (size_t i = 0; i < coverage->count; i++)
        pj_spans_unite(&coverage->hosts[i]->holding);

    for (size_t first = 0, next = 0; err == 0 && first < fleet->copies.count; first = next) {
        while (next < fleet->copies.count && copies[next].file == copies[first].file)
            next++;
        err = bill_file(fleet, &copies[first], next - first, error);
    }
    return err;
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

    int err = pj_sql_check_build(error) ?: list_files(&fleet, names, error);
    if (err < 0)
        return err;

    for (size_t i = 0; i < fleet.paths.count; i++)
        survey_file(&fleet, i);

    err = pj_copies_choose(&fleet.copies, fleet.paths.items, &statement->warnings, error)
              ?: bill_files(&fleet, error);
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
