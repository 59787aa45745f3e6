"""Objects that strain a worker, and a classifier that fails on some of them."""

from typing import NamedTuple

import numpy as np

from broker.alerts.limits import MAX_POINTS_PER_OBJECT
from broker.alerts.replay import Packet, Replay
from broker.classifier.answer import Answer
from broker.classifier.choice import Classifier
from broker.classifier.questions import Questions
from broker.context.record import Context
from broker.photometry.bands import LSST_AA
from broker.photometry.curve import LightCurve

FIRST_ID = 10**12  # above all of PLAsTiCC's
FATAL_DEC = 89.5
POINTS_PER_ALERT = 15_000  # Kafka takes a megabyte


class DeepObject(NamedTuple):
    name: str
    curve: LightCurve
    packets: list[Packet]


def _curve(count: int) -> LightCurve:
    visits = np.arange(count)
    mjd = 60_000 + visits // 500 + visits % 500 * 1e-4
    flux = np.random.default_rng(0).normal(5e3, 1e2, count)
    is_alert = (visits + 1) % POINTS_PER_ALERT == 0
    return LightCurve.of(
        mjd, np.resize(LSST_AA, count), flux, np.full(count, 1e2), is_alert | (visits == count - 1)
    )


def _packets(name: str, curve: LightCurve, dec: float) -> list[Packet]:
    with Replay([(name, curve)], {name: Context(ra=1.0, dec=dec)}) as replay:
        return list(replay)


def unanswerable(number: int) -> list[Packet]:
    return _packets(str(2 * FIRST_ID + number), _curve(1), FATAL_DEC)


def deep_field_object(number: int) -> DeepObject:
    """Its alerts, each with only new points, take it past the limit for one object."""
    name, curve = str(FIRST_ID + number), _curve(MAX_POINTS_PER_OBJECT + POINTS_PER_ALERT)
    starts = range(0, len(curve), POINTS_PER_ALERT)
    parts = (curve[start : start + POINTS_PER_ALERT] for start in starts)
    return DeepObject(name, curve, [p for part in parts for p in _packets(name, part, 0.0)])


class FrailClassifier(Classifier):
    def answer(self, batch: Questions) -> list[Answer]:
        if any(context.dec == FATAL_DEC for context in batch.contexts):
            raise ArithmeticError("a fault that the harness has planted")
        return super().answer(batch)
