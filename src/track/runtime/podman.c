/* SPDX-License-Identifier: MIT */
/* Podman lists all its containers in two files for each storage driver. */
#include "track/runtime/search.h"

#include "base/text.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/utsname.h>

#define SANDBOX_KEY "io.kubernetes.cri-o.SandboxID"

/* In one directory of settings, which may be a user's. */
#define MAX_FILES 32
#define MAX_STORES 8

static const char *const drivers[] = {"overlay", "vfs", "btrfs", "zfs"};

/* The containers of one driver in one store. */
struct store {
    const struct pj_search *search;
    const char *dir;
    json_t *index;
};

/* "<id>" gives a container's name, and "/<name>" its id. */
static void index_file(struct pj_hostfs fs, const char *dir, const char *file, json_t *index)
{
    char key[PJ_MAX_LABEL + 2];
    json_t *container;
    size_t i;

    PJ_AUTO(json_decref) json_t *containers = pj_hostfs_json(fs, dir, file);
    json_array_foreach(containers, i, container) {
        const char *id = pj_json_label(container, "id");
        json_t *name = json_array_get(json_object_get(container, "names"), 0);

        if (!id || id[strspn(id, PJ_HEX_DIGITS)] || !json_is_string(name) ||
            json_string_length(name) > PJ_MAX_LABEL)
            continue;
        pj_format(key, sizeof key, "/%s", json_string_value(name));
        if (json_object_set(index, id, name) < 0 ||
            json_object_set_new(index, key, json_string(id)) < 0)
            pj_hostfs_check(fs, -ENOMEM);
    }
}

static json_t *load_index(struct pj_hostfs fs, const char *dir)
{
    json_t *index = json_object();

    index_file(fs, dir, "containers.json", index);
    index_file(fs, dir, "volatile-containers.json", index);
    return index;
}

static json_t *read_config(struct pj_hostfs fs, const char *dir, const char *id)
{
    char path[PATH_MAX];

    pj_format(path, sizeof path, "%s/%s/userdata", dir, id);
    return pj_hostfs_json(fs, path, "config.json");
}

/* Only a pod's members have one: the infra container's id, or in some versions the pod's. */
static const char *sandbox_of(const json_t *config)
{
    return pj_json_label(json_object_get(config, "annotations"), SANDBOX_KEY);
}

/* The sandbox ids that pods' members name. `path` is the store's directory, and a slash. */
static json_t *load_sandboxes(struct pj_hostfs fs, const char *path)
{
    PJ_AUTO(json_decref) json_t *index = load_index(fs, path);
    json_t *sandboxes = json_object(), *name;
    const char *id;

    json_object_foreach(index, id, name) {
        PJ_AUTO(json_decref) json_t *config = *id == '/' ? NULL : read_config(fs, path, id);

        if (sandbox_of(config) &&
            json_object_set_new(sandboxes, sandbox_of(config), json_true()) < 0)
            pj_hostfs_check(fs, -ENOMEM);
    }
    return sandboxes;
}

/* Whether a container that names no sandbox is a pod's infra container. It needs a pod's cgroup or
 * a name in "-infra", and either both, a pause command, or a member that points to it. */
static bool is_infra(const struct store *store, const json_t *config)
{
    const struct pj_name_key *key = store->search->key;
    const char *command = json_string_value(
        json_array_get(json_object_get(json_object_get(config, "process"), "args"), 0));
    char text[PATH_MAX];

    pj_format(text, sizeof text, "%s", pj_json_label(store->index, key->id));

    int signs = (key->pod_id[0] != '\0') + pj_cut_suffix(text, "-infra");
    if (signs == 0 || !config)
        return false;
    if (signs == 2 || (command && pj_list_has("/catatonit,/pause", command)))
        return true;

    pj_format(text, sizeof text, "%s/", store->dir);

    PJ_AUTO(json_decref) json_t *sandboxes = pj_search_cached(store->search, text, load_sandboxes);
    return json_object_get(sandboxes, key->id) != NULL;
}

/* A member's /dev/shm is mounted from STORE/ID/userdata/shm of its infra container. */
static void find_shm_owner(const json_t *config, char id[PJ_ID_SIZE])
{
    json_t *mount;
    size_t i;

    json_array_foreach(json_object_get(config, "mounts"), i, mount) {
        char source[PJ_MAX_LABEL + 1];

        pj_format(source, sizeof source, "%s", pj_json_label(mount, "source") ?: "");
        if (pj_cut_suffix(source, "/userdata/shm"))
            pj_format(id, PJ_ID_SIZE, "%s", basename(source));
    }
}

