"""Finds the few columns that explain another one almost exactly, despite NaN and outliers."""

from dataclasses import dataclass

import numpy as np

from tabletwin.rules.support import MAX_BROKEN

MAX_TERMS = 16
_SPARE_TERMS = 4
_ROWS_PER_TERM = 3
_MIN_ROWS = 12
# Columns explained less well than this at first sight are given up.
_MIN_EXPLAINED = 0.3
_BLOCKS = 12
_ROUNDS = 4
# In standard deviations: smaller residuals are the arithmetic's own.
_FLOOR = 1e-7


@dataclass(frozen=True)
class LinearFit:
    """`weights @ values[indices]` is nearly constant. The explained column comes first."""

    indices: list[int]
    weights: np.ndarray
    # By row, in standard deviations of the explained column; NaN where a term is missing.
    residuals: np.ndarray
    # The size that nine residuals in ten stay under.
    spread: float


class SparseRegression:
    def __init__(self, values: np.ndarray, errors: np.ndarray) -> None:
        """`values[column, row]` vary in each column; `errors` are their typical rounding errors."""
        self.present, self.errors = ~np.isnan(values), errors
        # Outliers would hide every correlation, so scales and the first look use clipped columns.
        ordered, counts = np.sort(values, axis=1), self.present.sum(axis=1, keepdims=True)
        tail = (counts * MAX_BROKEN).astype(int)
        low, high = (np.take_along_axis(ordered, at, 1) for at in (tail, counts - 1 - tail))
        tame = np.where(low < high, np.clip(values, low, high), values)
        centres, self.scales = np.nanmean(tame, axis=1, keepdims=True), np.nanstd(tame, axis=1)
        self.values = (values - centres) / self.scales[:, None]
        parts = np.nan_to_num([values - centres, tame - centres])
        self.filled, tame = parts / np.linalg.norm(parts, axis=2, keepdims=True)
        self.correlations = tame @ tame.T
        self.is_open = np.ones(len(values), dtype=bool)
        # The gain in fit, times the rows, that the best of so many columns reaches by chance.
        self.by_chance = 2 * np.log(len(values)) + 4

    def explain(self, index: int) -> LinearFit | None:
        indices = self._forward(index)
        fit = self._fit(indices) if len(indices) > 1 else None
        for _ in range(_ROUNDS):
            if fit is None:
                return None
            more = self._missed(fit)
            wider = self._fit(fit.indices + more) if more else None
            if wider is None or _robust_loss(wider.residuals) > _robust_loss(fit.residuals) - 0.01:
                break
            is_stuck = wider.spread > 0.7 * fit.spread
            fit = wider
            if is_stuck:
                break
        if fit is None or not 1 < len(fit.indices) <= MAX_TERMS:
            return None
        rounding = np.abs(fit.weights) @ self.errors[fit.indices] / self.scales[index]
        is_close = fit.spread <= min(3 * rounding + 1e-4, 0.2)
        return fit if is_close and not self._hides_a_column(fit) else None

    def _hides_a_column(self, fit: LinearFit) -> bool:
        """Whether what looks like rounding is some other column's doing."""
        left = np.clip(np.nan_to_num(fit.residuals), -fit.spread, fit.spread)
        return fit.spread > _FLOOR and ((self.filled @ left) ** 2).max() > 0.5 * (left @ left)

    def _has_rows(self, indices: list[int]) -> bool:
        rows = np.count_nonzero(self.present[indices].all(axis=0))
        return int(rows) >= _MIN_ROWS + _ROWS_PER_TERM * len(indices)

    def _forward(self, index: int) -> list[int]:
        """Add the column that helps most, while it helps beyond chance."""
        indices, left, rows = [index], 1.0, self.values.shape[1]
        scores, own = self.correlations[index].copy(), self.is_open.astype(float)
        own[index] = 0
        basis = np.empty((MAX_TERMS + _SPARE_TERMS, len(own)))
        for _ in range(len(basis)):
            gains = scores**2 * (own > 1e-6) / np.maximum(own, 1e-6)
            best = int(np.argmax(gains))
            if left < 1e-9 or gains[best] <= left * max(min(self.by_chance / rows, 0.25), 0.02):
                break
            if not self._has_rows([*indices, best]):
                own[best] = 0
                continue
            done = basis[: len(indices) - 1]
            fresh = (self.correlations[best] - done[:, best] @ done) / np.sqrt(own[best])
            basis[len(done)] = fresh
            scores -= fresh * scores[best] / np.sqrt(own[best])
            own -= fresh**2
            left -= gains[best]
            indices.append(best)
        return indices if left <= 1 - _MIN_EXPLAINED else indices[:1]

    def _missed(self, fit: LinearFit) -> list[int]:
        """Name the columns that go with what is left over, in most rows or in a few."""
        if not np.nanmax(np.abs(fit.residuals)) > 10 * _FLOOR:
            return []
        raw = np.nan_to_num(fit.residuals)
        more: list[int] = []
        reach = 2 * fit.spread + 10 * _FLOOR
        for left in (np.clip(raw, -reach, reach), raw):
            scores = (self.filled @ left) ** 2 * len(left) * self.is_open / max(left @ left, 1e-300)
            scores[fit.indices + more] = 0
            for best in np.argsort(-scores)[:2].tolist():
                if scores[best] > self.by_chance and self._has_rows([*fit.indices, *more, best]):
                    more.append(best)
        return more

    def _fit(self, indices: list[int]) -> LinearFit | None:
        """Fit by least squares on the rows that agree, and drop the terms that do nothing."""
        complete = self.present[indices].all(axis=0)
        design = self.values[indices][:, complete]
        target = design[0].copy()
        design[0] = 1
        slopes = _start(design, target)
        for _ in range(2):
            sizes = np.abs(target - slopes @ design)
            agree = sizes <= 4 * _ninth_decile(sizes) + _FLOOR
            inliers, inlier_target = design[:, agree], target[agree]
            gram, moments = inliers @ inliers.T, inliers @ inlier_target
            slopes = _solved(gram, moments)
        noise = max(float(np.std(inlier_target - slopes @ inliers)), _FLOOR)
        kept = _needed_terms(gram, moments, noise, np.ptp(inliers, axis=1))
        if len(kept) < 2:
            return None
        indices = [indices[term] for term in kept]
        slopes = np.linalg.lstsq(inliers[kept].T, inlier_target)[0]
        residuals = self.values[indices[0]] - slopes[0] - slopes[1:] @ self.values[indices[1:]]
        weights = np.append(1, -slopes[1:]) * self.scales[indices[0]] / self.scales[indices]
        return LinearFit(
            indices, weights, residuals, _ninth_decile(np.abs(residuals[~np.isnan(residuals)]))
        )


