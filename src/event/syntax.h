/* SPDX-License-Identifier: MIT */
/* Parses perf's event syntax: "name", "name:uk" and "pmu/term,term=value/uk". */
#pragma once

#include "base/log.h"
#include "event/code.h"

#define PJ_SPELLING_SIZE 512

struct pj_spelling {
    char pmu[PJ_SPELLING_SIZE];   /* empty for a bare name */
    char body[PJ_SPELLING_SIZE];  /* the name, or the terms that select what is counted */
    char label[PJ_SPELLING_SIZE]; /* what its series is called, not yet escaped */
    struct pj_exclusions exclude;

    /* The name with all its modifiers but u and k. To libpfm4, the S of "L2_LINES_IN:S" is a unit
     * mask, so this is tried first. */
    char vendor_name[PJ_SPELLING_SIZE];
    struct pj_exclusions vendor_exclude;
};

/* Modifiers and terms that only concern sampling or scheduling are dropped. 0 or -EINVAL. */
int pj_spelling_parse(const char *text, struct pj_spelling *out, struct pj_error *error);

struct pj_term {
    char *key;
    char *value; /* NULL if there is no "=" */
};

/* Cuts the next term off a comma-separated list, in place. Returns false at its end. */
bool pj_term_next(char **terms, struct pj_term *out);
