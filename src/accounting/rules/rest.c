/* SPDX-License-Identifier: MIT */
#include "accounting/rules/rest.h"

#include "accounting/floors.h"
#include "accounting/portion.h"
#include "accounting/pricing.h"
#include "base/clock.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

/* The means are over ten minutes, which is five times the longest delay of a meter. */
#define MEMORY_S 600.0

/* The carry is kept within this share of the energy in that time, either way, unless cgroups need
 * more. So over ten minutes the books are within 1% of the meter, with both ends at their worst. */
#define MAX_CARRY 0.004

#define MAX_DELAY_S 120.0  /* of a meter */
#define SETTLE_S 60.0      /* in which a smaller difference is made up */
#define MAX_DEBT_S 60.0    /* of power: a larger debt is forgotten */
#define MAX_STALL_S 3600.0 /* for which a socket's sensor may yet catch up */
#define MAX_ADVANCE_S 30.0 /* for which cgroups are charged with no reading to back it */

/* The sum of the other billed domains. Accelerators count as sockets here. */
struct sockets {
    size_t count; /* of the books that really are a socket's */
    bool is_known, has_assumed_floor;
    uint64_t booked_uj, sweep_uj;
    uint64_t active_uj; /* above the floors */
    double floor_w;     /* the floors that are taken off */
    double resting_w;   /* and with them the lowest power of each GPU that has none */
};

struct sweep {
    struct pj_rest_rule *rule;
    struct pj_draft *draft;
    struct pj_book *book;
    struct pj_factor *factor;
    struct pj_model *model; /* NULL unless the meter is, or once was, the only sensor */
    struct sockets sockets;
    double elapsed_s;
    double platform_w; /* NaN if the meter has no reading */
};

void pj_rest_rule_clear(struct pj_rest_rule *rule)
{
    free(rule->lag);
    pj_trainer_clear(&rule->trainer);
}

static struct sockets sum_sockets(const struct pj_draft *draft)
{
    struct sockets sum = {.is_known = true};

    PJ_FOR_EACH_BOOK(book, draft) {
        const struct pj_domain *domain = &pj_domains[book->domain];

        if (book->rule == PJ_NO_RULE || domain->place == PJ_PLACE_HOST)
            continue;
        sum.count += domain->place == PJ_PLACE_SOCKET;
        sum.booked_uj += book->booked_uj;
        if (!book->is_divided) {
            sum.is_known &= !pj_book_is_in_use(book, draft->snapshot);
            continue;
        }
        sum.sweep_uj += book->sweep_uj;
        sum.active_uj += book->split.cgroups_uj + book->split.other_uj;
        sum.floor_w += book->floor.watts;
        sum.resting_w += pj_has_floor(book->floor) ? book->floor.watts : book->lowest.watts;
        sum.has_assumed_floor |= book->floor.origin == PJ_FLOOR_ASSUMED;
    }
    return sum;
}

static double watts_of(const struct sweep *sweep, uint64_t energy_uj)
{
    return (double)energy_uj / 1e6 / sweep->elapsed_s;
}

/* Adds the meter's reading to the carry, less what the sockets used in the same time. */
static void take_reading(const struct sweep *sweep, const struct pj_reading *reading)
{
    struct pj_rest_rule *rule = sweep->rule;
    const struct pj_snapshot *snapshot = sweep->draft->snapshot;

    rule->unmatched_uj += sweep->sockets.booked_uj;
    rule->unmatched_ns += pj_snapshot_elapsed_ns(snapshot);
    if (reading->span_ns == 0)
        return;

    /* The sockets' time since the reading ended stays unmatched, for the next reading. */
    uint64_t age_ns = snapshot->end_ns - MIN(reading->until_ns, snapshot->end_ns);
    uint64_t later_ns = MIN(age_ns, rule->unmatched_ns);
    uint64_t covered_ns = MIN(reading->span_ns, rule->unmatched_ns - later_ns);
    double uj_per_ns = (double)rule->unmatched_uj / (double)rule->unmatched_ns;

    if (reading->is_whole)
        rule->carry_uj += (double)reading->energy_uj - round(uj_per_ns * (double)covered_ns);
    rule->unmatched_uj = (uint64_t)(uj_per_ns * (double)later_ns);
    rule->unmatched_ns = later_ns;
}

/* Each is a plain mean for the first MEMORY_S, and an exponential one after that:
 * mean += (elapsed / seconds) * (power - mean). */
