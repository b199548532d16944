/* SPDX-License-Identifier: MIT */
/* Docker, containerd and CRI-O keep a JSON file for each container, with labels in it. */
#include "track/runtime/search.h"

#include "base/text.h"

#include <fnmatch.h>
#include <string.h>

#define DOCKER_CONFIG "config.v2.json"
#define CRIO_BUNDLE "/run/containers/storage/overlay-containers/%s/userdata"

static const char *const containerd_states[] = {
    "/run/containerd",
    "/run/k3s/containerd",
    "/run/k0s/containerd",
    "/var/snap/microk8s/common/run/containerd",
};

static bool names_a_sandbox(const char *runtime)
{
    return runtime &&
           (strstr(runtime, "runsc") || strstr(runtime, "gvisor") || strstr(runtime, "kata"));
}

/* A later call overrides an earlier one's, so a pod's labels come after its container's. */
static void keep_tags(const struct pj_search *search, const json_t *labels)
{
    const struct pj_labels *found = search->labels;
    char controller[PJ_CONTROLLER_SIZE];

    pj_search_set_tags(search, labels);
    if (pj_labels_in_kubernetes(found) &&
        pj_controller_of(found->of[PJ_LABEL_NAMESPACE], found->of[PJ_LABEL_POD], NULL, labels,
                         controller))
        pj_search_set(search, PJ_LABEL_CONTROLLER, controller);
}

/* The id of a container's sandbox, which has the pod's labels. It goes into a path. */
static const char *sandbox_id(const struct pj_search *search, const json_t *labels, const char *key)
{
    const char *id = pj_json_label(labels, key);

    if (!pj_labels_in_kubernetes(search->labels) || search->labels->is_pause)
        return NULL;
    return id && !id[strspn(id, PJ_HEX_DIGITS)] ? id : NULL;
}

/* The kubelet's labels, under Docker and CRI-O. */
static bool by_kubelet_labels(const struct pj_search *search, const json_t *labels)
{
    const char *space = pj_json_label(labels, "io.kubernetes.pod.namespace");
    const char *pod = pj_json_label(labels, "io.kubernetes.pod.name");
    const char *container = pj_json_label(labels, "io.kubernetes.container.name");

    if (!space || !pod)
        return false;
    if (container && strcmp(container, PJ_PAUSE_NAME) == 0)
        container = NULL;
    pj_search_found_kubernetes(search, space, pod, container);
    return true;
}

static bool by_containerd_labels(const struct pj_search *search, const json_t *labels)
{
    const char *space = pj_json_label(labels, "io.kubernetes.cri.sandbox-namespace");
    const char *pod = pj_json_label(labels, "io.kubernetes.cri.sandbox-name");
    const char *container = pj_json_label(labels, "io.kubernetes.cri.container-name");
    const char *type = pj_json_label(labels, "io.kubernetes.cri.container-type");
    bool is_pause = type && strcmp(type, "sandbox") == 0;

    if (!space || !pod || (!container && !is_pause))
        return false;
    pj_search_found_kubernetes(search, space, pod, is_pause ? NULL : container);
    return true;
}

/* An image that Compose built has the first two labels, and passes them on to any container. */
static bool by_compose_labels(const struct pj_search *search, const json_t *labels)
{
    const char *project = pj_json_label(labels, "com.docker.compose.project");
    const char *service = pj_json_label(labels, "com.docker.compose.service");
    const char *number = pj_json_label(labels, "com.docker.compose.container-number");
    const char *one_off = pj_json_label(labels, "com.docker.compose.oneoff");
    char name[2 * (PJ_MAX_LABEL + 1)];

    /* A container of `docker compose run` has no number, so a service's runs are summed. */
    if (!number && one_off && strcmp(one_off, "True") == 0)
        number = "run";
    if (!project || !service || !number)
        return false;
    pj_format(name, sizeof name, "%s_%s", service, number);
    pj_search_set(search, PJ_LABEL_NAMESPACE, project);
    pj_search_found(search, PJ_KIND_COMPOSE, name);
    pj_format(name, sizeof name, "%s_%s", project, service);
    pj_search_set(search, PJ_LABEL_CONTROLLER, name);
    return true;
}

