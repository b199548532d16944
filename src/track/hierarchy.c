/* SPDX-License-Identifier: MIT */
#include "track/hierarchy.h"

#include "base/file.h"

#include <fnmatch.h>

/* On cgroup v1, these schedulers make their jobs' cgroups under cpuacct and not perf_event. */
#define SCHEDULERS "@(slurm|slurm_*|nomad)"
#define SLURMD "usr/sbin/slurmd"

/* Slurm makes its directory only for the first job, so its daemon counts as evidence too. */
static bool has_jobs_apart(const struct pj_options *options, const struct pj_root *cpuacct,
                           const struct pj_root *perf_event)
{
    PJ_AUTO_STRINGS struct pj_strings entries = {0};

    pj_dir_list(cpuacct->path, ".", &entries);
    for (size_t i = 0; i < entries.count; i++) {
        if (fnmatch(SCHEDULERS, entries.items[i], FNM_EXTMATCH) == 0)
            return pj_file_check(perf_event->path, entries.items[i]) == -ENOENT;
    }
    return pj_file_check(options->host_root ?: "", SLURMD) == 0;
}

static int choose_default(const struct pj_options *options, struct pj_root *root,
                          struct pj_error *no_counters, struct pj_error *error)
{
    struct pj_root cpuacct;

    int err = pj_root_find(NULL, root, error);
    if ((err < 0 && err != -ENOENT) || pj_root_find_v1("cpuacct", &cpuacct) < 0)
        return err;

    if (err < 0)
        *no_counters = *error;
    else if (has_jobs_apart(options, &cpuacct, root))
        pj_error_set(no_counters,
                     "on cgroup v1, Slurm and Nomad put their jobs only under cpuacct, where no "
                     "counter can follow them. For counters, boot with cgroup v2");
    if (no_counters->text[0])
        *root = cpuacct;
    return 0;
}

int pj_hierarchy_choose(const struct pj_options *options, struct pj_root *root,
                        struct pj_error *no_counters, struct pj_error *error)
{
    bool needs_counters = options->engine == PJ_ENGINE_GROUPS || options->engine == PJ_ENGINE_BPF;

    int err = options->cgroup_root || needs_counters
                  ? pj_root_find(options->cgroup_root, root, error)
                  : choose_default(options, root, no_counters, error);
    if (err < 0 || no_counters->text[0])
        return err;

    err = pj_root_check_perf_event(root, error);
    if (err != -EXDEV || needs_counters || (root->v1 && !pj_root_has_v1(root, "cpuacct")))
        return err;
    *no_counters = *error;
    return 0;
}
