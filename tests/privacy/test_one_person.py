"""With or without one odd person, the twin and its notes show the same things."""

import numpy as np
import polars as pl
import pytest

import tabletwin

ROWS = 1000


def staff(seed=0):
    """No midwife is a man, no pension is paid under 60, and everyone leaves after starting."""
    rng = np.random.default_rng(seed)
    job = rng.choice(["nurse", "midwife", "porter", "clerk"], ROWS)
    age = rng.integers(20, 80, ROWS)
    started = np.datetime64("2015-01-01") + rng.integers(2000, size=ROWS)
    return pl.DataFrame(
        {
            "job": job,
            "sex": np.where(job == "midwife", "F", rng.choice(["F", "M"], ROWS)),
            "age": age,
            "pension": np.where(age < 60, np.nan, rng.gamma(9, 90, ROWS).round()),
            "weight": rng.normal(75, 12, ROWS).round(),
            "grade": rng.choice([100, 150, 200, 250], ROWS),
            "started": started,
            "left": started + rng.integers(400, size=ROWS),
        },
        nan_to_null=True,
    )


ODDITIES = {
    "a pair of categories": (
        {"job": "midwife", "sex": "M"},
        (pl.col("job") == "midwife") & (pl.col("sex") == "M"),
    ),
    "a skipped question": (
        {"age": 30, "pension": 800.0},
        (pl.col("age") < 58) & pl.col("pension").is_not_null(),
    ),
    "a missing value": ({"weight": None}, pl.col("weight").is_null()),
    "a decimal": ({"weight": 71.37}, pl.col("weight") % 1 != 0),
    "a value between shared ones": ({"grade": 137}, pl.col("grade") % 50 != 0),
    "an order": ({"left": np.datetime64("2014-06-01").item()}, pl.col("left") < pl.col("started")),
    "a category": ({"job": "astronaut"}, ~pl.col("job").is_in(staff()["job"].implode())),
}


@pytest.mark.parametrize("generator", ["trees", "copula"])
@pytest.mark.parametrize("oddity", ODDITIES)
def test_one_persons_oddity_is_in_neither_the_twin_nor_the_notes(oddity, generator):
    changes, is_odd = ODDITIES[oddity]
    without = staff()
    person = without.filter(pl.col("age") > 65, pl.col("job") == "clerk").head(1)
    person = person.with_columns(
        pl.lit(value, without.schema[name]).alias(name) for name, value in changes.items()
    )
    with_them = pl.concat([without, person])
    assert (without.filter(is_odd).height, with_them.filter(is_odd).height) == (0, 1)
    model = tabletwin.fit(with_them, generator)
    assert model.sample(20_000, seed=0).filter(is_odd).is_empty()
    assert model.notes == tabletwin.fit(without, generator).notes


def test_one_person_does_not_open_an_empty_region():
    rng = np.random.default_rng(0)
    age = rng.integers(90, size=3000)
    married = np.where(age < 30, "no", rng.choice(["no", "yes"], 3000))
    age[0], married[0] = 4, "yes"
    real = pl.DataFrame({"age": age, "married": married, "height": rng.normal(size=3000)})
    twin = tabletwin.fit(real, "copula").sample(20_000, seed=0)
    assert twin.filter(pl.col("age") < 15, pl.col("married") == "yes").is_empty()


def test_a_findings_words_are_the_same_for_one_real_row_as_for_none():
    real, synthetic = staff(), staff(1).with_columns(pl.col("left").shuffle(0))
    one = real.head(1).with_columns(left=pl.col("started") - pl.duration(days=9))
    texts = [
        {found["text"] for found in tabletwin.audit(table, synthetic, only="rules").findings}
        for table in (real, pl.concat([real, one]))
    ]
    assert texts[0] == texts[1] != set()