/* SERVICE.SLOT.TASK, where a global service has the node's id for a slot. */
static bool by_swarm_labels(const struct pj_search *search, const json_t *labels,
                            const char *own_name)
{
    const char *task = pj_json_label(labels, "com.docker.swarm.task.id");
    const char *node = pj_json_label(labels, "com.docker.swarm.node.id");
    char name[PJ_MAX_LABEL + 1];

    pj_format(name, sizeof name, "%s", own_name);
    if (!task || !pj_cut_suffix(name, task) || !pj_cut_suffix(name, "."))
        return false;

    char *slot = strrchr(name, '.');
    if (slot)
        *slot = node && strcmp(slot + 1, node) == 0 ? '\0' : '_';
    pj_search_found(search, PJ_KIND_CONTAINER, name);
    pj_search_set(search, PJ_LABEL_CONTROLLER,
                  pj_json_label(labels, "com.docker.swarm.service.name"));
    return true;
}

/* The service's name is in no label, so the task definition's family stands for it. */
static bool by_ecs_labels(const struct pj_search *search, const json_t *labels)
{
    const char *family = pj_json_label(labels, "com.amazonaws.ecs.task-definition-family");
    const char *container = pj_json_label(labels, "com.amazonaws.ecs.container-name");
    char name[2 * (PJ_MAX_LABEL + 1)];

    if (!family || !container)
        return false;
    pj_format(name, sizeof name, "%s_%s", family, container);
    pj_search_found(search, PJ_KIND_CONTAINER, name);
    pj_search_set(search, PJ_LABEL_CONTROLLER, family);
    return true;
}

static void name_container(const struct pj_search *search, const json_t *labels,
                           const char *own_name)
{
    own_name = own_name ? own_name + (*own_name == '/') : "";
    if (!by_swarm_labels(search, labels, own_name) && !by_ecs_labels(search, labels) &&
        !by_compose_labels(search, labels) && *own_name)
        pj_search_found(search, PJ_KIND_CONTAINER, own_name);
}

static json_t *read_docker_file(const struct pj_search *search, const char *root, const char *below,
                                const char *id, const char *name)
{
    char path[PATH_MAX];

    if (!id || pj_format(path, sizeof path, "%s/%s/containers/%s", root, below, id) < 0)
        return NULL;
    return pj_hostfs_json(search->fs, path, name);
}

static void search_docker_dir(const struct pj_search *search, const char *root, const char *below)
{
    if (pj_search_is_done(search))
        return;

    PJ_AUTO(json_decref)
    json_t *config = read_docker_file(search, root, below, search->key->id, DOCKER_CONFIG);
    PJ_AUTO(json_decref)
    json_t *host =
        config ? read_docker_file(search, root, below, search->key->id, "hostconfig.json") : NULL;
    const json_t *labels = json_object_get(json_object_get(config, "Config"), "Labels");

    /* These include the image's labels, so believe the kubelet's only in a pod's cgroup. */
    if (!search->key->pod_id[0] || !by_kubelet_labels(search, labels))
        name_container(search, labels, pj_json_label(config, "Name"));
    pj_search_set(search, PJ_LABEL_IMAGE,
                  pj_json_label(json_object_get(config, "Config"), "Image"));
    pj_search_set_request(search, json_object_get(host, "CpuShares"));
    keep_tags(search, labels);

    PJ_AUTO(json_decref)
    json_t *sandbox = read_docker_file(
        search, root, below, sandbox_id(search, labels, "io.kubernetes.sandbox.id"), DOCKER_CONFIG);
    keep_tags(search, json_object_get(json_object_get(sandbox, "Config"), "Labels"));
}

/* With userns-remap, all is one level down, in a directory called UID.GID. */
static json_t *load_remaps(struct pj_hostfs fs, const char *root)
{
    PJ_AUTO_STRINGS struct pj_strings entries = {0};
    json_t *remaps = json_array();

    pj_hostfs_list(fs, root, &entries);
    for (size_t i = 0; i < entries.count; i++) {
        if (fnmatch("+([0-9]).+([0-9])", entries.items[i], FNM_EXTMATCH) == 0)
            json_array_append_new(remaps, json_string(entries.items[i]));
    }
    return remaps;
}

static void search_docker_root(const struct pj_search *search, const char *root)
{
    search_docker_dir(search, root, ".");
    if (pj_search_is_done(search) || search->home)
        return;

    PJ_AUTO(json_decref) json_t *remaps = pj_search_cached(search, root, load_remaps);
    for (size_t i = 0; i < json_array_size(remaps); i++)
        search_docker_dir(search, root, json_string_value(json_array_get(remaps, i)));
}

static json_t *load_data_root(struct pj_hostfs fs, const char *path)
{
    PJ_AUTO(json_decref) json_t *daemon = pj_hostfs_json(fs, "", path);

    return json_string(pj_json_label(daemon, "data-root"));
}

