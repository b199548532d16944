/* SPDX-License-Identifier: MIT */
/* The notes that go with a statement's lines. Each is logged as one sentence. */
#pragma once

#include "bill/statement.h"

/* Gives the mean price and the mean carbon intensity, and the units in which they were read. */
void pj_remark_on_rates(const struct pj_statement *statement, const struct pj_log *log);

/* Says in how many periods the idle floor was not known, and which hosts have gaps. */
void pj_remark_on_metering(const struct pj_statement *statement, const struct pj_log *log);

/* Logs a sentence for each host that has gaps or is not counted. */
void pj_remark_on_gaps(const struct pj_coverage *coverage, const struct pj_log *log);

/* Writes the hosts' PUE, as "1.4" or "1.1 to 1.6". Returns whether any is more than 1. */
bool pj_describe_pue(const struct pj_coverage *coverage, char *text, size_t size);
