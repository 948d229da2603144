"""Simulated tables whose values are made of parts, each with a way to spoil them."""

import numpy as np
import polars as pl

MONDAY = np.datetime64("2021-01-04")
HOUR, MINUTE = np.timedelta64(1, "h"), np.timedelta64(1, "m")


def working_days(rng, rows, weeks=150):
    return MONDAY + 7 * rng.integers(weeks, size=rows) + rng.integers(5, size=rows)


def moments(days, minutes):
    return (days + minutes * MINUTE).astype("M8[us]")


def appointments(rng, rows):
    """Quarter-hour slots by a clock that keeps summer time. Children come in the afternoon."""
    is_child = rng.random(rows) < 0.3
    slots = np.where(is_child, rng.integers(56, 68, rows), rng.integers(34, 56, rows))
    days = working_days(rng, rows)
    return pl.DataFrame(
        {
            "a": pl.Series(moments(days, 15 * slots)).dt.replace_time_zone("Europe/Oslo"),
            "b": days + rng.choice([0, 0, 1, 3, 10], rows),
            "c": np.where(is_child, "child", "adult"),
        }
    )


def stays(rng, rows):
    """In at any hour, out between ten and four, and seen again on a working day."""
    days, nights = MONDAY + rng.integers(1000, size=rows), 1 + rng.poisson(3, rows)
    return pl.DataFrame(
        {
            "a": moments(days, rng.integers(1440, size=rows)),
            "b": moments(days + nights, rng.integers(600, 960, rows)),
            "c": nights,
            "d": np.busday_offset(days + nights + rng.integers(30, 90, rows), 0, "forward"),
        }
    )


def bills(rng, rows):
    months = np.datetime64("2012-01") + rng.integers(140, size=rows)
    price = rng.lognormal(3.5, 0.8, rows).round() + rng.choice([0.5, 0.99], rows, p=[0.2, 0.8])
    items = rng.integers(1, 30, rows)
    return pl.DataFrame(
        {
            "a": months.astype("M8[D]") + rng.choice([0, 14], rows),
            "b": price.round(2),
            "c": items,
            "d": (price * items).round(2),
        }
    )


def clocks(rng, rows):
    hours, minutes, seconds = (rng.integers(most, size=(2, rows)) for most in (24, 60, 60))
    return pl.DataFrame(
        {
            "a": 100 * hours[0] + minutes[0],
            "b": 10_000 * hours[1] + 100 * minutes[1] + seconds[1],
            "c": 100 * rng.integers(1990, 2024, rows) + rng.integers(1, 13, rows),
        }
    )


def split_dates(rng, rows):
    days = pl.Series(working_days(rng, rows))
    parts = days.dt.year(), days.dt.to_string("%b"), days.dt.day(), days.dt.to_string("%A")
    return pl.DataFrame(dict(zip("abcd", parts, strict=True)))


def whole_years(start, end):
    return [b.year - a.year - ((b.month, b.day) < (a.month, a.day)) for a, b in zip(start, end)]  # noqa: B905


CENSUS = np.datetime64("2024-07-01").item()


def ages(rng, rows):
    born = np.datetime64("1935-01-01") + rng.integers(20_000, size=rows)
    seen = MONDAY + rng.integers(900, size=rows)
    return pl.DataFrame(
        {
            "a": born,
            "b": seen,
            "c": whole_years(born.tolist(), seen.tolist()),
            "d": whole_years(born.tolist(), [CENSUS] * rows),
        }
    )


def warehouse(rng, rows):
    """A timestamp, parts of it in columns of their own, and an age that stops at 80."""
    times = pl.Series(moments(MONDAY + rng.integers(900, size=rows), rng.integers(1440, size=rows)))
    born = np.datetime64("1935-01-01") + rng.integers(20_000, size=rows)
    return pl.DataFrame(
        {
            "a": times,
            "b": times.dt.date(),
            "c": times.dt.to_string("%Y%m").cast(int),
            "d": times.dt.to_string("%H%M").cast(int),
            "e": born,
            "f": np.minimum(whole_years(born.tolist(), times), 80),
        }
    )


def contracts(rng, rows):
    """A term in months, a cover that ends on the eve of the anniversary, and two kinds of age."""
    start, term = pl.Series(working_days(rng, rows)), pl.Series(rng.choice([6, 12, 60], rows))
    born = pl.Series(np.datetime64("1935-01-01") + rng.integers(20_000, size=rows))
    year = pl.Series(rng.integers(1940, 2000, rows))
    return pl.DataFrame(
        {
            "a": start,
            "b": term,
            "c": start.dt.offset_by(term.cast(str) + "mo"),
            "d": start.dt.offset_by("1y").dt.offset_by("-1d"),
            "e": start.dt.month_end(),
            "f": born,
            "g": ((start - born).dt.total_days() / 365.25).round(1),
            "h": year,
            "i": start.dt.year() - year,
        }
    )


