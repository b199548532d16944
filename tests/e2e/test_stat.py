"""perfjoule stat."""

import json
import os
import re
import signal
import subprocess

import pytest
from harness import COMMAND, PARANOID, PRELOAD, WORKLOAD
from harness.calibration import copy_calibration
from harness.command import perfjoule, stat
from harness.outcomes import assert_between, near


def perf_stat(*command):
    output = subprocess.run(
        ["perf", "stat", "-x,", "-e", "page-faults,task-clock", *map(str, command)], capture_output=True, text=True
    ).stderr
    return {name: float(value) for value, name in re.findall(r"^([\d.]+),\w*,([\w-]+)", output, re.M)}


def test_stat_agrees_with_perf_stat_on_threads_and_children(tmp_path):
    """Both watch one run, so they differ only by perf's counting perfjoule itself."""
    script = f"{WORKLOAD} faults 100000 & {WORKLOAD} threads 3 0.4; wait"
    expected = perf_stat(
        COMMAND, "stat", "--json", "--output", tmp_path / "result", "--events", "page-faults", "--", "sh", "-c", script
    )
    found = json.loads((tmp_path / "result").read_text())
    within = 0.15 if PRELOAD else 0.03  # a sanitizer makes perfjoule itself that much larger

    assert found["events"]["page-faults"] == pytest.approx(expected["page-faults"], rel=within)
    assert found["cpu_seconds"] == near(expected["task-clock"] / 1e3, within)


def test_stat_counts_from_exec():
    assert stat("--events=page-faults", WORKLOAD, "faults", 1000)["events"]["page-faults"] == pytest.approx(
        perf_stat(WORKLOAD, "faults", 1000)["page-faults"], rel=0.02
    )


def test_stat_follows_a_running_process_and_a_cgroup_to_their_end(cgroups):
    cgroups.make("a")
    process = cgroups.start("a", "threads", 3, 0.6)
    of_cgroup = subprocess.Popen([COMMAND, "stat", "--json", "--cgroup", cgroups.root / "a"], stderr=subprocess.PIPE)
    of_process = stat("--pid", process.pid)
    booked = cgroups.cpu_seconds("a")
    process.wait()
    cgroups.remove("a")

    # Both begin to count when the work is already under way.
    for result in of_process, json.loads(of_cgroup.communicate(timeout=30)[1]):
        cgroups.assert_cpu_time(result["cpu_seconds"], booked, may_miss=0.18)


def test_a_cgroup_whose_tasks_have_counters_of_their_own_is_not_charged_more(cgroups):
    """On some kernels, the cgroup's time enabled leaps when such tasks take turns on a CPU."""
    cgroups.make("a")
    work = f"{WORKLOAD} -g {cgroups.root}/a -c 1"
    script = f"perf stat -e cs -o /dev/null {work} threads 2 0.025; {work} burn 1"
    result = stat("--cgroup", cgroups.root / "a", "--engine=groups", "--", "sh", "-c", script)
    cgroups.assert_cpu_time(result["cpu_seconds"], cgroups.cpu_seconds("a"))


@pytest.mark.at_rest
def test_stat_does_not_charge_the_top_of_the_hierarchy_for_idle_time(cgroups):
    result = stat("--cgroup", cgroups.root.parent, "--events=cs", WORKLOAD, "spin", 1, 0.3)
    assert_between(0.2, result["cpu_seconds"], 0.95 * os.cpu_count() * result["elapsed_seconds"])


def test_stat_gives_the_sockets_energy_and_the_targets_share(cgroups, sysfs):
    sysfs.zone("0", "package-0", 100, wrap=50_000_000)
    for cpu in range(1, os.cpu_count()):
        cgroups.start(None, "spin", 30, cpu=cpu)
    result = stat("--sysfs-root", sysfs.root, "--idle-watts=40", WORKLOAD, "-c", 0, "spin", 1.5)

    assert result["energy_joules"] == near({"package": 100 * result["elapsed_seconds"]}, 0.05)
    assert result["share_joules"] == near({"package": 60 / os.cpu_count() * result["cpu_seconds"]}, 0.1)


