"""Brings the description in an older model file up to today's format, one format at a time.

A step speaks only of stored keys and values, so no later change to the code can alter it.
"""

from collections.abc import Callable
from typing import Any

Data = dict[str, Any]

# Format 1 left out every value that was a default. A name in a set is the part that a key holds.
_RULE, _CALENDAR = {"exact": True}, {"step": 0.0, "period": None, "zone": "UTC"}
_FORMAT_1: dict[str, Data] = {
    "Model": {"schema": {"Schema"}, "origin": {"Origin"}, "features": {"Feature"},
              "reduced": {"Feature"}},
    "Schema": {"columns": {"Column"}, "independent_rows": False, "order": None},
    "Column": {"reason": "", "role": None, "takes_any_text": True} | _CALENDAR,
    "Feature": {"labels": []} | _CALENDAR,
    "Origin": {"container": "polars", "suffix": ".csv", "forms": {"Form"}, "dialect": {"Dialect"},
               "sheet": "", "version": 0, "title": ""},
    "Dialect": {"separator": ",", "encoding": "utf-8", "header": True, "line_end": "\n",
                "spaced": False},
    "Form": {"dtype": "String", "is_text": False, "numerals": {"Numerals"}, "dates": {"Dates"},
             "gap": None, "native": "", "levels": None, "captions": [], "ordered": False,
             "label": None, "display": "", "variable": None, "words": [], "is_widened": False},
    "Numerals": {"mark": ".", "group": "", "prefix": "", "suffix": "", "decimals": 0,
                 "brackets": False, "bare": []},
    "Dates": {"offset": ""},
    "Exceptions": {"name": "", "patterns": []},
    "Condition": {"values": [], "spelled": "", "declared": None},
    "Lookup": {"part": ""} | _RULE,
    "Order": {"is_time": False, "margin": 0.0, "by_day": False} | _RULE,
    "Identity": {"relative": 0.0, "in_logs": False, "is_time": False} | _RULE,
    "Gap": {"when": {"Condition"}} | _RULE,
    **dict.fromkeys(("Bands", "OneHot", "Pairing", "Region", "Declared", "Formula"), _RULE),
    **{step: {"rule": {"Lookup"}} for step in ("ByLookup", "Repick")},
    **{step: {"rule": {"Bands"}} for step in ("ByBands", "Reband")},
    **{step: {"rule": {"Order"}} for step in ("Duration", "Reorder")},
    **{step: {"rule": {"Identity"}} for step in ("Rebalance", "Remainder")},
    "ByIdentity": {"rule": {"Identity"}, "leeway": None},
    "ByFormula": {"rule": {"Formula"}},
    "Choice": {"rule": {"OneHot"}},
    "Presence": {"rules": {"Gap"}},
    "Rematch": {"rules": {"Pairing"}, "amounts": None},
    "Keys": {"lap": 1000, "mask": "+", "endings": ""},
    "Personal": {"lap": 1000, "is_another": False},
    "Text": {"lap": 1000},
}  # fmt: skip
# It also named a part by its class.
_FORMAT_2_TAGS = {
    "Lookup": "lookup", "Bands": "bands", "Order": "order", "Identity": "identity",
    "OneHot": "one-hot", "Pairing": "pairing", "Region": "region", "Gap": "gap",
    "Declared": "declared", "Formula": "formula",
    "ByLookup": "compute", "ByBands": "compute", "ByFormula": "compute",
    "ByIdentity": "compute-identity", "Duration": "duration", "Choice": "choice",
    "Presence": "presence", "Reorder": "reorder", "Repick": "repick", "Reband": "reband",
    "Rematch": "rematch", "Rebalance": "rebalance", "Remainder": "remainder",
    "Keys": "keys", "Personal": "personal", "Text": "text",
}  # fmt: skip


def _from_format_1(data: Data) -> Data:
    rules, data = data["rules"], _filled("Model", data)
    del data["schema"]["format"]
    return data | {
        "calibration": None,
        "thinning": None,
        "codes": {"splits": []},
        "parts": {"splits": []},
        "rules": rules
        | {key: [_tagged(*entry) for entry in rules[key]] for key in ("rules", "steps")}
        | {"exceptions": _filled("Exceptions", rules["exceptions"])},
        "standins": [_tagged(fields.pop("type"), fields) for fields in map(dict, data["standins"])],
    }


def _tagged(part: str, data: Data) -> list:
    data, tag = _filled(part, data), _FORMAT_2_TAGS[part]
    if tag == "compute":
        data["rule"] = [_FORMAT_2_TAGS[part.removeprefix("By")], data["rule"]]
    return [tag, data]


def _filled(part: str, data: Any) -> Any:
    if not isinstance(data, dict):
        return data and [_filled(part, entry) for entry in data]
    data = dict(data)
    for key, default in _FORMAT_1[part].items():
        if isinstance(default, set):
            data[key] = _filled(min(default), data.get(key))
        data.setdefault(key, default)
    return data


# The step at index i leads from format i + 1 to the next.
_STEPS: tuple[Callable[[Data], Data], ...] = (_from_format_1,)
FORMAT = len(_STEPS) + 1


def migrated(data: Data) -> Data:
    for step in _STEPS[range(1, FORMAT + 1).index(data["format"]) :]:
        data = step(data)
    return data | {"format": FORMAT}
