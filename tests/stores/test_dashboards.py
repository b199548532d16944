"""Every query of the committed dashboards, against its store and what collectd dispatched."""

import re
import statistics

import pytest

from stores.grafana import ALL, DASHBOARDS, View, load
from stores.scenes import DUTIES, FLEET, GUESSING, JOB, LAB, MEASURING, PLATFORM_WATTS, QUIET, SERVICE, TOP

MEASURED = ("package", "dram")
JOULES_PER_KWH = 3.6e6
CONTAINER = "k8s_shop_db-0_postgres"
OURS = f"cgroup/{CONTAINER}"


def lines(pattern, label):
    """Sums the values whose keys match, under a label that may refer to the pattern's groups."""
    def truth(sweep):
        found = {}
        for key, value in sweep.items():
            if match := re.fullmatch(pattern, key):
                found[match.expand(label)] = found.get(match.expand(label), 0) + value
        return found
    return truth


def stack(sweep):
    return (lines(r"cgroup/(.*)/power-(package|dram)", r"\1")(sweep) |
            lines(r"balance/.*/power-.*_(idle|other)", r"\1")(sweep) |
            lines(r"socket/.*/power-(package|dram)", "total")(sweep))


def misses(sweep):
    instructions = sweep[f"{OURS}/operations_per_second-instructions"]
    return {"HOST": 1000 * sweep[f"{OURS}/operations_per_second-cache-misses"] / instructions} if instructions else {}


# For each graph, what it should show for one sweep of the lab's host.
GRAPHS = {
    ("overview", "Watts by container"): stack,
    ("overview", "Mean watts by source"): lines(r"socket/.*/power-(package|dram)", "measured"),
    ("container", "CPUs"): lines(f"{OURS}/gauge-cpus", "HOST"),
    ("container", "Watts"): lines(f"{OURS}/power-(.*)", r"HOST \1"),
    ("container", "Instructions per cycle"): lines(f"{OURS}/ipc-all", "HOST"),
    ("container", "Cache misses per thousand instructions"): misses,
    ("container", "Memory"): lines(f"{OURS}/memory-used", "HOST"),
    ("container", "Share of time counted"): lines(f"{OURS}/percent-counted", "HOST"),
    ("performance", "Noisiest neighbours"): lines(r"cgroup/(.*)/percent-waiting_caused", r"\1"),
    ("performance", "Who waits for a CPU"): lines(r"cgroup/(.*)/percent-waiting", r"\1"),
    ("performance", "Waiting and throttling"): lines(f"{OURS}/percent-(waiting|throttled)", r"HOST \1"),
    ("performance", "Where its cycles go"): lines(f"{OURS}/percent-(topdown_.*)", r"HOST \1"),
    ("performance", "Frequency"): lines(f"{OURS}/frequency-effective", "HOST"),
    ("performance", "Cache misses"): lines(f"{OURS}/gauge-cache_misses_per_kilo_instruction", "HOST"),
    ("performance", "Branch misses"): lines(f"{OURS}/percent-branch_misses", "HOST"),
    ("sockets", "Power by domain"): lines(r"socket/(.*)/power-(.*)", r"HOST \1 \2"),
    ("sockets", "Power by use"): lines(r"balance/(.*)/power-(.*)", r"HOST \1 \2"),
    ("sockets", "Memory traffic"): lines(r"socket/(.*)/bytes-(.*)", r"HOST \1 \2"),
    ("sockets", "Instructions per second"): lines(r"socket/(.*)/operations_per_second-instructions", r"HOST \1"),
    ("sockets", "The whole machine"): lines(r"host/all/power-(.*)", r"HOST \1"),
    ("health", "Sweep duration"): lines(r"self/plugin/duration-sweep", "HOST"),
    ("health", "Cgroups"): lines(r"self/plugin/count-(cgroups.*)", r"HOST \1"),
    ("health", "Open descriptors"): lines(r"self/plugin/file_handles-open", "HOST"),
    ("health", "Samples dropped"): lines(r"self/plugin/count-samples_dropped", "HOST"),
    ("health", "Power model: error"): lines(r"self/plugin/percent-(model_error.*)", r"HOST \1"),
    ("health", "Power model: weight"): lines(r"self/plugin/percent-(model_weight.*)", r"HOST \1"),
}

PRICE, INTENSITY, PUE = 0.31, 230, 1.4

# For each panel of bars: the scope, and the factor on its kWh.
BARS = {
    "Top ten containers": ("cgroup", 1),
    "Energy by namespace": ("namespace", PUE),
    "Cost by namespace": ("namespace", PUE * PRICE),
    "CO2 by namespace": ("namespace", PUE * INTENSITY),
}
BOOKS = "Where the energy went"

