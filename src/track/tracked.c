/* SPDX-License-Identifier: MIT */
#include "track/tracked.h"

#include "track/procs.h"

#include <string.h>

/* A gVisor or Kata pod is reported as one workload, whichever of its cgroups does the work. */
static struct pj_labels as_whole_pod(struct pj_labels labels)
{
    labels.kind = PJ_KIND_KUBERNETES;
    labels.of[PJ_LABEL_NAME] = NULL;
    labels.is_pause = false;
    return labels;
}

static struct pj_labels labels_in_force(const struct pj_tracked_cgroup *cgroup)
{
    bool is_sandboxed = cgroup->labels.is_sandboxed || cgroup->verdict == PJ_SANDBOXED;

    return is_sandboxed && pj_labels_in_kubernetes(&cgroup->labels) ? as_whole_pod(cgroup->labels)
                                                                    : cgroup->labels;
}

bool pj_tracked_is_selected(const struct pj_tracked_cgroup *cgroup, struct pj_selection *selection)
{
    struct pj_labels own = labels_in_force(cgroup), whole = as_whole_pod(own);

    /* A pause container may prove to hold a sandbox, which only shows if it is counted. */
    return pj_selection_admits(selection, &own) ||
           (own.is_pause && pj_labels_in_kubernetes(&own) && cgroup->verdict != PJ_NOT_SANDBOXED &&
            pj_selection_admits(selection, &whole));
}

void pj_tracked_find_owners(struct pj_tracked_cgroup *cgroup)
{
    size_t root_length = (size_t)(cgroup->below - cgroup->path);
    size_t parent_length = (size_t)(strrchr(cgroup->path, '/') - cgroup->path);

    if (cgroup->labels.owner != 0)
        return;
    cgroup->labels.owner = pj_cgroup_owner(cgroup->path, root_length, strlen(cgroup->path));
    if (cgroup->labels.owner != 0) {
        cgroup->labels.creator = pj_cgroup_owner(cgroup->path, root_length, parent_length);
        cgroup->shared_is_stale = true;
    }
}

struct pj_labels *pj_tracked_labels(struct pj_tracked_cgroup *cgroup, bool is_counted)
{
    /* One that never ran and is not counted, such as a parent before its child, gets no series. */
    bool can_be_named = !cgroup->named && !cgroup->awaits_name &&
                        (cgroup->verdict != PJ_SUSPECTED || cgroup->ended) &&
                        (cgroup->ever_ran || is_counted);

    /* A directory is often chowned just after it is made. */
    if (can_be_named)
        pj_tracked_find_owners(cgroup);

    if (cgroup->shared_is_stale) {
        struct pj_labels labels = labels_in_force(cgroup), *shared = pj_labels_share(&labels);
        if (!shared)
            return cgroup->shared;

        pj_labels_unref(cgroup->shared);
        cgroup->shared = shared;
        cgroup->shared_is_stale = false;
    }
    cgroup->named |= can_be_named;
    return cgroup->shared;
}
