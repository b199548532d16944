/* SPDX-License-Identifier: MIT */
/* A series is a subject and a column. The column is all that does not depend on the subject: the
 * metric's name, and labels such as `domain`. There are few columns, and none changes or goes until
 * the end, so the server's thread may read them. */
#pragma once

#include "base/index.h"
#include "endpoint/measures.h"
#include "schema/snapshot.h"

#define PJ_METRIC_NAME_SIZE 80

struct pj_column {
    struct pj_column_key {
        const char *metric;
        struct {
            uint16_t index, scope, breakdown, unit, domain, part;
        } fields;
    } key;

    const struct pj_measure *measure; /* NULL: such values are not served */
    size_t ordinal;                   /* in the order in which they were added */
    size_t family;                    /* columns with the same name have the same number */
    char name[PJ_METRIC_NAME_SIZE];
    size_t name_length, labels_length;
    char labels[];
};

struct pj_columns {
    struct pj_index index;
    size_t count, max_name_length;
};

void pj_columns_init(struct pj_columns *columns, size_t max_name_length);
size_t pj_count_families(void);

/* Finds or adds a value's column. NULL without memory. */
const struct pj_column *pj_columns_get(struct pj_columns *columns, const struct pj_value *value,
                                       const struct pj_snapshot *snapshot);
bool pj_column_fits(const struct pj_column *column, const struct pj_value *value);
void pj_columns_clear(struct pj_columns *columns);
