/* SPDX-License-Identifier: MIT */
#include "bill/reader.h"

#include "base/json.h"
#include "config/grouping.h"
#include "ledger/schema.h"
#include "schema/keys.h"

#include <argz.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#define SECOND INT64_C(1000000000)
#define LAST_SECOND (INT64_MAX / SECOND)
#define MAX_FIGURE (INT64_C(1) << 60)
#define CACHED_PARTIES 65536

struct reader {
    const struct pj_ledger_copy *copy;
    struct pj_periods_done *done;
    size_t n_done_before; /* by other copies */
    struct pj_statement *statement;
    struct pj_strings *groups;
    struct pj_sql *sql;
    bool is_damaged;
    struct pj_billed_period period;
    struct {
        int64_t id;
        struct pj_party *party;
    } cache[CACHED_PARTIES];
};

static int refuse(const char *path, int err, const struct pj_error *why, struct pj_error *error)
{
    const char *remedy = "";

    if (err == -EILSEQ)
        remedy = ". It is damaged, or no ledger: name a sound copy";
    else if (err == -EIO)
        remedy = ". Run this as root, or on a copy made by the export script";
    return PJ_FAIL(error, err, "cannot bill %.300s: %.400s%s", path, why->text, remedy);
}

/* All is read in one transaction, so the daemon's later writes do not show. */
static int open_ledger(const char *path, struct pj_sql **out, struct pj_error *error)
{
    PJ_AUTO_FREE char *absolute = realpath(path, NULL);
    struct stat status;

    if (!absolute || stat(absolute, &status) < 0)
        return PJ_FAIL(error, -ENOENT, "%s", pj_strerror(-errno));
    if (!S_ISREG(status.st_mode))
        return PJ_FAIL(error, -EISDIR,
                       "it is not a regular file. Name the ledgers, as in DIR/*.db");

    *out = pj_sql_open(absolute, false);
    if (!*out)
        return PJ_NO_MEMORY(error);
    pj_sql_script(*out, "BEGIN");
    return pj_ledger_check_version(*out, error);
}

int pj_ledger_copy_identify(struct pj_ledger_copy *copy, struct pj_error *error)
{
    PJ_AUTO(pj_sql_close) struct pj_sql *sql = NULL;
    struct pj_error why;

    int err = open_ledger(copy->path, &sql, &why);
    if (err < 0)
        return refuse(copy->path, err, &why, error);

    struct pj_rows *rows = pj_sql_query(sql,
                                        "SELECT id, host, revision, (SELECT begin_ns FROM metered "
                                        "ORDER BY rowid DESC), inside_host FROM ledger",
                                        NULL);
    if (!pj_rows_next(rows))
        return refuse(copy->path, pj_sql_error(sql, &why) ?: PJ_FAIL(&why, -EILSEQ, "it has no id"),
                      &why, error);

    pj_format(copy->id, sizeof copy->id, "%s", pj_rows_text(rows, 0));
    pj_format(copy->host, sizeof copy->host, "%s", pj_rows_text(rows, 1));
    copy->revision = pj_rows_integer(rows, 2);
    copy->last_start_ns = pj_rows_integer(rows, 3);
    pj_format(copy->inside_host, sizeof copy->inside_host, "%s", pj_rows_text(rows, 4));
    return 0;
}

bool pj_ledger_copy_continues(const struct pj_ledger_copy *copy, const struct pj_ledger_copy *older)
{
    PJ_AUTO(pj_sql_close) struct pj_sql *sql = NULL;
    struct pj_error why;

    return open_ledger(copy->path, &sql, &why) == 0 &&
           PJ_RUN(sql, "SELECT 1 FROM metered WHERE begin_ns = ?",
                  PJ_INTEGER(older->last_start_ns));
}

static uint64_t get_figure(struct reader *reader, struct pj_rows *rows, int column)
{
    int64_t figure = pj_rows_integer(rows, column);

    reader->is_damaged |= figure < 0 || figure > MAX_FIGURE;
    return reader->is_damaged ? 0 : (uint64_t)figure;
}

