/* SPDX-License-Identifier: MIT */
/* Cuts a stream of JSON into objects, so that a list of any length needs memory for only one. */
#pragma once

#include "base/json.h"

#include <stdbool.h>

/* Set the first three, and leave the rest zero. */
struct pj_splitter {
    size_t wanted_depth; /* how many braces enclose the objects: 0 in a watch, 1 in a list */
    int (*found)(void *context, const json_t *object);
    void *context;

    size_t depth; /* 0 after a whole document */
    bool in_string, is_escaped;
    char *text;
    size_t length, capacity;
    size_t string_start; /* in `text`, after the quote */
    bool is_cut;         /* the string that is being read is too long to be kept */
};

/* A string that is longer than any that we read is made empty, so that padding hides no pod. An
 * object that is still too large or that Jansson refuses is skipped, so that one tenant's pod
 * cannot spoil a list. Returns 0, -ENOMEM, -EBADMSG, or the error of `found`. */
int pj_splitter_feed(struct pj_splitter *splitter, const char *bytes, size_t length);
void pj_splitter_clear(struct pj_splitter *splitter);
