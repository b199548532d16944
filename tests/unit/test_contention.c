/* SPDX-License-Identifier: MIT */
/* Who waits and who is blamed, exactly. Each sweep lasts a second, on a host with three CPUs. */
#include "scene.h"

#include "base/clock.h"
#include "base/text.h"
#include "output/evidence.h"

#include <math.h>

#define N_CPUS 3
#define ABSENT (-1)
#define assert_series(key, expected)                                                               \
    check_near(series(&scene, key), expected, 1e-9, key, __FILE__, __LINE__)

struct load {
    double ran_s[N_CPUS];
    double full_s, some_s, throttled_s, outer_s, memory_s, io_s;
};

static struct scene scene;
static struct pj_evidence evidence;

static int begin(void **state)
{
    struct pj_snapshot *snapshot = &scene.snapshot;

    scene_open(&scene, (const char *const[]){"ReportContention true", NULL});
    scene_begin(&scene, PJ_SECOND, 1);
    assert_int_equal(PJ_RESERVE(snapshot->cpus, snapshot->cpus_capacity, N_CPUS), 0);
    for (size_t cpu = 0; cpu < N_CPUS; cpu++)
        snapshot->cpus[cpu] = (struct pj_cpu_sample){0};
    snapshot->has_contention = true;
    snapshot->n_cpus = N_CPUS;
    return 0;
}

static int end(void **state)
{
    pj_evidence_clear(&evidence);
    evidence = (struct pj_evidence){0};
    scene_close(&scene);
    return 0;
}

static void set_seconds(struct pj_sample *sample, enum pj_figure figure, double seconds)
{
    pj_usage_set(&sample->usage, figure, (uint64_t)(seconds * 1e6 + 0.5));
}

static void add(const char *name, const char *pod, struct load load)
{
    struct pj_snapshot *snapshot = &scene.snapshot;
    struct pj_sample *sample = scene_cgroup(&scene, snapshot->cgroups.count + 1, name, pod);

    for (size_t cpu = 0; cpu < N_CPUS; cpu++) {
        uint64_t ran_ns = (uint64_t)(load.ran_s[cpu] * 1e9 + 0.5);

        if (ran_ns == 0)
            continue;
        scene_work(&scene, 0, load.ran_s[cpu], 0, 0);
        if (snapshot->n_cpus > 0)
            pj_snapshot_add_stay(snapshot, sample, (struct pj_stay){cpu, ran_ns});
        snapshot->cpus[cpu].busy_ns += ran_ns;
    }
    set_seconds(sample, PJ_CPU_FULL_US, load.full_s);
    set_seconds(sample, PJ_CPU_SOME_US, load.some_s > 0 ? load.some_s : load.full_s);
    set_seconds(sample, PJ_THROTTLED_US, load.throttled_s);
    set_seconds(sample, PJ_OUTER_THROTTLED_US, load.outer_s);
    set_seconds(sample, PJ_MEMORY_SOME_US, load.memory_s);
    set_seconds(sample, PJ_IO_SOME_US, load.io_s);
}

static enum pj_hindrance judge(const char *name)
{
    pj_evidence_clear(&evidence);
    evidence = (struct pj_evidence){0};
    assert_int_equal(pj_evidence_add(&evidence, scene.accounting, find_subject(&scene, name)), 0);
    return pj_evidence_judge(&evidence);
}

static void those_on_its_cpu_are_blamed_by_their_time_there(void **state)
{
    add("victim", NULL, (struct load){.ran_s = {0.2}, .full_s = 0.4});
    add("culprit", NULL, (struct load){.ran_s = {0.6}});
    add("minor", NULL, (struct load){.ran_s = {0.1, 0.9}});
    add("bystander", NULL, (struct load){.ran_s = {0, 0, 1}});
    scene.snapshot.cpus[0].busy_ns = PJ_SECOND;
    scene_sweep(&scene);

    assert_series("cgroup/victim/percent-waiting", 40);
    assert_series("cgroup/victim/percent-waiting_caused", 0);
    assert_series("cgroup/culprit/percent-waiting_caused", 30);
    assert_series("cgroup/minor/percent-waiting_caused", 5);
    assert_series("cgroup/bystander/percent-waiting_caused", 0);
    assert_series("cgroup/victim/percent-pressure_cpu_full", ABSENT);

    assert_int_equal(judge("victim"), PJ_NEIGHBOURS);
    assert_int_equal(evidence.n_suspects, 3);
    assert_string_equal(evidence.suspects[0]->name, "culprit");
    assert_int_equal(judge("bystander"), PJ_NO_HINDRANCE);
}

static void a_quota_is_not_waiting_and_is_nobodys_fault(void **state)
{
    add("wide", NULL, (struct load){.ran_s = {0.25, 0.25}, .full_s = 0.75, .throttled_s = 1.5});
    add("inner", NULL, (struct load){.ran_s = {0, 0, 0.2}, .full_s = 0.8, .outer_s = 2});
    add("neighbour", NULL, (struct load){.ran_s = {0.7, 0.7, 0.7}});
    scene_sweep(&scene);

    assert_series("cgroup/wide/percent-waiting", 0);
    assert_series("cgroup/inner/percent-waiting", 0);
    assert_series("cgroup/neighbour/percent-waiting_caused", 0);
    assert_int_equal(judge("wide"), PJ_THROTTLED);
    assert_int_equal(judge("inner"), PJ_THROTTLED);
}

