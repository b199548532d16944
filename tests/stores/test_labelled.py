"""/metrics in a real Prometheus: short jobs, the dashboards, the alerts and Kepler's names."""

import re
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from harness import SOURCE
from harness.outcomes import assert_between, near

from stores.conftest import staged
from stores.grafana import DASHBOARDS, View, load
from stores.labelled import (API, DATA, DATABASE, DRAM_WATTS, GPU_WATTS, IDLE_WATTS, JOB, LAB_SCRAPE, PACKAGE_WATTS,
                             PLATFORM_WATTS, RULES, VM, WEB, Scene)

pytestmark = pytest.mark.in_order

SOCKET_WATTS = PACKAGE_WATTS + DRAM_WATTS
JOULES_PER_KWH = 3.6e6
MEASURED = 'domain=~"package|dram"'


@pytest.fixture(scope="module")
def scene():
    with ExitStack() as cleanup:
        with staged(Scene, cleanup) as played:
            cleanup.callback(played.store.stop)
            played.play()
        yield played


def over_the_scene(scene):
    return f"[{round((scene.end - scene.start) * 1000)}ms]"


def test_increase_has_a_job_that_was_over_within_a_sweep(scene):
    truth = scene.joules()[JOB]
    series = f'perfjoule_workload_energy_joules_total{{workload="{JOB}", {MEASURED}}}{over_the_scene(scene)}'
    samples = [[value for _, value in points] for _, points in scene.store.query(series, end=scene.end)]
    assert len(samples) == 2 and all(values[0] == 0 and len(values) < 8 for values in samples)
    assert sum(values[-1] for values in samples) == pytest.approx(truth, abs=2e-6) and truth > 0

    # It extrapolates by half a scrape interval past a series' end.
    (increase,) = scene.store.numbers(f"sum(increase({series}))", scene.end).values()
    assert truth <= increase <= 1.501 * truth


def test_a_groups_increase_is_the_ledgers(scene):
    series = f'perfjoule_group_energy_joules_total{{job="perfjoule-labelled", {MEASURED}}}{over_the_scene(scene)}'
    used = scene.joules()
    truth = {WEB: used[API], DATA: used[JOB] + used[DATABASE], "unassigned": used[VM]}
    assert scene.store.numbers(f"sum by (value) (increase({series}))", scene.end, "value") == pytest.approx(truth, 1e-3)


def now_shown(scene, name, title, host=None, **choices):
    """The last point of each line, while the load is steady."""
    host = host or scene.host
    view = View(scene.store, name, (scene.steady - 1, scene.steady), host=[host], **choices)
    return {label.replace(host, "HOST"): value for label, value in view.bars(title).items()}


def in_the_lab(metric, scale=1, **labels):
    return {"HOST": scale * LAB_SCRAPE.value(f"workload_{metric}", workload="a", **labels)}


TOPDOWN = {f"HOST {labels['part']}": 100 * value
           for labels, value in LAB_SCRAPE.find("workload_topdown_ratio", workload="a")}

# The lab's scrape never changes, so its counters' rates are 0.
LAB_GRAPHS = {
    ("container", "Instructions per cycle"): in_the_lab("instructions_per_cycle"),
    ("container", "Memory"): in_the_lab("memory_bytes"),
    ("container", "Share of time counted"): in_the_lab("counted_ratio", 100),
    ("performance", "Waiting and throttling"): {
        "HOST waiting": 0, "HOST throttled": in_the_lab("throttled_ratio", 100)["HOST"]},
    ("performance", "Where its cycles go"): TOPDOWN,
    ("performance", "Frequency"): in_the_lab("frequency_hertz"),
    ("performance", "Cache misses"): in_the_lab("cache_misses_per_kilo_instruction"),
    ("performance", "Branch misses"): in_the_lab("branch_miss_ratio", 100),
    ("sockets", "Memory traffic"): {"HOST 0 memory_read": 0, "HOST 0 memory_write": 0},
    ("sockets", "Instructions per second"): {"HOST 0": 0},
}

