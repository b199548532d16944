/* SPDX-License-Identifier: MIT */
#include "collect/accelerator/nvml_library.h"

#include "base/array.h"
#include "base/text.h"

#include <dlfcn.h>

#define LIBRARY "libnvidia-ml.so.1"

/* Each list has had three versions. The last two should have the same entries, but drivers 535.43
 * to 535.86 made those of the third longer. */
static void find_lists(struct pj_nvml *nvml)
{
    static const char *const kinds[PJ_N_NVML_LISTS] = {"Compute", "Graphics", "MPSCompute"};
    static const char *const versions[] = {"_v2", "_v3", ""};

    for (size_t kind = 0; kind < PJ_N_NVML_LISTS; kind++) {
        void *found = NULL;
        char symbol[64];

        for (size_t i = 0; !found && i < PJ_LENGTH(versions); i++) {
            pj_format(symbol, sizeof symbol, "nvmlDeviceGet%sRunningProcesses%s", kinds[kind],
                      versions[i]);
            found = dlsym(nvml->library, symbol);
            nvml->lists[kind].is_old = !*versions[i];
        }
        *(void **)&nvml->lists[kind].get = found;
    }
}

void pj_nvml_unload(struct pj_nvml *nvml)
{
    if (!nvml->library)
        return;
    if (nvml->shutdown)
        nvml->shutdown();
    dlclose(nvml->library);
    nvml->library = NULL;
}

int pj_nvml_load(struct pj_nvml *nvml, struct pj_error *error)
{
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return PJ_FAIL(error, -ENOENT,
                       "cannot load " LIBRARY ". Install NVIDIA's driver; in a pod, use "
                       "contrib/kubernetes/accelerators.yaml");

#define FIND(field, symbol, parameters) *(void **)&nvml->field = dlsym(library, #symbol);
    PJ_NVML_FUNCTIONS(FIND)
#undef FIND

    unsigned result =
        nvml->init && nvml->count && nvml->handle ? nvml->init() : PJ_NVML_NO_FUNCTION;
    if (result != PJ_NVML_OK) {
        dlclose(library);
        return PJ_FAIL(error, -EIO, "NVML does not start (error %u): %s. See `nvidia-smi`", result,
                       result == PJ_NVML_NO_DRIVER ? "the driver is not loaded"
                                                   : "the driver and its library may not match");
    }
    nvml->library = library;
    find_lists(nvml);
    return 0;
}
