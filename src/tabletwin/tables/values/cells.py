"""Converting a column between the way it is stored and its canonical form."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from tabletwin.tables.origin import Form, parse_type
from tabletwin.tables.schema.columns import Kind
from tabletwin.tables.values.numbers import number_strings
from tabletwin.tables.values.precision import are_float32, from_seconds, to_seconds
from tabletwin.tables.values.words import spell_words, with_words

# Compared in lower case. Among numbers and dates these are missing values, elsewhere categories.
MISSING_WORDS = frozenset(
    {"", "?", "-", "--", "\u2013", "\u2014", ".", "..", "...", "na", "n/a", "n.a.", "#n/a", "<na>"}
    | {"nan", "nat", "null", "(null)", "\\n", "none", "nil", "missing", "unknown", "0000-00-00"}
    | {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)
# Those that are nobody's name and no answer to a question.
SURE_MISSING = ("", " ", *"? - NA N/A n/a #N/A <NA> NaN nan NULL null \\N".split())  # noqa: SIM905
# No, then yes.
_TRUTHS = "false/true no/yes 0/1 n/y f/t falsch/wahr nein/ja faux/vrai non/oui falso/verdadero"
TRUTHS = tuple(pair.split("/") for pair in _TRUTHS.split())
TRUTH = {word: bool(index) for pair in TRUTHS for index, word in enumerate(pair)}

# Spellings that stand for another category. None, on either side, is a missing value.
Aliases = dict[str | None, str | None]


@dataclass(frozen=True)
class ColumnReader:
    """Turns one stored column into the canonical column `name`."""

    name: str
    kind: Kind
    form: Form
    aliases: Aliases = field(default_factory=dict)

    def cells(self, stored: pl.DataFrame) -> pl.Series:
        return without_codes(stored[self.form.name], self.form, self.kind is Kind.CATEGORY)

    def __call__(self, stored: pl.DataFrame) -> pl.Series:
        cells = self.cells(stored)
        if self.kind.is_ordered:
            return to_values(cells, self.form).alias(self.name)
        return with_aliases(to_strings(cells, self.form), self.aliases).alias(self.name)


def read_columns(readers: Iterable[ColumnReader], stored: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([reader(stored) for reader in readers])


def without_codes(cells: pl.Series, form: Form, keep_declared: bool = False) -> pl.Series:
    """Make missing the codes that an SPSS or Stata file declares so.

    Among categories SPSS's are kept, since "refused" and "does not apply" are different answers.
    """
    if (variable := form.variable) is None or cells.dtype.is_temporal():
        return cells
    if variable.is_tagged or variable.time_scale or not keep_declared:
        for low, high in variable.missing_ranges:
            cells = cells.set(is_in_range(cells, low, high), None)
    if variable.time_scale:
        unit, epoch = variable.time_scale
        return as_typed((cells * unit - epoch).round(3), form)
    return cells


def is_in_range(cells: pl.Series, low: float | str | None, high: float | str | None) -> pl.Series:
    if isinstance(low, str):
        return cells.cast(pl.String).eq_missing(low)
    ends = -math.inf if low is None else low, math.inf if high is None else high
    return cells.cast(pl.Float64, strict=False).is_between(*ends).fill_null(False)


def with_aliases(strings: pl.Series, aliases: Aliases) -> pl.Series:
    return strings.replace(list(aliases), list(aliases.values())) if aliases else strings


def to_values(cells: pl.Series, form: Form) -> pl.Series:
    """Return finite Float64 numbers or seconds, the form's words, and null for anything else."""
    values = _plain_values(cells, form)
    if form.is_widened:
        short = _plain_values(values.cast(pl.Float32), Form(form.name))
        values = short.zip_with(pl.Series(are_float32(values.to_numpy())), values)
    return with_words(values, cells, form.words) if form.words else values


def _plain_values(cells: pl.Series, form: Form) -> pl.Series:
    if form.dates:
        return form.dates.parse(to_strings(cells))
    if cells.dtype.is_temporal():
        return to_seconds(cells)
    if cells.dtype.is_integer():
        return cells.cast(pl.Float64)
    if form.numerals and cells.dtype == pl.String:
        cells = form.numerals.parse(cells)
    elif cells.dtype == pl.Float32 or cells.dtype.is_decimal():
        cells = cells.cast(pl.String)  # by way of its digits, 0.1 stays 0.1
    return finite(cells.cast(pl.Float64, strict=False))


def finite(numbers: pl.Series) -> pl.Series:
    return numbers if math.isfinite(numbers.sum()) else numbers.set(~numbers.is_finite(), None)


def present_values(numbers: pl.Series) -> np.ndarray:
    """Polars plans a query to drop nulls, which in a wide table costs more than the work."""
    return (numbers.drop_nulls() if numbers.has_nulls() else numbers).to_numpy()


def to_strings(cells: pl.Series, form: Form | None = None) -> pl.Series:
    if cells.dtype.is_numeric():
        return number_strings(cells)
    if cells.dtype == pl.Binary:
        return cells.bin.encode("hex")
    if cells.dtype == pl.Duration:
        return number_strings(to_seconds(cells))
    if cells.dtype != pl.String or not (form and form.numerals):
        return cells.cast(pl.String)
    strings = cells.cast(pl.Int64, strict=False).cast(pl.String)
    if form.numerals.mark == "," or strings.null_count() > cells.null_count():
        strings = number_strings(form.numerals.parse(cells)).fill_null(without_missing(cells))
    return strings


