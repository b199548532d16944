/* SPDX-License-Identifier: MIT */
/* What reaches the columns of a real ledger. The first tests go through every key, domain and
 * version that there is, so they also check one that is added later. */
#include "node.h"

#include "base/json.h"
#include "ledger/export.h"
#include "ledger/schema.h"
#include "store/calibration_json.h"

#include <argz.h>
#include <math.h>
#include <string.h>

#define TEXT_SIZE 4096

static struct node node;

__attribute__((format(printf, 1, 2))) static int64_t query(const char *format, ...)
{
    char text[TEXT_SIZE];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return query_number(node.path, text);
}

static int64_t team_uj(const char *column, const char *team)
{
    return query("SELECT sum(%s) FROM energy WHERE group_values = '{\"team\":\"%s\"}'", column,
                 team);
}

static int64_t books_uj(const char *column, const char *domain)
{
    return query("SELECT sum(%s) FROM books WHERE domain = '%s'", column, domain);
}

/* The columns of all tables and views, sorted, since a migration adds its own at the end. */
static void list_columns(const char *path, char text[TEXT_SIZE])
{
    PJ_AUTO(pj_sql_close) struct pj_sql *sql = pj_sql_open(path, PJ_SQL_READ);
    struct pj_rows *rows =
        pj_sql_query(sql,
                     "SELECT group_concat(name, ' ') FROM (SELECT t.name || '.' || c.name AS name "
                     "FROM sqlite_master AS t, pragma_table_info(t.name) AS c ORDER BY 1)",
                     NULL);

    assert_true(pj_rows_next(rows));
    assert_int_equal(pj_format(text, TEXT_SIZE, "%s", pj_rows_text(rows, 0)), 0);
    assert_non_null(strstr(text, "usage.package_uj"));
}

static uint64_t billed_uj(const char *path)
{
    struct bill bill;

    bill_init(&bill, "workload");
    assert_int_equal(bill_make(&bill, (const char *const[]){path, NULL}), 0);

    uint64_t total_uj = microjoules(bill.statement.total);
    bill_clear(&bill);
    return total_uj;
}

/* Users have a file like each sample. A new version needs a sample of its own. */
static void every_versions_sample_can_be_billed_exported_and_written_to(void **state)
{
    char expected[TEXT_SIZE], found[TEXT_SIZE], sample[PATH_MAX], exports[PATH_MAX];
    struct pj_error error;

    pj_format(exports, sizeof exports, "%s/exports", (char *)*state);
    assert_int_equal(mkdir(exports, 0700), 0);

    node_init(&node, *state, "new");
    node_start(&node, NULL);
    node_run(&node, "fresh", 60);
    node_stop(&node);
    list_columns(node.path, expected);

    for (int version = 1; version <= PJ_LEDGER_VERSION; version++) {
        pj_format(sample, sizeof sample, "v%d", version);
        node_init(&node, *state, sample);
        pj_format(sample, sizeof sample, TEST_DATA "/ledger-v%d.db", version);
        copy_file(sample, node.path);

        int64_t before_uj = query("SELECT sum(energy_uj) FROM energy");
        assert_int_equal(billed_uj(node.path), before_uj);

        struct pj_export export = {0};
        assert_int_equal(pj_export(&export, node.path, exports, &error), 0);
        list_columns(export.path, found);
        assert_string_equal(found, expected);

        node_start(&node, NULL);
        node_run(&node, "fresh", 60);
        node_stop(&node);

        list_columns(node.path, found);
        assert_string_equal(found, expected);
        assert_int_equal(team_uj("energy_uj", "fresh"), JOULE * 60 * CPU_W);
        assert_int_equal(query("SELECT sum(energy_uj) FROM energy") - before_uj,
                         JOULE * 60 * (CPU_W + IDLE_W));
    }
}

/* Each key's value is its own name. In each domain, the workload, idle and other all have the
 * domain's bit as their microjoules. */
