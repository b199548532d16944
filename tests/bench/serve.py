"""The third part of make bench: what `perfjoule serve` costs, with all its threads and with its scrapes."""

import statistics
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

from bench.options import DEFAULTS, labelled_containers
from bench.rig import EVENTS, ROUNDS, SECONDS, bench_of, cpu_seconds, print_heading, print_row, resident_mb, watch
from harness import wait_for
from harness.metrics import Endpoint, Serve

USUAL_INTERVAL = 10
PROMETHEUS_WRITER = 'LoadPlugin write_prometheus\n<Plugin write_prometheus>\nHost "127.0.0.1"\nPort "{}"\n</Plugin>'


@contextmanager
def scraping(endpoint, interval):
    """Gives a list that gets each scrape's number of series."""
    sizes, is_over = [], threading.Event()

    def scrape():
        began = time.monotonic()
        while not is_over.wait(began + (len(sizes) + 1) * interval - time.monotonic()):
            status, text = endpoint.ask("/metrics")
            sizes.append(text.count("\n") - text.count("\n#") if status == 200 else 0)

    thread = threading.Thread(target=scrape)
    thread.start()
    try:
        yield sizes
    finally:
        is_over.set()
        thread.join()


def each_second(bench, engine):
    """With the events and the options of the plugin's figures."""
    flags = [f"--engine={engine}", f"--events={','.join(EVENTS)}", "--no-report-memory", "--energy-source=none"]
    daemon = Serve(bench.directory, "--cgroup-root", bench.cgroups.root, "--interval=1", *flags)
    try:
        wait_for(lambda: "perfjoule_self_cgroups" in daemon.ask("/metrics")[1], "a sweep", step=0.3)
        with scraping(daemon, 1) as sizes:
            figures = watch(daemon.pid, 2 * SECONDS, statistics.mean, settle=2.3)
        assert min(sizes) >= bench.size * (len(EVENTS) + 1), daemon.log
    finally:
        daemon.stop()
    return figures


def row(text, pairs):
    ratios = sorted(ours["whole"] / theirs["whole"] for ours, theirs in pairs)
    sides = [{key: statistics.median(run[key] for run in side) for key in ("whole", "rss")} for side in zip(*pairs)]
    cells = [f"{side['whole'] * 1e3:.1f} ms, {side['rss']:.0f} MB" for side in sides]
    print_row(text, f"{statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})", *cells)


def beside_perf_stat():
    with bench_of(1000) as bench:
        bench.activate(1)
        pairs = [(each_second(bench, "Groups"), bench.perf_stat()) for _ in range(2 * ROUNDS)]
    row("Groups at 1,000 cgroups, each second, over perf stat", pairs)


def beside_collectd():
    """Both run at once, with default options and sensors in files."""
    with labelled_containers(200, nap=0.5) as (bench, sysfs):
        sysfs.zone("0", "package-0", 100)
        sysfs.zone("0:0", "dram", 10)
        places = {"HostRoot": bench.directory / "host", "SysfsRoot": sysfs.root}
        writer = Endpoint()
        theirs = bench.start_collectd(None, writers=PROMETHEUS_WRITER.format(writer.port), interval=USUAL_INTERVAL,
                                      **DEFAULTS, **places)
        ours = Serve(bench.directory, "--cgroup-root", bench.cgroups.root, "--host-root", places["HostRoot"],
                     "--sysfs-root", sysfs.root, "--state-file", bench.directory / "state", "--interval=10")
        try:
            with scraping(ours, USUAL_INTERVAL) as our_sizes, scraping(writer, USUAL_INTERVAL) as their_sizes:
                time.sleep(1.5 * USUAL_INTERVAL)
                pairs = [measure_together(ours, theirs) for _ in range(ROUNDS)]
        finally:
            ours.stop()
            theirs.stop()
    assert min(our_sizes + their_sizes) > 1000
    row(f"Defaults at 200 containers, every 10 s, over collectd with write_prometheus ({our_sizes[-1]} and "
        f"{their_sizes[-1]} series)", pairs)


def measure_together(*daemons, n_sweeps=6):
    before = [cpu_seconds(daemon.pid)[1] for daemon in daemons]
    time.sleep(n_sweeps * USUAL_INTERVAL)
    return [{"whole": (cpu_seconds(daemon.pid)[1] - used) / n_sweeps, "rss": resident_mb(daemon.pid)}
            for daemon, used in zip(daemons, before)]


def at_scale():
    """The two crowds are there throughout, and the one that is not measured is frozen."""

    def alone(bench, other):
        for tree, is_frozen in ((other, 1), (bench, 0)):
            Path(tree.cgroups.root / "cgroup.freeze").write_text(str(is_frozen))
        return each_second(bench, "BPF")

    with bench_of(10000) as large, bench_of(1000) as small:
        large.activate(1)
        small.activate(1)
        pairs = [(alone(large, small), alone(small, large)) for _ in range(ROUNDS)]
    row("BPF at 10,000 cgroups, each second, over 1,000", pairs)


def main(names=()):
    print_heading("`serve`, whole process", "Ratio", "It, for a sweep", "The other")
    for part in (beside_perf_stat, beside_collectd, at_scale):
        if part.__name__ in names or not names:
            part()


if __name__ == "__main__":
    main(sys.argv[1:])
