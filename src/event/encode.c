/* SPDX-License-Identifier: MIT */
#include "event/encode.h"

#include "base/file.h"
#include "base/shortage.h"
#include "base/text.h"
#include "event/generic.h"
#include "event/pfm.h"
#include "event/terms.h"
#include "host/privilege.h"

#include <limits.h>
#include <linux/perf_event.h>
#include <string.h>

#define EXTENDED_TYPE_SHIFT 32 /* PERF_PMU_TYPE_SHIFT, in headers from Linux 5.13 */

/* Vendors write their events in capitals, and the kernel its subsystems in lower case. */
#define SUBSYSTEM_LETTERS PJ_LOWER_CASE "_-" PJ_DIGITS

static const char *const event_dirs[] = {"kernel/tracing/events", "kernel/debug/tracing/events"};

static int not_here(struct pj_error *error)
{
    return PJ_FAIL(error, -ENODEV, "this host has no PMU that counts it");
}

static bool is_generic(uint32_t type)
{
    return type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE || type == PERF_TYPE_SOFTWARE ||
           type == PERF_TYPE_TRACEPOINT;
}

static int bind_generic(const struct pj_pmus *pmus, const struct pj_pmu *pmu, struct pj_code *code,
                        struct pj_error *error)
{
    bool is_software = code->type == PERF_TYPE_SOFTWARE || code->type == PERF_TYPE_TRACEPOINT;

    if (pmu->kind != (is_software ? PJ_PMU_SOFTWARE : PJ_PMU_CORE))
        return not_here(error);

    if (pmu->kind == PJ_PMU_CORE && pmus->n_core > 1)
        code->config[0] |= (uint64_t)pmu->type << EXTENDED_TYPE_SHIFT;
    return 0;
}

static bool family_has_type(const struct pj_pmus *pmus, const struct pj_pmu *pmu, uint32_t type)
{
    for (size_t i = 0; i < pmus->count; i++) {
        if (pmus->items[i].type == type && pj_pmu_same_family(pmu, &pmus->items[i]))
            return true;
    }
    return false;
}

/* Returns -ENOENT for a name that libpfm4 does not know. */
static int encode_vendor_name(const struct pj_pmus *pmus, const struct pj_pmu *pmu,
                              const struct pj_spelling *spelling, struct pj_code *code,
                              struct pj_error *error)
{
    bool whole_family;

    code->exclude = spelling->vendor_exclude;

    int err = pj_pfm_encode(spelling->vendor_name, code, &whole_family, error);
    if (err < 0 && err != -ENOMEM && strcmp(spelling->vendor_name, spelling->body) != 0) {
        code->exclude = spelling->exclude;
        err = pj_pfm_encode(spelling->body, code, &whole_family, error);
    }
    if (err < 0)
        return err;
    if (is_generic(code->type))
        return bind_generic(pmus, pmu, code, error);

    bool only_core = pmu->kind == PJ_PMU_CORE && pmus->n_core == 1;
    bool ours =
        code->type == pmu->type || (code->type == PERF_TYPE_RAW && only_core) ||
        (whole_family && pmu->kind == PJ_PMU_UNCORE && family_has_type(pmus, pmu, code->type));
    if (!ours)
        return not_here(error);

    code->type = pmu->type;
    return 0;
}

/* For "sched:sched_switch". Returns 0, -ENOENT if there is no such tracepoint, a shortage, or
 * another -errno, with the remedy in `error`, if it looks like one but tracefs is unusable. */
static int encode_tracepoint(const char *sysfs, const char *name, struct pj_code *code,
                             struct pj_error *error)
{
    int subsystem = (int)strspn(name, SUBSYSTEM_LETTERS);

    if (subsystem == 0 || name[subsystem] != ':' || strpbrk(name + subsystem + 1, ":./"))
        return -ENOENT;
    if (strpbrk(name, "*?"))
        return PJ_FAIL(error, -EINVAL, "name each tracepoint, without wildcards");

