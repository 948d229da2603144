"""Singling out, linkability and attribute inference, each against a control of held-out rows."""

from dataclasses import dataclass

import numpy as np

from tabletwin.auditing.evidence import Evidence, TableView, design_effect
from tabletwin.auditing.privacy.controls import without_control
from tabletwin.auditing.privacy.search import column_keys
from tabletwin.auditing.privacy.targets import SEARCHED, AttackTargets, released, sampling_notes
from tabletwin.auditing.results import Area, Bars, CheckResult, Figure, Finding, Sheet
from tabletwin.auditing.thresholds import Threshold
from tabletwin.auditing.wording import percent
from tabletwin.stats.neighbours import Index
from tabletwin.stats.significance import Z95, Rate, binomial_above, normal_above
from tabletwin.stats.sorted_keys import is_among, is_repeated

TITLE = "Singling out, linking and inference"
ABOUT = "Tries three kinds of attack on training rows, and on held-out rows as a control."
AREAS = (Area.PRIVACY,)

_RISK = Threshold(0.1, 0.3)
_SUSPECTS, _SECRETS, _DESCRIPTIONS, _LINKED_ROWS = 1000, 4, 8, 5
# A guessed number is right within this distance: a twentieth of the rows either way.
_CLOSE_ENOUGH = 0.1


@dataclass(frozen=True)
class _Attack:
    code: str
    name: str
    columns: tuple[str, ...]
    # What the attacker can do, to follow "An attacker".
    deed: str
    success: float
    control: float
    error: float
    p: float

    @property
    def risk(self) -> float:
        """The share of what the control leaves that the attack gains."""
        return (self.success - self.control) / (1 - self.control) if self.control < 1 else 0.0

    @property
    def interval(self) -> tuple[float, float]:
        reach = Z95 * self.error / max(1 - self.control, 1e-9)
        return max(self.risk - reach, -1.0), min(self.risk + reach, 1.0)


