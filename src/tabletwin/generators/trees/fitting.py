"""Fitting every column's model, then cutting the trees back until little enough is memorised."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tabletwin import progress, threads
from tabletwin.generators.trees import memorisation
from tabletwin.generators.trees.boosting import Boosted, boost
from tabletwin.generators.trees.column import ColumnModel, shifts
from tabletwin.generators.trees.forest import Forest, blank_trees
from tabletwin.generators.trees.guide import Expectation, Guidance, GuideFit
from tabletwin.generators.trees.inputs import Inputs
from tabletwin.generators.trees.memorisation import Gain
from tabletwin.generators.trees.mixture import sigmoid
from tabletwin.generators.trees.planning import choose_parents
from tabletwin.generators.trees.questions import Questions, Walk
from tabletwin.generators.trees.symbols import Symbols
from tabletwin.tables.encode import Encoded
from tabletwin.tables.table import hold_out

_MIN_GUIDED_SLICES = 4
_MIN_GUIDED_ROWS = 12
_CALIBRATIONS = 3
# The target gets more of the budget, and the other columns make up for it.
_TARGETS_CAUTION = 0.2
_WAVE_COLUMNS, _MAX_WAVES = 5, 5
# A question that fewer rows reach gets no trees.
_LEAST_ASKED, _LEAST_ASKED_SHARE = 40, 0.001


@dataclass(frozen=True)
class _Column:
    symbols: Symbols
    parents: np.ndarray
    values: np.ndarray
    found: np.ndarray  # each row's symbol
    is_target: bool


@dataclass(frozen=True)
class _Question:
    boosted: Boosted
    share: float
    reach: float


@dataclass(frozen=True)
class _Draft:
    """A column's model before its trees are cut to length."""

    bare: ColumnModel
    guide_gain: Gain
    questions: dict[int, _Question]
    caution: float
    # The part of any caution that applies to this column.
    part: float
    # The share of the whole table's cells that hold a value. Gaps put no distance between rows.
    filled: float

    def exposure(self, caution: float) -> float:
        return self.gain(caution).exposed / self.filled

    def gain(self, caution: float) -> Gain:
        gains = (
            q.boosted.cut(self.part * caution)[1].over(q.share, q.reach)
            for q in self.questions.values()
        )
        return sum(gains, self.guide_gain)

    def model(self, caution: float) -> ColumnModel:
        trees = [blank_trees(0)] * len(self.bare.constants)
        for number, question in self.questions.items():
            trees[number] = question.boosted.cut(self.part * caution)[0]
        return replace(self.bare, forest=Forest.join(trees))


