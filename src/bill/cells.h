/* SPDX-License-Identifier: MIT */
/* The cells that the CSV and FOCUS formats share. */
#pragma once

#include "bill/figures.h"

#include <stdio.h>

/* Returns the length in bytes of the first character if it is not safe to show, and otherwise 0. */
size_t pj_unsafe_length(const char *text);

/* Prints untrusted text as a cell, followed by a comma. The text is escaped so that neither a
 * spreadsheet nor a terminal acts on it. */
void pj_print_cell(const char *text, FILE *stream);

/* Prints the joules, the CPU time, the idle and estimated joules, the floor's flags, and the CPU
 * time requested. No comma follows the last. */
void pj_print_metered_cells(const struct pj_figures *figures, FILE *stream);
