"""A fault of ours would take down all of a host's monitoring. These run best under the sanitizers."""

import os
import re
import signal
import subprocess
import threading
import time

import pytest
from harness import BUILD, runtimes, wait_for
from harness.runtimes import container_id

FAULTY = BUILD / "tests/faults/.libs"
EVERY = int(os.environ.get("PERFJOULE_FAULT_STEP", 37))
ID = container_id("web")


@pytest.fixture
def whole_host(cgroups, sysfs, host_root):
    """Options that bring every part of the plugin into play."""
    sysfs.zone("0", "package-0", 50)
    sysfs.pmu("uncore_imc_0", cpumask=0)
    runtimes.docker(host_root, ID, "web", runtimes.compose_labels("shop", "web", 1))
    cgroups.make(ID, "parent/leaf")
    cgroups.start("parent/leaf", "spin", 3600, 0.05)
    return {
        "SysfsRoot": sysfs.root,
        "UncoreEvents": "uncore_imc/event=0/",
        "ReportBySocket": True,
        "ReportIO": True,
        "plugin_dir": FAULTY,
    }


def is_healthy(sweep):
    return sweep.get("cgroup/parent_leaf/gauge-cpus", 0) > 0 and len(sweep.names()) == 2


def test_each_call_of_a_start_and_its_first_sweeps_may_fail(prepare, whole_host, engine):
    """Either the daemon refuses to start the plugin and says why, or the plugin recovers."""

    def run(call):
        daemon = prepare(Engine=engine, interval=0.03, env={"FAULT_AT": call}, **whole_host).launch("-f")
        wait_for(
            lambda: not daemon.is_running()
            or "`perfjoule' failed" in daemon.log
            or any(map(is_healthy, daemon.sweeps[4:])),
            lambda: f"recovery from a fault in call {call}:\n{daemon.log}",
            step=0.005,
        )
        assert daemon.sweeps or daemon.messages(r"^\[error\]"), (call, daemon.log)
        daemon.stop()
        assert daemon.process.returncode in (0, 1), (call, daemon.log)
        return [int(number) for number in re.search(r"injected (\d+) faults in (\d+) calls", daemon.log).groups()]

    n_calls = run(0)[1]
    assert n_calls > 300 and sum(run(call)[0] for call in range(1, n_calls, EVERY)) > n_calls / EVERY / 2


@pytest.mark.parametrize("period, span", [(7, 1), (1, 1)])
def test_after_a_storm_of_faults_amid_births_and_deaths_all_is_well_again(
    collectd, cgroups, whole_host, tmp_path, engine, period, span
):
    storm = tmp_path / "storm"
    daemon = collectd(
        Engine=engine,
        interval=0.05,
        env={"FAULT_AT": 1, "FAULT_PERIOD": period, "FAULT_SPAN": span, "FAULT_WHILE": storm},
        **whole_host,
    )
    descriptors = daemon.wait(2)["self/plugin/file_handles-open"]

    storm.touch()
    for _ in range(8):
        cgroups.run(None, "churn", cgroups.root, 10, 0.001)
        cgroups.make("late")
        daemon.wait()
    storm.unlink()
    daemon.until(
        lambda sweep: sweep.names() == {"compose_shop_web_1", "parent_leaf", "late"}
        and "cgroup/late/power-package" in sweep
    )

    cgroups.remove("late")
    assert daemon.wait(4)["self/plugin/file_handles-open"] == descriptors
    daemon.stop()
    assert int(re.search(r"injected (\d+)", daemon.log)[1]) > 20 and len(daemon.messages()) < 60


@pytest.mark.parametrize(
    "function, sysctl", [("inotify_init1", "max_user_instances"), ("inotify_add_watch", "max_user_watches")]
)
def test_without_inotify_the_tree_is_scanned_in_each_sweep(collectd, cgroups, function, sysctl):
    daemon = collectd(plugin_dir=FAULTY, env={"FAULT_AT": 1, "FAULT_PERIOD": 1, "FAULT_ONLY": function})
    cgroups.make("a/b")
    assert daemon.settle().names() == {"a_b"}
    assert len(daemon.complaints()) == 1 and f"fs.inotify.{sysctl}" in daemon.complaints()[0]


