"""What a check yields: plain data that holds no real row, rare category or lone extreme."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, ClassVar, Self

import numpy as np

from tabletwin.records import stored_as
from tabletwin.stats.significance import Z95

Numbers = Sequence[float] | np.ndarray


class Area(StrEnum):
    VALIDITY = "validity"
    FIDELITY = "fidelity"
    UTILITY = "utility"
    PRIVACY = "privacy"


class Severity(StrEnum):
    WARN = "warn"
    FAIL = "fail"


class Status(StrEnum):
    DONE = "done"
    NOT_APPLICABLE = "not applicable"
    SKIPPED = "skipped"
    BROKE = "broke"


@dataclass(frozen=True)
class Finding:
    code: str
    area: Area
    severity: Severity
    columns: tuple[str, ...]
    rows: int
    text: str
    # The id of the chart that shows it, among its check's charts.
    chart: str | None = None
    # The labels of the bars at fault in that chart, where they are not its `columns`.
    place: tuple[str, ...] = ()


@dataclass(frozen=True)
class FaultBound:
    """The largest fault of one kind that a check has not ruled out, with 95% confidence."""

    code: str
    area: Area
    columns: tuple[str, ...]
    # That fault in words, such as "a loss of up to 0.21 in AUC for died".
    fault: str
    estimate: float
    upper: float
    failing: float
    is_ruled_out: bool
    # Whether the estimate would be a warning, were it beyond chance.
    is_past_warning: bool
    # How many times the rows it would take to rule out a failing fault; under 1 if they do.
    growth: float
    needs_holdout: bool = False


@dataclass(frozen=True)
class Figure:
    """A metric, beside its baseline: what a fresh real sample of the same size would score."""

    # For programs: with `columns`, it is unique in an audit, and it outlives changes of `name`.
    id: str
    name: str
    value: float | None
    baseline: float | None = stored_as("yardstick")
    meaning: str = ""
    interval: tuple[float, float] | None = None
    # What it is about, where it is given once for each target.
    columns: tuple[str, ...] = ()
    is_share: bool = False


@dataclass(frozen=True)
class Percentage(Figure):
    is_share: bool = True


def unit_interval(value: float, error: float) -> tuple[float, float]:
    """The 95% interval of a figure that lies between 0 and 1."""
    return max(value - Z95 * error, 0.0), min(value + Z95 * error, 1.0)


@dataclass(frozen=True)
class DetailTable:
    """A small table of numbers, such as one row a column. None reads "not applicable"."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str | float | None]]


@dataclass(frozen=True)
class Bars:
    """Named series over shared axis labels: histograms, shares, importances."""

    id: str
    title: str
    labels: Sequence[str]
    series: Mapping[str, Numbers]
    value_title: str = "share of rows"
    is_share: bool = True
    # Ordered labels (a histogram's bins) run left to right; others are listed downwards.
    is_ordered: bool = False
    kind: str = "bars"


@dataclass(frozen=True)
class Lines:
    id: str
    title: str
    x: Numbers
    series: Mapping[str, Numbers]
    x_title: str
    y_title: str
    # The x to point out on a series, such as its elbow.
    marks: dict[str, float] = field(default_factory=dict)
    # Whether each real series is followed by its synthetic one, to be drawn in the same colour.
    is_paired: bool = False
    kind: str = "lines"


@dataclass(frozen=True)
class ForestPlot:
    """Named series of estimates, each indexed [label][estimate, low end, high end]."""

    id: str
    title: str
    labels: Sequence[str]
    series: Mapping[str, np.ndarray]
    conclusions: Sequence[str]
    value_title: str
    # Ratios are drawn on a log scale about 1, and coefficients about 0.
    is_ratio: bool
    kind: str = "forest"


@dataclass(frozen=True)
class Box:
    """A region of a heat map, by its first and last cell on each axis."""

    x: tuple[int, int]
    y: tuple[int, int]
    label: str


@dataclass(frozen=True)
class Heatmaps:
    """Panels side by side on shared axes, each indexed [y][x]: densities or matrices."""

    id: str
    title: str
    x_labels: Sequence[str]
    y_labels: Sequence[str]
    panels: Mapping[str, np.ndarray]
    x_title: str = ""
    y_title: str = ""
    # "density": shares of rows, with y running upwards. "signed": -1 to 1, y running downwards.
    # In either, a panel called "difference" is the synthetic one less the real one.
    scale: str = "density"
    boxes: Sequence[Box] = ()
    kind: str = "heatmaps"


@dataclass(frozen=True)
class PairScatter:
    """Each pair of columns, by their indices, with its association in either table."""

    id: str
    title: str
    columns: Sequence[str]
    first: np.ndarray
    second: np.ndarray
    real: np.ndarray
    synthetic: np.ndarray
    # The pair's total variation, and that of a fresh sample.
    distance: np.ndarray
    noise: np.ndarray
    # The pairs that a finding is about.
    changed: Sequence[int]
    kind: str = "pairs"


class Inconclusive(str):
    """A note on what a check could not tell. Its other results stand, but its area cannot pass."""


Chart = Bars | Lines | Heatmaps | ForestPlot | PairScatter
# Text is a note: what the check could not know, or how many rows it used.
Output = Iterator[str | Finding | FaultBound | Figure | DetailTable | Chart]


class NotRun(Exception):
    """A check raises one of its two kinds, with the reason as a sentence."""

    status: ClassVar[Status]


class NotApplicable(NotRun):
    """There is nothing to check, so the area can still pass."""

    status = Status.NOT_APPLICABLE


class Skipped(NotRun):
    """Something is left unchecked, so the area cannot pass."""

    status = Status.SKIPPED


@dataclass(frozen=True)
class CheckResult:
    status: Status = Status.DONE
    notes: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    figures: tuple[Figure, ...] = ()
    tables: tuple[DetailTable, ...] = stored_as("sheets", default=())
    charts: tuple[Chart, ...] = ()
    # The widest of each code.
    bounds: tuple[FaultBound, ...] = ()
    # Further values for programs, by name. The report does not show them.
    details: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def collect(cls, output: Iterable[Any]) -> Self:
        parts, kinds = list(output), (str, Finding, Figure, DetailTable, Chart)
        groups: list[Any] = [tuple(p for p in parts if isinstance(p, kind)) for kind in kinds]
        is_open = any(isinstance(part, Inconclusive) for part in parts)
        bounds = sorted((p for p in parts if isinstance(p, FaultBound)), key=lambda one: one.growth)
        groups.append(tuple({one.code: one for one in bounds}.values()))
        return cls(Status.SKIPPED if is_open else Status.DONE, *groups)
