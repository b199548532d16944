/* SPDX-License-Identifier: MIT */
/* The lines of a bill, found by who pays and when. */
#pragma once

#include "base/cleanup.h"
#include "base/index.h"
#include "bill/figures.h"
#include "bill/keys.h"
#include "bill/spans.h"

enum pj_line_kind {
    PJ_LINE_WORKLOADS,
    PJ_LINE_IDLE,
    PJ_LINE_OTHER,
    PJ_N_LINE_KINDS,
};

extern const char *const pj_line_kind_names[PJ_N_LINE_KINDS];

/* A party is who pays: one combination of values of the keys, such as a team on a host. */
struct pj_party {
    struct pj_line *latest; /* the line last found, which is usually the next one too */
    enum pj_line_kind kind;
    size_t count;

    /* For each key, or NULL: if the lines are not divided by it, if it is a key of time, or if idle
     * and other do not have it. Equal values are the same pointer. */
    const char *values[];
};

/* A line is what one party used in one hour, day or month, or in the whole range. */
struct pj_line {
    struct pj_party *party;
    struct pj_span time;
    struct pj_figures figures;
    struct pj_figures *previous;        /* in the statement of --against, or NULL */
    double units[PJ_N_PRINTED_COLUMNS]; /* rounded, in units of each column's last digit */
    struct pj_line *parts;              /* its workloads, with the largest first */
    struct pj_line *next;               /* in `parts`; or for --against, its party's next */
};

/* Set the first two fields, and leave the rest zero. */
struct pj_lines {
    const struct pj_bill_keys *keys;
    uint64_t divided_by; /* a set of keys */

    struct pj_line **items;
    size_t count, capacity;
    struct pj_index values, parties, index;
};

/* Each finds what it returns, or else adds it. NULL without memory. */
struct pj_party *pj_lines_party(struct pj_lines *lines, enum pj_line_kind kind,
                                const char *const *values);
struct pj_line *pj_lines_find(struct pj_lines *lines, struct pj_party *party, struct pj_span time);

/* Keeps a value. Returns 1 if it was known in another letter case, 0 if not, or -ENOMEM. */
int pj_lines_note_value(struct pj_lines *lines, size_t key, const char *text);

/* Finds or adds the line in `lines` that `line` is a part of. `line` is from another set, which is
 * divided by at least the same keys. NULL without memory. */
struct pj_line *pj_lines_find_like(struct pj_lines *lines, const struct pj_line *line);

/* Frees the last line. Its party must not be used to find lines any more. */
void pj_lines_drop_last(struct pj_lines *lines);
void pj_lines_clear(struct pj_lines *lines);

/* Lines are ordered by a list of levels. Each is the index of a key, or one of these. */
enum pj_level_of_order {
    PJ_ORDER_KIND = PJ_MAX_BILL_KEYS,
    PJ_ORDER_TIME,
    PJ_ORDER_MOST_JOULES,
    PJ_N_LEVELS,
};

struct pj_order {
    size_t levels[PJ_N_LEVELS], count;
};

/* Appends a level for each key in the set. */
void pj_order_add_keys(struct pj_order *order, uint64_t keys);
void pj_lines_sort(struct pj_lines *lines, const struct pj_order *order);

/* Of `count` lines, how many at the start are equal to the first at this level. */
size_t pj_lines_count_equal(struct pj_line *const *lines, size_t count, size_t level);

/* The line's value of a key, which may be written into `buffer`. NULL if it has none. */
const char *pj_line_value(const struct pj_bill_keys *keys, const struct pj_line *line, size_t key,
                          char buffer[PJ_TIME_SIZE]);
