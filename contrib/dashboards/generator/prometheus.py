"""PromQL, for write_prometheus' collectd_<plugin>_<type>{instance, <plugin>, type}."""

from dataclasses import replace

from . import patterns
from .model import DATA_SOURCES, JOULES_PER_KWH, Json, KilowattHours, Lookup, Query, Ratio, Series, Sum, Tag


def label(series: Series, tag: Tag) -> str:
    return {Tag.HOST: "instance", Tag.INSTANCE: f"perfjoule_{series.scope}", Tag.METRIC: "type"}[tag]


def selector(series: Series, hosts: bool = True) -> str:
    # Backquotes, because Grafana escapes the dots of a host's name with backslashes.
    matchers = [f"type=~`{patterns.metrics(series)}`"]
    if hosts:
        matchers.append(f"instance=~`{patterns.HOSTS}`")
    if series.only:
        matchers.append(f"{label(series, Tag.INSTANCE)}=~`{patterns.INSTANCES[series.only]}`")
    source = f"_{DATA_SOURCES[series.type]}" if series.type in DATA_SOURCES else ""
    return f"collectd_perfjoule_{series.scope}_{series.type}{source}{{{', '.join(matchers)}}}"


def summed(expression: str, series: Series, by: tuple[Tag, ...] | str) -> str:
    if isinstance(by, str):
        return f"sum({expression})"
    return f"sum by ({', '.join(label(series, tag) for tag in by)}) ({expression})"


def over_time(series: Series, by: tuple[Tag, ...] | str) -> str:
    # A bare selector would skip samples between steps, and repeat a dead series' last for minutes.
    return summed(f"avg_over_time({selector(series)}[$__rate_interval])", series, by)


def ratio(query: Ratio) -> str:
    assert isinstance(query.series.metrics, tuple)
    above, below = (over_time(replace(query.series, metrics=(metric,)), query.by) for metric in query.series.metrics)
    return f"{query.factor} * {above} / ({below} > 0)"


def in_kilowatt_hours(joules: str, query: KilowattHours) -> str:
    if query.top:
        joules = f"topk({query.top}, {joules})"
    return f"{joules} / {JOULES_PER_KWH}" + "".join(f" * ${{{name}:raw}}" for name in query.times)


def kilowatt_hours(query: KilowattHours) -> str:
    return in_kilowatt_hours(summed(f"increase({selector(query.series)}[$__range])", query.series, query.by), query)


def target_fields(query: Query, text: str, labels: list[str]) -> Json:
    legend = query.by if isinstance(query.by, str) else " ".join("{{" + name + "}}" for name in labels)
    instant = isinstance(query, KilowattHours)
    return {"expr": text, "legendFormat": legend, "instant": instant, "range": not instant, "editorMode": "code"}


class Prometheus(patterns.ByRegex):
    name = plugin = "prometheus"
    title = "Prometheus"
    has_labels = False

    def target(self, query: Query) -> Json:
        if isinstance(query, Sum):
            text = over_time(query.series, query.by)
        elif isinstance(query, Ratio):
            text = ratio(query)
        else:
            text = kilowatt_hours(query)
        tags = () if isinstance(query.by, str) else query.by
        return target_fields(query, text, [label(query.series, tag) for tag in tags])

    def table_column(self, query: Query) -> str | None:
        return None

    def lookup(self, variable: Lookup) -> str:
        series = selector(variable.series, hosts=variable.tag is not Tag.HOST)
        return f"label_values({series}, {label(variable.series, variable.tag)})"
