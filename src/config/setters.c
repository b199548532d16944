/* SPDX-License-Identifier: MIT */
#include "config/setters.h"

#include "base/cleanup.h"
#include "base/cpuset.h"
#include "base/text.h"
#include "config/address.h"
#include "config/event_list.h"
#include "config/grouping.h"

#include <fnmatch.h>
#include <math.h>
#include <string.h>
#include <strings.h>

/* An option and its trimmed values. On -EINVAL, a setter describes the valid ones in `allowed`. */
struct setting {
    const struct pj_option *option;
    void *field;
    struct pj_strings values;
    struct pj_error allowed;
};

#define REFUSE(setting, ...) PJ_FAIL(&(setting)->allowed, -EINVAL, __VA_ARGS__)

int pj_option_lines_take(struct pj_option_lines *lines, struct pj_strings *line)
{
    if (PJ_RESERVE(lines->items, lines->capacity, lines->count + 1) < 0)
        return -ENOMEM;

    lines->items[lines->count++] = *line;
    *line = (struct pj_strings){0};
    return 0;
}

static const char *only_value(const struct setting *setting)
{
    return setting->values.count == 1 ? setting->values.items[0] : "";
}

/* The position of `word` in "a|b|c", or -1. */
static int find_keyword(const char *keywords, const char *word)
{
    for (int index = 0; *keywords; index++) {
        size_t length = strcspn(keywords, "|");

        if (strlen(word) == length && strncasecmp(keywords, word, length) == 0)
            return index;
        keywords += length + (keywords[length] == '|');
    }
    return -1;
}

static int set_flag(struct setting *setting)
{
    int index = find_keyword("false|true|no|yes|off|on|0|1", only_value(setting));
    if (index < 0)
        return REFUSE(setting, "true or false");

    *(bool *)setting->field = index % 2;
    return 0;
}

static int set_number(struct setting *setting)
{
    const struct pj_option *option = setting->option;
    bool whole = option->type != PJ_OPTION_NUMBER;
    double value;

    int err = pj_parse_double(only_value(setting), &value);
    if (err == -ENOMEM)
        return err;
    if (err < 0 || value < option->min || value > option->max || (whole && value != floor(value)))
        return REFUSE(setting, "a %snumber from %.0f to %.0f", whole ? "whole " : "", option->min,
                      option->max);

    if (whole)
        *(int *)setting->field = (int)value;
    else
        *(double *)setting->field = value;
    return 0;
}

static int set_period(struct setting *setting)
{
    int err = set_number(setting);

    if (err == -EINVAL || (err == 0 && 3600 % *(int *)setting->field != 0))
        return REFUSE(setting, "a number of seconds that divides an hour, such as 60, 900 or 3600");
    return err;
}

static int set_keyword(struct setting *setting)
{
    int index = find_keyword(setting->option->keywords, only_value(setting));
    if (index < 0)
        return REFUSE(setting, "one of %s", setting->option->keywords);

    *(int *)setting->field = index;
    return 0;
}

static int set_keywords(struct setting *setting)
{
    PJ_AUTO_STRINGS struct pj_strings words = {0};
    int bits = 0;

    for (size_t i = 0; i < setting->values.count; i++) {
        if (pj_event_list_split(setting->values.items[i], &words) < 0)
            return -ENOMEM;
    }
    for (size_t i = 0; i < words.count; i++) {
        int index = find_keyword(setting->option->keywords, words.items[i]);

        if (index < 0)
            return REFUSE(setting, "one or more of %s", setting->option->keywords);
        bits |= 1 << index;
    }
    if (bits == 0)
        return REFUSE(setting, "one or more of %s", setting->option->keywords);

    *(int *)setting->field |= bits;
    return 0;
}

