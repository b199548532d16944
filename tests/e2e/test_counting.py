"""The contract that both engines keep, against the kernel's own accounts."""

import os
import re
import subprocess
import time
from pathlib import Path

import pytest
from harness import PLAIN_BUILD, WORKLOAD, wait_for
from harness.outcomes import assert_between, near

DOCKER = "docker-" + "ab" * 32 + ".scope"


def cpu_time(daemon, name):
    return daemon.total(f"cgroup/{name}/count-cpu-clock") / 1e9


def test_cpu_time_agrees_with_cpu_stat_for_old_new_and_nested_cgroups(collectd, cgroups, engine):
    cgroups.make("old", "nest.service/inner/most")
    daemon = collectd(Engine=engine)
    cgroups.make("new")
    time.sleep(0.05)
    work = [cgroups.start(name, "burn", 0.6) for name in ("old", "new", "nest.service", "nest.service/inner/most")]
    for process in work:
        process.wait()
    daemon.settle()

    assert daemon.last.names() == {"old", "new", "service_nest"}
    for name, path in [("old", "old"), ("new", "new"), ("service_nest", "nest.service")]:
        cgroups.assert_cpu_time(cpu_time(daemon, name), cgroups.cpu_seconds(path))
        assert daemon.integral(f"cgroup/{name}/gauge-cpus") == near(cpu_time(daemon, name), 0.01)
    assert not daemon.complaints()


def test_a_cgroup_that_lives_300_ms_between_two_sweeps_is_published(collectd, cgroups, engine):
    daemon = collectd(Engine=engine, interval=1, EnergySource="Estimate", IdleWatts=10, BusyWatts=110)
    cgroups.make("brief")
    cgroups.run("brief", "burn", 0.3)
    booked = cgroups.cpu_seconds("brief")
    cgroups.remove("brief")
    daemon.wait(2)

    cgroups.assert_cpu_time(cpu_time(daemon, "brief"), booked)
    cgroups.assert_cpu_time(daemon.total("cgroup/brief/energy-estimated") / (100 / os.cpu_count()), booked, within=0.15)
    assert not daemon.complaints()


def test_a_cgroup_removed_and_made_again_carries_on_its_totals(collectd, cgroups, engine):
    daemon = collectd(Engine=engine)
    booked = 0
    for pause in (0, 5, 0):
        cgroups.make("phoenix")
        time.sleep(0.02)
        cgroups.run("phoenix", "burn", 0.3)
        booked += cgroups.cpu_seconds("phoenix")
        cgroups.remove("phoenix")
        if pause:
            daemon.until(lambda sweep: "phoenix" in daemon.all_names() and "phoenix" not in sweep.names())
    daemon.settle()
    cgroups.assert_cpu_time(cpu_time(daemon, "phoenix"), booked)


def test_page_faults_agree_with_perf_stat(collectd, cgroups, engine):
    cgroups.make("faulty")
    daemon = collectd(Engine=engine)
    perf = subprocess.run(
        [
            "perf",
            "stat",
            "-x,",
            "-a",
            "-e",
            "page-faults",
            "-G",
            f"{cgroups.root.name}/faulty",
            WORKLOAD,
            "-g",
            cgroups.root / "faulty",
            "faults",
            "50000",
        ],
        capture_output=True,
        text=True,
        check=True,
    )
    expected = int(re.search(r"^(\d+),,page-faults", perf.stderr, re.M)[1])

    assert expected >= 50000
    daemon.settle()
    daemon.assert_count("cgroup/faulty/count-page-faults", 0.999 * expected, 1.001 * expected)


def test_tracepoints_count_for_each_cgroup(collectd, cgroups, engine):
    cgroups.make("forks", "rests")
    mounting = ["unshare", "-m", "sh", "-c", 'mount -t tracefs none /sys/kernel/tracing; exec "$@"', "sh"]
    daemon = collectd(Engine=engine, Events="sched:sched_process_fork", prefix=mounting)
    cgroups.run("forks", "threads", 6, 0.01)

    assert daemon.settle()["cgroup/rests/count-sched_sched_process_fork"] == 0
    daemon.assert_count("cgroup/forks/count-sched_sched_process_fork", 7, 8)


def test_an_idle_cgroup_is_zero_not_unknown(collectd, cgroups, engine):
    cgroups.make("idle")
    values = collectd(Engine=engine, ReportMemory=False).wait(2).of("cgroup/idle")
    assert values == {
        "gauge-cpus": 0,
        "count-cpu-clock": 0,
        "count-page-faults": 0,
        "operations_per_second-cpu-clock": 0,
        "operations_per_second-page-faults": 0,
    }


