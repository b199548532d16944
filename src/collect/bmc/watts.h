/* SPDX-License-Identifier: MIT */
/* Takes the watts out of Redfish's resources, wherever a vendor has put them. Pure. */
#pragma once

#include "base/json.h"

#include <stdbool.h>

/* What lies at a path such as "PowerControl/0/PowerConsumedWatts", or NULL. */
const json_t *pj_redfish_at(const json_t *resource, const char *path);

/* The whole chassis's watts in an EnvironmentMetrics or a Power resource, or a sensor's own, or a
 * bare number. NaN if there are none. */
double pj_redfish_watts(const json_t *resource);

/* What a power supply takes in, by its own resource or its metrics. NaN if that is unknown. */
double pj_supply_watts(const json_t *supply, const json_t *metrics);

/* Whether it says that it feeds several chassis or systems. */
bool pj_supply_is_shared(const json_t *supply);

/* Whether a sensor's id suggests that it measures power. */
bool pj_sensor_may_be_power(const char *id);

/* Whether it is known to measure all of its chassis. */
bool pj_sensor_is_whole(const char *id, const json_t *sensor);
