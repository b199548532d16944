/* SPDX-License-Identifier: MIT */
#include "collect/remainder.h"

#include "collect/usage.h"

#include <sys/param.h>

void pj_remainder_read(struct pj_remainder *remainder, const struct pj_root *time_root,
                       const struct pj_tracked_cgroup *cgroup)
{
    uint64_t usage_ns;

    if (pj_usage_read_cpu(time_root, cgroup->below, &usage_ns) < 0)
        return;
    if (remainder->has_baseline && usage_ns > remainder->usage_ns)
        remainder->pending_ns += (int64_t)(usage_ns - remainder->usage_ns);
    remainder->usage_ns = usage_ns;
    remainder->has_baseline = true;
}

uint64_t pj_remainder_take(struct pj_remainder *remainder, uint64_t slack_ns, bool has_run)
{
    int64_t pending_ns = remainder->pending_ns;

    if (pending_ns <= (has_run ? 0 : (int64_t)slack_ns)) {
        remainder->pending_ns = MAX(pending_ns, -(int64_t)slack_ns);
        return 0;
    }
    remainder->pending_ns = 0;
    return (uint64_t)pending_ns;
}