def test_a_task_that_never_leaves_its_cpu_is_counted_in_every_sweep(collectd, cgroups, engine):
    cgroups.make("hog")
    cgroups.start("hog", "spin", 30, cpu=1)
    daemon = collectd(Engine=engine, prefix=["taskset", "-c", "0"])
    daemon.wait(6)
    for cpus in daemon.series("cgroup/hog/gauge-cpus")[1:]:
        assert_between(0.3, cpus, 1.05)


def test_a_cgroup_that_is_on_a_cpu_when_counting_begins_gets_only_its_own_time(collectd, cgroups, engine):
    for _ in range(3):
        cgroups.make("early")
        cgroups.start("early", "spin", 30, cpu=1)
        daemon = collectd(Engine=engine, prefix=["taskset", "-c", "0"])
        cgroups.stop()
        daemon.wait(2)
        daemon.stop()
        cgroups.remove("early")
        assert max(daemon.series("cgroup/early/gauge-cpus")) < 1.05


def test_a_running_task_that_is_moved_is_charged_to_each_cgroup_in_turn(collectd, cgroups, engine):
    cgroups.make("from", "to")
    daemon = collectd(Engine=engine, interval=1, prefix=["taskset", "-c", "0"])
    task = cgroups.start("from", "burn", 1.6, cpu=1)
    for target in ("to", "from", "to"):
        time.sleep(0.37)
        subprocess.run(
            ["taskset", "-c", "0", "sh", "-c", f"echo {task.pid} > {cgroups.root}/{target}/cgroup.procs"], check=True
        )
    task.wait()
    daemon.wait(2)
    for name in ("from", "to"):
        cgroups.assert_cpu_time(cpu_time(daemon, name), cgroups.cpu_seconds(name))


@pytest.mark.at_rest
def test_work_however_deep_inside_a_container_is_the_containers(collectd, cgroups, engine):
    """At each switch the kernel visits every ancestor. cpu.stat has that time, and perf's clock has not."""
    deep = DOCKER + "/d" * 90
    cgroups.make(DOCKER)
    daemon = collectd(Engine=engine)
    cgroups.make(deep)
    cgroups.run(deep, "burn", 0.4)
    daemon.wait(4)

    assert daemon.all_names() == {"container_abababababab"}
    cgroups.assert_cpu_time(cpu_time(daemon, "container_abababababab"), cgroups.cpu_seconds(DOCKER))


def test_a_service_gives_way_to_a_container_with_nothing_counted_twice(collectd, cgroups, engine):
    cgroups.make("host.service")
    daemon = collectd(Engine=engine)
    cgroups.run("host.service", "burn", 0.3)
    own = cgroups.cpu_seconds("host.service")
    cgroups.make(f"host.service/{DOCKER}")
    time.sleep(0.02)
    cgroups.run(f"host.service/{DOCKER}", "burn", 0.4)
    daemon.wait(4)

    cgroups.assert_cpu_time(cpu_time(daemon, "service_host"), own)
    cgroups.assert_cpu_time(cpu_time(daemon, "container_abababababab"), cgroups.cpu_seconds(f"host.service/{DOCKER}"))


def test_cpus_limits_where_cgroups_are_counted_and_breakdowns_say_where(collectd, cgroups, engine):
    cgroups.make("a")
    limited = collectd(Engine=engine, CPUs="1")
    broken_down = collectd(Engine=engine, ReportByCpu=True, ReportBySocket=True)
    cgroups.run("a", "burn", 0.2, cpu=0)
    on_first = cgroups.cpu_seconds("a")
    cgroups.run("a", "burn", 0.4, cpu=1)
    on_second = cgroups.cpu_seconds("a") - on_first
    limited.settle()

    sweep = broken_down.settle()
    cgroups.assert_cpu_time(cpu_time(limited, "a"), on_second)
    cgroups.assert_cpu_time(sweep["cgroup_cpu/a/count-cpu-clock_cpu0"] / 1e9, on_first)
    cgroups.assert_cpu_time(sweep["cgroup_cpu/a/count-cpu-clock_cpu1"] / 1e9, on_second)
    assert sweep["cgroup_socket/a/count-cpu-clock_socket0"] == pytest.approx(sweep["cgroup/a/count-cpu-clock"])
    assert sweep["socket/0/count-cpu-clock"] == pytest.approx(sweep["cgroup/a/count-cpu-clock"])


def test_a_cpu_that_is_named_and_offline_is_picked_up_when_it_returns(collectd, cgroups, sysfs, engine):
    sysfs.set("devices/system/cpu/online", "0")
    cgroups.make("a")
    daemon = collectd(Engine=engine, SysfsRoot=sysfs.root, CPUs="0-1", has_books=False)
    cgroups.run("a", "faults", 5000, cpu=1)
    sysfs.set("devices/system/cpu/online", "0-1")
    daemon.wait()
    cgroups.run("a", "faults", 1000, cpu=1)
    daemon.wait(2)
    daemon.assert_count("cgroup/a/count-page-faults", 1000, 2000)
    assert not daemon.complaints()


