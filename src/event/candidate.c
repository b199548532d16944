/* SPDX-License-Identifier: MIT */
#include "event/candidate.h"

#include "base/file.h"
#include "base/shortage.h"
#include "event/generic.h"
#include "event/syntax.h"
#include "event/terms.h"

#include <fnmatch.h>
#include <string.h>
#include <strings.h>

#define CACHE_LINE 64

#define NOT_ARM "[!a]*"
#define APPLE "apple_*"

/* sysfs lists only what the core implements. libpfm4 would give a code that runs, and counts 0. */
#define ON_ARM .pmu_pattern = "armv[89]*", .must_be_listed = true

/* Up to Zen 3, the data fabric counts each of eight DRAM channels, reads and writes together.
 * Later fabrics lay out their event field differently, and give these codes other meanings. */
#define ZEN3_FABRIC "config:0-7,32-35,59-60"
#define ZEN3_CHANNELS                                                                              \
    "amd_df/event=0x007,umask=0x38/ amd_df/event=0x047,umask=0x38/ "                               \
    "amd_df/event=0x087,umask=0x38/ amd_df/event=0x0c7,umask=0x38/ "                               \
    "amd_df/event=0x107,umask=0x38/ amd_df/event=0x147,umask=0x38/ "                               \
    "amd_df/event=0x187,umask=0x38/ amd_df/event=0x1c7,umask=0x38/"

static const struct {
    const char *name;
    struct pj_candidate candidate;
} portable[] = {
    /* Before Linux 6.6, Arm's drivers refuse a generic event that names a type of core. */
    {"cycles", {.events = "cycles"}},
    {"cycles", {.events = "cpu_cycles", ON_ARM}},
    {"cycles", {.events = "r02", .pmu_pattern = APPLE}},

    {"instructions", {.events = "instructions"}},
    {"instructions", {.events = "inst_retired", ON_ARM}},
    {"instructions", {.events = "r8c", .pmu_pattern = APPLE}},

    /* Retired branches. Arm's generic events may count speculated ones. */
    {"branches", {.events = "br_retired", ON_ARM}},
    {"branches", {.events = "branches"}},
    {"branches", {.events = "r8d", .pmu_pattern = APPLE}},

    {"branch-misses", {.events = "br_mis_pred_retired", ON_ARM}},
    {"branch-misses", {.events = "branch-misses"}},
    {"branch-misses", {.events = "rcb", .pmu_pattern = APPLE}},

    /* The last-level cache that a core can see. Arm's and Apple's generic events count L1. */
    {"cache-references", {.events = "ll_cache_rd", ON_ARM}},
    {"cache-references", {.events = "l3d_cache", ON_ARM}},
    {"cache-references", {.events = "l2d_cache", ON_ARM}},
    {"cache-references", {.events = "cache-references", .pmu_pattern = NOT_ARM}},

    {"cache-misses", {.events = "ll_cache_miss_rd", ON_ARM}},
    {"cache-misses", {.events = "l3d_cache_refill", ON_ARM}},
    {"cache-misses", {.events = "l2d_cache_refill", ON_ARM}},
    {"cache-misses", {.events = "cache-misses", .pmu_pattern = NOT_ARM}},

    {"memory_read", {.events = "uncore_imc/cas_count_read/"}},
    {"memory_read", {.events = "uncore_imc/cas_count_read_sch0/ uncore_imc/cas_count_read_sch1/"}},
    {"memory_read", {.events = "uncore_imc/data_reads/"}},
    {"memory_read", {.events = "uncore_imc_free_running/data_read/"}},
    {"memory_read", {.events = "uncore_imc_free_running/read/"}},
    {"memory_read", {.events = "amd_umc/event=0x0a,rdwrmask=1/", .bytes_each = CACHE_LINE}},
    {"memory_read", {.events = "nvidia_scf_pmu/cmem_rd_data/", .bytes_each = 32}},

    {"memory_write", {.events = "uncore_imc/cas_count_write/"}},
    {"memory_write",
     {.events = "uncore_imc/cas_count_write_sch0/ uncore_imc/cas_count_write_sch1/"}},
    {"memory_write", {.events = "uncore_imc/data_writes/"}},
    {"memory_write", {.events = "uncore_imc_free_running/data_write/"}},
    {"memory_write", {.events = "uncore_imc_free_running/write/"}},
    {"memory_write", {.events = "amd_umc/event=0x0a,rdwrmask=2/", .bytes_each = CACHE_LINE}},
    {"memory_write", {.events = "nvidia_scf_pmu/cmem_wr_total_bytes/", .bytes_each = 1}},

    {"memory_total",
     {.events = ZEN3_CHANNELS, .event_format = ZEN3_FABRIC, .bytes_each = CACHE_LINE}},
};

