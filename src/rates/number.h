/* SPDX-License-Identifier: MIT */
/* Numbers, as spreadsheets and publishers write them. */
#pragma once

#include <stdbool.h>

/* `decimal` is '.' or ',', and the other may separate thousands. A currency's sign is ignored. */
bool pj_number_parse(const char *cell, char decimal, double *out);

/* With either decimal mark. */
bool pj_is_number(const char *cell);

/* Whether a cell is empty, or has one of the usual ways to say that there is no value. */
bool pj_is_no_value(const char *cell);
