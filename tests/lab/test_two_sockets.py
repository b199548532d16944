"""Two sockets of two cores, each with four counters; cgroup v2 alone."""

import json
import re
from statistics import median

import pytest
from harness import COMMAND
from harness.checks import Window, assert_counts
from harness.outcomes import assert_between, near

PARAMETERS = {"taken": 0, "guests_own_it": 0, "range_j": 262144, "falls_back": 0, "overflows_in_j": 0}
KINDS = {"a": 2, "b": 3}


def work(guest, seconds=1.5):
    guest.run(guest.task("a", "spin", seconds, kind=2, cpu=1), guest.task("b", "spin", seconds, kind=3, cpu=2))


def set_up(guest, **parameters):
    guest.sh("; ".join(f"echo {value} > /sys/module/pjlab/parameters/{name}" for name, value in parameters.items()))


@pytest.fixture(autouse=True)
def two_cgroups_and_all_restored(guest):
    guest.make(*KINDS)
    yield
    set_up(guest, **PARAMETERS)
    guest.set_online(True, 1, 2, 3)


def test_the_default_events_are_right_on_both_sockets_and_do_not_multiplex(guest, engine):
    daemon = guest.collectd(Engine=engine, ReportBySocket=True)
    window = Window(guest, daemon)
    work(guest)
    truth, sweep = window.close().truth, daemon.last

    assert_counts(sweep, truth, KINDS)
    assert sweep["socket/1/count-cycles"] == near(truth.of("cycles", kind=3, socket=1))
    assert sweep["cgroup_socket/a/count-cycles_socket0"] == near(truth.of("cycles", kind=2, socket=0))
    assert min(daemon.series("cgroup/a/percent-counted")) > 95
    assert max(daemon.series("cgroup/a/ipc-all")) == near(10160 / 3000)
    assert window.grown("socket/1/count-memory_read") == near(64 * truth.of("cache-misses", socket=1))
    assert not daemon.complaints()


def test_three_groups_take_turns_on_four_counters(guest, engine):
    lines = [
        ("cycles", "instructions", "cache-misses"),
        ("branches", "r003c", "cpu/event=0xc0,name=raw/"),
        ("LLC-load-misses", "skx::MEM_LOAD_RETIRED:L3_MISS", "INST_RETIRED.ANY_P"),
    ]
    daemon = guest.collectd(Engine=engine, Events=lines)
    window = Window(guest, daemon)
    work(guest, 4)
    truth, sweep = window.close().truth, daemon.last

    assert_counts(sweep, truth, KINDS, ("cycles", "instructions", "cache-misses", "branches"))
    for name, event in [
        ("r003c", "cycles"),
        ("raw", "instructions"),
        ("LLC-load-misses", "cache-misses"),
        ("skx__MEM_LOAD_RETIRED_L3_MISS", "cache-misses"),
        ("INST_RETIRED_ANY_P", "instructions"),
    ]:
        assert sweep[f"cgroup/b/count-{name}"] == near(truth.of(event, kind=3)), name
    assert_between(15, sorted(daemon.series("cgroup/a/percent-counted"))[2], 35)
    assert not daemon.complaints()


def on_a_kernel_that_miscounts(guest):
    return {"KERNEL_RELEASE": "6.12.100", "LD_PRELOAD": f"{guest.build}/tests/faults/.libs/other_kernel.so"}


def test_where_turns_may_be_timed_wrongly_auto_takes_bpf_and_groups_give_no_scaled_count(guest):
    lines = [("cycles", "instructions", "cache-misses"), ("branches", "r003c", "LLC-load-misses")]
    env = on_a_kernel_that_miscounts(guest)
    daemon = guest.collectd(Events=lines, env=env)
    assert daemon.messages("BPF engine is used, since.*take turns")
    daemon.stop()

    daemon = guest.collectd(Engine="Groups", Events=lines, env=env)
    guest.start(guest.task("a", "spin", 600, 1))
    daemon.until_logged("such counts are left out")
    sweep = daemon.wait(2)
    assert sweep["cgroup/a/power-package"] > 0 and "cgroup/a/operations_per_second-cycles" not in sweep


