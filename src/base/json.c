/* SPDX-License-Identifier: MIT */
#include "base/json.h"

#include "base/log.h"

#include <limits.h>

/* The three bytes "{}," take about 250 as a tree. A string takes no more than its text. */
static size_t estimate_tree_bytes(const char *text)
{
    bool in_string = false;
    size_t bytes = 0;

    for (; *text; text++) {
        if (*text == '\\' && text[1])
            text++;
        else if (*text == '"')
            in_string = !in_string;
        else if (in_string)
            continue;
        else if (*text == '{')
            bytes += 256;
        else if (*text == '[')
            bytes += 128;
        else if (*text == ':' || *text == ',')
            bytes += 80;
    }
    return bytes;
}

int pj_json_parse(const char *text, size_t flags, size_t max_tree_bytes, json_t **out)
{
    if (estimate_tree_bytes(text) > max_tree_bytes)
        return -EFBIG;

    /* Only errno tells whether Jansson failed for want of memory. */
    errno = 0;
    *out = json_loads(text, flags, NULL);
    if (*out)
        return 0;
    return errno == ENOMEM ? -ENOMEM : -EINVAL;
}

json_t *pj_json_text(const char *text)
{
    char printable[4 * PATH_MAX];

    if (!text)
        return json_null();

    pj_printable(printable, sizeof printable, text);
    return json_string(text) ?: json_string(printable);
}
