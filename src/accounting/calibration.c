/* SPDX-License-Identifier: MIT */
#include "accounting/calibration.h"

#include <stdlib.h>

void pj_calibration_clear(struct pj_calibration *calibration)
{
    for (size_t i = 0; i < calibration->n_models; i++)
        free(calibration->models[i].model);
    free(calibration->models);
    *calibration = (struct pj_calibration){.options = calibration->options,
                                           .setup = calibration->setup,
                                           .n_loads = calibration->n_loads};
}

size_t pj_calibration_base_slot(const struct pj_calibration *calibration, enum pj_domain_id domain)
{
    const struct pj_setup *setup = calibration->setup;

    /* Without its guest's cycles, a virtual machine would seem to do next to nothing. */
    if (setup->exclude_guest && calibration->options->attribution == PJ_BY_MODEL)
        return PJ_TIME_SLOT;
    if (pj_domains[domain].shared_by == PJ_BY_MEMORY_TRAFFIC && setup->misses != PJ_TIME_SLOT)
        return setup->misses;
    return setup->cycles;
}

struct pj_model *pj_calibration_find_model(const struct pj_calibration *calibration,
                                           enum pj_domain_id domain, size_t socket)
{
    for (size_t i = 0; i < calibration->n_models; i++) {
        if (calibration->models[i].domain == domain && calibration->models[i].socket == socket)
            return calibration->models[i].model;
    }
    return NULL;
}

struct pj_model *pj_calibration_need_model(struct pj_calibration *calibration,
                                           enum pj_domain_id domain, size_t socket)
{
    struct pj_model *model = pj_calibration_find_model(calibration, domain, socket);
    if (model)
        return model;

    size_t need = calibration->n_models + 1;
    if (PJ_RESERVE(calibration->models, calibration->models_capacity, need) < 0)
        return NULL;
    model = malloc(sizeof *model);
    if (!model)
        return NULL;

    pj_model_init(model, pj_setup_shape(calibration->setup),
                  pj_calibration_base_slot(calibration, domain));
    calibration->models[calibration->n_models++] = (struct pj_domain_model){domain, socket, model};
    return model;
}
