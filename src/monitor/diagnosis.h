/* What a monitor found on this host, in words: for the log at start, and for `perfjoule check`. */
#pragma once

#include "monitor/monitor.h"

#include <stdbool.h>

struct pj_finding {
    const char *topic; /* "cgroups", "events", "energy", ... */
    enum pj_level level;
    bool is_detail;   /* too much for the log */
    const char *text; /* may quote other people's text */
};

typedef void pj_finding_fn(void *context, const struct pj_finding *finding);

void pj_monitor_diagnose(const struct pj_monitor *monitor, pj_finding_fn *found, void *context);
