"""Grafana's dashboard JSON: the variables, the panels' looks and their layout."""

from collections.abc import Iterator
from string import ascii_uppercase

from .model import Dashboard, Domains, Json, Link, Look, Lookup, Panel, Store, Variable

SCHEMA_VERSION = 39
GRID_WIDTH = 24
MIN_STEP = "10s"  # collectd's default Interval; a finer step would be mostly gaps
ON_LOAD, ON_RANGE_CHANGE = 1, 2
ALPHABETICAL = 1
SHARED_CROSSHAIR = 1

# Without a limit, Grafana silently stops at 25 bars. This is the most that its editor allows.
MAX_BARS = 5000


def datasource(store: Store) -> Json:
    return {"type": store.plugin, "uid": "${datasource}"}


def option(text: str, value: str, selected: bool = True) -> Json:
    return {"text": text, "value": value, "selected": selected}


def render_variable(variable: Variable, store: Store) -> Json:
    if isinstance(variable, Lookup):
        result = {"type": "query", "name": variable.name, "datasource": datasource(store),
                  "query": store.lookup(variable), "refresh": ON_RANGE_CHANGE, "sort": ALPHABETICAL,
                  "multi": variable.multi, "includeAll": variable.all}
        if variable.all:
            result.update(allValue=store.anything, current=option("All", "$__all"))
        return result

    if isinstance(variable, Domains):
        options = [option(text, store.one_of(domains), selected=index == 0)
                   for index, (text, domains) in enumerate(variable.choices)]
        query = ",".join("{text} : {value}".format(**item).replace(",", r"\,") for item in options)
        return {"type": "custom", "name": "domain", "query": query, "options": options, "current": options[0]}

    return {"type": "textbox", "name": variable.name, "label": variable.label, "query": variable.default,
            "current": option(variable.default, variable.default)}


def dashboard_id(name: str, store: Store) -> str:
    return f"perfjoule-{store.name}-{name}"


def render_link(link: Link, store: Store) -> Json:
    kept = "&".join(f"${{{name}:queryparam}}" for name in ("datasource", "host", "group", "domain"))
    chosen = f"var-{link.variable}=${{__field.labels.{link.label}:percentencode}}"
    url = f"/d/{dashboard_id(link.dashboard, store)}?{chosen}&{kept}&${{__url_time_range}}"
    return {"title": "Look inside", "url": url}


def graph(panel: Panel, store: Store) -> Json:
    stacked = panel.look is Look.STACK
    custom = {"fillOpacity": 70 if stacked else 0, "lineWidth": 0 if stacked else 1,
              "stacking": {"mode": "normal" if stacked else "none", "group": "A"}}
    defaults: Json = {"unit": panel.unit, "min": 0, "custom": custom}
    if panel.link and store.has_labels:
        defaults["links"] = [render_link(panel.link, store)]
    overrides = []
    if panel.unstacked:
        overrides.append({"matcher": {"id": "byName", "options": panel.unstacked}, "properties": [
            {"id": "custom.stacking", "value": {"mode": "none", "group": "A"}},
            {"id": "custom.fillOpacity", "value": 0},
            {"id": "custom.lineWidth", "value": 2},
            {"id": "color", "value": {"mode": "fixed", "fixedColor": "text"}},
        ]})
    return {
        "type": "timeseries",
        "fieldConfig": {"defaults": defaults, "overrides": overrides},
        "options": {"legend": {"showLegend": True, "displayMode": "list", "placement": "bottom", "calcs": []},
                    "tooltip": {"mode": "multi", "sort": "desc"}},
    }


def plain_fields(panel: Panel) -> Json:
    return {"defaults": {"unit": panel.unit, "min": 0, "color": {"mode": "fixed", "fixedColor": "blue"}},
            "overrides": []}


def bars(panel: Panel, store: Store) -> Json:
    column = store.table_column(panel.queries[0])
    to_table = [] if column else [{"id": "reduce", "options": {"reducers": ["lastNotNull"]}}]
    largest_first = {"id": "sortBy", "options": {"sort": [{"field": column or "Last *", "desc": True}]}}
    return {
        "type": "bargauge",
        "fieldConfig": plain_fields(panel),
        "transformations": [*to_table, largest_first],
        "options": {"orientation": "horizontal", "displayMode": "basic",
                    "reduceOptions": {"values": True, "calcs": [], "limit": MAX_BARS}},
    }


def numbers(panel: Panel) -> Json:
    return {
        "type": "stat",
        "fieldConfig": plain_fields(panel),
        "options": {"orientation": "horizontal", "textMode": "value_and_name", "graphMode": "none",
                    "reduceOptions": {"values": False, "calcs": ["mean"]}},
    }


def look(panel: Panel, store: Store) -> Json:
    if panel.look is Look.BARS:
        return bars(panel, store)
    return numbers(panel) if panel.look is Look.NUMBERS else graph(panel, store)


def render_panels(panels: tuple[Panel, ...], store: Store) -> Iterator[Json]:
    x = y = bottom = 0
    for number, panel in enumerate(panels, 1):
        if x + panel.width > GRID_WIDTH:
            x, y = 0, bottom
        yield {
            "id": number,
            "title": panel.title,
            "description": panel.description,
            "gridPos": {"x": x, "y": y, "w": panel.width, "h": panel.height},
            "datasource": datasource(store),
            "interval": MIN_STEP,
            "targets": [{"refId": letter, **store.target(query)}
                        for letter, query in zip(ascii_uppercase, panel.queries)],
            **look(panel, store),
        }
        x, bottom = x + panel.width, max(bottom, y + panel.height)


def render(dashboard: Dashboard, store: Store) -> Json:
    tag = f"perfjoule-{store.name}"
    source = {"type": "datasource", "name": "datasource", "label": store.title, "query": store.plugin,
              "refresh": ON_LOAD}
    return {
        "uid": dashboard_id(dashboard.name, store),
        "title": f"perfjoule: {dashboard.title} ({store.title})",
        "tags": ["perfjoule", tag],
        "schemaVersion": SCHEMA_VERSION,
        "editable": True,
        "graphTooltip": SHARED_CROSSHAIR,
        "time": {"from": "now-1h", "to": "now"},
        "refresh": "1m",
        "links": [{"type": "dashboards", "title": "perfjoule", "tags": [tag], "includeVars": True, "keepTime": True,
                   "asDropdown": False, "targetBlank": False, "icon": "dashboard", "tooltip": ""}],
        "templating": {"list": [source, *(render_variable(variable, store) for variable in dashboard.variables)]},
        "panels": list(render_panels(dashboard.panels, store)),
    }
