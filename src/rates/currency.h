/* SPDX-License-Identifier: MIT */
#pragma once

#include <stdbool.h>

#define PJ_CURRENCY_SIZE 4

/* Finds one of the usual currencies of power markets in a heading such as "SpotPriceDKK". Returns
 * false, and leaves `code` alone, unless there is exactly one. */
bool pj_currency_find(const char *heading, char code[PJ_CURRENCY_SIZE]);

/* Whether a sign such as "$" can stand for it. */
bool pj_currency_has_sign(const char *code, const char *sign);

/* Whether ISO 4217 has the code, in whatever letter case. If so, `code` gets it in capitals. */
bool pj_currency_parse(const char *text, char code[PJ_CURRENCY_SIZE]);
