"""For make accuracy: the assumed floor and the estimate, against real machines' power at each load.

Each machine's samples become a recording, which `perfjoule replay` accounts for.
docs/reference/accuracy.md has the method."""

import csv
import json
import random
import statistics
import subprocess
from collections import defaultdict

from bench.solo import find_traces
from harness import BUILD

SWEEP_NS = 10**10
N_SWEEPS = 600
MIN_ROWS = 20
LOAD_RANGES = ((0.1, 0.7), (0.3, 0.7))
ESTIMATED_LOADS = (0.1, 0.3, 0.5)
COLUMNS = {"machine", "threads", "load", "package_watts", "dram_watts"}

# The curves' machines are all Skylake or Cascade Lake.
CPU_MODEL = "cpu:type:x86,ven0000fam0006mod0055"
DOMAINS = {
    "package": {"domain": "package", "place": "socket", "inside": "platform", "shared_by": "cpu_work"},
    "dram": {"domain": "dram", "place": "socket", "inside": "platform", "shared_by": "memory_traffic"},
    "node": {"domain": "platform", "place": "host", "inside": "", "shared_by": "nothing"},
}


def sweep_of(number, cpus, load, kind, watts):
    times = {"begin_ns": (number + 1) * SWEEP_NS, "end_ns": (number + 2) * SWEEP_NS}
    busy_ns = round(load * cpus * SWEEP_NS)
    energy = [{**DOMAINS[kind], **times, "index": 0, "energy_uj": round(watts * SWEEP_NS / 1e3)}]
    if kind == "dram":  # a table shows DRAM only as part of a socket
        energy.append({**DOMAINS["package"], **times, "index": 0, "energy_uj": 0})
    return {
        **times,
        "time_ns": times["end_ns"],
        "load_ns": SWEEP_NS,
        "may_learn": True,
        "uncore_events": [],
        "sockets": [{"cpus": cpus, "busy_ns": busy_ns, "rounding_ns": 0, "uncore": []}],
        "energy": energy,
        "cgroups": [{"id": 1, "labels": {"kind": "", "name": "a", "path": "/a"}, "counts": [[busy_ns / 1e9, busy_ns]]}],
        "processes": [],
        "health": {"files": 1, "counted": 1, "skipped": 0, "dropped": 0},
    }


def replay(cpus, kind, samples, *flags):
    """Returns the books of each sweep. A sample is a load and its watts."""
    header = {
        "format": "perfjoule recording",
        "version": 1,
        "cpu": CPU_MODEL,
        "cpus": cpus,
        "core_types": 1,
        "events": [],
        "slots": {"cycles": 0, "instructions": 0, "misses": 0},
        "options": {},
    }
    lines = [header, *(sweep_of(number, cpus, load, kind, watts) for number, (load, watts) in enumerate(samples))]
    text = "".join(json.dumps(line) + "\n" for line in lines)
    command = [BUILD / "perfjoule", "replay", "/dev/stdin", "--json", *flags]
    tables = map(json.loads, subprocess.check_output(command, input=text, text=True).splitlines())
    return [table["rest"] if kind == "node" else table["sockets"][0] for table in tables]


class Curve:
    """One machine's power at a few loads, joined by straight lines."""

    def __init__(self, rows):
        self.machine, self.cpus = rows[0]["machine"], int(rows[0]["threads"])
        self.rows = sorted(rows, key=lambda row: float(row["load"]))

    def watts(self, kind, load):
        points = [(float(row["load"]), float(row[f"{kind}_watts"])) for row in self.rows]
        (x0, y0), (x1, y1) = next(pair for pair in zip(points, points[1:]) if load <= pair[1][0])
        return y0 + (y1 - y0) * (load - x0) / (x1 - x0)


def find_curves(directory):
    machines = defaultdict(list)
    for path in sorted(directory.rglob("*.csv")):
        with path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.DictReader(file)
            for row in reader if COLUMNS <= set(reader.fieldnames or ()) else ():
                machines[row["machine"]].append(row)
    return [Curve(rows) for rows in machines.values()]


def list_hosts(curves, traces, low, high):
    """Yields a name, a kind of power, the CPUs, the true floor, and samples with loads in the range."""
    for curve in curves:
        dice = random.Random(curve.machine)
        loads = [dice.uniform(low, high) for _ in range(N_SWEEPS)]
        for kind in ("package", "dram"):
            samples = [(load, curve.watts(kind, load)) for load in loads]
            yield curve.machine, kind, curve.cpus, curve.watts(kind, 0), samples
    for trace in traces:
        cpus = int(trace.cpus)
        samples = [(figures[0] / cpus, figures[-1] + trace.idle) for _, figures in trace.rows]
        samples = [(load, watts) for load, watts in samples if low <= load <= high]
        if len(samples) >= MIN_ROWS:
            yield trace.machine, trace.kind, cpus, trace.idle, samples


def report_floors(curves, traces):
    for low, high in LOAD_RANGES:
        print(f"\n| Load of {low:.0%} to {high:.0%} | Power | With no floor | By default |\n|---|---|---|---|")
        for machine, kind, cpus, idle, samples in list_hosts(curves, traces, low, high):
            measured = sum(watts for _, watts in samples)
            truth = measured - idle * len(samples)
            billed = sum(books["cgroups_watts"] for books in replay(cpus, kind, samples))
            print(f"| {machine} | {kind} | {measured / truth - 1:+.1%} | {billed / truth - 1:+.1%} |")


def report_estimates(curves):
    errors = []
    print("\n| Estimate | " + " | ".join(f"At {load:.0%}" for load in ESTIMATED_LOADS) + " |\n|---|---|---|---|")
    for curve in curves:
        samples = [(load, curve.watts("package", load) + curve.watts("dram", load)) for load in ESTIMATED_LOADS]
        sweeps = replay(curve.cpus, "package", samples, "--energy-source=estimate")
        own = [books["watts"] / watts - 1 for books, (_, watts) in zip(sweeps, samples)]
        errors += own
        print(f"| {curve.machine} | " + " | ".join(f"{error:+.0%}" for error in own) + " |")
    print(f"\nThe estimate's mean error: {statistics.mean(map(abs, errors)):.0%}")


def report_curves(directory):
    curves = find_curves(directory)
    report_floors(curves, list(find_traces(directory)))
    if curves:
        report_estimates(curves)
