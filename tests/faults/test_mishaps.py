"""What can befall a daemon from outside. None of it may cost a count, or take the daemon down."""

import os
import signal
import subprocess
import threading
import time

import pytest
from harness import THOROUGH, preloading, wait_for
from harness.outcomes import near
from harness.runtimes import container_id
from harness.sysfs import PACKAGE_RANGE, write

ID = container_id("web")


@pytest.mark.stress
def test_cgroups_that_vanish_mid_walk_and_mid_open_are_no_error(collectd, cgroups, engine):
    def churn():
        while not done.is_set():
            cgroups.make("a/b/c", "a/d", f"a/b/{ID}")
            cgroups.remove("a")

    cgroups.make("kept")
    done = threading.Event()
    thread = threading.Thread(target=churn)
    thread.start()
    try:
        daemon = collectd(Engine=engine, interval=0.1)
        daemon.wait(10)
    finally:
        done.set()
        thread.join()
    assert daemon.wait(4).names() == {"kept"} and not daemon.complaints()


def test_when_other_plugins_have_used_up_the_descriptors_counting_goes_on(collectd, cgroups, sysfs, engine):
    cgroups.make("old")
    sysfs.zone("0", "package-0", 50)
    daemon = collectd(Engine=engine, SysfsRoot=sysfs.root)
    subprocess.run(["prlimit", "--pid", str(daemon.pid), "--nofile=3:"], check=True)
    cgroups.make("new")
    cgroups.run("old", "burn", 0.3)
    assert "socket/0/power-package" not in daemon.wait(2)

    subprocess.run(["prlimit", "--pid", str(daemon.pid), "--nofile=4096:"], check=True)
    sweep = daemon.until(lambda sweep: "cgroup/new/power-package" in sweep)
    cgroups.assert_cpu_time(sweep["cgroup/old/count-cpu-clock"] / 1e9, cgroups.cpu_seconds("old"))


def test_a_load_that_cannot_be_read_is_not_an_idle_host(collectd, cgroups, sysfs):
    cgroups.make("a")
    cgroups.start("a", "spin", 60, 0.3)
    sysfs.zone("0", "package-0", 50)
    daemons = [
        collectd(prefix=["unshare", "-m"], **options)
        for options in ({"SysfsRoot": sysfs.root}, {"EnergySource": "Estimate", "IdleWatts": 10, "BusyWatts": 110})
    ]
    for daemon, kept in zip(daemons, ({"socket/0/power-package"}, set())):
        inside = ["nsenter", "-m", "-t", str(daemon.pid)]
        subprocess.run([*inside, "mount", "--bind", "/dev/null", "/proc/stat"], check=True)
        assert {key for key in daemon.wait(2) if "/power-" in key} == kept and daemon.messages("/proc/stat")
        subprocess.run([*inside, "umount", "--lazy", "/proc/stat"], check=True)
        daemon.until(lambda sweep: any(key.startswith("cgroup/a/power-") for key in sweep))


def test_steps_of_the_wall_clock_change_no_rate_and_lose_nothing(collectd, cgroups, tmp_path, engine):
    def step_to(seconds):
        write(tmp_path / "offset", seconds)
        count = len(daemon.sweeps)
        return lambda: len(daemon.sweeps) > count + 3

    write(tmp_path / "offset", 0)
    cgroups.make("a")
    began = time.monotonic()
    daemon = collectd(
        Engine=engine,
        EnergySource="Estimate",
        IdleWatts=10,
        BusyWatts=10,
        preload=preloading("step_clock"),
        env={"CLOCK_OFFSET_FILE": tmp_path / "offset"},
    )
    cgroups.start("a", "spin", 60, 0.5)
    wait_for(step_to(3600), "sweeps after a step forward")
    assert daemon.last.time > time.time() + 3000
    wait_for(step_to(3599), "sweeps after a small step back")

    # After a large one, collectd calls no plugin until the clock has caught up.
    step_to(-86400)
    cgroups.make("meanwhile")
    time.sleep(0.05)
    cgroups.run("meanwhile", "faults", 1000)
    cgroups.run("a", "burn", 0.5)
    cgroups.remove("meanwhile")
    cgroups.stop()
    wait_for(step_to(3601), "sweeps after the clock is back")

    assert max(daemon.series("cgroup/a/gauge-cpus")) < 1.6
    assert daemon.series("socket/0/power-estimated") == pytest.approx([10] * len(daemon.sweeps), rel=2e-5)
    assert daemon.total("socket/0/energy-estimated") == pytest.approx(10 * (time.monotonic() - began), abs=10)
    daemon.assert_count("cgroup/meanwhile/count-page-faults", 1000)
    cgroups.assert_cpu_time(daemon.total("cgroup/a/count-cpu-clock") / 1e9, cgroups.cpu_seconds("a"), within=0.05)


def skipping(*programs):
    return {
        "Engine": "BPF",
        "preload": preloading("skip_programs"),
        "env": {"SKIP_PROGRAMS": " ".join(programs)},
    }


