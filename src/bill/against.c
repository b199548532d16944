/* SPDX-License-Identifier: MIT */
#include "bill/against.h"

#include "bill/changes.h"
#include "bill/inputs.h"
#include "bill/rounding.h"
#include "config/grouping.h"

#include <string.h>
#include <sys/param.h>

#define MAX_TREE_BYTES ((size_t)2000 << 20)
#define MAX_FIGURE 1e18

struct matching {
    struct pj_statement *statement;
    const json_t *earlier;
    bool is_wider;            /* it has all tenants, and this statement has only some */
    bool overlaps;            /* their ranges do, so rows are matched by their time too */
    struct pj_span last_time; /* of this statement's lines */
};

static int refuse_format(struct pj_error *error)
{
    return PJ_FAIL(error, -EINVAL,
                   "it is not a whole statement. Give a file that `perfjoule bill --json` wrote");
}

/* A figure that the statement does not have is 0. */
static double read_number(const json_t *object, const char *prefix, const char *name)
{
    char key[64];

    pj_format(key, sizeof key, "%s%s", prefix, name);
    return fmax(fmin(json_number_value(json_object_get(object, key)), MAX_FIGURE), -MAX_FIGURE);
}

static struct pj_sum read_sum(const json_t *object, const char *prefix, const char *name)
{
    double number = fmax(read_number(object, prefix, name), 0);
    double whole = floor(number);

    return (struct pj_sum){(uint64_t)whole, (uint64_t)llround((number - whole) * PJ_MILLION)};
}

static struct pj_figures read_figures(const struct pj_statement *statement, const json_t *object,
                                      const char *prefix)
{
    struct pj_figures figures = {
        .joules = read_sum(object, prefix, "joules"),
        .cpu_seconds = read_sum(object, prefix, "cpu_seconds"),
    };
    struct pj_amount *amounts = figures.amounts;

    for (size_t i = 0; i < PJ_N_NAMED_FIGURES; i++)
        amounts[i] = pj_amount_of(read_number(object, prefix, pj_figure_names[i]));

    if (pj_statement_compared(statement) == PJ_PRINTED_KWH)
        amounts[PJ_COMPARED] = amounts[PJ_KWH];
    else if (json_object_get(object, "rounded_cost"))
        amounts[PJ_COMPARED] = pj_amount_of(read_number(object, "", "rounded_cost"));
    else
        amounts[PJ_COMPARED] = amounts[PJ_COST];
    return figures;
}

/* Finds the earlier row's value of each key. Returns whether it has just those of --by. */
static bool read_values(const struct pj_bill_keys *keys, json_t *object, const char **values)
{
    size_t n_found = 0;
    const char *name;
    json_t *value;

    for (size_t i = 0; i < keys->count; i++)
        values[i] = PJ_UNASSIGNED;

    json_object_foreach(object, name, value) {
        int key = pj_bill_keys_find(keys, name);

        if (key >= 0 && (size_t)key < keys->n_by && json_is_string(value)) {
            values[key] = json_string_value(value);
            n_found++;
        }
    }
    return n_found == keys->n_by && json_object_size(object) == keys->n_by;
}

static int refuse_keys(json_t *object, struct pj_error *error)
{
    char names[PJ_MESSAGE_SIZE / 2] = "";
    const char *name;
    json_t *value;

    json_object_foreach(object, name, value)
        pj_append(names, sizeof names, ",", "%s", name);
    return PJ_FAIL(error, -EINVAL, "it was made with --by %s. Give the same --by", names);
}

/* Returns the time of an earlier row. If it has several keys of time, such as month and day, the
 * longest value is the most exact. */
static struct pj_span read_time(const struct matching *matching, const char *const *values)
{
    const struct pj_terms *terms = matching->statement->terms;
    char text[PJ_TIME_SIZE] = "";
    int64_t at_s;

