"""Real values that point at a person: identifiers, free text, rare categories and lone extremes."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from tabletwin.auditing import thresholds
from tabletwin.auditing.evidence import Evidence, TableView
from tabletwin.auditing.privacy.controls import fresh_holdout
from tabletwin.auditing.privacy.copies import Copies
from tabletwin.auditing.results import Area, DetailTable, Figure, Finding, Output
from tabletwin.auditing.verdicts import condensed
from tabletwin.auditing.wording import rows_of
from tabletwin.privacy.holders import FEW_PEOPLE, category_holders, has_repeats, is_shared
from tabletwin.stats.significance import Rate, binomial_above
from tabletwin.stats.sorted_keys import is_among, is_repeated
from tabletwin.tables.encoded import OTHER
from tabletwin.tables.schema.columns import Column, Kind, Role
from tabletwin.wording import listed

TITLE = "Identifiers and rare values"
ABOUT = f"Looks for real identifiers, free text, categories and extremes that {FEW_PEOPLE} hold."
AREAS = (Area.PRIVACY,)

_FREQUENT, _TAIL_ROWS = 50, 30
_NAMES = (Role.NAME, Role.FIRST_NAME, Role.LAST_NAME)
_KINDS = {
    "identifier": thresholds.REAL_IDENTIFIERS,
    "free text": thresholds.REAL_FREE_TEXT,
    "rare category": thresholds.REAL_RARE_CATEGORIES,
    "lone extreme": thresholds.REAL_LONE_EXTREMES,
}


@dataclass(frozen=True)
class _RareMatches:
    """Synthetic rows with one of a column's rare real values, beside fresh rows' rate."""

    column: Column
    kind: str
    rate: Rate
    chance: Rate
    distinct: int
    # For extremes: the chance that a fresh sample would hold so many distinct ones.
    distinct_p: float = 1.0


def run(evidence: Evidence) -> Output:
    schema, names = evidence.real.table.schema, evidence.synthetic.table.schema.names
    real, total = evidence.real.encoded, evidence.synthetic.rows
    kinds = {
        column.name: "free text" if column.kind is Kind.TEXT else "identifier"
        for column in schema.columns
        if column.name in names and column.name not in real.names
    }
    for feature in real.features:
        if feature.is_categorical and (real[feature.name] == feature.other).any():
            kinds[feature.name] = "rare category"
    frequent = {name: _frequent_categories(evidence.real, name) for name in kinds}
    known = evidence.shared("rare values", lambda: _rare_values(evidence, frequent))
    theirs = _hashes(evidence.synthetic, frequent)
    matches = [_extremes(evidence, int(j)) for j in np.flatnonzero(~real.is_categorical)]
    for name, kind in kinds.items():
        rare, chance = known[name]
        hits = theirs[name][is_among(theirs[name], rare)]
        rate = Rate(len(hits), total, chance.design_effect)
        matches.append(_RareMatches(schema[name], kind, rate, chance, len(np.unique(hits))))
    findings = [found for one in matches if (found := _finding(evidence, one, len(matches)))]
    yield from condensed(findings)
    # Names and keys matter most, and come first.
    by_urgency = sorted(matches, key=lambda one: one.column.kind.is_modelled)
    for kind in dict.fromkeys(one.kind for one in by_urgency):
        count = sum(one.rate.hits for one in matches if one.kind == kind)
        usual = sum(one.chance.share for one in matches if one.kind == kind) * total
        key = f"{kind.replace(' ', '-')}-matches"
        yield Figure(
            key,
            f"Cells with {'real' if kind == 'free text' else 'a real'} {kind}",
            count,
            round(usual),
        )
    rows = [
        (one.column.name, one.kind, one.rate.hits, round(one.chance.share * one.rate.rows))
        for one in matches
        if one.rate.hits
    ]
    if rows:
        header = "column", "what", "rows", "in a fresh sample"
        yield DetailTable("Real values carried over", header, rows)
    named = {name for finding in findings for name in finding.columns}
    if by_chance := [name for name, *_ in rows if name not in named]:
        yield (
            f"Real values that {FEW_PEOPLE} hold occur in {listed(by_chance)}. Fresh real rows "
            "would have some too, so that is no finding; the table below counts them."
        )


def _finding(evidence: Evidence, matches: _RareMatches, tests: int) -> Finding | None:
    column, rate, chance = matches.column, matches.rate, matches.chance
    threshold, is_personal = _KINDS[matches.kind], matches.kind in ("identifier", "free text")
    if is_personal and not chance.hits:
        may_coincide = column.kind is Kind.TEXT or column.role in _NAMES
        is_many, p = rate.hits > thresholds.COINCIDENCES * may_coincide, 0.0
    else:
        is_many, p = rate.share > threshold.times * chance.share, rate.above(chance)
    if not is_personal:
        fault = f"have a real value of {column.name} that {FEW_PEOPLE} hold"
        remedy = "pool or cap such values before sharing"
    elif _is_renumbering(evidence, column):
        threshold, remedy = thresholds.REUSED_KEYS, "number them outside the real range"
        fault = (
            f"have a value of {column.name} that a different real row has, and could be mistaken "
            "for it"
        )
    else:
        fault = f"carry a real {column.name}"
        remedy = "do not share this table until that column is replaced or dropped"
    severity = threshold.severity(matches.distinct, p if is_many else 1.0, tests)
    exact = thresholds.EXACT_EXTREMES.severity(matches.distinct, matches.distinct_p, tests)
    # Copied rows bring their extremes along, and their own check says it better.
    if exact and not Copies.of(evidence).severity:
        severity = exact
    text = f"{rows_of(rate.hits, evidence.synthetic.rows)} {fault}; {remedy}."
    return threshold.finding(severity, [column.name], rate.hits, text) if severity else None


def _is_renumbering(evidence: Evidence, column: Column) -> bool:
    """Whether both tables merely count their rows, so that keys are bound to meet."""
    for view in (evidence.real, evidence.synthetic):
        numbers = view.table.frame[column.name].drop_nulls().cast(pl.Int64, strict=False)
        if numbers.has_nulls() or np.ptp(numbers.to_numpy().astype(float)) > 2 * view.rows:
            return False
    return True


def _frequent_categories(real: TableView, name: str) -> list[str]:
    """Return the categories that are far from rare, which need not be counted."""
    if name not in real.encoded.names:
        return []
    counts = real.table.frame[name].alias("value").value_counts()
    common = set(real.encoded.feature(name).categories)
    return list(common & set(counts.filter(pl.col("count") > _FREQUENT)["value"]))


def _rare_values(
    evidence: Evidence, frequent: dict[str, list[str]]
) -> dict[str, tuple[np.ndarray, Rate]]:
    """Return each column's rare values as sorted hashes, and how often a fresh row has one."""
    real, holdout = evidence.real, fresh_holdout(evidence)
    entity = real.table.schema.entity
    held_out, found = _hashes(holdout, frequent) if holdout else {}, {}
    for name, hashes in _hashes(real, frequent).items():
        values, holders = np.unique(hashes, return_counts=True)
        if name == entity:
            holders = np.ones_like(holders)
        elif has_repeats(real.people) and not real.table.source:
            held = category_holders(real.table.frame[name], real.people)
            held = held.filter(held["category"].hash().is_in(pl.Series(values).implode()))
            holders = held.sort(pl.col("category").hash())["holders"].to_numpy()
        rare = values[~is_shared(holders)]
        # Left out in turn, a row has a rare value if others hold it, but too few (Good-Turing).
        shared = holders[(holders > 1) & ~is_shared(holders - 1)]
        effect = real.design_effect * (shared @ shared / shared.sum() if len(shared) else 1)
        rates = [Rate(shared.sum() * len(hashes) / max(holders.sum(), 1), real.rows, effect)]
        if holdout and name in held_out:
            rates.append(Rate(is_among(held_out[name], rare).sum(), holdout.rows, effect))
        found[name] = rare, max(rates, key=lambda rate: rate.share)
    return found


