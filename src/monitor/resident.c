#include "monitor/resident.h"

#include <string.h>

struct pj_resident *pj_resident_new(const char *path, size_t path_length, size_t root_length,
                                    const struct pj_rows *rows)
{
    struct pj_resident *resident = calloc(1, sizeof *resident + path_length + 1);
    if (!resident)
        return NULL;

    memcpy(resident->path, path, path_length);
    resident->below = resident->path + root_length;
    resident->held.n_slots = rows->shape.n_slots;
    return resident;
}

void pj_resident_free(struct pj_resident *resident)
{
    if (!resident)
        return;
    if (resident->question)
        pj_question_withdraw(resident->question, NULL);
    pj_names_clear(&resident->names);
    pj_sheet_clear(&resident->held);
    free(resident->last_usage);
    free(resident->counts);
    free(resident);
}

static size_t socket_offset(const struct pj_rows *rows, size_t socket)
{
    return rows->n_cpus * rows->shape.n_slots + socket * pj_shape_size(rows->shape);
}

int pj_resident_reserve(struct pj_resident *resident, const struct pj_rows *rows, size_t n_sockets)
{
    return PJ_RESERVE(resident->counts, resident->n_counts, socket_offset(rows, n_sockets));
}

struct pj_count *pj_resident_on_cpu(const struct pj_resident *resident, const struct pj_rows *rows,
                                    size_t cpu)
{
    return &resident->counts[cpu * rows->shape.n_slots];
}

struct pj_count *pj_resident_on_socket(const struct pj_resident *resident,
                                       const struct pj_rows *rows, size_t socket)
{
    return socket_offset(rows, socket + 1) <= resident->n_counts
               ? &resident->counts[socket_offset(rows, socket)]
               : NULL;
}

/* A user's sessions are root's directories and their units are the user's, yet they are one. */
static uid_t owner_of(const struct pj_resident *resident)
{
    uid_t owner = resident->owner
                      ?: pj_names_owner(resident->path, (size_t)(resident->below - resident->path));
    const struct pj_names *names = &resident->names;

    if (names->kind == PJ_KIND_USER && owner == strtoul(names->name + strlen("user_"), NULL, 10))
        return 0;
    return owner;
}

int pj_resident_file(struct pj_resident *resident, struct pj_accounts *accounts,
                     const struct pj_rows *rows)
{
    const struct pj_names *names = &resident->names;
    uid_t owner = owner_of(resident);

    /* A container in a user namespace may be given its own directory. Its pod is still root's. */
    uid_t pod_owner =
        names->pod || names->space
            ? pj_names_creator(resident->path, (size_t)(resident->below - resident->path))
            : 0;
    const struct pj_identity identities[PJ_N_TIERS] = {
        {PJ_SCOPE_WORKLOAD, pj_kind_name(names->kind), names->is_sandbox ? NULL : names->name,
         names->space, owner},
        {PJ_SCOPE_POD, "pod", names->pod, names->space, pod_owner},
        {PJ_SCOPE_NAMESPACE, "namespace", names->space, NULL, pod_owner},
    };
    struct pj_account *opened[PJ_N_TIERS] = {NULL};

    for (int tier = 0; tier < PJ_N_TIERS; tier++) {
        if (!identities[tier].name)
            continue;
        opened[tier] =
            pj_accounts_open(accounts, &identities[tier], tier == PJ_OWN ? rows->shape.n_slots : 1);
        if (!opened[tier])
            return -ENOMEM;
    }
    if (opened[PJ_OWN] &&
        pj_sheet_grow(&opened[PJ_OWN]->sheet, pj_socket_row(rows, rows->n_sockets)) < 0)
        return -ENOMEM;

    for (int tier = 0; tier < PJ_N_TIERS; tier++) {
        resident->accounts[tier] = opened[tier];
        if (opened[tier])
            pj_sheet_absorb(&opened[tier]->sheet, &resident->held);
    }
    pj_sheet_clear(&resident->held);
    pj_names_clear(&resident->names);
    resident->filed = true;
    return 0;
}