def test_stat_repeats_and_gives_mean_and_spread(tmp_path):
    script = f"echo >> {tmp_path}/n; exec {WORKLOAD} faults $(wc -l < {tmp_path}/n)0000"
    result = stat("--repeat=3", "--events=page-faults", "sh", "-c", script)
    assert result["runs"] == 3 and result["events"]["page-faults"] == pytest.approx(20000, rel=0.03)
    assert result["stddev"]["events"]["page-faults"] == pytest.approx(10000, rel=0.01)


@pytest.mark.parametrize(
    "command, status",
    [(["sh", "-c", "exit 7"], 7), (["sh", "-c", "kill -9 $$"], 137), (["/no/such"], 127), (["/"], 126)],
)
def test_stat_passes_on_the_exit_status(command, status):
    assert perfjoule("stat", "--", *command).returncode == status


def test_signals_reach_the_command_which_inherits_nothing_of_ours():
    script = "trap 'exit 9' TERM; echo $(ulimit -n) $(ls /proc/$$/fd); while :; do sleep 0.05; done"
    process = subprocess.Popen(
        ["prlimit", "--nofile=1000:", COMMAND, "stat", "sh", "-c", script],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    limit, *descriptors = process.stdout.readline().split()
    process.send_signal(signal.SIGTERM)
    assert "seconds elapsed" in process.communicate(timeout=30)[1] and process.returncode == 9
    assert limit == "1000" and max(map(int, descriptors)) <= 4


def test_ones_own_command_needs_no_privilege(unprivileged):
    result = perfjoule("stat", "--json", "--events=page-faults", "true", **unprivileged)
    if PARANOID > 2:
        assert result.returncode == 1 and "perf_event_paranoid=2" in result.stderr
    else:
        counts = json.loads(result.stderr.splitlines()[0])
        assert counts["events"]["page-faults"] > 10 and counts["user_only"] == (PARANOID == 2)


def test_stat_counts_a_cgroup_with_the_engine_that_is_asked_for(cgroups, engine):
    cgroups.make("a/inner")
    work = [WORKLOAD, "-g", cgroups.root / "a/inner", "faults", 5000]
    result = stat("--cgroup", cgroups.root / "a", "--engine", engine, "--events=page-faults", *work)
    assert result["engine"] == engine.lower() and result["events"]["page-faults"] == near(5000, 0.1)
    assert ("--engine is for --cgroup" in perfjoule("stat", "--engine", engine, "true").stderr) == (engine == "BPF")


@pytest.mark.parametrize("by_cgroup", [False, True])
def test_stat_shares_by_what_attribution_names(cgroups, sysfs, by_cgroup):
    """The target has about half of the host's CPU time, and nearly none of what stands in for cycles."""
    sysfs.zone("0", "package-0", 100)
    cgroups.make("a")
    cgroups.start(None, "churn_pages", 10000, cpu=1)
    pid = cgroups.start("a", "spin", 30, cpu=0).pid
    flags = ["--cgroup", cgroups.root / "a"] if by_cgroup else ["--pid", pid]
    flags += ["--sysfs-root", sysfs.root, "--define-event=cycles,page-faults", "--events=cycles", "--duration=0.5"]

    def share(*more):
        result = stat(*flags, *more)
        return result["share_joules"]["package"] / result["energy_joules"]["package"]

    assert_between(0.1, share(), 0.7)
    assert share("--attribution=cycles") < 0.01


def test_stat_takes_the_floor_from_the_state_file_and_shares_it_when_asked(sysfs, tmp_path):
    state = copy_calibration(tmp_path / "state", has_our_curve=True)
    floor_w = json.loads(state.read_text())["models"][0]["model"]["floor"]["watts"]
    for name in ("possible", "online"):
        sysfs.set(f"devices/system/cpu/{name}", "0-1")
    sysfs.zone("0", "package-0", 2 * floor_w)
    flags = ["--sysfs-root", sysfs.root, "--events=cpu-clock,page-faults", "--state-file", state, "--share-idle"]

    result = stat(*flags, "--attribution=cputime", WORKLOAD, "spin", 0.5)
    assert result["idle_share_joules"] == near(result["share_joules"], 0.1)
    assert "by the power model, and leaves out" in perfjoule("stat", *flags, WORKLOAD, "spin", 0.1).stderr