# None stands for any value, and a workload's name for its CPUs.
WORKLOADS = dict.fromkeys((API, DATABASE, VM))
TEAMS = dict.fromkeys((WEB, DATA, "unassigned"))
MODELS = {"HOST package": None, "HOST dram": None}
GRAPHS = {
    ("overview", "Watts by container"): {**WORKLOADS, "idle": IDLE_WATTS + 2, "other": None, "total": SOCKET_WATTS},
    ("overview", "Mean watts by source"): {"measured": SOCKET_WATTS},
    ("groups", "Watts by group"): TEAMS,
    ("groups", "CPUs by group"): {WEB: API, DATA: DATABASE, "unassigned": VM},
    ("members", "Watts by container"): {API: None},
    ("members", "CPUs by container"): {API: API},
    ("container", "CPUs"): {"HOST": API},
    ("container", "Watts"): MODELS,
    ("performance", "Noisiest neighbours"): WORKLOADS,
    ("performance", "Who waits for a CPU"): WORKLOADS,
    ("sockets", "Power by domain"): {"HOST 0 package": PACKAGE_WATTS, "HOST 0 dram": DRAM_WATTS},
    ("sockets", "The whole machine"): {"HOST platform": PLATFORM_WATTS, "HOST rest": None},
    ("accelerators", "GPU watts by container"): WORKLOADS,
    ("accelerators", "Power by GPU"): {"HOST 0": GPU_WATTS},
    ("accelerators", "Time busy by GPU"): {"HOST 0": 70},
    ("accelerators", "Memory by GPU"): {"HOST 0": 2**30},
    ("health", "Sweep duration"): {"HOST": None},
    ("health", "Cgroups"): {"HOST cgroups": 3, "HOST cgroups_skipped": 0},
    ("health", "Open descriptors"): {"HOST": None},
    ("health", "Samples dropped"): {"HOST": None},
    ("health", "Power model: weight"): MODELS,
}
CHOICES = {"members": {"value": WEB}, "container": {"container": API}, "performance": {"container": API}}

# These have no data in so short a scene, or none that is known beforehand.
ONLY_RUN = {("container", "Cache misses per thousand instructions"), ("accelerators", "GPU idle watts by holder"),
            ("health", "Power model: error")}

PRICE, INTENSITY, PUE = 0.31, 230, 1.4
BARS = {
    ("overview", "Top ten containers"): ("workload", 1),
    ("overview", "Energy by namespace"): ("namespace", PUE),
    ("overview", "Cost by namespace"): ("namespace", PUE * PRICE),
    ("overview", "CO2 by namespace"): ("namespace", PUE * INTENSITY),
    ("groups", "Energy by group"): ("team", PUE),
    ("groups", "Cost by group"): ("team", PUE * PRICE),
    ("groups", "CO2 by group"): ("team", PUE * INTENSITY),
}
CHECKED_APART = {("members", "Energy by container"), ("overview", "Where the energy went"),
                 ("groups", "Idle share by group"), ("sockets", "Power by use")}


def test_no_panel_is_left_out():
    panels = {(path.stem, panel["title"].split(" (")[0])
              for path in (DASHBOARDS / "labelled").iterdir() for panel in load("labelled", path.stem)["panels"]}
    assert panels == {*GRAPHS, *LAB_GRAPHS, *ONLY_RUN, *BARS, *CHECKED_APART}


@pytest.mark.parametrize("name, title", GRAPHS)
def test_a_graph_shows_the_hosts_values(scene, name, title):
    shown = now_shown(scene, name, title, **CHOICES.get(name, {}))
    assert shown.keys() == GRAPHS[name, title].keys()
    for label, truth in GRAPHS[name, title].items():
        assert truth is None or shown[label] == near(scene.cpus.get(truth, truth), 0.3), label


@pytest.mark.parametrize("name, title", LAB_GRAPHS)
def test_a_graph_shows_the_labs_values(scene, name, title):
    choices = {"container": "a"} if name in CHOICES else {}
    assert now_shown(scene, name, title, scene.lab, **choices) == pytest.approx(LAB_GRAPHS[name, title])