def test_bpf_counts_what_groups_do_or_says_that_it_missed_switches(collectd, cgroups):
    """Some hosts do not run BPF programs at every switch. The lab holds the engines to agreement."""
    cgroups.make("steady", "sleepy", "faulty")
    events = ("cpu-clock", "page-faults", "context-switches")
    groups, bpf = collectd(Engine="Groups", Events=events), collectd(Engine="BPF", Events=events)
    work = [cgroups.start("steady", "burn", 3), cgroups.start("sleepy", "spin", 3, 0.5)]
    for _ in range(5):
        cgroups.run("faulty", "faults", 100000)
    for process in work:
        process.wait()

    expected, found = groups.settle(), bpf.settle()
    has_missed = found["self/plugin/count-samples_dropped"] > 0
    assert has_missed == bpf.has_missed_switches()
    for key in ("steady/count-cpu-clock", "sleepy/count-cpu-clock", "faulty/count-page-faults"):
        assert_between(0.5 if has_missed else 0.99, found[f"cgroup/{key}"] / expected[f"cgroup/{key}"], 1.01)


def test_bpf_counts_cgroups_that_were_gone_before_anyone_looked(collectd, cgroups):
    daemon = collectd(Engine="BPF", interval=1)
    with daemon.frozen():
        booked = float(cgroups.run(None, "churn", cgroups.root, 40, 0.005))
    daemon.wait(2)

    times = [cpu_time(daemon, f"job{i}") for i in range(40)]
    assert min(times) > 0.005 or daemon.has_missed_switches()
    cgroups.assert_cpu_time(sum(times), booked, within=0.05)


def test_bpf_gives_a_child_that_was_never_seen_to_its_parent_only_if_that_has_processes(collectd, cgroups):
    cgroups.make("busy", "empty")
    cgroups.start("busy", "hold", 1)
    daemon = collectd(Engine="BPF", interval=0.5)
    with daemon.frozen():
        for child in ("busy/child", "empty/child"):
            cgroups.make(child)
            cgroups.run(child, "faults", 3000)
            cgroups.remove(child)
    daemon.wait(2)

    assert daemon.all_names() == {"busy", "empty", "empty_child"}
    for name, least in (("busy", 3000), ("empty", 0), ("empty_child", 3000)):
        daemon.assert_count(f"cgroup/{name}/count-page-faults", least, least + 1000)


@pytest.mark.parametrize("parent, series", [("ci.service", {"service_ci"}), ("job", {"job"}), ("x.service", set())])
def test_the_last_work_in_a_new_child_goes_where_its_parents_does_when_both_end(
    collectd, cgroups, engine, parent, series
):
    cgroups.make(parent)
    os.chown(cgroups.root / parent, 1000, 1000)
    daemon = collectd(Engine=engine, interval=0.5, Cgroup="x.service", IgnoreSelected=True)
    cgroups.start(parent, "hold", 1)
    before = daemon.wait(2).get(f"cgroup/{min(series, default='')}/count-page-faults")

    cgroups.make(f"{parent}/step")
    cgroups.run(f"{parent}/step", "faults", 5000)
    cgroups.stop()
    cgroups.remove(parent)

    assert daemon.wait(2).names() == daemon.all_names() == series
    for name in series:
        daemon.assert_count(f"cgroup/{name}/count-page-faults", before + 5000)


@pytest.mark.stress
def test_a_full_bpf_map_is_counted_and_logged_and_then_recovers(collectd, cgroups):
    cgroups.make("kept")
    daemon = collectd(Engine="BPF", MaxCgroups=1, CPUs=None)
    with daemon.frozen():
        for cpu in range(os.cpu_count()):
            cgroups.make(f"p{cpu}")
        script = (
            "import os, sys\n"
            "paths = [f'{sys.argv[1]}/p0/{i}' for i in range(1500)]\n"
            "for path in paths:\n"
            "    os.mkdir(path)\n"
            "    open(path + '/cgroup.procs', 'w').write('0')\n"
            "    for cpu in range(os.cpu_count()):\n"
            "        os.sched_setaffinity(0, {cpu})\n"
        )
        subprocess.run(["/usr/bin/python3", "-c", script, cgroups.root], check=True)

    daemon.until(lambda sweep: sweep["self/plugin/count-samples_dropped"] > 0)
    wait_for(lambda: daemon.messages("BPF map has room again"), "the fault to clear")
    cgroups.run("kept", "burn", 1)
    daemon.settle()
    assert len(daemon.messages("than the BPF map holds")) == 1
    cgroups.assert_cpu_time(cpu_time(daemon, "kept"), cgroups.cpu_seconds("kept"), within=0.1)


