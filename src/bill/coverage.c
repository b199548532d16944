/* SPDX-License-Identifier: MIT */
#include "bill/coverage.h"

#include "base/assert.h"
#include "base/calendar.h"
#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A stop leaves the last moments unread, so a domain that is missing for less gets no warning. */
#define MIN_MISSING_S 1

/* After a restart, the new run can overlap the old one slightly. That gets no warning either. */
#define MIN_OVERLAP_NS PJ_SECOND_NS

static int compare_hosts(const void *a, const void *b)
{
    const struct pj_host *x = a, *y = b;

    return strcasecmp(x->name, y->name);
}

static int compare_pointers(const void *a, const void *b)
{
    return compare_hosts(*(struct pj_host *const *)a, *(struct pj_host *const *)b);
}

struct pj_host *pj_coverage_find(const struct pj_coverage *coverage, const char *name)
{
    struct pj_host key = {.name = (char *)name};

    return pj_index_find(&coverage->index, &key);
}

static void free_host(void *item)
{
    struct pj_host *host = item;

    pj_spans_clear(&host->holding);
    pj_spans_clear(&host->metered);
    pj_spans_clear(&host->gaps);
    pj_warnings_clear(&host->warnings);
    free(host->name);
    free(host);
}

struct pj_host *pj_coverage_add(struct pj_coverage *coverage, const char *name)
{
    coverage->index.compare = compare_hosts;

    struct pj_host *host = pj_coverage_find(coverage, name);
    if (host) {
        pj_settle_spelling(host->name, name);
        return host;
    }
    if (PJ_RESERVE(coverage->hosts, coverage->capacity, coverage->count + 1) < 0)
        return NULL;

    host = calloc(1, sizeof *host);
    if (!host)
        return NULL;

    host->name = strdup(name);
    host->life.begin_ns = INT64_MAX;
    if (!host->name || pj_index_add(&coverage->index, host) < 0) {
        free_host(host);
        return NULL;
    }
    coverage->hosts[coverage->count++] = host;
    return host;
}

void pj_coverage_clear(struct pj_coverage *coverage)
{
    tdestroy(coverage->index.root, free_host);
    free(coverage->hosts);
}

/* Uses the largest unit of which there are at least two. */
static const char *format_duration(double seconds, char text[PJ_TIME_SIZE])
{
    if (seconds < 2 * 60)
        pj_format(text, PJ_TIME_SIZE, "%.3g s", seconds);
    else if (seconds < 2 * PJ_HOUR_S)
        pj_format(text, PJ_TIME_SIZE, "%.0f minutes", seconds / 60);
    else
        pj_format(text, PJ_TIME_SIZE, "%.1f hours", seconds / PJ_HOUR_S);
    return text;
}

/* missing = swept - metered. A host has either an estimate or the sockets' sensors at any time, and
 * may change between them within the range. Time that one covers is not missing from the other. */
double pj_host_missing_s(const struct pj_host *host, enum pj_domain_id id)
{
    double metered_s = host->domain_s[id];

    if (!host->has_domain[id])
        return 0;
    if (id == PJ_PACKAGE || id == PJ_DRAM)
        metered_s += host->domain_s[PJ_ESTIMATED];
    if (id == PJ_ESTIMATED)
        metered_s += host->domain_s[PJ_PACKAGE];
    return fmax(host->swept_s - metered_s, 0);
}

static void warn_of_domains(struct pj_host *host)
{
    char missing[PJ_TIME_SIZE], swept[PJ_TIME_SIZE];

    if (host->swept_s <= 0)
        return;

    /* A very short run is still warned of if a domain is missing for half of it. */
    double threshold_s = fmin(MIN_MISSING_S, host->swept_s / 2);

    for (enum pj_domain_id id = 0; id < PJ_N_BILLED; id++) {
        double missing_s = pj_host_missing_s(host, id);

        if (missing_s >= threshold_s)
            pj_warn(&host->warnings,
                    "%.200s is missing the domain %s for %s of the %s that perfjoule ran, since "
                    "%s gave no reading. That energy is not in this bill",
                    host->name, pj_domains[id].name, format_duration(missing_s, missing),
                    format_duration(host->swept_s, swept), pj_domains[id].sensor);
    }
}

