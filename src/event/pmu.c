/* SPDX-License-Identifier: MIT */
#include "event/pmu.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/shortage.h"
#include "base/text.h"

#include <linux/perf_event.h>
#include <string.h>
#include <strings.h>

#define DEVICES "bus/event_source/devices"

/* Returns an enum pj_pmu_kind, or a shortage. */
static int find_kind(const char *dir, const char *name)
{
    if (strcmp(name, "software") == 0)
        return PJ_PMU_SOFTWARE;

    int err = strcmp(name, "cpu") == 0 ? 0 : pj_file_check(dir, "cpus");
    if (err == 0)
        return PJ_PMU_CORE;
    if (!pj_is_shortage(err))
        err = pj_file_check(dir, "cpumask");
    if (err == 0)
        return PJ_PMU_UNCORE;
    return pj_is_shortage(err) ? err : PJ_PMU_PER_CPU;
}

static int read_cpus(struct pj_pmu *pmu)
{
    bool is_uncore = pmu->kind == PJ_PMU_UNCORE;
    struct pj_cpuset listed;

    int err = pj_cpuset_read(pmu->dir, is_uncore ? "cpumask" : "cpus", &listed);
    if (err == 0 && is_uncore)
        pmu->cpus = listed;
    else if (err == 0)
        pj_cpuset_unite(&pmu->cpus, &listed); /* an offline core is unlisted, but keeps its type */
    else if (err == -ENOENT && !is_uncore)
        memset(&pmu->cpus, 0xff, sizeof pmu->cpus);
    return pj_is_shortage(err) ? err : 0;
}

/* `type` is the default if sysfs gives none. An entry that ends up without a type is skipped. */
static int add_pmu(struct pj_pmus *pmus, const char *sysfs, const char *name, int type)
{
    PJ_AUTO_FREE char *dir = NULL;

    if (PJ_RESERVE(pmus->items, pmus->capacity, pmus->count + 1) < 0 ||
        pj_format_new(&dir, "%s/" DEVICES "/%s", sysfs, name) < 0)
        return -ENOMEM;

    int err = pj_file_read_int(dir, "type", &type);
    if (pj_is_shortage(err))
        return err;
    if (type < 0)
        return 0;

    int kind = find_kind(dir, name);
    if (kind < 0)
        return kind;

    struct pj_pmu *pmu = &pmus->items[pmus->count++];
    *pmu = (struct pj_pmu){
        .dir = PJ_TAKE(dir), .type = (uint32_t)type, .kind = (enum pj_pmu_kind)kind};
    pmu->name = strrchr(pmu->dir, '/') + 1;
    pmus->n_core += kind == PJ_PMU_CORE;
    return read_cpus(pmu);
}

int pj_pmus_load(struct pj_pmus *pmus, const char *sysfs)
{
    PJ_AUTO_STRINGS struct pj_strings names = {0};

    pmus->sysfs = sysfs;

    int err = pj_dir_list(sysfs, DEVICES, &names);
    if (err == -ENOENT)
        err = 0;

    for (size_t i = 0; err == 0 && i < names.count; i++)
        err = add_pmu(pmus, sysfs, names.items[i], -1);
    if (err == 0 && !pj_pmus_find(pmus, "software"))
        err = add_pmu(pmus, sysfs, "software", PERF_TYPE_SOFTWARE);
    if (err == 0 && pmus->n_core == 0)
        err = add_pmu(pmus, sysfs, "cpu", PERF_TYPE_RAW);
    return err;
}

void pj_pmus_clear(struct pj_pmus *pmus)
{
    for (size_t i = 0; i < pmus->count; i++)
        free(pmus->items[i].dir);
    free(pmus->items);
    *pmus = (struct pj_pmus){0};
}

int pj_pmus_refresh(struct pj_pmus *pmus)
{
    int err = 0;

    for (size_t i = 0; i < pmus->count; i++)
        err = read_cpus(&pmus->items[i]) ?: err;
    return err;
}

const struct pj_pmu *pj_pmus_find(const struct pj_pmus *pmus, const char *name)
{
    for (size_t i = 0; i < pmus->count; i++) {
        if (strcmp(pmus->items[i].name, name) == 0)
            return &pmus->items[i];
    }
    return NULL;
}

size_t pj_pmu_family_length(const struct pj_pmu *pmu)
{
    const char *last = strrchr(pmu->name, '_');
    bool has_box_number = last && last[1] && !last[1 + strspn(last + 1, PJ_DIGITS)];

    return has_box_number ? (size_t)(last - pmu->name) : strlen(pmu->name);
}

static bool in_family(const struct pj_pmu *pmu, const char *family, size_t length)
{
    return pj_pmu_family_length(pmu) == length && strncasecmp(pmu->name, family, length) == 0;
}

bool pj_pmu_answers_to(const struct pj_pmu *pmu, const char *name)
{
    uint64_t type;

    if (pj_parse_u64(name, &type) == 0)
        return type == pmu->type;

    /* Intel's hybrid parts have no "cpu", but cpu_core and cpu_atom in its place. */
    if (pmu->kind == PJ_PMU_CORE && strcasecmp(name, "cpu") == 0 &&
        pj_skip_prefix(pmu->name, "cpu_"))
        return true;

    return strcasecmp(pmu->name, name) == 0 || in_family(pmu, name, strlen(name));
}

bool pj_pmu_same_family(const struct pj_pmu *a, const struct pj_pmu *b)
{
    return in_family(a, b->name, pj_pmu_family_length(b));
}
