/* SPDX-License-Identifier: MIT */
#include "config/selector.h"

#include "base/cleanup.h"

#include <string.h>

static bool is_regex(const char *text)
{
    size_t length = strlen(text);

    return length > 2 && text[0] == '/' && text[length - 1] == '/';
}

static int compile(const char *text, regex_t *regex, struct pj_error *error)
{
    PJ_AUTO_FREE char *pattern = strndup(text + 1, strlen(text) - 2);

    int status = pattern ? regcomp(regex, pattern, REG_EXTENDED | REG_NOSUB) : REG_ESPACE;
    if (status == 0)
        return 0;
    if (status == REG_ESPACE)
        return PJ_NO_MEMORY(error);

    regerror(status, regex, error->text, sizeof error->text);
    return -EINVAL;
}

int pj_selector_init(struct pj_selector *selector, const char *text, struct pj_error *error)
{
    if (!*text)
        return PJ_FAIL(error, -EINVAL, "it is empty");

    *selector = (struct pj_selector){.text = strdup(text), .is_regex = is_regex(text)};
    if (!selector->text)
        return PJ_NO_MEMORY(error);

    int err = selector->is_regex ? compile(text, &selector->regex, error) : 0;
    if (err < 0)
        free(selector->text);
    return err;
}

void pj_selector_clear(struct pj_selector *selector)
{
    if (selector->is_regex)
        regfree(&selector->regex);
    free(selector->text);
}

struct pj_selectable pj_selectable_of(const struct pj_labels *labels, size_t max_name_length)
{
    const char *below = labels->of[PJ_LABEL_PATH] ?: "";
    struct pj_selectable workload = {.path = below + (*below == '/')};
    char flat[PATH_MAX];

    pj_labels_flatten(labels, PJ_SCOPE_WORKLOAD, flat);
    pj_name_make(workload.series, max_name_length, flat);
    return workload;
}

/* A path may be written with or without its first and last slash. */
static bool is_same_path(const char *text, const char *path)
{
    size_t length = strlen(path);

    text += *text == '/';
    return strncmp(text, path, length) == 0 && (!text[length] || strcmp(text + length, "/") == 0);
}

bool pj_selector_matches(const struct pj_selector *selector, const struct pj_selectable *workload)
{
    if (selector->is_regex)
        return regexec(&selector->regex, workload->series, 0, NULL, 0) == 0 ||
               regexec(&selector->regex, workload->path, 0, NULL, 0) == 0;
    return strcmp(selector->text, workload->series) == 0 ||
           is_same_path(selector->text, workload->path);
}
