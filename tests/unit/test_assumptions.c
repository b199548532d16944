/* SPDX-License-Identifier: MIT */
/* What stands in until more is known: the assumed floor, the starting rule, and the estimate. */
#include "scene.h"

#include "accounting/estimate.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "output/explanation.h"
#include "store/calibration_json.h"

#include <string.h>

#define OPEN(...) scene_open(&scene, (const char *const[]){__VA_ARGS__, NULL})
#define SKYLAKE "cpu:type:x86,ven0000fam0006mod0055"

static struct scene scene;

static int close_scene(void **state)
{
    scene_close(&scene);
    return 0;
}

/* `load` is a share of the socket's four CPUs. */
static void begin_at(double load)
{
    scene_begin(&scene, PJ_SECOND, 1);
    scene_cgroup(&scene, 1, "web", NULL);
    if (load > 0)
        scene_work(&scene, 0, 4 * load, 0, 0);
}

static void sweep_at(double load, enum pj_domain_id domain, uint64_t watts)
{
    begin_at(load);
    scene_energy(&scene, domain, 0, watts * JOULE);
    scene_sweep(&scene);
}

static void assert_floor(enum pj_domain_id domain, enum pj_floor_origin origin, double watts)
{
    const struct pj_book *book = pj_allocation_find(scene.allocation, domain);

    assert_int_equal(book->floor.origin, origin);
    assert_near(book->floor.watts, watts, 1e-6);
}

static void assert_explained(const char *key, const char *text)
{
    PJ_AUTO(json_decref)
    json_t *json = pj_explanation_json(scene.allocation, scene.report, find_subject(&scene, "web"));

    assert_string_equal(pj_json_member(json_array_get(json_object_get(json, "domains"), 0), key),
                        text);
}

static void a_third_of_the_power_at_a_light_load_is_assumed_from_the_first_sweep(void **state)
{
    OPEN("ShareIdle true");
    sweep_at(0.1, PJ_PACKAGE, 150);
    assert_near(series(&scene, "balance/0/power-package_idle"), 50, 1e-6);
    assert_near(series(&scene, "cgroup/web/power-package_idle"), 50, 1e-6);
    assert_near(series(&scene, "cgroup/web/power-package"), 100, 1e-6);
    assert_explained("floor", "assumed");

    sweep_at(0.7, PJ_PACKAGE, 450);
    assert_near(series(&scene, "cgroup/web/power-package"), 400, 1e-6);
}

/* By the curve, the work at half load is 3.15 times that at a tenth. */
static void the_same_machine_gets_the_same_floor_if_it_is_only_ever_seen_busy(void **state)
{
    OPEN("Attribution Model");
    sweep_at(0.5, PJ_PACKAGE, 50 + 315);
    assert_floor(PJ_PACKAGE, PJ_FLOOR_ASSUMED, 50);
}

static void dram_has_a_larger_share_and_no_load_is_lighter_than_a_tenth(void **state)
{
    OPEN("Attribution Model");
    sweep_at(0.05, PJ_DRAM, 50);
    assert_floor(PJ_DRAM, PJ_FLOOR_ASSUMED, 30);
}

static void an_odd_sweep_does_not_lower_it_for_good(void **state)
{
    OPEN("Attribution Model");
    sweep_at(0.1, PJ_PACKAGE, 150);
    sweep_at(0.1, PJ_PACKAGE, 0);

    begin_at(0.1);
    scene.snapshot.may_learn = false;
    scene_energy(&scene, PJ_PACKAGE, 0, 30 * JOULE);
    scene_sweep(&scene);

    scene_begin(&scene, PJ_SECOND / 10, 1);
    scene_energy(&scene, PJ_PACKAGE, 0, 3 * JOULE);
    scene_sweep(&scene);

    sweep_at(0.1, PJ_PACKAGE, 180);
    assert_floor(PJ_PACKAGE, PJ_FLOOR_ASSUMED, 50);
    sweep_at(0.1, PJ_PACKAGE, 120);
    assert_floor(PJ_PACKAGE, PJ_FLOOR_ASSUMED, 40);
}

static void one_false_reading_does_not_lower_it_for_good(void **state)
{
    static const uint64_t watts[] = {3, 150, 150, 6, 150};

    OPEN("Attribution Model");
    for (size_t i = 0; i < PJ_LENGTH(watts); i++) {
        sweep_at(0.1, PJ_PACKAGE, watts[i]);
        assert_floor(PJ_PACKAGE, PJ_FLOOR_ASSUMED, (double)watts[i] / 3);
    }

    sweep_at(0.1, PJ_PACKAGE, 60);
    sweep_at(0.1, PJ_PACKAGE, 60);
    sweep_at(0.1, PJ_PACKAGE, 150);
    assert_floor(PJ_PACKAGE, PJ_FLOOR_ASSUMED, 20);
}

