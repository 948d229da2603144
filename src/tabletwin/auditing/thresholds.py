"""Every size and significance level that decides a verdict, by finding code.

A difference is a finding only if it is both significant and large enough to matter. Without one,
a pass needs an upper limit below the failing size. Sizes are shares of rows, unless a comment says
otherwise.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from math import inf, isfinite, log

from tabletwin.auditing.results import Area, FaultBound, Finding, Severity
from tabletwin.auditing.wording import percent
from tabletwin.stats.significance import Rate

# The false-alarm rate of one family of tests, divided among its tests (Bonferroni).
ALPHA = 0.001
# For what no real row does at all. Most such things cannot happen, so few of them can be unlucky.
NEVER_ALPHA = 0.02
# Of what fresh rows do too, a pass rules out an excess of so many times theirs, up to this share.
BEYOND_USUAL, MOST_BEYOND_USUAL = 1.5, 0.1


@dataclass(frozen=True)
class Threshold:
    """A kind of finding, and the sizes from which it is a warning and a failure."""

    area: Area
    code: str
    warn: float
    fail: float = inf
    # Where real rows show the same thing, it must be this many times as common.
    times: float = 1.0
    # The size without any fault.
    ideal: float = 0.0
    needs_holdout: bool = False

    def severity(
        self, size: float, p: float = 0.0, tests: int = 1, alpha: float = ALPHA
    ) -> Severity | None:
        """Grade a difference whose p-value is one of `tests`. Without `p`, it is certain."""
        if not (p * max(tests, 1) < alpha and size >= self.warn):
            return None
        return Severity.FAIL if size >= self.fail else Severity.WARN

    def finding(
        self,
        severity: Severity,
        columns: Iterable[str],
        rows: float,
        text: str,
        chart: str | None = None,
        place: Iterable[str] = (),
    ) -> Finding:
        about = tuple(columns), round(rows), text
        return Finding(self.code, self.area, severity, *about, chart, tuple(place))

    def bound(
        self,
        columns: Iterable[str],
        estimate: float,
        upper: float,
        fault: str,
        failing: float | None = None,
        power: float = 2,
    ) -> FaultBound:
        """Say what is not ruled out. The limit shrinks as the `power`-th root of the rows."""
        failing = self.fail if failing is None else failing
        reach = self._share_of(failing, upper) if isfinite(upper) else 2.0
        is_past_warning = bool(estimate >= self.warn > self.ideal)
        sizes = float(estimate), float(upper), float(failing)
        flags = bool(reach < 1), is_past_warning
        # An estimate past the failing size is either luck, or a finding once there are more rows.
        excess = max(self._share_of(failing, estimate) - 1, 0) if isfinite(estimate) else 0
        growth = float(reach**power if not excess else max(max(reach - excess, 1) ** power, 2))
        return FaultBound(
            self.code, self.area, tuple(columns), fault, *sizes, *flags, growth, self.needs_holdout
        )

    def _share_of(self, failing: float, size: float) -> float:
        """How far a size is on the way to the failing one. A ratio's error is in its logarithm."""
        size = max(size, self.ideal)
        if self.ideal == 1:
            return log(size) / log(failing)
        return (size - self.ideal) / (failing - self.ideal)

    def rate_bound(self, columns: Iterable[str], rate: Rate, usual: Rate, rows: str) -> FaultBound:
        """The same for a count. `rows` says which, to follow "up to 2% of"."""
        upper = rate.most_beyond(usual)
        failing = max(self.fail, min(BEYOND_USUAL * usual.share, MOST_BEYOND_USUAL))
        fault = f"up to {percent(upper)} of {rows}"
        return self.bound(columns, max(rate.share - usual.share, 0), upper, fault, failing)


