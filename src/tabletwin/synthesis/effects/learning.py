"""How a generator's rows must be weighted to keep the real table's moments and estimates."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tabletwin.analysis.survival import cox_model, cumulative_hazard, follow_up_times
from tabletwin.synthesis.effects.calibration import Basis, Calibration
from tabletwin.synthesis.effects.estimates import KeptEstimates
from tabletwin.synthesis.effects.moments import Regressors, choose_moments, distinct_terms
from tabletwin.synthesis.effects.selection import quickest_tilt, tilt
from tabletwin.synthesis.effects.shapes import bent_shapes
from tabletwin.tables.encoded import Encoded

_MOST_TIMES = 2
# A slope of 2 leaves its moment one standard error off.
_STEEP, _GIVING_UP_ROUNDS = 3.0, 8
# With logits this far apart, the choice is all but certain for every row.
_STRAINED_SPREAD = 10.0
_POOL_ROWS, _POOL_CELLS, _LEAST_WIDE_POOL = (8_000, 30_000), 1_000_000, 2_000
# A long table's generator is nearly right, so it keeps more of its rows.
_LEAST_RATES, _MANY_PEOPLE = (0.05, 0.85), 20_000
_ROOMY_RATE, _MOST_QUARTILE_RANGE = 0.5, 3.0
# Among more rows than this, the swaps bend nothing, and a trial choice does without them.
_RESHAPINGS, _FEW_ROWS = 3, 3000


def learn_calibration(
    real: Encoded,
    target: str | None,
    estimates: tuple[KeptEstimates, ...],
    draw: Callable[[int], Encoded],
) -> Calibration | None:
    """`draw` gives about so many of the generator's rows. None means that nothing is to keep."""
    people = len(np.unique(real.people))
    regressors = Regressors.choose(real, target, people)
    has_effects = len({term.column for term in regressors.adjusted}) > 1
    if not has_effects and not estimates:
        return None
    most = max(_POOL_CELLS // len(real.features), _LEAST_WIDE_POOL)
    pool = draw(min(int(np.clip(25 * len(real), *_POOL_ROWS)), most))
    bare = Calibration(Basis(), (), estimates)
    if has_effects:
        times = follow_up_times(real, target)[:_MOST_TIMES] if target in real.names else []
        hazards = [cumulative_hazard(real, time, str(target)) for time in times]
        basis = regressors.basis(real, distinct_terms(real, hazards))
        if times and not estimates and people <= _MANY_PEOPLE:
            others = [term for term in regressors.covariates if term.column not in (target, *times)]
            model = cox_model(real, times[0], str(target), others)
            kept = KeptEstimates.learn_unasked(model, real)
            estimates = (kept,) if kept else ()
        moments = choose_moments(real, pool, basis, target, people)
        bare = Calibration(basis, tuple(moments), estimates)
    if len(pool) < 2 * max(len(bare.moments), 1):
        return None
    found = _tilted(bare, pool, people)
    for _ in range(_RESHAPINGS):
        rows, rng = min(len(real), int(found.rate * len(pool))), np.random.default_rng(0)
        if not (bent := bent_shapes(pool, found.choose(pool, rows, rng, rows > _FEW_ROWS))):
            break
        found = _tilted(replace(bare, shapes=found.shapes + bent), pool, people)
    return found


def _tilted(bare: Calibration, pool: Encoded, people: int) -> Calibration:
    """Straining after a moment that no choice of rows can meet would bend everything else, so it
    is given up unless it is the target's."""
    misses, moments, standard_error = bare.misses(pool), bare.moments, people**-0.5
    least = float(np.clip(people / _MANY_PEOPLE, *_LEAST_RATES))
    slopes, rate = quickest_tilt(misses, standard_error / 2, least)
    # So few rows to spare would be chosen by the moments alone, which bends all that is not one.
    if (
        rate > _ROOMY_RATE
        and np.ptp(np.quantile(misses @ slopes, [0.25, 0.75])) > _MOST_QUARTILE_RANGE
    ):
        slopes, rate = tilt(misses, _ROOMY_RATE, standard_error / 2), _ROOMY_RATE
    for _ in range(_GIVING_UP_ROUNDS if (misses @ slopes).std() > _STRAINED_SPREAD else 0):
        sizes = np.abs(slopes[: len(moments)]) * [not one.is_on_target for one in moments]
        # The steepest drag the others along, which come right once they are gone.
        steep = np.flatnonzero(sizes > max(_STEEP, sizes.max(initial=0) / 2)).tolist()
        if not steep:
            break
        moments = tuple(one for k, one in enumerate(moments) if k not in steep)
        misses = np.delete(misses, steep, axis=1)
        slopes = tilt(misses, rate, standard_error / 2)
    found = tuple(slopes.tolist())
    return replace(bare, moments=moments, slopes=found, rate=rate, standard_error=standard_error)
