/* SPDX-License-Identifier: MIT */
#include "accounting/curve.h"

#include "base/array.h"

#include <math.h>

/* Benjamin Davy of Teads measured these on EC2's metal types. The first work costs the most,
 * because it wakes the package and raises the clock, and the last goes to cores' second threads. */
static const struct point {
    double load, share_of_tdp;
} points[] = {{0, 0.12}, {0.1, 0.32}, {0.5, 0.75}, {1, 1.02}};

#define LIGHT_LOAD 0.1

/* The floor as a share of the power at a light load. docs/reference/accuracy.md has the machines.
 * MACHINE_FLOOR is low in their range, since they are old, and newer servers waste less at rest. */
#define PACKAGE_FLOOR (1.0 / 3)
#define DRAM_FLOOR 0.6
#define MACHINE_FLOOR 0.7

/* Straight lines between the points. */
double pj_curve_at(double load)
{
    for (size_t i = 1; i < PJ_LENGTH(points); i++) {
        const struct point *from = &points[i - 1], *to = &points[i];
        double along = (load - from->load) / (to->load - from->load);

        if (load <= to->load)
            return from->share_of_tdp + along * (to->share_of_tdp - from->share_of_tdp);
    }
    return points[PJ_LENGTH(points) - 1].share_of_tdp;
}

/* A sensor that shows no power has stalled. */
void pj_lowest_note(struct pj_lowest *lowest, double watts, double load)
{
    if (!(watts > 0))
        return;
    if (lowest->watts == 0)
        *lowest = (struct pj_lowest){.watts = watts, .load = load};
    lowest->watts = fmin(lowest->watts, watts);
    lowest->load = fmin(lowest->load, load);
}

static double floor_share_of(enum pj_domain_id domain)
{
    if (domain == PJ_REST)
        return MACHINE_FLOOR;
    if (pj_domains[domain].shared_by == PJ_BY_MEMORY_TRAFFIC)
        return DRAM_FLOOR;
    return PACKAGE_FLOOR;
}

/* At a light load, a share f of the power is the floor, and 1 - f is work. If the host has never
 * been that quiet, its work was g times as much by the curve, and so
 *
 *     floor = lowest power * f / (f + (1 - f) * g)
 *
 * A load that is lighter still counts as light. The curve has no measurement there, and on some
 * machines the first busy CPU costs more than the floor. */
double pj_curve_floor_w(struct pj_lowest lowest, enum pj_domain_id domain)
{
    double light_work = pj_curve_at(LIGHT_LOAD) - pj_curve_at(0);
    double least_work = pj_curve_at(fmax(lowest.load, LIGHT_LOAD)) - pj_curve_at(0);
    double f = floor_share_of(domain), g = least_work / light_work;

    return lowest.watts * f / (f + (1 - f) * g);
}
