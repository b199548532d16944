/* SPDX-License-Identifier: MIT */
/* The file of --hosts: a map whose rows also give settings to the hosts that they match. */
#pragma once

#include "bill/map.h"
#include "bill/settings.h"

/* Reads the file as pj_map_read() does, and checks each setting in it. Its cells are then written
 * as a flag would be. Returns 0, or -errno with a text. */
int pj_hosts_read(struct pj_map *hosts, struct pj_bill_keys *keys, struct pj_error *error);

/* Whether any row has this setting. */
bool pj_hosts_have(const struct pj_map *hosts, size_t setting);

/* Replaces those of the settings that the file has for this host. Returns 0, or -EINVAL with a text
 * if it is not clear which unit a rate is in. */
int pj_hosts_find(struct pj_map *hosts, const char *host, struct pj_settings *settings,
                  struct pj_error *error);
