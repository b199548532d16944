/* SPDX-License-Identifier: MIT */
/* Links each cgroup of a snapshot to its accounts, and adds its counts and joules to them. */
#pragma once

#include "accounting/contention.h"
#include "accounting/grouper.h"
#include "accounting/roster.h"

struct pj_members {
    const struct pj_options *options;
    struct pj_accounts *accounts;
    struct pj_grouper grouper;
    struct pj_layout layout; /* of a workload's totals */

    struct pj_roster roster;
    struct pj_names *names; /* of each member */
    size_t names_capacity;
};

void pj_members_init(struct pj_members *members, const struct pj_options *options,
                     struct pj_accounts *accounts);
void pj_members_clear(struct pj_members *members);

/* Finds the accounts of the snapshot's cgroups, and adds their counts and usage. Without memory,
 * the newest cgroups are left out. */
void pj_members_follow(struct pj_members *members, const struct pj_snapshot *snapshot);

void pj_members_add_shares(const struct pj_members *members,
                           const struct pj_allocation *allocation);
void pj_members_add_waits(const struct pj_members *members, const struct pj_contention *contention);

/* How many of them hold something back from a grouping. */
size_t pj_members_count_waiting(const struct pj_members *members);
