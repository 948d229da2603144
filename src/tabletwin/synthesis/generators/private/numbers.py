"""A number's or a datetime's histogram, with no bound given: a public grid is narrowed in on."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from tabletwin.privacy.differential.curator import Confidential, Curator
from tabletwin.synthesis.generators.private.margin import MeasuredMargin, cells_of, with_long_tail
from tabletwin.tables.schema.domains import Domain

RANGES, HISTOGRAMS = "ranges and spikes of numbers and dates", "each column's histogram"
_MOST_CELLS = 200
_POWERS = 2.0 ** np.arange(-30, 62)
_MOST_ROUNDS, _MOST_PARTS = 4, 16
# In standard deviations of the noise. One of 200 empty cells passes the first once in 1,000 fits.
_SURE, _CLEAR, _LIKELY, _BEYOND_DOUBT = 4.4, 2.5, 2.0, 6.0
# A number has few values if so many spikes, so many steps apart, have under this share between.
_FEW_SPIKES, _FAR_APART, _BETWEEN_SHARE = 4, 100, 0.1


@dataclass(frozen=True)
class _Histogram:
    """As in a Margin, but the missing values are apart."""

    step: float
    edges: np.ndarray
    counts: np.ndarray
    variances: np.ndarray
    missing: float
    missing_variance: float

    @property
    def deviations(self) -> np.ndarray:
        return self.counts / np.sqrt(self.variances)

    def joined(self, starts: np.ndarray) -> Self:
        """Make one cell of those from each start to the next."""
        return replace(
            self,
            edges=np.append(self.edges[starts], self.edges[-1]),
            counts=np.add.reduceat(self.counts, starts),
            variances=np.add.reduceat(self.variances, starts),
        )

    def between(self, first: int, last: int) -> Self:
        """Keep these cells. From now on the values beyond them count in the outer two."""
        kept = slice(first, last + 1)
        edges = self.edges[first : last + 2]
        return replace(self, edges=edges, counts=self.counts[kept], variances=self.variances[kept])

    def trimmed(self, least: float) -> Self:
        found = np.flatnonzero(self.deviations > least)
        return self.widened(found[0], found[-1], 1.5) if len(found) else self

    def widened(self, first: int, last: int, least: float | np.ndarray) -> Self:
        """Keep these cells, and those that adjoin them with more than `least` deviations."""
        is_likely = np.append(self.deviations > least, False)
        while first and is_likely[first - 1]:
            first -= 1
        while is_likely[last + 1]:
            last += 1
        return self.between(first, last)

    def without_slivers(self) -> Self:
        """Join the runs of cells that show nothing but noise."""
        is_faint = self.deviations < _LIKELY
        return self.joined(np.flatnonzero(~(is_faint & np.append(False, is_faint[:-1]))))

    def finer_edges(self, due: float) -> np.ndarray:
        """Cut each cell into parts of about `due` rows."""
        parts = 2 ** np.log2(np.clip(self.counts / due, 1, _MOST_PARTS)).astype(int)
        cuts = map(np.linspace, self.edges[:-1], self.edges[1:], parts + 1)
        edges = np.unique(np.rint(np.concatenate(list(cuts))))
        if len(edges) < 4:
            return edges
        # A tail is cut in widening steps, since its rows lie near its inner edge.
        steps = 4.0 ** np.arange(3) / 2
        below = edges[1] - np.ceil(steps * (edges[2] - edges[1]))
        above = edges[-2] + np.ceil(steps * (edges[-2] - edges[-3]))
        return np.union1d(edges, _within(np.append(below, above), self))

    def snapped(self, spikes: np.ndarray) -> Self:
        """If a number has few values, move the rows between them onto them, keeping the mean."""
        middles = (self.edges[:-1] + self.edges[1:] - 1) / 2
        own = np.flatnonzero(np.isin(middles, spikes) & (np.diff(self.edges) == 1))
        if len(own) < _FEW_SPIKES or np.median(np.diff(middles[own])) < _FAR_APART:
            return self
        between = np.setdiff1d(np.arange(own[0], own[-1]), own)
        # The commonest value is no evidence: most rows may be zero, and the rest of any size.
        if self.counts[between].sum() > _BETWEEN_SHARE * (self.counts.sum() - self.counts.max()):
            return self
        counts = self.counts.copy()
        counts[between] = 0
        for cell, pull in zip(own, np.eye(len(own)), strict=True):
            counts[cell] += np.interp(middles[between], middles[own], pull) @ self.counts[between]
        return replace(self, counts=counts)

    def informed_by(self, coarser: "_Histogram") -> Self:
        """Weigh these counts against the earlier ones that they divide."""
        parents = np.searchsorted(coarser.edges, self.edges[:-1], side="right") - 1
        gains = self.variances / (np.bincount(parents, self.variances) + coarser.variances)[parents]
        counts = self.counts + gains * (coarser.counts - np.bincount(parents, self.counts))[parents]
        gain = self.missing_variance / (self.missing_variance + coarser.missing_variance)
        return replace(
            self,
            counts=counts,
            variances=self.variances * (1 - gains),
            missing=self.missing + gain * (coarser.missing - self.missing),
            missing_variance=self.missing_variance * (1 - gain),
        )


@dataclass(frozen=True)
class NumberLearner:
    curator: Curator
    values: Confidential
    domain: Domain
    # Zero where it is unknown.
    step: float
    # The value that the first grid is centred on.
    centre: float = 0.0
    # Without a step, whether nothing shows that there are decimals.
    may_be_whole: bool = False

    def learn(self, share: float) -> MeasuredMargin | None:
        """Spend `share` on the last histogram, and less on finding where to put its cells."""
        curator = self.curator
        if (found := self._magnitudes(share / 2)) is None:
            return None
        rough = curator.share_for(1 / 120, share / 30, share / 4)
        values = self._spikes(found, share)
        spikes = np.union1d(values, values + 1)
        for _ in range(_MOST_ROUNDS):
            edges = np.union1d(found.finer_edges(2 * curator.scale(rough)), _within(spikes, found))
            heavy = max(found.counts.sum() / 6, 12 * curator.scale(rough))
            if not ((found.counts > heavy) & (np.diff(found.edges) > 1)).any():
                break
            found = self._count(RANGES, found.step, edges, rough).informed_by(found)
            found = found.without_slivers()
        spread = found.counts[np.diff(found.edges) > 1].sum()
        due = max(2 * curator.scale(share), spread / _MOST_CELLS)
        edges = np.union1d(found.finer_edges(due), _within(spikes, found))
        found = self._count(HISTOGRAMS, found.step, edges, share).informed_by(found)
        return self._margin(found.snapped(values).trimmed(_CLEAR), len(values[values != 0]) < 3)

    def _count(self, purpose: str, step: float, edges: np.ndarray, share: float) -> _Histogram:
        cells = self.values.map(lambda values: cells_of(values, step, edges))
        noisy = self.curator.count(purpose, cells, len(edges), share)
        variances = np.full(len(edges) - 1, noisy.scale**2)
        return _Histogram(
            step, edges, noisy.counts[:-1], variances, noisy.counts[-1], noisy.scale**2
        )

    def _magnitudes(self, share: float) -> _Histogram | None:
        """Count by sign and power of two, and keep the range that holds more than noise."""
        step = self.step or float(_POWERS[0])
        powers = 2.0 ** np.arange(math.log2(_POWERS[-1] / step))
        edges = np.unique(np.concatenate([1 - powers, powers, [0]]) + round(self.centre / step))
        found = self._count(RANGES, step, self._bounded(edges, step), share)
        # A long tail may show only in several cells together.
        deviations = found.deviations
        runs = np.convolve(deviations.clip(max=_SURE), np.ones(3) / np.sqrt(3))[1:-1]
        is_sure = (deviations > _SURE) | ((runs > _SURE) & (deviations > _LIKELY))
        # One false cell far from the rest would wreck the mean, so a lone one is counted again.
        is_lone = is_sure & (np.convolve(deviations > _BEYOND_DOUBT, np.ones(7))[3:-3] == 0)
        if is_lone.any() and (is_sure & ~is_lone).any():
            is_sure &= ~is_lone | (
                self._count(RANGES, step, found.edges, share).deviations > _LIKELY
            )
        if len(sure := np.flatnonzero(is_sure)):
            # Crossing zero takes more evidence.
            least = np.where(found.edges[:-1] < 0, 3, 1.3) if found.edges[sure[0]] >= 0 else 1.3
            found = found.widened(sure[0], sure[-1], least)
        elif not self.domain.is_bounded:
            return None
        found = found.without_slivers()
        return found if self.step else self._on_own_step(found)

    def _bounded(self, edges: np.ndarray, step: float) -> np.ndarray:
        low, high = np.round(np.array([self.domain.low, self.domain.high]) / step, 6)
        low, high = np.ceil(low), np.floor(high)
        ends = [end for end in (low, max(low, high) + 1) if np.isfinite(end)]
        return np.union1d(edges[(edges > low) & (edges <= high)], ends)

    def _on_own_step(self, found: _Histogram) -> _Histogram:
        """Keep five digits of a middling value, or none after the point if all may be whole."""
        sizes = (
            np.maximum(np.abs(found.edges[:-1] - 0.5), np.abs(found.edges[1:] - 0.5)) * found.step
        )
        sizes = sizes[(found.deviations > _SURE - 1) & (sizes > found.step)]
        step = 10.0 ** min(math.floor(math.log10(np.median(sizes))) - 5, 0) if len(sizes) else 1.0
        step = 1.0 if self.may_be_whole and (sizes > 1).all() else step
        edges = np.ceil(np.round(found.edges * found.step / step, 6))
        is_zero_apart = found.edges == 1
        edges[is_zero_apart] = 1
        edges[-1] = max(edges[-1], edges[0] + 1)
        starts = np.flatnonzero(
            np.diff(edges, prepend=-np.inf)[:-1].astype(bool) & (edges[:-1] < edges[-1])
        )
        return replace(found, step=step, edges=edges).joined(starts)

    def _spikes(self, found: _Histogram, share: float) -> np.ndarray:
        """Return the values that many rows have exactly. If some do, look harder for more."""
        curator, wide = self.curator, found.counts[np.diff(found.edges) > 1]
        first = curator.share_for(1 / 200, share / 4, share / 1.5)
        if not (wide > 1.5 * curator.threshold(first)).any():
            return np.empty(0)

        def to_keys(values: np.ndarray) -> pl.Series:
            with np.errstate(over="ignore"):
                steps = np.rint(values / found.step) + 0.0
            return pl.Series(steps, nan_to_null=True).cast(pl.String)

        keys = self.values.map(to_keys)
        spikes = curator.frequent(RANGES, keys, first)
        held = sum(count for key, count in spikes.items() if float(key))
        if held > wide.sum() / 3 and np.ptp(found.edges) > _MOST_CELLS:
            others = keys.map(lambda own: own.replace(list(spikes), None))
            spikes |= curator.frequent(RANGES, others, curator.share_for(1 / 600, first, 2 * share))
        return np.array(list(spikes), float)

    def _margin(self, found: _Histogram, is_smooth: bool) -> MeasuredMargin:
        """A column of spikes does not show how its tail goes on."""
        # A gap between two groups of values would otherwise fill with noise.
        is_faint = found.deviations < _LIKELY
        densities = found.counts / (widths := np.diff(found.edges))
        usual = 0 if is_faint.all() else np.median(densities[~is_faint])
        is_gap = is_faint & (densities < 0.05 * usual)
        counts = np.where(is_gap, 0, found.counts.clip(0))
        if not counts.any():
            counts = widths / widths.sum() * self.curator.rows
        missing = found.missing if found.missing > 3 * math.sqrt(found.missing_variance) else 0.0
        edges, variances = _with_short_tails(found.edges, counts), found.variances
        for end in (-self.domain.low, self.domain.high) if is_smooth else ():
            # Each end in turn, by mirroring: edge e lies below the value e, and so above -e.
            mirrored = 1 - edges[::-1], counts[::-1], variances[::-1]
            edges, counts, variances = with_long_tail(*mirrored, np.floor(end / found.step) + 1)
        variances = np.append(variances, found.missing_variance)
        return MeasuredMargin.of(
            found.step, edges, np.append(counts, missing), variances, is_ordered=True
        )


def _within(edges: np.ndarray, found: _Histogram) -> np.ndarray:
    return edges[(edges > found.edges[0]) & (edges < found.edges[-1])]


def _with_short_tails(edges: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """An outer cell's rows lie near its inner edge: an age from 64 to 128 is seldom 120."""
    edges, widths = edges.copy(), np.diff(edges)
    for outer, inner, sign in ((0, 1, -1), (-1, -2, 1)) if len(counts) > 2 else ():
        if counts[inner] > 0 and (widths[inner] > 1 or widths[2 * inner - outer] == 1):
            width = np.ceil(3 * counts[outer] / counts[inner] * widths[inner])
            edges[outer] = edges[inner] + sign * np.clip(width, 1, widths[outer])
    return edges
