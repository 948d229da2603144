"""What a check returns: plain frozen data that holds no real row, rare label or lone extreme."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any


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


@dataclass(frozen=True)
class Figure:
    """A number, beside what a fresh real sample of the same size would score."""

    name: str
    value: float | None
    yardstick: float | None
    meaning: str = ""
    interval: tuple[float, float] | None = None
    is_share: bool = False


@dataclass(frozen=True)
class Sheet:
    """A small table of figures, such as one row a column. None reads "not applicable"."""

    title: str
    header: tuple[str, ...]
    rows: tuple[tuple[str | float | None, ...], ...]


@dataclass(frozen=True)
class Bars:
    """Named series over shared labels: histograms, shares, importances."""

    id: str
    title: str
    labels: tuple[str, ...]
    series: dict[str, tuple[float, ...]]
    value_title: str = "share of rows"
    is_share: bool = True
    # Ordered labels (a histogram's bins) run left to right; others are listed downwards.
    is_ordered: bool = False
    kind: str = "bars"


@dataclass(frozen=True)
class Lines:
    id: str
    title: str
    x: tuple[float, ...]
    series: dict[str, tuple[float, ...]]
    x_title: str
    y_title: str
    # The x to point out on a series, such as its elbow.
    marks: dict[str, float] = field(default_factory=dict)
    kind: str = "lines"


@dataclass(frozen=True)
class Box:
    """A region of a heat map, by its first and last cell on each axis."""

    x: tuple[int, int]
    y: tuple[int, int]
    label: str


@dataclass(frozen=True)
class Heatmaps:
    """Panels view by view on shared axes, each indexed [y][x]: densities or matrices."""

    id: str
    title: str
    x_labels: tuple[str, ...]
    y_labels: tuple[str, ...]
    panels: dict[str, tuple[tuple[float | None, ...], ...]]
    x_title: str = ""
    y_title: str = ""
    # "density": shares of rows, with y running upwards. "signed": -1 to 1, y running downwards.
    scale: str = "density"
    boxes: tuple[Box, ...] = ()
    kind: str = "heatmaps"


Chart = Bars | Lines | Heatmaps


@dataclass(frozen=True)
class CheckResult:
    status: Status = Status.DONE
    # Why the check did not run, or what it could not know, or how many rows it used.
    notes: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    figures: tuple[Figure, ...] = ()
    sheets: tuple[Sheet, ...] = ()
    charts: tuple[Chart, ...] = ()
    # Further values for programs, by name. The report does not show them.
    details: dict[str, Any] = field(default_factory=dict)