@pytest.mark.parametrize("name, title", sorted(ONLY_RUN))
def test_prometheus_takes_the_other_graphs(scene, name, title):
    assert all(value >= 0 for value in now_shown(scene, name, title, **CHOICES.get(name, {})).values())


def test_the_stacks_reach_their_totals(scene):
    lines = now_shown(scene, "overview", "Watts by container")
    assert lines.pop("total") == near(sum(lines.values()), 1e-3)
    uses = now_shown(scene, "sockets", "Power by use")
    assert sum(uses[f"HOST 0 package {part}"] for part in ("idle", "cgroups", "other")) == pytest.approx(
        now_shown(scene, "sockets", "Power by domain")["HOST 0 package"])


def joules_shown(scene, name, title, **choices):
    view = View(scene.store, name, (scene.start, scene.end), host=[scene.host], **choices)
    return {label: kwh * JOULES_PER_KWH for label, kwh in view.bars(title).items()}


@pytest.mark.parametrize("name, title", BARS)
def test_bars_show_the_ledgers_energy(scene, name, title):
    key, factor = BARS[name, title]
    used = scene.joules()
    truth = {
        "workload": used,
        "namespace": {"shop": used[API], "batch": used[JOB]},
        "team": {WEB: used[API], DATA: used[JOB] + used[DATABASE], "unassigned": used[VM]},
    }[key]
    shown = joules_shown(scene, name, title, price=PRICE, intensity=INTENSITY, pue=PUE)
    assert shown.keys() == truth.keys()
    for label, joules in truth.items():
        extrapolated = 1.501 if label in (JOB, "batch") else 1.001
        assert 0.999 <= shown[label] / (factor * joules) <= extrapolated, label


def test_the_books_hold_all_that_the_sensors_measured(scene):
    books = joules_shown(scene, "overview", "Where the energy went")
    assert books["containers"] == pytest.approx(sum(scene.joules().values()), 1e-3)
    assert sum(books.values()) == near((scene.zones[0].used_uj + scene.zones[2].used_uj) / 1e6, 0.2)
    assert_between(0.01, sum(joules_shown(scene, "groups", "Idle share by group").values()) / books["idle"], 1.001)


def follow(scene, name, title, label, **choices):
    """Does what a click on a line does. Returns the dashboard that opens, and what is chosen in it."""
    view = View(scene.store, name, (scene.steady - 1, scene.steady), host=[scene.host], **choices)
    (panel,) = (panel for panel in view.dashboard["panels"] if panel["title"].startswith(title))
    ((link,), (target,)) = panel["fieldConfig"]["defaults"]["links"], panel["targets"]
    uid, variable, source = re.match(r"/d/([\w-]+)\?var-(\w+)=\$\{__field\.labels\.(\w+):", link["url"]).groups()
    assert target["legendFormat"] == "{{" + source + "}}" and label in view.lines(title)

    opened = uid.removeprefix("perfjoule-labelled-")
    assert load("labelled", opened)["uid"] == uid
    assert label in View(scene.store, opened, (scene.start, scene.end)).options(variable)
    return opened, {variable: label}


def test_two_clicks_lead_from_a_team_to_one_of_its_containers(scene):
    name, choices = follow(scene, "groups", "Watts by group", DATA)
    members = joules_shown(scene, name, "Energy by container", **choices)
    assert members.keys() == {JOB, DATABASE}
    assert members[DATABASE] == pytest.approx(scene.joules()[DATABASE], 1e-3)

    name, choices = follow(scene, name, "Watts by container", DATABASE, **choices)
    assert now_shown(scene, name, "CPUs", **choices) == {"HOST": near(scene.cpus[DATABASE], 0.3)}


def test_the_variables_narrow_each_other(scene):
    def options(name, **choices):
        return View(scene.store, "container", (scene.start, scene.end), **choices).options(name)

    assert options("host") == {scene.host, scene.lab}
    assert options("namespace") == {"shop", "batch"}
    assert options("container", host=[scene.host]) == {API, JOB, DATABASE, VM}
    assert options("container", namespace="shop") == {API}


