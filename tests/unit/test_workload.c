/* SPDX-License-Identifier: MIT */
#include "support.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/name.h"
#include "collect/usage.h"
#include "track/workload.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define ROOT "/sys/fs/cgroup"
#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define BY_ID "container_0123456789ab"

/* The series that a cgroup would have of its own, or "-". */
static const char *series_below(const char *root, const char *below, struct pj_workload *workload)
{
    static char name[PJ_NAME_SIZE];
    struct pj_labels labels = {0};
    char path[PATH_MAX], flat[PATH_MAX];

    snprintf(path, sizeof path, "%s%s", root, strcmp(below, "/") == 0 ? "" : below);
    pj_workload_recognise(path, strlen(root), workload);
    if (workload->role == PJ_ROLE_NONE || workload->role == PJ_ROLE_HOME ||
        workload->role == PJ_ROLE_POD || workload->role == PJ_ROLE_PART ||
        workload->path_length < strlen(path))
        return "-";

    assert_int_equal(pj_workload_labels(workload, below, &labels), 0);
    pj_labels_flatten(&labels, PJ_SCOPE_WORKLOAD, flat);
    pj_name_make(name, sizeof name - 1, flat);
    pj_labels_clear(&labels);
    return name;
}

static void expect(const char *root, const char *below, const char *series)
{
    struct pj_workload workload;
    const char *found = series_below(root, below, &workload);

    if (strcmp(found, series) != 0)
        fail_msg("%s%s is %s, not %s", root, below, found, series);
}

static int check_table(const char *path)
{
    enum {
        PATH,
        SERIES,
        KIND,
        RUNTIME,
        CONTAINER_ID,
        POD_UID,
        N_COLUMNS
    };
    FILE *table = fopen(path, "r");
    char line[PATH_MAX];
    int n_rows = 0;

    assert_non_null(table && fgets(line, sizeof line, table) ? table : NULL);
    for (; fgets(line, sizeof line, table); n_rows++) {
        const char *row[N_COLUMNS];
        struct pj_workload workload;
        char *rest = line;

        for (int i = 0; i < N_COLUMNS; i++)
            row[i] = strsep(&rest, "\t");
        expect(ROOT, row[PATH], row[SERIES]);

        series_below(ROOT, row[PATH], &workload);
        if (strcmp(row[KIND], "container") == 0 && strcmp(row[CONTAINER_ID], "-") != 0) {
            assert_string_equal(workload.id, row[CONTAINER_ID]);
            assert_string_equal(workload.pod_id[0] ? workload.pod_id : "-", row[POD_UID]);
        }
    }
    fclose(table);
    return n_rows;
}

static void every_known_path_gets_its_series(void **state)
{
    assert_true(check_table(TEST_DATA "/cgroup_paths.tsv") > 60);
    assert_true(check_table(TEST_DATA "/more_cgroup_paths.tsv") > 30);
}

static void other_paths_of_the_same_families(void **state)
{
    static const char *const cases[][2] = {
        {"/a/b/c/docker-" ID ".scope", BY_ID},
        {"/k8s.io/" ID, BY_ID},
        {"/libpod_parent/" ID, "-"},
        {"/libpod_parent/" ID "/libpod-" ID, BY_ID},
        {"/libpod_parent/" ID "/conmon", "-"},
        {"/system.slice/" ID ".service", "-"},
        {"/system.slice/system.slice:docker:" ID, BY_ID},
        {"/user.slice/user-1000.slice/user@1000.service/app.slice/web.service/libpod-payload-" ID,
         BY_ID},
        {"/user.slice/user-1000.slice/user@1000.service/app.slice/editor.scope", "user_1000"},
        {"/user.slice/user-1000.slice/user@1000.service/app.slice/dbus.socket", "-"},
        {"/user.slice/user-1000.slice/user@1000.service/lxc.payload.dev", "container_dev"},
        {"/lxc.payload.project_web", "container_project_web"},
        {"/lxc.monitor/101", "-"},
        {"/machine.slice/machine-qemu\\x2d12\\x2d2024\\x2ddb.scope", "vm_2024-db"},
        {"/machine/prod.partition/old.libvirt-qemu", "vm_old"},
        {"/system.slice/node7_slurmstepd.scope/job_12", "job_12"},
        {"/slurm_node7/uid_5/job_13", "job_13"},
        {"/system.slice/system-getty.slice/getty@tty1.service", "service_getty_tty1"},
        {"/system.slice/run-r1f.scope", "system_slice_run-r1f_scope"},
        {"/docker-abc.scope", "docker-abc_scope"},
        {"/site_jobs.service/jobid/77.pbs.example.org", "job_77"},
        {"/pbs_jobs.service/jobs/5105.2", "job_5105_2"},
        {"/pbs_jobs.service/jobs/5105.12", "job_5105_12"},
        {"/pbspro.slice/pbspro-5107\\x5b3\\x5d.head01.slice", "job_5107_3"},
        {"/system.slice/pbs.service", "service_pbs"},
        {"/system.slice/runner.service/jobs/12", "-"},
        {"/lsf/tundra/job.6201[4].30417.1790000123", "job_6201_4"},
        {"/oar/m_dupont_2_8802", "job_8802"},
        {"/site/condor_scratch_slot2@wn17", "job_slot2"},
        {"/system.slice/run-r53ec742d3a1486b681d65d0fcbd30c52.scope", "service_run"},
        {"/system.slice/run-user-1000.mount", "-"},
        {"/system.slice/sshd@7-2001:db8::1:22-2001:db8::9:51234.service", "service_sshd"},
        {"/system.slice/sshd@7-unknown.service", "service_sshd"},
        {"/system.slice/backup@2024-01-15.service", "service_backup_2024-01-15"},
        {"/ecs/53ec742d3a1486b681d65d0fcbd30c52", "-"},
        {"/machine.slice/web.scope", "container_web"},
        {"/machine.slice/web.scope/payload/system.slice/nginx.service", "-"},
        {"/system.slice/web.service/payload/system.slice", "container_web"},
        {"/machine.slice/systemd-vmspawn@x.service", "vm_x"},
    };

    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        expect(ROOT, cases[i][0], cases[i][1]);
}

