"""PromQL, for the metrics of Listen and `perfjoule serve`. Each of collectd's series has its twin there."""

from dataclasses import dataclass

from . import patterns
from .model import Chosen, KilowattHours, Lookup, Only, Query, Series, Tag
from .prometheus import PromQL

GROUP = "${group:raw}"

# For each of collectd's scopes: its word in a metric's name, and the label that names one subject.
SCOPES = {
    "cgroup": ("workload", "workload"),
    "namespace": ("namespace", "name"),
    f"by_{GROUP}": ("group", "value"),
    "socket": ("socket", "socket"),
    "balance": ("balance", "place"),
    "accelerator": ("accelerator", "accelerator"),
    "host": ("host", ""),
    "self": ("self", ""),
}

NARROWED = {
    Only.NAMESPACE: "namespace=~`${namespace:regex}`",
    Only.IN_NAMESPACE: "namespace=~`${namespace:regex}`",
    Only.CONTAINER: "workload=~`${container:regex}`",
    Only.IN_GROUP: GROUP + "=~`${value:regex}`",
}

# The series whose twin is a metric of its own, by their type instance.
MEASURES = {
    "cpus": "cpu_seconds_total",
    "all": "instructions_per_cycle",
    "used": "memory_bytes",
    "counted": "counted_ratio",
    "busy": "busy_ratio",
    "throttled": "throttled_ratio",
    "waiting": "waiting_seconds_total",
    "waiting_caused": "waiting_caused_seconds_total",
    "effective": "frequency_hertz",
    "cache_misses_per_kilo_instruction": "cache_misses_per_kilo_instruction",
    "branch_misses": "branch_miss_ratio",
    "sweep": "sweep_duration_seconds",
    "open": "open_files",
    "cgroups": "cgroups",
    "cgroups_skipped": "cgroups_skipped",
    "samples_dropped": "samples_dropped_total",
}

# The series that share a metric, by the start of their type instance. A label has the rest.
FAMILIES = {
    "topdown_": ("topdown_ratio", "part"),
    "model_error_": ("model_error_ratio", "domain"),
    "model_weight_": ("model_weight_ratio", "domain"),
}


@dataclass(frozen=True)
class Twin:
    """A metric, the matchers that narrow it, and the labels that tell its series apart in a legend."""

    measure: str
    matchers: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()


def matching(label: str, names: tuple[str, ...]) -> str:
    return f"{label}=~`{patterns.one_of(names)}`"


def energy_twin(series: Series) -> Twin:
    domains: tuple[str, ...]
    if isinstance(series.metrics, Chosen):
        domains, parts = ("${domain:raw}",), tuple(suffix[1:] for suffix in series.metrics.suffixes if suffix)
    else:
        domains = tuple(metric.removesuffix("_idle") for metric in series.metrics)
        parts = ("idle",) if domains != series.metrics else ()

    matchers: tuple[str, ...] = (matching("domain", domains),) if domains else ()
    if series.scope != "balance":
        return Twin("idle_energy_joules_total" if parts else "energy_joules_total", matchers, ("domain",))
    if parts:
        matchers += (matching("part", parts),)
    return Twin("energy_joules_total", matchers, ("domain", "part"))


def twins(series: Series) -> list[Twin]:
    if series.type in ("power", "energy"):
        return [energy_twin(series)]

    assert isinstance(series.metrics, tuple)
    if series.type in ("operations_per_second", "bytes"):
        events = tuple(metric.removesuffix("_per_second") for metric in series.metrics)
        measure = "event_bytes_total" if series.type == "bytes" else "events_total"
        return [Twin(measure, (matching("event", events),), ("event",))]

    for start, (measure, label) in FAMILIES.items():
        if series.metrics[0].startswith(start):
            return [Twin(measure, labels=(label,))]
    return [Twin(MEASURES[metric]) for metric in series.metrics]


def selector(series: Series, twin: Twin, hosts: bool = True) -> str:
    scope = SCOPES[series.scope][0]
    matchers = list(twin.matchers)
    if scope == "group":
        matchers.append(f"group=`{GROUP}`")
    if hosts:
        matchers.append(f"instance=~`{patterns.HOSTS}`")
    if series.only:
        matchers.append(NARROWED[series.only])
    return f"perfjoule_{scope}_{twin.measure}{{{', '.join(matchers)}}}"


def labels_of(series: Series, by: tuple[Tag, ...] | str) -> list[str]:
    if isinstance(by, str):
        return []

    names = {Tag.HOST: ("instance",), Tag.INSTANCE: (SCOPES[series.scope][1],),
             Tag.METRIC: twins(series)[0].labels or ("metric",)}
    return [name for tag in by for name in names[tag]]


def summed(expression: str, labels: list[str]) -> str:
    return f"sum by ({', '.join(labels)}) ({expression})" if labels else f"sum({expression})"


def level(series: Series, twin: Twin) -> str:
    """What collectd's series would show."""
    is_rate = twin.measure.endswith("_total") and series.type != "count"
    text = f"{'rate' if is_rate else 'avg_over_time'}({selector(series, twin)}[$__rate_interval])"
    return f"100 * {text}" if series.type == "percent" else text


class Labelled(PromQL):
    name = "labelled"
    title = "Prometheus, labelled"
    has_labels = True

    def over_time(self, series: Series, by: tuple[Tag, ...] | str) -> str:
        levels = [level(series, twin) for twin in twins(series)]
        if len(levels) > 1:
            assert isinstance(series.metrics, tuple)
            levels = [f'label_replace({text}, "metric", "{metric}", "", "")'
                      for text, metric in zip(levels, series.metrics)]
        return summed(" or ".join(levels), labels_of(series, by))

    def joules(self, query: KilowattHours) -> str:
        return summed(f"increase({selector(query.series, energy_twin(query.series))}[$__range])", self.labels(query))

    def labels(self, query: Query) -> list[str]:
        return labels_of(query.series, query.by)

    def lookup(self, variable: Lookup) -> str:
        series = variable.series
        (label,) = labels_of(series, (variable.tag,))
        if series.scope == "namespace":
            label = "namespace"  # as its workloads have it
        return f"label_values({selector(series, twins(series)[0], hosts=variable.tag is not Tag.HOST)}, {label})"
