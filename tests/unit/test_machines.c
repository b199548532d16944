/* SPDX-License-Identifier: MIT */
/* Each tree in tests/data/machines, against what its header expects. These machines cannot be
 * booted, so the linker puts the function below in the place of trial opens: only what is read
 * from sysfs is tested here. */
#include "support.h"

#include "base/text.h"
#include "collect/counters.h"
#include "collect/energy/sensor.h"
#include "config/event_list.h"
#include "config/events_file.h"
#include "event/pfm.h"
#include "event/terms.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <string.h>

static size_t n_counters;
static bool generic_events_open, counts_guests;

/* NOLINTBEGIN(bugprone-reserved-identifier) */
int __wrap_pj_trial_run(const struct pj_group_spec *spec, struct pj_target target,
                        struct pj_files *files);

int __wrap_pj_trial_run(const struct pj_group_spec *spec, struct pj_target target,
                        struct pj_files *files)
{
    if (spec->members[0].code.type == PERF_TYPE_HARDWARE && !generic_events_open)
        return -ENOENT;
    if (!counts_guests && !spec->members[0].code.exclude.guest)
        return -EOPNOTSUPP;
    return spec->count > n_counters ? -EBUSY : 0;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static struct pj_options options;
static struct pj_machine machine;
static struct transcript heard;
static char text[4096];

static void boot(char *root)
{
    struct pj_error error;

    n_counters = 4;
    generic_events_open = counts_guests = true;
    transcript_init(&heard);
    pj_options_init(&options);
    options.sysfs_root = root;
    assert_int_equal(pj_machine_open(&machine, &options, &heard.log, &error), 0);
}

static void shut_down(void)
{
    pj_machine_close(&machine);
    remove_tree(PJ_TAKE(options.sysfs_root));
    pj_options_clear(&options);
}

/* "package:0@cpu2", or with the last part of a sensor's directory and its file. */
static const char *sensors_of(const struct pj_source *source)
{
    struct pj_sensors sensors = {0};

    text[0] = '\0';
    assert_int_equal(source->discover(machine.sysfs, machine.topology, &sensors), 0);
    for (const struct pj_sensor *s = sensors.items; s < sensors.items + sensors.count; s++) {
        const char *place = source == &pj_hwmon_source
                                ? strstr(s->dir, "hwmon/") + strlen("hwmon/hwmon")
                                : strrchr(s->dir, 'l') + 2;

        pj_append(text, sizeof text, " ", "%s%zu@", pj_domains[s->domain].name, s->socket);
        if (source == &pj_perf_source)
            pj_append(text, sizeof text, "", "%d", s->cpu);
        else
            pj_append(text, sizeof text, "", "%s%s%s", place, source == &pj_hwmon_source ? "/" : "",
                      source == &pj_hwmon_source ? s->file : "");
    }
    pj_sensors_clear(&sensors);
    return text;
}

/* "pmu{config config}" for each group, with "*scale" where that is not 1; then any refusal. */
static const char *plan_of(enum pj_plan_scope scope, const char *line)
{
    struct pj_plan_options plan_options = pj_counters_plan_options(&machine, scope);
    struct pj_plan *plan = pj_plan_new(&plan_options);
    PJ_AUTO_STRINGS struct pj_strings events = {0};

    assert_int_equal(pj_event_list_split(line, &events), 0);
    assert_int_equal(pj_plan_add_line(plan, &plan_options, &events), 0);

    text[0] = '\0';
    for (const struct pj_layout *layout = plan->layouts; layout < plan->layouts + plan->n_layouts;
         layout++) {
        for (const struct pj_group_spec *spec = layout->groups;
             spec < layout->groups + layout->n_groups; spec++) {
            pj_append(text, sizeof text, " ", "%s{", layout->pmu->name);
            for (size_t i = 0; i < spec->count; i++) {
                pj_append(text, sizeof text, i ? " " : "", "%" PRIx64,
                          spec->members[i].code.config[0]);
                if (spec->members[i].code.scale != 1)
                    pj_append(text, sizeof text, "", "*%g", spec->members[i].code.scale);
            }
            pj_append(text, sizeof text, "", "}");
        }
    }
    if (plan->n_refusals > 0)
        pj_append(text, sizeof text, " ", "%s", plan->refusals[0].why.text);
    pj_plan_free(plan);
    return text;
}

#define MEMORY "memory_read,memory_write"

static void a_vm_has_nothing(void **state)
{
    boot(unpack_machine("vm_nothing"));
    assert_string_equal(sensors_of(&pj_perf_source), "");
    assert_string_equal(sensors_of(&pj_powercap_source), "");
    assert_string_equal(sensors_of(&pj_hwmon_source), "");
    assert_string_equal(plan_of(PJ_PLAN_CGROUPS, "msr/event=0xffffffffffffffff/"),
                        "cpu{ffffffffffffffff}");
    shut_down();
}

static void zen2_has_holes_among_its_cpus(void **state)
{
    boot(unpack_machine("amd_zen2_offline_cpus"));

    struct pj_cpuset cpus = pj_machine_cpus(&machine);
    pj_cpuset_format(&cpus, text, sizeof text);
    assert_string_equal(text, "0-3,5,7");
    assert_string_equal(sensors_of(&pj_powercap_source), "package0@0");
    assert_int_equal(heard.n_lines, 0);

    put_file(options.sysfs_root, "devices/system/cpu/online", "0-5,7");
    put_file(options.sysfs_root, "devices/system/cpu/cpu4/topology/physical_package_id", "0");
    assert_true(pj_topology_refresh(machine.topology) &&
                pj_cpuset_has(&machine.topology->online, 4));
    shut_down();
}

static void milan_has_no_cores_or_dram_energy_and_counts_traffic_on_its_fabric(void **state)
{
    boot(unpack_machine("amd_zen3_milan_2s"));
    assert_string_equal(sensors_of(&pj_perf_source), "package0@0 package1@2");
    assert_string_equal(sensors_of(&pj_powercap_source), "package0@0 package1@1");
    assert_string_equal(sensors_of(&pj_hwmon_source),
                        "package0@0/energy5_input package1@0/energy6_input");
    assert_string_equal(plan_of(PJ_PLAN_SYSTEM, "memory_total"),
                        "amd_df{3807*64 3847*64 3887*64 38c7*64} amd_df{100003807*64 100003847*64 "
                        "100003887*64 1000038c7*64}");
    assert_int_equal(heard.n_lines, 0);
    shut_down();
}

static void amd_energy_may_have_a_counter_for_each_numa_node(void **state)
{
    char *root = unpack_machine("amd_zen3_milan_2s");

    put_file(root, "class/hwmon/hwmon0/energy7_label", "Esocket2");
    put_file(root, "class/hwmon/hwmon0/energy7_input", "1");
    put_file(root, "class/hwmon/hwmon0/energy8_label", "Esocket3");
    put_file(root, "class/hwmon/hwmon0/energy8_input", "1");
    boot(root);
    assert_string_equal(sensors_of(&pj_hwmon_source),
                        "package0@0/energy5_input package1@0/energy7_input");
    shut_down();
}

static void genoa_has_two_sockets_for_four_dies_and_energy_for_each_core(void **state)
{
    boot(unpack_machine("amd_zen4_genoa_2s"));
    assert_int_equal(machine.topology->n_sockets, 2);
    assert_string_equal(sensors_of(&pj_perf_source),
                        "package0@0 package1@4 cores0@0 cores0@1 cores0@2 cores0@3 cores1@4 "
                        "cores1@5 cores1@6 cores1@7");
    assert_string_equal(sensors_of(&pj_hwmon_source), "platform0@0/power1_average");
    assert_string_equal(plan_of(PJ_PLAN_SYSTEM, MEMORY),
                        "amd_umc_0{10a*64 20a*64} amd_umc_1{10a*64 20a*64} amd_umc_2{10a*64 "
                        "20a*64} amd_umc_3{10a*64 20a*64}");
    assert_string_equal(plan_of(PJ_PLAN_SYSTEM, "memory_total"),
                        "this host has no PMU that counts it");
    shut_down();
}

static void dies_mirror_one_counter_on_amd_and_are_summed_on_intel(void **state)
{
    char *intel = unpack_machine("amd_zen4_genoa_mirrored");

    boot(unpack_machine("amd_zen4_genoa_mirrored"));
    assert_string_equal(sensors_of(&pj_perf_source), "package0@0");
    assert_string_equal(sensors_of(&pj_powercap_source), "package0@0");
    shut_down();

    put_file(intel, "devices/system/cpu/modalias",
             "cpu:type:x86,ven0000fam0006mod0055:feature:,0000");
    boot(intel);
    assert_string_equal(sensors_of(&pj_perf_source), "package0@0 package0@2 package0@4 package0@6");
    assert_non_null(strstr(sensors_of(&pj_powercap_source), "package0@3 cores0@3:0"));
    shut_down();
}

static void altra_has_two_rails_and_events_that_need_values(void **state)
{
    boot(unpack_machine("arm_ampere_altra"));
    assert_string_equal(sensors_of(&pj_hwmon_source),
                        "package0@0/power1_input cores0@0/power1_input package0@0/power2_input");
    assert_string_equal(plan_of(PJ_PLAN_CGROUPS, "cycles,cache-misses,r24"),
                        "armv8_pmuv3_0{0 37 24}");
    assert_non_null(
        strstr(plan_of(PJ_PLAN_SYSTEM, "arm_cmn/watchpoint_up/"), "needs a value for wp_dev_sel"));
    assert_string_equal(
        plan_of(PJ_PLAN_SYSTEM,
                "arm_cmn/watchpoint_up,wp_dev_sel=1,wp_chn_sel=0,wp_grp=0,wp_val=1,wp_mask=0/"),
        "arm_cmn_0{1000000007770}");

    generic_events_open = false;
    assert_string_equal(plan_of(PJ_PLAN_CGROUPS, "cycles,instructions"), "armv8_pmuv3_0{11 8}");
    shut_down();
}

static void arm_takes_the_first_cache_that_the_core_has(void **state)
{
    char *root = unpack_machine("vm_nothing");

    put_file(root, "bus/event_source/devices/armv8_pmuv3/type", "8");
    put_file(root, "bus/event_source/devices/armv8_pmuv3/cpus", "0-1");
    put_file(root, "bus/event_source/devices/armv8_pmuv3/format/event", "config:0-15");
    put_file(root, "bus/event_source/devices/armv8_pmuv3/events/l2d_cache_refill", "event=0x17");
    boot(root);
    assert_string_equal(plan_of(PJ_PLAN_CGROUPS, "cache-misses"), "armv8_pmuv3{17}");
    shut_down();
}

static void hsmp_has_a_device_for_each_socket(void **state)
{
    char *root = unpack_machine("amd_zen4_genoa_2s");

    put_file(root, "class/hwmon/hwmon9/name", "amd_hsmp_hwmon");
    put_file(root, "class/hwmon/hwmon9/power1_input", "90000000");
    put_file(root, "class/hwmon/hwmon10/name", "amd_hsmp_hwmon");
    put_file(root, "class/hwmon/hwmon10/power1_input", "80000000");
    put_file(root, "class/hwmon/hwmon10/power1_cap", "400000000");
    boot(root);
    assert_string_equal(
        sensors_of(&pj_hwmon_source),
        "platform0@0/power1_average package0@9/power1_input package1@10/power1_input");
    shut_down();
}

static void grace_counts_reads_in_beats_and_writes_in_bytes(void **state)
{
    char *root = unpack_machine("arm_grace_2s");

    put_file(root, "bus/event_source/devices/nvidia_scf_pmu_0/type", "30");
    put_file(root, "bus/event_source/devices/nvidia_scf_pmu_0/cpumask", "0");
    put_file(root, "bus/event_source/devices/nvidia_scf_pmu_0/format/event", "config:0-32");
    put_file(root, "bus/event_source/devices/nvidia_scf_pmu_0/events/cmem_rd_data", "event=1");
    put_file(root, "bus/event_source/devices/nvidia_scf_pmu_0/events/cmem_wr_total_bytes",
             "event=2");
    boot(root);
    assert_string_equal(plan_of(PJ_PLAN_SYSTEM, MEMORY), "nvidia_scf_pmu_0{1*32 2}");
    shut_down();
}

static void
grace_numbers_its_sockets_in_order_and_offers_its_rails_as_a_second_package(void **state)
{
    char *root = unpack_machine("arm_grace_2s");

    put_file(root, "class/hwmon/hwmon6/device/name", "power_meter");
    put_file(root, "class/hwmon/hwmon6/device/power1_oem_info", "Module Power Socket 0");
    put_file(root, "class/hwmon/hwmon6/device/power1_average", "700000000");
    boot(root);
    assert_int_equal(machine.topology->cpus[3].socket, 1);
    assert_string_equal(sensors_of(&pj_hwmon_source),
                        "package0@0/device/power1_average cores0@1/device/power1_average "
                        "package0@1/device/power1_average package0@2/device/power1_average "
                        "package1@3/device/power1_average cores1@4/device/power1_average "
                        "package1@4/device/power1_average package1@5/device/power1_average "
                        "platform0@6/device/power1_average");
    shut_down();
}

static void icelake_counts_traffic_on_one_family_only(void **state)
{
    boot(unpack_machine("intel_icelake_2s"));
    assert_string_equal(plan_of(PJ_PLAN_SYSTEM, MEMORY),
                        "uncore_imc_0{f04*64 3004*64} uncore_imc_1{f04*64 3004*64}");
    assert_string_equal(sensors_of(&pj_powercap_source),
                        "package0@0 dram0@0:0 package1@1 dram1@1:0");
    assert_string_equal(plan_of(PJ_PLAN_CGROUPS, "skx::MEM_LOAD_RETIRED.L3_MISS"), "cpu{20d1}");
    assert_non_null(strstr(plan_of(PJ_PLAN_CGROUPS, "cpu/event=0x100/"), "does not fit"));

    assert_string_equal(plan_of(PJ_PLAN_CGROUPS, "cs,r1,r2,r3,r4,r5"), "cpu{1 2 3 4} cpu{5 3}");
    assert_non_null(strstr(heard.last, "{r1, r2, r3, r4} {r5, cs}"));
    shut_down();
}

static const char *plan_of_line(enum pj_plan_scope scope, const struct pj_strings *events)
{
    char line[512] = "";

    for (size_t i = 0; i < events->count; i++)
        pj_append(line, sizeof line, ",", "%s", events->items[i]);
    return plan_of(scope, line);
}

static void cadvisors_events_get_the_codes_and_boxes_that_they_get_there(void **state)
{
    static const char file[] =
        "{\"core\": {\"events\": [[\"raw\", \"generic\"], \"skx::INST_RETIRED:ANY_P\"],"
        " \"custom_events\": [{\"type\": 4, \"config\": [\"0x20d1\"], \"name\": \"raw\"},"
        "                   {\"config\": [\"1\"], \"name\": \"generic\"}]},"
        " \"uncore\": {\"events\": [\"uncore_imc/reads\", \"uncore_imc_1/cas_count_write\"],"
        " \"custom_events\": [{\"config\": [\"0x304\"], \"name\": \"uncore_imc/reads\"}]}}";
    struct pj_option_lines *core = &options.events, *uncore = &options.uncore_events;
    struct pj_error error;

    boot(unpack_machine("intel_icelake_2s"));
    assert_int_equal(pj_events_file_parse(file, core, uncore, &error), 0);
    assert_true(core->count == 2 && uncore->count == 2);
    assert_string_equal(plan_of_line(PJ_PLAN_CGROUPS, &core->items[0]), "cpu{20d1 1}");
    assert_string_equal(plan_of_line(PJ_PLAN_CGROUPS, &core->items[1]), "cpu{c0}");
    assert_string_equal(plan_of_line(PJ_PLAN_SYSTEM, &uncore->items[0]),
                        "uncore_imc_0{304} uncore_imc_1{304}");
    assert_string_equal(plan_of_line(PJ_PLAN_SYSTEM, &uncore->items[1]), "uncore_imc_1{3004*64}");
    shut_down();
}

static void raptorlake_has_two_types_of_core_and_psys_apart(void **state)
{
    boot(unpack_machine("intel_raptorlake_laptop"));
    assert_string_equal(plan_of(PJ_PLAN_CGROUPS, "instructions,mem-loads,cpu_core/slots/"),
                        "cpu_atom{a00000001 5d0} cpu_core{400000001 1cd 400}");
    assert_string_equal(sensors_of(&pj_powercap_source),
                        "package0@0 cores0@0:0 gpu0@0:1 platform0@1");
    assert_string_equal(
        plan_of(PJ_PLAN_SYSTEM, MEMORY),
        "uncore_imc_free_running_0{20ff*64 30ff*64} uncore_imc_free_running_1{20ff*64 30ff*64}");
    shut_down();
}

static void an_event_that_one_type_of_core_lacks_is_warned_of(void **state)
{
    PJ_AUTO_STRINGS struct pj_strings events = {0};
    struct pj_counters counters;
    struct pj_error error;

    boot(unpack_machine("intel_raptorlake_laptop"));
    pj_strings_add(&events, "cycles,cpu_core/topdown-retiring/,slots");
    assert_int_equal(pj_options_set(&options, "Events", &events, &error), 0);
    assert_int_equal(pj_counters_open(&counters, &machine, PJ_PLAN_CGROUPS, &error), 0);
    assert_int_equal(heard.n_lines, 1);
    assert_non_null(strstr(heard.last, "\"slots\" cannot be counted on cpu_atom"));
    pj_counters_close(&counters);
    shut_down();
}

static void a_name_from_sysfs_is_not_taken_for_a_raw_code(void **state)
{
    char *root = unpack_machine("intel_icelake_2s");

    put_file(root, "bus/event_source/devices/uncore_imc_free_running_0/events/read",
             "config=0x20ff");
    boot(root);
    assert_non_null(strstr(plan_of(PJ_PLAN_CGROUPS, "read"), "list the event in UncoreEvents"));
    assert_string_equal(plan_of(PJ_PLAN_CGROUPS, "rbad"), "cpu{bad}");
    shut_down();
}

static void what_libpfm4_encodes_is_taken_whole_or_refused(void **state)
{
    struct pj_error error;
    struct pj_code code;
    bool whole_family;

    assert_int_equal(pj_pfm_encode("skx::INST_RETIRED:ANY_P:k=0", &code, &whole_family, &error),
                     -EINVAL);
    assert_int_equal(pj_pfm_encode("skx::INST_RETIRED:ANY_P:mg=1", &code, &whole_family, &error),
                     -EINVAL);
    if (pj_pfm_encode("rapl::RAPL_ENERGY_PKG", &code, &whole_family, &error) == 0)
        assert_int_not_equal(code.type, PERF_TYPE_RAW);
}

static void sapphire_rapids_has_psys_once_and_a_split_umask(void **state)
{
    boot(unpack_machine("intel_sapphirerapids_2s"));
    assert_string_equal(sensors_of(&pj_perf_source),
                        "package0@0 package1@2 dram0@0 dram1@2 platform0@0");
    assert_string_equal(sensors_of(&pj_powercap_source),
                        "package0@0 dram0@0:0 platform0@1 package1@2 dram1@2:0");
    assert_string_equal(plan_of(PJ_PLAN_SYSTEM, "uncore_imc_1/event=5,umask=0x1cf/"),
                        "uncore_imc_1{10000cf05}");
    shut_down();
}

static void apple_silicon_falls_back_on_raw_codes_for_each_type_of_core(void **state)
{
    char *root = unpack_machine("vm_nothing");

    put_file(root, "bus/event_source/devices/apple_icestorm_pmu/type", "10");
    put_file(root, "bus/event_source/devices/apple_icestorm_pmu/cpus", "0");
    put_file(root, "bus/event_source/devices/apple_firestorm_pmu/type", "11");
    put_file(root, "bus/event_source/devices/apple_firestorm_pmu/cpus", "1");
    boot(root);
    generic_events_open = counts_guests = false;
    assert_string_equal(plan_of(PJ_PLAN_CGROUPS, "cycles,instructions,branches,branch-misses"),
                        "apple_firestorm_pmu{2 8c 8d cb} apple_icestorm_pmu{2 8c 8d cb}");
    shut_down();
}

static void formats_that_cannot_be_met_are_refused(void **state)
{
    uint64_t config[3] = {0};

    assert_int_equal(pj_terms_deposit("config2:0-63", UINT64_MAX, config), 0);
    assert_true(config[2] == UINT64_MAX);
    assert_int_equal(pj_terms_deposit("config:0-64", 1, config), -EINVAL);
    assert_int_equal(pj_terms_deposit("config3:0-7", 1, config), -EINVAL);
    assert_int_equal(pj_terms_deposit("config:3", 2, config), -ERANGE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_vm_has_nothing),
        cmocka_unit_test(zen2_has_holes_among_its_cpus),
        cmocka_unit_test(milan_has_no_cores_or_dram_energy_and_counts_traffic_on_its_fabric),
        cmocka_unit_test(amd_energy_may_have_a_counter_for_each_numa_node),
        cmocka_unit_test(genoa_has_two_sockets_for_four_dies_and_energy_for_each_core),
        cmocka_unit_test(dies_mirror_one_counter_on_amd_and_are_summed_on_intel),
        cmocka_unit_test(altra_has_two_rails_and_events_that_need_values),
        cmocka_unit_test(arm_takes_the_first_cache_that_the_core_has),
        cmocka_unit_test(hsmp_has_a_device_for_each_socket),
        cmocka_unit_test(grace_counts_reads_in_beats_and_writes_in_bytes),
        cmocka_unit_test(
            grace_numbers_its_sockets_in_order_and_offers_its_rails_as_a_second_package),
        cmocka_unit_test(icelake_counts_traffic_on_one_family_only),
        cmocka_unit_test(cadvisors_events_get_the_codes_and_boxes_that_they_get_there),
        cmocka_unit_test(raptorlake_has_two_types_of_core_and_psys_apart),
        cmocka_unit_test(an_event_that_one_type_of_core_lacks_is_warned_of),
        cmocka_unit_test(a_name_from_sysfs_is_not_taken_for_a_raw_code),
        cmocka_unit_test(what_libpfm4_encodes_is_taken_whole_or_refused),
        cmocka_unit_test(sapphire_rapids_has_psys_once_and_a_split_umask),
        cmocka_unit_test(apple_silicon_falls_back_on_raw_codes_for_each_type_of_core),
        cmocka_unit_test(formats_that_cannot_be_met_are_refused),
    };

    setenv("LIBPFM_ENCODE_INACTIVE", "1", 1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
