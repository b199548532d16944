/* SPDX-License-Identifier: MIT */
#include "schema/keys.h"

#include "base/text.h"

#include <envz.h>
#include <string.h>

const char *const pj_key_names[PJ_N_BUILT_IN_KEYS] = {
    [PJ_KEY_WORKLOAD] = "workload",
    [PJ_KEY_KIND] = "kind",
    [PJ_KEY_NAMESPACE] = "namespace",
    [PJ_KEY_POD] = "pod",
    [PJ_KEY_CONTAINER] = "container",
    [PJ_KEY_CONTROLLER] = "controller",
    [PJ_KEY_IMAGE] = "image",
    [PJ_KEY_USER] = "user",
    [PJ_KEY_JOB] = "job",
};

/* An = would end the key in the tags. */
static bool is_label(const char *key, const char *prefix)
{
    const char *label = pj_skip_prefix(key, prefix);

    return label && *label && !strchr(label, '=');
}

enum pj_key pj_key_parse(const char *key)
{
    for (enum pj_key i = 0; i < PJ_N_BUILT_IN_KEYS; i++) {
        if (strcmp(key, pj_key_names[i]) == 0)
            return i;
    }
    if (is_label(key, PJ_LABEL_PREFIX))
        return PJ_KEY_LABEL;
    if (is_label(key, PJ_NAMESPACE_LABEL_PREFIX))
        return PJ_KEY_NAMESPACE_LABEL;
    if (is_label(key, PJ_ANNOTATION_PREFIX))
        return PJ_KEY_ANNOTATION;
    if (is_label(key, PJ_NAMESPACE_ANNOTATION_PREFIX))
        return PJ_KEY_NAMESPACE_ANNOTATION;
    return PJ_NO_KEY;
}

bool pj_key_is_namespaces(const char *key)
{
    enum pj_key parsed = pj_key_parse(key);

    return parsed == PJ_KEY_NAMESPACE_LABEL || parsed == PJ_KEY_NAMESPACE_ANNOTATION;
}

/* In a pod, a container that goes by its id is as good as nameless. */
static const char *container_of(const struct pj_labels *labels)
{
    bool is_named = labels->kind == PJ_KIND_KUBERNETES || labels->kind == PJ_KIND_COMPOSE ||
                    (labels->kind == PJ_KIND_CONTAINER && !pj_labels_in_kubernetes(labels));

    return is_named ? labels->of[PJ_LABEL_NAME] : NULL;
}

bool pj_key_value(const char *key, const struct pj_labels *labels, char value[PATH_MAX])
{
    const char *text = NULL;

    /* There is no default, so that the compiler asks for the case of a new key. */
    switch (pj_key_parse(key)) {
    case PJ_KEY_WORKLOAD:
        return pj_labels_flatten(labels, PJ_SCOPE_WORKLOAD, value);
    case PJ_KEY_NAMESPACE:
        return pj_labels_flatten(labels, PJ_SCOPE_NAMESPACE, value);
    case PJ_KEY_POD:
        return pj_labels_flatten(labels, PJ_SCOPE_POD, value);
    case PJ_KEY_KIND:
        text = labels->kind == PJ_KIND_PATH ? "path" : pj_kind_names[labels->kind];
        break;
    case PJ_KEY_CONTAINER:
        text = container_of(labels);
        break;
    case PJ_KEY_CONTROLLER:
        text = labels->of[PJ_LABEL_CONTROLLER];
        break;
    case PJ_KEY_IMAGE:
        text = labels->of[PJ_LABEL_IMAGE];
        break;
    case PJ_KEY_USER:
        text = labels->of[PJ_LABEL_USER];
        if (!text && labels->creator != 0)
            return pj_format(value, PATH_MAX, "%u", labels->creator) == 0;
        break;
    case PJ_KEY_JOB:
        text = labels->kind == PJ_KIND_JOB ? labels->of[PJ_LABEL_NAME] : NULL;
        break;
    case PJ_KEY_LABEL:
    case PJ_KEY_NAMESPACE_LABEL:
    case PJ_KEY_ANNOTATION:
    case PJ_KEY_NAMESPACE_ANNOTATION:
        text = envz_get(labels->tags, labels->tags_size, key);
        break;
    case PJ_NO_KEY:
        break;
    }
    pj_format(value, PATH_MAX, "%s", text ?: "");
    return *value != '\0';
}

bool pj_key_is_awaited(const char *key, const struct pj_labels *labels)
{
    static const unsigned sources[PJ_NO_KEY + 1] = {
        [PJ_KEY_NAMESPACE] = PJ_AWAITS_POD,
        [PJ_KEY_POD] = PJ_AWAITS_POD,
        [PJ_KEY_CONTROLLER] = PJ_AWAITS_POD,
        [PJ_KEY_LABEL] = PJ_AWAITS_POD,
        [PJ_KEY_CONTAINER] = PJ_AWAITS_CONTAINER,
        [PJ_KEY_IMAGE] = PJ_AWAITS_CONTAINER,
        [PJ_KEY_NAMESPACE_LABEL] = PJ_AWAITS_NAMESPACE,
        [PJ_KEY_ANNOTATION] = PJ_AWAITS_POD,
        [PJ_KEY_NAMESPACE_ANNOTATION] = PJ_AWAITS_NAMESPACE,
    };

    return labels->awaited & sources[pj_key_parse(key)];
}
