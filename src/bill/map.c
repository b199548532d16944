/* SPDX-License-Identifier: MIT */
#include "bill/map.h"

#include "base/text.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/param.h>

#define MAX_SINGLE_WARNINGS 20
#define MAX_LISTED_LINES 60

/* What we know of a row besides its cells. */
struct pj_map_rule {
    struct pj_span time;
    bool has_matched; /* at any time */
    bool has_applied; /* within its own time */
    bool has_given;   /* and no earlier row was in its way */
};

const char *pj_map_flag(const struct pj_map *map)
{
    return map->settings ? "hosts" : "map";
}

static bool gives_something(const struct pj_map_column *column)
{
    return column->role == PJ_COLUMN_SET || column->role == PJ_COLUMN_SETTING;
}

static bool is_time(const struct pj_map_column *column)
{
    return column->role == PJ_COLUMN_FROM || column->role == PJ_COLUMN_TO;
}

static int read_times(struct pj_map *map, size_t row, struct pj_error *error)
{
    const struct pj_spreadsheet_row *cells = &map->sheet.rows[row];
    int64_t from_s = INT64_MIN, to_s = INT64_MAX;
    struct pj_error why;

    for (size_t i = 0; i < map->sheet.headings.count; i++) {
        const char *cell = cells->cells[i];
        int64_t seconds;

        if (!is_time(&map->columns[i]) || !*cell)
            continue;
        if (pj_notation_read_time(&map->notation, cell, &seconds, &why) < 0)
            return PJ_FAIL(error, -EINVAL, "\"%.100s\" in line %zu %.300s", cell, cells->line,
                           why.text);

        if (map->columns[i].role == PJ_COLUMN_FROM)
            from_s = seconds;
        else
            to_s = seconds;
    }
    if (from_s >= to_s)
        return PJ_FAIL(error, -EINVAL,
                       "in line %zu, `to` is not after `from`. `to` is not included, so a row for "
                       "one day ends on the next",
                       cells->line);

    map->rules[row].time = pj_span_of_seconds(from_s, to_s);
    return 0;
}

/* Refuses cells such as #N/A and #REF!, which a spreadsheet saves for a formula that failed. */
static int check_cells(const struct pj_map *map, size_t row, struct pj_error *error)
{
    const struct pj_spreadsheet_row *cells = &map->sheet.rows[row];

    for (size_t i = 0; i < map->sheet.headings.count; i++) {
        const char *cell = cells->cells[i];

        if (map->columns[i].role == PJ_COLUMN_NOTE || *cell != '#')
            continue;
        if (fnmatch("#@(N/[AB]|NV|[A-Z]*[?!])", cell, FNM_EXTMATCH) == 0)
            return PJ_FAIL(
                error, -EINVAL,
                "\"%.40s\" in line %zu is a formula's error. Correct it, or empty the cell", cell,
                cells->line);
    }
    return 0;
}

/* The notation and the patterns must have seen every row before any row is read or indexed. */
static int announce_row(struct pj_map *map, size_t row)
{
    for (size_t i = 0; i < map->sheet.headings.count; i++) {
        const char *cell = map->sheet.rows[row].cells[i];

        if (is_time(&map->columns[i]) && *cell)
            pj_notation_see_time(&map->notation, cell);
        if (map->columns[i].role != PJ_COLUMN_MATCH)
            continue;
        if (pj_patterns_announce(&map->patterns[i], cell) < 0)
            return -ENOMEM;
    }
    return 0;
}

/* A row must match in all its columns, so it is enough to index it by one. The column in which its
 * pattern is rarest is chosen. */
static int index_row(struct pj_map *map, size_t row)
{
    struct pj_patterns *best = &map->catch_alls;
    const char *best_cell = "";
    size_t least = SIZE_MAX;

    for (size_t i = 0; i < map->sheet.headings.count; i++) {
        const char *cell = map->sheet.rows[row].cells[i];

        if (map->columns[i].role != PJ_COLUMN_MATCH)
            continue;

        size_t crowding = pj_patterns_crowding(&map->patterns[i], cell);
        if (crowding < least) {
            least = crowding;
            best = &map->patterns[i];
            best_cell = cell;
        }
    }
    return pj_patterns_add(best, best_cell, row);
}

