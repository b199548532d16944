/* SPDX-License-Identifier: MIT */
#include "bill/patterns.h"

#include "base/array.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define MAX_RUN_LENGTH 128

/* Node 0 is the root, which stands for no anchor. As a link, 0 means none. */
struct pj_trie_node {
    uint32_t first_child, next_sibling;
    uint32_t first_item; /* counted from 1 */
    uint32_t n_announced;
    unsigned char letter;
};

struct pj_trie_item {
    uint32_t number, next;
};

struct run {
    const char *text;
    size_t length;
};

/* Finds the next run of plain letters, and moves `pattern` past it. Returns false if there is none.
 * All from the first [ to the last ] is passed over, so that brackets need not be parsed. */
static bool next_run(const char **pattern, struct run *run)
{
    const char *c = *pattern;

    while (*c && strchr("*?[", *c)) {
        if (*c == '[' && strchr(c, ']'))
            c = strrchr(c, ']');
        c++;
    }

    size_t length = strcspn(c, "*?[");
    *run = (struct run){c, MIN(length, MAX_RUN_LENGTH)};
    *pattern = c + length;
    return length > 0;
}

static unsigned char fold(char letter)
{
    return (unsigned char)tolower((unsigned char)letter);
}

static uint32_t find_child(const struct pj_patterns *patterns, uint32_t parent, char letter)
{
    uint32_t child = patterns->nodes[parent].first_child;
    unsigned char wanted = fold(letter);

    while (child && patterns->nodes[child].letter != wanted)
        child = patterns->nodes[child].next_sibling;
    return child;
}

static uint32_t add_child(struct pj_patterns *patterns, uint32_t parent, char letter)
{
    uint32_t child = (uint32_t)patterns->n_nodes++;

    patterns->nodes[child].letter = fold(letter);
    patterns->nodes[child].next_sibling = patterns->nodes[parent].first_child;
    patterns->nodes[parent].first_child = child;
    return child;
}

static int announce_run(struct pj_patterns *patterns, struct run run)
{
    size_t n_nodes = MAX(patterns->n_nodes, 1);
    uint32_t node = 0;

    if (PJ_RESERVE(patterns->nodes, patterns->nodes_capacity, n_nodes + run.length) < 0)
        return -ENOMEM;
    patterns->n_nodes = n_nodes;

    for (size_t i = 0; i < run.length; i++) {
        uint32_t child = find_child(patterns, node, run.text[i]);

        if (!child)
            child = add_child(patterns, node, run.text[i]);
        node = child;
    }
    patterns->nodes[node].n_announced++;
    return 0;
}

int pj_patterns_announce(struct pj_patterns *patterns, const char *pattern)
{
    struct run run = {pattern, 0};

    /* The empty run makes sure that there is a root. */
    int err = announce_run(patterns, run);
    while (err == 0 && next_run(&pattern, &run))
        err = announce_run(patterns, run);
    return err;
}

/* Returns the node of the pattern's anchor, or the root if it has no plain letter. */
static uint32_t find_node(const struct pj_patterns *patterns, const char *pattern)
{
    uint32_t best = 0;
    struct run run;

    while (next_run(&pattern, &run)) {
        uint32_t node = 0;

        for (size_t i = 0; i < run.length; i++)
            node = find_child(patterns, node, run.text[i]);
        if (!best || patterns->nodes[node].n_announced < patterns->nodes[best].n_announced)
            best = node;
    }
    return best;
}

size_t pj_patterns_crowding(const struct pj_patterns *patterns, const char *pattern)
{
    uint32_t node = find_node(patterns, pattern);

    return node ? patterns->nodes[node].n_announced : SIZE_MAX;
}

int pj_patterns_add(struct pj_patterns *patterns, const char *pattern, size_t number)
{
    struct pj_trie_node *node = &patterns->nodes[find_node(patterns, pattern)];

    if (PJ_RESERVE(patterns->items, patterns->items_capacity, patterns->n_items + 1) < 0)
        return -ENOMEM;

    patterns->items[patterns->n_items++] =
        (struct pj_trie_item){(uint32_t)number, node->first_item};
    node->first_item = (uint32_t)patterns->n_items;
    return 0;
}

static void visit_node(const struct pj_patterns *patterns, uint32_t node,
                       void (*visit)(void *context, size_t number), void *context)
{
    for (uint32_t i = patterns->nodes[node].first_item; i; i = patterns->items[i - 1].next)
        visit(context, patterns->items[i - 1].number);
}

void pj_patterns_find(const struct pj_patterns *patterns, const char *text,
                      void (*visit)(void *context, size_t number), void *context)
{
    if (patterns->n_items == 0)
        return;

    visit_node(patterns, 0, visit, context);
    for (const char *start = text; *start; start++) {
        uint32_t node = 0;

        for (const char *letter = start; *letter; letter++) {
            node = find_child(patterns, node, *letter);
            if (!node)
                break;
            visit_node(patterns, node, visit, context);
        }
    }
}

void pj_patterns_clear(struct pj_patterns *patterns)
{
    free(patterns->nodes);
    free(patterns->items);
}
