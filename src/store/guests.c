/* SPDX-License-Identifier: MIT */
#include "store/guests.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/worker.h"
#include "store/guest_tree.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#define MAX_MACHINES 4096
#define LAST_PATIENCE_NS (2 * PJ_SECOND)

struct machines {
    struct machine {
        char name[NAME_MAX + 1];
        struct pj_handover more; /* still to be added to its totals */
    } * items;
    size_t count, capacity;
};

struct job {
    struct pj_worker worker;
    struct machines machines; /* those whose totals could not be saved stay */
    struct pj_error error;    /* the first, or empty */
    int top_fd;
    char top[];
};

struct pj_guests {
    const struct pj_options *options;
    const struct pj_log *log;
    struct job *job;
    struct machines waiting;
    struct pj_fault fault;
};

/* It is locked, since two daemons would add each joule twice. */
static int open_top(struct job *job)
{
    struct stat status;

    if (job->top_fd >= 0 && fstat(job->top_fd, &status) == 0 && status.st_nlink > 0)
        return 0;

    pj_close_cleanup(&job->top_fd);
    mkdir(job->top, 0755);
    job->top_fd = open(job->top, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (job->top_fd >= 0 && flock(job->top_fd, LOCK_EX | LOCK_NB) == 0)
        return 0;

    int err = -errno;
    pj_close_cleanup(&job->top_fd);
    job->top_fd = -1;
    if (err != -EWOULDBLOCK)
        return PJ_FAIL(&job->error, err, "%s. Make it, or grant access there", pj_strerror(err));

    job->machines.count = 0;
    return PJ_FAIL(&job->error, err, "another daemon is writing there. Stop one of the two");
}

static void write_trees(void *context)
{
    struct job *job = context;
    struct machines *machines = &job->machines;
    size_t n_left = 0;

    job->error.text[0] = '\0';
    if (open_top(job) < 0)
        return;

    for (size_t i = 0; i < machines->count; i++) {
        const struct machine *machine = &machines->items[i];
        struct pj_handover totals;

        int unsaved = pj_guest_totals_add(job->top_fd, machine->name, &machine->more, &totals);
        int err = unsaved ?: pj_guest_tree_write(job->top_fd, machine->name, &totals);
        if (err < 0 && !job->error.text[0])
            pj_error_set(&job->error,
                         "%s, for the machine %s. Make room there, or empty that machine's folder",
                         pj_strerror(err), machine->name);
        if (unsaved)
            memmove(&machines->items[n_left++], machine, sizeof *machine);
    }
    machines->count = n_left;
}

static void free_job(void *context)
{
    struct job *job = context;

    pj_close_cleanup(&job->top_fd);
    free(job->machines.items);
    free(job);
}

static bool is_wanted(const struct pj_options *options)
{
    return options->is_daemon && options->guest_powercap;
}

static void *open_guests(const struct pj_options *options, const struct pj_log *log)
{
    static const struct pj_job_type type = {"perfjoule trees", write_trees, free_job};
    PJ_AUTO_FREE struct pj_guests *guests = calloc(1, sizeof *guests);

    struct job *job = guests ? calloc(1, sizeof *job + strlen(options->guest_powercap) + 1) : NULL;
    if (!job)
        return NULL;

    pj_worker_init(&job->worker, &type);
    stpcpy(job->top, options->guest_powercap);
    job->top_fd = -1;
    *guests = (struct pj_guests){.options = options, .log = log, .job = job};
    return PJ_TAKE(guests);
}

/* NULL if there is no room. */
static struct pj_handover *find_machine(struct machines *machines, const char *name)
{
    for (size_t i = 0; i < machines->count; i++) {
        if (strcmp(machines->items[i].name, name) == 0)
            return &machines->items[i].more;
    }
    if (machines->count == MAX_MACHINES ||
        PJ_RESERVE(machines->items, machines->capacity, machines->count + 1) < 0)
        return NULL;

    struct machine *machine = memset(&machines->items[machines->count++], 0, sizeof *machine);
    pj_format(machine->name, sizeof machine->name, "%s", name);
    return &machine->more;
}

/* Only root's machines get a tree, since a user can give a cgroup any name. */
static bool gets_tree(const struct pj_subject *workload)
{
    return workload && workload->labels->kind == PJ_KIND_VM && workload->labels->owner == 0 &&
           !workload->is_incomplete;
}

/* Its own name if that can be a folder's, and else that of its series. */
static const char *folder_of(const struct pj_subject *workload)
{
    const char *name = workload->labels->of[PJ_LABEL_NAME] ?: "";

    if (*name && *name != '.' && !strchr(name, '/') && strlen(name) <= NAME_MAX)
        return name;
    return workload->name;
}

/* What one cgroup of a machine got in this sweep. Returns false if no domain is known. */
static bool find_step(const struct pj_allocation *allocation, const struct pj_cgroup_charge *charge,
                      struct pj_handover *step)
{
    const struct pj_snapshot *snapshot = allocation->snapshot;
    bool is_known = false;

    *step = (struct pj_handover){.time_ns = snapshot->time_ns,
                                 .covered_ns = pj_snapshot_elapsed_ns(snapshot),
                                 .has_idle = allocation->options->share_idle};
    pj_printable(step->host, sizeof step->host, allocation->options->host_name);

    for (enum pj_domain_id domain = 0; domain < PJ_N_HANDED_OVER; domain++) {
        const struct pj_book *book = pj_allocation_find(allocation, domain);
        if (!book)
            continue;

        step->has[domain] = true;
        step->energy_uj[domain] = charge->energy_uj[domain];
        if (step->has_idle)
            step->energy_uj[domain] += charge->idle_uj[domain];
        step->knows[domain] = book->is_divided || step->energy_uj[domain] > 0;
        is_known |= step->knows[domain];
    }
    return is_known;
}

static void complain(struct pj_guests *guests, const char *why)
{
    pj_fault_raise(&guests->fault, guests->log, "cannot write in GuestPowercap %.200s: %.600s",
                   guests->options->guest_powercap, why);
}

static void start_writing(struct pj_guests *guests, uint64_t patience_ns)
{
    struct job *job = guests->job;

    if (!pj_worker_wait(&job->worker, patience_ns)) {
        if (pj_now_ns() - job->worker.started_ns > PJ_STALL_NS)
            complain(guests, "it does not answer. Put it on a local disk");
        return;
    }
    if (job->error.text[0])
        complain(guests, job->error.text);
    else
        pj_fault_clear(&guests->fault, guests->log, "GuestPowercap is written again");

    for (; guests->waiting.count > 0; guests->waiting.count--) {
        const struct machine *machine = &guests->waiting.items[guests->waiting.count - 1];

        struct pj_handover *more = find_machine(&job->machines, machine->name);
        if (!more)
            break;
        pj_handover_add(more, &machine->more);
    }
    if (job->machines.count > 0)
        pj_worker_start(&job->worker);
}

static void take_results(void *self, const struct pj_allocation *allocation,
                         const struct pj_report *report)
{
    struct pj_guests *guests = self;

    for (size_t i = 0; i < allocation->n_cgroups; i++) {
        const struct pj_subject *workload = allocation->names[i].subjects[PJ_SCOPE_WORKLOAD];
        struct pj_handover step;

        if (!gets_tree(workload) || !find_step(allocation, &allocation->charges[i], &step))
            continue;

        struct pj_handover *more = find_machine(&guests->waiting, folder_of(workload));
        if (!more)
            continue;

        /* A machine has two cgroups in the sweep in which it restarts. The time counts once. */
        if (more->time_ns == step.time_ns)
            step.covered_ns = 0;
        pj_handover_add(more, &step);
    }
    start_writing(guests, 0);
}

static void close_guests(void *self)
{
    struct pj_guests *guests = self;
    struct pj_worker *worker = &guests->job->worker;
    start_writing(guests, LAST_PATIENCE_NS);
    pj_worker_wait(worker, LAST_PATIENCE_NS);
    pj_worker_free(worker);
    free(guests->waiting.items);
    free(guests);
}

const struct pj_sink_type pj_guests_sink = {
    .is_wanted = is_wanted,
    .open = open_guests,
    .take_results = take_results,
    .close = close_guests,
};
