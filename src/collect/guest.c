/* SPDX-License-Identifier: MIT */
#include "collect/guest.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/index.h"
#include "base/worker.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* The two machines' clocks may differ, so a step is dated by when it is seen. */
#define POLL_NS (100 * PJ_MILLISECOND)
#define JITTER_NS PJ_SECOND
#define START_PATIENCE_NS (2 * PJ_SECOND)
#define STEPS_TO_WARN 3
#define STEPS_TO_PAY 3

/* A shared folder can hang. */
struct pj_guest_job {
    struct pj_worker worker;
    int err;
    struct pj_handover found;
    uint64_t read_ns;
    char root[];
};

static void read_tree(void *context)
{
    struct pj_guest_job *job = context;
    char text[PJ_HANDOVER_SIZE];

    job->err = pj_file_read(job->root, PJ_HANDOVER_FILE, text, sizeof text)
                   ?: pj_handover_parse(text, &job->found);
    job->read_ns = pj_now_ns();
}

/* Turns the host's totals into their increase since `before`. Returns false if they do not follow
 * on from `before`, as when the host has lost its totals. */
static bool subtract(struct pj_handover *step, const struct pj_handover *before)
{
    bool follows = before->host[0] && step->covered_ns > before->covered_ns;

    step->covered_ns -= before->covered_ns;
    for (size_t i = 0; i < PJ_N_HANDED_OVER; i++) {
        step->energy_uj[i] -= before->energy_uj[i];
        follows &=
            (double)step->energy_uj[i] <= PJ_MAX_PLATFORM_WATTS * (double)step->covered_ns / 1e3;
    }
    return follows;
}

/* The first step is left out, since most of its work was done before we began to count. */
static void take_answer(struct pj_guest *guest, uint64_t patience_ns)
{
    struct pj_guest_job *job = guest->job;

    if (!guest->is_asked || !pj_worker_wait(&job->worker, patience_ns))
        return;

    guest->is_asked = false;
    if (job->err == -EPROTONOSUPPORT)
        pj_fault_raise(&guest->fault, guest->machine->log,
                       "the tree in %s is from a newer perfjoule. Upgrade this one", job->root);
    if (job->err < 0 || job->found.covered_ns == guest->latest.covered_ns)
        return;

    struct pj_handover step = job->found;
    bool follows = subtract(&step, &guest->latest);
    guest->latest = job->found;
    if (!follows)
        return;

    if (guest->stepped_ns > 0)
        pj_handover_add(&guest->pending, &step);
    guest->stepped_ns = job->read_ns;
    guest->span_ns = step.covered_ns;
}

static void attend(void *self)
{
    struct pj_guest *guest = self;
    uint64_t now_ns = pj_now_ns();

    take_answer(guest, 0);
    if (!guest->job || now_ns < guest->due_ns)
        return;
    guest->is_asked = guest->is_asked || pj_worker_start(&guest->job->worker) == 0;
    guest->due_ns = now_ns + (guest->latest.host[0] ? POLL_NS : PJ_SECOND);
}

static uint64_t due_ns(const void *self)
{
    const struct pj_guest *guest = self;

    return guest->job ? guest->due_ns : UINT64_MAX;
}

static void add_energy(struct pj_guest *guest, struct pj_snapshot *snapshot)
{
    uint64_t covered_ns = guest->pending.covered_ns;
    uint64_t end_ns = covered_ns > 0 ? MIN(guest->stepped_ns, snapshot->end_ns) : 0;
    uint64_t begin_ns = end_ns - MIN(covered_ns, end_ns);

    if (guest->given_until_ns < end_ns && begin_ns < guest->given_until_ns + JITTER_NS)
        begin_ns = MAX(guest->given_until_ns, begin_ns - MIN(JITTER_NS, begin_ns));
    if (PJ_RESERVE(snapshot->energy, snapshot->energy_capacity,
                   snapshot->n_energy + PJ_N_HANDED_OVER) < 0)
        return;

    for (enum pj_domain_id domain = 0; domain < PJ_N_HANDED_OVER; domain++) {
        uint64_t energy_uj = guest->pending.energy_uj[domain];

        if (!guest->latest.has[domain] && energy_uj == 0)
            continue;

        struct pj_energy_sample *sample = pj_snapshot_add_energy(snapshot, domain, 0);
        sample->step_ns = guest->span_ns;
        sample->energy_uj = energy_uj;
        if (guest->pending.knows[domain] || energy_uj > 0) {
            sample->begin_ns = begin_ns;
            sample->end_ns = end_ns;
        }
    }
    guest->given_until_ns = MAX(guest->given_until_ns, end_ns);
    guest->pending = (struct pj_handover){0};
}

