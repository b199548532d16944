/* SPDX-License-Identifier: MIT */
/* Loads the BPF program and accesses its maps. No other module uses libbpf. */
#pragma once

#include "base/cpuset.h"
#include "base/log.h"
#include "collect/cpu/bpf/shared.h"
#include "perf/group.h"

struct pj_program;

struct pj_program_options {
    size_t n_cpus;
    size_t n_counters; /* the most that one CPU has */
    size_t max_cgroups;
    bool v1;
    void (*created)(void *context, uint64_t id, const char *below);
    void (*credited)(void *context, const struct pj_bpf_key *key,
                     const struct pj_bpf_reading *readings);
    void *context;
};

int pj_program_load(const struct pj_program_options *options, struct pj_program **out,
                    struct pj_error *error);
void pj_program_free(struct pj_program *program);

/* Gives a CPU new counters: the members of its groups, in order. With none, it takes them away. */
int pj_program_set_counters(struct pj_program *program, int cpu, struct pj_group *const *groups,
                            size_t n_groups);

/* If false, a credit's time running always equals its time enabled, even when multiplexed. */
bool pj_program_reads_times(const struct pj_program *program);

void pj_program_set_root(struct pj_program *program, uint64_t id);
int pj_program_track(struct pj_program *program, uint64_t id, enum pj_bpf_tracking how);
void pj_program_untrack(struct pj_program *program, uint64_t id);

/* Calls `created` for each new cgroup that the program has begun to track at mkdir. */
void pj_program_take_mkdirs(struct pj_program *program);

/* Makes each CPU credit its running task, and then switch to the other credit map. */
void pj_program_swap_maps(struct pj_program *program, const struct pj_cpuset *cpus);

/* Calls `credited` for each entry of the inactive credit map, and empties it. */
void pj_program_take_credits(struct pj_program *program);

/* The losses since the last call. */
struct pj_bpf_losses pj_program_take_losses(struct pj_program *program);
