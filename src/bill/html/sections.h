/* SPDX-License-Identifier: MIT */
/* The parts of the page, in their order on it. One that has nothing to say prints nothing. */
#pragma once

#include "bill/statement.h"

#include <stdio.h>

/* Returns 0 or -ENOMEM. */
int pj_html_print_chart(const struct pj_statement *statement, FILE *stream);
void pj_html_print_rows(const struct pj_statement *statement, FILE *stream);
void pj_html_print_workloads(const struct pj_statement *statement, FILE *stream);
void pj_html_print_cpu(const struct pj_statement *statement, FILE *stream);
void pj_html_print_method(const struct pj_statement *statement, FILE *stream);
