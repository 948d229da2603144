"""Learning each column alone: its spelling, its domain and its histogram."""

import math
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from tabletwin.privacy.differential.curator import Confidential, Curator
from tabletwin.privacy.differential.description import PublicDescription
from tabletwin.rules.kinds.declared import declared
from tabletwin.rules.kinds.order import Order
from tabletwin.synthesis.generators.private import categories
from tabletwin.synthesis.generators.private.derivations import Derivations, quoted_categories
from tabletwin.synthesis.generators.private.margin import MeasuredMargin
from tabletwin.synthesis.generators.private.numbers import RANGES, NumberLearner
from tabletwin.synthesis.generators.private.spellings import Spelling, learn_spellings
from tabletwin.tables.encoded import Feature
from tabletwin.tables.schema.columns import Column, Kind
from tabletwin.tables.schema.domains import Domain
from tabletwin.tables.values.precision import DAY

# Shares of the budget, which the columns divide between them.
_SPELLING_SHARE, _CATEGORY_SHARE, _HISTOGRAM_SHARE = 0.07, 0.12, 0.15
# Pairs say nearly all about a category's counts, but nothing about the inside of a number's bins.
_CATEGORY_HISTOGRAM_SHARE = 0.06
_PRESENT = "present"
# Dates are first counted by how far they are from the start of 2020.
_CENTRE_OF_DATES = 18262 * DAY
# A datetime follows another if this share of its values lie near it, within this part of its range.
_FOLLOWING_SHARE, _NEAR = 0.85, 1 / 8


@dataclass(frozen=True)
class LearnedColumn:
    feature: Feature
    values: Confidential
    measured: MeasuredMargin


@dataclass
class ColumnLearner:
    curator: Curator
    public: PublicDescription
    learned: dict[str, LearnedColumn] = field(default_factory=dict)
    # The columns of which the noise hid every value.
    lost: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._part = 1 / max(sum(column.kind.is_modelled for column in self.public.columns), 2)
        self.spellings = learn_spellings(self.curator, self.public, _SPELLING_SHARE * self._part)
        self.features = {name: spelling.feature for name, spelling in self.spellings.items()}
        self._learn_categories()
        self.derivations = Derivations(
            self._in_order(), declared(self.public.rules, self._in_order())
        )
        for name, spelling in self.spellings.items():
            if name not in self.derivations.computed:
                self._learn_ordered(spelling)
        self.derivations.features = self._in_order()

    def _in_order(self) -> tuple[Feature, ...]:
        return tuple(self.features[c.name] for c in self.public.columns if c.name in self.features)

    def _learn_categories(self) -> None:
        curator, public = self.curator, self.public
        texts = {c.name: self._text(c) for c in public.columns if c.kind.is_categorical}
        undeclared = {n: text for n, text in texts.items() if not public.domain(n).categories}
        found = categories.find_categories(curator, undeclared, _CATEGORY_SHARE * self._part)
        quoted, share = quoted_categories(public), _CATEGORY_HISTOGRAM_SHARE * self._part
        for name, text in texts.items():
            known = found.get(name, categories.listed(public.domain(name)))
            folded = {category.casefold() for category in known}
            known += [word for word in dict.fromkeys(quoted[name]) if word.casefold() not in folded]
            feature, codes, measured = categories.learn_categorical(
                curator, name, text, known, share
            )
            if name not in undeclared:
                categories.refuse_unmatched(feature, measured)
            self._add(feature, codes, measured)
            self.lost += [name] * (not known)
        # Of a column that is replaced, only whether it has a value is learned.
        replaced = [column.name for column in public.columns if not column.kind.is_modelled]
        for name in replaced:
            flags = curator.column(name).map(lambda text: text.str.replace(r"(?s)^.*$", _PRESENT))
            cheap = curator.share_for(1 / 100, 0.001 / len(replaced), 0.02 / len(replaced))
            feature, codes, measured = categories.learn_categorical(
                curator, name, flags, [_PRESENT], cheap
            )
            self._add(replace(feature, kind=Kind.BOOLEAN), codes, measured)

    def _text(self, column: Column) -> Confidential:
        text = self.curator.column(column.name).map(categories.normalised)
        if listed := categories.listed(self.public.domain(column.name)):
            return text.map(partial(categories.as_declared, listed))
        return text

    def _learn_ordered(self, spelling: Spelling) -> None:
        feature, values = (
            spelling.feature,
            spelling.parse(self.curator.column(spelling.feature.name)),
        )
        domain, centre = self.public.domain(feature.name), 0.0
        if spelling.form.dates and spelling.form.dates.has_date:
            centre = _CENTRE_OF_DATES
            if anchor := self._anchor(values):
                self.derivations.anchors[feature.name] = anchor.feature.name
                values, centre = values.map(np.subtract, anchor.values), 0.0
                domain = self._span_domain(anchor.feature.name, feature.name)
                step = min(feature.step, anchor.feature.step)
                feature = Feature(self.derivations.span_name(feature.name), Kind.NUMBER, step)
        learner = NumberLearner(
            self.curator, values, domain, feature.step, centre, not spelling.has_evidence
        )
        if (measured := learner.learn(_HISTOGRAM_SHARE * self._part)) is None:
            self.lost.append(spelling.feature.name)
            counts = np.array([0, self.curator.rows])
            measured = MeasuredMargin.of(
                1.0, np.arange(2.0), counts, counts.max() ** 2 * np.ones(2), is_ordered=True
            )
        self._add(replace(feature, step=measured.margin.step), values, measured)

    def _anchor(self, values: Confidential) -> LearnedColumn | None:
        """A discharge is learned as the time since admission, which no bins of dates would keep."""
        others = [
            one
            for name, one in self.learned.items()
            if one.feature.kind is Kind.DATETIME and name not in self.lost
        ]
        if not others:
            return None
        reaches = [_NEAR * np.ptp(one.measured.margin.ends) for one in others]

        def first_near(own: np.ndarray, *theirs: np.ndarray) -> np.ndarray:
            is_near = [np.abs(own - one) <= far for one, far in zip(theirs, reaches, strict=True)]
            return np.where(np.isnan(own), -1, np.argmax([*is_near, own == own], axis=0))

        cells = values.map(first_near, *(one.values for one in others))
        share = self.curator.share_for(1 / 100, 0.002 * self._part, 0.05 * self._part)
        noisy = self.curator.count(RANGES, cells, len(others) + 1, share)
        best = int(noisy.counts[:-1].argmax())
        least = max(_FOLLOWING_SHARE * noisy.counts.sum(), 5 * noisy.scale)
        return others[best] if noisy.counts[best] > least else None

    def _span_domain(self, anchor: str, name: str) -> Domain:
        orders = {
            part.columns: part.margin for part in self.derivations.parts if isinstance(part, Order)
        }
        return Domain(orders.get((anchor, name), -math.inf), -orders.get((name, anchor), -math.inf))

    def _add(self, feature: Feature, values: Confidential, measured: MeasuredMargin) -> None:
        self.learned[feature.name] = LearnedColumn(feature, values, measured)
        if any(column.name == feature.name for column in self.public.columns):
            self.features[feature.name] = feature
