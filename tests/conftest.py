import os
from pathlib import Path

import pytest
from hypothesis import settings

# Threads that spin while they wait would starve the tests in other processes.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

NO_PUBLIC_DATA = "the public data folder ../shared/data is absent"
# Installing something cannot mend these, so they are the only skips that CI allows.
UNAVOIDABLE_SKIPS = (NO_PUBLIC_DATA, "this system has no", "this machine has a GPU")


@pytest.fixture(scope="session")
def public_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(NO_PUBLIC_DATA)
    return folder


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return fail_if_skipped_in_ci((yield))


def fail_if_skipped_in_ci(report):
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        if not reason.startswith(UNAVOIDABLE_SKIPS):
            report.outcome = "failed"
            report.longrepr = f"CI is set, so this may not skip: {reason}"
    return report
