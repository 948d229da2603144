"""What to do with an audited table, and why. Every page, terminal and program gets it from here.

It reads an audit's stored form, so an audit of an earlier release gets its decision too.
"""

from collections.abc import Iterator
from enum import StrEnum
from typing import Any

from tabletwin.auditing.results import Area, Severity, Status
from tabletwin.auditing.verdicts import code_in_words
from tabletwin.wording import listed

Data = dict[str, Any]


class Action(StrEnum):
    RELEASE = "release"
    TESTING_ONLY = "testing-only"
    WITHHOLD = "withhold"


WORST_FIRST = ("fail", "warn", "unknown", "pass")
_NOT_CHECKED = "its privacy was not checked"
_FAULTS = {
    "validity": "holds impossible rows",
    "fidelity": "differs from the real table",
    "utility": "leads to other conclusions",
}
_INSTRUCTIONS = {
    Action.RELEASE: "you may release {}",
    Action.TESTING_ONLY: "release {} only for testing code",
    Action.WITHHOLD: "do not release {}",
}
_TESTING = "Testing and demonstrating code"
# Each use, and the areas that it rests on.
_USES = {
    _TESTING: ("validity",),
    "Exploring distributions and associations": ("validity", "fidelity"),
    "Drafting analyses and training models": ("validity", "utility"),
}
# A larger epsilon proves too little to take the place of the attacks.
_MOST_EPSILON = 10
_PASSES = "passes the privacy checks"
_NO_MENDING = (
    "Do not clean this twin or fit again to mend a finding: the real rows would then choose what "
    "is released, which the guarantee does not cover, and a second fit spends the budget again."
)
# What can be done about a finding without another look at the real rows.
_PRIVATE_REMEDIES = {
    Area.VALIDITY: "drop such rows only by a rule that you knew without the real table",
    Area.FIDELITY: "do not rely on the twin for this",
    Area.UTILITY: "confirm such conclusions on real rows",
    Area.PRIVACY: "do not share this twin, and check that --entity names whose each row is",
}
_TRIAL = (
    "This twin learned from everybody, so the attacks were tried on trial twins, made in the same "
    "way without some of them. It was itself searched for copies."
)


def with_decisions(audit: Data) -> Data:
    """Add a `decision` to each table, and one to the whole. A stored decision stands."""
    if "decision" in audit:
        return audit
    if audit.get("guarantee"):
        audit = audit | {"tables": list(map(_with_private_remedies, audit["tables"]))}
    tables = [table | {"decision": _decide(audit, table)} for table in audit["tables"]]
    chosen = [table for table in tables if audit.get("delivered") in (None, table["name"])]
    decision = chosen[0]["decision"] if len(chosen) == 1 else _among(chosen)
    return audit | {"decision": decision, "tables": tables}


def _with_private_remedies(part: Data) -> Data:
    """Reword a table's findings and its checks'. A finding's remedy follows its last semicolon."""

    def reworded(finding: Data) -> Data:
        fault = finding["text"].removesuffix(".").rsplit("; ", 1)[0]
        return finding | {"text": f"{fault}; {_PRIVATE_REMEDIES[finding['area']]}."}

    part = part | {"findings": list(map(reworded, part["findings"]))}
    if checks := part.get("checks"):
        part["checks"] = {name: _with_private_remedies(one) for name, one in checks.items()}
    return part


def _decide(audit: Data, table: Data) -> Data:
    action, reason = _action(audit, table)
    subject = table["name"]
    if "delivered" in audit:
        subject = f"the twin made by {subject}" if audit["tables"][1:] else "this twin"
    instruction = _INSTRUCTIONS[action].format(subject)
    is_undecided = reason == _NOT_CHECKED and set(Severity).isdisjoint(table["verdicts"].values())
    if is_undecided:
        # Whoever asked only about another area gets that answer, and no alarm.
        passed = [area for area in _FAULTS if table["verdicts"][area] == "pass"]
        instruction = f"this audit cannot clear {subject} for release"
        if passed:
            instruction = (
                f"{listed(passed)} {'pass' if passed[1:] else 'passes'}, but {instruction}"
            )
    return _decision(action, instruction, reason) | {
        "is_undecided": is_undecided,
        "caveats": list(_caveats(audit, table)),
        "uses": {} if action is Action.WITHHOLD else _uses(action, table["verdicts"]),
    }


def _uses(action: Action, verdicts: dict[str, str]) -> dict[str, str]:
    """No use may contradict the action. Impossible rows call for care even in tests."""
    uses = {
        use: min((verdicts[area] for area in areas), key=WORST_FIRST.index)
        for use, areas in _USES.items()
    }
    testing = uses[_TESTING].replace("fail", "warn")
    if action is Action.TESTING_ONLY:
        uses = dict.fromkeys(uses, "fail")
    return uses | {_TESTING: testing}


def _decision(action: Action, instruction: str, reason: str) -> Data:
    instruction = instruction[0].upper() + instruction[1:]
    return {
        "action": action.value,
        "text": f"{instruction}: {reason}.",
        "instruction": instruction,
        "reason": reason,
    }


