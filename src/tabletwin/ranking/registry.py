"""Every measure, by name. A module is imported only when one of its measures is used."""

from collections.abc import Iterable
from dataclasses import replace
from importlib import import_module
from typing import Any

from tabletwin.errors import InputError, unknown
from tabletwin.ranking.measures.base import Measure

# Each name's module in `measures`, which holds the measure under the same name in capitals.
MEASURES = {
    # Distance
    "pearson": "variance",
    "spearman": "variance",
    "cross-correlation": "cross_correlation",
    "fisher-score": "variance",
    "relieff": "relief",
    "neighbours": "relief",
    # Information
    "mutual-information": "mutual_information",
    "symmetric-uncertainty": "contingency",
    "gain-ratio": "contingency",
    # Consistency
    "inconsistency": "consistency",
    "subset-inconsistency": "consistency",
    # Dependence
    "chi-square": "contingency",
    "cramers-v": "contingency",
    "anova-f": "variance",
    "correlation-ratio": "variance",
    "theils-u": "contingency",
    "pairs": "pairs",
    # Classification
    "decision-tree": "tree",
    "logistic-regression": "logistic",
    "boosting": "importance",
    "permutation": "importance",
    # Searches
    "mrmr": "greedy",
    "jmi": "greedy",
    "cmim": "greedy",
    "forward": "stepwise",
    "backward": "stepwise",
    "recursive-elimination": "stepwise",
}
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
