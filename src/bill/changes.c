/* SPDX-License-Identifier: MIT */
#include "bill/changes.h"

#include "bill/inputs.h"

#include <string.h>

struct comparison {
    const struct pj_coverage *coverage;
    const json_t *before, *now; /* the two statements' `inputs` */
    bool is_narrowed, is_wider;
    struct pj_warnings *changes;
};

/* A wider statement has other tenants' hosts too, whose names must not show. Returns how many of
 * the missing hosts have no ledger at all. */
static size_t find_missing_hosts(const struct comparison *comparison, const json_t *hosts)
{
    size_t n_missing = 0, n_lost = 0, i;
    json_t *item;

    json_array_foreach(hosts, i, item) {
        const char *name = pj_json_member(item, "host");
        const struct pj_host *host = pj_coverage_find(comparison->coverage, name);
        bool was_billed = json_object_size(json_object_get(item, "domains")) > 0 ||
                          json_number_value(json_object_get(item, "coverage_percent")) > 0;

        if (!was_billed || (host && host->is_billed))
            continue;
        n_missing++;
        n_lost += !host;
        if (!comparison->is_wider)
            pj_warn(comparison->changes,
                    "the host %.200s is missing: the earlier statement has it, and this one has "
                    "nothing from it",
                    name);
    }
    if (comparison->is_wider && n_missing > 0)
        pj_warn(comparison->changes, "%zu of the earlier statement's hosts %s missing", n_missing,
                n_missing == 1 ? "is" : "are");
    return n_lost;
}

static bool has_same(const json_t *a, const json_t *b, const char *key)
{
    return strcmp(pj_json_member(a, key), pj_json_member(b, key)) == 0;
}

/* New terms or files change the rates of many hosts, and that need not be said for each. */
static int compare_hosts(const struct comparison *comparison, bool has_new_terms)
{
    PJ_AUTO(json_decref) json_t *by_name = json_object();
    json_t *item;
    size_t i;

    json_array_foreach(json_object_get(comparison->before, "hosts"), i, item) {
        const char *name = pj_json_member(item, "host");

        if (json_object_set(by_name, name, item) < 0)
            return -ENOMEM;
    }
    json_array_foreach(json_object_get(comparison->now, "hosts"), i, item) {
        const char *name = pj_json_member(item, "host");
        const json_t *before = json_object_get(by_name, name);

        if (!before) {
            pj_warn(comparison->changes, "the host %.200s is new since the earlier statement",
                    name);
            continue;
        }
        if (!has_same(before, item, "digest"))
            pj_warn(comparison->changes,
                    "the ledger of %.200s has changed for this range since the earlier statement",
                    name);
        if (!has_same(before, item, "rate_files") && !has_new_terms)
            pj_warn(comparison->changes,
                    "the host %.200s has other files of rates than in the earlier statement", name);
    }
    return 0;
}

static bool is_same_file(const json_t *a, const json_t *b)
{
    return has_same(a, b, "flag") && has_same(a, b, "sha256");
}

/* Maps come first in the list, and their order matters. */
static bool has_file(const json_t *files, const json_t *file, size_t place)
{
    json_t *other;
    size_t i;

    if (strcmp(pj_json_member(file, "flag"), "map") == 0)
        return is_same_file(json_array_get(files, place), file);

    json_array_foreach(files, i, other) {
        if (is_same_file(other, file))
            return true;
    }
    return false;
}

static size_t count_files(const json_t *files, const char *flag)
{
    size_t count = 0, i;
    json_t *file;

    json_array_foreach(files, i, file)
        count += strcmp(pj_json_member(file, "flag"), flag) == 0;
    return count;
}

static void compare_files(const struct comparison *comparison)
{
    static const char *const flags[] = {"map", "hosts"};
    const json_t *before = json_object_get(comparison->before, "files");
    const json_t *now = json_object_get(comparison->now, "files");
    json_t *file;
    size_t i;

    json_array_foreach(now, i, file) {
        const char *name = pj_json_member(file, "name");

        if (!has_file(before, file, i))
            pj_warn(comparison->changes,
                    "--%s%s%.200s is new, or has changed since the earlier statement",
                    pj_json_member(file, "flag"), *name ? " " : "", name);
    }

    /* A file of rates goes away only with its host, or with a change of the terms. */
    for (i = 0; i < PJ_LENGTH(flags); i++) {
        if (count_files(before, flags[i]) > count_files(now, flags[i]))
            pj_warn(comparison->changes, "the earlier statement had a --%s that this one has not",
                    flags[i]);
    }
}

static const char *describe_term(const json_t *term, char *text, size_t size)
{
    json_t *item;
    size_t i;

    pj_format(text, size, "%s", json_string_value(term) ?: "");
    json_array_foreach(term, i, item)
        pj_append(text, size, ", ", "%s", json_string_value(item) ?: "");
    return *text ? text : "not given";
}

static void compare_term(const struct comparison *comparison, const char *name)
{
    const json_t *before = json_object_get(json_object_get(comparison->before, "terms"), name);
    const json_t *now = json_object_get(json_object_get(comparison->now, "terms"), name);
    char before_text[200], now_text[200];

    if (before == now || json_equal(before, now))
        return;
    pj_warn(comparison->changes, "--%s was %s in the earlier statement, and is now %s", name,
            describe_term(before, before_text, sizeof before_text),
            describe_term(now, now_text, sizeof now_text));
}

static void compare_terms(const struct comparison *comparison)
{
    const char *before = pj_json_member(comparison->before, "version");
    const char *now = pj_json_member(comparison->now, "version");

    if (strcmp(before, now) != 0)
        pj_warn(comparison->changes,
                "the earlier statement was made by version %.40s, and this by %s", before, now);

    compare_term(comparison, "idle");
    if (!comparison->is_narrowed)
        compare_term(comparison, "share");
    else if (!has_same(comparison->before, comparison->now, "shares_check"))
        pj_warn(comparison->changes, "--share has changed since the earlier statement");
    for (size_t i = 0; i < PJ_N_SETTINGS; i++)
        compare_term(comparison, pj_setting_names[i]);
}

int pj_find_changes(struct pj_statement *statement, const json_t *earlier, bool is_wider)
{
    const struct pj_coverage *coverage = &statement->coverage;
    PJ_AUTO(json_decref) json_t *inputs = pj_statement_inputs(statement);
    const struct comparison comparison = {
        .coverage = coverage,
        .before = json_object_get(earlier, "inputs"),
        .now = inputs,
        .is_narrowed = pj_terms_are_narrowed(statement->terms),
        .is_wider = is_wider,
        .changes = &statement->earlier.changes,
    };

    if (!inputs)
        return -ENOMEM;
    statement->earlier.n_lost_hosts =
        find_missing_hosts(&comparison, json_object_get(earlier, "hosts"));

    /* The inputs are compared only for the same range, since another range has other inputs. */
    if (statement->earlier.from_s != coverage->from_s || statement->earlier.to_s != coverage->to_s)
        return 0;
    if (!comparison.before) {
        pj_warn(comparison.changes, "the earlier statement does not say what it was made from, so "
                                    "only its figures and its hosts are compared");
        return 0;
    }

    size_t n_changes = comparison.changes->texts.count;
    compare_terms(&comparison);
    compare_files(&comparison);
    return compare_hosts(&comparison, comparison.changes->texts.count > n_changes);
}
