/* SPDX-License-Identifier: MIT */
/* Reads what an entry charges to whom, checks that its books balance, and shares its idle floor. */
#pragma once

#include "bill/statement.h"
#include "ledger/reader.h"

/* For one file at a time, since it uses the reader's memos. Set the first three. */
struct pj_charger {
    struct pj_reader *reader;
    struct pj_statement *statement;
    struct pj_strings *groups; /* gets the names of those that it comes across */

    char host[256];
    struct pj_charges charges;
    bool has_domain[PJ_N_BILLED];
    int64_t metered_ns[PJ_N_BILLED];

    struct pj_stake {
        uint64_t weight, held_uj;
    } * stakes; /* each workload's in the idle floor */
    size_t stakes_capacity;
};

/* Fills in `charges` and the domains. Returns 0, -EDOM if the books do not balance, or another
 * -errno with a text. */
int pj_charger_read(struct pj_charger *charger, int64_t entry_id, const char *host,
                    struct pj_error *error);
void pj_charger_clear(struct pj_charger *charger);