static void write_one_of_everything(void)
{
    struct pj_entry_posting entry = {.serial = 1,
                                     .period_s = MARCH_S,
                                     .begin_ns = MARCH_S * (int64_t)PJ_SECOND,
                                     .end_ns = (MARCH_S + 1) * (int64_t)PJ_SECOND};
    struct pj_posting posting = {.serial = 1};
    struct pj_batch batch = {.begin_ns = 1,
                             .end_ns = 2,
                             .entries = &entry,
                             .n_entries = 1,
                             .postings = &posting,
                             .n_postings = 1};
    PJ_AUTO_FREE char *texts = NULL;
    struct pj_error error;
    size_t size = 0;

    for (enum pj_key key = 0; key < PJ_N_BUILT_IN_KEYS; key++)
        assert_int_equal(argz_add(&texts, &size, pj_key_names[key]), 0);
    posting.payer = pj_payer_new(texts, size);

    for (enum pj_domain_id domain = 0; domain < PJ_N_BILLED; domain++) {
        int64_t bit = PJ_DOMAIN_BIT(domain);

        posting.amounts.energy_uj[domain] = bit;
        entry.books[domain] = (struct pj_book_posting){.method = "CpuTime",
                                                       .measured_uj = 3 * bit,
                                                       .other_uj = bit,
                                                       .idle_uj[PJ_FLOOR_GIVEN] = bit};
    }

    node_start(&node, NULL);
    assert_int_equal(pj_ledger_file_add(&node.file, &batch, &error), 0);
    node_stop(&node);
    pj_payer_unref(posting.payer);
}

static void every_key_reaches_its_own_column_and_a_bill_by_it(void **state)
{
    node_init(&node, *state, "keys");
    write_one_of_everything();

    for (enum pj_key key = 0; key < PJ_N_BUILT_IN_KEYS; key++) {
        const char *name = pj_key_names[key], *column = key == PJ_KEY_USER ? "uid" : name;
        struct bill bill;

        assert_int_equal(query("SELECT count(*) FROM workloads WHERE %s = '%s'", column, name), 1);

        bill_init(&bill, name);
        assert_int_equal(bill_make(&bill, (const char *const[]){node.path, NULL}), 0);
        assert_int_equal(microjoules(bill_figures(&bill, name)), PJ_BILLED_DOMAINS);
        bill_clear(&bill);
    }
}

static void every_billed_domain_reaches_its_own_column_and_the_views_sum(void **state)
{
    node_init(&node, *state, "domains");
    write_one_of_everything();

    for (enum pj_domain_id domain = 0; domain < PJ_N_BILLED; domain++)
        assert_int_equal(query("SELECT count(*) FROM energy WHERE %s_uj = %u",
                               pj_domains[domain].name, PJ_DOMAIN_BIT(domain)),
                         3);
    assert_int_equal(query("SELECT sum(energy_uj) FROM energy"), 3 * PJ_BILLED_DOMAINS);
}

static void a_late_label_takes_over_what_was_written_before_it_came(void **state)
{
    node_init(&node, *state, "late");
    node_start(&node, NULL);
    node_run(&node, NULL, 60);
    assert_int_equal(team_uj("energy_uj", "unassigned"), JOULE * 60 * CPU_W);

    int64_t revision = query("SELECT revision FROM entries");
    node_begin(&node, 3540);
    node_work(&node, 1, NULL, 0);
    node_end(&node);
    node_write(&node);
    node_run(&node, "web", 30);
    node_stop(&node);

    assert_int_equal(team_uj("energy_uj", "web"), JOULE * 90 * CPU_W);
    assert_int_equal(team_uj("cpu_us", "web"), 90000000);
    assert_int_equal(query("SELECT count(*) FROM energy WHERE group_values LIKE '%%unassigned%%'"),
                     0);

    /* The first hour has changed twice since, so an export must not keep its old copy. */
    assert_int_equal(query("SELECT revision FROM entries WHERE serial = 1"), revision + 2);
}

static void what_was_written_for_a_cgroup_that_was_never_selected_becomes_other(void **state)
{
    node_init(&node, *state, "pending");
    node_start(&node, NULL);
    node_begin(&node, 10);
    node_work(&node, 1, NULL, 10)->is_pending = true;
    node_end(&node);
    node_write(&node);
    node_begin(&node, 10);
    node_end(&node);
    node_write(&node);
    node_stop(&node);

    assert_int_equal(query("SELECT count(*) FROM usage"), 0);
    assert_int_equal(books_uj("other_uj", "package"), JOULE * 10 * CPU_W);
}

