"""Results in their `to_dict()` form, with every kind of content that a report can show."""

import json

import numpy as np

from tabletwin.auditing import results
from tabletwin.records import plain

AREAS = [area.value for area in results.Area]
HOSTILE = (
    "</script><script>window.broken = 1</script><img src=x onerror='window.broken = 1'>"
    '"[bold red]x[/]{{ 7 * 7 }} :smile: \x1b[2J\x07\u202e\n=1+1'
)


def _check(title, result):
    return {"title": title, "about": f"About {title}.", "areas": ["fidelity"], **plain(result)}


def _table(name, word, columns):
    rng = np.random.default_rng(0)
    names = tuple(f"{word}{index}" for index in range(columns))
    shares = {side: rng.dirichlet(np.ones(3)).tolist() for side in ("real", "synthetic", word)}
    matrix = rng.uniform(-1, 1, (columns, columns)).round(2).tolist()
    matrix[0][1] = None
    charts = [
        results.Bars(column, column, (word, "b", "b"), shares, word, is_ordered=index % 2 == 0)
        for index, column in enumerate(names)
    ]
    box = results.Box((0, 0), (1, 1), word)
    density = {"real": ((0.5, 0.0), (0.0, 0.5)), "synthetic": ((0.4, 0.0), (0.1, 0.5))}
    others = (
        results.Lines("curve", word, (1, 2, 3), shares, word, word, {"real": 2}),
        results.Heatmaps("pair", word, names[:2], names[:2], density, word, word, boxes=(box,)),
        results.Heatmaps("matrix", "Matrix", names, names, {word: matrix}, scale="signed"),
    )
    findings = tuple(
        results.Finding("shifted", "fidelity", "fail", (column,), 7, f"{column} moved.", column)
        for column in names[-8:]
    )
    figure = results.Percentage("made-up", word, 0.125, 0.0625, word, (0.1, 0.2))
    rows = tuple((column, index or None) for index, column in enumerate(names))
    checks = {
        "columns": _check(
            "Columns",
            results.CheckResult(
                notes=(word,),
                findings=findings,
                figures=(figure,),
                tables=(results.DetailTable("By column", (word, "distance"), rows),),
                charts=tuple(charts),
            ),
        ),
        "shapes": _check("Shapes", results.CheckResult(charts=others)),
        "attacks": _check("Attacks", results.CheckResult("skipped", (f"No holdout: {word}",))),
    }
    return {
        "name": name,
        "rows": 100,
        "notes": [word],
        "verdicts": dict(zip(AREAS, ["pass", "fail", "warn", "unknown"], strict=True)),
        "summaries": {area: f"Summary of {area}: {word}" for area in AREAS},
        "findings": [plain(finding) | {"check": "columns"} for finding in findings],
        "checks": checks,
    }


def audit(word="column", columns=10, names=("twin.csv",)):
    data = {
        "format": 1,
        "real": {"name": word, "rows": 100, "columns": columns},
        "holdout": None,
        "target": word,
        "notes": [word],
        "tables": [_table(name, word, columns) for name in names],
    }
    return json.loads(json.dumps(data))


def ranking(word="column"):
    features = [
        {
            "name": f"{word}{rank}",
            "rank": rank,
            "score": 1 / rank if rank < 30 else None,
            "selected": rank <= 3,
            "interval": [max(1, rank - 1), rank + 2],
            "ranks": {"steady": rank, word: {2: 29, 29: 2, 30: None}.get(rank, rank)},
        }
        for rank in range(1, 31)
    ]
    curve = {"counts": [1, 2, 4, 30], "scores": [0.6, 0.8, 0.9, 0.88], "seconds": 1, "suggested": 4}
    measures = [{"name": name, **curve} for name in ("steady", word)]
    return {
        "format": 1,
        "name": word,
        "rows": 100,
        "target": word,
        "task": "regression",
        "by": ["steady", word],
        "select": "3",
        "notes": [word],
        "features": features,
        "comparison": {"metric": "R2", "baseline": 0.88, "measures": measures},
    }
