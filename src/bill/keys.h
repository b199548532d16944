/* SPDX-License-Identifier: MIT */
/* The keys that a bill speaks of, such as "team" or "host": in its flags, or in its files. Other
 * modules know a key by its index here, and a set of keys is a bit for each. */
#pragma once

#include "base/array.h"
#include "base/log.h"

#define PJ_MAX_BILL_KEYS 64
#define PJ_MAX_BY_KEYS 16
#define PJ_BILL_KEY_SIZE 128
#define PJ_KEY_BIT(key) (UINT64_C(1) << (key))

/* All zeros is none. Those of --by must be added first. */
struct pj_bill_keys {
    struct pj_bill_key {
        char name[PJ_BILL_KEY_SIZE];
        bool is_of_time; /* month, day or hour */
        bool is_of_host; /* `host`, or set by --hosts; idle and other have these keys too */
        bool is_set;     /* by a file. Its values' letter case is then ignored */
        bool is_used;    /* by a flag, or by a column that matches it */
    } items[PJ_MAX_BILL_KEYS];
    size_t count, n_by;
};

/* Whether two names mean one key. Letter case is ignored, and "cost-centre" is "cost_centre". */
bool pj_bill_key_is_called(const char *name, const char *other);

/* Returns the key's index, or -1. */
int pj_bill_keys_find(const struct pj_bill_keys *keys, const char *name);

/* Finds the key, or else adds it. Returns its index, or -E2BIG with a text. */
int pj_bill_keys_add(struct pj_bill_keys *keys, const char *name, struct pj_error *error);

/* The set of the keys of --by. */
static inline uint64_t pj_bill_keys_by(const struct pj_bill_keys *keys)
{
    return PJ_KEY_BIT(keys->n_by) - 1;
}

/* The key of --by in whose column a table says "idle" or "other": the first that those lines have
 * no value for, or else the last. */
size_t pj_bill_keys_for_kind(const struct pj_bill_keys *keys);

/* Of two spellings that differ only in letter case, keeps the one with lower case first. So the
 * order in which they are met does not matter. */
void pj_settle_spelling(char *kept, const char *other);

/* Compares two values of the key, as strcmp() does. Letter case is ignored for hosts, and for keys
 * that a file sets, since spreadsheets change it. */
int pj_bill_key_compare(const struct pj_bill_key *key, const char *a, const char *b);

/* Whether workloads have this key even if no file sets it. `groups` are those of the ledgers. */
bool pj_bill_key_is_in_ledgers(const struct pj_bill_key *key, const struct pj_strings *groups);

/* Lists, for a message, every key that a workload can have. */
void pj_bill_keys_list(const struct pj_bill_keys *keys, const struct pj_strings *groups, char *list,
                       size_t size);
