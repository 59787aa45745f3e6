"""Sum an explanation up in a few sentences, such as "the flat r and i of the last six nights"."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from broker.classifier.answer import Answer
from broker.classifier.classes import probability_text
from broker.photometry.bands import band_name
from broker.photometry.cleaning.nights import by_night
from broker.photometry.curve import LightCurve
from broker.photometry.units import magnitudes_from_flux
from broker.studies.withholding import Stretch, Withholding

NOTICEABLE_EFFECT = 0.4  # in log-odds: a factor of 1.5
NOTICEABLE_CHANGE, STILL_SURE = 0.02, 0.9  # in probability
BAND_SHARE = 1 / 3  # of the weightiest band's effect, for another to be named beside it
MOST_NAMED_BANDS = 3
FLAT_PER_DAY, FLAT_DAYS = 0.015, 4.0  # magnitudes; a type II's plateau fades by about 0.01 a day
SURE_SIGMAS = 2.0
_NUMBERS = ("", "", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def effect_range(effects: pd.Series) -> tuple[float, float]:
    """For a chart's axis, on which slight effects must look slight."""
    least = NOTICEABLE_EFFECT
    return 1.15 * min(effects.min(), -least), 1.15 * max(effects.max(), least)


def verdict(answer: Answer) -> str:
    if answer.top_class is None:
        because = f": {answer.reason}" if answer.reason else ""
        return f"It is not classified ({answer.status.replace('_', ' ')}){because}."
    kind = f", most likely {answer.other_kind}" if answer.other_kind else ""
    return (
        f"The answer is {answer.top_class} ({probability_text(answer.top_probability or 0)}){kind}."
    )


def reasons(
    withholding: Withholding, stretch: Stretch, without: pd.Series, facts: pd.DataFrame
) -> Iterator[str]:
    """Sentences on the weightiest stretch of nights, and on the weightiest group of facts."""
    answer = withholding.answer
    if answer.reason:
        yield f"Its context counts against a supernova: {answer.reason}."
    if without["effect"] < NOTICEABLE_EFFECT:
        yield "No few nights of the light curve decide it."
    else:
        what = _stretch_in_words(withholding, stretch)
        then = f"without {'that night' if without['n_nights'] == 1 else 'those nights'}"
        strongest = f"The light curve's strongest evidence is {what}"
        if without["probability"] >= STILL_SURE:
            yield f"{strongest}, but the rest agrees: {then}, it would still be {_called(without)}."
        else:
            is_decisive = without["top_class"] != answer.top_class
            is_decisive &= not (facts["effect"] > without["effect"]).any()
            start = f"It rests mostly on {what}" if is_decisive else strongest
            yield f"{start}: {then}, {outcome(answer, without)}."
    groups = [row for row in facts.to_dict("records") if is_changed(answer, row)]
    if groups and not answer.reason:
        group = max(groups, key=lambda row: abs(row["effect"]))
        yield f"Without the facts under “{group['group']}”, {outcome(answer, group)}."


def is_changed(answer: Answer, without: Any) -> bool:
    """Whether the answer is noticeably another, in a row of one of `Withholding`'s tables."""
    change = abs(without["probability"] - answer.top_probability)
    return bool(without["top_class"] != answer.top_class or change >= NOTICEABLE_CHANGE)


def _called(without: Any) -> str:
    return f"{without['top_class']} ({probability_text(without['top_probability'])})"


def outcome(answer: Answer, without: Any) -> str:
    """What becomes of the answer, in such a row."""
    if pd.isna(without["probability"]):
        return "there would be no answer"
    if without["top_class"] != answer.top_class:
        return f"it would be {_called(without)}"
    after = probability_text(without["probability"])
    if after == probability_text(answer.top_probability or 0):
        return f"it would still be {answer.top_class} ({after})"
    return f"{answer.top_class} would {'fall' if without['effect'] > 0 else 'rise'} to {after}"


def _stretch_in_words(withholding: Withholding, stretch: Stretch) -> str:
    curve, is_inside = withholding.question.curve, withholding.points_in(stretch)
    points = by_night(curve[is_inside])
    when = _nights_in_words(withholding, stretch)
    if not points.detected.any():
        return f"the non-detections of {when}"
    effects = withholding.bands(is_inside).set_index("band")["effect"]
    if (weighty := effects[effects >= BAND_SHARE * effects.max()]).empty:  # only together
        weighty = effects
    named = weighty.nlargest(MOST_NAMED_BANDS).index
    by_trend: dict[str, list[str]] = {}
    for wavelength_aa in np.unique(points.wavelength_aa).tolist():
        if (name := band_name(wavelength_aa)) in named:
            trend = _trend(points[points.wavelength_aa == wavelength_aa])
            by_trend.setdefault(trend, []).append(_short(name, curve))
    phrases = [
        f"the {trend} {_listed(names)}" if trend else f"the {_listed(names)} points"
        for trend, names in by_trend.items()
    ]
    return f"{_listed(phrases)} of {when}"


def _nights_in_words(withholding: Withholding, stretch: Stretch) -> str:
    curve, count = withholding.question.curve, stretch.stop - stretch.first
    nights = "night" if count == 1 else f"{_NUMBERS[count] if count < 10 else count} nights"
    if count == withholding.n_nights:
        return "its only night"
    if stretch.stop == withholding.n_nights:
        return f"the last {nights}"
    if stretch.first == 0:
        return f"the first {nights}"
    days = curve.mjd[withholding.points_in(stretch)] - curve.mjd[curve.detected][0]
    first, last = round(days[0]), round(days[-1])
    when = f"of day {first}" if count == 1 else f"from day {first} to day {last}"
    return f"the {nights} {when}".replace("day -", "day −")


def _trend(points: LightCurve) -> str:
    """A word for one band's points, or none if they show nothing for sure."""
    seen = points[points.detected & (points.flux_njy > 0)]
    if not len(seen):
        return "negative" if points.detected.any() else "undetected"
    if len(seen) < 2:
        return ""
    mags, errors = magnitudes_from_flux(seen.flux_njy, seen.flux_err_njy)
    errors, days, top = np.hypot(errors, 0.02), seen.mjd - seen.mjd[0], int(mags.argmin())
    below_top = (mags - mags[top]) / np.hypot(errors, errors[top])
    if min(below_top[0], below_top[-1]) > SURE_SIGMAS:
        return "peaking"
    (slope, _), covariance = np.polyfit(days, mags, 1, w=1 / errors, cov="unscaled")
    error = np.sqrt(covariance[0, 0])
    if abs(slope) > max(FLAT_PER_DAY, SURE_SIGMAS * error):
        return "fading" if slope > 0 else "rising"
    return "flat" if max(abs(slope), error) <= FLAT_PER_DAY and days[-1] >= FLAT_DAYS else ""


def _short(band: str, curve: LightCurve) -> str:
    """Only the letter, where all of a curve's bands differ only in that."""
    names = map(band_name, np.unique(curve.wavelength_aa).tolist())
    is_one_set = all(name[:-1] == band[:-1] for name in names) and band[-1] in "ugrizy"
    return band[-1] if is_one_set and not band.startswith("bessell") else band


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), words[-1])))
