/* SPDX-License-Identifier: MIT */
/* Finds the names of tracked cgroups: asks the namers, and applies their answers. */
#pragma once

#include "track/labeller.h"

struct pj_naming {
    struct pj_namer root_namer, user_namer; /* apart, so that a user's files cannot block root's */
    struct pj_labeller *labeller;           /* it names what the runtimes' files do not */
    const struct pj_log *log;
};

/* Returns 0 or -ENOMEM. It must be all zeros, must not move, and is to be closed in either case. */
int pj_naming_open(struct pj_naming *naming, const struct pj_options *options,
                   struct pj_labeller *labeller, const struct pj_log *log);
void pj_naming_close(struct pj_naming *naming);

/* Gives the cgroup a `request`, and makes it await its name. Returns 0 or -ENOMEM. */
int pj_naming_ask(struct pj_naming *naming, struct pj_tracked_cgroup *cgroup,
                  const struct pj_workload *workload);

/* Retries look-ups, without waiting. Call it at pj_naming_due_ns() at the latest. */
void pj_naming_attend(struct pj_naming *naming);
uint64_t pj_naming_due_ns(const struct pj_naming *naming);

/* Waits up to `patience_ns` for answers, and calls `changed` for each cgroup that it names. One
 * that is still unnamed after `max_held_sweeps` (if negative, never) is named after its path. */
void pj_naming_take(struct pj_naming *naming, const struct pj_tracked_list *cgroups,
                    uint64_t patience_ns, int max_held_sweeps,
                    void (*changed)(void *context, struct pj_tracked_cgroup *cgroup),
                    void *context);
