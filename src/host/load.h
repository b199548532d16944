/* How long each CPU was busy, whoever it worked for. */
#pragma once

#include "host/topology.h"

#include <stdbool.h>
#include <stdint.h>

struct pj_load;

struct pj_socket_load {
    uint64_t busy_ns; /* summed over its CPUs */
    size_t n_cpus;    /* online */
};

/* The topology must outlive it. */
struct pj_load *pj_load_new(const struct pj_topology *topology);
void pj_load_free(struct pj_load *load);

/* Ends one period and begins the next. `hotplug`: a CPU may have been offline for part of it. */
void pj_load_update(struct pj_load *load, uint64_t now_ns, bool hotplug);

/* Of the period that ended last. After a failed read it is not known, and all times are 0. */
bool pj_load_known(const struct pj_load *load);
uint64_t pj_load_period_end_ns(const struct pj_load *load);
uint64_t pj_load_cpu_ns(const struct pj_load *load, int cpu);
struct pj_socket_load pj_load_socket(const struct pj_load *load, size_t socket);
