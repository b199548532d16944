/* SPDX-License-Identifier: MIT */
#include "track/kubernetes/digest.h"

#include "base/text.h"
#include "schema/keys.h"
#include "track/kubernetes/requests.h"
#include "track/tags.h"

#include <string.h>

/* Frees the object and sets it to NULL if that fails, so that only the whole needs checking. */
static void set(json_t **object, const char *key, json_t *value)
{
    if (json_object_set_new(*object, key, value) < 0)
        json_decref(PJ_TAKE(*object));
}

/* Maps each of the `tags` that the object has to its value. */
static json_t *keep_tags(const json_t *metadata, const struct pj_strings *tags,
                         const char *label_prefix, const char *annotation_prefix)
{
    json_t *kept = json_object();

    for (size_t i = 0; i < tags->count; i++) {
        const char *label = pj_skip_prefix(tags->items[i], label_prefix);
        const char *key = label ?: pj_skip_prefix(tags->items[i], annotation_prefix);
        const json_t *all = json_object_get(metadata, label ? "labels" : "annotations");

        if (key && pj_json_label(all, key))
            set(&kept, tags->items[i], json_string(pj_json_label(all, key)));
    }
    return kept;
}

static void keep_containers(const json_t *pod, const char *list, json_t **containers)
{
    const json_t *spec;
    size_t i;

    json_array_foreach(json_object_get(json_object_get(pod, "spec"), list), i, spec) {
        if (i < PJ_MAX_POD_CONTAINERS && pj_json_label(spec, "name"))
            set(containers, pj_json_label(spec, "name"),
                json_pack("{ss si}", "image", pj_json_label(spec, "image") ?: "", "millicpus",
                          pj_container_millicpus(pod, spec)));
    }
}

/* An id is written "containerd://ID". A container that crashes may be in its next life already. */
static void keep_ids(const json_t *statuses, json_t **ids)
{
    const json_t *status;
    size_t i;

    json_array_foreach(statuses, i, status) {
        const json_t *lives[] = {
            status, json_object_get(json_object_get(status, "lastState"), "terminated")};
        const char *name = pj_json_label(status, "name");

        for (size_t n = 0; name && i < PJ_MAX_POD_CONTAINERS && n < PJ_LENGTH(lives); n++) {
            if (pj_json_label(lives[n], "containerID"))
                set(ids, basename(pj_json_label(lives[n], "containerID")), json_string(name));
        }
    }
}

static const json_t *controller_among(const json_t *owners)
{
    const json_t *owner;
    size_t i;

    json_array_foreach(owners, i, owner) {
        if (json_is_true(json_object_get(owner, "controller")))
            return owner;
    }
    return json_array_get(owners, 0) ?: json_null();
}

/* A static pod's cgroup has the uid that the kubelet made, which its mirror has in an annotation.
 * Those have no dashes, so no pod can pass itself off as one that the server made. */
static const char *cgroup_uid_of(const json_t *metadata)
{
    const char *mirrored =
        pj_json_label(json_object_get(metadata, "annotations"), "kubernetes.io/config.mirror");

    return mirrored && !strchr(mirrored, '-') ? mirrored : pj_json_label(metadata, "uid");
}

static int digest_pod(const json_t *pod, const struct pj_strings *tags, json_t **out)
{
    static const char *const lists[][2] = {
        {"containers", "containerStatuses"},
        {"initContainers", "initContainerStatuses"},
        {"ephemeralContainers", "ephemeralContainerStatuses"},
    };
    const json_t *metadata = json_object_get(pod, "metadata");
    const char *space = pj_json_label(metadata, "namespace"),
               *name = pj_json_label(metadata, "name");
    char controller[PJ_CONTROLLER_SIZE] = "";

    if (!space || !name || !cgroup_uid_of(metadata))
        return -EBADMSG;
    pj_controller_of(space, name, controller_among(json_object_get(metadata, "ownerReferences")),
                     json_object_get(metadata, "labels"), controller);

    json_t *containers = json_object(), *ids = json_object();
    for (size_t i = 0; i < PJ_LENGTH(lists); i++) {
        keep_containers(pod, lists[i][0], &containers);
        keep_ids(json_object_get(json_object_get(pod, "status"), lists[i][1]), &ids);
    }
    *out =
        json_pack("{ss ss ss ss si so so so}", "key", cgroup_uid_of(metadata), "namespace", space,
                  "name", name, "controller", controller, "millicpus", pj_pod_millicpus(pod),
                  "tags", keep_tags(metadata, tags, PJ_LABEL_PREFIX, PJ_ANNOTATION_PREFIX),
                  "containers", containers, "ids", ids);
    return *out ? 0 : -ENOMEM;
}

static int digest_namespace(const json_t *space, const struct pj_strings *tags, json_t **out)
{
    const json_t *metadata = json_object_get(space, "metadata");

    if (!pj_json_label(metadata, "name"))
        return -EBADMSG;
    *out = json_pack(
        "{ss so}", "key", pj_json_label(metadata, "name"), "tags",
        keep_tags(metadata, tags, PJ_NAMESPACE_LABEL_PREFIX, PJ_NAMESPACE_ANNOTATION_PREFIX));
    return *out ? 0 : -ENOMEM;
}

const struct pj_api_resource pj_api_pods = {"pods", .is_by_node = true, .digest = digest_pod};
const struct pj_api_resource pj_api_namespaces = {"namespaces", .is_metadata_only = true,
                                                  .digest = digest_namespace};

const char *pj_digest_container(const json_t *pod, const char *id)
{
    return pj_json_label(json_object_get(pod, "ids"), id);
}

static int replace(struct pj_labels *labels, enum pj_label label, const char *text)
{
    free(PJ_TAKE(labels->of[label]));
    return text ? pj_format_new(&labels->of[label], "%s", text) : 0;
}

static const json_t *container_of(const json_t *pod, const struct pj_labels *labels)
{
    if (labels->kind != PJ_KIND_KUBERNETES)
        return NULL;
    return json_object_get(json_object_get(pod, "containers"), labels->of[PJ_LABEL_NAME] ?: "");
}

unsigned pj_digest_millicpus(const json_t *pod, const struct pj_labels *container)
{
    return (unsigned)json_integer_value(
        json_object_get(container ? container_of(pod, container) : pod, "millicpus"));
}

int pj_digest_label_pod(const json_t *pod, const struct pj_strings *tags, struct pj_labels *labels)
{
    const char *controller = pj_json_member(pod, "controller");

    /* The runtime names the image in full, and the spec as it was typed. The first name stays. */
    const char *image =
        labels->of[PJ_LABEL_IMAGE] ? NULL : pj_json_label(container_of(pod, labels), "image");

    free(PJ_TAKE(labels->tags));
    labels->tags_size = 0;
    labels->is_from_api = true;

    int err = pj_tags_take(labels, tags, "", json_object_get(pod, "tags"));
    if (err == 0)
        err = replace(labels, PJ_LABEL_CONTROLLER, *controller ? controller : NULL);
    if (err == 0 && image)
        err = replace(labels, PJ_LABEL_IMAGE, image);
    return err;
}

int pj_digest_label_namespace(const json_t *space, const struct pj_strings *tags,
                              struct pj_labels *labels)
{
    int err = 0;

    for (size_t i = 0; err == 0 && i < tags->count; i++) {
        const char *key = tags->items[i];

        if (pj_key_is_namespaces(key))
            err = pj_labels_tag(labels, key, pj_json_label(json_object_get(space, "tags"), key));
    }
    return err;
}