/* Samples and creditors both begin with their id. */
static int compare_ids(const void *a, const void *b)
{
    return PJ_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void *find_id(uint64_t id, void *items, size_t count, size_t size)
{
    return count > 0 ? bsearch(&id, items, count, size, compare_ids) : NULL;
}

static void note_creditors(struct pj_guest *guest, const struct pj_snapshot *snapshot)
{
    size_t n_known = guest->n_creditors;

    for (size_t i = 0; i < snapshot->cgroups.count; i++) {
        const struct pj_sample *sample = &snapshot->cgroups.items[i];
        struct pj_creditor *creditor =
            find_id(sample->id, guest->creditors, n_known, sizeof *creditor);
        bool ran = sample->counts != PJ_NO_COUNTS;

        if (creditor)
            pj_labels_unref(creditor->labels);
        else if (ran && PJ_RESERVE(guest->creditors, guest->capacity, guest->n_creditors + 1) == 0)
            creditor = &guest->creditors[guest->n_creditors++];
        else
            continue;

        *creditor = (struct pj_creditor){sample->id, ran ? snapshot->end_ns : creditor->ran_ns,
                                         pj_labels_ref(sample->labels), sample->is_pending};
    }
    if (guest->n_creditors > n_known)
        qsort(guest->creditors, guest->n_creditors, sizeof *guest->creditors, compare_ids);
}

/* A cgroup's joules come after its work, so one that has ended stays until it has had them. */
static void keep_creditors(struct pj_guest *guest, struct pj_snapshot *snapshot)
{
    uint64_t step_ns = MAX(guest->span_ns, snapshot->end_ns - snapshot->begin_ns);
    struct pj_samples *samples = &snapshot->cgroups;
    size_t n_there = samples->count, n_kept = 0;

    for (size_t i = 0; i < guest->n_creditors; i++) {
        struct pj_creditor creditor = guest->creditors[i];
        struct pj_sample *sample = find_id(creditor.id, samples->items, n_there, sizeof *sample);

        if (snapshot->begin_ns > creditor.ran_ns + STEPS_TO_PAY * step_ns + JITTER_NS ||
            (!sample && creditor.is_pending)) {
            pj_labels_unref(creditor.labels);
            continue;
        }
        guest->creditors[n_kept++] = creditor;
        if (sample)
            sample->is_gone = false;
        else
            pj_samples_add(samples, creditor.id, creditor.labels);
    }
    guest->n_creditors = n_kept;
    if (samples->count > n_there)
        qsort(samples->items, samples->count, sizeof *samples->items, compare_ids);
}

static void fill(void *self, struct pj_snapshot *snapshot)
{
    struct pj_guest *guest = self;

    take_answer(guest, 0);
    snapshot->inside_host = guest->latest.host;
    if (guest->stepped_ns == 0)
        return;

    add_energy(guest, snapshot);
    note_creditors(guest, snapshot);
    keep_creditors(guest, snapshot);
    if (snapshot->end_ns > guest->stepped_ns + STEPS_TO_WARN * guest->span_ns + JITTER_NS)
        pj_fault_raise(&guest->fault, guest->machine->log,
                       "the tree in %s stands still, so power is not known. Check perfjoule on the "
                       "host, and that the folder is mounted with no cache",
                       guest->machine->options->powercap_root);
    else
        pj_fault_clear(&guest->fault, guest->machine->log,
                       "the host's energy figures are being updated again");
}

static void close_guest(void *self)
{
    struct pj_guest *guest = self;

    while (guest->n_creditors > 0)
        pj_labels_unref(guest->creditors[--guest->n_creditors].labels);
    free(guest->creditors);
    if (guest->job)
        pj_worker_free(&guest->job->worker);
}

int pj_guest_open(struct pj_guest *guest, const struct pj_machine *machine, struct pj_error *error)
{
    static const struct pj_job_type type = {"perfjoule guest", read_tree, free};
    const struct pj_options *options = machine->options;

    guest->machine = machine;
    if (!options->powercap_root ||
        (options->energy_source != PJ_SOURCE_AUTO && options->energy_source != PJ_SOURCE_POWERCAP))
        return 0;

    guest->job = calloc(1, sizeof *guest->job + strlen(options->powercap_root) + 1);
    if (!guest->job)
        return PJ_NO_MEMORY(error);

    pj_worker_init(&guest->job->worker, &type);
    stpcpy(guest->job->root, options->powercap_root);
    attend(guest);
    take_answer(guest, START_PATIENCE_NS);
    guest->due_ns = pj_now_ns();
    return 0;
}

const struct pj_collector_ops pj_guest_ops = {
    .fill = fill, .attend = attend, .due_ns = due_ns, .close = close_guest};