static void a_mean_over_cpus_becomes_their_sum(void **state)
{
    add("a", NULL, (struct load){.ran_s = {0.5, 0.5, 0.5}, .full_s = 0.5});
    add("b", NULL, (struct load){.ran_s = {0.5, 0.5, 0.5}, .full_s = 0.5});
    scene_sweep(&scene);
    assert_series("cgroup/a/percent-waiting", 150);
    assert_series("cgroup/a/percent-waiting_caused", 150);
}

static void a_thread_that_moves_slowly_between_cpus_is_not_taken_for_many(void **state)
{
    scene.snapshot.end_ns += 5 * PJ_SECOND;
    add("wanderer", NULL,
        (struct load){.ran_s = {0.6, 0.6, 0.6}, .full_s = 4.2, .throttled_s = 4.2});
    add("innocent", NULL, (struct load){.ran_s = {2, 2, 2}});
    scene_sweep(&scene);

    assert_true(fabs(series(&scene, "cgroup/wanderer/percent-waiting")) < 1e-6);
    assert_int_equal(judge("wanderer"), PJ_THROTTLED);
}

static void a_pod_whose_containers_wait_for_each_other_holds_itself_back(void **state)
{
    add("app", "api", (struct load){.ran_s = {0.5}, .full_s = 0.5});
    add("proxy", "api", (struct load){.ran_s = {0.5}, .full_s = 0.5});
    scene_sweep(&scene);

    assert_series("pod/shop_api/percent-waiting", 100);
    assert_int_equal(judge("k8s_shop_api_app"), PJ_NEIGHBOURS);
    assert_int_equal(judge("shop_api"), PJ_ITSELF);
}

static void without_cpus_there_is_waiting_and_no_suspect(void **state)
{
    scene.snapshot.n_cpus = 0;
    add("victim", NULL, (struct load){.ran_s = {0.5}, .full_s = 0.5});
    add("culprit", NULL, (struct load){.ran_s = {0.5}});
    scene_sweep(&scene);

    assert_series("cgroup/victim/percent-waiting", 50);
    assert_series("cgroup/culprit/percent-waiting_caused", ABSENT);
    assert_int_equal(judge("victim"), PJ_NEIGHBOURS);
    assert_true(evidence.n_suspects == 0 && !evidence.is_known[PJ_STEAL]);
}

static void the_largest_loss_is_the_verdict_if_it_matters(void **state)
{
    add("robbed", NULL, (struct load){.ran_s = {1}});
    add("thrashing", NULL, (struct load){.ran_s = {0, 0.2}, .memory_s = 0.5, .io_s = 0.7});
    add("reading", NULL, (struct load){.ran_s = {0, 0.2}, .memory_s = 0.1, .io_s = 0.7});
    add("dozing", NULL, (struct load){.ran_s = {0, 0.005}, .full_s = 0.01});
    add("crowded", NULL, (struct load){.ran_s = {0, 0, 1}, .some_s = 1});
    scene.snapshot.cpus[0].stolen_ns = PJ_SECOND / 3;
    scene_sweep(&scene);

    assert_int_equal(judge("robbed"), PJ_STEAL);
    assert_int_equal(judge("thrashing"), PJ_MEMORY_STALL);
    assert_int_equal(judge("reading"), PJ_IO_STALL);
    assert_int_equal(judge("dozing"), PJ_NO_HINDRANCE);
    assert_int_equal(judge("crowded"), PJ_ITSELF);
}

/* The series take a short cut, and `why` goes through the pairs. */
static void what_each_caused_is_the_sum_of_what_its_victims_put_down_to_it(void **state)
{
    struct dice dice = {1};
    double blame_s[12] = {0};

    for (size_t i = 0; i < PJ_LENGTH(blame_s); i++) {
        struct load load = {.full_s = uniform(&dice, 0.01, 0.2)};
        char name[8];

        for (size_t cpu = 0; cpu < N_CPUS; cpu++)
            load.ran_s[cpu] = cpu == i % N_CPUS || roll(&dice, 2) ? uniform(&dice, 0.01, 0.08) : 0;
        pj_format(name, sizeof name, "c%zu", i);
        add(name, NULL, load);
    }
    scene_sweep(&scene);

    const struct pj_contention *contention = pj_accounting_contention(scene.accounting);
    double waited_s = 0, caused_s = 0;

    for (size_t i = 0; i < PJ_LENGTH(blame_s); i++)
        pj_contention_blame(contention, &scene.snapshot, i, blame_s);
    for (size_t i = 0; i < PJ_LENGTH(blame_s); i++) {
        assert_near(contention->waits[i].caused_s, blame_s[i], 1e-9);
        waited_s += contention->waits[i].for_others_s;
        caused_s += blame_s[i];
    }
    assert_true(waited_s > 0);
    assert_near(caused_s, waited_s, 1e-9);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, begin, end)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(those_on_its_cpu_are_blamed_by_their_time_there),
        TEST(a_quota_is_not_waiting_and_is_nobodys_fault),
        TEST(a_mean_over_cpus_becomes_their_sum),
        TEST(a_thread_that_moves_slowly_between_cpus_is_not_taken_for_many),
        TEST(a_pod_whose_containers_wait_for_each_other_holds_itself_back),
        TEST(without_cpus_there_is_waiting_and_no_suspect),
        TEST(the_largest_loss_is_the_verdict_if_it_matters),
        TEST(what_each_caused_is_the_sum_of_what_its_victims_put_down_to_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