static void the_published_totals_balance_if_the_first_reading_is_late(void **state)
{
    OPEN("Attribution Model");
    begin_at(0.1);
    scene_energy(&scene, PJ_PACKAGE, 0, 75 * JOULE)->end_ns -= PJ_SECOND / 2;
    scene_sweep(&scene);
    assert_null(find_series(scene.report, "balance/0/power-package_idle"));

    sweep_at(0.1, PJ_PACKAGE, 150);
    assert_near(series(&scene, "balance/0/energy-package_idle"), 50, 1e-6);
}

static void a_floor_that_is_learned_or_given_takes_its_place(void **state)
{
    OPEN("Attribution CpuTime", "IdleDramWatts 0");
    for (int i = 0; i < 100; i++)
        sweep_at(0.1, PJ_PACKAGE, 150);
    assert_floor(PJ_PACKAGE, PJ_FLOOR_ASSUMED, 50);

    for (int i = 0; i < 4; i++)
        sweep_at(0, PJ_PACKAGE, 90);
    assert_floor(PJ_PACKAGE, PJ_FLOOR_LEARNED, 90);

    sweep_at(0.1, PJ_DRAM, 50);
    assert_floor(PJ_DRAM, PJ_FLOOR_GIVEN, 0);
}

static void the_state_file_gets_no_trace_of_it(void **state)
{
    PJ_AUTO(json_decref) json_t *saved = NULL;
    struct pj_error error;

    OPEN("Attribution Model");
    for (int i = 0; i < 100; i++)
        sweep_at(0.1, PJ_PACKAGE, 150);
    assert_int_equal(pj_calibration_pack(pj_accounting_calibration(scene.accounting), 1, &saved),
                     0);
    scene_close(&scene);

    OPEN("Attribution Model");
    assert_int_equal(
        pj_calibration_unpack(saved, 1, pj_accounting_calibration(scene.accounting), &error), 0);
    sweep_at(0.1, PJ_PACKAGE, 300);
    assert_floor(PJ_PACKAGE, PJ_FLOOR_ASSUMED, 100);
}

static void a_meter_that_is_the_only_sensor_has_one_too(void **state)
{
    OPEN("Attribution Model");
    for (int i = 0; i < 200; i++)
        sweep_at(0.1, PJ_PLATFORM, 200);
    assert_floor(PJ_REST, PJ_FLOOR_ASSUMED, 140);
    assert_near(series(&scene, "cgroup/web/power-rest"), 60, 0.01);
}

/* The host works at 400 W. For one sweep its load falls and its GPU jumps, and the meter misses
 * both. */
static void what_a_slow_meter_misses_hardly_moves_its_floor(void **state)
{
    double before_w = 0;

    OPEN("Accelerators true");
    for (int i = 0; i < 700; i++) {
        begin_at(i == 600 ? 0.1 : 0.8);
        scene.snapshot.devices[scene.snapshot.n_devices++] =
            (struct pj_device_sample){.busy_percent = 50};
        scene_energy(&scene, PJ_ACCELERATOR, 0, (i == 600 ? 390 : 50) * JOULE);
        scene_energy(&scene, PJ_PLATFORM, 0, 400 * JOULE);
        scene_sweep(&scene);
        if (i == 599)
            before_w = pj_allocation_find(scene.allocation, PJ_REST)->floor.watts;
    }
    assert_true(before_w > 100);
    assert_near(pj_allocation_find(scene.allocation, PJ_REST)->floor.watts, before_w, 0.01);
}

static void sweep_with_meter(void)
{
    for (int i = 0; i < 600; i++) {
        begin_at(0.1);
        scene_energy(&scene, PJ_PACKAGE, 0, 150 * JOULE);
        scene_energy(&scene, PJ_PLATFORM, 0, 270 * JOULE);
        scene_sweep(&scene);
    }
}

static void beside_sockets_the_rest_has_none_and_workloads_do_not_pay_for_that(void **state)
{
    OPEN("Attribution Model");
    sweep_with_meter();
    assert_floor(PJ_REST, PJ_FLOOR_UNKNOWN, 0);
    assert_near(series(&scene, "cgroup/web/power-rest"), 10, 0.01);
    assert_near(series(&scene, "balance/host/power-rest_other"), 110, 0.01);
}

static void with_idle_platform_watts_workloads_pay_for_just_what_is_above_them(void **state)
{
    OPEN("IdlePlatformWatts 150");
    sweep_with_meter();
    assert_floor(PJ_REST, PJ_FLOOR_ASSUMED, 100);
    assert_near(series(&scene, "cgroup/web/power-package") +
                    series(&scene, "cgroup/web/power-rest"),
                270 - 150, 0.001);
}

