/* SPDX-License-Identifier: MIT */
/* What the state file keeps, and what a VM's tree gets. A socket idles at 30 W, and a CPU adds 10.
 */
#include "node.h"

#include "base/file.h"
#include "schema/handover.h"
#include "store/calibration_json.h"
#include "store/guests.h"

#include <math.h>
#include <string.h>

#define SAMPLE "calibration-gpu-v1.json"

static struct scene scene;
static struct pj_error error;

static void open_scene(void)
{
    scene_open(&scene, (const char *const[]){"Accelerators true", NULL});
}

static struct pj_calibration *calibration(void)
{
    return pj_accounting_calibration(scene.accounting);
}

/* Teaches a model, both kinds of floor and k, and then starts again without them. */
static json_t *learn_and_restart(void)
{
    json_t *saved;

    open_scene();
    for (int i = 0; i < 40; i++) {
        scene_begin(&scene, PJ_SECOND, 1);
        scene_unmonitored(&scene, 0, i % 4);
        scene_energy(&scene, PJ_PACKAGE, 0, (uint64_t)(30 + 10 * (i % 4)) * JOULE);
        scene.snapshot.devices[scene.snapshot.n_devices++] =
            (struct pj_device_sample){PJ_BY_USE, 0, NAN, "a", false};
        scene_energy(&scene, PJ_ACCELERATOR, 0, 60 * JOULE);
        scene_sweep(&scene);
    }
    calibration()->factor.learned = (struct pj_k_estimate){.k = 0.25, .std_error = 0.03};
    assert_int_equal(pj_calibration_pack(calibration(), 1, &saved), 0);
    scene_close(&scene);
    open_scene();
    return saved;
}

static const struct pj_model *assert_floors_and_k(void)
{
    const struct pj_model *model = pj_calibration_find_model(calibration(), PJ_PACKAGE, 0);

    assert_true(model && model->floor.known && calibration()->devices[0].floor.known);
    assert_near(model->floor.watts, 30, 0.01);
    assert_near(calibration()->devices[0].floor.watts, 60, 0);
    assert_near(calibration()->factor.learned.k, 0.25, 0);
    return model;
}

static void all_that_was_learned_comes_back(void **state)
{
    PJ_AUTO(json_decref) json_t *saved = learn_and_restart();

    assert_int_equal(pj_calibration_unpack(saved, 1, calibration(), &error), 0);
    assert_near(assert_floors_and_k()->weight, 1, 0);
    scene_close(&scene);
}

static void the_sample_with_a_gpu_and_k_opens_whole(void **state)
{
    PJ_AUTO(json_decref) json_t *sample = json_load_file(TEST_DATA "/" SAMPLE, 0, NULL);

    open_scene();
    assert_int_equal(pj_calibration_unpack(sample, 1, calibration(), &error), 0);
    assert_near(assert_floors_and_k()->weight, 1, 0);
    scene_close(&scene);
}

static void with_other_events_only_the_fit_is_lost(void **state)
{
    PJ_AUTO(json_decref) json_t *saved = learn_and_restart();

    scene.setup.events.items[1] = (struct pj_event_info){"branches", true, false};
    assert_int_equal(pj_calibration_unpack(saved, 1, calibration(), &error), PJ_FLOORS_ONLY);
    assert_near(assert_floors_and_k()->weight, 0, 0);
    scene_close(&scene);
}

static void nothing_is_taken_from_other_hardware(void **state)
{
    PJ_AUTO(json_decref) json_t *saved = learn_and_restart();

    scene.setup.n_cpus *= 2;
    assert_int_equal(pj_calibration_unpack(saved, 1, calibration(), &error), -EINVAL);
    assert_non_null(strstr(error.text, "other hardware"));
    assert_int_equal(calibration()->n_models, 0);
    scene_close(&scene);
}

static void add_machine(uint64_t id, const char *name, uid_t owner)
{
    struct pj_labels *labels = scene_cgroup(&scene, id, name, NULL)->labels;

    labels->kind = PJ_KIND_VM;
    labels->owner = owner;
    scene_work(&scene, 0, 1, 0, 0);
}

/* One second of a machine of root's, and one of a user's. Returns the joules in the first's tree.
 */
static uint64_t hand_over(const char *directory, const char *share_idle)
{
    char text[PJ_HANDOVER_SIZE];
    struct pj_handover totals;
    struct transcript heard;

    transcript_init(&heard);
    scene_open(&scene, (const char *const[]){"IdleWatts 30", share_idle, NULL});
    pj_format_new(&scene.options.guest_powercap, "%s/%s", directory, share_idle);
    scene.options.host_name = "host";

    void *sink = pj_guests_sink.open(&scene.options, &heard.log);
    scene_begin(&scene, PJ_SECOND, 1);
    add_machine(1, "roots", 0);
    add_machine(2, "users", 1000);
    scene_energy(&scene, PJ_PACKAGE, 0, 50 * JOULE);
    scene_sweep(&scene);
    pj_guests_sink.take_results(sink, scene.allocation, scene.report);
    pj_guests_sink.close(sink);

    const char *top = scene.options.guest_powercap;
    assert_int_equal(pj_file_read(top, "users/" PJ_HANDOVER_FILE, text, sizeof text), -ENOENT);
    assert_true(pj_file_read(top, "roots/" PJ_HANDOVER_FILE, text, sizeof text) >= 0);
    assert_int_equal(pj_handover_parse(text, &totals), 0);
    scene_close(&scene);
    return totals.energy_uj[PJ_PACKAGE];
}

static void only_roots_machine_gets_a_tree_and_the_floor_only_with_share_idle(void **state)
{
    assert_int_equal(hand_over(*state, "ShareIdle false"), 10 * JOULE);
    assert_int_equal(hand_over(*state, "ShareIdle true"), (10 + 15) * JOULE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_that_was_learned_comes_back),
        cmocka_unit_test(the_sample_with_a_gpu_and_k_opens_whole),
        cmocka_unit_test(with_other_events_only_the_fit_is_lost),
        cmocka_unit_test(nothing_is_taken_from_other_hardware),
        cmocka_unit_test(only_roots_machine_gets_a_tree_and_the_floor_only_with_share_idle),
    };

    return cmocka_run_group_tests(tests, make_directory, remove_directory);
}
