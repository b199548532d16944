/* SPDX-License-Identifier: MIT */
/* Finds where a BMC gives this machine's power. It takes many requests, and can block. */
#pragma once

#include "collect/bmc/session.h"

/* Sets the query's gauge and `where`. Where there is not exactly one answer, the query's error
 * lists what could be chosen, each with its watts. */
int pj_redfish_search(struct pj_session *session);
