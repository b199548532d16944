/* SPDX-License-Identifier: MIT */
/* The options GroupBy and GroupRule: which value each workload has in each roll-up of the user's.
 * Users call one a group. Here it is a grouping, because a group is perf's. */
#pragma once

#include "base/array.h"
#include "config/selector.h"

#define PJ_GROUPING_NAME_SIZE 49
#define PJ_UNASSIGNED "unassigned"
#define PJ_OVERFLOW "overflow" /* for the values past MaxGroupValues */

struct pj_grouping_rule {
    char *value;
    struct pj_selector selector;
};

struct pj_grouping {
    char name[PJ_GROUPING_NAME_SIZE]; /* letters, digits and underscores, as in its series */
    struct pj_strings keys;           /* empty if it has only rules */
    struct pj_grouping_rule *rules;
    size_t n_rules, rules_capacity;
};

/* All zeros is none. */
struct pj_groupings {
    struct pj_grouping items[PJ_MAX_GROUPINGS];
    size_t count;
    struct pj_strings tags; /* the keys that are users' labels. No others are kept */
};

/* The values of a GroupBy or a GroupRule; a flag gives them as one, with commas. Each returns 0,
 * -ENOMEM, or -EINVAL with what the option takes. */
int pj_groupings_add_keys(struct pj_groupings *groupings, const struct pj_strings *values,
                          struct pj_error *allowed);
int pj_groupings_add_rule(struct pj_groupings *groupings, const struct pj_strings *values,
                          struct pj_error *allowed);

/* Appends the rules of `more`, and its keys where a grouping has none yet. */
int pj_groupings_merge(struct pj_groupings *groupings, const struct pj_groupings *more,
                       struct pj_error *allowed);
int pj_groupings_check(const struct pj_groupings *groupings, struct pj_error *error);
void pj_groupings_clear(struct pj_groupings *groupings);

/* By its name as the user typed it. Returns its index, or -1. */
int pj_groupings_find(const struct pj_groupings *groupings, const char *name);

struct pj_assignment {
    char value[PATH_MAX];      /* not yet escaped; PJ_UNASSIGNED if it has none */
    const char *key, *pattern; /* the one that gave the value, if any */
    bool is_awaited;           /* a label that would come first may still arrive */
};

void pj_grouping_assign(const struct pj_grouping *grouping, const struct pj_labels *labels,
                        size_t max_name_length, struct pj_assignment *out);
