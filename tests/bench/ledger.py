"""make bench-ledger [BASELINE=DIR]: what the ledger costs the daemon, and what billing and exporting cost.

With a baseline, which is another build, each figure is also given for that one. HOSTS is a list of fleets' sizes.
"""

import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench.rig import ESTIMATE, ROUNDS, bench_of, print_heading, print_row
from harness import BUILD
from harness.ledger import MadeUp, export, run_sql

SIZE, HOURS = 1000, 744
FLEETS = [int(size) for size in os.environ.get("HOSTS", "100").split()]
BILL = ["bill", "--price=0.25", "--idle=requests", "--json"]
GROUP_BY = """SELECT workload, cpu, joules FROM workloads JOIN (
    SELECT workload_id, sum(cpu_us) AS cpu,
        sum(package_uj + dram_uj + estimated_uj + rest_uj + accelerator_uj) AS joules
    FROM usage GROUP BY 1
) ON id = workload_id"""

# As a daemon writes them that is restarted once a day, at an interval of 10 s.
REAL_ENTRIES = "UPDATE entries SET run = printf('%032d', period / 86400), serial = id, trail = hex(randomblob(180));"
RENAME = {
    1: "UPDATE ledger SET id = '{0}', host = '{0}'",
    2: "UPDATE ledger SET id = '{0}'; UPDATE entries SET origin = hex(randomblob(16)), host = '{0}', "
    "run = substr('{0}-' || substr(run, 25) || run, 1, 32)",
}


def report(what, figures):
    """The second figure, if there is one, is the baseline's unless the row says otherwise."""
    print_row(what, *(f"{figure:.3g}" for figure in figures), *(f"{figures[0] / other:.2f}" for other in figures[1:]))


def bytes_written(bench, build, path):
    """What reaches the disk in a sweep, checkpoints included. The log is the daemon's only other file."""

    def written():
        return int(re.search(r"^write_bytes: (\d+)", Path(f"/proc/{daemon.pid}/io").read_text(), re.M)[1])

    daemon = bench.start_collectd("BPF", build=build, Ledger=path, **ESTIMATE)
    time.sleep(2.5)
    before = written()
    time.sleep(30)
    each = (written() - before) / 30
    daemon.stop()
    return each


def cost_to_the_daemon(builds, directory):
    paths = {build: directory / f"live{n}.db" for n, build in enumerate(builds)}

    def cpu_ratio(build):
        bare, kept = (bench.plugin("BPF", build=build, **ESTIMATE, **more) for more in ({}, {"Ledger": paths[build]}))
        return kept["cpu"] / bare["cpu"]

    with bench_of(SIZE, directory) as bench:
        bench.activate(1)
        rounds = [[cpu_ratio(build) for build in builds] for _ in range(2 * ROUNDS)]
        report("CPU outside write threads, over that with no ledger", [*map(statistics.median, zip(*rounds))])
        report("MB written in a day", [bytes_written(bench, build, paths[build]) * 8640 / 1e6 for build in builds])


def make_month(path):
    """Each workload uses up to a CPU, 20 W and 2 W of DRAM, and has requested half a CPU."""
    ledger, dice = MadeUp(path), random.Random(1)
    names = [f"k8s_namespace-{n % 40}_deployment-{n}-7d9f8c6b5-x2x4z_app/team-{n % 10}" for n in range(SIZE)]
    for hour in range(HOURS):
        usage = {name: (dice.uniform(0, 72000), dice.uniform(0, 3600), 1800) for name in names}
        ledger.period(1772323200 + 3600 * hour, usage, idle=360000, other=1000)
    ledger.db.execute("UPDATE usage SET dram_uj = package_uj / 10, package_uj = package_uj - package_uj / 10")
    ledger.db.execute("VACUUM")
    ledger.db.close()
    return path


