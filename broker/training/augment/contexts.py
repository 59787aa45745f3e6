"""Contexts for examples, borrowed from real training objects of the same class.

Whether an example has a redshift, or a packet's facts, is drawn alike for every class. A fact that
has no rule here is copied as it is: with the host if its name begins `host_`, and else with the
packet.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from broker.classifier.classes import ARTEFACT
from broker.context.record import AGN, NO_CONTEXT, REDSHIFT_FACTS, STAR, TEMPLATE_FACTS, Context
from broker.photometry.curve import LightCurve
from broker.photometry.times import NIGHT_DAYS
from broker.training.augment.chance import jittered, pick
from broker.training.data.real_sky import SUPERNOVA, UNLABELLED
from broker.training.data.samples import Labelled
from broker.training.kinds import (
    ASTEROID,
    CV,
    KILONOVA,
    LOCAL_KINDS,
    OTHER_KINDS,
    STRANGE,
    TDE,
    observers_class,
)

FARTHEST_HOST = 0.2  # the default catalogues have almost no galaxy beyond this redshift
NEIGHBOURS = 25  # a host is borrowed from among this many objects either side in redshift
OWN_PAST_DAYS = 150.0  # a supernova that was first seen less long ago was simply seen rising
ANYWHERE = 0.06  # how often a position is drawn from the whole sky, as ZTF's types avoid the plane
WRONG_POOL = 0.06  # how often a packet is borrowed from any class, as the pools are small
FIRST_SEEN_NOW = (
    0.45  # of transients: the packets that we have are late ones, whose start is cut off
)
OBLIQUITY = math.radians(23.439)
ASTEROID_LATITUDE_DEGREES = 8.0  # their mean distance from the ecliptic

HOST_PREFIX = "host_"
# Each of these has a rule in this package that draws it.
DRAWN_FACTS = {*REDSHIFT_FACTS, "ra", "dec", "mwebv", "simulated", "template_flux_njy"}
DRAWN_FACTS |= {"host_arcsec", "nearest_arcsec", "star_score", "first_seen_mjd", "n_times_seen"}
DRAWN_FACTS |= {*TEMPLATE_FACTS.values(), *(f"nearest_{band}_mag" for band in "gri")}
DRAWN_FACTS |= {"real_bogus", "extendedness", "motion_arcsec"}
# No example has these: labels were made from them, so a network would learn nothing else.
WITHHELD_FACTS = {
    "known_kind",
    "known_as",
    "sherlock_class",
    "tns_name",
    "tns_type",
    "asteroid_arcsec",
}
FACT_MISSING = 0.15  # how often a packet lacks each of its facts


def _copied_facts(context: Context, *, of_host: bool) -> dict[str, Any]:
    return {
        name: value
        for name, value in context.known.items()
        if name not in DRAWN_FACTS | WITHHELD_FACTS and name.startswith(HOST_PREFIX) == of_host
    }


class _Packet(NamedTuple):
    earlier_days: float
    sightings_per_detection: float
    copied: dict[str, Any]


def _packet_of(item: Labelled, is_transient: bool) -> _Packet | None:
    context, seen = item.context, item.curve.mjd[item.curve.detected]
    if not (context.first_seen_mjd and context.n_times_seen and len(seen)):
        return None
    earlier = max(float(seen[0]) - context.first_seen_mjd, 0.0)
    if is_transient and earlier < OWN_PAST_DAYS:
        earlier = min(earlier, 5.0)
    return _Packet(
        earlier_days=earlier,
        sightings_per_detection=context.n_times_seen / len(seen),
        copied=_copied_facts(context, of_host=False),
    )


def _host_group(label: str) -> str:
    """Those kinds of which no real one is known live where type II do."""
    if label in (KILONOVA, STRANGE):
        return "II"
    if label in (ARTEFACT, ASTEROID):  # near a galaxy only by chance
        return STAR
    return label if label in OTHER_KINDS else observers_class(label)


class Contexts:
    def __init__(self, objects: Sequence[Labelled]) -> None:
        self._packets: dict[str, list[_Packet]] = defaultdict(list)
        self._placed: dict[str, list[Labelled]] = defaultdict(list)
        for item in sorted(objects, key=lambda item: item.true_redshift or 0.0):
            if item.label == UNLABELLED:
                continue
            group = item.label if item.label in OTHER_KINDS else SUPERNOVA
            if packet := _packet_of(item, is_transient=group in (SUPERNOVA, TDE)):
                self._packets[group].append(packet)
            is_placed = item.context.position and item.label != ASTEROID
            if is_placed and (item.true_redshift or item.label in OTHER_KINDS):
                self._placed[_host_group(item.label)].append(item)
        self._redshifts = {
            label: np.array([item.true_redshift or 0.0 for item in own])
            for label, own in self._placed.items()
        }

    def host_like(self, label: str, redshift: float | None, rng: Generator) -> Context:
        """What the catalogue said, right, wrong or nothing, of a real object at that redshift."""
        label = _host_group(label)
        if not (pool := self._placed[label]):
            return NO_CONTEXT
        if redshift is None:
            return host_of(pick(pool, rng).context, rng)
        if redshift > FARTHEST_HOST:  # only a galaxy that lies in front by chance
            return self.host_like(STAR, None, rng)
        place = self._redshifts[label].searchsorted(redshift) + rng.integers(
            -NEIGHBOURS, NEIGHBOURS
        )
        like = pool[min(max(int(place), 0), len(pool) - 1)]
        return host_of(like.context, rng, redshift / (like.true_redshift or redshift))

    def position_like(self, label: str, in_the_plane: bool, rng: Generator) -> Context:
        """`in_the_plane` is whether the survey covers it. If not, stars lie where all else does."""
        if rng.random() < ANYWHERE:
            return Context(ra=rng.uniform(0, 360), dec=math.degrees(math.asin(rng.uniform(-1, 1))))
        if label == ASTEROID:
            return _near_the_ecliptic(rng)
        pool = self._placed[_host_group(label) if in_the_plane and label in LOCAL_KINDS else "Ia"]
        if not pool or not (position := pick(pool, rng).context.position):
            return NO_CONTEXT
        ra, dec = (rng.normal(degrees, 3) for degrees in position)
        return NO_CONTEXT.updated({"ra": ra % 360, "dec": min(max(dec, -90), 90)})

    def packet_like(
        self, label: str, whole: LightCurve, known: LightCurve, rng: Generator
    ) -> Context:
        """The place's past. `known` is the part of the `whole` light curve that the example has."""
        if not self._packets:
            return NO_CONTEXT
        group = label if label in (*LOCAL_KINDS, AGN) else SUPERNOVA
        if rng.random() < WRONG_POOL or group not in self._packets:
            group = pick(list(self._packets), rng)
        elif label == CV and rng.random() < 0.15 and SUPERNOVA in self._packets:
            group = SUPERNOVA  # a dwarf nova, too faint to be seen at rest
        packet = pick(self._packets[group], rng)
        earlier_days = jittered(packet.earlier_days, 0.5, rng)
        if group == SUPERNOVA and rng.random() < FIRST_SEEN_NOW:
            earlier_days = 0.0
        seen = whole.mjd[whole.detected]
        first_mjd, last_mjd = float(seen[0]) - earlier_days, known.mjd[-1]
        n_seen = float(max(np.count_nonzero(seen <= last_mjd), np.count_nonzero(known.detected)))
        if last_mjd - first_mjd > NIGHT_DAYS:  # weak sightings, which make no alert, add up in time
            n_seen *= max(jittered(packet.sightings_per_detection, 0.3, rng), 1.0)
        return NO_CONTEXT.updated(
            {"first_seen_mjd": first_mjd, "n_times_seen": n_seen, **packet.copied}
        )