def test_a_steady_sweep_allocates_nothing(collectd, whole_host, tmp_path, engine):
    allocators = "malloc,calloc,reallocarray,strdup,strndup,vasprintf,tsearch,opendir,fopen,json_object,json_array"
    steady = tmp_path / "steady"
    env = {"FAULT_ONLY": allocators, "FAULT_WHILE": steady}
    daemon = collectd(Engine=engine, interval=0.05, env=env, StateFile="", IdleWatts=5, **whole_host)
    daemon.wait(10)
    steady.touch()
    daemon.wait(10)
    steady.unlink()
    daemon.stop()
    assert "injected 0 faults in 0 calls" in daemon.log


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


def test_a_step_of_the_wall_clock_changes_no_rate(collectd, cgroups, tmp_path, engine):
    offset = tmp_path / "offset"
    offset.write_text("+0\n")
    cgroups.make("a")
    cgroups.start("a", "spin", 60, 0.5)
    daemon = collectd(
        Engine=engine,
        EnergySource="Estimate",
        IdleWatts=10,
        BusyWatts=20,
        preload=" ".join(
            filter(None, [os.environ.get("PERFJOULE_PRELOAD"), str(BUILD / "tests/faults/.libs/step_clock.so")])
        ),
        env={"CLOCK_OFFSET_FILE": offset},
    )
    for seconds in (3600, 3598):
        offset.write_text(f"{seconds}\n")
        count = len(daemon.sweeps)
        wait_for(lambda: len(daemon.sweeps) > count + 3, "sweeps after the step")

    assert daemon.last.time > time.time() + 3000
    rates = daemon.series("cgroup/a/gauge-cpus")
    assert max(rates) < 1.2 and 0.2 < rates[-1] < 0.8
    assert daemon.total("socket/0/energy-estimated") < 20 * 30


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


def test_no_descriptor_is_left_at_shutdown(prepare, whole_host, tmp_path, engine):
    """A plugin that is loaded later is shut down later, and looks."""
    (tmp_path / "witness.py").write_text(
        "import collectd, os\n"
        "def look():\n"
        "    links = [os.readlink(e.path) for e in os.scandir('/proc/self/fd')]\n"
        "    ours = [link for link in links if link.startswith(('anon_inode', 'socket', '/sys'))]\n"
        "    print('left:', ours, flush=True)\n"
        "collectd.register_shutdown(look)\n"
    )
    daemon = prepare(Engine=engine, env={"ASAN_OPTIONS": "detect_leaks=0"}, **whole_host)
    with daemon.config.open("a") as config:
        config.write(
            'PluginDir "/usr/lib/collectd"\nLoadPlugin python\n'
            f'<Plugin python>\nModulePath "{tmp_path}"\nImport "witness"\n</Plugin>\n'
        )
    daemon.start().stop()
    assert "left: []" in daemon.log


def test_the_exec_plugins_children_inherit_nothing(collectd, cgroups, sysfs, engine):
    sysfs.root.chmod(0o777)
    cgroups.make("a")
    script = f"ls -l /proc/self/fd >> {sysfs.root}/inherited"
    daemon = collectd(
        Engine=engine,
        interval=0.05,
        extra=f'LoadPlugin exec\n<Plugin exec>\nExec "nobody" "sh" "-c" "{script}"\n</Plugin>',
    )
    cgroups.run(None, "churn", cgroups.root, 100, 0.002)
    daemon.wait(5)

    inherited = (sysfs.root / "inherited").read_text()
    assert inherited.count("total") > 2 and "anon_inode" not in inherited and not daemon.complaints()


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
        daemon.until(lambda sweep: sweep.get("cgroup/born/count-page-faults", 0) >= 1000)
    finally:
        os.kill(pid, signal.SIGTERM)
        wait_for(lambda: not (daemon.directory / "pid").exists(), "it to end")