/* The sheet that it posts to in a tier, or NULL. */
static struct pj_sheet *sheet_of(struct pj_resident *resident, int tier)
{
    if (!resident->filed)
        return tier == PJ_OWN ? &resident->held : NULL;
    return resident->accounts[tier] ? &resident->accounts[tier]->sheet : NULL;
}

static void post_row(const struct pj_sheet *sheet, size_t index, const struct pj_count *counts)
{
    if (index >= sheet->n_rows)
        return;

    struct pj_row *row = pj_sheet_row(sheet, index);
    for (size_t slot = 0; slot < sheet->n_slots; slot++)
        pj_count_merge(&row->slots[slot].sweep, &counts[slot]);
}

static void post_counts(const struct pj_resident *resident, const struct pj_rows *rows,
                        size_t n_sockets, const struct pj_sheet *sheet)
{
    for (size_t socket = 0; socket < n_sockets; socket++) {
        const struct pj_count *counts = pj_resident_on_socket(resident, rows, socket);

        for (size_t type = 0; counts && type < rows->shape.n_types; type++) {
            post_row(sheet, 0, &counts[type * rows->shape.n_slots]);
            if (socket < rows->n_sockets)
                post_row(sheet, pj_socket_row(rows, socket), &counts[type * rows->shape.n_slots]);
        }
    }
    for (size_t cpu = 0; cpu < rows->n_cpus; cpu++)
        post_row(sheet, pj_cpu_row(cpu), pj_resident_on_cpu(resident, rows, cpu));
}

static void mark_present(const struct pj_resident *resident)
{
    struct pj_account *const *accounts = resident->accounts;
    bool skipped = resident->counted && !pj_counted_is_active(resident->counted);

    for (int tier = 0; tier < PJ_N_TIERS; tier++) {
        if (accounts[tier]) {
            accounts[tier]->present = true;
            accounts[tier]->uncounted |= skipped;
        }
    }
    if (accounts[PJ_OWN]) {
        accounts[PJ_OWN]->subject.pod = accounts[PJ_POD] ? &accounts[PJ_POD]->subject : NULL;
        accounts[PJ_OWN]->subject.space = accounts[PJ_SPACE] ? &accounts[PJ_SPACE]->subject : NULL;
    }
}

void pj_resident_post(struct pj_resident *resident, const struct pj_rows *rows, size_t n_sockets)
{
    struct pj_sheet *own = sheet_of(resident, PJ_OWN);

    /* Without memory for a new socket's row, only that breakdown is lost. */
    if (own && (resident->filed || resident->ran))
        pj_sheet_grow(own, pj_socket_row(rows, rows->n_sockets));
    mark_present(resident);

    for (int tier = 0; resident->ran && tier < PJ_N_TIERS; tier++) {
        const struct pj_sheet *sheet = sheet_of(resident, tier);

        if (sheet)
            post_counts(resident, rows, n_sockets, sheet);
    }
}

static void post_share_to(const struct pj_sheet *sheet, size_t index, const struct pj_share *share)
{
    if (!sheet || index >= sheet->n_rows)
        return;

    struct pj_row *row = pj_sheet_row(sheet, index);
    pj_joules_add(&row->active[share->domain], share->energy_uj);
    pj_joules_add(&row->idle[share->domain], share->idle_uj);
    row->active[share->domain].missed |= !share->known;
    row->idle[share->domain].missed |= !share->known || !share->idle_known;
}

void pj_resident_post_share(struct pj_resident *resident, const struct pj_rows *rows,
                            const struct pj_share *share)
{
    for (int tier = 0; tier < PJ_N_TIERS; tier++)
        post_share_to(sheet_of(resident, tier), 0, share);
    if (share->socket < rows->n_sockets)
        post_share_to(sheet_of(resident, PJ_OWN), pj_socket_row(rows, share->socket), share);
}

void pj_resident_turn(struct pj_resident *resident)
{
    if (!resident->ran)
        return;

    pj_sheet_total(&resident->held);
    pj_sheet_turn(&resident->held);
    memset(resident->counts, 0, resident->n_counts * sizeof *resident->counts);
    resident->ran = false;
}
