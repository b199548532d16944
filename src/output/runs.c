/* SPDX-License-Identifier: MIT */
#include "output/runs.h"

#include "base/array.h"
#include "base/text.h"
#include "output/print.h"

#include <math.h>
#include <string.h>

enum kind_index {
    ELAPSED,
    CPU_TIME,
    EVENTS,
    IPC,
    COUNTED,
    MEASURED,
    SHARE,
    IDLE_SHARE
};

/* How each kind of figure is shown. In JSON, one without a `key` goes in `object` by its name. */
static const struct kind {
    int decimals;
    const char *before, *after; /* around its name; without `after`, the name is left out */
    const char *key, *object;
} kinds[] = {
    [ELAPSED] = {3, "seconds elapsed", NULL, "elapsed_seconds", NULL},
    [CPU_TIME] = {3, "seconds of CPU time", NULL, "cpu_seconds", NULL},
    [EVENTS] = {0, "", "", NULL, "events"},
    [IPC] = {2, "instructions per cycle", NULL, "ipc", NULL},
    [COUNTED] = {1, "percent of the time counted", NULL, "percent_counted", NULL},
    [MEASURED] = {3, "joules ", ", all sockets", NULL, "energy_joules"},
    [SHARE] = {3, "joules ", ", its share", NULL, "share_joules"},
    [IDLE_SHARE] = {3, "joules ", ", its idle share", NULL, "idle_share_joules"},
};

struct pj_run_figure {
    const struct kind *kind;
    char name[PJ_NAME_SIZE];
    bool is_of_devices;
    double count, mean, squares; /* Welford's running sums */

    /* This run's sum over the sockets. It is known if each that has a total has a reading too. */
    double sum;
    int n_known, n_totals;
};

static struct pj_run_figure *find_figure(struct pj_runs *runs, enum kind_index kind,
                                         const char *name)
{
    for (size_t i = 0; i < runs->n_figures; i++) {
        if (runs->figures[i].kind == &kinds[kind] && strcmp(runs->figures[i].name, name) == 0)
            return &runs->figures[i];
    }
    if (PJ_RESERVE(runs->figures, runs->capacity, runs->n_figures + 1) < 0)
        return NULL;

    struct pj_run_figure *figure = &runs->figures[runs->n_figures++];
    figure->kind = &kinds[kind];
    pj_format(figure->name, PJ_NAME_SIZE, "%s", name);
    return figure;
}

/* Returns the kind of figure that a value adds to, or -1. */
static int classify(const struct pj_value *value)
{
    enum pj_scope scope = value->subject->scope;

    if (pj_value_is_energy(value) && pj_scope_is_place(scope))
        return MEASURED;
    if (scope != PJ_SCOPE_WORKLOAD)
        return -1;
    if (pj_value_is_energy(value))
        return value->part == PJ_IDLE_PART ? IDLE_SHARE : SHARE;
    if (value->unit == PJ_UNIT_EVENTS || value->unit == PJ_UNIT_BYTES)
        return EVENTS;
    if (value->unit == PJ_UNIT_CPU_SECONDS)
        return CPU_TIME;
    if (value->unit == PJ_UNIT_IPC)
        return IPC;
    return strcmp(value->metric, "counted") == 0 ? COUNTED : -1;
}

static int add_value(struct pj_runs *runs, const struct pj_value *value)
{
    const struct pj_domain *domain = pj_value_is_energy(value) ? &pj_domains[value->domain] : NULL;

    runs->assumes_floor |= value->subject->assumes_floor;

    int kind = classify(value);
    if (kind < 0)
        return 0;

    struct pj_run_figure *figure =
        find_figure(runs, (enum kind_index)kind, domain ? domain->name : value->metric);
    if (!figure)
        return -ENOMEM;

    figure->is_of_devices = domain && domain->place == PJ_PLACE_DEVICE;
    if (value->unit == PJ_UNIT_ENERGY_TOTAL) {
        figure->n_totals++;
    } else {
        figure->n_known++;
        figure->sum += pj_value_amount(value);
    }
    return 0;
}

int pj_runs_add(struct pj_runs *runs, const struct pj_report *report)
{
    struct pj_run_figure *elapsed = find_figure(runs, ELAPSED, "");
    if (!elapsed)
        return -ENOMEM;

    elapsed->sum = report->elapsed_s;
    elapsed->n_known = 1;
    for (size_t i = 0; i < report->count; i++) {
        if (add_value(runs, &report->values[i]) < 0)
            return -ENOMEM;
    }

    for (struct pj_run_figure *f = runs->figures; f < runs->figures + runs->n_figures; f++) {
        if (f->n_known > 0 && f->n_known >= f->n_totals) {
            double deviation = f->sum - f->mean;

            f->count++;
            f->mean += deviation / f->count;
            f->squares += deviation * (f->sum - f->mean);
        }
        f->sum = 0;
        f->n_known = f->n_totals = 0;
    }
    runs->count++;
    return 0;
}