static int read_rules(struct pj_map *map, struct pj_error *error)
{
    map->rules = calloc(map->sheet.n_rows + 1, sizeof *map->rules);
    if (!map->rules || pj_patterns_announce(&map->catch_alls, "") < 0)
        return PJ_NO_MEMORY(error);

    for (size_t row = 0; row < map->sheet.n_rows; row++) {
        if (announce_row(map, row) < 0)
            return PJ_NO_MEMORY(error);
    }
    for (size_t row = 0; row < map->sheet.n_rows; row++) {
        int err = check_cells(map, row, error);
        if (err == 0)
            err = read_times(map, row, error);
        if (err < 0)
            return err;
        if (index_row(map, row) < 0)
            return PJ_NO_MEMORY(error);
    }
    return 0;
}

int pj_map_parse(struct pj_map *map, const char *text, struct pj_bill_keys *keys,
                 struct pj_error *error)
{
    const char *telling = map->settings ? "host" : "set*([ ]):*";

    int err = pj_spreadsheet_parse(&map->sheet, text, telling, error);
    if (err == -ENOENT && map->settings)
        return PJ_FAIL(error, -EINVAL,
                       "it has no column \"host\". Its headings should be like "
                       "host,set:site,price,pue");
    if (err == -ENOENT)
        return PJ_FAIL(error, -EINVAL,
                       "it has no column such as \"set:team\", which gives a key its value. Its "
                       "headings should be like namespace,from,to,set:team");
    if (err < 0)
        return err;

    map->notation.delimiter = map->sheet.delimiter;
    err = pj_headings_read(&map->sheet.headings, map->settings, keys, map->columns, error);
    if (err < 0)
        return err;
    return read_rules(map, error);
}

int pj_map_read(struct pj_map *map, struct pj_bill_keys *keys, struct pj_error *error)
{
    PJ_AUTO_FREE char *text = NULL;
    struct pj_error why;

    int err = pj_source_load(map->path, &text, map->sha256, &why);
    if (err == 0)
        err = pj_map_parse(map, text, keys, &why);
    if (err < 0)
        return PJ_FAIL(error, err, "--%s %.200s: %.650s", pj_map_flag(map), map->path, why.text);
    return 0;
}

void pj_map_clear(struct pj_map *map)
{
    for (size_t i = 0; i < PJ_LENGTH(map->patterns); i++)
        pj_patterns_clear(&map->patterns[i]);
    pj_patterns_clear(&map->catch_alls);
    pj_spreadsheet_clear(&map->sheet);
    free(map->rules);
}

/* A name with brackets in it, such as "job[1]", also matches itself. */
static bool cell_matches(const char *cell, const char *value)
{
    if (!*cell || strcasecmp(cell, value) == 0)
        return true;
    return fnmatch(cell, value, FNM_CASEFOLD | FNM_NOESCAPE) == 0;
}

static bool row_matches(const struct pj_map *map, size_t row, const char *const *values)
{
    for (size_t i = 0; i < map->sheet.headings.count; i++) {
        const struct pj_map_column *column = &map->columns[i];

        if (column->role != PJ_COLUMN_MATCH)
            continue;
        if (!cell_matches(map->sheet.rows[row].cells[i], values[column->index]))
            return false;
    }
    return true;
}

struct trial {
    struct pj_map *map;
    const char *const *values;
    int64_t at_ns;
    struct pj_verdict *verdict;
};

/* A verdict holds from the last bound of a matching row to the next. */
static void note_bound(struct trial *trial, int64_t bound_ns)
{
    struct pj_span *holds = &trial->verdict->holds;

    if (bound_ns <= trial->at_ns)
        holds->begin_ns = MAX(holds->begin_ns, bound_ns);
    else
        holds->end_ns = MIN(holds->end_ns, bound_ns);
}

static void try_row(void *context, size_t row)
{
    struct trial *trial = context;
    struct pj_map *map = trial->map;
    struct pj_map_rule *rule = &map->rules[row];
    const struct pj_spreadsheet_row *cells = &map->sheet.rows[row];

    if (!row_matches(map, row, trial->values))
        return;

    rule->has_matched = true;
    note_bound(trial, rule->time.begin_ns);
    note_bound(trial, rule->time.end_ns);
    if (!pj_span_has(rule->time, trial->at_ns))
        return;

    rule->has_applied = true;
    for (size_t i = 0; i < map->sheet.headings.count; i++) {
        const struct pj_spreadsheet_row *first = trial->verdict->rows[i];

        if (gives_something(&map->columns[i]) && *cells->cells[i] && (!first || cells < first))
            trial->verdict->rows[i] = cells;
    }
}

