/* SPDX-License-Identifier: MIT */
#include "bill/terms.h"

#include "bill/hosts.h"

#include <string.h>

const char *const pj_idle_rule_names[PJ_N_IDLE_RULES] = {
    [PJ_IDLE_SEPARATE] = "separate",
    [PJ_IDLE_BY_USAGE] = "usage",
    [PJ_IDLE_BY_REQUESTS] = "requests",
};

int pj_terms_add_condition(struct pj_terms *terms, struct pj_conditions *conditions,
                           const char *text, struct pj_error *error)
{
    const char *equals = strchr(text, '=');

    if (!equals || equals == text || !equals[1])
        return PJ_FAIL(error, -EINVAL, "it takes KEY=VALUE, such as team=web");

    PJ_AUTO_FREE char *name = strndup(text, (size_t)(equals - text));
    if (!name || PJ_RESERVE(conditions->items, conditions->capacity, conditions->count + 1) < 0)
        return PJ_NO_MEMORY(error);

    int key = pj_bill_keys_add(&terms->keys, name, error);
    if (key < 0)
        return key;
    if (terms->keys.items[key].is_of_time)
        return PJ_FAIL(error, -EINVAL, "choose the time with --month, or with --from and --to");

    terms->keys.items[key].is_used = true;
    conditions->keys |= PJ_KEY_BIT(key);
    conditions->items[conditions->count++] = (struct pj_condition){(size_t)key, equals + 1};
    return 0;
}

static void prepare_map(const struct pj_terms *terms, struct pj_map *map, const char *path)
{
    map->path = path;
    map->notation.decimal = terms->settings.texts[PJ_DECIMAL];
    map->notation.date_order = terms->settings.texts[PJ_DATE_ORDER];
}

int pj_terms_read_files(struct pj_terms *terms, const char *hosts, const struct pj_strings *maps,
                        struct pj_error *error)
{
    int err = 0;

    if (hosts) {
        terms->hosts = calloc(1, sizeof *terms->hosts);
        if (!terms->hosts)
            return PJ_NO_MEMORY(error);

        prepare_map(terms, terms->hosts, hosts);
        err = pj_hosts_read(terms->hosts, &terms->keys, error);
    }

    terms->maps = calloc(maps->count + 1, sizeof *terms->maps);
    if (!terms->maps)
        return PJ_NO_MEMORY(error);

    for (size_t i = 0; err == 0 && i < maps->count; i++) {
        struct pj_map *map = &terms->maps[terms->n_maps++];

        prepare_map(terms, map, maps->items[i]);
        err = pj_map_read(map, &terms->keys, error);
    }
    return err;
}

void pj_terms_clear(struct pj_terms *terms)
{
    if (terms->hosts)
        pj_map_clear(terms->hosts);
    for (size_t i = 0; i < terms->n_maps; i++)
        pj_map_clear(&terms->maps[i]);
    free(terms->hosts);
    free(terms->maps);
    free(terms->shares.items);
    free(terms->only.items);
    pj_strings_clear(&terms->texts);
}

struct pj_span pj_terms_range(const struct pj_terms *terms)
{
    return pj_span_of_seconds(terms->from_s, terms->to_s);
}

struct pj_span pj_terms_line_time(const struct pj_terms *terms, int64_t at_ns)
{
    if (pj_bill_keys_find(&terms->keys, "hour") >= 0)
        return pj_local_span(PJ_LOCAL_HOUR, at_ns);
    if (pj_bill_keys_find(&terms->keys, "day") >= 0)
        return pj_local_span(PJ_LOCAL_DAY, at_ns);
    if (pj_bill_keys_find(&terms->keys, "month") >= 0)
        return pj_local_span(PJ_LOCAL_MONTH, at_ns);
    return PJ_ALL_TIME;
}

bool pj_terms_meets(const struct pj_terms *terms, const struct pj_condition *condition,
                    const char *const *values)
{
    const struct pj_bill_key *key = &terms->keys.items[condition->key];
    const char *value = values[condition->key];

    return value && pj_bill_key_compare(key, value, condition->value) == 0;
}

bool pj_terms_shows(const struct pj_terms *terms, const char *const *values)
{
    uint64_t fitting = 0;

    for (size_t i = 0; i < terms->only.count; i++) {
        if (pj_terms_meets(terms, &terms->only.items[i], values))
            fitting |= PJ_KEY_BIT(terms->only.items[i].key);
    }
    return fitting == terms->only.keys;
}
