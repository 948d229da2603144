"""Which of the real table's moments are kept, and how rows must be weighted to keep them."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from tabletwin.analysis.survival import cox_model, cumulative_hazard, follow_up_times
from tabletwin.analysis.terms import Term, learn_terms
from tabletwin.privacy.moments import joint_cells, masked_share, rare_cells
from tabletwin.synthesis.effects.calibration import Basis, Calibration, Moment
from tabletwin.synthesis.effects.estimates import KeptEstimates
from tabletwin.synthesis.effects.selection import tilt
from tabletwin.tables.encoded import Encoded

# In standard errors: an adjusted effect is clear, a marginal one is, and either is overwhelming.
_CLEAR, _CLEAR_MARGINAL, _OVERWHELMING = 2.0, 2.5, 8.0
_MOST_CATEGORIES, _MOST_TERMS, _PEOPLE_A_TERM = 12, 120, 12
# Every moment that is kept says a little about every person, so few people get few.
_MOST_MOMENTS, _PEOPLE_A_MOMENT = 400, 3.0
_TARGET_WEIGHT, _MOST_TIMES = 3.0, 2
_RIDGE = 0.01
_POOL_ROWS = (8_000, 30_000)
# A long table's generator is nearly right, so it keeps more of its rows.
_RATES, _PEOPLE_FOR_ALL = (0.05, 0.7), 20_000


def learn_calibration(
    real: Encoded,
    target: str | None,
    estimates: tuple[KeptEstimates, ...],
    draw: Callable[[int], Encoded],
) -> Calibration | None:
    """`draw` gives about so many of the generator's rows. None means that nothing is to keep."""
    people = len(np.unique(real.people))
    terms = _terms(real, target, min(_MOST_TERMS, max(people // _PEOPLE_A_TERM, 2)))
    if len({term.column for term in terms}) < 2:
        return None
    times = follow_up_times(real, target)[:_MOST_TIMES] if target in real.names else []
    hazards = _distinct(real, [cumulative_hazard(real, time, str(target)) for time in times])
    basis = _basis(real, terms, hazards)
    if times and not estimates and people <= _PEOPLE_FOR_ALL:
        others = [term for term in terms if term.column not in (target, *times)]
        model = cox_model(real, times[0], str(target), others)
        kept = KeptEstimates.learn_unasked(model, real)
        estimates = (kept,) if kept else ()
    pool = draw(int(np.clip(25 * len(real), *_POOL_ROWS)))
    bare = Calibration(basis, tuple(_moments(real, pool, basis, target, people)), estimates)
    if len(pool) < 2 * len(bare.moments):
        return None
    rate = float(np.clip(people / _PEOPLE_FOR_ALL, *_RATES))
    slopes = tilt(bare.misses(pool), rate, 0.5 / people**0.5)
    return replace(bare, slopes=tuple(slopes.tolist()), rate=rate)


def _terms(real: Encoded, target: str | None, most: int) -> list[Term]:
    """The target's terms come first, and then every column's first before any column's second."""
    ranks = {
        term: (feature.name != target, turn)
        for feature in real.features
        for turn, term in enumerate(learn_terms(real, feature, _MOST_CATEGORIES))
    }
    terms = _distinct(real, sorted(ranks, key=ranks.__getitem__))
    if len(terms) > most and terms[0].column == target:
        # Where not all have room, those that go most with the target do.
        outcome = terms[0].of(real)
        terms.sort(key=lambda t: (t.column != target, -abs(np.corrcoef(t.of(real), outcome)[0, 1])))
    return terms[:most]


def _distinct(real: Encoded, terms: list[Term]) -> list[Term]:
    """Leave out constant terms, and the same flag of columns that are missing together."""
    found: dict[int, Term] = {}
    for term in terms:
        if np.ptp(values := term.of(real).astype(float)):
            found.setdefault(hash(values.tobytes()), term)
    return list(found.values())


def _basis(real: Encoded, terms: list[Term], hazards: list[Term]) -> Basis:
    design = np.array([term.of(real) for term in (*terms, *hazards)], float)
    precision = np.linalg.inv(np.corrcoef(design[: len(terms)]) + _RIDGE * np.eye(len(terms)))
    residuals = (precision / np.sqrt(precision.diagonal())[:, None]).round(4)
    centres, spreads = (tuple(part.tolist()) for part in (design.mean(1), design.std(1)))
    return Basis((*terms, *hazards), centres, spreads, tuple(map(tuple, residuals.tolist())))


def _moments(
    real: Encoded, pool: Encoded, basis: Basis, target: str | None, people: int
) -> list[Moment]:
    """Keep each term's mean and spread, every effect on the target, and then the clear effects."""
    variables, terms = basis.of(real), basis.terms
    count, adjusted = len(terms), len(basis.residuals)
    products = variables @ variables.T / len(real)
    z = np.abs(products) / np.sqrt(np.outer(*[products.diagonal()] * 2)) * np.sqrt(people - count)
    # A generator keeps overwhelming effects nearly whole by itself.
    merits = np.where(z > _OVERWHELMING, _CLEAR_MARGINAL + _OVERWHELMING / np.maximum(z, 1), z)

    @cache
    def masked(i: int, j: int) -> float | None:
        """Return two flags' product if it must be masked, and NaN if it cannot be kept at all."""
        if i == j or j < 0 or terms[i].knots or terms[j].knots:
            return None
        cells = joint_cells(terms[i].of(real), terms[j].of(real))
        if not len(rare := rare_cells(cells, real.people)):
            return None
        # A cell that a rule forbids cannot be filled, and trying to would bend the margins.
        if rare[0] not in joint_cells(terms[i].of(pool), terms[j].of(pool)):
            return np.nan
        covariance = masked_share(cells, rare) - basis.centres[i] * basis.centres[j]
        return covariance / basis.spreads[i] / basis.spreads[j]

    def moment(i: int, j: int, weight: float) -> Moment:
        mean, is_adjusted = float(products[i, j]), i >= count
        if (shown := masked(i - count, j - count) if is_adjusted else masked(i, j)) is not None:
            mean = np.nan if is_adjusted else shown
        return Moment(i, j, mean, weight / max(float(np.std(variables[i] ** 2)) * (i == j), 1))

    squared = [j for j, term in enumerate(terms) if term.knots] + [*range(count, count + adjusted)]
    found = [
        moment(j, -1, _TARGET_WEIGHT if terms[j].column == target else 1.0) for j in range(count)
    ]
    found += [moment(j, j, 1.0) for j in squared]
    offers = []
    for i, j in zip(*map(np.ndarray.tolist, np.triu_indices(count, 1)), strict=True):
        if terms[i].column == terms[j].column:
            continue
        given_others = [(count + i, count + j)] * (j < adjusted)
        if j >= adjusted or target in (terms[i].column, terms[j].column):
            found += [moment(*pair, _TARGET_WEIGHT) for pair in ((i, j), *given_others)]
            continue
        offers += [(merits[pair] + _CLEAR, pair) for pair in given_others if z[pair] >= _CLEAR]
        if z[i, j] >= _CLEAR_MARGINAL:
            offers.append((max(merits[given_others[0]], _CLEAR), (i, j)))
    room = int(min(_MOST_MOMENTS, people / _PEOPLE_A_MOMENT)) - len(found)
    found += [moment(*pair, 1.0) for _, pair in sorted(offers, reverse=True)[: max(room, 0)]]
    return [one for one in found if not np.isnan(one.mean)]
