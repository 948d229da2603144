"""Chooses how each rule is made to hold: which column gives way, and in what order."""

from collections import Counter
from dataclasses import replace

import numpy as np

from tabletwin.privacy.histogram import Quantiles
from tabletwin.privacy.holders import are_enough
from tabletwin.privacy.numbers import RealNumbers
from tabletwin.rules.base import Rule
from tabletwin.rules.derivations import ByIdentity, Choice, Compute, Duration
from tabletwin.rules.gaps import Gap
from tabletwin.rules.graph import Graph
from tabletwin.rules.identities import Identity
from tabletwin.rules.lookups import Bands, Fixing, Lookup
from tabletwin.rules.one_hot import OneHot
from tabletwin.rules.orders import Order
from tabletwin.rules.pairings import Pairing, cell_count, cells_of
from tabletwin.rules.repairs import Presence, Reband, Rematch, Reorder, Repick
from tabletwin.rules.shapes import Formula
from tabletwin.rules.shares import Rebalance, Remainder
from tabletwin.rules.steps import Limits, Step, coarse_quantiles
from tabletwin.rules.support import MAX_BROKEN_IF_EXACT, some_rows
from tabletwin.rules.values import feature_of, fresh_name, known, number_matrix
from tabletwin.tables.encoded import Encoded, Feature
from tabletwin.tables.schema.columns import Kind

# Parts of a constant whole are rebalanced if deriving any one of them costs more than this.
_MAX_DERIVING_COST = 0.05


