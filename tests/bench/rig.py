"""What the benchmarks share: a crowd of cgroups, and ways to run the plugin and its yardsticks on it."""

import os
import re
import resource
import signal
import socketserver
import statistics
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

from harness import BUILD, wait_for
from harness.cgroups import Cgroups
from harness.collectd import Collectd

CROWD = BUILD / "tests/bench/crowd"
EVENTS = ("cpu-clock", "context-switches", "page-faults", "cpu-migrations")
ROUNDS = int(os.environ.get("ROUNDS", 3))
SECONDS = int(os.environ.get("SECONDS_EACH", 4))
ACTIVITY = {"none": None, "10%": 10, "all": 1}
# So that every cgroup gets joules, on any host.
ESTIMATE = {"EnergySource": "Estimate", "IdleWatts": 10, "BusyWatts": 100}
WRITER = """LoadPlugin write_graphite
<Plugin write_graphite>
  <Node "carbon">
    Host "127.0.0.1"
    Port "{port}"
  </Node>
</Plugin>"""


class Carbon(socketserver.ThreadingTCPServer):
    """Takes write_graphite's lines, and throws them away."""

    daemon_threads = True

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            while self.request.recv(1 << 20):
                pass

    def __init__(self):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.writer = WRITER.format(port=self.server_address[1])
        threading.Thread(target=self.serve_forever, daemon=True).start()


def cpu_seconds(pid):
    """Outside collectd's writer threads, and in all."""
    tasks = [
        ((task / "comm").read_text().startswith("writer"), int((task / "schedstat").read_text().split()[0]) / 1e9)
        for task in Path(f"/proc/{pid}/task").iterdir()
    ]
    return sum(seconds for is_writer, seconds in tasks if not is_writer), sum(seconds for _, seconds in tasks)


def resident_mb(pid):
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def watch(pid, seconds, average, settle=1.7):
    """Whole seconds, begun between two sweeps, so that each holds exactly one."""
    time.sleep(settle)
    began, samples = time.monotonic(), [cpu_seconds(pid)]
    for second in range(1, seconds + 1):
        time.sleep(max(0, began + second - time.monotonic()))
        samples.append(cpu_seconds(pid))
    return {
        "cpu": average([b[0] - a[0] for a, b in zip(samples, samples[1:])]),
        "whole": average([b[1] - a[1] for a, b in zip(samples, samples[1:])]),
        "rss": resident_mb(pid),
        "files": len(os.listdir(f"/proc/{pid}/fd")),
    }


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_heading(*cells):
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


class Bench:
    def __init__(self, size, directory):
        self.size, self.directory = size, Path(directory)
        self.cgroups, self.carbon = Cgroups(), Carbon()
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
        self.cgroups.make(*(f"c{i}" for i in range(size)))
        self.groups_fit = size * len(EVENTS) * os.cpu_count() + 1100 < resource.getrlimit(resource.RLIMIT_NOFILE)[1]

    def start_collectd(self, engine, env=None, build=BUILD, writers=None, interval=1, **options):
        options = {
            "CgroupRoot": self.cgroups.root,
            "Events": EVENTS,
            "Engine": engine,
            "ReportMemory": False,
            "EnergySource": "None",
            "StateFile": "",
            **options,
        }
        daemon = Collectd(
            self.directory,
            {key: value for key, value in options.items() if value is not None},
            interval=interval,
            extra="WriteThreads 5",
            writers=writers or self.carbon.writer,
            env=env,
            plugin_dir=build / "tests/bench/.libs",
            prefix=["prlimit", "--nofile=1024"] if engine == "BPF" else [],
        )
        if engine == "floor":
            daemon.config.write_text(daemon.config.read_text().split("LoadPlugin perfjoule")[0] + "LoadPlugin floor\n")
        began = time.monotonic()
        daemon.launch("-f")
        wait_for(lambda: "entering read-loop" in daemon.log, lambda: daemon.log, step=0.005)
        daemon.startup = time.monotonic() - began
        if daemon.complaints():
            daemon.stop()
            raise AssertionError(daemon.log)
        return daemon

    def plugin(self, engine, seconds=SECONDS, average=statistics.median, settle=1.7, **settings):
        """An option that is None keeps its default. Take the mean where sweeps differ by design."""
        daemon = self.start_collectd(engine, **settings)
        figures = {**watch(daemon.pid, seconds, average, settle), "startup": daemon.startup}
        daemon.stop()
        for figure in ("sweep", "collection"):
            if steady := re.findall(rf"\b{figure} ([\d.]+)", daemon.log)[2 : 2 + seconds]:
                figures[figure] = average(list(map(float, steady)))
        return figures

    def perf_stat(self):
        names = ",".join(f"{self.cgroups.root.name}/c{i}" for i in range(self.size))
        command = ["perf", "stat", "-a", "-I", "1000", "-x,", "-o", os.devnull, "-e", "{" + ",".join(EVENTS) + "}"]
        process = subprocess.Popen([*command, "--for-each-cgroup", names])

        def bytes_written():
            return int(re.search(r"wchar: (\d+)", Path(f"/proc/{process.pid}/io").read_text())[1])

        wait_for(lambda: bytes_written() > 100 * self.size, "perf's first figures", timeout=120)
        figures = watch(process.pid, SECONDS, statistics.median)

        # So that it disables its events before it closes them.
        process.send_signal(signal.SIGINT)
        process.wait()
        return figures

    def crowd(self, *words):
        process = subprocess.Popen([CROWD, self.cgroups.root, *map(str, words)], stdout=subprocess.PIPE, text=True)
        self.cgroups.processes.append(process)
        return process, process.stdout.readline()

    def read_loop(self):
        cost = float(self.crowd("read", self.size, SECONDS)[0].communicate()[0])
        return {"cpu": cost, "collection": cost}

    def dispatch_alone(self):
        return self.plugin("floor", env={"FLOOR_CGROUPS": self.size})

    def activate(self, step):
        if step:
            self.crowd("wake", self.size, step)


@contextmanager
def bench_of(size, parent=None):
    with tempfile.TemporaryDirectory(dir=parent) as directory:
        bench = Bench(size, directory)
        try:
            yield bench
        finally:
            bench.cgroups.close()
