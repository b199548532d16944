/* SPDX-License-Identifier: MIT */
#include "collect/accelerator/drm_clients.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/index.h"
#include "base/text.h"

#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define MAX_ENGINES 12

/* Many programs open every GPU to see what there is. One that holds a GPU has memory there. */
#define MIN_HELD_BYTES (16 << 20)

struct pj_drm_client {
    char address[PJ_ADDRESS_SIZE];
    uint64_t id;
    pid_t pid;
    bool has_kfd, tells_memory;
    uint64_t memory_bytes;
    struct engine {
        char name[16];
        uint64_t busy, total, capacity; /* in nanoseconds if there is no total, and else cycles */
    } engines[MAX_ENGINES];
};

/* The one with this name, or a new one; NULL if there is no room. */
static struct engine *find_engine(struct pj_drm_client *client, const char *name)
{
    for (struct engine *engine = client->engines; engine < client->engines + MAX_ENGINES;
         engine++) {
        if (!engine->name[0])
            pj_format(engine->name, sizeof engine->name, "%s", name);
        if (strncmp(engine->name, name, sizeof engine->name - 1) == 0)
            return engine;
    }
    return NULL;
}

/* The field that a key such as "drm-engine-gfx" sets, or NULL if it is about no engine. */
static uint64_t *find_engine_field(struct pj_drm_client *client, const char *key)
{
    const char *capacity = pj_skip_prefix(key, "drm-engine-capacity-");
    const char *total = pj_skip_prefix(key, "drm-total-cycles-");
    const char *busy = pj_skip_prefix(key, "drm-engine-") ?: pj_skip_prefix(key, "drm-cycles-");
    const char *name = capacity ?: total ?: busy;

    struct engine *engine = name ? find_engine(client, name) : NULL;
    if (!engine)
        return NULL;
    if (capacity)
        return &engine->capacity;
    return total ? &engine->total : &engine->busy;
}

static void take_line(struct pj_drm_client *client, const char *key, const char *value)
{
    char *unit;
    uint64_t number = strtoull(value, &unit, 10);
    uint64_t *engine_field = find_engine_field(client, key);

    if (engine_field) {
        *engine_field = number;
    } else if (strcmp(key, "drm-pdev") == 0) {
        pj_format(client->address, sizeof client->address, "%s", value);
    } else if (strcmp(key, "drm-client-id") == 0) {
        client->id = number;
    } else if (fnmatch("drm-@(memory|total)-@(vram|local)*", key, FNM_EXTMATCH) == 0) {
        if (strstr(unit, "MiB"))
            number <<= 20;
        else if (strstr(unit, "KiB"))
            number <<= 10;
        client->memory_bytes = MAX(client->memory_bytes, number);
        client->tells_memory = true;
    }
}

/* Returns false if the descriptor is no DRM client's any more. */
static bool read_client(const char *proc, const struct pj_drm_opener *opener,
                        struct pj_drm_client *client)
{
    char name[64], text[4096], *rest = text;

    *client = (struct pj_drm_client){.pid = opener->pid, .has_kfd = opener->has_kfd};
    pj_format(name, sizeof name, "%d/fdinfo/%d", opener->pid, opener->fd);
    if (pj_file_read(proc, name, text, sizeof text) < 0)
        return false;

    for (char *line; (line = strsep(&rest, "\n"));) {
        const char *key = strsep(&line, ":");

        if (line && pj_skip_prefix(key, "drm-"))
            take_line(client, key, pj_trim(line));
    }
    return client->address[0] != '\0';
}

static int compare_clients(const void *a, const void *b)
{
    const struct pj_drm_client *x = a, *y = b;

    return strcmp(x->address, y->address) ?: PJ_COMPARE(x->id, y->id);
}

static int compare_openers(const void *a, const void *b)
{
    const struct pj_drm_client *x = a, *y = b;

    return compare_clients(x, y) ?: PJ_COMPARE(x->pid, y->pid);
}

/* Returns the fraction of the span for which each engine was busy, summed over the engines. A count
 * that steps back is held where it was. A new client's nanoseconds all count, up to the whole span;
 * its cycles count only from the next reading. */
static double find_busy(struct pj_drm_client *client, struct pj_drm_client *before,
                        uint64_t span_ns)
{
    double busy = 0;

    for (struct engine *now = client->engines; now < client->engines + MAX_ENGINES && now->name[0];
         now++) {
        const struct engine *old = before ? find_engine(before, now->name) : NULL;
        uint64_t old_busy = old ? old->busy : 0,
                 old_total = old && old->total ? old->total : now->total;
        double whole = (double)(now->total ? now->total - MIN(old_total, now->total) : span_ns);

        now->busy = MAX(now->busy, old_busy);
        if (whole > 0)
            busy += fmin((double)(now->busy - old_busy) / whole / (double)(now->capacity ?: 1), 1);
    }
    return busy;
}

static void add_client(struct pj_gpus *gpus, const struct pj_drm_client *client, double busy)
{
    bool holds = busy > 0 || !client->tells_memory || client->memory_bytes >= MIN_HELD_BYTES;

    for (struct pj_gpu *gpu = gpus->items; holds && gpu < gpus->items + gpus->count; gpu++) {
        if (strcmp(gpu->address, client->address) != 0 &&
            strcmp(gpu->twin_address, client->address) != 0)
            continue;
        pj_gpu_add_process(gpu, client->pid, gpu->twin_address[0] ? busy / 2 : busy, 1);
        if (client->has_kfd)
            gpu->state.rule = PJ_BY_HOLDERS;
    }
}

/* A client that several descriptors or processes share counts once, for the lowest process id. */
void pj_drm_clients_read(struct pj_drm_clients *clients, struct pj_gpus *gpus)
{
    struct pj_drm_openers *openers = &clients->openers;
    uint64_t now_ns = pj_now_ns();
    size_t count = 0;

    pj_drm_openers_update(openers, gpus->proc, gpus->is_unexplained);
    if (openers->count == 0 && openers->n_denied > openers->n_allowed) {
        for (size_t i = 0; i < gpus->count; i++)
            gpus->items[i].state.rule = PJ_USERS_HIDDEN;
    }

    struct pj_drm_client *found = calloc(openers->count + 1, sizeof *found);
    if (!found)
        return;

    for (size_t i = 0; i < openers->count; i++) {
        if (read_client(gpus->proc, &openers->items[i], &found[count]))
            count++;
        else
            openers->items[i].pid = 0;
    }
    qsort(found, count, sizeof *found, compare_openers);

    size_t n_kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (n_kept > 0 && compare_clients(&found[n_kept - 1], &found[i]) == 0)
            continue;

        struct pj_drm_client *client = memmove(&found[n_kept++], &found[i], sizeof *found);
        struct pj_drm_client *before =
            clients->items
                ? bsearch(client, clients->items, clients->count, sizeof *client, compare_clients)
                : NULL;
        add_client(gpus, client, find_busy(client, before, now_ns - clients->read_ns));
    }
    free(clients->items);
    clients->items = found;
    clients->count = n_kept;
    clients->read_ns = now_ns;
}

void pj_drm_clients_clear(struct pj_drm_clients *clients)
{
    pj_drm_openers_clear(&clients->openers);
    free(clients->items);
}