def test_where_turns_may_be_timed_wrongly_auto_changes_to_bpf_once_another_user_takes_counters(guest):
    if guest.name == "6.1":
        pytest.skip("6.1 cannot play a later kernel here: its groups lose some time running at every switch")
    daemon = guest.collectd(env=on_a_kernel_that_miscounts(guest))
    guest.start(guest.task("a", "spin", 600, 1, kind=2, cpu=1))
    daemon.until(lambda sweep: sweep.get("cgroup/a/operations_per_second-cycles", 0) > 0)
    assert daemon.wait()["self/plugin/count-engine_bpf"] == 0, daemon.log

    # Our three events and these two do not fit four counters together.
    guest.start("perf stat -C 1 -e '{branches,cycles}' -o /dev/null")
    daemon.until(lambda sweep: sweep["self/plugin/count-engine_bpf"] == 1)
    assert len(daemon.messages("changing to the BPF engine: groups have to take turns")) == 1

    # The sweep that brings the change has the groups' last reading, and leaves out its scaled count.
    change = next(sweep for sweep in daemon.sweeps if sweep["self/plugin/count-engine_bpf"]).of("cgroup/a")
    assert change["power-package"] > 0 and "operations_per_second-cycles" not in change

    # One sweep has too few turns for a scaled rate to be steady.
    scaled = [daemon.wait().of("cgroup/a") for _ in range(5)]
    assert_between(20, median(sweep["percent-counted"] for sweep in scaled), 80)
    assert median(sweep["operations_per_second-cycles"] / sweep["gauge-cpus"] for sweep in scaled) == near(3e9)
    assert not daemon.complaints()


def test_the_verifier_takes_the_BPF_program_with_the_most_events_allowed(guest):
    daemon = guest.collectd(Engine="BPF", Events=[f"software/config=2,name=faults{i}/" for i in range(32)])
    guest.run(guest.task("a", "faults", 1000))

    sweep = daemon.settle()
    assert sweep["self/plugin/count-engine_bpf"] == 1, daemon.log
    assert all(sweep[f"cgroup/a/count-faults{i}"] >= 1000 for i in range(32))


def test_a_group_that_opens_and_cannot_run_is_split(guest):
    set_up(guest, taken=1)
    daemon = guest.collectd(
        Events=[("cycles", "instructions", "cache-misses", "branches", "ref-cycles", "page-faults")]
    )
    window = Window(guest, daemon)
    work(guest)
    assert_counts(window.close().last[0], window.truth, KINDS, ("cycles", "instructions", "cache-misses", "branches"))

    (message,) = daemon.complaints()
    assert "{cycles, instructions, cache-misses} {branches, ref-cycles, page-faults}" in message


def test_with_a_counter_taken_away_events_are_unknown_not_zero(guest, engine):
    daemon = guest.collectd(Engine=engine)
    guest.start(guest.task("a", "spin", 60, 0.8, kind=2, cpu=1))
    set_up(guest, taken=2)
    if engine == "BPF":
        # A group that is on the CPU all the time keeps its counters until something reschedules it.
        guest.start("perf stat -C 1 -e cycles:D -o /dev/null")
    blind = daemon.until(
        lambda sweep: sweep.get("cgroup/a/percent-counted") == 0 and sweep["cgroup/a/gauge-cpus"] > 0.3
    ).of("cgroup/a")
    assert blind["power-package"] > 0
    assert not any(key.startswith(("operations", "ipc")) for key in blind)

    set_up(guest, taken=0)
    seeing = daemon.until(lambda sweep: sweep.get("cgroup/a/percent-counted", 0) > 99).of("cgroup/a")
    assert seeing["operations_per_second-cycles"] / seeing["gauge-cpus"] == near(3e9)


def test_perf_and_wrapping_powercap_zones_agree_with_the_truth(guest):
    set_up(guest, range_j=100)
    daemons = guest.collectd(Engine="BPF"), guest.collectd(EnergySource="Powercap", Events="cs")
    window = Window(guest, *daemons)
    work(guest, 2.5)
    window.close()

    assert daemons[0].messages("package from perf") and window.grown("socket/0/energy-package", 1) > 100
    window.assert_energy([0, 1], 0)
    window.assert_energy([0, 1], 1)


