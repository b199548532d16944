/* SPDX-License-Identifier: MIT */
#include "accounting/members.h"

#include "base/cleanup.h"

#include <string.h>
#include <sys/param.h>

struct member {
    uint64_t id;
    struct pj_labels *labels; /* those that its accounts were opened for; NULL until then */
    struct pj_grouped grouped;
    struct pj_link links[]; /* one for each scope, and then one for each grouping */
};

static size_t count_links(const struct pj_members *members)
{
    return PJ_N_CGROUP_SCOPES + members->options->groupings.count;
}

static struct member *member_at(const struct pj_members *members, size_t index)
{
    return pj_roster_at(&members->roster, index);
}

void pj_members_init(struct pj_members *members, const struct pj_options *options,
                     struct pj_accounts *accounts)
{
    *members = (struct pj_members){.options = options,
                                   .accounts = accounts,
                                   .grouper = {.options = options, .accounts = accounts}};
    members->roster.item_size =
        sizeof(struct member) + count_links(members) * sizeof(struct pj_link);
}

static void drop(void *context, void *item)
{
    struct pj_members *members = context;
    struct member *member = item;

    pj_grouper_drop(&members->grouper, &member->grouped, &member->links[PJ_N_CGROUP_SCOPES]);
    for (size_t i = 0; i < count_links(members); i++)
        pj_link_attach(&member->links[i], NULL);
    pj_labels_unref(member->labels);
}

void pj_members_clear(struct pj_members *members)
{
    pj_roster_clear(&members->roster, drop, members);
    free(members->names);
}

/* Only workloads have events, and rows by CPU and by socket. */
static size_t count_slots(const struct pj_snapshot *snapshot, enum pj_scope scope)
{
    return scope == PJ_SCOPE_WORKLOAD ? pj_setup_shape(snapshot->setup).n_slots : 1;
}

static size_t count_rows(const struct pj_members *members, enum pj_scope scope)
{
    return scope == PJ_SCOPE_WORKLOAD ? pj_layout_size(members->layout) : 1;
}

static void leave_accounts(const struct pj_members *members, struct member *member,
                           const struct pj_snapshot *snapshot)
{
    pj_labels_unref(PJ_TAKE(member->labels));
    for (enum pj_scope scope = 0; scope < PJ_N_CGROUP_SCOPES; scope++)
        pj_link_wait(&member->links[scope], count_slots(snapshot, scope),
                     count_rows(members, scope), NULL);
}

/* Without memory, it goes on waiting. */
static void join_accounts(const struct pj_members *members, const struct pj_snapshot *snapshot,
                          size_t index)
{
    struct member *member = member_at(members, index);
    struct pj_labels *labels = snapshot->cgroups.items[index].labels;
    struct pj_account *opened[PJ_N_CGROUP_SCOPES];

    for (enum pj_scope scope = 0; scope < PJ_N_CGROUP_SCOPES; scope++) {
        if (pj_accounts_open(members->accounts, labels, scope, count_slots(snapshot, scope),
                             &opened[scope]) < 0)
            return;
        if (opened[scope] && pj_totals_grow(&opened[scope]->totals, count_rows(members, scope)) < 0)
            return;
    }
    for (enum pj_scope scope = 0; scope < PJ_N_CGROUP_SCOPES; scope++)
        pj_link_attach(&member->links[scope], opened[scope]);
    member->labels = pj_labels_ref(labels);
}

static int compare_paths(const void *a, const void *b, void *samples)
{
    const struct pj_sample *x = (struct pj_sample *)samples + *(const size_t *)a;
    const struct pj_sample *y = (struct pj_sample *)samples + *(const size_t *)b;
    int order = strcmp(x->labels->of[PJ_LABEL_PATH] ?: "", y->labels->of[PJ_LABEL_PATH] ?: "");

    return order != 0 ? order : PJ_COMPARE(x->id, y->id);
}

/* Moves cgroups whose labels have changed to their new accounts. That is done in order of path, so
 * that colliding names are resolved the same way after every restart. */
static void follow_labels(const struct pj_members *members, const struct pj_snapshot *snapshot)
{
    PJ_AUTO_FREE size_t *joining = NULL;
    size_t count = 0, capacity = 0;

    for (size_t i = 0; i < members->roster.count; i++) {
        const struct pj_sample *sample = &snapshot->cgroups.items[i];
        bool has_series = !sample->is_pending && !sample->is_gone;

        if (member_at(members, i)->labels == sample->labels && has_series)
            continue;
        leave_accounts(members, member_at(members, i), snapshot);
        if (has_series && PJ_RESERVE(joining, capacity, count + 1) == 0)
            joining[count++] = i;
    }
    if (count > 1)
        qsort_r(joining, count, sizeof *joining, compare_paths, snapshot->cgroups.items);
    for (size_t i = 0; i < count; i++)
        join_accounts(members, snapshot, joining[i]);
}

/* The stalls of different cgroups overlap in time, so of those the largest is kept. */
static void add_usage(struct pj_usage *sum, const struct pj_usage *usage)
{
    for (enum pj_figure i = 0; usage->known >> i; i++) {
        uint64_t so_far = pj_usage_has(sum, i) ? sum->figures[i] : 0;

        if (!pj_usage_has(usage, i))
            continue;
        if (i >= PJ_CPU_SOME_US && i <= PJ_IO_FULL_US)
            pj_usage_set(sum, i, MAX(so_far, usage->figures[i]));
        else
            pj_usage_set(sum, i, so_far + usage->figures[i]);
    }
}

