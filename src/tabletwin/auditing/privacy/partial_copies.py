"""Synthetic rows that carry some columns of a real person, whatever the others hold."""

from dataclasses import replace

import numpy as np
import polars as pl

from tabletwin.auditing.evidence import Evidence
from tabletwin.auditing.privacy.copies import Copies
from tabletwin.auditing.privacy.matching import Match, Matcher, copied_columns
from tabletwin.auditing.privacy.subgroups import RareGroup, subgroups, tested_subgroups
from tabletwin.auditing.results import (
    Area,
    FaultBound,
    Finding,
    NotApplicable,
    Output,
    Percentage,
    Severity,
)
from tabletwin.auditing.thresholds import (
    ALPHA,
    COPIED_HOLDOUT,
    EXPOSED_SUBGROUP,
    FEWEST_COPIED,
    PARTIAL_COPIES,
)
from tabletwin.auditing.wording import percent
from tabletwin.privacy.holders import are_enough
from tabletwin.wording import listed

TITLE = "Partial copies"
ABOUT = "Searches for sets of columns in which synthetic rows equal one real person's."
AREAS = (Area.PRIVACY,)

# A subgroup is named if it holds this share of the people who are matched beyond chance.
_MOSTLY = 0.8
# So many numbers single people out, with this many times the bins that it takes. Finer bins show
# a few copies with little noise, and coarser ones show more noise.
_BLURS = ((2, 4), (2, 2), (3, 2))
# The same share of a longer table, or a larger group, stands out in a narrow search of all rows.
_WIDE_BEAM, _SHORT_TABLE, _SMALL_GROUP = 4, 10_000, 300
_REMEDY = "do not share this table until those columns are drawn afresh or dropped"


def run(evidence: Evidence) -> Output:
    if len(evidence.names) < 2:
        raise NotApplicable("One column has no parts.")
    real, synthetic, groups = evidence.real, evidence.synthetic, tested_subgroups(evidence)
    yield (
        f"Searched {len(real):,} real and {len(synthetic):,} synthetic rows, as a whole and in "
        f"{len(groups):,} subgroups."
    )
    match = copied_columns(evidence, real, synthetic)
    name, meaning = "People with copied columns", "matches beyond chance"
    yield Percentage("partial-copies", name, match.share if match else 0.0, 0.0, meaning)
    yield _bound(evidence)
    matcher = Matcher.of(evidence, real, synthetic)
    match = match or _search_hidden_people(evidence) or _search_subgroups(evidence, matcher, groups)
    match = match or _search_blurred(evidence, matcher, groups)
    if match := match or _search_masked(evidence, matcher):
        group = next((one for one in subgroups(evidence) if _lies_in(match, one)), None)
        is_whole = len(match.columns) == len(evidence.names)
        if group:
            yield _subgroup_finding(evidence, match, group)
        # Whole rows have a check of their own.
        elif not ((is_whole or match.is_blurred) and Copies.of(evidence).severity):
            severity = PARTIAL_COPIES.severity(match.share)
            text = f"{_matched(evidence, match, 'real people')}; {_REMEDY}."
            names = _names(evidence, match)
            yield PARTIAL_COPIES.finding(severity or Severity.WARN, names, len(match.rows), text)
    if evidence.holdout and (match := copied_columns(evidence, evidence.holdout, synthetic)):
        text = (
            f"{_matched(evidence, match, 'held-out people')}, so the generator has seen them or "
            "their other rows; do not share this table, and hold people out before fitting."
        )
        severity = COPIED_HOLDOUT.severity(match.share) or Severity.WARN
        yield COPIED_HOLDOUT.finding(severity, _names(evidence, match), len(match.rows), text)


def _bound(evidence: Evidence) -> FaultBound:
    """Too few copied people to be found in one twin would add up over several."""
    people, trials = len(np.unique(evidence.real.people)), evidence.trials
    chances = people
    if len(trials) > 1 and PARTIAL_COPIES.fail * people <= FEWEST_COPIED:
        frame = pl.concat(one.synthetic.table.frame.head(len(one.real)) for one in trials)
        table = replace(trials[0].synthetic.table, frame=frame, owners=None, source=None)
        together = Evidence(evidence.reference, table)
        if not copied_columns(together, together.real, together.synthetic):
            chances = max(sum(len(np.unique(one.real.people)) for one in trials), people)
    upper = min(FEWEST_COPIED / chances, 1)
    fault = f"some columns copied from up to {percent(upper)} of the people"
    return PARTIAL_COPIES.bound((), 0.0, upper, fault, power=1)