def _hashes(view: TableView, frequent: dict[str, list[str]]) -> dict[str, np.ndarray]:
    wanted = {name: common for name, common in frequent.items() if name in view.table.schema.names}
    chunks = list(view.table.map(partial(_hash_chunk, wanted))) if wanted else []
    return {name: np.sort(np.concatenate([one.pop(name) for one in chunks])) for name in wanted}


def _hash_chunk(frequent: dict[str, list[str]], chunk: pl.DataFrame) -> dict[str, np.ndarray]:
    return {
        name: chunk[name].filter(~chunk[name].is_in([*common, OTHER])).hash().to_numpy()
        for name, common in frequent.items()
    }


def _extremes(evidence: Evidence, j: int) -> _RareMatches:
    """Count the synthetic numbers that equal a real one beyond the bounds."""
    real, synthetic = evidence.real, evidence.synthetic
    ours, theirs = real.encoded.values[:, j], synthetic.encoded.values[:, j]
    low, high = evidence.encoding.bounds[j]
    lone = ours[(ours < low) | (ours > high)]
    repeats = np.unique(lone, return_counts=True)[1]
    hits = theirs[np.isin(theirs, lone)]
    # Whole numbers near the ends meet by chance, about as often as there are such real values.
    is_coarse = real.encoded.features[j].step > 0
    expected = len(lone) if is_coarse else repeats[repeats > 1].sum()
    chance = Rate(expected, len(real), real.design_effect)
    column = real.table.schema[evidence.names[j]]
    rate = Rate(len(hits), len(synthetic), synthetic.design_effect)
    distinct = len(np.unique(hits))
    # A real extreme recurs in a fresh sample no more often than values near the ends repeat.
    recurs = 1 - (1 - _tail_repeats(ours)) ** (len(synthetic) / len(real)) if distinct else 1.0
    p = binomial_above(distinct, len(repeats) - distinct, recurs)
    return _RareMatches(column, "lone extreme", rate, chance, distinct, p)


def _tail_repeats(values: np.ndarray) -> float:
    """The share of a column's outermost rows whose value recurs, at the end where it is higher."""
    repeats = is_repeated(np.sort(values[~np.isnan(values)]))
    ends = repeats[:_TAIL_ROWS], repeats[-_TAIL_ROWS:]
    return max((end.sum() + 0.5) / (len(end) + 1) for end in ends)
