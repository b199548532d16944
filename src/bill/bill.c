/* SPDX-License-Identifier: MIT */
#include "bill/bill.h"

#include "bill/fleet.h"
#include "bill/remarks.h"

static bool has_workloads(const struct pj_lines *lines)
{
    for (size_t i = 0; i < lines->count; i++) {
        if (lines->items[i]->party->kind == PJ_LINE_WORKLOADS)
            return true;
    }
    return false;
}

static int check_headings(const struct pj_map *map, const struct pj_bill_keys *keys,
                          const struct pj_strings *groups, struct pj_error *error)
{
    struct pj_error why;

    if (pj_headings_check(&map->sheet.headings, map->columns, keys, groups, &why) < 0)
        return PJ_FAIL(error, -EINVAL, "--%s %.200s: %.650s", pj_map_flag(map), map->path,
                       why.text);
    return 0;
}

static int check_flag_keys(const char *flag, uint64_t named, const struct pj_bill_keys *keys,
                           const struct pj_strings *groups, struct pj_error *error)
{
    char known[PJ_MESSAGE_SIZE / 2] = "month, day, hour";

    pj_bill_keys_list(keys, groups, known, sizeof known);
    for (size_t i = 0; i < keys->count; i++) {
        const struct pj_bill_key *key = &keys->items[i];

        if (!(named & PJ_KEY_BIT(i)) || key->is_set || pj_bill_key_is_in_ledgers(key, groups))
            continue;
        return PJ_FAIL(error, -ENOKEY,
                       "--%s \"%.100s\" is not in these ledgers for this range. They have %s. A "
                       "group is kept from when a GroupBy names it, and --map can add one",
                       flag, key->name, known);
    }
    return 0;
}

static int check_keys(const struct pj_terms *terms, const struct pj_strings *groups,
                      struct pj_error *error)
{
    const struct pj_bill_keys *keys = &terms->keys;
    int err = 0;

    if (terms->hosts)
        err = check_headings(terms->hosts, keys, groups, error);
    for (size_t i = 0; err == 0 && i < terms->n_maps; i++)
        err = check_headings(&terms->maps[i], keys, groups, error);
    if (err == 0)
        err = check_flag_keys("by", pj_bill_keys_by(keys), keys, groups, error);
    if (err == 0)
        err = check_flag_keys("share", terms->shares.keys, keys, groups, error);
    if (err == 0)
        err = check_flag_keys("only", terms->only.keys, keys, groups, error);
    return err;
}

static int check_coverage(const struct pj_statement *statement, const struct pj_log *log,
                          struct pj_error *error)
{
    const struct pj_coverage *coverage = &statement->coverage;
    double min_percent = statement->terms->min_coverage_percent;

    if (coverage->percent >= min_percent)
        return 0;

    pj_remark_on_gaps(coverage, log);
    return PJ_FAIL(error, -ENODATA,
                   "there is no bill, since only %.2f%% of the range was metered, and "
                   "--min-coverage is %g. Export the ledgers again, or accept less",
                   pj_coverage_round_down(coverage->percent), min_percent);
}

static void warn_of_maps(struct pj_statement *statement)
{
    const struct pj_terms *terms = statement->terms;
    struct pj_span range = pj_terms_range(terms);
    bool is_for_tenant = pj_terms_are_narrowed(terms);

    if (terms->hosts)
        pj_map_warn(terms->hosts, range, is_for_tenant, &statement->warnings);
    for (size_t i = 0; i < terms->n_maps; i++)
        pj_map_warn(&terms->maps[i], range, is_for_tenant, &statement->warnings);
}

/* With --only site=oslo, a host of that site belongs to the statement even if it has no lines. */
static void show_chosen_hosts(const struct pj_terms *terms, struct pj_coverage *coverage)
{
    int host_key = pj_bill_keys_find(&terms->keys, "host");
    struct pj_verdict verdict;

    for (size_t i = 0; host_key >= 0 && i < coverage->count; i++) {
        const char *values[PJ_MAX_BILL_KEYS] = {0};

        values[host_key] = coverage->hosts[i]->name;
        if (terms->hosts)
            pj_map_apply(terms->hosts, values, 0, &verdict);
        coverage->hosts[i]->is_shown |= pj_terms_shows(terms, values);
    }
}

/* The coverage is checked both before and after --only. A tenant's workloads may have run on a host
 * that was not metered at all, and its own hosts may be the worst of a good fleet. */
static int finish(struct pj_statement *statement, const struct pj_log *log, struct pj_error *error)
{
    if (pj_coverage_sum_up(&statement->coverage, statement->terms, &statement->warnings) < 0)
        return PJ_NO_MEMORY(error);
    warn_of_maps(statement);

    int err = check_coverage(statement, log, error);
    if (err == 0)
        err = pj_statement_finish(statement, error);
    if (err < 0 || !pj_terms_are_narrowed(statement->terms))
        return err;

    show_chosen_hosts(statement->terms, &statement->coverage);
    pj_coverage_narrow(&statement->coverage, &statement->warnings);
    return check_coverage(statement, log, error);
}

int pj_bill(char *const *names, struct pj_statement *statement, const struct pj_log *log,
            struct pj_error *error)
{
    PJ_AUTO_STRINGS struct pj_strings groups = {0};

    int err = pj_fleet_bill(names, statement, &groups, log, error);

    /* Only workloads have groups, so without any a key cannot be shown to be wrong. */
    if (err == 0 && has_workloads(&statement->gathered))
        err = check_keys(statement->terms, &groups, error);
    if (err == 0)
        err = finish(statement, log, error);
    if (err < 0)
        return err;

    if (statement->cuts_period)
        pj_warn(
            &statement->warnings,
            "the range cuts a period of the ledger. That period is divided by time, whenever in "
            "it the energy was used. For all of one job's energy, leave --from and --to out");
    pj_warnings_sort(&statement->warnings);
    return statement->warnings.is_incomplete ? PJ_NO_MEMORY(error) : 0;
}
