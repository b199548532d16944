/* SPDX-License-Identifier: MIT */
/* From Podman 5 on, the rest of what is known of a container is in an SQLite database. It is read
 * as a copy in memory, so that we never hold a lock that Podman waits for. */
#include "track/runtime/search.h"

#include "base/clock.h"
#include "base/sql.h"
#include "base/text.h"

#include <string.h>

#define MAX_DATABASE_BYTES (64 << 20) /* a container takes about 12 kB */
#define MAX_CONTAINERS 5000
#define MAX_LABELS_BYTES (64 << 10)
#define MAX_KEPT_BYTES (8 << 20)
#define PATIENCE_NS (2 * PJ_SECOND)

/* A copy that was taken in the middle of a write may be unreadable. */
#define N_TRIES 3
#define PAUSE_NS (20 * PJ_MILLISECOND)

static const char query[] =
    "SELECT c.ID, json_object("
    " 'pod', p.Name, 'pod_labels', json_extract(CAST(p.JSON AS TEXT), '$.labels'),"
    " 'labels', json_extract(CAST(c.JSON AS TEXT), '$.labels'),"
    " 'image', json_extract(CAST(c.JSON AS TEXT), '$.rootfsImageName'),"
    " 'shares', json_extract(CAST(c.JSON AS TEXT), '$.spec.linux.resources.cpu.shares')) "
    "FROM ContainerConfig c LEFT JOIN PodConfig p ON p.ID = c.PodID";

/* From each container's id to what we need of it, as JSON text. Returns 0 or -errno. */
static int read_containers(struct pj_hostfs fs, const char *store, json_t *containers)
{
    size_t size, n_kept_bytes = 0;
    struct pj_error ignored;

    PJ_AUTO_FREE void *bytes = pj_hostfs_bytes(fs, store, "db.sql", MAX_DATABASE_BYTES, &size);
    if (!bytes)
        return 0;

    PJ_AUTO(pj_sql_close) struct pj_sql *sql = pj_sql_open_copy(bytes, size, PATIENCE_NS);
    if (!sql)
        return -ENOMEM;

    struct pj_rows *rows = pj_sql_query(sql, query, NULL);
    while (json_object_size(containers) < MAX_CONTAINERS && n_kept_bytes < MAX_KEPT_BYTES &&
           pj_rows_next(rows)) {
        const char *id = pj_rows_text(rows, 0), *facts = pj_rows_text(rows, 1);

        if (strlen(id) != PJ_ID_SIZE - 1 || strlen(facts) > MAX_LABELS_BYTES)
            continue;
        n_kept_bytes += strlen(facts);
        if (json_object_set_new_nocheck(containers, id, json_string_nocheck(facts)) < 0)
            return -ENOMEM;
    }
    return pj_sql_error(sql, &ignored);
}

/* `path` is the store's directory, and "/.", which keeps it apart in the cache. */
static json_t *load_containers(struct pj_hostfs fs, const char *path)
{
    json_t *containers = json_object();

    int err = read_containers(fs, path, containers);
    for (int n = 1; err == -EILSEQ && n < N_TRIES; n++) {
        pj_sleep_ns(PAUSE_NS);
        err = read_containers(fs, path, containers);
    }
    pj_hostfs_check(fs, err);
    return containers;
}

void pj_search_podman_database(const struct pj_search *search, const char *store)
{
    PJ_AUTO(json_decref) json_t *facts = NULL;
    struct pj_error no_sqlite;
    char path[PATH_MAX];

    if (pj_sql_check_build(&no_sqlite) < 0 || pj_format(path, sizeof path, "%s/.", store) < 0)
        return;

    PJ_AUTO(json_decref) json_t *containers = pj_search_cached(search, path, load_containers);
    const char *text = json_string_value(json_object_get(containers, search->key->id));
    if (!text)
        return;

    pj_hostfs_check(search->fs, pj_json_parse(text, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL,
                                              PJ_SMALL_TREE_BYTES, &facts));
    pj_search_set(search, PJ_LABEL_POD, pj_json_label(facts, "pod"));
    pj_search_set(search, PJ_LABEL_IMAGE, pj_json_label(facts, "image"));
    pj_search_set_request(search, json_object_get(facts, "shares"));
    pj_search_set_tags(search, json_object_get(facts, "pod_labels"));
    pj_search_set_tags(search, json_object_get(facts, "labels"));
}