static void update_means(const struct sweep *sweep)
{
    struct pj_meter_means *means = &sweep->rule->means;

    means->seconds = fmin(means->seconds + sweep->elapsed_s, MEMORY_S);

    double gain = fmin(sweep->elapsed_s / means->seconds, 1);
    means->platform_w += gain * (sweep->platform_w - means->platform_w);
    means->sockets_w += gain * (watts_of(sweep, sweep->sockets.sweep_uj) - means->sockets_w);
    means->active_w += gain * (watts_of(sweep, sweep->sockets.active_uj) - means->active_w);
    means->load += gain * (pj_work_load(sweep->book->work) - means->load);
}

static void choose_k(const struct sweep *sweep)
{
    struct pj_rest_rule *rule = sweep->rule;
    const struct pj_meter_means *means = &rule->means;
    double given_w = sweep->draft->options->idle_platform_w;

    /* A k that follows from an assumed floor beats none, but must not move a learned k. */
    if (sweep->sockets.has_assumed_floor && sweep->factor->learned.std_error > 0)
        given_w = PJ_UNSET;
    rule->k = pj_factor_choose(sweep->factor, rule->lag, given_w, sweep->sockets.resting_w,
                               &rule->k_origin);

    /* On average, cgroups never get more than there is. */
    if (means->active_w > 0)
        rule->k = fmin(rule->k, fmax(means->platform_w - means->sockets_w, 0) / means->active_w);
}

/* The floor is assumed from the means, because a meter that lags would pair one sweep's load and
 * GPUs with another sweep's power. */
static struct pj_idle_power assume_floor(const struct sweep *sweep)
{
    const struct pj_meter_means *means = &sweep->rule->means;

    return pj_assume_floor(sweep->book, means->platform_w - means->sockets_w, means->load,
                           means->seconds >= MAX_DELAY_S);
}

/* A floor that is worked out from the sockets' floors is no surer than they are. */
static struct pj_idle_power derive_floor(const struct sweep *sweep, enum pj_floor_origin origin,
                                         double watts)
{
    if (sweep->sockets.has_assumed_floor)
        origin = PJ_FLOOR_ASSUMED;
    return (struct pj_idle_power){origin, fmax(watts, 0)};
}

/* IdlePlatformWatts includes the sockets. A GPU with no floor passes its idle power on to cgroups,
 * who then pay k times that too.
 *
 * Without that option, the rest draws base + k * sockets, so its floor is that line at the sockets'
 * floors. Until the base is learned, the floor goes to `other`, so there is no need to assume one.
 */
static struct pj_idle_power find_floor(const struct sweep *sweep)
{
    const struct sockets *sockets = &sweep->sockets;
    const struct pj_rest_rule *rule = sweep->rule;
    double given_w = sweep->draft->options->idle_platform_w;
    double passed_on_w = sockets->resting_w - sockets->floor_w;

    if (given_w >= 0)
        return derive_floor(sweep, PJ_FLOOR_GIVEN,
                            given_w - sockets->resting_w - rule->k * passed_on_w);
    if (rule->is_alone && sweep->model && sweep->model->floor.known)
        return pj_learned_floor(&sweep->model->floor);
    if (rule->is_alone)
        return assume_floor(sweep);
    if (sweep->factor->has_base)
        return derive_floor(sweep, PJ_FLOOR_LEARNED,
                            sweep->factor->base_w + rule->k * sockets->floor_w);
    return (struct pj_idle_power){0};
}

static double max_carry_uj(const struct pj_rest_rule *rule)
{
    return MAX_CARRY * rule->means.platform_w * rule->means.seconds * 1e6;
}

static void offer_by_k(const struct sweep *sweep)
{
    struct pj_draft *draft = sweep->draft;
    struct pj_book *book = sweep->book;

    book->pool.weight = (double)sweep->sockets.active_uj;
    book->pool.idle_weight = pj_work_busy_s(book->work);
    for (size_t i = 0; i < draft->n_cgroups; i++) {
        const struct pj_claim *claim = pj_work_find_claim(book->work, i);
        uint64_t others_uj = pj_cgroup_charge_uj(&draft->charges[i]);

        if (claim || others_uj > 0)
            pj_draft_offer(draft, book, i, (double)others_uj, claim ? claim->cpu_s : 0);
    }
}

static double without_devices_w(const struct sweep *sweep)
{
    return sweep->platform_w - watts_of(sweep, sweep->sockets.sweep_uj);
}

