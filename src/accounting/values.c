/* SPDX-License-Identifier: MIT */
#include "accounting/values.h"

#include "accounting/pace.h"
#include "base/clock.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

#define ALL_SOCKETS SIZE_MAX

/* Names that other series of the same type have. */
#define RESERVED_EVENT_NAMES "io_read,io_write"

static const struct pj_subject self = {.scope = PJ_SCOPE_SELF, .name = "plugin"};

static void name_new_events(struct pj_event_names *names, const struct pj_events *events,
                            size_t max_length)
{
    for (; names->count < events->count; names->count++) {
        const char *label = events->items[names->count].label;
        char *name = names->items[names->count];

        pj_name_make(name, max_length, label);

        bool is_taken = pj_list_has(RESERVED_EVENT_NAMES, name);
        for (size_t i = 0; i < names->count; i++)
            is_taken |= strcmp(names->items[i], name) == 0;
        if (is_taken)
            pj_name_add_hash(name, max_length, pj_hash(PJ_HASH_START, label));
    }
}

/* A total's first value is sent as 0. So the idle total begins before the floor applies, while it
 * really is 0. Otherwise the published totals would not balance. It stays once it has begun. */
static bool lists_idle(const struct pj_values *values, const struct pj_book *book)
{
    return book->expects_floor || pj_has_floor(book->next_floor) ||
           pj_places_joules(values->places, book)[PJ_IDLE_PART].total_uj > 0;
}

/* Which domains workloads have series of, and which of those some book knows in this sweep. */
struct coverage {
    struct {
        bool is_listed, is_known;
    } active[PJ_N_BILLED], idle[PJ_N_BILLED];
};

static struct coverage find_coverage(const struct pj_values *values, size_t socket)
{
    bool shares_idle = values->allocation->options->share_idle;
    struct coverage coverage = {0};

    PJ_FOR_EACH_BOOK(book, values->allocation) {
        bool is_of_socket = book->rule == PJ_SOCKET_RULE && book->index == socket;

        if (book->rule == PJ_NO_RULE || (socket != ALL_SOCKETS && !is_of_socket))
            continue;
        coverage.active[book->domain].is_listed = true;
        coverage.active[book->domain].is_known |= book->is_divided;
        coverage.idle[book->domain].is_listed |= shares_idle && lists_idle(values, book);
        coverage.idle[book->domain].is_known |= book->is_divided && pj_has_floor(book->floor);
    }
    return coverage;
}

static struct pj_value *add_energy(const struct pj_report_cursor *at, enum pj_unit unit,
                                   enum pj_domain_id domain, enum pj_part part, uint64_t energy_uj)
{
    struct pj_value *value = pj_report_add(at, unit, "", 0);

    if (value) {
        value->domain = (uint8_t)domain;
        value->part = (uint8_t)part;
        value->energy_uj = energy_uj;
    }
    return value;
}

/* The caller finds the increase, since microjoules must be subtracted as integers to stay exact. */
static void note_increase(struct pj_value *total, double increase, bool *was_reported)
{
    total->increase = increase;
    total->is_first = !*was_reported;
    *was_reported = true;
}

static void add_joules(const struct pj_report_cursor *at, enum pj_domain_id domain,
                       enum pj_part part, struct pj_joules *joules, bool is_known)
{
    if (is_known && !joules->missed)
        add_energy(at, PJ_UNIT_ENERGY, domain, part, joules->sweep_uj);

    struct pj_value *total = add_energy(at, PJ_UNIT_ENERGY_TOTAL, domain, part, joules->total_uj);
    if (total) {
        note_increase(total, (double)(joules->total_uj - joules->reported_uj),
                      &joules->was_reported);
        joules->reported_uj = joules->total_uj;
    }
}

static void add_total(const struct pj_report_cursor *at, enum pj_unit unit, const char *metric,
                      struct pj_tally *tally)
{
    struct pj_value *total = pj_report_add(at, unit, metric, tally->total);

    if (total) {
        note_increase(total, tally->total - tally->reported, &tally->was_reported);
        tally->reported = tally->total;
    }
}

static void add_shares(const struct pj_report_cursor *at, struct pj_row *row,
                       const struct coverage *coverage, bool counted)
{
    for (enum pj_domain_id domain = 0; domain < PJ_N_BILLED; domain++) {
        if (coverage->active[domain].is_listed)
            add_joules(at, domain, PJ_MAIN_PART, &row->active[domain],
                       counted && coverage->active[domain].is_known);
        if (coverage->idle[domain].is_listed)
            add_joules(at, domain, PJ_IDLE_PART, &row->idle[domain],
                       counted && coverage->idle[domain].is_known);
    }
}

