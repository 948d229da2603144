"""Finding sums and products, and stating them with the roundest weights and least tolerance."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tabletwin.privacy.rounding import roundest
from tabletwin.rules import support
from tabletwin.rules.kinds.identity import FLOAT_ERROR, Identity
from tabletwin.rules.regression import LinearFit, SparseRegression
from tabletwin.rules.values import is_numeric, number_matrix
from tabletwin.tables.encoded import Encoded
from tabletwin.tables.schema.columns import Kind

# From tight to loose: the half steps that a value may be off by, and the share of itself.
_ALLOWANCES = ((1, 1e-11), (1, 1e-5), (3, 1e-5))
# The tolerance is at most this share of the largest term's standard deviation.
_MAX_TOLERANCE = 0.2


def find(table: Encoded) -> list[Identity]:
    """Each sum, and each product, has a column that none before it has, so none is implied."""
    sample = support.some_rows(table, 20_000)
    few = support.some_rows(sample, 1500 if len(table.features) <= 300 else 500)
    names = [feature.name for feature in table.features if is_numeric(feature)]
    sums = list(_search(few, sample, names, in_logs=False))
    amounts = [name for name in names if table.feature(name).kind is not Kind.DATETIME]
    return sums[::-1] + list(_search(few, sample, amounts, in_logs=True))[::-1]


def _search(few: Encoded, sample: Encoded, names: list[str], in_logs: bool) -> Iterator[Identity]:
    values = number_matrix(few, names)
    errors = np.array([few.feature(name).step / 2 for name in names])
    if in_logs:
        is_positive = (values > 0) & ~(values < 0).any(axis=1, keepdims=True)
        values = np.where(is_positive, values, np.nan)
        errors = errors * np.nansum(1 / values, axis=1) / np.maximum(is_positive.sum(axis=1), 1)
        values = np.log(values)
    spans = np.fmax.reduce(values, axis=1) - np.fmin.reduce(values, axis=1)
    usable = np.flatnonzero((spans > 1e-100) & (spans < 1e100))
    if len(usable) < 2:
        return
    names = [names[index] for index in usable]
    regression = SparseRegression(values[usable], errors[usable])
    tried = set()
    for index in range(len(names)):
        fit = regression.explain(index) if regression.is_open[index] else None
        if fit is None or frozenset(fit.indices) in tried:
            continue
        tried.add(frozenset(fit.indices))
        rule = _tightened(_rounded(fit, names, few, in_logs), sample)
        if rule and _is_supported(rule, sample, len(names) ** 2):
            regression.is_open[names.index(rule.names[0])] = False
            yield rule


def _rounded(fit: LinearFit, names: list[str], table: Encoded, in_logs: bool) -> Identity:
    """State a fit with the roundest weights that serve as well, and its subject first."""
    agreeing = table.take(np.flatnonzero(np.abs(fit.residuals) <= 4 * fit.spread + 1e-6))
    members = [names[index] for index in fit.indices]
    values = number_matrix(agreeing, members)
    values = np.log(values) if in_logs else values
    centred = values - values.mean(axis=1, keepdims=True)
    allowed = (1.02 + len(members) / len(agreeing)) * np.std(fit.weights @ centred)
    allowed += 1e-7 * np.std(centred[0])
    guesses = (
        (np.array([float(f"{weight / unit:.{digits}g}") for weight in fit.weights]), unit)
        for digits in (1, 2, 3, 4, 6, 9)
        for unit in np.sort(np.abs(fit.weights))
    )
    weights = next(
        (guess for guess, unit in guesses if np.std(guess @ centred) * unit <= allowed), fit.weights
    )
    steps = np.array([table.feature(name).step for name in members])
    # The subject stands alone on its side, as a total does. Of two such, it is the finer one.
    sides = np.where(weights > 0, (weights > 0).sum(), (weights < 0).sum())
    indices = np.array(fit.indices) * (1 if sides[0] == len(sides) else -1)
    subject = np.lexsort((indices, np.abs(weights) * steps, sides))[0]
    order = sorted(range(len(members)), key=lambda term: (term != subject, fit.indices[term]))
    weights = weights * np.sign(weights[subject])
    sums = weights @ values
    doubt = 3 * sums.std() / np.sqrt(len(sums))
    doubt += 10 * FLOAT_ERROR * (np.abs(weights) @ np.abs(values)).mean()
    low, high = float(sums.mean() - doubt), float(sums.mean() + doubt)
    is_factor = in_logs and abs(high) < 500
    low, high = np.exp([low, high]) if is_factor else (low, high)
    constant = float(roundest(low, high, (low + high) / 2))
    return Identity(
        tuple(members[term] for term in order),
        tuple(weights[order].tolist()),
        float(np.log(constant)) if is_factor else constant,
        tuple((steps[order] / 2).tolist()),
        in_logs=in_logs,
        is_time=any(table.feature(name).kind is Kind.DATETIME for name in members),
    )


def _tightened(rule: Identity, table: Encoded) -> Identity | None:
    """Allow only as much rounding as the real rows need."""
    table = table.select(rule.names)
    table = table.take(np.flatnonzero(~np.isnan(rule.residual(table))))
    sizes = np.abs(rule.residual(table))

    def breaks(candidate: Identity) -> int:
        return int(np.count_nonzero(sizes > candidate.tolerance(table)))

    options = [
        replace(rule, slacks=tuple(times * slack for slack in rule.slacks), relative=relative)
        for times, relative in _ALLOWANCES
    ]
    counts = [breaks(option) for option in options]
    # A looser allowance must do more than catch a few of the rows that are plainly wrong.
    enough = 1.5 * min(counts) + support.MAX_BROKEN_IF_EXACT * len(table) / 2
    rule, seen = next(pair for pair in zip(options, counts, strict=True) if pair[1] <= enough)
    if seen > support.MAX_BROKEN * len(table):
        return None
    # Rounding has a hard edge. A regression that is merely good has rows just beyond it.
    tolerance = rule.tolerance(table)
    is_near = (sizes > tolerance) & (sizes < 2 * tolerance)
    is_rounded = np.mean((sizes > tolerance / 100) & (sizes <= tolerance)) > 0.5
    if is_rounded and is_near.sum() > seen / 4 + support.MAX_BROKEN_IF_EXACT * len(table):
        return None
    # The subject keeps its half step, so that it can always be computed from the others.
    for term in sorted(range(1, len(rule.names)), key=lambda term: -rule.slacks[term]):
        tighter = replace(rule, slacks=(*rule.slacks[:term], 0.0, *rule.slacks[term + 1 :]))
        if breaks(tighter) <= 1.2 * seen:
            rule = tighter
    return rule


def _is_supported(rule: Identity, table: Encoded, tests: int) -> bool:
    """The tolerance must be narrow, and shuffling any one column must break the identity."""
    terms = rule.terms(table)
    complete = np.isfinite(terms).all(axis=0)
    if not complete.any():
        return False
    terms, tolerance = terms[:, complete], rule.tolerance(table)[complete]
    if np.median(tolerance) > _MAX_TOLERANCE * terms.std(axis=1).max():
        return False
    residual = terms.sum(axis=0) - rule.constant
    shuffled = terms[:, np.random.default_rng(0).permutation(len(residual))]
    expected = (np.abs(residual - terms + shuffled) > tolerance).sum(axis=1)
    seen = int((np.abs(residual) > tolerance).sum())
    # A part that is mostly zero breaks few rows when shuffled, so less is asked of the least.
    if support.evidence(seen, expected.min()) < support.evidence_needed(len(terms)) / 2:
        return False
    return support.is_supported(seen, expected.max(), len(residual), tests)
