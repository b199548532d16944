"""The made-up fleet of docs/billing.md, and the files and commands that the page shows."""

import math
import os
import re
import subprocess

from . import BUILD, SOURCE
from .ledger import BERLIN, HOUR, MadeUp, at

MANUAL = (SOURCE / "docs/billing.md").read_text()

# A workload's team, its CPUs at the busiest hour of a weekday, and the CPUs that it requests.
WORKLOADS = {
    "fra-1": {
        "k8s_shop_api_app": ("web", 9, 8),
        "k8s_shop_search_app": ("web", 4, 6),
        "k8s_shop_images_app": ("web", 1.5, 2),
        "k8s_reports_nightly_app": ("data", 5, 4),
        "service_kubelet": ("platform", 0.4, 0),
    },
    "fra-2": {
        "k8s_shop_api_app": ("web", 8, 8),
        "k8s_shop_cart_app": ("web", 2.5, 4),
        "k8s_monitoring_prometheus_app": ("platform", 1.6, 2),
        "service_kubelet": ("platform", 0.4, 0),
    },
    "osl-1": {
        "k8s_warehouse_etl_app": ("data", 14, 16),
        "k8s_warehouse_query_app": ("data", 6, 12),
        "k8s_training_ranker_app": ("research", 11, 4),
        "service_kubelet": ("platform", 0.4, 0),
    },
}
FEBRUARY, APRIL = at("2026-02-01", BERLIN), at("2026-04-01", BERLIN)
MISLABELLED = range(at("2026-03-09", BERLIN), at("2026-03-16", BERLIN))
DOWN = range(at("2026-03-11", BERLIN), at("2026-03-12", BERLIN))


def load_at(start):
    """It follows the day and the week, and grows slowly. The first day is a Sunday."""
    day, hour = divmod((start - FEBRUARY) // HOUR, 24)
    weekly = 0.5 if day % 7 in (0, 6) else 1 - 0.03 * (day % 7)
    return round((0.7 - 0.3 * math.cos(hour / 24 * math.tau)) * weekly * (0.85 + day / 400), 3)


def write_ledgers(directory):
    directory.mkdir()
    for host, workloads in WORKLOADS.items():
        ledger = MadeUp(directory / f"{host}.db", host)
        for start in range(FEBRUARY, APRIL, HOUR):
            usage = {}
            for name, (team, cpus, requested) in workloads.items():
                label = "web" if "reports" in name and start in MISLABELLED else team
                seconds = cpus * load_at(start) * HOUR
                usage[f"{name}/{label}"] = (11 * seconds, seconds, requested * HOUR)
            if host != "fra-2" or start not in DOWN:
                ledger.period(start, usage, idle=95 * HOUR, other=6 * HOUR)


def prepare(directory):
    """Writes the ledgers, and each file that the page names before a block of CSV."""
    write_ledgers(directory / "ledgers")
    for name, text in re.findall(r"`([\w-]+\.csv)`[^`]*?:\n\n```csv\n([^`]*)", MANUAL):
        (directory / name).write_text(text)


def follow_manual(directory):
    """Runs the page's commands in one shell, in order. Returns what they print, and what the page shows."""
    lines = "".join(re.findall(r"```console\n([^`]*)", MANUAL)).splitlines(keepends=True)
    script = "".join(line[2:] for line in lines if line.startswith(("$ ", "> ")))
    shown = "".join(line for line in lines if not line.startswith(("$ ", "> ")))
    environment = {"PATH": f"{BUILD}:{os.environ['PATH']}", **{k: v for k, v in os.environ.items() if "SAN_" in k}}
    result = subprocess.run(["bash", "-ec", script], cwd=directory, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout, shown
