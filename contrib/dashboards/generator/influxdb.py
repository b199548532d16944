"""InfluxQL, for a measurement for each plugin with the tags host, instance, type and type_instance."""

from dataclasses import replace

from . import patterns
from .model import DATA_SOURCES, JOULES_PER_KWH, Json, KilowattHours, Lookup, Query, Ratio, Series, Sum, Tag

TAGS = {Tag.HOST: "host", Tag.INSTANCE: "instance", Tag.METRIC: "type_instance"}
STEP = "time($__interval)"


def conditions(series: Series, hosts: bool = True) -> str:
    found = [f"\"type\" = '{series.type}'", f'"type_instance" =~ /^{patterns.metrics(series)}$/']
    if hosts:
        found.append(f'"host" =~ /^{patterns.HOSTS}$/')
    if series.only:
        found.append(f'"instance" =~ /^{patterns.INSTANCES[series.only]}$/')
    return " AND ".join(found)


def source(series: Series) -> str:
    return f'FROM "perfjoule_{series.scope}" WHERE {conditions(series)} AND $timeFilter'


def tags(by: tuple[Tag, ...] | str) -> list[str]:
    return [] if isinstance(by, str) else [f'"{TAGS[tag]}"' for tag in by]


def over_time(selection: str, sources: str, by: tuple[Tag, ...] | str) -> str:
    return f"SELECT {selection} FROM {sources} WHERE $timeFilter GROUP BY {', '.join([STEP, *tags(by)])} fill(null)"


def summed(query: Sum) -> str:
    # First one point for each series and step, so that the sum does not grow with the step.
    field = DATA_SOURCES.get(query.series.type, "value")
    means = f'(SELECT mean("{field}") {source(query.series)} GROUP BY {STEP}, * fill(none))'
    return over_time('sum("mean")', means, query.by)


def ratio(query: Ratio) -> str:
    assert isinstance(query.series.metrics, tuple)
    above, below = (source(replace(query.series, metrics=(metric,))) for metric in query.series.metrics)
    # To InfluxDB a division by 0 gives 0, so the zeros are left out of the divisor.
    sources = (f'(SELECT sum("value") AS "above" {above} GROUP BY {STEP}, * fill(none)), '
               f'(SELECT sum("value") AS "below" {below} AND "value" > 0 GROUP BY {STEP}, * fill(none))')
    return over_time(f'{query.factor} * sum("above") / sum("below")', sources, query.by)


def kilowatt_hours(query: KilowattHours) -> str:
    steps = f'SELECT non_negative_difference("value") AS "joules" {source(query.series)} GROUP BY *'
    factors = "".join(f" * ${{{name}:raw}}" for name in query.times)
    names = ", ".join(tags(query.by))
    grouped = f" GROUP BY {names}" if names else ""
    total = f'SELECT sum("joules") / {JOULES_PER_KWH}{factors} AS "total" FROM ({steps}){grouped}'
    return f'SELECT top("total", {names}, {query.top}) FROM ({total}) WHERE $timeFilter' if query.top else total


class InfluxDB(patterns.ByRegex):
    name = plugin = "influxdb"
    title = "InfluxDB"
    has_labels = False

    def target(self, query: Query) -> Json:
        if isinstance(query, Sum):
            text = summed(query)
        elif isinstance(query, Ratio):
            text = ratio(query)
        else:
            text = kilowatt_hours(query)
        if self.table_column(query):
            return {"query": text, "rawQuery": True, "resultFormat": "table"}
        alias = query.by if isinstance(query.by, str) else " ".join(f"$tag_{TAGS[tag]}" for tag in query.by)
        return {"query": text, "rawQuery": True, "resultFormat": "time_series", "alias": alias}

    def table_column(self, query: Query) -> str | None:
        return "top" if isinstance(query, KilowattHours) and query.top else None

    def lookup(self, variable: Lookup) -> str:
        where = conditions(variable.series, hosts=variable.tag is not Tag.HOST)
        return f'SHOW TAG VALUES FROM "perfjoule_{variable.series.scope}" WITH KEY = "{TAGS[variable.tag]}" ' \
               f"WHERE {where}"