static void what_is_above_the_root_lends_context_and_claims_nothing(void **state)
{
    expect(ROOT "/lxc", "/101", "container_101");
    expect(ROOT "/user.slice/user-7.slice", "/session-1.scope", "user_7");
    expect(ROOT "/user.slice/user-7.slice/session-1.scope/test", "/a", "a");
    expect(ROOT "/lxc.payload.guest", "/system.slice/nginx.service", "service_nginx");
    expect(ROOT "/batch.service", "/a", "a");
}

static void io_is_summed_over_devices(void **state)
{
    char *dir = unpack_machine("vm_nothing");
    struct pj_usage_roots roots = {0};
    struct pj_usage before, now;

    snprintf(roots.of[PJ_IO].path, PATH_MAX, "%s", dir);
    roots.of[PJ_IO].v1 = true;
    roots.disks.sysfs = dir;
    put_file(dir, "a/blkio.throttle.io_service_bytes_recursive", "");
    pj_usage_read(&roots, "/a", &(struct pj_usage){0}, &before);
    put_file(dir, "a/blkio.throttle.io_service_bytes_recursive",
             "8:0 Read 10\n8:0 Write 1\n8:0 Total 11\n8:16 Read 5\nTotal 16");
    pj_usage_read(&roots, "/a", &(struct pj_usage){0}, &now);

    pj_usage_subtract(&now, &before);
    assert_int_equal(now.figures[PJ_READ_BYTES], 15);
    assert_int_equal(now.figures[PJ_WRITE_BYTES], 1);
    assert_false(pj_usage_has(&now, PJ_READS) || pj_usage_has(&now, PJ_MEMORY_BYTES));
    remove_tree(dir);
}

static void a_request_through_lvm_on_luks_counts_once(void **state)
{
    static const char stat[] = "8:0 rbytes=100 wbytes=0\n"
                               "8:16 rbytes=7 wbytes=0\n"
                               "253:0 rbytes=100 wbytes=50\n"
                               "253:1 rbytes=60 wbytes=50\n"
                               "253:2 rbytes=40 wbytes=0";
    char *dir = unpack_machine("vm_nothing");
    struct pj_disks disks = {.sysfs = dir};
    uint64_t sum;

    put_file(dir, "dev/block/253:0/slaves/sda2/dev", "8:2");
    put_file(dir, "dev/block/253:1/slaves/dm-0/slaves/sda2/dev", "8:2");
    put_file(dir, "dev/block/253:2/slaves/dm-0/slaves/sda2/dev", "8:2");
    assert_true(pj_disks_sum(&disks, stat, " rbytes=", &sum) == 0 && sum == 107);
    assert_true(pj_disks_sum(&disks, stat, " wbytes=", &sum) == 0 && sum == 50);
    remove_tree(dir);
}

static uint64_t memory_used(struct pj_usage_roots *roots, struct pj_memory_cache *memo)
{
    PJ_AUTO_CLOSE int root_fd = pj_usage_open_memory(roots);
    struct pj_usage usage = {0};

    pj_usage_read_memory(roots, root_fd, "/a", memo, &usage);
    assert_true(pj_usage_has(&usage, PJ_MEMORY_BYTES));
    return usage.figures[PJ_MEMORY_BYTES];
}

static void memory_is_read_while_it_changes_and_then_once_a_minute(void **state)
{
    char *dir = unpack_machine("vm_nothing");
    struct pj_usage_roots roots = {0};
    struct pj_memory_cache memo = {0};

    snprintf(roots.of[PJ_MEMORY].path, PATH_MAX, "%s", dir);
    put_file(dir, "a/memory.current", "1000");
    put_file(dir, "a/memory.stat", "anon 900\ninactive_file 100");
    assert_int_equal(memory_used(&roots, &memo), 900);
    put_file(dir, "a/memory.current", "2000");
    assert_int_equal(memory_used(&roots, &memo), 1900);

    memo.changed_ns = 1;
    assert_int_equal(memory_used(&roots, &memo), 1900);
    put_file(dir, "a/memory.stat", "inactive_file 2100");
    assert_int_equal(memory_used(&roots, &memo), 1900);

    memo.expires_ns -= MIN(60 * PJ_SECOND, memo.expires_ns);
    assert_int_equal(memory_used(&roots, &memo), 0);

    /* With MemoryInterval, even one that has run waits its turn, and is then read. */
    roots.memory_interval_ns = 3600 * PJ_SECOND;
    for (int i = 3; i <= 4; i++) {
        put_file(dir, "a/memory.current", i == 3 ? "3100" : "4100");
        memo.may_have_run = true;
        assert_int_equal(memory_used(&roots, &memo), 1000);
    }
    memo.earliest_ns = 0;
    assert_int_equal(memory_used(&roots, &memo), 2000);
    remove_tree(dir);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_known_path_gets_its_series),
        cmocka_unit_test(other_paths_of_the_same_families),
        cmocka_unit_test(what_is_above_the_root_lends_context_and_claims_nothing),
        cmocka_unit_test(io_is_summed_over_devices),
        cmocka_unit_test(a_request_through_lvm_on_luks_counts_once),
        cmocka_unit_test(memory_is_read_while_it_changes_and_then_once_a_minute),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