static int set_path(struct setting *setting)
{
    bool is_directory = setting->option->type == PJ_OPTION_DIRECTORY;
    const char *path = only_value(setting);
    char **field = setting->field;

    if (setting->values.count != 1 || strlen(path) > PATH_MAX / 2 || (is_directory && *path != '/'))
        return REFUSE(setting, is_directory ? "one absolute path" : "one path, or \"\" for none");

    char *tidy = malloc(strlen(path) + 1);
    if (!tidy)
        return -ENOMEM;

    /* Without doubled or trailing slashes, so that paths can be compared as text. */
    size_t length = 0;
    for (; *path; path++) {
        if (*path != '/' || (path[1] != '/' && (path[1] || length == 0)))
            tidy[length++] = *path;
    }
    tidy[length] = '\0';

    free(*field);
    *field = tidy;
    return 0;
}

static int set_cpus(struct setting *setting)
{
    struct pj_cpuset all = {0}, some;

    for (size_t i = 0; i < setting->values.count; i++) {
        if (pj_cpuset_parse(setting->values.items[i], &some) < 0)
            return REFUSE(setting, "a list of CPUs below %d, such as \"0-3,8\"", PJ_MAX_CPUS);
        pj_cpuset_unite(&all, &some);
    }
    if (pj_cpuset_count(&all) == 0)
        return REFUSE(setting, "at least one CPU, as in \"0-3,8\"");

    pj_cpuset_unite(setting->field, &all);
    return 0;
}

static int set_selectors(struct setting *setting)
{
    struct pj_selector selector;
    struct pj_error why;

    if (setting->values.count == 0)
        return REFUSE(setting, "a name, a path or a /regex/");

    for (size_t i = 0; i < setting->values.count; i++) {
        int err = pj_selector_init(&selector, setting->values.items[i], &why);
        if (err < 0)
            return PJ_FAIL(&setting->allowed, err, "a name, a path or a /regex/ (%s)", why.text);
        pj_selector_clear(&selector);
    }
    return pj_strings_add_all(setting->field, &setting->values);
}

static bool could_be_event(const char *text)
{
    double number;

    return pj_parse_double(text, &number) < 0 && find_keyword("true|false", text) < 0;
}

/* Each pair of braces is a group, and what is outside them is another. */
static int take_groups(struct pj_option_lines *lines, struct pj_strings *line)
{
    for (;;) {
        PJ_AUTO_STRINGS struct pj_strings group = {0};

        int found = pj_event_list_take_group(line, &group);
        if (found == 0)
            return line->count > 0 ? pj_option_lines_take(lines, line) : 0;
        if (found < 0 || pj_option_lines_take(lines, &group) < 0)
            return -ENOMEM;
    }
}

/* Whether a host has an event is found out later, and is only a warning. */
static int set_events(struct setting *setting)
{
    PJ_AUTO_STRINGS struct pj_strings line = {0};
    bool is_definition = setting->option->type == PJ_OPTION_DEFINITION;
    bool valid = true, names_any = false;

    for (size_t i = 0; i < setting->values.count; i++) {
        if (pj_event_list_split(setting->values.items[i], &line) < 0)
            return -ENOMEM;
    }
    for (size_t i = 0; i < line.count; i++) {
        valid &= could_be_event(line.items[i]);
        names_any |= line.items[i][strspn(line.items[i], "{}")] != '\0';
    }

    if (is_definition && (!valid || line.count < 2 || strpbrk(line.items[0], "/:")))
        return REFUSE(setting, "a name without / or :, and then one or more events to try");
    if (!valid || !names_any)
        return REFUSE(setting, "one or more events, such as \"cycles\" \"page-faults\"");
    return is_definition ? pj_option_lines_take(setting->field, &line)
                         : take_groups(setting->field, &line);
}

static int set_group_keys(struct setting *setting)
{
    return pj_groupings_add_keys(setting->field, &setting->values, &setting->allowed);
}

static int set_group_rule(struct setting *setting)
{
    return pj_groupings_add_rule(setting->field, &setting->values, &setting->allowed);
}

