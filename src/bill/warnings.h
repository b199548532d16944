/* SPDX-License-Identifier: MIT */
/* The warnings that go with a bill. A repeated text is kept once, and their number has no limit. */
#pragma once

#include "base/array.h"
#include "base/index.h"
#include "base/log.h"

/* All zeros is empty. */
struct pj_warnings {
    struct pj_strings texts;
    struct pj_index index;
    bool is_incomplete; /* memory ran out */
};

PJ_PRINTF(2) void pj_warn(struct pj_warnings *warnings, const char *format, ...);

/* The sink of a pj_log whose context is the warnings. */
void pj_warnings_sink(void *warnings, enum pj_level level, const char *line);
void pj_warnings_add_all(struct pj_warnings *warnings, const struct pj_warnings *more);

/* Puts them in an order that does not depend on the order of the ledgers. */
void pj_warnings_sort(struct pj_warnings *warnings);

/* Leaves it empty. */
void pj_warnings_clear(struct pj_warnings *warnings);
