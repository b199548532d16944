/* SPDX-License-Identifier: MIT */
#include "collect/throttling.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/shortage.h"
#include "base/text.h"

#include <string.h>
#include <sys/stat.h>

#define STAT_SIZE 8192
#define MAX_INNER_CGROUPS 200

/* Throttling shows up as CPU pressure, so cpu.stat is not read after a sweep with less pressure
 * than this. The time that is skipped counts in a later sweep, up to that sweep's pressure. */
#define MIN_STALL_US 5000

void pj_throttling_read_periods(const char *dir, struct pj_usage *usage)
{
    char stat[STAT_SIZE];
    uint64_t periods, throttled;

    if (pj_file_read_once(dir, "cpu.stat", stat, sizeof stat) == 0 &&
        pj_parse_keyed(stat, "nr_periods", &periods) == 0 &&
        pj_parse_keyed(stat, "nr_throttled", &throttled) == 0) {
        pj_usage_set(usage, PJ_PERIODS, periods);
        pj_usage_set(usage, PJ_THROTTLED_PERIODS, throttled);
    }
}

/* A cgroup without the cpu controller has no quota, and so gives 0. Returns 0 or -errno. */
static int read_throttled_us(const char *dir, bool v1, uint64_t *time_us)
{
    char stat[STAT_SIZE];

    *time_us = 0;

    int err = pj_file_read_once(dir, "cpu.stat", stat, sizeof stat);
    if (err < 0)
        return err;

    pj_parse_keyed(stat, v1 ? "throttled_time" : "throttled_usec", time_us);
    if (v1)
        *time_us /= 1000;
    return 0;
}

static bool has_hardly_stalled(const struct pj_usage *last, const struct pj_usage *usage)
{
    if (!pj_usage_has(last, PJ_THROTTLED_US) || !pj_usage_has(last, PJ_CPU_FULL_US))
        return false;
    return usage->figures[PJ_CPU_FULL_US] - last->figures[PJ_CPU_FULL_US] < MIN_STALL_US;
}

/* A cgroup's pressure includes the cgroups inside it, such as a VM's vCPUs, and its time throttled
 * does not. A directory with only two links has none inside it. */
static int add_inner_us(const char *dir, bool v1, int *n_left, uint64_t *sum_us)
{
    PJ_AUTO_STRINGS struct pj_strings entries = {0};
    struct stat status;

    if (stat(dir, &status) < 0)
        return -errno;
    if (status.st_nlink <= 2)
        return 0;

    int err = pj_dir_list(dir, ".", &entries);
    for (size_t i = 0; i < entries.count && !pj_is_shortage(err) && *n_left != 0; i++) {
        PJ_AUTO_FREE char *inner = NULL;
        uint64_t time_us = 0;

        /* This fails for each entry that is no cgroup. */
        err = pj_format_new(&inner, "%s/%s", dir, entries.items[i]);
        if (err == 0)
            err = read_throttled_us(inner, v1, &time_us);
        if (err < 0)
            continue;

        --*n_left;
        *sum_us += time_us;
        err = add_inner_us(inner, v1, n_left, sum_us);
    }
    return err;
}

/* The way up ends where there is no cpu.stat, which is above the mount. */
static int read_outer_us(char *dir, bool v1, uint64_t *sum_us)
{
    for (char *slash; (slash = strrchr(dir, '/')) && slash > dir;) {
        uint64_t time_us;

        *slash = '\0';

        int err = read_throttled_us(dir, v1, &time_us);
        if (err < 0)
            return pj_is_shortage(err) ? err : 0;
        *sum_us += time_us;
    }
    return 0;
}

void pj_throttling_read_time(const struct pj_root *root, const char *below,
                             const struct pj_usage *last, struct pj_usage *usage)
{
    uint64_t own_us = 0, outer_us = 0;
    int n_left = MAX_INNER_CGROUPS;
    char dir[PATH_MAX];

    if (!pj_usage_has(usage, PJ_CPU_FULL_US))
        return;

    if (has_hardly_stalled(last, usage)) {
        own_us = last->figures[PJ_THROTTLED_US];
        outer_us = last->figures[PJ_OUTER_THROTTLED_US];
    } else if (root->path[0] && pj_format(dir, sizeof dir, "%s%s", root->path, below) == 0) {
        if (pj_is_shortage(read_throttled_us(dir, root->v1, &own_us)))
            return;
        if (pj_is_shortage(add_inner_us(dir, root->v1, &n_left, &own_us)))
            return;
        if (read_outer_us(dir, root->v1, &outer_us) < 0)
            return;
    }
    pj_usage_set(usage, PJ_THROTTLED_US, own_us);
    pj_usage_set(usage, PJ_OUTER_THROTTLED_US, outer_us);
}
