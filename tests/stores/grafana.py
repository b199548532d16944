"""Does with a dashboard's JSON what Grafana does: fills in its variables and runs its queries."""

import json
import re

from harness import SOURCE

DASHBOARDS = SOURCE / "contrib/dashboards"
ALL = "$__all"


def load(kind, name):
    return json.loads((DASHBOARDS / kind / f"{name}.json").read_text())


def spell(values, style):
    if style == "regex":
        values = [re.sub(r"[\\^$*+?.()|[\]{}/]", r"\\\g<0>", value) for value in values]
    if len(values) == 1:
        return values[0]
    return {"regex": "(" + "|".join(values) + ")", "glob": "{" + ",".join(values) + "}"}[style]


class View:
    """A dashboard, open on a range. A choice is a value, a list of hosts, or a custom variable's label."""

    def __init__(self, store, name, span, width=1000, **choices):
        self.store, self.dashboard, self.width = store, load(store.kind, name), width
        self.start, self.end = span
        self.variables = {variable["name"]: variable for variable in self.dashboard["templating"]["list"]}
        self.choices = choices
        assert choices.keys() <= self.variables.keys()

    def value(self, name, style):
        variable = self.variables[name]
        chosen = self.choices.get(name)
        if chosen is None:
            chosen = variable["current"]["value"]
        elif variable["type"] == "custom":
            items = (item.replace(r"\,", ",") for item in re.findall(r"(?:\\,|[^,])+", variable["query"]))
            chosen = dict(item.split(" : ") for item in items)[chosen]
        elif name == "host":
            return spell([self.store.host_name(host) for host in chosen], style)
        return variable["allValue"] if chosen == ALL else spell([str(chosen)], style)

    def fill(self, text):
        start, end, step = round(self.start * 1000), round(self.end * 1000), self.store.step
        built_in = {"timeFilter": f"time >= {start}ms and time <= {end}ms", "__interval": f"{step}s",
                    "__rate_interval": f"{4 * step}s", "__range": f"{end - start}ms"}
        text = re.sub(r"\$\{(\w+):(\w+)\}", lambda found: self.value(*found.groups()), text)
        return re.sub(r"\$(\w+)", lambda found: built_in[found[1]], text)

    def options(self, name):
        query = self.fill(self.variables[name]["query"])
        if self.store.kind == "graphite":
            return self.store.find(query)
        if self.store.kind == "influxdb":
            return {value for line in self.store.table(query) for _, value in line["values"]}
        selector, label = re.fullmatch(r"label_values\((.+), (\w+)\)", query).groups()
        return set(self.store.ask(f"/api/v1/label/{label}/values", start=self.start, end=self.end,
                                  **{"match[]": selector})["data"])

    def run(self, target):
        if self.store.kind == "graphite":
            return self.store.query(self.fill(target["target"]), self.start, self.end, self.width)
        if target.get("resultFormat") == "table":
            return [(label, [(time, value)]) for table in self.store.table(self.fill(target["query"]))
                    for time, value, label in table["values"]]
        if self.store.kind == "influxdb":
            found, legend, field = self.store.query(self.fill(target["query"])), target["alias"], r"\$tag_(\w+)"
        else:
            step = self.store.step
            start = None if target["instant"] else self.end - (self.end - self.start) // step * step
            found = self.store.query(self.fill(target["expr"]), start, self.end)
            legend, field = self.fill(target["legendFormat"]), r"\{\{(\w+)\}\}"
        return [(re.sub(field, lambda name: tags[name[1]], legend), points) for tags, points in found]

    def lines(self, title):
        """From each label in a panel's legend to its values by time."""
        panel, = (panel for panel in self.dashboard["panels"] if panel["title"].split(" (")[0] == title)
        found = [(label, dict(points)) for target in panel["targets"] for label, points in self.run(target) if points]
        assert len(dict(found)) == len(found), f"two lines have one label: {found}"
        return dict(found)

    def bars(self, title):
        return {label: points[max(points)] for label, points in self.lines(title).items()}
