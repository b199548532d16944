/* SPDX-License-Identifier: MIT */
/* The collector of GPUs. Each vendor's are polled by a worker, at each sweep and about once a
 * second between, since short processes must be traced while they live. */
#pragma once

#include "collect/accelerator/device.h"
#include "collect/collector.h"
#include "collect/machine.h"
#include "track/tracker.h"

#define PJ_N_VENDORS 2

struct pj_accelerators {
    const struct pj_machine *machine;
    struct pj_tracker *tracker;
    const pid_t *target; /* `stat`'s process, if there is no tracker */

    struct pj_poller {
        const struct pj_vendor *vendor;
        struct pj_gpu_job *job;
        bool is_asked, has_devices;
        bool is_expected; /* the PCI bus has one of its GPUs */
        uint64_t due_ns;
        unsigned sweeps_behind; /* after a slow poll: how many more sweeps do not wait for it */
        struct pj_fault obstacle, hang;
    } pollers[PJ_N_VENDORS];

    struct pj_gpu_device devices[PJ_MAX_DEVICES]; /* a device never changes its place */
    size_t n_devices;
    uint64_t samples_dropped;
};

/* Its `fill` must come after that of the cgroups. */
extern const struct pj_collector_ops pj_accelerators_ops;

/* Give a `tracker` or a `target`. `all` must be all zeros, and is to be closed in either
 * case. Returns 0 or -ENOMEM. */
int pj_accelerators_open(struct pj_accelerators *all, const struct pj_machine *machine,
                         struct pj_tracker *tracker, const pid_t *target);

/* How many GPUs the PCI bus has of these vendors, such as "0x10de,0x1002", except Intel's
 * integrated ones. It loads no library. */
size_t pj_accelerators_count_on_bus(const char *sysfs, const char *pci_ids);