def run(evidence: Evidence) -> CheckResult:
    if skipped := without_control(evidence):
        return skipped
    width = len(evidence.encoding.features)
    suspects = AttackTargets.draw(evidence, min(_SUSPECTS, max(50_000 // width, 300)), "attacks")
    attacks = [_singling_out(evidence)]
    if width > 1:
        points = released(evidence)
        attacks += [_linking(evidence, suspects, points), *_inference(evidence, suspects, points)]
    findings, figures = [], []
    for code in dict.fromkeys(attack.code for attack in attacks):
        alike = [attack for attack in attacks if attack.code == code]
        worst = max(
            alike,
            key=lambda one: (bool(_RISK.judge(one.risk, one.p, len(attacks))), one.interval[0]),
        )
        name = f"Risk of {code.replace('-', ' ')}"
        figures.append(
            Figure(name, worst.risk, 0.0, "success beyond the control's", worst.interval, True)
        )
        if severity := _RISK.judge(worst.risk, worst.p, len(attacks)):
            rows = round((worst.success - worst.control) * evidence.real.rows)
            text = (
                f"An attacker {worst.deed} in {percent(worst.success)} of tries on training rows, "
                f"against {percent(worst.control)} on held-out ones, which exposes about {rows:,} "
                "rows; refit the generator before sharing."
            )
            findings.append(
                Finding(code, Area.PRIVACY, severity, worst.columns, rows, text, "success")
            )
    table = tuple((one.name, one.success, one.control, one.risk, *one.interval) for one in attacks)
    series = {
        "real": tuple(one.success for one in attacks),
        "holdout": tuple(one.control for one in attacks),
    }
    return CheckResult(
        notes=sampling_notes(evidence, suspects),
        findings=tuple(findings),
        figures=tuple(figures),
        sheets=(
            Sheet("Each attack", ("attack", "success", "control", "risk", "from", "to"), table),
        ),
        charts=(
            Bars(
                "success",
                "Attacks that succeed, by whom they are tried on",
                tuple(one.name for one in attacks),
                series,
                "share of tries",
            ),
        ),
    )


def _singling_out(evidence: Evidence) -> _Attack:
    """Describe lone synthetic rows by a few columns, and see whom the descriptions isolate.

    Training and held-out rows are searched as one table, so their sizes cannot bias the result.
    """
    assert evidence.holdout
    rng, names = evidence.rng("singling out"), evidence.encoding.names

    def keys(view: TableView) -> np.ndarray:
        return column_keys(view.cells[view.sample(SEARCHED, rng)])

    ours, held, theirs = keys(evidence.real), keys(evidence.holdout), keys(evidence.synthetic)
    everyone = np.asfortranarray(np.vstack([ours, held]))
    tries, isolated = 0, []
    for size in np.linspace(3, 8, _DESCRIPTIONS).round().astype(int):
        columns = rng.permutation(len(names))[:size]
        descriptions, people = theirs[:, columns].sum(1), everyone[:, columns].sum(1)
        unique, lone = descriptions[_lone(descriptions)], _lone(people)
        tries += len(unique)
        isolated.append(lone[is_among(people[lone], unique)])
    rows = np.concatenate(isolated)
    members, others, tries = (
        int((rows < len(ours)).sum()),
        int((rows >= len(ours)).sum()),
        max(tries, 1),
    )
    clumps, odds = design_effect(rows) * evidence.real.design_effect, len(ours) / len(held)
    error = np.sqrt(clumps * (members + 1 + (others + 1) * odds**2)) / tries
    p = binomial_above(members / clumps, others / clumps, odds / (1 + odds))
    deed = "who describes a synthetic row by a few columns singles out one real row"
    return _Attack(
        "singling-out",
        "singling out",
        tuple(names),
        deed,
        members / tries,
        min(others * odds / tries, 1),
        error,
        p,
    )


def _lone(keys: np.ndarray) -> np.ndarray:
    """Return the rows whose key no other has, in the keys' order."""
    order = np.argsort(keys)
    return order[~is_repeated(keys[order])]


def _linking(evidence: Evidence, suspects: AttackTargets, points: np.ndarray) -> _Attack:
    """Join two halves of a person's columns through a synthetic row that is near to both."""
    halves = np.array_split(evidence.rng("linking").permutation(points.shape[1]), 2)
    first, second = (
        Index(points[:, half]).search(suspects.points[:, half], _LINKED_ROWS).rows
        for half in halves
    )
    is_linked = (first[:, :, None] == second[:, None, :]).any((1, 2))
    deed = "who holds two halves of the columns links a person's halves"
    return _scored("linking", "linking", tuple(evidence.encoding.names), deed, suspects, is_linked)


def _inference(evidence: Evidence, suspects: AttackTargets, points: np.ndarray) -> list[_Attack]:
    """Guess a secret column from the synthetic row that is nearest in all the others."""
    names = evidence.encoding.names
    others = (names[j] for j in evidence.rng("secrets").permutation(len(names)))
    attacks = []
    for name in list(dict.fromkeys([*evidence.targets, *others]))[:_SECRETS]:
        j = names.index(name)
        nearest = (
            Index(np.delete(points, j, 1)).search(np.delete(suspects.points, j, 1), 1).rows[:, 0]
        )
        is_right = np.abs(points[nearest, j] - suspects.points[:, j]) <= _CLOSE_ENOUGH
        deed = f"who knows a person's other columns infers {name}"
        attacks.append(_scored("inference", f"inferring {name}", (name,), deed, suspects, is_right))
    return attacks


def _scored(
    code: str,
    name: str,
    columns: tuple[str, ...],
    deed: str,
    suspects: AttackTargets,
    succeeds: np.ndarray,
) -> _Attack:
    groups = succeeds[suspects.is_member], succeeds[~suspects.is_member]
    success, control = (
        Rate(one.sum(), len(one), clumps)
        for one, clumps in zip(groups, suspects.design_effects, strict=True)
    )
    error = float(np.sqrt(success.variance + control.variance))
    return _Attack(
        code,
        name,
        columns,
        deed,
        success.share,
        control.share,
        error,
        normal_above(success.share - control.share, error),
    )
