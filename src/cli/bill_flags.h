/* SPDX-License-Identifier: MIT */
/* The flags of perfjoule bill, and the terms that they give. */
#pragma once

#include "bill/terms.h"
#include "cli/command.h"

/* The price and carbon each have these. */
enum pj_rate_flag {
    PJ_RATE,
    PJ_RATE_UNIT,
    PJ_RATE_COLUMN,
    PJ_RATE_WHERE,
    PJ_RATE_ZONE,
    PJ_RATE_ENDS,
    PJ_RATE_NO_ENDS,
    PJ_RATE_STEP,
    PJ_N_RATE_FLAGS,
};

enum pj_bill_flag {
    PJ_BILL_BY,
    PJ_BILL_MONTH,
    PJ_BILL_FROM,
    PJ_BILL_TO,
    PJ_BILL_IDLE,
    PJ_BILL_PUE,
    PJ_BILL_CSV,
    PJ_BILL_FOCUS,
    PJ_BILL_CURRENCY,
    PJ_BILL_ISSUER,
    PJ_BILL_PRICE,
    PJ_BILL_CARBON = PJ_BILL_PRICE + PJ_N_RATE_FLAGS,
    PJ_BILL_DATE_ORDER = PJ_BILL_CARBON + PJ_N_RATE_FLAGS,
    PJ_BILL_DECIMAL,
    PJ_BILL_HOLD,
};

/* Fills in the terms but for the rates, of which it sets only the options. Prints what is wrong,
 * and then returns false. */
bool pj_bill_read_flags(const struct pj_call *call, struct pj_terms *terms);
