/* SPDX-License-Identifier: MIT */
#include "cli/flags.h"

#include "base/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void pj_flag_name(const struct pj_option *option, char name[PJ_FLAG_SIZE])
{
    for (const char *c = option->key; *c; c++) {
        /* The F of "CAFile" begins a word, and the U of "CPUs" does not. */
        if (c > option->key && isupper(*c) && (islower(c[-1]) || (islower(c[1]) && c[2])))
            *name++ = '-';
        *name++ = (char)tolower((unsigned char)*c);
    }
    *name = '\0';
}

int pj_usage_error(const struct pj_call *call, const char *format, ...)
{
    char text[PJ_MESSAGE_SIZE];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    pj_log(&call->log, PJ_ERROR, "%s", text);
    fprintf(stderr, "Try 'perfjoule %s%s--help'.\n", call->command ? call->command->name : "",
            call->command ? " " : "");
    return PJ_EXIT_USAGE;
}

static const struct pj_flag *find_own_flag(const struct pj_command *command, const char *name)
{
    for (const struct pj_flag *flag = command->flags; flag->name; flag++) {
        if (strcmp(flag->name, name) == 0)
            return flag;
    }
    return NULL;
}

static const struct pj_option *find_option(const struct pj_call *call, const char *name)
{
    if (call->command->has_no_options)
        return NULL;

    for (const struct pj_option *option = pj_option_table; name && option->key; option++) {
        char flag[PJ_FLAG_SIZE];

        pj_flag_name(option, flag);
        if (strcmp(flag, name) == 0)
            return option;
    }
    return NULL;
}

static void refuse_flag(const struct pj_call *call, const char *word, const char *name)
{
    struct pj_suggestion suggestion = {.typed = name};
    char names[2][PJ_FLAG_SIZE];

    pj_suggestion_offer(&suggestion, "json");
    for (const struct pj_flag *flag = call->command->flags; flag->name; flag++)
        pj_suggestion_offer(&suggestion, flag->name);
    for (const struct pj_option *option = pj_option_table;
         option->key && !call->command->has_no_options; option++) {
        /* The suggestion points to its best word, so that buffer must not be reused. */
        char *spare = names[suggestion.best == names[0]];

        pj_flag_name(option, spare);
        pj_suggestion_offer(&suggestion, spare);
    }

    if (suggestion.best)
        pj_usage_error(call, "unknown flag %s. Did you mean --%s?", word, suggestion.best);
    else
        pj_usage_error(call, "unknown flag %s", word);
}

static bool set_option(struct pj_call *call, const struct pj_option *option, const char *word,
                       const char *value)
{
    PJ_AUTO_STRINGS struct pj_strings values = {0};
    struct pj_error error = {"out of memory"};

    if (pj_strings_add(&values, value) == 0 &&
        pj_options_set(&call->options, option->key, &values, &error) == 0)
        return true;

    /* The message shows the config's form, with spaces. */
    if (option->type == PJ_OPTION_GROUP_RULE && !strchr(value, ','))
        pj_append(error.text, sizeof error.text, ". ", "In a flag, join them with commas");
    pj_usage_error(call, "%s: %s", word, error.text);
    return false;
}

/* Takes "--name", "--no-name", "--name=value" or "--name value". Returns the next word, or NULL. */
static char **take_flag(struct pj_call *call, char **words)
{
    char *word = *words++;
    char *value = word + strspn(word, "-");
    const char *name = strsep(&value, "=");
    const struct pj_flag *own = find_own_flag(call->command, name);
    const struct pj_option *option = own ? NULL : find_option(call, name);
    const struct pj_option *negated = find_option(call, pj_skip_prefix(name, "no-"));

    if (negated && negated->type == PJ_OPTION_FLAG && !value)
        return set_option(call, negated, word, "false") ? words : NULL;
    if (!own && !option) {
        refuse_flag(call, word, name);
        return NULL;
    }

    bool needs_value = own ? own->value != NULL : option->type != PJ_OPTION_FLAG;
    if (own && !needs_value && value) {
        pj_usage_error(call, "%s takes no value", word);
        return NULL;
    }
    if (needs_value && !value)
        value = *words++;
    if (needs_value && !value) {
        pj_usage_error(call, "%s needs a value", word);
        return NULL;
    }
    if (!own)
        return set_option(call, option, word, value ?: "true") ? words : NULL;

    ptrdiff_t index = own - call->command->flags;
    call->flags[index] = value ?: "";
    if (pj_strings_add(&call->repeats[index], call->flags[index]) < 0) {
        pj_usage_error(call, "out of memory");
        return NULL;
    }
    return words;
}

enum pj_parsed pj_flags_parse(struct pj_call *call, char **words)
{
    int max_operands = call->command->max_operands, n_operands = 0;
    bool flags_over = false;
    struct pj_error error;

    call->operands = words;
    while (words && *words) {
        if (flags_over || **words != '-' || !(*words)[1]) {
            call->operands[n_operands++] = *words++;
            flags_over |= max_operands < 0;
        } else if (pj_list_has("-h,--help", *words)) {
            return PJ_PARSED_HELP;
        } else if (strcmp(*words, "--") == 0) {
            flags_over = true;
            words++;
        } else if (strcmp(*words, "--json") == 0) {
            call->json = true;
            words++;
        } else if (strcmp(*words, "--debug") == 0) {
            call->debug = true;
            words++;
        } else {
            words = take_flag(call, words);
        }
    }
    if (!words)
        return PJ_PARSED_WRONG;
    call->operands[n_operands] = NULL;

    if (max_operands >= 0 && n_operands > max_operands)
        pj_usage_error(call, "unexpected argument \"%s\"", call->operands[max_operands]);
    else if (pj_options_check(&call->options, &error) < 0)
        pj_usage_error(call, "%s", error.text);
    else
        return PJ_PARSED_RUN;
    return PJ_PARSED_WRONG;
}

bool pj_flag_number(const struct pj_call *call, int flag, double min, double max, double *out)
{
    const char *text = call->flags[flag];

    if (!text || (pj_parse_double(text, out) == 0 && *out >= min && *out <= max))
        return true;
    pj_usage_error(call, "--%s \"%s\" is not allowed: it takes a number from %g to %g",
                   call->command->flags[flag].name, text, min, max);
    return false;
}

bool pj_flag_count(const struct pj_call *call, int flag, int *out)
{
    const char *text = call->flags[flag];

    if (!text || (pj_parse_int(text, out) == 0 && *out > 0))
        return true;
    pj_usage_error(call, "--%s \"%s\" is not allowed: it takes a whole number from 1",
                   call->command->flags[flag].name, text);
    return false;
}
