/* SPDX-License-Identifier: MIT */
/* NVIDIA's library, loaded at run time, and what is kept from one poll of it to the next. */
#pragma once

#include "collect/accelerator/nvml_api.h"
#include "collect/accelerator/vendor.h"

enum pj_nvml_list {
    PJ_NVML_COMPUTE,
    PJ_NVML_GRAPHICS,
    PJ_NVML_MPS,
    PJ_N_NVML_LISTS
};

struct pj_nvml {
    void *library;

    /* An old driver lacks some, which are NULL. */
#define FIELD(field, symbol, parameters) unsigned(*field) parameters; /* NOLINT */
    PJ_NVML_FUNCTIONS(FIELD)
#undef FIELD
    struct {
        unsigned (*get)(pj_nvml_device, unsigned *, void *);
        bool is_old;
    } lists[PJ_N_NVML_LISTS];

    pj_nvml_device devices[PJ_MAX_DEVICES];
    struct pj_nvml_sampling {
        unsigned long long latest_us;
        unsigned n_missing;          /* consecutive polls in which it was busy with no sample */
        unsigned former_holders[64]; /* in the previous poll, as many as fit */
        size_t n_former;
    } sampling[PJ_MAX_DEVICES];
    uint64_t retry_ns, pause_ns;

    struct pj_nvml_process holders[PJ_MAX_GPU_PROCESSES];
    size_t n_holders;
    union {
        struct pj_nvml_process processes[PJ_MAX_GPU_PROCESSES];
        struct pj_nvml_old_process old_processes[PJ_MAX_GPU_PROCESSES];
        struct pj_nvml_sample samples[PJ_MAX_GPU_PROCESSES];
    };
};

#define PJ_NVML_CALL(nvml, field, ...)                                                             \
    ((nvml)->field ? (nvml)->field(__VA_ARGS__) : (unsigned)PJ_NVML_NO_FUNCTION)

/* Loads the library and starts it. Returns 0, or -errno with the cause and the remedy. */
int pj_nvml_load(struct pj_nvml *nvml, struct pj_error *error);

/* Does nothing if it is not loaded. */
void pj_nvml_unload(struct pj_nvml *nvml);
