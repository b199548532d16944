/* SPDX-License-Identifier: MIT */
#include "collect/remainder.h"

#include "base/clock.h"
#include "collect/counting.h"

#include <sys/param.h>

#define SLACK_NS (10 * PJ_MILLISECOND) /* for each CPU: a tick, by which cpu.stat may lag */

/* The first reading only sets the baseline. */
void pj_remainder_read(const struct pj_remainders *all, struct pj_tracked_cgroup *cgroup)
{
    struct pj_counting *counting = pj_counting_reserve(all->machine, cgroup);
    uint64_t usage_ns;

    if (!counting || !all->time_root ||
        pj_usage_read_cpu(all->time_root, cgroup->below, &usage_ns) < 0)
        return;

    struct pj_remainder *remainder = &counting->remainder;
    if (remainder->has_baseline && usage_ns > remainder->usage_ns)
        remainder->pending_ns += (int64_t)(usage_ns - remainder->usage_ns);
    remainder->usage_ns = usage_ns;
    remainder->has_baseline = true;
}

/* The time that is now to be credited. The file and the engine are not read at one moment, so up
 * to `slack_ns` that was credited too much is carried on, and an idle cgroup needs that much. */
static uint64_t take(struct pj_remainder *remainder, uint64_t slack_ns, bool has_run)
{
    int64_t pending_ns = remainder->pending_ns;

    if (pending_ns <= (has_run ? 0 : (int64_t)slack_ns)) {
        remainder->pending_ns = MAX(pending_ns, -(int64_t)slack_ns);
        return 0;
    }
    remainder->pending_ns = 0;
    return (uint64_t)pending_ns;
}

/* Whether its time comes from its own file. For one that is not selected, that is only so that the
 * cgroup around it does not get it. */
static bool has_remainder(const struct pj_tracked_cgroup *cgroup)
{
    return cgroup->is_outer || (cgroup->excluded && cgroup->outer);
}

/* BPF counts a cgroup from its first instruction, and the other engines only once they see it. */
bool pj_remainder_has_early_work(const struct pj_remainders *all,
                                 const struct pj_tracked_cgroup *cgroup)
{
    return cgroup->is_new && pj_engine_status(all->engine).kind != PJ_ENGINE_BPF;
}

static bool has_missed_its_start(const struct pj_remainders *all,
                                 const struct pj_tracked_cgroup *cgroup)
{
    return pj_remainder_has_early_work(all, cgroup) && pj_counting_is_active(cgroup);
}

void pj_remainders_read(const struct pj_remainders *all)
{
    struct pj_tracked_cgroup *cgroup;

    TAILQ_FOREACH(cgroup, &all->tracker->cgroups, link) {
        if (!cgroup->ended && (has_remainder(cgroup) || has_missed_its_start(all, cgroup)))
            pj_remainder_read(all, cgroup);
    }
}

/* Backwards, so that what is inside a cgroup is settled before it. */
void pj_remainders_credit(const struct pj_remainders *all)
{
    uint64_t slack_ns = SLACK_NS * pj_cpuset_count(pj_engine_cpus(all->engine));
    struct pj_tracked_cgroup *cgroup;

    TAILQ_FOREACH_REVERSE(cgroup, &all->tracker->cgroups, pj_tracked_list, link) {
        struct pj_counting *counting = cgroup->counting;
        uint64_t time_ns = 0;

        if (counting && has_remainder(cgroup))
            time_ns = take(&counting->remainder, slack_ns, cgroup->ever_ran || cgroup->ended);
        else if (counting && has_missed_its_start(all, cgroup))
            time_ns = take(&counting->remainder, 0, true);
        else if (counting && cgroup->ended && pj_remainder_has_early_work(all, cgroup))
            time_ns = counting->remainder.usage_ns; /* as read just before its counting began */

        cgroup->is_new = false;
        if (time_ns > 0 && cgroup->excluded)
            pj_counting_subtract_from_outer(cgroup, time_ns);
        else if (time_ns > 0)
            pj_counting_credit(all->machine, cgroup, PJ_UNKNOWN_CPU,
                               &(struct pj_group_spec){.keeps_time = true},
                               &(struct pj_delta){.enabled_ns = time_ns});
    }
}
