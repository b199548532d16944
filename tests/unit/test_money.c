/* SPDX-License-Identifier: MIT */
/* From sweeps to money, in cases whose answers are worked out by hand. */
#include "node.h"

#include "bill/formats.h"
#include "ledger/export.h"

#include <math.h>
#include <string.h>

#define HOUR_S INT64_C(3600)
#define DAY_S (24 * HOUR_S)
#define EXACT 1e-12

static struct node node, twin;
static struct bill bill;

static void set_rate(enum pj_rate_kind kind, const char *text)
{
    bill.terms.settings.texts[pj_rate_setting(kind, PJ_RATE)] = text;
}

static void make_bill(const char *name)
{
    if (bill_make(&bill, (const char *const[]){name, NULL}) < 0)
        fail_msg("%s", bill.error.text);
}

static uint64_t joules_of(const char *value)
{
    uint64_t energy_uj = microjoules(bill_figures(&bill, value));

    assert_int_equal(energy_uj % JOULE, 0);
    return energy_uj / JOULE;
}

static int set_up(void **state)
{
    bill_init(&bill, "team");
    return make_directory(state);
}

static int tear_down(void **state)
{
    bill_clear(&bill);
    return remove_directory(state);
}

static void begin_with(void **state, const char *option)
{
    node_init(&node, *state, "node1");
    node_start(&node, option);
}

/* 10 W for 100 hours are 1 kWh, and 7 W are 0.7. */
static void a_kwh_costs_its_price_times_the_pue(void **state)
{
    begin_with(state, NULL);
    node_run(&node, "web", 100 * HOUR_S);
    node_stop(&node);

    bill.terms.settings.texts[PJ_PUE] = "1.5";
    set_rate(PJ_PRICE, "0.25");
    set_rate(PJ_CARBON, "400");
    make_bill(node.path);

    assert_int_equal(joules_of("web"), 3600000);
    assert_near(figure_of(bill_figures(&bill, "web"), PJ_COST), 0.375, EXACT);
    assert_near(figure_of(bill_figures(&bill, "web"), PJ_CO2_KG), 0.6, EXACT);
    assert_near(figure_of(bill.statement.total, PJ_COST), 0.6375, EXACT);
    assert_near((double)pj_statement_mean(&bill.statement, PJ_PRICE), 0.25, EXACT);
    assert_near((double)pj_statement_mean(&bill.statement, PJ_CARBON), 400, EXACT);
}

static void each_hour_has_its_own_price(void **state)
{
    static char path[PATH_MAX];

    begin_with(state, NULL);
    node_run(&node, "web", HOUR_S);
    node_run(&node, "data", HOUR_S);
    node_stop(&node);

    put_file(*state, "rates.csv",
             "time,EUR/MWh\n2026-03-01T00:00Z,100\n2026-03-01T00:30Z,200\n"
             "2026-03-01T01:00Z,-40\n2026-03-01T01:30Z,-60\n");
    pj_format(path, sizeof path, "%s/rates.csv", (char *)*state);
    set_rate(PJ_PRICE, path);
    make_bill(node.path);
    assert_near(figure_of(bill_figures(&bill, "web"), PJ_COST), 0.01 * 0.15, EXACT);
    assert_near(figure_of(bill_figures(&bill, "data"), PJ_COST), 0.01 * -0.05, EXACT);
}

/* The weights are the larger of request and use: 900, 900 and 1800 CPU seconds. */
static void a_tiny_request_does_not_dodge_the_floor(void **state)
{
    begin_with(state, NULL);
    node_begin(&node, HOUR_S);
    node_work(&node, 1, "tiny", 900)->labels->request_millicpus = 1;
    node_work(&node, 2, "none", 900);
    node_work(&node, 3, "large", 0)->labels->request_millicpus = 500;
    node_end(&node);
    node_write(&node);
    node_stop(&node);

    bill.terms.idle = PJ_IDLE_BY_REQUESTS;
    make_bill(node.path);
    assert_int_equal(joules_of("tiny"), 900 * CPU_W + 900 * IDLE_W);
    assert_int_equal(joules_of("none"), 900 * CPU_W + 900 * IDLE_W);
    assert_int_equal(joules_of("large"), 1800 * IDLE_W);
    assert_int_equal(microjoules(bill.statement.idle), 0);
}

