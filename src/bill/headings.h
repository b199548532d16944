/* SPDX-License-Identifier: MIT */
/* What the headings of --map and --hosts mean. */
#pragma once

#include "bill/keys.h"

struct pj_map_column {
    enum pj_column_role {
        PJ_COLUMN_NOTE,
        PJ_COLUMN_MATCH,
        PJ_COLUMN_FROM,
        PJ_COLUMN_TO,
        PJ_COLUMN_SET,
        PJ_COLUMN_SETTING,
    } role;
    size_t index;        /* of its key, or of its setting */
    bool is_from_ledger; /* it matches a key that no earlier file sets */
};

/* Fills in a column for each heading, and adds the keys that they name. For --hosts, `settings` has
 * the settings' names and a NULL; for a map it is NULL. Returns 0, or -errno with a text. */
int pj_headings_read(const struct pj_strings *headings, const char *const *settings,
                     struct pj_bill_keys *keys, struct pj_map_column *columns,
                     struct pj_error *error);

/* Once the ledgers' groups are known, refuses a heading that seems to be mistyped. Returns 0, or
 * -EINVAL with a text. */
int pj_headings_check(const struct pj_strings *headings, const struct pj_map_column *columns,
                      const struct pj_bill_keys *keys, const struct pj_strings *groups,
                      struct pj_error *error);
