"""Finding what a column of text holds, and how it spells it, from the whole table's evidence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar, cast

import numpy as np
import polars as pl

from tabletwin.errors import InputError
from tabletwin.tables.options import DAY_FIRST, ReadOptions
from tabletwin.tables.origin import Form, Origin
from tabletwin.tables.raw_table import RawTable
from tabletwin.tables.schema.columns import Kind
from tabletwin.tables.schema.headings import Heading
from tabletwin.tables.values import dates, numbers
from tabletwin.tables.values.cells import (
    MISSING_WORDS,
    finite,
    present_values,
    to_strings,
    to_values,
    unreadable_cells,
    without_codes,
)
from tabletwin.tables.values.clocks import clock_format
from tabletwin.tables.values.precision import DAY, are_float32, from_seconds, number_step
from tabletwin.tables.values.words import FEW_WORDS

Choice = TypeVar("Choice")

_MOSTLY_FLOAT32 = 0.9
_SAMPLE = 200
# A column with more values than this stays numbers or dates despite a few words.
_MANY_VALUES = 12
# Zero-padded codes, phone numbers, and integers too long for a float.
_CODE = r"^(?:0\d+|\+\d{8,}|\d{16,})$"
_COMPACT = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_SIX_DIGITS = ("%y%m%d", "%d%m%y", "%m%d%y", "%Y%m")
# What registries write among such dates for "unknown" or "does not apply".
_NO_DATE = r"^(?:0+|7{8,}|8{8,}|9{8,})$"


@dataclass(frozen=True)
class Candidate:
    """One way to read a column. `values` are its numbers or seconds; categories have none."""

    form: Form
    values: pl.Series | None = None

    @property
    def is_datetime(self) -> bool:
        return bool(self.form.dates) or self.form.dtype.startswith(("Date", "Time"))


def find_candidates(cells: pl.Series, form: Form, kind: Kind | None = None) -> list[Candidate]:
    """Return the best ways to read a column: several only where its own cells cannot decide.

    With an ordered `kind`, any cells of that kind are enough.
    """
    cells = without_codes(cells, form)
    if form.dates:
        return [Candidate(form, to_values(cells, form))]
    if cells.dtype != pl.String:
        if not (cells.dtype.is_numeric() or cells.dtype.is_temporal() or kind is Kind.NUMBER):
            return [Candidate(form)]
        values = to_values(cells, form)
        dated = cells.dtype.is_numeric() and _read_numbered_dates(cells, form, values, kind)
        return [dated or _without_noise(cells, Candidate(form, values))]
    is_coded = form.levels is not None and not (kind and kind.is_ordered)
    if is_coded or (present := cells.drop_nulls()).is_empty():
        return [Candidate(form)]
    plain = cells.cast(pl.Float64, strict=False) if present[0][-1:].isdigit() else None
    if plain is not None and plain.null_count() == cells.null_count() and finite(plain) is plain:
        found = _read_plain(cells, form, plain, kind)
    else:
        found = _read_spelled(cells, form, kind)
    if not found or (kind is not Kind.NUMBER and _are_codes(present, found[0])):
        return [Candidate(form)]
    if not kind and _is_dated_key(found[0]):
        return [Candidate(form)]
    return [_without_noise(cells, one) for one in found]


def settle(
    readings: Sequence[list[Candidate]],
    raw: RawTable,
    options: ReadOptions,
    like: Origin | None = None,
) -> list[Candidate]:
    """Choose for each column, by the options, the table's other columns, or the table `like` it."""
    if all(len(found) == 1 for found in readings):
        return [found[0] for found in readings]
    sure = [found[0] for found in readings if len(found) == 1]
    liked = like.forms if like else ()
    mark = options.decimal or _agreed(list(map(_mark_shown, sure)))
    day_first = options.dates == DAY_FIRST if options.dates else None
    for forms in ([parsed.form for parsed in sure], liked):
        if day_first is None:
            day_first = _agreed([form.dates.is_day_first for form in forms if form.dates])
    separator = raw.origin.dialect.separator if raw.origin.dialect else ","
    if mark is None and like and like.dialect and like.dialect.separator == separator:
        mark = _agreed([form.numerals.mark for form in liked if form.numerals])

    def choose(found: list[Candidate]) -> Candidate:
        if found[0].form.dates:
            if not options.dates and _read_other_cells(*found[:2]):
                refuse_mixed_order(raw, found[0].form)
            return _choose_order(found, day_first, raw.name)
        return _choose_mark(found, mark, separator, raw.name)

    return [found[0] if len(found) == 1 else choose(found) for found in readings]


