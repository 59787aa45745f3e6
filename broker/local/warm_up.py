"""Answers one made-up supernova, so that numba compiles what a worker needs, and keeps it.

The container image runs this as it is built: `python -m broker.local.warm_up`.
"""

import numpy as np

from broker.alerts.decode import Decoder
from broker.alerts.replay import Replay
from broker.alerts.schemas import Schemas
from broker.classifier.choice import Classifier
from broker.context.record import Context
from broker.context.sky import Sky
from broker.objects.answering import Answerer
from broker.objects.planning import questions_of
from broker.photometry.bands import LSST_AA
from broker.photometry.curve import LightCurve


def _supernova() -> LightCurve:
    days = np.arange(0.0, 40.0, 2.0)
    flux_njy = 3e4 * np.exp(-(((days - 18) / 12) ** 2))
    bands, errors_njy = np.resize(LSST_AA[1:5], len(days)), np.full(len(days), 100.0)
    return LightCurve.of(60_000 + days, bands, flux_njy, errors_njy, np.ones(len(days)))


def warm_up() -> int:
    """Returns the number of answers."""
    decoder, classifier = Decoder(Schemas()), Classifier()
    classifier.warm_up()
    with Replay([("1", _supernova())], {"1": Context(ra=10.0, dec=-20.0)}) as packets:
        alerts = [alert for packet in packets for alert in decoder.decode(packet.data)]
    return len(Answerer(classifier, Sky.default()).answer(questions_of(alerts)))


if __name__ == "__main__":
    print(f"Compiled the code for {warm_up()} answers.")
