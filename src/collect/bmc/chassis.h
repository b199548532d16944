/* SPDX-License-Identifier: MIT */
/* Reads Redfish's resources: which chassis is this machine. Pure. */
#pragma once

#include "base/json.h"

#include <stdbool.h>

/* The link under `key`, or the resource's own link if `key` is NULL. NULL if there is no link. */
const char *pj_redfish_link(const json_t *resource, const char *key);

/* How likely a chassis is to be one machine, and all of it. Only the likeliest may be used. */
enum pj_chassis_rank {
    PJ_CHASSIS_NOT_A_MACHINE, /* a part of one, or what holds several */
    PJ_CHASSIS_MISNAMED,      /* the shelf or the main board of one system */
    PJ_CHASSIS_OTHER,
    PJ_CHASSIS_SERVER,
    PJ_CHASSIS_BLADE,
};

enum pj_chassis_rank pj_chassis_rank(const json_t *chassis);

/* Whether it links to a resource that is meant to hold its whole power. */
bool pj_chassis_has_meter(const json_t *chassis);

/* Whether it is one server, and names no other chassis that holds or feeds it. */
bool pj_chassis_stands_alone(const json_t *chassis);

/* Whether either says that `inner` lies in `outer`. */
bool pj_chassis_contains(const json_t *outer, const json_t *inner);
