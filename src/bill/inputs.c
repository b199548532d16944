/* SPDX-License-Identifier: MIT */
#include "bill/inputs.h"

#include "ledger/entry.h"
#include "pj_config.h"
#include "rates/number.h"

#include <string.h>

/* Takes ownership of `text`. The array is kept sorted, so that the order of the flags does not
 * change the statement. */
static int insert_sorted(json_t *array, json_t *text)
{
    size_t place = 0;

    while (text && place < json_array_size(array) &&
           strcmp(json_string_value(json_array_get(array, place)), json_string_value(text)) < 0)
        place++;
    return json_array_insert_new(array, place, text);
}

static json_t *list_conditions(const struct pj_terms *terms, const struct pj_conditions *conditions,
                               bool hides_values)
{
    PJ_AUTO(json_decref) json_t *list = json_array();
    char text[PJ_MESSAGE_SIZE];

    for (size_t i = 0; i < conditions->count; i++) {
        const struct pj_condition *condition = &conditions->items[i];

        pj_format(text, sizeof text, "%s", terms->keys.items[condition->key].name);
        if (!hides_values)
            pj_append(text, sizeof text, "=", "%s", condition->value);
        if (insert_sorted(list, pj_json_text(text)) < 0)
            return NULL;
    }
    return PJ_TAKE(list);
}

json_t *pj_only_as_json(const struct pj_terms *terms)
{
    return list_conditions(terms, &terms->only, false);
}

static json_t *list_shares(const struct pj_terms *terms)
{
    PJ_AUTO(json_decref)
    json_t *list = list_conditions(terms, &terms->shares, pj_terms_are_narrowed(terms));

    if (terms->shares_other && insert_sorted(list, json_string("other")) < 0)
        return NULL;
    return PJ_TAKE(list);
}

static json_t *list_by(const struct pj_bill_keys *keys)
{
    PJ_AUTO(json_decref) json_t *list = json_array();

    for (size_t i = 0; i < keys->n_by; i++) {
        if (json_array_append_new(list, pj_json_text(keys->items[i].name)) < 0)
            return NULL;
    }
    return PJ_TAKE(list);
}

static json_t *describe_terms(const struct pj_terms *terms)
{
    PJ_AUTO(json_decref)
    json_t *object = json_pack("{so ss so so}", "by", list_by(&terms->keys), "idle",
                               pj_idle_rule_names[terms->idle], "share", list_shares(terms), "only",
                               pj_only_as_json(terms));

    for (size_t i = 0; i < PJ_N_SETTINGS; i++) {
        const char *text = terms->settings.texts[i];

        if (!text)
            continue;
        if (pj_setting_is_rate(i) && !pj_is_number(text))
            text = "file";
        if (json_object_set_new(object, pj_setting_names[i], pj_json_text(text)) < 0)
            return NULL;
    }
    return PJ_TAKE(object);
}

/* A file may be named after another tenant, so --only leaves the names out. */
static int add_file(json_t *files, const struct pj_terms *terms, const char *flag, const char *path,
                    const char *sha256)
{
    json_t *file = json_pack("{ss ss}", "flag", flag, "sha256", sha256);

    if (json_array_append_new(files, file) < 0)
        return -ENOMEM;
    if (pj_terms_are_narrowed(terms))
        return 0;
    return json_object_set_new(file, "name", pj_json_text(basename(path)));
}

static json_t *list_files(const struct pj_statement *statement)
{
    const struct pj_terms *terms = statement->terms;
    const struct pj_coverage *coverage = &statement->coverage;
    PJ_AUTO(json_decref) json_t *files = json_array();

    for (size_t i = 0; i < terms->n_maps; i++) {
        if (add_file(files, terms, "map", terms->maps[i].path, terms->maps[i].sha256) < 0)
            return NULL;
    }
    if (terms->hosts &&
        add_file(files, terms, "hosts", terms->hosts->path, terms->hosts->sha256) < 0)
        return NULL;

    for (enum pj_rate_kind kind = 0; kind < PJ_N_RATES; kind++) {
        for (size_t i = 0; i < coverage->count; i++) {
            const struct pj_rates *rates = pj_coverage_new_file(coverage, i, kind);

            if (rates &&
                add_file(files, terms, rates->options.flag, rates->name, rates->sha256) < 0)
                return NULL;
        }
    }
    return PJ_TAKE(files);
}

/* The start of each file's SHA-256, so that it shows if two hosts swap their files. */
static json_t *list_rate_files(const struct pj_tariff *tariff)
{
    char text[64] = "";

    for (enum pj_rate_kind kind = 0; kind < PJ_N_RATES; kind++) {
        if (tariff->rates[kind] && tariff->rates[kind]->is_from_file)
            pj_append(text, sizeof text, " ", "%.12s", tariff->rates[kind]->sha256);
    }
    return json_string(text);
}

static json_t *list_hosts(const struct pj_coverage *coverage)
{
    PJ_AUTO(json_decref) json_t *hosts = json_array();
    char digest[32];

    for (size_t i = 0; i < coverage->count; i++) {
        const struct pj_host *host = coverage->hosts[i];

        if (!host->is_billed)
            continue;
        pj_format(digest, sizeof digest, "%016" PRIx64, host->digest);

        json_t *item = json_pack("{so ss so}", "host", pj_json_text(host->name), "digest", digest,
                                 "rate_files", list_rate_files(&host->tariff));
        if (json_array_append_new(hosts, item) < 0)
            return NULL;
    }
    return PJ_TAKE(hosts);
}

/* --only hides the values of --share, and a change of them must still show. Sixteen bits are too
 * few to give a name away. */
static json_t *make_shares_check(const struct pj_terms *terms)
{
    uint64_t sum = terms->shares_other;

    for (size_t i = 0; i < terms->shares.count; i++) {
        const struct pj_condition *share = &terms->shares.items[i];

        sum += pj_mix_text(pj_mix_text(1, terms->keys.items[share->key].name), share->value);
    }
    return json_sprintf("%04x", (unsigned)(sum & 0xffff));
}

json_t *pj_statement_inputs(const struct pj_statement *statement)
{
    const struct pj_terms *terms = statement->terms;

    return json_pack("{ss so so so so}", "version", PACKAGE_VERSION, "terms", describe_terms(terms),
                     "shares_check", make_shares_check(terms), "files", list_files(statement),
                     "hosts", list_hosts(&statement->coverage));
}
