"""The records of a linked model as JSON data and named arrays, and back."""

from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np
import polars as pl

from tabletwin.records import from_data, to_data
from tabletwin.synthesis.decoder import Decoder
from tabletwin.synthesis.generators.base import State
from tabletwin.synthesis.generators.registry import generator_class
from tabletwin.synthesis.generators.trees.context import ContextTrees
from tabletwin.synthesis.linked.flat import FlatModel
from tabletwin.synthesis.linked.histories.history import History
from tabletwin.synthesis.linked.histories.rows import RowModel
from tabletwin.synthesis.linked.histories.series import Series
from tabletwin.synthesis.linked.histories.times.anchored_numbers import AnchoredNumber, Attempt
from tabletwin.synthesis.linked.histories.times.recurrences import Recurrences
from tabletwin.synthesis.linked.histories.times.schedule import Counts, Schedule
from tabletwin.synthesis.linked.histories.times.timeline import Timeline
from tabletwin.synthesis.linked.references import LookupRows
from tabletwin.synthesis.linked.subjects import ChildModel, Subjects
from tabletwin.tables.encoded import Feature

Arrays = dict[str, np.ndarray]
# The records that hold arrays somewhere within. All others are plain data.
_OPENED = (
    Subjects,
    ChildModel,
    LookupRows,
    History,
    Timeline,
    Schedule,
    RowModel,
    Series,
    Counts,
    Recurrences,
    AnchoredNumber,
    Attempt,
)


def dump_subjects(subjects: Subjects, arrays: Arrays) -> Any:
    return _dump(subjects, Subjects, "subjects", arrays)


def load_subjects(data: Any, arrays: Arrays) -> Subjects:
    return _load(data, Subjects, "subjects", arrays)


def _dump(value: Any, kind: Any, path: str, arrays: Arrays) -> Any:
    """Return a value's data, and add its arrays under names that start with `path`."""
    if value is None:
        return None
    kind = _required(kind)
    if kind in _OPENED:
        hints = get_type_hints(kind)
        return {n: _dump(getattr(value, n), hints[n], f"{path}/{n}", arrays) for n in _names(kind)}
    if get_origin(kind) is dict and (inner := get_args(kind)[1]) in _OPENED:
        items = enumerate(value.items())
        return {name: _dump(one, inner, f"{path}/{at}", arrays) for at, (name, one) in items}
    if get_origin(kind) is tuple and (inner := get_args(kind)[0]) in _OPENED:
        return [_dump(one, inner, f"{path}/{at}", arrays) for at, one in enumerate(value)]
    if kind is ContextTrees:
        arrays |= value.arrays(path)
        return {"features": [to_data(one) for one in value.features], "constants": value.constants}
    if kind is FlatModel:
        state = value.fitted.state() if value.fitted else State({}, {})
        arrays |= {f"{path}/{name}": array for name, array in state.arrays.items()}
        decoder = _dump(value.decoder, Decoder, path, arrays)
        return {"generator": value.generator, "decoder": decoder, "settings": state.settings}
    if kind is pl.DataFrame:
        return [[one.name, one.dtype == pl.Float64, one.to_list()] for one in value.iter_columns()]
    return value.to_dict() if kind is Decoder else to_data(value, kind=kind)


def _load(data: Any, kind: Any, path: str, arrays: Arrays) -> Any:
    """Damage raises whatever error it meets."""
    if data is None and kind is not _required(kind):
        return None
    kind = _required(kind)
    if kind in _OPENED:
        hints = get_type_hints(kind)
        return kind(**{n: _load(data[n], hints[n], f"{path}/{n}", arrays) for n in _names(kind)})
    if get_origin(kind) is dict and (inner := get_args(kind)[1]) in _OPENED:
        items = enumerate(data.items())
        return {name: _load(one, inner, f"{path}/{at}", arrays) for at, (name, one) in items}
    if get_origin(kind) is tuple and (inner := get_args(kind)[0]) in _OPENED:
        return tuple(_load(one, inner, f"{path}/{at}", arrays) for at, one in enumerate(data))
    if kind is ContextTrees:
        features = tuple(from_data(Feature, one, path) for one in data["features"])
        constants = from_data(dict[str, float | None], data["constants"], path)
        return ContextTrees(features, (), constants).restored(path, arrays)
    if kind is FlatModel:
        decoder, fitted = _load(data["decoder"], Decoder | None, path, arrays), None
        if decoder and decoder.varying:
            own = {n[len(path) + 1 :]: one for n, one in arrays.items() if n.startswith(f"{path}/")}
            state = State(data["settings"], own)
            fitted = generator_class(data["generator"]).restore(decoder.varying, state)
            fitted = fitted.avoiding(decoder.avoidable_rules)
        return FlatModel(data["generator"], decoder, fitted)
    if kind is pl.DataFrame:
        return pl.DataFrame(
            [
                pl.Series(n, cells, pl.Float64 if is_number else pl.String)
                for n, is_number, cells in data
            ]
        )
    return Decoder.from_dict(data) if kind is Decoder else from_data(kind, data, path)


def _required(kind: Any) -> Any:
    return get_args(kind)[0] if isinstance(kind, UnionType) else kind


def _names(kind: Any) -> list[str]:
    assert is_dataclass(kind)
    return [one.name for one in fields(kind)]
