/* SPDX-License-Identifier: MIT */
/* Labels as Prometheus's text format has them, each with a comma after it: pod="api-0", */
#pragma once

#include "config/grouping.h"
#include "schema/report.h"

/* A longer value is cut. Kubernetes's longest names have 253 bytes. */
#define PJ_MAX_LABEL_BYTES ((size_t)512)

/* Room for the name, and for a value whose every byte is escaped. */
#define PJ_LABEL_NAME_SIZE 256
#define PJ_LABEL_SIZE (PJ_LABEL_NAME_SIZE + sizeof "=\"\"," + 5 * PJ_MAX_LABEL_BYTES)
#define PJ_SUBJECT_LABELS_SIZE ((6 + PJ_MAX_GROUPINGS) * PJ_LABEL_SIZE)

/* The label that each GroupBy gives a workload. */
struct pj_group_labels {
    char names[PJ_MAX_GROUPINGS][PJ_LABEL_NAME_SIZE];
    size_t count;
};

void pj_group_labels_init(struct pj_group_labels *groups, const struct pj_groupings *groupings);

/* Both return the text's new end, as stpcpy() does. `value` is anybody's text, or NULL. */
char *pj_put_label(char *end, const char *name, const char *value);
char *pj_put_subject_labels(char *end, const struct pj_subject *subject,
                            const struct pj_group_labels *groups);
