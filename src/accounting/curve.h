/* SPDX-License-Identifier: MIT */
/* How a server's power typically rises with its load. It is used only where nothing better is
 * known: to estimate energy without a sensor, and to assume a floor on a host that never rests. */
#pragma once

#include "schema/domain.h"

/* A processor's power as a share of its TDP. `load` is the share of its threads that are busy. */
double pj_curve_at(double load);

/* The least that a domain has drawn, and the least load that it has had. They need not be of one
 * sweep. All zeros has seen nothing. */
struct pj_lowest {
    double watts, load;
    bool is_from_one; /* there has been only one reading */
    bool has_dropped; /* the latest reading was far lower, and is not yet believed */
};

void pj_lowest_note(struct pj_lowest *lowest, double watts, double load);

/* The floor to assume for a package, DRAM or a whole machine (PJ_REST). */
double pj_curve_floor_w(struct pj_lowest lowest, enum pj_domain_id domain);
