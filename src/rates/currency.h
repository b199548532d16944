/* SPDX-License-Identifier: MIT */
#pragma once

#include <stdbool.h>

#define PJ_CURRENCY_SIZE 4

/* Whether ISO 4217 has the code, in whatever letter case. If so, `code` gets it in capitals. */
bool pj_currency_parse(const char *text, char code[PJ_CURRENCY_SIZE]);
