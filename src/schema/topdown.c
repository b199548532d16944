/* SPDX-License-Identifier: MIT */
/* The codes and formulas are those of Intel's perfmon files, and of the files that AMD and Arm keep
 * in Linux's tools/perf/pmu-events. */
#include "schema/topdown.h"

#include "base/array.h"
#include "schema/cpu_model.h"

#include <math.h>
#include <string.h>

/* The shares are counted apart, so they add up to 1 only roughly. Further off than this, an event
 * does not count, as when a hypervisor filters it. */
#define MAX_ERROR 0.2

const char *const pj_topdown_part_names[PJ_N_TOPDOWN_PARTS] = {
    "topdown_frontend", "topdown_backend", "topdown_speculation", "topdown_retiring", "topdown_smt",
};

/* The hardware keeps the four shares as 8-bit fractions, and the kernel turns them into slots. */
#define INTEL_SLOTS 0x400, 0x8000, 0x8100, 0x8200, 0x8300

static void by_intel_core(const struct pj_topdown *topdown, const double *counts, double *parts)
{
    enum {
        SLOTS,
        RETIRING,
        SPECULATION,
        FRONTEND,
        BACKEND,
        DROPPED,
        CLEARS
    };
    double sum = counts[RETIRING] + counts[SPECULATION] + counts[FRONTEND] + counts[BACKEND];

    parts[PJ_RETIRING] = counts[RETIRING] / sum;
    parts[PJ_FRONTEND] = counts[FRONTEND] / sum - counts[DROPPED] / counts[SLOTS];
    parts[PJ_BACKEND] = counts[BACKEND] / sum + topdown->width * counts[CLEARS] / counts[SLOTS];
    parts[PJ_SPECULATION] = 1 - parts[PJ_RETIRING] - parts[PJ_FRONTEND] - parts[PJ_BACKEND];
}

static void by_intel_atom(const struct pj_topdown *topdown, const double *counts, double *parts)
{
    enum {
        CYCLES,
        RETIRING,
        SPECULATION,
        FRONTEND,
        BACKEND
    };
    double slots = topdown->width * counts[CYCLES];

    parts[PJ_RETIRING] = counts[RETIRING] / slots;
    parts[PJ_FRONTEND] = counts[FRONTEND] / slots;
    parts[PJ_BACKEND] = counts[BACKEND] / slots;
    parts[PJ_SPECULATION] = counts[SPECULATION] / slots;
}

/* Event 0x1a0 has its highest digit in bits 32 to 35. */
#define ZEN_EVENTS 0x76, 0xc1, 0x07aa, 0x1000001a0, 0x100001ea0, 0x1000060a0

static void by_zen(const struct pj_topdown *topdown, const double *counts, double *parts)
{
    enum {
        CYCLES,
        RETIRED,
        DISPATCHED,
        FRONTEND,
        BACKEND,
        SMT
    };
    double slots = topdown->width * counts[CYCLES];

    parts[PJ_RETIRING] = counts[RETIRED] / slots;
    parts[PJ_FRONTEND] = counts[FRONTEND] / slots;
    parts[PJ_BACKEND] = counts[BACKEND] / slots;
    parts[PJ_SPECULATION] = (counts[DISPATCHED] - counts[RETIRED]) / slots;
    parts[PJ_SMT] = counts[SMT] / slots;
}

#define ARM_EVENTS 0x11, 0x3a, 0x3b, 0x3f, 0x3e, 0x3d
#define BR_MIS_PRED 0x10
#define STALL_FRONTEND_FLUSH 0x8162

/* The cycles that follow a flush are counted as stalls, and belong to bad speculation. */
static void by_neoverse(const struct pj_topdown *topdown, const double *counts, double *parts)
{
    enum {
        CYCLES,
        RETIRED,
        ISSUED,
        STALLED,
        FRONTEND,
        BACKEND,
        FLUSHES
    };
    double slots = topdown->width * counts[CYCLES];
    double false_stalls = topdown->false_stalls * counts[CYCLES];
    double used = 1 - (counts[STALLED] - false_stalls) / slots;
    double frontend_flush = topdown->frontend_flush * counts[FLUSHES] / counts[CYCLES];
    double backend_flush = topdown->backend_flush * counts[FLUSHES] / counts[CYCLES];

    parts[PJ_RETIRING] = used * counts[RETIRED] / counts[ISSUED];
    parts[PJ_FRONTEND] = (counts[FRONTEND] - false_stalls) / slots - frontend_flush;
    parts[PJ_BACKEND] = counts[BACKEND] / slots - backend_flush;
    parts[PJ_SPECULATION] = used - parts[PJ_RETIRING] + frontend_flush + backend_flush;
}

