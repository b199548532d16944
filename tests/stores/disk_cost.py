"""Measures the disk that a container takes in each store, for docs/reference/stores.md.

    cd tests && sudo python3 -m stores.disk_cost

The lab's recorded containers are repeated for a day at 10 s, with their totals carried on and the
recording's own jitter in the times. No store's compression gains from so long a repeat."""

import itertools
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from harness import wait_for

from . import recording
from .servers import DIRECT, STEP, Graphite, InfluxDB

DAY = 86400


def a_day():
    """From (container, type, type instance) to [(milliseconds, value)], for containers that are never idle."""
    sweeps = [sweep for sweep in recording.load() if any("/ipc-" in key for key in sweep)]
    start = (time.time() // DAY - 1) * DAY
    series = defaultdict(list)
    for step, sweep in zip(range(DAY // STEP), itertools.cycle(sweeps)):
        jitter = (sweep.time - sweeps[0].time + 0.5) % 1
        for key, value in sweep.items():
            scope, container, name = key.split("/")
            if scope == "cgroup":
                kind, metric = name.split("-", 1)
                points = series[container, kind, metric]
                if kind == "energy":
                    watts = sweep[f"cgroup/{container}/power-{metric}"]
                    value = round((points[-1][1] if points else 0) + watts * STEP, 6)
                points.append((round((start + step * STEP + jitter) * 1000), value))
    return series


def size(directory, pattern):
    return sum(path.stat().st_size for path in directory.rglob(pattern) if path.is_file())


def graphite(root, series):
    server = Graphite(root)
    try:
        server.launch()
        server.await_ready()
        server.send((f"collectd.lab.perfjoule_cgroup.{'.'.join(key)}", int(time.time()), 0) for key in series)
        wait_for(lambda: len(list(server.whisper.rglob("*.wsp"))) >= len(series), "carbon's files")
    finally:
        server.stop()
    return size(server.whisper / "collectd", "*.wsp")


def influxdb(root, series):
    server = InfluxDB(root, "udp")
    try:
        server.launch(INFLUXDB_DATA_CACHE_SNAPSHOT_WRITE_COLD_DURATION="3s")
        server.await_ready()
        for (container, kind, metric), points in series.items():
            name = f"perfjoule_cgroup,host=lab,instance={container},type={kind},type_instance={metric}"
            lines = "".join(f"{name} value={value:f} {when}\n" for when, value in points)
            DIRECT.open(f"http://127.0.0.1:{server.http_port}/write?db=perfjoule&precision=ms", lines.encode()).close()
        wait_for(lambda: size(root / "var/lib/influxdb/wal/perfjoule", "*.wal") == 0, "compaction", step=0.5)
    finally:
        server.stop()
    return size(root / "var/lib/influxdb/data/perfjoule", "*.tsm")


def prometheus(root, series):
    root.mkdir()
    with (root / "samples").open("w") as samples:
        for (container, kind, metric), points in series.items():
            name = f'collectd_perfjoule_cgroup_{kind}{{instance="lab",perfjoule_cgroup="{container}",type="{metric}"}}'
            samples.writelines(f"{name} {value!r} {when / 1000:.3f}\n" for when, value in points)
        samples.write("# EOF\n")
    subprocess.run(["promtool", "tsdb", "create-blocks-from", "openmetrics", "-q", root / "samples", root / "blocks"],
                   check=True)
    return size(root / "blocks", "*")


def main():
    series = a_day()
    containers = len({container for container, _, _ in series})
    print(f"{len(series) / containers:.0f} series for each container")
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        for store, period in ((graphite, "once"), (influxdb, "a day"), (prometheus, "a day")):
            used = store(Path(name) / store.__name__, series)
            print(f"{store.__name__}: {used / containers / 1000:.0f} kB for each container, {period}")


if __name__ == "__main__":
    main()
