"""What a private fit takes as public. It is an allow-list: nothing else of a table gets past here.

The ordinary reading of a table guesses many things from its rows. A private fit takes the names
and kinds from that reading, and lets the other guesses do nothing but refuse.
"""

from dataclasses import dataclass
from typing import Self

import polars as pl

from tabletwin.errors import InputError
from tabletwin.privacy.differential.accountant import Accountant
from tabletwin.privacy.differential.curator import Curator
from tabletwin.tables.formats.grids.layout import skipped_lines
from tabletwin.tables.options import ReadOptions
from tabletwin.tables.origin import Container, Dialect, Form, Origin, parse_type
from tabletwin.tables.raw_table import RawTable
from tabletwin.tables.schema.columns import Column, Kind, Role
from tabletwin.tables.schema.domains import Domain
from tabletwin.tables.schema.file import NO_ENTITY, UserSchema
from tabletwin.tables.table import Table
from tabletwin.tables.values.cells import without_codes, without_missing
from tabletwin.tables.values.lone_cells import lone_text
from tabletwin.wording import quoted

MAX_COLUMNS, MAX_CELLS = 300, 100_000_000
# Those that a file's first bytes announce, or that it is taken to have.
_UNGUESSED_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-32")


@dataclass(frozen=True)
class PublicDescription:
    # A column has a name, a kind and a role. Its step is the declared one.
    columns: tuple[Column, ...]
    # The kind of file or frame, and its headings.
    origin: Origin
    entity: str | None
    domains: dict[str, Domain]
    date_formats: dict[str, str]
    rules: tuple[str, ...]
    declared_names: tuple[str, ...]
    # The time zones that are part of a column's stored type.
    zones: dict[str, str]
    dates: str | None
    decimal: str | None

    @classmethod
    def of(
        cls,
        table: Table,
        stored: RawTable,
        declared: UserSchema,
        entity: str | None,
        options: ReadOptions,
    ) -> Self:
        """`stored` was opened cell by cell. `entity` is the user's own word: a column or "none"."""
        is_unit_given = bool(entity or declared.entity or declared.independent_rows)
        _refuse_guesses(table, is_unit_given, options)
        if len(table.schema.columns) > MAX_COLUMNS:
            raise InputError(
                f"{table.name}: --epsilon takes at most {MAX_COLUMNS} columns, and each one thins "
                "the budget. Keep the ones you need."
            )
        if table.rows * len(table.schema.columns) > MAX_CELLS:
            raise InputError(
                f"{table.name}: --epsilon takes at most {MAX_CELLS:,} cells. Use a random sample "
                "of the people, or fewer columns."
            )
        # The ordinary reading may overrule the user, where the rows suggest other people.
        key = None if entity == NO_ENTITY else entity or declared.entity
        columns = (
            Column(key, Kind.IDENTIFIER, role=column.role or Role.KEY)
            if column.name == key and column.kind is not Kind.IDENTIFIER
            else _public(column, declared)
            for column in table.schema.columns
        )
        source, dialect = table.origin, table.origin.dialect
        if dialect:
            dialect = Dialect(dialect.separator, dialect.encoding, dialect.header)
        forms = tuple(Form(form.name, source_name=form.source_name) for form in source.forms)
        return cls(
            columns=tuple(columns),
            origin=Origin(source.container, source.suffix, forms, dialect),
            entity=key,
            domains=declared.domains,
            date_formats=declared.formats,
            rules=declared.rules,
            declared_names=tuple(declared.columns),
            zones={form.name: zone for form in stored.origin.forms if (zone := _zone(form))},
            dates=options.dates,
            decimal=options.decimal,
        )

    def domain(self, name: str) -> Domain:
        return self.domains.get(name, Domain())


def curate(stored: RawTable, public: PublicDescription, accountant: Accountant) -> Curator:
    """Read every row again, each cell as text and without regard to any other."""
    forms = stored.origin.by_name
    is_text = public.origin.container is Container.TEXT
    cells = pl.concat(
        pl.DataFrame([_text(chunk[c.name], forms[c.name], c.kind, is_text) for c in public.columns])
        for chunk in stored.chunks()
    )
    if cells.width == 1 and public.origin.is_untyped:
        # Whether a blank line counts as a row depends on the rows below it.
        cells = cells.drop_nulls()
    if public.entity:
        # "NA" is nobody's key: under it, one person's rows would crowd out another's.
        cells = cells.with_columns(without_missing(cells[public.entity]))
    return Curator(cells.rechunk(), public.entity, accountant)


def _public(guessed: Column, declared: UserSchema) -> Column:
    """What is declared stands, even where the ordinary reading took the column for a key."""
    given = declared.columns.get(guessed.name)
    kind, role = (given.kind, given.role or Role.KEY) if given else (guessed.kind, guessed.role)
    # A third value would turn a boolean into a category, so the released values decide that.
    kind = Kind.CATEGORY if kind is Kind.BOOLEAN else kind
    step = given.step if given and kind.is_ordered else 0.0
    return Column(guessed.name, kind, role=role if kind is Kind.IDENTIFIER else None, step=step)


def _zone(form: Form) -> str | None:
    return getattr(parse_type(form.dtype), "time_zone", None)


def _text(cells: pl.Series, form: Form, kind: Kind, is_text_file: bool) -> pl.Series:
    """A value is spelled alike in whichever type it is held: one gap makes floats of integers."""
    if is_text_file:
        # Whether a lone space is kept as a code goes by the rest of its column.
        return cells.replace(" ", None)
    text = lone_text(without_codes(cells, form, keep_declared=kind is Kind.CATEGORY))
    if kind is Kind.NUMBER and text.str.contains(":").any():
        # A workbook stores a duration of under a day as a time of day.
        text = lone_text(text.str.to_time("%T%.f", strict=False).cast(pl.Duration)).fill_null(text)
    text = text.str.replace(r"(:\d\d:\d\d)\.\d+", "${1}")
    return text.str.replace(r"^(-?\d+)\.0$|^(.+) 00:00:00$", "${1}${2}")


def _refuse_guesses(table: Table, is_unit_given: bool, options: ReadOptions) -> None:
    """Stop where reading one row depended on the others."""
    unit, dialect = table.unit, table.origin.dialect
    if unit.is_key_sparse:
        raise InputError(
            f"{table.name}: --epsilon needs {unit.key!r} on every row, not only on a person's "
            "first. Fill it in."
        )
    if not is_unit_given and (ties := [unit.key] if unit.key else unit.profile):
        raise InputError(
            f"{table.name}: rows with the same {quoted(ties)} look like one person's, and "
            f"--epsilon may not guess who the people are. Give --entity {unit.key or 'COLUMN'}, "
            "or --entity none if each row is another person's."
        )
    if dialect and not options.encoding and dialect.encoding not in _UNGUESSED_ENCODINGS:
        raise InputError(
            f"{table.name}: this is not UTF-8, and --epsilon may not guess an encoding from the "
            f"rows. If that is right, give --encoding {dialect.encoding}."
        )
    is_start_guessed = dialect is not None and not dialect.header and options.skip_rows is None
    if note := skipped_lines(table.notes, is_start_guessed):
        raise InputError(
            f"{table.name}: --epsilon may not guess where the rows start or end. Delete the "
            f"{note.removeprefix('Skipped ')}"
        )