    for (size_t i = 0; i < terms->keys.n_by; i++) {
        if (terms->keys.items[i].is_of_time && strlen(values[i]) > strlen(text))
            pj_format(text, sizeof text, "%s", values[i]);
    }
    if (strlen(text) == strlen("2026-03"))
        pj_append(text, sizeof text, "", "-01");
    if (!pj_time_parse(text, &at_s))
        return matching->last_time;
    return pj_terms_line_time(terms, pj_span_of_seconds(at_s, at_s).begin_ns);
}

/* Against another month, a party's first row is set beside its first row, its second beside its
 * second, and so on. Its last row takes all that are left over. */
static struct pj_line *take_next_line(const struct matching *matching, struct pj_party *party)
{
    struct pj_line *line = party->latest;

    if (!line)
        return pj_lines_find(&matching->statement->lines, party, matching->last_time);
    if (line->next)
        party->latest = line->next;
    return line;
}

/* Makes each party's `latest` its first line, and links the others to it in the order of time. */
static void link_lines(struct pj_lines *lines)
{
    for (size_t i = 0; i < lines->count; i++)
        lines->items[i]->party->latest = NULL;

    for (size_t i = lines->count; i > 0; i--) {
        struct pj_line *line = lines->items[i - 1];

        line->next = line->party->latest;
        line->party->latest = line;
    }
}

static int add_row(const struct matching *matching, enum pj_line_kind kind, const char **values,
                   const struct pj_figures *figures)
{
    struct pj_statement *statement = matching->statement;
    struct pj_line *line;

    struct pj_party *party = pj_lines_party(&statement->lines, kind, values);
    if (!party)
        return -ENOMEM;
    if (matching->is_wider && !pj_terms_shows(statement->terms, party->values))
        return 0;

    if (matching->overlaps)
        line = pj_lines_find(&statement->lines, party, read_time(matching, values));
    else
        line = take_next_line(matching, party);
    if (!line)
        return -ENOMEM;

    if (!line->previous)
        line->previous = calloc(1, sizeof *line->previous);
    if (!line->previous)
        return -ENOMEM;

    pj_figures_add(line->previous, figures);
    pj_figures_add(&statement->earlier.total, figures);
    return 0;
}

/* If the earlier statement was itself made with --against, it has rows of zeros for parties that
 * had gone by then. */
static bool is_empty(const struct pj_figures *figures)
{
    return pj_sum_value(figures->joules) == 0 && pj_sum_value(figures->cpu_seconds) == 0 &&
           pj_figure(figures, PJ_COST) == 0;
}

static int add_rows(const struct matching *matching, const char *list, struct pj_error *error)
{
    const struct pj_statement *statement = matching->statement;
    const char *values[PJ_MAX_BILL_KEYS];
    json_t *row;
    size_t i;

    json_array_foreach(json_object_get(matching->earlier, list), i, row) {
        json_t *keys = json_object_get(row, "keys");
        enum pj_line_kind kind = PJ_LINE_WORKLOADS;

        if (strcmp(pj_json_member(row, "line"), "idle") == 0)
            kind = PJ_LINE_IDLE;
        if (strcmp(pj_json_member(row, "line"), "other") == 0)
            kind = PJ_LINE_OTHER;

        if (!json_is_object(keys) || !json_is_number(json_object_get(row, "joules")))
            return refuse_format(error);
        if (!read_values(&statement->terms->keys, keys, values) && kind == PJ_LINE_WORKLOADS)
            return refuse_keys(keys, error);

        struct pj_figures figures = read_figures(statement, row, "");
        if (kind == PJ_LINE_WORKLOADS && json_object_get(row, "previous") && is_empty(&figures))
            continue;
        if (add_row(matching, kind, values, &figures) < 0)
            return PJ_NO_MEMORY(error);
    }
    return 0;
}