def fit_columns(
    table: Encoded, people: np.ndarray, target: str | None, rng: np.random.Generator
) -> tuple[list[ColumnModel], float]:
    """Return the models, and their exposure: see `memorisation.BUDGET`."""
    columns = []
    for j, parents in enumerate(choose_parents(table)):
        symbols, values = Symbols.learn(table, j, parents, people), table.values[:, j]
        columns.append(
            _Column(
                symbols, parents, values, symbols.of(values, table.values), table.names[j] == target
            )
        )
    inputs = [column.symbols.inputs(column.values, column.found) for column in columns]
    seeds, filled = rng.spawn(len(columns)), float(np.mean(~np.isnan(table.values)))

    def draft(j: int, caution: float) -> _Draft:
        given = Inputs.join([inputs[parent] for parent in columns[j].parents], len(table))
        # Each column has judges of its own, so that no row teaches all of them or none.
        is_judge = hold_out(people, _judges_share(len(table)), seeds[j])
        return _draft(columns[j], given, is_judge, caution, filled, seeds[j])

    drafts: dict[int, _Draft] = {}
    caution = least = memorisation.first_caution(len(np.unique(people)))
    # Columns go in waves, and what each wave memorises sets the caution of the next.
    waves = int(np.clip(len(columns) // _WAVE_COLUMNS, 1, _MAX_WAVES))
    with progress.task("Learning columns", len(columns)) as advance:
        for wave in range(waves):
            # The last columns take longest, so they start first.
            numbers = list(range(len(columns) - 1 - wave, -1, -waves))
            drafts |= zip(
                numbers, threads.each(partial(draft, caution=caution), numbers), strict=True
            )
            caution = max(
                memorisation.caution_for(
                    (one.caution, one.exposure(one.caution)) for one in drafts.values()
                ),
                least,
            )
            advance(len(numbers))
    # Trees can be cut back afterwards, but a guide that is too bold has to be fitted again.
    while (cut := memorisation.cut_within_budget(partial(_exposure, drafts), caution)) is None:
        caution = memorisation.raised(caution)
        boldest = sorted(drafts, key=lambda j: -drafts[j].guide_gain.exposed)
        numbers = [j for j in boldest if drafts[j].caution < caution][: len(columns) // 4 + 2]
        if not numbers:
            cut = caution
            break
        with progress.task("Learning some columns again, to memorise less"):
            drafts |= zip(
                numbers, threads.each(partial(draft, caution=caution), numbers), strict=True
            )
    return [drafts[j].model(cut) for j in range(len(columns))], _exposure(drafts, cut)


def _judges_share(rows: int) -> float:
    return float(np.clip(300 / rows, 0.12, 0.25))


def _exposure(drafts: dict[int, _Draft], caution: float) -> float:
    return float(np.mean([draft.exposure(caution) for draft in drafts.values()]))


def _draft(
    column: _Column,
    given: Inputs,
    is_judge: np.ndarray,
    caution: float,
    filled: float,
    rng: np.random.Generator,
) -> _Draft:
    """Rows that are judges teach nothing; they only decide when to stop."""
    symbols, found = column.symbols, column.found
    part = _TARGETS_CAUTION if column.is_target else 1.0
    rows = rng.permutation(len(found))
    rows = rows[np.argsort(is_judge[rows], kind="stable")]
    plain = rows[found[rows] >= symbols.apart]
    learners = int((~is_judge[plain]).sum())
    guidance = Guidance(None, Expectation(None, []), Gain())
    is_smooth = not symbols.feature.is_label and len(symbols.slices) >= _MIN_GUIDED_SLICES
    if is_smooth and len(column.parents) and _MIN_GUIDED_ROWS <= learners < len(plain):
        guidance = GuideFit(symbols, given, plain, learners, part * caution, rng).run(
            column.values, found
        )

    expected = guidance.expected
    codes, questions = given.coded(expected.hints), Questions.halving(symbols.counts, symbols.apart)
    constants, boosted = np.zeros(len(questions)), {}
    least = max(_LEAST_ASKED_SHARE * len(found), min(len(found) / 4, _LEAST_ASKED))
    walk = Walk(questions, rows, expected.mixture, symbols.edges)
    while len(walk.rows):
        asked, logits = walk.asked, walk.smooth_logits()
        answers = found[walk.rows] >= questions.middles[asked]
        for _ in range(_CALIBRATIONS if expected.mixture else 0):
            constants += shifts(
                asked,
                sigmoid(logits + constants[asked]),
                questions.shares[asked],
                len(questions),
                1,
            )
        for number in np.flatnonzero(np.bincount(asked) >= least).tolist():
            own = slice(*np.searchsorted(asked, [number, number + 1]))
            reaching = walk.rows[own]
            learners, share = int((~is_judge[reaching]).sum()), len(reaching) / len(found)
            if len(column.parents) and 0 < learners < len(reaching):
                start = logits[own] + constants[number]
                trees = boost(
                    codes[reaching], answers[own], start, learners, part * caution / 2, rng
                )
                is_graded = (
                    not symbols.feature.is_label and questions.middles[number] > symbols.apart
                )
                boosted[number] = _Question(
                    trees, share, min(share, guidance.reach) if is_graded else 1
                )
        walk.advance(answers)
    bare = ColumnModel(symbols, column.parents, guidance.guide, constants, Forest.join([]))
    return _Draft(bare, guidance.gain, boosted, caution, part, filled)