static void add_event(const struct pj_values *values, const struct pj_report_cursor *at,
                      const struct pj_event_info *event, const char *name, struct pj_tally *tally,
                      bool counted)
{
    const struct pj_options *options = values->allocation->options;

    if (counted && pj_count_known(&tally->sweep))
        pj_report_add(at, event->counts_bytes ? PJ_UNIT_BYTES : PJ_UNIT_EVENTS, name,
                      pj_count_estimate(&tally->sweep));
    if (options->report_totals || pj_options_listen(options))
        add_total(at, PJ_UNIT_EVENTS_TOTAL, name, tally);
}

/* The lowest share of its time for which a hardware event had a counter, or infinity. */
static double percent_counted(const struct pj_events *events, const struct pj_tally *tallies)
{
    double least = INFINITY;

    for (size_t i = 0; i < events->count; i++) {
        const struct pj_count *count = &tallies[i].sweep;

        if (events->items[i].is_hardware && count->enabled_ns > 0)
            least = fmin(least, (double)count->running_ns / (double)count->enabled_ns);
    }
    return 100 * least;
}

static void add_counts(const struct pj_values *values, const struct pj_report_cursor *at,
                       const struct pj_totals *totals, struct pj_row *row, bool counted)
{
    const struct pj_setup *setup = values->allocation->snapshot->setup;

    if (counted)
        pj_report_add(at, PJ_UNIT_CPU_SECONDS, "cpus", row->slots[PJ_TIME_SLOT].sweep.value);
    if (pj_options_listen(values->allocation->options))
        add_total(at, PJ_UNIT_CPU_SECONDS_TOTAL, "cpus", &row->slots[PJ_TIME_SLOT]);
    if (totals->n_slots == 1)
        return;

    for (size_t i = 0; i < setup->events.count; i++)
        add_event(values, at, &setup->events.items[i], values->events.items[i],
                  &row->slots[PJ_SLOT_OF(i)], counted);
    if (!counted)
        return;

    const struct pj_count *cycles = &row->slots[setup->cycles].sweep;
    const struct pj_count *instructions = &row->slots[setup->instructions].sweep;
    if (setup->cycles && setup->instructions && cycles->value > 0 && pj_count_known(instructions))
        pj_report_add(at, PJ_UNIT_IPC, "all",
                      pj_count_estimate(instructions) / pj_count_estimate(cycles));
    pj_report_add(at, PJ_UNIT_PERCENT, "counted",
                  percent_counted(&setup->events, &row->slots[PJ_SLOT_OF(0)]));
}

static void add_usage(const struct pj_report_cursor *at, const struct pj_usage *usage,
                      const struct pj_options *options)
{
    static const struct {
        enum pj_unit unit;
        const char *metric;
    } kinds[PJ_PERIODS] = {
        [PJ_READ_BYTES] = {PJ_UNIT_BYTES, "io_read"},
        [PJ_WRITE_BYTES] = {PJ_UNIT_BYTES, "io_write"},
        [PJ_READS] = {PJ_UNIT_EVENTS, "io_read"},
        [PJ_WRITES] = {PJ_UNIT_EVENTS, "io_write"},
        [PJ_CPU_SOME_US] = {PJ_UNIT_PERCENT, "pressure_cpu_some"},
        [PJ_CPU_FULL_US] = {PJ_UNIT_PERCENT, "pressure_cpu_full"},
        [PJ_MEMORY_SOME_US] = {PJ_UNIT_PERCENT, "pressure_memory_some"},
        [PJ_MEMORY_FULL_US] = {PJ_UNIT_PERCENT, "pressure_memory_full"},
        [PJ_IO_SOME_US] = {PJ_UNIT_PERCENT, "pressure_io_some"},
        [PJ_IO_FULL_US] = {PJ_UNIT_PERCENT, "pressure_io_full"},
    };
    const uint64_t *figures = usage->figures;
    double percent_per_us = 1e-4 / at->report->elapsed_s, periods = (double)figures[PJ_PERIODS];

    if (options->report_memory && pj_usage_has(usage, PJ_MEMORY_BYTES))
        pj_report_add(at, PJ_UNIT_MEMORY_BYTES, "used", (double)figures[PJ_MEMORY_BYTES]);

    for (enum pj_figure i = PJ_READ_BYTES; i < PJ_PERIODS; i++) {
        bool is_pressure = kinds[i].unit == PJ_UNIT_PERCENT;
        double scale = is_pressure ? percent_per_us : 1;

        /* Pressure is also read for ReportContention. */
        if (pj_usage_has(usage, i) && (!is_pressure || options->report_pressure))
            pj_report_add(at, kinds[i].unit, kinds[i].metric, (double)figures[i] * scale);
    }
    if (pj_usage_has(usage, PJ_PERIODS) && pj_usage_has(usage, PJ_THROTTLED_PERIODS))
        pj_report_add(at, PJ_UNIT_PERCENT, "throttled",
                      periods > 0 ? 100 * (double)figures[PJ_THROTTLED_PERIODS] / periods : 0);
}

