/* SPDX-License-Identifier: MIT */
#include "inspect/inspect.h"

#include "base/file.h"
#include "base/text.h"
#include "collect/counters.h"
#include "event/generic.h"
#include "event/pfm.h"

#include <fnmatch.h>
#include <string.h>

enum origin {
    DEFINED,
    PORTABLE,
    GENERIC,
    SYSFS,
    LIBPFM
};

static const char *const origins[] = {"defined", "portable", "generic", "sysfs", "libpfm4"};

struct catalog {
    struct pj_machine *machine;
    enum pj_plan_scope scope; /* for events that follow a task */
    const char *pattern;
    struct pj_strings tried;
    void (*found)(void *context, const struct pj_catalog_entry *entry);
    void *context;
};

PJ_DEFINE_CLEANUP(struct pj_plan *, pj_plan_free)

static int list_sysfs(const struct pj_pmus *pmus, struct pj_strings *names)
{
    for (const struct pj_pmu *pmu = pmus->items; pmu < pmus->items + pmus->count; pmu++) {
        PJ_AUTO_STRINGS struct pj_strings files = {0};

        pj_dir_list(pmu->dir, "events", &files);
        for (size_t i = 0; i < files.count; i++) {
            char name[PJ_SPELLING_SIZE];

            pj_format(name, sizeof name, "%.*s/%s/", (int)pj_pmu_family_length(pmu), pmu->name,
                      files.items[i]);
            if (!strchr(files.items[i], '.') && pj_strings_add(names, name) < 0)
                return -ENOMEM;
        }
    }
    return 0;
}

static int list_names(const struct pj_machine *machine, enum origin origin,
                      struct pj_strings *names)
{
    const struct pj_option_lines *definitions = &machine->options->definitions;
    struct pj_generic event;
    int err = 0;

    switch (origin) {
    case DEFINED:
        for (size_t i = 0; err == 0 && i < definitions->count; i++)
            err = pj_strings_add(names, definitions->items[i].items[0]);
        return err;
    case PORTABLE:
        return pj_candidate_list_names(names);
    case GENERIC:
        for (size_t i = 0; err == 0 && pj_generic_get(i, &event); i++)
            err = pj_strings_add(names, event.name);
        return err;
    case SYSFS:
        return list_sysfs(&machine->pmus, names);
    default:
        return pj_pfm_list_names(names);
    }
}

static int plan_alone(const struct catalog *catalog, enum pj_plan_scope scope, char *name,
                      struct pj_plan **plan)
{
    struct pj_plan_options options = pj_counters_plan_options(catalog->machine, scope);

    pj_plan_free(*plan);
    *plan = pj_plan_new(&options);
    return *plan ? pj_plan_add_line(*plan, &options, &(struct pj_strings){&name, 1, 1}) : -ENOMEM;
}

static int try_event(const struct catalog *catalog, enum origin origin, char *name)
{
    struct pj_catalog_entry entry = {.name = name, .origin = origins[origin]};
    PJ_AUTO(pj_plan_free) struct pj_plan *plan = NULL;
    char code[PJ_MESSAGE_SIZE] = "";

    int err = plan_alone(catalog, catalog->scope, name, &plan);
    entry.is_uncore = err == 0 && plan->n_events == 0 &&
                      (plan->refusals[0].err == -EXDEV || plan->refusals[0].err == -ENODEV);
    if (entry.is_uncore)
        err = plan_alone(catalog, PJ_PLAN_SYSTEM, name, &plan);
    if (err < 0)
        return err;

    if (plan->n_events > 0) {
        pj_plan_describe(plan, 0, code, sizeof code);
        entry.code = code;
    } else {
        entry.reason = plan->refusals[0].why.text;
    }
    if (entry.code || origin == DEFINED || origin == PORTABLE)
        catalog->found(catalog->context, &entry);
    return 0;
}

static bool is_wanted(const struct catalog *catalog, const char *name)
{
    if (catalog->pattern && !strcasestr(name, catalog->pattern) &&
        fnmatch(catalog->pattern, name, FNM_CASEFOLD) != 0)
        return false;
    return !pj_strings_has(&catalog->tried, name);
}

static int try_origin(struct catalog *catalog, enum origin origin)
{
    PJ_AUTO_STRINGS struct pj_strings names = {0};

    int err = list_names(catalog->machine, origin, &names);
    for (size_t i = 0; err == 0 && i < names.count; i++) {
        char *name = names.items[i];

        if (is_wanted(catalog, name))
            err = pj_strings_add(&catalog->tried, name) ?: try_event(catalog, origin, name);
    }
    return err;
}

int pj_catalog_list(const struct pj_options *options, const struct pj_log *log, const char *pattern,
                    void (*found)(void *context, const struct pj_catalog_entry *entry),
                    void *context, struct pj_error *error)
{
    __attribute__((cleanup(pj_machine_close))) struct pj_machine machine;

    int err = pj_machine_open(&machine, options, log, error);
    if (err < 0)
        return err;

    struct catalog catalog = {&machine, PJ_PLAN_CGROUPS, pattern, {0}, found, context};
    if (pj_counters_try_cpu(&machine, error) < 0) {
        pj_log(log, PJ_WARNING, "only events of one's own processes can be tried: %s", error->text);
        catalog.scope = PJ_PLAN_SELF;
    }
    for (enum origin origin = 0; err == 0 && origin < PJ_LENGTH(origins); origin++)
        err = try_origin(&catalog, origin);

    pj_strings_clear(&catalog.tried);
    return err < 0 ? pj_machine_fail(err, error) : 0;
}
