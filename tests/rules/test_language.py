import contextlib
import pickle
from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rules.rule_tables import encoded, shuffled, twin

from tabletwin.errors import InputError
from tabletwin.rules.enforcement import Enforcer
from tabletwin.rules.kinds.declared import declared

FOUR = {
    "age": [10.0, 40.0, 70.0, None],
    "net": [0.1, 5.25, 7.0, 1.0],
    "tax": [0.2, 1.0, 1.0, 1.0],
    "gross pay": [0.3, 6.25, 9.0, 2.0],
    "class": ["a", "b", "it's", None],
    "twin": ["a", "a", "it's", "b"],
    "insured": [True, False, True, None],
    "start": [date(2020, 1, 1), date(2020, 5, 1), date(2021, 1, 1), date(2021, 1, 1)],
    "end": [date(2020, 1, 31), date(2020, 4, 30), date(2021, 3, 1), None],
}
# Copies would count as one person, and leave no category that 5 people hold.
TABLE = encoded(pl.concat([pl.DataFrame(FOUR)] * 6), entity="none")


@pytest.mark.parametrize(
    ("text", "broken"),
    [
        ("age >= 18", [0]),
        ("18 <= age < 70", [0, 2]),
        ("not age > 50", [2]),
        ("age > 20 AND tax < 1", [0, 1, 2, 3]),
        ("age > 20 or tax > 5", [0]),
        ("`gross pay` = net + tax", [2]),
        ("`gross pay` >= net + tax", []),
        ("`gross pay` > net + tax", [0, 1, 3]),
        ("abs(net - 6) <= 1", [0, 3]),
        ("age % 20 == 10", [1]),
        ("age ^ 2 / 100 <> 16", [1]),
        ("age / (tax - 1) < 0", []),
        ("max(net, tax) <= 5.25 and min(net, tax) > 0.1", [0, 2]),
        ("round(net) == floor(net)", []),
        ("class == 'a'", [1, 2]),
        ("class != 'it''s'", [2]),
        ("class in ['a', \"it's\", 'never seen']", [1]),
        ("class not in ('a')", [0]),
        ("class == twin", [1]),
        ("age in [10, 70]", [1]),
        ("insured", [1]),
        ("insured == false", [0, 2]),
        ("if insured then age > 20", [0]),
        ("IF class == \u2018b\u2019 THEN missing(end)", [1]),
        ("missing(age) == missing(end)", []),
        ("present(age)", [3]),
        ("end >= start", [1]),
        ("end - start <= 30", [2]),
        ("end <= start + 4 weeks + 48 hours", [2]),
        ("end == start + days(age * 3)", [1, 2]),
        ("start < '2021-01-01'", [2, 3]),
        ("2020-05-01 <= start", [0]),
    ],
)
def test_known_answers(text, broken):
    (rule,) = pickle.loads(pickle.dumps(declared([text], TABLE.features)))
    assert np.flatnonzero(rule.broken(TABLE)[:4]).tolist() == broken
    assert rule.text == text


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ("agee > 3", "Did you mean 'age'"),
        ("gross pay > 3", "Did you mean 'gross pay'"),
        ("class == 'A'", "Did you mean 'a'"),
        ("class in ['b', 'A']", "Did you mean 'a'"),
        ("class > 3", "is categorical"),
        ("age", "not true or false"),
        ("age >", "not a complete condition"),
        ("if age > 3", "if CONDITION then CONDITION"),
        ("if age > 3) or (tax > 1 then insured", "not a complete condition"),
        ("start > 3", "cannot be compared with a number"),
        ("start + end > start", "dates can only be"),
        ("start > '31/01/2020'", "such as '2024-01-31'"),
        ("1 > 0", "names no column"),
        ("", "names no column"),
        ("missing(age + 1)", "take a column"),
        ("open('notes.txt') and age > 1", "no function 'open'"),
        ("age.real > 0", "no numeric, date or categorical column"),
        ("[age][0] > 0", "use only comparisons"),
        ("age > 0; tax > 0", "cannot read it from"),
        ("age > " + "-" * 200 + "1", "nested over"),
        ("age > " + "(" * 900 + "1" + ")" * 900, "not a complete condition"),
        ("age > 1" + " " * 5000, "characters"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_rule_is_refused_in_one_line(text, remedy):
    with pytest.raises(InputError) as refusal:
        declared([text], TABLE.features)
    assert remedy in str(refusal.value)
    assert "\n" not in str(refusal.value)
    assert len(str(refusal.value)) < 400


@pytest.mark.parametrize(("no", "yes"), [("no", "yes"), ("nein", "ja"), ("Non", "Oui")])
def test_a_yes_or_no_column_is_a_condition_in_any_language(rng, no, yes):
    smokes = np.arange(1000) % 3 == 0
    # One smoker in ten breaks the rule, which is too many for it to be discovered.
    packs = np.where(smokes & (np.arange(1000) % 10 > 0), rng.uniform(1, 3, 1000).round(1), np.nan)
    table, text = (
        encoded(smoker=np.where(smokes, yes, no), packs=packs),
        "if smoker then present(packs)",
    )
    (rule,) = declared([text], table.features)
    assert (rule.broken(table) == (smokes & np.isnan(packs))).all()
    rows, redrawn = twin(table, text)
    assert redrawn == 0
    assert (rows["smoker"] == yes).sum() == smokes.sum()
    assert rows.filter(smoker=yes)["packs"].null_count() == 0


def test_huge_powers_take_no_time_and_decide_nothing():
    (rule,) = declared(["age < 9 ** 9 ** 9 ** 9"], TABLE.features)
    assert not rule.broken(TABLE).any()


ATOMS = [*(f"`{name}`" for name in FOUR), "0", "1", "2.5", "1e999", "3 days", "true", "'a'", "''"]
ATOMS += ["'2020-01-01'", "'0001-01-01T00:00+23:00'", "'08:00'"]
SIGNS = ["+", "-", "*", "/", "%", "**", "<", "<=", "==", "!=", ">", "and", "or", "in", "not in"]
WRAPS = ["({})", "[{}]", "not {}", "-{}", "abs({})", "missing({})", "days({})", "max({}, net)"]
TERMS = st.recursive(
    st.sampled_from(ATOMS),
    lambda term: (
        st.tuples(term, st.sampled_from(SIGNS), term).map(" ".join)
        | st.builds(str.format, st.sampled_from(WRAPS), term)
    ),
    max_leaves=4,
)
CLAUSES = st.tuples(TERMS, st.sampled_from(SIGNS[6:11]), TERMS).map(" ".join) | TERMS
RULES = st.one_of(
    CLAUSES,
    st.builds("if {} then {}".format, CLAUSES, CLAUSES),
    st.lists(st.sampled_from([*ATOMS, *SIGNS, *"()[],`'", "if", "then", "abs"])).map(" ".join),
    st.text(max_size=20).map("age > {}".format),
)


@settings(max_examples=500)
@given(RULES)
def test_any_text_is_enforced_or_cleanly_refused(text):
    with contextlib.suppress(InputError):
        enforcer = Enforcer.plan(TABLE, declared([text], TABLE.features))
        full = enforcer.restore(shuffled(enforcer.reduce(TABLE)))
        assert not (enforcer.rules[0].broken(full) & ~enforcer.broken(full)).any()
        assert Enforcer.from_dict(enforcer.to_dict(), TABLE.features) == enforcer
