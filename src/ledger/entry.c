/* SPDX-License-Identifier: MIT */
#include "ledger/entry.h"

#include "base/index.h"
#include "base/text.h"

#include <string.h>
#include <sys/param.h>

uint64_t pj_mix_text(uint64_t hash, const char *text)
{
    do
        hash = pj_mix(hash, (unsigned char)*text + 1U);
    while (*text++);
    return hash;
}

uint64_t pj_entry_key(const char *origin, int64_t serial)
{
    return pj_mix(pj_mix_text(1, origin), (uint64_t)serial);
}

static uint64_t mix_row(uint64_t hash, struct pj_rows *rows, size_t first_column)
{
    struct pj_sql_value values[PJ_MAX_COLUMNS];
    size_t count = rows ? pj_rows_values(rows, values) : 0;

    for (size_t i = first_column; i < count; i++) {
        if (values[i].text)
            hash = pj_mix_text(hash, values[i].text);
        else
            hash = pj_mix(hash, (uint64_t)values[i].integer);
    }
    return hash;
}

uint64_t pj_labels_digest(struct pj_reader *reader, int64_t workload_id)
{
    struct pj_memo *memo = pj_reader_memo(reader, workload_id);

    if (memo->number == 0)
        memo->number = mix_row(1, pj_reader_labels(reader, workload_id), 0);
    return memo->number;
}

/* Rows are summed, and workloads go by their labels, since each file numbers them its own way. */
static uint64_t digest(struct pj_reader *reader, int64_t id)
{
    uint64_t sum = 0;

    for (struct pj_rows *rows = pj_reader_books(reader, id); pj_rows_next(rows);)
        sum += mix_row(1, rows, 0);

    for (struct pj_rows *rows = pj_reader_usage(reader, id); pj_rows_next(rows);)
        sum += mix_row(pj_labels_digest(reader, pj_rows_integer(rows, 0)), rows, 1);
    return sum;
}

int pj_entry_read(struct pj_entry *entry, struct pj_reader *reader, int64_t id,
                  struct pj_error *error)
{
    struct pj_rows *rows = PJ_QUERY(reader->sql,
                                    "SELECT revision, begin_ns, end_ns, (SELECT sum(measured_uj) "
                                    "FROM books WHERE entry_id = ?1), run = '', host, trail "
                                    "FROM entries WHERE id = ?1",
                                    PJ_INTEGER(id));

    *entry = (struct pj_entry){0};
    if (!pj_rows_next(rows))
        return pj_reader_lacks_row(reader, error);

    *entry = (struct pj_entry){
        .id = id,
        .revision = pj_rows_integer(rows, 0),
        .begin_ns = MAX(pj_rows_integer(rows, 1), 0),
        .end_ns = MAX(pj_rows_integer(rows, 2), 0),
        .measured_uj = pj_rows_integer(rows, 3),
        .is_of_version1 = pj_rows_integer(rows, 4),
        .host = strdup(pj_rows_text(rows, 5)),
        .trail = strdup(pj_rows_text(rows, 6)),
    };
    if (!entry->host || !entry->trail)
        return PJ_NO_MEMORY(error);

    entry->digest = digest(reader, id);
    return pj_reader_error(reader, error);
}

void pj_entry_clear(struct pj_entry *entry)
{
    free(entry->host);
    free(entry->trail);
}

/* An item of a trail of version 1, which version1.c describes. */
struct stretch {
    int64_t begin_ns, end_ns;
    bool was_pruned; /* it began at `begin_ns` or earlier */
};

static bool next_stretch(const char **trail, struct stretch *stretch)
{
    char *rest;

    stretch->was_pruned = **trail == '<';
    stretch->begin_ns = strtoll(*trail + stretch->was_pruned, &rest, 10);
    if (*rest != '-')
        return false;

    stretch->end_ns = strtoll(rest + 1, &rest, 10);
    *trail = rest + strspn(rest, " ");
    return true;
}

static bool is_same_stretch(struct stretch a, struct stretch b)
{
    return a.begin_ns == b.begin_ns || (a.was_pruned && b.begin_ns < a.begin_ns) ||
           (b.was_pruned && a.begin_ns < b.begin_ns);
}