/* Plain HTTP is for a proxy on this host, such as kubectl's. */
static int set_url(struct setting *setting)
{
    static const char secure[] = "https://[!/]*";
    static const char local[] = "http://@(127.0.0.1|localhost|\\[::1\\])?(:+([0-9]))?(/*)";
    const char *url = only_value(setting);
    size_t length = strlen(url);

    if (length > NAME_MAX || strpbrk(url, "@?#\\" PJ_SPACES) ||
        (fnmatch(secure, url, FNM_CASEFOLD) != 0 && fnmatch(local, url, FNM_EXTMATCH) != 0))
        return REFUSE(setting, "an address such as \"https://host:6443\", with no password in it. "
                               "Only localhost may have http://");

    while (length > 0 && url[length - 1] == '/')
        length--;
    return pj_format_new(setting->field, "%.*s", (int)length, url);
}

static int set_host_name(struct setting *setting)
{
    if (!pj_is_host_name(only_value(setting)))
        return REFUSE(setting, "one name of letters, digits, dots and dashes");
    return pj_format_new(setting->field, "%s", only_value(setting));
}

static int set_word(struct setting *setting)
{
    const char *word = only_value(setting);

    if (!*word || strlen(word) > NAME_MAX || strchr(word, ':'))
        return REFUSE(setting, "one name, with no colon and no password");
    return pj_format_new(setting->field, "%s", word);
}

static int set_address(struct setting *setting)
{
    const char *text = only_value(setting);
    union pj_address address;

    if (setting->values.count != 1 || (*text && !pj_address_parse(text, &address)))
        return REFUSE(setting,
                      "one IP address and port, such as \"" PJ_DEFAULT_LISTEN "\" or "
                      "\"[::1]:28283\". \"0.0.0.0:28283\" lets other hosts in, and \"\" nobody");
    return pj_format_new(setting->field, "%s", text);
}

static int (*const setters[])(struct setting *) = {
    [PJ_OPTION_FLAG] = set_flag,
    [PJ_OPTION_INTEGER] = set_number,
    [PJ_OPTION_NUMBER] = set_number,
    [PJ_OPTION_KEYWORD] = set_keyword,
    [PJ_OPTION_KEYWORDS] = set_keywords,
    [PJ_OPTION_DIRECTORY] = set_path,
    [PJ_OPTION_FILE] = set_path,
    [PJ_OPTION_CPUS] = set_cpus,
    [PJ_OPTION_SELECTORS] = set_selectors,
    [PJ_OPTION_EVENTS] = set_events,
    [PJ_OPTION_DEFINITION] = set_events,
    [PJ_OPTION_GROUP_KEYS] = set_group_keys,
    [PJ_OPTION_GROUP_RULE] = set_group_rule,
    [PJ_OPTION_PERIOD] = set_period,
    [PJ_OPTION_URL] = set_url,
    [PJ_OPTION_HOST_NAME] = set_host_name,
    [PJ_OPTION_WORD] = set_word,
    [PJ_OPTION_ADDRESS] = set_address,
};

int pj_option_assign(const struct pj_option *option, void *field, const struct pj_strings *values,
                     struct pj_error *error)
{
    struct setting setting = {.option = option, .field = field};
    char typed[256] = "";
    int err = 0;

    for (size_t i = 0; err == 0 && i < values->count; i++) {
        PJ_AUTO_FREE char *copy = strdup(values->items[i]);

        err = copy ? pj_strings_add(&setting.values, pj_trim(copy)) : -ENOMEM;
        pj_append(typed, sizeof typed, " ", "\"%s\"", values->items[i]);
    }
    if (err == 0)
        err = setters[option->type](&setting);
    pj_strings_clear(&setting.values);

    if (err == -ENOMEM)
        return PJ_NO_MEMORY(error);

    /* Redact this value: it may be a pasted password or token. */
    bool is_location = option->type == PJ_OPTION_URL || option->type == PJ_OPTION_ADDRESS;
    if (option->type == PJ_OPTION_WORD || (is_location && strpbrk(typed, "@?")))
        pj_format(typed, sizeof typed, "as given");
    if (err < 0)
        return PJ_FAIL(error, err, "%s %s is not allowed: it takes %s", option->key,
                       values->count ? typed : "without a value", setting.allowed.text);
    return 0;
}
