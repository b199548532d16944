/* SPDX-License-Identifier: MIT */
#include "collect/accelerator/nvml_use.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <string.h>
#include <sys/param.h>

#define MAX_INSTANCES 64
#define MAX_MISSING 3
#define BUSY_PERCENT 10
#define MPS_SERVER "nvidia-cuda-mps"

static bool is_mps_server(const char *proc, unsigned pid)
{
    char path[32], name[32];

    pj_format(path, sizeof path, "%u/comm", pid);
    return pj_file_read(proc, path, name, sizeof name) == 0 && pj_skip_prefix(name, MPS_SERVER);
}

/* Appends to `holders`, and returns NVML's result. With `proc`, MPS servers are left out. */
static unsigned list_holders(struct pj_nvml *nvml, pj_nvml_device device, enum pj_nvml_list kind,
                             const char *proc)
{
    unsigned count = PJ_MAX_GPU_PROCESSES;
    unsigned result = PJ_NVML_CALL(nvml, lists[kind].get, device, &count, nvml->processes);

    for (size_t i = 0; result == PJ_NVML_OK && i < MIN(count, PJ_MAX_GPU_PROCESSES); i++) {
        struct pj_nvml_process holder =
            nvml->lists[kind].is_old
                ? (struct pj_nvml_process){nvml->old_processes[i].pid, 0, ~0U, ~0U}
                : nvml->processes[i];

        if (nvml->n_holders < PJ_MAX_GPU_PROCESSES && !(proc && is_mps_server(proc, holder.pid)))
            nvml->holders[nvml->n_holders++] = holder;
    }
    return result;
}

/* The processes in an instance share its slices equally. Returns false if the size of one is not
 * known. */
static bool add_slices(struct pj_nvml *nvml, pj_nvml_device device, struct pj_gpu *gpu)
{
    unsigned n_slices[MAX_INSTANCES] = {0}, n_holders[MAX_INSTANCES] = {0}, n_parts = 0, id;
    size_t count = nvml->n_holders;
    struct pj_nvml_attributes attributes;
    pj_nvml_device part;

    PJ_NVML_CALL(nvml, mig_count, device, &n_parts);
    for (unsigned i = 0; count > 0 && i < MIN(n_parts, MAX_INSTANCES); i++) {
        if (PJ_NVML_CALL(nvml, mig_handle, device, i, &part) == PJ_NVML_OK &&
            PJ_NVML_CALL(nvml, instance, part, &id) == PJ_NVML_OK && id < MAX_INSTANCES &&
            PJ_NVML_CALL(nvml, attributes, part, &attributes) == PJ_NVML_OK)
            n_slices[id] = attributes.n_gpu_slices;
    }
    for (size_t i = 0; i < count; i++) {
        id = nvml->holders[i].gpu_instance;
        if (id >= MAX_INSTANCES || n_slices[id] == 0)
            return false;
        n_holders[id]++;
    }
    for (size_t i = 0; i < count; i++) {
        id = nvml->holders[i].gpu_instance;
        pj_gpu_add_process(gpu, (pid_t)nvml->holders[i].pid, 0,
                           (double)n_slices[id] / n_holders[id]);
    }
    return true;
}

/* A process that has closed the GPU since the previous poll is still charged its last samples. */
static bool has_held(const struct pj_nvml *nvml, const struct pj_nvml_sampling *sampling,
                     unsigned pid)
{
    for (size_t i = 0; i < nvml->n_holders; i++) {
        if (nvml->holders[i].pid == pid)
            return true;
    }
    for (size_t i = 0; i < sampling->n_former; i++) {
        if (sampling->former_holders[i] == pid)
            return true;
    }
    return false;
}

static double percent_of(const struct pj_nvml_sample *sample)
{
    return sample->sm + sample->encoder + sample->decoder;
}

/* Drivers have counted entries that they never filled in. Moves those that can be true to the
 * front, and returns their number. */
