/* SPDX-License-Identifier: MIT */
/* What a reader must know beside a statement's lines, a sentence at a time. */
#pragma once

#include "bill/statement.h"

/* The mean price and intensity, with their units. */
void pj_remark_on_rates(const struct pj_statement *statement, const struct pj_log *log);

/* Unknown floors, and gaps. */
void pj_remark_on_metering(const struct pj_statement *statement, const struct pj_log *log);