def _search_hidden_people(evidence: Evidence) -> Match | None:
    """A person whose rows were taken for many people's is never alone with their values.

    A holdout of other people shows whose the rows are: they agree in what no held-out row does.
    """
    real, holdout = evidence.real, evidence.holdout
    if not holdout:
        return None
    columns = evidence.shared(
        "hidden people", lambda: Matcher.of(evidence, real, holdout).separating_columns()
    )
    matcher = Matcher.of(evidence, real, evidence.synthetic)
    return matcher.grouped_by(columns).search() if columns else None


def _search_subgroups(
    evidence: Evidence, matcher: Matcher, groups: list[RareGroup]
) -> Match | None:
    for group in groups:
        rows = np.append(group.rows, len(evidence.real) + group.rows_in(evidence.synthetic))
        if match := matcher.among(rows).search(len(groups), width=1):
            return match
    return None


def _search_blurred(evidence: Evidence, matcher: Matcher, groups: list[RareGroup]) -> Match | None:
    """Find copies with noise added, in bins so fine that two or three numbers single people out."""
    width = _WIDE_BEAM if len(evidence.real) <= _SHORT_TABLE else 1
    for blur in _BLURS:
        blurred = _blurred(evidence, matcher, *blur)
        if blurred and (match := blurred.search(len(_BLURS), width)):
            return match
    small = [one for one in groups if len(one.rows) <= _SMALL_GROUP]
    return _search_subgroups(evidence, blurred, small) if blurred else None


def _blurred(evidence: Evidence, matcher: Matcher, numbers: int, times: int) -> Matcher | None:
    real = evidence.real
    return matcher.blurred(~real.encoded.is_categorical, round(times * len(real) ** (1 / numbers)))


def _search_masked(evidence: Evidence, matcher: Matcher) -> Match | None:
    """Numbers that were shifted or rescaled keep their order, so compare each table's own ranks."""
    views, points, is_moved = (evidence.real, evidence.synthetic), matcher.points.copy("F"), False
    # Kolmogorov and Smirnov's limit.
    limit = np.sqrt(-np.log(ALPHA / 2) / 2 * sum(1 / len(view) for view in views))
    for j in np.flatnonzero(~evidence.real.encoded.is_categorical):
        ours, theirs = (pl.Series(view.encoded.values[:, j], nan_to_null=True) for view in views)
        if ours.count() and theirs.count():
            ranks = pl.concat((2 * one.rank() - 1) / one.count() for one in (ours, theirs))
            points[:, j] = np.where(ranks.is_null(), points[:, j], ranks)
            pair = [one.drop_nulls().sort().to_numpy() for one in (ours, theirs)]
            below = [np.searchsorted(one, pair[0]) / len(one) for one in pair]
            is_moved |= np.abs(below[0] - below[1]).max() > limit
    blurred = _blurred(evidence, replace(matcher, points=points), *_BLURS[-1]) if is_moved else None
    return blurred.search(len(_BLURS), width=1) if blurred else None


def _lies_in(match: Match, group: RareGroup) -> bool:
    inside = np.isin(match.rows, group.rows)
    return inside.sum() >= _MOSTLY * max(len(match.rows) - match.chance, len(match.rows) / 2)


def _subgroup_finding(evidence: Evidence, match: Match, group: RareGroup) -> Finding:
    people = evidence.real.people
    inside = match.rows[np.isin(match.rows, group.rows)]
    share = len(inside) / len(np.unique(people[group.rows]))
    who = percent(share) if are_enough(people[inside]) else "some"
    text = (
        f"Synthetic rows carry the {_listed(evidence, match)} of {who} of the real people "
        f"with {group.words}, each of whom alone has those values; {_REMEDY}."
    )
    names = dict.fromkeys([evidence.names[group.column], *_names(evidence, match)])
    severity = EXPOSED_SUBGROUP.severity(share) or Severity.WARN
    return EXPOSED_SUBGROUP.finding(severity, names, len(inside), text)


def _matched(evidence: Evidence, match: Match, who: str) -> str:
    chance = f"about {match.chance:,.0f}" if round(match.chance) else "none"
    return (
        f"Synthetic rows carry the {_listed(evidence, match)} of {len(match.rows):,} {who} "
        f"who alone have those values, where {chance} would match by chance"
    )


def _listed(evidence: Evidence, match: Match) -> str:
    return listed(_names(evidence, match), most=12) + ", or nearly," * match.is_blurred


def _names(evidence: Evidence, match: Match) -> list[str]:
    return [evidence.names[j] for j in match.columns]
