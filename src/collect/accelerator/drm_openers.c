/* SPDX-License-Identifier: MIT */
#include "collect/accelerator/drm_openers.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/index.h"
#include "base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define LISTING_PERIOD_NS (5 * PJ_SECOND)
#define MIN_PAUSE_NS (2 * PJ_SECOND)
#define MAX_PAUSE_NS (600 * PJ_SECOND)
#define MAX_FDS 8192 /* of each process */
#define MAX_OPENERS 16384

static void forget_process(struct pj_drm_openers *openers, pid_t pid)
{
    size_t n_kept = 0;

    for (size_t i = 0; i < openers->count; i++) {
        if (openers->items[i].pid != pid)
            openers->items[n_kept++] = openers->items[i];
    }
    openers->count = n_kept;
}

static void search_process(struct pj_drm_openers *openers, const char *proc, pid_t pid)
{
    PJ_AUTO_STRINGS struct pj_strings fds = {0};
    char dir[PATH_MAX], path[PATH_MAX], target[64];
    bool has_kfd = false;

    pj_format(dir, sizeof dir, "%s/%d/fd", proc, pid);

    int dir_fd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    openers->n_denied += dir_fd < 0 && errno == EACCES;
    if (dir_fd < 0 || pj_fd_list(dir_fd, MAX_FDS, &fds) < 0)
        return;

    forget_process(openers, pid);

    size_t first = openers->count;
    for (size_t i = 0; i < fds.count; i++) {
        pj_format(path, sizeof path, "%s/%s", dir, fds.items[i]);

        ssize_t length = readlink(path, target, sizeof target - 1);
        openers->n_denied += i == 0 && length < 0 && errno == EACCES;
        openers->n_allowed += i == 0 && length >= 0;
        target[MAX(length, 0)] = '\0';
        has_kfd |= strcmp(target, "/dev/kfd") == 0;
        if (pj_skip_prefix(target, "/dev/dri/") && openers->count < MAX_OPENERS &&
            PJ_RESERVE(openers->items, openers->capacity, openers->count + 1) == 0)
            openers->items[openers->count++] =
                (struct pj_drm_opener){pid, (int)strtol(fds.items[i], NULL, 10), false};
    }
    for (size_t i = first; i < openers->count; i++)
        openers->items[i].has_kfd = has_kfd;
}

static int compare_pids(const void *a, const void *b)
{
    return PJ_COMPARE(((const struct pj_searched *)a)->pid, ((const struct pj_searched *)b)->pid);
}

/* Those that are there at the start are taken to be old, and their searches are spread out. */
static void list_processes(struct pj_drm_openers *openers, const char *proc)
{
    PJ_AUTO_STRINGS struct pj_strings names = {0};
    size_t count = 0;

    int fd = open(proc, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || pj_fd_list(fd, SIZE_MAX, &names) < 0)
        return;

    struct pj_searched *listed = calloc(names.count + 1, sizeof *listed);
    if (!listed)
        return;

    for (size_t i = 0; i < names.count; i++) {
        struct pj_searched next = {0};
        if (pj_parse_int(names.items[i], &next.pid) < 0)
            continue;

        const struct pj_searched *known = NULL;
        if (openers->processes)
            known =
                bsearch(&next, openers->processes, openers->n_processes, sizeof next, compare_pids);
        else
            next.pause_ns = MAX_PAUSE_NS / 4 + MAX_PAUSE_NS / 4 * i / names.count;
        listed[count++] = known ? *known : next;
    }
    qsort(listed, count, sizeof *listed, compare_pids);
    free(openers->processes);
    openers->processes = listed;
    openers->n_processes = count;
}

static uint64_t longer(uint64_t pause_ns)
{
    return pj_back_off_ns(pause_ns, MIN_PAUSE_NS, MAX_PAUSE_NS);
}

void pj_drm_openers_update(struct pj_drm_openers *openers, const char *proc, bool is_urgent)
{
    uint64_t now_ns = pj_now_ns();
    bool searches_all = is_urgent && now_ns >= openers->all_due_ns;

    forget_process(openers, 0);
    if (searches_all) {
        openers->all_pause_ns = longer(openers->all_pause_ns);
        openers->all_due_ns = now_ns + openers->all_pause_ns;
    } else if (!is_urgent) {
        openers->all_pause_ns = 0;
        openers->all_due_ns = MIN(openers->all_due_ns, now_ns + LISTING_PERIOD_NS);
    }
    if (searches_all || !openers->processes || now_ns - openers->listed_ns >= LISTING_PERIOD_NS) {
        list_processes(openers, proc);
        openers->listed_ns = now_ns;
    }

    for (size_t i = 0; openers->processes && i < openers->n_processes; i++) {
        struct pj_searched *process = &openers->processes[i];

        if (searches_all || now_ns >= process->due_ns)
            search_process(openers, proc, process->pid);
        if (now_ns >= process->due_ns) {
            process->pause_ns = longer(process->pause_ns);
            process->due_ns = now_ns + process->pause_ns;
        }
    }
}

void pj_drm_openers_clear(struct pj_drm_openers *openers)
{
    free(openers->items);
    free(openers->processes);
}
