/* SPDX-License-Identifier: MIT */
/* What we keep of a pod and of a namespace. The rest of them can hold secrets, and is dropped. */
#pragma once

#include "track/kubernetes/feed.h"

extern const struct pj_api_resource pj_api_pods, pj_api_namespaces;

/* The name of the pod's container with this runtime id, or NULL. */
const char *pj_digest_container(const json_t *pod, const char *id);

/* The request of the pod's container that has the name in these labels, or with NULL of the pod. */
unsigned pj_digest_millicpus(const json_t *pod, const struct pj_labels *container);

/* Each replaces those `labels` that are the API server's to give, and returns 0 or -ENOMEM. The
 * first drops the namespace's too, so it comes first. */
int pj_digest_label_pod(const json_t *pod, const struct pj_strings *tags, struct pj_labels *labels);
int pj_digest_label_namespace(const json_t *space, const struct pj_strings *tags,
                              struct pj_labels *labels);
