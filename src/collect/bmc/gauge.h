/* SPDX-License-Identifier: MIT */
/* Reads a chassis's power from the resources that were found to hold it. It can block. */
#pragma once

#include "collect/bmc/session.h"

/* The watts in one resource, or in the part of it that follows a '#' in the link. */
int pj_gauge_read_link(struct pj_session *session, const char *link, double *watts);

/* Tries each of its paths until one has watts above 0, and then the sum of its supplies. `*watts`
 * is NaN if none has a number. Returns -ENOENT if the BMC has none of them. */
int pj_gauge_read(struct pj_session *session, struct pj_gauge *gauge, double *watts);
