/* SPDX-License-Identifier: MIT */
#include "accounting/sleeper.h"

/* 2^64 over the golden ratio, as in Fibonacci hashing: multiplying by it spreads the bits. */
#define GOLDEN UINT64_C(0x9e3779b97f4a7c15)

static uint64_t mix(uint64_t digest, uint64_t word)
{
    digest = (digest ^ word) * GOLDEN;
    return digest ^ digest >> 32;
}

bool pj_sleeper_is_due(struct pj_sleeper *sleeper, struct pj_report *report, size_t first,
                       size_t end, double interval_s)
{
    uint64_t digest = 1;

    /* `energy_uj` has the bits of any value. */
    for (const struct pj_value *value = report->values + first; value < report->values + end;
         value++)
        digest = mix(mix(digest, value->energy_uj), 2U * value->unit + value->is_first);

    if (digest != sleeper->digest) {
        *sleeper = (struct pj_sleeper){.digest = digest};
        return true;
    }

    /* They are sent in the sweep that is nearest to their due time. */
    if (report->end_ns + (uint64_t)(report->elapsed_s / 2 * 1e9) < sleeper->due_ns)
        return false;

    /* The first pause is cut short at random, or subjects that fall asleep together would always be
     * sent in the same sweep. */
    if (sleeper->due_ns == 0)
        interval_s *= (double)(mix(first, GOLDEN) % 256 + 1) / 256;
    sleeper->due_ns = report->end_ns + (uint64_t)(interval_s * 1e9);
    for (size_t i = first; i < end; i++)
        report->values[i].is_sparse = true;
    return true;
}
