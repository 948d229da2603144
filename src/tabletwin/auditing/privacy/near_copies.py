"""Synthetic rows that are far nearer to one real row than fresh real rows ever come."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tabletwin.auditing.evidence import Evidence, design_effect
from tabletwin.auditing.privacy.controls import fresh_holdout, matches_holdout_too
from tabletwin.auditing.privacy.grids import moved_along_grid
from tabletwin.auditing.privacy.search import (
    NOBODY,
    Queries,
    SearchResult,
    column_keys,
    owners_of,
    search,
)
from tabletwin.auditing.results import Severity
from tabletwin.auditing.thresholds import COPIES_OF_THE_REST, NEAR_COPIES
from tabletwin.privacy.holders import has_repeats, one_row_each
from tabletwin.stats.significance import Rate

_QUERIES, _FEWEST_QUERIES = 12_000, 2000
# Queries times the cells of the real table.
_WORK = 2e10
# A row is flagged if its nearest real row is within this share of the way to its fifth nearest.
RATIOS = (0.02, 0.05, 0.1, 0.2, 0.35, 0.5)
_CLOSE = 0.2
# Or if it equals a real row but for one column, where fresh rows do so less often than this.
_RARELY = 0.01


@dataclass(frozen=True)
class NearestRows:
    """Where a sample of the synthetic rows, and one of fresh real rows, lie among all real rows."""

    rows: np.ndarray
    synthetic: SearchResult
    # The same synthetic rows among the held-out ones.
    held_out: SearchResult | None
    # Held-out rows, and real rows that pass over themselves to make up the number.
    fresh: SearchResult
    fresh_design_effect: float

    @classmethod
    def of(cls, evidence: Evidence) -> Self:
        real, holdout = evidence.real, evidence.holdout
        count = evidence.row_budget(_QUERIES, int(_WORK / real.rows), _FEWEST_QUERIES)
        rows = evidence.synthetic.sample(count, evidence.rng("queries"))
        queries = Queries.of(evidence.synthetic.points[rows])

        def search_fresh() -> tuple[SearchResult, float]:
            fresh, own = _fresh_queries(evidence, count)
            # Two real rows that are each other's nearest count as one event.
            mutual = len(own) ** 2 / (real.rows * len(fresh.points))
            effect = design_effect(real.people[own]) * (1 + mutual)
            both = search(real, fresh.joined(queries))
            evidence.once("among real", lambda: both.take(slice(len(fresh.points), None)))
            return both.take(slice(len(fresh.points))), effect

        fresh = evidence.shared("fresh among real", search_fresh)
        among_real = evidence.once("among real", lambda: search(real, queries))
        return cls(rows, among_real, search(holdout, queries) if holdout else None, *fresh)


def _fresh_queries(evidence: Evidence, count: int) -> tuple[Queries, np.ndarray]:
    """Return the rows that stand in for a fresh sample, and which training rows are among them."""
    real, holdout, held = evidence.real, evidence.holdout, np.arange(0)
    if holdout and fresh_holdout(evidence):
        held = holdout.sample(count, evidence.rng("held-out queries"))
    own = real.sample(count - len(held), evidence.rng("real queries"))
    points = np.vstack([view.points for view in (real, holdout) if view])
    # Where people have several rows, a grid's cells are people's, and a fresh sample has others.
    if not has_repeats(real.people):
        points = moved_along_grid(points)
    owners = np.append(owners_of(real)[own], np.full(len(held), NOBODY))
    return Queries(points[np.append(own, len(real) + held)], owners), own


@dataclass(frozen=True)
class NearCopies:
    """The test that shows the clearest excess: by `ratio` or, if that is None, by `columns`."""

    ratio: float | None
    columns: np.ndarray
    rate: Rate
    chance: Rate
    severity: Severity | None
    # The rate and the chance in each test that only a close copy meets.
    closest: tuple[tuple[Rate, Rate], ...] = ()
    # Every test, for the chart.
    tried: tuple["NearCopies", ...] = ()

    @property
    def excess(self) -> float:
        return self.rate.beyond(self.chance)

    @property
    def label(self) -> str:
        return f"{1 / self.ratio:.0f} times nearer" if self.ratio else "one column apart"

    def flags(self, found: SearchResult) -> np.ndarray:
        return _flags(found, found, self.ratio, self.columns)


def find_near_copies(evidence: Evidence, around: NearestRows) -> NearCopies:
    usual = around.fresh.all_but_one[around.fresh.near.nearest > 0]
    # Either sample may show a column to be telling, so that choosing favours neither.
    changed = around.synthetic.all_but_one[around.synthetic.near.nearest > 0]
    is_rare = (usual.sum(0) <= _RARELY * len(usual)) | (changed.sum(0) <= _RARELY * len(changed))
    people_effect = design_effect(evidence.synthetic.people[around.rows])
    # A row that the generator repeats is one event, and one for the check of repeats.
    distinct = one_row_each(column_keys(evidence.synthetic.points[around.rows]).sum(1))
    is_counted = around.synthetic.near.nearest == 0
    is_counted[distinct] = True
    tests = []
    for ratio in (*RATIOS, None):
        flags = _flags(around.synthetic, around.synthetic, ratio, is_rare) & is_counted
        fresh_flags = _flags(around.fresh, around.fresh, ratio, is_rare)
        # Synthetic rows around one real row are one event.
        shared = min(design_effect(around.synthetic.near.rows[flags, 0]), 2)
        rate = Rate(flags.sum(), is_counted.sum(), max(people_effect, shared))
        chance = Rate(fresh_flags.sum(), len(fresh_flags), around.fresh_design_effect)
        severity = NEAR_COPIES.severity(rate.beyond(chance), rate.above(chance), len(RATIOS) + 1)
        if rate.share < NEAR_COPIES.times * chance.share:
            severity = None
        if severity and around.held_out:
            is_nearer = around.held_out.near.nearest < around.synthetic.near.nearest
            held_flags = _flags(around.held_out, around.synthetic, ratio, is_rare) & is_nearer
            is_even = matches_holdout_too(
                evidence, (flags & ~is_nearer).sum(), (held_flags & is_counted).sum()
            )
            if is_even and _is_crowding(evidence, around, ratio, is_rare, rate, chance):
                severity = None
        tests.append(NearCopies(ratio, is_rare, rate, chance, severity))
    flagged = [test for test in tests if test.severity]
    if not flagged:
        closest = tuple((one.rate, one.chance) for one in tests if (one.ratio or 0) <= _CLOSE)
        return replace(tests[RATIOS.index(0.05)], closest=closest, tried=tuple(tests))
    most = max(test.excess for test in flagged)
    nearly_all = (test for test in flagged if test.excess >= 0.8 * most)
    best = min(nearly_all, key=lambda test: (test.severity is not Severity.FAIL, test.chance.share))
    return replace(best, tried=tuple(tests))


def _is_crowding(
    evidence: Evidence,
    around: NearestRows,
    ratio: float | None,
    columns: np.ndarray,
    rate: Rate,
    chance: Rate,
) -> bool:
    """Whether synthetic rows come near real ones only as they come near each other.

    A generator that favours crowded places does. One that saw the holdout matches held-out and
    training rows alike too, but not itself.
    """
    synthetic = evidence.synthetic
    queries = Queries(synthetic.points[around.rows], owners_of(synthetic)[around.rows])
    found = evidence.once("among synthetic", lambda: search(synthetic, queries))
    own = _flags(found, around.synthetic, ratio, columns).mean()
    own = 1 - (1 - own) ** (evidence.real.rows / synthetic.rows)
    # The geometric mean is the bound, but a rare chance is too roughly known to rest on.
    is_common = rate.beyond(chance) >= COPIES_OF_THE_REST
    bound = np.sqrt(own * chance.share) if is_common else max(own, chance.share)
    return rate.share < NEAR_COPIES.times * bound


def _flags(
    found: SearchResult, scale: SearchResult, ratio: float | None, columns: np.ndarray
) -> np.ndarray:
    """Exact copies are left out: they have a check of their own."""
    nearest = found.near.nearest
    if ratio is None:
        return (nearest > 0) & found.all_but_one[:, columns].any(1)
    fifth = scale.near.distances[:, -1]
    return (nearest > 0) & (nearest < ratio * fifth) & np.isfinite(fifth)
