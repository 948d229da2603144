"""Polars frames and Arrow tables, in and out."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from tabletwin.errors import InputError
from tabletwin.tables.formats.periods import first_days, period_column, period_type
from tabletwin.tables.options import MAX_CELL_BYTES, check_names, usable_name
from tabletwin.tables.origin import Form, parse_type, type_name
from tabletwin.tables.values.cells import to_strings

# The most that a Polars decimal holds.
DECIMAL_DIGITS = 38
_PLAINER = {pl.Categorical: pl.String, pl.Enum: pl.String, pl.Float16: pl.Float32}


def from_polars(frame: pl.DataFrame, table: str) -> tuple[pl.DataFrame, tuple[Form, ...]]:
    """Return the frame with plain types and usable names, and the form of each column."""
    check_names([usable_name(heading, n) for n, heading in enumerate(frame.columns)], table)
    plain = made_plain(frame)
    sources = zip(plain, frame.schema.items(), strict=True)
    return plain, tuple(_form(column, *source, table) for column, source in sources)


def made_plain(frame: pl.DataFrame) -> pl.DataFrame:
    columns = []
    for index, column in enumerate(frame):
        column = column.alias(usable_name(column.name, index))
        if isinstance(column.dtype, pl.BaseExtension):  # such as UUID
            column = column.ext.storage()
        columns.append(column.cast(_PLAINER.get(column.dtype.base_type(), column.dtype)))
    return pl.DataFrame(columns)


def polars_frame(frame: pl.DataFrame, forms: Sequence[Form]) -> pl.DataFrame:
    """Undo `made_plain`."""
    pairs = zip(frame, forms, strict=True)
    return pl.DataFrame({str(form.heading): _categorical(column, form) for column, form in pairs})


def _categorical(column: pl.Series, form: Form) -> pl.Series:
    if form.native == "Enum" or (form.native.startswith("dictionary") and form.is_text):
        return column.cast(pl.Enum(_all_levels(column, form)))
    return column.cast(pl.Categorical) if form.native == "Categorical" else column


def _all_levels(column: pl.Series, form: Form) -> list[str]:
    """Return the form's levels, then any other categories that the column holds."""
    held = to_strings(column.drop_nulls().unique().sort())
    return list(dict.fromkeys([*(form.levels or ()), *held]))


def level_codes(column: pl.Series, form: Form) -> tuple[pl.Series, pl.Series]:
    """Return the levels as strings, and each cell's index among them."""
    levels = pl.Series(_all_levels(column, form), dtype=pl.String)
    return levels, to_strings(column).cast(pl.Enum(levels)).to_physical().cast(pl.Int32)


def from_arrow(data: Any, table: str) -> tuple[pl.DataFrame, tuple[Form, ...]]:
    import pyarrow as pa

    check_names(data.schema.names, table)
    frame, forms = from_polars(arrow_rows(data), table)
    described = []
    for form, field, column in zip(forms, data.schema, data.columns, strict=True):
        if form.native != "Enum":
            form = replace(form, native=period_type(field) or str(field.type))
        if pa.types.is_dictionary(field.type) and form.native != "Enum":
            parts = [pl.Series(part.dictionary) for part in getattr(column, "chunks", [column])]
            levels = dict.fromkeys(level for part in parts for level in to_strings(part, form))
            levels.pop(None, None)
            form = replace(form, levels=tuple(levels), ordered=field.type.ordered)
        described.append(form)
    return frame, tuple(described)


def arrow_rows(data: Any) -> pl.DataFrame:
    """Convert an Arrow table or batch."""
    for index, (field, column) in enumerate(zip(data.schema, data.columns, strict=True)):
        if native := period_type(field):
            counts = pl.Series(column.cast("int64"))
            data = data.set_column(index, field.name, first_days(counts, native).to_arrow())
        elif (held := _for_polars(column)) is not column:
            data = data.set_column(index, field.name, held)
    return pl.DataFrame(data)


