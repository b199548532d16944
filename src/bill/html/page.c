/* SPDX-License-Identifier: MIT */
/* The statement as one page, with no script and no outside resource. */
#include "bill/formats.h"

#include "bill/html/markup.h"
#include "bill/html/sections.h"
#include "bill/inputs.h"
#include "bill/remarks.h"

#define SHOWN_DIGEST_LENGTH 16

/* The policy makes a browser refuse scripts and resources, even if one should ever get in. */
static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" "
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n";

static const char style[] =
#include <style.css.h>
    ;

/* Prints "web" with --only team=web, and otherwise "By team". */
static void print_subject(const struct pj_terms *terms, void (*print)(const char *, FILE *),
                          FILE *stream)
{
    for (size_t i = 0; i < terms->only.count; i++) {
        if (i > 0)
            fputs(", ", stream);
        print(terms->only.items[i].value, stream);
    }
    if (pj_terms_are_narrowed(terms))
        return;

    for (size_t i = 0; i < terms->keys.n_by; i++) {
        fputs(i > 0 ? ", " : "By ", stream);
        print(terms->keys.items[i].name, stream);
    }
}

static void print_header(const struct pj_statement *statement, const char *issuer, FILE *stream)
{
    const struct pj_coverage *coverage = &statement->coverage;

    fprintf(stream, "%s<title>Energy statement: ", head);
    print_subject(statement->terms, pj_html_text, stream);
    fputs(", ", stream);
    pj_html_range(coverage->from_s, coverage->to_s, stream);
    fprintf(stream, "</title>\n<style>\n%s</style></head>\n<body>\n", style);

    fputs("<header><p class=\"kicker\">Energy statement</p><h1>", stream);
    print_subject(statement->terms, pj_html_name, stream);
    fputs("</h1><p class=\"lead\">", stream);
    pj_html_range(coverage->from_s, coverage->to_s, stream);
    if (issuer) {
        fputs(" &middot; from ", stream);
        pj_html_name(issuer, stream);
    }
    fputs("</p></header>\n", stream);
}

static void print_total(const struct pj_statement *statement, enum pj_printed_column column,
                        FILE *stream)
{
    pj_html_number(pj_statement_rounded(statement, statement->units, column),
                   statement->decimals[column], stream);
}

static const char *unit_of(const struct pj_statement *statement, enum pj_printed_column column)
{
    return column == PJ_PRINTED_COST ? statement->tariffs.currency : "kWh";
}

static void print_total_card(const struct pj_statement *statement, FILE *stream)
{
    enum pj_printed_column column = pj_statement_main_column(statement);

    fputs("<div class=\"card\" id=\"total\"><h2>Total</h2><strong>", stream);
    print_total(statement, column, stream);
    fprintf(stream, " <small>%s</small></strong><small>", unit_of(statement, column));
    if (column == PJ_PRINTED_COST) {
        fputs("for ", stream);
        print_total(statement, PJ_PRINTED_KWH, stream);
        fputs(" kWh", stream);
    } else {
        fputs("with no price", stream);
    }
    if (pj_sum_value(statement->total.estimated_joules) > 0) {
        long double share =
            pj_sum_value(statement->total.estimated_joules) / pj_sum_value(statement->total.joules);

        fprintf(stream, ", %.3Lg%% estimated", 100 * share);
    }
    fputs("</small></div>\n", stream);
}

static void print_change_card(const struct pj_statement *statement, FILE *stream)
{
    const char *unit = unit_of(statement, pj_statement_compared(statement));
    double change = statement->units[PJ_PRINTED_CHANGE];
    double before = statement->units[PJ_PRINTED_BEFORE];
    const char *sign = change > 0 ? "+" : "";

    fprintf(stream, "<div class=\"card\" id=\"change\"><h2>Change</h2><strong>%s", sign);
    print_total(statement, PJ_PRINTED_CHANGE, stream);
    fprintf(stream, " <small>%s</small></strong><small>", unit);
    if (before > 0) {
        fputs(sign, stream);
        pj_html_number(100 * change / before, 1, stream);
        fputs("% ", stream);
    }
    fputs("from ", stream);
    print_total(statement, PJ_PRINTED_BEFORE, stream);
    fputs(" in the statement for ", stream);
    pj_html_range(statement->earlier.from_s, statement->earlier.to_s, stream);
    fputs("</small></div>\n", stream);
}

