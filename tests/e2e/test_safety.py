"""What must not happen to the host, and what must happen at the end."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import COMMAND, free_port, preloading, wait_for
from harness.outcomes import assert_between

CALLS_EXIT = """
import collectd, ctypes, os
collectd.register_read(lambda: os.path.exists("leave") and ctypes.CDLL(None).exit(0))
"""


class Trace:
    def __init__(self, path):
        self.path = path
        self.prefix = ["strace", "-f", "-qq", "-o", str(path), "-e", "trace=perf_event_open,ioctl,fcntl,close"]
        self.prefix += ["-e", "status=successful", "-e", "signal=none", "-E", "LSAN_OPTIONS=detect_leaks=0"]

    def child_of(self, tracer):
        return int(Path(f"/proc/{tracer.pid}/task/{tracer.pid}/children").read_text())

    def assert_each_was_disabled_and_then_closed(self):
        """Whatever is left open, the kernel closes at the exit as it is."""
        leaders, enabled, n_opened = {}, set(), 0
        for line in self.path.read_text().splitlines():
            if opened := re.search(r"perf_event_open.*, (-?\d+), PERF_FLAG_PID_CGROUP\S*\) += (\d+)", line):
                leader, fd = opened.groups()
                leaders[fd] = fd if leader == "-1" else leader
                enabled.add(fd)
                n_opened += 1
            elif (moved := re.search(r"fcntl\((\d+), F_DUPFD.*= (\d+)", line)) and moved[1] in leaders:
                old, new = moved.groups()
                leaders = {new if fd == old else fd: new if of == old else of for fd, of in leaders.items()}
                enabled ^= {old, new}
            elif disabled := re.search(r"ioctl\((\d+), PERF_EVENT_IOC_DISABLE, PERF_IOC_FLAG_GROUP", line):
                enabled -= {fd for fd, leader in leaders.items() if leader == disabled[1]}
            elif started := re.search(r"ioctl\((\d+), PERF_EVENT_IOC_ENABLE", line):
                enabled |= {started[1]} & leaders.keys()
            elif closed := re.search(r"close\((\d+)\)", line):
                assert closed[1] not in enabled, line
                leaders.pop(closed[1], None)
        assert n_opened > 0 and not enabled


@pytest.fixture
def trace(tmp_path, cgroups):
    cgroups.make("a", "b")
    return Trace(tmp_path / "trace")


@pytest.mark.parametrize("ending", ["SIGTERM", "exit()"])
def test_the_daemon_disables_every_group_before_it_is_closed(prepare, cgroups, trace, tmp_path, ending):
    (tmp_path / "leaver.py").write_text(CALLS_EXIT)
    python = f'LoadPlugin python\n<Plugin python>\nModulePath "{tmp_path}"\nImport "leaver"\n</Plugin>'
    daemon = prepare(prefix=trace.prefix, extra=python if ending == "exit()" else "", MaxFiles=40 + 20 * os.cpu_count())
    daemon.start()
    try:
        cgroups.remove("b")
        daemon.wait(2)
        if ending == "SIGTERM":
            cgroups.make(*map(str, range(50)))
            daemon.until(lambda sweep: sweep["self/plugin/count-engine_bpf"])
        else:
            (daemon.directory / "leave").touch()
            daemon.process.wait(30)
    finally:
        if daemon.is_running():
            os.kill(trace.child_of(daemon.process), signal.SIGTERM)
    assert daemon.process.wait(30) == 0
    trace.assert_each_was_disabled_and_then_closed()


@pytest.mark.parametrize(
    "words, ending",
    [
        (["check"], None),
        (["top"], "closed pipe"),
        *((["top"], number) for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1)),
        *((["serve"], number) for number in (signal.SIGTERM, signal.SIGHUP)),
        *((["stat"], number) for number in (signal.SIGINT, signal.SIGALRM)),
    ],
)
def test_so_do_the_commands(cgroups, trace, words, ending):
    target = {
        "stat": ["--cgroup", cgroups.root / "a"],
        "top": ["--interval=0.1"],
        "serve": [f"--listen={free_port()}", "--state-file="],
        "check": [],
    }[words[0]]
    command = [*trace.prefix, "env", "--default-signal", COMMAND, *words, "--cgroup-root", cgroups.root, *target]
    tracer = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    cgroups.processes.append(tracer)
    if ending:
        wait_for(lambda: trace.path.exists() and "IOC_ENABLE" in trace.path.read_text(), "counting to begin")
        time.sleep(0.3)
    if ending == "closed pipe":
        tracer.stdout.close()
    elif ending:
        os.kill(trace.child_of(tracer), ending)
    tracer.wait(30)
    trace.assert_each_was_disabled_and_then_closed()


@pytest.mark.parametrize("release, risks", [("6.12.41", 1), ("6.12.93", 0)])
def test_on_a_kernel_that_can_panic_the_log_and_check_say_what_risk_remains(collectd, cgroups, release, risks):
    env = {"KERNEL_RELEASE": release, "LD_PRELOAD": preloading("other_kernel")}
    daemon = collectd(env=env, Engine="Groups")
    command = [COMMAND, "check", "--engine=groups", "--cgroup-root", cgroups.root]
    check = subprocess.check_output(command, env=os.environ | env, text=True)
    for text in (daemon.log, " ".join(check.split())):
        assert len(re.findall("can panic.*SIGKILL.*Linux 6.12.93", text)) == risks


def test_a_clean_stop_sends_the_energy_since_the_last_sweep(collectd, cgroups, sysfs, engine):
    zone = sysfs.zone("0", "package-0", 0)
    daemon = collectd(SysfsRoot=sysfs.root, Engine=engine, interval=60)
    zone.watts = 80
    cgroups.make("late")
    time.sleep(0.05)
    cgroups.run("late", "burn", 0.4)
    with sysfs.lock:
        zone.watts = 0
    daemon.stop()

    assert round(daemon.total("socket/0/energy-package") * 1e6) == zone.used_uj > 0
    assert daemon.total("cgroup/late/energy-package") == daemon.total("balance/0/energy-package_cgroups") > 0


def test_a_clean_stop_in_a_paced_burst_sends_it_whole_and_soon(prepare, cgroups):
    cgroups.make(*map(str, range(500)))
    daemon = prepare(interval=300, DispatchSpread=200).launch("-f")
    wait_for(lambda: b"perfjoule_cgroup" in daemon.output.read_bytes(), "the burst to begin")
    assert not daemon.sweeps, "the burst was over, so nothing was being paced"

    began = time.monotonic()
    daemon.stop()
    assert [len(sweep.names()) for sweep in daemon.sweeps] == [500] * 2
    assert_between(0, time.monotonic() - began, 10)
