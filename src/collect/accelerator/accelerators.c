/* SPDX-License-Identifier: MIT */
#include "collect/accelerator/accelerators.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/worker.h"
#include "collect/target.h"
#include "track/tracer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A little over 1 s, so that with an interval of 1 s no extra poll comes just before each sweep. */
#define POLL_NS (1100 * PJ_MILLISECOND)
#define SEARCH_NS (5 * PJ_SECOND) /* for a vendor that has no GPU so far */
#define PATIENCE_NS (50 * PJ_MILLISECOND)
#define LONG_PATIENCE_NS (3 * PJ_SECOND) /* at the start, and in `stat` */
#define SWEEPS_BEHIND 30
#define INTEGRATED_INTEL "0000:00:02.0"

struct pj_gpu_job {
    struct pj_worker worker;
    const struct pj_vendor *vendor;
    bool is_last;
    uint64_t took_ns;
    struct pj_tracer tracer;
    struct pj_gpus gpus;
};

static void poll_vendor(void *context)
{
    struct pj_gpu_job *job = context;
    struct pj_gpus *gpus = &job->gpus;
    uint64_t began_ns = pj_now_ns();

    if (job->is_last) {
        job->vendor->stop(gpus);
        return;
    }

    pj_tracer_refresh(&job->tracer);
    for (size_t i = 0; i < PJ_MAX_DEVICES; i++)
        gpus->items[i].n_processes = 0;
    job->vendor->poll(gpus);

    for (struct pj_gpu *gpu = gpus->items; gpu < gpus->items + gpus->count; gpu++) {
        for (size_t i = 0; i < gpu->n_processes; i++)
            gpu->processes[i].path = pj_tracer_find(&job->tracer, gpu->processes[i].pid);
    }
    job->took_ns = pj_now_ns() - began_ns;
}

/* It calls no vendor, since that could hang the caller. */
static void free_job(void *context)
{
    struct pj_gpu_job *job = context;

    for (size_t i = 0; i < PJ_MAX_DEVICES; i++)
        free(job->gpus.items[i].processes);
    pj_tracer_clear(&job->tracer);
    free(job);
}

static int compare_addresses(const void *a, const void *b)
{
    return strcmp(((const struct pj_gpu_device *)a)->address,
                  ((const struct pj_gpu_device *)b)->address);
}

/* NULL if there are too many. */
static struct pj_gpu_device *find_device(struct pj_accelerators *all,
                                         const struct pj_vendor *vendor, const struct pj_gpu *gpu)
{
    for (size_t i = 0; i < all->n_devices; i++) {
        if (strcmp(all->devices[i].address, gpu->address) == 0)
            return &all->devices[i];
    }
    if (all->n_devices == PJ_MAX_DEVICES)
        return NULL;

    struct pj_gpu_device *device = &all->devices[all->n_devices++];
    memcpy(device->address, gpu->address, sizeof device->address);
    pj_format(device->name, sizeof device->name, "%.*s", (int)sizeof gpu->name - 1, gpu->name);
    device->vendor = vendor;
    pj_gpu_device_empty(device);
    return device;
}

