/* SPDX-License-Identifier: MIT */
/* Finds AMD's and Intel's discrete GPUs among hwmon's devices. It can block. */
#pragma once

#include "schema/snapshot.h"

#include <limits.h>

struct pj_drm_card {
    char driver[16], address[PJ_ADDRESS_SIZE], dir[PATH_MAX];
    const char *meter; /* the file in `dir` with its energy or power, or NULL */

    /* Of a second die that this meter covers too; else empty. */
    char twin_address[PJ_ADDRESS_SIZE], twin_dir[PATH_MAX];
};

/* In the order of their addresses. Returns their number, or -errno with `cards` unchanged. */
int pj_drm_cards_list(const char *sysfs, struct pj_drm_card cards[PJ_MAX_DEVICES]);
