"""make bench: what the plugin costs, beside perf stat and two yardsticks, all in one run.

Each contender runs alone for some seconds, one after another, for several rounds; figures are medians."""

import statistics
import sys
import tempfile
import time
from collections import defaultdict
from functools import partial

from bench import options, serve
from bench.rig import ACTIVITY, ROUNDS, bench_of, print_heading, print_row

CASES = {100: ["all"], 1000: ["10%", "all"], 10000: ["all"]}
HEADLINE = (1000, "all")
HEADINGS = ["Cgroups", "Active", "Who", "CPU", "Whole", "Sweep", "Collection", "Memory", "Descriptors", "Start-up"]
CSV_WRITER = 'LoadPlugin csv\n<Plugin csv>\nDataDir "{}"\n</Plugin>'
DECIMALS = {" ms": 1, " s": 2, " MB": 1, "": 0}


def with_csv(bench, engine):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
        return bench.plugin(engine, writers=CSV_WRITER.format(directory))


def contenders(bench, is_headline):
    found = {"dispatch alone": bench.dispatch_alone, "BPF": lambda: bench.plugin("BPF")}
    if bench.groups_fit:
        found |= {"Groups": lambda: bench.plugin("Groups"), "perf stat": bench.perf_stat, "read loop": bench.read_loop}
    if is_headline:
        found |= {f"{engine}, csv": partial(with_csv, bench, engine) for engine in ("BPF", "Groups")}
    return found


def run(bench, step, is_headline):
    bench.activate(step)
    samples = defaultdict(lambda: defaultdict(list))
    for _ in range(2 * ROUNDS if is_headline else ROUNDS):
        for name, measure in contenders(bench, is_headline).items():
            for figure, value in measure().items():
                samples[name][figure].append(value)
    bench.cgroups.stop()
    return {
        name: {figure: statistics.median(values) for figure, values in figures.items()}
        for name, figures in samples.items()
    }


def print_rows(size, activity, results):
    def cell(figures, figure, scale, unit, yardstick=None):
        if figure not in figures:
            return ""
        against = results.get(yardstick, {}).get(figure)
        return f"{figures[figure] * scale:.{DECIMALS[unit]}f}{unit}" + (
            f" ({figures[figure] / against:.2f})" if against else ""
        )

    for name, figures in results.items():
        print_row(
            size,
            activity,
            name,
            cell(figures, "cpu", 1e3, " ms", "perf stat"),
            cell(figures, "whole", 1e3, " ms", "dispatch alone"),
            cell(figures, "sweep", 1e3, " ms"),
            cell(figures, "collection", 1e3, " ms", "read loop"),
            cell(figures, "rss", 1, " MB"),
            cell(figures, "files", 1, ""),
            cell(figures, "startup", 1, " s"),
        )


def print_switch_costs(bench):
    """What each adds. The machine drifts by more than they differ, so each has its own baseline."""

    def switch(seconds):
        end, runs = time.monotonic() + seconds, []
        while time.monotonic() < end:
            runs.append(float(bench.crowd("switch", 3000)[1]))
        return statistics.median(runs)

    samples = defaultdict(list)
    for _ in range(3 * ROUNDS):
        for engine in ("Groups", "BPF"):
            before, daemon = switch(0.3), bench.start_collectd(engine)
            switch(1.2)  # until a sweep has seen the load
            during = switch(0.6)
            daemon.stop()
            samples["nothing"].append((before + switch(0.3)) / 2)
            samples[engine].append(during - samples["nothing"][-1])
    bare, groups, bpf = (statistics.median(samples[name]) * 1e6 for name in ("nothing", "Groups", "BPF"))
    print(f"\nA switch between cgroups takes {bare:.2f} us. Groups add {groups:.2f} us, and BPF {bpf:.2f} us")


def main(sizes):
    print_heading(*HEADINGS)
    for size in sizes:
        with bench_of(size) as bench:
            for activity in CASES.get(size, ["all"]):
                print_rows(size, activity, run(bench, ACTIVITY[activity], (size, activity) == HEADLINE))
    with bench_of(1000) as bench:
        print_switch_costs(bench)
    options.main()
    serve.main()


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or list(CASES))
