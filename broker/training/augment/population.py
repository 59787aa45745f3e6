"""The objects that examples are made from, and the ways of placing one in a survey."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.random import Generator

from broker.classifier.classes import ARTEFACT, OTHER
from broker.context.record import AGN, STAR
from broker.photometry.bands import LSST_AA
from broker.photometry.curve import LightCurve
from broker.photometry.extinction import dereddened
from broker.photometry.units import DETECTION_SNR
from broker.training.augment import (
    degrade,
    faults,
    glows,
    invented,
    kilonovae,
    strange,
    templates,
    variables,
)
from broker.training.augment.cadences import Cadences
from broker.training.augment.chance import (
    choose,
    pick,
    quantile,
)
from broker.training.augment.relocate import (
    Source,
    at_other_times,
    draw_move,
    draw_nearer_move,
)
from broker.training.augment.simulate import ERRATIC, Placed, PlasticcSimulator, is_detectable
from broker.training.data.datasets import Datasets
from broker.training.data.listing import Use
from broker.training.data.real_sky import model_labelled
from broker.training.data.samples import Labelled, Part
from broker.training.kinds import ASTEROID, CV, IIN, KILONOVA, STRANGE, SUPERNOVA_LABELS, TDE

T = TypeVar("T")

_PLASTICC_KINDS = {"15": TDE, "88": AGN, "64": KILONOVA}  # its other classes are stars
PHOTOMETRIC_WEIGHT = 0.2  # of an object whose label is another classifier's
MOST_QUASAR_SOURCES = 1_200
MOST_DAYS_UNSEEN = 170.0
INFANT_DAYS = (0.15, 4.0)
_R_BAND = 2
_ARTEFACTS = {
    invented.flat: 0.25,
    invented.bad_subtraction: 0.3,
    invented.bad_visits: 0.3,
    invented.strays: 0.15,
}


class Finding(NamedTuple):
    """How a survey comes upon transients. Each is a share of those that are moved to it."""

    late: float = 0.3  # it exploded while the survey could not look
    at_any_distance: float = 0.1  # and not only where most are, near the survey's limit


USUAL_FINDING = Finding()
RUBINS_FINDING = Finding(late=0.5, at_any_distance=0.5)  # it has come to many fields only lately


def _weight(item: Labelled) -> float:
    return item.weight * (PHOTOMETRIC_WEIGHT if item.kind == "photometric" else 1.0)


class Pool(Generic[T]):
    """Things by class, to draw from."""

    def __init__(self, members: Iterable[tuple[Labelled, T]]) -> None:
        self._members: dict[str, list[T]] = defaultdict(list)
        weights: dict[str, list[float]] = defaultdict(list)
        for item, member in members:
            self._members[item.label].append(member)
            weights[item.label].append(_weight(item))
        self._odds = {label: np.cumsum(w) / np.sum(w) for label, w in weights.items()}

    def draw(self, label: str, rng: Generator) -> T | None:
        if label not in self._odds:
            return None
        return self._members[label][int(self._odds[label].searchsorted(rng.random()))]


def with_kinds(plasticc: Sequence[Labelled]) -> list[Labelled]:
    return [
        replace(item, label=_PLASTICC_KINDS.get(item.kind, STAR)) if item.label == OTHER else item
        for item in plasticc
    ]


def with_forced(catalog: Sequence[Labelled]) -> list[Labelled]:
    return [replace(item, curve=item.forced) if item.forced else item for item in catalog]


def _as_measured(objects: Iterable[Labelled]) -> Pool[Labelled]:
    corrected = (replace(i, curve=dereddened(i.curve, i.context.mwebv)) for i in objects)
    usable = (i for i in corrected if is_detectable(i.curve) or i.label in (ASTEROID, ARTEFACT))
    return Pool((item, item) for item in usable if item.curve.detected.any())


def _sources(
    objects: Iterable[Labelled], make: Callable[[Labelled], Source | None]
) -> list[tuple[Labelled, Source]]:
    return [(item, source) for item in objects if (source := make(item))]


def training_cadences(data: Datasets) -> Cadences:
    real, simulated = data.real, [*data.plasticc.train, *data.elasticc.train]
    # The few cadences of whole seasons are repeated, so that every class is often seen in them.
    seasons = [*real["deep_ii"].train] * 20
    return Cadences(
        ztf=real["ztf"].train,
        lsst=[i for i in simulated if i.curve.detected.sum() < 20 and np.ptp(i.curve.mjd) > 300],
        griz=[*real["deep_ia"].train, *seasons, *with_forced(real["catalog"].train)],
        followed=data.used_as(Use.FOLLOWED, "train"),
        rubin_visits=data.rubin_visits,
    )


class Population:
    """One part of the splits. Each method places one object, or gives None if this try failed."""

    def __init__(self, data: Datasets, part: Part) -> None:
        ztf, totals = data.used_as(Use.ZTF, part), data.used_as(Use.TOTAL_FLUX, part)
        griz = with_forced(data.used_as(Use.GRIZ, part))
        self.plasticc = PlasticcSimulator(with_kinds(data.plasticc[part]), data.wfd[part])
        self._in_ztf = _as_measured([*ztf, *model_labelled(data.real["alerts"][part])])
        self._in_griz, self._in_elasticc = _as_measured(griz), _as_measured(data.elasticc[part])
        self._stripe_82 = _as_measured(item for item in totals if item.source.startswith("s82"))
        self._periodic = _as_measured(item for item in totals if item.label == STAR)
        self._ztf_periodic = _as_measured(item for item in totals if item.source.startswith("ztf"))
        self._dwarf_novae = _as_measured(data.used_as(Use.OUTBURSTS, part))
        followed = data.used_as(Use.FOLLOWED, part)
        self._followed = _as_measured(followed)
        transients = [
            item
            for item in (*ztf, *griz, *followed, *data.used_as(Use.MOVED, part))
            if item.true_redshift and item.label in (*SUPERNOVA_LABELS, TDE)
        ]
        sources = _sources(transients, templates.transient_source)
        self._transients = Pool(sources)
        self._seen_to_rise = Pool((item, source) for item, source in sources if source.join)
        quasars = [item for item in totals if item.label == AGN][:MOST_QUASAR_SOURCES]
        self._quasars = Pool(_sources(quasars, templates.quasar_source))

    def from_ztf(self, label: str, rng: Generator) -> Placed | None:
        if label == STAR and rng.random() < 0.25:
            return self._total(self._ztf_periodic, label, rng)
        return _varied(item, rng) if (item := self._in_ztf.draw(label, rng)) else None

    def from_griz(self, label: str, rng: Generator) -> Placed | None:
        if label in (STAR, AGN):
            return self._total(self._stripe_82, label, rng)
        return _varied(item, rng) if (item := self._in_griz.draw(label, rng)) else None

    def from_followed(self, label: str, rng: Generator) -> Placed | None:
        return _varied(item, rng) if (item := self._followed.draw(label, rng)) else None

    def from_plasticc(self, label: str, rng: Generator) -> Placed | None:
        if not self.plasticc.knows(label):
            return None
        curve, redshift, _ = self.plasticc.place(self.plasticc.source(label, rng), rng)
        return Placed(degrade.redetect(curve, rng), redshift)

    def from_elasticc(self, label: str, age_days: float, rng: Generator) -> Placed | None:
        """At that age. Most of these curves stop early, and where they do tells their class."""
        if (item := self._in_elasticc.draw(label, rng)) is None:
            return None
        placed = _varied(item, rng)
        seen = placed.curve.mjd[placed.curve.detected]
        if len(seen) < 2 or item.curve.mjd[-1] < seen[1] + age_days:
            return None
        return placed._replace(curve=placed.curve.until(seen[1] + age_days))

    def simulated_in(
        self, cadence: LightCurve, label: str, rng: Generator, finding: Finding = USUAL_FINDING
    ) -> Placed | None:
        if not self.plasticc.knows(label):
            return None
        return _moved(self.plasticc.source(label, rng), cadence, finding, rng)

    def infant_in(self, cadence: LightCurve, label: str, rng: Generator) -> Placed | None:
        """A real supernova at any distance, which explodes shortly before one of the visits."""
        if (source := self._seen_to_rise.draw(label, rng)) is None:
            return None
        move = draw_nearer_move(source, rng, _depth_ratio(cadence, source))
        move = replace(move, infant_days=rng.uniform(*INFANT_DAYS))
        return Placed(at_other_times(source, move, cadence, rng, erratic=False), move.redshift)

    def real_in(
        self, cadence: LightCurve, label: str, rng: Generator, finding: Finding = USUAL_FINDING
    ) -> Placed | None:
        if label == STAR:
            return self._star_in(cadence, rng)
        if label == CV:
            return self._cataclysmic_in(cadence, rng)
        if label == KILONOVA:
            return glows.seen_in(kilonovae.kilonova(rng), cadence, rng)
        if label == STRANGE:
            return self._strange_in(cadence, rng)
        if label == ARTEFACT:
            return Placed(choose(_ARTEFACTS, rng)(cadence, rng))
        if label == ASTEROID:
            return Placed(invented.asteroid(cadence, rng))
        if label == AGN and (quasar := self._quasars.draw(AGN, rng)):
            return Placed(variables.quasar_in(quasar, cadence, rng), quasar.item.true_redshift)
        source = self._transients.draw(label, rng)
        return _moved(source, cadence, finding, rng) if source else None

    def _total(self, pool: Pool[Labelled], label: str, rng: Generator) -> Placed | None:
        if (item := pool.draw(label, rng)) is None:
            return None
        curve = faults.scaled(
            variables.as_measured(item.curve, rng), math.exp(rng.normal(-0.3, 0.6))
        )
        return Placed(curve, item.true_redshift)

    def _star_in(self, cadence: LightCurve, rng: Generator) -> Placed | None:
        if (draw := rng.random()) < 0.32:
            return Placed((invented.slow_star if draw < 0.3 else invented.moved_star)(cadence, rng))
        item = self._periodic.draw(STAR, rng)
        return Placed(variables.periodic_in(item.curve, cadence, rng)) if item else None

    def _cataclysmic_in(self, cadence: LightCurve, rng: Generator) -> Placed:
        draw = rng.random()
        if draw < 0.3 and (item := self._dwarf_novae.draw(CV, rng)):
            return Placed(variables.dwarf_nova_in(item.curve, cadence, rng))
        return Placed((invented.dwarf_nova if draw < 0.88 else invented.nova)(cadence, rng))

    def _strange_in(self, cadence: LightCurve, rng: Generator) -> Placed | None:
        if rng.random() < 0.6:
            return glows.seen_in(strange.strange_glow(rng), cadence, rng)
        if (source := self._transients.draw(pick(("Ia", "Ibc", IIN), rng), rng)) is None:
            return None
        move = strange.strange_move(draw_move(source, rng, _depth_ratio(cadence, source)), rng)
        return Placed(at_other_times(source, move, cadence, rng, erratic=False), move.redshift)


def _depth_ratio(cadence: LightCurve, source: Source) -> float:
    """The survey's errors against the source's own, near the r band."""
    r_band = cadence.flux_err_njy[np.abs(cadence.wavelength_aa - LSST_AA[_R_BAND]) < 1_600]
    sky_njy = quantile(r_band if len(r_band) else cadence.flux_err_njy)
    return sky_njy / float(source.depth_njy[_R_BAND])


def _moved(source: Source, cadence: LightCurve, finding: Finding, rng: Generator) -> Placed:
    is_anywhere = source.join and rng.random() < finding.at_any_distance
    move = (draw_nearer_move if is_anywhere else draw_move)(
        source, rng, _depth_ratio(cadence, source)
    )
    if rng.random() < finding.late:
        move = replace(move, days_unseen=MOST_DAYS_UNSEEN * rng.random() ** 1.4)
    curve = at_other_times(source, move, cadence, rng, erratic=source.item.kind in ERRATIC)
    return Placed(curve, move.redshift)


def _varied(item: Labelled, rng: Generator) -> Placed:
    """A real light curve in its own survey. Only bright ones got a spectrum, so some are dimmed."""
    curve, redshift = item.curve, item.true_redshift
    if rng.random() < 0.85:
        curve = degrade.thin(degrade.jitter(curve, rng), rng)
    if rng.random() < 0.75 or not len(curve):
        return Placed(curve, redshift, like=item)
    gain = 0.25 ** rng.random()
    sky = np.where(curve.detected, quantile(curve.flux_err_njy, 0.25), curve.flux_err_njy)
    err = np.maximum(gain * curve.flux_err_njy, sky)
    noise = np.sqrt(err**2 - (gain * curve.flux_err_njy) ** 2) * rng.normal(size=len(curve))
    flux = np.where(curve.flux_njy == 0, 0.0, gain * curve.flux_njy + noise)
    detected = curve.detected & (np.abs(flux) > 0.8 * DETECTION_SNR * err)
    dimmed = replace(curve, flux_njy=flux, flux_err_njy=err, detected=detected)
    return Placed(dimmed, redshift and redshift / math.sqrt(gain))
