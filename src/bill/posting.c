/* SPDX-License-Identifier: MIT */
#include "bill/posting.h"

#include "base/assert.h"

#include <sys/param.h>

#define UJ_PER_KWH 3.6e12 /* 1,000 W for 3,600 s */

/* A slice, with what a kWh costs and emits in it. */
struct priced {
    struct pj_slice slice;
    double per_kwh[PJ_N_RATES];
};

/* The microjoules that one slice has added. */
struct tally {
    uint64_t workloads_uj;
    uint64_t shown_uj[PJ_N_LINE_KINDS];
};

/* Takes the part before `end_ns` off the slice, and returns it. */
static struct pj_slice cut_off(struct pj_slice *slice, int64_t end_ns)
{
    struct pj_slice part = *slice;

    part.time.end_ns = MIN(slice->time.end_ns, end_ns);
    PJ_ASSERT(pj_span_length(part.time) > 0);

    slice->time.begin_ns = part.time.end_ns;
    slice->before_ns += pj_span_length(part.time);
    return part;
}

/* An entry is taken to use its amounts at a constant rate. So in its first t nanoseconds it uses
 *
 *     used(t) = round(amount * t / whole_ns)
 *
 * The two ends need no arithmetic, and most slices are a whole entry. */
static uint64_t used_until(uint64_t amount, int64_t until_ns, int64_t whole_ns)
{
    if (until_ns >= whole_ns)
        return amount;
    if (until_ns == 0)
        return 0;

    long double exact = (long double)amount * (long double)until_ns / (long double)whole_ns;
    return (uint64_t)roundl(exact);
}

/* A slice's share is used(its end) - used(its beginning). Neighbouring slices round their common
 * boundary in the same way, so the shares add up to the amount exactly. */
static uint64_t share_of(const struct pj_slice *slice, uint64_t amount)
{
    int64_t end_ns = slice->before_ns + pj_span_length(slice->time);
    uint64_t at_begin = used_until(amount, slice->before_ns, slice->whole_ns);
    uint64_t at_end = used_until(amount, end_ns, slice->whole_ns);

    PJ_ASSERT(slice->before_ns >= 0 && end_ns <= slice->whole_ns);
    PJ_ASSERT(at_begin <= at_end && at_end <= amount);
    return at_end - at_begin;
}

static uint64_t energy_in(const struct pj_slice *slice, const struct pj_charge *charge)
{
    return share_of(slice, charge->sensed_uj) + share_of(slice, charge->estimated_uj);
}

static double kwh_of(const struct pj_tariff *tariff, uint64_t energy_uj)
{
    return (double)energy_uj * tariff->pue / UJ_PER_KWH;
}

/* Each rate is the mean over the time, since the ledger does not say when in an entry the energy
 * was used. Rates change on whole seconds, so the time is widened to whole seconds. */
static int find_rates(const struct pj_tariff *tariff, struct priced *priced, struct pj_error *error)
{
    int64_t from_s = priced->slice.time.begin_ns / PJ_SECOND_NS;
    int64_t to_s = (priced->slice.time.end_ns - 1) / PJ_SECOND_NS + 1;

    for (enum pj_rate_kind kind = 0; kind < PJ_N_RATES; kind++) {
        if (!tariff->rates[kind])
            continue;

        int err = pj_rates_mean(tariff->rates[kind], from_s, to_s, &priced->per_kwh[kind], error);
        if (err < 0)
            return err;
    }
    return 0;
}

static void add_cost(struct pj_figures *figures, enum pj_bill_figure part, double cost)
{
    pj_amount_add(&figures->amounts[part], cost);
    pj_amount_add(&figures->amounts[PJ_COST], cost);
    if (cost < 0)
        pj_amount_add(&figures->amounts[PJ_REBATE], -cost);
}

static void add_charge(struct pj_figures *figures, const struct pj_entry_poster *poster,
                       const struct pj_charge *charge, const struct priced *priced)
{
    const struct pj_slice *slice = &priced->slice;
    const struct pj_tariff *tariff = poster->tariff;
    struct pj_amount *amounts = figures->amounts;
    uint64_t energy_uj = energy_in(slice, charge);
    uint64_t estimated_uj = share_of(slice, charge->estimated_uj);
    uint64_t idle_uj = charge->kind == PJ_LINE_IDLE ? energy_uj : share_of(slice, charge->idle_uj);

    pj_sum_add(&figures->joules, energy_uj);
    pj_sum_add(&figures->estimated_joules, estimated_uj);
    pj_sum_add(&figures->idle_joules, idle_uj);
    pj_sum_add(&figures->cpu_seconds, share_of(slice, charge->cpu_us));
    pj_sum_add(&figures->requested_cpu_seconds, share_of(slice, charge->requested_us));

    double kwh = kwh_of(tariff, energy_uj);
    pj_amount_add(&amounts[PJ_KWH], kwh);
    pj_amount_add(&amounts[PJ_IDLE_KWH], kwh_of(tariff, idle_uj));
    pj_amount_add(&amounts[PJ_ESTIMATED_KWH], kwh_of(tariff, estimated_uj));
    add_cost(figures, PJ_ENERGY_COST, kwh * priced->per_kwh[PJ_PRICE]);
    pj_amount_add(&amounts[PJ_CO2_KG], kwh * priced->per_kwh[PJ_CARBON] / PJ_GRAMS_PER_KG);
    pj_amount_add(&amounts[PJ_MARKET_CO2_KG],
                  kwh * priced->per_kwh[PJ_MARKET_CARBON] / PJ_GRAMS_PER_KG);

    double hours = charge->host_share * (double)pj_span_length(slice->time) / (double)PJ_HOUR_NS;
    add_cost(figures, PJ_HOST_COST, hours * tariff->cost_per_hour);
    pj_amount_add(&amounts[PJ_EMBODIED_CO2_KG], hours * tariff->embodied_kg_per_hour);

    figures->assumes_floor |= poster->charges->assumed_uj > 0;
    if (charge->kind == PJ_LINE_WORKLOADS)
        figures->lacks_floor |= pj_charges_lack_floor(poster->charges);
}

