/* SPDX-License-Identifier: MIT */
#include "bill/fleet.h"

#include "base/cleanup.h"
#include "bill/reader.h"
#include "config/grouping.h"
#include "ledger/sql.h"
#include "schema/keys.h"

#include <string.h>

static int newest_first(const void *a, const void *b)
{
    const struct pj_ledger_copy *x = a, *y = b;

    return strcmp(x->id, y->id) ?: PJ_COMPARE(y->revision, x->revision);
}

static int by_host(const void *a, const void *b)
{
    const struct pj_ledger_copy *x = a, *y = b;

    return strcmp(x->host, y->host) ?: newest_first(a, b);
}

/* Copies with one id and two names are of a host that was renamed, or of two that were cloned. */
static void follow_renames(struct pj_ledger_copy *copies, size_t count,
                           struct pj_statement *statement)
{
    const struct pj_ledger_copy *newest = copies;

    qsort(copies, count, sizeof *copies, newest_first);
    for (struct pj_ledger_copy *copy = copies; copy < copies + count; copy++) {
        if (strcmp(copy->id, newest->id) != 0)
            newest = copy;
        if (strcmp(copy->host, newest->host) == 0)
            continue;
        if (pj_ledger_copy_continues(newest, copy))
            memcpy(copy->host, newest->host, sizeof copy->host);
        else
            pj_statement_warn(statement,
                              "%.200s and %.200s began as one ledger but went on under different "
                              "hosts, so both are billed whole. Keep ledgers out of machine images",
                              newest->path, copy->path);
    }
}

/* Each period is billed from the newest copy that has it. An older one has those that have since
 * been pruned, or that a restored backup lacks. */
static int read_copies(struct pj_ledger_copy *copies, size_t count, struct pj_statement *statement,
                       struct pj_coverage *coverage, struct pj_strings *groups,
                       struct pj_error *error)
{
    struct pj_periods_done done = {0};
    int err = 0;

    qsort(copies, count, sizeof *copies, by_host);
    for (struct pj_ledger_copy *copy = copies; err == 0 && copy < copies + count; copy++) {
        if (copy > copies && (strcmp(copy[-1].id, copy->id) ?: strcmp(copy[-1].host, copy->host)))
            done.count = 0;
        copy->fleet = copies;
        copy->n_fleet = count;
        err = pj_ledger_copy_read(copy, &done, statement, coverage, groups, error);
    }
    free(done.items);
    return err;
}

static int check_key(const char *key, const struct pj_strings *groups, struct pj_error *error)
{
    char known[PJ_MESSAGE_SIZE / 2] = "host, day, hour";

    if (pj_list_has("host,day,hour", key) || pj_key_parse(key) < PJ_N_BUILT_IN_KEYS)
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

int pj_fleet_bill(char *const *paths, struct pj_statement *statement, struct pj_error *error)
{
    __attribute__((cleanup(pj_coverage_clear))) struct pj_coverage coverage = {0};
    PJ_AUTO_STRINGS struct pj_strings groups = {0};
    size_t count = 1;

    while (paths[count])
        count++;

    PJ_AUTO_FREE struct pj_ledger_copy *copies = calloc(count, sizeof *copies);
    int err = copies ? pj_sql_check_build(error) : PJ_NO_MEMORY(error);
    for (size_t i = 0; err == 0 && i < count; i++) {
        copies[i].path = paths[i];
        err = pj_ledger_copy_identify(&copies[i], error);
    }
    if (err < 0)
        return err;

    follow_renames(copies, count, statement);
    err = read_copies(copies, count, statement, &coverage, &groups, error);
    for (size_t i = 0; err == 0 && statement->n_lines > 0 && i < statement->terms->keys.count; i++)
        err = check_key(statement->terms->keys.items[i], &groups, error);
    if (err < 0)
        return err;

    pj_statement_finish(statement);
    return pj_coverage_sum_up(&coverage, statement) < 0 ? PJ_NO_MEMORY(error) : 0;
}
