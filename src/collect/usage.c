/* SPDX-License-Identifier: MIT */
#include "collect/usage.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/shortage.h"
#include "base/text.h"
#include "collect/throttling.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define MINOR_BITS 20
#define N_LEVELS 8
#define STAT_SIZE 8192
#define IO_STAT_SIZE 65536
#define MAX_CACHE_NS (60 * PJ_SECOND)

int pj_usage_find_roots(const struct pj_root *root, const struct pj_options *options,
                        struct pj_usage_roots *out)
{
    static const char *const controllers[PJ_N_RESOURCES] = {"memory", "blkio", NULL, "cpu"};
    bool has_series = pj_options_report_workloads(options);
    bool is_recorded = options->record && *options->record;
    const bool wanted[PJ_N_RESOURCES] = {
        [PJ_MEMORY] = has_series && options->report_memory,
        [PJ_IO] = has_series && options->report_io,
        [PJ_PRESSURE] = (has_series && options->report_pressure) || options->report_contention,
        [PJ_THROTTLING] = (has_series && options->report_throttling) || options->report_contention,
    };

    /* `why` needs all three pressure files from a recording. */
    out->wants_all_pressure = options->report_pressure || is_recorded;
    out->wants_periods = options->report_throttling;
    out->wants_contention = options->report_contention;
    out->memory_interval_ns = (uint64_t)(options->memory_interval_s * 1e9);
    out->disks.sysfs = options->sysfs_root ?: "/sys";
    for (int i = 0; i < PJ_N_RESOURCES; i++) {
        int err = wanted[i] ? pj_root_in_controller(root, controllers[i], &out->of[i]) : -ENOENT;
        if (pj_is_shortage(err))
            return err;
        if (err < 0)
            out->of[i].path[0] = '\0';
        out->has_any |= err == 0;
        out->has_counters |= err == 0 && i != PJ_MEMORY;
    }
    return 0;
}

int pj_usage_open_memory(const struct pj_usage_roots *roots)
{
    const char *path = roots->of[PJ_MEMORY].path;

    return *path ? open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
}

/* Returns the bytes in use, or -errno. */
static int64_t read_working_set(int root_fd, const char *below, bool v1)
{
    const char *dir = *below ? below + 1 : ".";
    const char *charged_file = v1 ? "memory.usage_in_bytes" : "memory.current";
    char stat[STAT_SIZE];
    uint64_t charged = 0, inactive = 0;

    int err = pj_file_read_once_at(root_fd, dir, charged_file, stat, sizeof stat)
        ?: pj_parse_u64(stat, &charged)
        ?: pj_file_read_once_at(root_fd, dir, "memory.stat", stat, sizeof stat)
        ?: pj_parse_keyed(stat, v1 ? "total_inactive_file" : "inactive_file", &inactive);
    return err < 0 ? err : (int64_t)(charged - MIN(inactive, charged));
}

void pj_usage_read_memory(const struct pj_usage_roots *roots, int root_fd, const char *below,
                          struct pj_memory_cache *cache, struct pj_usage *usage)
{
    uint64_t now_ns = pj_now_ns();

    if (now_ns >= cache->earliest_ns && (cache->may_have_run || now_ns >= cache->expires_ns)) {
        int64_t used_bytes = read_working_set(root_fd, below, roots->of[PJ_MEMORY].v1);

        if (used_bytes != cache->used_bytes || cache->changed_ns == 0 || cache->may_have_run ||
            (used_bytes < 0 && pj_is_shortage((int)used_bytes)))
            *cache = (struct pj_memory_cache){.used_bytes = used_bytes, .changed_ns = now_ns};
        cache->expires_ns = now_ns + MIN(now_ns - cache->changed_ns, MAX_CACHE_NS);

        /* A little early, so that a sweep's jitter does not put it off by a whole interval. */
        cache->earliest_ns = now_ns + roots->memory_interval_ns / 32 * 31;
    }
    if (cache->used_bytes >= 0)
        pj_usage_set(usage, PJ_MEMORY_BYTES, (uint64_t)cache->used_bytes);
}

/* Follows the first of each device's slaves. Returns how many there are on the way, or -errno. */
static int read_level(const char *sysfs, unsigned long major, unsigned long minor)
{
    char path[PATH_MAX];
    int level = 0;

    pj_format(path, sizeof path, "dev/block/%lu:%lu/slaves", major, minor);
    for (; level < N_LEVELS - 1; level++) {
        PJ_AUTO_STRINGS struct pj_strings slaves = {0};

        int err = pj_dir_list(sysfs, path, &slaves);
        if (err < 0 && err != -ENOENT)
            return err;
        if (slaves.count == 0)
            break;
        pj_append(path, sizeof path, "/", "%s/slaves", slaves.items[0]);
    }
    return level;
}

static int level_of(struct pj_disks *disks, const char *line)
{
    char *colon;
    unsigned long major = strtoul(line, &colon, 10);
    unsigned long minor = *colon == ':' ? strtoul(colon + 1, NULL, 10) : 0;
    uint32_t number = (uint32_t)(major << MINOR_BITS | minor);

    struct pj_disk *disk = &disks->seen[number % PJ_DISKS_REMEMBERED];
    if (disk->number != number || disk->level < 0)
        *disk = (struct pj_disk){number, read_level(disks->sysfs, major, minor)};
    return disk->level;
}

