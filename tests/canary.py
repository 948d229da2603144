"""Tables of random shape with one planted person, and a search for that person in any output."""

import gzip
import io
import json
import re
import zipfile
from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl
import safetensors.numpy
from faker import Faker

_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?")
_EPOCH = date(1970, 1, 1)


@dataclass(frozen=True)
class Canary:
    table: pl.DataFrame
    words: tuple[str, ...]
    numbers: tuple[float, ...]

    def traces(self, content: bytes) -> list:
        """Return what of the person is in the bytes of a file or a stream, packed or not."""
        found = []
        for text, numbers in _contents(content):
            found += [word for word in self.words if word.casefold() in text.casefold()]
            numbers = np.append(numbers, [float(number) for number in _NUMBER.findall(text)])
            found += [x for x in self.numbers if np.isclose(numbers, x, 0, 0.002).any()]
        return found


def plant(seed: int) -> Canary:
    """The person has a key, a name, a rare category, extreme values and many rows."""
    rng = np.random.default_rng(seed)
    faker = Faker(str(rng.choice(["en_US", "es_ES", "de_DE", "ru_RU", "ja_JP", "tr_TR"])))
    faker.seed_instance(seed)
    people = int(rng.integers(80, 260))
    sizes = rng.integers(1, rng.choice([2, 4, 9]), people)
    sizes[0] = rng.integers(20, 60)
    who = np.repeat(np.arange(people), sizes)

    keys = rng.choice(900_000, people, replace=False) + 100_000
    spelled = str(rng.choice(["{}", "K{}", "01-{}"]))
    names = [faker.unique.name() for _ in range(people)]
    kinds = rng.choice(["amber", "beige", "coral", "denim"], people).astype(object)
    incomes = rng.lognormal(10, 0.4, people).round(2)
    born = np.datetime64("1950-01-01") + rng.integers(18_000, size=people)
    kinds[0], incomes[0], born[0] = "zqxolite", 7_654_321.09, np.datetime64("1911-03-17")
    columns = [
        pl.Series([spelled.format(key) for key in keys[who]]),
        pl.Series(names).gather(who),
        pl.Series(kinds[who].astype(str)),
        pl.Series(incomes[who]),
        pl.Series(born[who]),
    ]
    if spelled == "{}":
        columns[0] = columns[0].cast(pl.Int64)
    if rng.random() < 0.5:
        columns[2] = columns[2].cast(pl.Enum(sorted(set(kinds))))
    costs = rng.gamma(2, 400, len(who)).round(2)
    costs[who == 0] = planted = rng.uniform(5e5, 6e5, sizes[0]).round(2)
    columns.append(pl.Series(costs))
    for _ in range(rng.integers(4)):
        makers = rng.normal(100, 15, len(who)).round(1), rng.choice(["up", "down"], len(who))
        columns.append(pl.Series(makers[rng.integers(2)]))

    order = rng.permutation(len(columns))
    table = pl.DataFrame({f"v{j}": columns[at] for j, at in enumerate(order)})
    if rng.random() < 0.5:
        table = table.sample(fraction=1, shuffle=True, seed=seed)
    days = (date(1911, 3, 17) - _EPOCH).days
    words = (str(keys[0]), names[0], "zqxolite", "1911-03-17")
    return Canary(table, words, (incomes[0], days * 86_400.0, *planted))


def _contents(content: bytes):
    """Yield the text and the numbers of each part, and of what a reader makes of the whole."""
    if content.startswith(b"\x1f\x8b"):
        yield from _contents(gzip.decompress(content))
    elif content.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for name in archive.namelist():
                part = archive.read(name)
                if name.endswith(".safetensors"):
                    yield "", np.concatenate([[], *map(np.ravel, _grids(part))])
                else:
                    yield from _contents(part)
    elif content.startswith(b"PAR1"):
        frame = pl.read_parquet(content)
        yield content.decode(errors="ignore") + str(dict(frame.schema)) + frame.write_csv(), []
    elif content.startswith(b"{"):
        yield _without_long_decimals(json.dumps(json.loads(content), ensure_ascii=False)), []
    else:
        yield _without_long_decimals(content.decode(errors="ignore")), []


def _grids(content):
    return (array for array in safetensors.numpy.load(content).values() if array.dtype.kind == "f")


def _without_long_decimals(text):
    """Among thousands of statistics, some hold any six digits by chance."""
    return re.sub(r"(\.\d{3})\d+", r"\1", text)