static size_t keep_true_samples(struct pj_nvml *nvml, const struct pj_nvml_sampling *sampling,
                                size_t count)
{
    uint64_t future_us = (pj_wall_clock_ns() + PJ_SECOND) / 1000;
    size_t n_kept = 0;

    for (size_t i = 0; i < count; i++) {
        const struct pj_nvml_sample *sample = &nvml->samples[i];
        bool is_new = sample->time_us > sampling->latest_us && sample->time_us <= future_us;
        bool is_possible = sample->sm <= 100 && sample->encoder <= 100 && sample->decoder <= 100;

        if (is_new && is_possible && percent_of(sample) > 0 &&
            has_held(nvml, sampling, sample->pid))
            nvml->samples[n_kept++] = *sample;
    }
    return n_kept;
}

/* A process may have several samples, so they are scaled down to the whole GPU at most. Returns
 * false if this GPU or its driver has none to give, or keeps giving none while it is busy. */
static bool add_samples(struct pj_nvml *nvml, size_t index, struct pj_gpu *gpu)
{
    struct pj_nvml_sampling *sampling = &nvml->sampling[index];
    unsigned count = PJ_MAX_GPU_PROCESSES;
    double all = 0;

    memset(nvml->samples, 0, sizeof nvml->samples);

    unsigned result = PJ_NVML_CALL(nvml, process_samples, nvml->devices[index], nvml->samples,
                                   &count, sampling->latest_us);
    if (result != PJ_NVML_OK && result != PJ_NVML_NOT_FOUND)
        return false;

    size_t n_samples = keep_true_samples(
        nvml, sampling, result == PJ_NVML_OK ? MIN(count, PJ_MAX_GPU_PROCESSES) : 0);
    for (size_t i = 0; i < n_samples; i++)
        all += percent_of(&nvml->samples[i]);
    for (size_t i = 0; i < n_samples; i++) {
        const struct pj_nvml_sample *sample = &nvml->samples[i];

        pj_gpu_add_process(gpu, (pid_t)sample->pid, percent_of(sample) / MAX(all, 100), 1);
        sampling->latest_us = MAX(sampling->latest_us, sample->time_us);
    }

    sampling->n_former = MIN(nvml->n_holders, PJ_LENGTH(sampling->former_holders));
    for (size_t i = 0; i < sampling->n_former; i++)
        sampling->former_holders[i] = nvml->holders[i].pid;

    if (all == 0 && gpu->state.busy_percent >= BUSY_PERCENT)
        sampling->n_missing++;
    else
        sampling->n_missing = 0;

    /* Asking from the start again recovers from a clock that has stepped back. */
    if (sampling->n_missing >= MAX_MISSING)
        sampling->latest_us = 0;
    return sampling->n_missing < MAX_MISSING;
}

/* With MPS, all use is charged to its server, which is no holder in its own right. */
void pj_nvml_read_use(struct pj_nvml *nvml, const char *proc, size_t index, struct pj_gpu *gpu)
{
    pj_nvml_device device = nvml->devices[index];
    unsigned is_split = 0, will_be_split;

    nvml->n_holders = 0;
    list_holders(nvml, device, PJ_NVML_MPS, NULL);

    bool has_mps = nvml->n_holders > 0;
    if (list_holders(nvml, device, PJ_NVML_COMPUTE, has_mps ? proc : NULL) != PJ_NVML_OK) {
        gpu->state.rule = PJ_USERS_HIDDEN;
        return;
    }
    list_holders(nvml, device, PJ_NVML_GRAPHICS, NULL);

    PJ_NVML_CALL(nvml, mig_mode, device, &is_split, &will_be_split);
    if (is_split && add_slices(nvml, device, gpu)) {
        gpu->state.rule = PJ_BY_SLICES;
        return;
    }
    for (size_t i = 0; i < nvml->n_holders; i++)
        pj_gpu_add_process(gpu, (pid_t)nvml->holders[i].pid, 0, 1);
    if (has_mps)
        gpu->state.rule = PJ_BY_MPS_CLIENTS;
    else if (!is_split && add_samples(nvml, index, gpu))
        gpu->state.rule = PJ_BY_USE;
    else
        gpu->state.rule = PJ_BY_HOLDERS;
}