static void add_pace(const struct pj_report_cursor *at, const struct pj_operands *operands,
                     const struct pj_topdown *topdown)
{
    struct pj_pace pace = pj_pace_of(operands, topdown);

    pj_report_add(at, PJ_UNIT_HERTZ, "effective", pace.hertz);
    pj_report_add(at, PJ_UNIT_RATIO, "cache_misses_per_kilo_instruction",
                  pace.misses_per_kilo_instruction);
    pj_report_add(at, PJ_UNIT_PERCENT, "branch_misses", 100 * pace.branch_misses);
    for (enum pj_topdown_part i = 0; i < PJ_N_TOPDOWN_PARTS; i++)
        pj_report_add(at, PJ_UNIT_PERCENT, pj_topdown_part_names[i], 100 * pace.topdown[i]);
}

/* A subject that has ended has a true 0 of both. */
static void add_waiting(const struct pj_report_cursor *at, const struct pj_account *account,
                        const struct pj_contention *contention)
{
    double percent_per_s = 100 / at->report->elapsed_s;

    if (account->present && !account->has_waiting)
        return;

    pj_report_add(at, PJ_UNIT_PERCENT_OF_CPU, "waiting", percent_per_s * account->waiting_s);
    if (contention->knows_causes)
        pj_report_add(at, PJ_UNIT_PERCENT_OF_CPU, "waiting_caused",
                      percent_per_s * account->waiting_caused_s);
}

static void add_breakdowns(struct pj_values *values, const struct pj_account *account)
{
    struct pj_report_cursor at = {&values->report, &account->subject, PJ_ON_SOCKET, 0};
    const struct pj_snapshot *snapshot = values->allocation->snapshot;
    struct pj_layout layout = values->members->layout;
    const struct pj_totals *totals = &account->totals;
    bool counted = !account->subject.is_incomplete;

    for (at.index = 0; at.index < layout.n_sockets; at.index++) {
        size_t index = pj_layout_socket_row(layout, at.index);
        struct coverage coverage = find_coverage(values, at.index);

        if (snapshot->sockets[at.index].n_cpus > 0 && index < totals->n_rows) {
            add_counts(values, &at, totals, pj_totals_row(totals, index), counted);
            add_shares(&at, pj_totals_row(totals, index), &coverage, counted);
        }
    }

    at.breakdown = PJ_ON_CPU;
    for (at.index = 0; at.index < layout.n_cpus; at.index++) {
        if (pj_layout_cpu_row(at.index) >= totals->n_rows)
            break;

        struct pj_row *row = pj_totals_row(totals, pj_layout_cpu_row(at.index));
        if (pj_cpuset_has(&snapshot->counted_cpus, (int)at.index) ||
            row->slots[PJ_TIME_SLOT].sweep.value > 0)
            add_counts(values, &at, totals, row, counted);
    }
}

static void add_accounts(struct pj_values *values)
{
    struct coverage coverage = find_coverage(values, ALL_SOCKETS);
    struct pj_report_cursor at = {.report = &values->report};
    const struct pj_options *options = values->allocation->options;
    struct pj_account *account;

    TAILQ_FOREACH(account, &values->members->accounts->live, link) {
        struct pj_row *row = pj_totals_row(&account->totals, 0);
        enum pj_scope scope = account->subject.scope;
        bool counted = !account->subject.is_incomplete;

        if (scope == PJ_SCOPE_WORKLOAD && !pj_options_report_workloads(options))
            continue;
        at.subject = &account->subject;
        add_counts(values, &at, &account->totals, row, counted);
        add_shares(&at, row, &coverage, counted);
        if (account->usage.known)
            add_usage(&at, &account->usage, options);
        if (account->has_operands && counted)
            add_pace(&at, &account->operands, values->allocation->snapshot->setup->topdown);
        if (values->contention->count > 0 && counted)
            add_waiting(&at, account, values->contention);
        if (account->totals.n_rows > 1)
            add_breakdowns(values, account);
    }
}

