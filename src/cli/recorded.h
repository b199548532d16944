/* SPDX-License-Identifier: MIT */
/* Opens a recording for `replay`, and for --from. */
#pragma once

#include "cli/command.h"
#include "monitor/replay.h"

/* Calls `swept` after each sweep, until that returns false. "-" is standard input. Logs why, and
 * returns false, if the recording cannot be read that far. */
bool pj_recorded_run(const struct pj_call *call, const char *path,
                     bool (*swept)(void *context, const struct pj_accounting *accounting),
                     void *context);