/* The daemon starts at 00:20, so the range has 10 of its first 40 minutes. */
static void a_cut_entry_is_divided_by_the_time_that_it_covers(void **state)
{
    begin_with(state, NULL);
    node.now_s += 1200;
    node_run(&node, "web", 2400);
    node_stop(&node);

    bill.terms.to_s = MARCH_S + 1800;
    make_bill(node.path);
    assert_int_equal(joules_of("web"), 600 * CPU_W);
    assert_int_equal(bill_figures(&bill, "web").cpu_seconds.millionths, 600 * PJ_MILLION);
}

/* Seven teams cost 10.0151 each, so rounding each by itself would be three cents too much. */
static void the_table_adds_up_to_the_cent(void **state)
{
    static const char *const teams[] = {"a", "b", "c", "d", "e", "f", "g"};
    PJ_AUTO_FREE char *text = NULL;
    long cents = 0, total_cents = 0;
    size_t size;

    begin_with(state, NULL);
    for (size_t i = 0; i < PJ_LENGTH(teams); i++)
        node_run(&node, teams[i], HOUR_S);
    node_stop(&node);
    set_rate(PJ_PRICE, "1001.51");
    make_bill(node.path);

    FILE *stream = open_memstream(&text, &size);
    pj_statement_print_table(&bill.statement, stream);
    fclose(stream);
    for (char *rest = strstr(text, "COST\n") + strlen("COST\n"); *rest != '\n';) {
        char *line = strsep(&rest, "\n");

        cents += total_cents;
        total_cents = lround(strtod(strrchr(line, ' '), NULL) * 100);
    }
    assert_int_equal(total_cents, 11918);
    assert_int_equal(cents, total_cents);
}

static void no_clock_prunes_history(void **state)
{
    node_init(&node, *state, "node1");
    node.days = 3;
    node_start(&node, NULL);
    for (int hour = 0; hour < 40 + 25 + 5; hour++) {
        if (hour == 40 || hour == 65)
            node.now_s += hour == 40 ? 730 * DAY_S : -730 * DAY_S;
        node_run(&node, hour < 40 ? "before" : "after", HOUR_S);
    }
    node_stop(&node);

    bill.terms.to_s = MARCH_S + 31 * DAY_S;
    make_bill(node.path);
    assert_int_equal(joules_of("before"), 40 * HOUR_S * CPU_W);
    assert_int_equal(joules_of("after"), 5 * HOUR_S * CPU_W);
    assert_true(bill_warns(&bill, "jumped from 2028-03-02T17:00:00+00:00 to 2026-03-03T17:00"));
}

static void history_is_pruned_once_there_is_enough_that_is_newer(void **state)
{
    node_init(&node, *state, "node1");
    node.days = 2;
    node_start(&node, NULL);
    for (int hour = 0; hour < 100; hour++)
        node_run(&node, hour < 40 ? "old" : "new", HOUR_S);
    node_stop(&node);

    make_bill(node.path);
    assert_int_equal(joules_of("new"), 48 * HOUR_S * CPU_W);
    assert_int_equal(query_number(node.path, "SELECT count(*) FROM workloads"), 1);
    assert_int_equal(query_number(node.path, "SELECT count(*) FROM metered"), 48);
    assert_int_equal(query_number(node.path, "SELECT pruned_ns / 1000000000 FROM ledger"),
                     MARCH_S + 52 * HOUR_S);
}