def test_a_time_slice_whose_start_bpf_did_not_see_is_billed_to_nobody_and_counted_as_dropped(collectd, cgroups):
    cgroups.make("a")
    daemon = collectd(prefix=["taskset", "-c", "0"], **skipping("on_switch"))
    with daemon.frozen():
        cgroups.run(None, "faults", 200000, cpu=1)
        cgroups.start("a", "spin", 30, cpu=1)

    sweep = daemon.until(lambda sweep: sweep["cgroup/a/count-cpu-clock"] > 0)
    assert sweep["self/plugin/count-samples_dropped"] > 0 and sweep["cgroup/a/count-page-faults"] < 200000
    assert len(daemon.messages("does not run the BPF program at every context switch")) == 1


def test_while_collectd_is_stopped_nothing_is_lost(collectd, cgroups, sysfs, engine):
    cgroups.make("a", "ends")
    zone = sysfs.zone("0", "package-0", 0, start=PACKAGE_RANGE - 50_000_000)
    daemon = collectd(SysfsRoot=sysfs.root, Engine=engine)
    zone.watts = 80
    with daemon.frozen():
        cgroups.run("ends", "faults", 1000)
        cgroups.remove("ends")
        cgroups.run("a", "spin", 60 if THOROUGH else 1.5)
    daemon.wait(2)
    with sysfs.lock:
        zone.watts = 0

    sweep = daemon.settle()
    assert round(sweep["socket/0/energy-package"] * 1e6) == zone.used_uj
    daemon.assert_count("cgroup/ends/count-page-faults", 1000)
    cgroups.assert_cpu_time(sweep["cgroup/a/count-cpu-clock"] / 1e9, cgroups.cpu_seconds("a"))


@pytest.mark.stress
def test_shutdown_may_come_at_any_moment(prepare, cgroups, engine):
    cgroups.make(*map(str, range(300)))
    for delay in (0, 0.013, 0.029, 0.047):
        daemon = prepare(
            Engine=engine, interval=0.02, DispatchSpread=0.015, writers="LoadPlugin unixsock\nLoadPlugin csv"
        ).launch("-f")
        daemon.until_logged("entering read-loop")
        time.sleep(0.1 + delay)
        daemon.stop()
        assert daemon.process.returncode == 0


def test_the_exec_plugins_children_inherit_nothing(collectd, cgroups, sysfs, engine):
    sysfs.root.chmod(0o777)
    cgroups.make("a")
    listings = sysfs.root / "inherited"
    command = f'"nobody" "env" "-u" "LD_PRELOAD" "sh" "-c" "ls -l /proc/self/fd >> {listings}"'
    daemon = collectd(
        Engine=engine,
        interval=0.05,
        extra=f"LoadPlugin exec\n<Plugin exec>\nExec {command}\n</Plugin>",
    )
    cgroups.run(None, "churn", cgroups.root, 100, 0.002)
    wait_for(lambda: listings.exists() and listings.read_text().count("total") > 2, "three children")
    assert "anon_inode" not in listings.read_text() and not daemon.complaints()


def test_in_the_background_it_counts_as_in_the_foreground(prepare, cgroups, engine):
    daemon = prepare(Engine=engine)
    daemon.config.write_text(daemon.config.read_text().replace("File STDOUT", f'File "{daemon.output}"'))
    assert daemon.launch().process.wait(30) == 0
    wait_for(lambda: daemon.sweeps, "the first sweep")
    pid = int((daemon.directory / "pid").read_text())
    try:
        cgroups.make("born")
        time.sleep(0.05)
        cgroups.run("born", "faults", 1000)
        key = "cgroup/born/count-page-faults"
        daemon.until(lambda sweep: key in sweep and (sweep[key] >= 1000 or daemon.has_missed_switches()))
    finally:
        os.kill(pid, signal.SIGTERM)
        wait_for(lambda: not (daemon.directory / "pid").exists(), "it to end")


def test_a_writer_that_stops_gets_no_more_series_and_the_totals_catch_up(collectd, cgroups, sysfs, tmp_path):
    """The one write thread blocks in the Python plugin for as long as a file exists."""
    sysfs.zone("0", "package-0", 50)
    cgroups.make("a")
    blocked = tmp_path / "blocked"
    (tmp_path / "slow.py").write_text(
        "import collectd, os, time\n"
        "def write(values):\n"
        f"    while os.path.exists('{blocked}'):\n"
        "        time.sleep(0.05)\n"
        "collectd.register_write(write)\n"
    )
    python = f'LoadPlugin python\n<Plugin python>\nModulePath "{tmp_path}"\nImport "slow"\n</Plugin>'
    daemon = collectd(SysfsRoot=sysfs.root, extra=python)
    first = daemon.wait(3)
    blocked.touch()
    try:
        daemon.until_logged("write queue does not drain")
        held_from = time.time()
        time.sleep(2)
        held_until = time.time()
    finally:
        blocked.unlink()
    daemon.until_logged("drains again")

    last, key = daemon.wait(2), "socket/0/energy-package"
    assert any(held_from < when < held_until for when in daemon.withheld_times)
    assert not any(held_from < sweep.time < held_until for sweep in daemon.sweeps)
    assert last[key] - first[key] == near(50 * (last.time - first.time))