/* Where the meter is the only sensor: what this sweep's work drew above the floor. That is the
 * model's figure as far as the model is trusted, and else the meter's. NaN if there is neither. */
static double estimate_active_uj(const struct sweep *sweep)
{
    const struct pj_rest_rule *rule = sweep->rule;
    const struct pj_work *work = sweep->book->work;
    double trust = sweep->model && pj_work_is_whole(work) ? sweep->model->weight : 0;
    double watts = trust > 0 ? pj_model_predict(sweep->model, work) : 0;

    if (!isnan(sweep->platform_w))
        watts = trust * watts + (1 - trust) * without_devices_w(sweep);
    else if (trust == 0)
        return NAN;

    /* Cgroups may run ahead of the meter only so far. Without a floor they get all that is booked,
     * and nothing else could give an advance back. */
    double advance_uj = max_carry_uj(rule);
    if (pj_has_floor(rule->floor))
        advance_uj = MAX_ADVANCE_S * rule->means.platform_w * 1e6;
    return fmin((watts - rule->floor.watts) * sweep->elapsed_s * 1e6, rule->carry_uj + advance_uj);
}

/* What to book, so as to follow the meter without following its lag: what is expected, moved a
 * little towards the carry, and then as far as keeps the next carry within its bounds. */
static uint64_t follow_meter(const struct sweep *sweep, double expected_uj)
{
    const struct pj_rest_rule *rule = sweep->rule;
    double gain = fmin(sweep->elapsed_s / SETTLE_S, 1);
    double total_uj = expected_uj + gain * (rule->carry_uj - expected_uj);

    total_uj = fmax(total_uj, rule->carry_uj - max_carry_uj(rule));
    total_uj = fmin(total_uj, rule->carry_uj + max_carry_uj(rule));
    return pj_whole_uj(total_uj);
}

static void divide(const struct sweep *sweep)
{
    struct pj_rest_rule *rule = sweep->rule;
    struct pj_book *book = sweep->book;
    double floor_uj = rule->floor.watts * sweep->elapsed_s * 1e6;

    if (rule->is_alone) {
        double active_uj = estimate_active_uj(sweep);

        book->is_divided = !isnan(active_uj);
        book->pool.shared_uj = pj_whole_uj(active_uj);
        pj_price_work(book, sweep->draft->calibration, sweep->model);
        pj_draft_offer_work(sweep->draft, book);
    } else {
        book->pool.shared_uj = pj_whole_uj(rule->k * (double)sweep->sockets.active_uj);
        offer_by_k(sweep);
    }

    book->has_power = !isnan(sweep->platform_w);
    if (book->has_power)
        book->pool.total_uj = follow_meter(sweep, floor_uj + (double)book->pool.shared_uj);
    book->pool.floor_uj = pj_whole_uj(floor_uj + rule->idle_owed_uj);
    pj_draft_divide(sweep->draft, book);

    rule->idle_owed_uj = fmin(rule->idle_owed_uj + floor_uj - (double)book->split.idle_uj,
                              MAX_DEBT_S * rule->floor.watts * 1e6);
}

/* While a socket's sensor is silent, its energy is in the carry, and it may yet claim that. What
 * the carry has beyond that is `other`. */
static void hold_back(const struct sweep *sweep)
{
    const struct pj_rest_rule *rule = sweep->rule;
    double stalled_j = fmin(rule->stalled_s, MAX_STALL_S) * rule->means.sockets_w;
    double held_j = MAX_DEBT_S * sweep->platform_w + stalled_j;

    sweep->book->pool.total_uj = pj_whole_uj(rule->carry_uj - held_j * 1e6);
    offer_by_k(sweep);
    pj_draft_divide(sweep->draft, sweep->book);
}

static void learn_k(const struct sweep *sweep, bool may_learn)
{
    struct pj_rest_rule *rule = sweep->rule;
    double sockets_w = rule->means.sockets_w;

    if (sweep->book->is_divided)
        sockets_w = watts_of(sweep, sweep->sockets.sweep_uj);
    sweep->factor->unseen_s += sweep->elapsed_s;

    enum pj_lag_news news =
        pj_lag_add(rule->lag, sweep->elapsed_s, sockets_w, may_learn ? sweep->platform_w : NAN);
    if (news == PJ_LAG_FIT && may_learn)
        pj_factor_learn(sweep->factor, rule->lag, rule->means.active_w, sweep->sockets.floor_w);
}

