"""A supernova's radioactive tail, which Rubin sees for months after ZTF has lost it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from broker.training.augment.relocate import Source
from broker.training.kinds import IA_SUBTYPES

LEAST_AGE_DAYS, DARK_DAYS = 25.0, 400.0  # from the peak, in the rest frame
BLUE_AA, RED_AA = 4_500.0, 6_200.0
FAINTEST_BAND = 0.15  # against the red: an optical band that was lost earlier is not dark


class _Fading(NamedTuple):
    """How many magnitudes a class has usually lost by these days after its peak."""

    days: tuple[float, ...]
    blue: tuple[float, ...]
    red: tuple[float, ...]


_IA = _Fading((25, 40, 120, 400), (0, 0.7, 2.0, 6.2), (0, 0.7, 3.1, 7.6))
_SLOW = _Fading((25, 400), (0, 5.0), (0, 4.3))
_FADINGS = {
    **dict.fromkeys(("Ia", *IA_SUBTYPES), _IA),
    "Ibc": _Fading((25, 45, 400), (0, 0.6, 6.2), (0, 0.7, 7.0)),
    "II": _Fading((0, 80, 100, 400), (0, 1.6, 3.4, 6.0), (0, 0.8, 2.4, 5.4)),  # a plateau ends
}


def with_tail(source: Source, last_mjd: float) -> Source:
    """Go on from the last detection as its class does, if that came well after the peak."""
    stretch = 1 + (source.item.true_redshift or 0.0)
    age_days = (last_mjd - source.peak_mjd) / stretch
    join, bands = int(last_mjd - source.item.curve.mjd[0]), np.array(source.bands_aa)
    at_join = np.sinh(source.surface[join])
    red = float(np.interp(RED_AA, bands, at_join))
    if not LEAST_AGE_DAYS < age_days < DARK_DAYS - 1 or red <= 0:
        return source
    at_join = np.maximum(at_join, FAINTEST_BAND * red * (bands > BLUE_AA))

    fading = _FADINGS.get(source.item.label, _SLOW)
    ages = np.arange(age_days, DARK_DAYS, 1 / stretch)
    in_blue, in_red = (np.interp(ages, fading.days, own) for own in (fading.blue, fading.red))
    redness = np.interp(bands / stretch, (BLUE_AA, RED_AA), (0, 1))
    magnitudes = np.outer(in_blue, 1 - redness) + np.outer(in_red, redness)
    tail = np.arcsinh(at_join * 10 ** (-0.4 * (magnitudes - magnitudes[0])))
    tail[-1] = 0.0  # which answers for all later days
    return replace(
        source,
        surface=np.concatenate([source.surface[:join], tail], dtype=np.float32),
        trusted=np.concatenate([source.trusted[:join], np.ones(len(tail), bool)]),
    )
