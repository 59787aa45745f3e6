"""The facts that change from one point to the next, and what was known of them at any time."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from broker.base.arrays import Floats
from broker.context.cones import unit_vectors
from broker.context.record import TEMPLATE_FACTS
from broker.photometry.bands import wavelength_of
from broker.tables.sheet import Measured

EXTREMES = {"real_bogus": "max", "n_times_seen": "max", "asteroid_arcsec": "min"}
_LATEST = ("extendedness", "motion_arcsec", *TEMPLATE_FACTS.values())
DATED_FACTS = (*EXTREMES, *_LATEST, "template_flux_njy")


def with_detection_facts(measured: Measured, ids: pd.Series, wavelength_aa: Floats) -> Measured:
    """Add the facts that follow from each detection's own template flux and position."""
    facts = measured.facts
    if facts is None:
        return measured
    has_templates = "template_flux_njy" in facts
    has_motion = (
        "ra" in facts and "dec" in facts and _varies_within(facts["ra"] + facts["dec"], ids)
    )
    if not (has_templates or has_motion):
        return measured
    points = {"id": ids, "mjd": measured.mjd, "wavelength_aa": wavelength_aa}
    rows = pd.DataFrame(points, ids.index)[measured.detected].join(facts, how="inner")
    found = _templates_by_band(rows) if has_templates else {}
    if has_motion:
        found["motion_arcsec"] = _motions(rows.dropna(subset=["ra", "dec"]))
    added = pd.DataFrame(found, facts.index).dropna(axis="columns", how="all")
    return measured._replace(facts=facts.combine_first(added))


def _varies_within(values: pd.Series, ids: pd.Series) -> bool:
    return bool((values.groupby(ids).nunique() > 1).any())


def _templates_by_band(rows: pd.DataFrame) -> dict[str, pd.Series]:
    """One value on the rows of several bands is the whole object's, and is of no known band."""
    distinct = rows.groupby("id")[["template_flux_njy", "wavelength_aa"]].transform("nunique")
    own = rows[(distinct["template_flux_njy"] > 1) | (distinct["wavelength_aa"] == 1)]
    return {
        name: own["template_flux_njy"][own["wavelength_aa"] == wavelength_of(band)]
        for band, name in TEMPLATE_FACTS.items()
    }


def _motions(rows: pd.DataFrame) -> pd.Series:
    """From each object's first detection. A position that is only repeated measures no motion."""
    rows = rows.sort_values("mjd", kind="stable")
    first = rows.groupby("id")[["ra", "dec"]].transform("first")
    chords = unit_vectors(rows["ra"], rows["dec"]) - unit_vectors(first["ra"], first["dec"])
    arcsec = pd.Series(3600 * np.degrees(np.linalg.norm(chords, axis=1)), rows.index)
    return arcsec[arcsec > 0]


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
        """The extremes so far, and the latest values of the other facts."""
        rows = self._rows[self._rows["mjd"] <= mjd]
        templates = rows["template_flux_njy"][rows["detected"] == 1]
        known = {name: rows[name].agg(extreme) for name, extreme in EXTREMES.items()}
        known |= {name: rows[name].get(rows[name].last_valid_index()) for name in _LATEST}
        known["template_flux_njy"] = templates.iloc[-1] if len(templates) else None
        return {name: None if pd.isna(value) else float(value) for name, value in known.items()}
