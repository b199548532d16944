/* Why the kernel will not let this process count, and what would make it. */
#pragma once

#include "base/log.h"

/* Explains an EACCES or EPERM from perf_event_open. */
void pj_privilege_explain(struct pj_error *error);
