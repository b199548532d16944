/* SPDX-License-Identifier: MIT */
/* Finds a workload, a pod or a namespace by name, in a recording or on this host. */
#pragma once

#include "accounting/accounting.h"
#include "cli/command.h"

/* A command that searches begins with these flags. */
enum {
    PJ_FROM_FLAG,
    PJ_SWEEP_FLAG,
    PJ_AT_FLAG,
    PJ_INTERVAL_FLAG,
};

struct pj_search_visitor {
    /* Is called for each sweep that is wanted and has the subject. `sweep` is its number in the
     * recording, or 0 for one that was taken now. */
    void (*visit)(void *context, const struct pj_accounting *accounting,
                  const struct pj_subject *subject, int sweep);
    void *context;
    double interval_s;  /* for which this host is watched, unless a flag gives another */
    double max_sweep_s; /* that time is cut into sweeps of about this length; 0 for one sweep */
};

/* Searches for the call's operand. Returns 0 if it was found. Otherwise it prints what is wrong,
 * and returns the exit status. */
int pj_search(const struct pj_call *call, struct pj_search_visitor visitor);