def _for_polars(column: Any) -> Any:
    """Replace a type that Polars lacks. The form's native type brings it back."""
    import pyarrow as pa

    kind = column.type
    if (getattr(kind, "tz", None) or "").startswith(("+", "-")):
        return column.cast(pa.timestamp(kind.unit, "UTC"))
    if kind == pa.uuid():
        digits = pl.Series(column.cast(kind.storage_type)).bin.encode("hex")
        return digits.str.replace("(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-").to_arrow()
    if not pa.types.is_decimal(kind) or pa.types.is_decimal128(kind):
        return column
    if kind.precision <= DECIMAL_DIGITS:
        return column.cast(pa.decimal128(kind.precision, kind.scale))
    # Only text holds every digit. Arrow pads the decimals, and writes zero as 0E-38.
    digits = pl.Series(column.cast(pa.string())).str.replace(r"^0E.*", "0")
    return digits.str.replace(r"\.0+$|(\.\d*[1-9])0+$", "$1").to_arrow()


def to_arrow(frame: pl.DataFrame, forms: list[Form]) -> Any:
    import pyarrow as pa

    fields, arrays = [], []
    for column, form in zip(frame, forms, strict=True):
        if form.native in ("Enum", "Categorical"):
            # The field's metadata tells Polars that it is an Enum.
            part = _categorical(column, form).to_frame().to_arrow()
            fields.append(part.field(0).with_name(str(form.heading)))
            arrays.append(part.column(0))
        elif periods := period_column(column, str(form.heading), form.native):
            fields.append(periods[0])
            arrays.append(periods[1])
        else:
            arrays.append(arrow_array(column, form))
            fields.append(pa.field(str(form.heading), arrays[-1].type))
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields))


def arrow_array(column: pl.Series, form: Form) -> Any:
    import pyarrow as pa

    coded = re.fullmatch(r"dictionary<values=(.+), indices=(\w+), ordered=.>", form.native)
    if coded:
        levels, codes = level_codes(column, form)
        values = _cast(levels.cast(column.dtype, strict=False).to_arrow(), coded[1])
        indices = _cast(codes.to_arrow(), coded[2])
        return pa.DictionaryArray.from_arrays(indices, values, ordered=form.ordered)
    return _cast(column.to_arrow(), form.native)


def _cast(array: Any, native: str) -> Any:
    """Cast to the Arrow type of that name, if there is one and it can hold the values."""
    import pyarrow as pa

    try:
        if native == str(pa.uuid()):
            cells = pl.Series(array)
            if cells.dtype == pl.String:
                cells = cells.str.replace_all("-", "").str.decode("hex")
            return cells.to_arrow().cast(pa.binary(16)).cast(pa.uuid())
        return array.cast(_arrow_type(native))
    except (ValueError, NotImplementedError, pl.exceptions.ComputeError):
        return array


def _arrow_type(name: str) -> Any:
    import pyarrow as pa

    if zoned := re.fullmatch(r"timestamp\[(\w+), tz=(.+)\]", name):
        return pa.timestamp(*zoned.groups())
    if decimal := re.fullmatch(r"(decimal(?:32|64|256))\((\d\d?), (\d\d?)\)", name):
        return getattr(pa, decimal[1])(int(decimal[2]), int(decimal[3]))
    if sized := re.fullmatch(r"fixed_size_binary\[(\d{1,6})\]", name):
        return pa.binary(int(sized[1]))
    return pa.type_for_alias(name)


def _form(column: pl.Series, heading: str, own: pl.DataType, table: str) -> Form:
    try:
        parse_type(dtype := type_name(column.dtype))
    except ValueError:
        raise InputError(
            f"{table}: column {column.name!r} holds {column.dtype.base_type()} values. "
            "Flatten it into plain columns, or drop it."
        ) from None
    if dtype == "String" and (column.str.len_bytes() > MAX_CELL_BYTES).any():
        raise InputError(
            f"{table}: column {column.name!r} has a cell longer than the limit of "
            f"{MAX_CELL_BYTES:,} bytes. Drop that column."
        )
    source_name = None if heading == column.name else heading
    form = Form(column.name, dtype, is_text=dtype == "String", source_name=source_name)
    if isinstance(own, pl.Enum):
        return replace(form, native="Enum", levels=tuple(own.categories), ordered=True)
    return replace(form, native="Categorical", levels=()) if own == pl.Categorical else form