static void a_batch_whose_commit_only_seemed_to_fail_is_written_once(void **state)
{
    struct pj_batch batch = {0};
    struct pj_error error;

    node_init(&node, *state, "twice");
    node_start(&node, NULL);
    node_begin(&node, 60);
    node_work(&node, 1, "web", 60);
    node_end(&node);
    pj_journal_take(node.scene.journal, &batch);
    assert_int_equal(pj_ledger_file_add(&node.file, &batch, &error), 0);
    assert_int_equal(pj_ledger_file_add(&node.file, &batch, &error), 0);
    pj_batch_clear(&batch);
    node_stop(&node);

    assert_int_equal(team_uj("energy_uj", "web"), JOULE * 60 * CPU_W);
}

/* Both count seconds 1 to 3 after the boot, which the real clock is sure to have passed. */
static void seconds_that_another_daemon_has_just_written_are_refused(void **state)
{
    struct pj_batch batch = {0};
    struct pj_error error;

    node_init(&node, *state, "two");
    node.monotonic_s = 1;
    node_start(&node, NULL);
    node_run(&node, "web", 2);
    node_stop(&node);

    node.monotonic_s = 1;
    node_start(&node, NULL);
    node_begin(&node, 3);
    node_work(&node, 1, "web", 3);
    node_end(&node);
    pj_journal_take(node.scene.journal, &batch);
    assert_int_equal(pj_ledger_file_add(&node.file, &batch, &error), -EALREADY);
    pj_batch_clear(&batch);
    node_stop(&node);

    assert_int_equal(team_uj("energy_uj", "web"), JOULE * 2 * CPU_W);
}

/* Workload 1 holds the GPU for this sweep, of a second, and keeps it busy unless `watts` is 60. */
static void add_gpu(uint64_t watts)
{
    struct pj_snapshot *snapshot = &node.scene.snapshot;
    double busy_s = watts > 60;

    snapshot->devices[snapshot->n_devices++] =
        (struct pj_device_sample){PJ_BY_USE, 100 * busy_s, NAN, "a", false};
    *pj_snapshot_add_use(snapshot, 0, 1) = (struct pj_use){0, 1, busy_s, 1};
    scene_energy(&node.scene, PJ_ACCELERATOR, 0, watts * JOULE);
}

static void hold_gpu(const char *team, uint64_t watts, int seconds)
{
    for (int i = 0; i < seconds; i++) {
        node_begin(&node, 1);
        node_work(&node, 1, team, 0);
        add_gpu(watts);
        node_end(&node);
    }
    node_write(&node);
}

static void a_gpus_floor_is_noted_as_held_and_its_joules_as_floorless_until_then(void **state)
{
    node_init(&node, *state, "gpu");
    node_start(&node, "Accelerators true");
    hold_gpu("early", 200, 5);
    assert_int_equal(books_uj("floorless_uj", "accelerator"), JOULE * 5 * 200);
    assert_int_equal(team_uj("held_uj", "early"), 0);

    hold_gpu("early", 60, 10);
    hold_gpu("busy", 200, 5);
    hold_gpu("idle", 60, 5);
    node_stop(&node);

    assert_int_equal(team_uj("accelerator_uj", "busy"), JOULE * 5 * 140);
    assert_int_equal(team_uj("held_uj", "busy"), JOULE * 5 * 60);
    assert_int_equal(team_uj("held_uj", "idle"), JOULE * 5 * 60);
    assert_int_equal(books_uj("floorless_uj", "accelerator"), JOULE * 5 * 200);
    assert_int_equal(books_uj("floorless_uj", "package"), 0);
}

