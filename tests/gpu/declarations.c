/* SPDX-License-Identifier: MIT */
/* Compiles only if our declarations of NVML agree with NVIDIA's header. */
#include "collect/accelerator/nvml_api.h"

#include <assert.h>
#include <nvml.h>
#include <stddef.h>

#define SAME_VALUE(ours, theirs) static_assert((int)(ours) == (int)(theirs), #ours)
#define SAME_SIZE(ours, theirs) static_assert(sizeof(struct ours) == sizeof(theirs), #ours)
#define SAME_FIELD(ours, our_field, theirs, their_field)                                           \
    static_assert(offsetof(struct ours, our_field) == offsetof(theirs, their_field) &&             \
                      __builtin_types_compatible_p(__typeof__((struct ours){0}.our_field),         \
                                                   __typeof__((theirs){0}.their_field)),           \
                  #ours "." #our_field)

SAME_VALUE(PJ_NVML_OK, NVML_SUCCESS);
SAME_VALUE(PJ_NVML_NOT_SUPPORTED, NVML_ERROR_NOT_SUPPORTED);
SAME_VALUE(PJ_NVML_NO_PERMISSION, NVML_ERROR_NO_PERMISSION);
SAME_VALUE(PJ_NVML_NOT_FOUND, NVML_ERROR_NOT_FOUND);
SAME_VALUE(PJ_NVML_NO_DRIVER, NVML_ERROR_DRIVER_NOT_LOADED);
SAME_VALUE(PJ_NVML_NO_FUNCTION, NVML_ERROR_FUNCTION_NOT_FOUND);

SAME_SIZE(pj_nvml_pci, nvmlPciInfo_t);
SAME_FIELD(pj_nvml_pci, domain, nvmlPciInfo_t, domain);
SAME_FIELD(pj_nvml_pci, bus, nvmlPciInfo_t, bus);
SAME_FIELD(pj_nvml_pci, device, nvmlPciInfo_t, device);

SAME_SIZE(pj_nvml_utilization, nvmlUtilization_t);
SAME_FIELD(pj_nvml_utilization, gpu, nvmlUtilization_t, gpu);

SAME_SIZE(pj_nvml_old_memory, nvmlMemory_t);
SAME_FIELD(pj_nvml_old_memory, used, nvmlMemory_t, used);

SAME_VALUE(PJ_NVML_MEMORY_VERSION, nvmlMemory_v2);
SAME_SIZE(pj_nvml_memory, nvmlMemory_v2_t);
SAME_FIELD(pj_nvml_memory, used, nvmlMemory_v2_t, used);

SAME_SIZE(pj_nvml_old_process, nvmlProcessInfo_v1_t);
SAME_FIELD(pj_nvml_old_process, pid, nvmlProcessInfo_v1_t, pid);

SAME_SIZE(pj_nvml_process, nvmlProcessInfo_v2_t);
SAME_SIZE(pj_nvml_process, nvmlProcessInfo_t);
SAME_FIELD(pj_nvml_process, pid, nvmlProcessInfo_t, pid);
SAME_FIELD(pj_nvml_process, gpu_instance, nvmlProcessInfo_t, gpuInstanceId);

SAME_SIZE(pj_nvml_sample, nvmlProcessUtilizationSample_t);
SAME_FIELD(pj_nvml_sample, pid, nvmlProcessUtilizationSample_t, pid);
SAME_FIELD(pj_nvml_sample, time_us, nvmlProcessUtilizationSample_t, timeStamp);
SAME_FIELD(pj_nvml_sample, sm, nvmlProcessUtilizationSample_t, smUtil);
SAME_FIELD(pj_nvml_sample, encoder, nvmlProcessUtilizationSample_t, encUtil);
SAME_FIELD(pj_nvml_sample, decoder, nvmlProcessUtilizationSample_t, decUtil);

SAME_SIZE(pj_nvml_attributes, nvmlDeviceAttributes_t);
SAME_FIELD(pj_nvml_attributes, n_gpu_slices, nvmlDeviceAttributes_t, gpuInstanceSliceCount);

/* With the structures proved alike, theirs take the place of ours in the prototypes. */
#define pj_nvml_pci nvmlPciInfo_st
#define pj_nvml_utilization nvmlUtilization_st
#define pj_nvml_old_memory nvmlMemory_st
#define pj_nvml_memory nvmlMemory_v2_st
#define pj_nvml_sample nvmlProcessUtilizationSample_st
#define pj_nvml_attributes nvmlDeviceAttributes_st

#define SAME_PROTOTYPE(field, symbol, parameters)                                                  \
    static_assert(__builtin_types_compatible_p(__typeof__(symbol), unsigned parameters), #symbol);
PJ_NVML_FUNCTIONS(SAME_PROTOTYPE)
