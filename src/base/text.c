/* SPDX-License-Identifier: MIT */
#include "base/text.h"

#include <limits.h>
#include <locale.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

int pj_parse_u64(const char *text, uint64_t *out)
{
    bool hex = text[0] == '0' && (text[1] == 'x' || text[1] == 'X');
    const char *digits = hex ? text + 2 : text;

    if (!*digits || digits[strspn(digits, hex ? PJ_DIGITS "abcdefABCDEF" : PJ_DIGITS)])
        return -EINVAL;

    errno = 0;
    uint64_t value = strtoull(digits, NULL, hex ? 16 : 10);
    if (errno)
        return -EINVAL;

    *out = value;
    return 0;
}

int pj_parse_int(const char *text, int *out)
{
    bool negative = *text == '-';
    uint64_t magnitude;

    if (pj_parse_u64(text + negative, &magnitude) < 0 || magnitude > INT_MAX)
        return -EINVAL;

    *out = negative ? -(int)magnitude : (int)magnitude;
    return 0;
}

int pj_parse_double(const char *text, double *out)
{
    /* Another plugin may have set a locale whose decimal point is a comma. */
    locale_t c_locale = newlocale(LC_ALL_MASK, "C", NULL);
    if (!c_locale)
        return -ENOMEM;

    char *end;
    double value = strtod_l(text, &end, c_locale);
    freelocale(c_locale);
    if (end == text || *end || !isfinite(value))
        return -EINVAL;

    *out = value;
    return 0;
}

int pj_parse_keyed(const char *text, const char *key, uint64_t *out)
{
    for (const char *line = text; line; line = pj_next_line(line)) {
        const char *rest = pj_skip_prefix(line, key);

        if (rest && rest[0] == ' ' && rest[1] >= '0' && rest[1] <= '9') {
            *out = strtoull(rest, NULL, 10);
            return 0;
        }
    }
    return -ENOENT;
}

const char *pj_skip_prefix(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);

    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

bool pj_cut_suffix(char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    bool matches = length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;

    if (matches)
        text[length - suffix_length] = '\0';
    return matches;
}

const char *pj_next_line(const char *text)
{
    const char *newline = strchr(text, '\n');

    return newline && newline[1] ? newline + 1 : NULL;
}

bool pj_list_has(const char *list, const char *word)
{
    for (;;) {
        size_t length = strcspn(list, ",");

        if (strncmp(list, word, length) == 0 && !word[length])
            return true;
        if (!list[length])
            return false;
        list += length + 1;
    }
}

bool pj_is_host_name(const char *text)
{
    size_t length = strspn(text, PJ_ALPHANUMERICS ".-");

    return length > 0 && length <= 253 && !text[length];
}

char *pj_trim(char *text)
{
    text += strspn(text, PJ_SPACES);

    size_t length = strlen(text);
    while (length > 0 && strchr(PJ_SPACES, text[length - 1]))
        text[--length] = '\0';
    return text;
}

char *pj_trim_file(char *text)
{
    return pj_trim((char *)pj_skip_prefix(text, "\xef\xbb\xbf") ?: text);
}

int pj_format(char *buffer, size_t size, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    int length = vsnprintf(buffer, size, format, arguments);
    va_end(arguments);
    return length >= 0 && (size_t)length < size ? 0 : -ENAMETOOLONG;
}

char *pj_put_u64(char *end, uint64_t number)
{
    if (number >= 10)
        end = pj_put_u64(end, number / 10);
    *end++ = (char)('0' + number % 10);
    *end = '\0';
    return end;
}

int pj_format_new(char **string, const char *format, ...)
{
    va_list arguments;
    char *text;

    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        return -ENOMEM;

    free(*string);
    *string = text;
    return 0;
}

void pj_append(char *buffer, size_t size, const char *separator, const char *format, ...)
{
    va_list arguments;
    size_t length = strlen(buffer);

    if (length > 0) {
        snprintf(buffer + length, size - length, "%s", separator);
        length = strlen(buffer);
    }
    va_start(arguments, format);
    vsnprintf(buffer + length, size - length, format, arguments);
    va_end(arguments);
}

#define MAX_WORD 64

/* Levenshtein distance, ignoring letter case. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t row[MAX_WORD + 1], length = strlen(b);

    for (size_t j = 0; j <= length; j++)
        row[j] = j;

    for (; *a; a++) {
        size_t diagonal = row[0]++;

        for (size_t j = 1; j <= length; j++) {
            size_t replace = diagonal + (strncasecmp(a, &b[j - 1], 1) != 0);

            diagonal = row[j];
            row[j] = MIN(replace, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

void pj_suggestion_offer(struct pj_suggestion *suggestion, const char *word)
{
    if (strlen(word) > MAX_WORD || strlen(suggestion->typed) > MAX_WORD)
        return;

    size_t distance = edit_distance(suggestion->typed, word);
    if (distance <= MAX(2, strlen(word) / 3) &&
        (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = word;
        suggestion->distance = distance;
    }
}

const char *pj_path_below(const char *path, const char *dir)
{
    const char *rest = pj_skip_prefix(path, dir);

    return rest && (!*rest || *rest == '/') ? rest : NULL;
}
