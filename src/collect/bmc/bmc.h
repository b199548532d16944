/* SPDX-License-Identifier: MIT */
/* The collector of the platform's energy from a BMC. A worker asks for the power now and then, and
 * each reading holds until the next. No sweep waits for one. */
#pragma once

#include "collect/energy/energy.h"
#include "collect/energy/sieve.h"

struct pj_bmc {
    const struct pj_machine *machine;
    const struct pj_energy *rival; /* with PlatformSource Auto, its meter is preferred to IPMI */
    struct pj_bmc_job *job;        /* NULL if no BMC is asked */
    bool is_asked, has_swept, has_device;
    uint64_t due_ns, pause_ns;

    char where[2 * NAME_MAX];
    struct pj_error failure; /* of the latest reading; empty if there was none */
    struct pj_fault fault;
    struct pj_sieve sieve;
    uint64_t n_readings, samples_dropped;

    double watts; /* of the latest good reading; 0 before the first */
    bool holds;   /* none has failed since */
    uint64_t read_ns;
    struct pj_energy_sample pending;
};

extern const struct pj_collector_ops pj_bmc_ops;

/* `bmc` must be all zeros, and is to be closed in either case. */
int pj_bmc_open(struct pj_bmc *bmc, const struct pj_machine *machine,
                const struct pj_energy *energy, struct pj_error *error);

/* Waits for the first answer, for `perfjoule check`. Its failure is not logged. */
void pj_bmc_await(struct pj_bmc *bmc);
