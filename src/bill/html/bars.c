/* SPDX-License-Identifier: MIT */
/* The two sections that have bars for each row: its largest workloads, and its CPU time. */
#include "bill/html/markup.h"
#include "bill/html/sections.h"

#include <sys/param.h>

static void print_row_name(const struct pj_bill_keys *keys, const struct pj_line *line,
                           FILE *stream)
{
    char time[PJ_TIME_SIZE];

    for (size_t key = 0; key < keys->n_by; key++) {
        if (key > 0)
            fputs(" &middot; ", stream);
        pj_html_name(pj_line_value(keys, line, key, time), stream);
    }
}

/* `colour` is a class of the style sheet. */
static void print_bar(const char *colour, long double part, long double whole, FILE *stream)
{
    if (part > 0 && whole > 0)
        fprintf(stream, "<i class=\"%s\" style=\"width:%.1Lf%%\"></i>", colour, 100 * part / whole);
}

/* Ends an item whose name has been printed. */
static void print_energy(const char *colour, long double kwh, const struct pj_line *line,
                         FILE *stream)
{
    fputs("</span><span>", stream);
    pj_html_quantity(kwh, stream);
    fputs(" kWh</span><div class=\"bar\">", stream);
    print_bar(colour, kwh, pj_figure(&line->figures, PJ_KWH), stream);
    fputs("</div></div>\n", stream);
}

static void print_largest(const struct pj_bill_keys *keys, const struct pj_line *line,
                          size_t max_shown, FILE *stream)
{
    int workload = pj_bill_keys_find(keys, "workload");
    const struct pj_line *part = line->parts;
    long double more_kwh = 0;
    size_t n_more = 0;

    fputs("<div><h3>", stream);
    print_row_name(keys, line, stream);
    fputs("</h3>\n", stream);

    /* A last one is named, since "1 more" would take the same room. */
    for (size_t i = 0; part && (i < max_shown || !part->next); i++) {
        fputs("<div class=\"item\"><span>", stream);
        pj_html_name(part->party->values[workload], stream);
        print_energy("workloads", pj_figure(&part->figures, PJ_KWH), line, stream);
        part = part->next;
    }
    for (; part; part = part->next) {
        more_kwh += pj_figure(&part->figures, PJ_KWH);
        n_more++;
    }
    if (n_more > 0) {
        fprintf(stream, "<div class=\"item\"><span class=\"ours\">%zu more", n_more);
        print_energy("idle", more_kwh, line, stream);
    }
    fputs("</div>\n", stream);
}

static size_t count_rows_with_workloads(const struct pj_lines *lines)
{
    size_t count = 0;

    for (size_t i = 0; i < lines->count; i++)
        count += lines->items[i]->parts != NULL;
    return count;
}

/* The more rows there are, the fewer workloads each gets. */
static size_t choose_max_shown(size_t n_rows)
{
    if (n_rows <= 3)
        return 10;
    return n_rows <= 30 ? 5 : 3;
}

void pj_html_print_workloads(const struct pj_statement *statement, FILE *stream)
{
    const struct pj_lines *lines = &statement->lines;
    size_t n_rows = count_rows_with_workloads(lines);

    /* With --by workload, each row is its own only workload. */
    if (n_rows == 0 || statement->workloads.divided_by == lines->divided_by)
        return;

    fputs("<section id=\"workloads\"><h2>Largest workloads</h2>\n<div class=\"blocks\">\n", stream);
    for (size_t i = 0; i < lines->count; i++) {
        if (lines->items[i]->parts)
            print_largest(lines->keys, lines->items[i], choose_max_shown(n_rows), stream);
    }
    fputs("</div></section>\n", stream);
}

/* The longer of the two bars fills the row, and the shorter is drawn over it. */
static void print_cpu_time(const struct pj_bill_keys *keys, const struct pj_line *line,
                           FILE *stream)
{
    long double used_h = pj_sum_value(line->figures.cpu_seconds) / PJ_HOUR_S;
    long double requested_h = pj_sum_value(line->figures.requested_cpu_seconds) / PJ_HOUR_S;
    long double longer_h = MAX(used_h, requested_h);

    fputs("<div class=\"item\"><span><b>", stream);
    print_row_name(keys, line, stream);
    fputs("</b></span><span>", stream);
    pj_html_quantity(used_h, stream);
    if (requested_h > 0) {
        fputs(" of ", stream);
        pj_html_quantity(requested_h, stream);
        fprintf(stream, " &middot; <b>%.0Lf%%</b>", 100 * used_h / requested_h);
    } else {
        fputs(" &middot; none requested", stream);
    }

    fputs("</span><div class=\"bar\">", stream);
    print_bar(used_h > requested_h ? "other" : "idle", longer_h, longer_h, stream);
    print_bar("workloads", MIN(used_h, requested_h), longer_h, stream);
    fputs("</div></div>\n", stream);
}

void pj_html_print_cpu(const struct pj_statement *statement, FILE *stream)
{
    const struct pj_lines *lines = &statement->lines;

    if (count_rows_with_workloads(lines) == 0)
        return;

    fputs(
        "<section id=\"cpu\"><h2>CPU used against CPU requested <small>in CPU hours</small></h2>\n"
        "<p class=\"legend lead\"><span><i class=\"workloads\"></i>Requested and used</span> "
        "<span><i class=\"idle\"></i>Requested, not used</span> "
        "<span><i class=\"other\"></i>Used beyond the request</span></p>\n"
        "<div class=\"blocks\">\n",
        stream);
    for (size_t i = 0; i < lines->count; i++) {
        if (lines->items[i]->parts)
            print_cpu_time(lines->keys, lines->items[i], stream);
    }
    fputs("</div></section>\n", stream);
}
