/* SPDX-License-Identifier: MIT */
#include "cli/live.h"

#include "base/clock.h"
#include "cli/signals.h"

#include <poll.h>

static volatile sig_atomic_t interrupted;

static void interrupt(int signal)
{
    interrupted = 1;
}

bool pj_live_open(struct pj_live *live, const struct pj_options *options, const struct pj_log *log,
                  double interval_s)
{
    sigset_t blocked = pj_ending_signals();
    struct pj_error error;

    if (!options->is_daemon && options->ledger && *options->ledger)
        pj_log(log, PJ_WARNING,
               "--ledger is not written: only the plugin and `serve` keep a ledger");
    if (!options->is_daemon && options->listen && *options->listen)
        pj_log(log, PJ_WARNING, "--listen is not opened: only the plugin and `serve` have a port");

    *live = (struct pj_live){.interval_ns = (uint64_t)(interval_s * 1e9)};
    for (int signal = 1; signal < NSIG; signal++) {
        if (sigismember(&blocked, signal) == 1 && signal != SIGPIPE)
            sigaction(signal, &(struct sigaction){.sa_handler = interrupt}, NULL);
    }
    sigaddset(&blocked, SIGWINCH);
    sigprocmask(SIG_BLOCK, &blocked, &live->original_mask);

    /* A closed pipe ends us as it does any program, but only once the counters are closed. */
    live->waiting_mask = live->original_mask;
    sigaddset(&live->waiting_mask, SIGPIPE);

    if (pj_monitor_open(options, log, &live->monitor, &error) < 0)
        pj_log(log, PJ_ERROR, "%s", error.text);
    live->due_ns = pj_now_ns() + live->interval_ns;
    return live->monitor != NULL;
}

void pj_live_close(struct pj_live *live)
{
    pj_monitor_close(live->monitor);
    sigprocmask(SIG_SETMASK, &live->original_mask, NULL);
}

enum pj_live_event pj_live_next(struct pj_live *live, int fd)
{
    struct pollfd fds[] = {{.fd = pj_monitor_fd(live->monitor), .events = POLLIN},
                           {.fd = fd, .events = POLLIN}};

    /* At least once, or a sweep that outlasts the interval would shut out signals and keys. */
    do {
        struct timespec timeout = pj_timespec(pj_ns_until(live->due_ns));
        int n_ready = ppoll(fds, PJ_LENGTH(fds), &timeout, &live->waiting_mask);

        if (interrupted || (n_ready > 0 && fds[1].revents & (POLLHUP | POLLERR)))
            return PJ_LIVE_ENDED;
        if (n_ready > 0 && fds[0].revents)
            pj_monitor_attend(live->monitor);
        if (fd >= 0 && (n_ready < 0 || fds[1].revents))
            return PJ_LIVE_INPUT;
    } while (pj_now_ns() < live->due_ns);

    live->due_ns = pj_monitor_sweep(live->monitor)->end_ns + live->interval_ns;
    return PJ_LIVE_SWEPT;
}