/* Sets the id of the infra container of the pod that the container is in, and returns whether
 * there is one. By default it is called after the pod's id. */
static bool find_infra(const struct store *store, char infra[PJ_ID_SIZE])
{
    const struct pj_name_key *key = store->search->key;
    char default_name[32];

    pj_format(default_name, sizeof default_name, "/%.12s-infra", key->pod_id);
    pj_format(infra, PJ_ID_SIZE, "%s", pj_json_label(store->index, default_name) ?: "");
    if (key->pod_id[0] && infra[0])
        return true;

    PJ_AUTO(json_decref) json_t *config = read_config(store->search->fs, store->dir, key->id);
    const char *sandbox = sandbox_of(config);

    infra[0] = '\0';
    if (!sandbox && is_infra(store, config)) {
        memcpy(infra, key->id, PJ_ID_SIZE);
        return true;
    }

    if (sandbox && pj_json_label(store->index, sandbox))
        pj_format(infra, PJ_ID_SIZE, "%s", sandbox);
    else if (sandbox || key->pod_id[0])
        find_shm_owner(config, infra);
    return infra[0] != '/' && strcmp(infra, key->id) != 0 && pj_json_label(store->index, infra);
}

static bool is_nodes_name(const struct pj_search *search, const char *name)
{
    PJ_AUTO_FREE char *text = pj_hostfs_text(
        (struct pj_hostfs){search->fs.root, 0, search->fs.shortage}, "/etc", "hostname");
    struct utsname node;

    uname(&node);
    return strcmp(name, node.nodename) == 0 || (text && strcmp(name, pj_trim(text)) == 0);
}

static bool has_own_host_name(const struct pj_search *search, const json_t *config)
{
    const json_t *namespaces = json_object_get(json_object_get(config, "linux"), "namespaces");
    const char *name = pj_json_label(config, "hostname");
    bool has_uts = !namespaces;

    for (size_t i = 0; i < json_array_size(namespaces); i++)
        has_uts |= strcmp(pj_json_label(json_array_get(namespaces, i), "type") ?: "", "uts") == 0;
    return name && has_uts && !is_nodes_name(search, name);
}

/* Podman 4's database cannot be read. But a pod's infra container has the pod's name for
 * its host name, unless the user gave another, or the pod took the node's. */
static void name_pod(const struct store *store, const char *infra)
{
    PJ_AUTO(json_decref) json_t *config = read_config(store->search->fs, store->dir, infra);
    struct pj_labels *labels = store->search->labels;
    char name[PJ_MAX_LABEL + 1];

    labels->is_pause = strcmp(infra, store->search->key->id) == 0;
    if (!config) {
        if (labels->is_pause)
            free(PJ_TAKE(labels->of[PJ_LABEL_NAME])); /* its file is late: ask again */
        return;
    }

    pj_format(name, sizeof name, "%s", pj_json_label(store->index, infra));
    pj_cut_suffix(name, "-infra");
    pj_search_set(store->search, PJ_LABEL_POD,
                  has_own_host_name(store->search, config) ? pj_json_label(config, "hostname")
                                                           : name);
}

static void search_dir(const struct pj_search *search, const char *dir)
{
    PJ_AUTO(json_decref) json_t *index = pj_search_cached(search, dir, load_index);
    const char *name = pj_json_label(index, search->key->id);
    struct store store = {search, dir, index};
    char infra[PJ_ID_SIZE];

    if (!name)
        return;

    pj_search_found(search, PJ_KIND_CONTAINER, name);
    if (find_infra(&store, infra))
        name_pod(&store, infra);
}

/* graphroot = "/var/lib/containers/storage". A transient store's list is below the runroot. */
static void read_settings(struct pj_hostfs fs, const char *dir, const char *file, json_t *stores)
{
    PJ_AUTO_FREE char *text = pj_hostfs_text(fs, dir, file);
    char *lines = text;

    for (char *line; json_array_size(stores) < MAX_STORES && (line = strsep(&lines, "\n"));) {
        const char *key = pj_trim(strsep(&line, "="));
        char *value = line ? pj_trim(line) : NULL;

        key = pj_skip_prefix(key, "storage.") ?: key;
        if (!value || (*value != '"' && *value != '\'') ||
            !pj_list_has("graphroot,runroot,rootless_storage_path", key))
            continue;

        *strchrnul(value + 1, *value) = '\0';
        if (value[1] && strlen(value) < PATH_MAX)
            json_array_append_new(stores, json_string(value + 1));
    }
}

