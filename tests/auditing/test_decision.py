import itertools

import made_up_results as made_up
import pytest

from tabletwin.auditing.decision import with_decisions

PASSING = "pass pass pass pass"


def audit(holdout=True, **tables):
    """Each table's verdicts are on validity, fidelity, utility and privacy."""
    data = made_up.audit(columns=2, names=tuple(tables))
    for table, verdicts in zip(data["tables"], tables.values(), strict=True):
        table["verdicts"] = dict(zip(made_up.AREAS, verdicts.split(), strict=True))
        table["checks"]["shapes"]["areas"] = ["privacy"]
        table["findings"] = [
            {"area": "privacy", "code": "near-copies", "text": "Copies; drop them."}
        ]
    return data | {"holdout": {"rows": 50} if holdout else None}


def said(data):
    return with_decisions(data)["decision"]["text"]


@pytest.mark.parametrize(
    ("verdicts", "text"),
    [
        (PASSING, "You may release a: it passes the privacy checks, and is valid, faithful and"),
        ("pass warn unknown pass", "in places it differs from the real table, and its utility cou"),
        ("fail pass fail pass", "Release a only for testing code: it passes the privacy checks, b"),
        ("pass pass pass warn", "Do not release a: it may give away something about real people"),
        ("fail fail fail fail", "Do not release a: it gives away something about real people (nea"),
        ("pass pass pass unknown", "Do not release a: no leak was found, but one cannot be ruled"),
    ],
)
def test_the_first_sentence_says_what_to_do_and_why(verdicts, text):
    assert text in said(audit(a=verdicts))


def test_only_a_privacy_pass_lets_a_table_go_and_only_without_a_failure_for_analysis():
    data = audit(a=PASSING)
    for words in itertools.product(("pass", "warn", "fail", "unknown"), repeat=4):
        data["tables"][0]["verdicts"] = verdicts = dict(zip(made_up.AREAS, words, strict=True))
        decision = with_decisions(data)["decision"]
        assert (decision["action"] == "withhold") == (verdicts["privacy"] != "pass")
        if decision["action"] != "withhold":
            assert (decision["action"] == "testing-only") == ("fail" in words)
            testing, *others = decision["uses"].values()
            assert testing != "fail" and (others == ["fail", "fail"]) == ("fail" in words)
            assert (set(decision["uses"].values()) == {"pass"}) == (set(words) == {"pass"})


def test_a_table_that_was_checked_for_privacy_alone_is_only_for_testing():
    data = audit(a="unknown unknown unknown pass")
    for check in data["tables"][0]["checks"].values():
        check |= {"status": "skipped", "figures": []}
    assert said(data).endswith("but was not compared with the real table.")


def test_a_table_whose_privacy_was_left_out_is_not_said_to_have_no_leak():
    data = audit(a="pass pass pass unknown")
    data["tables"][0]["checks"]["shapes"]["status"] = "skipped"
    assert said(data).startswith("Validity, fidelity and utility pass, but this audit cannot clear")
    assert with_decisions(data)["decision"]["action"] == "withhold"
    data["tables"][0]["verdicts"]["validity"] = "fail"
    assert said(data) == "Do not release a: its privacy was not checked."


def test_with_too_few_rows_it_says_what_could_hide_and_what_to_do():
    data = audit(a="pass pass pass unknown")
    data["tables"][0]["doubts"] = {"privacy": {"hiding": ["up to 9% of rows memorised"]}}
    decision = with_decisions(data)["decision"]
    assert decision["text"].endswith("on so few rows.")
    assert (
        "9% of rows memorised" in decision["caveats"][0] and "more rows" in decision["caveats"][1]
    )


def test_without_a_holdout_the_decision_asks_for_one():
    decision = with_decisions(audit(False, a="pass pass pass unknown"))["decision"]
    assert "never saw" in decision["text"] and "--holdout" in decision["caveats"][-1]


@pytest.mark.parametrize(
    ("privacy", "epsilon", "action"),
    [("unknown", 10, "release"), ("unknown", 11, "withhold"), ("warn", 1, "withhold")],
)
def test_a_strong_guarantee_stands_in_for_the_attacks_but_not_for_a_leak(privacy, epsilon, action):
    data = audit(a=f"pass pass pass {privacy}") | {"guarantee": {"epsilon": epsilon}}
    assert with_decisions(data)["decision"]["action"] == action


def test_under_a_guarantee_the_findings_remedies_are_forbidden():
    data = audit(False, a="fail pass pass unknown") | {"guarantee": {"epsilon": 1}}
    data["tables"][0]["findings"][0]["text"] = "3 rows are wild; drop them with `tabletwin clean`."
    decided = with_decisions(data)
    (caveat,), (finding,) = decided["decision"]["caveats"], decided["tables"][0]["findings"]
    assert "Do not clean this twin or fit again" in caveat
    assert finding["text"].startswith("3 rows are wild; ") and "clean" not in finding["text"]


def test_of_several_tables_it_says_which():
    leaky, poor = "pass pass pass fail", "pass fail pass pass"
    assert said(audit(a=leaky, b=poor, c=PASSING, d="pass pass pass unknown")) == (
        "You may release only c: b is too unlike the real table for analysis; a is unsafe for real "
        "people; d is not cleared on privacy, though no leak was found."
    )
    assert said(audit(a=leaky, b=poor)).startswith("Release b only for testing code: b is too")
    assert said(audit(a=leaky, b=leaky)).startswith("Do not release any of these tables")
    assert said(audit(a=PASSING, b=PASSING)).startswith("You may release a and b: each passes")
    delivered = audit(a=PASSING, b=leaky) | {"delivered": "b"}
    assert said(delivered).startswith("Do not release the twin made by b")
