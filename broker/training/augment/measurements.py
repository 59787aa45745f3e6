"""What a packet says of a detection itself: its real-bogus score, its shape and its motion.

No labelled set has these, so they are invented. The distributions overlap widely, so that a network
takes each as a hint.
"""

import math

import numpy as np
from numpy.random import Generator

from broker.classifier.classes import ARTEFACT
from broker.context.record import AGN, STAR
from broker.photometry.curve import LightCurve
from broker.training.augment.chance import jittered
from broker.training.kinds import ASTEROID, CV

KNOWN = 0.75  # how often a packet's copy has each
ASTEROID_ARCSEC_A_DAY = 700.0
# The share of each kind whose images are poor, as those of a badly subtracted source are.
_POORLY_SUBTRACTED = {ARTEFACT: 0.7, STAR: 0.3, AGN: 0.2, CV: 0.1, ASTEROID: 0.1}
_ANY_POORLY_SUBTRACTED = 0.06


def _real_bogus(is_poor: bool, n_detections: int, is_rubins: bool, rng: Generator) -> float:
    """The best so far. ZTF's `drb` is nearly 1 for real sources, and Rubin's is far broader."""
    if is_rubins or rng.random() < 0.15:  # as is the `rb` of ZTF's early packets
        log_odds = rng.normal(-0.6 if is_poor else 0.8, 1.8)
    else:
        log_odds = rng.normal(1.0, 3.5) if is_poor else rng.normal(7.0, 3.0)
    return 1 / (1 + math.exp(-log_odds - 0.6 * math.log(n_detections)))


def _extendedness(is_poor: bool, snr: float, rng: Generator) -> float:
    if is_poor:
        return float(rng.beta(3.0, 0.7))
    return min(abs(rng.normal(0, math.hypot(3.0 / snr, jittered(0.04, 1.0, rng)))), 1.0)


def detection_facts(
    label: str, known: LightCurve, is_rubins: bool, rng: Generator
) -> dict[str, float]:
    mjd = known.mjd[known.detected]
    snr = np.maximum(np.abs(known.flux_njy / known.flux_err_njy)[known.detected], 3.0)
    is_poor = rng.random() < _POORLY_SUBTRACTED.get(label, _ANY_POORLY_SUBTRACTED)
    facts = {"real_bogus": _real_bogus(is_poor, len(mjd), is_rubins, rng)}
    if is_rubins:
        facts["extendedness"] = _extendedness(is_poor, snr[-1], rng)
    if len(mjd) > 1:
        seeing_arcsec, matched_arcsec = (1.0, 1.0) if is_rubins else (2.2, 1.5)
        error = math.hypot(0.5 / snr[0], 0.5 / snr[-1], 0.025, 0.2 * is_poor) * seeing_arcsec
        moved = rng.rayleigh(jittered(error, 0.45, rng))
        if label == ASTEROID:
            path = jittered(ASTEROID_ARCSEC_A_DAY, 0.6, rng) * (mjd[-1] - mjd[0])
            moved = math.hypot(moved, min(path, rng.uniform(0.3, 1.0) * matched_arcsec))
        facts["motion_arcsec"] = min(moved, 1.5 * matched_arcsec)
    return {name: float(value) for name, value in facts.items() if rng.random() < KNOWN}
