/* SPDX-License-Identifier: MIT */
/* Makes an allocation of each snapshot: enters the readings into their books, and applies the rule
 * of each book. */
#pragma once

#include "accounting/rules/device.h"
#include "accounting/rules/rest.h"
#include "accounting/rules/step.h"

/* Set the draft's `options` and `calibration`, and leave the rest zero. */
struct pj_allocator {
    struct pj_draft draft;
    struct pj_step_rule steps;
    struct pj_device_rule devices;
    struct pj_rest_rule rest;
};

/* The cgroups, sockets and devices that the totals have room for. Without memory, they are fewer
 * than the snapshot has. */
struct pj_audience {
    const struct pj_names *names;
    size_t n_cgroups, n_sockets, n_devices;
};

struct pj_allocation pj_allocate(struct pj_allocator *allocator, const struct pj_snapshot *snapshot,
                                 const struct pj_audience *audience);
void pj_allocator_clear(struct pj_allocator *allocator);
