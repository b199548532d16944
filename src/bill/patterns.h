/* SPDX-License-Identifier: MIT */
/* Finds, among many shell patterns, the few that a text may match, without trying each one.
 *
 * A text can match only if it contains each of the pattern's runs of plain letters, such as "shop-"
 * and "_app" in "shop-*_app". The run that the fewest patterns have is the pattern's anchor. The
 * runs are kept in a trie, which is walked from each letter of the text. Letter case does not
 * count. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* All zeros is empty. */
struct pj_patterns {
    struct pj_trie_node *nodes;
    size_t n_nodes, nodes_capacity;
    struct pj_trie_item *items;
    size_t n_items, items_capacity;
};

/* Notes that a pattern may be added. Returns 0 or -ENOMEM. */
int pj_patterns_announce(struct pj_patterns *patterns, const char *pattern);

/* Returns how many announced patterns have this one's anchor, or SIZE_MAX if it has none. */
size_t pj_patterns_crowding(const struct pj_patterns *patterns, const char *pattern);

/* Adds an announced pattern, under the caller's number. Returns 0 or -ENOMEM. */
int pj_patterns_add(struct pj_patterns *patterns, const char *pattern, size_t number);

/* Calls `visit` at least once for each pattern that may match, in any order. */
void pj_patterns_find(const struct pj_patterns *patterns, const char *text,
                      void (*visit)(void *context, size_t number), void *context);
void pj_patterns_clear(struct pj_patterns *patterns);
