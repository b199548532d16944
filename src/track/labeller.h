/* SPDX-License-Identifier: MIT */
/* Gives tracked cgroups what the API server knows of their pods, and says which labels each one is
 * still waiting for. Only pj_labeller_wait() waits for the server. */
#pragma once

#include "track/kubernetes/feed.h"
#include "track/tracked.h"

struct pj_labeller {
    const struct pj_options *options;
    const struct pj_log *log;
    struct pj_api_server server;
    struct pj_feed *pods, *namespaces; /* each NULL unless it is needed and can be had */
    uint64_t n_changes;                /* of the feeds, that the cgroups have been given */
    struct pj_fault fault, no_pods;
};

/* A server that cannot be found is logged, and costs only labels. Returns 0 or -ENOMEM. */
int pj_labeller_open(struct pj_labeller *labeller, const struct pj_options *options,
                     const struct pj_log *log);
void pj_labeller_close(struct pj_labeller *labeller);

/* For a command: waits a few seconds at most, until the server has listed or has failed. */
void pj_labeller_wait(struct pj_labeller *labeller);

/* Adds to a request that the runtime's files have not answered. */
void pj_labeller_name(struct pj_labeller *labeller, struct pj_tracked_cgroup *cgroup);

/* Before a snapshot: labels that have arrived. If this `is_last`, none are awaited any longer. */
void pj_labeller_take_new(struct pj_labeller *labeller, const struct pj_tracked_list *cgroups,
                          bool is_last);

/* After it: labels that have changed, so that they move no joule from before the change. */
void pj_labeller_take_changes(struct pj_labeller *labeller, const struct pj_tracked_list *cgroups);