/* clang-format off */
static const struct pj_topdown designs[] = {
    /* Also Tiger Lake and Rocket Lake. */
    {"Ice Lake", PJ_INTEL("6A|6C|7D|7E|8C|8D|A7"), by_intel_core,
     {INTEL_SLOTS, 0x100d, 0x0104010d}, "slots", .is_led_by_slots = true, .width = 5},
    /* Also Emerald Rapids and Granite Rapids. */
    {"Sapphire Rapids", PJ_INTEL("8F|CF|AD|AE"), by_intel_core,
     {INTEL_SLOTS, 0x10ad}, "slots", .is_led_by_slots = true},
    {"Sierra Forest", PJ_INTEL("AF"), by_intel_atom,
     {0x3c, 0x72, 0x73, 0x71, 0x74}, .width = 6},

    {"Zen 4", PJ_AMD("19", "[16789A]?"), by_zen, {ZEN_EVENTS}, .width = 6},
    {"Zen 5", PJ_AMD("1A", "[012467]?"), by_zen, {ZEN_EVENTS}, .width = 8},

    {"Neoverse V1", PJ_ARM("d40"), by_neoverse, {ARM_EVENTS, BR_MIS_PRED},
     "stall_slot", .width = 8, .frontend_flush = 4},
    {"Neoverse N2 before r0p3", PJ_MIDR("41", "0", "d49", "[012]"), by_neoverse, {ARM_EVENTS, BR_MIS_PRED},
     "stall_slot", .width = 5, .frontend_flush = 1, .backend_flush = 3, .false_stalls = 1},
    {"Neoverse N2", PJ_ARM("d49"), by_neoverse, {ARM_EVENTS, BR_MIS_PRED},
     "stall_slot", .width = 5, .frontend_flush = 1, .backend_flush = 3},
    {"Neoverse V2", PJ_ARM("d4f"), by_neoverse, {ARM_EVENTS, BR_MIS_PRED},
     "stall_slot", .width = 8, .frontend_flush = 1, .backend_flush = 3},
    {"Neoverse N3", PJ_ARM("d8e"), by_neoverse, {ARM_EVENTS, STALL_FRONTEND_FLUSH},
     "stall_slot", .width = 5, .frontend_flush = 1},
    {"Neoverse V3", PJ_ARM("d84"), by_neoverse, {ARM_EVENTS, STALL_FRONTEND_FLUSH},
     "stall_slot", .width = 10, .frontend_flush = 1},
};
/* clang-format on */

const struct pj_topdown *pj_topdown_for_cpu(const char *cpu_model)
{
    for (size_t i = 0; i < PJ_LENGTH(designs); i++) {
        if (pj_cpu_model_matches(cpu_model, designs[i].pattern))
            return &designs[i];
    }
    return NULL;
}

const struct pj_topdown *pj_topdown_find(const char *name)
{
    for (size_t i = 0; name && i < PJ_LENGTH(designs); i++) {
        if (strcmp(name, designs[i].name) == 0)
            return &designs[i];
    }
    return NULL;
}

static void set_unknown(double *parts)
{
    for (enum pj_topdown_part i = 0; i < PJ_N_TOPDOWN_PARTS; i++)
        parts[i] = NAN;
}

void pj_topdown_divide(const struct pj_topdown *topdown, const double *counts,
                       double parts[PJ_N_TOPDOWN_PARTS])
{
    double sum = 0;

    set_unknown(parts);
    if (!topdown || counts[0] <= 0 || counts[1] <= 0)
        return;

    topdown->formula(topdown, counts, parts);
    for (enum pj_topdown_part i = 0; i < PJ_N_TOPDOWN_PARTS; i++) {
        if (isnan(parts[i]))
            continue;
        parts[i] = fmax(parts[i], 0);
        sum += parts[i];
    }
    if (fabs(sum - 1) > MAX_ERROR)
        set_unknown(parts);
}
