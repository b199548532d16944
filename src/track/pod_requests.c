/* SPDX-License-Identifier: MIT */
#include "track/pod_requests.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "base/index.h"

#include <string.h>
#include <sys/param.h>

static int by_pod(const void *a, const void *b)
{
    const struct pj_tracked_cgroup *const *x = a, *const *y = b;

    return strcmp((*x)->pod_id, (*y)->pod_id) ?: PJ_COMPARE((*x)->serial, (*y)->serial);
}

static void divide(struct pj_tracked_cgroup **members, size_t count)
{
    size_t n_containers = 0;
    unsigned rest = members[0]->pod_millicpus;

    for (size_t i = 0; i < count; i++) {
        rest -= MIN(members[i]->own_millicpus, rest);
        n_containers += !members[i]->labels.is_pause;
    }

    size_t n_takers = n_containers ?: count;
    for (size_t i = 0; i < count; i++) {
        struct pj_labels *labels = &members[i]->labels;
        unsigned request = members[i]->own_millicpus;

        if (n_takers > 0 && (n_containers == 0 || !labels->is_pause)) {
            unsigned part = rest / (unsigned)n_takers--;

            request += part;
            rest -= part;
        }
        members[i]->shared_is_stale |= labels->request_millicpus != request;
        labels->request_millicpus = request;
    }
}

/* Without memory, the requests stay as they were until the next sweep. */
void pj_pod_requests_divide(const struct pj_tracked_list *cgroups)
{
    PJ_AUTO_FREE struct pj_tracked_cgroup **members = NULL;
    struct pj_tracked_cgroup *cgroup;
    size_t count = 0, capacity = 0;

    TAILQ_FOREACH(cgroup, cgroups, link) {
        if (!cgroup->has_pod || !cgroup->pod_id[0] || cgroup->ended || cgroup->awaits_name)
            continue;
        if (PJ_RESERVE(members, capacity, count + 1) < 0)
            return;
        members[count++] = cgroup;
    }
    if (count > 0)
        qsort(members, count, sizeof(struct pj_tracked_cgroup *), by_pod);

    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && strcmp(members[end]->pod_id, members[first]->pod_id) == 0)
            end++;
        divide(members + first, end - first);
    }
}