/* For an older file, which has no `unallocated_rows`, only the sums of idle and other. */
static int add_unallocated_sums(const struct matching *matching, struct pj_error *error)
{
    const json_t *sums = json_object_get(matching->earlier, "unallocated");
    struct pj_figures idle = read_figures(matching->statement, sums, "idle_");
    struct pj_figures other = read_figures(matching->statement, sums, "other_");
    const char *values[PJ_MAX_BILL_KEYS];

    read_values(&matching->statement->terms->keys, NULL, values);
    if (add_row(matching, PJ_LINE_IDLE, values, &idle) < 0)
        return PJ_NO_MEMORY(error);
    if (add_row(matching, PJ_LINE_OTHER, values, &other) < 0)
        return PJ_NO_MEMORY(error);
    return 0;
}

/* Neighbouring months overlap by some hours if they were billed in different time zones. So the
 * ranges count as overlapping only if they share more than half of the shorter one. */
static bool mostly_overlaps(const struct pj_earlier *earlier, const struct pj_coverage *now)
{
    int64_t common_s = MIN(earlier->to_s, now->to_s) - MAX(earlier->from_s, now->from_s);
    int64_t shorter_s = MIN(earlier->to_s - earlier->from_s, now->to_s - now->from_s);

    return 2 * common_s > shorter_s;
}

static int read_head(struct matching *matching, struct pj_error *error)
{
    struct pj_statement *statement = matching->statement;
    struct pj_earlier *earlier = &statement->earlier;
    const json_t *json = matching->earlier;
    const char *currency = pj_json_member(json, "currency"), *ours = statement->tariffs.currency;
    char key[64];

    if (!json_is_array(json_object_get(json, "rows")) ||
        !pj_time_parse(pj_json_member(json, "from"), &earlier->from_s) ||
        !pj_time_parse(pj_json_member(json, "to"), &earlier->to_s))
        return refuse_format(error);
    if (*currency && *ours && strcmp(currency, ours) != 0)
        return PJ_FAIL(error, -EINVAL,
                       "it is in %.10s, and this bill is in %s. Nothing is converted", currency,
                       ours);

    for (size_t i = 0; i < PJ_N_NAMED_FIGURES; i++) {
        pj_format(key, sizeof key, "metered_%s", pj_figure_names[i]);
        earlier->has_figure[i] = json_is_number(json_object_get(json, key));
    }
    earlier->is_given = true;
    matching->overlaps = mostly_overlaps(earlier, &statement->coverage);
    matching->last_time = statement->lines.items[statement->lines.count - 1]->time;
    return 0;
}

/* A whole statement can be narrowed here, if its rows have the keys of --only. */
static int check_only(struct matching *matching, struct pj_error *error)
{
    const struct pj_terms *terms = matching->statement->terms;
    const json_t *inputs = json_object_get(matching->earlier, "inputs");
    const json_t *theirs = json_object_get(json_object_get(inputs, "terms"), "only");

    PJ_AUTO(json_decref) json_t *ours = pj_only_as_json(terms);
    if (!ours)
        return PJ_NO_MEMORY(error);

    if (json_array_size(theirs) > 0 && !json_equal(theirs, ours))
        return PJ_FAIL(error, -EINVAL,
                       "it was made with another --only. Give the same, or a whole statement");

    matching->is_wider = pj_terms_are_narrowed(terms) && json_array_size(theirs) == 0;
    if (matching->is_wider && (terms->only.keys & ~pj_bill_keys_by(&terms->keys)))
        return PJ_FAIL(error, -EINVAL,
                       "its rows do not have the key of --only. Add that key to --by in both "
                       "statements, or give one that was made with the same --only");
    return 0;
}

/* The earlier statement does not say how its kWh were rounded, and rounding must not look like a
 * change. Its figures have 15 digits. */
static bool has_same_kwh(const struct pj_line *line)
{
    long double kwh = pj_figure(&line->figures, PJ_KWH);

    return line->previous && fabsl(pj_figure(line->previous, PJ_KWH) - kwh) <= 1e-13L * kwh;
}