/* Its label comes only after the clock is set, and the joules from 1970 must follow that too. */
static void what_was_metered_in_1970_is_billed_when_it_happened(void **state)
{
    begin_with(state, NULL);
    node_run(&node, "before", 2 * DAY_S);
    node_stop(&node);

    node.now_s = 0;
    node_start(&node, NULL);
    node_run(&node, NULL, 100);
    node.now_s = MARCH_S + 2 * DAY_S + 100;
    node_run(&node, NULL, 10);
    node_run(&node, "booted", 10);
    node_stop(&node);

    bill.terms.from_s = MARCH_S;
    make_bill(node.path);
    assert_int_equal(joules_of("booted"), 120 * CPU_W);
    assert_near(bill.statement.coverage.percent, 100, EXACT);
    assert_int_equal(bill.statement.warnings.texts.count, 0);
    assert_int_equal(query_number(node.path, "SELECT min(period) FROM energy"), MARCH_S);
}

/* The twin lives the original's first sweeps in a ledger that is then thrown away, and so has its
 * memory. It takes over the original's file and what the daemon knows of that. */
static void clone_with_memory(const char *directory, int n_sweeps)
{
    node_init(&twin, directory, "twin");
    node_start(&twin, NULL);
    for (int i = 0; i < n_sweeps; i++) {
        node_run(&node, "common", 10);
        node_run(&twin, "common", 10);
    }
    pj_ledger_file_close(&twin.file);
    copy_ledger(node.path, twin.path);
    twin.file.written = node.file.written;
    memcpy(twin.file.writer.run, node.file.writer.run, PJ_RUN_ID_SIZE);
}

/* Two trails share their next letter by chance once in 64 times, which costs one sweep. */
static void clones_of_a_running_daemon_are_both_billed_and_their_past_once(void **state)
{
    uint64_t sweep_uj = JOULE * 10 * (CPU_W + IDLE_W);
    struct pj_export export = {0};
    char fleet[PATH_MAX];

    begin_with(state, NULL);
    clone_with_memory(*state, 100);
    for (int i = 0; i < 400; i++) {
        if (i < 50)
            node_run(&node, "common", 10);
        node_run(&twin, "common", 10);
    }
    node_stop(&node);
    node_stop(&twin);

    pj_format(fleet, sizeof fleet, "%s/fleet", (char *)*state);
    mkdir(fleet, 0700);
    assert_int_equal(pj_export(&export, node.path, fleet, &bill.error), 0);
    assert_int_equal(pj_export(&export, twin.path, fleet, &bill.error), 0);
    assert_int_equal(bill_make(&bill, (const char *const[]){fleet, node.path, twin.path, NULL}), 0);
    assert_in_range(microjoules(bill.statement.total), 545 * sweep_uj, 550 * sweep_uj);
    assert_true(bill_warns(&bill, "was cloned or restored at about 2026-03-01T00:1"));
}

/* If the daemon went on with the backup's entry, that would fork from the one that is exported. */
static void a_ledger_that_is_overwritten_while_in_use_begins_a_new_entry(void **state)
{
    struct pj_export export = {0};
    char backup[PATH_MAX];

    begin_with(state, NULL);
    node_run(&node, "first", 10);
    assert_int_equal(pj_export(&export, node.path, *state, &bill.error), 0);
    pj_format(backup, sizeof backup, "%s/backup", (char *)*state);
    copy_file(export.path, backup);
    node_run(&node, "second", 200);
    assert_int_equal(pj_export(&export, node.path, *state, &bill.error), 0);

    copy_file(backup, node.path);
    node_run(&node, "third", 3000);
    assert_non_null(strstr(node.file.news.text, "was overwritten while in use"));
    node_stop(&node);

    make_bill(*state);
    assert_int_equal(joules_of("first"), 10 * CPU_W);
    assert_int_equal(joules_of("second"), 200 * CPU_W);
    assert_int_equal(joules_of("third"), 3000 * CPU_W);
}

static void a_meter_that_never_answers_is_missed(void **state)
{
    begin_with(state, "PlatformSource IPMI");
    node_run(&node, "web", 3 * HOUR_S);
    node_stop(&node);

    make_bill(node.path);
    assert_true(bill.statement.coverage.percent == 0);
    assert_true(bill_warns(&bill, "missing the domain rest for 3.0 hours of the 3.0 hours"));
    assert_false(bill_warns(&bill, "domain package"));
}

