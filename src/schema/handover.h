/* SPDX-License-Identifier: MIT */
/* What a host hands over to a virtual machine: its joules so far, and the time that they cover. It
 * is one small file, so that all of it is of one sweep. docs/reference/vms.md has the format. */
#pragma once

#include "schema/domain.h"

#include <limits.h>
#include <stdint.h>

#define PJ_HANDOVER_FILE "perfjoule"
#define PJ_HANDOVER_SIZE 1024

/* The domains before this one are handed over. A guest's accelerators are its own to measure. */
#define PJ_N_HANDED_OVER PJ_ACCELERATOR

struct pj_handover {
    char host[NAME_MAX + 1];
    uint64_t time_ns;    /* of the host's latest sweep, since the Unix epoch */
    uint64_t covered_ns; /* the length of all its sweeps together */
    bool has_idle;       /* the joules include the machine's share of the idle floor */

    /* Whether the host has each domain, and knew its joules in the latest sweep. */
    bool has[PJ_N_HANDED_OVER], knows[PJ_N_HANDED_OVER];
    uint64_t energy_uj[PJ_N_HANDED_OVER];
};

void pj_handover_format(const struct pj_handover *handover, char text[PJ_HANDOVER_SIZE]);

/* Returns 0, -EINVAL, or -EPROTONOSUPPORT for a newer version. */
int pj_handover_parse(const char *text, struct pj_handover *out);

/* Adds the time and the joules of a later one, and takes over the rest. */
void pj_handover_add(struct pj_handover *sum, const struct pj_handover *later);
