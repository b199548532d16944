"""The terms in which a dashboard is described. None of them belongs to one store."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Protocol

Json = dict[str, Any]

JOULES_PER_KWH = 3_600_000

# The types whose data source is not called "value" in collectd's types.db.
DATA_SOURCES = {"duration": "seconds"}


class Tag(Enum):
    """The parts of a collectd identifier by which series are told apart."""

    HOST = auto()
    INSTANCE = auto()
    METRIC = auto()  # the type instance


class Only(Enum):
    """How the dashboard's variables narrow the plugin instance."""

    NAMESPACE = auto()
    IN_NAMESPACE = auto()
    CONTAINER = auto()
    IN_GROUP = auto()  # only where workloads have labels


@dataclass(frozen=True)
class Chosen:
    """The domains that the `domain` variable stands for, each with each of these suffixes."""

    suffixes: tuple[str, ...] = ("",)


@dataclass(frozen=True)
class Series:
    """Series of the plugin perfjoule_<scope>, on the chosen hosts."""

    scope: str
    type: str
    metrics: tuple[str, ...] | Chosen = ()  # () is all
    only: Only | None = None


@dataclass(frozen=True)
class Sum:
    """Over time: a line for each value of the tags, or else one line with this label."""

    series: Series
    by: tuple[Tag, ...] | str


@dataclass(frozen=True)
class Ratio:
    """Over time, for each host: the first of the series' two metrics over the second."""

    series: Series
    factor: int
    by: tuple[Tag, ...] = (Tag.HOST,)


@dataclass(frozen=True)
class KilowattHours:
    """Over the whole range, from cumulative joules that may restart at 0, pause or end."""

    series: Series
    by: tuple[Tag, ...] | str
    times: tuple[str, ...] = ()  # names of variables
    top: int | None = None


Query = Sum | Ratio | KilowattHours


class Look(Enum):
    LINES = auto()
    STACK = auto()
    BARS = auto()
    NUMBERS = auto()


@dataclass(frozen=True)
class Link:
    """A click on a line opens that dashboard, with one of the line's labels in that variable."""

    dashboard: str
    variable: str
    label: str


@dataclass(frozen=True)
class Panel:
    title: str
    description: str
    unit: str  # Grafana's name for it
    queries: tuple[Query, ...]
    look: Look = Look.LINES
    width: int = 12  # of 24
    height: int = 8
    unstacked: str | None = None  # the label of a line to draw over a stack
    link: Link | None = None  # only where workloads have labels


@dataclass(frozen=True)
class Lookup:
    """A variable whose values are those of a tag in the store."""

    name: str
    series: Series
    tag: Tag
    all: bool = False
    multi: bool = False


@dataclass(frozen=True)
class Domains:
    """The `domain` variable: each choice has a label and the domains that it adds up."""

    choices: tuple[tuple[str, tuple[str, ...]], ...]


@dataclass(frozen=True)
class Text:
    name: str
    label: str
    default: str


Variable = Lookup | Domains | Text


@dataclass(frozen=True)
class Dashboard:
    name: str
    title: str
    variables: tuple[Variable, ...]
    panels: tuple[Panel, ...]
    needs_labels: bool = False


class Store(Protocol):
    name: str  # of its folder, and in its dashboards' ids
    plugin: str  # Grafana's id for the data source
    title: str
    has_labels: bool  # a workload's series say which groups it is in
    anything: str  # the pattern that matches every name

    def one_of(self, names: tuple[str, ...]) -> str:
        """The pattern that matches these names."""

    def target(self, query: Query) -> Json:
        """The data source's own fields of a panel's query."""

    def table_column(self, query: Query) -> str | None:
        """The column with the values, if the answer is one table and not a series for each label."""

    def lookup(self, variable: Lookup) -> str:
        """The query that lists a variable's values."""
