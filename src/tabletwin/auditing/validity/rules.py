"""The real table's rules, found or declared, and the synthetic rows that break them."""

from dataclasses import dataclass

import numpy as np

from tabletwin.auditing.evidence import Evidence, TableView
from tabletwin.auditing.results import Area, Bars, CheckResult, Figure, Finding, Severity, Sheet
from tabletwin.auditing.thresholds import ALPHA, NEVER_ALPHA, Threshold, condensed
from tabletwin.auditing.wording import real_rows_that_do, rows_of
from tabletwin.privacy.holders import are_enough
from tabletwin.rules.base import Rule
from tabletwin.stats.significance import Rate

TITLE = "Rules"
ABOUT = (
    "Finds the rules that real rows keep, adds the declared ones, and counts the rows that break "
    "them."
)
AREAS = (Area.VALIDITY,)

_BROKEN = Threshold(0.001, 0.01)
# A rule with real exceptions must be broken this many times as often.
_TIMES = 1.15
# Rules are found because the real rows keep them, so those rows flatter them by about this many.
_LUCK = 1.0
_MOST_SHOWN = 200


@dataclass(frozen=True)
class Breach:
    rule: Rule
    real: Rate
    synthetic: Rate
    severity: Severity | None
    # Whose the real rows are that break it.
    people: np.ndarray

    @property
    def shown_share(self) -> float:
        return self.real.share if are_enough(self.people) else 0.0


def run(evidence: Evidence) -> CheckResult:
    found = sorted(
        breaches(evidence), key=lambda one: (not one.severity, one.real.share - one.synthetic.share)
    )
    if not found:
        return CheckResult(
            notes=("The real rows follow no rule that could be found, and none is declared.",)
        )
    counter, fresh = evidence.reference.rule_counter, evidence.holdout or evidence.real
    share, usual = (view.count(counter)[-1] / view.rows for view in (evidence.synthetic, fresh))
    header = (
        "rule",
        "kind",
        "share of real rows that break it",
        "share of synthetic rows",
        "synthetic rows",
    )
    rows = tuple(
        (one.rule.text, one.rule.tag, one.shown_share, one.synthetic.share, one.synthetic.hits)
        for one in found[:_MOST_SHOWN]
    )
    faults = [one for one in found if one.severity]
    return CheckResult(
        findings=condensed([_finding(one) for one in faults]),
        figures=(
            Figure(
                "Rows that break an exact rule",
                share,
                usual,
                f"of {len(found):,} rules in all",
                is_share=True,
            ),
        ),
        sheets=(Sheet("Rules, most broken first", header, rows),),
        charts=(_chart(faults[:15]),) if faults else (),
    )


def breaches(evidence: Evidence) -> list[Breach]:
    counter = evidence.reference.rule_counter

    def rate(view: TableView, place: int) -> Rate:
        return Rate(int(view.count(counter)[place]), view.rows, view.design_effect)

    found = []
    for place, rule in enumerate(counter.rules):
        real, synthetic = rate(evidence.real, place), rate(evidence.synthetic, place)
        known = real.pooled(rate(evidence.holdout, place)) if evidence.holdout else real
        excess = synthetic.share - known.share
        if rule in evidence.reference.declared_rules and not known.hits:
            severity = _BROKEN.severity(max(excess, _BROKEN.warn)) if synthetic.hits else None
        elif synthetic.share < _TIMES * known.share:
            severity = None
        else:
            p = synthetic.above(
                known._replace(hits=known.hits + _LUCK * (rule.tag in ("lookup", "bands", "gap")))
            )
            severity = _BROKEN.judge(
                excess, p, len(counter.rules), ALPHA if known.hits else NEVER_ALPHA
            )
        view = evidence.real
        people = view.people[rule.broken(view.encoded) if real.hits else slice(0)]
        found.append(Breach(rule, real, synthetic, severity, people))
    return found


def _finding(breach: Breach) -> Finding:
    assert breach.severity
    rule, real, synthetic = breach.rule, breach.real, breach.synthetic
    remedy = "drop them with `tabletwin clean`" if rule.exact else "refit the generator"
    text = (
        f"{rows_of(synthetic.hits, int(synthetic.rows))} break the rule that {rule.text}, and "
        f"{real_rows_that_do(real.hits, int(real.rows), breach.people)}; {remedy}."
    )
    return Finding(
        "broken-rule",
        Area.VALIDITY,
        breach.severity,
        rule.columns,
        int(synthetic.hits),
        text,
        "rules",
    )


def _chart(faults: list[Breach]) -> Bars:
    series = {
        "real": tuple(one.shown_share for one in faults),
        "synthetic": tuple(one.synthetic.share for one in faults),
    }
    return Bars(
        "rules", "Rows that break each rule", tuple(one.rule.text for one in faults), series
    )
