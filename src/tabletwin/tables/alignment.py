"""Reading a table in the terms of another: the same columns, kinds and categories."""

import re
from collections.abc import Iterable
from dataclasses import replace

import polars as pl

from tabletwin.errors import InputError
from tabletwin.tables.formats.grids.layout import trimmed
from tabletwin.tables.options import ReadOptions
from tabletwin.tables.origin import Form, Origin
from tabletwin.tables.raw_table import RawTable
from tabletwin.tables.schema.columns import Column, Kind
from tabletwin.tables.schema.inference import ParsedColumn, learn_column
from tabletwin.tables.schema.kinds import Guess
from tabletwin.tables.table import Table
from tabletwin.tables.values.cells import MISSING_WORDS, TRUTH, Aliases, to_strings, to_values
from tabletwin.tables.values.dates import DateFormat
from tabletwin.tables.values.spelling import Candidate, find_candidates, settle
from tabletwin.wording import quoted


def align_columns(
    stored: pl.DataFrame, raw: RawTable, real: Table, options: ReadOptions
) -> tuple[list[ParsedColumn], list[str]]:
    """Return the columns that `real` also has, in its order, and notes on what was done."""
    sources, notes = _match_names(raw.origin, real, raw.name)
    columns = [column for column in real.schema.columns if column.name in sources]
    readings = [_find(stored[sources[column.name]], raw, column, real) for column in columns]
    learned, respelled = [], []
    settled = settle(readings, raw, options, like=real.origin)
    for column, parsed in zip(columns, settled, strict=True):
        one = learn_column(stored[parsed.form.name], parsed, Guess(column.kind, "", column.role))
        reader = replace(one.reader, name=column.name)
        canonical = one.canonical.alias(column.name)
        real_cells = real.frame[column.name]
        if (
            extra := {}
            if column.kind.is_ordered
            else category_aliases(canonical, real_cells, column.kind)
        ):
            chained = {old: extra.get(new, new) for old, new in reader.aliases.items()}
            reader = replace(reader, aliases=extra | chained)
            canonical = reader(stored)
        forms = (reader.form, real.origin.by_name.get(column.name, reader.form))
        if extra or len({(one.dtype, one.dates and one.dates.formats[0]) for one in forms}) > 1:
            respelled.append(column.name)
        column = replace(column, missing=canonical.null_count())
        learned.append(ParsedColumn(column, reader, canonical))
    if respelled:
        notes.append(f"Aligned to the types and spellings of {real.name}: {quoted(respelled)}.")
    return learned, notes


def read_value(value: object, column: Column, origin: Origin, known: Iterable[str]) -> str | float:
    """Put one typed or spelled value into canonical form. `known` are the column's categories."""
    cell = pl.Series(column.name, [value.item() if hasattr(value, "item") else value])
    own = origin.by_name.get(column.name, Form(column.name))
    if not column.kind.is_ordered:
        text, categories = to_strings(cell), pl.Series(list(known), dtype=pl.String)
        return category_aliases(text, categories, column.kind).get(text[0]) or text[0]
    forms = [own] if cell.dtype == pl.String and (own.dates or own.numerals) else []
    forms += [parsed.form for parsed in find_candidates(cell, Form(column.name), column.kind)]
    for form in forms:
        if (found := to_values(cell, form)[0]) is not None:
            return found
    raise InputError(f"column {column.name!r} holds {column.kind}s, and {value!r} is not one.")


def category_aliases(strings: pl.Series, real: pl.Series, kind: Kind) -> Aliases:
    """Map values that `real` lacks to its categories of the same meaning."""
    own, known = strings.unique(), real.unique()
    new = own.filter(~own.is_in(known.implode())).drop_nulls()
    aliases: Aliases = {}
    if len(new):
        meant = pl.DataFrame({"real": known, "key": meanings(known, kind)}).drop_nulls()
        pairs = pl.DataFrame({"own": new, "key": meanings(new, kind)}).join(meant, on="key")
        aliases = dict(pairs.sort("own", "real").select("own", "real").iter_rows())
    # pandas reads the category "NA" as missing, and R writes a missing value as "NA".
    if known.has_nulls():
        aliases |= dict.fromkeys(word for word in _missing_words(new) if word not in aliases)
    elif own.has_nulls():
        words = _missing_words(known)
        if len(words) == 1 and words[0] not in own and words[0] not in aliases.values():
            aliases[None] = words[0]
    return aliases


def meanings(strings: pl.Series, kind: Kind) -> pl.Series:
    text = trimmed(strings)
    if kind is Kind.IDENTIFIER:
        return text.str.replace(r"^0*(\d+)(?:\.0+)?$", "${1}")
    text = text.str.replace(r"^(-?\d+),(\d+)$", "${1}.${2}")
    meaning = text.cast(pl.Float64, strict=False).cast(pl.String).fill_null(text)
    truths = {word: f"{truth:.1f}" for word, truth in TRUTH.items()}
    if kind is not Kind.BOOLEAN:
        truths = {word: word for word in ("true", "false")}
    return text.str.to_lowercase().replace_strict(truths, default=None).fill_null(meaning)


def _missing_words(strings: pl.Series) -> list[str]:
    words = MISSING_WORDS - {"unknown", "missing"}
    return strings.filter(strings.str.strip_chars().str.to_lowercase().is_in(list(words))).to_list()


def _find(cells: pl.Series, raw: RawTable, column: Column, real: Table) -> list[Candidate]:
    form = raw.origin.by_name[cells.name]
    own = real.origin.by_name.get(column.name, Form(column.name))
    found = find_candidates(cells, form, column.kind)
    if not column.kind.is_ordered:
        # Where the real categories are text, these are too, and aliases do the rest.
        is_coded = own.numerals is not None or own.dtype != "String"
        return found[:1] if is_coded else [Candidate(form)]
    first = found[0]
    if first.values is not None and first.is_datetime == (column.kind is Kind.DATETIME):
        return found
    # Cells of another kind are read as dates, which they are not: they count as unreadable.
    return find_candidates(cells, replace(form, dates=own.dates or DateFormat(("%Y%m%d",))))


def _folded(name: str) -> str:
    """Tools rewrite "hours-per-week" as "hours.per.week" or "Hours Per Week"."""
    return re.sub(r"[-_.\s]+", " ", name).strip().casefold()


def _match_names(origin: Origin, real: Table, table: str) -> tuple[dict[str, str], list[str]]:
    """Return the stored name of each real column that is there."""
    own, wanted = list(origin.by_name), real.schema.names
    sources = {name: name for name in wanted if name in origin.by_name}
    folded = {_folded(name): name for name in own if name not in sources}
    notes = []
    for name in wanted:
        if name not in sources and (found := folded.pop(_folded(name), None)):
            sources[name] = found
    if renamed := [name for name, source in sources.items() if name != source]:
        notes.append(f"Matched despite case or punctuation: {quoted(renamed)}.")
    is_headless = any(one.dialect and not one.dialect.header for one in (origin, real.origin))
    if not sources and is_headless and len(own) == len(wanted):
        sources = dict(zip(wanted, own, strict=True))
        notes.append(f"Columns were matched to those of {real.name} by position.")
    if not sources:
        raise InputError(
            f"{table}: none of its columns is in {real.name}. Check the header and the file."
        )
    used = set(sources.values())
    if extra := [name for name in own if name not in used]:
        notes.append(f"Left out, as {real.name} has no such column: {quoted(extra)}.")
    if [name for name in own if name in used] != [sources[n] for n in wanted if n in sources]:
        notes.append(f"Columns were put in the order of {real.name}.")
    return sources, notes