/* A group comes before a built-in key of the same name. */
static const char *value_of(const struct reader *reader, struct pj_rows *rows, json_t *groups,
                            const char *key)
{
    const char *name;
    json_t *value;

    if (pj_list_has("host,day,hour", key))
        return strcmp(key, "host") == 0 ? reader->copy->host : "";
    json_object_foreach(groups, name, value) {
        if (pj_grouping_is_called(name, key) && json_is_string(value))
            return json_string_value(value);
    }

    const char *text =
        pj_key_parse(key) < PJ_N_BUILT_IN_KEYS ? pj_rows_text(rows, (int)pj_key_parse(key)) : "";
    return *text ? text : PJ_UNASSIGNED;
}

static struct pj_party *read_party(struct reader *reader, int64_t id)
{
    const struct pj_strings *keys = &reader->statement->terms->keys;
    PJ_AUTO_FREE char *values = NULL;
    size_t size = 0;
    const char *name;
    json_t *value;

    struct pj_rows *rows =
        PJ_QUERY(reader->sql, "SELECT " PJ_KEY_COLUMNS ", group_values FROM workloads WHERE id = ?",
                 PJ_INTEGER(id));
    PJ_AUTO(json_decref)
    json_t *groups =
        pj_rows_next(rows) ? json_loads(pj_rows_text(rows, PJ_N_BUILT_IN_KEYS), 0, NULL) : NULL;
    reader->is_damaged |= !groups;

    int err = groups ? 0 : -EILSEQ;
    json_object_foreach(groups, name, value)
        err = err
                  ?: pj_strings_has(reader->groups, name) ? 0
                                                          : pj_strings_add(reader->groups, name);
    for (size_t i = 0; err == 0 && i < keys->count; i++)
        err = argz_add(&values, &size, value_of(reader, rows, groups, keys->items[i]));
    return err == 0 ? pj_statement_party(reader->statement, values, size) : NULL;
}

static struct pj_party *find_party(struct reader *reader, int64_t id)
{
    __auto_type cached = &reader->cache[(uint64_t)id % CACHED_PARTIES];

    if (!cached->party || cached->id != id) {
        cached->id = id;
        cached->party = read_party(reader, id);
    }
    return cached->party;
}

/* Returns what the period's books have left for workloads. */
static uint64_t read_books(struct reader *reader, struct pj_billed_period *period)
{
    struct pj_rows *rows =
        PJ_QUERY(reader->sql,
                 "SELECT domain = 'estimated', measured_uj, idle_uj, other_uj, "
                 "floorless_uj, domain = 'accelerator' FROM books WHERE period = ?",
                 PJ_INTEGER(period->start_s));
    uint64_t left_uj = 0;

    period->idle_uj[0] = period->idle_uj[1] = period->other_uj[0] = period->other_uj[1] =
        period->floorless_uj = period->device_idle_uj = 0;
    while (pj_rows_next(rows)) {
        bool is_estimate = pj_rows_integer(rows, 0);
        uint64_t idle_uj = get_figure(reader, rows, 2), other_uj = get_figure(reader, rows, 3);

        left_uj += get_figure(reader, rows, 1) - idle_uj - other_uj;
        period->idle_uj[is_estimate] += idle_uj;
        period->device_idle_uj += pj_rows_integer(rows, 5) ? idle_uj : 0;
        period->other_uj[is_estimate] += other_uj;
        period->floorless_uj += get_figure(reader, rows, 4);
    }
    return left_uj;
}

static int read_period(struct reader *reader, struct pj_billed_period *period,
                       struct pj_error *error)
{
    uint64_t left_uj = read_books(reader, period);
    struct pj_rows *rows = PJ_QUERY(
        reader->sql,
        "SELECT workload_id, cpu_us, requested_us, package_uj + "
        "dram_uj + rest_uj + accelerator_uj, estimated_uj, held_uj FROM usage WHERE period = ?",
        PJ_INTEGER(period->start_s));
    char time[PJ_TIME_SIZE];

