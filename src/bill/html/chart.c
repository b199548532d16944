/* SPDX-License-Identifier: MIT */
/* Energy over time, as stacked bars. Places are in percent and there is no viewBox, so the bars
 * stretch with the page while the labels keep their size. */
#include "bill/html/markup.h"
#include "bill/html/sections.h"

#include <sys/param.h>

#define MAX_DAYS 400
#define MAX_LABELS 5
#define MAX_GRID_STEPS 4
#define BAR_WIDTH 0.78 /* of its place */

static const struct {
    const char *name;
    enum pj_time_style style;
} units[] = {
    [PJ_LOCAL_HOUR] = {"hour", PJ_AS_SHORT_HOUR},
    [PJ_LOCAL_DAY] = {"day", PJ_AS_SHORT_DAY},
    [PJ_LOCAL_MONTH] = {"month", PJ_AS_SHORT_MONTH},
};

static const char *const legend[PJ_N_LINE_KINDS] = {"Workloads", "Idle", "Other"};

struct bar {
    struct pj_span time;
    long double kwh[PJ_N_LINE_KINDS], total_kwh;
};

struct chart {
    FILE *stream;
    enum pj_local_unit unit;
    struct bar *bars;
    size_t count, capacity;
    bool has_kind[PJ_N_LINE_KINDS];
    long double highest_kwh, step_kwh, top_kwh;
};

/* One day would be one bar, so it is shown by the hour. */
static int make_bars(struct chart *chart, struct pj_span range)
{
    struct pj_span first_day = pj_local_span(PJ_LOCAL_DAY, range.begin_ns);

    chart->unit = PJ_LOCAL_DAY;
    if (pj_span_length(range) / PJ_HOUR_NS > 24L * MAX_DAYS)
        chart->unit = PJ_LOCAL_MONTH;
    if (range.end_ns <= first_day.end_ns) {
        chart->unit = PJ_LOCAL_HOUR;
        range = first_day;
    }

    for (int64_t at_ns = range.begin_ns; at_ns < range.end_ns;) {
        struct pj_span time = pj_local_span(chart->unit, at_ns);

        if (PJ_RESERVE(chart->bars, chart->capacity, chart->count + 1) < 0)
            return -ENOMEM;
        chart->bars[chart->count++].time = time;
        at_ns = time.end_ns;
    }
    return 0;
}

/* The hours are in order of time. An open range ends with the metered time, and a few joules can
 * lie outside that: they go to the nearest bar. */
static void fill_bars(struct chart *chart, const struct pj_lines *hours)
{
    size_t place = 0;

    for (size_t i = 0; i < hours->count && chart->count > 0; i++) {
        const struct pj_line *hour = hours->items[i];
        long double kwh = pj_figure(&hour->figures, PJ_KWH);

        while (place + 1 < chart->count && hour->time.begin_ns >= chart->bars[place].time.end_ns)
            place++;

        struct bar *bar = &chart->bars[place];
        bar->kwh[hour->party->kind] += kwh;
        bar->total_kwh += kwh;
        chart->has_kind[hour->party->kind] |= kwh > 0;
        chart->highest_kwh = MAX(chart->highest_kwh, bar->total_kwh);
    }
}

/* The grid's step is 1, 2 or 5 times a power of ten. */
static void choose_scale(struct chart *chart)
{
    long double least = chart->highest_kwh / MAX_GRID_STEPS;
    long double power = powl(10, floorl(log10l(least)));

    chart->step_kwh = 10 * power;
    if (5 * power >= least)
        chart->step_kwh = 5 * power;
    if (2 * power >= least)
        chart->step_kwh = 2 * power;
    chart->top_kwh = ceill(chart->highest_kwh / chart->step_kwh) * chart->step_kwh;
}