/* The socket draws 17 W at a quarter of its load. It rests only in the second hour. */
static void an_assumed_floor_is_marked_in_the_ledger_and_the_bill_until_one_is_learned(void **state)
{
    struct bill bill;

    node_init(&node, *state, "assumed");
    node_start(&node, NULL);
    node.scene.options.idle_w = PJ_UNSET;
    node_run(&node, "early", 3600);

    int64_t assumed_uj = books_uj("assumed_uj", "package");
    assert_near((double)assumed_uj / JOULE / 3600, 17 / (1 + 2 * 1.80625), 1e-6);
    assert_int_equal(books_uj("idle_uj", "package"), assumed_uj);
    assert_int_equal(books_uj("floorless_uj", "package"), team_uj("energy_uj", "early"));

    for (int i = 0; i < 3; i++) {
        node_begin(&node, 1200);
        node_end(&node);
    }
    node_run(&node, "late", 3600);
    node_stop(&node);
    assert_int_equal(books_uj("learned_uj", "package"), JOULE * 3600 * IDLE_W);

    bill_init(&bill, "team");
    assert_int_equal(bill_make(&bill, (const char *const[]){node.path, NULL}), 0);
    assert_int_equal(bill.statement.n_assumed_periods, 2);
    assert_int_equal(bill.statement.n_floorless_periods, 2);
    assert_int_equal(microjoules(bill.statement.assumed), books_uj("assumed_uj", "package"));
    for (size_t i = 0; i < bill.statement.lines.count; i++) {
        const struct pj_line *line = bill.statement.lines.items[i];
        const char *team = line->party->values[0] ?: "";
        bool is_early = strcmp(team, "early") == 0;

        assert_int_equal(line->figures.assumes_floor, strcmp(team, "late") != 0);
        assert_int_equal(line->figures.lacks_floor, is_early);
    }
    bill_clear(&bill);
}

/* The platform draws 400 W, of which the GPU draws 200. */
static void run_behind_a_meter(int seconds)
{
    for (int i = 0; i < seconds; i++) {
        node_begin(&node, 1);
        node_work(&node, 1, "web", 1);
        add_gpu(200);
        scene_energy(&node.scene, PJ_DRAM, 0, 5 * JOULE);
        scene_energy(&node.scene, PJ_PLATFORM, 0, 400 * JOULE);
        node_end(&node);
    }
    node_write(&node);
}

/* The state file brings package and DRAM, which with the estimate makes all five billed domains. */
static void a_host_that_changes_to_an_estimate_still_posts_all_that_its_meter_sees(void **state)
{
    PJ_AUTO(json_decref) json_t *saved = NULL;
    struct pj_error error;

    node_init(&node, *state, "before");
    node_start(&node, "Accelerators true");
    run_behind_a_meter(100);
    assert_int_equal(
        pj_calibration_pack(pj_accounting_calibration(node.scene.accounting), 1, &saved), 0);
    node_stop(&node);

    node_init(&node, *state, "after");
    node_start(&node, "Accelerators true");
    node.scene.options.energy_source = PJ_SOURCE_ESTIMATE;
    node.scene.options.busy_w = 47;
    assert_int_equal(
        pj_calibration_unpack(saved, 1, pj_accounting_calibration(node.scene.accounting), &error),
        0);
    run_behind_a_meter(100);
    node_stop(&node);

    assert_int_equal(books_uj("measured_uj", "accelerator"), JOULE * 100 * 200);
    assert_int_equal(books_uj("measured_uj", "estimated"), JOULE * 100 * 17);
    assert_near((double)query("SELECT sum(energy_uj) FROM energy") / JOULE, 100 * 400, 0.01);
    assert_int_equal(query("SELECT count(*) FROM books"), 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_versions_sample_can_be_billed_exported_and_written_to),
        cmocka_unit_test(every_key_reaches_its_own_column_and_a_bill_by_it),
        cmocka_unit_test(every_billed_domain_reaches_its_own_column_and_the_views_sum),
        cmocka_unit_test(a_late_label_takes_over_what_was_written_before_it_came),
        cmocka_unit_test(what_was_written_for_a_cgroup_that_was_never_selected_becomes_other),
        cmocka_unit_test(a_batch_whose_commit_only_seemed_to_fail_is_written_once),
        cmocka_unit_test(seconds_that_another_daemon_has_just_written_are_refused),
        cmocka_unit_test(a_gpus_floor_is_noted_as_held_and_its_joules_as_floorless_until_then),
        cmocka_unit_test(
            an_assumed_floor_is_marked_in_the_ledger_and_the_bill_until_one_is_learned),
        cmocka_unit_test(a_host_that_changes_to_an_estimate_still_posts_all_that_its_meter_sees),
    };

    return cmocka_run_group_tests(tests, make_directory, remove_directory);
}
