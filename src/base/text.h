/* SPDX-License-Identifier: MIT */
/* Strict parsing and bounded building of text. Nothing here depends on the locale. */
#pragma once

#include "base/log.h"

#define PJ_DIGITS "0123456789"
#define PJ_HEX_DIGITS PJ_DIGITS "abcdef"
#define PJ_LOWER_CASE "abcdefghijklmnopqrstuvwxyz"
#define PJ_ALPHANUMERICS PJ_DIGITS PJ_LOWER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define PJ_SPACES " \t\r\n"
#define PJ_LIST_SEPARATORS "," PJ_SPACES

/* Each parses the whole of `text` and returns 0 or -EINVAL. */
int pj_parse_u64(const char *text, uint64_t *out); /* decimal, or hex after 0x */
int pj_parse_int(const char *text, int *out);
int pj_parse_double(const char *text, double *out); /* finite; or -ENOMEM */

/* Finds "<key> <number>" at the start of a line, as in cpu.stat. Returns 0 or -ENOENT. */
int pj_parse_keyed(const char *text, const char *key, uint64_t *out);

/* What follows `prefix` in `text`, or NULL if it has no such prefix. */
const char *pj_skip_prefix(const char *text, const char *prefix);

/* The rest of `path` below `dir`: empty, or starting with a slash. NULL if it is elsewhere. */
const char *pj_path_below(const char *path, const char *dir);

/* Removes `suffix` in place. Returns false, and leaves `text` alone, if it has no such suffix. */
bool pj_cut_suffix(char *text, const char *suffix);

/* The start of the line after the one `text` points into, or NULL after the last. */
const char *pj_next_line(const char *text);

/* Whether `word` is one of the items of a comma-separated list. */
bool pj_list_has(const char *list, const char *word);

/* Whether it is 1 to 253 letters, digits, dots and dashes, and so safe in a URL. */
bool pj_is_host_name(const char *text);

/* Cuts white space off both ends, in place. */
char *pj_trim(char *text);

/* The same for a file's text, which an editor may have begun with a byte order mark. */
char *pj_trim_file(char *text);

/* snprintf that returns 0, or -ENAMETOOLONG if the result was truncated. */
PJ_PRINTF(3) int pj_format(char *buffer, size_t size, const char *format, ...);

/* Writes a number as stpcpy() does a string, for paths that are too hot for snprintf(). */
char *pj_put_u64(char *end, uint64_t number);

/* asprintf that frees the old `*string` (or NULL). Returns 0, or -ENOMEM and leaves it alone. */
PJ_PRINTF(2) int pj_format_new(char **string, const char *format, ...);

/* Appends to `buffer`, after `separator` unless the buffer is empty. Truncates to fit. */
PJ_PRINTF(4)
void pj_append(char *buffer, size_t size, const char *separator, const char *format, ...);

/* Finds the word that a typing mistake most likely meant. Set `typed`, and offer each word. */
struct pj_suggestion {
    const char *typed;
    const char *best; /* NULL if none comes close */
    size_t distance;
};

void pj_suggestion_offer(struct pj_suggestion *suggestion, const char *word);
