/* SPDX-License-Identifier: MIT */
#include "bill/warnings.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int compare_texts(const void *a, const void *b)
{
    return strcmp(a, b);
}

void pj_warn(struct pj_warnings *warnings, const char *format, ...)
{
    struct pj_strings *texts = &warnings->texts;
    char text[PJ_MESSAGE_SIZE];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    warnings->index.compare = compare_texts;
    if (pj_index_find(&warnings->index, text))
        return;
    if (pj_strings_add(texts, text) < 0) {
        warnings->is_incomplete = true;
        return;
    }

    char *copy = texts->items[texts->count - 1];
    if (pj_index_add(&warnings->index, copy) < 0)
        warnings->is_incomplete = true;
}

void pj_warnings_sink(void *warnings, enum pj_level level, const char *line)
{
    pj_warn(warnings, "%s", line);
}

void pj_warnings_add_all(struct pj_warnings *warnings, const struct pj_warnings *more)
{
    for (size_t i = 0; i < more->texts.count; i++)
        pj_warn(warnings, "%s", more->texts.items[i]);
    warnings->is_incomplete |= more->is_incomplete;
}

/* Numbers go by their value, so that line 9 comes before line 10. */
static int compare_for_reading(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

void pj_warnings_sort(struct pj_warnings *warnings)
{
    if (warnings->texts.count > 0)
        qsort(warnings->texts.items, warnings->texts.count, sizeof(char *), compare_for_reading);
}

void pj_warnings_clear(struct pj_warnings *warnings)
{
    for (size_t i = 0; i < warnings->texts.count; i++)
        pj_index_remove(&warnings->index, warnings->texts.items[i]);
    pj_strings_clear(&warnings->texts);
}
