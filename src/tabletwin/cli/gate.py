"""--fail-on: when an audit stops a pipeline."""

from collections.abc import Iterator
from enum import StrEnum
from typing import Any


class Gate(StrEnum):
    WARN = "warn"
    FAIL = "fail"


def objections(audit: dict[str, Any], gate: Gate, is_partial: bool) -> Iterator[str]:
    """Give each reason why the gate trips.

    Not checked is not passed: a check that broke trips either gate, and an unknown verdict trips
    the strict one, unless the user chose to leave checks out (`is_partial`).
    """
    tripping = {"fail"}
    if gate is Gate.WARN:
        tripping |= {"warn"} if is_partial else {"warn", "unknown"}
    for table in audit["tables"]:
        for area, verdict in table["verdicts"].items():
            if verdict in tripping:
                yield f"{table['name']}: {area} is {verdict!r}"
        for name, check in table["checks"].items():
            if check["status"] == "broke":
                yield f"{table['name']}: the {name} check broke"
