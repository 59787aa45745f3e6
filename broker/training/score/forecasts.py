"""Forecasts against what the supernovae went on to do."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from broker.base import markdown
from broker.classifier.forecast import Forecast
from broker.classifier.forecaster import Forecaster
from broker.classifier.tree import SUPERNOVA_FORECAST
from broker.context.record import FROM_USER, Context
from broker.photometry.bands import wavelength_of
from broker.photometry.curve import LightCurve
from broker.photometry.units import magnitude_of
from broker.training.augment.histories import as_rubin_sends
from broker.training.augment.population import with_kinds
from broker.training.augment.simulate import is_detectable
from broker.training.data.datasets import Datasets
from broker.training.data.outcomes import Outcome
from broker.training.data.samples import Labelled, Part, without_redshifts
from broker.training.kinds import KILONOVA, SUPERNOVA_CLASSES, TDE

YOUNG_DAYS = 5  # after the second detection, as are the ages
PAST_DAYS = 60
AGES_DAYS = (0, YOUNG_DAYS, 15, 30, PAST_DAYS, 120)
KILONOVA_AGES_DAYS = (0, 1, 2, 3, 4)
MISSED_DAYS = 20
PACKET_DAYS = 30  # of history, in one of ZTF's
THREE_DAYS = (2.0, 4.0)
HORIZONS_DAYS = ((0.0, 2.0), THREE_DAYS, (4.0, 7.0), (7.0, 10.0))
LEAST_OBJECTS = 20  # for a figure


class Misses(NamedTuple):
    """Rows of `object`, `age`, `miss` (forecast less truth) and `error`."""

    magnitudes: pd.DataFrame  # also `days` ahead, and the `baseline` miss of the latest detection
    dates: pd.DataFrame  # also the truth's `days` ahead, and the miss of the `brightest` detection
    peak_magnitudes: pd.DataFrame

    def where(self, keep: Callable[[pd.DataFrame], pd.Series]) -> "Misses":
        return Misses(*(frame[keep(frame)] for frame in self))

    def having(self, column: str, value: object) -> "Misses":
        return self.where(lambda frame: frame[column] == value)

    def ahead(self, window: tuple[float, float]) -> pd.DataFrame:
        """For each forecast, the measurement nearest to the middle of those days."""
        inside = self.magnitudes[self.magnitudes["days"].between(*window, inclusive="right")]
        nearest = np.argsort(np.abs(inside["days"].to_numpy() - sum(window) / 2), kind="stable")
        return inside.iloc[nearest].drop_duplicates(["object", "age"])


def at_age(curve: LightCurve, days: float) -> LightCurve:
    return curve.until(curve.mjd[curve.detected][1] + days)


def _moments(curve: LightCurve, ages: Sequence[int]) -> Iterator[tuple[int, LightCurve]]:
    """An age is left out if it has no point in its later half: the object would be younger."""
    if not is_detectable(curve):
        return
    second = curve.mjd[curve.detected][1]
    for age in ages:
        known = at_age(curve, age)
        if age <= YOUNG_DAYS or known.mjd[-1] > second + age / 2:
            yield age, known


def _magnitude_rows(
    forecast: Forecast, known: LightCurve, outcome: Outcome
) -> Iterator[dict[str, float]]:
    latest_njy = float(known.unflagged().detections().flux_njy[-1])
    later = outcome.after(forecast.mjd, wavelength_of(forecast.band), latest_njy)
    for days, magnitude in zip(*later, strict=True):
        if estimate := forecast.after(days):
            yield {
                "miss": estimate.value - magnitude,
                "error": estimate.error,
                "days": days,
                "baseline": (magnitude_of(latest_njy) or math.nan) - magnitude,
            }


def misses_of(
    forecaster: Forecaster,
    objects: Sequence[Labelled],
    ages: Sequence[int] = AGES_DAYS,
    as_sent: Callable[[LightCurve], LightCurve] = lambda curve: curve,
    name: str = SUPERNOVA_FORECAST,
) -> Misses:
    magnitudes, dates, peaks = [], [], []
    for item in (item for item in objects if is_detectable(item.curve)):
        outcome = (Outcome.of_fast if item.label == KILONOVA else Outcome.of)(item.curve)
        for age, known in _moments(as_sent(item.curve), ages):
            if (forecast := forecaster.forecast(known, item.context, name)) is None:
                continue
            row = {"object": item.object_id, "age": age}
            magnitudes += [row | own for own in _magnitude_rows(forecast, known, outcome)]
            if (peak := outcome.peak) is None:
                continue
            dates.append(
                row
                | {"miss": forecast.peak_mjd - peak.mjd, "error": forecast.peak_mjd_error}
                | {"days": peak.mjd - forecast.mjd}
                | {"brightest": forecast.peak_mjd - peak.brightest_mjd}
            )
            if magnitude := peak.magnitudes.get(wavelength_of(forecast.band)):
                miss = forecast.peak_magnitude - magnitude
                peaks.append(row | {"miss": miss, "error": forecast.peak_magnitude_error})
    shared = ["object", "age", "miss", "error"]
    return Misses(
        pd.DataFrame(magnitudes, columns=[*shared, "days", "baseline"]),
        pd.DataFrame(dates, columns=[*shared, "days", "brightest"]),
        pd.DataFrame(peaks, columns=shared),
    )


def median_miss(rows: pd.DataFrame, column: str = "miss") -> float:
    return float(rows[column].abs().median())


def share_inside(rows: pd.DataFrame) -> float:
    return float((rows["miss"].abs() <= rows["error"]).mean())


def _cell(rows: pd.DataFrame, digits: int) -> str:
    if len(rows) < LEAST_OBJECTS:
        return "–"
    return f"{median_miss(rows):.{digits}f}, {share_inside(rows):.0%} ({len(rows):,})"


def _plain(misses: pd.Series, digits: int) -> str:
    return f"{misses.abs().median():.{digits}f}" if len(misses) >= LEAST_OBJECTS else "–"


def summary_table(cases: Mapping[str, Misses]) -> str:
    header = ["", "3 days on, mag", "Latest point", "Peak's date, days", "Constant guess"]
    header += ["To the brightest point", "Peak, mag"]
    rows = []
    for name, own in cases.items():
        soon, dates = own.ahead(THREE_DAYS), own.dates
        rows.append(
            [
                name,
                _cell(soon, 3),
                _plain(soon["baseline"], 3),
                _cell(dates, 2),
                _plain(dates["days"] - dates.groupby("age")["days"].transform("median"), 2),
                _plain(dates["brightest"], 2),
                _cell(own.peak_magnitudes, 2),
            ]
        )
    return markdown.table(header, rows)


def age_table(misses: Misses) -> str:
    ahead = [f"{low:g}–{high:g} days on" for low, high in HORIZONS_DAYS]
    rows = []
    for age in AGES_DAYS:
        own = misses.having("age", age)
        by_horizon = [_cell(own.ahead(window), 2) for window in HORIZONS_DAYS]
        rows.append([age, *by_horizon, _cell(own.dates, 1), _cell(own.peak_magnitudes, 2)])
    return markdown.table(["Age, days", *ahead, "Peak's date", "Peak, mag"], rows)


def _with_redshifts(objects: Sequence[Labelled]) -> list[Labelled]:
    return [
        replace(item, context=Context(redshift=item.true_redshift, redshift_source=FROM_USER))
        for item in objects
        if item.true_redshift
    ]


def _found_late(curve: LightCurve) -> LightCurve:
    return curve[curve.mjd > curve.mjd[curve.detected][0] + MISSED_DAYS]


def from_one_packet(
    forecaster: Forecaster, objects: Sequence[Labelled], age: int, *, dated: bool
) -> Misses:
    """At that age, from the last 30 days alone. If `dated`, the first detection's date is known."""

    def last_month(whole: LightCurve) -> LightCurve:
        known = at_age(whole, age)
        return known[known.mjd > known.mjd[known.detected][-1] - PACKET_DAYS]

    def with_date(item: Labelled) -> Labelled:
        first_mjd = float(item.curve.mjd[item.curve.detected][0])
        return replace(item, context=replace(item.context, first_seen_mjd=first_mjd))

    old = [
        with_date(item) if dated else item
        for item in objects
        if is_detectable(item.curve)
        and np.ptp(at_age(item.curve, age).detections().mjd) > age - PACKET_DAYS / 3
    ]
    return misses_of(forecaster, old, [PACKET_DAYS], last_month)


