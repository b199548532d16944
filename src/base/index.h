/* SPDX-License-Identifier: MIT */
/* Finds items by key. It is a balanced tree, since keys are untrusted and could be chosen to
 * collide in a hash table. It holds pointers and owns nothing. */
#pragma once

#include <errno.h>
#include <search.h>
#include <stddef.h>

struct pj_index {
    int (*compare)(const void *a, const void *b);
    void *root;
};

/* The item that compares equal to `key`, or NULL. */
static inline void *pj_index_find(const struct pj_index *index, const void *key)
{
    void **found = tfind(key, &index->root, index->compare);

    return found ? *found : NULL;
}

/* Returns 0, -EEXIST or -ENOMEM. */
static inline int pj_index_add(struct pj_index *index, void *item)
{
    void **found = tsearch(item, &index->root, index->compare);

    if (!found)
        return -ENOMEM;
    return *found == item ? 0 : -EEXIST;
}

/* Does nothing unless this very item is in the index. */
static inline void pj_index_remove(struct pj_index *index, const void *item)
{
    if (pj_index_find(index, item) == item)
        tdelete(item, &index->root, index->compare);
}

#define PJ_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* For qsort(). */
static inline int pj_compare_doubles(const void *a, const void *b)
{
    return PJ_COMPARE(*(const double *)a, *(const double *)b);
}
