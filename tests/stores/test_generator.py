"""The committed JSON is the generator's, and has the shape that Grafana's schema asks for."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from stores.grafana import DASHBOARDS

SCHEMA = Path(__file__).parent / "schema"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "perfjoule/schema"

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
    assert len(texts(tmp_path)) == 21
    assert texts(DASHBOARDS) == texts(tmp_path), "run contrib/dashboards/generate.py"


@pytest.fixture(scope="module")
def node_modules():
    wanted, installed = (SCHEMA / "package.json").read_text(), CACHE / "installed.json"
    if not installed.exists() or installed.read_text() != wanted:
        CACHE.mkdir(parents=True, exist_ok=True)
        shutil.copy(SCHEMA / "package.json", CACHE)
        subprocess.run(["npm", "install", "--include=dev", "--no-package-lock", "--ignore-scripts", "--no-audit",
                        "--no-fund"], cwd=CACHE, check=True)
        installed.write_text(wanted)
    return CACHE / "node_modules"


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