_validity = partial(Threshold, Area.VALIDITY)
# In modelled columns. Leaving out keys and free text is a usual protection, so it only warns.
MISSING_COLUMNS = _validity("missing-columns", 0, 1)
INVENTED_MISSING = _validity("invented-gaps", 0.001, 0.01)
UNREADABLE_VALUES = _validity("unreadable-values", 0.001, 0.01)
UNKNOWN_CATEGORIES = _validity("unknown-labels", 0.001, 0.01, times=2)
OUT_OF_RANGE = _validity("out-of-range", 0.004, 0.05, times=2)
# In the share of a column's total that they add. It takes this many, or else this share.
WILD_VALUES = _validity("wild-values", 0, 0.25)
FEWEST_WILD, LONE_WILD_SHIFT = 4, 0.5
# Fewer do if they have a sign that no real value has, or lie so many real ranges beyond it.
FEWEST_ABSURD, ABSURD_RANGES = 3, 3
# In a short table one honest outlier may double a total, so fewer must also add this many means.
LONE_WILD_MEANS = 2000
BROKEN_RULE = _validity("broken-rule", 0.001, 0.01, times=1.15)
# What makes a region empty is shared with the generators, in `rules/empty_cells.py`.
IMPOSSIBLE_REGION = _validity("impossible-region", 0.002, 0.015)
# In linked tables. A single such row breaks a database's constraint.
MISSING_TABLE = _validity("missing-table", 0, 0)
REPEATED_KEYS = _validity("repeated-keys", 0, 0)
ORPHAN_ROWS = _validity("orphan-rows", 0, 0)
CONFLICTING_LINKS = _validity("conflicting-links", 0, 0)
TIME_BACKWARDS = _validity("time-backwards", 0.001, 0.01, times=2)

_fidelity = partial(Threshold, Area.FIDELITY)
MISSING_RATE = _fidelity("gap-rate", 0.02, 0.15)
LOST_CATEGORIES = _fidelity("lost-labels", 0.001, 0.1)
# In the larger share of a category over the smaller.
RARE_SHARE = _fidelity("rare-share", 1.6, ideal=1)
LOST_TAIL = _fidelity("lost-tail", 0.005, 0.1)
PILE_AT_BOUND = _fidelity("pile-at-bound", 0.02, times=2)
LOST_REGION = _fidelity("lost-region", 0.01, 0.1)
STRAY_ROWS = _fidelity("stray-rows", 0.08, 0.25)
MODE_COLLAPSE = _fidelity("mode-collapse", 0.08, 0.25)
REPEATED_ROWS = _fidelity("repeated-rows", 0.05, 0.4, times=2)
# In total variation beyond sampling noise.
SHIFTED_COLUMN = _fidelity("shifted-column", 0.03, 0.15)
CHANGED_PART = _fidelity("changed-part", 0.05)
CHANGED_ASSOCIATION = _fidelity("changed-link", 0.04, 0.15)
CHANGED_STRUCTURE = _fidelity("changed-structure", 0.1)
CLUSTER_SHARES = _fidelity("cluster-shares", 0.08)
CHILD_COUNTS = _fidelity("child-counts", SHIFTED_COLUMN.warn, SHIFTED_COLUMN.fail)
# In the share of the real associations' strength that is lost.
WRONG_PARENTS = _fidelity("wrong-parents", 0.4, 0.75)
SHUFFLED_HISTORY = _fidelity("shuffled-history", 0.4, 0.75)
# In AUC.
DETECTABLE_ROWS = _fidelity("detectable-rows", 0.6, 0.8, ideal=0.5)

_utility = partial(Threshold, Area.UTILITY)
# In the score that is lost.
WORSE_PREDICTIONS = {
    "AUC": _utility("worse-predictions", 0.03, 0.1, needs_holdout=True),
    "R2": _utility("worse-predictions", 0.06, 0.2, needs_holdout=True),
}
# In the change of a standardised coefficient, or of a partial correlation if that is less.
FLIPPED_EFFECT = _utility("flipped-effect", 0.03, 0.06)
LOST_EFFECT = _utility("lost-effect", 0.05, 0.1)
INVENTED_EFFECT = _utility("invented-effect", 0.05, 0.15)
CHANGED_EFFECT = _utility("changed-effect", 0.05, 0.15)
EFFECT_ALPHA = 5 * ALPHA
# In the share of their size that the effects lose together.
SHRUNK_EFFECTS = _utility("shrunk-effects", 0.1, 0.4)
# In the larger rate over the smaller. Among several classes, a failure also moves this share.
CHANGED_OUTCOME = _utility("changed-outcome", 1.25, 1.75, ideal=1)
LEAST_CLASS = 0.01
# Of a number: in real standard deviations, and in the larger mean deviation over the smaller.
CHANGED_MEAN = _utility("changed-outcome", 0.1, 0.25)
CHANGED_SPREAD = _utility("changed-outcome", 1.15, 1.5, ideal=1)
LOST_CLASS = _utility("lost-class", 0, 0)
# In real standard errors: a conclusion that changes by less was borderline.
CONCLUSION_SHIFT = 1.0
LOST_CONCLUSION = _utility("lost-conclusion", CONCLUSION_SHIFT, CONCLUSION_SHIFT)
FLIPPED_CONCLUSION = _utility("flipped-conclusion", CONCLUSION_SHIFT, CONCLUSION_SHIFT)
INVENTED_CONCLUSION = _utility("invented-conclusion", CONCLUSION_SHIFT, CONCLUSION_SHIFT)
# The user named these few conclusions, so a change that is merely unlikely is worth a warning.
CONCLUSION_ALPHA = 0.02
# A real effect with this z is clear. Where it is not found again, utility cannot pass.
CLEAR_Z = 2.5
# As a share of the larger estimate.
RESIZED_EFFECT = _utility("resized-effect", 0.25)
# A feature must move by so many ranks, and its information change by this share of the larger
# value, or of a fifth of the best feature's if that is more.
MOVED_FEATURES = _utility("moved-features", 0.6)
MOVED_RANKS, SHARE_OF_BEST = 3, 0.2

