import numpy as np
import polars as pl
import pytest

import tabletwin
from tabletwin.demo import hospital
from tabletwin.privacy.intake import load_table

N = 600
rng = np.random.default_rng(0)


def pick(*values):
    return [values[n] for n in rng.integers(len(values), size=N)]


def fill(pattern, distinct=N):
    """Fill each # with a digit, so that about `distinct` values repeat over the rows."""
    digits = iter(rng.integers(10, size=distinct * pattern.count("#")))
    pool = ["".join(str(next(digits)) if c == "#" else c for c in pattern) for _ in range(distinct)]
    return (pool * N)[:N]


WORDS = ["slept", "badly", "pain", "after", "lunch", "asked", "for", "water", "again", "today"]
CASES = [
    ("anything", np.arange(N), "identifier", "key"),
    ("anything", rng.permutation(N) + 5000, "identifier", "key"),
    ("id", [*rng.integers(10**6, 10**9, N - 2), 7, 7], "identifier", "key"),
    ("customerid", rng.integers(1, 30, N), "identifier", "key"),
    ("invoice_no", np.arange(N) // 5 + 10_000, "identifier", "key"),
    ("anything", [2**62 + n * 3 for n in range(N)], "identifier", "key"),
    ("anything", fill("AB-######"), "identifier", "key"),
    ("anything", fill("###-##-####", 20), "identifier", "key"),
    ("anything", fill("DE## #### #### #### #### ##", 20), "identifier", "key"),
    ("anything", fill("4### #### #### ####", 20), "identifier", "key"),
    ("anything", list(map(int, fill("4###############", 20))), "identifier", "key"),
    ("anything", fill("user##@example.org", 20), "identifier", "email"),
    ("anything", fill("(2##) ###-####", 20), "identifier", "phone"),
    ("anything", fill("+4917########", 20), "identifier", "phone"),
    ("mobile", list(map(int, fill("7#########", 20))), "identifier", "phone"),
    ("anything", fill("1## Elm Street", 20), "identifier", "address"),
    (
        "anything",
        pick("Mary Okoro", "John Li", "Sven Berg", "Anna Roy", "Bo Smith"),
        "identifier",
        "name",
    ),
    ("doctor_name", pick("Xolani Dube", "Thandi Zulu"), "identifier", "name"),
    ("firstName", pick("Xolani", "Thandi", "Sipho"), "identifier", "first-name"),
    ("customer_name", fill("Customer ##", 30), "identifier", "name"),
    ("anything", list(map(int, fill("3########", 20))), "identifier", "key"),
    ("surname", pick("Dube", "Zulu"), "identifier", "last-name"),
    ("anything", [" ".join(rng.choice(WORDS, 7)) for _ in range(N)], "text", None),
    ("width", np.arange(N), "number", None),
    ("valid", rng.integers(0, 400, N), "number", None),
    ("fnlwgt", rng.choice(10**6, N, replace=False), "number", None),
    ("created", 1_700_000_000 + rng.choice(10**7, N, replace=False), "number", None),
    ("NO", rng.integers(0, 90, N), "number", None),
    ("anything", rng.normal(size=N), "number", None),
    ("anything", rng.integers(0, 24, N), "number", None),
    ("anything", rng.poisson(1, N), "number", None),
    ("num_children", pick(0, 1, 2), "number", None),
    ("anything", pick(1, 2, 3), "category", None),
    ("anything", pick(1, 2, 3, 4, 77, 99), "category", None),
    ("admission_type_id", rng.integers(1, 28, N), "category", None),
    ("zipcode", rng.integers(98001, 98070, N), "category", None),
    ("diag_1", pick(250.01, 401.9, 428.0), "category", None),
    ("name", pick("setosa", "versicolor", "virginica"), "category", None),
    ("product_name", pick("Red Chair", "Oak Table", "Desk Lamp", "Wall Clock"), "category", None),
    ("email_type", pick("work", "home"), "category", None),
    ("sex", pick("M", "F"), "category", None),
    ("anything", pick("I agree with all of this", "I do not agree at all"), "category", None),
    ("anything", pick("Yes", "No", "None"), "category", None),
    ("anything", [None] * N, "category", None),
    ("phone", pick("Yes", "No"), "boolean", None),
    ("anything", pick("Y", "N", "y"), "boolean", None),
    ("anything", pick(0.0, 1.0, None), "boolean", None),
]


@pytest.mark.parametrize(("name", "values", "kind", "role"), CASES, ids=[c[2] for c in CASES])
def test_a_frame_its_file_and_the_file_read_agree(tmp_path, name, values, kind, role):
    frame = pl.DataFrame({name: values, "other": np.linspace(0, 1, N)})
    frame.write_csv(path := tmp_path / "table.csv")
    for source in (frame, path, tabletwin.read(path)):
        column = load_table(source).schema[name]
        assert (column.kind, column.role) == (kind, role)
        assert column.reason


def test_tens_of_thousands_of_values_stay_a_category():
    items = pl.Series(np.random.default_rng(0).integers(30_000, size=80_000)).cast(pl.String)
    assert load_table(("item " + items).to_frame("x")).schema["x"].kind == "category"


def test_codes_have_one_spelling_whatever_their_type():
    for values in ([1, 2, 3], [1.0, 2.0, 3.0], ["1.0", "2.0", "3"]):
        table = load_table(pl.DataFrame({"x": values * 9}))
        assert table.frame["x"].to_list() == ["1", "2", "3"] * 9
        assert not table.schema["x"].takes_any_text


def test_the_entity_is_a_persons_repeating_key():
    frame = pl.DataFrame({"order_id": np.arange(N) // 2, "customer_id": np.arange(N) // 6})
    table = load_table(frame)
    assert table.schema.entity == "customer_id"
    assert any("customer_id" in note for note in table.notes)
    assert load_table(frame, schema={"entity": None}).schema.entity is None
    assert load_table(frame, schema={"entity": "order_id"}).schema.entity == "order_id"
    assert load_table(hospital(200)).schema.entity is None
