/* SPDX-License-Identifier: MIT */
/* The flags by which `top` and `replay` choose what their tables show. */
#pragma once

#include "cli/command.h"
#include "output/table.h"

enum {
    PJ_SORT_FLAG,
    PJ_GROUP_FLAG,
    PJ_FILTER_FLAG,
    PJ_N_VIEW_FLAGS
};

#define PJ_VIEW_FLAGS                                                                              \
    {"sort", "COLUMN",                                                                             \
     "cpus, ipc, misses, memory, watts, idle, rest, restidle, gpu, gpuidle, ghz, mpki, "           \
     "branch, frontend, backend, speculation, retiring, waiting, caused or name"},                 \
        {"group", "BY", "workload, pod or namespace; or a --group-by's name, or a key"},           \
    {                                                                                              \
        "filter", "TEXT", "only names that hold this"                                              \
    }

/* `view` must be all zeros. A --group that is a key adds a grouping to the call's options. Each of
 * these two prints what is wrong, and then returns false. */
bool pj_view_read(struct pj_call *call, struct pj_view *view);

/* Finds --group, once the groupings are known. */
bool pj_view_choose(const struct pj_call *call, const struct pj_groupings *groupings,
                    struct pj_view *view);

/* Prints the table on standard output, as text or as JSON. */
void pj_view_print(const struct pj_call *call, const struct pj_view *view,
                   const struct pj_table *table);
