/* SPDX-License-Identifier: MIT */
/* A spreadsheet whose rows match some keys and give values to others. It is the file of --map, and
 * also that of --hosts, which matches only the host and has settings beside the keys. */
#pragma once

#include "base/cleanup.h"
#include "bill/headings.h"
#include "bill/notation.h"
#include "bill/patterns.h"
#include "bill/spans.h"
#include "bill/spreadsheet.h"
#include "bill/warnings.h"
#include "rates/source.h"

/* Set the first three fields, and leave the rest zero. */
struct pj_map {
    const char *path;
    const char *const *settings; /* for --hosts, their names and a NULL; otherwise NULL */
    struct pj_notation notation;

    char sha256[PJ_SHA256_SIZE];
    struct pj_spreadsheet sheet;
    struct pj_map_column columns[PJ_MAX_SPREADSHEET_COLUMNS];
    struct pj_map_rule *rules; /* one for each row */

    /* Each row is in one of these, by its number. */
    struct pj_patterns patterns[PJ_MAX_SPREADSHEET_COLUMNS], catch_alls;
};

/* "map" or "hosts". */
const char *pj_map_flag(const struct pj_map *map);

/* Reads the file at `path`, and adds the keys that it names. Returns 0, or -errno with a text. */
int pj_map_read(struct pj_map *map, struct pj_bill_keys *keys, struct pj_error *error);

/* The same for a file's text. The error does not name the file. */
int pj_map_parse(struct pj_map *map, const char *text, struct pj_bill_keys *keys,
                 struct pj_error *error);
void pj_map_clear(struct pj_map *map);

/* What a map says of one workload, or one host, at one moment. */
struct pj_verdict {
    /* For each column that gives something, the first matching row that has a value; or NULL. */
    const struct pj_spreadsheet_row *rows[PJ_MAX_SPREADSHEET_COLUMNS];
    struct pj_span holds; /* the verdict is the same throughout this time */
};

/* `values` has a value for each key, and those that the map sets are replaced. */
void pj_map_apply(struct pj_map *map, const char **values, int64_t at_ns,
                  struct pj_verdict *verdict);

/* Warns of each row that has had no effect in a bill of this range. A tenant is not told of rows
 * for other months, which a map gathers as time goes on. */
void pj_map_warn(const struct pj_map *map, struct pj_span range, bool is_for_tenant,
                 struct pj_warnings *warnings);
