/* SPDX-License-Identifier: MIT */
#include "bill/remarks.h"

#include "base/text.h"

#include <string.h>

static void describe_mean(const struct pj_statement *statement, enum pj_rate_kind kind, char *text,
                          size_t size)
{
    static const char *const names[] = {"price", "carbon intensity", "market-based intensity"};
    const char *unit = kind == PJ_PRICE ? statement->tariffs.currency : "g";

    pj_format(text, size, "Mean %s: %.6Lg", names[kind], pj_statement_mean(statement, kind));
    if (*unit)
        pj_append(text, size, " ", "%s", unit);
    pj_append(text, size, " ", "per kWh");
}

/* A file may be named after another tenant, so --only leaves the name out. */
static void remark_on_file(const struct pj_terms *terms, const struct pj_rates *rates,
                           const char *start, const struct pj_log *log)
{
    const char *name = pj_terms_are_narrowed(terms) ? "a file" : basename(rates->name);

    if (rates->unit.name[0])
        pj_log(log, PJ_WARNING, "%s from %s, which has %s", start, name, rates->unit.name);
    else
        pj_log(log, PJ_WARNING,
               "%s from %s, which names no unit. If it has another, give --%s-unit", start, name,
               rates->options.flag);
}

/* Returns the rates that all billed hosts have, or NULL if they differ. */
static const struct pj_rates *find_common_rates(const struct pj_coverage *coverage,
                                                enum pj_rate_kind kind)
{
    const struct pj_rates *common = NULL;

    for (size_t i = 0; i < coverage->count; i++) {
        const struct pj_rates *rates = coverage->hosts[i]->tariff.rates[kind];

        if (rates && common && rates != common)
            return NULL;
        if (rates)
            common = rates;
    }
    return common;
}

static void remark_on_rate(const struct pj_statement *statement, enum pj_rate_kind kind,
                           const struct pj_log *log)
{
    const struct pj_coverage *coverage = &statement->coverage;
    const struct pj_rates *common = find_common_rates(coverage, kind);
    char text[300];

    describe_mean(statement, kind, text, sizeof text);
    if (common && common->is_from_file) {
        pj_append(text, sizeof text, "", ",");
        remark_on_file(statement->terms, common, text, log);
        return;
    }

    pj_log(log, PJ_WARNING, "%s", text);
    for (size_t i = 0; i < coverage->count; i++) {
        const struct pj_rates *rates = pj_coverage_new_file(coverage, i, kind);

        if (!rates)
            continue;
        pj_format(text, sizeof text, "On hosts such as %.200s it is", coverage->hosts[i]->name);
        remark_on_file(statement->terms, rates, text, log);
    }
}

void pj_remark_on_rates(const struct pj_statement *statement, const struct pj_log *log)
{
    if (pj_sum_value(statement->total.joules) == 0)
        return;

    for (enum pj_rate_kind kind = 0; kind < PJ_N_RATES; kind++) {
        if (statement->tariffs.has_rate[kind])
            remark_on_rate(statement, kind, log);
    }
}

bool pj_describe_pue(const struct pj_coverage *coverage, char *text, size_t size)
{
    double least = INFINITY, most = 1;

    for (size_t i = 0; i < coverage->count; i++) {
        if (!coverage->hosts[i]->is_billed)
            continue;
        least = fmin(least, coverage->hosts[i]->tariff.pue);
        most = fmax(most, coverage->hosts[i]->tariff.pue);
    }
    if (least < most)
        pj_format(text, size, "%g to %g", least, most);
    else
        pj_format(text, size, "%g", most);
    return most > 1;
}

static void remark_on_floors(const struct pj_statement *statement, const struct pj_log *log)
{
    long double shared_kwh = pj_figure(&statement->floorless, PJ_KWH);
    long double assumed_kwh = pj_figure(&statement->assumed, PJ_KWH);
    size_t count = statement->n_floorless_periods;
    const char *plural = count == 1 ? "" : "s";

    if (statement->n_assumed_periods > 0)
        pj_log(log, PJ_WARNING,
               "* In %zu period%s an idle floor was not known, while %.4Lg kWh went to workloads. "
               "In %zu of them, %.4Lg kWh are assumed to be idle, which may be too much or too "
               "little. Where no floor was assumed, workloads paid for it",
               count, plural, shared_kwh, statement->n_assumed_periods, assumed_kwh);
    else if (count > 0)
        pj_log(log, PJ_WARNING,
               "* In %zu period%s the idle floor was not known, so it is part of %.4Lg kWh that "
               "went to workloads",
               count, plural, shared_kwh);
}

static void remark_on_longest_gap(const struct pj_host *host, const struct pj_log *log)
{
    struct pj_span longest = host->gaps.items[0];
    char from[PJ_TIME_SIZE], to[PJ_TIME_SIZE], which[64] = "a gap";

    for (size_t i = 1; i < host->gaps.count; i++) {
        if (pj_span_length(host->gaps.items[i]) > pj_span_length(longest))
            longest = host->gaps.items[i];
    }
    if (host->gaps.count > 1)
        pj_format(which, sizeof which, "%zu gaps, the longest", host->gaps.count);
    pj_log(log, PJ_WARNING, "%s was metered for %.2f%% of the range. It has %s from %s to %s",
           host->name, pj_coverage_round_down(host->percent), which,
           pj_format_ns(longest.begin_ns, from), pj_format_ns(longest.end_ns, to));
    if (host->gaps.items[0].begin_ns < host->pruned_ns)
        pj_log(log, PJ_WARNING,
               "%s has pruned what it had before %s. Bill its export, which keeps everything",
               host->name, pj_format_ns(host->pruned_ns, to));
}

static void remark_on_absence(const struct pj_coverage *coverage, const struct pj_host *host,
                              const struct pj_log *log)
{
    bool is_later = host->life.begin_ns / PJ_SECOND_NS >= coverage->to_s;
    char time[PJ_TIME_SIZE];

    if (!host->is_counted) {
        if (is_later && host->life.end_ns > 0)
            pj_log(log, PJ_WARNING, "%s is not counted, since its ledger begins later, at %s",
                   host->name, pj_format_ns(host->life.begin_ns, time));
        return;
    }

    if (is_later)
        pj_log(log, PJ_WARNING,
               "%s has nothing in this range, since its ledger has been pruned. Bill its export, "
               "which keeps everything",
               host->name);
    else if (host->life.end_ns / PJ_SECOND_NS <= coverage->from_s)
        pj_log(log, PJ_WARNING,
               "%s was not metered at all in this range: its ledger ends at %s. Export it again, "
               "or leave it out if the host is retired",
               host->name, pj_format_ns(host->life.end_ns, time));
    else
        pj_log(log, PJ_WARNING,
               "%s was not metered at all in this range: perfjoule was not running", host->name);
}

void pj_remark_on_gaps(const struct pj_coverage *coverage, const struct pj_log *log)
{
    for (size_t i = 0; i < coverage->count; i++) {
        const struct pj_host *host = coverage->hosts[i];

        if (!host->has_entries)
            remark_on_absence(coverage, host, log);
        else if (host->is_counted && host->holding.count == 0 && host->percent == 0)
            pj_log(log, PJ_WARNING,
                   "%s was not metered at all in this range: it has no energy source. See "
                   "`perfjoule check`",
                   host->name);
        else if (host->gaps.count > 0)
            remark_on_longest_gap(host, log);
    }
}

void pj_remark_on_metering(const struct pj_statement *statement, const struct pj_log *log)
{
    remark_on_floors(statement, log);
    pj_remark_on_gaps(&statement->coverage, log);
}
