"""Examples of the whole sky, as five kinds of survey see it.

A network takes any shortcut. So the survey is drawn first, alike for nearly every class, and so are
the history, the faults and which context is known. Every class comes both real and simulated.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from broker.classifier.classes import ARTEFACT
from broker.context.record import FROM_SURVEY, FROM_USER, NO_CONTEXT, Context
from broker.photometry.curve import NO_POINTS, LightCurve
from broker.training.augment import contexts, degrade, faults, histories, redshifts, template_fluxes
from broker.training.augment.cadences import with_real_errors
from broker.training.augment.first_nights import Age, age_for, as_first_known
from broker.training.augment.measurements import detection_facts
from broker.training.augment.neighbours import Neighbours
from broker.training.augment.population import Population, training_cadences
from broker.training.augment.settings import FOLLOWED, SETTINGS, Setting, setting_for
from broker.training.augment.simulate import Example, Placed
from broker.training.data.datasets import Datasets
from broker.training.data.listing import Use
from broker.training.data.real_sky import model_labelled
from broker.training.data.samples import Part
from broker.training.kinds import ASTEROID, LASTING_KINDS, LOCAL_KINDS, SUPERNOVA_LABELS

MAX_TRIES = 60
INVERTED = 0.12  # of the artefacts: a supernova that is in the template, and not in the image
WITH_USERS_REDSHIFT, WITH_HOSTS_SPECTRUM = 0.16, 0.04
ASTEROIDS_BY_A_GALAXY = 0.2  # only these can be taken for a transient with a known redshift
WITH_RUBINS_SCORES = 0.6  # of those with a template's flux: tables often have only that
OLDEST_ELASTICC_DAYS = 40.0
LONG_KNOWN = 0.4  # of variables, which go on alerting long after a transient has faded
INFANTS, OLDER_INFANTS = 0.25, 0.06  # of the supernovae that are on their first night, and later
IN_OTHER_BANDS = 0.3
SEEN_ONCE = 0.15  # of the later examples: these may be too faint for a second detection


class _Lot(NamedTuple):
    """What is drawn once for an example. Failed tries keep it, so that it stays in its shares."""

    setting: Setting
    origin: float
    detections_only: bool
    in_few_bands: bool
    age: Age
    least_detections: int
    is_infant: bool
    age_days: float  # for one of ELAsTiCC's


class SkySimulator:
    def __init__(self, data: Datasets, part: Part) -> None:
        """The objects are that part's. Cadences and contexts are always the training objects'."""
        real = data.real
        self._population = Population(data, part)
        self._cadences = training_cadences(data)
        alerts = [
            *real["alerts"].train,
            *real["typed_alerts"].train,
            *model_labelled(real["alerts"].train),
        ]
        self._contexts = contexts.Contexts([*real["ztf"].train, *alerts])
        followed = data.used_as(Use.FOLLOWED, "train")  # that set is optional
        self._neighbours = Neighbours(
            [*data.used_as(Use.ZTF, "train"), *followed, *model_labelled(real["alerts"].train)]
        )
        self._settings = [own for own in SETTINGS if followed or own is not FOLLOWED]
        self._photo_z = redshifts.PhotoRedshifts(data.plasticc.train, data.elasticc.train)

    def draw(self, label: str, rng: Generator) -> Example | None:
        if label == ARTEFACT and rng.random() < INVERTED and (dimming := self.draw("Ia", rng)):
            return Example(degrade.negated(dimming.curve), dimming.context)
        lot = self._lot(label, rng)
        for _ in range(MAX_TRIES):
            placed = self._place(lot, label, rng)
            if placed is None or (n_seen := _n_detections(placed.curve)) < lot.least_detections:
                continue
            # Some sets have no limits. Their objects must not make that a mark of their classes.
            if placed.like and not lot.detections_only and n_seen == len(placed.curve):
                continue
            if _n_detections(curve := _as_sent(lot, placed.curve, label, rng)):
                context = self._context(lot.setting, placed, curve, label, rng)
                if context.redshift_source == FROM_USER:
                    return Example(curve, context, context.redshift)
                return Example(
                    curve, context, placed.redshift if label in SUPERNOVA_LABELS else None
                )
        return None

    def _lot(self, label: str, rng: Generator) -> _Lot:
        setting, age = setting_for(label, self._settings, rng), age_for(label, rng)
        is_later = age is Age.LATER
        needs_two = is_later and label != ASTEROID and rng.random() > SEEN_ONCE
        infants = OLDER_INFANTS if is_later else INFANTS
        return _Lot(
            setting=setting,
            origin=rng.random(),
            detections_only=rng.random() < setting.detections_only,
            in_few_bands=rng.random() < setting.in_few_bands,
            age=age,
            least_detections=2 if needs_two else 1,
            is_infant=label in SUPERNOVA_LABELS and rng.random() < infants,
            age_days=OLDEST_ELASTICC_DAYS * rng.random() ** 2,
        )

    def _place(self, lot: _Lot, label: str, rng: Generator) -> Placed | None:
        setting, population = lot.setting, self._population
        shares = setting.origins_by_class.get(label, setting.origins)
        if lot.origin < shares.own and not lot.is_infant:
            return setting.own(population, label, rng)
        if lot.origin > 1 - shares.elasticc and not lot.is_infant:
            return population.from_elasticc(label, lot.age_days, rng)
        if len(cadence := setting.cadence(self._cadences, rng)) < 2:
            return None
        if lot.is_infant:
            placed = population.infant_in(cadence, label, rng)
        elif lot.origin < shares.own + shares.real:
            placed = population.real_in(cadence, label, rng, setting.finding)
        else:
            placed = population.simulated_in(cadence, label, rng, setting.finding)
        if placed is None:
            return None
        floor = rng.uniform(*setting.error_floor)
        return Placed(with_real_errors(placed.curve, floor, rng), placed.redshift)

    def _context(
        self, setting: Setting, placed: Placed, known: LightCurve, label: str, rng: Generator
    ) -> Context:
        context = self._told_redshift(setting, placed, label, rng)
        facts: dict[str, Any] = {}
        if rng.random() < setting.with_position:
            context = context.over(self._catalogues_host(placed, label, rng))
            in_the_plane = rng.random() < setting.in_the_plane
            position = self._contexts.position_like(label, in_the_plane, rng)
            facts |= {"ra": position.ra, "dec": position.dec}
        if in_packet := rng.random() < setting.with_packet:
            packet = self._contexts.packet_like(label, placed.curve, known, rng)
            facts |= contexts.partly_known(packet, rng).known
            facts |= detection_facts(label, known, False, rng)
        if rng.random() < (1 - contexts.FACT_MISSING if in_packet else setting.with_host_table):
            peak_njy = np.abs(placed.curve.flux_njy[placed.curve.detected]).max() + 1.0
            facts |= self._neighbours.facts(label, placed.redshift, peak_njy, in_packet, rng)
        if not in_packet and rng.random() < setting.with_template:
            light = _light(setting, placed, label, rng)
            facts |= template_fluxes.template_facts(light, known, rng)
            if rng.random() < WITH_RUBINS_SCORES:
                facts |= detection_facts(label, known, True, rng)
        return context.updated(facts)

    def _told_redshift(
        self, setting: Setting, placed: Placed, label: str, rng: Generator
    ) -> Context:
        """An object without one gets a passing galaxy's, so that having one says nothing."""
        z, draw = placed.redshift, rng.random()
        if label == ASTEROID and rng.random() > ASTEROIDS_BY_A_GALAXY:
            return NO_CONTEXT
        if z is None and label in (*LOCAL_KINDS, *LASTING_KINDS):
            z = setting.usual_redshift * math.exp(rng.normal(0, 0.7))
        if z and draw < WITH_USERS_REDSHIFT:
            return redshifts.from_user(z)
        if z and draw < WITH_USERS_REDSHIFT + WITH_HOSTS_SPECTRUM:
            return redshifts.hosts_spectrum(z, rng)
        if z and draw > 1 - setting.with_photo_z:
            if placed.like and placed.like.context.redshift_source == FROM_SURVEY:
                return redshifts.own_photo_z(placed.like.context, rng)
            return self._photo_z.of(z, rng)
        return NO_CONTEXT

    def _catalogues_host(self, placed: Placed, label: str, rng: Generator) -> Context:
        if placed.like and placed.like.context.position:
            return contexts.host_of(placed.like.context, rng)
        return self._contexts.host_like(label, placed.redshift, rng)