# The same for the dashboard by group, with the metrics for a scope.
GROUP_BARS = {
    "Energy by group": (MEASURED, PUE),
    "Idle share by group": (("package_idle", "dram_idle"), PUE),
    "Cost by group": (MEASURED, PUE * PRICE),
    "CO2 by group": (MEASURED, PUE * INTENSITY),
}
GROUP_GRAPHS = {
    "Watts by group": lines(r"by_team/(.*)/power-(package|dram)", r"\1"),
    "CPUs by group": lines(r"by_team/(.*)/gauge-cpus", r"\1"),
}

GPU_GRAPHS = {
    "GPU watts by container": {TOP: 120},
    "GPU idle watts by holder": {TOP: 80},
    "Power by GPU": {"HOST 0": 150, "HOST 1": 50},
    "Time busy by GPU": {"HOST 0": 70},
    "Memory by GPU": {"HOST 0": 2**30, "HOST 1": 2**20},
}


def kwh(joules, factor=1):
    return pytest.approx({name: factor * value / JOULES_PER_KWH for name, value in joules.items()},
                         rel=0.002, abs=1e-11)


@pytest.mark.parametrize("kind", ["graphite", "influxdb", "prometheus"])
def test_no_panel_or_variable_is_left_unchecked(kind):
    dashboards = {path.stem: load(kind, path.stem) for path in (DASHBOARDS / kind).glob("*.json")}
    panels = {(name, panel["title"].split(" (")[0]) for name, found in dashboards.items() for panel in found["panels"]}
    assert panels == {*GRAPHS, *(("overview", title) for title in (*BARS, BOOKS)),
                      *(("groups", title) for title in (*GROUP_BARS, *GROUP_GRAPHS)),
                      *(("accelerators", title) for title in GPU_GRAPHS)}

    checked = dashboards["container"]["templating"]["list"]
    assert all(variable in checked for found in dashboards.values() for variable in found["templating"]["list"]
               if variable["type"] == "query")


@pytest.mark.parametrize("name, title", GRAPHS)
def test_a_graph_shows_the_labs_values(scenes, store, name, title):
    truth = {}
    for sweep in scenes.sweeps[LAB]:
        for label, value in GRAPHS[name, title](sweep).items():
            truth.setdefault(label.replace("HOST", store.host_name(LAB)), []).append(value)
    choices = {"container": CONTAINER} if name in ("container", "performance") else {}
    shown = View(store, name, scenes.span(LAB), host=[LAB], **choices).lines(title)

    # Each store samples or averages the recording's one-second sweeps in its own way. Prometheus' window
    # for a rate is longer than the recording, so its points can be well below the sweeps'.
    assert truth and shown.keys() == truth.keys()
    for label, points in shown.items():
        assert len(points) >= 2, label
        assert min(truth[label]) * 0.95 <= min(points.values()), label
        assert statistics.median(truth[label]) / 4 <= max(points.values()) <= max(truth[label]) * 1.05, label


@pytest.mark.parametrize("title", BARS)
def test_bars_show_the_labs_energy(scenes, store, title):
    scope, factor = BARS[title]
    view = View(store, "overview", scenes.span(LAB), host=[LAB], price=PRICE, intensity=INTENSITY, pue=PUE)
    assert view.bars(title) == kwh(scenes.joules([LAB], scope, MEASURED), factor)


@pytest.mark.parametrize("title", GROUP_BARS)
def test_bars_by_group_keep_a_dead_job_across_a_restart(scenes, store, title):
    metrics, factor = GROUP_BARS[title]
    truth = scenes.joules([MEASURING], "by_team", metrics, store)
    view = View(store, "groups", scenes.span(MEASURING), host=[MEASURING], price=PRICE, intensity=INTENSITY, pue=PUE)
    assert truth.keys() == {"data", "front_end", "unassigned"} and view.bars(title) == kwh(truth, factor)


@pytest.mark.parametrize("title", GROUP_GRAPHS)
def test_a_graph_by_group_shows_each_value(scenes, store, title):
    truth = [GROUP_GRAPHS[title](sweep) for sweep in scenes.sweeps[MEASURING] + scenes.parting_sweeps[MEASURING]]
    shown = View(store, "groups", scenes.span(MEASURING), host=[MEASURING]).lines(title)
    assert shown.keys() == {"data", "front_end", "unassigned"}
    for label, points in shown.items():
        values = [sweep[label] for sweep in truth if label in sweep]
        assert statistics.median(values) / 4 <= max(points.values()) <= max(values) * 1.05, label


@pytest.mark.parametrize("title", GPU_GRAPHS)
def test_a_graph_of_gpus_shows_the_stand_ins_values(scenes, store, title):
    shown = View(store, "accelerators", scenes.span(MEASURING), host=[MEASURING]).lines(title)
    peaks = {label.replace(store.host_name(MEASURING), "HOST"): max(points.values()) for label, points in shown.items()}
    assert {label: peak for label, peak in peaks.items() if peak} == pytest.approx(GPU_GRAPHS[title], rel=0.05)