/* The last definition of a name is the one in force. */
static const struct pj_strings *find_definition(const char *name, struct pj_definitions definitions)
{
    for (size_t i = definitions.count; i-- > 0;) {
        if (strcasecmp(definitions.items[i].items[0], name) == 0)
            return &definitions.items[i];
    }
    return NULL;
}

static void add(struct pj_candidates *list, struct pj_candidate candidate)
{
    if (list->count < PJ_MAX_CANDIDATES)
        list->items[list->count++] = candidate;
}

/* A definition sees only those before it, so the recursion ends. */
static void expand(const char *event, struct pj_definitions definitions, struct pj_candidates *list)
{
    struct pj_spelling spelling;
    struct pj_error ignored; /* it is reported when the candidate is tried */
    size_t first = list->count;

    bool is_name = pj_spelling_parse(event, &spelling, &ignored) == 0 && !spelling.pmu[0];
    const struct pj_strings *definition =
        is_name ? find_definition(spelling.body, definitions) : NULL;
    if (definition) {
        definitions.count = (size_t)(definition - definitions.items);
        for (size_t i = 1; i < definition->count && list->count < PJ_MAX_CANDIDATES; i++)
            expand(definition->items[i], definitions, list);
    } else if (is_name) {
        for (size_t i = 0; i < PJ_LENGTH(portable); i++) {
            if (strcasecmp(portable[i].name, spelling.body) == 0)
                add(list, portable[i].candidate);
        }
    }

    /* An event that is its own candidate keeps its modifiers in its text. */
    for (size_t i = first; i < list->count; i++)
        pj_exclusions_add(&list->items[i].exclude, spelling.exclude);
    if (list->count == first)
        add(list, (struct pj_candidate){.events = event});
}

void pj_candidates_find(const char *event, struct pj_definitions definitions,
                        struct pj_candidates *out)
{
    out->count = 0;
    expand(event, definitions, out);
}

int pj_candidate_suits(const struct pj_candidate *candidate, const struct pj_pmu *pmu)
{
    char format[64];

    if (candidate->pmu_pattern && fnmatch(candidate->pmu_pattern, pmu->name, 0) != 0)
        return 0;

    int listed = candidate->must_be_listed ? pj_terms_has_event(pmu, candidate->events) : 1;
    if (listed <= 0 || !candidate->event_format)
        return listed;

    int err = pj_file_read(pmu->dir, "format/event", format, sizeof format);
    if (pj_is_shortage(err))
        return err;
    return err == 0 && strcmp(format, candidate->event_format) == 0;
}

void pj_candidate_fix_case(char *name, struct pj_definitions definitions)
{
    const struct pj_strings *definition = find_definition(name, definitions);
    const char *proper = definition ? definition->items[0] : NULL;
    struct pj_generic generic;

    for (size_t i = 0; !proper && i < PJ_LENGTH(portable); i++) {
        if (strcasecmp(portable[i].name, name) == 0)
            proper = portable[i].name;
    }
    if (!proper && pj_generic_find(name, &generic))
        proper = generic.name;
    if (proper)
        memcpy(name, proper, strlen(proper) + 1);
}

int pj_candidate_list_names(struct pj_strings *names)
{
    for (size_t i = 0; i < PJ_LENGTH(portable); i++) {
        bool is_first = i == 0 || strcmp(portable[i].name, portable[i - 1].name) != 0;

        if (is_first && pj_strings_add(names, portable[i].name) < 0)
            return -ENOMEM;
    }
    return 0;
}