/* The GPU is read, silent, asleep, and read again. Only the silent hour is missing. */
static void a_silent_gpu_is_missed_and_a_sleeping_one_is_not(void **state)
{
    begin_with(state, NULL);
    for (int hour = 0; hour < 4; hour++) {
        node_begin(&node, HOUR_S);
        node.scene.snapshot.n_devices = 1;
        node.scene.snapshot.devices[0] = (struct pj_device_sample){.is_silent = hour == 1};
        if (hour == 0 || hour == 3)
            scene_energy(&node.scene, PJ_ACCELERATOR, 0, 100 * JOULE);
        node_end(&node);
        node_write(&node);
    }
    node_stop(&node);

    make_bill(node.path);
    assert_near(bill.statement.coverage.percent, 75, EXACT);
    assert_true(
        bill_warns(&bill, "missing the domain accelerator for 60 minutes of the 4.0 hours"));
}

static void the_ledger_keeps_the_floors_origin_the_cpus_and_a_jobs_id(void **state)
{
    begin_with(state, NULL);
    node_begin(&node, 10);
    node_work(&node, 7, "hpc", 5)->labels->kind = PJ_KIND_JOB;
    node_end(&node);
    node_write(&node);
    node_stop(&node);

    assert_int_equal(query_number(node.path, "SELECT given_uj FROM books"), JOULE * 10 * IDLE_W);
    assert_int_equal(query_number(node.path, "SELECT learned_uj + assumed_uj FROM books"), 0);
    assert_int_equal(query_number(node.path, "SELECT cpus FROM entries"), 4);
    assert_int_equal(query_number(node.path, "SELECT job = 'w7' FROM workloads"), 1);
}

static void a_renamed_host_has_no_gap_under_either_name(void **state)
{
    begin_with(state, NULL);
    node_run(&node, "web", HOUR_S);
    node_stop(&node);
    pj_format(node.host, sizeof node.host, "renamed");
    node_start(&node, NULL);
    node_run(&node, "web", 3 * HOUR_S);
    node_stop(&node);

    make_bill(node.path);
    assert_int_equal(bill.statement.coverage.n_counted, 2);
    assert_near(bill.statement.coverage.percent, 100, EXACT);
}

/* Both teams use the CPU alike, and only one of them holds the GPU, which rests at 60 W. */
static void a_gpus_floor_goes_to_its_holder_and_not_by_cpu_time(void **state)
{
    struct pj_snapshot *snapshot = &node.scene.snapshot;

    begin_with(state, "Accelerators true");
    for (int i = 0; i < 20; i++) {
        const char *holder = i < 10 ? "warming up" : "holder";

        node_begin(&node, 360);
        node_work(&node, 1, holder, 360);
        node_work(&node, 2, i < 10 ? holder : "neighbour", 360);
        snapshot->devices[snapshot->n_devices++] =
            (struct pj_device_sample){PJ_BY_USE, .address = "a"};
        *pj_snapshot_add_use(snapshot, 0, 1) = (struct pj_use){.id = 1, .held_s = 360};
        scene_energy(&node.scene, PJ_ACCELERATOR, 0, JOULE * 360 * 60);
        node_end(&node);
    }
    node_write(&node);
    node_stop(&node);

    bill.terms.idle = PJ_IDLE_BY_USAGE;
    make_bill(node.path);
    assert_int_equal(joules_of("neighbour"), 3600 * CPU_W + 1800 * IDLE_W);
    assert_int_equal(joules_of("holder") - joules_of("neighbour"), 3600 * 60);
}

static void an_estimate_stays_marked_in_the_idle_floor_too(void **state)
{
    begin_with(state, "EnergySource Estimate");
    node.scene.options.busy_w = IDLE_W + 4 * CPU_W;
    node_run(&node, "web", 100);
    node_stop(&node);

    make_bill(node.path);
    assert_near((double)pj_sum_value(bill.statement.total.estimated_joules), 100 * (CPU_W + IDLE_W),
                0);
}

