/* SPDX-License-Identifier: MIT */
#include "bill/lines.h"

#include <stdlib.h>
#include <string.h>

const char *const pj_line_kind_names[PJ_N_LINE_KINDS] = {"workloads", "idle", "other"};

/* A value of one key. It is kept once, however many parties have it. */
struct value {
    const struct pj_bill_key *key;
    const char *text;
    char own_text[];
};

static int compare_values(const void *a, const void *b)
{
    const struct value *x = a, *y = b;

    if (x->key != y->key)
        return PJ_COMPARE(x->key, y->key);
    return pj_bill_key_compare(x->key, x->text, y->text);
}

static const char *keep_value(struct pj_lines *lines, const struct pj_bill_key *key,
                              const char *text)
{
    lines->values.compare = compare_values;

    struct value *value = pj_index_find(&lines->values, &(struct value){key, text});
    if (value) {
        pj_settle_spelling(value->own_text, text);
        return value->text;
    }

    size_t size = strlen(text) + 1;
    value = malloc(sizeof *value + size);
    if (!value)
        return NULL;

    value->key = key;
    value->text = memcpy(value->own_text, text, size);
    if (pj_index_add(&lines->values, value) < 0) {
        free(value);
        return NULL;
    }
    return value->text;
}

static int compare_parties(const void *a, const void *b)
{
    const struct pj_party *x = a, *y = b;

    if (x->kind != y->kind)
        return PJ_COMPARE(x->kind, y->kind);
    return memcmp(x->values, y->values, x->count * sizeof *x->values);
}

static bool has_value(const struct pj_lines *lines, enum pj_line_kind kind, size_t index)
{
    const struct pj_bill_key *key = &lines->keys->items[index];

    if (!(lines->divided_by & PJ_KEY_BIT(index)) || key->is_of_time)
        return false;
    return kind == PJ_LINE_WORKLOADS || key->is_of_host;
}

int pj_lines_note_value(struct pj_lines *lines, size_t key, const char *text)
{
    const struct value wanted = {&lines->keys->items[key], text};
    const struct value *known = pj_index_find(&lines->values, &wanted);
    bool differs = known && strcmp(known->text, text) != 0;

    return keep_value(lines, wanted.key, text) ? differs : -ENOMEM;
}

struct pj_party *pj_lines_party(struct pj_lines *lines, enum pj_line_kind kind,
                                const char *const *values)
{
    size_t count = lines->keys->count;

    PJ_AUTO_FREE struct pj_party *party = calloc(1, sizeof *party + count * sizeof *values);
    if (!party)
        return NULL;

    party->kind = kind;
    party->count = count;
    for (size_t i = 0; i < count; i++) {
        if (!has_value(lines, kind, i))
            continue;
        party->values[i] = keep_value(lines, &lines->keys->items[i], values[i]);
        if (!party->values[i])
            return NULL;
    }

    lines->parties.compare = compare_parties;

    struct pj_party *known = pj_index_find(&lines->parties, party);
    if (known)
        return known;
    if (pj_index_add(&lines->parties, party) < 0)
        return NULL;
    return PJ_TAKE(party);
}

/* Each party exists only once, so its address identifies it. */
static int compare_lines(const void *a, const void *b)
{
    const struct pj_line *x = a, *y = b;

    if (x->time.begin_ns != y->time.begin_ns)
        return PJ_COMPARE(x->time.begin_ns, y->time.begin_ns);
    return PJ_COMPARE((uintptr_t)x->party, (uintptr_t)y->party);
}

static struct pj_line *add_line(struct pj_lines *lines, const struct pj_line *empty)
{
    PJ_AUTO_FREE struct pj_line *line = malloc(sizeof *line);

    if (!line || PJ_RESERVE(lines->items, lines->capacity, lines->count + 1) < 0)
        return NULL;

    *line = *empty;
    if (pj_index_add(&lines->index, line) < 0)
        return NULL;
    lines->items[lines->count++] = line;
    return PJ_TAKE(line);
}

struct pj_line *pj_lines_find(struct pj_lines *lines, struct pj_party *party, struct pj_span time)
{
    if (party->latest && party->latest->time.begin_ns == time.begin_ns)
        return party->latest;

    const struct pj_line key = {.party = party, .time = time};
    lines->index.compare = compare_lines;
    party->latest = pj_index_find(&lines->index, &key);
    if (!party->latest)
        party->latest = add_line(lines, &key);
    return party->latest;
}

struct pj_line *pj_lines_find_like(struct pj_lines *lines, const struct pj_line *line)
{
    struct pj_party *party = pj_lines_party(lines, line->party->kind, line->party->values);

    if (!party)
        return NULL;
    return pj_lines_find(lines, party, line->time);
}

static void free_line(void *item)
{
    struct pj_line *line = item;

    free(line->previous);
    free(line);
}

void pj_lines_drop_last(struct pj_lines *lines)
{
    struct pj_line *line = lines->items[--lines->count];

    pj_index_remove(&lines->index, line);
    free_line(line);
}

void pj_lines_clear(struct pj_lines *lines)
{
    tdestroy(lines->index.root, free_line);
    tdestroy(lines->parties.root, free);
    tdestroy(lines->values.root, free);
    free(lines->items);
}

void pj_order_add_keys(struct pj_order *order, uint64_t keys)
{
    for (size_t key = 0; key < PJ_MAX_BILL_KEYS; key++) {
        if (keys & PJ_KEY_BIT(key))
            order->levels[order->count++] = key;
    }
}

static int compare_at_level(const struct pj_line *a, const struct pj_line *b, size_t level)
{
    if (level == PJ_ORDER_KIND)
        return PJ_COMPARE(a->party->kind, b->party->kind);
    if (level == PJ_ORDER_TIME)
        return PJ_COMPARE(a->time.begin_ns, b->time.begin_ns);
    if (level == PJ_ORDER_MOST_JOULES)
        return pj_sum_compare(b->figures.joules, a->figures.joules);

    const char *x = a->party->values[level], *y = b->party->values[level];
    if (x == y)
        return 0;
    return strcmp(x ?: "", y ?: "");
}

static int compare_in_order(const void *a, const void *b, void *context)
{
    const struct pj_line *x = *(struct pj_line *const *)a, *y = *(struct pj_line *const *)b;
    const struct pj_order *order = context;
    int result = 0;

    for (size_t i = 0; result == 0 && i < order->count; i++)
        result = compare_at_level(x, y, order->levels[i]);
    return result;
}

void pj_lines_sort(struct pj_lines *lines, const struct pj_order *order)
{
    if (lines->count > 0)
        qsort_r(lines->items, lines->count, sizeof(struct pj_line *), compare_in_order,
                (void *)order);
}

size_t pj_lines_count_equal(struct pj_line *const *lines, size_t count, size_t level)
{
    size_t n_equal = 1;

    while (n_equal < count && compare_at_level(lines[0], lines[n_equal], level) == 0)
        n_equal++;
    return n_equal;
}

const char *pj_line_value(const struct pj_bill_keys *keys, const struct pj_line *line, size_t key,
                          char buffer[PJ_TIME_SIZE])
{
    const char *name = keys->items[key].name;

    if (!keys->items[key].is_of_time)
        return line->party->values[key];

    /* A day or a month is the start of the full time. */
    pj_format_ns(line->time.begin_ns, buffer);
    if (strcmp(name, "day") == 0)
        buffer[strlen("2026-03-01")] = '\0';
    if (strcmp(name, "month") == 0)
        buffer[strlen("2026-03")] = '\0';
    return buffer;
}
