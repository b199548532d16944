"""Sensors that are dead, late, slow or in unusual places."""

import statistics
import subprocess
import time

from harness.outcomes import assert_between, near
from harness.sysfs import write


def typical(daemon, key):
    return statistics.median(daemon.series(key)[-3:])


def test_drivers_that_are_loaded_late_are_found_within_a_minute(collectd, sysfs):
    sysfs.acpi_meter(0, watts=300)
    daemon = collectd(SysfsRoot=sysfs.root, interval=1)
    sysfs.zone("0", "package-0", 50)
    reads = {"events/cas_count_read": "event=0", "events/cas_count_read.unit": "MiB"}
    sysfs.pmu("uncore_imc_0", cpumask=0, **reads, **{"events/cas_count_read.scale": 2.0**-20})

    wanted = {"socket/0/power-package", "socket/0/bytes-memory_read_per_second", "host/all/power-platform"}
    daemon.until(lambda sweep: wanted <= sweep.keys(), timeout=60)


def test_a_meter_that_stays_at_0_is_named_and_the_next_is_used(collectd, sysfs):
    sysfs.acpi_meter(0, watts=0)
    sysfs.acpi_meter(1, watts=200)
    daemon = collectd(SysfsRoot=sysfs.root, has_books=False)
    daemon.wait(3)
    assert typical(daemon, "host/all/power-platform") == near(200) and daemon.messages("stays at 0 in .*hwmon0")


def test_an_acpi_meter_is_read_no_faster_than_it_averages(collectd, sysfs):
    sysfs.acpi_meter(0, watts=200, average_ms=1000)
    daemon = collectd(SysfsRoot=sysfs.root, interval=0.1, has_books=False)
    command = ["timeout", "3", "strace", "-f", "-e", "trace=openat", "-p", str(daemon.pid)]
    n_reads = subprocess.run(command, capture_output=True, text=True).stderr.count('power1_average"')

    assert n_reads <= 4
    assert_between(1, n_reads, 4)
    assert typical(daemon, "host/all/power-platform") == near(200)


def test_a_hole_in_a_meters_energy_is_counted_and_logged(collectd, sysfs):
    sysfs.acpi_meter(0, watts=200)
    daemon = collectd(SysfsRoot=sysfs.root, has_books=False)
    with daemon.frozen():
        time.sleep(5.5)
    assert daemon.wait(2)["self/plugin/count-samples_dropped"] > 0
    assert len(daemon.messages("warning.*gap in its energy")) == 1


def test_graces_rails_stand_in_for_what_is_missing(collectd, sysfs):
    for number, (rail, watts) in enumerate({"CPU": 50, "SysIO": 5, "Module": 400}.items()):
        sysfs.acpi_meter(number, watts, f"{rail} Power Socket 0")
    daemon = collectd(SysfsRoot=sysfs.root)
    daemon.wait(3)
    expected = {"socket/0/power-package": 55, "socket/0/power-cores": 50, "host/all/power-platform": 400}
    assert {key: typical(daemon, key) for key in expected} == near(expected)


def test_a_dram_zone_at_the_top(collectd, sysfs):
    sysfs.zone("0", "package-0", 50)
    sysfs.zone("1", "dram", 8)
    daemon = collectd(SysfsRoot=sysfs.root)
    daemon.wait(3)
    assert typical(daemon, "socket/0/power-dram") == near(8, 0.1)


def test_crays_counters(collectd, sysfs):
    joules = {"energy": 900, "cpu_energy": 500, "memory_energy": 70}

    def count(times):
        for name, step in joules.items():
            write(sysfs.root / "cray/pm_counters" / name, f"{10**6 + step * times // 10} J 1790000000000000 us")

    count(0)
    daemon = collectd(SysfsRoot=sysfs.root)
    for times in range(1, 4):
        count(times)
        daemon.wait()
    keys = ("host/all/energy-platform", "socket/0/energy-package", "socket/0/energy-dram")
    sweep = daemon.wait()
    assert [sweep[key] for key in keys] == [270, 150, 21]
