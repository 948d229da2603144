"""When a difference becomes a finding: it must be both significant and large enough to matter."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from tabletwin.auditing.results import CheckResult, Finding, Severity
from tabletwin.wording import listed

# The chance of a false alarm that one family of tests may have, shared out among its tests.
ALPHA = 0.001
# For what no real row does at all. Most such things cannot happen, so few of them can be unlucky.
NEVER_ALPHA = 0.02
_MOST_FINDINGS = 8


@dataclass(frozen=True)
class Threshold:
    """The sizes from which a difference is a warning, and a failure."""

    warn: float
    fail: float = float("inf")

    def severity(self, size: float) -> Severity | None:
        if size >= self.fail:
            return Severity.FAIL
        return Severity.WARN if size >= self.warn else None

    def judge(self, size: float, p: float, tests: int = 1, alpha: float = ALPHA) -> Severity | None:
        return self.severity(size) if p * max(tests, 1) < alpha else None


def joined(results: Sequence[CheckResult]) -> CheckResult:
    """Make one result of several, such as one for each target."""
    return CheckResult(
        notes=sum((one.notes for one in results), ()),
        findings=sum((one.findings for one in results), ()),
        figures=sum((one.figures for one in results), ()),
        sheets=sum((one.sheets for one in results), ()),
        charts=sum((one.charts for one in results), ()),
    )


def worst_first(finding: Finding) -> tuple[bool, int]:
    return finding.severity is not Severity.FAIL, -finding.rows


def condensed(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    """Keep each code's worst findings, and gather the rest into one that names their columns."""
    kept: list[Finding] = []
    for code in dict.fromkeys(finding.code for finding in findings):
        alike = sorted((one for one in findings if one.code == code), key=worst_first)
        rest = alike[_MOST_FINDINGS:] if len(alike) > _MOST_FINDINGS + 1 else []
        kept += alike[: len(alike) - len(rest)]
        if rest:
            columns = tuple(dict.fromkeys(name for one in rest for name in one.columns))
            text = (
                f"{len(rest):,} smaller faults of the same kind ({code.replace('-', ' ')}), of up "
                f"to {rest[0].rows:,} rows each, involve {listed(columns)}; mend the larger ones "
                "first and audit again."
            )
            kept.append(replace(rest[0], columns=columns, text=text, chart=None))
    return tuple(kept)
