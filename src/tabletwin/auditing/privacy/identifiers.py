"""Real values that point at a person: identifiers, free text, rare labels and lone extremes."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from tabletwin.auditing.evidence import Evidence, TableView
from tabletwin.auditing.results import Area, CheckResult, Figure, Finding, Severity, Sheet
from tabletwin.auditing.thresholds import ALPHA, Threshold, condensed
from tabletwin.auditing.wording import rows_of
from tabletwin.privacy.holders import FEW_PEOPLE, category_holders, has_repeats, is_shared
from tabletwin.stats.significance import Rate
from tabletwin.stats.sorted_keys import is_among
from tabletwin.tables.encoded import OTHER
from tabletwin.tables.schema.columns import Column, Kind, Role
from tabletwin.wording import listed

TITLE = "Identifiers and rare values"
ABOUT = f"Looks for real identifiers, free text, labels and extremes that {FEW_PEOPLE} hold."
AREAS = (Area.PRIVACY,)

_ANY = Threshold(0.0)
# Two people may share a name or a phrase by chance, even where no two real rows do.
_COINCIDENCES = 2
# A generator that knows a column's bounds and labels is bound to repeat a few rare values.
_MANY_VALUES = 10
_FREQUENT = 50


@dataclass(frozen=True)
class _Carried:
    """Synthetic rows with one of a column's rare real values, beside fresh rows' rate."""

    column: Column
    what: str
    rate: Rate
    chance: Rate
    distinct: int


def run(evidence: Evidence) -> CheckResult:
    schema, names = evidence.real.table.schema, evidence.synthetic.table.schema.names
    real = evidence.real.encoded
    kinds = {
        column.name: "free text" if column.kind is Kind.TEXT else "identifier"
        for column in schema.columns
        if column.name in names and column.name not in real.names
    }
    kinds |= {
        feature.name: "rare label"
        for feature in real.features
        if feature.is_categorical and (real[feature.name] == feature.other).any()
    }
    frequent = {name: _frequent_labels(evidence.real, name) for name in kinds}
    known = evidence.shared("rare values", lambda: _rare_values(evidence, frequent))
    theirs = _hashes(evidence.synthetic, frequent)
    carried = [_extremes(evidence, int(j)) for j in np.flatnonzero(~real.is_categorical)]
    for name, what in kinds.items():
        rare, chance = known[name]
        hits = theirs[name][is_among(theirs[name], rare)]
        rate = Rate(len(hits), evidence.synthetic.rows, chance.design_effect)
        carried.append(_Carried(schema[name], what, rate, chance, len(np.unique(hits))))
    findings = [found for one in carried if (found := _judge(evidence, one, len(carried)))]
    figures = []
    for what in dict.fromkeys(one.what for one in carried):
        alike = [one for one in carried if one.what == what]
        usual = sum(one.chance.share for one in alike) * evidence.synthetic.rows
        figures.append(
            Figure(
                f"Cells with a real {what}", sum(one.rate.hits for one in alike), round(usual, 1)
            )
        )
    present = [one for one in carried if one.rate.hits]
    named = {finding.columns[0] for finding in findings}
    notes = []
    if by_chance := [one.column.name for one in present if one.column.name not in named]:
        notes.append(
            f"Real values that {FEW_PEOPLE} hold occur in {listed(by_chance)}. "
            "Fresh real rows would have some too, so that is no finding; the table below counts "
            "them."
        )
    rows = tuple(
        (one.column.name, one.what, one.rate.hits, one.chance.share * one.rate.rows)
        for one in present
    )
    sheet = Sheet("Real values carried over", ("column", "what", "rows", "in a fresh sample"), rows)
    return CheckResult(
        notes=tuple(notes),
        findings=condensed(findings),
        figures=tuple(figures),
        sheets=(sheet,) if rows else (),
    )


def _judge(evidence: Evidence, carried: _Carried, tests: int) -> Finding | None:
    column, rate, chance = carried.column, carried.rate, carried.chance
    is_personal = carried.what in ("identifier", "free text")
    may_coincide = column.kind is Kind.TEXT or column.role in (
        Role.NAME,
        Role.FIRST_NAME,
        Role.LAST_NAME,
    )
    if is_personal and not chance.hits:
        is_found = rate.hits > _COINCIDENCES * may_coincide
    else:
        is_found = rate.share > 1.5 * chance.share and rate.above(chance) * tests < ALPHA
    if not is_found or (not is_personal and carried.distinct < _MANY_VALUES):
        return None
    rows = rows_of(rate.hits, evidence.synthetic.rows)
    if not is_personal:
        code, severity = f"real-{carried.what.replace(' ', '-')}s", Severity.WARN
        text = (
            f"{rows} have a real value of {column.name} that {FEW_PEOPLE} "
            "hold; pool or clip such values before sharing."
        )
    elif _is_renumbering(evidence, column):
        code, severity = "reused-keys", Severity.WARN
        text = (
            f"{rows} have a value of {column.name} that a different real row has, and could be "
            "mistaken for it; number them outside the real range."
        )
    else:
        code, severity = (
            "real-free-text" if column.kind is Kind.TEXT else "real-identifiers",
            Severity.FAIL,
        )
        text = (
            f"{rows} carry a real {column.name}; do not share this table until that column is "
            "replaced or dropped."
        )
    return Finding(code, Area.PRIVACY, severity, (column.name,), int(rate.hits), text)


def _is_renumbering(evidence: Evidence, column: Column) -> bool:
    """Whether both tables merely count their rows, so that keys are bound to meet."""
    for view in (evidence.real, evidence.synthetic):
        numbers = view.table.frame[column.name].drop_nulls().cast(pl.Int64, strict=False)
        if numbers.has_nulls() or np.ptp(numbers.to_numpy().astype(float)) > 2 * view.rows:
            return False
    return True


def _frequent_labels(real: TableView, name: str) -> list[str]:
    """Return the labels that are far from rare, which need not be counted."""
    if name not in real.encoded.names:
        return []
    counts = real.table.frame[name].alias("label").value_counts()
    common = set(real.encoded.feature(name).categories)
    return list(common & set(counts.filter(pl.col("count") > _FREQUENT)["label"]))


def _rare_values(
    evidence: Evidence, frequent: dict[str, list[str]]
) -> dict[str, tuple[np.ndarray, Rate]]:
    """Return each column's rare values as sorted hashes, and how often a fresh row has one."""
    real, holdout, entity = evidence.real, evidence.holdout, evidence.real.table.schema.entity
    held_out, found = _hashes(holdout, frequent) if holdout else {}, {}
    for name, hashes in _hashes(real, frequent).items():
        values, holders = np.unique(hashes, return_counts=True)
        if name == entity:
            holders = np.ones_like(holders)
        elif has_repeats(real.people) and not real.table.source:
            held = category_holders(real.table.frame[name], real.people)
            held = held.filter(held["label"].hash().is_in(pl.Series(values).implode()))
            holders = held.sort(pl.col("label").hash())["holders"].to_numpy()
        rare = values[~is_shared(holders)]
        # Left out in turn, a row has a rare value if others hold it, but too few (Good-Turing).
        shared = holders[(holders > 1) & ~is_shared(holders - 1)]
        clumps = real.design_effect * (shared @ shared / shared.sum() if len(shared) else 1)
        rates = [Rate(shared.sum() * len(hashes) / max(holders.sum(), 1), real.rows, clumps)]
        if holdout and name in held_out:
            rates.append(Rate(is_among(held_out[name], rare).sum(), holdout.rows, clumps))
        found[name] = rare, max(rates, key=lambda rate: rate.share)
    return found


