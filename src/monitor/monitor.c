/* SPDX-License-Identifier: MIT */
#include "monitor/monitor.h"

#include "host/hotplug.h"
#include "monitor/monitor_private.h"

#include <sys/param.h>
#include <sys/timerfd.h>

#define RESCAN_PERIOD_NS (30 * PJ_SECOND)

#define FOR_EACH_COLLECTOR(c, monitor)                                                             \
    for (const struct pj_collector *(c) = (monitor)->collectors;                                   \
         (c) < (monitor)->collectors + (monitor)->n_collectors; (c)++)

static void rescan(struct pj_monitor *monitor, bool hotplug)
{
    FOR_EACH_COLLECTOR(c, monitor) {
        if (c->ops->rescan)
            c->ops->rescan(c->self, hotplug);
    }
}

static int refresh_pmus(struct pj_machine *machine)
{
    return pj_pmus_refresh(&machine->pmus) ?: pj_pmus_refresh(&machine->socket_pmus);
}

static void follow_cpus(struct pj_monitor *monitor)
{
    struct pj_machine *machine = &monitor->machine;

    bool changed = pj_topology_refresh(machine->topology) || monitor->stale_pmus;
    if (changed)
        refresh_pmus(machine);

    /* A CPU that has gone and come back shows only in the engine. */
    if (monitor->cgroups.engine) {
        struct pj_cpuset cpus = pj_cgroups_cpus(&monitor->cgroups);

        changed |= pj_engine_set_cpus(monitor->cgroups.engine, &cpus);
    }
    if (!changed)
        return;

    monitor->stale_pmus = refresh_pmus(machine) < 0;
    monitor->hotplug = true;
    rescan(monitor, true);
}

static void attend_to_collectors(struct pj_monitor *monitor)
{
    FOR_EACH_COLLECTOR(c, monitor) {
        if (c->ops->attend)
            c->ops->attend(c->self);
    }
}

static uint64_t set_wakeups(struct pj_monitor *monitor)
{
    const struct pj_tree *tree = monitor->cgroups.tracker.tree;
    uint64_t due_ns = UINT64_MAX;

    FOR_EACH_COLLECTOR(c, monitor) {
        if (c->ops->due_ns)
            due_ns = MIN(due_ns, c->ops->due_ns(c->self));
    }

    /* Setting a timer also clears its last expiry, so it is never read. */
    struct itimerspec once = {.it_value = pj_timespec(due_ns == UINT64_MAX ? 0 : due_ns)};
    timerfd_settime(monitor->timer_fd, TFD_TIMER_ABSTIME, &once, NULL);

    /* The tree may get its descriptor late, if inotify was short of them. */
    if (tree && !monitor->polls_cgroups && pj_tree_fd(tree) >= 0)
        monitor->polls_cgroups = pj_monitor_poll(monitor, pj_tree_fd(tree)) == 0;
    return due_ns;
}

static void take_snapshot(struct pj_monitor *monitor)
{
    struct pj_snapshot *snapshot = &monitor->snapshot;

    pj_machine_begin_sweep(&monitor->machine, monitor->hotplug, snapshot);
    monitor->hotplug = false;

    /* Backwards, so that the cgroups, which take longest, do not delay the sensors. */
    for (size_t i = monitor->n_collectors; i-- > 0;) {
        if (monitor->collectors[i].ops->read)
            monitor->collectors[i].ops->read(monitor->collectors[i].self);
    }
    FOR_EACH_COLLECTOR(c, monitor)
        c->ops->fill(c->self, snapshot);
    snapshot->health.n_files = monitor->machine.files.held;
}

/* The state file is read once there is a sensor to calibrate, whose driver may be loaded late. */
static void load_state(struct pj_monitor *monitor)
{
    const struct pj_meter *meters = monitor->energy.meters;

    if (meters[PJ_PACKAGE].source || meters[PJ_DRAM].source || meters[PJ_PLATFORM].source ||
        monitor->bmc.watts > 0 || monitor->accelerators.n_devices > 0)
        pj_state_load(&monitor->state, monitor->machine.topology->n_sockets);
}

