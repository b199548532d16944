/* SPDX-License-Identifier: MIT */
#include "bill/headings.h"

#include "base/text.h"

#include <fnmatch.h>
#include <string.h>

static bool is_note(const char *heading)
{
    return fnmatch("@(|#*|@(note|comment|remark)?(s))", heading, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

/* Returns the key of a heading such as "set:team", and NULL for any other. */
static const char *find_set_key(const char *heading)
{
    if (fnmatch("set*([ ]):*", heading, FNM_EXTMATCH | FNM_CASEFOLD) != 0)
        return NULL;

    const char *key = strchr(heading, ':') + 1;
    return key + strspn(key, " ");
}

static int read_key(const char *heading, const char *name, struct pj_bill_keys *keys,
                    struct pj_map_column *column, struct pj_error *error)
{
    /* --by could not name a key that has a comma. */
    if (!*name || strpbrk(name, ",="))
        return PJ_FAIL(error, -EINVAL,
                       "the heading \"%.100s\" names no key. Write it like set:cost_centre",
                       heading);

    int index = pj_bill_keys_add(keys, name, error);
    if (index < 0)
        return index;

    const struct pj_bill_key *key = &keys->items[index];
    if (key->is_of_time)
        return PJ_FAIL(
            error, -EINVAL,
            "it cannot have the heading \"%.100s\". To bound a row of --map in time, use "
            "the columns from and to",
            heading);
    if (column->role == PJ_COLUMN_SET && strcmp(key->name, "host") == 0)
        return PJ_FAIL(error, -EINVAL, "a host cannot be renamed. Set another key, such as site");

    column->index = (size_t)index;
    column->is_from_ledger = column->role == PJ_COLUMN_MATCH && !key->is_set;
    return 0;
}

static int read_setting(const char *heading, const char *const *settings,
                        struct pj_map_column *column, struct pj_error *error)
{
    char known[PJ_MESSAGE_SIZE / 2] = "host, set:KEY, note";
    struct pj_suggestion suggestion = {.typed = heading};

    for (size_t i = 0; settings[i]; i++) {
        if (pj_bill_key_is_called(settings[i], heading)) {
            *column = (struct pj_map_column){.role = PJ_COLUMN_SETTING, .index = i};
            return 0;
        }
        pj_suggestion_offer(&suggestion, settings[i]);
        pj_append(known, sizeof known, ", ", "%s", settings[i]);
    }
    if (strcasecmp(heading, "from") == 0 || strcasecmp(heading, "to") == 0)
        return PJ_FAIL(
            error, -EINVAL,
            "its rows cannot have dates. For a price that changes, name a file of rates");
    if (suggestion.best)
        return PJ_FAIL(error, -EINVAL,
                       "the heading \"%.60s\" is not known. Did you mean %s? It can be %s", heading,
                       suggestion.best, known);
    return PJ_FAIL(error, -EINVAL, "the heading \"%.60s\" is not known. It can be %s", heading,
                   known);
}

static int read_heading(const char *heading, const char *const *settings, struct pj_bill_keys *keys,
                        struct pj_map_column *column, struct pj_error *error)
{
    const char *set_key = find_set_key(heading);

    if (is_note(heading)) {
        column->role = PJ_COLUMN_NOTE;
        return 0;
    }
    if (set_key) {
        column->role = PJ_COLUMN_SET;
        return read_key(heading, set_key, keys, column, error);
    }
    if (settings && strcasecmp(heading, "host") != 0)
        return read_setting(heading, settings, column, error);

    if (strcasecmp(heading, "from") == 0) {
        column->role = PJ_COLUMN_FROM;
        return 0;
    }
    if (strcasecmp(heading, "to") == 0) {
        column->role = PJ_COLUMN_TO;
        return 0;
    }
    column->role = PJ_COLUMN_MATCH;
    return read_key(heading, heading, keys, column, error);
}

static bool has_column(const struct pj_map_column *columns, size_t count, enum pj_column_role role,
                       size_t index)
{
    for (size_t i = 0; i < count; i++) {
        if (columns[i].role == role && columns[i].index == index)
            return true;
    }
    return false;
}

int pj_headings_read(const struct pj_strings *headings, const char *const *settings,
                     struct pj_bill_keys *keys, struct pj_map_column *columns,
                     struct pj_error *error)
{
    for (size_t i = 0; i < headings->count; i++) {
        struct pj_map_column *column = &columns[i];

        int err = read_heading(headings->items[i], settings, keys, column, error);
        if (err < 0)
            return err;
        if (column->role != PJ_COLUMN_NOTE && has_column(columns, i, column->role, column->index))
            return PJ_FAIL(error, -EINVAL, "it has the column \"%.100s\" twice. Keep one of them",
                           headings->items[i]);
    }

    /* This comes last, since a file's rows do not see what the file itself sets. */
    for (size_t i = 0; i < headings->count; i++) {
        if (columns[i].role == PJ_COLUMN_MATCH)
            keys->items[columns[i].index].is_used = true;
        if (columns[i].role != PJ_COLUMN_SET)
            continue;
        keys->items[columns[i].index].is_set = true;
        keys->items[columns[i].index].is_of_host |= settings != NULL;
    }
    return 0;
}

/* Whether two names differ by one letter, or by the order of two. */
static bool is_slip(const char *typed, const char *meant)
{
    while (*typed && strncasecmp(typed, meant, 1) == 0) {
        typed++;
        meant++;
    }
    if (!*typed || !*meant)
        return strlen(typed) + strlen(meant) == 1;
    if (strcasecmp(typed + 1, meant + 1) == 0)
        return true;
    if (strcasecmp(typed + 1, meant) == 0 || strcasecmp(typed, meant + 1) == 0)
        return true;

    bool are_swapped =
        strncasecmp(typed, meant + 1, 1) == 0 && strncasecmp(typed + 1, meant, 1) == 0;
    return are_swapped && strcasecmp(typed + 2, meant + 2) == 0;
}

/* A file may set any new key, so the mistyped "set:taem" would silently have no effect. Returns
 * "team" if that key is used, "taem" is not, and the file does not also set "team". */
static const char *find_meant_key(const struct pj_map_column *columns, size_t count,
                                  const struct pj_bill_key *key, const struct pj_bill_keys *keys)
{
    if (key->is_used)
        return NULL;

    for (size_t i = 0; i < keys->count; i++) {
        const struct pj_bill_key *other = &keys->items[i];

        if (other->is_used && is_slip(key->name, other->name) &&
            !has_column(columns, count, PJ_COLUMN_SET, i))
            return other->name;
    }
    return NULL;
}

int pj_headings_check(const struct pj_strings *headings, const struct pj_map_column *columns,
                      const struct pj_bill_keys *keys, const struct pj_strings *groups,
                      struct pj_error *error)
{
    char known[PJ_MESSAGE_SIZE / 2] = "";

    pj_bill_keys_list(keys, groups, known, sizeof known);
    for (size_t i = 0; i < headings->count; i++) {
        if (columns[i].role != PJ_COLUMN_MATCH && columns[i].role != PJ_COLUMN_SET)
            continue;

        const struct pj_bill_key *key = &keys->items[columns[i].index];
        if (pj_bill_key_is_in_ledgers(key, groups))
            continue;
        if (columns[i].is_from_ledger)
            return PJ_FAIL(error, -EINVAL,
                           "the heading \"%.60s\" is not from, to, note, set:KEY, or a key that "
                           "the ledgers or an earlier file have. The keys are %s",
                           headings->items[i], known);

        const char *meant = find_meant_key(columns, headings->count, key, keys);
        if (meant)
            return PJ_FAIL(error, -EINVAL,
                           "the heading \"%.60s\" sets a key that nothing uses. Did you mean "
                           "set:%.60s? If not, name it less alike. The keys are %s",
                           headings->items[i], meant, known);
    }
    return 0;
}
