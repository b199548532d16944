/* SPDX-License-Identifier: MIT */
/* The flags of perfjoule bill, and the terms that they give. */
#pragma once

#include "bill/terms.h"
#include "cli/command.h"

/* After these come the flags of the settings, which are found by their names. */
enum pj_bill_flag {
    PJ_BILL_BY,
    PJ_BILL_MONTH,
    PJ_BILL_FROM,
    PJ_BILL_TO,
    PJ_BILL_IDLE,
    PJ_BILL_MAP,
    PJ_BILL_HOSTS,
    PJ_BILL_SHARE,
    PJ_BILL_ONLY,
    PJ_BILL_AGAINST,
    PJ_BILL_MIN_COVERAGE,
    PJ_BILL_WAIT,
    PJ_BILL_CSV,
    PJ_BILL_FOCUS,
    PJ_BILL_HTML,
    PJ_BILL_ISSUER,
};

/* Fills in the terms, but reads no file. Prints what is wrong, and then returns false. */
bool pj_bill_read_flags(const struct pj_call *call, struct pj_terms *terms);