static void add_processes(struct pj_values *values)
{
    for (size_t i = 0; i < values->processes->count; i++) {
        const struct pj_process_totals *process = &values->processes->items[i];
        struct pj_report_cursor at = {.report = &values->report, .subject = &process->subject};

        if (process->reports_left > 0)
            add_counts(values, &at, &process->totals, pj_totals_row(&process->totals, 0), true);
    }
}

/* An uncore event takes the place of the cgroups' sum of an event with the same name. */
static void add_socket_events(const struct pj_values *values, const struct pj_report_cursor *at,
                              struct pj_place_totals *socket, bool is_online)
{
    const struct pj_snapshot *snapshot = values->allocation->snapshot;
    const struct pj_events *core = &snapshot->setup->events, *uncore = &snapshot->uncore_events;

    for (size_t i = 0; i < core->count; i++) {
        bool is_replaced = false;

        for (size_t u = 0; u < uncore->count; u++)
            is_replaced |= strcmp(values->uncore_events.items[u], values->events.items[i]) == 0;
        if (!is_replaced)
            add_event(values, at, &core->items[i], values->events.items[i],
                      &socket->slots[PJ_SLOT_OF(i)], is_online);
    }
    for (size_t i = 0; i < uncore->count; i++) {
        if (socket->uncore[i].sweep.enabled_ns > 0)
            add_event(values, at, &uncore->items[i], values->uncore_events.items[i],
                      &socket->uncore[i], true);
    }
    pj_report_add(at, PJ_UNIT_PERCENT, "counted",
                  fmin(percent_counted(core, &socket->slots[PJ_SLOT_OF(0)]),
                       percent_counted(uncore, socket->uncore)));
}

static bool is_at(const struct pj_book *book, enum pj_place place, size_t index)
{
    return pj_domains[book->domain].place == place && book->index == index;
}

static void add_balance(const struct pj_values *values, const struct pj_report_cursor *at,
                        const struct pj_book *book)
{
    struct pj_joules *parts = pj_places_joules(values->places, book);

    if (lists_idle(values, book))
        add_joules(at, book->domain, PJ_IDLE_PART, &parts[PJ_IDLE_PART], true);
    add_joules(at, book->domain, PJ_CGROUPS_PART, &parts[PJ_CGROUPS_PART], true);
    add_joules(at, book->domain, PJ_OTHER_PART, &parts[PJ_OTHER_PART], true);
}

static void add_place(struct pj_values *values, enum pj_place place, size_t index)
{
    const struct pj_allocation *allocation = values->allocation;
    const struct pj_snapshot *snapshot = allocation->snapshot;
    struct pj_place_totals *totals = &values->places->of[place].items[index];
    struct pj_report_cursor at = {.report = &values->report, .subject = &totals->subject};

    PJ_FOR_EACH_BOOK(book, allocation) {
        if (is_at(book, place, index))
            add_joules(&at, book->domain, PJ_MAIN_PART, &totals->joules[book->domain][PJ_MAIN_PART],
                       true);
    }
    if (place == PJ_PLACE_SOCKET)
        add_socket_events(values, &at, totals, snapshot->sockets[index].n_cpus > 0);
    if (place == PJ_PLACE_DEVICE && index < snapshot->n_devices &&
        allocation->options->accelerators) {
        pj_report_add(&at, PJ_UNIT_PERCENT, "busy", snapshot->devices[index].busy_percent);
        pj_report_add(&at, PJ_UNIT_MEMORY_BYTES, "used", snapshot->devices[index].memory_bytes);
    }

    at.subject = &totals->balance;
    totals->balance.assumes_floor = false;
    PJ_FOR_EACH_BOOK(book, allocation) {
        if (!is_at(book, place, index) || book->rule == PJ_NO_RULE)
            continue;
        totals->balance.assumes_floor |= book->floor.origin == PJ_FLOOR_ASSUMED;
        add_balance(values, &at, book);
    }
}

static void add_domain_percent(const struct pj_report_cursor *at, const char *metric,
                               enum pj_domain_id domain, double share)
{
    struct pj_value *value = pj_report_add(at, PJ_UNIT_PERCENT, metric, 100 * share);

    if (value)
        value->domain = (uint8_t)domain;
}

