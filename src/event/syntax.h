/* How events are written: "name", "name:uk" or "pmu/term,term=value/uk". */
#pragma once

#include "base/array.h"
#include "base/log.h"

#include <stdbool.h>

#define PJ_SPELLING_SIZE 512

struct pj_spelling {
    char pmu[PJ_SPELLING_SIZE];   /* empty for a bare name */
    char body[PJ_SPELLING_SIZE];  /* the name, or the terms between the slashes */
    char label[PJ_SPELLING_SIZE]; /* what its series is called, not yet escaped */
    bool exclude_user, exclude_kernel;
};

/* Appends the events of a list. Commas and spaces separate them, except between slashes. */
int pj_spelling_split(const char *list, struct pj_strings *events);

/* Returns 0 or -EINVAL. */
int pj_spelling_parse(const char *text, struct pj_spelling *out, struct pj_error *error);

struct pj_term {
    char *key;
    char *value; /* NULL if there is no "=" */
};

/* Cuts the next term off a comma-separated list, in place. Returns false at its end. */
bool pj_term_next(char **terms, struct pj_term *out);
