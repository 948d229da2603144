"""People without a key: columns that repeat together, in enough detail to single one out."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from tabletwin.privacy.people import grouping
from tabletwin.privacy.people.agreement import Agreement
from tabletwin.privacy.people.columns import CodedColumn
from tabletwin.privacy.people.traits import Trait, Traits, Verdict, tempered
from tabletwin.tables.schema.columns import Kind

_MOST_BLOCKING_COLUMNS, _MOST_SPLITS, _FEWEST_REPEATS = 6, 4, 4
# How many other people may be expected to share somebody's profile.
_CHANCE_MATCHES = 0.2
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


def find_profile(compared: list[CodedColumn]) -> Profile | None:
    """Start from each detailed column that repeats, and see what repeats along with it."""
    repeating = [
        one
        for one in compared
        if grouping.FEWEST <= len(one.distinct) <= one.cells.count() - _FEWEST_REPEATS
        and not one.is_zero_inflated
    ]
    repeating.sort(key=lambda one: (one.column.kind is not Kind.DATETIME, -len(one.distinct)))
    found = filter(None, (_grow(one, compared) for one in repeating[:_MOST_BLOCKING_COLUMNS]))
    return max(found, key=lambda p: (p.verdict, p.is_demographic, p.repeats), default=None)


def link_profiles(columns: list[CodedColumn]) -> np.ndarray:
    """Group the rows that agree in all of `columns`, and add those that differ in one."""
    groups = grouping.split(columns[0].codes + 1, *(one.codes for one in columns[1:]))
    rows = grouping.first_rows(groups)[grouping.are_established(grouping.sizes(groups))]
    chances = np.array([one.take(rows).chance_of_match for one in columns])
    # What is left of a profile with missing values may fit many people.
    is_missing = np.array([one.codes < 0 for one in columns])
    chance_matches = len(rows) * np.exp(np.log(chances) @ ~is_missing)
    is_vague = is_missing.any(axis=0) & (chance_matches > 0.2)
    groups = grouping.split(np.where(is_vague, len(groups) + np.arange(len(groups)), groups))

    rows, sizes = grouping.first_rows(groups), grouping.sizes(groups)
    # Each group joins at most one larger one, so an error never ties two people together.
    order = np.argsort(sizes, kind="stable")
    rows, sizes, rank = rows[order], sizes[order], np.argsort(order)
    joined = np.arange(len(rows))
    for index in range(len(columns) if len(columns) > 1 else 0):
        rest = [one.codes[rows] for one in columns if one is not columns[index]]
        chance = float(np.delete(chances, index).prod())
        joined = np.maximum(joined, _larger_alike(grouping.split(*rest), sizes, chance))
    while (joined[joined] != joined).any():
        joined = joined[joined]
    return joined[rank[groups]]


def _grow(blocking: CodedColumn, compared: list[CodedColumn]) -> Profile | None:
    """Split a column's groups by what most often agrees within them, until they are people."""
    used, groups = [blocking], blocking.codes
    for _ in range(_MOST_SPLITS):
        rest = [one for one in compared if one not in used]
        agreement = Agreement.within(groups, rest)
        if profile := _weigh(groups, used, agreement):
            return profile
        kappa = np.where(agreement.kappa > 0.97, 0, agreement.kappa)
        if not len(rest) or kappa.max() < 0.1:
            return None
        # Where people share its values, all their traits agree about equally often.
        likely = [one for one, k in zip(rest, kappa, strict=True) if k >= 0.8 * kappa.max()]
        used.append(max(likely, key=lambda one: len(one.distinct)))
        groups = grouping.split(groups, used[-1].codes)
    return None


def _weigh(groups: np.ndarray, used: list[CodedColumn], agreement: Agreement) -> Profile | None:
    sizes = grouping.sizes(groups)
    repeats = int(sizes.sum()) - len(sizes)
    if len(used) + len(agreement.fixed) < 2 or repeats < _FEWEST_REPEATS:
        return None
    is_common = repeats >= 0.25 * len(groups)
    # Splitting by whatever agrees best will find some likeness in any table.
    is_split = len(used) > 1
    has_date = any(one.column.kind is Kind.DATETIME for one in (*used, *agreement.fixed))
    is_established = grouping.are_established(sizes)
    count = int(is_established.sum())
    if count < grouping.FEWEST or (is_split and not (is_common or has_date)):
        return None
    established = np.where(np.append(is_established, False)[groups], groups, -1)
    traits = Traits.of(established, [*used, *agreement.fixed])
    # A column that most people lack singles out few of them.
    sums = {one.name for one in agreement.fixed if _is_sum_of(one, used)}
    usual = (c for c in traits.columns if c.cells.count() >= count / 2 and c.name not in sums)
    chances = dict(sorted(((one, one.chance_of_match) for one in usual), key=lambda x: x[1]))
    chance_matches = count * np.prod(list(chances.values()))
    # Without a date, a split must leave far more detail, or else mostly repeats.
    is_loose = is_split and Trait.OWN_DATE not in traits and repeats < 0.8 * len(groups)
    most = min(_CHANCE_MATCHES / (10 if is_loose else 1), _MOST_CHANCE * count, repeats / count / 2)
    if len(chances) < 2 or traits.is_calendar or chance_matches > most:
        return None
    if traits.is_demographic:
        is_sure = Trait.OWN_DATE in traits or (not traits.is_named and (is_common or not is_split))
        verdict = Verdict.PERSON if is_sure else Verdict.DOUBT
    elif is_split:
        return None
    else:
        verdict = _verdict_on_others(traits, agreement, count * np.prod(list(chances.values())[1:]))
    rows = grouping.first_rows(established)
    by_group = [one.take(rows) for one in (*used, *agreement.fixed)]
    names = [one for one in by_group if len(one.distinct) == count]
    verdict = tempered(verdict, names, traits, agreement.columns)
    # A few repeats in doubt are not worth a question.
    if verdict < (Verdict.DOUBT if is_common else Verdict.PERSON) or _is_lookup(by_group, count):
        return None
    return Profile(_enough_of(chances, count), verdict, traits.is_demographic, repeats)


