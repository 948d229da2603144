"""Learning a table's schema and forms from its stored rows and the user's word."""

from dataclasses import dataclass, replace

import polars as pl

from tabletwin.errors import InputError, unknown
from tabletwin.tables.options import ReadOptions
from tabletwin.tables.origin import Form, parse_type
from tabletwin.tables.raw_table import RawTable
from tabletwin.tables.schema.columns import Column, Kind, Role
from tabletwin.tables.schema.file import UserSchema
from tabletwin.tables.schema.kinds import Guess, guess_kind, tally
from tabletwin.tables.values.cells import (
    SURE_MISSING,
    Aliases,
    ColumnReader,
    present_values,
    to_strings,
    unreadable_cells,
    with_aliases,
    without_codes,
)
from tabletwin.tables.values.dates import DateFormat
from tabletwin.tables.values.precision import find_period, number_step, time_step
from tabletwin.tables.values.spelling import Candidate, find_candidates, settle
from tabletwin.tables.values.words import is_censored

# The reason for a kind that the user gave.
DECLARED = "set in the schema"
_FEWEST_ROWS_OF_CODE = 20


@dataclass(frozen=True)
class ParsedColumn:
    """One column: what it is, how it is read, and the rows at hand in canonical form."""

    column: Column
    reader: ColumnReader
    canonical: pl.Series


def learn_columns(
    stored: pl.DataFrame, raw: RawTable, declared: UserSchema, options: ReadOptions
) -> list[ParsedColumn]:
    for name in [*declared.columns, *declared.codes, *filter(None, [declared.entity])]:
        if name not in raw.origin.by_name:
            raise unknown("column", name, stored.columns, f"{declared.name} against {raw.name}")
    readings = [_find_declared(stored[form.name], form, declared) for form in raw.origin.forms]
    learned = []
    for cells, parsed in zip(stored, settle(readings, raw, options), strict=True):
        given = declared.columns.get(cells.name)
        valid = without_codes(cells, parsed.form)
        guess = guess_kind(valid, parsed)
        if given:
            _check_declared(valid, parsed, given.kind, declared.name)
            role = given.role or guess.role or Role.KEY
            guess = Guess(given.kind, DECLARED, role)
        elif cells.name in declared.codes and guess.kind is not Kind.IDENTIFIER:
            guess = _guess_code(cells)
        if cells.name == declared.entity and guess.kind is not Kind.IDENTIFIER:
            guess = Guess(Kind.IDENTIFIER, "set as the entity", Role.KEY)
        one = learn_column(cells, parsed, guess)
        if given and given.step and guess.kind.is_ordered:
            one = replace(one, column=replace(one.column, step=given.step))
        learned.append(one)
    return _with_missing_markers(learned, stored) if raw.origin.is_untyped else learned


def _with_missing_markers(learned: list[ParsedColumn], stored: pl.DataFrame) -> list[ParsedColumn]:
    """What marks a missing number or date in a file marks a missing category too."""
    markers: set[str] = set()
    for one in learned:
        cells, form = stored[one.column.name], one.reader.form
        if (
            (form.numerals or form.dates)
            and cells.dtype == pl.String
            and one.column.missing > cells.null_count()
        ):
            markers.update(cells.filter(cells.is_in(SURE_MISSING)).unique())
    markers.discard("-")  # the opposite of "+"

    def without_markers(one: ParsedColumn) -> ParsedColumn:
        if one.column.kind is not Kind.CATEGORY:
            return one
        # Beside empty cells, a space says something else.
        own = markers if one.canonical.has_nulls() else {*markers, " "}
        if (held := one.canonical.filter(one.canonical.is_in(list(own)))).is_empty():
            return one
        aliases: Aliases = dict.fromkeys(held.unique().sort())
        canonical = with_aliases(one.canonical, aliases)
        column = replace(one.column, missing=canonical.null_count())
        return ParsedColumn(column, replace(one.reader, aliases=aliases), canonical)

    return list(map(without_markers, learned))


def learn_column(cells: pl.Series, parsed: Candidate, guess: Guess) -> ParsedColumn:
    kind, form, values = guess.kind, parsed.form, parsed.values
    cells = without_codes(cells, form, kind is Kind.CATEGORY)
    role = guess.role if kind is Kind.IDENTIFIER else None
    column = Column(form.name, kind, guess.reason, role=role)
    aliases: Aliases = {}
    if kind.is_ordered:
        canonical = pl.Series(dtype=pl.Float64).clear(len(cells)) if values is None else values
        column = _with_precision(column, canonical, form)
    else:
        if values is None or form.dates or not _are_plain_codes(cells, values):
            form = replace(form, numerals=None, dates=None)
        canonical = to_strings(cells, form)
        aliases = _aliases(canonical, kind)
        canonical = with_aliases(canonical, aliases)
    if form.is_text:
        form = replace(form, dtype=_parsed_type(column, form, canonical))
    is_closed = kind is Kind.BOOLEAN or (kind.is_categorical and form.levels is not None)
    takes_text = form.dtype == "String" and not is_closed
    column = replace(column, missing=canonical.null_count(), takes_any_text=takes_text)
    reader = ColumnReader(form.name, kind, form, aliases)
    return ParsedColumn(column, reader, canonical.alias(form.name))


