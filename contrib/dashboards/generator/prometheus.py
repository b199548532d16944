"""PromQL, for write_prometheus' collectd_<plugin>_<type>{instance, <plugin>, type}."""

from abc import ABC, abstractmethod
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


class PromQL(patterns.ByRegex, ABC):
    """The part of a Store that is the same whatever the metrics are called."""

    plugin = "prometheus"

    @abstractmethod
    def over_time(self, series: Series, by: tuple[Tag, ...] | str) -> str:
        """The sum of the series' levels."""

    @abstractmethod
    def joules(self, query: KilowattHours) -> str:
        """The sum of the series' increases over the whole range."""

    @abstractmethod
    def labels(self, query: Query) -> list[str]:
        """Those that tell the answer's lines apart."""

    def expression(self, query: Query) -> str:
        if isinstance(query, Sum):
            return self.over_time(query.series, query.by)
        if isinstance(query, Ratio):
            assert isinstance(query.series.metrics, tuple)
            above, below = (self.over_time(replace(query.series, metrics=(metric,)), query.by)
                            for metric in query.series.metrics)
            return f"{query.factor} * {above} / ({below} > 0)"

        joules = f"topk({query.top}, {self.joules(query)})" if query.top else self.joules(query)
        return f"{joules} / {JOULES_PER_KWH}" + "".join(f" * ${{{name}:raw}}" for name in query.times)

    def target(self, query: Query) -> Json:
        legend = query.by if isinstance(query.by, str) else " ".join("{{" + name + "}}" for name in self.labels(query))
        instant = isinstance(query, KilowattHours)
        return {"expr": self.expression(query), "legendFormat": legend, "instant": instant, "range": not instant,
                "editorMode": "code"}

    def table_column(self, query: Query) -> str | None:
        return None


class Prometheus(PromQL):
    name = "prometheus"
    title = "Prometheus"
    has_labels = False

    def over_time(self, series: Series, by: tuple[Tag, ...] | str) -> str:
        # A bare selector would skip samples between steps, and repeat a dead series' last for minutes.
        return summed(f"avg_over_time({selector(series)}[$__rate_interval])", series, by)

    def joules(self, query: KilowattHours) -> str:
        return summed(f"increase({selector(query.series)}[$__range])", query.series, query.by)

    def labels(self, query: Query) -> list[str]:
        return [] if isinstance(query.by, str) else [label(query.series, tag) for tag in query.by]

    def lookup(self, variable: Lookup) -> str:
        series = selector(variable.series, hosts=variable.tag is not Tag.HOST)
        return f"label_values({series}, {label(variable.series, variable.tag)})"
