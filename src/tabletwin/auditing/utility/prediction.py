"""Train on synthetic rows and test on real ones, beside training on as many real rows."""

from functools import partial
from typing import NamedTuple

import numpy as np

from tabletwin import threads
from tabletwin.auditing.evidence import Evidence, TableView, design_effect
from tabletwin.auditing.results import Area, Bars, Figure, Inconclusive, NotApplicable, Output
from tabletwin.auditing.thresholds import WORSE_PREDICTIONS
from tabletwin.auditing.wording import trial_notes
from tabletwin.stats import boosting, scores
from tabletwin.stats.significance import Z95, normal_above, upper_limit
from tabletwin.stats.targets import Target, Task
from tabletwin.tables.table import hold_out
from tabletwin.wording import listed

TITLE = "Prediction"
ABOUT = "Trains boosted trees on synthetic and on real rows, and tests both on other real rows."
AREAS = (Area.UTILITY,)

_ROWS, _CELLS, _TEST_ROWS = 12_000, 500_000, 6000
_BOOSTING = boosting.Hyperparameters(rounds=40, leaves=20, rate=0.2)
# In kurtosis, which is 9 for an exponential tail.
_LONG_TAIL = 9
_GROUPS, _FEWEST_IN_CLASS = 20, 30
_SCORE_IDS = {"AUC": "prediction-auc", "R2": "prediction-r2"}
# Two models trained on n rows of one population differ by about this over the root of n.
_TRAINING_NOISE = {"AUC": 0.25, "R2": 1.0}
# The least that n test rows add, likewise: on a dozen rows a jackknife may see no variance at all.
_TEST_NOISE = 0.35


class _Rows(NamedTuple):
    values: np.ndarray
    target: Target
    people: np.ndarray

    def first(self, count: int) -> "_Rows":
        return _Rows(self.values[:count], self.target.take(slice(count)), self.people[:count])


class _Predictions(NamedTuple):
    test: _Rows
    training: _Rows
    by_real: np.ndarray
    by_synthetic: np.ndarray


def run(evidence: Evidence) -> Output:
    outcomes = {name: found for name in evidence.targets if (found := [*_assess(evidence, name)])}
    if not outcomes:
        raise NotApplicable("No column can be predicted from the others.")
    if evidence.reference.target is None:
        yield f"With no target given, these were predicted: {listed(outcomes)}."
    yield from trial_notes(len(evidence.trials))
    if not evidence.holdout and not evidence.trials:
        yield "Without a holdout, the generator has seen the test rows, which may flatter it."
    parts = [part for outcome in outcomes.values() for part in outcome]
    yield from parts
    drawn = [one for one in parts if isinstance(one, Figure) and one.id in _SCORE_IDS.values()]
    series = {
        "real": [one.baseline or 0.0 for one in drawn],
        "synthetic": [one.value or 0.0 for one in drawn],
    }
    title, names = "Scores on real rows, by training table", [one.name for one in drawn]
    if drawn:
        yield Bars("scores", title, names, series, "score", is_share=False)


def _assess(evidence: Evidence, name: str) -> Output:
    real, predictors = evidence.real, evidence.reference.predictors(name)
    task = _task(real.encoded.feature(name).is_categorical, real.protected[name])
    trials = evidence.trials or (evidence,)
    tried = [found for one in trials if (found := _predict(one, name, task, predictors))]
    if not tried:
        return
    tests, trainings, *predictions = zip(*tried, strict=True)
    by_real, by_synthetic = map(np.concatenate, predictions)
    target = Target(np.concatenate([one.target.values for one in tests]), task.classes)
    people = np.concatenate([one.people for one in tests])
    if not target.varies:
        if evidence.reference.target:
            yield Inconclusive(
                f"All test rows have the same {name}, so no model of it can be scored. Hold out "
                "more people, chosen at random."
            )
        return
    count = len(trainings[0].target)
    yield f"{name}: {task.name}, trained on {count:,} rows and tested on {len(target):,}."
    if _is_ranked(evidence, evidence.names.index(name)):
        yield f"{name} has a long tail, so its rank is predicted."
    if times := evidence.reference.follow_up(name):
        yield f"{name} is not predicted from {listed(times)}, which may be its follow-up time."

    metric = scores.main_score_name(task.classes)
    usual, score = (scores.main_score(target, one) for one in (by_real, by_synthetic))
    training_noise = _TRAINING_NOISE[metric] ** 2 / _informative(trainings[0])
    # Among very many columns, a model finds more that fit by luck.
    training_noise *= max(np.log2(len(predictors)) / 4, 1) ** 2
    # The trials' real rows are mostly the same, but each has a twin of its own.
    training_noise *= (1 + 1 / len(tried)) / 2
    error = np.sqrt(_test_variance(target, people, by_real, by_synthetic) + training_noise)
    interval = score - Z95 * error, min(score + Z95 * error, 1.0)
    meaning = "trained on synthetic rows; the baseline is trained on real ones"
    figure = partial(Figure, columns=(name,))
    yield figure(_SCORE_IDS[metric], f"{metric} for {name}", score, usual, meaning, interval)
    if task.classes:
        f1, usual_f1 = (scores.macro_f1(target, one) for one in (by_synthetic, by_real))
        yield figure("prediction-macro-f1", f"Macro-F1 for {name}", f1, usual_f1)
    # A model cannot lose more skill than the real rows give it: below chance, two differ by luck.
    threshold, chance = WORSE_PREDICTIONS[metric], 0.5 * bool(task.classes)
    p = normal_above(usual - max(score, chance), error)
    skill = upper_limit(usual - chance, error / np.sqrt(2))
    upper = min(upper_limit(usual - score, error), max(skill, usual - score))
    fault = f"a loss of up to {upper:.2f} in {metric} for {name}"
    yield threshold.bound([name], usual - score, upper, fault)
    if severity := threshold.severity(usual - score, p, len(evidence.targets)):
        text = (
            f"A model of {name} trained on {count:,} synthetic rows has an {metric} of "
            f"{score:.3f} on real rows, against {usual:.3f} when trained on real ones; do not "
            "train on this table, or draw it again with `tabletwin synth --target`."
        )
        yield threshold.finding(severity, [name], count, text, "scores", [f"{metric} for {name}"])


