"""Examples of the whole sky, as three kinds of survey see it.

A network takes any shortcut. So the survey is drawn first, alike for every class, and so are the
history, the faults and which context is known. Every class comes both real and simulated.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from numpy.random import Generator

from broker.classifier.classes import ARTEFACT, IA_SUBTYPES, TDE
from broker.context.record import AGN, FROM_SURVEY, NO_CONTEXT, STAR, Context
from broker.photometry.curve import LightCurve
from broker.training.augment import contexts, degrade, faults, histories
from broker.training.augment.cadences import Cadences, with_real_errors
from broker.training.augment.population import Population, training_cadences
from broker.training.augment.simulate import Example, Placed, is_detectable
from broker.training.data.datasets import Datasets
from broker.training.data.real_sky import model_labelled
from broker.training.data.samples import Part

MAX_TRIES = 60
INVERTED = 0.12  # of the artefacts: a supernova that is in the template, and not in the image
WITH_USERS_REDSHIFT, WITH_POSITION = 0.2, 0.85


class Origins(NamedTuple):
    """Shares of an example's origins. The rest is PLAsTiCC's objects, moved to the survey."""

    own: float  # objects that this survey saw
    real: float  # real objects of other surveys, moved to this one, and invented ones


@dataclass(frozen=True)
class Setting:
    share: float
    cadence: Callable[[Cadences, Generator], LightCurve]
    own: Callable[[Population, str, Generator], Placed | None]
    history: Callable[[LightCurve, Generator], LightCurve]
    origins: Origins
    origins_by_class: dict[str, Origins]  # where there are too few objects for the usual shares
    error_floor: tuple[float, float]
    usual_redshift: float
    with_photo_z: float
    one_season: float = 0.25  # of the transients
    with_packet: float = 0.0


_FEW = Origins(own=0.2, real=0.15)
SETTINGS = (
    Setting(
        share=0.4,
        cadence=Cadences.ztf,
        own=Population.from_ztf,
        history=histories.ztf_history,
        origins=Origins(own=0.6, real=0.28),
        origins_by_class={
            **dict.fromkeys(IA_SUBTYPES, _FEW),
            "SLSN-I": Origins(own=0.45, real=0.3),
            STAR: Origins(own=0.42, real=0.48),
            AGN: Origins(own=0.25, real=0.55),
            TDE: Origins(own=0.45, real=0.4),
            ARTEFACT: Origins(own=0.1, real=0.9),
        },
        error_floor=(0.02, 0.07),
        usual_redshift=0.06,
        with_photo_z=0.05,
        one_season=0.0,  # its packets already leave out the times far from a detection
        with_packet=0.45,
    ),
    Setting(
        share=0.42,
        cadence=Cadences.lsst,
        own=Population.from_plasticc,
        history=histories.lsst_history,
        origins=Origins(own=0.6, real=0.3),
        origins_by_class={
            **dict.fromkeys(IA_SUBTYPES, Origins(own=0.7, real=0.12)),
            ARTEFACT: Origins(own=0.0, real=1.0),
        },
        error_floor=(0.0, 0.03),
        usual_redshift=0.3,
        with_photo_z=0.25,
    ),
    Setting(
        share=0.18,
        cadence=Cadences.griz,
        own=Population.from_griz,
        history=histories.griz_history,
        origins=Origins(own=0.5, real=0.38),
        origins_by_class={
            **dict.fromkeys(IA_SUBTYPES, Origins(own=0.0, real=0.2)),
            **dict.fromkeys(("SLSN-I", TDE), Origins(own=0.0, real=0.55)),
            "Ibc": Origins(own=0.25, real=0.5),
            AGN: Origins(own=0.6, real=0.3),
            ARTEFACT: Origins(own=0.0, real=1.0),
        },
        error_floor=(0.0, 0.04),
        usual_redshift=0.2,
        with_photo_z=0.1,
    ),
)


class SkySimulator:
    def __init__(self, data: Datasets, part: Part) -> None:
        """The objects are that part's. Cadences and contexts are always the training objects'."""
        real = data.real
        self._population = Population(data, part)
        self._cadences = training_cadences(data)
        alerts = real.alerts.train
        self._contexts = contexts.Contexts([*real.ztf.train, *alerts, *model_labelled(alerts)])

    def draw(self, label: str, rng: Generator) -> Example | None:
        """A failed try keeps its setting and origin, so that these stay in their shares."""
        if label == ARTEFACT and rng.random() < INVERTED and (dimming := self.draw("Ia", rng)):
            return dimming._replace(curve=degrade.negated(dimming.curve))
        setting = SETTINGS[rng.choice(len(SETTINGS), p=[s.share for s in SETTINGS])]
        origin = rng.random()
        for _ in range(MAX_TRIES):
            placed = self._place(setting, origin, label, rng)
            if placed is None or not is_detectable(placed.curve):
                continue
            if is_detectable(curve := self._as_sent(setting, placed.curve, label, rng)):
                context = self._redshift(setting, placed, label, rng)
                if rng.random() < setting.with_packet:
                    packet = self._contexts.packet_like(label, placed.curve, curve, rng)
                    context = context.over(contexts.partly_known(packet, rng))
                return Example(curve, context)
        return None

    def _place(self, setting: Setting, origin: float, label: str, rng: Generator) -> Placed | None:
        shares = setting.origins_by_class.get(label, setting.origins)
        if origin < shares.own:
            return setting.own(self._population, label, rng)
        if len(cadence := setting.cadence(self._cadences, rng)) < 2:
            return None
        is_real = origin < shares.own + shares.real
        move = self._population.real_in if is_real else self._population.simulated_in
        if (placed := move(cadence, label, rng)) is None:
            return None
        floor = rng.uniform(*setting.error_floor)
        return placed._replace(curve=with_real_errors(placed.curve, floor, rng))

    def _as_sent(
        self, setting: Setting, curve: LightCurve, label: str, rng: Generator
    ) -> LightCurve:
        # A variable has always begun before the survey did, and a transient seldom has.
        is_lasting = label in (STAR, AGN, ARTEFACT)
        draw = rng.random()
        if draw < (0.35 if is_lasting else setting.one_season):
            curve = histories.one_season(curve, rng)
        elif draw > (0.7 if is_lasting else 0.96):
            curve = histories.joined_late(curve, rng)
        if is_detectable(curve):
            curve = faults.with_faults(curve, rng)
        return setting.history(curve, rng) if is_detectable(curve) else curve

    def _redshift(self, setting: Setting, placed: Placed, label: str, rng: Generator) -> Context:
        """An object without one gets a passing galaxy's, so that having one says nothing."""
        z, draw = placed.redshift, rng.random()
        if z is None and label in (STAR, AGN, ARTEFACT):
            z = setting.usual_redshift * math.exp(rng.normal(0, 0.7))
        if z and draw < WITH_USERS_REDSHIFT:
            return contexts.from_user(z, rng)
        if z and draw < WITH_USERS_REDSHIFT + setting.with_photo_z:
            photo_z = self._population.plasticc.photo_redshift(z, rng)
            return Context(redshift=photo_z, redshift_source=FROM_SURVEY)
        if rng.random() > WITH_POSITION:
            return NO_CONTEXT
        if placed.like and placed.like.context.position:
            return contexts.host_of(placed.like.context, rng)
        return self._contexts.host_like(label, placed.redshift, rng)
