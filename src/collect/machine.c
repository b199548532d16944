/* SPDX-License-Identifier: MIT */
#include "collect/machine.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/shortage.h"

#include <string.h>

static int check_cpus(const struct pj_machine *machine, struct pj_error *error)
{
    const struct pj_cpuset *possible = &machine->topology->possible;
    char list[256];

    PJ_FOR_EACH_CPU(cpu, &machine->options->cpus) {
        if (!pj_cpuset_has(possible, cpu)) {
            pj_cpuset_format(possible, list, sizeof list);
            return PJ_FAIL(error, -EINVAL,
                           "CPUs names CPU %d, which cannot exist on this host: it may name %s",
                           cpu, list);
        }
    }
    return 0;
}

int pj_machine_fail(int err, struct pj_error *error)
{
    return PJ_FAIL(error, err, "cannot find out what this host has: %s%s", pj_strerror(err),
                   err == -EMFILE ? ". Raise the process's limit (LimitNOFILE in systemd)" : "");
}

/* The vendor, family and model. Not the features, which a kernel or microcode update changes. */
static int read_cpu_model(const char *dir, char *model, size_t size)
{
    int err = pj_file_read(dir, "cpu0/regs/identification/midr_el1", model, size);
    if (err < 0 && !pj_is_shortage(err))
        err = pj_file_read(dir, "modalias", model, size);
    if (err < 0) {
        model[0] = '\0';
        return pj_is_shortage(err) ? err : 0;
    }

    char *features = strstr(model, ":feature:");
    if (features)
        *features = '\0';
    return 0;
}

/* A guest with KVM's mediated PMU cannot start while an event counts guest mode. */
static bool has_mediated_pmu(const char *sysfs)
{
    static const char *const parameters[] = {"module/kvm_intel/parameters/enable_mediated_pmu",
                                             "module/kvm_amd/parameters/enable_mediated_pmu"};

    for (size_t i = 0; i < PJ_LENGTH(parameters); i++) {
        char value[8];

        if (pj_file_read(sysfs, parameters[i], value, sizeof value) == 0 && strpbrk(value, "Y1"))
            return true;
    }
    return false;
}

int pj_machine_open(struct pj_machine *machine, const struct pj_options *options,
                    const struct pj_log *log, struct pj_error *error)
{
    const char *sysfs = options->sysfs_root ?: "/sys";
    struct pj_setup *setup = &machine->setup;

    *machine = (struct pj_machine){.options = options, .log = log, .sysfs = sysfs};

    int err = pj_options_check(options, error);
    if (err == 0)
        err = pj_topology_open(sysfs, &machine->topology, error) ?: check_cpus(machine, error);
    if (err < 0)
        return err;

    err = pj_pmus_load(&machine->pmus, sysfs) ?: pj_pmus_load(&machine->socket_pmus, sysfs);
    if (err < 0)
        return PJ_FAIL(error, err, "cannot list the PMUs in %s: %s", sysfs, pj_strerror(err));

    machine->load = pj_load_new(machine->topology);
    if (!machine->load)
        return PJ_NO_MEMORY(error);
    pj_files_init(&machine->files, (size_t)options->max_files);

    setup->n_cpus = machine->topology->n_cpus;
    setup->n_cpu_rows = options->report_by_cpu ? setup->n_cpus : 0;
    setup->n_core_types = 1;
    setup->user_only = options->user_only;
    setup->exclude_guest = options->exclude_guest || has_mediated_pmu(sysfs);
    err = read_cpu_model(machine->topology->dir, setup->cpu_model, sizeof setup->cpu_model);
    return err < 0 ? pj_machine_fail(err, error) : 0;
}

void pj_machine_close(struct pj_machine *machine)
{
    pj_load_free(machine->load);
    pj_pmus_clear(&machine->pmus);
    pj_pmus_clear(&machine->socket_pmus);
    pj_topology_free(machine->topology);
}

struct pj_cpuset pj_machine_cpus(const struct pj_machine *machine)
{
    struct pj_cpuset cpus = machine->topology->online;

    if (pj_cpuset_next(&machine->options->cpus, 0) >= 0)
        pj_cpuset_intersect(&cpus, &machine->options->cpus);
    return cpus;
}

void pj_machine_begin_sweep(struct pj_machine *machine, bool hotplug, struct pj_snapshot *snapshot)
{
    uint64_t load_began_ns = pj_load_period_end_ns(machine->load);

    pj_snapshot_reset(snapshot);
    snapshot->setup = &machine->setup;
    snapshot->begin_ns = snapshot->end_ns;
    snapshot->end_ns = pj_now_ns();
    snapshot->time_ns = pj_wall_clock_ns();
    snapshot->may_learn = !hotplug && machine->options->target == PJ_ALL_WORKLOADS;
    pj_load_update(machine->load, snapshot->end_ns, hotplug);

    int err = pj_load_error(machine->load);
    snapshot->load_ns = err == 0 && load_began_ns > 0 ? snapshot->end_ns - load_began_ns : 0;
    if (err == 0)
        pj_fault_clear(&machine->no_load, machine->log, "/proc/stat can be read again");
    else
        pj_fault_raise(&machine->no_load, machine->log,
                       "cannot read /proc/stat: %s. Without the host's load, energy cannot be "
                       "divided among workloads, and is booked as other",
                       pj_strerror(err));

    if (PJ_RESERVE(snapshot->sockets, snapshot->sockets_capacity, machine->topology->n_sockets) ==
        0)
        snapshot->n_sockets = machine->topology->n_sockets;
    for (size_t i = 0; i < snapshot->n_sockets; i++) {
        struct pj_socket_load load = pj_load_socket(machine->load, i);

        snapshot->sockets[i] = (struct pj_socket_sample){
            .n_cpus = load.n_cpus, .busy_ns = load.busy_ns, .rounding_ns = load.rounding_ns};
    }
}