def _task(is_categorical: bool, values: np.ndarray) -> Task:
    """Leave out classes too rare to learn, whose AUC would drown the others' in noise."""
    classes, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    common = classes[counts >= _FEWEST_IN_CLASS]
    is_narrowed = is_categorical and len(common) > 1
    return Task.infer(is_categorical, values[np.isin(values, common)] if is_narrowed else values)


def _predict(evidence: Evidence, name: str, task: Task, names: list[str]) -> _Predictions | None:
    real, predictors = evidence.real, np.flatnonzero(np.isin(evidence.names, names))
    is_categorical = real.encoded.is_categorical[predictors]
    rows_of = partial(_rows, evidence, task, evidence.names.index(name), predictors)
    if evidence.holdout:
        ours, test = rows_of(real), rows_of(evidence.holdout)
    else:
        is_test = hold_out(real.people, 0.25, evidence.rng("test rows"))
        ours, test = rows_of(real, ~is_test), rows_of(real, is_test)
    theirs, test = rows_of(evidence.synthetic), test.first(_TEST_ROWS)
    if not (names and ours.target.varies and len(test.target)):
        return None
    budget = min(_ROWS, _CELLS // len(names)) // max(task.classes // 2, 1)
    budget = max(budget // (1 if evidence.reference.target else 2), 1000)
    count = min(len(ours.target), len(theirs.target) or budget, budget)
    seed, parameters = evidence.reference.seed, evidence.boosting(_BOOSTING)

    def predict(rows: _Rows) -> np.ndarray:
        values, target, _ = rows.first(count)
        model = boosting.fit(values, is_categorical, target, seed=seed, parameters=parameters)
        return model.predict(test.values)

    jobs = [
        lambda: evidence.shared(("utility", name, count), lambda: predict(ours)),
        lambda: predict(theirs),
    ]
    return _Predictions(test, ours.first(count), *threads.each(lambda job: job(), jobs))


def _is_ranked(evidence: Evidence, column: int) -> bool:
    """A few rows would decide the R2 of a long tail. Only the user's own target must bear that."""
    reference = evidence.reference.whole or evidence.reference
    values = reference.real.protected.values[:, column]
    if reference.target or reference.real.encoded.is_categorical[column]:
        return False
    values = values[~np.isnan(values)]
    squares = (values - values.mean()) ** 2
    return len(np.unique(values)) > 2 and np.mean(squares**2) > _LONG_TAIL * squares.mean() ** 2


def _rows(
    evidence: Evidence,
    task: Task,
    column: int,
    predictors: np.ndarray,
    view: TableView,
    allowed: np.ndarray | None = None,
) -> _Rows:
    """Return a table's rows that have a target, in random order."""
    order = view.sample(len(view), evidence.rng("utility"))
    order = order if allowed is None else order[allowed[order]]
    outcome = view.protected.values[order, column]
    if _is_ranked(evidence, column):
        outcome = np.where(np.isnan(outcome), np.nan, view.points[order, column].clip(0, 2))
    kept, target = task.target(outcome)
    rows = order[kept][:_ROWS]
    values = view.protected.values[np.ix_(rows, predictors)]
    return _Rows(values, target.take(slice(_ROWS)), view.people[rows])


def _informative(rows: _Rows) -> float:
    """The rows that a model really learns from: rare classes and heavy tails leave few."""
    target, worth = rows.target, len(rows.target) / design_effect(rows.people)
    if not target.varies:
        return 1.0
    if target.classes:
        counts = np.bincount(target.values)
        return max(worth / len(target) / np.mean(1 / counts[counts > 0]), 1.0)
    squares = (target.values - target.values.mean()) ** 2
    return worth * min(3 * squares.mean() ** 2 / np.mean(squares**2), 1.0)


def _test_variance(
    target: Target, people: np.ndarray, first: np.ndarray, second: np.ndarray
) -> float:
    """The jackknife variance of the two models' difference, leaving out groups of people."""
    groups = np.unique(people, return_inverse=True)[1] % _GROUPS
    differences = []
    for group in np.unique(groups):
        kept = groups != group
        score = partial(scores.main_score, target.take(kept))
        differences.append(score(first[kept]) - score(second[kept]))
    variance = np.var(differences) * (len(differences) - 1)
    return float(np.fmax(variance, _TEST_NOISE**2 / len(target)))
