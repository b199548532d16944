/* SPDX-License-Identifier: MIT */
#include "accounting/learning/model.h"

#include <math.h>
#include <sys/param.h>

/* The model's weight grows with its sweeps, once there are about as many as it has terms. It
 * shrinks with its error, and changes slowly so that no bill jumps. */
#define FIRST_TRUSTED_SWEEP 10.0
#define FULLY_TRUSTED_SWEEP 25.0
#define GOOD_ERROR 0.12
#define BAD_ERROR 0.25
#define MAX_WEIGHT_STEP 0.1

/* By chance the evidence is chi-squared, with a degree of freedom for each term. With the default
 * events there are ten, so it is often up to 12, and beyond 30 once in a thousand times. */
#define CHANCE_EVIDENCE 12.0
#define FULL_EVIDENCE 30.0

/* No CPU is faster, so a higher rate is an artefact of a very short time. */
#define MAX_HZ 6e9

/* The waking term has varied if its standard deviation is this share of its mean. */
#define MIN_WAKING_SPREAD 0.15

/* Power is not linear in work. The non-linear terms describe the whole socket, and are charged to
 * cgroups at one price for a second or a base event, which keeps each bill linear. */
enum term {
    CONSTANT,
    UNMONITORED, /* CPUs */
    WAKING,      /* busy share, up to the first bend: the first work wakes the whole package */
    SPREADING,   /* the same, up to the second: after that, further CPUs cost less */
    CROWDING,    /* base events, cubed: voltage rises with demand */
    CLOCKING,    /* base events times their rate on a busy CPU: for cycles, the frequency */
    COUNTED,     /* then rates, for each type of core: CPU time, base events, other events */
};

static size_t terms_per_type(const struct pj_model *model)
{
    return (model->fit.n_terms - COUNTED) / model->shape.n_types;
}

/* Which of the work's amounts a counted term stands for. The base slot changes places with the
 * first event's, so that it is in even when there are more events than terms. */
static size_t amount_index(const struct pj_model *model, size_t term)
{
    size_t type = (term - COUNTED) / terms_per_type(model);
    size_t slot = (term - COUNTED) % terms_per_type(model);

    if (model->base_slot != PJ_TIME_SLOT) {
        if (slot == PJ_SLOT_OF(0))
            slot = model->base_slot;
        else if (slot == model->base_slot)
            slot = PJ_SLOT_OF(0);
    }
    return type * model->shape.n_slots + slot;
}

static size_t slot_of(const struct pj_model *model, size_t term)
{
    return amount_index(model, term) % model->shape.n_slots;
}

void pj_model_init(struct pj_model *model, struct pj_shape shape, size_t base_slot)
{
    size_t room = (PJ_MAX_TERMS - COUNTED) / shape.n_types;

    *model = (struct pj_model){.shape = shape, .base_slot = base_slot};
    model->fit.n_terms = COUNTED + shape.n_types * MIN(shape.n_slots, room);
}

static double busy_cpus(const struct pj_work *work)
{
    return pj_work_busy_s(work) / work->elapsed_s;
}

static void make_terms(const struct pj_model *model, const struct pj_work *work, double *terms)
{
    double busy_share = pj_work_load(work);
    double base = pj_work_amount(work, model->base_slot);
    double base_rate = base / work->elapsed_s;
    bool has_clock = model->base_slot != PJ_TIME_SLOT && work->monitored_s > 0;

    terms[CONSTANT] = 1;
    terms[UNMONITORED] = work->unmonitored_s / work->elapsed_s;
    terms[WAKING] = fmin(busy_share, PJ_WAKING_BEND);
    terms[SPREADING] = fmin(busy_share, PJ_SPREADING_BEND);
    terms[CROWDING] = base_rate * base_rate * base_rate;
    terms[CLOCKING] = has_clock ? base_rate * fmin(base / work->monitored_s, MAX_HZ) : 0;
    for (size_t i = COUNTED; i < model->fit.n_terms; i++)
        terms[i] = work->amounts[amount_index(model, i)] / work->elapsed_s;
}

double pj_model_predict(const struct pj_model *model, const struct pj_work *work)
{
    double terms[PJ_MAX_TERMS];

    make_terms(model, work, terms);
    return pj_fit_predict(&model->fit, terms);
}