/* Of all sockets, the worst. fmin() and fmax() pass over NaN. */
static void add_model(const struct pj_allocation *allocation, const struct pj_report_cursor *at,
                      enum pj_domain_id domain)
{
    double worst_error = NAN, least_weight = NAN;

    PJ_FOR_EACH_BOOK(book, allocation) {
        bool is_priced = pj_domains[domain].place == PJ_PLACE_SOCKET ||
                         (book->rule == PJ_REST_RULE && !book->is_by_k);

        if (book->domain == domain && is_priced) {
            worst_error = fmax(worst_error, book->model_error);
            least_weight = fmin(least_weight, fmax(book->model_weight, 0));
        }
    }
    add_domain_percent(at, "model_error", domain, worst_error);
    add_domain_percent(at, "model_weight", domain, least_weight);
}

static void add_self(struct pj_values *values)
{
    const struct pj_allocation *allocation = values->allocation;
    const struct pj_health *health = &allocation->snapshot->health;
    const struct pj_book *rest = pj_allocation_find(allocation, PJ_REST);
    struct pj_report_cursor at = {.report = &values->report, .subject = &self};

    for (enum pj_domain_id domain = 0; domain < PJ_N_BILLED; domain++)
        add_model(allocation, &at, domain);
    if (rest && rest->is_by_k && rest->means.seconds > 0)
        pj_report_add(&at, PJ_UNIT_PERCENT, "rest_k", 100 * rest->k);
    pj_report_add(&at, PJ_UNIT_FILES, "open", (double)health->n_files);
    pj_report_add(&at, PJ_UNIT_COUNT, "cgroups", (double)health->n_counted);
    pj_report_add(&at, PJ_UNIT_COUNT, "cgroups_skipped", (double)health->n_skipped);
    if (allocation->options->groupings.count > 0)
        pj_report_add(&at, PJ_UNIT_COUNT, "cgroups_awaiting_labels",
                      (double)pj_members_count_waiting(values->members));
    pj_report_add(&at, PJ_UNIT_COUNT, "samples_dropped",
                  (double)(health->samples_dropped + at.report->n_lost));
    pj_report_add(&at, PJ_UNIT_COUNT, "engine_bpf", health->uses_bpf);
}

static void begin_report(struct pj_values *values)
{
    const struct pj_options *options = values->allocation->options;
    const struct pj_snapshot *snapshot = values->allocation->snapshot;
    const struct pj_setup *setup = snapshot->setup;
    struct pj_report *report = &values->report;

    report->count = 0;
    report->end_ns = snapshot->end_ns;
    report->elapsed_s = pj_seconds(pj_snapshot_elapsed_ns(snapshot));

    name_new_events(&values->events, &setup->events, (size_t)options->max_name_length);
    name_new_events(&values->uncore_events, &snapshot->uncore_events,
                    (size_t)options->max_name_length);
    for (size_t i = 0; i < setup->events.count; i++)
        report->events[PJ_SLOT_OF(i)] = values->events.items[i];
    report->cycles = report->events[setup->cycles];
    report->instructions = report->events[setup->instructions];
    report->misses = report->events[setup->misses];

    for (size_t i = 0; i < options->groupings.count; i++) {
        const struct pj_account *overflow = values->members->grouper.of[i].overflow;

        report->overflows[i] = overflow && overflow->present;
    }
}

void pj_values_list(struct pj_values *values)
{
    static const enum pj_place order[] = {PJ_PLACE_SOCKET, PJ_PLACE_DEVICE, PJ_PLACE_HOST};
    const struct pj_allocation *allocation = values->allocation;
    struct pj_report *report = &values->report;

    begin_report(values);

    /* Without memory, workloads' values are left out first, so that the books still add up. A
     * socket has up to two values for each event and uncore event, and a book up to ten. */
    report->n_reserved = (allocation->n_sockets + 1) * 4 * PJ_MAX_SLOTS + 10 * allocation->n_books;
    if (PJ_RESERVE(report->values, report->capacity, report->n_reserved) < 0)
        return;
    add_accounts(values);
    add_processes(values);

    report->n_reserved = 0;
    for (size_t i = 0; i < PJ_LENGTH(order); i++) {
        for (size_t index = 0; index < values->places->of[order[i]].count; index++)
            add_place(values, order[i], index);
    }
    add_self(values);
}

void pj_values_add_own(struct pj_values *values, enum pj_unit unit, const char *metric,
                       double number)
{
    struct pj_report_cursor at = {.report = &values->report, .subject = &self};

    pj_report_add(&at, unit, metric, number);
}
