/* SPDX-License-Identifier: MIT */
#include "endpoint/columns.h"

#include "base/text.h"
#include "endpoint/label_text.h"

#include <stdlib.h>
#include <string.h>

/* Each scope has metrics of its own, so that no sum adds a pod to its own containers. */
enum {
    BY_SOCKET = PJ_SCOPE_ACCELERATOR + 1,
    BY_CPU,
    N_PREFIXES
};

static const char *const prefixes[N_PREFIXES] = {
    [PJ_SCOPE_WORKLOAD] = "workload",   [PJ_SCOPE_POD] = "pod",
    [PJ_SCOPE_NAMESPACE] = "namespace", [PJ_SCOPE_SOCKET] = "socket",
    [PJ_SCOPE_BALANCE] = "balance",     [PJ_SCOPE_PROCESS] = "process",
    [PJ_SCOPE_HOST] = "host",           [PJ_SCOPE_SELF] = "self",
    [PJ_SCOPE_GROUPING] = "group",      [PJ_SCOPE_ACCELERATOR] = "accelerator",
    [BY_SOCKET] = "workload_by_socket", [BY_CPU] = "workload_by_cpu",
};

static const char *const parts[PJ_N_PARTS] = {
    [PJ_IDLE_PART] = "idle", [PJ_CGROUPS_PART] = "cgroups", [PJ_OTHER_PART] = "other"};

size_t pj_count_families(void)
{
    return N_PREFIXES * pj_n_measures;
}

static size_t find_prefix(const struct pj_value *value)
{
    if (value->breakdown == PJ_WHOLE)
        return value->subject->scope;
    return value->breakdown == PJ_ON_SOCKET ? BY_SOCKET : BY_CPU;
}

static struct pj_column_key key_of(const struct pj_value *value)
{
    return (struct pj_column_key){
        .metric = value->metric,
        .fields = {value->index, (uint16_t)value->subject->scope, value->breakdown, value->unit,
                   value->domain, value->part},
    };
}

static int compare_keys(const void *a, const void *b)
{
    const struct pj_column_key *x = a, *y = b;

    int order = memcmp(&x->fields, &y->fields, sizeof x->fields);
    if (order != 0 || x->metric == y->metric)
        return order;
    return strcmp(x->metric, y->metric);
}

void pj_columns_init(struct pj_columns *columns, size_t max_name_length)
{
    *columns =
        (struct pj_columns){.index.compare = compare_keys, .max_name_length = max_name_length};
}

bool pj_column_fits(const struct pj_column *column, const struct pj_value *value)
{
    struct pj_column_key key = key_of(value);

    return compare_keys(&column->key, &key) == 0;
}

/* The first event that has this name in series, or NULL. A later one's name ends in a hash. */
static const struct pj_event_info *find_event(const struct pj_columns *columns,
                                              const struct pj_events *events, const char *metric)
{
    char name[PJ_NAME_SIZE];

    for (size_t i = 0; i < events->count; i++) {
        pj_name_make(name, columns->max_name_length, events->items[i].label);
        if (strcmp(name, metric) == 0)
            return &events->items[i];
    }
    return NULL;
}

static char *put_labels(char *end, const struct pj_value *value, const struct pj_measure *measure,
                        const struct pj_event_info *event)
{
    char number[sizeof "65535"];

    pj_put_u64(number, value->index);
    if (value->breakdown != PJ_WHOLE)
        end = pj_put_label(end, value->breakdown == PJ_ON_SOCKET ? "socket" : "cpu", number);
    if (value->domain != PJ_NO_DOMAIN)
        end = pj_put_label(end, "domain", pj_domains[value->domain].name);
    if (value->subject->scope == PJ_SCOPE_BALANCE)
        end = pj_put_label(end, "part", parts[value->part]);

    if (event)
        return pj_put_label(end, measure->label, event->label);
    if (measure->label)
        return pj_put_label(end, measure->label, value->metric + strlen(measure->metric));
    return end;
}

static struct pj_column *new_column(const struct pj_columns *columns, const struct pj_value *value,
                                    const struct pj_snapshot *snapshot)
{
    const struct pj_event_info *event = NULL;
    char labels[4 * PJ_LABEL_SIZE];
    size_t length = 0;

    if (value->unit == PJ_UNIT_EVENTS_TOTAL && value->subject->scope == PJ_SCOPE_SOCKET)
        event = find_event(columns, &snapshot->uncore_events, value->metric);
    if (value->unit == PJ_UNIT_EVENTS_TOTAL && !event)
        event = find_event(columns, &snapshot->setup->events, value->metric);

    const struct pj_measure *measure = pj_measure_find(value, event && event->counts_bytes);
    if (measure)
        length = (size_t)(put_labels(labels, value, measure, event) - labels);

    struct pj_column *column = calloc(1, sizeof *column + length + 1);
    if (!column)
        return NULL;

    column->key = key_of(value);
    if (!measure)
        return column;

    size_t prefix = find_prefix(value);
    column->measure = measure;
    column->family = prefix * pj_n_measures + (size_t)(measure - pj_measures);
    pj_format(column->name, sizeof column->name, "perfjoule_%s_%s", prefixes[prefix],
              measure->name);
    column->name_length = strlen(column->name);
    column->labels_length = length;
    memcpy(column->labels, labels, length);
    return column;
}

const struct pj_column *pj_columns_get(struct pj_columns *columns, const struct pj_value *value,
                                       const struct pj_snapshot *snapshot)
{
    struct pj_column_key key = key_of(value);

    struct pj_column *column = pj_index_find(&columns->index, &key);
    if (column)
        return column;

    column = new_column(columns, value, snapshot);
    if (!column || pj_index_add(&columns->index, column) < 0) {
        free(column);
        return NULL;
    }
    column->ordinal = columns->count++;
    return column;
}

void pj_columns_clear(struct pj_columns *columns)
{
    tdestroy(columns->index.root, free);
}
