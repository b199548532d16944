/* SPDX-License-Identifier: MIT */
#include "collectd/runner.h"

#include "base/clock.h"
#include "base/thread.h"
#include "collectd/gate.h"
#include "inspect/inspect.h"
#include "output/series.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#define MAX_SWEEPS_IN_INTERVAL 10
#define MIN_OVERDUE_NS (2 * PJ_SECOND)
#define MAX_DRAIN_NS (3 * PJ_SECOND)

/* `lock` keeps collectd's read thread and our event thread out of the monitor at the same time. */
struct pj_runner {
    const struct pj_options *options;
    const struct pj_log *log;
    pthread_mutex_t lock, turnstile;
    struct pj_monitor *monitor;
    uint64_t called_ns, swept_ns, earliest_ns;
    struct pj_burst burst;
    struct pj_gate gate;
    bool is_finished;

    pthread_t event_thread;
    plugin_ctx_t context; /* collectd queues it with each value */
    int wake_fd;          /* an eventfd that wakes the event thread */
    bool stopping;
};

/* A mutex is not fair: under cgroup churn, the sweep could starve without the turnstile. */
static void lock(struct pj_runner *runner)
{
    pthread_mutex_lock(&runner->turnstile);
    pthread_mutex_lock(&runner->lock);
    pthread_mutex_unlock(&runner->turnstile);
}

/* After a stall or a step of the clock, collectd calls twice at once. Rates over so short a time
 * would be noise, since sensors move in steps. */
static bool is_too_soon(const struct pj_runner *runner)
{
    uint64_t shortest_ns = CDTIME_T_TO_NS(plugin_get_interval()) / MAX_SWEEPS_IN_INTERVAL;

    return runner->swept_ns > 0 && pj_now_ns() - runner->swept_ns < shortest_ns;
}

/* The sweep overwrites the report, so what is left of the previous burst is sent first. */
static void sweep(struct pj_runner *runner)
{
    pj_burst_flush(&runner->burst);
    if (pj_now_ns() < runner->earliest_ns)
        pj_sleep_ns(pj_ns_until(runner->earliest_ns));

    const struct pj_report *report = pj_monitor_sweep(runner->monitor);
    uint64_t age_ns = pj_now_ns() - report->end_ns;
    runner->burst = (struct pj_burst){
        .report = report,
        .options = runner->options,
        .time = cdtime() - NS_TO_CDTIME_T(age_ns),
        .interval = plugin_get_interval(),
        .sparse_interval =
            MAX(plugin_get_interval(), DOUBLE_TO_CDTIME_T(runner->options->sleeping_interval_s)),
    };

    runner->swept_ns = report->end_ns;
    pj_gate_admit(&runner->gate, &runner->burst, runner->log);
    pj_burst_start(&runner->burst);
}

/* After the clock has been set back, collectd does not call for as long as the step was. Then we
 * sweep ourselves, once an interval. Returns the milliseconds until that will next be due. */
static int sweep_if_overdue(struct pj_runner *runner)
{
    uint64_t interval_ns = CDTIME_T_TO_NS(plugin_get_interval());
    uint64_t patience_ns = MAX(2 * interval_ns, MIN_OVERDUE_NS);
    uint64_t due_ns = MAX(runner->called_ns + patience_ns, runner->swept_ns + interval_ns);

    if (!runner->options->is_daemon || runner->is_finished)
        return INT_MAX;
    if (pj_now_ns() < due_ns)
        return (int)MIN(pj_ns_until(due_ns) / PJ_MILLISECOND + 1, INT_MAX);

    sweep(runner);
    return 0;
}

static void *attend(void *context)
{
    struct pj_runner *runner = context;
    struct pollfd fds[] = {{.events = POLLIN}, {.fd = runner->wake_fd, .events = POLLIN}};

    plugin_set_ctx(runner->context);
    lock(runner);
    fds[0].fd = pj_monitor_fd(runner->monitor);
    while (!runner->stopping) {
        int overdue_ms = sweep_if_overdue(runner);
        int step_ms = pj_burst_step(&runner->burst);
        eventfd_t n_wakes;

        pthread_mutex_unlock(&runner->lock);
        int n_ready =
            poll(fds, PJ_LENGTH(fds), step_ms < 0 ? overdue_ms : MIN(step_ms, overdue_ms));
        if (n_ready > 0 && fds[1].revents)
            eventfd_read(runner->wake_fd, &n_wakes);
        lock(runner);

        if (n_ready > 0 && fds[0].revents)
            pj_monitor_attend(runner->monitor);
    }
    pthread_mutex_unlock(&runner->lock);
    return NULL;
}

