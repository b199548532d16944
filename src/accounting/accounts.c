/* SPDX-License-Identifier: MIT */
#include "accounting/accounts.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

#define KEEP_NS (600 * PJ_SECOND)

static int compare_keys(const void *a, const void *b)
{
    return strcmp(((const struct pj_account *)a)->key, ((const struct pj_account *)b)->key);
}

static int compare_names(const void *a, const void *b)
{
    const struct pj_subject *x = &((const struct pj_account *)a)->subject;
    const struct pj_subject *y = &((const struct pj_account *)b)->subject;

    if (x->scope != y->scope)
        return PJ_COMPARE(x->scope, y->scope);
    if (x->grouping != y->grouping)
        return strcmp(x->grouping, y->grouping);
    return strcmp(x->name, y->name);
}

void pj_accounts_init(struct pj_accounts *accounts, size_t max_name_length, size_t max_archived)
{
    *accounts = (struct pj_accounts){
        .max_archived = max_archived,
        .by_key = {.compare = compare_keys},
        .by_name = {.compare = compare_names},
        .max_name_length = max_name_length,
    };
    TAILQ_INIT(&accounts->live);
    TAILQ_INIT(&accounts->unnamed);
    TAILQ_INIT(&accounts->roots.list);
    TAILQ_INIT(&accounts->users.list);
}

static void close_account(struct pj_accounts *accounts, struct pj_account_list *list,
                          struct pj_account *account)
{
    TAILQ_REMOVE(list, account, link);
    pj_index_remove(&accounts->by_key, account);
    pj_index_remove(&accounts->by_name, account);
    pj_totals_clear(&account->totals);
    pj_labels_unref(account->subject.labels);
    free(account);
}

void pj_accounts_clear(struct pj_accounts *accounts)
{
    struct pj_account_list *lists[] = {&accounts->live, &accounts->unnamed, &accounts->roots.list,
                                       &accounts->users.list};

    for (size_t i = 0; i < PJ_LENGTH(lists); i++) {
        for (struct pj_account *account = TAILQ_FIRST(lists[i]), *next; account; account = next) {
            next = TAILQ_NEXT(account, link);
            close_account(accounts, lists[i], account);
        }
    }
}

static void make_live(struct pj_accounts *accounts, struct pj_account_list *from,
                      struct pj_account *account)
{
    TAILQ_REMOVE(from, account, link);
    TAILQ_INSERT_TAIL(&accounts->live, account, link);
}

struct identity {
    uid_t owner;
    char name[PATH_MAX], key[2 * PATH_MAX];
};

/* Returns false if the labels have no account in this scope. */
static bool identify(const struct pj_labels *labels, enum pj_scope scope, struct identity *out)
{
    const char *kind = scope == PJ_SCOPE_POD ? "pod" : "namespace";
    char space[PATH_MAX] = "";

    if (!pj_labels_flatten(labels, scope, out->name) ||
        (scope == PJ_SCOPE_WORKLOAD && labels->is_pause))
        return false;

    /* A container in a user namespace may own its directory, while its pod is still root's. */
    out->owner = labels->creator;
    if (scope == PJ_SCOPE_WORKLOAD) {
        /* A user's sessions belong to root and their units to them, but share one account. */
        bool is_own_user = labels->kind == PJ_KIND_USER &&
                           labels->owner == strtoul(labels->of[PJ_LABEL_NAME] ?: "", NULL, 10);

        kind = pj_kind_names[labels->kind];
        out->owner = is_own_user ? 0 : labels->owner;
    }
    if (scope != PJ_SCOPE_NAMESPACE)
        pj_labels_flatten(labels, PJ_SCOPE_NAMESPACE, space);

    /* The key's hash ends up in series names, so this format must never change. */
    pj_format(out->key, sizeof out->key, "%d:%s:%u:%zu:%s%s", scope, kind, out->owner,
              strlen(space), space, out->name);
    return true;
}

static struct pj_account *new_account(struct pj_accounts *accounts, const struct identity *identity,
                                      enum pj_scope scope, size_t n_slots)
{
    size_t key_size = strlen(identity->key) + 1;

    struct pj_account *account = calloc(1, sizeof *account + key_size);
    if (!account)
        return NULL;

    account->key = memcpy(account + 1, identity->key, key_size);
    account->subject.scope = scope;
    account->totals.n_slots = n_slots;
    account->archive = identity->owner == 0 ? &accounts->roots : &accounts->users;
    account->has_priority =
        pj_name_make(account->subject.name, accounts->max_name_length, identity->name) &&
        identity->owner == 0;

    TAILQ_INSERT_TAIL(&accounts->unnamed, account, link);
    if (pj_totals_grow(&account->totals, 1) < 0 || pj_index_add(&accounts->by_key, account) < 0) {
        close_account(accounts, &accounts->unnamed, account);
        return NULL;
    }
    return account;
}

static struct pj_account *find_account(const struct pj_accounts *accounts,
                                       const struct identity *identity)
{
    return pj_index_find(&accounts->by_key, &(struct pj_account){.key = identity->key});
}

struct pj_account *pj_accounts_find(const struct pj_accounts *accounts,
                                    const struct pj_labels *labels, enum pj_scope scope)
{
    struct identity identity;

    if (!identify(labels, scope, &identity))
        return NULL;

    struct pj_account *account = find_account(accounts, &identity);
    return account && !account->archived ? account : NULL;
}

