/* SPDX-License-Identifier: MIT */
/* Lists the sensors of the sources that the options allow. Even a label's file can block while
 * firmware is busy, so each source is searched by a worker of its own. */
#pragma once

#include "collect/energy/sensor.h"
#include "collect/machine.h"

#define PJ_MAX_SOURCES 5

/* All zeros is one with no search under way. */
struct pj_discovery {
    struct pj_source_search *searches[PJ_MAX_SOURCES];
};

/* Appends all sensors to `found`, with fresh states, in their sources' order of preference. A
 * source that has not answered within `patience_ns` is taken to have the sensors `known` to it.
 * Returns 0, or -errno after a shortage, which could hide sensors. */
int pj_discovery_run(struct pj_discovery *discovery, const struct pj_machine *machine,
                     const struct pj_sensors *known, uint64_t patience_ns,
                     struct pj_sensors *found);

/* Whether a source that did not answer in time has answered since, so that another run is due. */
bool pj_discovery_has_news(struct pj_discovery *discovery);

void pj_discovery_clear(struct pj_discovery *discovery);
