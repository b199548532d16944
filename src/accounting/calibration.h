/* SPDX-License-Identifier: MIT */
/* All that the accounting has learned about the host. It is what the state file keeps. */
#pragma once

#include "accounting/learning/factor.h"
#include "accounting/learning/model.h"
#include "config/options.h"

/* Set `options` and `setup`, and leave the rest zero. */
struct pj_calibration {
    const struct pj_options *options;
    const struct pj_setup *setup;
    unsigned n_loads; /* how often it has been replaced by one that was stored */

    struct pj_domain_model {
        enum pj_domain_id domain;
        size_t socket;
        struct pj_model *model;
    } * models;
    size_t n_models, models_capacity;

    struct pj_device_floor {
        char address[PJ_ADDRESS_SIZE]; /* of the device that it was learned on */
        struct pj_floor floor;
    } devices[PJ_MAX_DEVICES];

    struct pj_factor factor;
};

/* Forgets everything, and frees it. */
void pj_calibration_clear(struct pj_calibration *calibration);

/* NULL if there is none. The rest's is that of socket 0. */
struct pj_model *pj_calibration_find_model(const struct pj_calibration *calibration,
                                           enum pj_domain_id domain, size_t socket);

/* The same, but adds one that has learned nothing. NULL without memory. */
struct pj_model *pj_calibration_need_model(struct pj_calibration *calibration,
                                           enum pj_domain_id domain, size_t socket);

/* The slot that divides a domain under Attribution "Cycles", and until its model is trained. */
size_t pj_calibration_base_slot(const struct pj_calibration *calibration, enum pj_domain_id domain);
