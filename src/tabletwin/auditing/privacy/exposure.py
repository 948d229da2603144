"""Outliers and rare subgroups that have a synthetic row far nearer than any other real person."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from tabletwin.auditing.evidence import Evidence
from tabletwin.auditing.privacy.subgroups import RareGroup, outliers, tested_subgroups
from tabletwin.auditing.results import Area, Finding, NotApplicable, Output, Severity
from tabletwin.auditing.thresholds import (
    ALPHA,
    EXPOSED_OUTLIERS,
    EXPOSED_SUBGROUP,
    FEWEST_EXPOSED,
    NEVER_ALPHA,
)
from tabletwin.privacy.holders import are_enough, count_holders, one_row_each
from tabletwin.stats.neighbours import Index
from tabletwin.stats.significance import Rate, binomial_above
from tabletwin.stats.sorted_keys import is_among

TITLE = "Outliers and rare subgroups"
ABOUT = "Looks for near copies of the people whom an average over all rows would hide."
AREAS = (Area.PRIVACY,)

_FROM_EACH, _OTHERS, _CELLS = 30, 1500, 50_000
_MOST_EXTREME = (4, 10)
# A person is exposed by a synthetic row within this share of the way to the second nearest person.
_RATIOS = np.array([0.02, 0.15, 0.4])


@dataclass(frozen=True)
class _Suspects:
    groups: list[RareGroup]
    # Real rows, sorted; and where each group's stand among them, then those drawn at random.
    rows: np.ndarray
    members: list[np.ndarray]
    # To the three nearest rows of other people.
    distances: np.ndarray

    @classmethod
    def draw(cls, evidence: Evidence) -> Self:
        real, rng = evidence.real, evidence.rng("exposure")
        groups = [*outliers(evidence), *tested_subgroups(evidence)]
        parts = [one.rows[one_row_each(real.people[one.rows])] for one in groups]
        # Outliers stay in their order, the most extreme first.
        parts = [
            rng.permutation(part)[:_FROM_EACH] if one.cells else one.rows
            for one, part in zip(groups, parts, strict=True)
        ]
        others = evidence.row_budget(_OTHERS, _CELLS, 300)
        parts.append(rng.permutation(one_row_each(real.people))[:others])
        rows = np.unique(np.concatenate(parts))
        near = Index(real.points, real.people).search(real.points[rows], 3, real.people[rows])
        return cls(groups, rows, [np.searchsorted(rows, part) for part in parts], near.distances)


class _Exposed(NamedTuple):
    p: float
    group: RareGroup
    severity: Severity
    rows: np.ndarray
    # Of all the group's people.
    share: float


def run(evidence: Evidence) -> Output:
    suspects = evidence.shared("suspects", lambda: _Suspects.draw(evidence))
    if not (groups := suspects.groups):
        raise NotApplicable("The real table has no outliers and no rare subgroups.")
    yield f"Tested {len(groups):,} groups, each on up to {_FROM_EACH} people."
    ends = [one for one in groups if not one.cells]
    found = [*_nearly_copied(evidence, suspects), *_copied_whole(evidence, ends)]
    # Groups overlap, so one is named only if it is mostly of people not yet accounted for.
    named = np.zeros(len(evidence.real), dtype=bool)
    for one in sorted(found, key=lambda one: one.p):
        if named[one.rows].mean() < 0.5:
            named[one.group.rows] = True
            yield _finding(evidence, one)


def _nearly_copied(evidence: Evidence, suspects: _Suspects) -> Iterator[_Exposed]:
    real, synthetic, groups = evidence.real, evidence.synthetic, suspects.groups
    nearest = Index(synthetic.points).search(real.points[suspects.rows], 1).distances
    first, second, third = np.hsplit(suspects.distances, 3)
    # [row, ratio]. For the baseline, the nearest other person stands in for a fresh row.
    is_exposed, is_usual = nearest < _RATIOS * second, first <= _RATIOS * third
    odds, others = max(len(synthetic) / len(real), 1), suspects.members[-1]
    tried = [
        (group, members[:count])
        for group, members in zip(groups, suspects.members, strict=False)
        for count in ((_FROM_EACH,) if group.cells else _MOST_EXTREME)
    ]
    # Outliers and subgroups each have half of the false-alarm rate.
    alike = Counter(not group.cells for group, _ in tried)
    for group, members in tried:
        if is_exposed[members, -1].sum() < FEWEST_EXPOSED:
            continue
        rest = np.setdiff1d(others, members)
        # What holds for everybody is for the other checks to say.
        common = np.maximum(odds * is_usual[rest].sum(0), is_exposed[rest].sum(0))
        threshold = EXPOSED_SUBGROUP if group.cells else EXPOSED_OUTLIERS
        # Many more of a large subgroup are among the suspects, and give a steadier baseline.
        peers = np.isin(suspects.rows, group.rows) if group.cells else members
        for i, exposed in enumerate(is_exposed[members].T):
            rate = Rate(exposed.sum(), len(members))
            usual = odds * is_usual[peers, i].mean() * len(members)
            if rate.hits < max(FEWEST_EXPOSED, threshold.times * usual):
                continue
            chance = Rate(min(common[i], len(rest)), len(rest))
            p = rate.exactly_above(chance)
            # Chance shrinks at least as the ratio does, which tells more than a count of none.
            if not chance.hits:
                p = min(p, rate.above(Rate(common[-1], len(rest) * _RATIOS[-1] / _RATIOS[i])))
            if group.cells:
                own = _own_chance(suspects.distances[members], odds, _RATIOS[i])
                p = max(p, binomial_above(rate.hits, rate.rows - rate.hits, own))
            # The ratios are nested, and together count as about two tests.
            if severity := threshold.severity(rate.beyond(chance), p, 4 * alike[not group.cells]):
                share = rate.share if group.cells else rate.hits / len(group.rows)
                yield _Exposed(p, group, severity, suspects.rows[members[exposed]], share)


def _copied_whole(evidence: Evidence, ends: list[RareGroup]) -> Iterator[_Exposed]:
    """Test the outliers who alone have their row, and whom a synthetic row equals."""
    real, most = evidence.real, _MOST_EXTREME[0]
    prints = evidence.encoding.fingerprints(real.table.frame)
    is_copied = is_among(prints, evidence.synthetic.fingerprints)
    if not any(is_copied[one.rows[:most]].any() for one in ends):
        return
    _, distinct, which = np.unique(prints, return_index=True, return_inverse=True)
    holders = count_holders(which, len(distinct), real.holders)
    is_lone, is_pair = holders == 1, holders == 2
    if is_pair.any():
        # Rows of common values meet by chance, and would hide a copy of the others.
        rarity = _rarity(real.points[distinct])
        is_lone, is_pair = (one & (rarity >= np.median(rarity)) for one in (is_lone, is_pair))
    # A fresh sample would match twice as many lone rows as there are pairs (Good and Turing).
    usual = 2 * is_pair.sum() * max(evidence.synthetic.rows / len(real), 1)
    is_copied &= is_lone[which]

    def chance_of(rows: np.ndarray, tests: int) -> float:
        """Return the p-value of these rows' copies, or 1 if it is not significant."""
        is_inside = np.isin(np.arange(len(distinct)), which[rows])
        inside, rest = (is_copied[distinct[is_lone & one]] for one in (is_inside, ~is_inside))
        chance = Rate(min(max(usual, rest.sum()), len(rest)), len(rest))
        p = Rate(inside.sum(), len(inside)).exactly_above(chance) if inside.any() else 1.0
        return p if p * tests < (ALPHA if chance.hits else NEVER_ALPHA) else 1.0

    # The copied people may each stand out in another column.
    pooled = [np.concatenate([one.rows[:count] for one in ends]) for count in (1, most)]
    together = min(chance_of(rows, 2 * len(pooled)) for rows in pooled)
    for group in ends:
        rows = group.rows[:most]
        severity, copied = EXPOSED_OUTLIERS.severity(is_copied[rows].mean()), rows[is_copied[rows]]
        if severity and (p := min(together, chance_of(rows, len(ends)))) < 1:
            yield _Exposed(p, group, severity, copied, len(copied) / len(group.rows))


