/* SPDX-License-Identifier: MIT */
/* Where the cgroup hierarchies are mounted. */
#pragma once

#include "base/log.h"

#include <limits.h>

/* The inode of a hierarchy's own root. It holds the idle task too. */
#define PJ_TOP_ID 1

struct pj_root {
    char path[PATH_MAX]; /* with no symlink in it; it need not exist yet */
    bool v1;
};

/* Checks the configured directory, or with NULL finds the hierarchy that carries perf_event. */
int pj_root_find(const char *configured, struct pj_root *out, struct pj_error *error);

/* The top of the v1 hierarchy that has this controller. Returns 0 or -errno. */
int pj_root_find_v1(const char *controller, struct pj_root *out);
bool pj_root_has_v1(const struct pj_root *root, const char *controller);

/* Returns 0, or -EXDEV with the remedy if perf_event is bound to some other hierarchy. */
int pj_root_check_perf_event(const struct pj_root *root, struct pj_error *error);

/* Where the root's mount is, and which cgroup is mounted there, as /proc/PID/cgroup would name it
 * but for "" at the top. Returns 0 or -errno. */
int pj_root_find_mount(const struct pj_root *root, char point[PATH_MAX], char subtree[PATH_MAX]);

/* Finds the root's cgroup in the controller's v1 hierarchy. If there is no such hierarchy, or
 * `controller` is NULL, it finds it in cgroup2. Returns 0 or -errno. */
int pj_root_in_controller(const struct pj_root *root, const char *controller, struct pj_root *out);