def flights(rng, rows):
    """Clock times in digits, with their hour and minute. Some land after midnight."""
    due, delay = 5 * rng.integers(72, 280, rows), rng.integers(-9, 200, rows)
    plan, left = (minutes % 1440 // 60 * 100 + minutes % 60 for minutes in (due, due + delay))
    return pl.DataFrame({"a": plan, "b": delay, "c": left, "d": due // 60, "e": due % 60})


def sentinels(rng, rows):
    start, is_open = MONDAY + rng.integers(2000, size=rows), rng.random(rows) < 0.3
    end = np.where(is_open, np.datetime64("9999-12-31"), start + rng.integers(1, 400, rows))
    kinds = [rng.normal(170, 9, rows).round(1), -99, 888.8, 999.9, np.nan]
    return pl.DataFrame(
        {
            "a": start,
            "b": end,
            "c": np.where(is_open, "current", "closed"),
            "d": np.choose(rng.choice(5, rows, p=[0.85, 0.03, 0.02, 0.04, 0.06]), kinds),
        },
        nan_to_null=True,
    )


def worded(rng, rows):
    """Censored at both ends, and spoiled samples come from one ward."""
    level, ward = rng.lognormal(3, 1, rows).round(1), rng.choice(["east", "west"], rows)
    text = np.select([level < 5, level > 100], ["<5", ">100"], level.astype(str))
    words = rng.choice(["haemolysed", "clotted", "too little"], rows)
    text = np.where((ward == "east") & (rng.random(rows) < 0.25), words, text)
    return pl.DataFrame(
        {"a": text, "b": (20 * np.log(level) + rng.normal(0, 5, rows)).round(), "c": ward}
    )


# By its code: the mean, the standard deviation and the decimals.
TESTS = {
    50_820: (7.4, 0.04, 2),
    50_912: (1.0, 0.2, 1),
    50_971: (4.2, 0.4, 1),
    50_983: (139, 3, 0),
    51_222: (13, 1.5, 1),
    51_265: (250, 50, 0),
}


def results(rng, rows):
    code, is_ill = rng.choice(list(TESTS), rows), rng.random(rows) < 0.5
    means, spreads, decimals = np.array([TESTS[one] for one in code]).T
    values = means + spreads * (rng.normal(0, 0.85, rows) + is_ill - 0.5)
    return pl.DataFrame(
        {"a": code, "b": np.rint(values * 10**decimals) / 10**decimals, "c": is_ill}
    )


CODES = np.unique(np.random.default_rng(0).integers(1000, 9999, 60))


def codes(rng, rows):
    shares = np.random.default_rng(1).permutation(1 / np.arange(1, len(CODES) + 1))
    code = rng.choice(CODES, rows, p=shares / shares.sum())
    return pl.DataFrame({"a": code, "b": rng.normal(code % 7, 1).round(2)})


TOWNS = np.random.default_rng(2).uniform([47, 6], [55, 15], (9, 2))


def towns(rng, rows):
    points = rng.normal(TOWNS[rng.integers(len(TOWNS), size=rows)], 0.05).round(4)
    return pl.DataFrame({"a": points[:, 0], "b": points[:, 1], "c": rng.normal(size=rows).round(2)})


def shuffled(name):
    return lambda table, rng: table.with_columns(pl.col(name).shuffle(0))


def moved(name, most, unit=1):
    """Add up to `most` units to a column."""
    return lambda table, rng: table.with_columns(
        (table[name] + pl.Series(rng.integers(most + 1, size=len(table)) * unit)).cast(
            table[name].dtype
        )
    )


DAYS, HOURS = (np.timedelta64(count, "h").astype("m8[us]") for count in (24, 1))
# A table, a fault that other tools make in it, and words of the rule that is then broken.
FAULTS = [
    (appointments, moved("a", 6, DAYS), "weekday of a is always Monday to Friday"),
    (appointments, moved("a", 14, HOURS // 60), "minute of a is always 0, 15, 30 or 45"),
    (appointments, moved("b", 2, -DAYS), "b is never before the day of a"),
    (stays, moved("b", 7, HOURS), "hour of b is always 10 to 15"),
    (stays, moved("c", 1), "c is the calendar days from a to b"),
    (bills, moved("a", 3, DAYS), "day of the month of a is always 1 or 15"),
    (bills, moved("b", 9, 0.01), "ending of b is always 50 or 99"),
    (clocks, moved("a", 30), "last digit but one of a is always 0 to 5"),
    (clocks, moved("c", 5), "ending of c is always 01 to 12"),
    (split_dates, shuffled("c"), "a, b and c make a date"),
    (ages, moved("a", 60, DAYS), "c is the completed years from a to b"),
    (warehouse, shuffled("d"), "d is the hour and minute of a"),
    (contracts, moved("c", 2, DAYS), "c is b (in months) after a"),
    (contracts, moved("f", 90, DAYS), "g is the years of 365.25 days from f to a"),
    (flights, moved("b", 2), "c is b (in minutes) after a, by the clock"),
    (sentinels, moved("d", 2, 50.0), "d is only ever the code 888.8 or 999.9"),
    (results, moved("b", 5, 0.01), "b keeps the range and precision of its a"),
    (codes, moved("a", 1), "values, with none between"),
    (towns, shuffled("b"), "a and b lie near a place"),
]
TABLES = [*dict.fromkeys(table for table, _, _ in FAULTS), worded]
