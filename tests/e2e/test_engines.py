"""Which engine Auto takes, and what CpuStat counts. Other kernels are played by changing what uname says."""

import os
import subprocess
from pathlib import Path

import pytest
from harness import COMMAND, preloading
from harness.cgroups import remove_tree
from harness.command import perfjoule, stat
from harness.ledger import bill, by_keys
from harness.outcomes import near, needs_a_guarded_host

CPUACCT = Path("/sys/fs/cgroup/cpuacct")
NO_COUNTERS = ["setpriv", "--bounding-set=-perfmon,-sys_admin,-bpf"]
NO_BPF = ["setpriv", "--bounding-set=-bpf,-sys_admin"]


def on_kernel(release):
    return {"KERNEL_RELEASE": release, "LD_PRELOAD": preloading("other_kernel")}


def cpu_seconds(daemon, name):
    return daemon.integral(f"cgroup/{name}/gauge-cpus")


@pytest.mark.parametrize(
    "release, engine, why",
    [
        ("6.12.41", "BPF", "could panic this kernel"),
        ("6.8.0-86-generic", "BPF", "vendor's kernel"),
        ("6.12.0-55.9.1.el10_0.x86_64", "BPF", "vendor's kernel"),
        ("6.12.93", "groups", "groups are safe"),
    ],
)
def test_auto_takes_groups_only_where_they_are_known_to_be_safe(collectd, cgroups, release, engine, why):
    cgroups.make("a")
    daemon = collectd(env=on_kernel(release))
    check = [COMMAND, "check", "--cgroup-root", cgroups.root]
    said = " ".join(subprocess.check_output(check, env=os.environ | on_kernel(release), text=True).split())

    assert f"with the {engine} engine" in said and why in said
    assert daemon.last["self/plugin/count-engine_bpf"] == (engine == "BPF") == bool(daemon.messages(why))
    assert not daemon.messages("can panic|may panic")


@pytest.mark.parametrize("engine", ["Auto", "BPF"])
def test_without_bpf_a_kernel_that_can_panic_gets_no_counter_on_a_cgroup(prepare, cgroups, tmp_path, engine):
    cgroups.make("a")
    tracer = ["strace", "-D", "-f", "-o", tmp_path / "calls", "-e", "perf_event_open"]
    env = {**on_kernel("6.12.41"), "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":detect_leaks=0"}
    daemon = prepare(env=env, Engine=engine, prefix=[*tracer, *NO_BPF]).start()
    cgroups.run("a", "spin", 0.3, 1)
    sweep = daemon.settle()

    (message,) = daemon.complaints()
    assert "CpuStat" in message and "permission denied" in message
    assert cpu_seconds(daemon, "a") > 0 and not [key for key in sweep if "page-faults" in key]
    calls = (tmp_path / "calls").read_text()
    assert "perf_event_open" in calls and "PID_CGROUP" not in calls


@needs_a_guarded_host
def test_without_a_capability_there_are_cpu_time_energy_and_a_ledger(collectd, cgroups, sysfs, tmp_path):
    cgroups.make("busy", "light")
    sysfs.zone("0", "package-0", 50)
    daemon = collectd(prefix=NO_COUNTERS, SysfsRoot=sysfs.root, IdleWatts=10, Ledger=tmp_path / "ledger.db")
    daemon.wait()
    for job in [cgroups.start("busy", "spin", 2, 0.6), cgroups.start("light", "spin", 2, 0.2)]:
        job.wait()
    last = daemon.settle()
    daemon.stop()

    (message,) = daemon.complaints()
    assert "CpuStat" in message and "CAP_" in message
    for name in ("busy", "light"):
        assert cpu_seconds(daemon, name) == near(cgroups.cpu_seconds(name), 0.03)
    assert last["cgroup/busy/energy-package"] > last["cgroup/light/energy-package"] > 0
    billed = float(by_keys(bill(tmp_path / "ledger.db"))["busy"])
    assert billed == pytest.approx(daemon.last["cgroup/busy/energy-package"])


def test_cpustat_follows_a_restart_and_says_what_it_cannot_do(collectd, cgroups):
    cgroups.make("a")
    cgroups.run("a", "spin", 0.5, 1)
    daemon = collectd(Engine="CpuStat", ReportByCpu=True)
    assert daemon.settle()["cgroup/a/gauge-cpus"] == 0 == cpu_seconds(daemon, "a")

    cgroups.remove("a")
    cgroups.make("a")
    daemon.wait()
    cgroups.run("a", "spin", 0.3, 1)
    daemon.settle()
    assert cpu_seconds(daemon, "a") == near(cgroups.cpu_seconds("a"), 0.03)
    assert not daemon.all_names("cgroup_cpu") and "perf_event" not in str(daemon.descriptors())
    (message,) = daemon.complaints()
    assert "ReportByCpu" in message


def test_stat_takes_cpustat_too(cgroups):
    cgroups.make("a")
    cgroups.start("a", "spin", 30, 0.5)
    found = stat("--engine=cpustat", "--cgroup", cgroups.root / "a", "--", "sleep", "1")
    assert found["engine"] == "cpustat" and found["cpu_seconds"] > 0 and not found["events"]


@pytest.mark.skipif(not (CPUACCT / "cpuacct.usage").exists(), reason="cpuacct is not on cgroup v1; the lab has that")
def test_a_root_under_cpuacct_is_counted_by_cpustat(collectd, cgroups):
    root = CPUACCT / cgroups.root.name
    (root / "a").mkdir(parents=True)
    try:
        daemon = collectd(CgroupRoot=root)
        daemon.wait()
        cgroups.run(None, "-g", root / "a", "spin", 0.5, 1)
        daemon.settle()
        assert cpu_seconds(daemon, "a") == near(int((root / "a/cpuacct.usage").read_text()) / 1e9, 0.03)
        assert "without perf_event" in perfjoule("check", "--engine=groups", "--cgroup-root", root).stdout
    finally:
        remove_tree(root)
