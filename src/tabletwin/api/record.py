"""A twin's record: which file it is, how it was made, and what was done to each column."""

import hashlib
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import polars as pl

from tabletwin.privacy.holders import ENOUGH_PEOPLE
from tabletwin.rules.values import shown
from tabletwin.synthesis.linked.subjects import Subjects
from tabletwin.synthesis.model import Model
from tabletwin.tables.encoded import OTHER, Feature
from tabletwin.tables.linked.dataset import Dataset
from tabletwin.tables.schema.columns import Column, Kind, Role
from tabletwin.version import __version__
from tabletwin.wording import listed


def run_record(
    seed: int | None, settings: Mapping[str, Any], sources: Iterable[Path] = ()
) -> dict[str, Any]:
    """`files` is filled once they are written. Of the `sources`, a pipe cannot be read again."""
    return {
        "date": datetime.now(UTC).date().isoformat(),
        "version": __version__,
        "seed": seed,
        "settings": {name: text for name, value in settings.items() if (text := _spelled(value))},
        "real_files": {one.name: _sha256(one) for one in sources if one.is_file() or one.is_dir()},
        "files": [],
    }


def file_record(path: Path, model: Model, chunks: Iterable[pl.DataFrame]) -> dict[str, Any]:
    """Describe a written table by its model and its own rows, and by no real row."""
    decoder = model.decoder
    features, rows, pooled = {one.name: one for one in decoder.features}, 0, set[str]()
    categorical = [one.name for one in decoder.schema.columns if one.kind.is_categorical]
    for chunk in chunks:
        rows += chunk.height
        pooled.update(name for name in categorical if (chunk[name] == OTHER).any())
    columns = [
        {
            "name": column.name,
            "kind": column.kind.value,
            "treatment": _treatment(column, features[column.name], model, column.name in pooled)
            if column.kind.is_modelled
            else _replacement(column),
        }
        for column in decoder.schema.columns
    ]
    rules = [rule.text for rule in decoder.enforcer.rules if rule.exact]
    identity = {"name": path.name, "sha256": _sha256(path), "rows": rows}
    return identity | {"columns": columns, "rules": rules}


def linked_record(path: Path, twin: Dataset, name: str, subjects: Subjects) -> dict[str, Any]:
    """Describe one of the linked tables that were written. Its file may hold the others too."""
    rebuilt, rules = _rebuilt(subjects, name), subjects.rules.get(name, [])
    columns = [
        {
            "name": one.name,
            "kind": one.kind.value,
            "treatment": _linked_treatment(twin, name, one, one.name in rebuilt),
        }
        for one in twin[name].schema.columns
    ]
    label = path.name if path.name.startswith(f"{name}.") else f"{path.name}: {name}"
    identity = {"name": label, "sha256": _sha256(path), "rows": twin[name].rows}
    return identity | {"columns": columns, "rules": rules}


def _rebuilt(subjects: Subjects, name: str) -> set[str]:
    """Return a table's totals, counters and copies of other tables' columns."""
    children = subjects.children
    below = (one for one in children.values() if one.descent.parent == name)
    found = {total.column for child in below for total in child.totals}
    ties = children[name].ties if name in children else subjects.ties
    if ties.name == name:
        found |= {one.column for one in ties.inherited} | {one.column for one in ties.counters}
        found |= {column for one in ties.references for column in one.mirrors}
    return found


def _linked_treatment(twin: Dataset, name: str, column: Column, is_rebuilt: bool) -> str:
    keys = twin.keys[name]
    if keys.public:
        return "Copied as it is, since the table was declared public."
    if parents := [link.parent for link in keys.links if column.name in link.columns]:
        return f"Leads to a row of the twin's own {listed(parents)}."
    if name not in twin.keys.owned and not keys.people and column.role in (None, Role.KEY):
        return f"Real in the rows that {ENOUGH_PEOPLE} refer to. Any other row is made up."
    if is_rebuilt:
        return "Rebuilt from other rows, so that its rules hold."
    if not column.kind.is_modelled:
        return _replacement(column)
    if column.kind.is_ordered:
        return "Drawn by the model. Real values were first capped at round bounds."
    return "Drawn by the model." + " Rare categories are hidden." * (column.kind is Kind.CATEGORY)


def _replacement(column: Column) -> str:
    if column.kind is Kind.TEXT:
        return "Replaced by filler words. Nothing of the real text was learned but its length."
    return "Replaced by made-up values, which lead to no real record."


def _treatment(column: Column, feature: Feature, model: Model, is_pooled: bool) -> str:
    decoder = model.decoder
    if column.name in decoder.constants:
        is_empty = decoder.constants[column.name] is None
        return "Left empty." if is_empty else "Learned as one value, the same in every row."
    learned = decoder.parts.main_part(column.name)
    if all(one.name != learned for one in decoder.reduced):
        return "Rebuilt from other columns."
    if model.guarantee:
        rare = " Rare categories are lost, unless they were declared."
        return "Drawn from noisy counts." + rare * (column.kind is Kind.CATEGORY)
    if feature.is_categorical:
        rare = f"are pooled as {OTHER}" if is_pooled else "never appear"
        return "Drawn by the model." + f" Rare categories {rare}." * (column.kind is Kind.CATEGORY)
    if any(one.whole.name == column.name for one in decoder.codes.splits):
        return "Drawn by the model, apart from its codes or words. The true values were capped."
    ends = (shown(feature, end) for end in decoder.ranges.get(column.name, ()))
    how = "Drawn by the model" + ", in parts" * (learned != column.name)
    return f"{how}. Real values were first capped at {listed(ends) or 'round bounds'}."


def _spelled(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{name}={one}" for name, one in value.items())
    if isinstance(value, list | tuple):
        return "; ".join(map(str, value))
    return "" if value is None else str(value)


def _sha256(path: Path) -> str:
    """A folder's digest is that of its files' digests, in the order of their paths."""
    if path.is_dir():
        digests = (_sha256(one) for one in sorted(path.rglob("*")) if one.is_file())
        return hashlib.sha256("".join(digests).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
