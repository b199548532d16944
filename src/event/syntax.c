#include "event/syntax.h"

#include "base/text.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#define SEPARATORS "," PJ_SPACES

int pj_spelling_split(const char *list, struct pj_strings *events)
{
    while (*(list += strspn(list, SEPARATORS))) {
        bool between_slashes = false;
        size_t length = 0;

        for (; list[length] && (between_slashes || !strchr(SEPARATORS, list[length])); length++)
            between_slashes ^= list[length] == '/';

        if (pj_strings_add_n(events, list, length) < 0)
            return -ENOMEM;
        list += length;
    }
    return 0;
}

bool pj_term_next(char **terms, struct pj_term *out)
{
    for (char *term; (term = strsep(terms, ","));) {
        char *key = pj_trim(strsep(&term, "="));

        if (*key || term) {
            *out = (struct pj_term){.key = key, .value = term ? pj_trim(term) : NULL};
            return true;
        }
    }
    return false;
}

/* Returns false if `letters` are not modifiers. */
static bool take_modifiers(const char *letters, struct pj_spelling *spelling)
{
    if (!*letters || letters[strspn(letters, "uk")])
        return false;

    spelling->exclude_user = !strchr(letters, 'u');
    spelling->exclude_kernel = !strchr(letters, 'k');
    return true;
}

static void parse_name(const char *text, struct pj_spelling *spelling)
{
    char letters[PJ_SPELLING_SIZE] = "";

    pj_format(spelling->body, sizeof spelling->body, "%s", text);

    /* Other things after a colon are libpfm4's unit masks and attributes, and stay. */
    for (char *colon; (colon = strrchr(spelling->body, ':'));) {
        if (!colon[1] || colon[1 + strspn(colon + 1, "uk")])
            break;
        pj_append(letters, sizeof letters, "", "%s", colon + 1);
        *colon = '\0';
    }
    take_modifiers(letters, spelling);
}

static void label_by_name_term(struct pj_spelling *spelling)
{
    char copy[PJ_SPELLING_SIZE];
    char *terms = memcpy(copy, spelling->body, sizeof copy);

    for (struct pj_term term; pj_term_next(&terms, &term);) {
        if (strcasecmp(term.key, "name") == 0 && term.value && *term.value)
            pj_format(spelling->label, sizeof spelling->label, "%s", term.value);
    }
}

static int parse_terms(const char *text, struct pj_spelling *spelling, struct pj_error *error)
{
    const char *open = strchr(text, '/');
    const char *close = open + 1 + strcspn(open + 1, "/");
    const char *modifiers = *close ? close + 1 : close;

    if (open == text || close == open + 1)
        return PJ_FAIL(error, -EINVAL, "write it as pmu/event/ or pmu/term=value,.../");

    modifiers += *modifiers == ':';
    if (*modifiers && !take_modifiers(modifiers, spelling))
        return PJ_FAIL(error, -EINVAL, "only u or k may follow the closing slash, not \"%s\"",
                       modifiers);

    memcpy(spelling->pmu, text, (size_t)(open - text));
    memcpy(spelling->body, open + 1, (size_t)(close - open - 1));
    if (*close && !close[1])
        spelling->label[close - text] = '\0';
    label_by_name_term(spelling);
    return 0;
}

int pj_spelling_parse(const char *text, struct pj_spelling *out, struct pj_error *error)
{
    struct pj_spelling spelling = {0};

    if (pj_format(spelling.label, sizeof spelling.label, "%s", text) < 0)
        return PJ_FAIL(error, -EINVAL, "it is longer than %d bytes", PJ_SPELLING_SIZE - 1);

    if (!strchr(text, '/'))
        parse_name(text, &spelling);
    else if (parse_terms(text, &spelling, error) < 0)
        return -EINVAL;

    if (!spelling.body[0])
        return PJ_FAIL(error, -EINVAL, "it has no name");

    *out = spelling;
    return 0;
}
