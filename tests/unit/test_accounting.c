/* SPDX-License-Identifier: MIT */
/* The accounting's arithmetic, exactly. */
#include "scene.h"

#include "base/clock.h"
#include "output/explanation.h"

#define ABSENT (-1)
#define OPEN(...) scene_open(&scene, (const char *const[]){__VA_ARGS__, NULL})
#define assert_series(key, expected)                                                               \
    check_near(series(&scene, key), expected, 0, key, __FILE__, __LINE__)

static struct scene scene;

static int close_scene(void **state)
{
    scene_close(&scene);
    return 0;
}

/* Equal CPU time, but "hot" has three times the cycles and "cold" all the misses. Half of the
 * busy time is nobody's. */
static void add_mixed_work(void)
{
    scene_begin(&scene, PJ_SECOND, 1);
    scene_cgroup(&scene, 1, "hot", NULL);
    scene_work(&scene, 0, 1, 3e9, 0);
    scene_cgroup(&scene, 2, "cold", NULL);
    scene_work(&scene, 0, 1, 1e9, 1e6);
    scene_cgroup(&scene, 3, "asleep", NULL);
    scene_unmonitored(&scene, 0, 2);
}

static void sweep_mixed(void)
{
    add_mixed_work();
    scene_energy(&scene, PJ_PACKAGE, 0, 110 * JOULE);
    scene_energy(&scene, PJ_DRAM, 0, 8 * JOULE);
    scene_energy(&scene, PJ_CORES, 0, 70 * JOULE);
    scene_sweep(&scene);
}

static void by_cpu_time_the_floor_comes_off_and_unmonitored_work_is_other(void **state)
{
    OPEN("Attribution CpuTime", "IdleWatts 30", "IdleDramWatts 4", "ShareIdle true");
    sweep_mixed();
    assert_series("socket/0/power-package", 110);
    assert_series("balance/0/power-package_idle", 30);
    assert_series("balance/0/power-package_cgroups", 40);
    assert_series("balance/0/power-package_other", 40);
    assert_series("cgroup/hot/power-package", 20);
    assert_series("cgroup/hot/power-package_idle", 7.5);
    assert_series("cgroup/hot/power-dram", 1);
    assert_series("cgroup/hot/power-dram_idle", 1);
    assert_series("cgroup/asleep/power-package", 0);
}

static void by_cycles_dram_goes_by_misses_and_overlapping_domains_are_not_shared(void **state)
{
    OPEN("Attribution Cycles", "IdleWatts 30", "IdleDramWatts 0");
    sweep_mixed();
    assert_series("cgroup/hot/power-package", 30);
    assert_series("cgroup/cold/power-package", 10);
    assert_series("cgroup/hot/power-dram", 0);
    assert_series("cgroup/cold/power-dram", 4);
    assert_series("socket/0/power-cores", 70);
    assert_series("cgroup/hot/power-cores", ABSENT);
}

static void an_untrained_model_gives_misses_what_they_can_cost_and_the_rest_by_time(void **state)
{
    OPEN("IdleWatts 30", "IdleDramWatts 3");
    sweep_mixed();
    assert_series("balance/0/power-dram_idle", 3);
    assert_near(series(&scene, "cgroup/hot/power-dram"), (5 - 0.2) / 4, 1e-5);
    assert_near(series(&scene, "cgroup/cold/power-dram"), (5 - 0.2) / 4 + 0.1, 1e-5);
}

static void dram_that_follows_misses_alone_is_learned_to(void **state)
{
    struct dice dice = {1};

    OPEN("IdleDramWatts 3");
    for (int i = 0; i < 60; i++) {
        double misses = uniform(&dice, 1e6, 2e7);

        scene_begin(&scene, PJ_SECOND, 1);
        scene_cgroup(&scene, 1, "hot", NULL);
        scene_work(&scene, 0, uniform(&dice, 0.5, 2), 1e9, 0);
        scene_cgroup(&scene, 2, "cold", NULL);
        scene_work(&scene, 0, 1, 1e9, misses);
        scene_energy(&scene, PJ_DRAM, 0, 3 * JOULE + (uint64_t)(0.5 * misses));
        scene_sweep(&scene);
    }
    assert_true(series(&scene, "cgroup/hot/power-dram") <
                0.01 * series(&scene, "cgroup/cold/power-dram"));
}

