/* SPDX-License-Identifier: MIT */
/* Reads what an entry charges for, checks that its books balance, and shares its idle floor. */
#pragma once

#include "bill/lines.h"
#include "bill/terms.h"
#include "ledger/reader.h"
#include "schema/domain.h"

/* What a workload, idle or other is charged for in one entry. */
struct pj_charge {
    enum pj_line_kind kind;
    int64_t workload_id;
    uint64_t cpu_us, requested_us;
    uint64_t sensed_uj, estimated_uj; /* its energy is the sum of these two */
    uint64_t idle_uj;                 /* the part of a workload's energy that is idle floor */
    uint64_t held_uj;                 /* its part of the floors of the devices that it held */
    double host_share;                /* from 0 to 1, of the machine's own cost and carbon */
};

/* All zeros is empty. It can be used for one entry after another. */
struct pj_charges {
    struct pj_charge *items;
    size_t count, capacity;

    uint64_t floorless_uj; /* what went to workloads while a floor was not known */
    uint64_t assumed_uj;   /* the floor that was assumed in that time */
    uint64_t digest;       /* of the labels and figures, whatever the terms */
    bool has_domain[PJ_N_BILLED];
    int64_t metered_ns[PJ_N_BILLED];
    bool has_model; /* the power model had a part in the workloads' shares */
};

static inline bool pj_charges_lack_floor(const struct pj_charges *charges)
{
    return charges->floorless_uj > 0 || charges->assumed_uj > 0;
}

/* Uses the reader's memos. Returns 0, -EDOM if the books do not balance, or another -errno with a
 * text. */
int pj_charges_read(struct pj_charges *charges, struct pj_reader *reader, int64_t entry_id,
                    enum pj_idle_rule rule, struct pj_error *error);
void pj_charges_clear(struct pj_charges *charges);
