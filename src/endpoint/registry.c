/* SPDX-License-Identifier: MIT */
#include "endpoint/registry.h"

#include "base/cleanup.h"

#include <string.h>
#include <sys/queue.h>

/* One subject's series, under one set of labels. */
struct row {
    const char *labels;
    size_t labels_length;
    enum pj_scope scope;
    uint64_t reported_ns;

    /* In the order of their columns, which is mostly that of the report too. */
    struct pj_cell *cells;
    size_t count, capacity;
    TAILQ_ENTRY(row) link;
};

TAILQ_HEAD(rows, row);

struct pj_registry {
    const struct pj_options *options;
    struct pj_group_labels groups;
    struct pj_columns columns;

    /* In the order in which they were last reported, so those that have ended come first. */
    struct rows rows;
    struct pj_index by_labels;

    uint64_t now_ns;
    char labels[PJ_SUBJECT_LABELS_SIZE];
    size_t family_starts[]; /* while a page is made */
};

static int compare_rows(const void *a, const void *b)
{
    const struct row *x = a, *y = b;

    return PJ_COMPARE(x->scope, y->scope) ?: strcmp(x->labels, y->labels);
}

struct pj_registry *pj_registry_new(const struct pj_options *options)
{
    struct pj_registry *registry =
        calloc(1, sizeof *registry + pj_count_families() * sizeof *registry->family_starts);
    if (!registry)
        return NULL;

    registry->options = options;
    registry->by_labels.compare = compare_rows;
    pj_group_labels_init(&registry->groups, &options->groupings);
    pj_columns_init(&registry->columns, (size_t)options->max_name_length);
    TAILQ_INIT(&registry->rows);
    return registry;
}

static void free_row(void *item)
{
    struct row *row = item;

    free(row->cells);
    free(row);
}

void pj_registry_free(struct pj_registry *registry)
{
    if (!registry)
        return;

    tdestroy(registry->by_labels.root, free_row);
    pj_columns_clear(&registry->columns);
    free(registry);
}

static struct row *add_row(struct pj_registry *registry, const struct row *key)
{
    PJ_AUTO_FREE struct row *row = malloc(sizeof *row + key->labels_length + 1);
    if (!row)
        return NULL;

    *row = *key;
    row->labels = memcpy(row + 1, key->labels, key->labels_length + 1);
    if (pj_index_add(&registry->by_labels, row) < 0)
        return NULL;

    TAILQ_INSERT_TAIL(&registry->rows, row, link);
    return PJ_TAKE(row);
}

/* Subjects keep their order from one report to the next, so `guess` mostly saves the search. */
static struct row *find_row(struct pj_registry *registry, const struct pj_subject *subject,
                            struct row *guess)
{
    char *end = pj_put_subject_labels(registry->labels, subject, &registry->groups);
    struct row key = {.labels = registry->labels,
                      .labels_length = (size_t)(end - registry->labels),
                      .scope = subject->scope};

    if (guess && compare_rows(guess, &key) == 0)
        return guess;
    return pj_index_find(&registry->by_labels, &key) ?: add_row(registry, &key);
}

