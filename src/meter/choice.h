/* Which source each domain is read from. */
#pragma once

#include "meter/sensor.h"

/* A domain keeps the source it was first given. All zeros: nothing is chosen yet. */
struct pj_choice {
    const struct pj_source *of_domain[PJ_N_DOMAINS];
    struct pj_error obstacles[PJ_N_DOMAINS]; /* why a sensor could not be read, or empty */
};

/* Finds the sensors of the chosen sources, and chooses for the domains that have none: the first
 * of `sources`, a list that ends in NULL, whose sensors can be read and are counting.
 * Returns 0 or -errno; `sensors` is to be cleared in either case. */
int pj_choice_find_sensors(struct pj_choice *choice, const struct pj_site *site,
                           const struct pj_source *const *sources, struct pj_sensors *sensors);

/* Puts a failed read into words, with its remedy. */
void pj_sensor_explain(const struct pj_sensor *sensor, int err, struct pj_error *error);