int pj_disks_sum(struct pj_disks *disks, const char *text, const char *key, uint64_t *out)
{
    uint64_t sums[N_LEVELS] = {0}, largest = 0;

    for (const char *line = text; line; line = pj_next_line(line)) {
        const char *at = memmem(line, strcspn(line, "\n"), key, strlen(key));
        if (!at)
            continue;

        int level = level_of(disks, line);
        if (level < 0)
            return level;
        sums[level] += strtoull(at + strlen(key), NULL, 10);
        largest = MAX(largest, sums[level]);
    }
    *out = largest;
    return 0;
}

/* A file with a line or more for each device, and the keys of the figures that it has. */
struct io_file {
    const char *name;
    const char *keys[PJ_WRITES + 1];
};

static const struct io_file io_stat = {
    "io.stat", {[PJ_READ_BYTES] = " rbytes=", " wbytes=", " rios=", " wios="}};
static const struct io_file v1_bytes = {"blkio.throttle.io_service_bytes_recursive",
                                        {[PJ_READ_BYTES] = " Read ", " Write "}};
static const struct io_file v1_requests = {"blkio.throttle.io_serviced_recursive",
                                           {[PJ_READS] = " Read ", " Write "}};

static void read_io(const char *dir, struct pj_disks *disks, const struct io_file *file,
                    struct pj_usage *usage)
{
    char stat[IO_STAT_SIZE];
    uint64_t sum;

    if (pj_file_read(dir, file->name, stat, sizeof stat) < 0)
        return;
    for (enum pj_figure figure = PJ_READ_BYTES; figure <= PJ_WRITES; figure++) {
        if (file->keys[figure] && pj_disks_sum(disks, stat, file->keys[figure], &sum) == 0)
            pj_usage_set(usage, figure, sum);
    }
}

/* "some avg10=0.00 avg60=0.00 avg300=0.00 total=12345", and the same for "full". */
static void read_stalls(const char *dir, const char *file, enum pj_figure some, enum pj_figure full,
                        struct pj_usage *usage)
{
    char text[256];

    if (pj_file_read(dir, file, text, sizeof text) < 0)
        return;

    for (const char *line = text; line; line = pj_next_line(line)) {
        const char *total = strstr(line, "total=");

        if (total)
            pj_usage_set(usage, pj_skip_prefix(line, "full") ? full : some,
                         strtoull(total + strlen("total="), NULL, 10));
    }
}

/* Returns false if the resource is not reported. */
static bool find_dir(const struct pj_root *root, const char *below, char dir[PATH_MAX])
{
    if (!root->path[0] || strlen(root->path) + strlen(below) >= PATH_MAX)
        return false;
    stpcpy(stpcpy(dir, root->path), below);
    return true;
}

int pj_usage_read_cpu(const struct pj_root *root, const char *below, uint64_t *usage_ns)
{
    char dir[PATH_MAX], stat[STAT_SIZE];
    uint64_t usage_us = 0;

    if (!find_dir(root, below, dir))
        return -ENOENT;
    if (root->v1)
        return pj_file_read_u64(dir, "cpuacct.usage", usage_ns);

    int err = pj_file_read_once(dir, "cpu.stat", stat, sizeof stat)
                  ?: pj_parse_keyed(stat, "usage_usec", &usage_us);
    *usage_ns = usage_us * 1000;
    return err;
}

void pj_usage_read(struct pj_usage_roots *roots, const char *below, const struct pj_usage *last,
                   struct pj_usage *out)
{
    char dir[PATH_MAX];

    out->known = 0;
    if (find_dir(&roots->of[PJ_IO], below, dir)) {
        if (roots->of[PJ_IO].v1) {
            read_io(dir, &roots->disks, &v1_bytes, out);
            read_io(dir, &roots->disks, &v1_requests, out);
        } else {
            read_io(dir, &roots->disks, &io_stat, out);
        }
    }
    if (find_dir(&roots->of[PJ_PRESSURE], below, dir)) {
        read_stalls(dir, "cpu.pressure", PJ_CPU_SOME_US, PJ_CPU_FULL_US, out);
        if (roots->wants_all_pressure) {
            read_stalls(dir, "memory.pressure", PJ_MEMORY_SOME_US, PJ_MEMORY_FULL_US, out);
            read_stalls(dir, "io.pressure", PJ_IO_SOME_US, PJ_IO_FULL_US, out);
        }
    }
    if (roots->wants_periods && find_dir(&roots->of[PJ_THROTTLING], below, dir))
        pj_throttling_read_periods(dir, out);
    if (roots->wants_contention)
        pj_throttling_read_time(&roots->of[PJ_THROTTLING], below, last, out);
}

void pj_usage_subtract(struct pj_usage *usage, struct pj_usage *last)
{
    const struct pj_usage now = *usage;

    /* A sum over devices falls when one is removed, and then says nothing about this sweep. */
    for (enum pj_figure i = PJ_MEMORY_BYTES + 1; i < PJ_N_FIGURES; i++) {
        if (pj_usage_has(&now, i) && pj_usage_has(last, i) && now.figures[i] >= last->figures[i])
            usage->figures[i] -= last->figures[i];
        else
            usage->known &= ~(1U << i);
    }
    *last = now;
}
