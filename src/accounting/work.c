/* SPDX-License-Identifier: MIT */
#include "accounting/work.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/index.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

double pj_work_claimed(const struct pj_work *work, const struct pj_claim *claim, size_t i)
{
    const struct pj_count *all = &work->counts[i];
    double sum = 0;

    for (size_t socket = 0; socket < work->n_sockets; socket++) {
        const struct pj_count *own = &claim->counts[socket * pj_shape_size(work->shape) + i];

        if (pj_count_known(own))
            sum += pj_count_estimate(own);
        else
            sum += pj_count_estimate(all) * (double)own->enabled_ns / (double)all->enabled_ns;
    }
    return sum;
}

static void add_counts(struct pj_work *work, const struct pj_claim *claim)
{
    const struct pj_count *own = claim->counts;

    for (size_t socket = 0; socket < work->n_sockets; socket++) {
        for (size_t i = 0; i < pj_shape_size(work->shape); i++)
            pj_count_merge(&work->counts[i], own++);
    }
}

static void add_amounts(struct pj_work *work, struct pj_claim *claim)
{
    size_t i = 0;

    claim->cpu_s = 0;
    for (size_t type = 0; type < work->shape.n_types; type++) {
        for (size_t slot = 0; slot < work->shape.n_slots; slot++, i++) {
            double amount = pj_work_claimed(work, claim, i);

            work->amounts[i] += amount;
            if (slot == PJ_TIME_SLOT)
                claim->cpu_s += amount;
        }
    }
}

void pj_work_sum(struct pj_work *work, double busy_s)
{
    size_t size = pj_shape_size(work->shape);

    memset(work->counts, 0, size * sizeof *work->counts);
    memset(work->amounts, 0, size * sizeof *work->amounts);

    /* An amount may need the mean rate of all claims, so their counts are summed first. */
    for (size_t i = 0; i < work->n_claims; i++)
        add_counts(work, &work->claims[i]);
    for (size_t i = 0; i < work->n_claims; i++)
        add_amounts(work, &work->claims[i]);

    work->monitored_s = pj_work_amount(work, PJ_TIME_SLOT);
    work->unmonitored_s = fmax(busy_s - work->monitored_s, 0);
}

void pj_work_even_out(struct pj_work *work, double busy_s, double rounding_s)
{
    double rest_s = busy_s - work->monitored_s - work->ahead_s;

    work->unmonitored_s = fmax(rest_s, 0);
    work->ahead_s = fmin(fmax(-rest_s, 0), rounding_s);
}

static bool has_run(const struct pj_work *work, const struct pj_count *counts)
{
    for (size_t row = 0; row < work->n_sockets * work->shape.n_types; row++) {
        if (counts[row * work->shape.n_slots + PJ_TIME_SLOT].enabled_ns > 0)
            return true;
    }
    return false;
}

static void list_claims(struct pj_work *work, const struct pj_snapshot *snapshot, size_t n_cgroups,
                        size_t first_socket, size_t n_sockets)
{
    size_t offset = pj_setup_socket_offset(snapshot->setup, first_socket);

    work->shape = pj_setup_shape(snapshot->setup);
    work->n_sockets = n_sockets;
    work->elapsed_s = pj_seconds(pj_snapshot_elapsed_ns(snapshot));
    work->n_claims = 0;
    if (PJ_RESERVE(work->claims, work->claims_capacity, n_cgroups) < 0)
        return;

    for (size_t i = 0; i < n_cgroups; i++) {
        size_t first = snapshot->cgroups.items[i].counts;

        if (first != PJ_NO_COUNTS && has_run(work, &snapshot->counts[first + offset]))
            work->claims[work->n_claims++] =
                (struct pj_claim){.cgroup = i, .counts = &snapshot->counts[first + offset]};
    }
}

void pj_work_of_socket(struct pj_work *work, const struct pj_snapshot *snapshot, size_t n_cgroups,
                       size_t socket)
{
    const struct pj_socket_sample *load = &snapshot->sockets[socket];

    work->n_cpus = load->n_cpus;
    list_claims(work, snapshot, n_cgroups, socket, 1);
    pj_work_sum(work, pj_seconds(load->busy_ns));
    if (snapshot->load_ns == pj_snapshot_elapsed_ns(snapshot))
        pj_work_even_out(work, pj_seconds(load->busy_ns), pj_seconds(load->rounding_ns));
}

