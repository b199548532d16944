"""The queries in docs/reference/stores.md give what their comments promise."""

import re
import time

import pytest
from harness import SOURCE

from stores.scenes import FLEET, LAB, MEASURING

LANGUAGES = {"graphite": "graphite", "influxdb": "influxql", "prometheus": "promql"}
MEASURED = ("package", "dram")


def documented(store, words):
    page = (SOURCE / "docs/reference/stores.md").read_text()
    block, = re.findall(rf"```{LANGUAGES[store.kind]}\n(.*?)```", page, re.DOTALL)
    queries = [text.split("\n", 1) for text in block.split("\n\n")]
    assert len(queries) == 5, "a query without a test"
    query, = (query for comment, query in queries if words in comment)
    return query.strip()


def answer(store, words):
    """From each name to its last value."""
    query = documented(store, words)
    if store.kind == "influxdb":
        lines = store.table(query)
        return {line.get("tags", {}).get("instance", row[-1]): row[1] for line in lines for row in line["values"]}
    if store.kind == "graphite":
        return {name: points[-1][1] for name, points in store.query(query, time.time() - 600, time.time())}
    found = store.query(query)
    return {tags.get("perfjoule_cgroup") or tags.get("perfjoule_by_team"): points[-1][1] for tags, points in found}


def test_the_top_ten(scenes, store):
    found = answer(store, "top ten")
    joules = scenes.joules([MEASURING, LAB, *FLEET], "cgroup", MEASURED)
    assert len(found) == 10 < len(joules) and set(sorted(joules, key=joules.get)[-5:]) <= found.keys()


def test_a_namespaces_energy(scenes, store):
    kwh, = answer(store, "kWh of").values()
    # Prometheus adds half a scrape to a series that ends, and this one had only a few.
    excess = kwh * 3.6e6 / scenes.joules([LAB], "namespace", MEASURED)["shop"]
    assert 0.999 < excess < (1.3 if store.kind == "prometheus" else 1.001)


def test_each_teams_energy(scenes, store):
    found = answer(store, "Each team")
    joules = scenes.joules([MEASURING], "by_team", MEASURED, store, within_span=False)
    assert found.keys() == joules.keys() == {"data", "front_end", "unassigned"}
    for team in ("data", "front_end"):
        assert 0.999 < found[team] * 3.6e6 / joules[team] < (1.3 if store.kind == "prometheus" else 1.001)


def test_the_idle_floor(scenes, store):
    kwh, = answer(store, "idle floor").values()
    idle = [f"{domain}_idle" for domain in MEASURED]
    joules = sum(scenes.joules([LAB], "balance", idle).values())
    joules += sum(scenes.joules([MEASURING, *FLEET], "balance", idle, store, within_span=False).values())
    assert 0.999 < kwh * 3.6e6 / joules < (1.3 if store.kind == "prometheus" else 1.02)


def test_ipc(scenes, store):
    ipc, = answer(store, "IPC").values()
    assert ipc == pytest.approx(scenes.sweeps[LAB][-1]["cgroup/k8s_shop_db-0_postgres/ipc-all"], rel=0.02)
