/* SPDX-License-Identifier: MIT */
#include "config/grouping.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "schema/keys.h"

#include <ctype.h>
#include <string.h>

#define MAX_KEYS 16
#define MAX_KEY_LENGTH 400 /* Kubernetes allows 317 */
#define MAX_VALUE_LENGTH 255

#define REFUSE(...) PJ_FAIL(allowed, -EINVAL, __VA_ARGS__)

/* A plugin's name is a part of Prometheus's metric names, so "cost-center" is "cost_center". */
static bool make_name(const char *typed, char name[PJ_GROUPING_NAME_SIZE])
{
    bool is_valid = *typed && pj_format(name, PJ_GROUPING_NAME_SIZE, "%s", typed) == 0;

    for (char *c = name; is_valid && *c; c++) {
        if (strchr("-./", *c))
            *c = '_';
        is_valid = *c == '_' || (isascii(*c) && isalnum(*c));
    }
    return is_valid;
}

/* Whether `typed` is a way to write the name that is in the series. */
static bool is_called(const char *name, const char *typed)
{
    char safe[PJ_GROUPING_NAME_SIZE];

    return make_name(typed, safe) && strcasecmp(name, safe) == 0;
}

int pj_groupings_find(const struct pj_groupings *groupings, const char *name)
{
    for (size_t i = 0; i < groupings->count; i++) {
        if (is_called(groupings->items[i].name, name))
            return (int)i;
    }
    return -1;
}

static int find_or_add(struct pj_groupings *groupings, const char *typed, struct pj_grouping **out,
                       struct pj_error *allowed)
{
    int index = pj_groupings_find(groupings, typed);

    if (index < 0 && groupings->count == PJ_MAX_GROUPINGS)
        return REFUSE("at most %d different groups", PJ_MAX_GROUPINGS);
    if (index < 0 && !make_name(typed, groupings->items[groupings->count].name))
        return REFUSE("a name first, such as \"team\", of up to %d letters, digits and _-./",
                      PJ_GROUPING_NAME_SIZE - 1);

    *out = &groupings->items[index < 0 ? groupings->count++ : (size_t)index];
    return 0;
}

static int add_once(struct pj_strings *strings, const char *text)
{
    return pj_strings_has(strings, text) ? 0 : pj_strings_add(strings, text);
}

static int add_key(struct pj_groupings *groupings, struct pj_grouping *grouping, const char *prefix,
                   const char *text, struct pj_error *allowed)
{
    struct pj_suggestion suggestion = {.typed = text};
    char key[MAX_KEY_LENGTH + 1], names[128] = "";

    if (grouping->keys.count == MAX_KEYS)
        return REFUSE("at most %d keys", MAX_KEYS);
    if (pj_format(key, sizeof key, "%s%s", prefix, text) == 0 && pj_key_parse(key) != PJ_NO_KEY) {
        int err = add_once(&grouping->keys, key);

        if (err == 0 && pj_key_parse(key) >= PJ_N_BUILT_IN_KEYS)
            err = add_once(&groupings->tags, key);
        return err;
    }

    for (enum pj_key i = 0; i < PJ_N_BUILT_IN_KEYS; i++) {
        pj_append(names, sizeof names, ", ", "%s", pj_key_names[i]);
        pj_suggestion_offer(&suggestion, pj_key_names[i]);
    }
    pj_error_set(allowed,
                 "a name and then keys, which are label:KEY, namespace_label:KEY, annotation:KEY, "
                 "namespace_annotation:KEY, %s",
                 names);
    if (suggestion.best || !strpbrk(text, ":="))
        pj_append(allowed->text, sizeof allowed->text, ". ", "Did you mean \"%s%.100s\"?",
                  suggestion.best ? "" : PJ_LABEL_PREFIX, suggestion.best ?: text);
    return -EINVAL;
}

/* A /regex/ may hold separators, unless another pattern begins after one. */
static size_t word_length(const char *text, const char *separators)
{
    size_t plain = strcspn(text, separators);

    for (size_t end = plain; *text == '/';) {
        size_t next = end + strspn(text + end, PJ_LIST_SEPARATORS);

        if (text[end - 1] == '/')
            return end;
        if (!text[next] || text[next] == '/')
            break;
        end = next + strcspn(text + next, separators);
    }
    return plain;
}

static int split(const char *text, const char *separators, struct pj_strings *words)
{
    while (*(text += strspn(text, PJ_LIST_SEPARATORS))) {
        size_t length = word_length(text, separators);

        if (pj_strings_add_n(words, text, length) < 0)
            return -ENOMEM;
        pj_trim(words->items[words->count - 1]);
        text += length;
    }
    return 0;
}

int pj_groupings_add_keys(struct pj_groupings *groupings, const struct pj_strings *values,
                          struct pj_error *allowed)
{
    PJ_AUTO_STRINGS struct pj_strings words = {0};
    struct pj_grouping *grouping;
    int err = 0;

    for (size_t i = 0; err == 0 && i < values->count; i++)
        err = split(values->items[i], PJ_LIST_SEPARATORS, &words);

    const char *name = words.count > 0 ? words.items[0] : "";
    err = err ?: find_or_add(groupings, name, &grouping, allowed);
    for (size_t i = 1; err == 0 && i < words.count; i++)
        err = add_key(groupings, grouping, "", words.items[i], allowed);
    if (err != 0 || words.count > 1)
        return err;