/* Where this column's cell is, or belongs. */
static size_t find_place(const struct row *row, const struct pj_column *column)
{
    size_t low = 0, high = row->count;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (row->cells[middle].column->ordinal < column->ordinal)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Finds or adds a value's cell. `guess` mostly saves the search. NULL without memory. */
static struct pj_cell *find_cell(struct pj_registry *registry, struct row *row, size_t guess,
                                 const struct pj_value *value, const struct pj_snapshot *snapshot)
{
    if (guess < row->count && pj_column_fits(row->cells[guess].column, value))
        return &row->cells[guess];

    const struct pj_column *column = pj_columns_get(&registry->columns, value, snapshot);
    if (!column)
        return NULL;

    size_t place = find_place(row, column);
    if (place < row->count && row->cells[place].column == column)
        return &row->cells[place];
    if (PJ_RESERVE(row->cells, row->capacity, row->count + 1) < 0)
        return NULL;

    struct pj_cell *cell = &row->cells[place];
    memmove(cell + 1, cell, (row->count++ - place) * sizeof *cell);
    *cell = (struct pj_cell){.column = column, .first_ns = registry->now_ns};
    return cell;
}

/* Adds the values from `first` up to `end`, which are one subject's. */
static int add_values(struct pj_registry *registry, struct row *row, const struct pj_report *report,
                      size_t first, size_t end, const struct pj_snapshot *snapshot)
{
    size_t guess = 0;

    row->reported_ns = registry->now_ns;
    for (size_t i = first; i < end; i++) {
        const struct pj_value *value = &report->values[i];

        struct pj_cell *cell = find_cell(registry, row, guess, value, snapshot);
        if (!cell)
            return -ENOMEM;

        if (cell->column->measure)
            cell->number =
                pj_measure_update(cell->column->measure, cell->number, value, report->elapsed_s);
        cell->last_ns = registry->now_ns;
        guess = (size_t)(cell - row->cells) + 1;
    }
    return 0;
}

int pj_registry_add(struct pj_registry *registry, const struct pj_report *report,
                    const struct pj_snapshot *snapshot)
{
    struct row *guess = NULL;
    int err = 0;

    registry->now_ns = report->end_ns;
    for (size_t first = 0, end; first < report->count; first = end) {
        end = pj_report_end_of_subject(report, first);

        /* By now the subjects have left the CPU's cache. */
        if (end < report->count)
            __builtin_prefetch(report->values[end].subject->labels);

        struct row *row = find_row(registry, report->values[first].subject, guess);
        if (!row || add_values(registry, row, report, first, end, snapshot) < 0)
            err = -ENOMEM;
        if (!row)
            continue;

        guess = TAILQ_NEXT(row, link);
        TAILQ_REMOVE(&registry->rows, row, link);
        TAILQ_INSERT_TAIL(&registry->rows, row, link);
    }
    return err;
}

size_t pj_registry_forget(struct pj_registry *registry, uint64_t done_ns)
{
    size_t n_kept = 0, n_lost = 0;

    /* Backwards, so that the latest to end are kept. */
    for (struct row *row = TAILQ_LAST(&registry->rows, rows), *previous; row; row = previous) {
        previous = TAILQ_PREV(row, rows, link);
        if (row->reported_ns == registry->now_ns)
            continue;

        bool is_needed = row->reported_ns > done_ns;
        if (is_needed && n_kept++ < (size_t)registry->options->max_cgroups)
            continue;

        n_lost += is_needed;
        TAILQ_REMOVE(&registry->rows, row, link);
        pj_index_remove(&registry->by_labels, row);
        free_row(row);
    }
    return n_lost;
}

/* A gauge that is no longer known goes at once. A counter waits for its last scrapes. */
static bool is_on_page(const struct pj_registry *registry, const struct pj_cell *cell)
{
    const struct pj_measure *measure = cell->column->measure;

    return measure && (measure->kind != PJ_GAUGE || cell->last_ns == registry->now_ns);
}

/* The format wants each family's lines together, so this is the first half of a counting sort. */
static struct pj_page *lay_out_page(struct pj_registry *registry)
{
    size_t *starts = registry->family_starts, n_families = pj_count_families();
    size_t n_lines = 0, labels_size = 0;
    const struct row *row;

    memset(starts, 0, n_families * sizeof *starts);
    TAILQ_FOREACH(row, &registry->rows, link) {
        labels_size += row->labels_length;
        for (const struct pj_cell *cell = row->cells; cell < row->cells + row->count; cell++)
            starts[cell->column->family] += is_on_page(registry, cell);
    }
    for (size_t family = 0; family < n_families; family++) {
        size_t count = starts[family];

        starts[family] = n_lines;
        n_lines += count;
    }
    if (labels_size > UINT32_MAX)
        return NULL;
    return pj_page_new(registry->now_ns, n_lines, labels_size);
}

struct pj_page *pj_registry_make_page(struct pj_registry *registry)
{
    struct pj_page *page = lay_out_page(registry);
    uint32_t labels_start = 0;
    const struct row *row;

    if (!page)
        return NULL;

    TAILQ_FOREACH(row, &registry->rows, link) {
        for (const struct pj_cell *cell = row->cells; cell < row->cells + row->count; cell++) {
            if (!is_on_page(registry, cell))
                continue;

            struct pj_line *line = &page->lines[registry->family_starts[cell->column->family]++];
            *line = (struct pj_line){*cell, labels_start, (uint32_t)row->labels_length};
        }
        memcpy(page->labels + labels_start, row->labels, row->labels_length);
        labels_start += (uint32_t)row->labels_length;
    }
    return page;
}
