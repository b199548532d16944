/* SPDX-License-Identifier: MIT */
/* An account for each workload, pod, namespace and value of a grouping. A cgroup ends when its
 * container restarts, but an account belongs to an identity, so it keeps its series name and its
 * totals. */
#pragma once

#include "accounting/sleeper.h"
#include "accounting/totals.h"
#include "base/index.h"

#include <sys/queue.h>

struct pj_account {
    struct pj_subject subject;
    struct pj_totals totals;
    struct pj_usage usage;

    /* Of this sweep, for Metrics and ReportContention. */
    bool has_operands, has_waiting;
    struct pj_operands operands;
    double waiting_s, waiting_caused_s;

    struct pj_sleeper sleeper;
    bool present; /* one of its cgroups is in this sweep */

    const char *key;
    bool has_priority; /* in a collision of names: it is root's, and needed no escaping */
    bool is_limited;   /* a grouping's value that counts towards MaxGroupValues */
    uint32_t origin;   /* if so, a hash of the namespace or user that first had it */
    bool is_surplus;   /* that origin already had its fair part of the values */
    bool archived;
    struct pj_archive *archive;
    unsigned absent_sweeps;
    uint64_t present_ns;
    TAILQ_ENTRY(pj_account) link;
};

TAILQ_HEAD(pj_account_list, pj_account);

/* Accounts that have ended, and are kept for ten minutes in case they return. */
struct pj_archive {
    struct pj_account_list list; /* oldest first */
    size_t count;
};

struct pj_accounts {
    struct pj_account_list live;    /* those that are reported */
    struct pj_account_list unnamed; /* opened in this sweep */
    struct pj_archive roots, users; /* apart, so that no user can push out what is root's */
    size_t max_archived;            /* in each */
    struct pj_index by_key, by_name;
    size_t max_name_length;
};

void pj_accounts_init(struct pj_accounts *accounts, size_t max_name_length, size_t max_archived);
void pj_accounts_clear(struct pj_accounts *accounts);

/* Finds or opens the account that these labels add to in one scope, which may be none. It stays
 * live as long as it is marked present in every sweep. Of new accounts whose series names collide,
 * the one opened first keeps the plain name. Returns 0 or -ENOMEM. */
int pj_accounts_open(struct pj_accounts *accounts, struct pj_labels *labels, enum pj_scope scope,
                     size_t n_slots, struct pj_account **out);

/* The same, only if it is live; else NULL. */
struct pj_account *pj_accounts_find(const struct pj_accounts *accounts,
                                    const struct pj_labels *labels, enum pj_scope scope);

/* The account of a grouping's value, or NULL. */
struct pj_account *pj_accounts_find_value(const struct pj_accounts *accounts, const char *grouping,
                                          const char *value);

/* The same, but it is opened if need be, and stays live until it is closed, with or without
 * members. `grouping` must outlive it. NULL without memory. */
struct pj_account *pj_accounts_open_value(struct pj_accounts *accounts, const char *grouping,
                                          const char *value);
void pj_accounts_close_live(struct pj_accounts *accounts, struct pj_account *account);

static inline void pj_account_mark(struct pj_account *account, const struct pj_sample *member)
{
    account->present = true;
    account->subject.is_incomplete |= member->is_incomplete;
}

/* Before and after the cgroups of a sweep are added. */
void pj_accounts_begin_sweep(struct pj_accounts *accounts);
void pj_accounts_end_sweep(struct pj_accounts *accounts, uint64_t now_ns);