def _light(setting: Setting, placed: Placed, label: str, rng: Generator) -> template_fluxes.Light:
    """What was at its place before."""
    if label in template_fluxes.VARIABLES:
        return template_fluxes.light_of_variable(label, placed.curve, rng)
    return template_fluxes.light_of_host(label, placed.redshift or setting.usual_redshift, rng)


def _n_detections(curve: LightCurve) -> int:
    return int(np.count_nonzero(curve.detected))


def _as_sent(lot: _Lot, curve: LightCurve, label: str, rng: Generator) -> LightCurve:
    """What the survey has sent by the lot's age. It is empty if that has too few detections."""
    if lot.in_few_bands and not _n_detections(curve := degrade.in_few_bands(curve, rng)):
        return NO_POINTS
    # A variable has always begun before the survey did, and a transient seldom has.
    is_lasting = label in LASTING_KINDS
    draw = rng.random()
    if draw < (0.35 if is_lasting else lot.setting.one_season):
        curve = histories.one_season(curve, rng)
    elif draw > (0.7 if is_lasting else 0.96):
        curve = histories.joined_late(curve, rng)
    if _n_detections(curve) < lot.least_detections:
        return NO_POINTS
    if lot.age is not Age.LATER:
        curve = as_first_known(curve, lot.age, label, rng)
    elif label != ASTEROID:
        curve = faults.with_faults(curve, rng)
    if _n_detections(curve) < lot.least_detections:
        return NO_POINTS
    is_whole = lot.age is not Age.LATER or (is_lasting and rng.random() < LONG_KNOWN)
    curve = lot.setting.history(curve, is_whole, rng)
    if rng.random() < IN_OTHER_BANDS:
        curve = faults.in_other_bands(curve, rng)
    return curve.detections() if lot.detections_only else curve