def test_auto_changes_to_bpf_when_groups_outgrow_max_files_and_loses_nothing(collectd, cgroups):
    cgroups.make("witness")
    daemon = collectd(MaxFiles=40 + 20 * os.cpu_count())
    task = cgroups.start("witness", "burn", 1.5)
    assert daemon.wait(2)["self/plugin/count-engine_bpf"] == 0
    cgroups.make(*(f"crowd{i}" for i in range(100)))
    task.wait()

    sweep = daemon.settle()
    assert (sweep["self/plugin/count-engine_bpf"], sweep["self/plugin/count-cgroups"]) == (1, 101)
    assert max(daemon.series("self/plugin/count-cgroups_skipped")) == 0
    cgroups.assert_cpu_time(cpu_time(daemon, "witness"), cgroups.cpu_seconds("witness"), within=0.01)
    assert len(daemon.messages("changing to the BPF engine")) == 1 and not daemon.complaints()


def with_btf_from(directory):
    return ["unshare", "-m", "sh", "-c", f'mount --bind {directory} /sys/kernel/btf && exec "$@"', "sh"]


@pytest.mark.parametrize(
    "spoil, reason",
    [
        (None, "no BTF"),
        (lambda types: types.replace(b"\0ancestors\0", b"\0ancestorz\0"), "refused the program, which needs Linux"),
    ],
)
def test_on_a_kernel_that_cannot_take_bpf_it_says_why_once_and_groups_count(prepare, cgroups, tmp_path, spoil, reason):
    """The second kernel describes its cgroups in a way that the program does not know, so the real verifier refuses."""
    (tmp_path / "btf").mkdir()
    if spoil:
        (tmp_path / "btf/vmlinux").write_bytes(spoil(Path("/sys/kernel/btf/vmlinux").read_bytes()))
    cgroups.make("a")
    daemon = prepare(Engine="BPF", prefix=with_btf_from(tmp_path / "btf")).start()
    cgroups.run("a", "faults", 1000)

    sweep = daemon.wait(2)
    assert sweep["self/plugin/count-engine_bpf"] == 0 and sweep["cgroup/a/count-page-faults"] >= 1000
    assert len(daemon.complaints()) == 1 and reason in daemon.complaints()[0]


def test_bpf_is_tried_again_when_libbpf_could_not_read_the_kernels_types(prepare, tmp_path):
    types = tmp_path / "btf/vmlinux"
    types.parent.mkdir()
    types.touch()
    daemon = prepare(Engine="BPF", prefix=with_btf_from(types.parent)).start()
    assert daemon.wait()["self/plugin/count-engine_bpf"] == 0

    types.write_bytes(Path("/sys/kernel/btf/vmlinux").read_bytes())
    daemon.until(lambda sweep: sweep["self/plugin/count-engine_bpf"] == 1)
    assert len(daemon.complaints()) == 1 and "cannot read the kernel's BTF" in daemon.complaints()[0]


def test_a_cgroup_that_switches_often_loses_its_page_for_a_while_and_no_count(collectd, cgroups):
    def n_pages():
        return Path(f"/proc/{daemon.pid}/maps").read_text().count("perf_event")

    cgroups.make("c0", "c1")
    daemon = collectd(Engine="Groups", Events=("context-switches", "page-faults"))
    at_rest = n_pages()
    crowd = subprocess.Popen(
        [PLAIN_BUILD / "tests/bench/crowd", cgroups.root, "switch", "100000"], stdout=subprocess.PIPE
    )
    wait_for(lambda: n_pages() == at_rest - 2, "the pages to be given up")
    crowd.communicate()
    wait_for(lambda: n_pages() == at_rest, "the pages to be mapped again")

    before = daemon.wait(2)
    cgroups.run("c0", "faults", 1000, cpu=0)
    assert before["cgroup/c0/count-context-switches"] > 50000
    assert daemon.wait(2)["cgroup/c0/count-page-faults"] - before["cgroup/c0/count-page-faults"] >= 1000


def test_groups_are_all_read_when_their_pages_cannot_be_mapped(prepare, cgroups):
    names = [f"c{i}" for i in range(400)]
    cgroups.make(*names)
    daemon = prepare(Engine="Groups", prefix=["prlimit", "--memlock=0", "setpriv", "--bounding-set=-ipc_lock"]).start()
    with open(f"/proc/{daemon.pid}/maps") as maps:
        assert maps.read().count("perf_event") < len(names) * os.cpu_count()

    for name in names[::40]:
        cgroups.run(name, "faults", 1000)
    sweep = daemon.settle()
    assert all(sweep[f"cgroup/{name}/count-page-faults"] >= 1000 for name in names[::40])