void pj_runs_clear(struct pj_runs *runs)
{
    free(runs->figures);
}

static bool is_of_kind(const struct pj_run_figure *figure, const struct kind *kind)
{
    return figure->kind == kind && figure->count > 0;
}

static double deviation_of(const struct pj_run_figure *figure)
{
    return figure->count > 1 ? sqrt(figure->squares / (figure->count - 1)) : 0;
}

static void print_figure(const struct pj_run_figure *figure, FILE *stream)
{
    const struct kind *kind = figure->kind;
    char label[PJ_NAME_SIZE + 32];

    if (!kind->after)
        pj_format(label, sizeof label, "%s", kind->before);
    else if (kind == &kinds[MEASURED] && figure->is_of_devices)
        pj_format(label, sizeof label, "%s%s, all GPUs", kind->before, figure->name);
    else
        pj_format(label, sizeof label, "%s%s%s", kind->before, figure->name, kind->after);
    fprintf(stream, "%18.*f  ", kind->decimals, figure->mean);
    if (figure->count > 1 && figure->mean > 0)
        fprintf(stream, "%-34s +- %.2f%%\n", label, 100 * deviation_of(figure) / figure->mean);
    else
        fprintf(stream, "%s\n", label);
}

void pj_runs_print(const struct pj_runs *runs, const char *title, FILE *stream)
{
    bool has_joules = false, has_gpus = false;

    fputc('\n', stream);
    pj_print_line(stream, title);
    if (runs->count > 1)
        fprintf(stream, "The mean of %d runs, and their standard deviation.\n", runs->count);
    fputc('\n', stream);

    for (const struct kind *kind = kinds; kind < kinds + PJ_LENGTH(kinds); kind++) {
        for (size_t i = 0; i < runs->n_figures; i++) {
            if (is_of_kind(&runs->figures[i], kind)) {
                print_figure(&runs->figures[i], stream);
                has_joules |= kind == &kinds[MEASURED];
                has_gpus |= runs->figures[i].is_of_devices;
            }
        }
    }

    fputc('\n', stream);
    if (runs->user_only)
        fputs("Events were counted in user mode only.\n", stream);
    if (!has_joules)
        fputs("No energy was measured: `perfjoule check` says why.\n", stream);
    else
        fprintf(stream, "The share goes by %s, and %s.\n", runs->method,
                runs->assumes_floor ? "leaves out an assumed idle floor: --idle-watts and "
                                      "--idle-dram-watts set the real ones"
                                    : "leaves out the package's idle floor");
    if (has_gpus)
        fputs(
            "A GPU's goes by its use, and includes idle power unless --state-file has its floor.\n",
            stream);
}

static json_t *figure_json(const struct pj_run_figure *figure, bool deviations)
{
    if (deviations)
        return json_real(deviation_of(figure));
    if (figure->kind->decimals == 0)
        return json_integer(llround(figure->mean));
    return json_real(figure->mean);
}

static json_t *figures_json(const struct pj_runs *runs, bool deviations)
{
    json_t *json = json_object();

    for (const struct kind *kind = kinds; kind < kinds + PJ_LENGTH(kinds); kind++) {
        json_t *parent = json;

        if (kind->object) {
            json_object_set_new(json, kind->object, json_object());
            parent = json_object_get(json, kind->object);
        }
        for (size_t i = 0; i < runs->n_figures; i++) {
            const struct pj_run_figure *figure = &runs->figures[i];

            if (is_of_kind(figure, kind))
                json_object_set_new(parent, kind->key ?: figure->name,
                                    figure_json(figure, deviations));
        }
    }
    return json;
}

json_t *pj_runs_json(const struct pj_runs *runs)
{
    json_t *json = figures_json(runs, false);

    json_object_set_new(json, "user_only", json_boolean(runs->user_only));
    if (runs->assumes_floor)
        json_object_set_new(json, "floor_assumed", json_true());
    json_object_set_new(json, "engine", json_string(runs->engine));
    json_object_set_new(json, "runs", json_integer(runs->count));
    if (runs->count > 1)
        json_object_set_new(json, "stddev", figures_json(runs, true));
    return json;
}
