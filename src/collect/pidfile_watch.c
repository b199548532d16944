/* SPDX-License-Identifier: MIT */
#include "collect/pidfile_watch.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/name.h"
#include "base/text.h"
#include "perf/trial.h"

#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#define CLOCK_SLACK_S 1.0

struct pj_pidfile_watch {
    struct pj_labels *labels;
    char name[PJ_NAME_SIZE]; /* for the log */
    const char *pid_file;
    struct pj_process *process; /* NULL while it is waited for */
    pid_t pid;
    uint64_t began_ns;
    struct timespec written; /* the PID file's time, when it was last followed */
    struct pj_fault absent;
    struct pj_count counts[PJ_MAX_SLOTS];
};

static double seconds_of(struct timespec time)
{
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static bool is_in_memory(const char *path)
{
    struct statfs fs;

    return statfs(path, &fs) == 0 && fs.f_type == TMPFS_MAGIC;
}

/* A process cannot have written its PID file before it began. But a file on tmpfs that seems older
 * than the boot only shows that the clock has been stepped since, as on a host with no RTC. */
static bool began_after(uint64_t began_ns, const char *path, struct timespec written)
{
    struct timespec wall, uptime;

    clock_gettime(CLOCK_REALTIME, &wall);
    clock_gettime(CLOCK_BOOTTIME, &uptime);

    double after_boot_s = seconds_of(written) - (seconds_of(wall) - seconds_of(uptime));
    if (after_boot_s < 0 && is_in_memory(path))
        return false;
    return pj_seconds(began_ns) > after_boot_s + CLOCK_SLACK_S;
}

static int read_pid(const char *path, pid_t *pid, struct timespec *written, struct pj_error *why)
{
    struct stat status;
    char text[64];

    int err = stat(path, &status) < 0
                  ? -errno
                  : pj_file_read(*path == '/' ? "" : ".", path, text, sizeof text);
    if (err < 0)
        return PJ_FAIL(why, err, "%s", pj_strerror(err));

    /* Some daemons write more lines after the first. */
    text[strcspn(text, "\n")] = '\0';
    if (pj_parse_int(pj_trim(text), pid) < 0 || *pid <= 0)
        return PJ_FAIL(why, -EINVAL, "it does not hold a process id");

    *written = status.st_mtim;
    return 0;
}

static int attach(struct pj_pidfile_watches *watches, struct pj_pidfile_watch *watch,
                  struct pj_error *why)
{
    struct pj_process *process;
    struct timespec written;
    uint64_t began_ns;
    pid_t pid;

    int err = read_pid(watch->pid_file, &pid, &written, why);
    if (err < 0)
        return err;
    if (watch->process && pid == watch->pid)
        return 0;
    if (pj_process_began(pid, &began_ns) < 0)
        return PJ_FAIL(why, -ESRCH, "process %d is not running", pid);

    bool outlived = pid == watch->pid && memcmp(&written, &watch->written, sizeof written) == 0;
    if (outlived || began_after(began_ns, watch->pid_file, written))
        return PJ_FAIL(why, -ESRCH,
                       "it is older than process %d, so that id has been reused (if the clock was "
                       "stepped forward instead, touch the file)",
                       pid);

    err = pj_process_open(watches->plan, pid, false, &watches->machine->files, &process);
    if (err < 0) {
        pj_trial_explain(err, why);
        return err;
    }
    if (!pj_process_is_alive(pid, began_ns)) {
        pj_process_free(process);
        return PJ_FAIL(why, -ESRCH, "process %d is not running", pid);
    }

    pj_process_free(watch->process);
    watch->process = process;
    watch->pid = pid;
    watch->began_ns = began_ns;
    watch->written = written;
    return 0;
}

static void follow(struct pj_pidfile_watches *watches, struct pj_pidfile_watch *watch)
{
    const struct pj_log *log = watches->machine->log;
    struct pj_error why;

    if (watch->process && !pj_process_is_alive(watch->pid, watch->began_ns))
        pj_process_free(PJ_TAKE(watch->process));

    if (attach(watches, watch, &why) == 0)
        pj_fault_clear(&watch->absent, log, "counting %s, process %d", watch->name, watch->pid);
    else if (!watch->process)
        pj_fault_raise(&watch->absent, log, "waiting for the process %s: PidFile %s: %s",
                       watch->name, watch->pid_file, why.text);
}

int pj_pidfile_watches_open(struct pj_pidfile_watches *watches, struct pj_machine *machine,
                            const struct pj_plan *plan)
{
    const struct pj_option_lines *blocks = &machine->options->processes;

    *watches = (struct pj_pidfile_watches){machine, plan, NULL, 0};
    watches->items = calloc(blocks->count + 1, sizeof *watches->items);
    if (!watches->items)
        return -ENOMEM;

    while (watches->count < blocks->count) {
        char **block = blocks->items[watches->count].items;
        struct pj_pidfile_watch *watch = &watches->items[watches->count++];

        pj_name_make(watch->name, (size_t)machine->options->max_name_length, block[0]);
        watch->pid_file = block[1];
        watch->labels = pj_labels_share(&(struct pj_labels){.of[PJ_LABEL_NAME] = block[0]});
        if (!watch->labels)
            return -ENOMEM;
        follow(watches, watch);
    }
    return 0;
}

static void close_watches(void *self)
{
    struct pj_pidfile_watches *watches = self;

    for (size_t i = 0; i < watches->count; i++) {
        pj_process_free(watches->items[i].process);
        pj_labels_unref(watches->items[i].labels);
    }
    free(watches->items);
}

static void read_watches(void *self)
{
    struct pj_pidfile_watches *watches = self;

    for (struct pj_pidfile_watch *w = watches->items; w < watches->items + watches->count; w++) {
        memset(w->counts, 0, sizeof w->counts);
        if (w->process)
            pj_process_read(w->process, &w->counts[PJ_TIME_SLOT], &w->counts[PJ_SLOT_OF(0)]);
    }
}

static void add_sample(struct pj_snapshot *snapshot, uint64_t id,
                       const struct pj_pidfile_watch *watch)
{
    size_t n_slots = pj_setup_shape(snapshot->setup).n_slots;

    struct pj_sample *sample = pj_samples_add(&snapshot->processes, id, watch->labels);
    if (!sample || !watch->process)
        return;

    struct pj_count *counts = pj_snapshot_add_counts(snapshot, sample, n_slots);
    if (counts)
        memcpy(counts, watch->counts, n_slots * sizeof *counts);
}

/* A restart is followed only after the old process's last counts are in. */
static void fill(void *self, struct pj_snapshot *snapshot)
{
    struct pj_pidfile_watches *watches = self;

    for (size_t i = 0; i < watches->count; i++) {
        struct pj_pidfile_watch *watch = &watches->items[i];

        /* The accounting knows a process by its position, so none may follow a missing one. */
        if (snapshot->processes.count == i)
            add_sample(snapshot, i + 1, watch);
        follow(watches, watch);
    }
}

const struct pj_collector_ops pj_pidfile_watches_ops = {
    .read = read_watches, .fill = fill, .close = close_watches};
