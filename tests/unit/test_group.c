/* SPDX-License-Identifier: MIT */
/* Against the real kernel, on the calling thread. */
#include "support.h"

#include "perf/mmap_seq.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/mman.h>

#define PAGES 500

static const struct pj_group_spec spec = {
    .count = 2,
    .members = {{{PERF_TYPE_SOFTWARE, {PERF_COUNT_SW_DUMMY}, .exclude.kernel = true},
                 .event = PJ_NO_EVENT},
                {{PERF_TYPE_SOFTWARE, {PERF_COUNT_SW_PAGE_FAULTS}, .exclude.kernel = true},
                 .event = 0}},
};

static struct pj_files files;

static struct pj_group *open_group(void)
{
    struct pj_group *group = NULL;

    pj_files_init(&files, 3);

    int err = pj_group_open(&spec, (struct pj_target){.kind = PJ_TARGET_SELF}, &files, &group);
    if (err == -EACCES && geteuid() != 0) {
        print_message("skipped: kernel.perf_event_paranoid lets only root count\n");
        skip();
    }
    assert_int_equal(err, 0);
    return group;
}

static void fault(void)
{
    size_t size = PAGES * (size_t)getpagesize();
    char *memory = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    for (size_t at = 0; at < size; at += (size_t)getpagesize())
        memory[at] = 1;
    munmap(memory, size);
}

static uint64_t faults_of(struct pj_group *group)
{
    struct pj_delta delta;

    assert_int_equal(pj_group_read(group, &delta), 0);
    assert_true(!delta.broken && delta.enabled_ns == delta.running_ns);
    return delta.counts[1];
}

static void a_group_is_enabled_disabled_and_reset_as_a_whole(void **state)
{
    struct pj_group *group = open_group();

    fault();
    assert_int_equal(pj_group_disable(group), 0);
    assert_in_range(faults_of(group), PAGES, 1.5 * PAGES);
    fault();
    assert_int_equal(faults_of(group), 0);

    assert_int_equal(pj_group_enable(group), 0);
    fault();
    assert_int_equal(pj_group_reset(group), 0);
    fault();
    assert_in_range(faults_of(group), PAGES, 1.5 * PAGES);
    pj_group_free(group);
}

static void a_group_that_has_not_run_need_not_be_read(void **state)
{
    struct pj_group *group = open_group();
    struct pj_mmap_seq seq;
    struct pj_delta delta;

    assert_true(pj_mmap_seq_works(group));
    pj_group_enable(group);
    pj_mmap_seq_attach(&seq, group);
    pj_group_disable(group);
    assert_int_equal(pj_mmap_seq_read(&seq, group, &delta), 0);
    assert_true(pj_mmap_seq_may_have_run(&seq));
    assert_int_equal(pj_mmap_seq_read(&seq, group, &delta), 0);
    assert_false(pj_mmap_seq_may_have_run(&seq));

    pj_group_enable(group);
    pj_group_disable(group);
    assert_true(pj_mmap_seq_may_have_run(&seq));

    pj_mmap_seq_detach(&seq);
    for (int i = 0; i < 2; i++)
        assert_int_equal(pj_mmap_seq_read(&seq, group, &delta), 0);
    assert_true(pj_mmap_seq_may_have_run(&seq));
    pj_group_free(group);
}

static void a_busy_group_is_unmapped_until_it_is_idle(void **state)
{
    struct pj_group *group = open_group();
    struct pj_mmap_seq seq;
    struct pj_delta delta;

    pj_mmap_seq_attach(&seq, group);
    for (int i = 0; i < 600; i++)
        assert_int_equal(pj_group_disable(group) | pj_group_enable(group), 0);
    pj_group_disable(group);
    assert_int_equal(pj_mmap_seq_read(&seq, group, &delta), 0);
    assert_true(!seq.sequence && pj_mmap_seq_may_have_run(&seq));

    for (int i = 0; i < 2; i++)
        assert_int_equal(pj_mmap_seq_read(&seq, group, &delta), 0);
    assert_false(pj_mmap_seq_may_have_run(&seq));
    pj_group_enable(group);
    assert_true(pj_mmap_seq_may_have_run(&seq));

    pj_mmap_seq_detach(&seq);
    pj_group_free(group);
}

static void a_failed_open_gives_back_every_descriptor(void **state)
{
    struct pj_group *group = open_group(), *second = NULL;

    assert_int_equal(
        pj_group_open(&spec, (struct pj_target){.kind = PJ_TARGET_SELF}, &files, &second),
        PJ_OVER_BUDGET);
    assert_null(second);
    assert_int_equal(files.held, 2);
    pj_group_free(group);
    assert_int_equal(files.held, 0);
}

static void a_cgroup_clock_that_jumps_or_stalls_is_fixed(void **state)
{
    const uint64_t ms = 1000000, jump = 7000000 * ms;
    /* Enabled and running, and then the running that is right, for 100 ms of cpu-clock. */
    const uint64_t cases[][3] = {{jump + 100 * ms, jump + 100 * ms, 100 * ms},
                                 {jump + 100 * ms, jump + 30 * ms, 30 * ms},
                                 {jump + 100 * ms, 30 * ms, 30 * ms},
                                 {0, 0, 100 * ms},
                                 {100 * ms, 0, 0}};

    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct pj_delta delta = {.enabled_ns = cases[i][0], .running_ns = cases[i][1]};

        pj_delta_fix_times(&delta, 100 * ms);
        assert_int_equal(delta.enabled_ns, 100 * ms);
        assert_int_equal(delta.running_ns, cases[i][2]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cgroup_clock_that_jumps_or_stalls_is_fixed),
        cmocka_unit_test(a_group_is_enabled_disabled_and_reset_as_a_whole),
        cmocka_unit_test(a_group_that_has_not_run_need_not_be_read),
        cmocka_unit_test(a_busy_group_is_unmapped_until_it_is_idle),
        cmocka_unit_test(a_failed_open_gives_back_every_descriptor),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