void pj_runner_sweep(struct pj_runner *runner)
{
    lock(runner);
    runner->called_ns = pj_now_ns();
    if (!is_too_soon(runner)) {
        sweep(runner);
        if (runner->burst.next < runner->burst.report->count)
            eventfd_write(runner->wake_fd, 1);
    }
    pthread_mutex_unlock(&runner->lock);
}

bool pj_runner_is_counting(struct pj_runner *runner)
{
    lock(runner);
    bool is_counting = pj_monitor_is_counting(runner->monitor);
    pthread_mutex_unlock(&runner->lock);
    return is_counting;
}

void pj_runner_finish(struct pj_runner *runner)
{
    plugin_ctx_t before = plugin_set_ctx(runner->context);

    lock(runner);
    runner->is_finished = true;
    pj_burst_hurry(&runner->burst);
    pj_monitor_wind_up(runner->monitor);

    runner->earliest_ns = MAX(runner->earliest_ns, runner->swept_ns + PJ_MIN_SWEEP_NS);
    sweep(runner);
    pj_burst_hurry(&runner->burst);

    /* A new series has shown totals of 0, and there will be no next interval to catch up in. */
    if (pj_series_hold_back(runner->burst.report)) {
        runner->earliest_ns = runner->swept_ns + PJ_MIN_SWEEP_NS;
        sweep(runner);
        pj_burst_hurry(&runner->burst);
    }
    pthread_mutex_unlock(&runner->lock);

    for (uint64_t deadline_ns = pj_now_ns() + MAX_DRAIN_NS;
         !pj_burst_has_left_queue(&runner->burst) && pj_now_ns() < deadline_ns;)
        pj_sleep_ns(5 * PJ_MILLISECOND);
    plugin_set_ctx(before);
}

/* The time limit is for a log plugin that calls exit() while this thread holds the lock. */
void pj_runner_abandon(struct pj_runner *runner)
{
    struct timespec deadline = pj_timespec(pj_now_ns() + MAX_DRAIN_NS);

    if (pthread_mutex_clocklock(&runner->lock, CLOCK_MONOTONIC, &deadline) == 0)
        pj_monitor_close(runner->monitor);
}

static void free_runner(struct pj_runner *runner)
{
    pj_monitor_close(runner->monitor);
    pj_close_cleanup(&runner->wake_fd);
    pthread_mutex_destroy(&runner->lock);
    pthread_mutex_destroy(&runner->turnstile);
    free(runner);
}

PJ_DEFINE_CLEANUP(struct pj_runner *, free_runner)

int pj_runner_start(const struct pj_options *options, const struct pj_log *log,
                    struct pj_runner **out, struct pj_error *error)
{
    PJ_AUTO(free_runner) struct pj_runner *runner = calloc(1, sizeof *runner);
    if (!runner)
        return PJ_NO_MEMORY(error);

    runner->options = options;
    runner->log = log;
    pthread_mutex_init(&runner->lock, NULL);
    pthread_mutex_init(&runner->turnstile, NULL);
    runner->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

    int err = runner->wake_fd < 0 ? -errno : 0;
    if (err < 0)
        return PJ_FAIL(error, err, "cannot make an eventfd: %s", pj_strerror(err));

    err = pj_monitor_open(options, log, &runner->monitor, error);
    if (err < 0)
        return err;
    runner->called_ns = pj_now_ns();
    runner->earliest_ns = runner->called_ns + PJ_MIN_SWEEP_NS;
    pj_diagnosis_log(runner->monitor);

    /* Not plugin_thread_create(), whose arguments differ between collectd's versions. */
    runner->context = plugin_get_ctx();
    err = pj_thread_start(&runner->event_thread, PJ_PLUGIN, attend, runner);
    if (err < 0)
        return PJ_FAIL(error, err, "cannot start a thread: %s", pj_strerror(err));

    *out = PJ_TAKE(runner);
    return 0;
}

void pj_runner_stop(struct pj_runner *runner)
{
    lock(runner);
    runner->stopping = true;
    pthread_mutex_unlock(&runner->lock);

    eventfd_write(runner->wake_fd, 1);
    pthread_join(runner->event_thread, NULL);
    free_runner(runner);
}
