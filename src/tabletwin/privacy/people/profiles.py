"""People without a key: columns that repeat together, in enough detail to single one out."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from tabletwin.privacy.people.agreement import (
    Agreement,
    Coded,
    are_established,
    chance_of_match,
    grouped_by,
    is_concentrated,
    is_contiguous,
    matching_pairs,
    sizes_of,
)
from tabletwin.privacy.people.traits import (
    FEWEST_GROUPS,
    MANY_GROUPS,
    Trait,
    Traits,
    Verdict,
    is_dense,
    names_a_category,
)
from tabletwin.tables.schema.columns import Kind

_ANCHORS = 6
_MOST_SPLITS = 4
_FEWEST_REPEATS = 4
# How many other people may be expected to share somebody's profile.
_NAMESAKES = 0.2
# However few the people, an age and a sex are not detailed enough.
_MOST_CHANCE = 0.003


@dataclass(frozen=True)
class Profile:
    # The most detailed first.
    columns: tuple[str, ...]
    verdict: Verdict
    is_demographic: bool
    repeats: int

    @property
    def is_plainly_personal(self) -> bool:
        return self.verdict is Verdict.PERSON and self.is_demographic


def find_profile(witnesses: Sequence[Coded]) -> Profile | None:
    """Start from each detailed column that repeats, and see what repeats along with it."""
    repeating = [
        one
        for one in witnesses
        if FEWEST_GROUPS <= len(one.distinct) <= one.cells.count() - _FEWEST_REPEATS
        and not one.is_zero_inflated
    ]
    anchors = sorted(
        repeating, key=lambda one: (one.column.kind is not Kind.DATETIME, -len(one.distinct))
    )[:_ANCHORS]
    found = [profile for anchor in anchors if (profile := _grow(anchor, witnesses))]
    return max(found, key=lambda p: (p.verdict, p.is_demographic, p.repeats), default=None)


def _grow(anchor: Coded, witnesses: Sequence[Coded]) -> Profile | None:
    """Split the anchor's groups by what most often agrees within them, until they are people."""
    used, groups = [anchor], anchor.codes
    for _ in range(_MOST_SPLITS):
        rest = [one for one in witnesses if one not in used]
        agreement = Agreement.within(groups, rest)
        if profile := _weigh(groups, used, agreement):
            return profile
        kappa = np.where(agreement.kappa > 0.97, 0, agreement.kappa)
        if not len(rest) or kappa.max() < 0.1:
            return None
        # Where people share the anchor's values, all their traits agree about equally often.
        likely = [one for one, k in zip(rest, kappa, strict=True) if k >= 0.8 * kappa.max()]
        used.append(max(likely, key=lambda one: len(one.distinct)))
        groups = grouped_by(groups, used[-1].codes)
    return None


def _weigh(groups: np.ndarray, used: list[Coded], agreement: Agreement) -> Profile | None:
    sizes = sizes_of(groups)
    repeats = int(sizes.sum()) - len(sizes)
    if len(used) + len(agreement.fixed) < 2 or repeats < _FEWEST_REPEATS:
        return None
    is_common = repeats >= 0.25 * len(groups)
    # Splitting by whatever agrees best will find some likeness in any table.
    is_split = len(used) > 1
    has_date = any(one.column.kind is Kind.DATETIME for one in (*used, *agreement.fixed))
    if is_split and not (is_common or has_date):
        return None
    is_established = are_established(sizes)
    count = int(is_established.sum())
    if count < FEWEST_GROUPS:
        return None
    traits = Traits.of(
        np.where(np.append(is_established, False)[groups], groups, -1), [*used, *agreement.fixed]
    )
    # A column that most people lack singles out few of them.
    usual = (one for one in traits.columns if one.cells.count() >= count / 2)
    chances = dict(sorted(((one, chance_of_match(one)) for one in usual), key=lambda x: x[1]))
    namesakes = count * np.prod(list(chances.values()))
    is_detailed = namesakes <= min(_NAMESAKES, _MOST_CHANCE * count)
    if len(chances) < 2 or traits.is_calendar:
        return None
    if not is_detailed or namesakes * count > repeats / 2:
        return None
    if is_split and Trait.OWN_DATE not in traits and namesakes > _NAMESAKES / 10:
        return None
    if traits.is_demographic:
        verdict = _verdict_on_demographics(traits, count, is_common, is_split)
    elif is_split:
        return None
    else:
        verdict = _verdict_on_others(traits, groups, agreement, chances)
    # A few repeats in doubt are not worth a question.
    if verdict < (Verdict.DOUBT if is_common else Verdict.PERSON) or _is_lookup(chances, count):
        return None
    return Profile(_enough_of(chances, count), verdict, traits.is_demographic, repeats)


def _verdict_on_demographics(
    traits: Traits, count: int, is_common: bool, is_split: bool
) -> Verdict:
    is_sure = Trait.OWN_DATE in traits or (not traits.is_named and (is_common or not is_split))
    return Verdict.PERSON if is_sure and count >= MANY_GROUPS else Verdict.DOUBT


def _verdict_on_others(
    traits: Traits, groups: np.ndarray, agreement: Agreement, chances: dict[Coded, float]
) -> Verdict:
    """One fine value that fixes a few coarse ones may be a fare or a survey weight."""
    count = len(next(iter(chances)).cells)
    is_named = traits.is_named or any(
        names_a_category(one.header) and len(one.distinct) == count for one in traits.columns
    )
    if is_named or len(traits) < 3 or count < MANY_GROUPS or is_concentrated(groups):
        return Verdict.CATEGORY
    is_detailed_twice = count * np.prod(list(chances.values())[1:]) <= _NAMESAKES
    is_most_of_the_row = len(agreement.fixed) >= 0.4 * len(agreement.columns)
    if not (is_detailed_twice or is_most_of_the_row or agreement.is_panel or is_contiguous(groups)):
        return Verdict.CATEGORY
    return Verdict.PERSON if Trait.TWO_VALUED in traits or Trait.AGE in traits else Verdict.DOUBT


def _is_lookup(chances: dict[Coded, float], count: int) -> bool:
    """Whether a few columns tell the groups apart although chance would make them collide.

    Then those columns are the key of a lookup or the terms of a formula: a day and a city fix the
    weather, and a weight and a height fix the BMI. People's traits collide as chance has it.
    """
    pairs = count * (count - 1) / 2
    for size in (2, 3):
        for part in combinations(list(chances)[:8], size):
            expected = pairs * np.prod([_chance_on_grid(one, chances[one]) for one in part])
            if expected >= 10:
                found = matching_pairs(grouped_by(*(one.codes + 1 for one in part)))
                if found <= expected / 10:
                    return True
    return False


def _chance_on_grid(one: Coded, chance: float) -> float:
    return max(chance, 1 / len(one.distinct)) if is_dense(one) else chance


def _enough_of(chances: dict[Coded, float], count: int) -> tuple[str, ...]:
    """Return the columns that still single out a person when the best of them has a slip."""
    namesakes = count * np.cumprod(list(chances.values())[1:])
    needed = 2 + int((namesakes * count > _NAMESAKES).sum())
    return tuple(one.name for one in chances)[:needed]
