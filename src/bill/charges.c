/* SPDX-License-Identifier: MIT */
#include "bill/charges.h"

#include "base/assert.h"
#include "ledger/entry.h"

#include <sys/param.h>

/* A larger figure is taken for damage. The limit leaves four bits spare in an int64_t, so that a
 * figure can be summed over all billed domains without overflow. */
#define MAX_FIGURE (INT64_C(1) << 59)

/* The columns of the queries in read_books() and read_usage(). */
enum books_column {
    BOOKS_DOMAIN,
    BOOKS_MEASURED_UJ,
    BOOKS_IDLE_UJ,
    BOOKS_OTHER_UJ,
    BOOKS_FLOORLESS_UJ,
    BOOKS_ASSUMED_UJ,
    BOOKS_METERED_NS,
    BOOKS_HAS_MODEL,
};

enum usage_column {
    USAGE_WORKLOAD_ID,
    USAGE_CPU_US,
    USAGE_REQUESTED_US,
    USAGE_SENSED_UJ,
    USAGE_ESTIMATED_UJ,
    USAGE_HELD_UJ,
};

/* An entry's books, over all domains. They balance if measured = idle + other + workloads. */
struct books {
    uint64_t measured_uj;
    struct pj_charge idle, other;
    uint64_t device_idle_uj; /* the part of the idle floor that goes to the devices' holders */
    bool is_damaged;
};

/* Returns 0 once any figure of the entry has been out of range. */
static uint64_t get_figure(struct books *books, struct pj_rows *rows, int column)
{
    int64_t figure = pj_rows_integer(rows, column);

    if (figure < 0 || figure > MAX_FIGURE)
        books->is_damaged = true;
    if (books->is_damaged)
        return 0;
    return (uint64_t)figure;
}

static uint64_t energy_of(const struct pj_charge *charge)
{
    return charge->sensed_uj + charge->estimated_uj;
}

static void add_energy(struct pj_charge *charge, bool is_estimate, uint64_t energy_uj)
{
    if (is_estimate)
        charge->estimated_uj += energy_uj;
    else
        charge->sensed_uj += energy_uj;
}

static void read_domain(struct pj_charges *charges, struct pj_rows *rows, enum pj_domain_id id,
                        struct books *books)
{
    const struct pj_domain *domain = &pj_domains[id];
    uint64_t idle_uj = get_figure(books, rows, BOOKS_IDLE_UJ);
    uint64_t other_uj = get_figure(books, rows, BOOKS_OTHER_UJ);

    books->measured_uj += get_figure(books, rows, BOOKS_MEASURED_UJ);
    add_energy(&books->idle, domain->is_estimate, idle_uj);
    add_energy(&books->other, domain->is_estimate, other_uj);
    if (domain->place == PJ_PLACE_DEVICE)
        books->device_idle_uj += idle_uj;
    charges->floorless_uj += get_figure(books, rows, BOOKS_FLOORLESS_UJ);

    /* An estimate's floor is in this column too, but all of an estimate is marked already. */
    if (!domain->is_estimate)
        charges->assumed_uj += get_figure(books, rows, BOOKS_ASSUMED_UJ);
    charges->has_domain[id] = true;
    charges->metered_ns[id] = (int64_t)get_figure(books, rows, BOOKS_METERED_NS);
    charges->has_model |= pj_rows_integer(rows, BOOKS_HAS_MODEL) != 0;
    charges->digest += pj_mix(pj_mix(pj_mix(1, id), idle_uj), other_uj);
}

static void read_books(struct pj_charges *charges, struct pj_reader *reader, int64_t entry_id,
                       struct books *books)
{
    struct pj_rows *rows =
        PJ_QUERY(reader->sql,
                 "SELECT domain, measured_uj, idle_uj, other_uj, floorless_uj, assumed_uj, "
                 "metered_ns, method = 'Model' AND model_percent > 0 AND measured_uj > 0 "
                 "FROM books WHERE entry_id = ?",
                 PJ_INTEGER(entry_id));

