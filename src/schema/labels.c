/* SPDX-License-Identifier: MIT */
#include "schema/labels.h"

#include "base/text.h"

#include <envz.h>
#include <stdlib.h>
#include <string.h>

const char *const pj_kind_names[] = {
    [PJ_KIND_PATH] = "",          [PJ_KIND_SLICE] = "slice",
    [PJ_KIND_HELPER] = "helper",  [PJ_KIND_CONTAINER] = "container",
    [PJ_KIND_KUBERNETES] = "k8s", [PJ_KIND_COMPOSE] = "compose",
    [PJ_KIND_VM] = "vm",          [PJ_KIND_JOB] = "job",
    [PJ_KIND_BUILD] = "build",    [PJ_KIND_SERVICE] = "service",
    [PJ_KIND_USER] = "user",
};

const char *const pj_label_names[] = {
    [PJ_LABEL_NAME] = "name",
    [PJ_LABEL_POD] = "pod",
    [PJ_LABEL_NAMESPACE] = "namespace",
    [PJ_LABEL_PATH] = "path",
    [PJ_LABEL_CONTROLLER] = "controller",
    [PJ_LABEL_IMAGE] = "image",
    [PJ_LABEL_USER] = "user",
};

void pj_labels_clear(struct pj_labels *labels)
{
    for (int i = 0; i < PJ_N_LABELS; i++)
        free(labels->of[i]);
    free(labels->tags);
    *labels = (struct pj_labels){0};
}

void pj_labels_merge(struct pj_labels *labels, struct pj_labels *better)
{
    if (better->of[PJ_LABEL_NAME]) {
        labels->kind = better->kind;
        labels->is_pause = better->is_pause;
        labels->is_sandboxed = better->is_sandboxed;
        labels->request_millicpus = better->request_millicpus;
    }
    for (int i = 0; i < PJ_N_LABELS; i++) {
        if (better->of[i]) {
            free(labels->of[i]);
            labels->of[i] = better->of[i];
        }
    }
    if (better->tags) {
        free(labels->tags);
        labels->tags = better->tags;
        labels->tags_size = better->tags_size;
    }
    *better = (struct pj_labels){0};
}

int pj_labels_copy(const struct pj_labels *labels, struct pj_labels *copy)
{
    *copy = *labels;
    copy->tags = NULL;
    copy->tags_size = 0;
    memset(copy->of, 0, sizeof copy->of);

    for (int i = 0; i < PJ_N_LABELS; i++) {
        if (!labels->of[i])
            continue;
        copy->of[i] = strdup(labels->of[i]);
        if (!copy->of[i])
            return -ENOMEM;
    }
    if (!labels->tags)
        return 0;
    return -argz_append(&copy->tags, &copy->tags_size, labels->tags, labels->tags_size);
}

bool pj_labels_equal(const struct pj_labels *a, const struct pj_labels *b)
{
    for (int i = 0; i < PJ_N_LABELS; i++) {
        if (strcmp(a->of[i] ?: "", b->of[i] ?: "") != 0)
            return false;
    }
    return a->tags_size == b->tags_size &&
           memcmp(a->tags ?: "", b->tags ?: "", a->tags_size) == 0 && a->kind == b->kind &&
           a->request_millicpus == b->request_millicpus && a->awaited == b->awaited &&
           a->is_from_api == b->is_from_api && a->owner == b->owner && a->creator == b->creator &&
           a->is_pause == b->is_pause && a->is_sandboxed == b->is_sandboxed;
}

int pj_labels_tag(struct pj_labels *labels, const char *key, const char *value)
{
    if (!value) {
        envz_remove(&labels->tags, &labels->tags_size, key);
        return 0;
    }
    return -envz_add(&labels->tags, &labels->tags_size, key, value);
}

struct pj_labels *pj_labels_share(const struct pj_labels *labels)
{
    size_t size = sizeof *labels + labels->tags_size;

    for (int i = 0; i < PJ_N_LABELS; i++)
        size += labels->of[i] ? strlen(labels->of[i]) + 1 : 0;

    struct pj_labels *shared = malloc(size);
    if (!shared)
        return NULL;

    char *text = (char *)(shared + 1);
    *shared = *labels;
    shared->refs = 1;
    for (int i = 0; i < PJ_N_LABELS; i++) {
        if (labels->of[i]) {
            shared->of[i] = text;
            text = stpcpy(text, labels->of[i]) + 1;
        }
    }
    if (labels->tags)
        shared->tags = memcpy(text, labels->tags, labels->tags_size);
    return shared;
}

struct pj_labels *pj_labels_ref(struct pj_labels *shared)
{
    shared->refs++;
    return shared;
}

void pj_labels_unref(struct pj_labels *shared)
{
    if (shared && --shared->refs == 0)
        free(shared);
}

bool pj_labels_in_kubernetes(const struct pj_labels *labels)
{
    return labels->of[PJ_LABEL_NAMESPACE] && labels->of[PJ_LABEL_POD] &&
           labels->kind != PJ_KIND_COMPOSE;
}

/* These names are in users' stores, so they must never change. */
bool pj_labels_flatten(const struct pj_labels *labels, enum pj_scope scope, char text[PATH_MAX])
{
    const char *space = labels->of[PJ_LABEL_NAMESPACE], *pod = labels->of[PJ_LABEL_POD];
    bool is_compose = labels->kind == PJ_KIND_COMPOSE, is_k8s = labels->kind == PJ_KIND_KUBERNETES;
    const char *pod_prefix = pj_labels_in_kubernetes(labels) ? space : "podman";
    const char *parts[PJ_N_CGROUP_SCOPES][4] = {
        [PJ_SCOPE_WORKLOAD] = {pj_kind_names[labels->kind], is_k8s || is_compose ? space : NULL,
                               is_k8s && space ? pod : NULL, labels->of[PJ_LABEL_NAME]},
        [PJ_SCOPE_POD] = {pod ? pod_prefix : NULL, pod},
        [PJ_SCOPE_NAMESPACE] = {is_compose && space ? "compose" : NULL, space},
    };

    text[0] = '\0';
    for (size_t i = 0; i < 4; i++) {
        if (parts[scope][i])
            pj_append(text, PATH_MAX, "_", "%s", parts[scope][i]);
    }
    return text[0] != '\0';
}
