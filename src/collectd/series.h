/* Flattens the report's values into collectd's five-part names, and dispatches them. */
#pragma once

#include "collectd/daemon.h"
#include "monitor/report.h"

/* A report on its way out. All of its values carry one time. */
struct pj_burst {
    const struct pj_report *report;
    size_t next;
    cdtime_t time, interval;
    size_t max_name_length;
};

/* Dispatches the values up to, but not including, `end`. */
void pj_burst_send(struct pj_burst *burst, size_t end);