static void a_prorated_reading_teaches_nothing(void **state)
{
    OPEN("Attribution Model");
    for (int i = 0; i < 10; i++) {
        scene_begin(&scene, PJ_SECOND, 1);
        scene_sweep(&scene);
        scene_begin(&scene, PJ_SECOND, 1);
        scene_energy(&scene, PJ_PACKAGE, 0, 200 * JOULE)->begin_ns -= PJ_SECOND;
        scene_sweep(&scene);
    }
    assert_series("socket/0/power-package", 100);
    assert_int_equal(scene.allocation->books[0].floor.origin, PJ_FLOOR_ASSUMED);
    assert_series("self/plugin/percent-model_error_package", ABSENT);
}

static void a_floor_that_a_sweep_belies_is_given_up_and_its_total_stays(void **state)
{
    struct dice dice = {1};

    OPEN("Attribution Model");
    for (int i = 0; i <= 60; i++) {
        double cpus = uniform(&dice, 0.3, i % 2 ? 4 : 0.9);

        scene_begin(&scene, PJ_SECOND, 1);
        scene_unmonitored(&scene, 0, cpus);
        scene_energy(&scene, PJ_PACKAGE, 0, (uint64_t)((50 + 8 * cpus) * 1e6));
        scene_sweep(&scene);
    }
    assert_near(series(&scene, "balance/0/power-package_idle"), 50, 0.01);
    for (int i = 0; i < 4; i++) {
        scene_begin(&scene, PJ_SECOND, 1);
        scene_unmonitored(&scene, 0, 0.3);
        scene_energy(&scene, PJ_PACKAGE, 0, 20 * JOULE);
        scene_sweep(&scene);
    }
    assert_int_equal(scene.allocation->books[0].floor.origin, PJ_FLOOR_ASSUMED);
    assert_true(series(&scene, "balance/0/energy-package_idle") > 500);
}

static void a_total_starts_at_zero_in_its_series_and_is_true_in_the_report(void **state)
{
    OPEN("Attribution CpuTime", "IdleWatts 30", "ReportTotals true");
    sweep_mixed();
    assert_series("cgroup/hot/energy-package", 0);
    assert_series("cgroup/hot/count-cycles", 0);
    assert_series("cgroup/hot/operations_per_second-cycles", 3e9);
    assert_int_equal(find_series(scene.report, "cgroup/hot/energy-package")->energy_uj, 20 * JOULE);

    sweep_mixed();
    assert_series("cgroup/hot/energy-package", 40);
    assert_series("cgroup/hot/count-cycles", 6e9);
}

static void an_ended_workload_has_two_zeros_and_then_nothing_and_may_return(void **state)
{
    OPEN("Attribution CpuTime", "IdleWatts 30");
    sweep_mixed();
    for (int i = 0; i < 3; i++) {
        scene_begin(&scene, PJ_SECOND, 1);
        scene_energy(&scene, PJ_PACKAGE, 0, 30 * JOULE);
        scene_sweep(&scene);
        assert_series("cgroup/hot/gauge-cpus", i < 2 ? 0 : ABSENT);
        assert_series("cgroup/hot/energy-package", i < 2 ? 20 : ABSENT);
    }
    sweep_mixed();
    assert_series("cgroup/hot/energy-package", 40);
}

