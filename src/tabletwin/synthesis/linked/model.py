"""A fitted model of linked tables."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tabletwin.analysis.subgroup import Balance, Subgroup, Where
from tabletwin.errors import checked_seed
from tabletwin.files import PathLike
from tabletwin.records import from_data, to_data
from tabletwin.synthesis.linked import storing
from tabletwin.synthesis.linked.subjects import Subjects
from tabletwin.synthesis.linked.ties import Numbering
from tabletwin.synthesis.model import Model, checked_rows, count_asked, model_from, notebook_summary
from tabletwin.synthesis.model_file import read_archive, trying_out, write_archive
from tabletwin.synthesis.sampling import drawn_in_order
from tabletwin.tables.forks import works_after_fork
from tabletwin.tables.linked.dataset import DatasetSchema
from tabletwin.tables.linked.schema_file import dataset_to_dict
from tabletwin.tables.linked.writing import restore_dataset, write_dataset
from tabletwin.tables.schema.public import TableSchema
from tabletwin.wording import counted


@dataclass(frozen=True, repr=False)
class LinkedModel:
    """Draws synthetic subjects with their rows in every table. `fit` and `load` return one.

    Like a `Model`, it is as confidential as the data.

    Attributes
    ----------
    rows : int
        How many subjects the real tables have.
    notes : tuple of str
        What was replaced, hidden or left out.

    Examples
    --------
    >>> model = tabletwin.fit(hospital_tables(100))
    >>> model.rows
    100
    """

    rows: int
    notes: tuple[str, ...]
    tables: DatasetSchema
    subjects: Subjects

    @property
    def schema(self) -> TableSchema:
        """The keys, and what each column was taken to be, as `infer_schema` gives them.

        Examples
        --------
        >>> model.schema["subject"]
        'patients'
        """
        return TableSchema(dataset_to_dict(self.tables))

    @property
    def generator(self) -> str:
        """The generator of the subjects' table. All other tables are drawn by trees.

        Examples
        --------
        >>> model.generator
        'trees'
        """
        return self.subjects.model.generator

    @property
    def rules(self) -> list[str]:
        """The rules that hold in every row drawn, each after its table's name.

        Examples
        --------
        >>> len(model.rules) > 0
        True
        """
        return [f"{name}: {text}" for name, own in self.subjects.rules.items() for text in own]

    @works_after_fork
    def sample(
        self,
        rows: int | None = None,
        seed: int | None = None,
        *,
        people: int | None = None,
        where: Where | None = None,
        balance: Balance | None = None,
    ) -> dict[str, Any]:
        """Return a frame for each table, of the kind that was fitted; for files, Polars frames.

        Parameters
        ----------
        rows : int, optional
            How many subjects. By default, as many as the real tables have.
        seed : int, optional
            Without one, each call gives other rows.
        people : int, optional
            Another name for `rows`.
        where, balance
            As for `Model.sample`, on the columns of the subjects' table.

        Examples
        --------
        >>> model.sample(3, seed=0)["patients"].height
        3
        """
        sampler, schema = subject_sampler(self, rows, seed, where, balance, people), self.tables
        if any(origin.is_spark for origin in schema.origins.values()):
            from tabletwin.tables.formats.spark import generate

            return {
                name: generate(schema.origins[name], one, *sampler.of_table(name))
                for name, one in schema.schemas.items()
            }
        return restore_dataset(sampler.whole(), schema)

    @works_after_fork
    def write(
        self,
        path: PathLike,
        rows: int | None = None,
        seed: int | None = None,
        *,
        people: int | None = None,
        where: Where | None = None,
        balance: Balance | None = None,
    ) -> list[Path]:
        """Write the tables that `sample` would return, some subjects at a time. Return the files.

        Parameters
        ----------
        path : path
            A folder, or a .sqlite or .xlsx file.
        rows, seed, people, where, balance
            As for `sample`.

        Examples
        --------
        >>> files = model.write("twin", 50)
        """
        chunks = subject_sampler(self, rows, seed, where, balance, people).in_order()
        return write_dataset(chunks, self.tables, path)

    def save(self, path: PathLike) -> None:
        """Write a model file that only its owner can read. Keep it as you keep the data.

        Parameters
        ----------
        path : path
            By custom it ends in `.twin`.

        Examples
        --------
        >>> model.save("model.twin")
        """
        arrays: storing.Arrays = {}
        data = {"rows": self.rows, "notes": list(self.notes), "tables": to_data(self.tables)}
        write_archive(
            path, data | {"subjects": storing.dump_subjects(self.subjects, arrays)}, arrays
        )

    def __repr__(self) -> str:
        tables = counted(len(self.tables.schemas), "table")
        return f"<tabletwin model of {counted(self.rows, 'subject')} in {tables}>"

    def _repr_html_(self) -> str:
        return notebook_summary(repr(self), self.notes)


@dataclass(frozen=True)
class SubjectSampler:
    """Chunks of whole subjects, which each depend only on the seed and their number."""

    subjects: Subjects
    subgroups: list[Subgroup]
    rows: int
    seed: int

    @property
    def chunks(self) -> int:
        return max(-(-self.rows // self.subjects.chunk_size), 1)

    def in_order(self) -> Iterator[dict[str, pl.DataFrame]]:
        """The first chunk also holds the lookup tables."""
        lookups = {name: one.frame for name, one in self.subjects.lookups.items()}
        generator = self.subjects.model.fitted
        side_by_side = generator is None or generator.draws_in_one_thread
        chunks = drawn_in_order("Drawing subjects", self.chunk, self.chunks, side_by_side)
        yield next(chunks) | lookups
        yield from chunks

    def whole(self) -> dict[str, pl.DataFrame]:
        chunks = list(self.in_order())
        return {name: pl.concat(one[name] for one in chunks if name in one) for name in chunks[0]}

    def chunk(self, number: int) -> dict[str, pl.DataFrame]:
        count = len(range(number, self.rows, self.chunks))
        numbering, rng = (
            Numbering(self.seed, number, self.chunks),
            np.random.default_rng([self.seed, number]),
        )
        return self.subjects.draw(count, numbering, rng, self.subgroups).frames

    def of_table(self, name: str) -> tuple[int, Any]:
        """Return how many chunks a table has, and a function from their numbers to its rows."""
        if name in self.subjects.lookups:
            return 1, partial(_whole, self.subjects.lookups[name].frame)
        return self.chunks, partial(self._part, name)

    def _part(self, name: str, number: int) -> pl.DataFrame:
        return self.chunk(number)[name]


def subject_sampler(
    model: LinkedModel,
    rows: int | None,
    seed: int | None,
    where: Where | None = None,
    balance: Balance | None = None,
    people: int | None = None,
) -> SubjectSampler:
    count = count_asked(rows, people, model.rows)
    subgroups = model.subjects.model.subgroups(where, balance)
    return SubjectSampler(model.subjects, subgroups, count, checked_seed(seed))


def _whole(frame: pl.DataFrame, number: int) -> pl.DataFrame:
    return frame


def load_any(path: PathLike) -> Model | LinkedModel:
    data, arrays = read_archive(path)
    if "tables" not in data:
        return model_from(data, arrays, path)
    with trying_out(path):
        model = LinkedModel(
            checked_rows(data["rows"]),
            tuple(map(str, data["notes"])),
            from_data(DatasetSchema, data["tables"], "the model"),
            storing.load_subjects(data["subjects"], arrays),
        )
        restore_dataset(subject_sampler(model, 1, 0).chunk(0), model.tables)
    return model