@pytest.mark.parametrize(
    "fault", [{"range_j": 100, "falls_back": 1}, {"overflows_in_j": 60}], ids=["at each wrap", "at its 64 bits"]
)
def test_energy_goes_on_and_none_is_lost_when_perfs_count_falls_back(guest, fault):
    set_up(guest, **fault)
    daemon = guest.collectd(EnergySource="Perf", Events="cs")
    window = Window(guest, daemon)
    work(guest, 3)
    window.close().assert_energy([0, 1])

    assert window.grown("socket/0/energy-package") > 100 and not daemon.complaints()
    assert all("socket/0/power-package" in sweep for sweep in daemon.sweeps[1:])


def test_perfs_rapl_is_read_between_long_sweeps_and_in_stat(guest):
    daemon = guest.collectd(EnergySource="Perf", Events="cs", interval=600)
    trace = "strace -qq -f -y -e trace=read,execve"
    guest.run(
        f"timeout 5 {trace} -o /run/daemon.trace -p {daemon.pid}",
        f"{trace} -ttt -o /run/stat.trace {COMMAND} stat --energy-source perf --events cs sleep 5",
    )
    assert guest.sh("grep -c perf_event /run/daemon.trace") != "0"

    # From the command's start on. Before that, stat opens its counters, which may take long here.
    lines = guest.sh(r"sed -n '/execve.*\/sleep/,$p' /run/stat.trace | grep -E 'execve|perf_event'").splitlines()
    times = [float(line.split()[1]) for line in lines]
    assert_between(1, max(later - time for time, later in zip(times, times[1:])), 4.6)


def test_amds_memory_controllers_count_on_past_their_48_bits(guest):
    daemon = guest.collectd(UncoreEvents="amd_umc/event=0x04,umask=0x03,name=umc/", Events="cs")
    daemon.until(lambda sweep: sweep.get("socket/0/count-umc", 0) > 1.3 * 2**48)
    assert min(daemon.series("socket/0/operations_per_second-umc")[1:]) == near(2**16 * 1e9, 0.25)


def test_the_engines_agree_and_bpf_misses_no_switch(guest):
    events = ["cycles", ("page-faults", "context-switches")]  # apart, so that the exact ones are never scaled
    groups, bpf = (guest.collectd(Engine=engine, Events=events, interval=1) for engine in ("Groups", "BPF"))
    guest.run(guest.task("a", "spin", 2, 0.5, kind=2), guest.task("b", "faults", 20000, kind=3))

    expected, found = groups.wait(2), bpf.wait()
    assert found["self/plugin/count-samples_dropped"] == 0
    assert found["cgroup/b/count-page-faults"] == pytest.approx(expected["cgroup/b/count-page-faults"], abs=10)
    assert found["cgroup/a/count-context-switches"] == pytest.approx(expected["cgroup/a/count-context-switches"], abs=2)
    assert found["cgroup/a/count-cycles"] == near(expected["cgroup/a/count-cycles"], 0.02)


def test_where_guests_may_own_the_pmu_guest_mode_is_left_out(guest):
    parameters = "/sys/module/kvm_intel/parameters"
    script = f"mount -t tmpfs none /sys/module; mkdir -p {parameters}; echo Y > {parameters}/enable_mediated_pmu"
    prefix = ["unshare", "-m", "sh", "-c", f'{script}; exec "$@"', "sh"]
    set_up(guest, guests_own_it=1)
    found, told = guest.collectd(prefix=prefix), guest.collectd(ExcludeGuest=True, Events="instructions")
    late = guest.collectd(Events="branches")
    for daemon, event in ((found, "cycles"), (told, "instructions"), (late, "branches")):
        assert f"cgroup/a/count-{event}" in daemon.last
    assert found.messages("enable_mediated_pmu") and not found.complaints() and not told.complaints()
    assert late.messages("Set ExcludeGuest true")


