"""Graphite targets, for collectd.<host>.<plugin>.<instance>.<type>.<type instance>."""

from .model import JOULES_PER_KWH, Chosen, Json, KilowattHours, Lookup, Only, Query, Ratio, Series, Sum, Tag

NODES = {Tag.HOST: 1, Tag.INSTANCE: 3, Tag.METRIC: 5}

INSTANCES = {
    None: "*",
    Only.NAMESPACE: "${namespace:raw}",
    # The last alternative is for All, which includes names that have no underscore.
    Only.IN_NAMESPACE: "{k8s_${namespace:raw}_*,${namespace:raw}_*,${namespace:raw}}",
    Only.CONTAINER: "${container:raw}",
}


def one_of(names: tuple[str, ...]) -> str:
    return names[0] if len(names) == 1 else "{" + ",".join(names) + "}"


def nodes(series: Series) -> list[str]:
    if isinstance(series.metrics, Chosen):
        metric = "${domain:raw}" + one_of(series.metrics.suffixes)
    else:
        metric = one_of(series.metrics or ("*",))
    return ["collectd", "${host:glob}", f"perfjoule_{series.scope}", INSTANCES[series.only], series.type, metric]


def path(series: Series) -> str:
    return ".".join(nodes(series))


def summed(expression: str, by: tuple[Tag, ...] | str) -> str:
    if isinstance(by, str):
        return f"sumSeries({expression})"
    return f"groupByNodes({expression}, 'sum', {', '.join(str(NODES[tag]) for tag in by)})"


def labelled(expression: str, by: tuple[Tag, ...] | str) -> str:
    if isinstance(by, str):
        return f"alias({expression}, '{by}')"
    return f"aliasSub({expression}, '[.]', ' ')" if len(by) > 1 else expression


def ratio(query: Ratio) -> str:
    assert isinstance(query.series.metrics, tuple)
    above, below = (f"%.{query.series.type}.{metric}" for metric in query.series.metrics)
    quotients = f"applyByNode({path(query.series)}, {NODES[Tag.INSTANCE]}, 'divideSeries({above}, {below})')"
    return f"aliasByNode(scale({quotients}, {query.factor}), {NODES[Tag.HOST]})"


def kilowatt_hours(query: KilowattHours) -> str:
    # keepLastValue bridges an outage. With a minValue of 0, a total that fell has grown from 0.
    # graphite-web 1.1.8 fails if minValue meets a null, but it skips a value below minValue.
    steps = f"nonNegativeDerivative(transformNull(keepLastValue({path(query.series)}), -1), minValue=0)"
    total = f"integral({summed(steps, query.by)})"
    if query.top:
        total = f"highestMax({total}, {query.top})"
    for factor in (f"{1 / JOULES_PER_KWH:.9e}", *(f"${{{name}:raw}}" for name in query.times)):
        total = f"scale({total}, {factor})"

    # The panel shows the last point, which must not be averaged with earlier ones to fit its width.
    total = f"consolidateBy({total}, 'max')"
    if not isinstance(query.by, str):
        total = f"aliasByNode({total}, {', '.join(map(str, range(len(query.by))))})"
    return labelled(total, query.by)


class Graphite:
    name = plugin = "graphite"
    title = "Graphite"
    has_labels = False
    anything = "*"

    def one_of(self, names: tuple[str, ...]) -> str:
        return one_of(names)

    def target(self, query: Query) -> Json:
        if isinstance(query, Sum):
            text = labelled(summed(path(query.series), query.by), query.by)
        elif isinstance(query, Ratio):
            text = ratio(query)
        else:
            text = kilowatt_hours(query)
        return {"target": text, "textEditor": True}

    def table_column(self, query: Query) -> str | None:
        return None

    def lookup(self, variable: Lookup) -> str:
        if variable.tag is Tag.HOST:
            return "collectd.*"
        return ".".join(nodes(variable.series)[:NODES[variable.tag] + 1])
