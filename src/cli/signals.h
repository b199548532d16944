/* SPDX-License-Identifier: MIT */
/* For the subcommands that take over signals. */
#pragma once

#include "base/array.h"

#include <signal.h>

/* The signals that would end us with our counters still enabled, which some kernels do not survive.
 * One that is ignored stays so: whoever started us, as nohup does, meant that. */
static inline sigset_t pj_ending_signals(void)
{
    static const int others[] = {SIGKILL, SIGSTOP, SIGTSTP,  SIGTTIN, SIGTTOU, SIGCONT,
                                 SIGCHLD, SIGURG,  SIGWINCH, SIGSEGV, SIGBUS,  SIGFPE,
                                 SIGILL,  SIGABRT, SIGTRAP,  SIGSYS};
    struct sigaction action;
    sigset_t set;

    sigfillset(&set);
    for (size_t i = 0; i < PJ_LENGTH(others); i++)
        sigdelset(&set, others[i]);
    for (int signal = 1; signal < NSIG; signal++) {
        if (sigaction(signal, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            sigdelset(&set, signal);
    }
    return set;
}
