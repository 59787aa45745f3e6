"""Examples for the forecaster: a supernova as known at some moment, and what it did next."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from broker.base.arrays import Floats
from broker.base.errors import FluxbrokerError
from broker.classifier.questions import Questions
from broker.classifier.trends import trends_of
from broker.context.record import FROM_SURVEY, NO_CONTEXT, Context
from broker.photometry.curve import LightCurve
from broker.photometry.units import magnitude_of
from broker.training.augment import contexts, degrade, histories, redshifts
from broker.training.augment.cadences import with_real_errors
from broker.training.augment.chance import choose
from broker.training.augment.first_nights import Age, as_first_known
from broker.training.augment.population import (
    RUBINS_FINDING,
    USUAL_FINDING,
    Population,
    training_cadences,
)
from broker.training.augment.simulate import Placed, is_detectable
from broker.training.data.datasets import Datasets
from broker.training.data.outcomes import Outcome
from broker.training.data.samples import Labelled, Part
from broker.training.data.shards import Columns
from broker.training.kinds import IIN, KILONOVA

MAX_TRIES, MAX_VAIN_DRAWS = 2_000, 20
CURVES_AT_ONCE = 10
N_LATER = 4  # the most measurements that an example keeps
MOMENTS = 6  # examples of each light curve that is placed
CLASS_SHARES = {"Ia": 55, "Iax": 2, "Ia-91bg": 2, "Ibc": 10, "II": 25, IIN: 3, "SLSN-I": 3}
KILONOVA_PACE = 5.0  # against a supernova's
INFANTS = "infants"
FIRST_NIGHTS, INFANT_FIRST_NIGHTS = 0.14, 0.45  # of the moments
ORIGIN_SHARES = {
    "ztf": 0.26,  # as measured
    "ztf, varied": 0.11,
    "catalogue and deep Ia, varied": 0.07,
    "plasticc": 0.08,  # as simulated
    "plasticc, moved": 0.13,
    "real, in Rubin's cadences": 0.12,
    "real, in Rubin's real visits": 0.06,
    "real, in other cadences": 0.06,
    INFANTS: 0.11,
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


class _Moment(NamedTuple):
    """A transient as it was known at some time, and all that it went on to do."""

    known: LightCurve
    context: Context
    outcome: Outcome


def _futures_of(moments: Sequence[_Moment], rng: Generator) -> Iterator[Futures]:
    """A row for each moment that has a forecast, and something to check it by."""
    batch = Questions.of([(moment.known, moment.context) for moment in moments])
    trends = trends_of(batch, np.arange(len(moments)))
    for i, row in enumerate(trends.rows.tolist()):
        outcome, band, latest_njy = (
            moments[row].outcome,
            trends.wavelength_aa[i],
            trends.latest_njy[i],
        )
        later = outcome.after(trends.last_mjd[i], band, latest_njy)
        if not len(later.days) and outcome.peak is None:
            continue
        kept = rng.permutation(len(later.days))[:N_LATER]
        days, magnitudes, peaks = np.zeros(N_LATER), np.full(N_LATER, np.nan), np.full(2, np.nan)
        days[: len(kept)] = later.days[kept]
        magnitudes[: len(kept)] = later.magnitudes[kept] - (magnitude_of(latest_njy) or 0.0)
        if peak := outcome.peak:
            brightest = magnitude_of(trends.brightest_njy[i]) or 0.0
            peaks[0] = peak.mjd - trends.bright_mjd[i]
            peaks[1] = peak.magnitudes.get(band, math.nan) - brightest
        yield Futures(trends.values[i], days, magnitudes, peaks)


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
            chosen = (choose(origins, rng) for _ in range(CURVES_AT_ONCE))
            moments = [own for origin in chosen for own in self._moments(origin, labels, rng)]
            new = list(_futures_of(moments, rng))
            n_vain = 0 if new else n_vain + 1
            rows += new
            if n_vain > MAX_VAIN_DRAWS:
                raise FluxbrokerError(
                    f"the data has no {' or '.join(labels)} to learn a future from"
                )
        return Futures.joined(rows[:count])

    def _moments(
        self, origin: str, labels: Mapping[str, float], rng: Generator
    ) -> Iterator[_Moment]:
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
            if rng.random() < (INFANT_FIRST_NIGHTS if origin == INFANTS else FIRST_NIGHTS):
                known = _on_first_night(placed.curve, label, rng)
            else:
                known = _as_known(placed.curve, KILONOVA_PACE if is_fast else 1.0, rng)
            context = self._context(placed, label, rng)
            if rng.random() < 0.08:
                known = _with_flagged_end(known, rng)
            yield _Moment(known, context, outcome)

    def _place(self, origin: str, label: str, rng: Generator) -> Placed | None:
        population, cadences, finding = self._population, self._cadences, USUAL_FINDING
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
                cadence = cadences.lsst(rng)
            case "real, in Rubin's real visits":
                cadence, finding = cadences.rubin(rng), RUBINS_FINDING
            case "infants":
                cadence = choose(
                    {cadences.ztf: 0.6, cadences.lsst: 0.25, cadences.griz: 0.15}, rng
                )(rng)
            case _:
                cadence = (cadences.ztf if rng.random() < 0.5 else cadences.griz)(rng)
        if len(cadence) < 2:
            return None
        if origin == INFANTS:
            placed = population.infant_in(cadence, label, rng)
        else:
            placed = population.real_in(cadence, label, rng, finding)
        if placed is None:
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


def _on_first_night(whole: LightCurve, label: str, rng: Generator) -> LightCurve:
    age = Age.FIRST_ALERT if rng.random() < 0.5 else Age.FIRST_NIGHT
    curve, draw = as_first_known(whole, age, label, rng), rng.random()
    return curve.detections() if draw < 0.3 else degrade.as_limits(curve) if draw < 0.5 else curve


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
