/* SPDX-License-Identifier: MIT */
/* The busy time of each CPU and socket, from /proc/stat, for all tasks together. */
#pragma once

#include "host/topology.h"

struct pj_load;

struct pj_socket_load {
    uint64_t busy_ns;     /* summed over its CPUs */
    uint64_t rounding_ns; /* the most by which tick rounding may make `busy_ns` lag */
    size_t n_cpus;        /* online */
};

/* The topology must outlive it. */
struct pj_load *pj_load_new(const struct pj_topology *topology);
void pj_load_free(struct pj_load *load);

/* Ends one period and begins the next. `hotplug`: a CPU may have been offline for part of it. */
void pj_load_update(struct pj_load *load, uint64_t now_ns, bool hotplug);

/* The same with the text of /proc/stat given. Returns whether it held any CPU. */
bool pj_load_take(struct pj_load *load, const char *stat, uint64_t now_ns, bool hotplug);

/* 0, or why the last update failed. The period then continues, and all times are 0 meanwhile. */
int pj_load_error(const struct pj_load *load);

/* Whether the last two updates both succeeded, so that the times cover exactly one period. */
bool pj_load_known(const struct pj_load *load);
uint64_t pj_load_period_end_ns(const struct pj_load *load);
uint64_t pj_load_cpu_ns(const struct pj_load *load, int cpu);
uint64_t pj_load_cpu_stolen_ns(const struct pj_load *load, int cpu); /* by a hypervisor */
struct pj_socket_load pj_load_socket(const struct pj_load *load, size_t socket);
