"""Synthetic rows that equal a real row in every column but the keys, beyond chance."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tabletwin.auditing.evidence import Evidence, TableView
from tabletwin.auditing.privacy.controls import is_even_handed
from tabletwin.auditing.results import Area, CheckResult, Figure, Finding, Severity
from tabletwin.auditing.thresholds import ALPHA, NEVER_ALPHA, Threshold
from tabletwin.auditing.wording import percent, rows_of
from tabletwin.privacy.holders import count_holders, has_repeats
from tabletwin.stats.significance import Rate
from tabletwin.stats.sorted_keys import is_among, is_repeated

TITLE = "Exact copies"
ABOUT = "Compares every synthetic row with every real one, keys and free text aside."
AREAS = (Area.PRIVACY,)

_COPIED = Threshold(0.0, 0.0025)
# Matches must be this many times as common as chance, or take this share of the rest.
_TIMES, _OF_THE_REST = 1.5, 0.2
# Where no real row matches another, most tables allow no chance match at all.
_UNMATCHED_ALPHA = 0.05
# Fewer distinct rows than this could come out in the real numbers by fitting well.
_TELLING_ROWS = 10


@dataclass(frozen=True)
class Copies:
    matches: Rate
    chance: Rate
    # The share of the synthetic rows that are copies and not chance.
    share: float
    severity: Severity | None
    # The sorted fingerprints of the real rows that were looked for.
    suspect: np.ndarray

    @classmethod
    def of(cls, evidence: Evidence) -> Self:
        ours, theirs = evidence.real.fingerprints, evidence.synthetic.fingerprints
        whole = cls._among(evidence, only_unusual=False)
        if np.array_equal(ours, theirs) and np.count_nonzero(np.diff(ours)) >= _TELLING_ROWS:
            return replace(whole, share=1.0, severity=Severity.FAIL)
        if whole.severity or not whole.chance.hits:
            return whole
        # Chance matches are mostly plain rows, which would drown a few copies of the others.
        unusual = cls._among(evidence, only_unusual=True)
        return unusual if unusual.severity else whole

    @classmethod
    def _among(cls, evidence: Evidence, only_unusual: bool) -> Self:
        real, synthetic, holdout = evidence.real, evidence.synthetic, evidence.holdout
        suspect = _unusual(real) if only_unusual else real.fingerprints
        hits = int(is_among(synthetic.fingerprints, suspect).sum())
        matches = Rate(hits, synthetic.rows, synthetic.design_effect)
        chance = evidence.shared(
            ("chance matches", only_unusual), lambda: _chance(evidence, suspect)
        )
        share, severity = max(matches.beyond(chance), 0.0), None
        if matches.share >= _TIMES * chance.share or share >= _OF_THE_REST:
            alpha = ALPHA if chance.hits else NEVER_ALPHA if only_unusual else _UNMATCHED_ALPHA
            severity = _COPIED.judge(share, _p(matches, chance), alpha=alpha)
        if severity and holdout:
            # Rows that several people share say little about any of them, so compare the lone ones.
            held = _unusual(holdout) if only_unusual else holdout.fingerprints
            lone = [
                one[~is_repeated(one) & ~is_among(one, other)]
                for one, other in ((suspect, held), (held, suspect))
            ]
            if is_even_handed(
                evidence, *(is_among(one, synthetic.fingerprints).sum() for one in lone)
            ):
                severity = None
        return cls(matches, chance, share, severity, suspect)


def run(evidence: Evidence) -> CheckResult:
    copies, total = Copies.of(evidence), evidence.synthetic.rows
    findings = []
    if copies.severity:
        rows = int(copies.matches.hits)
        usual = f"{percent(copies.chance.share)} would" if copies.chance.hits else "none would"
        text = (
            f"{rows_of(rows, total)} are exact copies of real rows, keys aside, where {usual} "
            "match by chance; do not share this table, and drop them with `tabletwin clean` or "
            "refit the generator."
        )
        findings.append(
            Finding(
                "exact-copies",
                Area.PRIVACY,
                copies.severity,
                tuple(evidence.encoding.names),
                rows,
                text,
            )
        )
    figures = (
        Figure("Copied rows", copies.share, 0.0, "matches beyond chance", is_share=True),
        Figure(
            "Rows equal to a real row",
            copies.matches.share,
            copies.chance.share,
            "chance included",
            is_share=True,
        ),
    )
    return CheckResult(findings=tuple(findings), figures=figures)


def _unusual(view: TableView) -> np.ndarray:
    return view.fingerprints[view.fingerprints & 1 == 1]


def _p(matches: Rate, chance: Rate) -> float:
    """Where most rows match by chance, the rows that do not are the rare events."""
    if chance.share < 0.5:
        return matches.above(chance)
    misses, usual = (one._replace(hits=one.rows - one.hits) for one in (matches, chance))
    return usual.above(misses)


def _chance(evidence: Evidence, suspect: np.ndarray) -> Rate:
    """How often a held-out row matches a real one, and a real row somebody else's."""
    real, holdout = evidence.real, evidence.holdout
    repeated = float(is_repeated(suspect).sum())
    if repeated and has_repeats(real.people) and not real.table.source:
        prints = evidence.encoding.fingerprints(real.table.frame)
        distinct, which = np.unique(prints, return_inverse=True)
        holders = count_holders(which, len(distinct), real.people)
        repeated = float(is_among(suspect, distinct[holders > 1]).sum())
    # Matches within one table come in pairs.
    own = Rate(repeated / 2, real.rows / 2, real.design_effect)
    if not holdout:
        return own
    held = Rate(
        int(is_among(holdout.fingerprints, suspect).sum()), holdout.rows, holdout.design_effect
    )
    return own.pooled(held)
