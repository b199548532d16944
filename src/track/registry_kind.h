/* SPDX-License-Identifier: MIT */
/* Where a better name than the path's can be read. */
#pragma once

/* Those up to PJ_REGISTRY_KATA are of containers that may be in a pod. */
enum pj_registry {
    PJ_REGISTRY_NONE,
    PJ_REGISTRY_OCI,  /* any container runtime's files */
    PJ_REGISTRY_POD,  /* the same, for the pod that the container is in */
    PJ_REGISTRY_KATA, /* the same, for a sandbox that holds all its pod's work */
    PJ_REGISTRY_LIBVIRT_QEMU,
    PJ_REGISTRY_LIBVIRT_LXC,
    PJ_REGISTRY_PROXMOX_VM,
    PJ_REGISTRY_PROXMOX_CT,
};