void pj_search_docker(const struct pj_search *search)
{
    const char *home = search->home;
    char path[PATH_MAX];

    pj_format(path, sizeof path, "%s/%s/docker/daemon.json", home ?: "", home ? ".config" : "etc");

    PJ_AUTO(json_decref) json_t *data_root = pj_search_cached(search, path, load_data_root);
    if (json_is_string(data_root))
        search_docker_root(search, json_string_value(data_root));
    if (home) {
        pj_format(path, sizeof path, "%s/.local/share/docker", home);
        search_docker_root(search, path);
    } else {
        search_docker_root(search, "/var/lib/docker");
        search_docker_root(search, "/var/snap/docker/common/var-lib-docker");
    }
}

/* A pod can set annotations of its own, so only this runtime's keys are believed. */
static void search_bundle(const struct pj_search *search, const json_t *config,
                          bool (*by_pod_labels)(const struct pj_search *, const json_t *))
{
    const json_t *annotations = json_object_get(config, "annotations");
    const json_t *resources = json_object_get(json_object_get(config, "linux"), "resources");

    if (!by_pod_labels(search, annotations))
        name_container(search, annotations, pj_json_label(annotations, "nerdctl/name"));
    pj_search_set_request(search, json_object_get(json_object_get(resources, "cpu"), "shares"));
}

/* containerd writes a pod's runtime handler into no annotation, so only the shim can tell. */
static bool is_shim_a_sandbox(const struct pj_search *search, const char *bundle)
{
    PJ_AUTO_FREE char *shim = pj_hostfs_text(search->fs, bundle, "shim-binary-path");

    return shim && names_a_sandbox(strrchr(shim, '/'));
}

void pj_search_containerd(const struct pj_search *search)
{
    if (search->home)
        return;

    for (size_t s = 0; s < PJ_LENGTH(containerd_states) && !pj_search_is_done(search); s++) {
        PJ_AUTO_STRINGS struct pj_strings spaces = {0};
        char tasks[PATH_MAX], path[PATH_MAX];

        pj_format(tasks, sizeof tasks, "%s/io.containerd.runtime.v2.task", containerd_states[s]);
        pj_hostfs_list(search->fs, tasks, &spaces);
        for (size_t i = 0; i < spaces.count && !pj_search_is_done(search); i++) {
            pj_format(path, sizeof path, "%s/%s/%s", tasks, spaces.items[i], search->key->id);

            PJ_AUTO(json_decref) json_t *config = pj_hostfs_json(search->fs, path, "config.json");
            const json_t *annotations = json_object_get(config, "annotations");

            search_bundle(search, config, by_containerd_labels);
            if (pj_labels_in_kubernetes(search->labels))
                search->labels->is_sandboxed = is_shim_a_sandbox(search, path);
            pj_search_set(search, PJ_LABEL_IMAGE,
                          pj_json_label(annotations, "io.kubernetes.cri.image-name"));
        }
    }
}

/* CRI-O keeps the labels as JSON in a string. */
static void keep_crio_tags(const struct pj_search *search, const json_t *annotations)
{
    const char *text =
        json_string_value(json_object_get(annotations, "io.kubernetes.cri-o.Labels"));
    PJ_AUTO(json_decref) json_t *labels = NULL;

    if (text)
        pj_hostfs_check(search->fs,
                        pj_json_parse(text, JSON_ALLOW_NUL, PJ_SMALL_TREE_BYTES, &labels));
    keep_tags(search, labels);
}

void pj_search_crio(const struct pj_search *search)
{
    char path[PATH_MAX];

    pj_format(path, sizeof path, CRIO_BUNDLE, search->key->id);

    PJ_AUTO(json_decref)
    json_t *config = search->home ? NULL : pj_hostfs_json(search->fs, path, "config.json");
    const json_t *annotations = json_object_get(config, "annotations");

    search_bundle(search, config, by_kubelet_labels);
    if (!pj_search_is_done(search))
        return;

    const char *handler = pj_json_label(annotations, "io.kubernetes.cri-o.RuntimeHandler");
    if (pj_labels_in_kubernetes(search->labels))
        search->labels->is_sandboxed = names_a_sandbox(handler);
    pj_search_set(search, PJ_LABEL_IMAGE,
                  pj_json_label(annotations, "io.kubernetes.cri-o.ImageName"));
    keep_crio_tags(search, annotations);

    const char *id = sandbox_id(search, annotations, "io.kubernetes.cri-o.SandboxID");
    pj_format(path, sizeof path, CRIO_BUNDLE, id ?: "");

    PJ_AUTO(json_decref)
    json_t *sandbox = id ? pj_hostfs_json(search->fs, path, "config.json") : NULL;
    keep_crio_tags(search, json_object_get(sandbox, "annotations"));
}