def refuse_mixed_order(raw: RawTable, form: Form) -> None:
    """Stop if one cell can only be day-first and another only month-first.

    The cells are named by their rows: a date may be one person's.
    """
    assert form.dates
    orders = [form.dates, form.dates.swapped][:: 1 if form.dates.is_day_first else -1]

    def first_rows(chunk: pl.DataFrame) -> tuple[int, list[int | None]]:
        day, month = (order.parse(chunk[form.name]).is_not_null() for order in orders)
        return chunk.height, [
            next(iter(only.arg_true()), None) for only in (day & ~month, month & ~day)
        ]

    rows: dict[int, int] = {}
    done = 0
    for height, found in raw.map(first_rows):
        rows = {n: done + row + 1 for n, row in enumerate(found) if row is not None} | rows
        done += height
        if len(rows) == 2:
            raise InputError(
                f"{raw.name}: column {form.name!r} mixes two orders of dates: the day comes first "
                f"in data row {rows[0]:,}, and the month in data row {rows[1]:,}. Correct them, "
                "or give --dates day-first or --dates month-first to read all in one order."
            )


def _without_noise(cells: pl.Series, parsed: Candidate) -> Candidate:
    """Read numbers that were once float32 by their shortest decimals: 5.099999904632568 is 5.1."""
    if parsed.values is None or parsed.is_datetime or cells.dtype not in (pl.Float64, pl.String):
        return parsed
    values = present_values(parsed.values)
    # A few cells may have been filled in later, as with the column's mean.
    if not len(values) or any(
        are_float32(part).mean() < _MOSTLY_FLOAT32 for part in (values[:_SAMPLE], values)
    ):
        return parsed
    # Integers, halves and sixty-fourths are float32 too, and need no mending.
    if number_step(values[are_float32(values)]) >= 1e-6:
        return parsed
    form = replace(parsed.form, is_widened=True)
    return Candidate(form, to_values(cells, form))


def _read_other_cells(one: Candidate, other: Candidate) -> bool:
    assert one.values is not None and other.values is not None
    return not one.values.is_null().equals(other.values.is_null())


def _read_numbered_dates(
    cells: pl.Series, form: Form, values: pl.Series, kind: Kind | None
) -> Candidate | None:
    """Read 20240131, 20240131143000, or a spreadsheet's day number 45322 in a column of dates."""
    if kind not in (None, Kind.DATETIME) or not values.count():
        return None
    low, high = cast(float, values.min()), cast(float, values.max())
    if high > 19e6:
        dated = _read_compact_dates(cells, form, values)
        return dated if dated and (kind or (low < high and not _is_dated_key(dated))) else None
    if low >= 100_101 and high < 1e6 and (kind or Heading.of(form.name).is_date):
        return _read_six_digit_dates(cells, form, values)
    if not (low > 0 and 20_000 < high < 80_000):
        return None
    if not (kind or Heading.of(form.name).is_date or (low > 20_000 and _show_clocks(values))):
        return None
    spelled = dates.SERIAL_DAYS if (values % 1 == 0).all() else dates.SERIAL_TIMES
    form = replace(form, dates=dates.DateFormat((spelled,)), numerals=None)
    return Candidate(form, to_values(cells, form))


