"""From a table to a problem: which columns are features, and which rows have a target."""

from dataclasses import dataclass, replace

import polars as pl

from tabletwin.errors import InputError
from tabletwin.privacy.holders import category_holders, has_repeats
from tabletwin.ranking.problem import Problem
from tabletwin.stats.targets import Task
from tabletwin.tables.encoded import Encoded, Feature, describe_features, encode
from tabletwin.tables.schema.columns import Column, Kind, Schema
from tabletwin.tables.table import Table

_FEWEST_ROWS = 4
# Categories of fewer people than this are too thin to score. A small table would have few left.
_THIN, _THIN_IF_SMALL = 5, 2
_SMALL = 100


@dataclass(frozen=True)
class RankingInput:
    problem: Problem
    target: Feature
    task: Task
    # Why each column that is no feature is left out.
    left_out: dict[str, str]


def build_problem(table: Table, target: str, seed: int) -> RankingInput:
    outcome = _target_feature(table, table.column(target))
    values = outcome.encode(table.frame[target])
    task = Task.infer(outcome.is_categorical, values)
    rows, known = task.target(values)
    if len(rows) < _FEWEST_ROWS or not known.varies:
        fault = "has one value only" if len(rows) >= _FEWEST_ROWS else f"has {len(rows)} values"
        raise InputError(
            f"{table.name}: the target {target!r} {fault}, so nothing can be ranked. "
            "Choose another target, or give more rows."
        )
    features, left_out = _features_beside(table, target)
    if not features.features:
        raise InputError(
            f"{table.name}: there is no number, date or category to rank beside {target!r}. "
            "If a column's kind was inferred wrongly, set it in a schema file."
        )
    people = table.people()[rows] if has_repeats(table.people()) else None
    features = features if len(rows) == len(features) else features.take(rows)
    return RankingInput(Problem(features, known, people, seed), outcome, task, left_out)


def _features_beside(table: Table, target: str) -> tuple[Encoded, dict[str, str]]:
    """Encode the features in order of name, so that the order of the columns changes nothing."""
    others = sorted((c for c in table.schema.columns if c.name != target), key=lambda c: c.name)
    left_out = {c.name: reason for c in others if (reason := _reason_to_leave(table, c))}
    kept = tuple(column for column in others if column.name not in left_out)
    holders = _THIN if table.frame.height >= _SMALL else _THIN_IF_SMALL
    features = features_held_by(replace(table, schema=replace(table.schema, columns=kept)), holders)
    return encode(table.frame, features), left_out


def features_held_by(table: Table, least: int) -> tuple[Feature, ...]:
    """Describe the columns for scoring. No category reaches a ranking's output."""

    def categories(cells: pl.Series) -> pl.Series:
        return category_holders(cells, table.people()).filter(pl.col("holders") >= least)[
            "category"
        ]

    return describe_features(table, categories)


def _reason_to_leave(table: Table, column: Column) -> str | None:
    if column.name == table.schema.entity or column.kind is Kind.IDENTIFIER:
        return "an identifier"
    if column.kind is Kind.TEXT:
        return "free text"
    if column.kind.is_categorical and 2 < table.frame[column.name].n_unique() == table.frame.height:
        return "an identifier"
    return None


def _target_feature(table: Table, column: Column) -> Feature:
    if reason := _reason_to_leave(table, column):
        raise InputError(
            f"{table.name}: the target {column.name!r} is taken for {reason}. "
            "Choose another target, or set its kind in a schema file."
        )
    return features_held_by(replace(table, schema=Schema((column,))), 1)[0]
