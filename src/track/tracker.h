/* SPDX-License-Identifier: MIT */
/* Keeps the list of cgroups to count: which exist, under which labels, and whether the options
 * select them. It opens no counter, but tells a listener when to start and stop counting one. */
#pragma once

#include "base/index.h"
#include "config/selection.h"
#include "track/labeller.h"
#include "track/mount.h"
#include "track/naming.h"
#include "track/tree.h"

struct pj_tracker_listener {
    int (*start)(void *context, struct pj_tracked_cgroup *cgroup); /* returns 0 or -errno */
    void (*stop)(void *context, struct pj_tracked_cgroup *cgroup); /* maybe without a start */
    void *context;
};

struct pj_tracker {
    const struct pj_options *options;
    const struct pj_log *log;
    struct pj_tracker_listener listener;
    struct pj_root root;
    struct pj_error no_counters; /* why no counter can be opened below the root, or empty */
    size_t root_length;
    struct pj_tree *tree;
    struct pj_selection *selection;
    struct pj_naming naming;
    struct pj_labeller labeller;

    struct pj_tracked_list cgroups;
    uint64_t last_serial;
    struct pj_index pods;
    size_t n_ended, n_gone; /* in this sweep; in earlier ones */
    struct pj_index ended;  /* those removed in this sweep, by path; the first wins */
    bool refused;           /* a new cgroup was refused in this sweep: too many had ended */
    struct pj_fault churn;
};

/* Finds the root, and checks that it can be counted. The tracker must be all zeros, must not move,
 * and is to be closed in either case. */
int pj_tracker_open(struct pj_tracker *tracker, const struct pj_options *options,
                    const struct pj_log *log, struct pj_error *error);
void pj_tracker_close(struct pj_tracker *tracker);

/* Finds the cgroups that are there, and their names. Returns 0 or -ENOMEM. */
int pj_tracker_start(struct pj_tracker *tracker, struct pj_tracker_listener listener);

/* Call it when the tree's descriptor is readable, and at pj_tracker_due_ns() at the latest. */
void pj_tracker_attend(struct pj_tracker *tracker);
uint64_t pj_tracker_due_ns(const struct pj_tracker *tracker);

/* The tracked cgroup at or above this path below the root, or NULL. */
struct pj_tracked_cgroup *pj_tracker_find(struct pj_tracker *tracker, const char *below);

/* Finds the cgroup to charge for one that ran before the tree saw it: a tracked one at or above
 * it, or else a new entry that is marked as ended. NULL if its work is not counted. */
struct pj_tracked_cgroup *pj_tracker_adopt(struct pj_tracker *tracker, const char *below);

/* The steps of a sweep. First, names and labels that have arrived are applied. A cgroup waits up to
 * two sweeps for its name, and not at all if this `is_last`. */
void pj_tracker_take_names(struct pj_tracker *tracker, bool is_last);

/* Then the caller asks each cgroup for pj_tracked_labels(). Last, those that have ended are freed
 * unless they await labels, and the tree is checked. */
void pj_tracker_end_sweep(struct pj_tracker *tracker);
