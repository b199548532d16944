/* SPDX-License-Identifier: MIT */
#include "collect/uncore.h"

#include <string.h>

static int open_events(struct pj_uncore *uncore, struct pj_error *error)
{
    int err = pj_counters_open(&uncore->counters, uncore->machine, PJ_PLAN_SYSTEM, error);
    if (err < 0)
        return err;

    uncore->sockets = pj_socket_counters_new(uncore->machine, uncore->counters.plan);
    return uncore->sockets ? 0 : PJ_NO_MEMORY(error);
}

int pj_uncore_open(struct pj_uncore *uncore, struct pj_machine *machine,
                   const struct pj_counters *for_tasks, struct pj_error *error)
{
    uncore->machine = machine;
    uncore->lacks_task_events =
        for_tasks->lacks_hardware || (for_tasks->plan && for_tasks->plan->n_refusals > 0);
    return open_events(uncore, error);
}

static void close_uncore(void *self)
{
    struct pj_uncore *uncore = self;

    pj_socket_counters_free(uncore->sockets);
    pj_counters_close(&uncore->counters);
}

static void read_uncore(void *self)
{
    pj_socket_counters_read(((struct pj_uncore *)self)->sockets, false);
}

static void fill(void *self, struct pj_snapshot *snapshot)
{
    const struct pj_uncore *uncore = self;
    const struct pj_plan *plan = uncore->counters.plan;

    for (size_t event = 0; event < plan->n_events; event++) {
        int place = pj_counters_list_event(&plan->events[event], &snapshot->uncore_events);

        for (size_t i = 0; place >= 0 && i < snapshot->n_sockets; i++)
            snapshot->sockets[i].uncore[place] = pj_socket_counters_take(uncore->sockets, i, event);
    }
}

static bool are_same(const struct pj_pmus *a, const struct pj_pmus *b)
{
    if (a->count != b->count)
        return false;
    for (size_t i = 0; i < a->count; i++) {
        if (a->items[i].type != b->items[i].type || strcmp(a->items[i].name, b->items[i].name) != 0)
            return false;
    }
    return true;
}

/* Changes nothing unless it succeeds. */
static bool replan(struct pj_uncore *uncore)
{
    struct pj_uncore next = {uncore->machine, .lacks_task_events = uncore->lacks_task_events};
    struct pj_error ignored; /* it is tried again */

    if (open_events(&next, &ignored) < 0) {
        close_uncore(&next);
        return false;
    }
    if (next.counters.plan->n_events > uncore->counters.plan->n_events)
        pj_log(uncore->machine->log, PJ_INFO,
               "a PMU has appeared, and more uncore events are counted from now on");
    close_uncore(uncore);
    *uncore = next;
    return true;
}

/* The cgroups' events cannot change, because totals and the power model depend on them. */
static void mention_new_task_pmus(const struct pj_machine *machine, const struct pj_pmus *before)
{
    const struct pj_pmus *now = &machine->socket_pmus;

    for (const struct pj_pmu *pmu = now->items; pmu < now->items + now->count; pmu++) {
        if (pmu->kind != PJ_PMU_UNCORE && !pj_pmus_find(before, pmu->name))
            pj_log(machine->log, PJ_INFO,
                   "the PMU %s has appeared. Restart to count its events for each cgroup",
                   pmu->name);
    }
}

static void rescan(void *self, bool hotplug)
{
    struct pj_uncore *uncore = self;
    struct pj_machine *machine = uncore->machine;
    struct pj_pmus before = machine->socket_pmus, now = {0};

    if (hotplug) {
        pj_socket_counters_read(uncore->sockets, true);
        return;
    }
    if (pj_pmus_load(&now, machine->sysfs) < 0 || are_same(&now, &before)) {
        pj_pmus_clear(&now);
        return;
    }

    machine->socket_pmus = now;
    if (!replan(uncore)) {
        machine->socket_pmus = before;
        pj_pmus_clear(&now);
        return;
    }
    if (uncore->lacks_task_events)
        mention_new_task_pmus(machine, &before);
    pj_pmus_clear(&before);
}

const struct pj_collector_ops pj_uncore_ops = {
    .read = read_uncore, .fill = fill, .rescan = rescan, .close = close_uncore};