def _ninth_decile(sizes: np.ndarray) -> float:
    index = len(sizes) * 9 // 10
    return float(np.partition(sizes, index)[index])


def _robust_loss(residuals: np.ndarray) -> np.ndarray:
    """A loss that a few outliers barely move, and that rewards every row fitted exactly."""
    return np.nanmean(np.log(np.abs(residuals) + _FLOOR), axis=-1)


def _solved(gram: np.ndarray, moments: np.ndarray) -> np.ndarray:
    return np.linalg.solve(gram + 1e-9 * np.eye(gram.shape[-1]), moments[..., None])[..., 0]


def _start(design: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Fit all rows, and also small blocks of them, one of which is likely free of outliers."""
    terms, rows = design.shape
    picks = np.random.default_rng(0).integers(rows, size=(_BLOCKS, 2 * terms + 8))
    blocks = design.T[picks]
    flipped = blocks.transpose(0, 2, 1)
    guesses = _solved(flipped @ blocks, (flipped @ target[picks][..., None])[..., 0])
    guesses = np.vstack([_solved(design @ design.T, design @ target), guesses])
    few = slice(None, None, max(rows // 400, 1))
    losses = _robust_loss(target[few] - guesses @ design[:, few])
    return guesses[0 if losses[0] < losses.min() + 0.1 else np.argmin(losses)]


def _needed_terms(gram: np.ndarray, moments: np.ndarray, noise: float, spans: np.ndarray) -> list:
    """Drop the weakest term until each stands out from the noise. Term 0 is the intercept."""
    kept = list(range(len(gram)))
    while len(kept) > 1:
        inverse = np.linalg.inv(gram[np.ix_(kept, kept)] + 1e-9 * np.eye(len(kept)))
        slopes = np.abs(inverse @ moments[kept])
        surety = slopes / np.sqrt(np.abs(inverse.diagonal()))
        strength = np.minimum(surety, slopes * spans[kept])[1:] / noise
        # A term that the others add up to is spare, however well it fits.
        strength[inverse.diagonal()[1:] > 1e6] = 0
        if strength.min() >= 4:
            break
        del kept[1 + int(np.argmin(strength))]
    return kept
