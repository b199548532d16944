/* SPDX-License-Identifier: MIT */
/* A table as lines of text, and as JSON. */
#include "output/table.h"

#include "base/text.h"

#include <ctype.h>
#include <math.h>

static const struct {
    const char *name, *heading, *json_key;
    int decimals;
    double step; /* between unit prefixes; 0 for none */
} columns[] = {
    [PJ_CPUS] = {"cpus", "CPUS", "cpus", 2, 0},
    [PJ_IPC] = {"ipc", "IPC", "ipc", 2, 0},
    [PJ_MISSES] = {"misses", "MISSES/S", "misses_per_second", 1, 1000},
    [PJ_MEMORY] = {"memory", "MEMORY", "memory_bytes", 1, 1024},
    [PJ_WATTS] = {"watts", "WATTS", "watts", 2, 0},
    [PJ_IDLE_WATTS] = {"idle", "IDLE", "idle_watts", 2, 0},
    [PJ_REST_WATTS] = {"rest", "REST", "rest_watts", 2, 0},
    [PJ_REST_IDLE_WATTS] = {"restidle", "RESTIDLE", "rest_idle_watts", 2, 0},
    [PJ_GPU_WATTS] = {"gpu", "GPU", "accelerator_watts", 2, 0},
    [PJ_GPU_IDLE_WATTS] = {"gpuidle", "GPUIDLE", "accelerator_idle_watts", 2, 0},
    [PJ_GIGAHERTZ] = {"ghz", "GHZ", "frequency_ghz", 2, 0},
    [PJ_MPKI] = {"mpki", "MPKI", "cache_misses_per_kilo_instruction", 1, 0},
    [PJ_BRANCH_MISSES] = {"branch", "BRANCH%", "branch_misses_percent", 1, 0},
    [PJ_FRONTEND_PERCENT] = {"frontend", "FRONT%", "topdown_frontend", 1, 0},
    [PJ_BACKEND_PERCENT] = {"backend", "BACK%", "topdown_backend", 1, 0},
    [PJ_SPECULATION_PERCENT] = {"speculation", "SPEC%", "topdown_speculation", 1, 0},
    [PJ_RETIRING_PERCENT] = {"retiring", "RETIRE%", "topdown_retiring", 1, 0},
    [PJ_WAITING] = {"waiting", "WAIT%", "waiting_percent", 1, 0},
    [PJ_WAITING_CAUSED] = {"caused", "CAUSED%", "waiting_caused_percent", 1, 0},
    [PJ_BY_NAME] = {"name", NULL, NULL, 0, 0},
};

const char *const pj_scope_headings[] = {"WORKLOAD", "POD", "NAMESPACE"};

const char *pj_column_name(enum pj_column column)
{
    return columns[column].name;
}

void pj_table_summary_line(const struct pj_table *table, size_t index, char line[PJ_LINE_SIZE])
{
    const struct pj_table_summary *books = &table->summaries[index];
    enum pj_scope scope = books->subject->scope;
    bool estimated = table->estimated && scope == PJ_SCOPE_SOCKET;

    if (scope != PJ_SCOPE_HOST)
        pj_format(line, PJ_LINE_SIZE, "%s %s:", scope == PJ_SCOPE_SOCKET ? "Socket" : "GPU",
                  books->subject->name);
    else if (isnan(table->platform_w))
        pj_format(line, PJ_LINE_SIZE, "Rest:");
    else
        pj_format(line, PJ_LINE_SIZE, "Platform: %.1f W. Rest:", table->platform_w);

    if (isnan(books->watts[PJ_MAIN_PART])) {
        pj_append(line, PJ_LINE_SIZE, " ", "power not known: a sensor gives no reading");
        return;
    }
    if (isnan(books->watts[PJ_OTHER_PART])) {
        pj_append(line, PJ_LINE_SIZE, " ", "shares not known: the host's load cannot be read");
        return;
    }
    pj_append(line, PJ_LINE_SIZE, " ", "%s%.1f W%s =", estimated ? "~" : "",
              books->watts[PJ_MAIN_PART], estimated ? " (estimated)" : "");
    if (!isnan(books->watts[PJ_IDLE_PART]))
        pj_append(line, PJ_LINE_SIZE, " ", "%.1f idle +", books->watts[PJ_IDLE_PART]);
    pj_append(line, PJ_LINE_SIZE, " ", "%.1f cgroups + %.1f other", books->watts[PJ_CGROUPS_PART],
              books->watts[PJ_OTHER_PART]);
    if (isnan(books->watts[PJ_IDLE_PART]))
        pj_append(line, PJ_LINE_SIZE, " ", "(idle floor not yet known)");
    else if (books->assumes_floor)
        pj_append(line, PJ_LINE_SIZE, " ", "(idle floor assumed)");
}

