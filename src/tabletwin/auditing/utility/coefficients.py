"""Whether a regression on the synthetic rows reaches the real rows' coefficients."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tabletwin.auditing.evidence import Evidence, TableView, design_effect
from tabletwin.auditing.results import Area, Bars, DetailTable, NotApplicable, Output, Percentage
from tabletwin.auditing.thresholds import CHANGED_EFFECT, COEFFICIENT_ALPHA
from tabletwin.stats.significance import Z95, normal_above

TITLE = "Regression coefficients"
ABOUT = "Fits one linear regression to both tables, and compares the coefficients' 95% intervals."
AREAS = (Area.UTILITY,)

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


def run(evidence: Evidence) -> Output:
    parts = [part for name in evidence.targets for part in _assess(evidence, name)]
    if not parts:
        raise NotApplicable("No column can be regressed on the others.")
    yield from parts


def _assess(evidence: Evidence, name: str) -> Output:
    target = evidence.names.index(name)
    ours, our_effect = _design(evidence, evidence.real, target)
    theirs, their_effect = _design(evidence, evidence.synthetic, target)
    if not (most := min(_TERMS, min(len(ours), len(theirs)) // _ROWS_A_TERM)):
        return
    present = np.ma.masked_invalid(ours)
    centre, spread = present.mean(0).filled(0), present.std(0).filled(0)
    spread[(spread == 0) | np.isin(evidence.names, evidence.reference.follow_up(name))] = np.inf
    ours, theirs = (np.nan_to_num((one - centre) / spread) for one in (ours, theirs))
    if not (chosen := _strongest(ours, target, most)):
        return
    usual = Regression.fit(ours[:, chosen], ours[:, target], our_effect)
    found = Regression.fit(theirs[:, chosen], theirs[:, target], their_effect)
    yield f"{name}: used {len(ours):,} real and {len(theirs):,} synthetic rows."

    overlap, rng = usual.overlap(found), evidence.rng("overlap")
    fresh = _fresh_overlap(our_effect / len(ours), their_effect / len(theirs), rng)
    title, meaning = f"Interval overlap for {name}", "mean over the coefficients"
    yield Percentage("interval-overlap", title, overlap.mean(), fresh, meaning, columns=(name,))
    features = (evidence.encoding.features[j] for j in (target, *chosen))
    outcome, *terms = (
        f"{f.name} = {f.categories[0]}" if f.categories else f.name for f in features
    )
    real, synthetic = usual.coefficients, found.coefficients
    rows = zip(terms, real, Z95 * usual.errors, synthetic, Z95 * found.errors, overlap, strict=True)
    header = "term", "real", "±", "synthetic", "±", "overlap"
    yield DetailTable(f"Standardised coefficients for {outcome}", header, list(rows))
    chart, title = f"coefficients-{target}", f"Coefficients for {outcome}"
    series = {"real": real.round(4), "synthetic": synthetic.round(4)}
    yield Bars(chart, title, terms, series, "standardised coefficient", is_share=False)

    # The terms were chosen on the real rows, from among all columns.
    tests = len(evidence.names) * len(evidence.targets)
    # On few rows a close fit may be luck, and then its own errors are far too small.
    floor = np.sqrt(1 / len(ours) + 1 / len(theirs))
    errors = np.maximum(np.hypot(usual.errors, found.errors), floor)
    for k in np.argsort(-np.abs(real - synthetic), kind="stable"):
        a, b = real[k], synthetic[k]
        p = 2 * normal_above(abs(a - b), errors[k])
        if severity := CHANGED_EFFECT.severity(abs(a - b), p, tests, COEFFICIENT_ALPHA):
            how = "the opposite" if a * b < 0 else "a weaker" if abs(b) < abs(a) else "a stronger"
            text = (
                f"In a regression of {outcome} on {len(theirs):,} rows, {terms[k]} has {how} "
                f"effect ({b:+.2f}, against {a:+.2f} in the real table); confirm such conclusions "
                "on real rows."
            )
            columns = name, evidence.names[chosen[k]]
            yield CHANGED_EFFECT.finding(severity, columns, len(theirs), text, chart)
            return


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