def _action(audit: Data, table: Data) -> tuple[Action, str]:
    """A warning on privacy is a leak beyond chance too, and not checked is not passed."""
    verdicts = table["verdicts"]
    if verdicts["privacy"] in (Severity.FAIL, Severity.WARN):
        codes = (one["code"] for one in table["findings"] if one["area"] == Area.PRIVACY)
        kinds = listed(dict.fromkeys(map(code_in_words, codes)), most=3)
        gives = "gives" if verdicts["privacy"] == Severity.FAIL else "may give"
        return Action.WITHHOLD, f"it {gives} away something about real people ({kinds})"
    epsilon = audit["guarantee"]["epsilon"] if audit.get("guarantee") else None
    if verdicts["privacy"] != "pass" and epsilon and epsilon > _MOST_EPSILON:
        weak = f"an epsilon above {_MOST_EPSILON} proves little"
        return Action.WITHHOLD, f"no leak was found, but {weak}, and the attacks were not tried"
    if verdicts["privacy"] != "pass" and not epsilon:
        if not _was_checked(table, Area.PRIVACY):
            return Action.WITHHOLD, _NOT_CHECKED
        lack = "" if audit["holdout"] else " without real rows that the generator never saw"
        if audit["holdout"] and "privacy" in table.get("doubts", ()):
            lack = " on so few rows"
        return Action.WITHHOLD, f"no leak was found, but one cannot be ruled out{lack}"
    safe = f"it is differentially private (epsilon {epsilon:g})" if epsilon else f"it {_PASSES}"
    failed, warned, unknown = (
        [area for area in _FAULTS if verdicts[area] == verdict] for verdict in WORST_FIRST[:3]
    )
    if failed:
        return Action.TESTING_ONLY, f"{safe}, but {listed(_FAULTS[area] for area in failed)}"
    if not _was_checked(table, Area.FIDELITY):
        return Action.TESTING_ONLY, f"{safe}, but was not compared with the real table"
    doubts = [f"in places it {listed(_FAULTS[area] for area in warned)}"] if warned else []
    doubts += [f"its {listed(unknown)} could not be confirmed"] if unknown else []
    if doubts:
        return Action.RELEASE, f"{safe}, though {', and '.join(doubts)}"
    return Action.RELEASE, f"{safe}, and is valid, faithful and useful"


def _was_checked(table: Data, area: Area) -> bool:
    """A check that could not tell has figures all the same."""
    checks = (check for check in table["checks"].values() if area in check["areas"][:1])
    return any(check["status"] == Status.DONE or check["figures"] for check in checks)


def _caveats(audit: Data, table: Data) -> Iterator[str]:
    """What the decision rests on, beyond the verdicts and their summaries."""
    privacy = (check for check in table["checks"].values() if Area.PRIVACY in check["areas"])
    gaps = [check for check in privacy if check["status"] in (Status.SKIPPED, Status.BROKE)]
    titles = "; ".join(check["title"].lower() for check in gaps)
    if audit.get("guarantee"):
        if titles:
            yield f"Only the guarantee speaks for what these checks could not tell: {titles}."
        if table["findings"]:
            yield _NO_MENDING
        return
    if titles and _was_checked(table, Area.PRIVACY):
        yield f"These privacy checks could not tell: {titles}."
    is_open = table["verdicts"]["privacy"] == "unknown"
    if is_open and audit["holdout"] and _was_checked(table, Area.PRIVACY):
        # Such as what is wrong with the holdout. A check that was not run has only its reason.
        unrun = (one for one in gaps if one["status"] == Status.SKIPPED and not one["figures"])
        yield from dict.fromkeys(note for one in unrun for note in one["notes"][-1:])
    if is_open and not _was_checked(table, Area.PRIVACY):
        yield "To decide on a release, run every check, with --holdout."
    elif is_open and not audit["holdout"]:
        yield "To clear privacy, audit again with --holdout."
    elif is_open and "privacy" in table.get("doubts", ()):
        yield f"What could be hiding: {listed(table['doubts']['privacy']['hiding'], most=3)}."
        yield "Bring more rows, or make a twin with a guarantee (--epsilon), which needs no test."
    if audit.get("refitted") and table["name"] == audit["delivered"]:
        yield _TRIAL


def _among(tables: list[Data]) -> Data:
    """Say which of several tables may go, and why the others may not. The action is the best's."""
    released, testing, withheld = groups = [
        [one["name"] for one in tables if one["decision"]["action"] == action] for action in Action
    ]
    action, names = next(pair for pair in zip(Action, groups, strict=True) if pair[1])
    leaky = [one["name"] for one in tables if one["verdicts"]["privacy"] in list(Severity)]
    faults = {
        "too unlike the real table for analysis": testing,
        "unsafe for real people": leaky,
        "not cleared on privacy, though no leak was found": [
            name for name in withheld if name not in leaky
        ],
    }
    reasons = [_are(named, fault) for fault, named in faults.items() if named]
    subject = "only " * bool(released and reasons) + listed(names)
    if action is Action.WITHHOLD:
        subject = "any of these tables"
    reason = "; ".join(reasons) or f"each {_PASSES}, and fails no other"
    return _decision(action, _INSTRUCTIONS[action].format(subject), reason) | {"caveats": []}


def _are(names: list[str], predicate: str) -> str:
    return f"{listed(names)} {'are' if names[1:] else 'is'} {predicate}"