static void print_grid(const struct chart *chart)
{
    long n_steps = lroundl(chart->top_kwh / chart->step_kwh);
    int decimals = (int)fmaxl(ceill(-log10l(chart->step_kwh) - 0.01L), 0);

    for (long i = 0; i <= n_steps; i++) {
        double y = 100 - 100 * (double)i / (double)n_steps;

        fprintf(chart->stream,
                "<line x1=\"0\" x2=\"100%%\" y1=\"%.2f%%\" y2=\"%.2f%%\"/>"
                "<text x=\"-8\" y=\"%.2f%%\" dy=\"4\" text-anchor=\"end\">",
                y, y, y);
        pj_html_number((long double)i * chart->step_kwh, decimals, chart->stream);
        fputs("</text>\n", chart->stream);
    }
}

static void print_bar(const struct chart *chart, size_t place)
{
    const struct bar *bar = &chart->bars[place];
    double width = 100 / (double)chart->count;
    double x = width * ((double)place + (1 - BAR_WIDTH) / 2);
    long double y = 100;

    fputs("<g><title>", chart->stream);
    pj_html_time(units[chart->unit].style, bar->time.begin_ns, chart->stream);
    fputs(": ", chart->stream);
    pj_html_quantity(bar->total_kwh, chart->stream);
    fputs(" kWh</title>", chart->stream);

    for (enum pj_line_kind kind = 0; kind < PJ_N_LINE_KINDS; kind++) {
        long double height = 100 * bar->kwh[kind] / chart->top_kwh;

        y -= height;
        if (height > 0)
            fprintf(chart->stream,
                    "<rect class=\"%s\" x=\"%.3f%%\" y=\"%.3Lf%%\" width=\"%.3f%%\" "
                    "height=\"%.3Lf%%\"/>",
                    pj_line_kind_names[kind], x, y, width * BAR_WIDTH, height);
    }
    fputs("</g>\n", chart->stream);
}

/* No label is near the right edge, where it would run off the page. */
static void print_labels(const struct chart *chart)
{
    size_t stride = (chart->count + MAX_LABELS - 1) / MAX_LABELS;

    for (size_t place = 0; place + stride / 3 < chart->count; place += stride) {
        fprintf(chart->stream, "<text x=\"%.3f%%\" y=\"100%%\" dy=\"18\" text-anchor=\"middle\">",
                100 * ((double)place + 0.5) / (double)chart->count);
        pj_html_time(units[chart->unit].style, chart->bars[place].time.begin_ns, chart->stream);
        fputs("</text>\n", chart->stream);
    }
}

static void print_chart(const struct chart *chart)
{
    const char *unit = units[chart->unit].name;
    FILE *stream = chart->stream;

    fprintf(stream,
            "<section id=\"energy\"><h2>Energy by %s <small>in kWh</small></h2>\n"
            "<figure class=\"chart\"><svg role=\"img\" aria-label=\"kWh by %s\">\n",
            unit, unit);
    print_grid(chart);
    for (size_t i = 0; i < chart->count; i++)
        print_bar(chart, i);
    print_labels(chart);

    fputs("</svg></figure>\n<p class=\"legend\">", stream);
    for (enum pj_line_kind kind = 0; kind < PJ_N_LINE_KINDS; kind++) {
        if (chart->has_kind[kind])
            fprintf(stream, "<span><i class=\"%s\"></i>%s</span> ", pj_line_kind_names[kind],
                    legend[kind]);
    }
    fputs("</p></section>\n", stream);
}

int pj_html_print_chart(const struct pj_statement *statement, FILE *stream)
{
    const struct pj_coverage *coverage = &statement->coverage;
    struct chart chart = {.stream = stream};

    int err = make_bars(&chart, pj_span_of_seconds(coverage->from_s, coverage->to_s));
    if (err == 0)
        fill_bars(&chart, &statement->hours);
    if (chart.highest_kwh > 0) {
        choose_scale(&chart);
        print_chart(&chart);
    }
    free(chart.bars);
    return err;
}