void pj_map_apply(struct pj_map *map, const char **values, int64_t at_ns,
                  struct pj_verdict *verdict)
{
    struct trial trial = {map, values, at_ns, verdict};
    size_t n_columns = map->sheet.headings.count;

    *verdict = (struct pj_verdict){.holds = PJ_ALL_TIME};
    pj_patterns_find(&map->catch_alls, "", try_row, &trial);
    for (size_t i = 0; i < n_columns; i++) {
        if (map->columns[i].role == PJ_COLUMN_MATCH)
            pj_patterns_find(&map->patterns[i], values[map->columns[i].index], try_row, &trial);
    }

    /* Only now are values replaced, so that every row has seen the same ones. */
    for (size_t i = 0; i < n_columns; i++) {
        const struct pj_spreadsheet_row *row = verdict->rows[i];

        if (!row)
            continue;
        map->rules[row - map->sheet.rows].has_given = true;
        if (map->columns[i].role == PJ_COLUMN_SET)
            values[map->columns[i].index] = row->cells[i];
    }
}

static bool has_values(const struct pj_map *map, size_t row)
{
    for (size_t i = 0; i < map->sheet.headings.count; i++) {
        if (gives_something(&map->columns[i]) && *map->sheet.rows[row].cells[i])
            return true;
    }
    return false;
}

/* Returns why the row has had no effect, or NULL if all is well with it. */
static const char *find_fault(const struct pj_map *map, size_t row, struct pj_span range,
                              bool is_for_tenant)
{
    const struct pj_map_rule *rule = &map->rules[row];

    if (rule->has_given)
        return NULL;
    if (pj_span_length(pj_span_overlap(rule->time, range)) == 0)
        return is_for_tenant ? NULL : "matches nothing, since its dates are outside the range";
    if (!rule->has_matched && map->settings)
        return "matches no host that is billed. Check its name, and that its ledger is here";
    if (!rule->has_matched)
        return "matches nothing";
    if (!rule->has_applied)
        return "matches nothing between its dates";
    if (has_values(map, row))
        return "has no effect, since earlier rows come first. Move it up";

    /* A host with no settings of its own has those of the command line. */
    return map->settings ? NULL : "sets nothing";
}

static void describe_row(const struct pj_map *map, size_t row, char *text, size_t size)
{
    for (size_t i = 0; i < map->sheet.headings.count; i++) {
        const char *cell = map->sheet.rows[row].cells[i];

        if (map->columns[i].role == PJ_COLUMN_MATCH && *cell)
            pj_append(text, size, ", ", "%.60s \"%.100s\"", map->sheet.headings.items[i], cell);
    }
    if (!*text)
        pj_format(text, size, "for all");
}

void pj_map_warn(const struct pj_map *map, struct pj_span range, bool is_for_tenant,
                 struct pj_warnings *warnings)
{
    const char *flag = pj_map_flag(map), *name = basename(map->path);
    char lines[PJ_MESSAGE_SIZE / 2] = "";
    size_t n_faults = 0;

    if (map->sheet.n_rows == 0)
        pj_warn(warnings, "--%s %.200s has only its headings", flag, name);

    for (size_t row = 0; row < map->sheet.n_rows; row++) {
        const char *fault = find_fault(map, row, range, is_for_tenant);
        size_t line = map->sheet.rows[row].line;
        char cells[PJ_MESSAGE_SIZE / 2] = "";

        if (!fault)
            continue;

        n_faults++;
        if (n_faults <= MAX_SINGLE_WARNINGS) {
            describe_row(map, row, cells, sizeof cells);
            pj_warn(warnings, "--%s %.200s: line %zu (%s) %s", flag, name, line, cells, fault);
        } else if (n_faults <= MAX_LISTED_LINES) {
            pj_append(lines, sizeof lines, ", ", "%zu", line);
        }
    }
    if (n_faults > MAX_SINGLE_WARNINGS)
        pj_warn(warnings,
                "--%s %.200s: more rows match nothing or have no effect, %zu in all. The next are "
                "in lines %s",
                flag, name, n_faults, lines);
}
