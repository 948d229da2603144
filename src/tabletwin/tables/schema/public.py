"""The schema as programs see it."""

from collections.abc import Iterable
from typing import Any

import polars as pl

from tabletwin.files import PathLike, write_json


class TableSchema(dict[str, Any]):
    """What each column is taken to be: the content of a schema file, as a dict.

    Edit it, and pass it as `schema` to any function.

    Attributes
    ----------
    name : str
        The table's name.
    notes : tuple of str
        What was decided while reading it.

    Examples
    --------
    >>> schema = tabletwin.infer_schema(hospital(500))
    >>> schema["rows"]
    500
    """

    def __init__(
        self, data: dict[str, Any], name: str = "the table", notes: Iterable[str] = ()
    ) -> None:
        super().__init__(data)
        self.name, self.notes = name, tuple(notes)

    @property
    def kinds(self) -> dict[str, str]:
        """Each column's kind. In linked tables, a column is called "table.column".

        Examples
        --------
        >>> schema.kinds["patient_id"]
        'identifier'
        """
        return {column["name"]: column["kind"] for column in self._columns}

    @property
    def _columns(self) -> list[dict[str, Any]]:
        if "tables" not in self:
            return self["columns"]
        return [
            column | {"name": f"{name}.{column['name']}"}
            for name, table in self["tables"].items()
            for column in table["columns"]
        ]

    def to_frame(self) -> pl.DataFrame:
        """Return a Polars frame with a row for each column.

        Examples
        --------
        >>> schema.to_frame().columns
        ['name', 'kind', 'missing', 'reason']
        """
        types = {"name": pl.String, "kind": pl.String, "missing": pl.Int64, "reason": pl.String}
        return pl.from_dicts(self._columns, schema=types)

    def to_json(self, path: PathLike) -> None:
        """Write a schema file, which `--schema` and `schema=` read back.

        Parameters
        ----------
        path : str or path
            Where to keep it. It has each column's counts, and none of its values.

        Examples
        --------
        >>> schema.to_json("schema.json")
        """
        write_json(self, path)

    def _repr_html_(self) -> str:
        with pl.Config(tbl_rows=-1, fmt_str_lengths=200):
            return self.to_frame()._repr_html_()
