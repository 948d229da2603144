"""Loading linked tables. Each leaves here knowing which subject each of its rows belongs to."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from tabletwin.errors import InputError
from tabletwin.privacy.forms import shareable_form
from tabletwin.privacy.holders import has_repeats
from tabletwin.privacy.links.absent_people import find_loose_key
from tabletwin.privacy.links.finding import KeyFinder, with_orders
from tabletwin.privacy.links.subject import is_named_for_people
from tabletwin.privacy.links.third_parties import without_third_parties
from tabletwin.privacy.people.finding import find_people
from tabletwin.privacy.referrers import find_holdings
from tabletwin.privacy.words import with_shared_words
from tabletwin.tables.alignment import align_columns
from tabletwin.tables.linked import loading
from tabletwin.tables.linked.dataset import Dataset, Storage, without_link
from tabletwin.tables.linked.joining import number_owners
from tabletwin.tables.linked.keys import Keys, Link, TableKeys, descendants
from tabletwin.tables.linked.opening import open_linked
from tabletwin.tables.linked.orphans import with_unique_keys, without_orphans
from tabletwin.tables.linked.raw_dataset import RawDataset
from tabletwin.tables.loading import ParsedTable, build_table
from tabletwin.tables.options import ReadOptions, numbered_repeats
from tabletwin.tables.schema.file import SchemaLike, UserSchema
from tabletwin.tables.table import Table
from tabletwin.wording import listed, quoted


def load_dataset(
    source: Any,
    *,
    schema: SchemaLike | None = None,
    entity: str | None = None,
    options: ReadOptions | None = None,
    name: str | None = None,
) -> Dataset:
    """Read real linked tables. Their keys are unique, and every link that is filled holds.

    What neither the source nor `schema` declares is found. `entity` names the table of people.
    """
    if isinstance(source, Dataset):
        return source
    options = options or ReadOptions()
    opened = _opened(source, name, options)
    raw, declared = loading.declare_keys(opened, schema)
    parsed = loading.parse_tables(raw, declared, options)
    finder = KeyFinder(parsed, declared)
    is_open = entity is not None or declared.subject is None
    if is_open and (holders := find_loose_key(parsed, finder.tables, entity)):
        entity = numbered_repeats([*raw.tables, "people"])[-1]
        key = next(iter(holders.values()))
        links = {child: Link((own,), entity, (key,)) for child, own in holders.items()}
        hanging = {child: TableKeys(links=(link,)) for child, link in links.items()}
        listed_people = loading.with_list_of_people(raw, entity, hanging).tables[entity]
        parsed |= loading.parse_tables(
            replace(raw, tables={entity: listed_people}), declared, options
        )
        finder.add_people(entity, parsed[entity], links)
    if not parsed or (len(parsed) > 1 and not any(map(finder.is_linked, parsed))):
        raise _unlinked(raw)
    notes = [*raw.notes, *declared.notes]
    if empty := [name for name in raw.tables if name not in parsed]:
        notes.append(f"Left out, having no rows: {quoted(empty)}.")
    unlinked = [name for name in parsed if not finder.is_linked(name)] * (len(parsed) > 1)
    if passed := [name for name in unlinked if name in raw.doubtful]:
        notes.append(f"Passed over, being linked to no table: {quoted(passed)}.")
        for name in passed:
            del parsed[name], finder.tables[name]
    if alone := [name for name in unlinked if name in parsed]:
        notes.append(f"Linked to no other table: {quoted(alone)}. A schema file can give 'links'.")
    keys = finder.keys(entity)
    if is_open and entity is None and (entity := _repeating_key(parsed, keys, raw.name)):
        return load_dataset(opened, schema=schema, entity=entity, options=options)
    parsed = loading.with_key_columns(parsed, keys)
    keys = with_orders(parsed, keys, declared)
    strays = {key: find_people(parsed[key]) for key in _strays(keys)}
    parsed |= {key: parsed[key].with_keys(found.keys) for key, found in strays.items()}
    tables = _built(loading.with_numbered_orders(parsed, keys), keys)
    tables |= {key: replace(tables[key], unit=found.unit) for key, found in strays.items()}
    notes += [*finder.notes, *_table_notes(tables)]
    dataset = Dataset(raw.name, tables, keys, tuple(notes), raw.storage, raw.declarations)
    for name, link in finder.emptied:
        frame = dataset[name].frame
        dataset = dataset.with_frames({name: without_link(frame, link, np.ones(len(frame), bool))})
    dataset = without_orphans(with_unique_keys(dataset))
    return without_third_parties(replace(dataset, holdings=find_holdings(dataset)).with_owners())


def load_dataset_like(
    source: Any, real: Dataset, *, options: ReadOptions | None = None, name: str | None = None
) -> Dataset:
    """Read other linked tables in the terms of `real`. Whatever is wrong with them is kept.

    A table of `real` that they lack is given no rows.
    """
    if isinstance(source, Dataset):
        return source
    options = options or ReadOptions()
    raw = _opened(source, name, options)
    raw = loading.named_like(raw, real)
    if (subject := real.keys.subject) not in raw.tables and real[subject].frame.width == 1:
        raw = loading.with_list_of_people(raw, subject, real.keys.tables)
    parsed = {}
    for key, held in loading.read_whole(raw).items():
        learned, notes = align_columns(held, raw.tables[key], real[key], options)
        declared = UserSchema(rules=real[key].schema.rules)
        one = ParsedTable(raw.tables[key], held, len(held), learned, declared, (*notes,), options)
        if lost := [c for c in real.keys.key_columns(key) if c not in one.frame.columns]:
            raise InputError(
                f"{raw.name}: table {key!r} lacks the key {quoted(lost)}. Check the file."
            )
        parsed[key] = one
    if real.keys.subject not in parsed:
        raise InputError(
            f"{raw.name}: there is no table {real.keys.subject!r} with rows. Check the path."
        )
    tables = {key: real[key].take(np.arange(0)) for key in real.tables if key not in parsed}
    tables = {key: replace(one, notes=()) for key, one in tables.items()}
    tables = _built(loading.with_links_respelled(parsed, real.keys), real.keys, tables, real)
    said = (*raw.notes, *_table_notes(tables))
    other = Dataset(raw.name, {key: tables[key] for key in real.tables}, real.keys)
    return replace(other, tables=without_third_parties(other).tables, notes=said)


def _repeating_key(parsed: dict[str, ParsedTable], keys: Keys, source: str) -> str | None:
    """Return the people's key, if the table that was taken for them has several rows of each."""
    name, own = keys.subject, keys[keys.subject]
    if len(parsed) > 1 and is_named_for_people(name, own):
        return None
    people = find_people(parsed[name])
    unit = people.unit
    if not has_repeats(people.owners) or unit.key in own.link_columns:
        return None
    if len(parsed) == 1 and (unit.key is None or unit.is_key_sparse):
        raise InputError(
            f"{source}: a person has several rows in {name!r}, and no key ties them all. Give that "
            "table alone: as a file or a frame, or with --query."
        )
    return None if (unit.key,) == own.key or unit.is_key_sparse else unit.key