    int err = pj_lockdown_check(sysfs);
    if (err < 0)
        return err == -EPERM ? PJ_FAIL(error, err, "%s", PJ_LOCKDOWN_ADVICE) : err;

    for (size_t i = 0; i < PJ_LENGTH(event_dirs); i++) {
        char file[PATH_MAX];

        pj_format(file, sizeof file, "%s/%.*s/%s/id", event_dirs[i], subsystem, name,
                  name + subsystem + 1);
        err = pj_file_read_u64(sysfs, file, &code->config[0]);
        if (err == 0) {
            code->type = PERF_TYPE_TRACEPOINT;
            return 0;
        }
        if (err != -ENOENT)
            return PJ_FAIL(error, err, "cannot read %s/%s: %s. Grant CAP_DAC_READ_SEARCH", sysfs,
                           file, pj_strerror(err));
        err = pj_file_check(sysfs, event_dirs[i]);
        if (err == 0)
            return -ENOENT;
        if (pj_is_shortage(err))
            return err;
    }
    return PJ_FAIL(error, -ENODEV,
                   "if it is a tracepoint, first run `mount -t tracefs none %s/kernel/tracing`",
                   sysfs);
}

static bool parse_raw(const char *name, uint64_t *config)
{
    char hex[sizeof "0x0123456789abcdef"];
    const char *digits = pj_skip_prefix(name, "r0x") ?: pj_skip_prefix(name, "r");

    return digits && pj_format(hex, sizeof hex, "0x%s", digits) == 0 &&
           pj_parse_u64(hex, config) == 0;
}

/* "read" is a sysfs event on some hosts, and would also parse as the raw code 0xead. */
static int any_pmu_has_event(const struct pj_pmus *pmus, const char *name)
{
    int found = 0;

    for (size_t i = 0; found == 0 && i < pmus->count; i++)
        found = pj_terms_has_event(&pmus->items[i], name);
    return found;
}

static int encode_generic(const struct pj_pmus *pmus, const struct pj_pmu *pmu,
                          const struct pj_generic *generic, struct pj_code *code,
                          struct pj_error *error)
{
    code->type = generic->type;
    code->config[0] = generic->config;
    return bind_generic(pmus, pmu, code, error);
}

static int encode_name(const struct pj_pmus *pmus, const struct pj_pmu *pmu,
                       const struct pj_spelling *spelling, struct pj_code *code,
                       struct pj_error *error)
{
    const char *name = spelling->body;
    struct pj_generic generic;
    struct pj_error no_tracefs;

    if (pj_generic_find(name, &generic))
        return encode_generic(pmus, pmu, &generic, code, error);

    int listed = pj_terms_has_event(pmu, name);
    if (listed > 0)
        return pj_terms_encode(pmu, name, code, error);

    bool raw = parse_raw(name, &code->config[0]), alias = pj_generic_find_alias(name, &generic);
    if (listed == 0 && (raw || alias))
        listed = any_pmu_has_event(pmus, name);
    if (listed < 0)
        return listed;
    if (raw)
        return pmu->kind == PJ_PMU_CORE && !listed ? 0 : not_here(error);
    if (alias && !listed)
        return encode_generic(pmus, pmu, &generic, code, error);

    int as_tracepoint = encode_tracepoint(pmus->sysfs, name, code, &no_tracefs);
    if (as_tracepoint == 0)
        return bind_generic(pmus, pmu, code, error);
    if (pj_is_shortage(as_tracepoint))
        return as_tracepoint;

    int err = encode_vendor_name(pmus, pmu, spelling, code, error);
    if (err == -ENOENT && as_tracepoint != -ENOENT)
        return PJ_FAIL(error, -EINVAL, "%s", no_tracefs.text);
    return err == -ENOENT ? -ENODEV : err;
}

/* The kernel's fixed types have no PMU of their own, as in "0/config=1/". Type 4 is a raw code. */
static int encode_fixed_type(const struct pj_pmus *pmus, const struct pj_pmu *pmu,
                             const struct pj_spelling *spelling, struct pj_code *code,
                             struct pj_error *error)
{
    uint32_t type = (uint32_t)(spelling->pmu[0] - '0');