static void learn(const struct sweep *sweep)
{
    struct pj_rest_rule *rule = sweep->rule;
    bool may_learn = sweep->book->is_divided && sweep->draft->snapshot->may_learn;

    if (!rule->lag)
        return;
    if (!rule->is_alone)
        learn_k(sweep, may_learn);
    else if (sweep->model && sweep->draft->has_load)
        pj_trainer_add(&rule->trainer, rule->lag, sweep->model, sweep->book->work,
                       may_learn ? without_devices_w(sweep) : NAN,
                       pj_floor_for_learning_w(rule->floor));
}

/* What was gathered with the sockets' sensors does not hold without them, nor the other way. */
static void follow_sensors(struct sweep *sweep)
{
    struct pj_rest_rule *rule = sweep->rule;
    struct pj_calibration *calibration = sweep->draft->calibration;
    bool is_alone = sweep->sockets.count == 0;

    if (is_alone != rule->is_alone) {
        pj_rest_rule_clear(rule);
        *rule = (struct pj_rest_rule){
            .is_alone = is_alone, .carry_uj = rule->carry_uj, .floor = rule->floor};
    }
    if (!rule->lag)
        rule->lag = calloc(1, sizeof *rule->lag);
    if (is_alone)
        sweep->model = pj_calibration_need_model(calibration, PJ_REST, 0);
    else
        sweep->model = pj_calibration_find_model(calibration, PJ_REST, 0);
}

static bool is_fresh(const struct pj_reading *reading, const struct pj_snapshot *snapshot)
{
    return reading->whole_since_ns < reading->until_ns &&
           pj_seconds(snapshot->begin_ns) < pj_seconds(reading->until_ns) + MAX_ADVANCE_S;
}

static void book_sweep(const struct sweep *sweep, const struct pj_reading *reading)
{
    struct pj_rest_rule *rule = sweep->rule;
    struct pj_book *book = sweep->book;

    take_reading(sweep, reading);
    rule->stalled_s = sweep->sockets.is_known ? 0 : rule->stalled_s + sweep->elapsed_s;
    book->is_divided = sweep->draft->has_load && sweep->sockets.is_known &&
                       is_fresh(reading, sweep->draft->snapshot);

    if (book->is_divided) {
        if (reading->is_whole)
            update_means(sweep);
        choose_k(sweep);
        rule->floor = find_floor(sweep);
    }
    book->floor = rule->floor;
    if (book->is_divided)
        divide(sweep);
    else
        hold_back(sweep);

    book->booked_uj = book->split.idle_uj + book->split.cgroups_uj + book->split.other_uj;
    book->sweep_uj = book->booked_uj;

    double max_debt_uj = MAX_DEBT_S * fmax(rule->means.platform_w, rule->means.sockets_w) * 1e6;
    rule->carry_uj = fmax(rule->carry_uj - (double)book->booked_uj, -max_debt_uj);
}

void pj_rest_rule(struct pj_rest_rule *rule, struct pj_draft *draft, struct pj_book *book,
                  const struct pj_book *platform)
{
    const struct pj_reading *reading = &platform->reading;
    struct sweep sweep = {
        .rule = rule,
        .draft = draft,
        .book = book,
        .factor = &draft->calibration->factor,
        .sockets = sum_sockets(draft),
        .elapsed_s = pj_seconds(pj_snapshot_elapsed_ns(draft->snapshot)),
        .platform_w = NAN,
    };

    if (sweep.elapsed_s == 0)
        return;
    if (reading->is_whole)
        sweep.platform_w = (double)reading->energy_uj * 1e3 / (double)reading->span_ns;

    book->work = &draft->host;
    book->reading.whole_since_ns = reading->whole_since_ns;
    book->reading.until_ns = reading->until_ns;
    follow_sensors(&sweep);
    book_sweep(&sweep, reading);
    learn(&sweep);

    book->next_floor = book->is_divided ? find_floor(&sweep) : book->floor;
    book->expects_floor = rule->is_alone || draft->options->idle_platform_w >= 0;
    book->is_floorless = rule->is_alone && pj_floor_is_in_doubt(book->floor);
    book->is_by_k = !rule->is_alone;
    book->k = rule->k;
    book->k_origin = rule->k_origin;
    book->means = rule->means;
    pj_note_model(book, draft->options, sweep.model);
}
