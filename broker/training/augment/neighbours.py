"""The catalogued source that lies nearest to an example, borrowed from real objects of its class.

Catalogues come in two styles, and each class is given both alike. ZTF's packets have PSF magnitudes
from Pan-STARRS, with a star score. Tables of hosts have total magnitudes, and go deeper.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from broker.classifier.classes import ARTEFACT
from broker.context.record import AGN, STAR
from broker.photometry.cosmology import dimming
from broker.photometry.units import NJY_ZERO_POINT
from broker.training.augment.chance import jittered, pick
from broker.training.data.real_sky import SUPERNOVA
from broker.training.data.samples import Labelled
from broker.training.kinds import ASTEROID, CV, SUPERNOVA_LABELS, TDE, observers_class

ON_TOP_ARCSEC = 1.5  # a nearer source is the variable itself
PACKET_DEPTH_MAG, TABLE_DEPTH_MAG = 22.4, 25.0
POINT_LIKE_MAG, PSF_LOSS = 22.0, 0.36  # a PSF misses this much more of a galaxy, per mag brighter
COLOUR_RANGE = (-0.8, 2.5)  # beyond it, a catalogue has mixed up two sources
MISSING = 0.1  # how often each magnitude is
LEAST_NEIGHBOURS = 25  # a host is borrowed from this many either side in redshift, or from a tenth

# The mean and spread of g − r, for the real sources whose colours we lack.
_COLOURS = {STAR: (0.75, 0.45), CV: (0.25, 0.35), AGN: (0.5, 0.35), ARTEFACT: (0.8, 0.4)}
_ANY_COLOUR = (0.8, 0.45)


class Neighbour(NamedTuple):
    arcsec: float
    r_mag: float
    g_r: float  # NaN if unknown, as is the next
    r_i: float
    star_score: float | None  # a packet's, whose magnitudes are a PSF's
    redshift: float = 0.0  # of the transient
    peak_mag: float = 0.0  # of the transient, or of the variable's largest change


def _magnitude(flux_njy: float) -> float:
    return NJY_ZERO_POINT - 2.5 * math.log10(flux_njy)


def _neighbour_of(item: Labelled) -> Neighbour | None:
    context, seen = item.context, item.curve.flux_njy[item.curve.detected]
    if not (context.nearest_arcsec and context.nearest_r_mag and seen.any()):
        return None
    g_r = (context.nearest_g_mag or math.nan) - context.nearest_r_mag
    r_i = context.nearest_r_mag - (context.nearest_i_mag or math.nan)
    if not all(COLOUR_RANGE[0] < colour < COLOUR_RANGE[1] for colour in (g_r, r_i)):
        g_r = r_i = math.nan
    return Neighbour(
        arcsec=context.nearest_arcsec,
        r_mag=context.nearest_r_mag,
        g_r=g_r,
        r_i=r_i,
        star_score=context.star_score,
        redshift=item.true_redshift or 0.0,
        peak_mag=_magnitude(np.abs(seen).max()),
    )


def _varied(source: Neighbour, label: str, rng: Generator) -> Neighbour:
    """With colours, and changed enough that it is no name for one object."""
    g_r, r_i = source.g_r, source.r_i
    if math.isnan(g_r):
        g_r = rng.normal(*_COLOURS.get(label, _ANY_COLOUR))
        r_i = rng.normal(0.5 * g_r, 0.17)
    offset, brightness, blue, red = rng.standard_normal(4).tolist()
    arcsec, r_mag = source.arcsec * math.exp(0.3 * offset), source.r_mag + 0.35 * brightness
    return Neighbour(arcsec, r_mag, g_r + 0.1 * blue, r_i + 0.07 * red, *source[4:])


def _by_chance(in_packet: bool, rng: Generator) -> Neighbour:
    """An unrelated source. The figures are those of ZTF's packets of asteroids."""
    spacing_arcsec, faintest = (8.5, PACKET_DEPTH_MAG) if in_packet else (6.0, 23.7)
    arcsec = min(rng.rayleigh(jittered(spacing_arcsec, 0.3, rng)), 30.0)
    star_score = pick((0.01, 0.1, 0.5, 0.5, 0.9, 0.99), rng)
    source = Neighbour(arcsec, faintest - rng.exponential(1.9), math.nan, math.nan, star_score)
    return _varied(source, "", rng)