def learn_key(cells: pl.Series, form: Form, reason: str) -> ParsedColumn:
    """Learn a column as a key, just as if a schema had said so."""
    parsed = find_candidates(cells, form, Kind.IDENTIFIER)[0]
    return learn_column(cells, parsed, Guess(Kind.IDENTIFIER, reason, Role.KEY))


def _guess_code(cells: pl.Series) -> Guess:
    counts = tally(to_strings(cells))["count"]
    if counts.filter(counts >= _FEWEST_ROWS_OF_CODE).sum() > counts.sum() / 2:
        return Guess(Kind.CATEGORY, "an id in the schema, which many rows share")
    return Guess(Kind.IDENTIFIER, "an id in the schema, which few rows share", Role.KEY)


def _find_declared(cells: pl.Series, form: Form, declared: UserSchema) -> list[Candidate]:
    given = declared.columns.get(form.name)
    is_formatted = given and given.kind is Kind.DATETIME and form.name in declared.formats
    if given is None or (is_formatted and cells.dtype.is_temporal()):
        return find_candidates(cells, form)
    if is_formatted:
        try:
            dates = DateFormat((declared.formats[form.name],))
            dates.spell(pl.Series([0.0]))
            return find_candidates(cells, replace(form, dates=dates))
        except pl.exceptions.PolarsError:
            raise InputError(
                f"{declared.name}: column {form.name!r}: 'format' is no strftime format of dates."
            ) from None
    found = find_candidates(cells, form, given.kind)
    return found if given.kind.is_ordered else found[:1]


def _check_declared(cells: pl.Series, parsed: Candidate, kind: Kind, where: str) -> None:
    problem = None
    if kind is Kind.BOOLEAN:
        strings = to_strings(cells, parsed.form).drop_nulls().unique()
        if len({word.lower() for word in strings.head(100) if word not in SURE_MISSING}) > 2:
            problem = "has more than two values"
    elif kind.is_ordered:
        values = parsed.values
        if values is None or parsed.is_datetime != (kind is Kind.DATETIME):
            values = pl.Series(dtype=pl.Float64).clear(len(cells))
        others = unreadable_cells(cells, values).cast(pl.String)
        if len(others) - is_censored(others).sum() * (kind is Kind.NUMBER) > values.count():
            problem = f"mostly holds no {kind}s"
    if problem:
        hint = "its kind, or give a 'format'" if kind is Kind.DATETIME else "its kind"
        raise InputError(f"{where}: column {cells.name!r} {problem}. Change {hint}.")


def _are_plain_codes(cells: pl.Series, values: pl.Series) -> bool:
    """Whether codes can go by their numbers. "250.10" and "250.1" may be different ones."""
    return bool((values == values.round()).all()) and unreadable_cells(cells, values).is_empty()


def _aliases(strings: pl.Series, kind: Kind) -> Aliases:
    if kind is Kind.CATEGORY:
        return {}
    aliases: Aliases = dict.fromkeys(strings.filter(strings.is_in(SURE_MISSING)).unique().sort())
    if kind is Kind.BOOLEAN:
        usual: dict[str, str] = {}
        for word in tally(strings).sort(["count", "value"], descending=True)["value"]:
            if word not in aliases and usual.setdefault(word.strip().lower(), word) != word:
                aliases[word] = usual[word.strip().lower()]
    return aliases


def _with_precision(column: Column, canonical: pl.Series, form: Form) -> Column:
    values = present_values(canonical)
    if not len(values):
        return column
    if column.kind is Kind.NUMBER:
        return replace(column, step=number_step(values))
    step = time_step(values)
    zone = getattr(parse_type(form.dtype), "time_zone", None) or "UTC"
    if form.dates and form.dates.zone != "UTC":
        zone = form.dates.zone
    period = find_period(values, step, zone)
    return replace(column, step=step, period=period, zone=zone)


def _parsed_type(column: Column, form: Form, canonical: pl.Series) -> str:
    """Choose the type for values that were spelled as text."""
    if form.dates:
        return form.dates.dtype
    if column.kind is Kind.NUMBER:
        is_whole = column.step >= 1 and not (form.numerals and form.numerals.decimals)
        return "Int64" if is_whole and (canonical.abs() < 2**63).all() else "Float64"
    if column.kind is Kind.DATETIME:
        return "Datetime us"
    if form.numerals:
        return "Float64" if form.numerals.decimals else "Int64"
    if column.kind is Kind.BOOLEAN:
        words = {word.lower() for word in canonical.drop_nulls().unique()}
        return "Boolean" if words <= {"true", "false"} else "String"
    return "String"
