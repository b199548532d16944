/* SPDX-License-Identifier: MIT */
/* Patterns for the models of CPU: x86's modalias, and Arm's MIDR register. */
#pragma once

#include <fnmatch.h>
#include <stdbool.h>

#define PJ_INTEL(models) "*ven0000fam0006mod00@(" models ")"
#define PJ_AMD(family, models) "*ven0002fam00" family "mod00@(" models ")"
#define PJ_MIDR(maker, variant, part, revision) "0x00000000" maker variant "f" part revision
#define PJ_ARM(part) PJ_MIDR("41", "?", part, "?")

static inline bool pj_cpu_model_matches(const char *cpu_model, const char *pattern)
{
    return fnmatch(pattern, cpu_model, FNM_EXTMATCH) == 0;
}
