/* SPDX-License-Identifier: MIT */
/* What each quote of a file of rates is worth, for a kWh. */
#pragma once

#include "rates/quotes.h"

/* Sets each quote's value, and the rates' unit. Returns 0, or -EINVAL with a text. */
int pj_values_read(struct pj_quotes *quotes, const struct pj_sheet *sheet, struct pj_rates *rates,
                   struct pj_error *error);

/* Whether a value, once it is for a kWh, could be a price or an intensity at all. */
bool pj_value_is_possible(double value, bool is_price);