static void print_coverage_card(const struct pj_coverage *coverage, FILE *stream)
{
    fprintf(stream,
            "<div class=\"card%s\" id=\"coverage\"><h2>Coverage</h2><strong>%g%%</strong>"
            "<small>of the time was metered, on %zu host%s</small></div>\n",
            coverage->percent < 100 ? " caution" : "", pj_coverage_round_down(coverage->percent),
            coverage->n_counted, coverage->n_counted == 1 ? "" : "s");
}

/* The three kinds are never added up. The first that the statement has is printed large. */
static void print_carbon_card(const struct pj_statement *statement, FILE *stream)
{
    static const char *const kinds[] = {"by location", "by market", "embodied"};
    bool has_begun = false;

    for (unsigned i = 0; i < PJ_LENGTH(kinds); i++) {
        enum pj_printed_column column = PJ_PRINTED_CO2_KG + i;

        if (!pj_statement_prints(statement, column))
            continue;
        if (has_begun)
            fputs("<small>", stream);
        else
            fprintf(stream, "<div class=\"card\" id=\"carbon\"><h2>CO&#8322; %s</h2><strong>",
                    kinds[i]);

        print_total(statement, column, stream);
        if (has_begun)
            fprintf(stream, " kg %s</small>", kinds[i]);
        else
            fputs(" <small>kg</small></strong>", stream);
        has_begun = true;
    }
    if (has_begun)
        fputs("</div>\n", stream);
}

static void print_cards(const struct pj_statement *statement, size_t n_notes, FILE *stream)
{
    fputs("<div class=\"cards\">\n", stream);
    print_total_card(statement, stream);
    if (statement->earlier.is_given)
        print_change_card(statement, stream);
    print_coverage_card(&statement->coverage, stream);
    print_carbon_card(statement, stream);
    fputs("</div>\n", stream);

    if (n_notes > 0)
        fprintf(stream,
                "<p class=\"caution\">This statement has <a href=\"#notes\">%zu note%s</a> at its "
                "end.</p>\n",
                n_notes, n_notes == 1 ? "" : "s");
}

static void print_notes(const struct pj_strings *notes, FILE *stream)
{
    if (notes->count == 0)
        return;

    fputs("<section id=\"notes\"><h2>Notes</h2>\n<ul>\n", stream);
    for (size_t i = 0; i < notes->count; i++) {
        fputs("<li>", stream);
        pj_html_text(notes->items[i], stream);
        fputs(".</li>\n", stream);
    }
    fputs("</ul></section>\n", stream);
}

static void print_footer(const struct pj_coverage *coverage, const json_t *inputs, FILE *stream)
{
    char from[PJ_TIME_SIZE], to[PJ_TIME_SIZE];
    json_t *file;
    size_t i;

    fprintf(stream, "<footer><p>Made by perfjoule %s, for the time from %s to %s.</p>\n",
            pj_json_member(inputs, "version"), pj_time_format(coverage->from_s, false, from),
            pj_time_format(coverage->to_s, false, to));

    json_array_foreach(json_object_get(inputs, "files"), i, file) {
        fprintf(stream, "<p>File for %s: ", pj_json_member(file, "flag"));
        pj_html_name(pj_json_member(file, "name"), stream);
        fprintf(stream, " SHA-256 %.*s&hellip;</p>\n", SHOWN_DIGEST_LENGTH,
                pj_json_member(file, "sha256"));
    }
    fputs("</footer>\n</body></html>\n", stream);
}

int pj_statement_print_html(const struct pj_statement *statement, const char *issuer, FILE *stream)
{
    __attribute__((cleanup(pj_warnings_clear))) struct pj_warnings notes = {0};
    PJ_AUTO(json_decref) json_t *inputs = pj_statement_inputs(statement);

    pj_remark_on_gaps(&statement->coverage, &(struct pj_log){pj_warnings_sink, &notes});
    pj_warnings_add_all(&notes, &statement->warnings);
    if (!inputs || notes.is_incomplete)
        return -ENOMEM;

    print_header(statement, issuer, stream);
    print_cards(statement, notes.texts.count, stream);
    if (pj_html_print_chart(statement, stream) < 0)
        return -ENOMEM;
    pj_html_print_rows(statement, stream);
    pj_html_print_workloads(statement, stream);
    pj_html_print_cpu(statement, stream);
    pj_html_print_method(statement, stream);
    print_notes(&notes.texts, stream);
    print_footer(&statement->coverage, inputs, stream);
    return 0;
}
