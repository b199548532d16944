/* SPDX-License-Identifier: MIT */
#include "config/events_file.h"

#include "base/file.h"
#include "base/json.h"
#include "base/text.h"

#include <string.h>

#define MAX_BYTES (1 << 20)
#define MAX_NAME_LENGTH 200
#define SPELLING_SIZE 512

/* One half of the file: "core" or "uncore". */
struct section {
    const char *name;
    bool is_uncore;
    json_t *custom_events;
    struct pj_option_lines *lines;
};

/* cAdvisor is written in Go, whose JSON keys have no letter case. */
static json_t *get(json_t *object, const char *wanted)
{
    const char *key;
    json_t *value;

    json_object_foreach(object, key, value) {
        if (strcasecmp(key, wanted) == 0 && !json_is_null(value))
            return value;
    }
    return NULL;
}

/* `known` is a comma-separated list. */
static int check_keys(json_t *object, const char *where, const char *known, struct pj_error *error)
{
    const char *key;
    json_t *value;

    if (!json_is_object(object))
        return PJ_FAIL(error, -EINVAL, "%s must be an object, with the keys %s", where, known);

    json_object_foreach(object, key, value) {
        const char *found = strcasestr(known, key);
        bool is_whole_word = found && (found == known || found[-1] == ',') &&
                             (found[strlen(key)] == ',' || !found[strlen(key)]);

        if (!is_whole_word)
            return PJ_FAIL(error, -EINVAL, "%s has the key \"%.60s\". It can have %s", where, key,
                           known);
    }
    return 0;
}

/* Appends "config=1,config1=2". The numbers have C's prefixes for their bases. */
static int spell_config(json_t *config, const char *where, char *terms, size_t size,
                        struct pj_error *error)
{
    static const char *const fields[] = {"config", "config1", "config2"};
    size_t count = json_array_size(config);

    if (count == 0 || count > PJ_LENGTH(fields))
        return PJ_FAIL(error, -EINVAL,
                       "%s needs a \"config\" of one to three texts, such as [\"0x5300c0\"]",
                       where);

    for (size_t i = 0; i < count; i++) {
        const char *text = json_string_value(json_array_get(config, i)) ?: "";
        char *end;

        errno = 0;
        unsigned long long number = strtoull(text, &end, 0);
        if (strspn(text, PJ_DIGITS) == 0 || *end || errno != 0)
            return PJ_FAIL(error, -EINVAL,
                           "%s.config[%zu] must be a number in quotes, such as \"0x5300c0\"", where,
                           i);
        pj_append(terms, size, ",", "%s=0x%llx", fields[i], number);
    }
    return 0;
}

/* Signs that would end the term become what they would be in a series name anyway. */
static void append_label(char *terms, size_t size, const char *name)
{
    pj_append(terms, size, ",", "name=");
    for (const char *c = name; *c; c++)
        pj_append(terms, size, "", "%c", strchr("/,=" PJ_SPACES, *c) ? '_' : *c);
}

/* A PMU is named by its type number, or for uncore by what comes before the slash in the name. */
static int spell_custom(const struct section *section, size_t index, char spelling[SPELLING_SIZE],
                        struct pj_error *error)
{
    json_t *event = json_array_get(section->custom_events, index);
    json_t *type = get(event, "type");
    const char *name = json_string_value(get(event, "name")) ?: "";
    char where[64], terms[SPELLING_SIZE] = "";

    pj_format(where, sizeof where, "%s.custom_events[%zu]", section->name, index);

    int err = check_keys(event, where, "type,config,name", error);
    if (err == 0)
        err = spell_config(get(event, "config"), where, terms, sizeof terms, error);
    if (err < 0)
        return err;
    if (!*name || strlen(name) > MAX_NAME_LENGTH)
        return PJ_FAIL(error, -EINVAL, "%s needs a \"name\" of up to %d bytes", where,
                       MAX_NAME_LENGTH);
    if (type && (!json_is_integer(type) || json_integer_value(type) < 0))
        return PJ_FAIL(error, -EINVAL, "%s.type must be a PMU's number, without quotes", where);

    append_label(terms, sizeof terms, name);
    if (!section->is_uncore || json_integer_value(type) > 0)
        pj_format(spelling, SPELLING_SIZE, "%lld/%s/", (long long)json_integer_value(type), terms);
    else if (strchr(name, '/'))
        pj_format(spelling, SPELLING_SIZE, "%.*s/%s/", (int)strcspn(name, "/"), name, terms);
    else
        return PJ_FAIL(error, -EINVAL, "%s needs a \"type\", or a name such as uncore_imc/%s",
                       where, name);
    return 0;
}

