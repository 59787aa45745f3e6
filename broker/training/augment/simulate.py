"""Streams of augmented examples, drawn from training objects only."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np
from numpy.random import Generator

from broker.classifier.classes import OTHER
from broker.photometry.bands import LSST_AA
from broker.photometry.curve import LightCurve
from broker.training.augment import degrade
from broker.training.augment.relocate import Source, at_other_times, at_own_times, draw_move
from broker.training.data.samples import Labelled

ERRATIC = {"16", "65", "92"}  # PLAsTiCC's eclipsing binaries, M-dwarf flares and RR Lyrae
LOOKALIKES = {"6", "15"}  # microlensing and tidal disruptions, which pass for supernovae


class Example(NamedTuple):
    curve: LightCurve
    redshift: float | None


class Simulator(Protocol):
    def draw(self, label: str, rng: Generator) -> Example | None:
        """One whole light curve of that class, or None if this try was too faint."""


def _detectable(curve: LightCurve) -> bool:
    return bool(np.count_nonzero(curve.detected) >= 2)


class RealSimulator:
    """Real light curves stay in their own bands and times, and are only thinned and jittered."""

    def __init__(self, objects: Sequence[Labelled]) -> None:
        self._by_label: dict[str, list[Labelled]] = defaultdict(list)
        for item in objects:
            if _detectable(item.curve):
                self._by_label[item.label].append(item)

    def draw(self, label: str, rng: Generator) -> Example | None:
        own = self._by_label[label]
        item = own[rng.integers(len(own))]
        curve = item.curve
        if rng.random() < 0.8:
            curve = degrade.thin(degrade.jitter(curve, rng), rng)
        return Example(curve, item.context.redshift) if _detectable(curve) else None


class PlasticcSimulator:
    """PLAsTiCC objects at other redshifts, in each other's cadences and depths."""

    def __init__(self, objects: Sequence[Labelled], faint: Sequence[Labelled] = ()) -> None:
        """The `faint` objects say little of a class's shape, so each is drawn less often."""
        self._sources: dict[str, list[Source]] = defaultdict(list)
        weights: dict[str, list[float]] = defaultdict(list)
        kinds, sizes = np.unique([item.kind for item in objects], return_counts=True)
        size_of = dict(zip(kinds, sizes, strict=True))
        for group, weight in ((objects, 1.0), (faint, 0.4)):
            for item in group:
                if _detectable(item.curve):
                    self._sources[item.label].append(Source.of(item))
                    # Rare kinds of `other`, such as kilonovae, would hardly be seen otherwise.
                    share = weight / size_of.get(item.kind, 1) ** 0.5
                    weights[item.label].append(2 * share if item.kind in LOOKALIKES else share)
        self._odds = {label: np.cumsum(w) / np.sum(w) for label, w in weights.items()}
        everyone = [source for own in self._sources.values() for source in own]
        self._donors = [source for source in everyone if source.peak_snr < 40] or everyone
        pairs = [
            (i.true_redshift, i.context.redshift)
            for i in objects
            if i.true_redshift and i.context.redshift
        ]
        self._true_z, self._photo_z = np.array(sorted(pairs)).T

    def source(self, label: str, rng: Generator) -> Source:
        return self._sources[label][int(self._odds[label].searchsorted(rng.random()))]

    def draw(self, label: str, rng: Generator) -> Example | None:
        invented = label == OTHER and rng.random() < 0.08
        source = self.source(str(rng.choice(list(self._sources))) if invented else label, rng)
        curve, redshift = self._place(source, rng)
        curve = degrade.redetect(curve, rng)
        if invented and _detectable(curve):
            curve = self._invent(curve, rng)
        if redshift is None and source.item.context.redshift:
            redshift = source.item.context.redshift
        else:
            redshift = self._photo_redshift(redshift, rng)
        return Example(curve, redshift) if _detectable(curve) else None

    def _invent(self, curve: LightCurve, rng: Generator) -> LightCurve:
        return degrade.negated(curve) if rng.random() < 0.4 else degrade.flattened(curve, rng)

    def _place(self, source: Source, rng: Generator) -> Example:
        draw = rng.random()
        if draw < 0.08:
            return Example(degrade.thin(source.item.curve, rng), source.item.true_redshift)
        move, donor = draw_move(source, rng), self._donors[rng.integers(len(self._donors))]
        depth = np.exp(rng.normal(0, 0.25))
        if draw < 0.55:
            own_depth = rng.random() < 0.4
            sky = (source if own_depth else donor).depth_njy * depth
            return Example(at_own_times(source, move, sky, rng), move.redshift)
        cadence = donor.item.curve
        cadence = replace(cadence, flux_err_njy=cadence.flux_err_njy * depth)
        if rng.random() < 0.25:
            cadence = degrade.thin(cadence, rng)
        if not len(cadence):
            return Example(cadence, None)
        erratic = source.item.kind in ERRATIC
        return Example(at_other_times(source, move, cadence, rng, erratic=erratic), move.redshift)

    def _photo_redshift(self, redshift: float | None, rng: Generator) -> float:
        """The photo-z of a host at nearly that redshift.

        A Galactic object gets a passing galaxy's, so that having one says nothing of the class.
        """
        if redshift is None:
            return float(rng.choice(self._photo_z))
        if rng.random() < 0.1:  # a spectroscopic one
            return redshift
        near = self._true_z.searchsorted(redshift) + rng.integers(-60, 60)
        near = min(max(near, 0), len(self._true_z) - 1)
        return float(max(self._photo_z[near] + redshift - self._true_z[near], 0.01))


