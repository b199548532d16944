/* SPDX-License-Identifier: MIT */
/* What the headings of a file of rates say about its columns. For units, see unit.h. */
#pragma once

#include <stdbool.h>

#define PJ_ZONE_SIZE 40

bool pj_heading_names_rate(const char *heading, bool is_price);

enum pj_ends {
    PJ_STARTS,
    PJ_ENDS,
    PJ_STARTS_OR_ENDS,
};

/* Whether a column of times has the end of each interval, as "Hour Ending" does. Only a short list
 * of exact headings says so; any other that speaks of an end could mean either. */
enum pj_ends pj_heading_ends(const char *heading);

/* Of several columns of times, that with the highest rank has the starts. A time of publication
 * ranks lowest. */
int pj_heading_rank_as_start(const char *heading);

/* The zone that it names, as TZ would have it, or "". Returns false for one that is not plain, such
 * as "CET" or "EST", which some write all year round, and others only in winter. */
bool pj_heading_zone(const char *heading, char zone[PJ_ZONE_SIZE]);

/* Whether a column has each row's zone. */
bool pj_heading_is_of_zones(const char *heading);