static void after_missed_readings_only_this_sweeps_part_is_shared(void **state)
{
    OPEN("Attribution CpuTime", "IdleWatts 30");
    sweep_mixed();
    for (int i = 0; i < 2; i++) {
        add_mixed_work();
        scene_sweep(&scene);
        assert_series("socket/0/power-package", ABSENT);
        assert_series("cgroup/hot/power-package", ABSENT);
        assert_series("cgroup/hot/energy-package", 20);
    }

    add_mixed_work();
    scene_energy(&scene, PJ_PACKAGE, 0, 330 * JOULE)->begin_ns -= 2 * PJ_SECOND;
    scene_sweep(&scene);
    assert_series("socket/0/power-package", 110);
    assert_series("socket/0/energy-package", 440);
    assert_series("cgroup/hot/energy-package", 40);
    assert_series("balance/0/energy-package_other", 40 + 220 + 40);
}

static void a_late_reading_gives_watts_over_its_own_interval_and_no_shares(void **state)
{
    OPEN("Attribution CpuTime", "IdleWatts 30");
    sweep_mixed();
    add_mixed_work();
    scene_energy(&scene, PJ_PACKAGE, 0, 55 * JOULE)->end_ns -= PJ_SECOND / 2;

    struct pj_energy_sample *platform = scene_energy(&scene, PJ_PLATFORM, 0, 3000 * JOULE);
    platform->begin_ns -= 14 * PJ_SECOND;
    platform->end_ns -= 5 * PJ_SECOND;
    scene_sweep(&scene);

    assert_series("host/all/power-platform", 300);
    assert_series("socket/0/power-package", 110);
    assert_series("cgroup/hot/power-package", ABSENT);
    assert_series("balance/0/energy-package_other", 40 + 55);
}

static void a_reading_with_a_gap_or_without_the_load_is_all_other(void **state)
{
    OPEN("Attribution CpuTime", "IdleWatts 30");
    sweep_mixed();
    add_mixed_work();
    scene_energy(&scene, PJ_PACKAGE, 0, 7 * JOULE)->has_gap = true;
    scene_sweep(&scene);
    assert_series("socket/0/power-package", ABSENT);

    add_mixed_work();
    scene_energy(&scene, PJ_PACKAGE, 0, 110 * JOULE);
    scene.snapshot.load_ns = 0;
    scene_sweep(&scene);
    assert_series("socket/0/power-package", 110);
    assert_series("cgroup/hot/power-package", ABSENT);
    assert_series("balance/0/energy-package_other", 40 + 7 + 110);
}

static void work_on_a_socket_without_a_sensor_is_unknown_not_free(void **state)
{
    OPEN("Attribution CpuTime", "IdleWatts 0", "ReportBySocket true");
    scene_begin(&scene, PJ_SECOND, 2);
    scene_cgroup(&scene, 1, "measured", NULL);
    scene_work(&scene, 0, 1, 1e9, 0);
    scene_cgroup(&scene, 2, "both", NULL);
    scene_work(&scene, 0, 1, 1e9, 0);
    scene_work(&scene, 1, 1, 1e9, 0);
    scene_energy(&scene, PJ_PACKAGE, 0, 50 * JOULE);
    scene_sweep(&scene);

    assert_series("cgroup/measured/power-package", 25);
    assert_series("cgroup/both/power-package", ABSENT);
    assert_series("cgroup_socket/both/power-package_socket0", 25);
    assert_series("cgroup_socket/both/gauge-cpus_socket1", 1);
}

static void an_estimate_replaces_the_sensors_and_covers_sweeps_without_load(void **state)
{
    OPEN("EnergySource Estimate", "IdleWatts 20", "BusyWatts 120");
    sweep_mixed();
    assert_series("socket/0/power-estimated", 120);
    assert_series("cgroup/hot/power-estimated", 25);
    assert_series("socket/0/power-package", ABSENT);

    scene_begin(&scene, PJ_SECOND, 1);
    scene.snapshot.load_ns = 0;
    scene_sweep(&scene);
    assert_series("socket/0/power-estimated", ABSENT);

    scene_begin(&scene, PJ_SECOND, 1);
    scene.snapshot.load_ns = 2 * PJ_SECOND;
    scene.snapshot.sockets[0].n_cpus = 2;
    scene_unmonitored(&scene, 0, 1);
    scene_sweep(&scene);
    assert_series("socket/0/energy-estimated", 120 + 2 * 20 + 50);
}

