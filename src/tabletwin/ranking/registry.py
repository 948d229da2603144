"""Every measure, by name. A module is imported only when one of its measures is used."""

from collections.abc import Iterable
from dataclasses import replace
from importlib import import_module
from typing import Any

from tabletwin.errors import InputError, unknown
from tabletwin.ranking.measures.base import Measure

# The modules in `measures`. Each holds its measures under the same names in capitals.
_MODULES = {
    "variance": ("pearson", "spearman", "fisher-score", "anova-f", "correlation-ratio"),
    "cross_correlation": ("cross-correlation",),
    "relief": ("relieff", "neighbours"),
    "mutual_information": ("mutual-information",),
    "contingency": ("chi-square", "cramers-v", "symmetric-uncertainty", "gain-ratio", "theils-u"),
    "consistency": ("inconsistency", "subset-inconsistency"),
    "pairs": ("pairs",),
    "tree": ("decision-tree",),
    "logistic": ("logistic-regression",),
    "importance": ("boosting", "permutation"),
    "greedy": ("mrmr", "jmi", "cmim"),
    "stepwise": ("forward", "backward", "recursive-elimination"),
}
MEASURES = {name: module for module, names in _MODULES.items() for name in names}
DEFAULT = ("boosting", "pairs", "neighbours")


def measures(by: Any) -> list[Measure]:
    """Turn names, functions, estimators or measures, one or several, into measures."""
    found: dict[str, Measure] = {}
    for given in as_list(by) or DEFAULT:
        measure = _measure(given)
        name, copies = measure.name or "own", 1
        while name in found and not isinstance(given, str):
            copies += 1
            name = f"{measure.name or 'own'}-{copies}"
        found[name] = replace(measure, name=name)
    return list(found.values())


def as_list(by: Any) -> list[Any]:
    if by is None:
        return []
    is_one = isinstance(by, str) or hasattr(by, "fit") or not isinstance(by, Iterable)
    return [by] if is_one else list(by)


def _measure(given: Any) -> Measure:
    if isinstance(given, Measure):
        return given
    if isinstance(given, str):
        name = given.strip().lower().replace("_", "-").replace(" ", "-")
        if name not in MEASURES:
            raise unknown("measure", given, MEASURES)
        module = import_module(f"tabletwin.ranking.measures.{MEASURES[name]}")
        return replace(getattr(module, name.upper().replace("-", "_")), name=name)
    from tabletwin.ranking.measures import custom

    if hasattr(given, "fit") and hasattr(given, "get_params") and not isinstance(given, type):
        return custom.from_estimator(given)
    if callable(given) and not isinstance(given, type):
        return custom.from_function(given)
    raise InputError(
        f"by={given!r} is not a measure. Give a name, a function f(x, y) or an estimator object."
    )
