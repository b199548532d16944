/* SPDX-License-Identifier: MIT */
/* A stand-in for NVIDIA's library. It plays the JSON file that NVML_SCENE names, which
 * harness/gpus.py writes. With OLD_DRIVER it has only what drivers had before Volta. */
#define NVML_NO_UNVERSIONED_FUNC_DEFS

#include <jansson.h>
#include <nvml.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define MAX_GPUS 16
#define MAX_PARTS 7
#define TOTAL_BYTES (80ULL << 30)
#define RESERVED_BYTES (600ULL << 20)

/* A handle is stale once its GPU has been reset. Part 0 is the whole GPU. */
static struct nvmlDevice_st {
    unsigned index, part;
    double n_resets;
} handles[MAX_GPUS][1 + MAX_PARTS];

static json_t *scene;
static bool is_started;

static double number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static bool is_set(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

static void look(void)
{
    static struct timespec loaded;
    const char *path = getenv("NVML_SCENE");
    struct stat file;

    do {
        if (stat(path, &file) == 0 && (!scene || memcmp(&file.st_mtim, &loaded, sizeof loaded))) {
            json_decref(scene);
            scene = json_load_file(path, 0, NULL);
            loaded = file.st_mtim;
        }
    } while (is_set(scene, "hangs") && usleep(20000) == 0);
}

static const json_t *gpu_at(unsigned index)
{
    return json_array_get(json_object_get(scene, "gpus"), index);
}

static nvmlReturn_t find(nvmlDevice_t device, const json_t **gpu)
{
    *gpu = gpu_at(device->index);
    if (!is_started)
        return NVML_ERROR_UNINITIALIZED;
    return !*gpu || is_set(*gpu, "is_lost") || number(*gpu, "n_resets") != device->n_resets
               ? NVML_ERROR_GPU_IS_LOST
               : NVML_SUCCESS;
}

#define FIND(gpu, device)                                                                          \
    const json_t *gpu;                                                                             \
    if (find(device, &gpu) != NVML_SUCCESS)                                                        \
    return find(device, &gpu)

static size_t count_parts(const json_t *gpu)
{
    return json_array_size(json_object_get(gpu, "slices"));
}

nvmlReturn_t nvmlInit_v2(void)
{
    look();
    is_started = is_set(scene, "has_driver");
    return is_started ? NVML_SUCCESS : NVML_ERROR_DRIVER_NOT_LOADED;
}

nvmlReturn_t nvmlShutdown(void)
{
    is_started = false;
    return NVML_SUCCESS;
}

__attribute__((destructor)) static void unload(void)
{
    if (!is_started)
        json_decref(scene);
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = (unsigned)json_array_size(json_object_get(scene, "gpus"));
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device)
{
    const json_t *gpu;

    *device = &handles[index][0];
    **device = (struct nvmlDevice_st){index, 0, number(gpu_at(index), "n_resets")};
    return find(*device, &gpu);
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned length)
{
    FIND(gpu, device);
    snprintf(name, length, "%s", json_string_value(json_object_get(gpu, "name")));
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci)
{
    FIND(gpu, device);
    *pci = (nvmlPciInfo_t){.bus = (unsigned)number(gpu, "bus")};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned *power)
{
    look();
    FIND(gpu, device);
    *power = (unsigned)(1000 * number(gpu, "watts"));
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *utilization)
{
    FIND(gpu, device);
    *utilization = (nvmlUtilization_t){.gpu = (unsigned)number(gpu, "busy"), .memory = 3};
    return count_parts(gpu) > 0 ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory)
{
    FIND(gpu, device);
    *memory = (nvmlMemory_t){.total = TOTAL_BYTES,
                             .used = RESERVED_BYTES + (uint64_t)number(gpu, "memory")};
    memory->free = memory->total - memory->used;
    return NVML_SUCCESS;
}

#define FOR_EACH_PROCESS(process, gpu, list)                                                       \
    for (size_t i = 0; ((process) = json_array_get(json_object_get(gpu, list), i)); i++)

#define LIST(function, type, list, ...)                                                            \
    nvmlReturn_t function(nvmlDevice_t device, unsigned *count, type *infos)                       \
    {                                                                                              \
        const json_t *process;                                                                     \
        unsigned room = *count;                                                                    \
                                                                                                   \
        FIND(gpu, device);                                                                         \
        *count = (unsigned)json_array_size(json_object_get(gpu, list));                            \
        if (is_set(gpu, "hides_users"))                                                            \
            return NVML_ERROR_NO_PERMISSION;                                                       \
        if (*count > room)                                                                         \
            return NVML_ERROR_INSUFFICIENT_SIZE;                                                   \
        FOR_EACH_PROCESS(process, gpu, list)                                                       \
            infos[i] = (type){(unsigned)number(process, "pid"), 1 << 30, __VA_ARGS__};             \
        return NVML_SUCCESS;                                                                       \
    }

LIST(nvmlDeviceGetComputeRunningProcesses, nvmlProcessInfo_v1_t, "compute", )
LIST(nvmlDeviceGetGraphicsRunningProcesses, nvmlProcessInfo_v1_t, "graphics", )

#ifndef OLD_DRIVER
#define INSTANCE (count_parts(gpu) > 0 ? (unsigned)number(process, "part") + 1 : ~0U), 0

LIST(nvmlDeviceGetComputeRunningProcesses_v2, nvmlProcessInfo_v2_t, "compute", INSTANCE)
LIST(nvmlDeviceGetGraphicsRunningProcesses_v2, nvmlProcessInfo_v2_t, "graphics", INSTANCE)
LIST(nvmlDeviceGetMPSComputeRunningProcesses_v2, nvmlProcessInfo_v2_t, "mps", INSTANCE)

/* The entries of drivers 535.43 to 535.86, as nvitop declares them. The header has the usual ones.
 */
struct longer_process {
    unsigned pid;
    unsigned long long memory;
    unsigned gpu_instance, compute_instance;
    unsigned long long protected_memory;
};

nvmlReturn_t
list_longer(nvmlDevice_t, unsigned *,
            struct longer_process *) __asm__("nvmlDeviceGetComputeRunningProcesses_v3");
LIST(list_longer, struct longer_process, "compute", INSTANCE, 0)

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory)
{
    FIND(gpu, device);
    if (memory->version != nvmlMemory_v2)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    memory->total = TOTAL_BYTES;
    memory->reserved = RESERVED_BYTES;
    memory->used = (uint64_t)number(gpu, "memory");
    memory->free = memory->total - memory->reserved - memory->used;
    return NVML_SUCCESS;
}