def test_perfs_aliases_for_cache_events(guest):
    daemon = guest.collectd(Events=("LLC-misses", "L2-load-miss"))
    window = Window(guest, daemon)
    work(guest, 0.7)
    truth = window.close().truth.of("cache-misses", kind=3)
    assert [window.grown(f"cgroup/b/count-{name}") for name in ("LLC-misses", "L2-load-miss")] == near([truth] * 2)


def test_uncore_by_every_spelling_for_a_box_and_a_family(guest):
    lines = [
        ("uncore_imc/cas_count_read/", "uncore_imc/event=0x04,umask=0x0c,name=raw/", "uncore_imc_1/cas_count_read/"),
        ("skx_unc_imc0::UNC_M_CAS_COUNT:RD", "UNC_M_CAS_COUNT.WR", "memory_write"),
    ]
    daemon = guest.collectd(UncoreEvents=lines)
    window = Window(guest, daemon)
    work(guest, 2)
    misses = window.close().truth.of("cache-misses", socket=1)

    per_miss = {
        "uncore_imc_cas_count_read": 64,
        "uncore_imc_1_cas_count_read": 48,
        "raw": 0.5,
        "skx_unc_imc0__UNC_M_CAS_COUNT_RD": 0.25,
        "UNC_M_CAS_COUNT_WR": 0.5,
        "memory_write": 32,
    }
    assert {name: window.grown(f"socket/1/count-{name}") / misses for name in per_miss} == near(per_miss)
    assert daemon.integral("socket/1/bytes-memory_write_per_second") == near(
        daemon.total("socket/1/count-memory_write")
    )


def test_cpus_that_go_and_come_back_within_one_interval(guest, engine):
    """CPU 2 is also the one on which socket 1's energy and memory traffic are read."""
    daemon = guest.collectd(Engine=engine, interval=2)
    window = Window(guest, daemon)
    work(guest, 0.5)
    guest.set_online(False, 1, 2)
    guest.set_online(True, 1, 2)
    guest.sh("sleep 0.3")
    work(guest, 1)

    assert_counts(window.close().last[0], window.truth, KINDS)
    window.assert_energy([0, 1])
    assert window.grown("socket/1/count-memory_read") == near(64 * window.truth.of("cache-misses", socket=1))
    assert not daemon.complaints()


def test_a_whole_socket_offline_and_back(guest):
    daemons = guest.collectd(Engine="Groups"), guest.collectd(Engine="BPF", EnergySource="Powercap", Events="cs")
    guest.set_online(False, 2, 3)
    for daemon in daemons:
        sweep = daemon.wait(2)
        assert "socket/0/power-package" in sweep and not any(
            re.match("socket/1/(power|oper|bytes)", key) for key in sweep
        )

    guest.set_online(True, 2, 3)
    daemons[0].wait(2)
    window = Window(guest, *daemons)
    work(guest)
    window.close()
    assert_counts(window.last[0], window.truth, KINDS)
    for index, daemon in enumerate(daemons):
        window.assert_energy([0, 1], index)
        assert max(daemon.series("socket/1/power-package")) < 20 + 2 * 18


@pytest.mark.parametrize(
    "paranoid, capabilities, remedy",
    [
        (2, "", "grant CAP_PERFMON"),
        (2, "+perfmon", None),
        (3, "+perfmon", "sysctl kernel.perf_event_paranoid=2"),
    ],
)
def test_an_unprivileged_user_works_or_is_told_the_remedy(guest, paranoid, capabilities, remedy):
    guest.sh(f"echo {paranoid} > /proc/sys/kernel/perf_event_paranoid")
    user = [
        "setpriv",
        "--reuid=65534",
        "--regid=65534",
        "--clear-groups",
        *(f"--{kind}-caps={capabilities}" for kind in ("inh", "ambient") if capabilities),
    ]
    guest.sh(f"cp {guest.build}/.libs/perfjoule.so {COMMAND} /run")
    daemon = guest.prepare(prefix=user, plugin_dir="/run", has_books=not remedy).launch("-f")
    check = guest.sh(f"{' '.join(user)} /run/perfjoule check; echo status $?")

    if remedy:
        assert "cgroup/a/gauge-cpus" in daemon.wait(2)
        (message,) = daemon.messages("CpuStat engine is used")
        assert remedy in message and remedy in " ".join(check.split()) and check.endswith("status 0")
    else:
        sweep = daemon.wait(2)
        assert {"cgroup/a/operations_per_second-cycles", "socket/1/power-package"} <= sweep.keys()
        assert not daemon.complaints() and check.endswith("status 0")


