"""A fitted model: a generator, and the decoder of its rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from html import escape
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from tabletwin.analysis.subgroup import Balance, Where
from tabletwin.errors import InputError, checked_seed
from tabletwin.files import PathLike
from tabletwin.records import from_data, to_data
from tabletwin.synthesis.conditions import read_conditions
from tabletwin.synthesis.decoder import Decoder, rule_texts
from tabletwin.synthesis.generators.base import Generator, State
from tabletwin.synthesis.generators.registry import STORED_GENERATORS, generator_class, make_options
from tabletwin.synthesis.generators.trees.generator import Trees
from tabletwin.synthesis.linked.long_table import (
    HistorySampler,
    SingleRowPipeline,
    fit_histories,
    has_histories,
    varying_columns,
)
from tabletwin.synthesis.linked.storing import dump_subjects, load_subjects
from tabletwin.synthesis.linked.subjects import Subjects
from tabletwin.synthesis.model_file import trying_out, write_archive
from tabletwin.synthesis.panel import Panel, PanelSampler
from tabletwin.synthesis.sampling import Sampler
from tabletwin.tables.forks import works_after_fork
from tabletwin.tables.schema.file import schema_to_dict
from tabletwin.tables.schema.public import TableSchema
from tabletwin.tables.table import Table
from tabletwin.tables.writing import output_format, restore, write_table
from tabletwin.wording import quoted

MAX_ROWS = 10**12


@dataclass(frozen=True, repr=False)
class Model:
    """Draws synthetic rows. `fit` and `load` return one.

    It is as confidential as the data, so hand on only the rows: a model fits its training rows
    better than others, which shows who was in the table. One fitted with `epsilon` is covered by
    its guarantee.

    Attributes
    ----------
    generator : str
        The generator's name.
    rows : int
        How many rows the real table has.
    notes : tuple of str
        What was replaced, hidden or enforced, and how fitting went.

    Examples
    --------
    >>> model = tabletwin.fit(hospital(200), "copula")
    >>> model.generator, model.rows
    ('copula', 200)
    """

    generator: str
    rows: int
    notes: tuple[str, ...]
    decoder: Decoder
    # None where no column varies, so that there is nothing to learn.
    fitted: Generator | None
    # Where people have several rows. `fitted` then serves conditions on the columns that vary.
    histories: Subjects | None = None
    panel: Panel | None = None

    @property
    def schema(self) -> TableSchema:
        """What each column was taken to be, as `infer_schema` gives it.

        Examples
        --------
        >>> model.schema.kinds["age"]
        'number'
        """
        return TableSchema(schema_to_dict(self.decoder.schema))

    @property
    def rules(self) -> list[str]:
        """The rules, declared or found, that hold in every row drawn.

        Examples
        --------
        >>> any("total_cost" in rule for rule in model.rules)
        True
        """
        across_rows = (self.histories.rules if self.histories else {}).values()
        enforcer = self.decoder.enforcer
        own = rule_texts(
            enforcer.without_regions() if across_rows else enforcer, self.decoder.codes
        )
        return list(dict.fromkeys([*own, *(text for texts in across_rows for text in texts)]))

    @property
    def guarantee(self) -> dict[str, Any] | None:
        """Of a fit with `epsilon`: the budget, the unit, what is public and how it was spent.

        Examples
        --------
        >>> model.guarantee is None
        True
        """
        return self.fitted.guarantee if self.fitted else None

    @works_after_fork
    def sample(
        self,
        rows: int | None = None,
        seed: int | None = None,
        *,
        people: int | None = None,
        where: Where | None = None,
        balance: Balance | None = None,
    ) -> Any:
        """Return new rows, as the kind of frame that was fitted; for a file, a Polars frame.

        Parameters
        ----------
        rows : int, optional
            By default, as many as the real table has.
        seed : int, optional
            Without one, each call gives other rows.
        people : int, optional
            Instead of `rows`: how many people, each with their whole history.
        where : dict, optional
            For some columns: a value, a list of them, or a range as a tuple `(low, high)`, whose
            ends are included or None. The others follow their distribution given those.
        balance : str or dict, optional
            A column whose categories are to be equally frequent, or their shares, as in
            `{"ward": {"General": 0.3}}`. The categories that it leaves out make up the rest.

        Examples
        --------
        >>> model = tabletwin.fit(hospital(200), "copula")
        >>> model.sample(3, seed=0, where={"smoker": True})["smoker"].to_list()
        [True, True, True]
        >>> model.sample(50, where={"age": (60, 80)})["age"].is_between(60, 80).all()
        True
        """
        sampler = sampler_of(self, rows, seed, where, balance, people)
        schema, origin = self.decoder.schema, self.decoder.origin
        if origin.is_spark:
            from tabletwin.tables.formats.spark import generate

            return generate(origin, schema, sampler.chunks, sampler.chunk)
        return restore(pl.concat(sampler.in_order()), schema, origin)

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
    ) -> None:
        """Write the rows that `sample` would return, a chunk at a time.

        Parameters
        ----------
        path : path
            Its suffix chooses the format.
        rows, seed, people, where, balance
            As for `sample`.

        Examples
        --------
        >>> tabletwin.fit(hospital(200), "copula").write("twin.parquet", 1000)
        """
        output_format(path)
        chunks = sampler_of(self, rows, seed, where, balance, people).in_order()
        write_table(chunks, self.decoder.schema, self.decoder.origin, path)

    def save(self, path: PathLike) -> None:
        """Write a model file that only its owner can read. Keep it as you keep the data.

        Parameters
        ----------
        path : path
            By custom it ends in `.twin`.

        Examples
        --------
        >>> tabletwin.fit(hospital(200), "copula").save("model.twin")
        """
        state = self.fitted.state() if self.fitted else State({}, {})
        own = {"generator": self.generator, "rows": self.rows, "notes": list(self.notes)}
        data, arrays = own | self.decoder.to_dict() | {"settings": state.settings}, {**state.arrays}
        if self.histories:
            data["histories"] = dump_subjects(self.histories, arrays)
        write_archive(path, data | ({"panel": to_data(self.panel)} if self.panel else {}), arrays)

    def __repr__(self) -> str:
        columns = len(self.decoder.schema.columns)
        return f"<tabletwin {self.generator} model of {self.rows:,} rows and {columns} columns>"

    def _repr_html_(self) -> str:
        return notebook_summary(repr(self), self.notes)


def notebook_summary(title: str, notes: Sequence[str]) -> str:
    items = "".join(f"<li>{escape(note)}</li>" for note in notes)
    return f"<p>{escape(title.strip('<>'))}</p><ul>{items}</ul>"


def fit_model(
    table: Table,
    generator: str,
    options: Mapping[str, object],
    target: str | None,
    seed: int,
    *,
    whole: Table,
    analyses: Sequence[str] = (),
) -> Model:
    """Learn from `table`, which is all or part of the rows of `whole`."""
    whole.refuse_doubt()
    kind, settings = generator_class(generator), make_options(generator, options)
    if target is not None:
        table.column(target)
    is_long = kind is Trees and has_histories(table)
    pipeline = (SingleRowPipeline if is_long else kind.pipeline)(
        table, whole, np.random.default_rng(seed)
    )
    decoder, fitted = pipeline.run(kind, settings, target, analyses)
    model = Model(generator, whole.rows, tuple(pipeline.notes), decoder, fitted)
    if is_long:
        histories, notes = fit_histories(table, whole, decoder, pipeline.rng)
        return replace(model, histories=histories, notes=(*model.notes, *notes))
    # To choose a row for each cell would undo the choice that keeps an analysis's estimates.
    is_free = kind is Trees and not analyses and table.rows == whole.rows
    return replace(model, panel=Panel.find(whole, decoder)) if is_free else model


def model_from(data: dict[str, Any], arrays: dict[str, np.ndarray], path: PathLike) -> Model:
    name = data.get("generator")
    if not isinstance(name, str) or name not in STORED_GENERATORS:
        raise InputError(f"{path}: its generator is unknown to this tabletwin. Upgrade.")
    kind = generator_class(name)
    with trying_out(path):
        decoder, state = Decoder.from_dict(data), State(data["settings"], arrays)
        fitted = kind.restore(decoder.varying, state) if decoder.varying else None
        fitted = fitted and fitted.avoiding(decoder.avoidable_rules)
        histories = load_subjects(data["histories"], arrays) if "histories" in data else None
        panel = from_data(Panel, data["panel"], "the model") if "panel" in data else None
        notes = tuple(map(str, data["notes"]))
        model = Model(name, checked_rows(data["rows"]), notes, decoder, fitted, histories, panel)
        Sampler(decoder, fitted, [], 1, 0).try_out()
        if histories or panel:
            sampler_of(model, 1, 0).chunk(0)
    return model


def sampler_of(
    model: Model,
    rows: int | None,
    seed: int | None,
    where: Where | None = None,
    balance: Balance | None = None,
    people: int | None = None,
) -> Sampler | HistorySampler | PanelSampler:
    conditions = read_conditions(model.decoder, where, balance)
    count, histories = count_asked(rows, people, model.rows), model.histories
    if histories and not (varying := varying_columns(histories, conditions)):
        subgroups, counts_people = histories.model.subgroups(where, balance), people is not None
        return HistorySampler(
            model.decoder, histories, subgroups, count, counts_people, checked_seed(seed)
        )
    if histories and people is not None:
        raise InputError(
            f"{quoted(varying)} changes within a history, so no condition on it chooses whole "
            "people. Ask for a number of rows."
        )
    sampler = Sampler(model.decoder, model.fitted, conditions, count, checked_seed(seed))
    return PanelSampler(model.panel, sampler) if model.panel and not (where or balance) else sampler


def count_asked(rows: int | None, people: int | None, default: int) -> int:
    if rows is not None and people is not None:
        raise InputError("give a number of rows or of people, not both.")
    asked = people if rows is None else rows
    return default if asked is None else checked_rows(asked)


def checked_rows(rows: object) -> int:
    if not isinstance(rows, Integral) or not 0 <= int(rows) <= MAX_ROWS:
        raise InputError(f"rows must be a whole number from 0 to {MAX_ROWS:,}, not {rows!r}.")
    return int(rows)
