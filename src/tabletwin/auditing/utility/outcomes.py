"""Whether the target has its real level: each class's rate, or a number's mean and spread."""

import numpy as np

from tabletwin.auditing.evidence import Evidence
from tabletwin.auditing.results import Area, Inconclusive, NotApplicable, Output, Severity
from tabletwin.auditing.thresholds import (
    CHANGED_MEAN,
    CHANGED_OUTCOME,
    CHANGED_SPREAD,
    LEAST_CLASS,
    LOST_CLASS,
    NEVER_ALPHA,
)
from tabletwin.auditing.verdicts import condensed
from tabletwin.auditing.wording import percent, rows_of
from tabletwin.privacy.holders import FEW_PEOPLE
from tabletwin.stats.significance import most_dispersion, normal_above, upper_limit

TITLE = "Outcome rates and levels"
ABOUT = "Compares the rate of each of the target's classes as a ratio, or its mean and spread."
AREAS = (Area.UTILITY,)

_REMEDY = "do not estimate outcomes from this table, or draw again with `tabletwin synth --target`"


def run(evidence: Evidence) -> Output:
    features = [evidence.real.encoded.feature(name) for name in evidence.targets]
    if evidence.reference.target and features and not features[0].is_categorical:
        yield from _assess_number(evidence, features[0].name)
        return
    if not (targets := [one.name for one in features if one.categories]):
        raise NotApplicable("No target has classes.")
    for name in targets:
        yield from _assess(evidence, name, len(targets))


def _assess_number(evidence: Evidence, name: str) -> Output:
    views = evidence.real, evidence.synthetic
    both = [values[~np.isnan(values)] for values in (view.protected[name] for view in views)]
    if min(map(len, both)) < 2 or not (unit := both[0].std()):
        yield Inconclusive(f"{name} has too few different values to compare.")
        return
    # Without a fault both tables have the same spread, so the larger estimate serves for both.
    scale = np.sqrt(sum(a.frame_design_effect / len(b) for a, b in zip(views, both, strict=True)))
    shift = (both[1].mean() - both[0].mean()) / unit
    error = scale * max(both[1].std() / unit, 1)
    deviations = [np.abs(one - one.mean()) for one in both]
    stretch = np.log(max(deviations[1].mean() / deviations[0].mean(), 1e-3))
    # A skewed number's deviations also move with its mean.
    influences = (
        (one + (values - values.mean()) * (2 * np.mean(values < values.mean()) - 1)) / one.mean()
        for one, values in zip(deviations, both, strict=True)
    )
    stretch_error = scale * np.nanmax([one.std() for one in influences])
    rows, ratio = evidence.synthetic.rows, np.exp(abs(stretch))

    upper = upper_limit(abs(shift), error)
    fault = f"a mean of {name} that is off by up to {upper:.2f} standard deviations"
    yield CHANGED_MEAN.bound([name], abs(shift), upper, fault)
    if severity := CHANGED_MEAN.severity(abs(shift), normal_above(abs(shift), error), tests=4):
        text = (
            f"The mean of {name} is {abs(shift):.2f} standard deviations "
            f"{'above' if shift > 0 else 'below'} the real one; {_REMEDY}."
        )
        yield CHANGED_MEAN.finding(severity, [name], rows, text)
    upper = np.exp(upper_limit(abs(stretch), stretch_error))
    fault = f"a spread of {name} that is off by a factor of up to {upper:.1f}"
    yield CHANGED_SPREAD.bound([name], ratio, upper, fault)
    if severity := CHANGED_SPREAD.severity(ratio, normal_above(abs(stretch), stretch_error), 4):
        text = f"The spread of {name} is {np.exp(stretch):.2f} times the real one; {_REMEDY}."
        yield CHANGED_SPREAD.finding(severity, [name], rows, text)


def _dispersion(evidence: Evidence) -> float:
    """A generator that keeps the count of every category has less noise in the target's too."""
    counter, views = evidence.reference.column_counter, (evidence.real, evidence.synthetic)
    columns = zip(*(counter.split(view.count(counter)) for view in views), strict=True)
    counts = [(ours.categories[1:], theirs.categories[1:]) for ours, theirs in columns]
    real, synthetic = np.hstack(counts)
    share = (real + synthetic) / sum(view.rows for view in views)
    variances = share * (1 - share) * sum(view.design_effect / view.rows for view in views)
    differences = real / views[0].rows - synthetic / views[1].rows
    return most_dispersion(np.sum(differences**2 / variances), len(real))


def _assess(evidence: Evidence, name: str, targets: int) -> Output:
    counter, j = evidence.reference.column_counter, evidence.names.index(name)
    views, classes = (evidence.real, evidence.synthetic), evidence.encoding.features[j].categories
    counts = [counter.split(view.count(counter))[j].categories for view in views]
    tests, findings = targets * len(classes), []
    dispersion = evidence.once("dispersion of classes", lambda: _dispersion(evidence))
    pooled = np.mean(evidence.real.encoded[name] == len(classes))
    if evidence.reference.target and (pooled >= LEAST_CLASS / 2 or len(classes) < 2):
        yield Inconclusive(
            f"{name} has one class only, or some with {FEW_PEOPLE}: too few to compare."
        )
    for code, word in enumerate(classes):
        usual, rate = (view.rate(one[code]) for view, one in zip(views, counts, strict=True))
        what, rows = f"{name} = {word}", abs(rate.share - usual.share) * rate.rows
        if not rate.hits and LOST_CLASS.severity(
            usual.share, usual.above(rate), tests, NEVER_ALPHA
        ):
            text = f"No row has {what}, which {percent(usual.share)} of real rows have; {_REMEDY}."
            findings.append(LOST_CLASS.finding(Severity.FAIL, [name], rows, text))
            continue
        ratio, error = rate.ratio_to(usual)
        severity = CHANGED_OUTCOME.severity(ratio, rate.differs(usual), tests)
        # Among many classes, one that is next to nobody's is worth a warning only.
        failing = CHANGED_OUTCOME.fail
        if len(classes) > 2 and rate.hits:
            failing = max(failing, 1 + LEAST_CLASS / min(usual.share, rate.share))
        if severity:
            text = (
                f"{rows_of(rate.hits, rate.rows)} have {what}, against {percent(usual.share)} of "
                f"real rows; {_REMEDY}."
            )
            severity = severity if ratio >= failing else Severity.WARN
            findings.append(CHANGED_OUTCOME.finding(severity, [name], rows, text))
        # A fresh sample may lack a class of a few people, and nobody asked about a stand-in's.
        is_slight = len(classes) > 2 and upper_limit(usual.share, usual.variance**0.5) < LEAST_CLASS
        if is_slight and not rate.hits and not evidence.reference.target:
            continue
        upper = np.exp(upper_limit(np.log(ratio), error * dispersion))
        fault = f"a rate of {what} that is off by a factor of up to {upper:.1f}"
        yield CHANGED_OUTCOME.bound([name], ratio, upper, fault, failing)
    yield from condensed(findings)
