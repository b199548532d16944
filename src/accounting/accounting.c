/* SPDX-License-Identifier: MIT */
#include "accounting/accounting.h"

#include "accounting/allocator.h"
#include "accounting/values.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

static_assert(offsetof(struct pj_account, subject) == 0, "a subject is its account");

struct pj_accounting {
    struct pj_calibration calibration;
    struct pj_allocator allocator;
    struct pj_allocation allocation;
    struct pj_contention contention;

    struct pj_accounts accounts;
    struct pj_members members;
    struct pj_places places;
    struct pj_processes processes;
    struct pj_values values;
};

struct pj_accounting *pj_accounting_new(const struct pj_options *options,
                                        const struct pj_setup *setup)
{
    struct pj_accounting *accounting = calloc(1, sizeof *accounting);
    if (!accounting)
        return NULL;

    accounting->calibration.options = options;
    accounting->calibration.setup = setup;
    accounting->allocator.draft.options = options;
    accounting->allocator.draft.calibration = &accounting->calibration;
    accounting->allocation.options = options;
    pj_accounts_init(&accounting->accounts, (size_t)options->max_name_length,
                     (size_t)options->max_cgroups);
    pj_members_init(&accounting->members, options, &accounting->accounts);
    accounting->values.allocation = &accounting->allocation;
    accounting->values.contention = &accounting->contention;
    accounting->values.members = &accounting->members;
    accounting->values.places = &accounting->places;
    accounting->values.processes = &accounting->processes;

    if (pj_places_init(&accounting->places) < 0) {
        free(accounting);
        return NULL;
    }
    return accounting;
}

void pj_accounting_free(struct pj_accounting *accounting)
{
    if (!accounting)
        return;

    free(accounting->values.report.values);
    pj_processes_clear(&accounting->processes);
    pj_places_clear(&accounting->places);
    pj_members_clear(&accounting->members);
    pj_accounts_clear(&accounting->accounts);
    pj_contention_clear(&accounting->contention);
    pj_allocator_clear(&accounting->allocator);
    pj_calibration_clear(&accounting->calibration);
    free(accounting);
}

void pj_accounting_sweep(struct pj_accounting *accounting, const struct pj_snapshot *snapshot)
{
    struct pj_members *members = &accounting->members;
    struct pj_places *places = &accounting->places;

    /* Who is there. */
    pj_accounts_begin_sweep(&accounting->accounts);
    pj_members_follow(members, snapshot);
    pj_places_follow(places, snapshot);

    /* What each of them gets. */
    struct pj_audience audience = {.names = members->names,
                                   .n_cgroups = members->roster.count,
                                   .n_sockets = places->of[PJ_PLACE_SOCKET].count,
                                   .n_devices = places->of[PJ_PLACE_DEVICE].count};
    accounting->allocation = pj_allocate(&accounting->allocator, snapshot, &audience);
    pj_contention_find(&accounting->contention, snapshot);

    /* What that adds up to. */
    pj_members_add_shares(members, &accounting->allocation);
    pj_members_add_waits(members, &accounting->contention);
    pj_places_add(places, &accounting->allocation);
    pj_processes_add(&accounting->processes, snapshot, accounting->accounts.max_name_length);
    pj_accounts_end_sweep(&accounting->accounts, snapshot->end_ns);
    pj_values_list(&accounting->values);
}

const struct pj_allocation *pj_accounting_allocation(const struct pj_accounting *accounting)
{
    return &accounting->allocation;
}

const struct pj_contention *pj_accounting_contention(const struct pj_accounting *accounting)
{
    return &accounting->contention;
}

const struct pj_report *pj_accounting_report(const struct pj_accounting *accounting)
{
    return &accounting->values.report;
}

void pj_accounting_add_own(struct pj_accounting *accounting, enum pj_unit unit, const char *metric,
                           double number)
{
    pj_values_add_own(&accounting->values, unit, metric, number);
}

void pj_accounting_thin_report(struct pj_accounting *accounting, double interval_s)
{
    struct pj_report *report = &accounting->values.report;
    size_t n_kept = 0;

    for (size_t first = 0, end; first < report->count; first = end) {
        struct pj_account *account = (struct pj_account *)report->values[first].subject;
        enum pj_scope scope = report->values[first].subject->scope;
        bool may_sleep = scope == PJ_SCOPE_WORKLOAD || scope == PJ_SCOPE_POD;

        end = pj_report_end_of_subject(report, first);
        if (may_sleep && !pj_sleeper_is_due(&account->sleeper, report, first, end, interval_s))
            continue;
        memmove(&report->values[n_kept], &report->values[first],
                (end - first) * sizeof *report->values);
        n_kept += end - first;
    }
    report->count = n_kept;
}

struct pj_calibration *pj_accounting_calibration(struct pj_accounting *accounting)
{
    return &accounting->calibration;
}

const struct pj_subject *pj_accounting_next_subject(const struct pj_accounting *accounting,
                                                    const struct pj_subject *previous)
{
    const struct pj_account *account = (const struct pj_account *)previous;

    account = account ? TAILQ_NEXT(account, link) : TAILQ_FIRST(&accounting->accounts.live);
    return account ? &account->subject : NULL;
}

const struct pj_subject *pj_accounting_find_value(const struct pj_accounting *accounting,
                                                  const char *grouping, const char *value)
{
    const struct pj_account *account =
        pj_accounts_find_value(&accounting->accounts, grouping, value);

    return account ? &account->subject : NULL;
}
