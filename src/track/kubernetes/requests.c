/* SPDX-License-Identifier: MIT */
#include "track/kubernetes/requests.h"

#include "base/text.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#define MAX_MILLICPUS 10000000

static const json_t *member(const json_t *object, const char *outer, const char *inner)
{
    return json_object_get(json_object_get(object, outer), inner);
}

/* The server writes a quantity as "250m", "2" or "1k". */
static int millicpus_in(const json_t *resources)
{
    char text[32];
    double number, scale = 1e3;

    pj_format(text, sizeof text, "%s", pj_json_member(resources, "cpu"));
    if (pj_cut_suffix(text, "m"))
        scale = 1;
    else if (pj_cut_suffix(text, "k"))
        scale = 1e6;

    if (pj_parse_double(text, &number) < 0)
        return 0;
    return (int)fmin(fmax(round(number * scale), 0), MAX_MILLICPUS);
}

/* The element of the list that has this text under `key`, or NULL. */
static const json_t *find(const json_t *list, const char *key, const char *text)
{
    for (size_t i = 0; i < MIN(json_array_size(list), PJ_MAX_POD_CONTAINERS); i++) {
        if (strcmp(pj_json_member(json_array_get(list, i), key), text) == 0)
            return json_array_get(list, i);
    }
    return NULL;
}

/* Before Kubernetes 1.33, the kubelet said so in `status.resize`. */
static bool is_resize_infeasible(const json_t *pod)
{
    const json_t *pending = find(member(pod, "status", "conditions"), "type", "PodResizePending");
    const char *old = pj_json_member(json_object_get(pod, "status"), "resize");

    return strcmp(pj_json_member(pending, "reason"), "Infeasible") == 0 ||
           strcmp(old, "Infeasible") == 0;
}

/* While a resize is under way, the larger is held. One that the kubelet has refused holds nothing.
 * `spec` and `status` are a container's, or the pod's own. */
static int granted(const json_t *pod, const json_t *spec, const json_t *status)
{
    int asked = millicpus_in(member(spec, "resources", "requests"));
    int actuated = millicpus_in(member(status, "resources", "requests"));
    int allocated = millicpus_in(json_object_get(status, "allocatedResources"));
    int held = MAX(actuated, allocated);

    return is_resize_infeasible(pod) ? held : MAX(asked, held);
}

int pj_container_millicpus(const json_t *pod, const json_t *spec)
{
    const char *name = pj_json_member(spec, "name");
    const json_t *status =
        find(member(pod, "status", "containerStatuses"), "name", name)
            ?: find(member(pod, "status", "initContainerStatuses"), "name", name);

    return granted(pod, spec, status);
}

/* Init containers run one at a time, each beside the sidecars that came before it. */
static int64_t sum_containers(const json_t *pod)
{
    const json_t *inits = member(pod, "spec", "initContainers");
    const json_t *containers = member(pod, "spec", "containers");
    int64_t running = 0, peak = 0;

    for (size_t i = 0; i < MIN(json_array_size(inits), PJ_MAX_POD_CONTAINERS); i++) {
        const json_t *init = json_array_get(inits, i);
        int own = pj_container_millicpus(pod, init);

        peak = MAX(peak, running + own);
        if (strcmp(pj_json_member(init, "restartPolicy"), "Always") == 0)
            running += own;
    }
    for (size_t i = 0; i < MIN(json_array_size(containers), PJ_MAX_POD_CONTAINERS); i++)
        running += pj_container_millicpus(pod, json_array_get(containers, i));
    return MAX(running, peak);
}

int pj_pod_millicpus(const json_t *pod)
{
    const json_t *spec = json_object_get(pod, "spec"), *status = json_object_get(pod, "status");
    int64_t total = millicpus_in(member(spec, "resources", "requests"));

    /* A pod's own request can be resized only where its status has one too. */
    if (total == 0)
        total = sum_containers(pod);
    else if (member(status, "resources", "requests"))
        total = granted(pod, spec, status);

    total += millicpus_in(json_object_get(spec, "overhead"));
    return (int)MIN(total, MAX_MILLICPUS);
}