static void sweep_pod(const char *app_name, bool is_pending, bool is_skipped)
{
    scene_begin(&scene, PJ_SECOND, 1);
    scene_cgroup(&scene, 1, "POD", "api");
    scene_work(&scene, 0, 1, 1e9, 0);

    struct pj_sample *app = scene_cgroup(&scene, 2, app_name, "api");
    app->is_pending = is_pending;
    app->is_incomplete = is_skipped;
    if (!is_skipped)
        scene_work(&scene, 0, 3, 1e9, 0);
    scene_energy(&scene, PJ_PACKAGE, 0, 40 * JOULE);
    scene_sweep(&scene);
}

static void what_is_held_for_a_name_goes_to_it_and_a_rename_moves_only_later_joules(void **state)
{
    OPEN("Attribution CpuTime", "IdleWatts 0");
    sweep_pod("unknown", true, false);
    sweep_pod("app", false, false);
    sweep_pod("renamed", false, false);
    sweep_pod("renamed", false, false);

    assert_series("cgroup/k8s_shop_api_unknown/energy-package", ABSENT);
    assert_series("cgroup/k8s_shop_api_POD/energy-package", ABSENT);
    assert_series("cgroup/k8s_shop_api_app/energy-package", 60);
    assert_series("cgroup/k8s_shop_api_renamed/energy-package", 60);
    assert_series("pod/shop_api/energy-package", 160);
    assert_series("namespace/shop/gauge-cpus", 4);
}

static void counts_are_held_for_a_name_too(void **state)
{
    OPEN("ReportTotals true");
    sweep_pod("unknown", true, false);
    sweep_pod("app", false, false);
    sweep_pod("app", false, false);
    assert_series("cgroup/k8s_shop_api_app/count-cycles", 3e9);
}

static void rest_at(uint64_t watts, bool may_learn)
{
    scene_begin(&scene, PJ_SECOND, 1);
    scene.snapshot.may_learn = may_learn;
    scene_energy(&scene, PJ_PACKAGE, 0, watts * JOULE);
    scene_sweep(&scene);
}

static void the_floor_is_the_lower_quartile_of_the_sweeps_that_may_teach(void **state)
{
    static const uint64_t rests_w[] = {37, 20, 33, 31, 36, 32, 35, 34};

    OPEN("Attribution CpuTime");
    for (size_t i = 0; i < PJ_LENGTH(rests_w); i++) {
        rest_at(rests_w[i], true);
        rest_at(5, false);
    }
    rest_at(50, true);
    assert_series("balance/0/power-package_idle", 32);
}

static void a_skipped_container_makes_its_pod_unknown(void **state)
{
    OPEN("Attribution CpuTime");
    sweep_pod("app", true, true);
    assert_series("pod/shop_api/gauge-cpus", ABSENT);
    assert_series("namespace/shop/power-package", ABSENT);
    assert_series("pod/shop_api/energy-package", 0);
}

static void a_workloads_cgroups_add_their_usage_but_not_their_stalls(void **state)
{
    OPEN("ReportPressure true");
    scene_begin(&scene, 2 * PJ_SECOND, 1);
    for (uint64_t id = 1; id <= 2; id++) {
        struct pj_usage *usage = &scene_cgroup(&scene, id, "web", NULL)->usage;

        pj_usage_set(usage, PJ_MEMORY_BYTES, 100 * id);
        pj_usage_set(usage, PJ_READ_BYTES, 10 * id);
        pj_usage_set(usage, PJ_CPU_SOME_US, 500000 * id);
    }
    scene_sweep(&scene);
    assert_series("cgroup/web/memory-used", 300);
    assert_series("cgroup/web/bytes-io_read_per_second", 15);
    assert_series("cgroup/web/percent-pressure_cpu_some", 50);
    assert_series("cgroup/web/bytes-io_write_per_second", ABSENT);
}