def without_missing(text: pl.Series) -> pl.Series:
    is_missing = text.str.strip_chars().str.to_lowercase().is_in(list(MISSING_WORDS))
    return text.set(is_missing.fill_null(False), None)


def unreadable_cells(cells: pl.Series, values: pl.Series) -> pl.Series:
    """Return the cells that gave no value although they do not stand for a missing one."""
    if values.null_count() == cells.null_count():
        return cells.clear()
    return without_missing(to_strings(cells.filter(values.is_null()))).drop_nulls()


def as_typed(canonical: pl.Series, form: Form) -> pl.Series:
    """Give a canonical column its type. A category that the type cannot hold goes missing."""
    dtype = parse_type(form.dtype)
    if form.words:
        return as_text(canonical, replace(form, missing_marker=None))
    if canonical.dtype == pl.String:
        return _typed_strings(canonical, dtype)
    if form.dates and dtype.is_numeric():
        text = form.dates.spell(canonical)
        text = text.fill_null(form.missing_marker) if form.missing_marker else text
        return text.cast(dtype, strict=False)
    if dtype == pl.Duration:
        return from_seconds(canonical).to_physical().cast(pl.Duration("us")).cast(dtype)
    if dtype.is_temporal():
        return from_seconds(canonical, getattr(dtype, "time_zone", None)).cast(dtype)
    typed = (canonical.round() if dtype.is_integer() else canonical).cast(dtype, strict=False)
    is_nan = form.missing_marker == "NaN" and not form.is_text
    return typed.fill_null(float("nan")) if is_nan else typed


def typed_cells(cells: pl.Series, form: Form) -> pl.Series:
    """Turn stored text into the values that it spells."""
    if not form.is_text or form.dtype == "String" or form.words:
        return cells
    if form.dtype == "Boolean":
        return as_typed(cells, form)
    values = to_values(cells, form)
    if form.dtype == "Int64" and (values != values.round()).any():
        return values
    return as_typed(values, form)


def as_mixed(text: pl.Series, form: Form) -> pl.Series:
    """For a workbook, whose cells each have a type: only the words of a column stay text."""
    plain = typed_cells(text, replace(form, words=())).to_list()
    cells = [word if value is None else value for value, word in zip(plain, text, strict=True)]
    return pl.Series(text.name, cells, dtype=pl.Object)


def as_text(canonical: pl.Series, form: Form) -> pl.Series:
    """Spell a canonical column, missing values too, as the source did."""
    if canonical.dtype == pl.String:
        text = canonical
        if form.numerals and (form.numerals.decimals or not form.numerals.is_plain):
            text = form.numerals.spell(canonical.cast(pl.Float64, strict=False)).fill_null(text)
    elif form.words:
        plain = as_text(canonical.fill_nan(None), replace(form, words=(), missing_marker=None))
        text = spell_words(plain, canonical, form.words)
    elif form.dates:
        text = form.dates.spell(canonical)
    elif form.numerals:
        text = form.numerals.spell(canonical)
    else:
        text = plain_text(as_typed(canonical, form))
    is_marked = form.is_text and form.missing_marker is not None
    return text.fill_null(form.missing_marker) if is_marked else text


def plain_text(typed: pl.Series) -> pl.Series:
    """Spell a column that was not stored as text."""
    if isinstance(typed.dtype, pl.Datetime):
        return typed.dt.to_string("%Y-%m-%d %H:%M:%S%.f" + "%:z" * bool(typed.dtype.time_zone))
    if typed.dtype.is_float():
        return typed.fill_nan(None).cast(pl.String)
    return to_strings(typed)


def as_doubles(typed: pl.Series, limit: float) -> pl.Series:
    """Ready numbers for a file that has only doubles. Exact ones from `limit` on become text."""
    if typed.dtype.is_integer() or typed.dtype.is_decimal():
        if (typed.cast(pl.Float64).abs() >= limit).any():
            return plain_text(typed)
        if typed.dtype.is_integer():
            return typed
    return to_values(typed, Form(typed.name)) if typed.dtype.is_numeric() else typed


def _typed_strings(strings: pl.Series, dtype: pl.DataType) -> pl.Series:
    if dtype == pl.Boolean:
        return strings.str.to_lowercase().replace_strict(TRUTH, default=None, return_dtype=dtype)
    if dtype == pl.Binary:
        return strings.str.decode("hex", strict=False).fill_null(strings.cast(dtype))
    if dtype == pl.Duration:
        return as_typed(strings.cast(pl.Float64, strict=False), Form("", "Duration us")).cast(dtype)
    if dtype == pl.Date:
        return strings.str.to_date("%F", strict=False)
    if dtype == pl.Time:
        return strings.str.to_time("%T%.f", strict=False)
    if isinstance(dtype, pl.Datetime):
        form = "%F %T%.f" + "%#z" * bool(dtype.time_zone)
        return strings.str.to_datetime(form, strict=False).cast(dtype)
    typed = strings.cast(dtype, strict=False)
    if dtype == pl.Float32 and (typed.abs() >= 2**24).any():
        return strings.cast(pl.Float64, strict=False)
    if (dtype.is_integer() or dtype.is_decimal()) and typed.null_count() > strings.null_count():
        # Fresh keys may outgrow a narrow type.
        wider = (strings.cast(wide, strict=False) for wide in (pl.Int64, pl.UInt64))
        return min(typed, *wider, key=pl.Series.null_count)
    return typed
