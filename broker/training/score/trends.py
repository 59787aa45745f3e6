"""How often real objects are called rising or fading, by what they went on to do."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from broker.base import markdown
from broker.context.record import AGN, STAR
from broker.photometry.curve import LightCurve
from broker.photometry.summary import Summary
from broker.training.data.datasets import Datasets
from broker.training.data.outcomes import Outcome
from broker.training.data.samples import Labelled, Part

WEEK_DAYS, HALF_MAGNITUDE = 7.5, 10**0.2
EARLY_DAYS = (-25.0, -5.0)  # from the peak
PAST_PEAK_DAYS = ((2.0, 5.0), (5.0, 15.0), (15.0, 100.0))
STEADY = "Ia, 5 days or more before the peak, and 0.5 mag up in a week"
LAST_ALERTS = 10  # of a variable, so that no long light curve outweighs the rest

Cases = Iterator[tuple[str, LightCurve]]


def _has_gained(known: LightCurve) -> bool:
    seen = known.detections()
    own = (seen.wavelength_aa == seen.wavelength_aa[-1]) & (seen.mjd >= seen.mjd[-1] - WEEK_DAYS)
    earlier = seen.flux_njy[own & (seen.flux_njy > 0)]
    return bool((HALF_MAGNITUDE * earlier < seen.flux_njy[-1]).any())


def _alerts(curve: LightCurve) -> list[LightCurve]:
    return [curve.until(mjd) for mjd in np.unique(curve.mjd[curve.detected])]


def by_phase(supernovae: Sequence[Labelled]) -> Cases:
    for item in supernovae:
        if (peak := Outcome.of(item.curve).peak) is None:
            continue
        for known in _alerts(item.curve):
            days = known.mjd[-1] - peak.mjd
            if EARLY_DAYS[0] <= days <= EARLY_DAYS[1]:
                is_steady = item.label == "Ia" and _has_gained(known)
                yield STEADY if is_steady else "other alerts as early", known
            for low, high in PAST_PEAK_DAYS:
                if low < days <= high:
                    yield f"{low:g} to {high:g} days past the peak", known


def _flattened(objects: Sequence[Labelled]) -> Cases:
    rng = np.random.default_rng(0)
    for item in objects:
        if len(seen := item.curve.detections()) > 1:
            flux = rng.normal(np.median(seen.flux_njy), seen.flux_err_njy)
            yield "a constant, with real dates and errors", replace(seen, flux_njy=flux)


def _variables(objects: Sequence[Labelled]) -> Cases:
    for item in objects:
        if item.label in (STAR, AGN) and not item.source.startswith("fink_"):  # chosen as rising
            for known in _alerts(item.curve)[-LAST_ALERTS:]:
                yield "variable stars and AGN", known


def tally(cases: Cases) -> dict[str, Counter[str | None]]:
    found: dict[str, Counter[str | None]] = defaultdict(Counter)
    for name, curve in cases:
        found[name][Summary.of(curve).trend] += 1
    return found


def table(data: Datasets, part: Part) -> str:
    real = data.real
    sets = (
        ("ZTF", by_phase(real["ztf"][part])),
        ("ZTF", _flattened(real["ztf"][part])),
        ("ZTF", _variables(real["alerts"][part])),
        ("Deep Ia", by_phase(real["deep_ia"][part])),
    )
    rows = [
        [f"{survey}: {name}", f"{n.total():,}"]
        + [f"{n[trend] / n.total():.1%}" for trend in ("rising", "fading")]
        for survey, cases in sets
        for name, n in sorted(
            tally(cases).items(), key=lambda pair: -pair[1]["rising"] / pair[1].total()
        )
    ]
    return markdown.table(["", "Alerts", "`rising`", "`fading`"], rows)
