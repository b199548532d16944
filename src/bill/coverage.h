/* SPDX-License-Identifier: MIT */
/* The hosts of a bill, and for how much of its range each was metered. */
#pragma once

#include "bill/tariffs.h"
#include "schema/domain.h"

struct pj_host {
    char *name;
    struct pj_warnings warnings; /* those that name no other host, and no tenant */

    /* What its ledgers say, whatever the range. */
    struct pj_span life; /* from its first entry to its last */
    int64_t pruned_ns;   /* its entries before this time have been pruned */
    int64_t renamed_ns;  /* from then on, one of its ledgers goes on under another name */
    bool had_other_name; /* it began as a clone, or under another name */
    char ledger_id[64];
    int64_t ledger_end_ns;
    bool is_of_version1; /* that version keeps only a ledger's latest name */

    /* Its entries in the range. */
    bool has_entries;
    bool is_billed;               /* false if all were superseded, or left out as a VM's */
    struct pj_spans holding;      /* when it metered energy, which includes that of its VMs */
    struct pj_spans metered;      /* when every domain was metered */
    double swept_s;               /* for how long the daemon ran */
    double domain_s[PJ_N_BILLED]; /* for how long each domain was metered */
    bool has_domain[PJ_N_BILLED];
    bool has_model;  /* as in pj_charges */
    uint64_t digest; /* of the facts that were billed */

    /* Set once it is billed. */
    struct pj_tariff tariff;
    bool is_shown; /* --only lets some of its lines through */

    /* Set by pj_coverage_sum_up(). */
    bool is_counted; /* it is among the hosts that the coverage is the mean of */
    double percent;
    struct pj_spans gaps;
};

/* All zeros is empty. */
struct pj_coverage {
    struct pj_host **hosts;
    size_t count, capacity;
    struct pj_index index;

    /* Set by pj_coverage_sum_up(). */
    int64_t from_s, to_s; /* the range, with open ends set to where metering began or ended */
    size_t n_counted;
    double percent; /* the mean of the hosts that are counted */

    /* The same two figures, before pj_coverage_narrow(). */
    size_t n_in_fleet;
    double fleet_percent;
};

/* Returns the host with this name in any letter case, or NULL. */
struct pj_host *pj_coverage_find(const struct pj_coverage *coverage, const char *name);

/* Finds the host, or else adds it. Returns NULL without memory. */
struct pj_host *pj_coverage_add(struct pj_coverage *coverage, const char *name);

/* Finds each host's gaps and coverage, sorts the hosts by name, and adds their warnings. Returns 0
 * or -ENOMEM. */
int pj_coverage_sum_up(struct pj_coverage *coverage, const struct pj_terms *terms,
                       struct pj_warnings *warnings);

/* For --only: keeps the hosts that are shown, though pj_coverage_find() still finds all. Warnings
 * that are not about those hosts could name other tenants, so they are only counted. */
void pj_coverage_narrow(struct pj_coverage *coverage, struct pj_warnings *warnings);

/* Returns the file from which a host has this rate. NULL if it has none, or a host before it has
 * the same. */
const struct pj_rates *pj_coverage_new_file(const struct pj_coverage *coverage, size_t host,
                                            enum pj_rate_kind kind);

/* Rounds down to two decimals, so that a coverage with any gap is never shown as 100.00%. */
double pj_coverage_round_down(double percent);

/* For how long the daemon ran on a host without a reading of one of the domains that it has. */
double pj_host_missing_s(const struct pj_host *host, enum pj_domain_id id);

void pj_coverage_clear(struct pj_coverage *coverage);
