"""perfjoule verify, against a sensor that follows its loads' CPU time; and the benchmark of share error."""

import itertools
import json
import os
import signal
import subprocess
import sys
from contextlib import suppress

import pytest
from harness import COMMAND, SOURCE, wait_for
from harness.command import perfjoule
from harness.outcomes import ToleranceMissed, assert_between, near

WATTS = {"compute": 30, "memory": 20, "branchy": 10, "bursty": 10}


@pytest.fixture
def flags(cgroups, sysfs):
    return ["verify", f"--cgroup-root={cgroups.root}", f"--sysfs-root={sysfs.root}", "--interval=0.2"]


def leftovers(cgroups):
    return list(cgroups.root.glob("perfjoule-verify-*"))


def drive_package(sysfs, cgroups):
    """50 W at rest, and each load's watts for each of its CPUs."""
    seconds, resting = dict.fromkeys(WATTS, 0), sysfs.drive("rest", 50, start=0)

    files = {}

    def joules():
        """It must be cheap, or the host would be too busy."""
        with suppress(OSError, IndexError):
            for name in WATTS:
                files[name] = files.get(name) or (leftovers(cgroups)[0] / name / "cpu.stat").open("rb")
                seconds[name] = int(os.pread(files[name].fileno(), 64, 0).split()[1]) / 1e6
        return resting.used_uj / 1e6 + sum(WATTS[name] * seconds[name] for name in WATTS)

    sysfs.zone("0", "package-0", joules)


@pytest.mark.at_rest
def test_it_finds_the_floors_and_the_error_of_cpu_time_and_its_recording_replays(flags, sysfs, cgroups, tmp_path):
    drive_package(sysfs, cgroups)
    sysfs.zone("0:0", "dram", 4)
    sysfs.acpi_meter(0, watts=140)

    # The stand-in's power goes by cpu.stat, which leaves out stolen time. Perf's clock does not.
    result = perfjoule(*flags, "--engine=cpustat", "--json", "--output", tmp_path / "recording")
    if "too busy" in result.stderr:
        raise ToleranceMissed(result.stderr)
    assert result.returncode == 0, result.stderr
    found = json.loads(result.stdout)

    assert [found[f"idle_{key}watts"] for key in ("", "dram_", "platform_")] == near([50, 4, 140], 0.03)
    assert [line.split()[0] for line in found["config"]] == ["IdleWatts", "IdleDramWatts", "IdlePlatformWatts"]
    assert {load["name"]: load["watts"] / load["cpus"] for load in found["loads"]} == near(WATTS, 0.15)

    cpus = {load["name"]: load["cpus"] for load in found["loads"]}
    errors = [
        abs(cpus[a] / (cpus[a] + cpus[b]) - 1 / (1 + cpus[b] * WATTS[b] / cpus[a] / WATTS[a]))
        for a, b in itertools.combinations(WATTS, 2)
    ]
    assert found["share_error_points"].keys() == {"Model", "Cycles", "CpuTime"}
    assert found["share_error_points"]["CpuTime"] == near(100 * sum(errors) / 6, abs=3)
    assert_between(0, found["noise_points"], 5)

    assert "loads in pairs" in result.stderr and not leftovers(cgroups)
    assert len(perfjoule("replay", "--json", tmp_path / "recording").stdout.splitlines()) == 180


@pytest.mark.parametrize("more", [[], ["--energy-source=estimate", "--idle-watts=5", "--busy-watts=9"]])
def test_a_host_without_a_sensor_is_refused(flags, cgroups, more):
    result = perfjoule(*flags, *more)
    assert (result.returncode, result.stdout) == (1, "") and "no sensor of package energy" in result.stderr
    assert not leftovers(cgroups)


def test_a_busy_host_is_refused(flags, cgroups, sysfs):
    sysfs.zone("0", "package-0", 50)
    for _ in range(2):
        cgroups.start(None, "spin", 30, 1)
    result = perfjoule(*flags)
    assert result.returncode == 1 and "too busy" in result.stderr and "alone" not in result.stderr


def test_without_privilege_it_says_what_it_needs(flags, unprivileged):
    assert "Run this as root" in perfjoule(*flags, **unprivileged).stderr


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_nothing_is_left_after_any_signal(flags, cgroups, sysfs, name, kill):
    sysfs.zone("0", "package-0", 50)
    command = ["env", "--default-signal", COMMAND, *flags, "--interval=5"]  # a shell's background jobs ignore SIGINT
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True)
    cgroups.processes.append(process)
    assert b"at rest" in process.stderr.readline()
    assert len([procs for procs in cgroups.root.glob("*/*/cgroup.procs") if procs.read_text()]) == 4
    kill(process.pid, getattr(signal, name))
    process.communicate(timeout=20)
    assert process.returncode != 0
    wait_for(lambda: not leftovers(cgroups), "the cgroups to go", timeout=10)


def test_the_benchmark_gives_the_errors_that_a_made_up_machine_implies(tmp_path):
    """At any size, one CPU of `hot` draws three times what one of `cold` does, which only instructions show."""
    lines = ["machine,cpus,workload,seconds,cpu_seconds,cycles,instructions,cache_misses,node_watts,idle_node_watts"]
    for (name, ipc), size in itertools.product({"hot": 3, "cold": 1, "hot2": 3, "cold2": 1}.items(), range(8)):
        cpus = 2 ** (size // 2)
        lines.append(f"box,16,{name},10,{10 * cpus},{2e10 * cpus},{2e10 * cpus * ipc},,{100 + 4 * cpus * ipc},100")
    (tmp_path / "deep").mkdir()
    (tmp_path / "deep/box.csv").write_text("\n".join(lines))
    (tmp_path / "other.csv").write_text("a,b\n1,2\n")

    output = subprocess.check_output([sys.executable, "-m", "bench.solo", tmp_path], cwd=SOURCE / "tests", text=True)
    like_sized = {line.rsplit(" ", 2)[0]: float(line.split()[-1]) for line in output.splitlines()}
    assert like_sized.pop("box node Model") < 0.5
    assert like_sized == {f"box node {method}": 16.7 for method in ("Untrained", "Cycles", "CpuTime")}
