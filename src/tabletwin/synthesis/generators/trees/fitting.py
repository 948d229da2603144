"""Fitting all the columns within one budget for memorising."""

from functools import partial

import numpy as np

from tabletwin import progress, threads
from tabletwin.synthesis.generators.trees import memorisation
from tabletwin.synthesis.generators.trees.column import ColumnModel
from tabletwin.synthesis.generators.trees.drafting import Column, Draft, fit_draft
from tabletwin.synthesis.generators.trees.inputs import Inputs
from tabletwin.synthesis.generators.trees.planning import choose_parents
from tabletwin.synthesis.generators.trees.symbols import Symbols
from tabletwin.tables.encoded import Encoded
from tabletwin.tables.table import hold_out

_WAVE_COLUMNS, _MAX_WAVES = 5, 5


def fit_columns(
    table: Encoded, target: str | None, rng: np.random.Generator
) -> tuple[list[ColumnModel], float]:
    """Return the models, and their exposure: see `memorisation.BUDGET`."""
    columns, people = [], table.people
    for j, parents in enumerate(choose_parents(table)):
        symbols, values = Symbols.learn(table, j, parents), table.values[:, j]
        found = symbols.of(values, table.values)
        columns.append(Column(symbols, parents, values, found, table.names[j] == target))
    inputs = [column.symbols.inputs(column.values, column.found) for column in columns]
    seeds, filled = rng.spawn(len(columns)), float(np.mean(~np.isnan(table.values)))
    drafts: dict[int, Draft] = {}

    def draft(j: int, caution: float) -> Draft:
        given = Inputs.join([inputs[parent] for parent in columns[j].parents], len(table))
        # Each column has judges of its own, so that no row teaches all of them or none.
        is_judge = hold_out(people, _judges_share(len(table)), seeds[j])
        return fit_draft(columns[j], given, is_judge, caution, filled, seeds[j])

    def draft_each(numbers: list[int], caution: float) -> None:
        fitted = threads.each(partial(draft, caution=caution), numbers)
        drafts.update(zip(numbers, fitted, strict=True))

    caution = least = memorisation.first_caution(len(np.unique(people)))
    # Columns go in waves, and what each wave memorises sets the caution of the next.
    waves = int(np.clip(len(columns) // _WAVE_COLUMNS, 1, _MAX_WAVES))
    with progress.task("Learning columns", len(columns)) as advance:
        for wave in range(waves):
            # The last columns take longest, so they start first.
            numbers = list(range(len(columns) - 1 - wave, -1, -waves))
            draft_each(numbers, caution)
            measured = [(one.caution, one.exposure(one.caution)) for one in drafts.values()]
            caution = max(memorisation.caution_for(measured), least)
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
            draft_each(numbers, caution)
    return [drafts[j].model(cut) for j in range(len(columns))], _exposure(drafts, cut)


def _judges_share(rows: int) -> float:
    return float(np.clip(300 / rows, 0.12, 0.25))


def _exposure(drafts: dict[int, Draft], caution: float) -> float:
    return float(np.mean([draft.exposure(caution) for draft in drafts.values()]))