def _rarity(points: np.ndarray) -> np.ndarray:
    """How unlikely each row's values are, were the columns independent."""
    counted = (np.unique(one, return_inverse=True, return_counts=True) for one in points.T)
    return -np.sum([np.log(counts[which]) for _, which, counts in counted], axis=0)


def _own_chance(distances: np.ndarray, odds: float, ratio: float) -> float:
    """How often a fresh sample would expose these people, by the dimension in which they lie.

    People with few values, such as patients who never came, fill a space of few dimensions, where
    near rows are common. In d of them, the median of (first / third) ** d is 1 - sqrt(0.5).
    """
    first, _, third = distances[(distances[:, 0] > 0) & np.isfinite(distances[:, 2])].T
    if not len(first) or (typical := np.median(first / third)) >= 1:
        return 0.0
    dimension = np.log(1 - 0.5**0.5) / np.log(typical)
    return float(1 - (1 + odds * ratio**dimension) ** -2)


def _finding(evidence: Evidence, exposed: _Exposed) -> Finding:
    _, group, severity, rows, share = exposed
    who = f"About {share:.0%}" if are_enough(evidence.real.people[rows]) else "Some"
    text = (
        f"{who} of the real people with {group.words} have a synthetic row that is a copy or "
        "nearly one, far more than chance gives; do not share this table until those rows are "
        "drawn afresh or dropped."
    )
    threshold = EXPOSED_SUBGROUP if group.cells else EXPOSED_OUTLIERS
    return threshold.finding(
        severity, [evidence.names[group.column]], share * len(group.rows), text
    )