def _read_six_digit_dates(cells: pl.Series, form: Form, values: pl.Series) -> Candidate | None:
    """Read 810129 as a date, if the cells fit one order of year, month and day, and no other."""
    ways = (replace(form, dates=dates.DateFormat((one,)), numerals=None) for one in _SIX_DIGITS)
    readings = (Candidate(way, to_values(cells, way)) for way in ways)
    fitting = [one for one in readings if cast(pl.Series, one.values).count() == values.count()]
    return fitting[0] if len(fitting) == 1 and values.n_unique() > _MANY_VALUES else None


def _show_clocks(days: pl.Series) -> bool:
    """Whether fractions are whole seconds of a day, and too varied to be cents or twelfths."""
    seconds = days.drop_nulls() % 1 * DAY
    whole = seconds.round()
    is_finer = whole % (DAY // 200) != 0
    return bool(((seconds - whole).abs() < 0.005).all()) and whole.filter(is_finer).n_unique() > 60


def _read_compact_dates(cells: pl.Series, form: Form, values: pl.Series) -> Candidate | None:
    text = to_strings(cells.filter(values.is_not_null()))
    text = text.filter(~text.str.contains(_NO_DATE))
    digits = text.str.len_bytes().mode().max()
    if digits not in _COMPACT:
        return None
    full = dates.DateFormat((_COMPACT[cast(int, digits)],))
    is_full = from_seconds(full.parse(text)).dt.year().is_between(1800, 2099).fill_null(False)
    # A key such as 20240101, a year and a counter, spells a date only now and then.
    if is_full.sum() <= len(text) / 2:
        return None
    spelled = dates.with_rarer_formats(full, text)
    slips = spelled.parse(text).null_count()
    if slips and (slips > FEW_WORDS * len(text) or text.n_unique() <= _MANY_VALUES):
        return None
    form = replace(form, dates=spelled, numerals=None)
    return Candidate(form, to_values(cells, form))


def _is_dated_key(parsed: Candidate) -> bool:
    """A key may be a date and a counter, 20240131000001, which never gets past the first hour."""
    form = parsed.form
    if parsed.values is None or not (form.dates and form.dates.formats[0].startswith("%Y%m%d%H")):
        return False
    return 0 < cast(float, (parsed.values % DAY).max() or 0) < 3600 or Heading.of(form.name).is_key


def _read_plain(
    cells: pl.Series, form: Form, values: pl.Series, kind: Kind | None
) -> list[Candidate]:
    if dated := _read_numbered_dates(cells, form, values, kind):
        return [dated]
    if kind in (None, Kind.DATETIME) and (clock := clock_format(cells)):
        heading, timed = Heading.of(form.name), replace(form, dates=clock)
        if kind or not (heading.is_key or heading.is_person):
            return [Candidate(timed, to_values(cells, timed))]
    ways = numbers.plain_spellings(_sample(cells.drop_nulls() if cells.has_nulls() else cells))
    plain, *others = (replace(form, numerals=way) for way in ways)
    rest = (Candidate(way, to_values(cells, way)) for way in others)
    return _best([Candidate(plain, values), *rest])


def _read_spelled(cells: pl.Series, form: Form, kind: Kind | None) -> list[Candidate]:
    distinct = cells.unique(maintain_order=True).drop_nulls()
    sample = [cell for cell in _sample(distinct) if cell.strip().lower() not in MISSING_WORDS]
    forms = []
    if kind is not Kind.NUMBER:
        forms = [replace(form, dates=way) for way in dates.spellings(distinct, sample)]
    if not forms and kind is not Kind.DATETIME:
        ways = numbers.spellings(sample) or [numbers.NumberFormat()] * (kind is Kind.NUMBER)
        if ways and ways[0].is_plain:
            # The sample may miss the odd cell that has a currency sign or a separator.
            odd = _sample(distinct.filter(distinct.cast(pl.Float64, strict=False).is_null()))
            ways = numbers.spellings([*sample, *filter(numbers.NUMERAL.fullmatch, odd)]) or ways
        forms = [replace(form, numerals=way) for way in ways]
    if not forms:
        return []
    every = [Candidate(way, to_values(cells, way)) for way in forms]
    found = _best(every)
    values = found[0].values
    assert values is not None
    words = unreadable_cells(cells, values)
    if len(words) and len(every) > 1 and forms[0].dates and forms[0].dates.is_day_first:
        day_first, month_first = (to_values(cells, way) for way in forms[:2])
        either = day_first.fill_null(month_first)
        is_mixed = either.count() > max(day_first.count(), month_first.count())
        if is_mixed and (kind or _are_few(unreadable_cells(cells, either), either)):
            return every[:2]
    return found if (kind and kind.is_ordered) or _are_few(words, values) else []


def _best(found: list[Candidate]) -> list[Candidate]:
    """Keep the readings that fit the most cells, and only the first of those that agree."""
    if len(found) == 1:
        return found
    nulls = [parsed.values.null_count() if parsed.values is not None else 0 for parsed in found]
    first, *rest = (one for one, count in zip(found, nulls, strict=True) if count == min(nulls))
    assert first.values is not None
    # Nobody writes month.day.year.
    if first.form.dates and first.form.dates.formats[0].startswith(("%d.", "%-d.")):
        return [first]
    return [first, *(p for p in rest if p.values is not None and not p.values.equals(first.values))]


def _are_few(words: pl.Series, values: pl.Series) -> bool:
    """Whether the cells that gave no value are slips or markers, and not codes such as "V45"."""
    if words.is_empty():
        return values.count() > 0
    if values.n_unique() <= _MANY_VALUES:
        return False
    distinct = words.unique()
    if len(distinct) > 1 and distinct.str.contains(r"^[A-Za-z]+[- ]?\d|^\d+[A-Za-z]$").sum() > 1:
        return False
    # Results such as "trace" and "<5" are few and recur, among numbers that are measured.
    are_results = len(distinct) <= len(words) / 3 and values.n_unique() > max(len(distinct), 30)
    return len(distinct) <= 2 or len(words) <= FEW_WORDS * values.count() or are_results


def _are_codes(present: pl.Series, parsed: Candidate) -> bool:
    numerals = parsed.form.numerals
    if numerals is None or numerals.decimals or not present.str.contains(_CODE).any():
        return False
    # Among decimals, a long integer is only a number.
    return present.str.contains(r"^0\d").any() or not present.str.contains(r"[.,]\d").any()


def _mark_shown(parsed: Candidate) -> str | None:
    numerals = parsed.form.numerals
    if numerals is None or parsed.values is None:
        return None
    is_shown = numerals.decimals or numerals.group in (".", ",") or (parsed.values % 1 != 0).any()
    return numerals.mark if is_shown else None


def _agreed(votes: list[Choice | None]) -> Choice | None:
    given = set(votes) - {None}
    return given.pop() if len(given) == 1 else None


def _choose_mark(found: list[Candidate], mark: str | None, separator: str, table: str) -> Candidate:
    point, comma = found
    is_plain = point.form.numerals is not None and point.form.numerals.is_plain
    if mark is None and (separator == "," or (is_plain and separator != ";")):
        mark = "."
    if mark is None:
        raise InputError(
            f"{table}: in column {point.form.name!r}, nothing shows whether numbers written like "
            f"{'1.234' if is_plain else '1,234'} have decimals or thousands. "
            "Give the decimal mark: --decimal . or --decimal ,"
        )
    return point if mark == "." else comma


def _choose_order(found: list[Candidate], day_first: bool | None, table: str) -> Candidate:
    if day_first is not None:
        return found[0 if day_first else 1]
    for parsed in found:
        assert parsed.values is not None
        days = from_seconds(parsed.values.drop_nulls().unique())
        # The first of each month, year after year, and not the first twelve days of January.
        if (days.dt.day() == 1).all() and len(days) > 12:
            return parsed
    raise InputError(
        f"{table}: in column {found[0].form.name!r}, nothing settles whether the day or the month "
        "comes first. Give --dates day-first or --dates month-first, or a format in the schema."
    )


def _sample(cells: pl.Series) -> list[str]:
    if len(cells) > _SAMPLE:
        cells = cells.gather(np.linspace(0, len(cells) - 1, _SAMPLE).astype(np.int64))
    return cells.to_list()