static double seconds(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t device, unsigned long long *energy)
{
    look();
    FIND(gpu, device);
    if (number(gpu, "delay") > 0)
        usleep((unsigned)(1e6 * number(gpu, "delay") * (0.6 + 0.8 * drand48())));

    double watts = number(gpu, "watts") + number(gpu, "module_watts");
    *energy = is_set(gpu, "reads_zero")
                  ? 0
                  : (uint64_t)(1000 * (number(gpu, "joules") +
                                       watts * (seconds(CLOCK_MONOTONIC) - number(gpu, "since"))));
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t device,
                                             nvmlProcessUtilizationSample_t *samples,
                                             unsigned *count, unsigned long long since_us)
{
    unsigned long long now_us = (uint64_t)(seconds(CLOCK_REALTIME) * 1e6);
    const json_t *process;
    unsigned room = *count;

    FIND(gpu, device);
    if (count_parts(gpu) > 0)
        return NVML_ERROR_NOT_SUPPORTED;

    *count = 0;
    FOR_EACH_PROCESS(process, gpu, json_object_get(gpu, "sampled") ? "sampled" : "compute") {
        if (!is_set(gpu, "has_no_samples") && number(process, "sm") > 0 && now_us > since_us &&
            (*count)++ < room)
            samples[*count - 1] = (nvmlProcessUtilizationSample_t){
                .pid = (unsigned)number(process, "pid"),
                .timeStamp = now_us,
                .smUtil = (unsigned)number(process, "sm"),
                .memUtil = 50,
            };
    }

    /* As nvtop's users have reported: success, with more entries counted than were filled in. */
    if (is_set(gpu, "overcounts"))
        *count = 100;
    if (*count == 0)
        return NVML_ERROR_NOT_FOUND;
    return *count > room ? NVML_ERROR_INSUFFICIENT_SIZE : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned *current, unsigned *pending)
{
    FIND(gpu, device);
    *current = *pending = count_parts(gpu) > 0 ? NVML_DEVICE_MIG_ENABLE : NVML_DEVICE_MIG_DISABLE;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t device, unsigned *count)
{
    FIND(gpu, device);
    *count = MAX_PARTS;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t device, unsigned index,
                                                 nvmlDevice_t *part)
{
    FIND(gpu, device);
    if (index >= count_parts(gpu))
        return NVML_ERROR_NOT_FOUND;
    *part = &handles[device->index][index + 1];
    **part = (struct nvmlDevice_st){device->index, index + 1, device->n_resets};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetGpuInstanceId(nvmlDevice_t device, unsigned *id)
{
    *id = device->part;
    return device->part > 0 ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetAttributes_v2(nvmlDevice_t device, nvmlDeviceAttributes_t *attributes)
{
    FIND(gpu, device);

    const json_t *size = json_array_get(json_object_get(gpu, "slices"), device->part - 1);
    *attributes =
        (nvmlDeviceAttributes_t){.gpuInstanceSliceCount = (unsigned)json_integer_value(size)};
    return size ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}
#endif
