/* SPDX-License-Identifier: MIT */
#include "track/kubernetes/splitter.h"

#include "base/array.h"
#include "base/text.h"

#include <string.h>

#define MAX_OBJECT_BYTES (4 << 20) /* etcd stores 1.5 MiB at most, in a denser form */
#define MAX_STRING_BYTES 2000      /* as the server writes them: \u003c for < */

void pj_splitter_clear(struct pj_splitter *splitter)
{
    free(PJ_TAKE(splitter->text));
    splitter->length = splitter->capacity = 0;
}

static int end_object(struct pj_splitter *splitter)
{
    PJ_AUTO(json_decref) json_t *object = NULL;
    int err = -EFBIG;

    if (splitter->text && splitter->length < MAX_OBJECT_BYTES) {
        splitter->text[splitter->length] = '\0';
        err = pj_json_parse(splitter->text, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL,
                            PJ_SMALL_TREE_BYTES, &object);
    }
    pj_splitter_clear(splitter);
    if (err == 0)
        return splitter->found(splitter->context, object);
    return err == -ENOMEM ? err : 0;
}

static int take_byte(struct pj_splitter *splitter, char c)
{
    bool is_syntax = !splitter->in_string;

    if (!c || (splitter->depth == 0 && !strchr("{" PJ_SPACES, c)))
        return -EBADMSG;

    splitter->in_string ^= c == '"' && !splitter->is_escaped;
    splitter->is_escaped = splitter->in_string && c == '\\' && !splitter->is_escaped;
    splitter->depth += is_syntax && c == '{';

    if (is_syntax && splitter->in_string)
        splitter->string_start = splitter->length + 1;
    if (splitter->in_string && splitter->length > splitter->string_start + MAX_STRING_BYTES) {
        splitter->length = splitter->string_start;
        splitter->is_cut = true;
    }
    splitter->is_cut &= splitter->in_string;

    if (splitter->depth > splitter->wanted_depth && !splitter->is_cut &&
        splitter->length < MAX_OBJECT_BYTES) {
        if (PJ_RESERVE(splitter->text, splitter->capacity, splitter->length + 2) < 0)
            return -ENOMEM;
        splitter->text[splitter->length++] = c;
    }
    if (!is_syntax || c != '}')
        return 0;

    splitter->depth--;
    return splitter->depth == splitter->wanted_depth ? end_object(splitter) : 0;
}

int pj_splitter_feed(struct pj_splitter *splitter, const char *bytes, size_t length)
{
    int err = 0;

    for (size_t i = 0; err == 0 && i < length; i++)
        err = take_byte(splitter, bytes[i]);
    return err;
}
