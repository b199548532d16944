"""cAdvisor's file of events. Its type 1 is the kernel's software PMU, which any host has."""

import json

import pytest
from harness import SOURCE
from harness.command import perfjoule

SAMPLE = SOURCE / "tests/data/cadvisor-events.json"


def custom(section="core", **fields):
    return json.dumps({section: {"events": ["mine"], "custom_events": [{"name": "mine", **fields}]}})


def test_its_core_and_uncore_events_take_the_place_of_the_defaults(collectd, cgroups, sysfs):
    for box in range(2):
        sysfs.pmu(f"uncore_imc_{box}", cpumask=0)
    cgroups.make("a")
    daemon = collectd(EventsFile=SAMPLE, Events=None, SysfsRoot=sysfs.root, EnergySource="None", has_books=False)
    cgroups.run("a", "faults", 5000)
    sweep = daemon.settle()

    counted = {key for key in sweep.of("cgroup/a") if key.startswith("count-")}
    assert counted == {"count-cpu-clock", "count-faults_of_pages", "count-context-switches"}
    assert 5000 <= sweep["cgroup/a/count-faults_of_pages"] < 5500

    # Event 0 of each box is a clock.
    assert sweep["socket/0/operations_per_second-uncore_imc_ticks"] > 1e9
    assert not daemon.complaints()


@pytest.mark.parametrize(
    "text, named",
    [
        ('{"core": {"events": ["cycles",]}}', "not JSON: in line 1"),
        ('{"cores": {}}', 'the key "cores". It can have core,uncore'),
        ('{"core": {"event": []}}', 'core has the key "event"'),
        ('{"core": {"events": []}}', "names no event"),
        ('{"core": {"events": "cycles"}}', "must be arrays"),
        ('{"core": {"events": ["cs", ["cs", 5]]}}', "core.events[1][1] must be an event's name"),
        (custom(type=4), 'core.custom_events[0] needs a "config"'),
        (custom(type=4, config=[5]), "core.custom_events[0].config[0] must be a number in quotes"),
        (custom(type=4, config=["1", "53c0"]), "core.custom_events[0].config[1]"),
        (custom(type="4", config=["1"]), "core.custom_events[0].type"),
        (custom("uncore", config=["1"]), 'uncore.custom_events[0] needs a "type"'),
    ],
)
def test_a_mistake_names_the_file_and_the_entry(tmp_path, text, named):
    (tmp_path / "events.json").write_text(text)
    result = perfjoule("check", "--events-file", tmp_path / "events.json")
    assert result.returncode == 2 and f"{tmp_path}/events.json" in result.stderr and named in result.stderr