void pj_work_of_host(struct pj_work *work, const struct pj_snapshot *snapshot, size_t n_cgroups,
                     const struct pj_work *sockets, size_t n_sockets)
{
    double busy_s = 0;

    work->n_cpus = 0;
    for (size_t i = 0; i < n_sockets; i++) {
        busy_s += pj_work_busy_s(&sockets[i]);
        work->n_cpus += sockets[i].n_cpus;
    }
    list_claims(work, snapshot, n_cgroups, 0, n_sockets);
    pj_work_sum(work, busy_s);
}

static int compare_cgroup(const void *cgroup, const void *claim)
{
    return PJ_COMPARE(*(const size_t *)cgroup, ((const struct pj_claim *)claim)->cgroup);
}

const struct pj_claim *pj_work_find_claim(const struct pj_work *work, size_t cgroup)
{
    if (work->n_claims == 0)
        return NULL;
    return bsearch(&cgroup, work->claims, work->n_claims, sizeof *work->claims, compare_cgroup);
}

bool pj_work_is_whole(const struct pj_work *work)
{
    for (size_t i = 0; i < pj_shape_size(work->shape); i++) {
        if (!pj_count_known(&work->counts[i]))
            return false;
    }
    return true;
}

double pj_work_amount(const struct pj_work *work, size_t slot)
{
    double sum = 0;

    for (size_t type = 0; type < work->shape.n_types; type++)
        sum += work->amounts[type * work->shape.n_slots + slot];
    return sum;
}

double pj_work_weigh(const struct pj_work *work, const struct pj_prices *prices,
                     const struct pj_claim *claim)
{
    double weight = 0;

    for (size_t i = 0; i < pj_shape_size(work->shape); i++) {
        if (prices->each[i] > 0)
            weight += prices->each[i] * pj_work_claimed(work, claim, i);
    }
    return weight;
}

double pj_work_worth(const struct pj_work *work, const struct pj_prices *prices)
{
    double worth = prices->unmonitored * work->unmonitored_s;

    for (size_t i = 0; i < pj_shape_size(work->shape); i++)
        worth += prices->each[i] * work->amounts[i];
    return worth;
}

static bool covers_all_work(const struct pj_work *work, size_t slot)
{
    for (size_t type = 0; type < work->shape.n_types; type++) {
        const struct pj_count *row = &work->counts[type * work->shape.n_slots];

        if (row[PJ_TIME_SLOT].value > 0 && row[slot].running_ns == 0)
            return false;
    }
    return work->monitored_s > 0 && pj_work_amount(work, slot) > 0;
}

void pj_prices_plain(struct pj_prices *prices, const struct pj_work *work, size_t slot)
{
    if (!covers_all_work(work, slot))
        slot = PJ_TIME_SLOT;

    for (size_t i = 0; i < pj_shape_size(work->shape); i++)
        prices->each[i] = i % work->shape.n_slots == slot;
    prices->unmonitored = slot == PJ_TIME_SLOT ? 1 : pj_work_amount(work, slot) / work->monitored_s;
}

/* Each list is first scaled so that all of the work is worth 1:
 *
 *     price = (1 - weight) * own / own_worth + weight * other / other_worth */
void pj_prices_blend(struct pj_prices *prices, const struct pj_prices *other, double weight,
                     const struct pj_work *work)
{
    double own_worth = pj_work_worth(work, prices);
    double other_worth = pj_work_worth(work, other);

    if (!(own_worth > 0 && other_worth > 1e-12))
        return;

    double keep = (1 - weight) / own_worth, take = weight / other_worth;
    for (size_t i = 0; i < pj_shape_size(work->shape); i++)
        prices->each[i] = keep * prices->each[i] + take * other->each[i];
    prices->unmonitored = keep * prices->unmonitored + take * other->unmonitored;
}
