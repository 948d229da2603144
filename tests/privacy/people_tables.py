"""Simulated tables of people with several rows, and of categories that look like them."""

import numpy as np
import polars as pl

SYLLABLES = ["ka", "lo", "mi", "ren", "tu", "vas", "bel", "dor", "shi", "pa", "gun", "ey"]


def assert_people(table, who):
    people = table.people()
    assert table.doubt is None
    assert len(set(zip(people, who, strict=True))) == people.max() + 1 == len(set(who))


def assert_strangers(table):
    assert (table.doubt, table.schema.entity) == (None, None)
    assert table.people().max() + 1 >= 0.99 * table.rows


def sizes(pattern, people, rng):
    return {
        "twice": np.full(people, 2),
        "fifty": np.full(people, 50),
        "poisson": 1 + rng.poisson(5, people),
        "geometric": rng.geometric(0.2, people),
        "one often": np.append(42, 1 + (rng.random(people - 1) < 0.1)),
    }[pattern]


def keys(spelling, count, rng):
    scattered = rng.choice(np.arange(100_000, 999_999), count, replace=False)
    return {
        "serial": np.arange(1, count + 1),
        "scattered": scattered,
        "code": np.array([f"S{n:06}" for n in scattered]),
        "short code": np.array([f"P{n + 1:03}" for n in range(count)]),
    }[spelling]