class Planner:
    def __init__(self, table: Encoded, limits: dict[str, Limits]) -> None:
        self.table, self.limits = table, limits
        self.names = set(table.names)
        self.gaps = dict(zip(table.names, np.isnan(table.values).sum(axis=0).tolist(), strict=True))
        # The step that settles each column. No other may overwrite it.
        self.owners: dict[str, Step] = {}
        self.sources = Graph()
        self.tied: set[frozenset[str]] = set()
        self.repairs: list[Step] = []
        self.settled_targets: list[Fixing] = []
        # The rules that nothing could be done for, and that redrawing is unlikely to meet.
        self.given_up: list[Rule] = []

    def steps(self, rules: list[Rule]) -> tuple[Step, ...]:
        """Return the steps in the order in which they run. Earlier rules have first pick."""
        uses = Counter(name for rule in rules if isinstance(rule, Identity) for name in rule.names)
        for rule in sorted(rules, key=self._turn):
            match rule:
                case Formula():
                    self._formula(rule)
                case Fixing():
                    self._fixing(rule)
                case OneHot():
                    self._one_hot(rule)
                case Identity():
                    self._identity(rule, uses)
        for fixing in self.settled_targets:
            self._backwards(fixing)
        self._pairings([rule for rule in rules if isinstance(rule, Pairing)])
        self._orders([rule for rule in rules if isinstance(rule, Order)])
        presences = self._presences([rule for rule in rules if isinstance(rule, Gap)])
        # A column has more sources, direct or not, than any of its sources has.
        ranked = sorted(self.owners, key=lambda name: len(self.sources.reach(name)))
        return (*presences, *self.repairs, *dict.fromkeys(self.owners[name] for name in ranked))

    def _turn(self, rule: Rule) -> int:
        """The rules with the least choice of what to compute go first."""
        if isinstance(rule, Lookup) and not rule.part:
            return 2 if rule.has_category(self.table) else 4
        return 0 if isinstance(rule, Formula) else 1 if isinstance(rule, Fixing) else 3

    def _is_free(self, column: str, rule: Rule) -> bool:
        return column not in self.owners and not any(
            column in self.sources.reach(source) for source in rule.columns
        )

    def _claim(self, step: Step, rule: Rule) -> None:
        self.tied.add(frozenset(rule.columns))
        for column in step.writes:
            self.owners[column] = step
            for source in set(rule.columns) - set(step.writes):
                self.sources.add(column, source)

    def _is_complete(self, rule: Rule, column: str, due: np.ndarray) -> bool:
        """Whether the rule gives the column's every value and gap, so it need not be learned."""
        values = self.table[column]
        has_rare = np.isnan(known(self.table, column)).sum() > self.gaps[column]
        strays = np.count_nonzero(np.isnan(due) != np.isnan(values))
        allowed = MAX_BROKEN_IF_EXACT * self.gaps[column]
        return bool(rule.exact and not has_rare and strays <= allowed)

    def _formula(self, rule: Formula) -> None:
        step = Compute(rule, rule.target, is_hidden=False)
        if rule.condition.code == "True" and self._is_free(rule.target, rule):
            self._claim(step, rule)
        else:
            self.repairs.append(step)

    def _one_hot(self, rule: OneHot) -> None:
        flags = number_matrix(self.table, rule.members)
        gaps = np.isnan(flags)
        is_whole = rule.exact and (gaps.any(axis=0) == gaps.all(axis=0)).all()
        is_whole = is_whole and self.owners.keys().isdisjoint(rule.members)
        name = fresh_name(" | ".join(rule.members), self.names) if is_whole else ""
        shares = np.maximum((flags == 1).mean(axis=1).round(3), 0.001)
        step = Choice(rule, name, tuple(shares.tolist()))
        if is_whole:
            self._claim(step, rule)
        else:
            self.repairs.append(step)

    def _identity(self, rule: Identity, uses: Counter[str]) -> None:
        if frozenset(rule.columns) in self.tied:
            return
        costs = {name: self._cost(rule, name) for name in rule.names if self._is_free(name, rule)}
        is_parts = not rule.in_logs and min(rule.weights) > 0 and len(costs) == len(rule.names)
        if is_parts and len(costs) > 2 and min(costs.values()) > _MAX_DERIVING_COST:
            is_whole = rule.exact and not np.isnan(rule.residual(self.table)).any()
            step = Remainder.learn(rule, self.table, self.names) if is_whole else Rebalance(rule)
            self._claim(step, rule)
            return
        if not costs:
            self.given_up.append(rule)
            return
        complete = {n: self._is_complete(rule, n, rule.solve(self.table, n)) for n in costs}
        # Other things equal, a column that no other identity needs is derived, or else the total,
        # or else one that can then be hidden.
        for name in costs:
            costs[name] -= 0.06 * (uses[name] == 1) + 0.05 * (name == rule.names[0])
        column = min(costs, key=lambda name: costs[name] - 0.02 * complete[name])
        holding = self.table.select(rule.names).take(np.flatnonzero(~rule.broken(self.table)))
        misses = np.abs(rule.solve(holding, column) - holding[column])
        step_size = feature_of(holding, column).step
        has_leeway = step_size > 0 and not rule.in_logs and np.mean(misses > 2.5 * step_size) > 0.01
        has_leeway = has_leeway and max(rule.slacks[1:]) > 0
        leeway = None
        if has_leeway:
            residual = Feature(column, Kind.NUMBER)
            leeway = coarse_quantiles(
                RealNumbers.of(residual, rule.residual(holding), holding.people)
            )
        self._claim(ByIdentity(rule, column, complete[column] and not leeway, leeway), rule)

    def _cost(self, rule: Identity, column: str) -> float:
        """The share of rows that deriving a column would spoil, were the others independent."""
        real = self.table.select(rule.names)
        real = some_rows(real.take(np.flatnonzero(~np.isnan(real.values).any(axis=1))), 2000)
        if not len(real):
            return 0.0
        mixed = replace(real, values=np.random.default_rng(0).permuted(real.values, axis=0))
        mixed[column][:] = rule.solve(mixed, column)
        spoiled = np.mean(rule.broken(mixed) | self.limits[column].broken(mixed))
        values, counts = np.unique(real[column], return_counts=True)
        lost = counts.max() - np.count_nonzero(mixed[column] == values[counts.argmax()])
        return float(spoiled + max(lost, 0) / len(real))

    def _fixing(self, rule: Fixing) -> None:
        if self._is_free(rule.target, rule):
            is_hidden = self._is_complete(rule, rule.target, rule.solve(self.table, rule.target))
            if isinstance(rule, Lookup):
                # A generator may draw a number that the lookup has never seen.
                is_hidden &= feature_of(self.table, rule.source).is_categorical or bool(rule.part)
            self._claim(Compute(rule, rule.target, is_hidden), rule)
        else:
            self.settled_targets.append(rule)

    def _backwards(self, rule: Fixing) -> None:
        """Something else settles the target, so the source must give way to it."""
        if not self._is_free(rule.source, rule):
            return
        if isinstance(rule, Bands):
            self.repairs.append(Reband(rule, self._quantiles(rule.source)))
        elif isinstance(rule, Lookup) and not rule.part:
            found = np.sort(self.table[rule.source])
            counts = np.searchsorted(found, rule.keys, "right") - np.searchsorted(found, rule.keys)
            self.repairs.append(Repick(rule, tuple((counts / len(found)).tolist())))

    def _pairings(self, rules: list[Pairing]) -> None:
        by_column: dict[str, list[Pairing]] = {}
        for rule in rules:
            free = [name for name in (rule.target, rule.source) if self._is_free(name, rule)]
            # Whether a computed amount is zero follows from its identity, and cannot be mended.
            is_computed = any(isinstance(self.owners.get(n), ByIdentity) for n in rule.columns)
            if free and not is_computed:
                # An amount gives way to a label: the tip of a fare paid in cash becomes zero.
                column = min(free, key=lambda name: feature_of(self.table, name).is_categorical)
                by_column.setdefault(column, []).append(rule)
            else:
                self.given_up.append(rule)
        # Columns that come earlier in the search are settled first.
        turns = {rule.source: turn for turn, rule in enumerate(rules)}
        for name, own in sorted(by_column.items(), key=lambda item: turns.get(item[0], len(rules))):
            feature, values = feature_of(self.table, name), self.table[name]
            counts = np.bincount(cells_of(self.table, name), minlength=cell_count(feature) + 1)
            amounts = None if feature.is_categorical else self._quantiles(name, values != 0)
            self.repairs.append(
                Rematch(tuple(own), name, tuple((counts[:-1] / len(values)).tolist()), amounts)
            )

    def _orders(self, rules: list[Order]) -> None:
        table = some_rows(self.table, 20_000)
        real = {
            rule: RealNumbers.of(
                rule.difference_feature(table),
                np.where(span >= rule.margin, span, np.nan),
                table.people,
            )
            for rule, span in ((rule, rule.difference(table)) for rule in rules)
        }
        spans = {
            rule: numbers.values for rule, numbers in real.items() if are_enough(numbers.people)
        }
        times = [rule for rule in spans if rule.is_time and rule.margin >= 0]
        for rule in sorted(times, key=lambda rule: (self.gaps[rule.low], spans[rule].std())):
            if self._is_free(rule.high, rule) and _suits_duration(table[rule.high], spans[rule]):
                name = fresh_name(f"{rule.high} - {rule.low}", self.names)
                ends, usual = self._quantiles(rule.high), coarse_quantiles(real[rule])
                differences = rule.difference_feature(table), rule.difference(self.table)
                longest = RealNumbers.of(*differences, self.table.people).bounds[1]
                self._claim(Duration(rule, name, ends, usual, longest), rule)
        above = Graph()
        for rule in spans:
            above.add(rule.low, rule.high)
        # From the top down, so that a column is settled before those below it move.
        for rule in sorted(spans, key=lambda rule: len(above.reach(rule.high))):
            if column := self._mover(rule):
                self.repairs.append(Reorder(rule, column, coarse_quantiles(real[rule])))

    def _mover(self, rule: Order) -> str | None:
        """A duration's end gives way, or else the more optional column, or else the lower."""
        for name in (rule.high, rule.low):
            if isinstance(self.owners.get(name), Duration):
                return name
        free = [name for name in rule.columns if self._is_free(name, rule)]
        return max(free, key=self.gaps.__getitem__, default=None)

    def _presences(self, rules: list[Gap]) -> list[Step]:
        by_column: dict[str, list[Gap]] = {}
        for rule in sorted(
            rules, key=lambda r: (self.gaps[r.column], self.table.names.index(r.column))
        ):
            by_column.setdefault(rule.column, []).append(rule)
        return [Presence(tuple(own), self._quantiles(name)) for name, own in by_column.items()]

    def _quantiles(self, name: str, where: np.ndarray | bool = True) -> Quantiles:
        values = np.where(where, known(self.table, name), np.nan)
        return coarse_quantiles(RealNumbers.of(self.table.feature(name), values, self.table.people))


def _suits_duration(ends: np.ndarray, spans: np.ndarray) -> bool:
    """Not if the start says little about the end, or many rows end on one date, such as "never"."""
    ends = ends[~np.isnan(ends)]
    if len(spans) < 0.8 * len(ends) or spans.std() > ends.std():
        return False
    common_end, common_span = (
        np.unique(part, return_counts=True)[1].max() for part in (ends, spans)
    )
    return common_end <= common_span + 0.05 * len(ends)
