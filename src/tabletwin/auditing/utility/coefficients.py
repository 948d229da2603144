"""Whether a regression on the synthetic rows reaches the real rows' coefficients."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tabletwin.auditing.evidence import Evidence, TableView, design_effect
from tabletwin.auditing.results import Area, Bars, CheckResult, Figure, Finding, Sheet, Status
from tabletwin.auditing.thresholds import Threshold, joined
from tabletwin.stats.significance import Z95, normal_above

TITLE = "Regression coefficients"
ABOUT = "Fits one linear regression to both tables, and compares the coefficients' 95% intervals."
AREAS = (Area.UTILITY,)

_SHIFTED = Threshold(0.15)
# Heavy tails make the errors look smaller than they are.
_CAUTION = 100
_ROWS, _TERMS, _ROWS_A_TERM = 20_000, 12, 20
# A term is left out if the stronger ones explain more of it than this.
_COLLINEAR = 0.8


@dataclass(frozen=True)
class Regression:
    """Least squares with an intercept, and errors that allow for unequal variances (White)."""

    coefficients: np.ndarray
    errors: np.ndarray

    @classmethod
    def fit(cls, x: np.ndarray, y: np.ndarray, design_effect: float = 1.0) -> Self:
        x, y = x - x.mean(0), y - y.mean()
        weights = x @ np.linalg.pinv(x.T @ x)
        coefficients = y @ weights
        variances = (y - x @ coefficients) ** 2 @ weights**2
        return cls(coefficients, np.sqrt(variances * design_effect))

    def overlap(self, other: Self) -> np.ndarray:
        """The share of each interval that the other covers, averaged over the two (Karr)."""
        low = np.maximum(*(one.coefficients - Z95 * one.errors for one in (self, other)))
        high = np.minimum(*(one.coefficients + Z95 * one.errors for one in (self, other)))
        shared = np.maximum(high - low, 0)
        return np.nan_to_num(shared / (4 * Z95) * (1 / self.errors + 1 / other.errors))


def run(evidence: Evidence) -> CheckResult:
    results = [found for name in evidence.targets if (found := _assess(evidence, name))]
    if not results:
        return CheckResult(Status.NOT_APPLICABLE, ("No column can be regressed on the others.",))
    return joined(results)


def _assess(evidence: Evidence, name: str) -> CheckResult | None:
    encoding, place = evidence.encoding, evidence.encoding.names.index(name)
    real, synthetic = (
        _design(evidence, view, place) for view in (evidence.real, evidence.synthetic)
    )
    if min(len(real[0]), len(synthetic[0])) < _ROWS_A_TERM:
        return None
    gapless = np.ma.masked_invalid(real[0])
    centre, spread = gapless.mean(0).filled(0), gapless.std(0).filled(0)
    ours, theirs = (
        np.nan_to_num((one - centre) / np.where(spread > 0, spread, np.inf))
        for one, _ in (real, synthetic)
    )
    chosen = _strongest(ours, place, min(_TERMS, min(len(ours), len(theirs)) // _ROWS_A_TERM))
    if not chosen:
        return None
    usual, found = (
        Regression.fit(one[:, chosen], one[:, place], clumps)
        for one, clumps in ((ours, real[1]), (theirs, synthetic[1]))
    )
    overlap = usual.overlap(found)
    labels = [
        f"{one.name} = {one.categories[0]}" if one.categories else one.name
        for one in encoding.features
    ]
    # The terms were chosen on the real rows, from among all columns.
    tests = len(labels) * len(evidence.targets) * _CAUTION
    # On few rows a close fit may be luck, and then its own errors are far too small.
    floor = np.sqrt(1 / len(ours) + 1 / len(theirs))
    findings, chart = [], f"coefficients-{place}"
    for k, j in enumerate(chosen):
        a, b = usual.coefficients[k], found.coefficients[k]
        p = 2 * normal_above(abs(a - b), max(np.hypot(usual.errors[k], found.errors[k]), floor))
        if severity := _SHIFTED.judge(abs(a - b), p, tests):
            change = (
                "the opposite" if a * b < 0 else "a weaker" if abs(b) < abs(a) else "a stronger"
            )
            text = (
                f"In a regression of {labels[place]} on {len(theirs):,} rows, {labels[j]} has "
                f"{change} effect ({b:+.2f}, against {a:+.2f} in the real table); confirm such "
                "conclusions on real rows."
            )
            finding = Finding(
                "changed-effect",
                Area.UTILITY,
                severity,
                (name, encoding.names[j]),
                len(theirs),
                text,
                chart,
            )
            findings.append((abs(a - b), finding))
    names = tuple(labels[j] for j in chosen)
    rows = zip(
        names,
        usual.coefficients,
        Z95 * usual.errors,
        found.coefficients,
        Z95 * found.errors,
        overlap,
        strict=True,
    )
    series = {
        "real": tuple(usual.coefficients.round(4)),
        "synthetic": tuple(found.coefficients.round(4)),
    }
    yardstick = _fresh_overlap(
        real[1] / len(ours), synthetic[1] / len(theirs), evidence.rng("overlap")
    )
    return CheckResult(
        notes=(f"{name}: used {len(ours):,} real and {len(theirs):,} synthetic rows.",),
        findings=tuple(one for _, one in sorted(findings, key=lambda pair: -pair[0])[:1]),
        figures=(
            Figure(
                f"Interval overlap for {name}",
                overlap.mean(),
                yardstick,
                "mean over the coefficients",
                is_share=True,
            ),
        ),
        sheets=(
            Sheet(
                f"Standardised coefficients for {labels[place]}",
                ("term", "real", "±", "synthetic", "±", "overlap"),
                tuple(rows),
            ),
        ),
        charts=(
            Bars(
                chart,
                f"Coefficients for {labels[place]}",
                names,
                series,
                "standardised coefficient",
                False,
            ),
        ),
    )


def _design(evidence: Evidence, view: TableView, target: int) -> tuple[np.ndarray, float]:
    """Return rows with a target, a category being 1 if commonest, and their design effect."""
    table = view.protected
    rows = view.sample(min(_ROWS, 2_000_000 // len(table.features)), evidence.rng("coefficients"))
    rows = rows[~np.isnan(table.values[rows, target])]
    values = table.values[rows]
    return np.where(table.is_categorical, values == 0, values), design_effect(view.people[rows])


def _strongest(values: np.ndarray, target: int, most: int) -> list[int]:
    """Choose the columns most correlated with the target that do not repeat each other."""
    strengths = np.abs(values[:, target] @ values)
    strengths[target] = 0
    candidates = [
        int(j) for j in np.argsort(-strengths, kind="stable")[: 4 * most] if strengths[j] > 0
    ]
    left = values[:, candidates].T @ values[:, candidates]
    whole, chosen = left.diagonal().copy(), list[int]()
    for k, j in enumerate(candidates):
        if len(chosen) < most and left[k, k] > (1 - _COLLINEAR) * whole[k]:
            chosen.append(j)
            left = left - np.outer(left[k], left[k]) / left[k, k]
    return chosen


def _fresh_overlap(real_scale: float, fresh_scale: float, rng: np.random.Generator) -> float:
    """Simulate two real samples' intervals, whose variances are in the ratio of the two scales."""
    errors = [np.full(2000, np.sqrt(scale)) for scale in (real_scale, fresh_scale)]
    first, second = (Regression(rng.normal(0, one), one) for one in errors)
    return float(first.overlap(second).mean())
