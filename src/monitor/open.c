/* SPDX-License-Identifier: MIT */
/* Opens and closes a monitor's parts. A new collector is a step here. */
#include "monitor/open.h"

#include "base/assert.h"
#include "collect/engine_choice.h"
#include "host/hotplug.h"
#include "monitor/monitor_private.h"

#include <sys/epoll.h>
#include <sys/timerfd.h>

/* inotify, epoll, the timer, netlink, and one for the front end to wake itself with. */
#define FIXED_FILES 5

int pj_monitor_new(const struct pj_options *options, const struct pj_log *log,
                   struct pj_monitor **out, struct pj_error *error)
{
    PJ_AUTO(pj_monitor_close) struct pj_monitor *monitor = calloc(1, sizeof *monitor);
    if (!monitor)
        return PJ_NO_MEMORY(error);

    monitor->epoll_fd = monitor->hotplug_fd = monitor->timer_fd = -1;

    int err = pj_machine_open(&monitor->machine, options, log, error);
    if (err < 0)
        return err;

    monitor->accounting = pj_accounting_new(options, &monitor->machine.setup);
    if (!monitor->accounting)
        return PJ_NO_MEMORY(error);
    *out = PJ_TAKE(monitor);
    return 0;
}

/* Registers a collector, to be swept and closed with the rest. Returns `self`. */
static void *add(struct pj_monitor *monitor, const struct pj_collector_ops *ops, void *self)
{
    PJ_ASSERT(monitor->n_collectors < PJ_MAX_COLLECTORS);
    monitor->collectors[monitor->n_collectors++] = (struct pj_collector){ops, self};
    return self;
}

static int open_hierarchy(struct pj_monitor *monitor, struct pj_error *error)
{
    if (monitor->machine.options->target == PJ_ONE_PROCESS)
        return 0;
    return pj_cgroups_open(add(monitor, &pj_cgroups_ops, &monitor->cgroups), &monitor->machine,
                           error);
}

static int open_events(struct pj_monitor *monitor, struct pj_error *error)
{
    if (monitor->machine.options->target == PJ_ONE_PROCESS)
        return pj_counters_open(&monitor->counters, &monitor->machine, PJ_PLAN_SELF, error);
    return pj_choose_events(&monitor->cgroups, &monitor->counters, error);
}

static int open_uncore(struct pj_monitor *monitor, struct pj_error *error)
{
    if (monitor->machine.options->target != PJ_ALL_WORKLOADS)
        return 0;
    return pj_uncore_open(add(monitor, &pj_uncore_ops, &monitor->uncore), &monitor->machine,
                          &monitor->counters, error);
}

static int open_energy(struct pj_monitor *monitor, struct pj_error *error)
{
    return pj_energy_open(add(monitor, &pj_energy_ops, &monitor->energy), &monitor->machine, error);
}

/* A BMC's readings and those of a VM's host come too late for a run of `stat`. */
static int open_slow_meters(struct pj_monitor *monitor, struct pj_error *error)
{
    struct pj_machine *machine = &monitor->machine;

    if (machine->options->target != PJ_ALL_WORKLOADS)
        return 0;
    return pj_bmc_open(add(monitor, &pj_bmc_ops, &monitor->bmc), machine, &monitor->energy, error)
               ?: pj_guest_open(add(monitor, &pj_guest_ops, &monitor->guest), machine, error);
}

static int open_accelerators(struct pj_monitor *monitor, struct pj_error *error)
{
    bool is_process = monitor->machine.options->target == PJ_ONE_PROCESS;

    if (monitor->machine.options->accelerators &&
        pj_accelerators_open(add(monitor, &pj_accelerators_ops, &monitor->accelerators),
                             &monitor->machine, is_process ? NULL : &monitor->cgroups.tracker,
                             is_process ? &monitor->target.pid : NULL) < 0)
        return PJ_NO_MEMORY(error);
    return 0;
}

int pj_monitor_poll(struct pj_monitor *monitor, int fd)
{
    struct epoll_event event = {.events = EPOLLIN};

    return epoll_ctl(monitor->epoll_fd, EPOLL_CTL_ADD, fd, &event) < 0 ? -errno : 0;
}

static int open_wakeups(struct pj_monitor *monitor)
{
    monitor->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (monitor->epoll_fd < 0)
        return -errno;

    monitor->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (monitor->timer_fd < 0)
        return -errno;

    /* Without this, a CPU that comes online is noticed by the next sweep. */
    monitor->hotplug_fd = pj_hotplug_open();

    int err = pj_monitor_poll(monitor, monitor->timer_fd);
    if (err == 0 && monitor->hotplug_fd >= 0)
        err = pj_monitor_poll(monitor, monitor->hotplug_fd);
    return err;
}

static int open_counting(struct pj_monitor *monitor, struct pj_error *error)
{
    struct pj_machine *machine = &monitor->machine;
    enum pj_target_option target = machine->options->target;

    int err = open_wakeups(monitor);
    if (err < 0)
        return PJ_FAIL(error, err, "cannot wait for events: %s", pj_strerror(err));

    machine->files.held += FIXED_FILES;
    if (target != PJ_ONE_PROCESS)
        err = pj_choose_engine(&monitor->cgroups, &monitor->counters, error);
    if (err < 0)
        return err;

    const struct pj_plan *plan = monitor->counters.plan;
    if (target == PJ_ALL_WORKLOADS)
        err = pj_pidfile_watches_open(add(monitor, &pj_pidfile_watches_ops, &monitor->processes),
                                      machine, plan);
    else
        err =
            pj_stat_target_open(add(monitor, &pj_stat_target_ops, &monitor->target), machine, plan);
    if (err == 0 && target != PJ_ONE_PROCESS)
        err = pj_cgroups_start(&monitor->cgroups);
    return err < 0 ? PJ_NO_MEMORY(error) : 0;
}

/* Cgroups are counted last, so that they cannot use up the descriptors that the rest need. */
const struct pj_opening_step pj_opening_steps[] = {
    {"hierarchy", open_hierarchy, false}, {"events", open_events, false},
    {"uncore", open_uncore, false},       {"energy", open_energy, false},
    {"energy", open_slow_meters, false},  {"gpus", open_accelerators, false},
    {"cgroups", open_counting, true},     {NULL, NULL, false},
};

/* Counters are closed first: saving may take seconds, and a SIGKILL must not find them enabled. */
void pj_monitor_close(struct pj_monitor *monitor)
{
    if (!monitor)
        return;

    for (size_t i = 0; i < monitor->n_collectors; i++)
        monitor->collectors[i].ops->close(monitor->collectors[i].self);
    pj_sinks_close(&monitor->sinks);
    pj_state_close(&monitor->state);
    pj_accounting_free(monitor->accounting);
    pj_snapshot_clear(&monitor->snapshot);
    pj_close_cleanup(&monitor->epoll_fd);
    pj_close_cleanup(&monitor->timer_fd);
    pj_close_cleanup(&monitor->hotplug_fd);
    pj_counters_close(&monitor->counters);
    pj_machine_close(&monitor->machine);
    free(monitor);
}