def measure(commands, rounds):
    """The median seconds and the peak megabytes of each command. They take turns."""

    def once(command):
        began = time.monotonic()
        timed = ["/usr/bin/time", "-f%M", *command]
        result = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
        return time.monotonic() - began, int(result.stderr.split()[-1]) / 1024

    runs = zip(*([once(command) for command in commands] for _ in range(rounds)))
    return zip(*((statistics.median(seconds for seconds, _ in own), max(peak for _, peak in own)) for own in runs))


def make_map(path):
    """10,000 rows: for each workload four corrections by date, in four styles of pattern, and one row with no
    dates. The rest match nothing here, as in a map for several clusters."""
    rows = ["workload,namespace,team,from,to,set:team,set:cost_centre"]
    for n in range(SIZE):
        name = f"k8s_namespace-{n % 40}_deployment-{n}-7d9f8c6b5-x2x4z_app"
        patterns = (name, f"*deployment-{n}-*", f"k8s_*_deployment-{n}-*_app", f"*-{n}-7d9f*")
        for week, pattern in enumerate(patterns):
            days = ",".join(f"2026-03-{1 + 7 * week + day:02} {n % 24:02}:30" for day in (n % 3, 3 + n % 4))
            rows.append(f"{pattern},namespace-{n % 40},team-*,{days},team-{(n + week) % 10},")
        rows.append(f"{name},,,,,,{4000 + n % 50}")
    rows += [f"*other-{n}-*,,,,,team-0,1" for n in range(10001 - len(rows))]
    path.write_text("\n".join(rows))
    return path


def cost_of_a_map(fleet, path):
    plain = [BUILD / "perfjoule", *BILL, "--by=workload,team", *fleet]
    seconds, megabytes = measure([[*plain, "--map", make_map(path)], plain], 3)
    report(f"Seconds to bill {len(fleet)} hosts with a map, and with none", seconds)
    report("MB for that", megabytes)


def bill_fleet(build, month, version, size):
    with tempfile.TemporaryDirectory(dir=month.parent) as directory:
        fleet = [shutil.copy(month, f"{directory}/host{n}.db") for n in range(size)]
        for n, path in enumerate(fleet):
            run_sql(path, RENAME[version].format(f"host{n}"))
        os.sync()
        if build == BUILD and size == FLEETS[0]:
            cost_of_a_map(fleet, month.parent / "map.csv")
        (seconds,), (megabytes,) = measure([[build / "perfjoule", *BILL, *fleet]], 1)
        return seconds, megabytes


def cost_of_a_bill(builds, directory):
    """A baseline gets the month in version 1, which every release reads."""
    old = make_month(directory / "month.db")
    new = export(old, directory / "exports")
    run_sql(new, REAL_ENTRIES)
    sides = list(zip(builds, (new, old), (2, 1)))
    report("Bytes for each workload and period", [month.stat().st_size / SIZE / HOURS for _, month, _ in sides])

    seconds, megabytes = measure([[build / "perfjoule", *BILL, month] for build, month, _ in sides], 15)
    report("Seconds to bill a host's month", seconds)
    report("MB for that", megabytes)
    seconds, _ = measure([[build / "perfjoule", *BILL, old] for build in builds], 15)
    report("Seconds to bill it from version 1", seconds)
    report("Seconds for a GROUP BY in sqlite3", next(measure([["sqlite3", new, GROUP_BY]], 7)))
    report("Seconds to bill it beside a copy", next(measure([[BUILD / "perfjoule", *BILL, new, new]], 7)))

    live = shutil.copy(new, directory / "live.db")
    report("Seconds to export it again", next(measure([[BUILD / "perfjoule", "export", live, new.parent]], 7)))
    for size in FLEETS:
        seconds, megabytes = zip(*(bill_fleet(*side, size) for side in sides))
        report(f"Seconds to bill {size} hosts", seconds)
        report("MB for that", megabytes)


def main(builds):
    print_heading("What", "This build", *["Baseline", "Ratio"] * (len(builds) - 1))
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        cost_to_the_daemon(builds, Path(scratch))
        cost_of_a_bill(builds, Path(scratch))


if __name__ == "__main__":
    main([BUILD, *(Path(word).resolve() for word in sys.argv[1:])])