static void unite_spans(struct pj_host *host)
{
    struct pj_span twice = pj_spans_unite(&host->metered);
    char from[PJ_TIME_SIZE], to[PJ_TIME_SIZE];

    if (pj_span_length(twice) > MIN_OVERLAP_NS)
        pj_warn(&host->warnings,
                "two runs on the host %.200s cover the same time, from %s to %s, and both are "
                "billed. That is right for clones, or if its clock was set back. If two daemons "
                "ran on it, those joules are billed twice: leave one's ledger out",
                host->name, pj_format_ns(twice.begin_ns, from), pj_format_ns(twice.end_ns, to));
}

/* Returns the time from the first metering on any host to the last. */
static struct pj_span find_metered_extent(const struct pj_coverage *coverage)
{
    struct pj_span all = {INT64_MAX, 0};

    for (size_t i = 0; i < coverage->count; i++) {
        const struct pj_host *host = coverage->hosts[i];
        const struct pj_spans *metered = &host->metered;
        struct pj_span extent;

        if (metered->count > 0) {
            extent.begin_ns = metered->items[0].begin_ns;
            extent.end_ns = metered->items[metered->count - 1].end_ns;
        } else if (host->is_billed && host->holding.count > 0) {
            /* One of its meters never answered, but the joules of the others are billed. */
            extent = host->life;
        } else {
            continue;
        }
        all.begin_ns = MIN(all.begin_ns, extent.begin_ns);
        all.end_ns = MAX(all.end_ns, extent.end_ns);
    }
    return all;
}

/* Returns the bill's range, with each open end set to where metering began or ended. */
static struct pj_span find_range(const struct pj_coverage *coverage, const struct pj_terms *terms)
{
    struct pj_span range = pj_terms_range(terms);
    struct pj_span metered = find_metered_extent(coverage);

    if (terms->to_s == INT64_MAX)
        range.end_ns = MAX(metered.end_ns, range.begin_ns);
    if (terms->from_s == INT64_MIN)
        range.begin_ns = MIN(metered.begin_ns, range.end_ns);
    return range;
}

/* Returns the part of the range in which the host should have been metered under this name. The
 * time before it took the name, and the time after it gave the name up for good, are no gaps. */
static struct pj_span find_due(const struct pj_host *host, struct pj_span range)
{
    struct pj_span due = range;

    if (host->had_other_name)
        due.begin_ns = host->life.begin_ns;
    if (host->renamed_ns > 0 && host->renamed_ns >= host->life.end_ns)
        due.end_ns = host->life.end_ns;
    return pj_span_overlap(due, range);
}

/* Version 1 keeps only a ledger's latest name, so a stale export of a renamed host looks like
 * another host. It is recognised by a newer file with the same id. */
static bool is_former_name(const struct pj_coverage *coverage, const struct pj_host *host)
{
    if (!host->is_of_version1)
        return false;

    for (size_t i = 0; i < coverage->count; i++) {
        const struct pj_host *other = coverage->hosts[i];
        bool is_same_ledger = strcmp(other->ledger_id, host->ledger_id) == 0;

        if (is_same_ledger && other->life.end_ns > host->life.end_ns)
            return true;
    }
    return false;
}

/* A host with no entries in the range still counts, at 0%, if it should have had some. */
static bool is_counted(const struct pj_coverage *coverage, const struct pj_host *host,
                       struct pj_span range)
{
    bool begins_later = host->life.begin_ns >= range.end_ns;
    bool was_pruned = host->pruned_ns > range.begin_ns;

    if (host->has_entries)
        return host->is_billed;
    if (is_former_name(coverage, host))
        return false;
    if (begins_later && !was_pruned)
        return false;
    return pj_span_length(find_due(host, range)) > 0;
}