int pj_accounts_open(struct pj_accounts *accounts, struct pj_labels *labels, enum pj_scope scope,
                     size_t n_slots, struct pj_account **out)
{
    struct identity identity;

    *out = NULL;
    if (!identify(labels, scope, &identity))
        return 0;

    struct pj_account *account = find_account(accounts, &identity);
    if (!account)
        account = new_account(accounts, &identity, scope, n_slots);
    if (!account)
        return -ENOMEM;

    if (account->archived) {
        account->archived = false;
        account->archive->count--;
        make_live(accounts, &account->archive->list, account);
    }
    pj_labels_unref(account->subject.labels);
    account->subject.labels = pj_labels_ref(labels);
    *out = account;
    return 0;
}

static void identify_value(const char *grouping, const char *value, struct identity *out)
{
    out->owner = 0;
    pj_format(out->name, sizeof out->name, "%s", value);
    pj_format(out->key, sizeof out->key, "%d:%s:%s", PJ_SCOPE_GROUPING, grouping, out->name);
}

struct pj_account *pj_accounts_find_value(const struct pj_accounts *accounts, const char *grouping,
                                          const char *value)
{
    struct identity identity;

    identify_value(grouping, value, &identity);
    return find_account(accounts, &identity);
}

struct pj_account *pj_accounts_open_value(struct pj_accounts *accounts, const char *grouping,
                                          const char *value)
{
    struct identity identity;

    identify_value(grouping, value, &identity);

    struct pj_account *account = find_account(accounts, &identity);
    if (account)
        return account;

    account = new_account(accounts, &identity, PJ_SCOPE_GROUPING, 1);
    if (account) {
        account->subject.grouping = grouping;
        account->subject.value = account->key + strlen(account->key) - strlen(identity.name);
    }
    return account;
}

void pj_accounts_close_live(struct pj_accounts *accounts, struct pj_account *account)
{
    close_account(accounts, &accounts->live, account);
}

void pj_accounts_begin_sweep(struct pj_accounts *accounts)
{
    struct pj_account *account;

    TAILQ_FOREACH(account, &accounts->live, link) {
        pj_totals_begin_sweep(&account->totals);
        account->usage.known = 0;
        account->has_operands = account->has_waiting = false;
        account->waiting_s = account->waiting_caused_s = 0;
        account->present = account->subject.is_incomplete = false;
    }
}

/* The name with the hash can be taken too, by chance or on purpose. */
static int take_hashed_name(struct pj_accounts *accounts, struct pj_account *account)
{
    struct pj_subject plain = account->subject;

    for (uint32_t hash = pj_hash(PJ_HASH_START, account->key);; hash = pj_hash(hash, "+")) {
        pj_name_add_hash(account->subject.name, accounts->max_name_length, hash);

        int err = pj_index_add(&accounts->by_name, account);
        if (err < 0)
            account->subject = plain;
        if (err != -EEXIST)
            return err;
    }
}

enum naming_pass {
    BY_PRIORITY,
    FIRST_COME,
    HASHED
};

/* An account that gets no name for lack of memory is not reported until the next sweep. */
static void give_names(struct pj_accounts *accounts, enum naming_pass pass)
{
    for (struct pj_account *account = TAILQ_FIRST(&accounts->unnamed), *next; account;
         account = next) {
        next = TAILQ_NEXT(account, link);
        if (pass == BY_PRIORITY && !account->has_priority)
            continue;

        int err = pj_index_add(&accounts->by_name, account);
        if (err == -EEXIST && pass == HASHED)
            err = take_hashed_name(accounts, account);
        if (err == 0)
            make_live(accounts, &accounts->unnamed, account);
    }
}

static void forget_oldest(struct pj_accounts *accounts, struct pj_archive *archive, uint64_t now_ns)
{
    for (struct pj_account *account = TAILQ_FIRST(&archive->list), *next; account; account = next) {
        if (archive->count <= accounts->max_archived && now_ns - account->present_ns <= KEEP_NS)
            return;
        next = TAILQ_NEXT(account, link);
        close_account(accounts, &archive->list, account);
        archive->count--;
    }
}

/* The subject drops its pointers to other accounts, which may be closed before this one is. */
static void archive(struct pj_accounts *accounts, struct pj_account *account)
{
    struct pj_subject *subject = &account->subject;

    TAILQ_REMOVE(&accounts->live, account, link);
    TAILQ_INSERT_TAIL(&account->archive->list, account, link);
    account->archive->count++;
    account->archived = true;

    pj_labels_unref(PJ_TAKE(subject->labels));
    memset(subject->within, 0, sizeof subject->within);
    memset(subject->grouped, 0, sizeof subject->grouped);
}

void pj_accounts_end_sweep(struct pj_accounts *accounts, uint64_t now_ns)
{
    give_names(accounts, BY_PRIORITY);
    give_names(accounts, FIRST_COME);
    give_names(accounts, HASHED);

    for (struct pj_account *account = TAILQ_FIRST(&accounts->live), *next; account;
         account = next) {
        next = TAILQ_NEXT(account, link);
        pj_totals_end_sweep(&account->totals);
        if (account->present) {
            account->absent_sweeps = 0;
            account->present_ns = now_ns;
        } else if (++account->absent_sweeps > PJ_ZERO_SWEEPS && !account->subject.grouping) {
            archive(accounts, account);
        }
    }
    forget_oldest(accounts, &accounts->roots, now_ns);
    forget_oldest(accounts, &accounts->users, now_ns);
}
