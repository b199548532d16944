"""One socket of two dies with two threads each, where the second die's cores are of a slower type.

Nothing is mounted at first. A kernel cannot forget that a hierarchy was used, so the scenarios
about mounts run in the order in which they stand here."""

import json
from pathlib import Path

import pytest
from harness import COMMAND
from harness.checks import Window, assert_counts
from harness.outcomes import assert_between, near

pytestmark = pytest.mark.in_order

MACHINE = {"smp": "4,sockets=1,dies=2,cores=1,threads=2", "module": "first_atom=2 range_j=100", "cgroups": None}
TOP = Path("/sys/fs/cgroup")
KINDS = {"a": 2, "b": 3}


def count_on_both_types(guest, daemon):
    window = Window(guest, daemon)
    guest.run(
        guest.task("a", "spin", 1.2, kind=2, cpu=3),
        f"({guest.task('b', 'spin', 0.6, kind=3, cpu=0)}; {guest.task('b', 'spin', 0.6, kind=3, cpu=2)})",
    )
    assert_counts(window.close().last[0], window.truth, KINDS)
    return window


def refusal(guest, *flags, **options):
    daemon = guest.prepare(**options).launch("-f")
    daemon.until_logged("Initialization of plugin")
    (message,) = daemon.complaints()
    check = " ".join(guest.sh(f"{COMMAND} check {' '.join(flags)}; echo status $?").split())
    assert message.split("plugin: ")[1] in check and check.endswith("status 1")
    return message


def test_with_no_hierarchy_init_says_how_to_mount_one(guest):
    assert "mount -t cgroup2" in refusal(guest)


def test_a_cgroup2_root_that_was_never_touched(guest):
    guest.sh(f"mount -t cgroup2 none {TOP}")
    guest.make(*KINDS)
    daemon = guest.collectd(Engine="Groups")
    (message,) = daemon.complaints()
    assert "echo +pids > cgroup.subtree_control" in message and "echo +pids" in guest.sh(
        f"{COMMAND} check", check=False
    )

    guest.sh(f"echo +pids > {TOP}/cgroup.subtree_control")
    daemon.until(lambda sweep: sweep.names() == KINDS.keys())


def test_each_type_of_core_counts_its_own_events_and_dies_are_summed(guest, engine):
    guest.make(*KINDS)
    daemon = guest.collectd(
        Engine=engine,
        EnergySource="Perf" if engine == "BPF" else "Powercap",
        Events=("cycles", "instructions", "cache-misses", "cpu_atom/event=0x3c,name=atom/"),
    )
    window = count_on_both_types(guest, daemon)

    window.assert_energy([0])
    assert window.grown("socket/0/count-memory_read") == near(64 * window.truth.of("cache-misses"))
    assert window.grown("cgroup/a/count-atom") == near(window.truth.of("cycles", kind=2))
    assert window.grown("cgroup/b/count-atom") == near(window.truth.of("cycles", kind=3) / 3, 0.2)
    assert daemon.last.names("socket") == {"0"} and not daemon.complaints()


def test_stat_counts_a_command_that_runs_on_both_types_of_core(guest):
    guest.make("a")
    before = guest.truth()
    script = "; ".join(guest.task("a", "spin", 0.6, kind=2, cpu=cpu) for cpu in (0, 2))
    result = json.loads(guest.sh(f"{COMMAND} stat --json -- sh -c '{script}'"))
    spun = (guest.truth() - before).of("cycles", kind=2)

    # Starting three programs is counted too, and is slow in emulation. Scaling each type by itself would double it.
    assert_between(0.95 * spun, result["events"]["cycles"], 1.6 * spun)
    assert result["percent_counted"] > 95


def test_hybrid_mounts_count_on_cgroup2_and_read_memory_from_v1(guest):
    guest.sh(
        f"umount {TOP}; mount -t tmpfs none {TOP}; cd {TOP}; mkdir unified memory freezer perf_event; cd /; "
        f"mount -t cgroup2 none {TOP}/unified; mount -t cgroup -o freezer none {TOP}/freezer"
    )
    has_memory = guest.name == "6.1"  # Debian's 6.12 is built without v1's memory controller
    if has_memory:
        guest.sh(f"mount -t cgroup -o memory none {TOP}/memory && mkdir {TOP}/memory/a")
        guest.start(f"{guest.workload} -g {TOP}/memory/a hold 30")
    guest.root = TOP / "unified"
    guest.make(*KINDS)
    daemon = guest.collectd()
    count_on_both_types(guest, daemon)

    assert daemon.messages("cgroup v2")
    assert daemon.last.get("cgroup/a/memory-used") == (near(30 << 20) if has_memory else None)
    assert "cgroup/b/memory-used" not in daemon.last


def test_with_perf_event_on_v1_cgroup2_is_the_wrong_hierarchy(guest):
    guest.sh(f"until mount -t cgroup -o perf_event none {TOP}/perf_event; do sleep 0.2; done")
    for wrong in ("unified", "freezer"):
        assert f"Set CgroupRoot to {TOP}/perf_event" in refusal(
            guest, f"--engine groups --cgroup-root {TOP / wrong}", CgroupRoot=TOP / wrong, Engine="Groups"
        )
    assert guest.collectd(CgroupRoot=TOP / "unified").messages(f"CpuStat.*Set CgroupRoot to {TOP}/perf_event")


def test_slurms_jobs_on_v1_are_found_under_cpuacct(guest):
    job = TOP / "cpuacct/slurm/uid_1234/job_4713"
    guest.sh(f"mkdir {TOP}/cpuacct; mount -t cgroup -o cpuacct none {TOP}/cpuacct; mkdir -p {job}")
    try:
        daemon = guest.collectd()
        daemon.wait()
        guest.sh(f"{guest.workload} -g {job} spin 1 1")
        daemon.settle()
        (name,), (message,) = daemon.last.names(), daemon.complaints()
        assert "4713" in name and "only under cpuacct" in message
        used = int(guest.sh(f"cat {job}/cpuacct.usage")) / 1e9
        assert daemon.integral(f"cgroup/{name}/gauge-cpus") == near(used)
    finally:
        guest.sh(f"rmdir {job} {job.parent} {job.parent.parent}; umount {TOP}/cpuacct")


def test_v1_is_found_beside_a_cgroup2_mount_that_libcgroup_cannot_read(guest):
    check = guest.sh(f"mount -t tmpfs none {TOP}/unified; {COMMAND} check; umount {TOP}/unified")
    assert f"below {TOP}/perf_event (cgroup v1)" in " ".join(check.split())


def test_a_hierarchy_that_is_mounted_again_is_watched_again(guest):
    guest.root = TOP / "perf_event"
    guest.make("a")
    daemon = guest.collectd()
    guest.sh(
        f"kill -STOP {daemon.pid}; umount {guest.root}; mount -t cgroup -o perf_event none {guest.root};"
        f"kill -CONT {daemon.pid}"
    )
    guest.make("b")
    assert daemon.wait(3).names() == {"a", "b"}


@pytest.mark.parametrize("engine, beside", [("Groups", "cgroup2"), ("BPF", "nothing")])
def test_cgroup_v1(guest, engine, beside):
    if beside == "nothing":
        guest.sh(f"umount {TOP}/unified")
    guest.root = TOP / "perf_event"
    guest.make("a")
    daemon = guest.collectd(Engine=engine)
    guest.make("b")
    count_on_both_types(guest, daemon)
    assert daemon.messages("cgroup v1") and not daemon.complaints()
