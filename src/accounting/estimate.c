/* SPDX-License-Identifier: MIT */
#include "accounting/estimate.h"

#include "accounting/curve.h"
#include "schema/cpu_model.h"

#include <math.h>

/* On six of EC2's metal types, DRAM draws from a third of the package's power to more than all of
 * it. This is the median. */
#define DRAM_PER_PACKAGE_WATT 0.5

/* Each family has the TDP and the threads of a model that clouds use, or else of its largest. The
 * clouds publish no TDP for their own Arm processors, so those borrow from the nearest relative. */
static const struct pj_processor processors[] = {
    {"Intel Sandy Bridge", 115, 16, PJ_INTEL("2D")},            /* E5-2670 */
    {"Intel Ivy Bridge", 115, 20, PJ_INTEL("3E")},              /* E5-2680 v2 */
    {"Intel Haswell", 120, 24, PJ_INTEL("3F")},                 /* E5-2676 v3 */
    {"Intel Broadwell", 145, 36, PJ_INTEL("4F|56")},            /* E5-2686 v4 */
    {"Intel Skylake or Cascade Lake", 240, 48, PJ_INTEL("55")}, /* 8175M */
    {"Intel Coffee Lake", 95, 16, PJ_INTEL("9E")},              /* E-2288G */
    {"Intel Ice Lake", 300, 64, PJ_INTEL("6A|6C")},             /* 8375C */
    {"Intel Sapphire Rapids", 385, 96, PJ_INTEL("8F")},         /* 8488C */
    {"Intel Emerald Rapids", 350, 128, PJ_INTEL("CF")},         /* 8592+ */
    {"Intel Granite Rapids", 500, 192, PJ_INTEL("AD|AE")},      /* 6972P */
    {"Intel Sierra Forest", 330, 144, PJ_INTEL("AF")},          /* 6780E */

    {"AMD EPYC 1st Gen", 200, 64, PJ_AMD("17", "01")},                 /* 7571 */
    {"AMD EPYC 2nd Gen", 280, 96, PJ_AMD("17", "31")},                 /* 7R32 */
    {"AMD EPYC 3rd Gen", 225, 96, PJ_AMD("19", "01")},                 /* 7R13 */
    {"AMD EPYC 4th Gen", 360, 192, PJ_AMD("19", "11")},                /* 9654 */
    {"AMD EPYC 4th Gen, dense", 360, 256, PJ_AMD("19", "A0")},         /* 9754 */
    {"AMD EPYC 5th Gen (Turin)", 500, 256, PJ_AMD("1A", "0?")},        /* 9755 */
    {"AMD EPYC 5th Gen (Turin), dense", 500, 384, PJ_AMD("1A", "1?")}, /* 9965 */

    {"Arm Neoverse N1, as in Graviton2", 250, 128, PJ_ARM("d0c")}, /* Ampere's M128-30 */
    {"Arm Neoverse N2, as in Cobalt 100", 250, 128,
     PJ_MIDR("@(41|6d)", "?", "d49", "?")},                        /* the same */
    {"Arm Neoverse N3", 250, 128, PJ_ARM("d8e")},                  /* the same */
    {"Arm Neoverse V3", 300, 136, PJ_ARM("d84")},                  /* Arm's AGI CPU */
    {"Arm Neoverse V2, as in Graviton4", 300, 136, PJ_ARM("d4f")}, /* the same */
    {"Arm Neoverse V1, as in Graviton3", 300, 136, PJ_ARM("d40")}, /* the same */
    {"AmpereOne", 400, 192, PJ_MIDR("c0", "?", "ac[345]", "?")},   /* A192-32X */
};

const struct pj_processor *pj_processor_find(const char *cpu_model)
{
    for (size_t i = 0; i < PJ_LENGTH(processors); i++) {
        if (pj_cpu_model_matches(cpu_model, processors[i].pattern))
            return &processors[i];
    }
    return NULL;
}

double pj_processor_thread_w(const struct pj_processor *processor, double load)
{
    double package_w = processor->tdp_w * pj_curve_at(load);

    return package_w * (1 + DRAM_PER_PACKAGE_WATT) / processor->n_threads;
}

/* The user's two figures are joined by a straight line. */
double pj_estimate_w(const struct pj_options *options, const struct pj_setup *setup, size_t n_cpus,
                     double load)
{
    if (options->busy_w >= 0) {
        double idle_w = fmax(options->idle_w, 0);

        return idle_w + (options->busy_w - idle_w) * load;
    }

    const struct pj_processor *processor = pj_processor_find(setup->cpu_model);
    if (!processor)
        return NAN;
    return pj_processor_thread_w(processor, load) * (double)n_cpus;
}

bool pj_estimate(const struct pj_options *options, const struct pj_snapshot *snapshot,
                 size_t socket, struct pj_energy_sample *out)
{
    const struct pj_socket_sample *sample = &snapshot->sockets[socket];
    uint64_t span_ns = sample->n_cpus > 0 ? snapshot->load_ns : 0;
    double load = 0;

    if (span_ns > 0)
        load = (double)sample->busy_ns / (double)sample->n_cpus / (double)span_ns;

    double watts = pj_estimate_w(options, snapshot->setup, sample->n_cpus, load);
    if (isnan(watts))
        return false;

    *out = (struct pj_energy_sample){.domain = PJ_ESTIMATED,
                                     .index = socket,
                                     .begin_ns = snapshot->end_ns - span_ns,
                                     .end_ns = snapshot->end_ns,
                                     .energy_uj = (uint64_t)round(watts * (double)span_ns / 1e3)};
    return true;
}
