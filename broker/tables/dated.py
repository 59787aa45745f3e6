"""The facts that change from one point to the next, and what was known of them at any time."""

from collections.abc import Iterable

import pandas as pd

from broker.tables.sheet import Measured

DATED_FACTS = ("real_bogus", "template_flux_njy", "n_times_seen")


def dated_rows(measured: Measured, ids: pd.Series) -> pd.DataFrame | None:
    """Each point's own, with its object and time."""
    facts = measured.facts
    if facts is None or facts.columns.intersection(DATED_FACTS).empty:
        return None
    points = {"object_id": ids, "mjd": measured.mjd, "detected": measured.detected}
    return pd.DataFrame(points, ids.index).join(facts.reindex(columns=DATED_FACTS), how="inner")


class DatedFacts:
    """Of one object."""

    def __init__(self, parts: Iterable[pd.DataFrame]) -> None:
        empty = pd.DataFrame(columns=["mjd", "detected", *DATED_FACTS], dtype=float)
        rows = pd.concat([*parts] or [empty]).sort_values("mjd", kind="stable")
        # A value that every row repeats is the whole object's, and may have come at any time.
        repeated = [n for n in DATED_FACTS if len(rows) > 1 and rows[n].nunique(dropna=False) == 1]
        self._rows = rows.assign(**dict.fromkeys(repeated, float("nan")))

    def known_at(self, mjd: float) -> dict[str, float | None]:
        """The best score and count so far, and the template of the latest detection."""
        rows = self._rows[self._rows["mjd"] <= mjd]
        templates = rows["template_flux_njy"][rows["detected"] == 1]
        known = {name: rows[name].max() for name in ("real_bogus", "n_times_seen")}
        known["template_flux_njy"] = templates.iloc[-1] if len(templates) else None
        return {name: None if pd.isna(value) else float(value) for name, value in known.items()}