_privacy = partial(Threshold, Area.PRIVACY)
EXACT_COPIES = _privacy("exact-copies", 0, 0.0025, times=1.5)
# Where chance matches are too common to be multiplied, copies must take this share of the rest.
COPIES_OF_THE_REST = 0.2
# Where no real row matches another, most tables allow no chance match at all.
UNMATCHED_ALPHA = 0.05
NEAR_COPIES = _privacy("near-copies", 0.004, 0.01, times=2)
# In the share of people who alone have their values in some columns, and are matched in them.
PARTIAL_COPIES = _privacy("partial-copies", 0, 0.01, times=1.5)
# In people. The rows in common must weigh this many times what two real people ever share.
COPIED_PERSON = _privacy("copied-person", 1, 1, times=1.5)
COPIED_HOLDOUT = _privacy("copied-holdout", 0, 0.01)
# The search needs this many people, so it cannot rule out that fewer were copied.
FEWEST_COPIED = 7
# In the share of the group's people.
EXPOSED_SUBGROUP = _privacy("exposed-subgroup", 0.25, 0.5, times=4)
EXPOSED_OUTLIERS = _privacy("exposed-outliers", 0.25, 0.5, times=4)
FEWEST_EXPOSED = 3
# A holdout is no random part if a column differs by this total variation.
SHIFTED_HOLDOUT = 0.1
# Matches are excused if this many held-out rows have them, and training rows no more often.
EXCUSING_MATCHES, EXCUSING_ALPHA = 5, 0.01
_controlled = partial(_privacy, needs_holdout=True)
# In the share that is nearer to a training row than to a held-out one.
MEMORISED_ROWS = _controlled("memorised-rows", 0.55, 0.65, ideal=0.5)
# In AUC, and in the true-positive rate at 1% false positives.
MEMBERSHIP_AUC = _controlled("membership-leak", 0.55, 0.65, ideal=0.5)
MEMBERSHIP_RECALL = _controlled("membership-leak", 0.04, 0.1, ideal=0.01)
# In success beyond the control's.
SINGLING_OUT = _controlled("singling-out", 0.1, 0.3)
LINKING = _controlled("linking", 0.1, 0.3)
INFERENCE = _controlled("inference", 0.1, 0.3)
# Where the control leaves few failures to gain, it is enough to rule out this share of all tries.
LEAST_GAIN = 0.1
# In distinct values. A generator that knows bounds and categories must repeat a few rare ones.
REAL_IDENTIFIERS = _privacy("real-identifiers", 1, 1, times=1.5)
REAL_FREE_TEXT = _privacy("real-free-text", 1, 1, times=1.5)
REUSED_KEYS = _privacy("reused-keys", 1, times=1.5)
REAL_RARE_CATEGORIES = _privacy("real-rare-labels", 10, times=1.5)
REAL_LONE_EXTREMES = _privacy("real-lone-extremes", 10, times=1.5)
# A column seldom has ten lone extremes. Where values do not meet by chance, it is enough to carry
# more than the minimum and the maximum.
EXACT_EXTREMES = _privacy("real-lone-extremes", 3)
# Two people may share a name or a phrase by chance, even where no two real rows do.
COINCIDENCES = 2
