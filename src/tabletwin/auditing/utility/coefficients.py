"""Whether each column has the effect on the target that it has in the real rows."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from tabletwin.auditing import thresholds
from tabletwin.auditing.evidence import Evidence
from tabletwin.auditing.results import (
    Area,
    DetailTable,
    Figure,
    Finding,
    ForestPlot,
    NotApplicable,
    Output,
    Percentage,
    Severity,
)
from tabletwin.auditing.thresholds import CHANGED_EFFECT, EFFECT_ALPHA, LOST_EFFECT, SHRUNK_EFFECTS
from tabletwin.auditing.utility.conclusions import Conclusion, TermComparison
from tabletwin.auditing.utility.effects import EffectKind, Effects, EffectTerm, terms_of
from tabletwin.auditing.wording import percent
from tabletwin.stats.significance import Z95, binomial_above, upper_limit
from tabletwin.wording import listed

TITLE = "Effects on the target"
ABOUT = "Compares every column's effect on the target, alone, adjusted, and in interactions."
AREAS = (Area.UTILITY,)

_SHOWN, _MOST_OUTCOMES = 12, 3
# The chance that two equal 95% intervals miss each other, and the share of them that is a finding.
_APART, _SCATTERED = 0.0056, 1 / 3
_CHANGES = {
    Conclusion.FLIPPED: (thresholds.FLIPPED_EFFECT, "is reversed"),
    Conclusion.LOST: (LOST_EFFECT, "is lost"),
    Conclusion.INVENTED: (thresholds.INVENTED_EFFECT, "is invented"),
}
_REMEDY = "confirm such conclusions on real rows, or draw again with `tabletwin synth --target`"


def run(evidence: Evidence) -> Output:
    studies = {name: found for name in evidence.targets if (found := _studies(evidence, name))}
    if not studies:
        raise NotApplicable("No column can be regressed on the others.")
    is_main = np.concatenate([one.effects.is_main for alike in studies.values() for one in alike])
    # Interactions are many, so they have a false-alarm rate of their own, and the usual one.
    tests = {True: is_main.sum(), False: (~is_main).sum() * EFFECT_ALPHA / thresholds.ALPHA}
    for alike in studies.values():
        findings = {one: one.findings(tests) for one in alike}
        # Of a target's classes, the one at fault is shown.
        shown = max(alike, key=lambda one: (_is_failed(findings[one]), len(findings[one])))
        yield from shown.described()
        yield from findings[shown]
        yield from (bound for one in alike for bound in one.bounds())


def _is_failed(findings: list[Finding]) -> bool:
    return any(one.severity is Severity.FAIL for one in findings)


def _studies(evidence: Evidence, target: str) -> list["_EffectStudy"]:
    def terms(name: str) -> list[EffectTerm]:
        return evidence.shared(("terms", name), lambda: terms_of(evidence, name))

    predictors = [term for name in evidence.reference.predictors(target) for term in terms(name)]
    outcomes = terms_of(evidence, target, with_missing=False) if predictors else []
    most = None if evidence.reference.target else _MOST_OUTCOMES
    fitted = ((one, Effects.of(evidence, one, predictors)) for one in outcomes[:most])
    return [_EffectStudy(evidence, outcome, effects) for outcome, effects in fitted if effects]


class _EffectStudy:
    """The effects on a number, or on one class of a category."""

    def __init__(self, evidence: Evidence, outcome: EffectTerm, effects: Effects) -> None:
        self.evidence, self.outcome, self.effects = evidence, outcome, effects
        self.target, self.chart = evidence.names[outcome.column], f"coefficients-{outcome.column}"
        self.compared = compared = effects.compared
        self.conclusions = compared.conclusions
        self.changes = np.abs(compared.synthetic - compared.real) / effects.units
        self.names = [
            f"{term.name}, adjusted" if kind == EffectKind.ADJUSTED else term.name
            for term, kind in zip(effects.terms, effects.kinds, strict=True)
        ]

    @property
    def kept(self) -> float:
        """The effects' size as a whole, as a share of the real one."""
        return float(self.effects.together.synthetic[0] / self.effects.together.real[0])

    @cached_property
    def shown(self) -> np.ndarray:
        """The effects that moved most and the clearest real ones, strongest first."""
        real, noise = np.abs(self.compared.real), self.compared.noise
        is_main = self.effects.is_main
        tests = np.where(is_main, 1, np.count_nonzero(~is_main))
        moves = self.changes * (self.compared.p_values * tests < EFFECT_ALPHA)
        moved = np.argsort(-moves, kind="stable")[: min(np.count_nonzero(moves), _SHOWN // 2)]
        clearest = np.argsort(-real / noise, kind="stable")
        shown = [*dict.fromkeys([*moved, *clearest[is_main[clearest]]])][:_SHOWN]
        return np.array(sorted(shown, key=lambda k: -real[k]))

    def described(self) -> Output:
        compared, name, about = self.compared, self.outcome.name, (self.target,)
        yield "{}: used {:,} real and {:,} synthetic rows.".format(name, *self.effects.rows)
        is_clear = np.abs(compared.real) >= thresholds.CLEAR_Z * compared.real_errors
        is_clear &= self.effects.is_main
        is_clear = is_clear if is_clear.any() else self.effects.is_main
        fresh = compared.fresh(self.evidence.rng("overlap"))
        overlap, usual = (_overlap(one)[..., is_clear].mean() for one in (compared, fresh))
        title, meaning = f"Interval overlap for {name}", "mean over the clear effects"
        yield Percentage("interval-overlap", title, overlap, usual, meaning, columns=about)
        title, meaning = f"Size of the effects on {name}", "as a whole; 1 is their real size"
        yield Figure("effect-size-kept", title, self.kept, 1.0, meaning, columns=about)

        shown = self.shown
        labels, words = [self.names[k] for k in shown], self.conclusions[shown].tolist()
        sides = (
            (compared.real, compared.real_errors),
            (compared.synthetic, compared.synthetic_errors),
        )
        ends = [(one + Z95 * error * [[0], [-1], [1]]).T[shown].round(4) for one, error in sides]
        series, title = {"real": ends[0], "synthetic": ends[1]}, f"Effects on {name}"
        yield ForestPlot(
            self.chart, title, labels, series, words, "standardised coefficient", False
        )
        numbers = ends[0][:, 0], ends[1][:, 0], compared.shifts[shown].round(2)
        header = "term", "real", "synthetic", "difference (real SE)", "conclusion"
        rows = list(zip(labels, *numbers, words, strict=True))
        yield DetailTable(f"Standardised coefficients for {name}", header, rows)

    def bounds(self) -> Output:
        compared, units, together = self.compared, self.effects.units, self.effects.together
        dispersion = self.effects.dispersion(EffectKind.MARGINAL)
        scales = np.where(
            self.effects.is_main, dispersion, self.effects.dispersion(EffectKind.INTERACTION)
        )
        errors, sizes = scales * compared.noise / units, np.abs(compared.real) / units
        losses = np.sign(compared.real) * (compared.real - compared.synthetic) / units
        # Of the user's own target, no effect of the failing size may be lost whole.
        is_guarded = (sizes >= LOST_EFFECT.fail) & bool(self.evidence.reference.target)
        to_lose = np.where(is_guarded, sizes, np.inf)
        cases = (
            (CHANGED_EFFECT, self.changes, np.full(len(sizes), CHANGED_EFFECT.fail), "change"),
            (LOST_EFFECT, losses, to_lose, "loss"),
        )
        for threshold, sizes, failing, word in cases:
            uppers = upper_limit(sizes, errors)
            if np.isfinite(failing[k := (uppers / failing).argmax()]):
                fault = f"a {word} of up to {uppers[k]:.2f} in {self._effect(k)}"
                yield threshold.bound(self._columns([k]), sizes[k], uppers[k], fault, failing[k])
        if self.evidence.reference.target and (whole := together.real[0]) >= LOST_EFFECT.fail:
            upper = upper_limit(1 - self.kept, dispersion * together.noise[0] / whole)
            fault = f"effects on {self.outcome.name} shrunk by up to {percent(min(upper, 1))}"
            least = max(SHRUNK_EFFECTS.fail, LOST_EFFECT.fail / whole)
            yield SHRUNK_EFFECTS.bound([self.target], 1 - self.kept, upper, fault, least)

    def findings(self, tests: dict[bool, int]) -> list[Finding]:
        compared, kinds = self.compared, dict[tuple[str, str], dict[int, Finding]]()
        shares = np.abs(compared.synthetic - compared.real)
        shares /= np.maximum(np.abs(compared.real), np.abs(compared.synthetic))
        chances, named, is_main = compared.p_values, set(), self.effects.is_main.tolist()
        for k in np.lexsort((-self.changes, ~self.effects.is_main)).tolist():
            resized = (
                "is weaker" if abs(compared.synthetic[k]) < abs(compared.real[k]) else "is stronger"
            )
            threshold, change = _CHANGES.get(self.conclusions[k], (CHANGED_EFFECT, resized))
            # Real tables hold many slight interactions, whose sign alone decides little.
            is_slight = not is_main[k] and self.conclusions[k] == Conclusion.FLIPPED
            severity = (LOST_EFFECT if is_slight else threshold).severity(
                self.changes[k], chances[k], tests[is_main[k]], EFFECT_ALPHA
            )
            columns = self.effects.terms[k].columns
            if severity and shares[k] >= thresholds.RESIZED_EFFECT.warn:
                if (threshold.code, columns) not in named:
                    finding = threshold.finding(severity, (), self.effects.rows[1], "", self.chart)
                    kinds.setdefault((threshold.code, severity), {})[k] = replace(
                        finding, text=change
                    )
                named.add((threshold.code, columns))
        return [*map(self._joined, kinds.values()), *self._shrunk()] or self._scattered()

    def _joined(self, alike: dict[int, Finding]) -> Finding:
        """Describe the largest change of one kind, and name the others."""
        (k, first), *rest = alike.items()
        also = f", and so for {listed(self.names[j] for j, _ in rest)}" if rest else ""
        text = (
            f"The standardised {self._effect(k).removeprefix('the ')} {first.text} "
            f"({self.compared.synthetic[k]:+.2f}, against {self.compared.real[k]:+.2f} in the real "
            f"table, {abs(self.compared.shifts[k]):.1f} standard errors away){also}; {_REMEDY}."
        )
        place = tuple(self.names[j] for j in alike if j in self.shown)
        return replace(first, columns=self._columns(list(alike)), text=text, place=place)

    def _shrunk(self) -> list[Finding]:
        together, tests = self.effects.together, len(self.evidence.targets)
        severity = SHRUNK_EFFECTS.severity(1 - self.kept, together.p_values[0], tests)
        if not severity or together.real[0] <= 0:
            return []
        text = (
            f"Taken together, the effects on {self.outcome.name} have "
            f"{percent(max(self.kept, 0))} of their real size; {_REMEDY}."
        )
        real, synthetic = self.compared.real, self.compared.synthetic
        is_clear = np.abs(real) >= thresholds.CLEAR_Z * self.compared.real_errors
        is_shrunk = is_clear & (synthetic * real < (1 - SHRUNK_EFFECTS.warn) * real**2)
        place, rows = [self.names[k] for k in self.shown if is_shrunk[k]], self.effects.rows[1]
        return [SHRUNK_EFFECTS.finding(severity, [self.target], rows, text, self.chart, place)]

    def _scattered(self) -> list[Finding]:
        """Many effects may each have moved by too little to be named."""
        is_adjusted = self.effects.kinds == EffectKind.ADJUSTED
        apart = np.flatnonzero(is_adjusted & (self.compared.p_values < _APART)).tolist()
        count, terms = len(apart), is_adjusted.sum()
        # Effects that go together move together, so their count must be far beyond chance.
        p = np.sqrt(binomial_above(count, terms - count, _APART))
        if count < _SCATTERED * terms or not CHANGED_EFFECT.severity(CHANGED_EFFECT.warn, p):
            return []
        names = listed(self.effects.terms[k].name for k in apart)
        text = (
            f"The real and the synthetic 95% intervals miss each other for {count} of {terms} "
            f"adjusted effects on {self.outcome.name} ({names}); {_REMEDY}."
        )
        columns, rows = self._columns(apart), self.effects.rows[1]
        place = [self.names[k] for k in apart if k in self.shown]
        return [CHANGED_EFFECT.finding(Severity.WARN, columns, rows, text, self.chart, place)]

    def _effect(self, k: int) -> str:
        term = self.effects.terms[k]
        kind = "adjusted effect" if self.effects.kinds[k] else "effect"
        kind = "interaction" if len(set(term.columns)) > 1 else kind
        return f"the {kind} of {term.name} on {self.outcome.name}"

    def _columns(self, terms: list[int]) -> tuple[str, ...]:
        names = (self.evidence.names[j] for k in terms for j in self.effects.terms[k].columns)
        return tuple(dict.fromkeys([self.target, *names]))


def _overlap(compared: TermComparison) -> np.ndarray:
    """The share of each 95% interval that the other covers, averaged over the two (Karr)."""
    ours, theirs = Z95 * compared.real_errors, Z95 * compared.synthetic_errors
    low = np.maximum(compared.real - ours, compared.synthetic - theirs)
    high = np.minimum(compared.real + ours, compared.synthetic + theirs)
    return np.nan_to_num(np.maximum(high - low, 0) * (1 / ours + 1 / theirs) / 4)