def test_root_with_the_daemonsets_capabilities_gets_cpu_time_and_energy_on_a_stock_debian(guest):
    guest.sh("echo 3 > /proc/sys/kernel/perf_event_paranoid")
    daemon = guest.collectd(prefix=["setpriv", "--bounding-set=-all,+perfmon,+bpf,+ipc_lock"])
    work(guest)
    sweep = daemon.settle()

    (message,) = daemon.complaints()
    assert "CpuStat" in message and "sysctl kernel.perf_event_paranoid=2" in message
    assert all(sweep[f"cgroup/{name}/energy-package"] > 0 for name in KINDS)


def test_without_cap_bpf_it_says_why_once_and_groups_carry_on(guest):
    guest.sh("echo 2 > /proc/sys/kernel/perf_event_paranoid")
    guest.make(*map(str, range(18)))
    daemon = guest.collectd(MaxFiles=80, Events="cs", prefix=["setpriv", "--bounding-set=-bpf,-sys_admin"])
    sweep = daemon.wait(2)

    assert len(daemon.messages("BPF engine cannot be used.*CAP_BPF")) == 1
    assert sweep["self/plugin/count-engine_bpf"] == 0
    assert 0 < sweep["self/plugin/count-cgroups"] == 20 - sweep["self/plugin/count-cgroups_skipped"] < 20


def test_memory_io_pressure_and_throttling_against_a_known_workload(guest):
    daemon = guest.collectd(ReportIO=True, ReportPressure=True, ReportThrottling=True, Events="cs")
    daemon.wait()
    guest.start(guest.task("a", "hold", 40))
    guest.sh(
        f"sh -c 'echo 0 > {guest.root}/a/cgroup.procs; dd if=/dev/zero of=/dev/vda bs=256k count=32 oflag=direct; "
        "exec 3</dev/vda; dd if=/dev/vda of=/dev/null bs=1M count=48; sleep 600 &'"
    )
    guest.sh(f"echo 20000 100000 > {guest.root}/b/cpu.max")
    guest.run(guest.task("b", "spin", 1.5))
    sweep = daemon.wait(2)

    assert int(guest.sh(f"cat {guest.root}/a/memory.current")) > 85 << 20
    assert sweep["cgroup/a/memory-used"] == near(41 << 20, 0.1)
    assert daemon.integral("cgroup/a/bytes-io_write_per_second") == near(8 << 20, 0.01)
    assert daemon.integral("cgroup/a/operations_per_second-io_write") == near(32, 0.01)
    assert daemon.integral("cgroup/a/bytes-io_read_per_second") == near(48 << 20)
    assert max(daemon.series("cgroup/b/percent-throttled")) > 90 and sweep["cgroup/a/percent-throttled"] == 0
    assert max(daemon.series("cgroup/b/percent-pressure_cpu_some")) > 60
    guest.sh(f"echo 1 > {guest.root}/a/cgroup.kill")


def test_stat_gives_a_commands_counts_and_its_share_of_the_energy(guest):
    before = guest.truth()
    result = json.loads(guest.sh(f"{COMMAND} stat --json --idle-watts 20 -- {guest.task('a', 'spin', 2, kind=4)}"))
    truth = guest.truth() - before

    assert result["events"]["instructions"] == near(truth.of("instructions", kind=4))
    assert result["energy_joules"]["package"] == near(
        truth.joules("package", kind=4) + 40 * result["elapsed_seconds"], 0.1
    )
    assert result["share_joules"]["package"] == near(truth.joules("package", kind=4), 0.1)
