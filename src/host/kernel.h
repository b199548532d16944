/* SPDX-License-Identifier: MIT */
/* Known kernel bugs that affect counting, looked up by kernel version. */
#pragma once

#include <stdbool.h>

struct pj_kernel {
    unsigned major, minor, patch; /* of the upstream release that it was built from */
    bool is_frozen; /* a vendor keeps these numbers, and takes patches from any later release */
};

/* From uname's `release` and `version`. All zeros if they hold no version. */
struct pj_kernel pj_kernel_parse(const char *release, const char *version);
struct pj_kernel pj_kernel_running(void);

/* If closing an enabled cgroup event can panic this kernel, the release with the fix; else NULL. */
const char *pj_kernel_close_fix(struct pj_kernel kernel);

/* Whether it has that fault, or its version cannot show that it has not. */
bool pj_kernel_may_have_close_fault(struct pj_kernel kernel);

/* Whether it may give a wrong time running for cgroup events that take turns on the counters. */
bool pj_kernel_may_miscount_turns(struct pj_kernel kernel);

/* Whether perf's mapped pages may be charged to the user's locked memory, which io_uring,
 * MSG_ZEROCOPY and AF_XDP check against their own limit in each of the user's processes. */
bool pj_kernel_shares_locked_memory(struct pj_kernel kernel);
