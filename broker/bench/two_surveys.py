"""Some of the replay's objects under two ids, through the other brokers.

Half are one source that both ZTF and Rubin see, and half are two close sources that Rubin sees.
"""

import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from broker.alerts.replay import Packet
from broker.bench import wrapped
from broker.bench.wrapped import Message, Sighting
from broker.photometry.bands import LSST_AA, ZTF_AA
from broker.photometry.curve import LightCurve

ONE_OBJECT_IN = 10
TWICE_SHARE = 0.2  # of the detections come through two brokers
ZTF_IDS_FROM = 5 * 10**11  # above all of PLAsTiCC's
NEIGHBOUR_IDS_FROM = 6 * 10**11
APART_DEGREES, NEIGHBOUR_DEGREES = 0.5 / 3600, 1.5 / 3600
N_SEEN_IN_TURN = 4  # so neighbours are linked at first, and parted once one visit detects both


class Split(NamedTuple):
    packets: list[Packet]  # one for each detection
    repeats: dict[int, Packet]  # through a second broker, by the place of the first
    curves: dict[str, LightCurve]
    pairs: list[tuple[Sighting, Sighting]]


def _place(object_id: str) -> tuple[float, float]:
    rng = random.Random(object_id)
    return rng.uniform(0, 360), rng.uniform(-30, 10)


def _halves(object_id: str, curve: LightCurve) -> tuple[Sighting, Sighting]:
    """ZTF gets g, r and i on every other night."""
    in_ztf = np.isin(curve.wavelength_aa, LSST_AA[1:4]) & (curve.mjd // 1 % 2 == 0)
    mjd, wavelength, *values = curve[in_ztf].columns
    renamed = LightCurve.of(mjd, np.interp(wavelength, LSST_AA[1:4], ZTF_AA), *values)
    ra, dec = _place(object_id)
    ztf_id = str(ZTF_IDS_FROM + int(object_id))
    return (
        Sighting("rubin", object_id, 0, curve[~in_ztf], ra, dec),
        Sighting("ztf", ztf_id, 0, renamed, ra, dec + APART_DEGREES),
    )


def _neighbours(object_id: str, curve: LightCurve) -> tuple[Sighting, Sighting]:
    """The second is twice as bright."""
    number, (ra, dec) = np.cumsum(curve.detected), _place(object_id)
    first, second = (
        replace(curve, detected=curve.detected & ((number % 2 == turn) | (number > N_SEEN_IN_TURN)))
        for turn in (0, 1)
    )
    second = second.with_fluxes(2 * curve.flux_njy, curve.flux_err_njy)
    other_id = str(NEIGHBOUR_IDS_FROM + int(object_id))
    return (
        Sighting("rubin", object_id, 0, first, ra, dec),
        Sighting("rubin", other_id, 0, second, ra, dec + NEIGHBOUR_DEGREES),
    )


def _as_of(whole: Sighting, mjd: float) -> Sighting | None:
    """At its last detection until then."""
    times = whole.curve.until(mjd).detections().mjd
    if not len(times):
        return None
    return replace(whole, alert_id=len(times), curve=whole.curve.until(times[-1]))


def _through_two_brokers(
    own: Sighting, other: Sighting | None, rng: random.Random
) -> list[Message]:
    ways = [lambda: wrapped.fink(own, photo_z=0.3), lambda: wrapped.babamul(own, other)]
    if own.survey == "rubin":
        ways.append(lambda: wrapped.lasair(own, full=rng.random() < 0.5))
    chosen = rng.sample(range(len(ways)), 1 + (rng.random() < TWICE_SHARE))
    return [ways[place]() for place in sorted(chosen)]  # so the first has the id, if either has


def through_brokers(
    packets: Sequence[Packet], curves: Mapping[str, LightCurve], rng: random.Random
) -> Split:
    makers = {1: _halves, 3: _neighbours}
    pairs = {
        name: make(name, curve)
        for name, curve in curves.items()
        if (make := makers.get(int(name) % ONE_OBJECT_IN))
    }
    split = Split(list(packets), {}, dict(curves), list(pairs.values()))
    split.curves.update((one.object_id, one.curve) for pair in split.pairs for one in pair)
    for place, packet in enumerate(packets):
        if (name := packet.key.partition(":")[2]) not in pairs:
            continue
        one = rng.choice([one for one in pairs[name] if packet.mjd in one.curve.detections().mjd])
        other = next((other for other in pairs[name] if other.survey != one.survey), None)
        own, match = _as_of(one, packet.mjd), other and _as_of(other, packet.mjd)
        assert own is not None
        split.packets[place], *repeats = (
            Packet(packet.mjd, (key or b"").decode(), value)
            for key, value in _through_two_brokers(own, match, rng)
        )
        split.repeats.update((place, repeat) for repeat in repeats)
    return split
