/* SPDX-License-Identifier: MIT */
#include "inspect/topics.h"

#define GPU_VENDORS PJ_PCI_NVIDIA "," PJ_PCI_AMD "," PJ_PCI_INTEL

void pj_tell_accelerators(const struct pj_monitor *monitor, const struct pj_reporter *reporter)
{
    const struct pj_accelerators *all = &monitor->accelerators;

    if (!monitor->machine.options->accelerators) {
        size_t count = reporter->is_check
                           ? pj_accelerators_count_on_bus(monitor->machine.sysfs, GPU_VENDORS)
                           : 0;

        if (count > 0) {
            pj_say(reporter, "gpus", PJ_ADVICE,
                   "this host has %zu GPU%s, whose energy is not measured. Set Accelerators true",
                   count, count == 1 ? "" : "s");
            pj_say(reporter, PJ_CONFIG_TOPIC, PJ_DETAIL, "# Accelerators true");
        }
        return;
    }

    for (size_t i = 0; i < all->n_devices; i++) {
        const struct pj_gpu_device *device = &all->devices[i];
        const char *how =
            device->reads_power ? "its power is integrated" : "it has an energy counter";
        bool has_problem = device->trouble && device->trouble != pj_gpu_asleep;

        if (!device->fault.standing)
            pj_say(reporter, "gpus", has_problem ? PJ_PROBLEM : PJ_NEWS,
                   "accelerator %zu is %s at %s, through %s: %s", i, device->name, device->address,
                   device->vendor->name, device->trouble ?: how);
    }
    if (all->n_devices == 0)
        pj_say(reporter, "gpus", PJ_ADVICE,
               "no GPU is found so far. NVIDIA's need libnvidia-ml.so.1 and its driver; AMD's and "
               "Intel's need hwmon. An integrated one is in its package's energy");
}
