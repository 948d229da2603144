"""Real values that point at a person: identifiers, free text, rare labels and lone extremes."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from tabletwin.auditing.checks.copies import is_among
from tabletwin.auditing.evidence import Evidence, Side
from tabletwin.auditing.judging import ALPHA, Size, condensed
from tabletwin.auditing.results import Area, CheckResult, Figure, Finding, Severity, Sheet
from tabletwin.auditing.wording import listed, rows_of
from tabletwin.stats.significance import Rate
from tabletwin.tables.encode import MIN_HOLDERS, OTHER
from tabletwin.tables.schema import Column, Kind, Role

TITLE = "Identifiers and rare values"
ABOUT = (
    f"Looks for real identifiers, free text, labels and extremes that fewer than {MIN_HOLDERS} "
    "people hold."
)
AREAS = (Area.PRIVACY,)

_ANY = Size(0.0)
# Two people may share a name or a phrase by chance, even where no two real rows do.
_COINCIDENCES = 2
# A generator that knows a column's bounds and labels is bound to repeat a few rare values.
_MANY_VALUES = 10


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
    columns = [column for column in schema.columns if column.name in names]
    personal = [c for c in columns if not c.kind.is_modelled or c.name == schema.entity]
    carried = [
        _values(evidence, column, "free text" if column.kind is Kind.TEXT else "identifier")
        for column in personal
    ]
    real = evidence.real.encoded
    for j, feature in enumerate(real.features):
        if not feature.is_label:
            carried.append(_extremes(evidence, j))
        elif (real.values[:, j] == feature.other).any():
            carried.append(_values(evidence, schema[feature.name], "rare label"))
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
            f"Values that fewer than {MIN_HOLDERS} real people hold occur in {listed(by_chance)}. "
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
            f"{rows} have a value of {column.name} that fewer than {MIN_HOLDERS} real people "
            "hold; pool or clip such values before sharing."
        )
    elif _is_renumbering(evidence, column):
        code, severity = "reused-keys", Severity.WARN
        text = (
            f"{rows} have a {column.name} that a different real row has, and could be mistaken "
            "for it; number them outside the real range."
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
    for side in (evidence.real, evidence.synthetic):
        numbers = side.table.frame[column.name].drop_nulls().cast(pl.Int64, strict=False)
        if numbers.has_nulls() or np.ptp(numbers.to_numpy().astype(float)) > 2 * side.rows:
            return False
    return True


def _values(evidence: Evidence, column: Column, what: str) -> _Carried:
    real, holdout = evidence.real, evidence.holdout

    def rare_and_chance() -> tuple[np.ndarray, Rate]:
        held = _hashes(real, column.name)
        values, holders = np.unique(held, return_counts=True)
        entity = real.table.schema.entity
        if column.name == entity:
            holders = np.ones_like(holders)
        elif entity is not None and not real.table.source:
            each_once = real.table.frame.select(
                pl.col(column.name).alias("value"), person=real.people
            ).unique()
            holders = np.unique(_hash_chunk("value", each_once), return_counts=True)[1]
        rare = values[holders < MIN_HOLDERS]
        # Left out in turn, a row has a rare value if 1 to 4 others hold it (Good-Turing).
        shared = holders[(holders > 1) & (holders <= MIN_HOLDERS)]
        clumps = real.clumping * (shared @ shared / shared.sum() if len(shared) else 1)
        own = Rate(shared.sum() * len(held) / max(holders.sum(), 1), real.rows, clumps)
        if not holdout or column.name not in holdout.table.schema.names:
            return rare, own
        fresh = Rate(is_among(_hashes(holdout, column.name), rare).sum(), holdout.rows, clumps)
        return rare, max(own, fresh, key=lambda rate: rate.share)

    rare, chance = evidence.shared(("rare values", column.name), rare_and_chance)
    theirs = _hashes(evidence.synthetic, column.name)
    hits = theirs[is_among(theirs, rare)]
    rate = Rate(len(hits), evidence.synthetic.rows, chance.clumping)
    return _Carried(column, what, rate, chance, len(np.unique(hits)))


def _hashes(side: Side, name: str) -> np.ndarray:
    return np.sort(np.concatenate(list(side.table.map(partial(_hash_chunk, name)))))


def _hash_chunk(name: str, chunk: pl.DataFrame) -> np.ndarray:
    values = chunk[name].drop_nulls()
    return values.filter(values != OTHER).hash().to_numpy()


def _extremes(evidence: Evidence, place: int) -> _Carried:
    """Count the synthetic numbers that equal a real one beyond the safe range."""
    real, synthetic = evidence.real, evidence.synthetic
    ours, theirs = real.encoded.values[:, place], synthetic.encoded.values[:, place]
    low, high = evidence.terms.safe[place]
    lone = ours[(ours < low) | (ours > high)]
    repeats = np.unique(lone, return_counts=True)[1]
    hits = theirs[np.isin(theirs, lone)]
    # Whole numbers near the ends meet by chance, about as often as there are such real values.
    is_coarse = real.encoded.features[place].step > 0
    chance = Rate(len(lone) if is_coarse else repeats[repeats > 1].sum(), len(real), real.clumping)
    column = real.table.schema[evidence.terms.names[place]]
    rate = Rate(len(hits), len(synthetic), synthetic.clumping)
    return _Carried(column, "lone extreme", rate, chance, len(np.unique(hits)))
