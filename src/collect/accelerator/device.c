/* SPDX-License-Identifier: MIT */
#include "collect/accelerator/device.h"

#include "base/array.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MAX_WATTS 5000
#define MAX_USERS 1024

/* Above its lowest power by this much, a GPU is working for someone. */
#define WORKING_RATIO 1.25
#define WORKING_W 5
#define WORKING_USE 0.1

#define USE_RESOLUTION 0.01 /* drivers give whole percents */
#define MAX_POLL_S 3

const char pj_gpu_asleep[] = "it is powered down";
const char pj_gpu_unmetered[] = "its driver gives neither energy nor power";

void pj_gpu_add_process(struct pj_gpu *gpu, pid_t pid, double busy, double held)
{
    if (gpu->n_processes < PJ_MAX_GPU_PROCESSES &&
        PJ_RESERVE(gpu->processes, gpu->capacity, gpu->n_processes + 1) == 0)
        gpu->processes[gpu->n_processes++] = (struct pj_gpu_process){pid, busy, held, NULL};
}

/* Past the limit, a cgroup counts as untraced. NULL without memory. */
static struct pj_gpu_user *find_user(struct pj_gpu_device *device, const char *path)
{
    for (size_t i = 0; i < device->n_users; i++) {
        const char *known = device->users[i].path;

        if (known && path ? strcmp(known, path) == 0 : known == path)
            return &device->users[i];
    }
    if (path && device->n_users >= MAX_USERS)
        return find_user(device, NULL);
    if (PJ_RESERVE(device->users, device->capacity, device->n_users + 1) < 0)
        return NULL;

    device->users[device->n_users] = (struct pj_gpu_user){.path = path ? strdup(path) : NULL};
    return &device->users[device->n_users++];
}

/* A cgroup holds a GPU once, however many processes it has there. Slices add up. */
static void add_user(struct pj_gpu_device *device, const struct pj_gpu *gpu,
                     const struct pj_gpu_process *process, double span_s)
{
    struct pj_gpu_user *user = find_user(device, process->path);
    if (!user)
        return;

    user->busy_s += process->busy * span_s;
    if (user->held_until_ns != gpu->read_ns || gpu->state.rule == PJ_BY_SLICES)
        user->held_s += process->held * span_s;
    user->held_until_ns = gpu->read_ns;
}

/* After a silence in which its holders have changed, nobody knows who did the work. Returns how
 * much of the GPU is accounted for. */
static double add_users(struct pj_gpu_device *device, const struct pj_gpu *gpu, double span_s)
{
    uint64_t holders = 0;
    double use = 0;

    for (size_t i = 0; i < gpu->n_processes; i++) {
        holders |= UINT64_C(1) << (unsigned)gpu->processes[i].pid % 61;
        use += gpu->state.rule == PJ_BY_USE ? gpu->processes[i].busy : 1;
    }
    if (span_s > MAX_POLL_S && holders != device->holders) {
        add_user(device, gpu, &(struct pj_gpu_process){.busy = 1, .held = 1}, span_s);
    } else {
        for (size_t i = 0; i < gpu->n_processes; i++)
            add_user(device, gpu, &gpu->processes[i], span_s);
    }
    device->holders = holders;
    return use;
}

static void add_state(struct pj_gpu_device *device, const struct pj_gpu *gpu, double span_s)
{
    if (!isnan(gpu->state.busy_percent)) {
        device->busy_s += gpu->state.busy_percent / 100 * span_s;
        device->busy_known_s += span_s;
        device->state.busy_percent = 100 * device->busy_s / device->busy_known_s;
    }
    if (gpu->state.rule != PJ_BY_USE)
        device->state.rule = gpu->state.rule;
    device->state.memory_bytes = gpu->state.memory_bytes;
}

bool pj_gpu_device_add(struct pj_gpu_device *device, const struct pj_gpu *gpu)
{
    struct pj_odometer *odometer = &device->odometer;
    struct pj_energy_sample *energy = &device->energy;
    uint64_t used_uj;

    /* A GPU that is asked too often may give a false 0. */
    if (gpu->reading == 0 && (gpu->reads_power || odometer->started))
        return true;
    if (odometer->max_watts == 0 || gpu->reads_power != device->reads_power ||
        gpu->read_ns <= odometer->read_ns)
        *odometer = (struct pj_odometer){.max_watts = MAX_WATTS};
    device->reads_power = gpu->reads_power;

    uint64_t before_ns = odometer->read_ns;
    enum pj_step step = gpu->reads_power
                            ? pj_odometer_integrate(odometer, gpu->reading, gpu->read_ns, &used_uj)
                            : pj_odometer_step(odometer, gpu->reading, gpu->read_ns, &used_uj);
    if (step == PJ_STEP_DROPPED)
        return true;

    bool is_empty = energy->begin_ns == energy->end_ns;
    if (is_empty)
        energy->begin_ns = step == PJ_STEP_MEASURED ? before_ns : gpu->read_ns;
    energy->end_ns = gpu->read_ns;
    energy->has_gap |= step != PJ_STEP_MEASURED && !is_empty;
    if (step != PJ_STEP_MEASURED)
        return step == PJ_STEP_LATE;

    double span_s = pj_seconds(gpu->read_ns - before_ns), watts = (double)used_uj / 1e6 / span_s;
    energy->energy_uj += used_uj;
    add_state(device, gpu, span_s);
    device->lowest_w = device->lowest_w > 0 ? fmin(device->lowest_w, watts) : watts;

    double use = add_users(device, gpu, span_s);
    if (isnan(gpu->state.busy_percent))
        device->is_unexplained =
            use < WORKING_USE && watts > WORKING_RATIO * device->lowest_w + WORKING_W;
    else
        device->is_unexplained = use < gpu->state.busy_percent / 200 - USE_RESOLUTION;
    return false;
}

void pj_gpu_device_add_unexplained(struct pj_gpu_device *device)
{
    double unexplained_s = device->busy_s;

    for (size_t i = 0; i < device->n_users; i++)
        unexplained_s -= device->users[i].busy_s;
    if (device->state.rule != PJ_BY_USE || unexplained_s <= USE_RESOLUTION * device->busy_known_s)
        return;

    struct pj_gpu_user *untraced = find_user(device, NULL);
    if (untraced)
        untraced->busy_s += unexplained_s;
}

void pj_gpu_device_empty(struct pj_gpu_device *device)
{
    while (device->n_users > 0)
        free(device->users[--device->n_users].path);
    device->energy = (struct pj_energy_sample){0};
    device->state = (struct pj_device_sample){.busy_percent = NAN, .memory_bytes = NAN};
    device->busy_s = device->busy_known_s = 0;
}
