/* SPDX-License-Identifier: MIT */
/* Rounds the figures that are printed for people, so that they still add up. */
#pragma once

#include "bill/lines.h"

/* Money has two decimals. A column gets more until its total has four digits, so that a small bill
 * does not print as zeros. */
int pj_choose_decimals(long double total);

/* Sets each line's `units` of the column, to its figure rounded up or down. The lines must be
 * sorted in this order. At each level of it, lines that are equal so far add up to their own sum,
 * rounded up or down: a team's days add up to what the team alone would be. Returns 0 or -ENOMEM.
 */
int pj_round_column(struct pj_lines *lines, const struct pj_order *order,
                    enum pj_printed_column column, int decimals);
