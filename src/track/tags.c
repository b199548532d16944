/* SPDX-License-Identifier: MIT */
#include "track/tags.h"

#include "base/text.h"

#include <string.h>

#define TEMPLATE_HASH "pod-template-hash"

/* A CronJob adds the minutes since 1970. Those that began with 20, as dates do, fell in 2008. */
#define MINUTES_DIGITS 8
#define SECONDS_DIGITS 10 /* Argo's CronWorkflow adds those */

const char *pj_json_label(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    size_t length = json_string_length(value);

    if (length == 0 || length > PJ_MAX_LABEL || strlen(json_string_value(value)) != length)
        return NULL;
    return json_string_value(value);
}

int pj_tags_take(struct pj_labels *labels, const struct pj_strings *tags, const char *prefix,
                 const json_t *object)
{
    for (size_t i = 0; i < tags->count; i++) {
        const char *key = pj_skip_prefix(tags->items[i], prefix);
        const char *value = key ? pj_json_label(object, key) : NULL;

        if (value && pj_labels_tag(labels, tags->items[i], value) < 0)
            return -ENOMEM;
    }
    return 0;
}

/* Each controller labels its pods, and names them after itself with a suffix. */
static const char *infer_owner(const char *pod, const json_t *labels, char name[PJ_MAX_LABEL + 1])
{
    const char *job =
        pj_json_label(labels, "batch.kubernetes.io/job-name") ?: pj_json_label(labels, "job-name");
    const char *dash = strrchr(pod, '-');

    if (job) {
        stpcpy(name, job);
        return "Job";
    }
    pj_format(name, PJ_MAX_LABEL + 1, "%.*s", dash ? (int)(dash - pod) : 0, pod);
    if (pj_json_label(labels, TEMPLATE_HASH))
        return "ReplicaSet";
    return pj_json_label(labels, "controller-revision-hash") ? "StatefulSet or DaemonSet" : NULL;
}

/* Whether the end of an owner's name only tells one of its runs or rollouts from the others. */
static bool is_passing(const char *kind, const char *suffix, const json_t *labels)
{
    const char *hash =
        pj_json_label(labels, TEMPLATE_HASH) ?: pj_json_label(labels, "rollouts-" TEMPLATE_HASH);
    size_t n_digits = suffix[strspn(suffix, PJ_DIGITS)] ? 0 : strlen(suffix);

    if (strcmp(kind, "ReplicaSet") == 0)
        return hash && strcmp(suffix, hash) == 0;
    if (strcmp(kind, "Job") == 0)
        return n_digits == MINUTES_DIGITS && !pj_skip_prefix(suffix, "20");
    if (strcmp(kind, "Workflow") == 0)
        return n_digits == SECONDS_DIGITS;
    return strcmp(kind, "ReplicationController") == 0 && n_digits > 0 &&
           pj_json_label(labels, "deploymentconfig");
}

bool pj_controller_of(const char *space, const char *pod, const json_t *owner, const json_t *labels,
                      char controller[PJ_CONTROLLER_SIZE])
{
    char name[PJ_MAX_LABEL + 1];

    pj_format(name, sizeof name, "%s", pj_json_label(owner, "name") ?: "");

    /* A static pod's owner is its node. */
    const char *kind = owner ? pj_json_label(owner, "kind") : infer_owner(pod, labels, name);
    if (!kind || !name[0] || strcmp(kind, "Node") == 0)
        return false;

    char *dash = strrchr(name, '-');
    if (dash && dash > name && is_passing(kind, dash + 1, labels))
        *dash = '\0';
    return pj_format(controller, PJ_CONTROLLER_SIZE, "%s_%s", space, name) == 0;
}
