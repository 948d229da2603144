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
from tabletwin.tables.formats.pandas_frames import MIXED
from tabletwin.tables.options import ReadOptions
from tabletwin.tables.origin import Container, Dialect, Form, Origin
from tabletwin.tables.schema.columns import Column, Kind, Role
from tabletwin.tables.schema.domains import Domain
from tabletwin.tables.schema.file import NO_ENTITY, UserSchema
from tabletwin.tables.table import Table
from tabletwin.tables.values.cells import to_strings, without_codes, without_missing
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
    dates: str | None
    decimal: str | None

    @classmethod
    def of(
        cls, table: Table, declared: UserSchema, entity: str | None, options: ReadOptions
    ) -> Self:
        """`entity` is the user's own word: a column, or "none"."""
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
            dates=options.dates,
            decimal=options.decimal,
        )

    def domain(self, name: str) -> Domain:
        return self.domains.get(name, Domain())


def curate(table: Table, public: PublicDescription, accountant: Accountant) -> Curator:
    """Read every row again, each cell as text and without regard to any other."""
    assert table.raw is not None
    stored = table.raw.table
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


def _public(column: Column, declared: UserSchema) -> Column:
    # A third value would turn a boolean into a category, so the released values decide that.
    kind = Kind.CATEGORY if column.kind is Kind.BOOLEAN else column.kind
    if (given := declared.columns.get(column.name)) is None:
        return Column(column.name, kind, role=column.role)
    role = (given.role or Role.KEY) if kind is Kind.IDENTIFIER else None
    return Column(column.name, kind, role=role, step=given.step * kind.is_ordered)


def _text(cells: pl.Series, form: Form, kind: Kind, is_text_file: bool) -> pl.Series:
    """One row can change a column's stored type or its quoting, so neither may show in a cell."""
    cells = without_codes(cells, form, keep_declared=kind is Kind.CATEGORY)
    if is_text_file:
        return cells.str.replace(r'^"(.*)"$', "${1}")
    if isinstance(cells.dtype, pl.Datetime):
        if cells.dtype.time_zone:
            return cells.dt.convert_time_zone("UTC").dt.to_string("%FT%TZ")
        cells = cells.dt.to_string("%F %T")
    return to_strings(cells).str.replace(r"^(-?\d+)\.0$|^(.+) 00:00:00$", "${1}${2}")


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
    if mixed := [form.name for form in table.origin.forms if form.native == MIXED]:
        raise InputError(
            f"{table.name}: the cells of {quoted(mixed)} are of several types, so one row could "
            "change how the others are read, which --epsilon does not allow. Use `.astype"
            '("string")`, or give each column one type.'
        )