    for (period->n_usage = 0; !reader->is_damaged && pj_rows_next(rows); period->n_usage++) {
        struct pj_billed_usage usage = {find_party(reader, pj_rows_integer(rows, 0)),
                                        get_figure(reader, rows, 1),
                                        get_figure(reader, rows, 2),
                                        {get_figure(reader, rows, 3), get_figure(reader, rows, 4)},
                                        get_figure(reader, rows, 5)};

        if ((!usage.party && !reader->is_damaged) ||
            (period->n_usage == period->capacity &&
             PJ_RESERVE(period->usage, period->capacity, period->n_usage + 1) < 0))
            return PJ_NO_MEMORY(error);
        period->usage[period->n_usage] = usage;
        left_uj -= usage.energy_uj[0] + usage.energy_uj[1];
    }
    if (pj_sql_error(reader->sql, error) == 0 && (reader->is_damaged || left_uj != 0))
        return PJ_FAIL(error, -EILSEQ, "its books do not balance in the period from %s",
                       pj_time_format(period->start_s, false, time));
    return pj_sql_error(reader->sql, error);
}

/* A period belongs to the range in which it begins, so that two ranges that meet share none. */
static void warn_of_cut(struct reader *reader, int64_t bound_s)
{
    char bound[PJ_TIME_SIZE], start[PJ_TIME_SIZE];

    struct pj_rows *rows = PJ_QUERY(
        reader->sql,
        "SELECT period FROM periods WHERE period < ?1 AND period > ?1 - 3600 AND last_second > ?1",
        PJ_INTEGER(bound_s));
    if (pj_rows_next(rows))
        pj_statement_warn(
            reader->statement,
            "the range cuts a period at %s. All of that period counts where it begins, at %s",
            pj_time_format(bound_s, false, bound),
            pj_time_format(pj_rows_integer(rows, 0), false, start));
}

static int read_spans(struct reader *reader, int64_t from_s, int64_t to_s,
                      struct pj_coverage *coverage)
{
    struct pj_covered span = {reader->copy->host, reader->copy->id, 0, 0};
    struct pj_rows *rows = PJ_QUERY(reader->sql,
                                    "SELECT max(begin_ns, ?1), min(end_ns, ?2) FROM metered WHERE "
                                    "end_ns > ?1 AND begin_ns < ?2",
                                    PJ_INTEGER(from_s * SECOND), PJ_INTEGER(to_s * SECOND));

    int err = pj_coverage_add(coverage, span);
    while (err == 0 && pj_rows_next(rows)) {
        span.begin_ns = pj_rows_integer(rows, 0);
        span.end_ns = MAX(pj_rows_integer(rows, 1), span.begin_ns);
        err = pj_coverage_add(coverage, span);
    }
    return err;
}

static int compare_periods(const void *a, const void *b)
{
    const struct pj_period_done *x = a, *y = b;

    return PJ_COMPARE(x->period, y->period);
}

/* Returns 1 if the period is this copy's to bill, 0 if a newer copy had it, or -ENOMEM. */
static int claim_period(struct reader *reader, struct pj_period_done period)
{
    struct pj_periods_done *done = reader->done;
    char time[PJ_TIME_SIZE];

    const struct pj_period_done *billed =
        reader->n_done_before > 0
            ? bsearch(&period, done->items, reader->n_done_before, sizeof period, compare_periods)
            : NULL;
    if (billed && billed->metered_ns < period.metered_ns)
        pj_statement_warn(reader->statement,
                          "%.200s has more of the period from %s than the newer copy that is "
                          "billed for it, so one of the two was restored from a backup",
                          reader->copy->path, pj_time_format(period.period, false, time));
    if (billed)
        return 0;
    if (PJ_RESERVE(done->items, done->capacity, done->count + 1) < 0)
        return -ENOMEM;
    done->items[done->count++] = period;
    return 1;
}