static double mean_of_slot(const struct pj_model *model, size_t slot)
{
    double sum = 0;

    for (size_t i = COUNTED; i < model->fit.n_terms; i++) {
        if (slot_of(model, i) == slot)
            sum += pj_fit_mean_product(&model->fit, CONSTANT, i);
    }
    return sum;
}

/* The prior is plain shares: the mean power above the floor is spread evenly over all busy CPUs,
 * and the cgroups' part of that over their base events. So a load that never varies, and therefore
 * cannot show who draws what, is billed as it would be without a model. */
static void make_prior(const struct pj_model *model, size_t base_slot, double floor_w,
                       struct pj_prior *prior)
{
    const struct pj_fit *fit = &model->fit;
    double monitored = mean_of_slot(model, PJ_TIME_SLOT);
    double busy = monitored + pj_fit_mean_product(fit, CONSTANT, UNMONITORED);
    size_t slot = mean_of_slot(model, base_slot) > 0 ? base_slot : PJ_TIME_SLOT;
    double mean_w = pj_fit_mean_watts(fit);
    double constant_w = mean_w, watts_per_cpu = 0, base_price = 0;

    if (busy > 0) {
        constant_w = fmin(floor_w, mean_w);
        watts_per_cpu = (mean_w - constant_w) / busy;
    }
    if (monitored > 0)
        base_price = watts_per_cpu * monitored / mean_of_slot(model, slot);

    /* A term's scale is its root mean square. That of a count is raised to all busy time, or a
     * little monitored work could explain most of the power. */
    for (size_t i = 0; i < fit->n_terms; i++) {
        bool is_base = i >= COUNTED && slot_of(model, i) == slot;

        prior->coefficients[i] = is_base ? base_price : 0;
        prior->scales[i] = sqrt(pj_fit_mean_product(fit, i, i));
        if (i >= CROWDING && monitored > 0)
            prior->scales[i] *= busy / monitored;
    }
    prior->coefficients[CONSTANT] = constant_w;
    prior->coefficients[UNMONITORED] = watts_per_cpu;
    prior->scales[UNMONITORED] = fmax(busy, prior->scales[UNMONITORED]);
}

static bool is_time(const struct pj_model *model, size_t term)
{
    return term == UNMONITORED || (term >= COUNTED && slot_of(model, term) == PJ_TIME_SLOT);
}

/* Unless the socket has often been nearly at rest, waking it looks just like a constant, and the
 * fit divides the two by noise. */
static double constant_watts(const struct pj_fit *fit)
{
    double mean = pj_fit_mean_product(fit, CONSTANT, WAKING);
    double variance = pj_fit_mean_product(fit, WAKING, WAKING) - mean * mean;

    if (variance > MIN_WAKING_SPREAD * MIN_WAKING_SPREAD * mean * mean)
        return fit->coefficients[CONSTANT];
    return fit->coefficients[CONSTANT] + fit->coefficients[WAKING] * mean;
}

/* The busy CPUs are the sum of the terms of time, so their mean and variance follow from those
 * terms' means and mean products. */
static struct pj_trend find_trend(const struct pj_model *model, const double *terms)
{
    const struct pj_fit *fit = &model->fit;
    size_t times[1 + PJ_MAX_CORE_TYPES], n_times = 0;
    double mean = 0, mean_square = 0;

    for (size_t i = 0; i < fit->n_terms; i++) {
        if (is_time(model, i))
            times[n_times++] = i;
    }
    for (size_t i = 0; i < n_times; i++) {
        mean += pj_fit_mean_product(fit, CONSTANT, times[i]);
        for (size_t j = 0; j < n_times; j++)
            mean_square += pj_fit_mean_product(fit, times[i], times[j]);
    }

    const double *c = fit->coefficients;
    double constant_w = constant_watts(fit);
    double bends_w = c[WAKING] * PJ_WAKING_BEND + c[SPREADING] * PJ_SPREADING_BEND;
    return (struct pj_trend){
        .intercept_w = constant_w,
        .active_w = fmax(0, pj_fit_predict(fit, terms) - constant_w),
        .bend_w = bends_w + c[CONSTANT] - constant_w,
        .mean_cpus = mean,
        .deviation_cpus = sqrt(fmax(0, mean_square - mean * mean)),
        .error_w = pj_fit_error(fit) * pj_fit_mean_watts(fit),
        .n_samples = fit->weight,
    };
}

/* 0 at `from`, 1 at `to`, and level beyond both. */
static double ramp(double value, double from, double to)
{
    return fmin(1, fmax(0, (value - from) / (to - from)));
}

