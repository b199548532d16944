"""The second part of make bench: what options cost and save, each as a ratio of runs side by side."""

import statistics
import sys
from contextlib import contextmanager
from pathlib import Path

from bench.rig import ESTIMATE, ROUNDS, bench_of, print_heading, print_row
from harness import runtimes
from harness.cgroups import remove_tree
from harness.sysfs import DRAM_RANGE, Sysfs

DEFAULTS = dict.fromkeys(("Events", "ReportMemory", "EnergySource", "StateFile"))
GROUPS = ["team", "service", "kind"]

# At the bench's interval of 1 s, these stand for two minutes and one at the usual 10 s.
SLEEPING_INTERVAL, MEMORY_INTERVAL = 12, 6


def compare(bench, engine, variants, rounds=2 * ROUNDS):
    """Returns a function that prints a row: one variant's figure over another's."""
    runs = [{name: bench.plugin(engine, **settings) for name, settings in variants.items()} for _ in range(rounds)]

    def row(text, figure, above, below, less=0):
        ratio = statistics.median(run[above][figure] / run[below][figure] for run in runs)
        base = statistics.median(run[below][figure] for run in runs)
        print_row(text, f"{ratio - less:.2f}", f"{base * 1e3:.1f} ms")

    return row


def pacing():
    with bench_of(1000) as bench:
        bench.activate(1)
        row = compare(bench, "BPF", {"paced": {}, "unpaced": {"DispatchSpread": 0}})
        row("Whole daemon: paced, over `DispatchSpread 0`", "whole", "paced", "unpaced")


@contextmanager
def labelled_containers(count, nap):
    """Docker containers that wake after each nap: ten teams, fifty services, one kind. Gives a bench and a sysfs.

    On a hybrid host the memory controller is on v1, and is given the same paths."""
    with bench_of(0) as bench, bench_of(0, "/dev/shm") as in_memory:
        memory, sysfs = Path("/sys/fs/cgroup/memory") / bench.cgroups.root.name, Sysfs(in_memory.directory)
        try:
            for i in range(count):
                name = f"docker-{runtimes.container_id(str(i))}.scope"
                labels = {"team": f"t{i % 10}", "service": f"s{i % 50}"}
                runtimes.docker(bench.directory / "host", runtimes.container_id(str(i)), f"c{i}", labels)
                bench.cgroups.make(name)
                process = bench.cgroups.start(name, "nap", nap)
                if memory.parent.exists():
                    (memory / name).mkdir(parents=True)
                    (memory / name / "cgroup.procs").write_text(str(process.pid))
            yield bench, sysfs
        finally:
            sysfs.stop()
            bench.cgroups.stop()
            remove_tree(memory)


def containers():
    with labelled_containers(1000, nap=0.9) as (bench, sysfs):
        place = {"HostRoot": bench.directory / "host", "seconds": MEMORY_INTERVAL, "average": statistics.mean}
        on = {**place, "ReportMemory": True}
        seldom = {**on, "MemoryInterval": MEMORY_INTERVAL}
        row = compare(bench, "Groups", {"off": place, "on": on, "seldom": seldom}, ROUNDS)
        row("`ReportMemory`, over the rest of a sweep with groups", "sweep", "on", "off", less=1)
        row("The same, read in every sixth sweep by `MemoryInterval`", "sweep", "seldom", "off", less=1)

        sysfs.zone("0", "package-0", 100)
        sysfs.zone("0:0", "dram", 10, wrap=DRAM_RANGE)
        sysfs.zone("1", "psys", 200)
        usual = {**DEFAULTS, "HostRoot": place["HostRoot"], "SysfsRoot": sysfs.root, "PlatformSource": "None"}
        grouped = {**usual, "GroupBy": GROUPS}
        everything = {**grouped, "PlatformSource": None, "Ledger": bench.directory / "ledger.db"}
        row = compare(bench, None, {"usual": usual, "grouped": grouped, "everything": everything})
        row("Whole daemon: three groups, over default options", "whole", "grouped", "usual")
        row("The same, for the sweep", "sweep", "grouped", "usual")
        row("Whole daemon: groups, ledger and platform, over default options", "whole", "everything", "usual")
        row("The same, outside writer threads", "cpu", "everything", "usual")


def sending_less():
    with bench_of(10000) as bench:
        bench.activate(10)
        rules = [("team", f"t{n}", f"/{n}$/") for n in range(10)]
        full = {**ESTIMATE, "GroupRule": rules, "average": statistics.mean, "settle": 4.7}
        sleeping = {**full, "SleepingInterval": SLEEPING_INTERVAL, "seconds": SLEEPING_INTERVAL}
        variants = {"full": full, "sleeping": sleeping, "sums": {**full, "ReportWorkloads": False}}
        row = compare(bench, "BPF", variants, ROUNDS)
        row("Whole daemon at 10,000 cgroups, 10% active: `SleepingInterval` of 12 sweeps", "whole", "sleeping", "full")
        row("The same with `ReportWorkloads false`", "whole", "sums", "full")


def contention():
    with bench_of(1000) as bench:
        bench.activate(1)
        variants = {"off": {}, "pressure": {"ReportPressure": True}, "contention": {"ReportContention": True}}
        for engine in ("Groups", "BPF"):
            row = compare(bench, engine, variants, ROUNDS)
            row(f"A sweep with `ReportContention`, over one without: {engine}", "sweep", "contention", "off")
            row("The same, over one with `ReportPressure`", "sweep", "contention", "pressure")


def main(names=()):
    print_heading("What", "Ratio", "Of")
    for part in (pacing, containers, contention, sending_less):
        if part.__name__ in names or not names:
            part()


if __name__ == "__main__":
    main(sys.argv[1:])