const struct pj_report *pj_monitor_sweep(struct pj_monitor *monitor)
{
    const struct pj_options *options = monitor->machine.options;
    struct pj_accounting *accounting = monitor->accounting;
    const struct pj_report *report = pj_accounting_report(accounting);
    uint64_t began_ns = pj_now_ns();

    follow_cpus(monitor);
    attend_to_collectors(monitor);
    take_snapshot(monitor);

    load_state(monitor);
    pj_sinks_take_snapshot(&monitor->sinks, &monitor->snapshot,
                           pj_accounting_calibration(accounting));
    pj_accounting_sweep(accounting, &monitor->snapshot);
    pj_sinks_report_failures(&monitor->sinks, accounting);
    pj_accounting_add_own(accounting, PJ_UNIT_SECONDS, "sweep", pj_seconds(pj_now_ns() - began_ns));

    pj_sinks_take_results(&monitor->sinks, pj_accounting_allocation(accounting), report);

    /* Only collectd's series are thinned, so this comes after the sinks. */
    if (options->is_daemon && options->sleeping_interval_s > 0)
        pj_accounting_thin_report(accounting, options->sleeping_interval_s);

    pj_state_tick(&monitor->state, monitor->snapshot.n_sockets);
    pj_monitor_log_news(monitor);

    if (began_ns - monitor->rescanned_ns >= RESCAN_PERIOD_NS) {
        monitor->rescanned_ns = began_ns;
        rescan(monitor, false);
    }
    set_wakeups(monitor);
    return report;
}

uint64_t pj_monitor_attend(struct pj_monitor *monitor)
{
    if (monitor->hotplug_fd >= 0 && pj_hotplug_drain(monitor->hotplug_fd))
        follow_cpus(monitor);
    attend_to_collectors(monitor);
    return set_wakeups(monitor);
}

int pj_monitor_open(const struct pj_options *options, const struct pj_log *log,
                    struct pj_monitor **out, struct pj_error *error)
{
    PJ_AUTO(pj_monitor_close) struct pj_monitor *monitor = NULL;

    int err = pj_monitor_new(options, log, &monitor, error);
    for (const struct pj_opening_step *step = pj_opening_steps; err == 0 && step->open; step++)
        err = step->open(monitor, error);
    if (err < 0)
        return err;

    if (pj_state_open(&monitor->state, pj_accounting_calibration(monitor->accounting), log) < 0 ||
        pj_sinks_open(&monitor->sinks, options, log) < 0)
        return PJ_NO_MEMORY(error);
    load_state(monitor);

    /* Each collector has been counting since it was opened. From here on they count together. */
    take_snapshot(monitor);
    set_wakeups(monitor);
    monitor->rescanned_ns = monitor->snapshot.end_ns;

    *out = PJ_TAKE(monitor);
    return 0;
}

int pj_monitor_fd(const struct pj_monitor *monitor)
{
    return monitor->epoll_fd;
}

const struct pj_accounting *pj_monitor_accounting(const struct pj_monitor *monitor)
{
    return monitor->accounting;
}

const struct pj_setup *pj_monitor_setup(const struct pj_monitor *monitor)
{
    return &monitor->machine.setup;
}

void pj_monitor_wind_up(struct pj_monitor *monitor)
{
    monitor->cgroups.is_last = true;
}

bool pj_monitor_is_counting(const struct pj_monitor *monitor)
{
    struct pj_engine_status engine = pj_engine_status(monitor->cgroups.engine);

    return pj_cpuset_count(pj_engine_cpus(monitor->cgroups.engine)) > 0 &&
           (engine.n_active > 0 || engine.n_skipped == 0);
}

int pj_monitor_flush(struct pj_monitor *monitor)
{
    return pj_sinks_flush(&monitor->sinks);
}
