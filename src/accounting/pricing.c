/* SPDX-License-Identifier: MIT */
#include "accounting/pricing.h"

/* Any figure from 0.05 to 0.2 does about as well on the two real servers that there are data of. */
#define UJ_FOR_A_MISS 0.1

/* Cycles are the better guide on some real servers, and CPU time on others. An even mix does better
 * on average than either: see docs/reference/accuracy.md. */
#define TIME_BESIDE_CYCLES 0.5

/* On some machines DRAM's power follows cache misses, and on others it hardly does. So a miss gets
 * at most what one can cost. Returns the share of the energy that this leaves. */
static double share_beyond_misses(const struct pj_book *book)
{
    double misses_uj = UJ_FOR_A_MISS * pj_work_worth(book->work, &book->prices);
    double shared_uj = (double)book->pool.shared_uj;

    if (misses_uj >= shared_uj)
        return 0;
    return 1 - misses_uj / shared_uj;
}

/* The rule that the model starts from divides a part of the energy by CPU time. */
static void mix_in_cpu_time(struct pj_book *book, bool is_by_misses)
{
    double share = is_by_misses ? share_beyond_misses(book) : TIME_BESIDE_CYCLES;
    struct pj_prices by_time;

    pj_prices_plain(&by_time, book->work, PJ_TIME_SLOT);
    pj_prices_blend(&book->prices, &by_time, share, book->work);
}

void pj_price_work(struct pj_book *book, const struct pj_calibration *calibration,
                   const struct pj_model *model)
{
    int attribution = calibration->options->attribution;
    bool is_by_model = attribution == PJ_BY_MODEL && model;
    size_t slot = PJ_TIME_SLOT;

    if (is_by_model || attribution == PJ_BY_CYCLES)
        slot = pj_calibration_base_slot(calibration, book->domain);
    pj_prices_plain(&book->prices, book->work, slot);
    if (!is_by_model)
        return;

    if (slot != PJ_TIME_SLOT)
        mix_in_cpu_time(book, slot == calibration->setup->misses);
    book->uses_model = pj_model_prices(model, book->work, book->floor.watts, &book->prices);
}

void pj_note_model(struct pj_book *book, const struct pj_options *options,
                   const struct pj_model *model)
{
    if (!model)
        return;
    book->model_error = pj_model_error(model);
    if (options->attribution == PJ_BY_MODEL)
        book->model_weight = model->weight;
}
