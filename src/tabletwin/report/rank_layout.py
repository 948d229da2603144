"""Arranges a ranking for its page: the headline, the charts, and where measures disagree."""

from typing import Any

from tabletwin.report.rank_tables import features_table, measures_table

_FEATURES_CHARTED = 25
_DISPUTES_SHOWN = 8
# Ranks 2 and 9 disagree. Ranks 1 and 3 do not, and neither do 100 and 150.
_DISPUTE_RATIO = 3
_DISPUTE_RANKS = 5


def rank_layout(ranking: dict[str, Any]) -> dict[str, Any]:
    features = ranking["features"]
    selected = sum(feature["selected"] for feature in features)
    best = features[:_FEATURES_CHARTED]
    charts = {"scores": _scores(best)}
    if any(feature["interval"] for feature in best):
        charts["intervals"] = _intervals(best)
    if ranking["comparison"]:
        charts["curves"] = _curves(ranking["comparison"])
    measures = list(features[0]["ranks"]) if features else []
    return {
        "title": f"What predicts “{ranking['target']}”",
        "ranking": ranking,
        "selected": selected if ranking["select"] is not None else None,
        "measures": measures if len(measures) > 1 else [],
        "features_table": features_table(ranking, by_measure=len(measures) > 1),
        "measures_table": ranking["comparison"] and measures_table(ranking["comparison"]),
        "disputes_table": _disputes(features),
        "charts": {anchor: chart | {"anchor": anchor} for anchor, chart in charts.items()},
    }


def _scores(features: list[dict[str, Any]]) -> dict[str, Any]:
    is_faint = [not feature["selected"] for feature in features]
    return {
        "kind": "bars",
        "title": f"Scores of the best {len(features)}{'. Grey: not selected' * any(is_faint)}",
        "is_faint": is_faint,
        "labels": [feature["name"] for feature in features],
        "series": {"score": [feature["score"] for feature in features]},
        "value_title": "score",
        "is_share": False,
        "is_ordered": False,
    }


def _intervals(features: list[dict[str, Any]]) -> dict[str, Any]:
    return {
        "kind": "intervals",
        "title": "Each rank, and how far it moves when the rows are resampled",
        "labels": [feature["name"] for feature in features],
        "ranks": [feature["rank"] for feature in features],
        "intervals": [feature["interval"] or [feature["rank"]] * 2 for feature in features],
    }


def _curves(comparison: dict[str, Any]) -> dict[str, Any]:
    measures = comparison["measures"]
    counts = sorted({count for measure in measures for count in measure["counts"]})
    scores = {
        measure["name"]: dict(zip(measure["counts"], measure["scores"], strict=True))
        for measure in measures
    }
    return {
        "kind": "lines",
        "title": "Score as features are added, best first. A ring marks the suggested count",
        "x": counts,
        "series": {name: [at.get(count) for count in counts] for name, at in scores.items()},
        "x_title": "features used",
        "y_title": comparison["metric"],
        "marks": {measure["name"]: measure["suggested"] for measure in measures},
        "baseline": {"label": "all features", "y": comparison["baseline"]},
    }


def _disputes(features: list[dict[str, Any]]) -> dict[str, Any]:
    rows = []
    for feature in features:
        ranks = sorted((rank, by) for by, rank in feature["ranks"].items() if rank is not None)
        if not ranks:
            continue
        (best, best_by), (worst, worst_by) = ranks[0], ranks[-1]
        if worst >= max(best * _DISPUTE_RATIO, best + _DISPUTE_RANKS):
            row = [feature["name"], feature["rank"], best, best_by, worst, worst_by]
            rows.append((best / worst, row))
    return {
        "header": ["Feature", "Overall rank", "Best rank", "By", "Worst rank", "By"],
        "rows": [row for _, row in sorted(rows)[:_DISPUTES_SHOWN]],
    }
