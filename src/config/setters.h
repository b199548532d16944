/* SPDX-License-Identifier: MIT */
/* The types of option, and how each takes its values. */
#pragma once

#include "base/array.h"
#include "base/log.h"

/* One list for each time that an option was given. */
struct pj_option_lines {
    struct pj_strings *items;
    size_t count, capacity;
};

enum pj_option_type {
    PJ_OPTION_FLAG,
    PJ_OPTION_INTEGER,
    PJ_OPTION_NUMBER,
    PJ_OPTION_KEYWORD,
    PJ_OPTION_KEYWORDS, /* any number of them, as a bit for each */
    PJ_OPTION_DIRECTORY,
    PJ_OPTION_FILE,
    PJ_OPTION_CPUS,
    PJ_OPTION_SELECTORS,
    PJ_OPTION_EVENTS,
    PJ_OPTION_DEFINITION,
    PJ_OPTION_GROUP_KEYS,
    PJ_OPTION_GROUP_RULE,
    PJ_OPTION_URL,
    PJ_OPTION_HOST_NAME,
    PJ_OPTION_PERIOD,
    PJ_OPTION_WORD,
    PJ_OPTION_ADDRESS,
};

struct pj_option {
    const char *key;
    enum pj_option_type type;
    size_t offset;
    const char *help;
    double min, max;
    const char *keywords; /* separated by |, in the order of their enum */
    bool is_recorded;     /* it affects accounting, so recordings store it for replay */
};

/* Returns 0, -EINVAL or -ENOMEM. */
int pj_option_assign(const struct pj_option *option, void *field, const struct pj_strings *values,
                     struct pj_error *error);

/* Moves `line` to the end of `lines`, and leaves it empty. Returns 0 or -ENOMEM. */
int pj_option_lines_take(struct pj_option_lines *lines, struct pj_strings *line);
