"""Groups of yes/no columns of which one is set, or at most one."""

from dataclasses import dataclass
from os.path import commonprefix

import numpy as np

from tabletwin.privacy.features import shared_codes
from tabletwin.rules import support
from tabletwin.rules.base import Rule
from tabletwin.rules.planning import Planner
from tabletwin.rules.steps import RepairBatch, Step
from tabletwin.rules.values import as_encoded, is_numeric, number_matrix, numbers
from tabletwin.tables.encoded import Encoded, Feature
from tabletwin.tables.schema.columns import Kind
from tabletwin.wording import listed

# Two members may be set together this share of the times that chance would have it.
_MAX_OVERLAP = 0.02


@dataclass(frozen=True)
class OneHot(Rule):
    tag = "one-hot"
    members: tuple[str, ...]
    allows_none: bool

    @property
    def columns(self) -> tuple[str, ...]:
        return self.members

    @property
    def text(self) -> str:
        many = "at most" if self.allows_none else "exactly"
        return f"{many} one of {listed(self.members, 8)} is set"

    def broken(self, table: Encoded) -> np.ndarray:
        flags = number_matrix(table, self.members)
        too_many = (flags > 0.5).sum(axis=0) > 1
        return too_many if self.allows_none else too_many | (flags <= 0.5).all(axis=0)

    def is_definition(self, table: Encoded) -> bool:
        return True

    def plan_derivation(self, planner: Planner) -> None:
        flags = number_matrix(planner.table, self.members)
        shares = tuple(np.maximum((flags == 1).mean(axis=1).round(3), 0.001).tolist())
        is_whole = self.exact and (np.isnan(flags) == np.isnan(flags[0])).all()
        if is_whole and planner.owners.keys().isdisjoint(self.members):
            name = planner.fresh_name(" | ".join(self.members))
            planner.claim(self, SetOne(self, name, shares), *self.members)
        else:
            planner.add_repair(SetOne(self, "", shares), *self.members)


@dataclass(frozen=True)
class SetOne(Step):
    """The group is learned as one categorical column, or repaired if it has exceptions or its
    members are missing in different rows."""

    tag = "choice"
    rule: OneHot
    # The categorical column's name; empty if the members are learned as they are.
    name: str
    shares: tuple[float, ...]

    @property
    def hides(self) -> tuple[str, ...]:
        return self.rule.members if self.name else ()

    def substitutes(self, table: Encoded) -> list[tuple[Feature, np.ndarray]]:
        if not self.name:
            return []
        flags = number_matrix(table, self.rule.members)
        categories = (*self.rule.members, *[f"none of {self.name}"] * self.rule.allows_none)
        codes = np.where((flags == 1).any(axis=0), (flags == 1).argmax(axis=0), len(flags))
        shared = shared_codes(codes, len(categories), table.people)
        codes = np.where(np.isnan(flags).all(axis=0), np.nan, shared)
        return [(Feature(self.name, Kind.CATEGORY, categories=categories), codes)]

    def rebuild(self, batch: RepairBatch, reduced: Encoded) -> None:
        if self.name:
            codes, members = reduced[self.name], np.arange(len(self.shares))[:, None]
            self._set(batch.table, slice(None), np.where(np.isnan(codes), np.nan, codes == members))

    def repair(self, batch: RepairBatch) -> None:
        rows, part = batch.breaking(self.rule)
        flags = number_matrix(part, self.rule.members)
        # One of those that are set stays. If none is, each is set as often as in the real rows.
        weights = np.where(flags == 1, 1.0, np.array(self.shares)[:, None])
        keys = batch.rng.random(flags.shape) ** (1 / weights)
        chosen = np.nan_to_num(flags + keys, nan=-1).argmax(axis=0)
        self._set(batch.table, rows, (chosen == np.arange(len(flags))[:, None]) + 0 * flags)

    def _set(self, table: Encoded, rows: np.ndarray | slice, flags: np.ndarray) -> None:
        for name, values in zip(self.rule.members, flags, strict=True):
            table[name][rows] = as_encoded(table.feature(name), values)


def find(table: Encoded) -> list[OneHot]:
    table = support.some_rows(table, 50_000)
    names = [f.name for f in table.features if is_numeric(f) and _is_flag(numbers(table, f.name))]
    if len(names) < 2:
        return []
    flags = number_matrix(table, names)
    hot, present = flags == 1, ~np.isnan(flags)
    weights = hot.astype(np.float32)
    together = weights @ weights.T
    counts = together.diagonal()
    is_apart = together <= _MAX_OVERLAP * np.outer(counts, counts) / len(table)
    needed = support.evidence_needed(len(names) ** 2)
    is_free = np.ones(len(names), dtype=bool)
    found = []
    for seed in np.argsort(-counts, kind="stable"):
        if not is_free[seed]:
            continue
        group = _group_around(seed, is_apart & is_free, names, counts)
        complete = present[group].all(axis=0)
        members = hot[group][:, complete]
        is_full = support.is_exact(~members.any(axis=0), table.people[complete])
        kept = _supported(members, needed, is_full)
        if len(kept) > 1:
            group = sorted(group[index] for index in kept)
            is_free[group] = False
            found.append(OneHot(tuple(names[index] for index in group), not is_full))
    return found


def _is_flag(values: np.ndarray) -> bool:
    ones, zeros = np.count_nonzero(values == 1), np.count_nonzero(values == 0)
    return bool(ones and zeros and ones + zeros + np.isnan(values).sum() == len(values))


def _group_around(seed: int, is_apart: np.ndarray, names: list[str], counts: np.ndarray) -> list:
    """Gather columns that exclude each other: like names first, and then the most often set."""
    fits = is_apart[seed].copy()
    others = sorted(
        np.flatnonzero(fits).tolist(),
        key=lambda other: (-len(commonprefix([names[seed], names[other]])), -counts[other]),  # noqa: RUF071
    )
    group = [seed]
    for other in others:
        if fits[other]:
            group.append(other)
            fits &= is_apart[other]
    return group


def _supported(hot: np.ndarray, needed: float, is_full: bool) -> np.ndarray:
    """Return the members that avoid the others beyond chance. A full group stands as one."""
    kept, rows = np.arange(len(hot)), hot.shape[1]
    while len(kept) > 1:
        members = hot[kept]
        set_in_row, counts = members.sum(axis=0), members.sum(axis=1)
        overlaps = members[:, set_in_row > 1].sum(axis=1)
        others = np.count_nonzero(set_in_row) - counts + overlaps
        strength = support.split_evidence(overlaps, counts, others, rows)
        if (strength.max() if is_full else strength.min()) >= needed:
            return kept
        if is_full:
            return kept[:0]
        kept = kept[strength >= needed]
    return kept