/* A name is a custom event's, or else one that Events would take too. */
static int add_event(const struct section *section, json_t *item, const char *where,
                     struct pj_strings *line, struct pj_error *error)
{
    const char *name = json_string_value(item) ?: "";
    char spelling[SPELLING_SIZE];
    json_t *custom;
    size_t i;

    if (!*name || strlen(name) > MAX_NAME_LENGTH)
        return PJ_FAIL(error, -EINVAL, "%s must be an event's name, in quotes", where);

    pj_format(spelling, sizeof spelling, "%s", name);
    json_array_foreach(section->custom_events, i, custom) {
        if (json_equal(get(custom, "name"), item) && spell_custom(section, i, spelling, error) < 0)
            return -EINVAL;
    }
    return pj_strings_add(line, spelling) < 0 ? PJ_NO_MEMORY(error) : 0;
}

/* An entry is one event, or an array of those that are counted as a group. */
static int add_line(const struct section *section, json_t *entry, size_t index,
                    struct pj_error *error)
{
    PJ_AUTO_STRINGS struct pj_strings line = {0};
    char where[64];
    int err = 0;

    pj_format(where, sizeof where, "%s.events[%zu]", section->name, index);
    if (json_array_size(entry) == 0)
        err = add_event(section, entry, where, &line, error);

    for (size_t i = 0; err == 0 && i < json_array_size(entry); i++) {
        pj_format(where, sizeof where, "%s.events[%zu][%zu]", section->name, index, i);
        err = add_event(section, json_array_get(entry, i), where, &line, error);
    }
    if (err == 0 && pj_option_lines_take(section->lines, &line) < 0)
        return PJ_NO_MEMORY(error);
    return err;
}

static int read_section(struct section section, json_t *file, struct pj_error *error)
{
    json_t *object = get(file, section.name), *events = get(object, "events");
    char spelling[SPELLING_SIZE];

    if (!object)
        return 0;

    int err = check_keys(object, section.name, "events,custom_events", error);
    if (err < 0)
        return err;

    section.custom_events = get(object, "custom_events");
    if ((events && !json_is_array(events)) ||
        (section.custom_events && !json_is_array(section.custom_events)))
        return PJ_FAIL(error, -EINVAL, "%s's events and custom_events must be arrays",
                       section.name);

    /* Those that no entry names are not counted, but a mistake in one is still a mistake. */
    for (size_t i = 0; err == 0 && i < json_array_size(section.custom_events); i++)
        err = spell_custom(&section, i, spelling, error);
    for (size_t i = 0; err == 0 && i < json_array_size(events); i++)
        err = add_line(&section, json_array_get(events, i), i, error);
    return err;
}

int pj_events_file_parse(const char *text, struct pj_option_lines *core,
                         struct pj_option_lines *uncore, struct pj_error *error)
{
    size_t n_before = core->count + uncore->count;
    json_error_t why;

    PJ_AUTO(json_decref) json_t *file = json_loads(text, JSON_REJECT_DUPLICATES, &why);
    if (!file)
        return PJ_FAIL(error, -EINVAL, "it is not JSON: in line %d, %s", why.line, why.text);

    int err = check_keys(file, "it", "core,uncore", error);
    if (err == 0)
        err = read_section((struct section){"core", false, NULL, core}, file, error);
    if (err == 0)
        err = read_section((struct section){"uncore", true, NULL, uncore}, file, error);
    if (err == 0 && core->count + uncore->count == n_before)
        return PJ_FAIL(error, -EINVAL, "it names no event. List some in core.events");
    return err;
}

int pj_events_file_read(const char *path, struct pj_option_lines *core,
                        struct pj_option_lines *uncore, struct pj_error *error)
{
    PJ_AUTO_FREE char *text = NULL;
    struct pj_error why;

    int err = pj_file_read_whole(path, MAX_BYTES, &text);
    if (err < 0)
        return PJ_FAIL(error, err, "cannot read EventsFile %.300s: %s", path, pj_strerror(err));

    /* Only a byte order mark is passed over, so that the lines keep their numbers. */
    err = pj_events_file_parse(pj_skip_prefix(text, "\xef\xbb\xbf") ?: text, core, uncore, &why);
    if (err < 0)
        return PJ_FAIL(error, err, "EventsFile %.300s: %.500s", path, why.text);
    return 0;
}
