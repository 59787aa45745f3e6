"""An object's light curve in words, for its page and for `show` alike."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from broker.classifier.classes import probability_text
from broker.classifier.forecast import Forecast
from broker.objects.ages import age_in_words
from broker.objects.conditions import probability_in
from broker.objects.crowds import crowd_in_words
from broker.objects.distances import distances_of
from broker.objects.estimates import absolute_magnitude_text
from broker.objects.facts import name_of
from broker.photometry.bands import band_name
from broker.photometry.curve import LightCurve
from broker.photometry.summary import ends_below_template
from broker.photometry.times import datetime_from_mjd
from broker.photometry.units import MAGNITUDES_PER_FRACTION, magnitude_of
from broker.plots.marks import Detection, Points
from broker.store.lookup import StoredObject

FORECAST_DAYS = (1, 3, 5, 10)
SURE_FORECAST = 0.7  # below this probability of what it is forecast as, a caption says so
NOTHING = "–"
DAY, MINUTE = "%Y-%m-%d", "%Y-%m-%d %H:%M"

Facts = Mapping[str, Any]


class Caption(NamedTuple):
    label: str
    text: str
    note: str = ""


class Peak(NamedTuple):
    date: str
    magnitude: str
    doubt: str = ""


def date_text(mjd: float | None, style: str = MINUTE) -> str:
    """In UTC."""
    return format(datetime_from_mjd(mjd), style) if mjd and 0 < mjd < 1e6 else NOTHING


def magnitude_text(facts: Facts) -> str:
    """Of an object that has a band."""
    return "negative" if facts["magnitude"] is None else f"{facts['magnitude']:.2f}"


def unlinked_neighbours(stored: StoredObject) -> list[dict[str, Any]]:
    linked = stored.facts["other_ids"]
    return [other for other in stored.neighbours if name_of(other) not in linked]


def captions(facts: Facts, curve: LightCurve, points: Points) -> list[Caption]:
    found = [latest_caption(facts, curve, points), *_changes(facts)]
    positive = [one for one in points.sound_detections() if one.flux_njy > 0]
    if forecast := Forecast.from_json(facts["forecast"]):
        found += _forecast(forecast, facts)
    elif positive:
        brightest = max(positive, key=lambda one: one.flux_njy + one.raised_njy)
        found.append(Caption("Brightest so far", _value(brightest), date_text(brightest.mjd, DAY)))
    return [
        *found,
        *_estimates(facts),
        *_dates(facts),
        *_counts(facts, curve),
        _points(curve, points),
    ]


def _value(point: Detection) -> str:
    band, flux = band_name(point.wavelength_aa), point.flux_njy + point.raised_njy
    if point.flux_njy <= 0:
        return f"negative {band}"
    error = max(MAGNITUDES_PER_FRACTION * point.flux_err_njy / flux, 0.01)  # never shown as 0
    return f"{magnitude_of(flux):.2f} ± {error:.2f} {band}"


def latest_caption(facts: Facts, curve: LightCurve, points: Points) -> Caption:
    """The latest sound detection with its own date, which may be before the last detection's."""
    detections = points.sound_detections()
    if ends_below_template(curve.flux_njy, curve.detected, curve.flagged):
        seen = curve.unflagged().detections()  # as in lists, even if cleaning passes over it
        detections.append(Detection(*(float(column[-1]) for column in seen.columns[:4])))
    if not detections:
        why = "every detection is flagged" if facts["n_detections"] else "it has no detection"
        return Caption("Latest magnitude", "none", why)
    latest = detections[-1]
    note = date_text(latest.mjd, DAY)
    if facts["age_days"] and (days := facts["start_mjd"] + facts["age_days"] - latest.mjd) >= 1.5:
        note += f", {days:,.0f} days ago"
    if facts["last_mjd"] - latest.mjd > 1:
        note += "; later detections are flagged or outliers"
    if latest.flux_njy <= 0:
        note += f"; {-latest.flux_njy / 1000:,.2f} µJy fainter than in the template"
    elif latest.raised_njy:
        note += f"; measured as {magnitude_of(latest.flux_njy):.2f}"
    return Caption("Latest magnitude", _value(latest), note)


def _changes(facts: Facts) -> Iterator[Caption]:
    if facts["trend"]:
        rate = facts["rise_rate"]
        yield Caption("Trend", facts["trend"], f"{abs(rate):.2g} mag a day" if rate else "")
    if facts["colour"] is not None:
        yield Caption("g − r", f"{facts['colour']:+.2f}")


