"""Rules across the rows of one parent: time runs on, a counter counts, a total is a sum."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, permutations

import numpy as np
import polars as pl

from tabletwin.auditing import thresholds
from tabletwin.auditing.linked.evidence import ChildRows, LinkedEvidence, rate_of, times_of
from tabletwin.auditing.results import Area, DetailTable, NotApplicable, Output, Percentage
from tabletwin.auditing.thresholds import ALPHA, BROKEN_RULE, NEVER_ALPHA, Threshold
from tabletwin.auditing.verdicts import condensed
from tabletwin.auditing.wording import real_rows_that_do, rows_of
from tabletwin.privacy.holders import are_enough
from tabletwin.tables.encoded import OTHER
from tabletwin.tables.linked.dataset import Dataset
from tabletwin.tables.linked.keys import Link
from tabletwin.tables.schema.columns import Column, Kind
from tabletwin.wording import listed

TITLE = "Rules across rows"
ABOUT = "Finds what holds among each real parent's rows, and counts the rows that break it."
AREAS = (Area.VALIDITY,)

# A rule is what nearly all real rows keep, and rows dealt to parents at random would not.
_MOST_BROKEN, _FEWEST_BY_CHANCE, _SHARE_BY_CHANCE = 0.002, 30, 0.05
_ROWS_SEARCHED, _MOST_NUMBERS = 20_000, 12


@dataclass(frozen=True)
class _Family:
    """A child table's sorted rows, with their parents' columns and their times in the file."""

    rows: ChildRows
    parents: pl.DataFrame
    times: np.ndarray

    def numbers(self, name: str) -> np.ndarray:
        return self.rows.frame[name].cast(pl.Float64, strict=False).to_numpy()

    def steps(self, name: str) -> np.ndarray:
        return np.where(self.rows.follows, np.diff(self.numbers(name), prepend=np.nan), np.nan)


@dataclass(frozen=True)
class CrossRule:
    columns: tuple[str, ...]
    text: str
    # Marks the child rows that break it.
    broken: Callable[[_Family], np.ndarray]
    threshold: Threshold = BROKEN_RULE


def run(evidence: LinkedEvidence) -> Output:
    found = [
        (name, link, rule)
        for name, link in evidence.child_tables()
        for rule in _rules(evidence, name, link)
    ]
    if not found:
        raise NotApplicable("The real rows of one parent follow no rule that could be found.")
    findings, listing = [], []
    for name, link, rule in found:
        sides = [_family(evidence, one, name, link) for one in (evidence.real, evidence.synthetic)]
        if not len(sides[1].rows):
            continue
        marks = [rule.broken(one) for one in sides]
        real, synthetic = (rate_of(m, one.rows.people) for m, one in zip(marks, sides, strict=True))
        people = sides[0].rows.people[marks[0]]
        shown = real._replace(hits=real.hits * are_enough(people))
        columns = [evidence.named(name, column) for column in rule.columns]
        listing.append((rule.text, shown.share, synthetic.share, synthetic.hits))
        which = f"rows that break the rule that {rule.text}"
        yield rule.threshold.rate_bound(columns, synthetic, shown, which)
        # Whether a person breaks it at all is a fair trial, however alike their rows are.
        by_person = [
            rate_of(np.bincount(one.rows.people, m)[np.unique(one.rows.people)] > 0, np.arange(1))
            for m, one in zip(marks, sides, strict=True)
        ]
        p, alpha = by_person[1].above(by_person[0]), ALPHA if real.hits else NEVER_ALPHA
        severity = rule.threshold.severity(synthetic.share - real.share, p, len(found), alpha)
        if severity and synthetic.share >= rule.threshold.times * real.share:
            text = (
                f"{rows_of(synthetic.hits, synthetic.rows)} break the rule that {rule.text}, and "
                f"{real_rows_that_do(real.hits, real.rows, people)}; "
                + _REMEDIES.get(rule.threshold, "do not rely on it in the synthetic rows.")
            )
            findings.append(rule.threshold.finding(severity, columns, synthetic.hits, text))
    yield from condensed(findings)
    listing.sort(key=lambda row: row[1] - row[2])
    if listing:
        name, meaning = "Rows that break the most broken rule", f"of {len(found):,} rules in all"
        yield Percentage("cross-rule-violations", name, listing[0][2], listing[0][1], meaning)
    header = "share of real rows that break it", "share of synthetic rows", "synthetic rows"
    yield DetailTable("Rules, most broken first", ("rule", *header), listing)


_REMEDIES = {
    thresholds.TIME_BACKWARDS: "time runs backwards, as in a shuffled history, so do not study "
    "change over time in it."
}


def _family(evidence: LinkedEvidence, dataset: Dataset, name: str, link: Link) -> _Family:
    rows = evidence.child_rows(dataset, name)
    as_filed = rows.rows[np.lexsort((rows.rows, rows.parents))]
    return _Family(rows, dataset[link.parent].frame, times_of(dataset, name)[as_filed])


def _rules(evidence: LinkedEvidence, name: str, link: Link) -> Iterator[CrossRule]:
    real = _family(evidence, evidence.real, name, link)
    rows = real.rows
    end = next(iter(rows.starts[rows.starts >= _ROWS_SEARCHED]), len(rows))
    head = ChildRows(rows.frame[:end], rows.rows[:end], rows.parents[:end], rows.people[:end])
    part = _Family(head, real.parents, real.times[:end])
    dealt = np.random.default_rng(evidence.seed).permutation(end)
    mixed = _Family(replace(head, frame=head.frame[dealt]), real.parents, part.times[dealt])
    settled: set[tuple[str, ...]] = set()
    for rule in _candidates(evidence, name, link):
        # The first rule on a column is the strongest: what counts up never falls either.
        if not settled.isdisjoint([rule.columns, rule.columns[-1:], rule.columns[:1]]):
            continue
        if not end or (broken := rule.broken(part)).mean() > _MOST_BROKEN:
            continue
        chance = rule.broken(mixed)
        if chance.sum() < max(_FEWEST_BY_CHANCE, _SHARE_BY_CHANCE * end, 20 * broken.sum()):
            continue
        if are_enough(head.people[chance]) and rule.broken(real).mean() <= _MOST_BROKEN:
            settled.update([rule.columns] * (rule.threshold is BROKEN_RULE))
            yield rule


def _candidates(evidence: LinkedEvidence, name: str, link: Link) -> Iterator[CrossRule]:
    columns, order = evidence.columns(name), evidence.keys[name].order
    numbers = [one for one in columns if one.kind is Kind.NUMBER][:_MOST_NUMBERS]
    label, among = partial(evidence.named, name), f"for each {evidence.parent_named(link)}"
    has_order = any(one.name == order for one in columns)
    if order and has_order:
        text = f"{label(order)} never falls from row to row {among}"
        yield CrossRule((order,), text, _runs_backwards, thresholds.TIME_BACKWARDS)
    for one in evidence.columns(name, with_fixed=True):
        text = f"{label(one.name)} stays the same {among}"
        yield CrossRule((one.name,), text, partial(_changes, one))
    for one in columns:
        own = (one.name,)
        text = f"{label(one.name)} counts the rows {among}"
        yield CrossRule(own, text, partial(_miscounts, one.name))
        if has_order and one.name != order and one.kind.is_ordered:
            text = f"{label(one.name)} never falls over time {among}"
            yield CrossRule(own, text, partial(_falls, one.name))
    for total, part in permutations(numbers if has_order else (), 2):
        text = f"{label(total.name)} moves by {label(part.name)} from row to row"
        yield CrossRule((total.name, part.name), text, partial(_drifts, total, part))
    pairs = [one.columns for one in evidence.keys[name].links if one != link]
    categories = [one.name for one in columns if one.kind is Kind.CATEGORY]
    pairs += [(one,) for one in categories]
    if order and has_order:
        pairs += [(order,), *((order, one) for one in categories if one != order)]
    for unique in pairs:
        text = f"no {listed(map(label, unique))} comes twice {among}"
        yield CrossRule(unique, text, partial(_repeats, unique))
    terms = [(), *((one,) for one in numbers), *combinations(numbers[: _MOST_NUMBERS // 2], 2)]
    totals = [one for one in evidence.columns(link.parent) if one.kind is Kind.NUMBER]
    for total in totals[:_MOST_NUMBERS]:
        for factors in terms:
            what = f"the sum of {' times '.join(label(one.name) for one in factors)}"
            what = what if factors else f"the number of its {evidence.rows_named(name)}"
            text = f"{evidence.named(link.parent, total.name)} is {what}"
            names = (*(one.name for one in factors), total.name)
            yield CrossRule(names, text, partial(_is_missummed, total, factors))


def _runs_backwards(family: _Family) -> np.ndarray:
    return family.rows.follows & (np.diff(family.times, prepend=np.nan) < 0)


def _changes(column: Column, family: _Family) -> np.ndarray:
    cells = family.rows.frame[column.name]
    return family.rows.follows & (cells != cells.shift()).fill_null(False).to_numpy()


def _miscounts(name: str, family: _Family) -> np.ndarray:
    """Rows of one time may come in any order, so only the set of numbers is tested."""
    numbers = family.numbers(name)
    rising = numbers[np.lexsort((numbers, family.rows.parents))]
    return family.rows.follows & (np.diff(rising, prepend=np.nan) != 1)


def _falls(name: str, family: _Family) -> np.ndarray:
    return family.steps(name) < 0


def _drifts(total: Column, part: Column, family: _Family) -> np.ndarray:
    change = np.abs(np.abs(family.steps(total.name)) - np.abs(family.numbers(part.name)))
    return change > max(total.step, part.step) / 2 + 1e-6


def _repeats(names: tuple[str, ...], family: _Family) -> np.ndarray:
    frame = pl.DataFrame([family.rows.frame[name].alias(str(j)) for j, name in enumerate(names)])
    # Two pooled categories need not be the same one.
    is_filled = pl.all_horizontal((pl.all().cast(pl.String) != OTHER).fill_null(False))
    is_repeat = ~pl.struct(pl.all()).is_first_distinct() & is_filled
    return frame.with_columns(parent=family.rows.parents).select(is_repeat).to_series().to_numpy()


def _is_missummed(total: Column, factors: tuple[Column, ...], family: _Family) -> np.ndarray:
    rows = family.rows
    terms = np.prod([np.ones(len(rows)), *(family.numbers(one.name) for one in factors)], axis=0)
    sums = np.bincount(rows.parents, np.nan_to_num(terms))[rows.parents]
    stated = family.parents[total.name].to_numpy()[rows.parents]
    # Each term may have been rounded.
    leeway = total.step * (0.5 + (total.step < 1) * np.repeat(rows.sizes, rows.sizes) / 2)
    return np.abs(stated - sums) > leeway + 1e-9 * np.abs(sums)
