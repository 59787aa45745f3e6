"""An object as it is known at its first alert, or later in that night."""

from enum import Enum, auto

import numpy as np
from numpy.random import Generator

from broker.classifier.classes import ARTEFACT
from broker.photometry.curve import LightCurve
from broker.photometry.times import NIGHT_DAYS
from broker.training.augment.chance import choose, jittered, log_uniform, pick_number
from broker.training.kinds import ASTEROID

MINUTE_DAYS = 1 / 1_440
AT_ONCE_DAYS = (0.5 * MINUTE_DAYS, 4 * MINUTE_DAYS)  # before an asteroid has left its place
LATER_DAYS = (4 * MINUTE_DAYS, 180 * MINUTE_DAYS)
REPEATED, ASTEROID_REPEATED = 0.6, 0.85  # of the first nights that have one detection
SLOW_ASTEROIDS = 0.03  # near their turning points, or far out
FLIPPED = 0.35  # of an artefact's further detections in a night: its sign follows the seeing


class Age(Enum):
    FIRST_ALERT = auto()
    FIRST_NIGHT = auto()
    LATER = auto()


# These say only what a network sees often. Its prior for a first night is set when it is fitted.
_AGES = {Age.FIRST_ALERT: 0.11, Age.FIRST_NIGHT: 0.12, Age.LATER: 0.77}
_AGES_BY_KIND = {
    ARTEFACT: {Age.FIRST_ALERT: 0.22, Age.FIRST_NIGHT: 0.3, Age.LATER: 0.48},
    ASTEROID: {Age.FIRST_ALERT: 0.55, Age.FIRST_NIGHT: 0.38, Age.LATER: 0.07},
}


def age_for(label: str, rng: Generator) -> Age:
    return choose(_AGES_BY_KIND.get(label, _AGES), rng)


def as_first_known(curve: LightCurve, age: Age, label: str, rng: Generator) -> LightCurve:
    """Cut a light curve at its first detection, or at a later moment of that night."""
    seen = curve.mjd[curve.detected]
    if age is Age.FIRST_ALERT:
        return curve.until(seen[0])
    if len(again := seen[1:][seen[1:] < seen[0] + NIGHT_DAYS]):
        return curve.until(again[0] if rng.random() < 0.5 else pick_number(again, rng))
    if rng.random() < (ASTEROID_REPEATED if label == ASTEROID else REPEATED):
        return _seen_again(curve.until(seen[0]), label, rng)
    return curve.until(seen[0] + NIGHT_DAYS)


def _seen_again(curve: LightCurve, label: str, rng: Generator) -> LightCurve:
    """Add one to three visits in the band of the only detection, as a survey that repeats does."""
    is_at_once = rng.random() < (1 - SLOW_ASTEROIDS if label == ASTEROID else 0.45)
    days = log_uniform(*(AT_ONCE_DAYS if is_at_once else LATER_DAYS), rng)
    count = choose({1: 0.75, 2: 0.17, 3: 0.08}, rng)
    first = curve.detections()[np.zeros(count, int)]
    scatter = jittered(0.4 if label == ARTEFACT else 0.02, 1.0, rng)  # as a share of the flux
    err = first.flux_err_njy * jittered(1.0, 0.15, rng)
    noise = np.hypot(1.2 * err, scatter * first.flux_njy) * rng.standard_normal(count)
    is_flipped = rng.random(count) < (FLIPPED if label == ARTEFACT else 0.0)
    flux = np.where(is_flipped, -first.flux_njy, first.flux_njy) + noise
    mjd = curve.mjd[-1] + days * np.arange(1, count + 1) / count**0.5
    detected = np.abs(flux) > 3 * err  # its first detection may itself be a weak one
    return curve.merged(LightCurve.of(mjd, first.wavelength_aa, flux, err, detected)[detected])