static void adjust_weight(struct pj_model *model)
{
    double earned = ramp(model->n_sweeps, FIRST_TRUSTED_SWEEP, FULLY_TRUSTED_SWEEP) *
                    ramp(pj_fit_error(&model->fit), BAD_ERROR, GOOD_ERROR);
    double least = model->weight - MAX_WEIGHT_STEP, most = model->weight + MAX_WEIGHT_STEP;

    model->weight = fmin(most, fmax(least, earned));
}

void pj_model_learn(struct pj_model *model, const struct pj_work *work, double watts,
                    double floor_w)
{
    double terms[PJ_MAX_TERMS];
    struct pj_prior prior = {0};

    if (!(work->elapsed_s >= PJ_MIN_SAMPLE_S && watts > 0) || !pj_work_is_whole(work))
        return;

    make_terms(model, work, terms);
    pj_fit_add(&model->fit, terms, watts, floor_w);
    make_prior(model, model->base_slot, floor_w, &prior);
    pj_fit_solve(&model->fit, &prior);
    model->n_sweeps++;
    adjust_weight(model);

    struct pj_trend trend = find_trend(model, terms);
    pj_floor_observe(&model->floor, watts, busy_cpus(work), work->n_cpus, &trend);
}

/* In joules for each second or event. */
static void learned_prices(const struct pj_model *model, const struct pj_work *work, double floor_w,
                           struct pj_prices *prices)
{
    const double *c = model->fit.coefficients;
    double terms[PJ_MAX_TERMS];

    make_terms(model, work, terms);

    /* Constant power above the floor is the cost of being busy at all. */
    double by_time_w = fmax(0, c[CONSTANT] - floor_w) + c[WAKING] * terms[WAKING] +
                       c[SPREADING] * terms[SPREADING];
    double by_base_w = c[CROWDING] * terms[CROWDING] + c[CLOCKING] * terms[CLOCKING];
    double base_rate = pj_work_amount(work, model->base_slot) / work->elapsed_s;
    double time_price = busy_cpus(work) > 0 ? by_time_w / busy_cpus(work) : 0;
    double base_price = base_rate > 0 ? by_base_w / base_rate : 0;

    for (size_t i = 0; i < pj_shape_size(model->shape); i++) {
        size_t slot = i % model->shape.n_slots;

        prices->each[i] = 0;
        if (slot == PJ_TIME_SLOT)
            prices->each[i] += time_price;
        if (slot == model->base_slot)
            prices->each[i] += base_price;
    }
    for (size_t i = COUNTED; i < model->fit.n_terms; i++)
        prices->each[amount_index(model, i)] += c[i];
    prices->unmonitored = time_price + c[UNMONITORED];
}

static double evidence_against(const struct pj_model *model, size_t slot, double floor_w)
{
    struct pj_prior prior = {0};

    make_prior(model, slot, floor_w, &prior);
    return pj_fit_evidence(&model->fit, &prior);
}

/* On a load that hardly varies, noise alone pulls the fit far from plain shares. So the model
 * leaves them only as far as the fit explains the power better than they do, beyond chance. */
static double evidence_weight(const struct pj_model *model, const struct pj_prices *plain,
                              double floor_w)
{
    double evidence = evidence_against(model, model->base_slot, floor_w);

    /* Where plain shares are a mix with CPU time, evidence against either is against the mix. */
    if (model->base_slot != PJ_TIME_SLOT && plain->each[PJ_TIME_SLOT] > 0)
        evidence = fmax(evidence, evidence_against(model, PJ_TIME_SLOT, floor_w));
    return ramp(evidence, CHANCE_EVIDENCE, FULL_EVIDENCE);
}

bool pj_model_prices(const struct pj_model *model, const struct pj_work *work, double floor_w,
                     struct pj_prices *out)
{
    struct pj_prices learned = {0};

    if (!(model->weight > 0 && work->elapsed_s > 0 && pj_work_is_whole(work)))
        return false;

    double weight = model->weight * evidence_weight(model, out, floor_w);
    learned_prices(model, work, floor_w, &learned);
    pj_prices_blend(out, &learned, weight, work);
    return weight > 0;
}

double pj_model_error(const struct pj_model *model)
{
    return model->fit.recent_count > 0 ? pj_fit_error(&model->fit) : NAN;
}