def words(count, rng):
    numbers = rng.choice(12**4, count, replace=False)
    return np.array(["".join(SYLLABLES[n // 12**i % 12] for i in range(4)) for n in numbers])


def days(first, span, count, rng):
    return np.datetime64(first) + rng.integers(span, size=count)


def traits(count, rng):
    return {
        "born": days("1940-01-01", 22_000, count, rng),
        "age": rng.integers(18, 90, count),
        "sex": rng.choice(["F", "M"], count),
        "postcode": np.array([f"QQ{n // 9} {n % 9}ZZ" for n in rng.integers(3000, size=count)]),
        "diagnosis": rng.choice(["gout", "asthma", "angina", "migraine", "eczema"], count),
        "income": rng.lognormal(10.4, 0.5, count).round(2),
    }


def measured(rows, rng):
    return {
        "pressure": rng.normal(130, 15, rows).round().astype(int),
        "level": rng.normal(5, 1, rows).round(2),
        "ward": rng.choice(["north", "south", "east"], rows),
    }


def visits(fixed, spelling="code", pattern="poisson", people=150, seed=0):
    """Return a table of visits, and whose each row is. With no `spelling` there is no key."""
    rng = np.random.default_rng(seed)
    who = np.repeat(np.arange(people), sizes(pattern, people, rng))
    own = {"key": keys(spelling, people, rng)} if spelling else {}
    own |= {name: cells for name, cells in traits(people, rng).items() if name in fixed}
    return pl.DataFrame({n: cells[who] for n, cells in own.items()} | measured(len(who), rng)), who


def disguised(frame, who=None, seed=0):
    """Shuffle the rows, and call the columns c0, c1 and so on."""
    order = np.random.default_rng(seed).permutation(frame.height)
    frame = frame[order].rename({name: f"c{i}" for i, name in enumerate(frame.columns)})
    return frame if who is None else (frame, who[order])


def with_errors(frame, names, seed=0):
    """Blank three cells in a hundred, and mistype as many."""
    rng = np.random.default_rng(seed)
    for name in names:
        cells, lot = frame[name], pl.Series(rng.random(frame.height))
        off = pl.Series(rng.integers(1, 9, frame.height))
        if cells.dtype == pl.String:
            wrong = cells + off.cast(pl.String)
        else:
            wrong = (cells.to_physical() + off).cast(cells.dtype)
        frame = frame.with_columns(cells.zip_with(lot > 0.03, wrong).set(lot > 0.97, None))
    return frame


def lookups(count, rng):
    """Return for each kind of category the columns that it fixes, itself first."""
    number = np.sort(rng.choice(2600, count, replace=False))
    codes = np.array([f"{chr(65 + n // 100)}{n % 100:02}" for n in number])
    names, group = words(count, rng), words(8, rng)[rng.integers(8, size=count)]
    position = {
        "latitude": rng.uniform(-50, 60, count).round(4),
        "longitude": rng.uniform(-170, 170, count).round(4),
    }
    population = rng.lognormal(12, 1.2, count).astype(int)
    price = rng.integers(2, 200, count) - 0.01
    weather = {
        "temperature": rng.integers(10, 38, count),
        "humidity": rng.uniform(30, 99, count).round(1),
        "rain": rng.choice(["wet", "dry"], count),
    }
    return {
        "diagnosis": {"code": codes, "chapter": number // 300, "title": names + " disease"},
        "chapter alone": {"code": codes, "chapter": group},
        "code alone": {"code": codes},
        "city": {"city": names, "country": group, "population": population} | position,
        "coastal city": {"city": names, "population": population, "coast": weather["rain"]},
        "zip": {"zip": 98_000 + number, "county": group} | position,
        "product": {"product": names, "price": price, "aisle": group},
        "numbered product": {"number": 1000 + np.arange(count), "name": names, "price": price},
        "day": {"day": np.datetime64("2023-01-01") + np.arange(count)} | weather,
        "month": {"month": 200_001 + np.arange(count) // 12 * 100 + np.arange(count) % 12}
        | weather,
    }


def with_category(kind, count=60, rows=2000, is_skewed=False, seed=0):
    """Return a table in which each row is another person, and a category fixes some columns."""
    rng = np.random.default_rng(seed)
    shares = rng.permutation(1 / np.arange(1, count + 1) ** is_skewed)
    which = rng.choice(count, rows, p=shares / shares.sum())
    fixed = {name: cells[which] for name, cells in lookups(count, rng)[kind].items()}
    own = {name: cells for name, cells in traits(rows, rng).items() if name in ("age", "sex")}
    return pl.DataFrame(fixed | own | measured(rows, rng))


CATEGORIES = list(lookups(10, np.random.default_rng(0)))


def accounts(spelling, fixed=(), people=80, seed=0):
    """Return shuffled transactions with log-normal activity, and whose each is."""
    rng = np.random.default_rng(seed)
    who = np.repeat(np.arange(people), 1 + rng.lognormal(2, 1.4, people).clip(0, 400).astype(int))
    numbers = rng.choice(np.arange(10_000, 99_999), people, replace=False)
    own = {
        "key": {
            "number": numbers,
            "code": np.array([f"K{n}" for n in numbers]),
            "counted code": np.array([f"K{20_000 + n}" for n in range(people)]),
            "serial": np.arange(1, people + 1),
        }[spelling]
    }
    own |= {name: rng.choice(words(3, rng), people) for name in fixed}
    frame = pl.DataFrame({n: cells[who] for n, cells in own.items()} | measured(len(who), rng))
    return disguised(frame, who, seed)


def with_code_list(kind, count=50, rows=2000, seed=0):
    """Return a table of different people, with a code whose entry looks like a person's traits."""
    rng = np.random.default_rng(seed)
    entries = {
        "branch": {
            "branch": np.array([f"BR{n:03}" for n in range(count)]),
            "region": rng.choice(list("NESW"), count),
            "opened": days("1950-01-01", 22_000, count, rng),
        },
        "drg": {
            "drg": 1 + rng.choice(998, count, replace=False),
            "weight": rng.lognormal(0.3, 0.5, count).round(4),
            "type": rng.choice(["medical", "surgical"], count),
        },
        "cpt": {
            "cpt": 10_000 + rng.choice(90_000, count, replace=False),
            "fee": rng.integers(20, 900, count),
        },
    }[kind]
    which = rng.integers(count, size=rows)
    own = {name: cells for name, cells in traits(rows, rng).items() if name in ("age", "sex")}
    return pl.DataFrame({n: cells[which] for n, cells in entries.items()} | own)