static int round_changes(struct pj_statement *statement)
{
    enum pj_printed_column compared = pj_statement_compared(statement);
    int decimals = statement->decimals[compared];
    struct pj_lines *lines = &statement->lines;
    struct pj_order order = {{PJ_ORDER_KIND}, 1};

    pj_order_add_keys(&order, lines->divided_by);
    order.levels[order.count++] = PJ_ORDER_TIME;
    pj_lines_sort(lines, &order);
    if (pj_round_column(lines, &order, PJ_PRINTED_BEFORE, decimals) < 0)
        return -ENOMEM;

    statement->decimals[PJ_PRINTED_BEFORE] = decimals;
    statement->decimals[PJ_PRINTED_CHANGE] = decimals;
    for (size_t i = 0; i < lines->count; i++) {
        double *units = lines->items[i]->units;

        if (compared == PJ_PRINTED_KWH && has_same_kwh(lines->items[i]))
            units[PJ_PRINTED_BEFORE] = units[PJ_PRINTED_KWH];
        units[PJ_PRINTED_CHANGE] = units[compared] - units[PJ_PRINTED_BEFORE];
        statement->units[PJ_PRINTED_BEFORE] += units[PJ_PRINTED_BEFORE];
        statement->units[PJ_PRINTED_CHANGE] += units[PJ_PRINTED_CHANGE];
    }
    pj_statement_sort(statement);
    return 0;
}

static int match_rows(struct matching *matching, struct pj_error *error)
{
    link_lines(&matching->statement->lines);

    int err = add_rows(matching, "rows", error);
    if (err < 0)
        return err;
    if (json_object_get(matching->earlier, "unallocated_rows"))
        return add_rows(matching, "unallocated_rows", error);
    return add_unallocated_sums(matching, error);
}

/* Checks --min-coverage again, with 0% for each host that the earlier statement has and no ledger
 * does. The first check cannot know of those hosts. */
static int check_coverage(const struct pj_statement *statement, struct pj_error *error)
{
    const struct pj_coverage *coverage = &statement->coverage;
    size_t n_lost = statement->earlier.n_lost_hosts;
    double min_percent = statement->terms->min_coverage_percent;

    if (n_lost == 0)
        return 0;

    double percent = coverage->fleet_percent * (double)coverage->n_in_fleet /
                     (double)(coverage->n_in_fleet + n_lost);
    if (percent >= min_percent)
        return 0;
    return PJ_FAIL(error, -ENODATA,
                   "with its hosts that are missing, only %.2f%% of the range was metered, and "
                   "--min-coverage is %g. Find their ledgers, or accept less if they are retired",
                   pj_coverage_round_down(percent), min_percent);
}

static int set_against(struct pj_statement *statement, const char *text, struct pj_error *error)
{
    PJ_AUTO(json_decref) json_t *earlier = NULL;
    struct pj_warnings *changes = &statement->earlier.changes;

    int err = pj_json_parse(text, JSON_DECODE_INT_AS_REAL, MAX_TREE_BYTES, &earlier);
    if (err == -EINVAL)
        return refuse_format(error);
    if (err < 0)
        return PJ_NO_MEMORY(error);

    struct matching matching = {.statement = statement, .earlier = earlier};
    err = read_head(&matching, error);
    if (err == 0)
        err = check_only(&matching, error);
    if (err == 0)
        err = match_rows(&matching, error);
    if (err < 0)
        return err;

    if (round_changes(statement) < 0 || pj_find_changes(statement, earlier, matching.is_wider) < 0)
        return PJ_NO_MEMORY(error);

    pj_warnings_sort(changes);
    pj_warnings_add_all(&statement->warnings, changes);
    if (statement->warnings.is_incomplete)
        return PJ_NO_MEMORY(error);
    return check_coverage(statement, error);
}

int pj_set_against(struct pj_statement *statement, const char *path, struct pj_error *error)
{
    PJ_AUTO_FREE char *text = NULL;
    char sha256[PJ_SHA256_SIZE];
    struct pj_error why;

    int err = pj_source_load(path, &text, sha256, &why);
    if (err == 0)
        err = set_against(statement, pj_trim_file(text), &why);
    if (err < 0)
        return PJ_FAIL(error, err, "--against %.200s: %.650s", path, why.text);
    return 0;
}