    while (pj_rows_next(rows)) {
        enum pj_domain_id id = pj_domain_find(pj_rows_text(rows, BOOKS_DOMAIN));

        /* Each row must be of a billed domain, and no domain may have two. */
        if (!pj_domain_is_billed(id) || charges->has_domain[id]) {
            books->is_damaged = true;
            return;
        }
        read_domain(charges, rows, id, books);
    }
}

static int add_charge(struct pj_charges *charges, const struct pj_charge *charge)
{
    if (charges->count == charges->capacity &&
        PJ_RESERVE(charges->items, charges->capacity, charges->count + 1) < 0)
        return -ENOMEM;

    charges->items[charges->count++] = *charge;
    return 0;
}

static uint64_t digest_of(struct pj_reader *reader, const struct pj_charge *charge)
{
    uint64_t digest = pj_labels_digest(reader, charge->workload_id);

    digest = pj_mix(digest, charge->cpu_us);
    digest = pj_mix(digest, charge->requested_us);
    digest = pj_mix(digest, charge->sensed_uj);
    digest = pj_mix(digest, charge->estimated_uj);
    return pj_mix(digest, charge->held_uj);
}

/* Adds a charge for each workload. Returns -EDOM unless they make the books balance. */
static int read_usage(struct pj_charges *charges, struct pj_reader *reader, int64_t entry_id,
                      struct books *books)
{
    struct pj_rows *rows =
        PJ_QUERY(reader->sql,
                 "SELECT workload_id, cpu_us, requested_us, package_uj + dram_uj + rest_uj + "
                 "accelerator_uj, estimated_uj, held_uj FROM usage WHERE entry_id = ?",
                 PJ_INTEGER(entry_id));
    uint64_t left_uj = books->measured_uj - energy_of(&books->idle) - energy_of(&books->other);

    while (pj_rows_next(rows)) {
        const struct pj_charge charge = {
            .kind = PJ_LINE_WORKLOADS,
            .workload_id = pj_rows_integer(rows, USAGE_WORKLOAD_ID),
            .cpu_us = get_figure(books, rows, USAGE_CPU_US),
            .requested_us = get_figure(books, rows, USAGE_REQUESTED_US),
            .sensed_uj = get_figure(books, rows, USAGE_SENSED_UJ),
            .estimated_uj = get_figure(books, rows, USAGE_ESTIMATED_UJ),
            .held_uj = get_figure(books, rows, USAGE_HELD_UJ),
        };

        if (books->is_damaged || energy_of(&charge) > left_uj)
            return -EDOM;
        left_uj -= energy_of(&charge);
        charges->digest += digest_of(reader, &charge);
        if (add_charge(charges, &charge) < 0)
            return -ENOMEM;
    }
    if (books->is_damaged || left_uj != 0)
        return -EDOM;
    return 0;
}

/* By requests, the weight is max(requested, used). Otherwise a busy workload could avoid its share
 * of the floor by requesting nothing. */
static double weigh(enum pj_idle_rule rule, const struct pj_charge *charge)
{
    if (rule == PJ_IDLE_BY_REQUESTS)
        return (double)MAX(charge->requested_us, charge->cpu_us);
    return (double)charge->cpu_us;
}

/* A tie goes by the labels, since each file has the workloads in an order of its own. */
static bool is_heavier(struct pj_reader *reader, enum pj_idle_rule rule, const struct pj_charge *a,
                       const struct pj_charge *b)
{
    if (weigh(rule, a) != weigh(rule, b))
        return weigh(rule, a) > weigh(rule, b);
    return pj_labels_digest(reader, a->workload_id) > pj_labels_digest(reader, b->workload_id);
}