def test_the_books_hold_all_that_the_sockets_used(scenes, store):
    shown = View(store, "overview", scenes.span(LAB), host=[LAB], pue=PUE).bars(BOOKS)
    parts = {label: sum(scenes.joules([LAB], "balance", [f"{domain}_{part}" for domain in MEASURED]).values())
             for label, part in {"containers": "cgroups", "idle": "idle", "other": "other"}.items()}
    assert shown == kwh(parts, PUE)
    assert {"all": sum(shown.values())} == kwh({"all": sum(scenes.joules([LAB], "socket", MEASURED).values())}, PUE)


@pytest.mark.parametrize("host, domain", [
    (MEASURING, "package + dram"), (MEASURING, "package"), (MEASURING, "whole machine"), (GUESSING, "estimated")])
def test_the_stack_reaches_the_total(scenes, store, host, domain):
    shown = View(store, "overview", scenes.span(host), host=[host], domain=domain).lines("Watts by container")
    total = shown.pop("total")
    last = max(total)
    assert {TOP, SERVICE, "idle", "other"} <= shown.keys() and total[last] > 1
    assert sum(points.get(last, 0) for points in shown.values()) == pytest.approx(total[last], rel=0.05)


def test_the_whole_machine_is_what_its_meter_shows(scenes, store):
    view = View(store, "overview", scenes.span(MEASURING), host=[MEASURING], domain="whole machine")
    # A stand-in meter that is held up for a moment shows less in one sweep, and more in the next.
    metered = [watts for sweep in scenes.sweeps[MEASURING] if (watts := sweep.get("host/all/power-platform"))]
    assert statistics.median(metered) == pytest.approx(PLATFORM_WATTS, rel=0.05)
    assert 0.95 * PLATFORM_WATTS < max(view.lines("Watts by container")["total"].values()) < 1.05 * max(metered)
    assert view.bars("Energy by namespace")["web"] * JOULES_PER_KWH == pytest.approx(
        scenes.joules([MEASURING], "namespace", (*MEASURED, "rest", "accelerator"), store)["web"], rel=0.002)


def test_energy_survives_a_restart_and_a_series_that_ends(scenes, store):
    totals = [sweep[f"cgroup/{TOP}/energy-package"] for sweep in scenes.sweeps[MEASURING]]
    assert 0 in totals[1:] and JOB not in scenes.sweeps[MEASURING][-1].names()

    view = View(store, "overview", scenes.span(MEASURING), host=[MEASURING])
    for title, scope, ended in (("Top ten containers", "cgroup", JOB), ("Energy by namespace", "namespace", "jobs")):
        shown, truth = view.bars(title), scenes.joules([MEASURING], scope, MEASURED, store)
        # Prometheus carries a series that ends on for half an interval, and this one lived for two.
        excess = shown.pop(ended) * JOULES_PER_KWH / truth.pop(ended)
        assert 0.999 < excess < (1.3 if store.kind == "prometheus" else 1.001)
        assert {name: value for name, value in shown.items() if value} == \
            kwh({name: value for name, value in truth.items() if value})


def test_the_top_ten_are_ten(scenes, store):
    assert len(scenes.sweeps[MEASURING][0].names()) > 10
    shown = View(store, "overview", scenes.span(MEASURING), host=[MEASURING]).bars("Top ten containers")
    assert len(shown) == 10 and max(shown, key=shown.get) == TOP


def test_an_estimate_is_never_added_to_a_measurement(scenes, store):
    both = [MEASURING, GUESSING]
    for host, domain, metrics in ((MEASURING, None, MEASURED), (GUESSING, "estimated", ["estimated"])):
        view = View(store, "overview", scenes.span(host), host=both, domain=domain, namespace="web")
        joules = scenes.joules([host], "namespace", metrics, store)["web"]
        assert view.bars("Energy by namespace") == kwh({"web": joules})
        assert view.lines("Mean watts by source").keys() == {"measured", "estimated"}


def test_a_host_without_counters_or_sensors_has_empty_panels_and_no_errors(scenes, store):
    shown = {title for name, title in GRAPHS if name == "container" and
             View(store, name, scenes.span(GUESSING), host=[GUESSING], container=TOP).lines(title)}
    has_counters = f"cgroup/{TOP}/ipc-all" in scenes.sweeps[GUESSING][-1]
    assert "CPUs" in shown and "Watts" not in shown and ("Instructions per cycle" in shown) == has_counters
    assert not View(store, "overview", scenes.span(GUESSING), host=[GUESSING]).bars("Top ten containers")


def test_the_variables_narrow_each_other(scenes, store):
    hosts = [MEASURING, GUESSING, LAB, *FLEET]

    def options(name, **choices):
        return View(store, "container", scenes.span(*hosts), **choices).options(name)

    assert options("host") == set(map(store.host_name, hosts))
    assert options("namespace", host=[LAB, "node1"]) == {"shop", "batch", "fleet"}
    assert options("container", host=[MEASURING], namespace=ALL) == {*DUTIES, *QUIET, JOB, SERVICE}
    assert options("container", namespace="web") == {name for name in DUTIES if name.startswith("k8s_web_")}
