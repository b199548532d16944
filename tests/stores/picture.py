"""Renders docs/overview.png: the overview's first panel, by graphite-web, from the lab's recording.

    cd tests && sudo python3 -m stores.picture
"""

import tempfile
import time
from pathlib import Path

from harness import SOURCE, wait_for

from . import recording
from .grafana import View
from .servers import Graphite

EVERY_SECOND = "[recording]\npattern = ^collectd\\.\nretentions = 1s:1h\n"
LOOK = {"width": 900, "height": 380, "title": "Watts by container (package and dram)", "vtitle": "W", "yMin": 0,
        "bgcolor": "white", "fgcolor": "333333", "fontName": "DejaVu Sans", "fontSize": 11, "hideLegend": "false",
        "majorGridLineColor": "cccccc", "minorY": 0, "areaMode": "stacked", "lineWidth": 0.5, "xFormat": "%S s",
        "colorList": "d0d4d9,8d949c,59a14f,4e79a7,76b7b2,f28e2b"}


def render(graphite, directory):
    sweeps = [sweep for sweep in recording.load() if "balance/0/power-package_idle" in sweep]
    recording.shift(sweeps, time.time() // 60 * 60 - 60)
    start, end = round(sweeps[0].time), round(sweeps[-1].time)

    with recording.player(directory, graphite.writer("lab"), "lab") as put:
        for sweep in sweeps:
            put(sweep)
    wait_for(lambda: sum(bool(points) and points[-1][0] == end for _, points in
                         graphite.query("collectd.*.*.*.*.*", start, end)) == len(sweeps[-1]), "carbon", step=0.5)

    view = View(graphite, "overview", (start, end))
    *layers, _total = view.dashboard["panels"][0]["targets"]
    return graphite.fetch("/render", target=[view.fill(layer["target"]) for layer in layers],
                          **{"from": start - 1, "until": end}, **LOOK)


def main():
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        root.chmod(0o755)
        graphite = Graphite(root / "graphite")
        graphite.config.with_name("storage-schemas.conf").write_text(EVERY_SECOND)
        try:
            graphite.launch()
            graphite.await_ready()
            (SOURCE / "docs/overview.png").write_bytes(render(graphite, root / "collectd"))
        finally:
            graphite.stop()


if __name__ == "__main__":
    main()
