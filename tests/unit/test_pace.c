/* SPDX-License-Identifier: MIT */
/* The finished figures of the option Metrics. The lab holds each formula to a whole pipeline. */
#include "scene.h"

#include "base/clock.h"

#include <math.h>
#include <string.h>

#define ABSENT (-1)
#define assert_series(key, expected)                                                               \
    check_near(series(&scene, key), expected, 1e-12, key, __FILE__, __LINE__)

static void each_cpu_gets_its_own_design_or_none(void **state)
{
    static const char *const cases[][2] = {
        {"cpu:type:x86,ven0000fam0006mod006A", "Ice Lake"},
        {"cpu:type:x86,ven0000fam0006mod008C", "Ice Lake"},
        {"cpu:type:x86,ven0000fam0006mod00CF", "Sapphire Rapids"},
        {"cpu:type:x86,ven0000fam0006mod00AD", "Sapphire Rapids"},
        {"cpu:type:x86,ven0000fam0006mod00AF", "Sierra Forest"},
        {"cpu:type:x86,ven0000fam0006mod0055", "none"}, /* Skylake */
        {"cpu:type:x86,ven0000fam0006mod0097", "none"}, /* Alder Lake */
        {"cpu:type:x86,ven0002fam0019mod0011", "Zen 4"},
        {"cpu:type:x86,ven0002fam0019mod00A0", "Zen 4"},
        {"cpu:type:x86,ven0002fam0019mod0001", "none"}, /* Zen 3 */
        {"cpu:type:x86,ven0002fam0019mod0021", "none"}, /* Zen 3 */
        {"cpu:type:x86,ven0002fam001Amod0002", "Zen 5"},
        {"cpu:type:x86,ven0002fam001Amod0050", "none"}, /* Zen 6 */
        {"0x00000000411fd401", "Neoverse V1"},
        {"0x00000000410fd492", "Neoverse N2 before r0p3"},
        {"0x00000000410fd493", "Neoverse N2"},
        {"0x00000000411fd490", "Neoverse N2"},
        {"0x00000000410fd4f1", "Neoverse V2"},
        {"0x00000000413fd0c1", "none"}, /* Neoverse N1 */
        {"", "none"},
    };

    for (size_t i = 0; i < PJ_LENGTH(cases); i++) {
        const struct pj_topdown *topdown = pj_topdown_for_cpu(cases[i][0]);

        assert_string_equal(topdown ? topdown->name : "none", cases[i][1]);
        assert_ptr_equal(pj_topdown_find(cases[i][1]), topdown);
    }
}

static void counts_that_cannot_be_right_give_no_parts(void **state)
{
    static const double wrong[][PJ_MAX_TOPDOWN_EVENTS] = {
        {0},
        {100, 0, 0, 300, 300}, /* nothing retires */
        {100, 200, 240, 0, 0}, /* the stalls are filtered */
        {100, 200, 240, 600, 600},
    };
    double parts[PJ_N_TOPDOWN_PARTS];

    for (size_t i = 0; i < PJ_LENGTH(wrong); i++) {
        pj_topdown_divide(pj_topdown_find("Zen 4"), wrong[i], parts);
        for (enum pj_topdown_part part = 0; part < PJ_N_TOPDOWN_PARTS; part++)
            assert_true(isnan(parts[part]));
    }
}

static void add_container(struct scene *scene, uint64_t id, const char *name,
                          const struct pj_operands *operands)
{
    struct pj_sample *sample = scene_cgroup(scene, id, name, "api");

    scene_work(scene, 0, (double)id, 2e9, 1e6 * (double)id);
    if (operands)
        pj_snapshot_add_operands(&scene->snapshot, sample, operands);
}

static void sweep_pod(struct scene *scene, bool has_metrics)
{
    static const struct pj_operands app = {
        {3e9, 1, 9e9, 9e6, 1e9, 1e7, 100, 300, 330, 90, 120, 60}};
    static const struct pj_operands proxy = {
        {3e9, 2, 1e9, 31e6, 3e9, 27e7, 300, 180, 180, 0, 1620, 0}};

    scene_open(scene, (const char *const[]){"IdleWatts 10", NULL});
    scene->setup.topdown = has_metrics ? pj_topdown_find("Zen 4") : NULL;
    scene_begin(scene, 2 * PJ_SECOND, 1);
    add_container(scene, 1, "app", has_metrics ? &app : NULL);
    add_container(scene, 2, "proxy", has_metrics ? &proxy : NULL);
    scene_cgroup(scene, 3, "asleep", "api");
    scene_energy(scene, PJ_PACKAGE, 0, 100 * JOULE);
    scene_sweep(scene);
}

static void a_pods_ratios_come_from_its_summed_counts(void **state)
{
    struct scene scene;

    sweep_pod(&scene, true);
    assert_series("cgroup/k8s_shop_api_app/frequency-effective", 3e9);
    assert_series("cgroup/k8s_shop_api_app/gauge-cache_misses_per_kilo_instruction", 1);
    assert_series("cgroup/k8s_shop_api_app/percent-branch_misses", 1);
    assert_series("cgroup/k8s_shop_api_app/percent-topdown_smt", 10);
    assert_series("cgroup/k8s_shop_api_asleep/frequency-effective", ABSENT);

    assert_series("pod/shop_api/frequency-effective", 2e9);
    assert_series("pod/shop_api/gauge-cache_misses_per_kilo_instruction", 4);
    assert_series("namespace/shop/percent-branch_misses", 7);
    assert_series("namespace/shop/percent-topdown_retiring", 20);
    assert_series("namespace/shop/percent-topdown_backend", 72.5);
    scene_close(&scene);
}

static void metrics_change_no_other_value(void **state)
{
    struct scene plain, scene;

    sweep_pod(&plain, false);
    sweep_pod(&scene, true);
    assert_true(series(&plain, "cgroup/k8s_shop_api_app/power-package") > 0);
    for (size_t i = 0; i < plain.report->count; i++) {
        char key[KEY_SIZE];

        series_key(&plain.report->values[i], key);
        check_near(series(&scene, key), series(&plain, key), 0, key, __FILE__, __LINE__);
    }
    scene_close(&plain);
    scene_close(&scene);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_cpu_gets_its_own_design_or_none),
        cmocka_unit_test(counts_that_cannot_be_right_give_no_parts),
        cmocka_unit_test(a_pods_ratios_come_from_its_summed_counts),
        cmocka_unit_test(metrics_change_no_other_value),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
