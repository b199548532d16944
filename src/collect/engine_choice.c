/* SPDX-License-Identifier: MIT */
#include "collect/engine_choice.h"

#include "base/shortage.h"
#include "collect/metrics.h"
#include "host/kernel.h"

static bool is_forbidden(int err)
{
    return err == -EACCES || err == -EPERM || err == -ENOSYS;
}

int pj_choose_events(struct pj_cgroups *cgroups, struct pj_counters *counters,
                     struct pj_error *error)
{
    struct pj_machine *machine = cgroups->machine;
    const struct pj_error *no_counters = &cgroups->tracker.no_counters;
    int asked = machine->options->engine;
    struct pj_error why;

    if (asked == PJ_ENGINE_AUTO) {
        if (no_counters->text[0])
            why = *no_counters;
        else if (!is_forbidden(pj_counters_try_cpu(machine, &why)))
            return pj_counters_open(counters, machine, PJ_PLAN_CGROUPS, error);
        cgroups->engine_reason = why;
    } else if (asked != PJ_ENGINE_CPU_STAT && !no_counters->text[0]) {
        return pj_counters_open(counters, machine, PJ_PLAN_CGROUPS, error);
    }

    cgroups->has_only_time = true;
    return pj_counters_open_without_events(counters, machine, error);
}

/* Returns whether groups could harm this host or miscount on it, and if so why. */
static bool are_groups_unsafe(const struct pj_plan *plan, struct pj_error *why)
{
    struct pj_kernel kernel = pj_kernel_running();
    const char *fix = pj_kernel_close_fix(kernel);

    if (fix)
        pj_error_set(why, "groups could panic this kernel if the process is killed, until Linux %s",
                     fix);
    else if (pj_kernel_may_have_close_fault(kernel))
        pj_error_set(why, "this vendor's kernel may have a fault by which groups could panic it");
    else if (pj_kernel_may_miscount_turns(kernel) && pj_plan_takes_turns(plan))
        pj_error_set(why, "the lines of events take turns on the counters, and this kernel may "
                          "scale a group's counts wrongly then");
    else
        return false;
    return true;
}

/* Adds Metrics to the plan, and then makes the engine. A metric must not change the engine, since
 * that could change the workloads' energy. So it has to fit the engine that the events alone would
 * get. */
static int make_engine(struct pj_cgroups *cgroups, struct pj_plan *plan, struct pj_error *error)
{
    int asked = cgroups->machine->options->engine;
    struct pj_metric_limits limits = {.has_no_counters = cgroups->has_only_time};
    struct pj_error risk;

    limits.is_bpf =
        asked == PJ_ENGINE_BPF || (asked == PJ_ENGINE_AUTO && are_groups_unsafe(plan, &risk));
    limits.must_not_take_turns =
        !limits.is_bpf && pj_kernel_may_miscount_turns(pj_kernel_running());

    int err = pj_metrics_plan(cgroups->machine, plan, limits);
    if (err < 0)
        return pj_machine_fail(err, error);
    return pj_cgroups_make_engine(cgroups, plan, error);
}

int pj_choose_engine(struct pj_cgroups *cgroups, struct pj_counters *counters,
                     struct pj_error *error)
{
    int asked = cgroups->machine->options->engine;
    struct pj_error risk, no_bpf;

    int err = make_engine(cgroups, counters->plan, error);
    if (err < 0 || cgroups->has_only_time || asked == PJ_ENGINE_GROUPS ||
        !are_groups_unsafe(counters->plan, &risk))
        return err;

    err = pj_engine_change_to_bpf(cgroups->engine, &no_bpf);
    if (pj_is_shortage(err))
        return PJ_FAIL(error, err, "%.800s", no_bpf.text);
    if (err == 0) {
        if (asked == PJ_ENGINE_AUTO)
            cgroups->engine_reason = risk;
        return 0;
    }

    pj_error_set(&cgroups->engine_reason, "%.200s, and the BPF engine cannot be used: %.500s",
                 risk.text, no_bpf.text);
    cgroups->has_only_time = true;
    pj_engine_free(PJ_TAKE(cgroups->engine));
    pj_counters_close(counters);
    err = pj_counters_open_without_events(counters, cgroups->machine, error);
    if (err < 0)
        return err;
    return make_engine(cgroups, counters->plan, error);
}
