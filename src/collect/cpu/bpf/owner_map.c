/* SPDX-License-Identifier: MIT */
#include "collect/cpu/bpf/owner_map.h"

#include <string.h>

/* For how many reads a new cgroup stays tracked if it is not added. */
#define PENDING_READS 2
#define MAX_PENDING 4096

struct pj_owner {
    uint64_t id;
    void *owner;         /* NULL while it is pending */
    char *below;         /* while it is pending: its path relative to the root */
    unsigned reads_left; /* until it expires; 0 while it is counted */
    LIST_ENTRY(pj_owner) link;
};

static int compare_ids(const void *a, const void *b)
{
    return PJ_COMPARE(((const struct pj_owner *)a)->id, ((const struct pj_owner *)b)->id);
}

void pj_owner_map_init(struct pj_owner_map *map, struct pj_program *program)
{
    *map = (struct pj_owner_map){.program = program, .by_id = {.compare = compare_ids}};
}

static struct pj_owner *find(const struct pj_owner_map *map, uint64_t id)
{
    return pj_index_find(&map->by_id, &(struct pj_owner){.id = id});
}

static struct pj_owner *add(struct pj_owner_map *map, uint64_t id)
{
    PJ_AUTO_FREE struct pj_owner *entry = malloc(sizeof *entry);
    if (!entry)
        return NULL;

    *entry = (struct pj_owner){.id = id, .reads_left = PENDING_READS};
    if (pj_index_add(&map->by_id, entry) < 0)
        return NULL;
    LIST_INSERT_HEAD(&map->expiring, entry, link);
    return PJ_TAKE(entry);
}

static void forget_path(struct pj_owner_map *map, struct pj_owner *entry)
{
    map->n_pending -= entry->below != NULL;
    free(PJ_TAKE(entry->below));
}

static void forget(struct pj_owner_map *map, struct pj_owner *entry)
{
    forget_path(map, entry);
    pj_index_remove(&map->by_id, entry);
    LIST_REMOVE(entry, link);
    free(entry);
}

void pj_owner_map_clear(struct pj_owner_map *map)
{
    while (!LIST_EMPTY(&map->counted))
        forget(map, LIST_FIRST(&map->counted));
    while (!LIST_EMPTY(&map->expiring))
        forget(map, LIST_FIRST(&map->expiring));
}

static void keep_for(struct pj_owner_map *map, struct pj_owner *entry, unsigned reads)
{
    entry->reads_left = reads;
    LIST_REMOVE(entry, link);
    LIST_INSERT_HEAD(reads ? &map->expiring : &map->counted, entry, link);
}

int pj_owner_map_add(struct pj_owner_map *map, const struct pj_subtree *subtree)
{
    struct pj_owner *entry = find(map, subtree->id) ?: add(map, subtree->id);
    if (!entry)
        return -ENOMEM;
    if (entry->reads_left == 0)
        return 0;

    int err =
        pj_program_track(map->program, subtree->id, subtree->sealed ? PJ_BPF_SEALED : PJ_BPF_OPEN);
    if (err < 0)
        return err;

    forget_path(map, entry);
    keep_for(map, entry, 0);
    entry->owner = subtree->owner;
    return 0;
}

void pj_owner_map_remove(struct pj_owner_map *map, uint64_t id)
{
    struct pj_owner *entry = find(map, id);

    if (entry && entry->reads_left == 0) {
        pj_program_untrack(map->program, id);
        keep_for(map, entry, 1);
    }
}

void pj_owner_map_add_pending(struct pj_owner_map *map, uint64_t id, const char *below)
{
    if (find(map, id))
        return;

    PJ_AUTO_FREE char *copy = map->n_pending < MAX_PENDING ? strdup(below) : NULL;
    struct pj_owner *entry = copy ? add(map, id) : NULL;
    if (!entry) {
        pj_program_untrack(map->program, id);
        return;
    }
    entry->below = PJ_TAKE(copy);
    map->n_pending++;
}

/* A pending cgroup is untracked before its last read, so its later work goes to an ancestor. */
void pj_owner_map_begin_read(struct pj_owner_map *map)
{
    struct pj_owner *entry;

    LIST_FOREACH(entry, &map->expiring, link) {
        if (entry->below && entry->reads_left == 1)
            pj_program_untrack(map->program, entry->id);
    }
}

void *pj_owner_map_find_owner(struct pj_owner_map *map, uint64_t id,
                              const struct pj_engine_sink *sink)
{
    struct pj_owner *entry = find(map, id);

    /* In case untracking it failed earlier: it would take its ancestor's counts for ever. */
    if (!entry) {
        pj_program_untrack(map->program, id);
        return NULL;
    }
    if (!entry->owner && entry->below)
        entry->owner = sink->adopt(sink->context, entry->below);
    return entry->owner;
}

void pj_owner_map_end_read(struct pj_owner_map *map)
{
    for (struct pj_owner *entry = LIST_FIRST(&map->expiring), *next; entry; entry = next) {
        next = LIST_NEXT(entry, link);
        entry->owner = NULL; /* it was valid for this read only */
        if (--entry->reads_left == 0)
            forget(map, entry);
    }
}