/* A directory that ends in "/" is one of drop-ins. Any other has a storage.conf. */
static json_t *load_settings(struct pj_hostfs fs, const char *dir)
{
    PJ_AUTO_STRINGS struct pj_strings files = {0};
    json_t *stores = json_array();

    if (dir[strlen(dir) - 1] == '/')
        pj_hostfs_list(fs, dir, &files);
    else
        read_settings(fs, dir, "storage.conf", stores);

    for (size_t i = 0; i < files.count && i < MAX_FILES; i++) {
        if (fnmatch("*.conf", files.items[i], 0) == 0)
            read_settings(fs, dir, files.items[i], stores);
    }
    return stores;
}

/* Adds a path, with the variables that Podman would expand for this user. */
static void add_store(const struct pj_search *search, const char *text, struct pj_strings *stores)
{
    char uid[16], runtime_dir[32], path[PATH_MAX] = "";
    const char *const variables[][2] = {
        {"HOME", search->home ?: "/root"},
        {"USER", search->user ?: "root"},
        {"UID", uid},
        {"XDG_RUNTIME_DIR", runtime_dir},
    };

    pj_format(uid, sizeof uid, "%u", search->fs.tenant);
    pj_format(runtime_dir, sizeof runtime_dir, "/run/user/%s", uid);
    while (*text) {
        int length = (int)strcspn(text + 1, "$") + 1;
        const char *value = "";

        for (size_t i = 0; *text == '$' && !*value && i < PJ_LENGTH(variables); i++) {
            const char *rest = pj_skip_prefix(text + 1 + (text[1] == '{'), variables[i][0]);

            if (rest) {
                value = variables[i][1];
                text = rest + (*rest == '}');
                length = 0;
            }
        }
        pj_append(path, sizeof path, "", "%s%.*s", value, length, text);
        text += length;
    }
    pj_hostfs_check(search->fs, pj_strings_add(stores, path));
}

/* `reader` is who owns the settings: the user whose container it is, or root. */
static void add_from_settings(const struct pj_search *search, const struct pj_search *reader,
                              const char *base, struct pj_strings *stores)
{
    char own_drop_ins[64], dir[PATH_MAX];
    const char *const places[] = {
        "",
        "/storage.conf.d/",
        search->home ? "/storage.rootless.conf.d/" : "/storage.rootful.conf.d/",
        search->home ? own_drop_ins : NULL,
    };

    pj_format(own_drop_ins, sizeof own_drop_ins, "/storage.rootless.conf.d/%u/", search->fs.tenant);
    for (size_t i = 0; i < PJ_LENGTH(places) && places[i]; i++) {
        pj_format(dir, sizeof dir, "%s/containers%s", base, places[i]);

        PJ_AUTO(json_decref) json_t *named = pj_search_cached(reader, dir, load_settings);
        for (size_t n = 0; n < json_array_size(named); n++)
            add_store(search, json_string_value(json_array_get(named, n)), stores);
    }
}

/* Appends every store that the settings name, and the default ones. Which setting wins does not
 * matter, since a container's id is in one store at most. */
static void find_stores(const struct pj_search *search, struct pj_strings *stores)
{
    struct pj_search as_root = *search;
    char config[PATH_MAX];

    pj_format(config, sizeof config, "%s/.config", search->home ?: "/root");
    add_from_settings(search, search, config, stores);

    as_root.fs.tenant = 0;
    add_from_settings(search, &as_root, "/etc", stores);
    add_from_settings(search, &as_root, "/usr/share", stores);

    add_store(search,
              search->home ? "$HOME/.local/share/containers/storage"
                           : "/var/lib/containers/storage",
              stores);
    add_store(search, search->home ? "$XDG_RUNTIME_DIR/containers" : "/run/containers/storage",
              stores);
}

void pj_search_podman(const struct pj_search *search)
{
    PJ_AUTO_STRINGS struct pj_strings stores = {0};

    find_stores(search, &stores);
    for (size_t s = 0; s < stores.count; s++) {
        for (size_t i = 0; i < PJ_LENGTH(drivers) && !pj_search_is_done(search); i++) {
            char dir[PATH_MAX];

            if (pj_format(dir, sizeof dir, "%s/%s-containers", stores.items[s], drivers[i]) == 0)
                search_dir(search, dir);
            if (pj_search_is_done(search))
                pj_search_podman_database(search, stores.items[s]);
        }
    }
}
