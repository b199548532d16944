/* SPDX-License-Identifier: MIT */
#include "bill/assigner.h"

#include "base/json.h"
#include "config/grouping.h"
#include "schema/keys.h"

#include <argz.h>
#include <ctype.h>
#include <string.h>

#define CACHE_SIZE 16384

void pj_assigner_clear(struct pj_assigner *assigner)
{
    for (size_t i = 0; assigner->cache && i < CACHE_SIZE; i++)
        free(assigner->cache[i]);
    free(assigner->cache);
    assigner->cache = NULL;

    for (size_t i = 0; i < PJ_N_LINE_KINDS; i++) {
        free(assigner->unallocated[i]);
        assigner->unallocated[i] = NULL;
    }
}

/* Ownerships depend on the host, so they are dropped if it has been renamed. */
int pj_assigner_set_host(struct pj_assigner *assigner, const char *host)
{
    if (assigner->cache && assigner->host == host)
        return 0;

    pj_assigner_clear(assigner);
    assigner->host = host;
    assigner->cache = calloc(CACHE_SIZE, sizeof(struct pj_ownership *));
    return assigner->cache ? 0 : -ENOMEM;
}

/* Returns what the ledger has for a key. A group takes precedence over a built-in key of the same
 * name. `labels` is NULL for idle and other. */
static const char *label_of(const struct pj_assigner *assigner, struct pj_rows *labels,
                            json_t *groups, const char *key)
{
    enum pj_key built_in = pj_key_parse(key);
    const char *name;
    json_t *value;

    if (strcmp(key, "host") == 0)
        return assigner->host;

    json_object_foreach(groups, name, value) {
        if (pj_bill_key_is_called(name, key) && json_is_string(value))
            return json_string_value(value);
    }
    if (labels && built_in < PJ_N_BUILT_IN_KEYS && *pj_rows_text(labels, (int)built_in))
        return pj_rows_text(labels, (int)built_in);
    return PJ_UNASSIGNED;
}

/* Its `holds` is empty, so pj_assign() will call decide(). Returns NULL without memory. */
static struct pj_ownership *new_ownership(const struct pj_assigner *assigner,
                                          struct pj_rows *labels, json_t *groups)
{
    const struct pj_bill_keys *keys = &assigner->statement->terms->keys;
    PJ_AUTO_FREE char *texts = NULL;
    size_t size = 0;

    for (size_t i = 0; i < keys->count; i++) {
        if (argz_add(&texts, &size, label_of(assigner, labels, groups, keys->items[i].name)) != 0)
            return NULL;
    }

    struct pj_ownership *ownership = calloc(1, sizeof *ownership + size);
    if (!ownership || !texts)
        return ownership;

    ownership->size = size;
    memcpy(ownership->labels, texts, size);
    return ownership;
}

/* If a file sets a key, letter case is ignored in that key's values. This warns if two tenants,
 * such as "Web" and "web", are therefore billed as one. */
static int check_spellings(struct pj_statement *statement, const struct pj_ownership *ownership)
{
    const struct pj_bill_keys *keys = &statement->terms->keys;
    const char *label = NULL;
    char lower[200];

    for (size_t i = 0; (label = argz_next(ownership->labels, ownership->size, label)); i++) {
        if (!keys->items[i].is_set)
            continue;

        int differs = pj_lines_note_value(&statement->labels, i, label);
        if (differs < 0)
            return differs;
        if (!differs)
            continue;

        pj_format(lower, sizeof lower, "%s", label);
        for (char *c = lower; *c; c++)
            *c = (char)tolower((unsigned char)*c);
        pj_warn(
            &statement->warnings,
            "the ledgers have the %s \"%s\" in more than one letter case. A file sets that key, "
            "so they are billed as one. If they are not, map their workloads apart",
            keys->items[i].name, lower);
    }
    return 0;
}

static int read_workload(struct pj_assigner *assigner, int64_t workload_id,
                         struct pj_ownership **out)
{
    PJ_AUTO(json_decref) json_t *groups = NULL;
    const char *name;
    json_t *value;

    struct pj_rows *labels = pj_reader_labels(assigner->reader, workload_id);
    if (!labels)
        return -EDOM;

    /* The groups are a JSON object in the column after the built-in keys. */
    const char *group_values = pj_rows_text(labels, PJ_N_BUILT_IN_KEYS);
    if (pj_json_parse(group_values, 0, PJ_SMALL_TREE_BYTES, &groups) < 0)
        return -EDOM;
    if (json_object_size(groups) > PJ_MAX_GROUPINGS)
        return -EDOM;

    if (!*pj_rows_text(labels, PJ_KEY_KIND))
        pj_warn(
            &assigner->statement->warnings,
            "the ledger of %.200s has lost a workload's labels, so its joules are " PJ_UNASSIGNED,
            assigner->host);
    json_object_foreach(groups, name, value) {
        if (!pj_strings_has(assigner->groups, name) && pj_strings_add(assigner->groups, name) < 0)
            return -ENOMEM;
    }

    free(*out);
    *out = new_ownership(assigner, labels, groups);
    if (!*out)
        return -ENOMEM;
    (*out)->workload_id = workload_id;
    return check_spellings(assigner->statement, *out);
}

static int decide(struct pj_statement *statement, enum pj_line_kind kind, int64_t at_ns,
                  struct pj_ownership *ownership)
{
    const struct pj_terms *terms = statement->terms;
    const char *values[PJ_MAX_BILL_KEYS + 1];
    struct pj_span holds = PJ_ALL_TIME;
    struct pj_verdict verdict;

    argz_extract(ownership->labels, ownership->size, (char **)values);
    if (terms->hosts)
        pj_map_apply(terms->hosts, values, at_ns, &verdict);
    for (size_t i = 0; kind == PJ_LINE_WORKLOADS && i < terms->n_maps; i++) {
        pj_map_apply(&terms->maps[i], values, at_ns, &verdict);
        holds = pj_span_overlap(holds, verdict.holds);
    }

    ownership->party = pj_lines_party(&statement->gathered, kind, values);
    if (!ownership->party)
        return -ENOMEM;

    ownership->is_shown = pj_terms_shows(terms, ownership->party->values);
    ownership->workload = NULL;
    if (terms->wants_details && ownership->is_shown && kind == PJ_LINE_WORKLOADS) {
        ownership->workload = pj_lines_party(&statement->workloads, kind, values);
        if (!ownership->workload)
            return -ENOMEM;
    }
    ownership->holds = holds;
    return 0;
}

int pj_assign(struct pj_assigner *assigner, enum pj_line_kind kind, int64_t workload_id,
              int64_t at_ns, const struct pj_ownership **out)
{
    struct pj_ownership **place = &assigner->unallocated[kind];

    if (kind == PJ_LINE_WORKLOADS) {
        place = &assigner->cache[(uint64_t)workload_id % CACHE_SIZE];
        if (!*place || (*place)->workload_id != workload_id) {
            int err = read_workload(assigner, workload_id, place);
            if (err < 0)
                return err;
        }
    } else if (!*place) {
        *place = new_ownership(assigner, NULL, NULL);
        if (!*place)
            return -ENOMEM;
    }

    *out = *place;
    if (pj_span_has((*place)->holds, at_ns))
        return 0;
    return decide(assigner->statement, kind, at_ns, *place);
}
