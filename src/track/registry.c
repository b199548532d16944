/* SPDX-License-Identifier: MIT */
#include "track/registry.h"

#include "base/text.h"
#include "schema/keys.h"
#include "track/runtime/search.h"

#include <math.h>
#include <string.h>

#define MAX_CACHED 30000
#define MAX_SHARES 262144

void pj_name_cache_clear(struct pj_name_cache *cache)
{
    json_decref(PJ_TAKE(cache->files));
    cache->n_cached = 0;
}

json_t *pj_search_cached(const struct pj_search *search, const char *path,
                         json_t *(*load)(struct pj_hostfs fs, const char *path))
{
    struct pj_name_cache *cache = search->cache;
    char key[PATH_MAX + 16];

    pj_format(key, sizeof key, "%u:%s", search->fs.tenant, path);

    json_t *value = json_incref(json_object_get(cache->files, key));
    if (value)
        return value;

    if (cache->n_cached > MAX_CACHED)
        pj_name_cache_clear(cache);
    if (!cache->files)
        cache->files = json_object();

    value = load(search->fs, path) ?: json_null();
    cache->n_cached += 1 + json_object_size(value) + json_array_size(value);
    json_object_set_nocheck(cache->files, key, value);
    return value;
}

void pj_search_set(const struct pj_search *search, enum pj_label label, const char *text)
{
    if (text)
        pj_hostfs_check(search->fs, pj_format_new(&search->labels->of[label], "%s", text));
}

/* A CPU is 1024 shares, rounded down. Two is the kernel's least, and stands for no request. */
void pj_search_set_request(const struct pj_search *search, const json_t *shares)
{
    double number = json_number_value(shares);

    if (number > 2 && number <= MAX_SHARES && !search->labels->is_pause)
        search->labels->request_millicpus = (unsigned)ceil(number * 1000 / 1024);
}

void pj_search_set_tags(const struct pj_search *search, const json_t *labels)
{
    pj_hostfs_check(search->fs,
                    pj_tags_take(search->labels, search->cache->tags, PJ_LABEL_PREFIX, labels));
}

void pj_search_found(const struct pj_search *search, enum pj_kind kind, const char *name)
{
    search->labels->kind = kind;
    pj_search_set(search, PJ_LABEL_NAME, name);
}

void pj_search_found_pod(const struct pj_search *search, const char *space, const char *pod)
{
    pj_search_set(search, PJ_LABEL_NAMESPACE, space);
    pj_search_set(search, PJ_LABEL_POD, pod);
}

void pj_search_found_kubernetes(const struct pj_search *search, const char *space, const char *pod,
                                const char *container)
{
    pj_search_found_pod(search, space, pod);
    pj_search_found(search, PJ_KIND_KUBERNETES, container ?: PJ_PAUSE_NAME);
    search->labels->is_pause = !container;
}

/* In order: the first to find the container ends the search. */
static void (*const oci_runtimes[])(const struct pj_search *) = {
    pj_search_docker, pj_search_containerd, pj_search_crio, pj_search_podman, pj_search_kubelet,
};

/* From uid to [name, home]. Not through NSS, which would ask the network, and the wrong host. */
static json_t *load_users(struct pj_hostfs fs, const char *path)
{
    PJ_AUTO_FREE char *text = pj_hostfs_text(fs, "", path);
    json_t *users = json_object();
    char *lines = text;

    for (char *line; (line = strsep(&lines, "\n"));) {
        const char *fields[6];

        for (size_t i = 0; i < PJ_LENGTH(fields); i++)
            fields[i] = strsep(&line, ":");
        if (fields[5])
            json_object_set_new(users, fields[2], json_pack("[ss]", fields[0], fields[5]));
    }
    return users;
}

static void search_oci_runtimes(const struct pj_search *search)
{
    for (size_t i = 0; i < PJ_LENGTH(oci_runtimes) && !pj_search_is_done(search); i++)
        oci_runtimes[i](search);
}

static void search_container(const struct pj_search *search)
{
    struct pj_search rootless = *search;
    char uid[16];

    if (search->key->owner != 0) {
        PJ_AUTO(json_decref) json_t *users = pj_search_cached(search, "/etc/passwd", load_users);

        pj_format(uid, sizeof uid, "%u", search->key->owner);
        rootless.fs.tenant = search->key->owner;
        rootless.user = json_string_value(json_array_get(json_object_get(users, uid), 0));
        rootless.home = json_string_value(json_array_get(json_object_get(users, uid), 1));
        if (rootless.home)
            search_oci_runtimes(&rootless);
    }
    search_oci_runtimes(search);
}

/* The cgroup stands for its whole pod, so any container's files will do, or the pod's own. */
static void search_pod(const struct pj_search *search)
{
    search_container(search);
    if (pj_labels_in_kubernetes(search->labels)) {
        pj_search_found(search, PJ_KIND_KUBERNETES, PJ_PAUSE_NAME);
        search->labels->is_pause = true;
        search->labels->is_sandboxed |= search->key->registry == PJ_REGISTRY_KATA;
    }
}

static void (*const searches[])(const struct pj_search *) = {
    [PJ_REGISTRY_OCI] = search_container,
    [PJ_REGISTRY_POD] = search_pod,
    [PJ_REGISTRY_KATA] = search_pod,
    [PJ_REGISTRY_LIBVIRT_QEMU] = pj_search_libvirt,
    [PJ_REGISTRY_LIBVIRT_LXC] = pj_search_libvirt,
    [PJ_REGISTRY_PROXMOX_VM] = pj_search_proxmox,
    [PJ_REGISTRY_PROXMOX_CT] = pj_search_proxmox,
};

void pj_registry_look_up(struct pj_name_cache *cache, const struct pj_name_key *key,
                         struct pj_labels *out)
{
    int shortage = 0;
    struct pj_hostfs fs = {.root = cache->host_root, .shortage = &shortage};

    searches[key->registry](
        &(struct pj_search){.cache = cache, .key = key, .fs = fs, .labels = out});
    if (shortage < 0) {
        pj_labels_clear(out);
        pj_name_cache_clear(cache);
    }
}