void pj_table_heading(const struct pj_table *table, const struct pj_view *view,
                      char line[PJ_LINE_SIZE])
{
    line[0] = '\0';
    for (int column = 0; column < PJ_N_COLUMNS; column++) {
        if (table->has[column])
            pj_append(line, PJ_LINE_SIZE, " ", "%8s",
                      column == PJ_WATTS && table->estimated ? "~WATTS" : columns[column].heading);
    }
    pj_append(line, PJ_LINE_SIZE, "  ", "%s",
              pj_view_grouping(view) ?: pj_scope_headings[view->scope]);
    for (char *c = line; *c; c++)
        *c = (char)toupper(*c);
}

static void format_cell(int column, double value, char *cell, size_t size)
{
    static const char *const prefixes[] = {"", "K", "M", "G", "T"};
    double step = columns[column].step;
    size_t power = 0;

    for (; step > 0 && value >= step && power + 1 < PJ_LENGTH(prefixes); power++)
        value /= step;

    if (isnan(value))
        pj_format(cell, size, "-");
    else
        pj_format(cell, size, "%.*f%s", step > 0 && power == 0 ? 0 : columns[column].decimals,
                  value, prefixes[power]);
}

void pj_table_row_line(const struct pj_table *table, size_t index, char line[PJ_LINE_SIZE])
{
    line[0] = '\0';
    for (int column = 0; column < PJ_N_COLUMNS; column++) {
        char cell[24];

        format_cell(column, table->rows[index].cells[column], cell, sizeof cell);
        if (table->has[column])
            pj_append(line, PJ_LINE_SIZE, " ", "%8s", cell);
    }
    pj_append(line, PJ_LINE_SIZE, "  ", "%s", table->rows[index].subject->name);
}

void pj_table_print(const struct pj_table *table, const struct pj_view *view, FILE *stream)
{
    char line[PJ_LINE_SIZE];

    for (size_t i = 0; i < table->n_summaries; i++) {
        pj_table_summary_line(table, i, line);
        fprintf(stream, "%s\n", line);
    }
    pj_table_heading(table, view, line);
    fprintf(stream, "%s\n", line);
    for (size_t i = 0; i < table->n_rows; i++) {
        pj_table_row_line(table, i, line);
        fprintf(stream, "%s\n", line);
    }
    fputc('\n', stream);
}

/* Jansson refuses NaN, so what is not known is left out. */
static json_t *books_json(const struct pj_table_summary *books)
{
    return json_pack("{ss so* so* so* so* so*}", "name", books->subject->name, "watts",
                     json_real(books->watts[PJ_MAIN_PART]), "idle_watts",
                     json_real(books->watts[PJ_IDLE_PART]), "cgroups_watts",
                     json_real(books->watts[PJ_CGROUPS_PART]), "other_watts",
                     json_real(books->watts[PJ_OTHER_PART]), "floor_assumed",
                     books->assumes_floor ? json_true() : NULL);
}

json_t *pj_table_json(const struct pj_table *table)
{
    json_t *rows = json_array(), *sockets = json_array(), *devices = NULL, *rest = NULL;

    for (size_t i = 0; i < table->n_rows; i++) {
        const struct pj_table_row *row = &table->rows[i];
        json_t *object = json_pack("{ss}", "name", row->subject->name);

        for (int column = 0; column < PJ_N_COLUMNS; column++)
            json_object_set_new(object, columns[column].json_key, json_real(row->cells[column]));
        json_array_append_new(rows, object);
    }
    for (size_t i = 0; i < table->n_summaries; i++) {
        const struct pj_table_summary *summary = &table->summaries[i];

        if (summary->subject->scope == PJ_SCOPE_SOCKET) {
            json_array_append_new(sockets, books_json(summary));
        } else if (summary->subject->scope == PJ_SCOPE_ACCELERATOR) {
            if (!devices)
                devices = json_array();
            json_array_append_new(devices, books_json(summary));
        } else {
            rest = books_json(summary);
        }
    }

    return json_pack("{sf sb so so* so* so* so}", "elapsed_seconds", table->elapsed_s, "estimated",
                     table->estimated, "sockets", sockets, "accelerators", devices,
                     "platform_watts", rest ? json_real(table->platform_w) : NULL, "rest", rest,
                     "workloads", rows);
}