def _near_the_ecliptic(rng: Generator) -> Context:
    longitude = rng.uniform(0, 2 * math.pi)
    latitude = math.radians(min(max(rng.laplace(0, ASTEROID_LATITUDE_DEGREES), -80), 80))
    x, y = math.cos(latitude) * math.cos(longitude), math.cos(latitude) * math.sin(longitude)
    z, cos, sin = math.sin(latitude), math.cos(OBLIQUITY), math.sin(OBLIQUITY)
    ra, dec = math.atan2(y * cos - z * sin, x), math.asin(y * sin + z * cos)
    return Context(ra=math.degrees(ra) % 360, dec=math.degrees(dec))


def host_of(context: Context, rng: Generator, farther: float = 1.0) -> Context:
    if context.redshift is None or context.host_arcsec is None:
        return NO_CONTEXT
    return Context(
        redshift=jittered(context.redshift * farther, 0.01, rng),
        redshift_err=context.redshift_err and context.redshift_err * farther,
        redshift_kind=context.redshift_kind,
        redshift_source=context.redshift_source,
        host_arcsec=jittered(context.host_arcsec / farther, 0.2, rng),
    ).updated(_copied_facts(context, of_host=True))


def partly_known(packet: Context, rng: Generator) -> Context:
    """Tables and other surveys have only some of a packet's facts."""
    missing = [name for name in packet.known if rng.random() < FACT_MISSING]
    return packet.updated(dict.fromkeys(missing))