def _hashes(view: TableView, frequent: dict[str, list[str]]) -> dict[str, np.ndarray]:
    wanted = {name: labels for name, labels in frequent.items() if name in view.table.schema.names}
    chunks = list(view.table.map(partial(_hash_chunk, wanted))) if wanted else []
    return {name: np.sort(np.concatenate([one.pop(name) for one in chunks])) for name in wanted}


def _hash_chunk(frequent: dict[str, list[str]], chunk: pl.DataFrame) -> dict[str, np.ndarray]:
    return {
        name: chunk[name].filter(~chunk[name].is_in([*labels, OTHER])).hash().to_numpy()
        for name, labels in frequent.items()
    }


def _extremes(evidence: Evidence, place: int) -> _Carried:
    """Count the synthetic numbers that equal a real one beyond the safe range."""
    real, synthetic = evidence.real, evidence.synthetic
    ours, theirs = real.encoded.values[:, place], synthetic.encoded.values[:, place]
    low, high = evidence.encoding.safe[place]
    lone = ours[(ours < low) | (ours > high)]
    repeats = np.unique(lone, return_counts=True)[1]
    hits = theirs[np.isin(theirs, lone)]
    # Whole numbers near the ends meet by chance, about as often as there are such real values.
    is_coarse = real.encoded.features[place].step > 0
    chance = Rate(
        len(lone) if is_coarse else repeats[repeats > 1].sum(), len(real), real.design_effect
    )
    column = real.table.schema[evidence.encoding.names[place]]
    rate = Rate(len(hits), len(synthetic), synthetic.design_effect)
    return _Carried(column, "lone extreme", rate, chance, len(np.unique(hits)))