class ZtfSimulator(PlasticcSimulator):
    """PLAsTiCC objects, brought nearer, in the cadences and depths of real ZTF supernovae."""

    def __init__(self, objects: Sequence[Labelled], real: Sequence[Labelled]) -> None:
        super().__init__(objects)
        self._cadences = [item.curve for item in real if len(item.curve) >= 10]
        self._redshifts = [item.context.redshift for item in real if item.context.redshift]
        self._share_with_redshift = len(self._redshifts) / len(real)

    def _cadence(self, rng: Generator) -> LightCurve:
        """Often several seasons: a variable is watched for longer than any one supernova was."""
        seasons = rng.integers(2, 7) if rng.random() < 0.35 else 1
        cadence, *more = (
            self._cadences[i] for i in rng.integers(len(self._cadences), size=seasons)
        )
        for season in more:
            shift = cadence.mjd[-1] + 200 ** rng.random() - season.mjd[0]
            cadence = cadence.merged(replace(season, mjd=season.mjd + shift))
        return degrade.thin(cadence, rng) if more else cadence

    def _place(self, source: Source, rng: Generator) -> Example:
        if not len(cadence := self._cadence(rng)):
            return Example(cadence, None)
        # A bright detection's error is mostly its own noise, and not the sky's.
        sky = np.minimum(cadence.flux_err_njy, 1.5 * np.percentile(cadence.flux_err_njy, 25))
        ratio = float(np.median(sky) / source.depth_njy[LSST_AA.index(6173.23)])
        move = draw_move(source, rng, ratio)
        erratic = source.item.kind in ERRATIC
        curve = at_other_times(
            source, move, replace(cadence, flux_err_njy=sky), rng, erratic=erratic
        )
        # Match the real errors, whose floor is a few per cent.
        extra = curve.flux_njy * rng.uniform(0.02, 0.07)
        flux = curve.flux_njy + 0.7 * extra * rng.normal(size=len(curve))
        curve = replace(curve, flux_njy=flux, flux_err_njy=np.hypot(curve.flux_err_njy, extra))
        return Example(curve, move.redshift)

    def draw(self, label: str, rng: Generator) -> Example | None:
        example = super().draw(label, rng)
        if example is None:
            return None
        curve = degrade.as_limits(example.curve)
        if rng.random() < 0.6:  # tables of magnitudes lose the sign of the subtraction
            curve = replace(curve, flux_njy=np.abs(curve.flux_njy))
        # As often missing as among the real objects, or else having one would mark a simulation.
        return Example(
            curve, example.redshift if rng.random() < self._share_with_redshift else None
        )

    def _invent(self, curve: LightCurve, rng: Generator) -> LightCurve:
        pace = 10 ** rng.random() if rng.random() < 0.6 else 1.0
        return degrade.flattened(replace(curve, mjd=curve.mjd * pace), rng)

    def _photo_redshift(self, redshift: float | None, rng: Generator) -> float:
        return redshift or float(rng.choice(self._redshifts))
