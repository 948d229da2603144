"""Learning a table, and opening a saved model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from tabletwin.api.inputs import Loader, Names, as_names, column_name, split_reading
from tabletwin.errors import checked_seed
from tabletwin.files import PathLike
from tabletwin.synthesis.linked.fitting import fit_dataset
from tabletwin.synthesis.linked.model import LinkedModel, load_any
from tabletwin.synthesis.model import Model, fit_model
from tabletwin.tables.forks import works_after_fork
from tabletwin.tables.linked.dataset import Dataset
from tabletwin.tables.schema.file import SchemaLike

if TYPE_CHECKING:
    from tabletwin.auditing.linked.study import Study


@works_after_fork
def fit(
    table: Any,
    generator: str | None = None,
    *,
    seed: int | None = 0,
    schema: SchemaLike | None = None,
    entity: str | None = None,
    target: object = None,
    analysis: Names = None,
    epsilon: float | None = None,
    delta: float | None = None,
    **options: Any,
) -> Model | LinkedModel:
    """Learn a table, and return a `Model` that draws synthetic rows.

    Parameters
    ----------
    table : path, frame or dict
        A file, or a pandas, Polars, Arrow or Spark table. Linked tables, which give a
        `LinkedModel`, are a folder, a workbook, a database, or a dict of frames.
    generator : str, optional
        "trees" (the default), "copula", or with the `neural` extra "tabddpm", "ctgan",
        "copulagan" or "tvae".
    seed : int or None
        The same seed gives the same model. None takes a fresh one.
    schema : path or dict, optional
        Column kinds and rules. What it leaves out is inferred.
    entity : str, optional
        The column that identifies a person, or "none" for one person a row. Inferred by default.
        Of linked tables, the table of people.
    target : str, optional
        The column that the rows will be used to predict, which is learned with most care.
        Every effect on it is kept.
    analysis : str or list of str, optional
        Formulas whose estimates every sample keeps, such as "Surv(days, died) ~ arm + age".
    epsilon, delta : float, optional
        With the `private` extra, the budget of a differentially private fit, which every fit
        spends again. `delta` is 1e-9 by default. The seed has no part in the noise.
    **options
        The generator's own, such as `steps`, and the fields of `ReadOptions`, such as `separator`.

    Examples
    --------
    >>> tabletwin.fit(hospital(500), target="died").sample(100, seed=0).height
    100
    """
    seed = checked_seed(seed)
    reading, settings = split_reading(options)
    loader = Loader.of(schema, entity, reading, seed)
    column, analyses = column_name(target), as_names(analysis)
    if epsilon is not None or delta is not None:
        from tabletwin.api.private import PrivateJob

        names, budget = as_names(generator), (epsilon, delta)
        return PrivateJob.of(table, loader, names, settings, budget, column, analyses).fit()
    real, generator = loader.real_or_linked(table), "trees" if generator is None else generator
    model: Model | LinkedModel
    if isinstance(real, Dataset):
        from tabletwin.auditing.linked.study import Study

        model = fit_linked(real, generator, settings, Study.of(real, column, analyses), seed)
    else:
        model = fit_model(real, generator, settings, column, seed, whole=real, analyses=analyses)
    return replace(model, notes=(*real.notes, *model.notes))


def fit_linked(
    real: Dataset,
    generator: str,
    options: Mapping[str, Any],
    study: "Study",
    seed: int,
    whole: Dataset | None = None,
) -> LinkedModel:
    if study.table(real) == real.keys.subject:
        return fit_dataset(
            real, generator, options, study.target, seed, whole=whole, analyses=study.analyses
        )
    model = fit_dataset(real, generator, options, None, seed, whole=whole)
    note = f"The target and the analyses get special care only within {real.keys.subject!r}."
    return replace(model, notes=(note, *model.notes))


@works_after_fork
def load(path: PathLike) -> Model | LinkedModel:
    """Open a model file. This runs no code from it.

    Parameters
    ----------
    path : str or path
        A file from `Model.save`, `tabletwin fit` or `tabletwin synth --model`.

    Examples
    --------
    >>> tabletwin.fit(hospital(500), "copula").save("model.twin")
    >>> tabletwin.load("model.twin").generator
    'copula'
    """
    return load_any(path)