/* Negative if `a` has gone further. An original's stretch goes on where its clone's ends. */
static int compare_progress(const struct pj_entry *a, const struct pj_entry *b)
{
    const char *trail_a = a->trail, *trail_b = b->trail;
    struct stretch x, y;

    if (!a->is_of_version1)
        return PJ_COMPARE(strlen(b->trail), strlen(a->trail));

    for (;;) {
        bool has_x = next_stretch(&trail_a, &x), has_y = next_stretch(&trail_b, &y);

        if (!has_x || !has_y)
            return has_y - has_x ?: PJ_COMPARE(b->measured_uj, a->measured_uj);
        if (x.end_ns != y.end_ns)
            return PJ_COMPARE(y.end_ns, x.end_ns);
    }
}

static int compare_age(const struct pj_entry *a, const struct pj_entry *b)
{
    return compare_progress(a, b) ?: PJ_COMPARE(b->revision, a->revision);
}

int pj_entry_compare(const struct pj_entry *a, const struct pj_entry *b)
{
    int order = b->is_of_version1 - a->is_of_version1;

    if (order == 0)
        order = compare_age(a, b);
    if (order == 0)
        order = PJ_COMPARE(a->digest, b->digest);
    return order ?: strcmp(a->host, b->host);
}

/* Each letter stands for a write, and writes are evenly spaced. */
static bool has_forked(const struct pj_entry *first, const struct pj_entry *second,
                       int64_t *fork_ns)
{
    size_t length = strlen(second->trail), common = 0;

    while (common < length && first->trail[common] == second->trail[common])
        common++;
    if (common == length)
        return false;

    int64_t each_ns = (second->end_ns - second->begin_ns) / (int64_t)length;
    *fork_ns = second->begin_ns + each_ns * (int64_t)common;
    return true;
}

/* While a BMC was silent, version 1 had joules and no stretches. Two copies that end in the same
 * second cannot differ by more than that second's energy, for which this leaves a margin. */
static bool differs_without_stretches(const struct pj_entry *first, const struct pj_entry *second)
{
    double seconds = (double)(first->end_ns - first->begin_ns) / 1e9;
    double more_uj = (double)first->measured_uj - (double)second->measured_uj;

    if (second->end_ns != first->end_ns)
        return second->end_ns > first->end_ns;
    return more_uj * seconds > 3 * (double)first->measured_uj;
}

static bool has_forked_in_version1(const struct pj_entry *first, const struct pj_entry *second,
                                   int64_t *fork_ns)
{
    const char *ours = first->trail, *theirs = second->trail;
    struct stretch x, y = {0};

    while (next_stretch(&theirs, &y)) {
        if (!next_stretch(&ours, &x) || !is_same_stretch(x, y))
            return true;

        /* Only the second's last stretch may be the shorter, as it is in a stale copy. */
        *fork_ns = MIN(x.end_ns, y.end_ns);
        if (*theirs ? x.end_ns != y.end_ns : x.end_ns < MIN(y.end_ns, second->end_ns))
            return true;
    }

    /* A clone of the memory has the same stretches, so only its joules give it away. */
    bool is_complete = !*ours && y.end_ns >= second->end_ns && second->end_ns == first->end_ns;
    *fork_ns = second->begin_ns;
    if (!*first->trail && differs_without_stretches(first, second))
        return true;
    if (is_complete)
        return second->measured_uj != first->measured_uj;
    return second->measured_uj > first->measured_uj;
}

enum pj_relation pj_entry_relate(const struct pj_entry *first, const struct pj_entry *second,
                                 int64_t *fork_ns)
{
    *fork_ns = 0;
    if (first->is_of_version1 ? has_forked_in_version1(first, second, fork_ns)
                              : has_forked(first, second, fork_ns))
        return PJ_FORKED;
    if (compare_age(first, second) == 0 && first->digest != second->digest)
        return PJ_CONFLICTING;
    return PJ_SUPERSEDED;
}
