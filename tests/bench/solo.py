"""make share-error TRACES=DIR: how fairly each method shares energy, on workloads that were measured alone.

It prints "machine power method all-pairs like-sized", in percentage points.
docs/reference/accuracy.md has the method."""

import csv
import os
import subprocess
import sys
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import BUILD

TOTALS = ("cpu_seconds", "cycles", "instructions", "cache_misses")
KINDS = ("package", "dram", "node")
METHODS = ("Model", "Untrained", "Cycles", "CpuTime")
COLUMNS = {"machine", "cpus", "workload", "seconds", *TOTALS}
MIN_CPUS, MIN_ROWS, N_PICKS = 0.5, 4, 20


class Trace:
    """One kind of power on one machine."""

    def __init__(self, rows, kind):
        self.machine, self.cpus, self.kind = rows[0]["machine"], rows[0]["cpus"], kind
        self.idle = float(rows[0][f"idle_{kind}_watts"])
        self.rows = [
            (
                row["workload"],
                [float(row[total] or 0) / float(row["seconds"]) for total in TOTALS]
                + [float(row[f"{kind}_watts"]) - self.idle],
            )
            for row in rows
        ]

    def run(self, method, samples):
        text = "".join(" ".join(map(str, sample)) + "\n" for sample in samples)
        command = [BUILD / "tests/bench/share_error", self.kind, self.cpus, str(self.idle), method]
        return [float(word) for word in subprocess.check_output(command, input=text, text=True).split()]

    def picks(self):
        """Even rows calibrate and odd rows test. Each workload counts the same, however many rows it has."""
        workloads = defaultdict(list)
        for name, figures in self.rows:
            if figures[0] >= MIN_CPUS and figures[-1] > 0:
                workloads[name].append(figures)
        kept = [rows for rows in workloads.values() if len(rows) >= MIN_ROWS]
        for number, rows in enumerate(kept if len(kept) > 1 else []):
            for is_test in (0, 1):
                half = rows[is_test::2]
                for index, times in Counter((2 * k + 1) * len(half) // (2 * N_PICKS) for k in range(N_PICKS)).items():
                    yield number, is_test, times, *half[index]

    def floor(self):
        """The least, the most and the last that is learned from all rows in turn; empty if it stays unknown."""
        return self.run("floor", ((0, 0, 1, *figures) for _, figures in self.rows))


def find_traces(directory):
    """CSV files with other columns are passed over."""
    for path in sorted(Path(directory).rglob("*.csv")):
        with path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.DictReader(file)
            rows = list(reader) if COLUMNS <= set(reader.fieldnames or ()) else []
        for machine in dict.fromkeys(row["machine"] for row in rows):
            for kind in KINDS:
                own = [row for row in rows if row["machine"] == machine and row.get(f"{kind}_watts")]
                if own and own[0].get(f"idle_{kind}_watts"):
                    yield Trace(own, kind)


def describe(job):
    trace, method = job
    every, like_sized = trace.run(method, trace.picks())
    return f"{trace.machine} {trace.kind} {method} {every:.1f} {like_sized:.1f}"


def main(directory):
    traces = [trace for trace in find_traces(directory) if any(trace.picks())] if directory else []
    if not traces:
        sys.exit("share-error: give TRACES=DIR, a folder with CSV files as docs/reference/accuracy.md describes them")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for line in pool.map(describe, [(trace, method) for trace in traces for method in METHODS]):
            print(line, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
