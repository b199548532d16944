"""The committed JSON is the generator's, and Grafana's own libraries take it."""

import copy
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import CACHES

from stores.grafana import DASHBOARDS

SCHEMA = Path(__file__).parent / "schema"

MISTAKES = {
    "key": ('"gridPos"', '"gridPosition"'),
    "type": ('"w": 8', '"w": "8"'),
    "variable": ('"type": "textbox"', '"type": "textfield"'),
    "option": ('"displayMode": "basic"', '"displayMode": "plain"'),
    "field": ('"mode": "normal"', '"mode": "stacked"'),
}


def texts(directory):
    return {f"{path.parent.name}-{path.stem}": path.read_text() for path in directory.glob("*/*.json")}


def test_the_committed_json_is_what_the_generator_writes(tmp_path):
    subprocess.run([sys.executable, "-B", DASHBOARDS / "generate.py", tmp_path], check=True)
    assert len(texts(tmp_path)) == 29
    assert texts(DASHBOARDS) == texts(tmp_path), "run contrib/dashboards/generate.py"


@pytest.fixture(scope="module")
def node_modules():
    subprocess.run([SCHEMA / "fetch", CACHES / "schema"], check=True)
    return CACHES / "schema/node_modules"


def test_the_schema_takes_every_dashboard_and_refuses_mistakes(tmp_path, node_modules):
    good = texts(DASHBOARDS)
    bad = {f"wrong-{name}": good["graphite-overview"].replace(*change) for name, change in MISTAKES.items()}
    (tmp_path / "node_modules").symlink_to(node_modules)
    shutil.copy(SCHEMA / "checked.ts", tmp_path)
    for name, text in (good | bad).items():
        (tmp_path / f"{name}.ts").write_text(f"import {{ Checked }} from './checked';\nconst _: Checked = {text};\n")

    run = subprocess.run([node_modules / ".bin/tsc", "--noEmit", "--strict", "--skipLibCheck", "--lib", "es2020",
                          *(f"{name}.ts" for name in good | bad)], cwd=tmp_path, capture_output=True, text=True)
    refused = {line.split(".ts(")[0] for line in run.stdout.splitlines() if "error TS" in line}
    assert refused == bad.keys(), run.stdout + run.stderr


def frames_of(kind, target, totals):
    """The shapes of the data sources' answers, as in the "time series" and "table" kinds of Grafana's data plane."""
    if target.get("resultFormat") == "table":
        columns = {"Time": ("time", [0] * len(totals)), "top": ("number", totals.values()),
                   "instance": ("string", totals)}
        return [{"fields": [{"name": name, "type": type, "values": list(values)}
                            for name, (type, values) in columns.items()]}]

    # Graphite's total builds up over the range, and its last point may be missing.
    def points(total):
        return [total / 2, total, None] if kind == "graphite" else [total]

    return [{"fields": [{"name": "Time", "type": "time", "values": list(range(len(points(total))))},
                        {"name": "Value", "type": "number", "values": points(total),
                         "config": {"displayNameFromDS": name}}]}
            for name, total in totals.items()]


def test_every_panel_of_bars_shows_hundreds_of_rows_with_the_largest_first(tmp_path, node_modules):
    totals = {f"team-{n}": (n * 37) % 301 for n in range(1, 301)}
    cases = [{"panel": panel, "frames": frames_of(name.split("-")[0], panel["targets"][0], totals)}
             for name, text in texts(DASHBOARDS).items() for panel in json.loads(text)["panels"]
             if panel["type"] == "bargauge"]
    unlimited = copy.deepcopy(cases[0])
    del unlimited["panel"]["options"]["reduceOptions"]["limit"]

    run = subprocess.run(["node", SCHEMA / "bars.js"], input=json.dumps([unlimited, *cases]), capture_output=True,
                         text=True, env=os.environ | {"NODE_PATH": str(node_modules)})
    assert run.returncode == 0, run.stderr
    cut_short, *shown = json.loads(run.stdout)
    largest_first = [[name, totals[name]] for name in sorted(totals, key=totals.get, reverse=True)]
    assert len(cut_short) == 25 and shown == [largest_first] * 37