static int add_to_line(struct pj_lines *lines, struct pj_party *party, struct pj_span line_time,
                       const struct pj_entry_poster *poster, const struct pj_charge *charge,
                       const struct priced *priced)
{
    if (!party)
        return 0;

    struct pj_line *line = pj_lines_find(lines, party, line_time);
    if (!line)
        return -ENOMEM;
    add_charge(&line->figures, poster, charge, priced);
    return 0;
}

/* A charge is cut wherever a map gives it to another party. */
static int post_charge(struct pj_entry_poster *poster, const struct pj_charge *charge,
                       const struct priced *whole, struct pj_span line_time, struct tally *tally,
                       struct pj_error *error)
{
    struct pj_statement *statement = poster->assigner->statement;
    const struct pj_ownership *to;

    for (struct pj_slice rest = whole->slice; pj_span_length(rest.time) > 0;) {
        struct priced part = *whole;

        int err =
            pj_assign(poster->assigner, charge->kind, charge->workload_id, rest.time.begin_ns, &to);
        if (err < 0)
            return err;

        part.slice = cut_off(&rest, to->holds.end_ns);
        if (pj_span_length(part.slice.time) < pj_span_length(whole->slice.time))
            err = find_rates(poster->tariff, &part, error);
        if (err == 0)
            err = add_to_line(&statement->gathered, to->party, line_time, poster, charge, &part);
        if (err == 0)
            err =
                add_to_line(&statement->workloads, to->workload, line_time, poster, charge, &part);
        if (err < 0)
            return err;

        uint64_t energy_uj = energy_in(&part.slice, charge);
        pj_sum_add(&statement->charged_joules, energy_uj);
        if (charge->kind == PJ_LINE_WORKLOADS)
            tally->workloads_uj += energy_uj;
        if (to->is_shown)
            tally->shown_uj[charge->kind] += energy_uj;
        poster->has_shown |= to->is_shown;
    }
    return 0;
}

/* The ledger does not say which workloads a floor's joules concern, so --only takes a share of them
 * by energy. */
static void add_floor(struct pj_figures *figures, const struct pj_tariff *tariff,
                      uint64_t energy_uj, const struct tally *tally)
{
    int64_t shown_uj = (int64_t)tally->shown_uj[PJ_LINE_WORKLOADS];

    energy_uj = used_until(energy_uj, shown_uj, (int64_t)tally->workloads_uj);
    pj_sum_add(&figures->joules, energy_uj);
    pj_amount_add(&figures->amounts[PJ_KWH], kwh_of(tariff, energy_uj));
}

static int add_to_hours(const struct pj_entry_poster *poster, struct pj_span time,
                        const struct tally *tally)
{
    struct pj_lines *hours = &poster->assigner->statement->hours;
    struct pj_slice rest = {.time = time, .whole_ns = pj_span_length(time)};

    while (pj_span_length(rest.time) > 0) {
        struct pj_span hour = pj_local_span(PJ_LOCAL_HOUR, rest.time.begin_ns);
        struct pj_slice part = cut_off(&rest, hour.end_ns);

        for (enum pj_line_kind kind = 0; kind < PJ_N_LINE_KINDS; kind++) {
            struct pj_party *party = pj_lines_party(hours, kind, NULL);
            struct pj_line *line = party ? pj_lines_find(hours, party, hour) : NULL;

            if (!line)
                return -ENOMEM;
            pj_amount_add(&line->figures.amounts[PJ_KWH],
                          kwh_of(poster->tariff, share_of(&part, tally->shown_uj[kind])));
        }
    }
    return 0;
}

/* The slice lies within `line_time`. */
static int post_slice(struct pj_entry_poster *poster, struct pj_slice slice,
                      struct pj_span line_time, struct pj_error *error)
{
    struct pj_statement *statement = poster->assigner->statement;
    const struct pj_charges *charges = poster->charges;
    struct priced priced = {.slice = slice};
    struct tally tally = {0};

    int err = find_rates(poster->tariff, &priced, error);
    for (size_t i = 0; err == 0 && i < charges->count; i++)
        err = post_charge(poster, &charges->items[i], &priced, line_time, &tally, error);
    if (err < 0 || !poster->has_shown)
        return err;

    add_floor(&statement->assumed, poster->tariff, share_of(&slice, charges->assumed_uj), &tally);
    add_floor(&statement->floorless, poster->tariff, share_of(&slice, charges->floorless_uj),
              &tally);
    if (statement->terms->wants_details)
        return add_to_hours(poster, slice.time, &tally);
    return 0;
}

/* Cuts the slice wherever a line's hour, day or month ends. */
int pj_post(struct pj_entry_poster *poster, struct pj_slice slice, struct pj_error *error)
{
    const struct pj_terms *terms = poster->assigner->statement->terms;

    while (pj_span_length(slice.time) > 0) {
        struct pj_span line_time = pj_terms_line_time(terms, slice.time.begin_ns);

        int err = post_slice(poster, cut_off(&slice, line_time.end_ns), line_time, error);
        if (err == -ENOMEM)
            return PJ_NO_MEMORY(error);
        if (err < 0)
            return err;
    }
    return 0;
}
