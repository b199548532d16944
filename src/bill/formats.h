/* SPDX-License-Identifier: MIT */
/* A statement for people, for programs, for spreadsheets, and for tools that take FOCUS 1.2. */
#pragma once

#include "bill/statement.h"

#include <stdio.h>

/* These two print rounded figures. `issuer` may be NULL. The page needs `wants_details`, and
 * returns 0 or -ENOMEM. */
void pj_statement_print_table(const struct pj_statement *statement, FILE *stream);
int pj_statement_print_html(const struct pj_statement *statement, const char *issuer, FILE *stream);

/* These print joules and CPU time exactly, and kWh, cost and carbon to 15 digits, which is all that
 * a double is sure to hold. JSON returns 0 or -ENOMEM. */
int pj_statement_print_json(const struct pj_statement *statement, FILE *stream);
void pj_statement_print_csv(const struct pj_statement *statement, FILE *stream);
void pj_statement_print_focus(const struct pj_statement *statement, const char *issuer,
                              FILE *stream);