def test_promtool_tests_the_alerts():
    subprocess.run(["promtool", "check", "rules", *RULES.iterdir()], check=True)
    subprocess.run(["promtool", "test", "rules", Path(__file__).with_name("alerts_test.yml")], check=True)


def test_every_rule_runs_and_reads_only_metrics_that_are_served(scene):
    rules = [rule for group in scene.store.ask("/api/v1/rules")["data"]["groups"] for rule in group["rules"]]
    assert len(rules) > 20 and not [rule for rule in rules if rule["health"] == "err"]
    for metric in {name for rule in rules for name in re.findall(r"perfjoule_\w+", rule["query"])}:
        assert scene.store.query(metric, end=scene.steady), metric


def test_the_guides_queries_have_answers(scene):
    (block,) = re.findall(r"```promql\n(.*?)```", (SOURCE / "docs/prometheus.md").read_text(), re.S)
    for text in block.split("\n\n"):
        answer = scene.store.query(text.replace('"web"', f'"{DATA}"'), end=scene.steady)
        assert any(value > 0 for _, ((_, value),) in answer), text


def as_kepler(scene, text, *labels):
    return scene.store.numbers(text.replace("JOB", 'job="perfjoule-labelled"'), scene.steady, *labels)


def test_the_names_of_kepler_0_10(scene):
    zones = {"package 127.0.0.1": PACKAGE_WATTS, "dram 127.0.0.1": DRAM_WATTS}
    assert as_kepler(scene, "kepler_node_cpu_watts{JOB}", "zone", "node_name") == near(zones, 0.3)
    assert as_kepler(scene, "kepler_node_cpu_idle_watts{JOB}", "zone") == near({"package": IDLE_WATTS, "dram": 2}, 0.3)
    assert as_kepler(scene, "kepler_node_cpu_active_watts{JOB} + on (zone) kepler_node_cpu_idle_watts{JOB}", "zone") \
        == near(as_kepler(scene, "kepler_node_cpu_watts{JOB}", "zone"), 1e-3)
    assert as_kepler(scene, "kepler_node_cpu_info{JOB}", "instance") == {scene.host: 1}

    for metric, labels, wanted in (
        ("container_cpu", ("container_name", "pod_id", "zone"), {"app shop/api.v2 package", "db  package"}),
        ("container_gpu", ("container_name",), {"app"}),
        ("pod_cpu", ("pod_namespace", "pod_name", "pod_id", "zone"), {"shop api.v2 shop/api.v2 package"}),
        ("pod_gpu", ("pod_namespace", "pod_name"), {"shop api.v2"}),
        ("vm_cpu", ("vm_name", "zone"), {"guest package"}),
    ):
        assert as_kepler(scene, f'kepler_{metric}_watts{{JOB, zone!="dram"}} > 0', *labels).keys() == wanted


def test_the_names_of_kepler_0_9(scene):
    def by_pod(metric, mode="dynamic"):
        text = f'max_over_time(kepler_container_{metric}joules_total{{job!="lab", mode="{mode}"}}[5m])'
        return scene.store.numbers(f"sum by (container_namespace, pod_name) ({text})", scene.end + 2,
                                   "container_namespace", "pod_name")

    used = scene.joules()
    truth = {"shop api.v2": used[API], "batch etl-1": used[JOB], "system system_processes": used[DATABASE] + used[VM]}
    parts = {metric: by_pod(f"{metric}_") for metric in ("package", "dram", "gpu", "other")}
    assert {pod: parts["package"][pod] + parts["dram"][pod] for pod in truth} == near(truth, 1e-3)
    assert by_pod("") == pytest.approx({pod: sum(part[pod] for part in parts.values()) for pod in truth})
    assert parts["gpu"]["shop api.v2"] > 0 and by_pod("package_", "idle")["shop api.v2"] > 0