def redshift_caption(facts: Facts) -> Caption | None:
    """The best redshift, as lists show it. The note has the others, and any that was set aside."""
    known, set_aside = distances_of(facts), facts["redshift_set_aside"]
    if not (known or set_aside):
        return None
    notes = [f"Also {' and '.join(map(str, known[1:]))}."] if known[1:] else []
    if facts["z_estimate"] is not None:
        notes.append("The estimate holds only if it is a supernova.")
    if set_aside:
        notes.append(f"Set aside: {set_aside}.")
    return Caption("Best redshift", str(known[0]) if known else "none", " ".join(notes))


def _estimates(facts: Facts) -> Iterator[Caption]:
    if redshift := redshift_caption(facts):
        yield redshift
    if luminosity := absolute_magnitude_text(facts):
        apart = ", without your team's redshift" * (facts["team_redshift"] is not None)
        yield Caption(
            "Absolute magnitude", luminosity, f"Of the brightest detection so far{apart}."
        )
    if facts["unusual"] is not None:
        yield Caption("Unusual, 0 to 1", probability_text(facts["unusual"]))


def peak_in_words(forecast: Forecast) -> Peak:
    """Where the peak and the days' magnitudes disagree, give the range between the two."""
    if not forecast.contradicts_its_peak:
        return Peak(
            f"{date_text(forecast.peak_mjd, DAY)} ± {forecast.peak_mjd_error:.1f} d",
            f"{forecast.peak_magnitude:.2f} ± {forecast.peak_magnitude_error:.2f} {forecast.band}",
        )
    times = sorted((forecast.peak_mjd, forecast.mjd + forecast.brightest_day))
    magnitudes = forecast.peak_magnitude, min(forecast.magnitudes)
    return Peak(
        _range(date_text(mjd, DAY) for mjd in times),
        f"{_range(f'{one:.1f}' for one in magnitudes)} {forecast.band}",
        "The peak is unsure: its own estimate and the daily forecast disagree.",
    )


def _range(ends: Iterable[str]) -> str:
    return " to ".join(dict.fromkeys(ends))


def _forecast(forecast: Forecast, facts: Facts) -> Iterator[Caption]:
    what = facts["forecast_as"]
    is_sure = (probability_in(facts, what) or 0.0) >= SURE_FORECAST
    caveat = "" if is_sure else f"Peak and forecast hold only if it is a {what}."
    peak = peak_in_words(forecast)
    yield Caption("Peak date", peak.date, caveat)
    yield Caption("Peak magnitude", peak.magnitude, peak.doubt)
    for days in FORECAST_DAYS:
        if estimate := forecast.after(days):
            label = f"Forecast {date_text(forecast.mjd + days, DAY)}"
            yield Caption(label, f"{estimate.value:.2f} ± {estimate.error:.2f} {forecast.band}")


def _dates(facts: Facts) -> Iterator[Caption]:
    if facts["age_days"] is None:
        return
    yield Caption("Age", age_in_words(facts))
    if facts["exploded_after_mjd"] and facts["forecast_as"]:
        window = _range(date_text(facts[name], DAY) for name in ("exploded_after_mjd", "start_mjd"))
        days = facts["start_mjd"] - facts["exploded_after_mjd"]
        note = f"At most {days:.1f} days before it was first seen, if it rose as a supernova does."
        yield Caption("Exploded", window, note)
    if facts["non_detection_mjd"]:
        yield Caption("Last non-detection", date_text(facts["non_detection_mjd"]))
    if facts["start_mjd"] != facts["first_mjd"]:
        yield Caption("First seen, by packet", date_text(facts["start_mjd"]))
    yield Caption("First detection", date_text(facts["first_mjd"]))
    yield Caption("Last detection", date_text(facts["last_mjd"]))


def _counts(facts: Facts, curve: LightCurve) -> Iterator[Caption]:
    seen = curve.detections()
    n_negative = int((seen.flux_njy <= 0).sum())
    note = f"{n_negative:,} of them negative" if n_negative else ""
    yield Caption("Detections", f"{len(seen):,}", note)
    note = f"It is {crowd_in_words(facts['crowd'])}." if facts["crowd"] else ""
    yield Caption("Nights", f"{facts['n_nights']:,}", note)


def _points(curve: LightCurve, points: Points) -> Caption:
    """The parts add up to the whole."""
    parts = [f"{count:,} {use}" for use, count in points.tally().items()]
    if points.n_combined:
        parts.append(f"{points.n_combined:,} combined with another of the same night")
    return Caption("Points", f"{len(curve):,}", "; ".join(parts))
