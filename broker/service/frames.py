"""Stored rows as DataFrames, with a column for each probability and for the forecast's peak."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import pandas as pd

from broker.classifier.classes import default_tree, in_usual_order
from broker.objects.counterparts import MATCH_COLUMNS
from broker.objects.remarks import Remark
from broker.objects.separations import SEPARATION
from broker.store.search import COLUMNS

Row = Mapping[str, Any]

_NESTED = ("probabilities", "kinds", "forecast", "other_ids", "embedding")
_PEAK = {  # as `classify --forecast` names them
    "peak_mjd": "peak_mjd",
    "peak_mjd_err": "peak_mjd_error",
    "forecast_peak_mag": "peak_magnitude",
}
_WHEN_LISTED = {
    "age_days": float,
    "age_is_lower_limit": bool,
    "non_detection_days": float,
    "max_days_since_explosion": float,
    "crowd": float,
}
_STORED = {column.name: column.type.python_type for column in COLUMNS if column.name not in _NESTED}


def objects_frame(
    rows: Sequence[Row], classes: Collection[str] | None = None, *, with_match: bool = False
) -> pd.DataFrame:
    """Without `classes`, it has those of its rows. The match is with a sky map."""
    numbers = {name: kind for name, kind in _STORED.items() if kind in (float, int)}
    frame = pd.DataFrame(rows, columns=[*_STORED, *_WHEN_LISTED]).astype(numbers | _WHEN_LISTED)
    frame["other_ids"] = pd.Series([" ".join(row["other_ids"]) for row in rows], dtype=object)
    for name in ("dissimilarity", SEPARATION):
        if rows and name in rows[0]:
            frame[name] = [row[name] for row in rows]
    frame["embedding"] = pd.Series([_spaced(row["embedding"]) for row in rows], dtype=object)
    if with_match:
        frame = frame.join(matches_frame(rows))
    return _with_nested(frame, rows, classes)


def matches_frame(rows: Sequence[Row]) -> pd.DataFrame:
    matches = [row["match"] for row in rows]
    return pd.DataFrame(matches, columns=list(MATCH_COLUMNS)).astype(MATCH_COLUMNS)


def answers_frame(rows: Sequence[Row]) -> pd.DataFrame:
    columns = [name for name in rows[0] if name not in _NESTED] if rows else ["object_id"]
    frame = pd.DataFrame(rows, columns=columns)
    numbers = {name: float for name in columns if _STORED.get(name) is float}
    return _with_nested(frame.astype(numbers), rows, None)


def remarks_frame(remarks: Sequence[Remark]) -> pd.DataFrame:
    frame = pd.DataFrame(remarks, columns=Remark._fields).astype({"number": int, "redshift": float})
    times = {name: pd.to_datetime(frame[name], utc=True) for name in ("made_at", "undone_at")}
    return frame.assign(**times)


def _with_nested(
    frame: pd.DataFrame, rows: Sequence[Row], classes: Collection[str] | None
) -> pd.DataFrame:
    forecasts = pd.DataFrame([row["forecast"] or {} for row in rows], columns=[*_PEAK.values()])
    peaks = forecasts.astype(float).set_axis(list(_PEAK), axis=1)
    odds = pd.DataFrame([row["probabilities"] or {} for row in rows], dtype=float)
    odds = odds.reindex(columns=in_usual_order(odds.columns if classes is None else classes))
    kinds = pd.DataFrame([row["kinds"] for row in rows], columns=default_tree().kind_names)
    return frame.join([peaks, kinds.astype(float).add_prefix("kind_"), odds.add_prefix("p_")])


def _spaced(numbers: Sequence[float] | None) -> str | None:
    return " ".join(f"{number:.5g}" for number in numbers) if numbers else None