def _is_sum_of(one: CodedColumn, others: list[CodedColumn]) -> bool:
    """Whether it is linear in several other numbers, and so adds no detail to them."""
    terms = [other.cells for other in others if other.column.kind.is_ordered]
    if len(terms) < 2 or not one.column.kind.is_ordered:
        return False
    rows = np.column_stack([one.cells, *terms])
    if len(rows := rows[~np.isnan(rows).any(axis=1)]) < grouping.MANY:
        return False
    own, design = np.split(rows - rows.mean(axis=0), [1], axis=1)
    return bool((own - design @ np.linalg.lstsq(design, own)[0]).std() < 0.01 * own.std())


def _verdict_on_others(traits: Traits, agreement: Agreement, coarse_matches: float) -> Verdict:
    """One fine value that fixes a few coarse ones may be a fare or a survey weight.

    `coarse_matches` is how many others would share a profile without its finest column.
    """
    is_history = agreement.is_panel or grouping.is_contiguous(traits.groups)
    is_most_of_the_row = len(agreement.fixed) >= 0.4 * len(agreement.columns)
    is_telling = is_history or is_most_of_the_row or coarse_matches <= _CHANCE_MATCHES
    if (
        not is_telling
        or traits.is_named
        or len(traits) < 3
        or grouping.is_concentrated(traits.groups)
    ):
        return Verdict.CATEGORY
    return Verdict.PERSON if Trait.TWO_VALUED in traits or Trait.AGE in traits else Verdict.DOUBT


def _is_lookup(columns: list[CodedColumn], count: int) -> bool:
    """Whether a few columns tell the groups apart although chance would make them collide.

    Then those columns are the key of a lookup or the terms of a formula: a day and a city fix the
    weather, and a weight and a height fix the BMI. People's traits collide as chance has it.
    """
    pairs = count * (count - 1) / 2
    usual = [one for one in columns if one.cells.count() >= count / 2][:10]
    chances = {one: max(one.chance_of_match, one.is_dense / len(one.distinct)) for one in usual}
    for part in (*combinations(usual, 2), *combinations(usual, 3)):
        if (expected := pairs * np.prod([chances[one] for one in part])) >= 10:
            joint = grouping.split(*(one.codes + 1 for one in part))
            if grouping.matching_pairs(grouping.sizes(joint)) <= expected / 10:
                return True
    return False


def _enough_of(chances: dict[CodedColumn, float], count: int) -> tuple[str, ...]:
    """Return the columns that still single out a person when the best of them has an error."""
    chance_matches = count * np.cumprod(list(chances.values())[1:])
    needed = 2 + int((chance_matches * count > _CHANCE_MATCHES).sum())
    return tuple(one.name for one in chances)[:needed]


def _larger_alike(alike: np.ndarray, sizes: np.ndarray, chance: float) -> np.ndarray:
    """Return for each group, of rising size, the largest that is `alike`, unless that is luck."""
    own = np.arange(len(sizes))
    largest = np.zeros(alike.max(initial=-1) + 2, int)
    np.maximum.at(largest, alike, own)
    target = np.where(alike >= 0, largest[alike], own)
    is_established = grouping.are_established(sizes)
    is_target = is_established & (sizes > 1)
    chance_matches = is_target.sum() * chance
    # Where chance_matches are likely, a group of some size is another person.
    is_rare = chance_matches * is_established.sum() < 1
    is_open = is_rare | (sizes <= np.maximum(sizes[target] / 4, 1))
    joins = (target > own) & is_target[target] & is_open
    is_clear = joins.sum() >= 1.5 + 2 * chance_matches * (is_open & is_established).sum()
    return np.where(joins, target, own) if is_clear and chance_matches < 0.5 else own