static void a_learned_k_is_not_moved_by_it_and_a_learned_base_does_not_hide_it(void **state)
{
    OPEN("IdlePlatformWatts 150");
    struct pj_factor *factor = &pj_accounting_calibration(scene.accounting)->factor;
    factor->learned = factor->prior = (struct pj_k_estimate){.k = 0.15, .std_error = 0.03};
    sweep_with_meter();
    assert_near(pj_allocation_find(scene.allocation, PJ_REST)->k, 0.15, 1e-9);

    scene.options.idle_platform_w = PJ_UNSET;
    factor->has_base = true;
    factor->base_w = 270 - 1.15 * 150;
    sweep_with_meter();
    assert_floor(PJ_REST, PJ_FLOOR_ASSUMED, factor->base_w + 0.15 * 50);
}

/* `web` has half of the CPU time, and three quarters of the cycles. */
static void a_steady_load_is_divided_half_by_cycles_and_half_by_cpu_time_for_good(void **state)
{
    OPEN("IdleWatts 30");
    for (int i = 0; i < 200; i++) {
        scene_begin(&scene, PJ_SECOND, 1);
        scene_cgroup(&scene, 1, "web", NULL);
        scene_work(&scene, 0, 1, 3e9, 0);
        scene_cgroup(&scene, 2, "db", NULL);
        scene_work(&scene, 0, 1, 1e9, 0);
        scene_energy(&scene, PJ_PACKAGE, 0, 110 * JOULE);
        scene_sweep(&scene);
        assert_near(series(&scene, "cgroup/web/power-package"), (40 + 60) / 2.0, 1e-6);
    }
    assert_explained("method", "cycles and CPU time");
}

/* Four of an 8175M's 48 threads have 20 W of its TDP, and their memory adds half as much. */
static void an_estimate_is_the_curve_times_the_threads_part_of_the_tdp(void **state)
{
    static const double loads[] = {0, 0.1, 0.3, 0.5, 1}, shares[] = {0.12, 0.32, 0.535, 0.75, 1.02};

    OPEN("EnergySource Estimate");
    pj_format(scene.setup.cpu_model, sizeof scene.setup.cpu_model, SKYLAKE);
    for (size_t i = 0; i < PJ_LENGTH(loads); i++) {
        begin_at(loads[i]);
        scene_sweep(&scene);
        assert_near(series(&scene, "socket/0/power-estimated"), 30 * shares[i], 1e-6);
        assert_floor(PJ_ESTIMATED, PJ_FLOOR_PUBLISHED, 30 * shares[0]);
    }
    assert_explained("floor", "published");
}

/* The Arm ids are those of Linux's arch/arm64/include/asm/cputype.h. */
static void the_clouds_current_processors_are_known(void **state)
{
    static const char *const cases[][2] = {
        {"cpu:type:x86,ven0002fam001Amod0002", "Turin"},
        {"cpu:type:x86,ven0002fam001Amod0011", "(Turin), dense"},
        {"cpu:type:x86,ven0000fam0006mod00AD", "Granite Rapids"},
        {"0x00000000410fd490", "Neoverse N2"},
        {"0x000000006d0fd490", "Cobalt 100"},
        {"0x00000000410fd8e0", "Neoverse N3"},
        {"0x00000000410fd841", "Neoverse V3"},
        {"0x00000000c00fac30", "AmpereOne"},
        {"0x00000000c00fac40", "AmpereOne"},
    };

    for (size_t i = 0; i < PJ_LENGTH(cases); i++) {
        const struct pj_processor *processor = pj_processor_find(cases[i][0]);

        assert_non_null(processor);
        assert_non_null(strstr(processor->name, cases[i][1]));
    }

    /* A Ryzen of the same family as Turin. */
    assert_null(pj_processor_find("cpu:type:x86,ven0002fam001Amod0044"));
}

#define TEST(function) cmocka_unit_test_teardown(function, close_scene)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_third_of_the_power_at_a_light_load_is_assumed_from_the_first_sweep),
        TEST(the_same_machine_gets_the_same_floor_if_it_is_only_ever_seen_busy),
        TEST(dram_has_a_larger_share_and_no_load_is_lighter_than_a_tenth),
        TEST(an_odd_sweep_does_not_lower_it_for_good),
        TEST(one_false_reading_does_not_lower_it_for_good),
        TEST(the_published_totals_balance_if_the_first_reading_is_late),
        TEST(a_floor_that_is_learned_or_given_takes_its_place),
        TEST(the_state_file_gets_no_trace_of_it),
        TEST(a_meter_that_is_the_only_sensor_has_one_too),
        TEST(beside_sockets_the_rest_has_none_and_workloads_do_not_pay_for_that),
        TEST(with_idle_platform_watts_workloads_pay_for_just_what_is_above_them),
        TEST(what_a_slow_meter_misses_hardly_moves_its_floor),
        TEST(a_learned_k_is_not_moved_by_it_and_a_learned_base_does_not_hide_it),
        TEST(a_steady_load_is_divided_half_by_cycles_and_half_by_cpu_time_for_good),
        TEST(an_estimate_is_the_curve_times_the_threads_part_of_the_tdp),
        cmocka_unit_test(the_clouds_current_processors_are_known),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
