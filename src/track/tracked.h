/* SPDX-License-Identifier: MIT */
/* A counted cgroup, from when the tree chooses it until it has ended and awaits no labels. */
#pragma once

#include "config/selection.h"
#include "track/namer.h"

/* Whether a cgroup's pod is sandboxed: see pods.h. */
enum pj_verdict {
    PJ_NOT_SANDBOXED, /* also for what is in no pod */
    PJ_UNDECIDED,
    PJ_SUSPECTED, /* its cgroups get no series until this is decided */
    PJ_SANDBOXED,
};

struct pj_tracked_cgroup {
    TAILQ_ENTRY(pj_tracked_cgroup) link;
    uint64_t serial;      /* rises along the tracker's list */
    bool ended, excluded; /* removed, or no longer chosen; not selected by the options */
    bool is_gone; /* it ended in an earlier sweep, and is kept only while it awaits labels */
    bool named;   /* its labels are settled, so it has its series */

    /* The collector sets these. */
    void *counting;     /* one allocation, which is freed with the cgroup */
    bool ran, ever_ran; /* in this sweep; in any */

    struct pj_labels *shared; /* the labels as snapshots get them */
    bool shared_is_stale;
    struct pj_labels labels;
    struct pj_namer *namer;
    struct pj_name_request *request; /* until its name is found */
    bool awaits_name;                /* it gets no series yet, not even under its path */
    int held_sweeps;                 /* how many sweeps it has awaited its name */
    struct pj_pod *pod;              /* its Kubernetes pod, or NULL */
    enum pj_verdict verdict;

    /* The labeller's. */
    char pod_id[PJ_ID_SIZE];
    uint64_t born_ns;
    bool has_pod, has_namespace;           /* its labels have what the API server says of each */
    unsigned own_millicpus, pod_millicpus; /* the requests that the API server gives */
    bool is_labelled;                      /* every source has answered */

    /* The engine does not count an outer cgroup. It gets the time that those inside it leave. */
    bool is_outer;
    struct pj_tracked_cgroup *outer; /* the nearest above it, or NULL */
    bool is_new;                     /* it was found just after it was made, in this sweep */

    uint64_t inode;    /* 0 if it had gone before it was seen */
    bool sealed;       /* its descendants are never counted separately */
    const char *below; /* the part of `path` after the root's */
    char path[];
};

TAILQ_HEAD(pj_tracked_list, pj_tracked_cgroup);

/* Reads the labels' owner and creator from the file system, unless an owner is known. */
void pj_tracked_find_owners(struct pj_tracked_cgroup *cgroup);

bool pj_tracked_is_selected(const struct pj_tracked_cgroup *cgroup, struct pj_selection *selection);

/* The labels for this sweep's snapshot. Asking for them may make the cgroup `named`. */
struct pj_labels *pj_tracked_labels(struct pj_tracked_cgroup *cgroup, bool is_counted);
