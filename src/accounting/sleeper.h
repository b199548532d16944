/* SPDX-License-Identifier: MIT */
/* SleepingInterval: a subject whose values have not changed is reported less often. Whatever
 * changes is reported at once, so nothing is lost. */
#pragma once

#include "schema/report.h"

/* All zeros has reported nothing. */
struct pj_sleeper {
    uint64_t digest; /* of its last values */
    uint64_t due_ns; /* 0 while they are changing */
};

/* The subject's values are those from `first` up to `end`. Returns whether they are to be sent. If
 * they are, although they are the same as before, they are marked as sparse. */
bool pj_sleeper_is_due(struct pj_sleeper *sleeper, struct pj_report *report, size_t first,
                       size_t end, double interval_s);