def _supernovae(objects: Sequence[Labelled]) -> list[Labelled]:
    return [item for item in objects if item.label in SUPERNOVA_CLASSES]


def rare_table(forecaster: Forecaster, data: Datasets, part: Part) -> str:
    """Each kind by its own network, and by that of supernovae."""
    simulated = with_kinds(data.plasticc[part])
    cases = {
        "ZTF's TDEs": (TDE, data.real["alerts"][part], AGES_DAYS),
        "PLAsTiCC's TDEs": (TDE, simulated, AGES_DAYS),
        "PLAsTiCC's kilonovae": (KILONOVA, simulated, KILONOVA_AGES_DAYS),
    }
    if part == "test":
        cases["Real kilonovae"] = KILONOVA, data.real["fast"].test, KILONOVA_AGES_DAYS
    rows = []
    for title, (kind, objects, ages) in cases.items():
        own = [item for item in objects if item.label == kind]
        fitting, usual = (
            misses_of(forecaster, own, ages, name=name) for name in (kind, SUPERNOVA_FORECAST)
        )
        magnitudes = (_cell(misses.magnitudes, 2) for misses in (fitting, usual))
        dates = (_cell(misses.dates, 1) for misses in (fitting, usual))
        rows.append([title, len(own), *magnitudes, *dates])
    header = ["", "Objects", "Magnitudes", "As a supernova", "Peak's date", "As a supernova"]
    return markdown.table(header, rows)


def tables(forecaster: Forecaster, data: Datasets, part: Part) -> dict[str, str]:
    """By their names in the forecaster's page."""
    real, young = data.real, [YOUNG_DAYS]
    ztf, plasticc = real["ztf"][part], _supernovae(data.plasticc[part])
    on_ztf = misses_of(forecaster, ztf)
    cases = {
        "ZTF": on_ztf.having("age", YOUNG_DAYS),
        "ZTF, true redshift": misses_of(forecaster, _with_redshifts(ztf), young),
        f"ZTF, first {MISSED_DAYS} days missed": misses_of(forecaster, ztf, young, _found_late),
        "Deep Ia": misses_of(forecaster, real["deep_ia"][part], young),
        "Catalogue": misses_of(forecaster, real["catalog"][part], young),
        "PLAsTiCC, as Rubin sends it": misses_of(
            forecaster, without_redshifts(plasticc), young, as_rubin_sends
        ),
    }
    late = {
        f"{PAST_DAYS} days, {name}": from_one_packet(forecaster, ztf, PAST_DAYS, dated=dated)
        for name, dated in (("dated", True), ("not dated", False))
    }
    return {
        "young": summary_table(cases),
        "ztf": age_table(on_ztf),
        "late": summary_table(late),
        "rare": rare_table(forecaster, data, part),
    }