static void take_answer(struct pj_accelerators *all, struct pj_poller *poller, uint64_t patience_ns)
{
    struct pj_gpus *gpus = &poller->job->gpus;

    if (!poller->is_asked || !pj_worker_wait(&poller->job->worker, patience_ns))
        return;

    poller->is_asked = gpus->is_unexplained = false;
    poller->has_devices |= gpus->count > 0;
    if (poller->sweeps_behind > 0 && poller->job->took_ns > PATIENCE_NS / 2)
        poller->sweeps_behind = SWEEPS_BEHIND;
    for (size_t i = 0; i < all->n_devices; i++)
        all->devices[i].is_away |= all->devices[i].vendor == poller->vendor;

    for (const struct pj_gpu *gpu = gpus->items; gpu < gpus->items + gpus->count; gpu++) {
        struct pj_gpu_device *device = find_device(all, poller->vendor, gpu);
        if (!device)
            continue;

        bool is_dropped = !gpu->trouble && pj_gpu_device_add(device, gpu);
        device->trouble = gpu->trouble;
        if (is_dropped && gpu->reading == 0 &&
            gpu->read_ns - device->odometer.read_ns > PJ_GPU_SILENCE_NS)
            device->trouble = "its sensor reads 0";
        device->is_away = device->trouble != NULL;
        all->samples_dropped += is_dropped;
        gpus->is_unexplained |= !device->is_away && device->is_unexplained;
    }

    if (gpus->obstacle.text[0] && (poller->is_expected || poller->has_devices))
        pj_fault_raise(&poller->obstacle, all->machine->log, "%s", gpus->obstacle.text);
    else
        pj_fault_clear(&poller->obstacle, all->machine->log, "GPUs are read through %s again",
                       poller->vendor->name);
}

static void ask(const struct pj_accelerators *all, struct pj_poller *poller)
{
    poller->due_ns =
        pj_now_ns() + (poller->has_devices || poller->is_expected ? POLL_NS : SEARCH_NS);
    if (poller->is_asked)
        return;
    if (all->target)
        poller->job->tracer.ancestor = *all->target;
    poller->is_asked = pj_worker_start(&poller->job->worker) == 0;
}

#define FOR_EACH_POLLER(p, all)                                                                    \
    for (__auto_type(p) = (all)->pollers; (p) < (all)->pollers + PJ_N_VENDORS && (p)->job; (p)++)

static void attend(void *self)
{
    struct pj_accelerators *all = self;

    FOR_EACH_POLLER(poller, all) {
        take_answer(all, poller, 0);
        if (pj_now_ns() >= poller->due_ns)
            ask(all, poller);
    }
}

static uint64_t due_ns(const void *self)
{
    const struct pj_accelerators *all = self;
    uint64_t soonest_ns = UINT64_MAX;

    FOR_EACH_POLLER(poller, all)
        soonest_ns = MIN(soonest_ns, poller->due_ns);
    return soonest_ns;
}

static bool is_stat(const struct pj_accelerators *all)
{
    return all->machine->options->target != PJ_ALL_WORKLOADS;
}

static void read_gpus(void *self)
{
    struct pj_accelerators *all = self;

    FOR_EACH_POLLER(poller, all) {
        take_answer(all, poller, is_stat(all) ? LONG_PATIENCE_NS : 0);
        if (poller->has_devices)
            ask(all, poller);
    }
}

/* A cgroup that has ended in this sweep has left the tracker, but is in the snapshot. Its parent
 * may have been counted since. */
static uint64_t find_owner(const struct pj_accelerators *all, const struct pj_snapshot *snapshot,
                           const char *path)
{
    if (!path)
        return PJ_UNTRACED;
    if (!all->tracker)
        return PJ_TARGET_ID;

    const struct pj_tracked_cgroup *live = pj_tracker_find(all->tracker, path);
    const char *nearest = live ? path + strlen(live->below) : NULL;
    uint64_t id = live ? live->serial : PJ_UNTRACED;

    if (live && (live->sealed || !*nearest))
        return id;
    for (size_t i = 0; i < snapshot->cgroups.count; i++) {
        const struct pj_sample *sample = &snapshot->cgroups.items[i];
        const char *rest = pj_path_below(path, sample->labels->of[PJ_LABEL_PATH] ?: "");

        if (rest && !sample->is_gone && (!nearest || rest > nearest)) {
            nearest = rest;
            id = sample->id;
        }
    }
    return id;
}