static void edit_ledger(const char *path, const char *script)
{
    PJ_AUTO(pj_sql_close) struct pj_sql *sql = pj_sql_open(path, PJ_SQL_WRITE);

    pj_sql_script(sql, "PRAGMA journal_mode = DELETE");
    pj_sql_script(sql, script);
    assert_int_equal(pj_sql_error(sql, &bill.error), 0);
}

static void a_ledger_that_has_lost_a_joule_is_refused(void **state)
{
    begin_with(state, NULL);
    node_run(&node, "web", 100);
    node_stop(&node);

    edit_ledger(node.path, "UPDATE usage SET package_uj = package_uj - 1000000");
    assert_true(bill_make(&bill, (const char *const[]){node.path, NULL}) < 0);
    assert_int_equal(bill.statement.gathered.count, 0);
}

static void a_copy_that_was_edited_and_still_balances_is_refused(void **state)
{
    begin_with(state, NULL);
    node_run(&node, "web", 100);
    node_stop(&node);

    node_init(&twin, *state, "edited");
    copy_file(node.path, twin.path);
    edit_ledger(twin.path, "UPDATE usage SET package_uj = package_uj - 1000000; "
                           "UPDATE books SET other_uj = other_uj + 1000000");
    assert_true(bill_make(&bill, (const char *const[]){node.path, twin.path, NULL}) < 0);
    assert_non_null(strstr(bill.error.text, "has been edited"));
}

static void a_vm_is_billed_only_for_the_time_that_its_host_is_not(void **state)
{
    begin_with(state, NULL);
    node_run(&node, "machines", 1000);
    node_stop(&node);

    node_init(&twin, *state, "guest");
    node_start(&twin, NULL);
    pj_format(twin.file.writer.inside_host, sizeof twin.file.writer.inside_host, "%s", node.host);
    node_run(&twin, "web", 1500);
    node_stop(&twin);

    assert_int_equal(bill_make(&bill, (const char *const[]){node.path, twin.path, NULL}), 0);
    assert_int_equal(joules_of("machines"), 1000 * CPU_W);
    assert_int_equal(joules_of("web"), 500 * CPU_W);
}

static void a_coverage_with_any_gap_is_never_shown_as_whole(void **state)
{
    assert_near(pj_coverage_round_down(99.9999), 99.99, 1e-12);
    assert_near(pj_coverage_round_down(100), 100, 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_kwh_costs_its_price_times_the_pue),
        TEST(each_hour_has_its_own_price),
        TEST(a_tiny_request_does_not_dodge_the_floor),
        TEST(a_cut_entry_is_divided_by_the_time_that_it_covers),
        TEST(the_table_adds_up_to_the_cent),
        TEST(no_clock_prunes_history),
        TEST(history_is_pruned_once_there_is_enough_that_is_newer),
        TEST(what_was_metered_in_1970_is_billed_when_it_happened),
        TEST(clones_of_a_running_daemon_are_both_billed_and_their_past_once),
        TEST(a_ledger_that_is_overwritten_while_in_use_begins_a_new_entry),
        TEST(a_meter_that_never_answers_is_missed),
        TEST(a_silent_gpu_is_missed_and_a_sleeping_one_is_not),
        TEST(the_ledger_keeps_the_floors_origin_the_cpus_and_a_jobs_id),
        TEST(a_renamed_host_has_no_gap_under_either_name),
        TEST(a_gpus_floor_goes_to_its_holder_and_not_by_cpu_time),
        TEST(an_estimate_stays_marked_in_the_idle_floor_too),
        TEST(a_ledger_that_has_lost_a_joule_is_refused),
        TEST(a_copy_that_was_edited_and_still_balances_is_refused),
        TEST(a_vm_is_billed_only_for_the_time_that_its_host_is_not),
        TEST(a_coverage_with_any_gap_is_never_shown_as_whole),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
