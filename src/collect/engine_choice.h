/* SPDX-License-Identifier: MIT */
/* Chooses the engine that counts cgroups, and with it the events. Unless the options name one, it
 * is groups where those are safe, else BPF, and else CpuStat. */
#pragma once

#include "collect/cgroups.h"
#include "collect/counters.h"

/* Plans the events, or none where no counter can be opened. `counters` is to be closed in either
 * case. */
int pj_choose_events(struct pj_cgroups *cgroups, struct pj_counters *counters,
                     struct pj_error *error);

/* Then makes the engine. If that turns out to be CpuStat, the events are dropped. */
int pj_choose_engine(struct pj_cgroups *cgroups, struct pj_counters *counters,
                     struct pj_error *error);
