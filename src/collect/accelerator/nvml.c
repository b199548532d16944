/* SPDX-License-Identifier: MIT */
/* NVIDIA's GPUs, through the library that comes with their driver. */
#include "collect/accelerator/vendor.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "collect/accelerator/nvml_library.h"
#include "collect/accelerator/nvml_use.h"

#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#define RELEASE_FILE "run/perfjoule-release-gpus"
#define MIN_PAUSE_NS (2 * PJ_SECOND)
#define MAX_PAUSE_NS (60 * PJ_SECOND)

/* Their energy counter may be the whole module's, with the CPU that has a sensor of its own. */
#define SUPERCHIPS "*G[HB][0-9]*"

static const char lost[] = "it is lost, or is being reset. See `nvidia-smi`";

/* One that has no handle is left out, as is one that this container may not use. */
static void list_devices(struct pj_nvml *nvml, struct pj_gpus *gpus)
{
    unsigned count = 0;

    nvml->count(&count);
    for (unsigned i = 0; i < count && gpus->count < PJ_MAX_DEVICES; i++) {
        pj_nvml_device *device = &nvml->devices[gpus->count];
        struct pj_gpu *gpu = &gpus->items[gpus->count];
        struct pj_nvml_pci pci;

        unsigned result = nvml->handle(i, device);
        if (result != PJ_NVML_OK && result != PJ_NVML_NO_PERMISSION)
            pj_error_set(&gpus->obstacle, "NVML's GPU %u is left out: %s", i, lost);
        if (result != PJ_NVML_OK)
            continue;

        if (PJ_NVML_CALL(nvml, pci, *device, &pci) == PJ_NVML_OK)
            pj_format(gpu->address, sizeof gpu->address, "%04x:%02x:%02x.0", pci.domain, pci.bus,
                      pci.device);
        else
            pj_format(gpu->address, sizeof gpu->address, "nvml:%02u", i);
        if (PJ_NVML_CALL(nvml, name, *device, gpu->name, sizeof gpu->name) != PJ_NVML_OK)
            pj_format(gpu->name, sizeof gpu->name, "NVIDIA");
        nvml->sampling[gpus->count++] = (struct pj_nvml_sampling){0};
    }
}

static bool is_lacking(unsigned result)
{
    return result == PJ_NVML_NOT_SUPPORTED || result == PJ_NVML_NO_FUNCTION ||
           result == PJ_NVML_NO_PERMISSION;
}

static double read_memory(const struct pj_nvml *nvml, pj_nvml_device device)
{
    struct pj_nvml_memory memory = {.version = PJ_NVML_MEMORY_VERSION};
    struct pj_nvml_old_memory old;

    if (PJ_NVML_CALL(nvml, memory, device, &memory) == PJ_NVML_OK)
        return (double)memory.used;
    return PJ_NVML_CALL(nvml, old_memory, device, &old) == PJ_NVML_OK ? (double)old.used : NAN;
}

static void read_device(struct pj_nvml *nvml, size_t index, struct pj_gpu *gpu)
{
    pj_nvml_device device = nvml->devices[index];
    struct pj_nvml_utilization utilization;
    unsigned long long millijoules = 0;
    unsigned milliwatts = 0, result = PJ_NVML_NOT_SUPPORTED;

    if (fnmatch(SUPERCHIPS, gpu->name, 0) != 0)
        result = PJ_NVML_CALL(nvml, energy, device, &millijoules);
    gpu->reads_power = is_lacking(result);
    if (gpu->reads_power)
        result = PJ_NVML_CALL(nvml, power, device, &milliwatts);
    gpu->read_ns = pj_now_ns();
    gpu->reading = 1000 * (gpu->reads_power ? milliwatts : millijoules);
    if (result != PJ_NVML_OK) {
        gpu->trouble = is_lacking(result) ? pj_gpu_unmetered : lost;
        return;
    }
    gpu->trouble = NULL;

    bool has_busy = PJ_NVML_CALL(nvml, utilization, device, &utilization) == PJ_NVML_OK;
    gpu->state.busy_percent = has_busy ? (double)MIN(utilization.gpu, 100) : NAN;
    gpu->state.memory_bytes = read_memory(nvml, device);
}

/* An open library keeps a GPU from being reset or split, and its driver from being unloaded. */
static void let_go(struct pj_nvml *nvml, struct pj_gpus *gpus)
{
    pj_nvml_unload(nvml);
    nvml->retry_ns = 0;
    for (size_t i = 0; i < gpus->count; i++)
        gpus->items[i].trouble = "it is let go for as long as /" RELEASE_FILE " exists";
    if (gpus->count == 0)
        pj_error_set(&gpus->obstacle, "NVML is not loaded for as long as /" RELEASE_FILE " exists");
}

/* While anything is amiss, the library is started afresh now and then: after a reset, or an upgrade
 * of the driver, its handles are stale. */
static void poll_gpus(struct pj_gpus *gpus)
{
    if (!gpus->state)
        gpus->state = calloc(1, sizeof(struct pj_nvml));

    struct pj_nvml *nvml = gpus->state;
    if (!nvml)
        return;

    if (pj_file_check(gpus->host_root, RELEASE_FILE) == 0) {
        let_go(nvml, gpus);
        return;
    }
    if (pj_now_ns() >= nvml->retry_ns) {
        pj_nvml_unload(nvml);
        gpus->count = 0;
        gpus->obstacle.text[0] = '\0';
        if (pj_nvml_load(nvml, &gpus->obstacle) == 0)
            list_devices(nvml, gpus);
        nvml->retry_ns = UINT64_MAX;
    }

    bool is_amiss = gpus->obstacle.text[0] || gpus->count == 0;
    for (size_t i = 0; i < gpus->count; i++) {
        read_device(nvml, i, &gpus->items[i]);
        if (!gpus->items[i].trouble)
            pj_nvml_read_use(nvml, gpus->proc, i, &gpus->items[i]);
        is_amiss |= gpus->items[i].trouble == lost;
    }
    if (!is_amiss) {
        nvml->retry_ns = UINT64_MAX;
        nvml->pause_ns = 0;
    } else if (nvml->retry_ns == UINT64_MAX) {
        nvml->pause_ns = pj_back_off_ns(nvml->pause_ns, MIN_PAUSE_NS, MAX_PAUSE_NS);
        nvml->retry_ns = pj_now_ns() + nvml->pause_ns;
    }
}

static void stop(struct pj_gpus *gpus)
{
    if (gpus->state)
        pj_nvml_unload(gpus->state);
    free(gpus->state);
}

const struct pj_vendor pj_nvml_vendor = {
    .name = "NVML",
    .to_see_users =
        "With MIG that needs CAP_SYS_ADMIN, and in a pod NVIDIA_MIG_MONITOR_DEVICES=all",
    .pci_id = PJ_PCI_NVIDIA,
    .poll = poll_gpus,
    .stop = stop,
};
