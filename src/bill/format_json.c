/* SPDX-License-Identifier: MIT */
/* Jansson only escapes the strings. Its numbers are doubles, which would round a large sum of
 * microjoules, so everything else is printed directly. */
#include "bill/formats.h"

#include "bill/inputs.h"

static void print_text(const char *before, const char *text, FILE *stream)
{
    PJ_AUTO(json_decref) json_t *json = pj_json_text(text);

    fputs(before, stream);
    json_dumpf(json, stream, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
}

static void print_sum(const char *prefix, const char *key, struct pj_sum sum, FILE *stream)
{
    char text[PJ_SUM_SIZE];

    fprintf(stream, "\"%s%s\": %s, ", prefix, key, pj_sum_format(sum, text));
}

static void print_figures(const struct pj_statement *statement, const char *prefix,
                          const struct pj_figures *figures, FILE *stream)
{
    print_sum(prefix, "joules", figures->joules, stream);
    for (enum pj_bill_figure i = 0; i < PJ_N_NAMED_FIGURES; i++) {
        if (pj_statement_has(statement, i))
            fprintf(stream, "%s\"%s%s\": %.15Lg", i > 0 ? ", " : "", prefix, pj_figure_names[i],
                    pj_figure(figures, i));
    }
}

static void print_rounded(const struct pj_statement *statement, const double *units, FILE *stream)
{
    if (pj_statement_has(statement, PJ_COST))
        fprintf(stream, "\"rounded_cost\": %.*Lf, ", statement->decimals[PJ_PRINTED_COST],
                pj_statement_rounded(statement, units, PJ_PRINTED_COST));
}

/* Prints those figures that the earlier statement had. */
static void print_earlier_figures(const struct pj_earlier *earlier, const char *prefix,
                                  const struct pj_figures *figures, FILE *stream)
{
    char text[PJ_SUM_SIZE];

    fprintf(stream, "\"%sjoules\": %s", prefix, pj_sum_format(figures->joules, text));
    for (enum pj_bill_figure i = 0; i < PJ_N_NAMED_FIGURES; i++) {
        if (earlier->has_figure[i])
            fprintf(stream, ", \"%s%s\": %.15Lg", prefix, pj_figure_names[i],
                    pj_figure(figures, i));
    }
}

static void print_previous(const struct pj_earlier *earlier, const struct pj_figures *previous,
                           FILE *stream)
{
    if (!earlier->is_given)
        return;
    if (!previous) {
        fputs("\"previous\": null, ", stream);
        return;
    }
    fputs("\"previous\": {", stream);
    print_sum("", "cpu_seconds", previous->cpu_seconds, stream);
    print_earlier_figures(earlier, "", previous, stream);
    fputs("}, ", stream);
}

static void print_line(const struct pj_statement *statement, const struct pj_line *line,
                       FILE *stream)
{
    const struct pj_bill_keys *keys = &statement->terms->keys;
    const char *separator = "";
    char time[PJ_TIME_SIZE];

    fputc('{', stream);
    if (line->party->kind != PJ_LINE_WORKLOADS)
        fprintf(stream, "\"line\": \"%s\", ", pj_line_kind_names[line->party->kind]);

    fputs("\"keys\": {", stream);
    for (size_t key = 0; key < keys->n_by; key++) {
        const char *value = pj_line_value(keys, line, key, time);

        if (!value)
            continue;
        print_text(separator, keys->items[key].name, stream);
        print_text(": ", value, stream);
        separator = ", ";
    }
    fputs("}, ", stream);

    print_figures(statement, "", &line->figures, stream);
    fputs(", ", stream);
    print_rounded(statement, line->units, stream);
    print_previous(&statement->earlier, line->previous, stream);
    print_sum("", "cpu_seconds", line->figures.cpu_seconds, stream);
    print_sum("", "requested_cpu_seconds", line->figures.requested_cpu_seconds, stream);
    print_sum("", "idle_joules", line->figures.idle_joules, stream);
    print_sum("", "estimated_joules", line->figures.estimated_joules, stream);
    fprintf(stream, "\"floor_unknown\": %s, ", line->figures.lacks_floor ? "true" : "false");
    fprintf(stream, "\"floor_assumed\": %s}", line->figures.assumes_floor ? "true" : "false");
}

/* Prints either the workloads' lines, or those of idle and other. */
static void print_lines(const struct pj_statement *statement, const char *key, bool of_workloads,
                        FILE *stream)
{
    const char *separator = "";

    fprintf(stream, "\"%s\": [", key);
    for (size_t i = 0; i < statement->lines.count; i++) {
        const struct pj_line *line = statement->lines.items[i];
        bool is_of_workloads = line->party->kind == PJ_LINE_WORKLOADS;

        if (is_of_workloads != of_workloads)
            continue;
        fputs(separator, stream);
        print_line(statement, line, stream);
        separator = ", ";
    }
    fputs("], ", stream);
}

static void print_range(int64_t from_s, int64_t to_s, FILE *stream)
{
    char from[PJ_TIME_SIZE], to[PJ_TIME_SIZE];

    fprintf(stream, "\"from\": \"%s\", \"to\": \"%s\", ", pj_time_format(from_s, false, from),
            pj_time_format(to_s, false, to));
}

static void print_head(const struct pj_statement *statement, FILE *stream)
{
    static const char *const means[PJ_N_RATES] = {"mean_price_per_kwh", "mean_co2_g_per_kwh",
                                                  "mean_market_co2_g_per_kwh"};
    const struct pj_tariffs *tariffs = &statement->tariffs;

    print_range(statement->coverage.from_s, statement->coverage.to_s, stream);
    if (tariffs->currency[0])
        fprintf(stream, "\"currency\": \"%s\", ", tariffs->currency);
    for (enum pj_rate_kind kind = 0; kind < PJ_N_RATES; kind++) {
        if (tariffs->has_rate[kind])
            fprintf(stream, "\"%s\": %.12Lg, ", means[kind], pj_statement_mean(statement, kind));
    }
}

static void print_host(const struct pj_host *host, FILE *stream)
{
    const char *separator = "";

    print_text("{\"host\": ", host->name, stream);
    fprintf(stream, ", \"coverage_percent\": %.15g, \"domains\": {", host->percent);
    for (enum pj_domain_id i = 0; i < PJ_N_BILLED; i++) {
        if (!host->has_domain[i])
            continue;
        fprintf(stream, "%s\"%s\": {\"metered_seconds\": %.3f, \"missing_seconds\": %.3f}",
                separator, pj_domains[i].name, host->domain_s[i], pj_host_missing_s(host, i));
        separator = ", ";
    }
    fputs("}}", stream);
}

static void print_coverage(const struct pj_coverage *coverage, FILE *stream)
{
    const char *separator = "";

    fprintf(stream, "\"coverage_percent\": %.15g, \"hosts\": [", coverage->percent);
    for (size_t i = 0; i < coverage->count; i++) {
        if (!coverage->hosts[i]->is_counted)
            continue;
        fputs(separator, stream);
        print_host(coverage->hosts[i], stream);
        separator = ", ";
    }
    fputs("], ", stream);
}

static void print_totals(const struct pj_statement *statement, FILE *stream)
{
    fputs("\"unallocated\": {", stream);
    print_figures(statement, "idle_", &statement->idle, stream);
    fputs(", ", stream);
    print_figures(statement, "other_", &statement->other, stream);
    fputs("}, ", stream);
    print_figures(statement, "metered_", &statement->total, stream);
    fputs(", ", stream);
    print_rounded(statement, statement->units, stream);
    print_sum("", "estimated_joules", statement->total.estimated_joules, stream);
    print_sum("", "floor_unknown_joules", statement->floorless.joules, stream);
    fprintf(stream, "\"floor_unknown_periods\": %zu, ", statement->n_floorless_periods);
    print_sum("", "floor_assumed_joules", statement->assumed.joules, stream);
    fprintf(stream, "\"floor_assumed_periods\": %zu, ", statement->n_assumed_periods);
}

static void print_warnings(const char *key, const struct pj_warnings *warnings, FILE *stream)
{
    fprintf(stream, ", \"%s\": [", key);
    for (size_t i = 0; i < warnings->texts.count; i++)
        print_text(i > 0 ? ", " : "", warnings->texts.items[i], stream);
    fputc(']', stream);
}

static void print_earlier(const struct pj_earlier *earlier, FILE *stream)
{
    fputs("\"previous\": {", stream);
    print_range(earlier->from_s, earlier->to_s, stream);
    print_earlier_figures(earlier, "metered_", &earlier->total, stream);
    print_warnings("changes", &earlier->changes, stream);
    fputs("}, ", stream);
}

int pj_statement_print_json(const struct pj_statement *statement, FILE *stream)
{
    PJ_AUTO(json_decref) json_t *inputs = pj_statement_inputs(statement);
    if (!inputs)
        return -ENOMEM;

    fputc('{', stream);
    print_head(statement, stream);
    print_lines(statement, "rows", true, stream);
    print_lines(statement, "unallocated_rows", false, stream);
    print_totals(statement, stream);
    print_coverage(&statement->coverage, stream);
    if (statement->earlier.is_given)
        print_earlier(&statement->earlier, stream);

    fputs("\"inputs\": ", stream);
    json_dumpf(inputs, stream, JSON_ENSURE_ASCII);
    print_warnings("warnings", &statement->warnings, stream);
    fputs("}\n", stream);
    return 0;
}