/* A host's coverage is 100 * (due - gaps) / due. Returns 0 or -ENOMEM. */
static int measure_host(struct pj_host *host, struct pj_span range)
{
    struct pj_span due = find_due(host, range);

    if (pj_spans_complement(&host->metered, due, &host->gaps) < 0)
        return -ENOMEM;

    int64_t due_ns = pj_span_length(due);
    int64_t metered_ns = due_ns - pj_spans_length(&host->gaps);

    PJ_ASSERT(metered_ns >= 0 && metered_ns <= due_ns);
    if (metered_ns > 0)
        host->percent = 100 * ((double)metered_ns / (double)due_ns);
    return 0;
}

static void take_mean(struct pj_coverage *coverage)
{
    double sum_of_percents = 0;

    coverage->n_counted = 0;
    coverage->percent = 0;
    for (size_t i = 0; i < coverage->count; i++) {
        if (!coverage->hosts[i]->is_counted)
            continue;
        sum_of_percents += coverage->hosts[i]->percent;
        coverage->n_counted++;
    }
    if (coverage->n_counted > 0)
        coverage->percent = sum_of_percents / (double)coverage->n_counted;
}

int pj_coverage_sum_up(struct pj_coverage *coverage, const struct pj_terms *terms,
                       struct pj_warnings *warnings)
{
    qsort(coverage->hosts, coverage->count, sizeof(struct pj_host *), compare_pointers);
    for (size_t i = 0; i < coverage->count; i++)
        unite_spans(coverage->hosts[i]);

    /* The range is shown in whole seconds, rounded outwards. */
    struct pj_span range = find_range(coverage, terms);
    coverage->from_s = range.begin_ns / PJ_SECOND_NS;
    coverage->to_s = range.end_ns / PJ_SECOND_NS;
    if (range.end_ns % PJ_SECOND_NS > 0)
        coverage->to_s++;

    for (size_t i = 0; i < coverage->count; i++) {
        struct pj_host *host = coverage->hosts[i];

        host->is_counted = is_counted(coverage, host, range);
        if (host->is_counted) {
            if (measure_host(host, range) < 0)
                return -ENOMEM;
            warn_of_domains(host);
        }
        pj_warnings_add_all(warnings, &host->warnings);
    }
    take_mean(coverage);
    coverage->n_in_fleet = coverage->n_counted;
    coverage->fleet_percent = coverage->percent;
    return 0;
}

void pj_coverage_narrow(struct pj_coverage *coverage, struct pj_warnings *warnings)
{
    size_t n_warnings = warnings->texts.count;
    size_t n_shown = 0, n_with_gaps = 0;

    pj_warnings_clear(warnings);
    for (size_t i = 0; i < coverage->count; i++) {
        struct pj_host *host = coverage->hosts[i];

        if (host->is_shown) {
            coverage->hosts[n_shown++] = host;
            pj_warnings_add_all(warnings, &host->warnings);
        } else if (host->gaps.count > 0) {
            n_with_gaps++;
        }
    }
    coverage->count = n_shown;
    take_mean(coverage);

    size_t n_left_out = n_warnings - warnings->texts.count;
    if (n_left_out > 0)
        pj_warn(warnings,
                "the whole statement has %zu more warning%s, left out here so that no other tenant "
                "is named",
                n_left_out, n_left_out == 1 ? "" : "s");
    if (n_with_gaps > 0)
        pj_warn(
            warnings,
            "the whole statement has %zu more host%s with gaps. What ran there in those gaps is "
            "in no statement",
            n_with_gaps, n_with_gaps == 1 ? "" : "s");
}

const struct pj_rates *pj_coverage_new_file(const struct pj_coverage *coverage, size_t host,
                                            enum pj_rate_kind kind)
{
    const struct pj_rates *rates = coverage->hosts[host]->tariff.rates[kind];

    if (!rates || !rates->is_from_file)
        return NULL;

    /* Hosts that are named alike usually have the same, so the nearest are looked at first. */
    for (size_t i = host; i > 0; i--) {
        if (coverage->hosts[i - 1]->tariff.rates[kind] == rates)
            return NULL;
    }
    return rates;
}

double pj_coverage_round_down(double percent)
{
    return floor(percent * 100) / 100;
}