    int err = pj_terms_encode(pmu, spelling->body, code, error);
    if (err < 0)
        return err;
    if (type == PERF_TYPE_RAW)
        return pmu->kind == PJ_PMU_CORE ? 0 : not_here(error);

    code->type = type;
    return bind_generic(pmus, pmu, code, error);
}

/* On Intel's hybrid parts, type 4 is one of the two types of core. */
static bool is_fixed_type(const struct pj_pmus *pmus, const char *name)
{
    return pj_list_has("0,1,2,3", name) || (strcmp(name, "4") == 0 && pmus->n_core == 1);
}

/* As in "uncore_imc_0/UNC_M_CAS_COUNT:RD/". Returns -ENOENT if libpfm4 has no such event for it. */
static int encode_vendor_term(const struct pj_pmus *pmus, const struct pj_pmu *pmu,
                              const struct pj_spelling *spelling, struct pj_code *code)
{
    struct pj_spelling bare = *spelling;
    struct pj_code found = *code;
    struct pj_error ignored;

    if (strpbrk(spelling->body, "=,") || !strpbrk(spelling->body, ":._"))
        return -ENOENT;
    memcpy(bare.vendor_name, bare.body, sizeof bare.body);
    bare.vendor_exclude = bare.exclude;

    int err = encode_vendor_name(pmus, pmu, &bare, &found, &ignored);
    if (err < 0)
        return pj_is_shortage(err) ? err : -ENOENT;
    *code = found;
    return 0;
}

static int encode_terms(const struct pj_pmus *pmus, const struct pj_pmu *pmu,
                        const struct pj_spelling *spelling, struct pj_code *code,
                        struct pj_error *error)
{
    struct pj_generic generic;

    if (is_fixed_type(pmus, spelling->pmu))
        return encode_fixed_type(pmus, pmu, spelling, code, error);
    if (!pj_pmu_answers_to(pmu, spelling->pmu))
        return PJ_FAIL(error, -ENODEV,
                       "this host has no PMU \"%s\": see bus/event_source/devices in sysfs",
                       spelling->pmu);

    /* cpu_atom/cycles/ is perf's way to name a generic event on one type of core. */
    int listed = pj_terms_has_event(pmu, spelling->body);
    if (!listed && (pj_generic_find(spelling->body, &generic) ||
                    pj_generic_find_alias(spelling->body, &generic)))
        return encode_generic(pmus, pmu, &generic, code, error);
    if (listed < 0)
        return listed;

    int err = listed ? -ENOENT : encode_vendor_term(pmus, pmu, spelling, code);
    if (err != -ENOENT)
        return err;
    return pj_terms_encode(pmu, spelling->body, code, error);
}

/* Context switches and migrations happen in the kernel, and would count 0 with exclude_kernel. */
static bool is_by_mode(const struct pj_pmu *pmu, const struct pj_code *code)
{
    if (code->type != PERF_TYPE_SOFTWARE || pmu->kind != PJ_PMU_SOFTWARE)
        return pmu->kind == PJ_PMU_CORE;

    return code->config[0] <= PERF_COUNT_SW_PAGE_FAULTS ||
           (code->config[0] >= PERF_COUNT_SW_PAGE_FAULTS_MIN &&
            code->config[0] <= PERF_COUNT_SW_EMULATION_FAULTS);
}

int pj_event_encode(const struct pj_pmus *pmus, const struct pj_pmu *pmu,
                    const struct pj_spelling *spelling, struct pj_code *out, struct pj_error *error)
{
    struct pj_code code = {.type = pmu->type, .exclude = spelling->exclude, .scale = 1};

    int err = spelling->pmu[0] ? encode_terms(pmus, pmu, spelling, &code, error)
                               : encode_name(pmus, pmu, spelling, &code, error);
    if (err < 0)
        return err;

    code.hardware = pmu->kind == PJ_PMU_CORE || pmu->kind == PJ_PMU_UNCORE;
    code.by_mode = is_by_mode(pmu, &code);
    *out = code;
    return 0;
}