static void add_uses(const struct pj_accelerators *all, size_t index, struct pj_snapshot *snapshot)
{
    const struct pj_gpu_device *device = &all->devices[index];
    size_t first = snapshot->n_uses;

    for (size_t i = 0; i < device->n_users; i++) {
        const struct pj_gpu_user *user = &device->users[i];
        uint64_t id = find_owner(all, snapshot, user->path);
        struct pj_use *use = NULL;

        for (size_t n = first; !use && n < snapshot->n_uses; n++) {
            if (snapshot->uses[n].id == id)
                use = &snapshot->uses[n];
        }
        if (!use)
            use = pj_snapshot_add_use(snapshot, index, id);
        if (!use)
            continue;

        use->busy_s += user->busy_s;
        if (device->state.rule == PJ_BY_SLICES)
            use->held_s += user->held_s;
        else
            use->held_s = fmax(use->held_s, user->held_s);
    }
}

static void log_trouble(struct pj_accelerators *all, size_t index)
{
    struct pj_gpu_device *device = &all->devices[index];

    if (!device->is_away)
        pj_fault_clear(&device->fault, all->machine->log, "accelerator %zu is read again", index);
    else if (device->trouble != pj_gpu_asleep)
        pj_fault_raise(&device->fault, all->machine->log,
                       "accelerator %zu (%s at %s) has no joules: %s", index, device->name,
                       device->address, device->trouble ?: "it has gone");

    if (device->state.rule == PJ_USERS_HIDDEN)
        pj_fault_raise(
            &device->hidden, all->machine->log,
            "the users of accelerator %zu may not be listed, so its joules are `other`. %s", index,
            device->vendor->to_see_users);
    else if (device->n_users > 0)
        pj_fault_clear(&device->hidden, all->machine->log, "the users of accelerator %zu are seen",
                       index);
}

/* If a poll only sometimes met the deadline, one sweep would get two readings and another none. So
 * after a late poll, sweeps use the previous one until polls have long been quick. */
static void await_answer(struct pj_accelerators *all, struct pj_poller *poller)
{
    if (poller->sweeps_behind > 0) {
        poller->sweeps_behind--;
        return;
    }
    take_answer(all, poller, is_stat(all) ? LONG_PATIENCE_NS : PATIENCE_NS);
    if (poller->is_asked && !is_stat(all))
        poller->sweeps_behind = SWEEPS_BEHIND;
}

static void fill(void *self, struct pj_snapshot *snapshot)
{
    struct pj_accelerators *all = self;

    FOR_EACH_POLLER(poller, all) {
        if (poller->has_devices)
            await_answer(all, poller);
        if (poller->is_asked && pj_now_ns() - poller->job->worker.started_ns > PJ_GPU_SILENCE_NS)
            pj_fault_raise(&poller->hang, all->machine->log,
                           "%s does not answer, so its GPUs have no joules meanwhile. See `dmesg`",
                           poller->vendor->name);
        else
            pj_fault_clear(&poller->hang, all->machine->log, "%s answers again",
                           poller->vendor->name);
    }

    snapshot->n_devices = all->n_devices;
    for (size_t i = 0; i < all->n_devices; i++) {
        struct pj_gpu_device *device = &all->devices[i];
        bool is_listed = device->energy.end_ns > device->energy.begin_ns ||
                         (!device->is_away && device->odometer.started);
        struct pj_energy_sample *sample =
            is_listed ? pj_snapshot_add_energy(snapshot, PJ_ACCELERATOR, i) : NULL;

        log_trouble(all, i);
        snapshot->devices[i] = device->state;
        memcpy(snapshot->devices[i].address, device->address, sizeof device->address);
        snapshot->devices[i].is_silent =
            !is_listed && device->trouble != pj_gpu_asleep && device->trouble != pj_gpu_unmetered;
        if (!sample)
            continue;
        device->energy.domain = sample->domain;
        device->energy.index = sample->index;
        *sample = device->energy;
        pj_gpu_device_add_unexplained(device);
        add_uses(all, i, snapshot);
        pj_gpu_device_empty(device);
    }
    snapshot->health.samples_dropped += all->samples_dropped;
}