def _strays(keys: Keys) -> list[str]:
    """Return the tables that no link ties to anyone. One person may still have many rows there."""
    return [
        name
        for name, table in keys.tables.items()
        if set(keys.owned).isdisjoint(descendants(keys.tables, name)) and not table.public
        if not any(keys.is_of_other_people(link.parent) for link in table.links)
    ]


def _opened(source: Any, name: str | None, options: ReadOptions) -> RawDataset:
    if isinstance(source, RawDataset):
        return source
    if raw := open_linked(source, name, options, is_expected=True):
        return raw
    raise InputError(
        f"{name or getattr(source, 'name', 'the table')}: this is one table, where linked tables "
        "are expected. Give a folder, a workbook, a database or a dict of frames."
    )


def _unlinked(raw: RawDataset) -> InputError:
    what, remedy = {
        Storage.WORKBOOK: ("sheets", "Choose one with --sheet"),
        Storage.SQLITE: ("tables", 'Choose one with --query "SELECT * FROM t"'),
    }.get(raw.storage, ("tables", "Give one table"))
    if not raw.tables:
        return InputError(f"{raw.name}: there are no tables. Check the input.")
    return InputError(
        f"{raw.name}: there are several {what} ({quoted(raw.tables, 12)}), and no key links them. "
        f"{remedy}, or give their 'links' in a schema file."
    )


def _built(
    parsed: dict[str, ParsedTable],
    keys: Keys,
    absent: dict[str, Table] | None = None,
    like: Dataset | None = None,
) -> dict[str, Table]:
    tables = dict(absent or {})
    owners = number_owners({name: one.frame for name, one in (tables | parsed).items()}, keys)
    for name, read in parsed.items():
        one = with_shared_words(read, owners[name], like[name].origin if like else None)
        forms = [
            shareable_form(column, one.held[column.reader.form.name], owners[name])
            for column in one.learned
        ]
        tables[name] = replace(build_table(one, None, forms), owners=owners[name], source=None)
    return tables


def _table_notes(tables: dict[str, Table]) -> list[str]:
    about = defaultdict(list)
    for name, table in tables.items():
        for note in table.notes:
            about[note].append(name)
    is_common = {note: len(names) == len(tables) for note, names in about.items()}
    return [n if is_common[n] else f"{listed(names)}: {n}" for n, names in about.items()]