/* A virtual machine's joules are in its host's ledger already. The two may have one name. */
static bool is_billed_by_host(const struct reader *reader, const char *host)
{
    const struct pj_ledger_copy *guest = reader->copy;

    for (size_t i = 0; i < guest->n_fleet; i++) {
        if (strcasecmp(guest->fleet[i].host, host) == 0 &&
            strcasecmp(guest->fleet[i].inside_host, host) != 0) {
            pj_statement_warn(
                reader->statement,
                "%.200s is left out while it was a virtual machine on %.200s, whose ledger "
                "has those joules. To divide them further, bill it by itself",
                guest->host, host);
            return true;
        }
    }
    pj_statement_warn(reader->statement,
                      "some of these joules are those of virtual machines on %.200s. Never add "
                      "this bill to one that has that host",
                      host);
    return false;
}

static int read_ledger(struct reader *reader, struct pj_coverage *coverage, struct pj_error *error)
{
    const struct pj_terms *terms = reader->statement->terms;
    int64_t from_s = MAX(terms->from_s, 0), to_s = MAX(MIN(terms->to_s, LAST_SECOND), 0);
    struct pj_billed_period *period = &reader->period;
    size_t n_periods = 0, n_left_out = 0;
    int err = 0;

    warn_of_cut(reader, from_s);
    warn_of_cut(reader, to_s);

    struct pj_rows *rows =
        PJ_QUERY(reader->sql,
                 "SELECT period, seconds, first_second, last_second, metered_ns, "
                 "inside_host FROM periods WHERE period >= ? AND period < ? ORDER BY period",
                 PJ_INTEGER(from_s), PJ_INTEGER(to_s));
    while (err == 0 && pj_rows_next(rows)) {
        period->start_s = pj_rows_integer(rows, 0);

        int is_ours = claim_period(
            reader, (struct pj_period_done){period->start_s, pj_rows_integer(rows, 4)});
        if (is_ours < 0)
            return PJ_NO_MEMORY(error);

        bool is_left_out =
            *pj_rows_text(rows, 5) && is_billed_by_host(reader, pj_rows_text(rows, 5));
        n_periods++;
        n_left_out += is_left_out;
        if (!is_ours || is_left_out)
            continue;

        period->end_s = period->start_s + (int64_t)MAX(MIN(get_figure(reader, rows, 1), 3600), 1);
        period->first_s = MAX(MIN(pj_rows_integer(rows, 2), period->end_s - 1), period->start_s);
        period->last_s = MAX(MIN(pj_rows_integer(rows, 3), period->end_s), period->first_s + 1);
        err = read_period(reader, period, error)
                  ?: pj_statement_add(reader->statement, period, error);
    }
    if ((n_left_out == 0 || n_left_out < n_periods) &&
        read_spans(reader, from_s, to_s, coverage) < 0)
        return PJ_NO_MEMORY(error);
    return err ?: pj_sql_error(reader->sql, error);
}

int pj_ledger_copy_read(const struct pj_ledger_copy *copy, struct pj_periods_done *done,
                        struct pj_statement *statement, struct pj_coverage *coverage,
                        struct pj_strings *groups, struct pj_error *error)
{
    PJ_AUTO_FREE struct reader *reader = calloc(1, sizeof *reader);
    struct pj_error why;

    if (!reader)
        return PJ_NO_MEMORY(error);
    if (done->count > 0)
        qsort(done->items, done->count, sizeof *done->items, compare_periods);
    reader->copy = copy;
    reader->done = done;
    reader->n_done_before = done->count;
    reader->statement = statement;
    reader->groups = groups;

    int err = open_ledger(copy->path, &reader->sql, &why) ?: read_ledger(reader, coverage, &why);
    pj_sql_close(reader->sql);
    free(reader->period.usage);
    if (err == -ERANGE)
        *error = why;
    return err < 0 && err != -ERANGE ? refuse(copy->path, err, &why, error) : err;
}
