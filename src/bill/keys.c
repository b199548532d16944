/* SPDX-License-Identifier: MIT */
#include "bill/keys.h"

#include "base/text.h"
#include "schema/keys.h"

#include <ctype.h>
#include <string.h>

static const char *const time_keys[] = {"month", "day", "hour"};

static int fold(char c)
{
    if (c && strchr("-./ ", c))
        return '_';
    return tolower((unsigned char)c);
}

bool pj_bill_key_is_called(const char *name, const char *other)
{
    while (*name && fold(*name) == fold(*other)) {
        name++;
        other++;
    }
    return !*name && !*other;
}

int pj_bill_keys_find(const struct pj_bill_keys *keys, const char *name)
{
    for (size_t i = 0; i < keys->count; i++) {
        if (pj_bill_key_is_called(keys->items[i].name, name))
            return (int)i;
    }
    return -1;
}

static const char *find_name(const char *const *names, size_t count, const char *typed)
{
    for (size_t i = 0; i < count; i++) {
        if (pj_bill_key_is_called(names[i], typed))
            return names[i];
    }
    return NULL;
}

/* Our own keys are always written in lower case. Any other is written as it was first typed. */
static const char *spell(const char *typed)
{
    const char *own = find_name(pj_key_names, PJ_N_BUILT_IN_KEYS, typed);

    if (!own)
        own = find_name(time_keys, PJ_LENGTH(time_keys), typed);
    if (!own && pj_bill_key_is_called("host", typed))
        own = "host";
    return own ?: typed;
}

int pj_bill_keys_add(struct pj_bill_keys *keys, const char *name, struct pj_error *error)
{
    int index = pj_bill_keys_find(keys, name);
    if (index >= 0)
        return index;
    if (keys->count == PJ_MAX_BILL_KEYS)
        return PJ_FAIL(error, -E2BIG, "a bill can have at most %d keys. Leave some columns out",
                       PJ_MAX_BILL_KEYS);

    struct pj_bill_key *key = &keys->items[keys->count];
    if (pj_format(key->name, sizeof key->name, "%s", spell(name)) < 0)
        return PJ_FAIL(error, -E2BIG, "the key \"%.40s...\" is longer than %d bytes", name,
                       PJ_BILL_KEY_SIZE - 1);

    key->is_of_time = find_name(time_keys, PJ_LENGTH(time_keys), name) != NULL;
    key->is_of_host = strcmp(key->name, "host") == 0;
    return (int)keys->count++;
}

size_t pj_bill_keys_for_kind(const struct pj_bill_keys *keys)
{
    size_t key = 0;

    while (key + 1 < keys->n_by && (keys->items[key].is_of_time || keys->items[key].is_of_host))
        key++;
    return key;
}

void pj_settle_spelling(char *kept, const char *other)
{
    if (strcmp(other, kept) > 0)
        memcpy(kept, other, strlen(kept));
}

int pj_bill_key_compare(const struct pj_bill_key *key, const char *a, const char *b)
{
    if (key->is_set || key->is_of_host)
        return strcasecmp(a, b);
    return strcmp(a, b);
}

bool pj_bill_key_is_in_ledgers(const struct pj_bill_key *key, const struct pj_strings *groups)
{
    if (key->is_of_time || strcmp(key->name, "host") == 0)
        return true;
    if (find_name(pj_key_names, PJ_N_BUILT_IN_KEYS, key->name))
        return true;
    return find_name((const char *const *)groups->items, groups->count, key->name) != NULL;
}

void pj_bill_keys_list(const struct pj_bill_keys *keys, const struct pj_strings *groups, char *list,
                       size_t size)
{
    pj_append(list, size, ", ", "host");
    for (enum pj_key i = 0; i < PJ_N_BUILT_IN_KEYS; i++)
        pj_append(list, size, ", ", "%s", pj_key_names[i]);
    for (size_t i = 0; i < groups->count; i++)
        pj_append(list, size, ", ", "%s", groups->items[i]);
    for (size_t i = 0; i < keys->count; i++) {
        const struct pj_bill_key *key = &keys->items[i];

        if (key->is_set && !pj_bill_key_is_in_ledgers(key, groups))
            pj_append(list, size, ", ", "%s", key->name);
    }
}
