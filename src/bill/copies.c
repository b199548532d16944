/* SPDX-License-Identifier: MIT */
#include "bill/copies.h"

#include "base/calendar.h"
#include "bill/spans.h"
#include "ledger/entry.h"

#include <sys/param.h>

#define NO_RIVAL UINT32_MAX

/* A copy of an entry that is in more than one place. */
struct rival {
    struct pj_copy *copy;
    struct pj_entry entry;
};

struct rivals {
    struct rival *items;
    size_t count, capacity;
};

int pj_copies_add(struct pj_copies *copies, uint64_t key, size_t file, int64_t row)
{
    if (PJ_RESERVE(copies->items, copies->capacity, copies->count + 1) < 0)
        return -ENOMEM;
    copies->items[copies->count++] =
        (struct pj_copy){.key = key, .row = row, .file = (uint32_t)file};
    return 0;
}

void pj_copies_clear(struct pj_copies *copies)
{
    free(copies->items);
}

static int by_file(const void *a, const void *b)
{
    const struct pj_copy *x = a, *y = b;

    return PJ_COMPARE(x->file, y->file) ?: PJ_COMPARE(x->row, y->row);
}

static int by_key(const void *a, const void *b)
{
    const struct pj_copy *x = a, *y = b;

    return PJ_COMPARE(x->key, y->key) ?: by_file(a, b);
}

static int by_first_file(const void *a, const void *b)
{
    const struct pj_copy *x = a, *y = b;

    return PJ_COMPARE(x->first_file, y->first_file) ?: by_file(a, b);
}

static int latest_first(const void *a, const void *b)
{
    const struct rival *x = a, *y = b;

    if (x->copy->key != y->copy->key)
        return PJ_COMPARE(x->copy->key, y->copy->key);
    return pj_entry_compare(&x->entry, &y->entry) ?: by_file(x->copy, y->copy);
}

void pj_copies_sort_by_key(struct pj_copies *copies)
{
    if (copies->count > 0)
        qsort(copies->items, copies->count, sizeof *copies->items, by_key);
}

/* Brings together the copies that are settled together. Those that have no rival come last. */
static void sort_into_families(struct pj_copies *copies)
{
    struct pj_copy *items = copies->items;

    pj_copies_sort_by_key(copies);
    for (size_t i = 0; i < copies->count; i++) {
        if (i > 0 && items[i - 1].key == items[i].key)
            items[i].first_file = items[i - 1].first_file;
        else if (i + 1 < copies->count && items[i + 1].key == items[i].key)
            items[i].first_file = items[i].file;
        else
            items[i].first_file = NO_RIVAL;
    }
    qsort(items, copies->count, sizeof *items, by_first_file);
}

static void clear_rivals(struct rivals *rivals)
{
    for (size_t i = 0; i < rivals->count; i++)
        pj_entry_clear(&rivals->items[i].entry);
    free(rivals->items);
}

/* Reads the copies from `*next` on that are in the same file and family, and moves past them. */
static int read_file(struct rivals *rivals, struct pj_copy **next, const struct pj_copy *end,
                     const char *path, struct pj_error *error)
{
    PJ_AUTO(pj_reader_close) struct pj_reader *reader = NULL;
    const struct pj_copy *first = *next;
    struct pj_error why;

    int err = pj_reader_open(path, &reader, &why);
    for (; err == 0 && *next < end && (*next)->file == first->file; ++*next) {
        if (PJ_RESERVE(rivals->items, rivals->capacity, rivals->count + 1) < 0)
            return PJ_NO_MEMORY(error);

        struct rival *rival = &rivals->items[rivals->count++];
        rival->copy = *next;
        err = pj_entry_read(&rival->entry, reader, rival->copy->row, &why);
    }
    return err < 0 ? PJ_FAIL(error, err, "cannot bill %.300s: %.500s", path, why.text) : 0;
}

static void warn_of_fork(const struct rival *first, const struct rival *second,
                         struct pj_warnings *warnings)
{
    char time[PJ_TIME_SIZE];

    if (second->copy->from_ns > second->entry.begin_ns)
        pj_warn(warnings,
                "%.200s and %.200s began as one host, which was cloned or restored at about %s. "
                "Their common part of that period is billed once, as a share by time",
                first->entry.host, second->entry.host,
                pj_time_format(second->copy->from_ns / PJ_SECOND_NS, false, time));
    else if (second->copy->from_ns == second->entry.begin_ns)
        pj_warn(warnings,
                "%.200s and %.200s began as one ledger, and have different joules for the same "
                "periods, as clones do. Both are billed",
                first->entry.host, second->entry.host);
}

/* `first` is the latest copy of the rival's entry, and all up to the rival have been judged. */
static int judge(const struct rival *first, const struct rival *rival, char *const *paths,
                 struct pj_warnings *warnings, struct pj_error *error)
{
    const struct rival *nearest = NULL;
    char time[PJ_TIME_SIZE];
    int64_t fork_ns;

    for (const struct rival *kept = first; kept < rival; kept++) {
        if (kept->copy->from_ns == INT64_MAX)
            continue;

        enum pj_relation relation = pj_entry_relate(&kept->entry, &rival->entry, &fork_ns);
        if (relation == PJ_CONFLICTING)
            return PJ_FAIL(error, -EEXIST,
                           "%.300s and %.300s differ in the period from %s, and neither is the "
                           "later copy, so one of them has been edited. Leave that one out",
                           paths[MIN(kept->copy->file, rival->copy->file)],
                           paths[MAX(kept->copy->file, rival->copy->file)],
                           pj_time_format(rival->entry.begin_ns / PJ_SECOND_NS, false, time));
        if (relation == PJ_SUPERSEDED) {
            rival->copy->from_ns = INT64_MAX;
            return 0;
        }
        if (fork_ns > rival->copy->from_ns) {
            rival->copy->from_ns = fork_ns;
            nearest = kept;
        }
    }
    if (nearest)
        warn_of_fork(nearest, rival, warnings);
    return 0;
}

static int settle_family(struct pj_copy *next, const struct pj_copy *end, char *const *paths,
                         struct pj_warnings *warnings, struct pj_error *error)
{
    __attribute__((cleanup(clear_rivals))) struct rivals rivals = {0};
    int err = 0;

    while (err == 0 && next < end)
        err = read_file(&rivals, &next, end, paths[next->file], error);
    if (err < 0 || rivals.count == 0)
        return err;

    qsort(rivals.items, rivals.count, sizeof *rivals.items, latest_first);
    for (size_t i = 0, first = 0; err == 0 && i < rivals.count; i++) {
        if (rivals.items[i].copy->key != rivals.items[first].copy->key)
            first = i;
        err = judge(&rivals.items[first], &rivals.items[i], paths, warnings, error);
    }
    return err;
}

/* Only one family's entries are in memory at a time, and only one file is open. */
int pj_copies_choose(struct pj_copies *copies, char *const *paths, struct pj_warnings *warnings,
                     struct pj_error *error)
{
    if (copies->count == 0)
        return 0;

    const struct pj_copy *end = copies->items + copies->count;
    int err = 0;

    sort_into_families(copies);
    for (struct pj_copy *first = copies->items, *next = first;
         err == 0 && first < end && first->first_file != NO_RIVAL; first = next) {
        while (next < end && next->first_file == first->first_file)
            next++;
        err = settle_family(first, next, paths, warnings, error);
    }
    qsort(copies->items, copies->count, sizeof *copies->items, by_file);
    return err;
}
