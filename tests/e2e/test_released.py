"""Users keep series names, flags and JSON keys in their stores and scripts.

tests/data/released-v1.txt has those of one rich scene in the first release. released-v2.txt has the
flags of version 2.0.0, and its metrics with their labels. Neither must ever be edited."""

import json
import os
import re
import subprocess

import pytest
from harness import COMMAND, SOURCE, runtimes
from harness.metrics import Serve
from harness.runtimes import container_id, pod_cgroup

STAND_INS = ("cycles", "instructions", "cache-misses")


def released(kind):
    lines = [line for path in SOURCE.glob("tests/data/released-v*.txt") for line in path.read_text().splitlines()]
    return {line.split(" ", 1)[1] for line in lines if line.startswith(kind + " ")}


@pytest.fixture
def scene(cgroups, sysfs, host_root):
    """A workload of each kind, names that need escaping, cutting and a hash, and every domain."""
    for container in ("app", None):
        runtimes.containerd(host_root, container_id(str(container)), "shop", "api-0", container)
        cgroups.make(pod_cgroup("api-0", container_id(str(container))))
    runtimes.docker(host_root, container_id("web"), "web")
    runtimes.docker(host_root, container_id("db"), "x", runtimes.compose_labels("blog", "db", 1))
    runtimes.podman(host_root, {container_id("infra"): "a1-infra", container_id("cache"): "cache"})
    runtimes.podman_config(host_root, container_id("infra"), hostname="kv", command="/catatonit")
    runtimes.podman_config(host_root, container_id("cache"), sandbox=container_id("infra"))
    cgroups.make(*(f"docker-{container_id(name)}.scope" for name in ("web", "db")))
    cgroups.make(*(f"libpod-{container_id(name)}.scope" for name in ("infra", "cache")))
    cgroups.make("cron.service", "user-1000.slice/session-1.scope", "guest.libvirt-qemu", "slurm/uid_7/job_42")
    cgroups.make("a.b", "a_b", "caf\u00e9", "x" * 200)
    cgroups.start("cron.service", "spin", 60, 0.5, cpu=0)

    for number, zone in {"0": "package-0", "0:0": "dram", "0:1": "core", "0:2": "uncore", "1": "psys"}.items():
        sysfs.zone(number, zone, 50)
    reads = {"events/cas_count_read": "event=0", "events/cas_count_read.unit": "MiB"}
    sysfs.pmu("uncore_imc_0", cpumask=0, **reads, **{"events/cas_count_read.scale": 2.0**-20})
    return [
        *(f"--define-event={name},cpu-clock" for name in STAND_INS),
        f"--events={','.join(STAND_INS)}",
        f"--cgroup-root={cgroups.root}",
        f"--sysfs-root={sysfs.root}",
        f"--host-root={host_root}",
        "--idle-watts=10",
    ]


def series_of(collectd, cgroups, sysfs):
    (sysfs.root / "pid").write_text(str(cgroups.processes[0].pid))
    daemon = collectd(
        SysfsRoot=sysfs.root,
        DefineEvent=[(name, "cpu-clock") for name in STAND_INS],
        Events=(*STAND_INS, "page-faults:u"),
        CPUs="0",
        IdleWatts=10,
        ShareIdle=True,
        ReportBySocket=True,
        ReportByCpu=True,
        ReportMemory=False,
        more=f'<Plugin perfjoule>\n<Process "my.app">\nPidFile "{sysfs.root}/pid"\n</Process>\n</Plugin>',
    )
    daemon.wait(4)

    # Whether DRAM's floor has been learned by now depends on the host's load.
    return {key for sweep in daemon.sweeps for key in sweep if "dram_idle" not in key}


def flags_of_commands():
    listing = subprocess.check_output([COMMAND, "--help"], text=True).split("Commands:\n")[1].split("\n\n")[0]
    for command in (line.split()[0] for line in listing.splitlines()):
        usage = subprocess.check_output([COMMAND, command, "--help"], text=True)
        yield from (f"{command} {flag}" for flag in re.findall(r"^  (--[a-z-]+)", usage, re.M))


def metrics_of(scrape):
    return {" ".join([name, *(label for label, _ in labels)]) for name, labels in scrape.samples}


def key_paths(value, path):
    yield path
    for item in value if isinstance(value, list) else ():
        yield from key_paths(item, path)
    for key, item in value.items() if isinstance(value, dict) else ():
        yield from key_paths(item, f"{path}.{key}")


def keys_of_commands(flags):
    for command, *words in (
        ["check"],
        ["events", "page-faults"],
        ["cgroups"],
        ["top", "--count=1", "--interval=0.3"],
        ["stat", f"--pid={os.getpid()}", "--duration=0.1", "--repeat=2", "--output=/dev/stdout"],
    ):
        yield from key_paths(json.loads(subprocess.check_output([COMMAND, command, "--json", *flags, *words])), command)


def test_the_series_are_those_that_were_released_and_the_rests(scene, collectd, cgroups, sysfs):
    assert {key for key in series_of(collectd, cgroups, sysfs) if "-rest" not in key} == released("series")


def test_every_flag_that_was_released_is_there():
    assert len(released("flag")) > 150 and released("flag") - set(flags_of_commands()) == set()


def test_every_json_key_that_was_released_is_there(scene):
    assert len(released("key")) > 50 and released("key") - set(keys_of_commands(scene)) == set()


def test_every_metric_that_was_released_is_served_with_its_labels(scene, tmp_path):
    daemon = Serve(tmp_path, *scene, "--share-idle", "--group-by=team", "--report-contention", "--report-pressure")
    try:
        assert len(released("metric")) > 30
        daemon.until(lambda scrape: released("metric") <= metrics_of(scrape))
    finally:
        assert daemon.stop() == 0, daemon.log
