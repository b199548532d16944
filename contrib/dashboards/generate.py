#!/usr/bin/python3
"""Writes the Grafana dashboards for each store from generator/description.py."""

import argparse
import json
from pathlib import Path

from generator import grafana
from generator.description import DASHBOARDS
from generator.graphite import Graphite
from generator.influxdb import InfluxDB
from generator.labelled import Labelled
from generator.model import Store
from generator.prometheus import Prometheus

STORES: tuple[Store, ...] = (Graphite(), InfluxDB(), Prometheus(), Labelled())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", nargs="?", type=Path, default=Path(__file__).parent,
                        help="gets a folder for each store (default: beside this script)")
    directory: Path = parser.parse_args().directory

    for store in STORES:
        folder = directory / store.name
        folder.mkdir(parents=True, exist_ok=True)
        for dashboard in DASHBOARDS:
            if dashboard.needs_labels and not store.has_labels:
                continue
            text = json.dumps(grafana.render(dashboard, store), indent=2)
            (folder / f"{dashboard.name}.json").write_text(text + "\n")


if __name__ == "__main__":
    main()