/* Moves microjoules from the idle line to a workload, but no more than the idle line has. */
static void move_idle(struct pj_charge *idle, struct pj_charge *charge, uint64_t sensed_uj,
                      uint64_t estimated_uj)
{
    sensed_uj = MIN(sensed_uj, idle->sensed_uj);
    estimated_uj = MIN(estimated_uj, idle->estimated_uj);

    idle->sensed_uj -= sensed_uj;
    idle->estimated_uj -= estimated_uj;
    charge->sensed_uj += sensed_uj;
    charge->estimated_uj += estimated_uj;
    charge->idle_uj += sensed_uj + estimated_uj;
}

/* Divides the floor by weight, and the machine's own cost with it. If nothing has any weight, both
 * stay on the idle line. Each share is rounded down, and the heaviest workload gets what that
 * leaves. Sensed and estimated joules are divided separately, so that an estimate stays marked. */
static void share_by_weight(struct pj_charges *charges, struct pj_reader *reader,
                            enum pj_idle_rule rule, struct pj_charge *idle)
{
    double sensed_uj = (double)idle->sensed_uj, estimated_uj = (double)idle->estimated_uj;
    struct pj_charge *heaviest = charges->items;
    double total = 0;

    for (size_t i = 0; i < charges->count; i++)
        total += weigh(rule, &charges->items[i]);
    if (total == 0)
        return;

    for (size_t i = 0; i < charges->count; i++) {
        struct pj_charge *charge = &charges->items[i];
        double weight = weigh(rule, charge);

        move_idle(idle, charge, (uint64_t)(sensed_uj * weight / total),
                  (uint64_t)(estimated_uj * weight / total));
        charge->host_share = weight / total;
        if (is_heavier(reader, rule, charge, heaviest))
            heaviest = charge;
    }
    move_idle(idle, heaviest, idle->sensed_uj, idle->estimated_uj);
    idle->host_share = 0;
}

/* A device's floor goes to those that held the device, and stays idle if none did. */
static void share_idle(struct pj_charges *charges, struct pj_reader *reader, enum pj_idle_rule rule,
                       struct books *books)
{
    struct pj_charge devices = {.sensed_uj = books->device_idle_uj};

    books->idle.sensed_uj -= devices.sensed_uj;
    share_by_weight(charges, reader, rule, &books->idle);

    for (size_t i = 0; i < charges->count; i++)
        move_idle(&devices, &charges->items[i], charges->items[i].held_uj, 0);
    books->idle.sensed_uj += devices.sensed_uj;
}

/* Only an assertion calls this. */
__attribute__((unused)) static uint64_t total_energy_of(const struct pj_charges *charges)
{
    uint64_t total_uj = 0;

    for (size_t i = 0; i < charges->count; i++)
        total_uj += energy_of(&charges->items[i]);
    return total_uj;
}

static int read_entry(struct pj_charges *charges, struct pj_reader *reader, int64_t entry_id,
                      enum pj_idle_rule rule)
{
    struct books books = {
        .idle = {.kind = PJ_LINE_IDLE, .host_share = 1},
        .other = {.kind = PJ_LINE_OTHER},
    };

    read_books(charges, reader, entry_id, &books);

    int err = read_usage(charges, reader, entry_id, &books);
    if (err < 0)
        return err;

    if (rule != PJ_IDLE_SEPARATE)
        share_idle(charges, reader, rule, &books);
    if (add_charge(charges, &books.idle) < 0 || add_charge(charges, &books.other) < 0)
        return -ENOMEM;

    PJ_ASSERT(total_energy_of(charges) == books.measured_uj);
    return 0;
}

int pj_charges_read(struct pj_charges *charges, struct pj_reader *reader, int64_t entry_id,
                    enum pj_idle_rule rule, struct pj_error *error)
{
    *charges = (struct pj_charges){.items = charges->items, .capacity = charges->capacity};

    int err = read_entry(charges, reader, entry_id, rule);
    if (err == -ENOMEM)
        return PJ_NO_MEMORY(error);

    /* A failed read also unbalances the books, and its own error says more. */
    int read_err = pj_reader_error(reader, error);
    if (read_err < 0)
        return read_err;
    return err;
}

void pj_charges_clear(struct pj_charges *charges)
{
    free(charges->items);
}
