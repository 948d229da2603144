"""SDV's metadata JSON, translated into a schema's."""

from typing import Any

from tabletwin.errors import InputError
from tabletwin.tables.schema.columns import Role

_KINDS = {"numerical": "number", "categorical": "category", "ordinal": "category"}
_KINDS |= {"id": "identifier"} | {same: same for same in ("boolean", "datetime", "text")}
_ROLES = {"phone_number": "phone", "street_address": "address"}
_ROLES |= {role.replace("-", "_"): role.value for role in Role if role not in ("key", "phone")}
_USED = {"METADATA_SPEC_VERSION", "tables", "columns", "primary_key", "alternate_keys"}
_USED |= {"sequence_key", "sdtype", "pii", "datetime_format"}


def is_sdv(data: object) -> bool:
    if not isinstance(data, dict):
        return False
    columns = data.get("columns")
    entries = columns.values() if isinstance(columns, dict) else ()
    has_sdtypes = any(isinstance(entry, dict) and "sdtype" in entry for entry in entries)
    return has_sdtypes or "tables" in data or "METADATA_SPEC_VERSION" in data


def from_sdv(
    data: dict[str, Any], where: str, table: str, names: list[str]
) -> tuple[dict[str, Any], list[str]]:
    """Return the schema's data for the table with these column names, and a note on the rest."""
    chosen = _choose_table(data, where, table, set(names))
    entries = chosen["columns"]
    keys = [chosen.get("primary_key")]
    if isinstance(chosen.get("alternate_keys"), list):
        keys += chosen["alternate_keys"]
    schema: dict[str, Any] = {
        "columns": [_column(name, entry, name in keys, where) for name, entry in entries.items()]
    }
    if chosen.get("sequence_key") is not None:
        schema["entity"] = chosen["sequence_key"]
    parts = (data, chosen, *entries.values())
    ignored = sorted({repr(key) for part in parts for key in part.keys() - _USED if part[key]})
    if len(data.get("tables", ())) > 1:
        ignored.append("the other tables")
    rest = f" Ignored: {', '.join(ignored)}." if ignored else " Nothing was ignored."
    return schema, [f"{where} was read as SDV metadata.{rest}"]


def _choose_table(data: dict[str, Any], where: str, table: str, names: set[str]) -> dict[str, Any]:
    tables = data.get("tables", {table: data})
    if not isinstance(tables, dict) or not tables or not all(map(_has_columns, tables.values())):
        raise InputError(f"{where}: SDV metadata needs a 'columns' object for each table.")
    stem = table.split(".")[0]
    closest = min(tables, key=lambda key: (len(names ^ set(tables[key]["columns"])), key != stem))
    return tables[closest]


def _has_columns(table: object) -> bool:
    return isinstance(table, dict) and isinstance(table.get("columns"), dict)


def _column(name: str, entry: object, is_key: bool, where: str) -> dict[str, Any]:
    if not isinstance(entry, dict) or not isinstance(sdtype := entry.get("sdtype"), str):
        raise InputError(f"{where}: column {name!r} has no 'sdtype'. Add one.")
    # SDV takes every other sdtype for personal data, unless `pii` is false.
    kind = _KINDS.get(sdtype, "category" if entry.get("pii") is False else "identifier")
    column = {"name": name, "kind": "identifier" if is_key else kind}
    if column["kind"] == "identifier" and sdtype in _ROLES:
        column["role"] = _ROLES[sdtype]
    form = entry.get("datetime_format")
    if kind == "datetime" and isinstance(form, str):
        column["format"] = form.replace(".%f", "%.6f")
    return column