static void a_live_series_keeps_its_name_when_a_better_claim_comes(void **state)
{
    OPEN("Attribution CpuTime");
    for (int i = 0; i < 2; i++) {
        scene_begin(&scene, PJ_SECOND, 1);
        scene_cgroup(&scene, 1, "a.b", NULL);
        scene_work(&scene, 0, 1, 1e9, 0);
        if (i == 1)
            scene_cgroup(&scene, 2, "a_b", NULL);
        scene_sweep(&scene);
        assert_series("cgroup/a_b/gauge-cpus", 1);
    }
    assert_int_equal(scene.allocation->n_cgroups, 2);
    assert_string_not_equal(scene.allocation->names[1].subjects[PJ_SCOPE_WORKLOAD]->name, "a_b");
}

static double member(const json_t *object, const char *key)
{
    assert_true(json_is_number(json_object_get(object, key)));
    return json_number_value(json_object_get(object, key));
}

static void an_explanation_has_the_figures_of_the_sweep(void **state)
{
    OPEN("Attribution Cycles", "IdleWatts 30");
    sweep_mixed();

    json_t *json = pj_explanation_json(scene.allocation, scene.report, find_subject(&scene, "hot"));
    const json_t *package = json_array_get(json_object_get(json, "domains"), 0);
    const json_t *term = json_array_get(json_object_get(package, "terms"), 0);

    assert_string_equal(json_string_value(json_object_get(package, "method")), "cycles");
    assert_near(member(package, "shared_watts"), 80, 0);
    assert_near(member(package, "weight_percent"), 37.5, 0);
    assert_near(member(package, "other_cgroups_watts"), 10, 0);
    assert_near(member(package, "unmonitored_watts"), 40, 0);
    assert_near(member(term, "per_second") * member(term, "joules_each"), 30, 1e-12);
    assert_near(member(json, "watts"), 30, 0);
    json_decref(json);
}

#define TEST(function) cmocka_unit_test_teardown(function, close_scene)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(by_cpu_time_the_floor_comes_off_and_unmonitored_work_is_other),
        TEST(by_cycles_dram_goes_by_misses_and_overlapping_domains_are_not_shared),
        TEST(an_untrained_model_gives_misses_what_they_can_cost_and_the_rest_by_time),
        TEST(dram_that_follows_misses_alone_is_learned_to),
        TEST(a_prorated_reading_teaches_nothing),
        TEST(a_floor_that_a_sweep_belies_is_given_up_and_its_total_stays),
        TEST(a_total_starts_at_zero_in_its_series_and_is_true_in_the_report),
        TEST(an_ended_workload_has_two_zeros_and_then_nothing_and_may_return),
        TEST(after_missed_readings_only_this_sweeps_part_is_shared),
        TEST(a_late_reading_gives_watts_over_its_own_interval_and_no_shares),
        TEST(a_reading_with_a_gap_or_without_the_load_is_all_other),
        TEST(work_on_a_socket_without_a_sensor_is_unknown_not_free),
        TEST(an_estimate_replaces_the_sensors_and_covers_sweeps_without_load),
        TEST(what_is_held_for_a_name_goes_to_it_and_a_rename_moves_only_later_joules),
        TEST(a_skipped_container_makes_its_pod_unknown),
        TEST(a_workloads_cgroups_add_their_usage_but_not_their_stalls),
        TEST(a_live_series_keeps_its_name_when_a_better_claim_comes),
        TEST(an_explanation_has_the_figures_of_the_sweep),
        TEST(counts_are_held_for_a_name_too),
        TEST(the_floor_is_the_lower_quartile_of_the_sweeps_that_may_teach),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
