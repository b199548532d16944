/* SPDX-License-Identifier: MIT */
/* The keys that workloads can be grouped by, as users write them: "controller", "label:team". */
#pragma once

#include "schema/labels.h"

#define PJ_LABEL_PREFIX "label:"
#define PJ_NAMESPACE_LABEL_PREFIX "namespace_label:"
#define PJ_ANNOTATION_PREFIX "annotation:"
#define PJ_NAMESPACE_ANNOTATION_PREFIX "namespace_annotation:"

/* The ledger has a column for each built-in key: see ledger/schema.h. */
enum pj_key {
    PJ_KEY_WORKLOAD,
    PJ_KEY_KIND,
    PJ_KEY_NAMESPACE,
    PJ_KEY_POD,
    PJ_KEY_CONTAINER,
    PJ_KEY_CONTROLLER,
    PJ_KEY_IMAGE,
    PJ_KEY_USER,
    PJ_KEY_JOB,
    PJ_N_BUILT_IN_KEYS,
    PJ_KEY_LABEL = PJ_N_BUILT_IN_KEYS,
    PJ_KEY_NAMESPACE_LABEL,
    PJ_KEY_ANNOTATION,
    PJ_KEY_NAMESPACE_ANNOTATION,
    PJ_NO_KEY,
};

extern const char *const pj_key_names[PJ_N_BUILT_IN_KEYS];

enum pj_key pj_key_parse(const char *key);

/* Whether its value is a namespace's. */
bool pj_key_is_namespaces(const char *key);

/* A workload's value, not yet escaped. Returns false, with an empty text, if it has none. */
bool pj_key_value(const char *key, const struct pj_labels *labels, char value[PATH_MAX]);

/* Whether a value that is missing may still come. */
bool pj_key_is_awaited(const char *key, const struct pj_labels *labels);