/* A vendor that hangs is left as it is. */
static void close_accelerators(void *self)
{
    struct pj_accelerators *all = self;

    FOR_EACH_POLLER(poller, all) {
        struct pj_worker *worker = &poller->job->worker;

        if (pj_worker_wait(worker, 4 * PATIENCE_NS)) {
            poller->job->is_last = true;
            pj_worker_start(worker);
        }
        pj_worker_free(worker);
    }
    for (size_t i = 0; i < all->n_devices; i++) {
        pj_gpu_device_empty(&all->devices[i]);
        free(all->devices[i].users);
    }
}

size_t pj_accelerators_count_on_bus(const char *sysfs, const char *pci_ids)
{
    PJ_AUTO_STRINGS struct pj_strings addresses = {0};
    size_t count = 0;

    pj_dir_list(sysfs, "bus/pci/devices", &addresses);
    for (size_t i = 0; i < addresses.count; i++) {
        char dir[PATH_MAX], class[16], vendor[16];

        /* Display controllers, and processing accelerators. */
        pj_format(dir, sizeof dir, "%s/bus/pci/devices/%s", sysfs, addresses.items[i]);
        count += pj_file_read(dir, "class", class, sizeof "0x03") == 0 &&
                 pj_list_has("0x03,0x12", class) &&
                 pj_file_read(dir, "vendor", vendor, sizeof vendor) == 0 &&
                 pj_list_has(pci_ids, vendor) &&
                 !(strcmp(vendor, PJ_PCI_INTEL) == 0 &&
                   strcmp(addresses.items[i], INTEGRATED_INTEL) == 0);
    }
    return count;
}

static int open_poller(struct pj_accelerators *all, struct pj_poller *poller,
                       const struct pj_vendor *vendor)
{
    static const struct pj_job_type type = {"perfjoule gpus", poll_vendor, free_job};
    const struct pj_machine *machine = all->machine;
    const char *host_root = machine->options->host_root ?: "";

    struct pj_gpu_job *job = poller->job = calloc(1, sizeof *job);
    if (!job)
        return -ENOMEM;

    pj_worker_init(&job->worker, &type);
    job->vendor = poller->vendor = vendor;
    job->tracer.by_descent = !all->tracker;
    if (all->tracker)
        job->tracer.root = all->tracker->root;
    pj_format(job->gpus.sysfs, PATH_MAX, "%s", machine->sysfs);
    pj_format(job->gpus.proc, PATH_MAX, "%s/proc",
              pj_file_check(host_root, "proc") == 0 ? host_root : "");
    pj_format(job->gpus.host_root, PATH_MAX, "%s", host_root);
    memcpy(job->tracer.proc, job->gpus.proc, PATH_MAX);
    poller->is_expected =
        vendor->pci_id && pj_accelerators_count_on_bus(machine->sysfs, vendor->pci_id) > 0;
    ask(all, poller);
    return 0;
}

int pj_accelerators_open(struct pj_accelerators *all, const struct pj_machine *machine,
                         struct pj_tracker *tracker, const pid_t *target)
{
    static const struct pj_vendor *const vendors[PJ_N_VENDORS] = {&pj_nvml_vendor, &pj_drm_vendor};
    int err = 0;

    all->machine = machine;
    all->tracker = tracker;
    all->target = target;
    for (size_t i = 0; err == 0 && i < PJ_N_VENDORS; i++)
        err = open_poller(all, &all->pollers[i], vendors[i]);

    FOR_EACH_POLLER(poller, all)
        take_answer(all, poller, LONG_PATIENCE_NS);
    qsort(all->devices, all->n_devices, sizeof *all->devices, compare_addresses);
    return err;
}

const struct pj_collector_ops pj_accelerators_ops = {
    .read = read_gpus,
    .fill = fill,
    .attend = attend,
    .due_ns = due_ns,
    .close = close_accelerators,
};
