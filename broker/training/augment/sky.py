"""Examples of the whole sky, as three kinds of survey see it.

A network takes any shortcut. So the survey is drawn first, alike for nearly every class, and so are
the history, the faults and which context is known. Every class comes both real and simulated.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from broker.classifier.classes import ARTEFACT
from broker.context.record import FROM_SURVEY, FROM_USER, NO_CONTEXT, Context
from broker.photometry.curve import LightCurve
from broker.training.augment import contexts, degrade, faults, histories, redshifts
from broker.training.augment.cadences import with_real_errors
from broker.training.augment.population import Population, training_cadences
from broker.training.augment.settings import Setting, setting_for
from broker.training.augment.simulate import Example, Placed, is_detectable
from broker.training.augment.template_fluxes import template_flux_njy
from broker.training.data.datasets import Datasets
from broker.training.data.real_sky import model_labelled
from broker.training.data.samples import Part
from broker.training.kinds import LASTING_KINDS, LOCAL_KINDS, SUPERNOVA_LABELS

MAX_TRIES = 60
INVERTED = 0.12  # of the artefacts: a supernova that is in the template, and not in the image
WITH_USERS_REDSHIFT, WITH_HOSTS_SPECTRUM = 0.16, 0.04
OLDEST_ELASTICC_DAYS = 40.0
LONG_KNOWN = 0.4  # of variables, which go on alerting long after a transient has faded


class _Lot(NamedTuple):
    """What is drawn once for an example. Failed tries keep it, so that it stays in its shares."""

    setting: Setting
    origin: float
    detections_only: bool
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
        self._photo_z = redshifts.PhotoRedshifts(data.plasticc.train, data.elasticc.train)

    def draw(self, label: str, rng: Generator) -> Example | None:
        if label == ARTEFACT and rng.random() < INVERTED and (dimming := self.draw("Ia", rng)):
            return Example(degrade.negated(dimming.curve), dimming.context)
        setting = setting_for(label, rng)
        lot = _Lot(
            setting=setting,
            origin=rng.random(),
            detections_only=rng.random() < setting.detections_only,
            age_days=OLDEST_ELASTICC_DAYS * rng.random() ** 2,
        )
        for _ in range(MAX_TRIES):
            placed = self._place(lot, label, rng)
            if placed is None or not is_detectable(placed.curve):
                continue
            # Some sets have no limits. Their objects must not make that a mark of their classes.
            if not lot.detections_only and placed.curve.detected.all():
                continue
            if is_detectable(curve := _as_sent(lot, placed.curve, label, rng)):
                context = self._context(setting, placed, curve, label, rng)
                if context.redshift_source == FROM_USER:
                    return Example(curve, context, context.redshift)
                return Example(
                    curve, context, placed.redshift if label in SUPERNOVA_LABELS else None
                )
        return None

    def _place(self, lot: _Lot, label: str, rng: Generator) -> Placed | None:
        setting = lot.setting
        shares = setting.origins_by_class.get(label, setting.origins)
        if lot.origin < shares.own:
            return setting.own(self._population, label, rng)
        if lot.origin > 1 - shares.elasticc:
            return self._population.from_elasticc(label, lot.age_days, rng)
        if len(cadence := setting.cadence(self._cadences, rng)) < 2:
            return None
        is_real = lot.origin < shares.own + shares.real
        move = self._population.real_in if is_real else self._population.simulated_in
        if (placed := move(cadence, label, rng)) is None:
            return None
        floor = rng.uniform(*setting.error_floor)
        return placed._replace(curve=with_real_errors(placed.curve, floor, rng))

    def _context(
        self, setting: Setting, placed: Placed, known: LightCurve, label: str, rng: Generator
    ) -> Context:
        context = self._told_redshift(setting, placed, label, rng)
        if rng.random() < setting.with_position:
            if context.redshift is None:
                context = self._catalogues_host(placed, label, rng)
            in_the_plane = rng.random() < setting.in_the_plane
            context = context.over(self._contexts.position_like(label, in_the_plane, rng))
        if rng.random() < setting.with_packet:
            packet = self._contexts.packet_like(label, placed.curve, known, rng)
            context = context.over(contexts.partly_known(packet, rng))
        if rng.random() < setting.with_template:
            template_njy = template_flux_njy(label, placed.curve, rng)
            context = context.updated({"template_flux_njy": template_njy})
        return context

    def _told_redshift(
        self, setting: Setting, placed: Placed, label: str, rng: Generator
    ) -> Context:
        """An object without one gets a passing galaxy's, so that having one says nothing."""
        z, draw = placed.redshift, rng.random()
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


def _as_sent(lot: _Lot, curve: LightCurve, label: str, rng: Generator) -> LightCurve:
    # A variable has always begun before the survey did, and a transient seldom has.
    is_lasting = label in LASTING_KINDS
    draw = rng.random()
    if draw < (0.35 if is_lasting else lot.setting.one_season):
        curve = histories.one_season(curve, rng)
    elif draw > (0.7 if is_lasting else 0.96):
        curve = histories.joined_late(curve, rng)
    if is_detectable(curve):
        curve = faults.with_faults(curve, rng)
    if is_detectable(curve):
        curve = lot.setting.history(curve, is_lasting and rng.random() < LONG_KNOWN, rng)
    return curve.detections() if lot.detections_only else curve