/* A cgroup that was never counted has no accounts, but its pod is still incomplete. */
static void mark_incomplete(const struct pj_accounts *accounts, const struct pj_labels *labels)
{
    for (enum pj_scope scope = 0; scope < PJ_N_CGROUP_SCOPES; scope++) {
        struct pj_account *account = pj_accounts_find(accounts, labels, scope);

        if (account)
            account->subject.is_incomplete = true;
    }
}

static const struct pj_subject *subject_of(const struct pj_link *link)
{
    return link->account ? &link->account->subject : NULL;
}

static void describe_workload(const struct pj_members *members, const struct member *member,
                              const struct pj_sample *sample)
{
    struct pj_account *workload = member->links[PJ_SCOPE_WORKLOAD].account;

    for (enum pj_scope scope = 0; scope < PJ_N_CGROUP_SCOPES; scope++)
        workload->subject.within[scope] = subject_of(&member->links[scope]);
    for (size_t i = 0; i < members->options->groupings.count; i++)
        workload->subject.grouped[i] = subject_of(&member->links[PJ_N_CGROUP_SCOPES + i]);
    add_usage(&workload->usage, &sample->usage);

    /* Without memory for a new socket's row, only that breakdown is lost. */
    if (members->layout.n_sockets > 0)
        pj_totals_grow(&workload->totals, pj_layout_size(members->layout));
}

static void add_operands(struct pj_account *account, const struct pj_operands *operands)
{
    if (!account->has_operands)
        account->operands = (struct pj_operands){0};
    account->has_operands = true;
    pj_operands_add(&account->operands, operands);
}

static void add_sample(struct pj_members *members, const struct pj_snapshot *snapshot, size_t index)
{
    const struct pj_sample *sample = &snapshot->cgroups.items[index];
    struct member *member = member_at(members, index);
    struct pj_names *names = &members->names[index];

    names->is_settled = member->labels != NULL;
    for (enum pj_scope scope = 0; scope < PJ_N_CGROUP_SCOPES; scope++)
        names->subjects[scope] = subject_of(&member->links[scope]);

    if (members->options->groupings.count > 0)
        pj_grouper_place(&members->grouper, &member->grouped, &member->links[PJ_N_CGROUP_SCOPES],
                         sample);
    if (names->subjects[PJ_SCOPE_WORKLOAD])
        describe_workload(members, member, sample);
    if (sample->is_incomplete && !names->is_settled)
        mark_incomplete(members->accounts, sample->labels);

    for (struct pj_link *link = member->links; link < member->links + count_links(members);
         link++) {
        if (link->account)
            pj_account_mark(link->account, sample);
        if (link->account && sample->operands != PJ_NO_COUNTS)
            add_operands(link->account, &snapshot->operands[sample->operands]);
        if (sample->counts != PJ_NO_COUNTS && pj_link_is_in_use(link))
            pj_link_add_counts(link, members->layout, snapshot, sample);
    }
}

void pj_members_follow(struct pj_members *members, const struct pj_snapshot *snapshot)
{
    members->layout.n_cpus = snapshot->setup->n_cpu_rows;
    members->layout.n_sockets = members->options->report_by_socket ? snapshot->n_sockets : 0;
    pj_grouper_begin_sweep(&members->grouper, snapshot->end_ns);

    /* A member without names would keep its links to accounts that are no longer marked. */
    struct pj_samples cgroups = snapshot->cgroups;
    PJ_RESERVE(members->names, members->names_capacity, cgroups.count);
    cgroups.count = MIN(cgroups.count, members->names_capacity);
    pj_roster_follow(&members->roster, &cgroups, drop, members);

    follow_labels(members, snapshot);
    for (size_t i = 0; i < members->roster.count; i++)
        add_sample(members, snapshot, i);
}

void pj_members_add_shares(const struct pj_members *members, const struct pj_allocation *allocation)
{
    size_t n_links = count_links(members);

    for (size_t i = 0; i < allocation->n_shares; i++) {
        const struct pj_share *share = &allocation->shares[i];
        struct pj_link *links = member_at(members, share->cgroup)->links;

        for (struct pj_link *link = links; link < links + n_links; link++) {
            if (pj_link_is_in_use(link))
                pj_link_add_share(link, members->layout, share);
        }
    }
}

void pj_members_add_waits(const struct pj_members *members, const struct pj_contention *contention)
{
    for (size_t i = 0; i < MIN(members->roster.count, contention->count); i++) {
        const struct pj_wait *wait = &contention->waits[i];

        for (size_t k = 0; k < count_links(members); k++) {
            struct pj_account *account = member_at(members, i)->links[k].account;

            if (!account)
                continue;
            account->has_waiting |= wait->is_known;
            account->waiting_s += wait->for_others_s + wait->for_itself_s;
            account->waiting_caused_s += wait->caused_s;
        }
    }
}

size_t pj_members_count_waiting(const struct pj_members *members)
{
    size_t count = 0;

    for (size_t i = 0; i < members->roster.count; i++) {
        bool is_holding = false;

        for (size_t link = PJ_N_CGROUP_SCOPES; link < count_links(members); link++)
            is_holding |= pj_link_is_holding(&member_at(members, i)->links[link]);
        count += is_holding;
    }
    return count;
}
