"""Numbers as people write them: decimal commas, thousands separators, currency and percent."""

import re
from collections import Counter
from dataclasses import dataclass

import polars as pl

_GROUPERS = "'\u2019 \u00a0\u202f"
_MONEY = (
    r"[A-Z]{0,2}[$\u00a3\u00a5\u20a0-\u20bf]"
    r"|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|CNY|SEK|NOK|DKK|PLN|kr\.?|z\u0142|K\u010d|Rs\.?"
)
_UNITS = r"[kmc\u00b5]?[gml]|lbs?|oz|ft|mi|km/h|mph|mmHg|mg/dL|kWh?|[KMG]B|min|m?s|h|years|days"
NUMERAL = re.compile(
    rf"[-+\u2212(]?(?P<prefix>(?:{_MONEY})\s?)?[-+\u2212(]?"
    rf"(?P<digits>[.,]?\d(?:[\d.,{_GROUPERS}]*\d)?)(?:[eE][-+]?\d+)?\)?"
    rf"(?P<suffix>\s?(?:{_MONEY}|%|\u00b0[CF]?)|\s(?:{_UNITS}))?[-)]?"
)
_COULD_BE_GROUPED = re.compile(r"-?[1-9]\d{0,2}(\.\d{3})?|0")


@dataclass(frozen=True)
class NumberFormat:
    """How a column spells its numbers."""

    mark: str = "."
    group: str = ""
    prefix: str = ""
    suffix: str = ""
    # The fewest decimals written: 2 for "7.50", 1 for "7.0".
    decimals: int = 0
    # Whether a negative number is written "(7)".
    brackets: bool = False
    # Numbers that are written without those decimals, as a code such as -999 often is.
    bare: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if self.mark not in (".", ",") or not 0 <= self.decimals <= 30:
            raise ValueError("no numbers are spelled so")

    @property
    def is_plain(self) -> bool:
        return self.mark == "." and not (self.group or self.prefix or self.suffix or self.brackets)

    def parse(self, text: pl.Series) -> pl.Series:
        """Return Float64, null where a cell is not a number in this spelling."""
        if self.is_plain:
            numbers = text.cast(pl.Float64, strict=False)
            if numbers.null_count() == text.null_count():
                return numbers
            rest = (numbers.is_null() & text.is_not_null()).arg_true()
            return numbers.scatter(rest, self._parse_spelled(text.gather(rest)))
        return self._parse_spelled(text)

    def _parse_spelled(self, text: pl.Series) -> pl.Series:
        groupers = f"[{_GROUPERS}{',' if self.mark == '.' else '.'}]"
        # Groups of two are Indian: 12,34,567.
        whole = rf"(?:[1-9]\d{{0,2}}(?:{groupers}\d{{2,3}})*{groupers}\d{{3}}|\d*)"
        cell = pl.first()
        for affix in filter(None, (self.prefix.strip(), self.suffix.strip())):
            cell = cell.str.replace(rf"\s*{pl.escape_regex(affix)}\s*", "")
        cell = cell.str.normalize("NFKC").str.strip_chars().str.replace("\u2212", "-", literal=True)
        cells = text.to_frame().select(cell.str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}"))
        is_number = pl.first().str.contains(rf"^[-+]?{whole}(?:[{self.mark}]\d*)?(?:[eE].+)?$")
        bare = pl.first().str.replace_all(groupers, "").str.replace(",", ".", literal=True)
        number = pl.when(is_number).then(bare.cast(pl.Float64, strict=False))
        return cells.select(number).to_series()

    def spell(self, numbers: pl.Series) -> pl.Series:
        text = number_strings(numbers)
        if self.is_plain and not self.decimals:
            return text
        # Polars writes very small and very large floats with an exponent: those stay so.
        parts = text.str.extract_groups(r"^(?<sign>-?)(?<whole>\d+)\.?(?<fraction>\d*)(?<power>.*)")
        whole, fraction = pl.col("whole"), pl.col("fraction").str.pad_end(self.decimals, "0")
        if self.group:
            marked = whole.str.reverse().str.replace_all(r"(\d{3})\B", "${1}_").str.reverse()
            whole = marked.str.replace_all("_", self.group, literal=True)
        mark = pl.when(fraction != "").then(pl.lit(self.mark)).otherwise(pl.lit(""))
        body = pl.lit(self.prefix) + whole + mark + fraction + pl.col("power") + pl.lit(self.suffix)
        negative = "(" + body + ")" if self.brackets else "-" + body
        spelled = pl.when(pl.col("sign") == "-").then(negative).otherwise(body)
        whole_text = parts.struct.unnest().select(spelled.alias(numbers.name)).to_series()
        return text.zip_with(numbers.is_in(self.bare), whole_text) if self.bare else whole_text


def number_strings(numbers: pl.Series) -> pl.Series:
    """Spell numbers in the shortest way: 1.0 is "1"."""
    if numbers.dtype.is_integer():
        return numbers.cast(pl.String)
    if numbers.dtype.is_decimal():
        return numbers.cast(pl.String).str.replace(r"\.0+$", "")
    return numbers.fill_nan(None).cast(pl.String).str.strip_suffix(".0")


def plain_spellings(sample: list[str]) -> list[NumberFormat]:
    """For cells that are all plain floats: that spelling, and "1.234" as thousands if it fits."""
    plain = NumberFormat(decimals=_fewest_decimals(sample, "."))
    if all(map(_COULD_BE_GROUPED.fullmatch, sample)) and any("." in cell for cell in sample):
        return [plain, NumberFormat(",", ".")]
    return [plain]


def spellings(sample: list[str]) -> list[NumberFormat]:
    """Return a spelling for each decimal mark, or none if the cells are mostly not numbers."""
    found = [match for cell in sample if (match := NUMERAL.fullmatch(cell.strip()))]
    if len(found) <= len(sample) / 2:
        return []
    digits = [match["digits"] for match in found]
    prefix, suffix = (_commonest([match[side] for match in found]) for side in ("prefix", "suffix"))
    brackets = any("(" in match[0] for match in found)
    ways = []
    for mark in ".,":
        group = _commonest(re.findall(rf"[^\d{mark}]", "".join(digits)))
        decimals = _fewest_decimals(digits, mark)
        ways.append(NumberFormat(mark, group, prefix, suffix, decimals, brackets))
    return ways


def _fewest_decimals(cells: list[str], mark: str) -> int:
    fewest = min((len(cell.partition(mark)[2]) for cell in cells), default=0)
    has_exponent = fewest > 1 and "e" in "".join(cells).lower()
    return 1 if has_exponent else min(fewest, 30)


def _commonest(items: list[str]) -> str:
    return next((item for item, _ in Counter(filter(None, items)).most_common(1)), "")