    for (enum pj_key i = 0; i < PJ_N_BUILT_IN_KEYS; i++) {
        if (strcasecmp(name, pj_key_names[i]) != 0)
            continue;

        /* Containers are not batch jobs, but often have a label called "job". */
        err = add_key(groupings, grouping, "", pj_key_names[i], allowed);
        if (err < 0 || i != PJ_KEY_JOB)
            return err;
    }
    return add_key(groupings, grouping, PJ_LABEL_PREFIX, name, allowed)
               ?: add_key(groupings, grouping, PJ_NAMESPACE_LABEL_PREFIX, name, allowed);
}

static int add_pattern(struct pj_grouping *grouping, const char *value, const char *pattern,
                       struct pj_error *allowed)
{
    PJ_AUTO_FREE char *copy = strdup(value);
    struct pj_error why;

    if (!copy || PJ_RESERVE(grouping->rules, grouping->rules_capacity, grouping->n_rules + 1) < 0)
        return -ENOMEM;

    int err = pj_selector_init(&grouping->rules[grouping->n_rules].selector, pattern, &why);
    if (err < 0)
        return PJ_FAIL(allowed, err, "patterns that are a name, a path or a /regex/ (%.200s)",
                       why.text);
    grouping->rules[grouping->n_rules++].value = PJ_TAKE(copy);
    return 0;
}

int pj_groupings_add_rule(struct pj_groupings *groupings, const struct pj_strings *values,
                          struct pj_error *allowed)
{
    PJ_AUTO_STRINGS struct pj_strings words = {0};
    struct pj_grouping *grouping;

    /* After a name and a comma, the value may have spaces. */
    if (values->count == 1) {
        const char *text = values->items[0];
        bool has_commas = text[strcspn(text, PJ_LIST_SEPARATORS)] == ',';

        if (split(text, has_commas ? "," : PJ_SPACES, &words) < 0)
            return -ENOMEM;
        values = &words;
    }
    if (values->count < 3 || !*values->items[1] || strlen(values->items[1]) > MAX_VALUE_LENGTH)
        return REFUSE("a group, a value of up to %d bytes, and one or more patterns, as in "
                      "\"team\" \"web\" \"service_nginx\"",
                      MAX_VALUE_LENGTH);

    int err = find_or_add(groupings, values->items[0], &grouping, allowed);
    for (size_t i = 2; err == 0 && i < values->count; i++)
        err = add_pattern(grouping, values->items[1], values->items[i], allowed);
    return err;
}

int pj_groupings_merge(struct pj_groupings *groupings, const struct pj_groupings *more,
                       struct pj_error *allowed)
{
    int err = 0;

    for (const struct pj_grouping *from = more->items; err == 0 && from < more->items + more->count;
         from++) {
        struct pj_grouping *to;

        err = find_or_add(groupings, from->name, &to, allowed);

        size_t n_keys = err == 0 && to->keys.count == 0 ? from->keys.count : 0;
        for (size_t i = 0; err == 0 && i < n_keys; i++)
            err = add_key(groupings, to, "", from->keys.items[i], allowed);
        for (size_t i = 0; err == 0 && i < from->n_rules; i++)
            err = add_pattern(to, from->rules[i].value, from->rules[i].selector.text, allowed);
    }
    return err;
}

/* Rules alone make a grouping, unless its name looks like a slip for another's. */
int pj_groupings_check(const struct pj_groupings *groupings, struct pj_error *error)
{
    const struct pj_grouping *end = groupings->items + groupings->count;

    for (const struct pj_grouping *ruled = groupings->items; ruled < end; ruled++) {
        struct pj_suggestion suggestion = {.typed = ruled->name};

        for (const struct pj_grouping *other = groupings->items; other < end; other++) {
            if (ruled->keys.count == 0 && other->keys.count > 0)
                pj_suggestion_offer(&suggestion, other->name);
        }
        if (suggestion.best)
            return PJ_FAIL(error, -EINVAL,
                           "GroupRule \"%s\" names no GroupBy. Did you mean \"%s\"? If not, add "
                           "GroupBy \"%s\"",
                           ruled->name, suggestion.best, ruled->name);
    }
    return 0;
}

void pj_groupings_clear(struct pj_groupings *groupings)
{
    for (struct pj_grouping *g = groupings->items; g < groupings->items + groupings->count; g++) {
        for (size_t i = 0; i < g->n_rules; i++) {
            free(g->rules[i].value);
            pj_selector_clear(&g->rules[i].selector);
        }
        free(g->rules);
        pj_strings_clear(&g->keys);
    }
    pj_strings_clear(&groupings->tags);
    *groupings = (struct pj_groupings){0};
}

void pj_grouping_assign(const struct pj_grouping *grouping, const struct pj_labels *labels,
                        size_t max_name_length, struct pj_assignment *out)
{
    struct pj_selectable workload = pj_selectable_of(labels, max_name_length);

    out->key = out->pattern = NULL;
    out->is_awaited = false;
    for (size_t i = 0; i < grouping->n_rules; i++) {
        if (pj_selector_matches(&grouping->rules[i].selector, &workload)) {
            out->pattern = grouping->rules[i].selector.text;
            stpcpy(out->value, grouping->rules[i].value);
            return;
        }

        /* It may match the name that the container has yet to get. */
        out->is_awaited = labels->awaited & PJ_AWAITS_CONTAINER;
    }
    for (size_t i = 0; i < grouping->keys.count; i++) {
        if (pj_key_value(grouping->keys.items[i], labels, out->value)) {
            out->key = grouping->keys.items[i];
            return;
        }
        out->is_awaited |= pj_key_is_awaited(grouping->keys.items[i], labels);
    }
    stpcpy(out->value, PJ_UNASSIGNED);
}
