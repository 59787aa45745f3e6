"""Examples for the forecaster: a supernova as known at some moment, and what it did next."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from broker.base.arrays import Floats
from broker.base.errors import FluxbrokerError
from broker.classifier.trends import trends_of
from broker.context.record import FROM_SURVEY, NO_CONTEXT, Context
from broker.photometry.cleaning import clean
from broker.photometry.curve import LightCurve
from broker.photometry.units import magnitude_of
from broker.training.augment import contexts, degrade, histories, redshifts
from broker.training.augment.cadences import with_real_errors
from broker.training.augment.chance import choose
from broker.training.augment.population import Population, training_cadences
from broker.training.augment.simulate import Placed, is_detectable
from broker.training.data.datasets import Datasets
from broker.training.data.outcomes import Outcome
from broker.training.data.samples import Labelled, Part
from broker.training.data.shards import Columns
from broker.training.kinds import IIN, KILONOVA

MAX_TRIES, MAX_VAIN_DRAWS = 2_000, 200
N_LATER = 4  # the most measurements that an example keeps
MOMENTS = 6  # examples of each light curve that is placed
CLASS_SHARES = {"Ia": 55, "Iax": 2, "Ia-91bg": 2, "Ibc": 10, "II": 25, IIN: 3, "SLSN-I": 3}
KILONOVA_PACE = 5.0  # against a supernova's
ORIGIN_SHARES = {
    "ztf": 0.28,  # as measured
    "ztf, varied": 0.14,
    "catalogue and deep Ia, varied": 0.08,
    "plasticc": 0.1,  # as simulated
    "plasticc, moved": 0.18,
    "real, in Rubin's cadences": 0.14,
    "real, in other cadences": 0.08,
}
UNTOUCHED_SHARES = {"ztf": 0.6, "plasticc": 0.4}


class Futures(NamedTuple):
    """A row for each example. Outcomes are counted from the values in `Trends`, or are NaN."""

    trends: Floats
    days: Floats
    magnitudes: Floats  # on those days
    peaks: Floats  # the date and the magnitude

    @classmethod
    def joined(cls, rows: Sequence["Futures"]) -> Self:
        return cls(*(np.array(column, np.float32) for column in zip(*rows, strict=True)))


def future_of(
    known: LightCurve, context: Context, outcome: Outcome, rng: Generator
) -> Futures | None:
    """One row, or None if there is no forecast or nothing to check it by."""
    if (trends := trends_of(known, clean(known).curve, context)) is None:
        return None
    later = outcome.after(trends.last_mjd, trends.wavelength_aa, trends.latest_njy)
    if not len(later.days) and outcome.peak is None:
        return None
    kept = rng.permutation(len(later.days))[:N_LATER]
    days, magnitudes, peaks = np.zeros(N_LATER), np.full(N_LATER, np.nan), np.full(2, np.nan)
    days[: len(kept)] = later.days[kept]
    magnitudes[: len(kept)] = later.magnitudes[kept] - (magnitude_of(trends.latest_njy) or 0.0)
    if peak := outcome.peak:
        brightest = magnitude_of(trends.brightest_njy) or 0.0
        peaks[0] = peak.mjd - trends.bright_mjd
        peaks[1] = peak.magnitudes.get(trends.wavelength_aa, math.nan) - brightest
    return Futures(trends.values, days, magnitudes, peaks)


class FutureSimulator:
    def __init__(self, data: Datasets, part: Part) -> None:
        """The objects are that part's. Cadences and hosts are always the training objects'."""
        real = data.real
        self._population = Population(data, part)
        self._cadences = training_cadences(data)
        self._contexts = contexts.Contexts(real["ztf"].train)
        simulated = [*data.plasticc[part], *data.wfd[part]]
        self._untouched: dict[str, list[Labelled]] = {
            "ztf": real["ztf"][part],
            "plasticc": [item for item in simulated if item.label in CLASS_SHARES],
        }

    def draw(
        self, count: int, rng: Generator, origins: Mapping[str, float], labels: Mapping[str, float]
    ) -> Futures:
        rows: list[Futures] = []
        n_vain = 0  # of the latest draws
        while len(rows) < count:
            new = list(self._examples(choose(origins, rng), labels, rng))
            n_vain = 0 if new else n_vain + 1
            rows += new
            if n_vain > MAX_VAIN_DRAWS:
                raise FluxbrokerError(
                    f"the data has no {' or '.join(labels)} to learn a future from"
                )
        return Futures.joined(rows[:count])

    def _examples(
        self, origin: str, labels: Mapping[str, float], rng: Generator
    ) -> Iterator[Futures]:
        """None, if this origin has no such objects."""
        for _ in range(MAX_TRIES):
            label = choose(labels, rng)
            if (placed := self._place(origin, label, rng)) and is_detectable(placed.curve):
                break
        else:
            return
        is_fast = label == KILONOVA
        outcome = Outcome.of_fast(placed.curve) if is_fast else Outcome.of(placed.curve, rng)
        for _ in range(MOMENTS):
            known = _as_known(placed.curve, KILONOVA_PACE if is_fast else 1.0, rng)
            context = self._context(placed, label, rng)
            if rng.random() < 0.08:
                known = _with_flagged_end(known, rng)
            if row := future_of(known, context, outcome, rng):
                yield row

    def _place(self, origin: str, label: str, rng: Generator) -> Placed | None:
        population = self._population
        if objects := self._untouched.get(origin):
            item = objects[rng.integers(len(objects))]
            return Placed(item.curve, item.true_redshift, like=item)
        match origin:
            case "ztf, varied":
                return population.from_ztf(label, rng)
            case "catalogue and deep Ia, varied":
                return population.from_griz(label, rng)
            case "plasticc, moved":
                return population.from_plasticc(label, rng)
            case "real, in Rubin's cadences":
                cadence = self._cadences.lsst(rng)
            case _:
                cadence = (self._cadences.ztf if rng.random() < 0.5 else self._cadences.griz)(rng)
        if len(cadence) < 2 or (placed := population.real_in(cadence, label, rng)) is None:
            return None
        return placed._replace(curve=with_real_errors(placed.curve, rng.uniform(0, 0.05), rng))

    def _context(self, placed: Placed, label: str, rng: Generator) -> Context:
        redshift, draw = placed.redshift, rng.random()
        if redshift and draw < 0.2:
            return redshifts.from_user(redshift)
        if redshift and redshift > contexts.FARTHEST_HOST and draw < 0.5:
            photo_z = self._population.plasticc.photo_redshift(redshift, rng)
            return Context(redshift=photo_z, redshift_source=FROM_SURVEY)
        if draw > 0.75:
            return NO_CONTEXT
        if placed.like and placed.like.context.position:
            return contexts.host_of(placed.like.context, rng)
        return self._contexts.host_like(label, redshift, rng)


class FuturePlan(NamedTuple):
    """What to draw: the share of each origin, and of each class."""

    simulator: FutureSimulator
    origins: Mapping[str, float]
    labels: Mapping[str, float]

    def chunk(self, size: int, rng: Generator) -> Columns:
        return self.simulator.draw(size, rng, self.origins, self.labels)._asdict()


def _partly_missed(curve: LightCurve, rng: Generator) -> LightCurve:
    """Only a peak that was seen has a truth, so those that a survey misses must be made."""
    draw = rng.random()
    if draw < 0.17:
        return histories.joined_late(curve, rng)
    if draw < 0.25:
        start = curve.mjd[curve.detected][0] + rng.uniform(0, 20)
        return curve[(curve.mjd <= start) | (curve.mjd > start + 10 * 12 ** rng.random())]
    return curve


def _with_flagged_end(curve: LightCurve, rng: Generator) -> LightCurve:
    """The days count from a last point that says nothing of the source."""
    if not len(curve):
        return curve
    last = curve[-1:]
    return curve.merged(replace(last, mjd=last.mjd + rng.uniform(0.5, 12), flagged=~last.flagged))


def _as_known(whole: LightCurve, pace: float, rng: Generator) -> LightCurve:
    """Cut at some moment, most often early. The moment never depends on how long it was seen."""
    curve = missed if is_detectable(missed := _partly_missed(whole, rng)) else whole
    seen = curve.mjd[curve.detected][1:]
    age_days = rng.uniform(0, 8) if rng.random() < 0.35 else 4 * (60 ** rng.random() - 1)
    moment = seen[0] + age_days / pace
    if rng.random() < 0.5 and seen[-1] > moment - histories.PACKET_DAYS:  # at an alert
        moment = seen[seen <= moment][-1]
    if rng.random() < 0.03:
        curve = degrade.with_stray(curve, rng)
    curve, draw = curve.until(moment), rng.random()
    if draw < 0.15:
        return curve.detections()
    if draw < 0.35:
        return histories.as_rubin_sends(curve)
    if draw < 0.43:
        return degrade.as_limits(curve)
    if draw < 0.5:
        return curve[curve.mjd >= moment - histories.PACKET_DAYS]
    return curve