class Neighbours:
    def __init__(self, objects: Sequence[Labelled]) -> None:
        self._hosts: dict[str, list[Neighbour]] = defaultdict(list)
        self._variables: dict[str, list[Neighbour]] = defaultdict(list)
        self._star_scores: dict[str, list[float]] = defaultdict(list)
        distinct = {(item.object_id, item.context.star_score): item for item in objects}
        for item in sorted(distinct.values(), key=lambda item: item.true_redshift or 0.0):
            if (source := _neighbour_of(item)) is None:
                continue
            is_transient = item.label in (*SUPERNOVA_LABELS, TDE)
            if source.star_score is not None:
                self._star_scores[SUPERNOVA if is_transient else item.label].append(
                    source.star_score
                )
            if not is_transient:
                self._variables[item.label].append(source)
            elif source.redshift and source.star_score is None:
                self._hosts[TDE if item.label == TDE else observers_class(item.label)].append(
                    source
                )
        self._redshifts = {
            label: np.array([host.redshift for host in own]) for label, own in self._hosts.items()
        }

    def host(self, label: str, redshift: float | None, rng: Generator) -> Neighbour | None:
        """A real host of that class, in total magnitudes, moved to that redshift."""
        group = label if label == TDE else observers_class(label)
        if group not in self._hosts:  # kinds of which no real one is known live where type II do
            group = "II"
        if not (pool := self._hosts.get(group)):
            return None
        if redshift is None:
            return _varied(pick(pool, rng), label, rng)
        reach = max(LEAST_NEIGHBOURS, len(pool) // 10)
        middle = int(self._redshifts[group].searchsorted(redshift))
        host = _varied(pick(pool[max(middle - reach, 0) : middle + reach], rng), label, rng)
        # A galaxy reddens as the 4,000 Å break moves through g, and later through r.
        redder = min(redshift, 0.35) - min(host.redshift, 0.35)
        farther = min(redshift, 0.8) - min(host.redshift, 0.8)
        dimmer = 2.5 * math.log10(dimming(redshift) / dimming(host.redshift))
        sizes = [dimming(z) ** 0.5 / (1 + z) ** 1.5 for z in (host.redshift, redshift)]
        return Neighbour(
            # In a nearby galaxy, the nearest source is a knot, and lies no farther off.
            arcsec=math.hypot(host.arcsec * min(sizes[0] / sizes[1], 1.3), 0.08),
            r_mag=max(host.r_mag + dimmer + 2 * host.g_r * farther, 10.5),
            g_r=host.g_r * (1 + 2 * redder),
            r_i=host.r_i + 0.7 * host.g_r * farther,
            star_score=None,
        )

    def facts(
        self, label: str, redshift: float | None, peak_njy: float, in_packet: bool, rng: Generator
    ) -> dict[str, Any]:
        """The nearest source's facts, as a packet or else as a table of hosts gives them."""
        source = self._own_source(label, redshift, peak_njy, in_packet, rng)
        depth_mag = rng.normal(*((PACKET_DEPTH_MAG, 0.3) if in_packet else (TABLE_DEPTH_MAG, 1.0)))
        if source is None or source.r_mag > depth_mag:
            source = _by_chance(in_packet, rng)
        star_score = source.star_score
        if star_score is None:
            scores = self._star_scores[label if label in _COLOURS else SUPERNOVA]
            star_score = pick(scores, rng) if scores else 0.5
        r_mag = source.r_mag
        magnitudes = {"g": r_mag + source.g_r, "r": r_mag, "i": r_mag - source.r_i}
        draw = rng.random()
        given = "" if draw < 0.12 else "r" if draw < 0.22 else "gri"
        return {
            "nearest_arcsec": source.arcsec,
            "star_score": min(jittered(star_score, 0.05, rng), 1.0) if in_packet else None,
            **{f"nearest_{b}_mag": magnitudes[b] for b in given if rng.random() > MISSING},
        }

    def _own_source(
        self, label: str, redshift: float | None, peak_njy: float, in_packet: bool, rng: Generator
    ) -> Neighbour | None:
        if label == ASTEROID:
            return None
        if label not in _COLOURS:
            if (host := self.host(label, redshift, rng)) is None or not in_packet:
                return host
            lost = PSF_LOSS * max(POINT_LIKE_MAG - host.r_mag, 0.0)
            return host._replace(r_mag=host.r_mag + jittered(lost, 0.35, rng))
        if not (pool := self._variables.get(label)):
            return None
        source = _varied(pick(pool, rng), label, rng)
        if source.arcsec > ON_TOP_ARCSEC:
            return source
        return source._replace(r_mag=source.r_mag - source.peak_mag + _magnitude(peak_njy))
