"""How much of the real rows' clear associations the synthetic rows keep.

An association is a mean over parents, and is zero in expectation once the rows are dealt out at
random. Its standard error is clustered by subject.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from tabletwin.auditing.results import Bars, FaultBound, Finding, Percentage, Severity
from tabletwin.auditing.thresholds import LOST_EFFECT, Threshold
from tabletwin.auditing.wording import percent
from tabletwin.privacy.holders import shared_categories
from tabletwin.stats.associations import centre, standardised
from tabletwin.stats.significance import Z95, normal_above, upper_limit
from tabletwin.tables.schema.columns import Column
from tabletwin.tables.table import Table
from tabletwin.wording import listed

_CATEGORIES, _MOST_SCORES, _MOST_BARS = 3, 48, 12
# A real association counts if it is this large, and this many standard errors from zero.
_SMALLEST, _CLEAR_Z, _FEWEST_PEOPLE = 0.05, 4.0, 20


@dataclass(frozen=True)
class Score:
    """A number by its rank, or whether a row has one of a column's commonest categories."""

    column: str
    category: str | None = None

    @classmethod
    def of_columns(cls, real: Table, columns: list[Column]) -> list["Score"]:
        scores = [cls(one.name) for one in columns if one.kind.is_ordered]
        for one in (one for one in columns if one.kind.is_categorical):
            shared = shared_categories(real.frame[one.name], real.people())
            # Of two categories, the second says what the first does.
            scores += [cls(one.name, own) for own in shared[: min(len(shared) - 1, _CATEGORIES)]]
        return scores[:_MOST_SCORES]

    def label(self, name: str) -> str:
        return name if self.category is None else f"{name} = {self.category}"


def standard_scores(
    frame: pl.DataFrame, scores: list[Score], within: str | None = None
) -> np.ndarray:
    """Each table is ranked by itself, so that a shifted column changes no association."""
    columns = []
    for index, score in enumerate(scores):
        cells = pl.col(score.column)
        value = cells.rank() / (cells.count() + 1)
        if score.category is not None:
            value = (cells == score.category).cast(pl.Float64)
        columns.append((value.over(within) if within else value).alias(str(index)))
    if not scores:
        return np.empty((len(frame), 0))
    return standardised(centre(frame.select(columns).to_numpy())[0])


@dataclass(frozen=True)
class Associations:
    """What each parent adds to each association: `terms[parent, association]`."""

    terms: np.ndarray
    people: np.ndarray

    def mean_and_error(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of the weighted sums that the columns of `weights` describe."""
        sums = self.terms @ weights
        if len(sums) < 2:
            return np.zeros(weights.shape[1]), np.full(weights.shape[1], np.inf)
        by_person = np.zeros((self.people.max() + 1, weights.shape[1]))
        np.add.at(by_person, self.people, sums - sums.mean(0))
        return sums.mean(0), np.sqrt((by_person**2).sum(0)) / len(sums)


@dataclass(frozen=True)
class Loss:
    """The share of the real associations that is lost: 0 is none, and 1 is all."""

    share: float
    error: float
    columns: tuple[str, ...]


@dataclass(frozen=True)
class Comparison:
    pooled: Loss
    by_column: list[Loss]
    labels: list[str]
    real: np.ndarray
    synthetic: np.ndarray

    @classmethod
    def of(
        cls, real: Associations, synthetic: Associations, columns: list[str], labels: list[str]
    ) -> "Comparison | None":
        """Return None where the real rows show nothing clearly. `columns` groups the terms."""
        if len(np.unique(real.people)) < _FEWEST_PEOPLE or not columns:
            return None
        ours, errors = real.mean_and_error(each := np.eye(len(columns)))
        is_clear = np.abs(ours) >= np.maximum(_SMALLEST, _CLEAR_Z * errors)
        if not is_clear.any():
            return None
        theirs = synthetic.mean_and_error(each)[0]
        order = [j for j in np.argsort(-np.abs(ours), kind="stable") if is_clear[j]]
        names = list(dict.fromkeys(columns[j] for j in order))
        groups = [is_clear, *(is_clear & (np.array(columns) == name) for name in names)]
        weights = np.column_stack([group * ours / (group @ ours**2) for group in groups])
        (_, real_error), (kept, error) = (one.mean_and_error(weights) for one in (real, synthetic))
        # Without any parent of enough rows, all is lost for certain.
        error = np.hypot(real_error, np.where(np.isfinite(error), error, 0))
        losses = [
            Loss(float(1 - kept[j]), float(error[j]), tuple(own))
            for j, own in enumerate([names, *([name] for name in names)])
        ]
        shown = order[:_MOST_BARS]
        return cls(losses[0], losses[1:], [labels[j] for j in shown], ours[shown], theirs[shown])

    @property
    def strongest(self) -> float:
        return float(np.abs(self.real).max())

    def report(
        self, threshold: Threshold, key: str, what: str, verdict: str, rows: int
    ) -> Iterator[Finding | FaultBound | Percentage | Bars]:
        """`what` names the associations, and `verdict` says what their loss means."""
        loss, title = self.pooled, what[0].upper() + what[1:]
        kept, reach = 1 - loss.share, Z95 * loss.error
        meaning, interval = "share of its real strength", (kept - reach, kept + reach)
        yield Percentage("strength-kept", title, kept, 1.0, meaning, interval, (key,))
        series = {"real": self.real.round(2), "synthetic": self.synthetic.round(2)}
        yield Bars(key, title, self.labels, series, "strength", is_share=False)
        upper = min(upper_limit(loss.share, loss.error), 1)
        fault = f"a loss of up to {percent(max(upper, 0))} in {what}"
        # Associations that are barely there would else block a pass that their absence allows.
        failing = max(threshold.fail, LOST_EFFECT.fail / self.strongest)
        yield threshold.bound(loss.columns, loss.share, upper, fault, failing)
        if severity := threshold.severity(loss.share, normal_above(loss.share, loss.error)):
            text = f"Only {percent(round(max(kept, 0), 2))} is left of {what}, {verdict}"
            yield threshold.finding(severity, loss.columns, rows * min(loss.share, 1), text, key)
            return
        tests = len(self.by_column)
        if lost := [
            one.columns[0]
            for one in self.by_column
            if threshold.severity(one.share, normal_above(one.share, one.error), tests)
            is Severity.FAIL
        ]:
            text = f"In {listed(lost)}, little is left of {what}, {verdict}"
            yield threshold.finding(Severity.WARN, lost, rows, text, key)
