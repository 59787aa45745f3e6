"""The rival to beat: gradient-boosted trees on features from the `light-curve` package."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.util import find_spec

import numpy as np

from broker.base.arrays import Array, Floats
from broker.context.record import NO_CONTEXT
from broker.photometry.bands import LSST_AA
from broker.photometry.cosmology import dimming
from broker.photometry.peak import main_peak
from broker.training.augment import degrade
from broker.training.augment.simulate import Simulator
from broker.training.data.samples import Labelled
from broker.training.score.evaluation import Predictor
from broker.training.score.metrics import weights_for_prior

WINDOW_DAYS = (-60, 150)
PHASE_EDGES = (-30, -10, -3, 3, 10, 20, 40, 80)


def is_available() -> bool:
    return find_spec("light_curve") is not None


class _Features:
    def __init__(self) -> None:
        os.environ.setdefault("GLOG_minloglevel", "3")  # Ceres reports each step that it rejects
        import light_curve as lc

        self._per_band = lc.Extractor(
            lc.Amplitude(), lc.WeightedMean(), lc.StandardDeviation(), lc.Skew(),
            lc.ReducedChi2(), lc.StetsonK(), lc.LinearFit(), lc.MedianAbsoluteDeviation(),
        )  # fmt: skip
        self._overall = lc.Extractor(
            self._per_band, lc.Kurtosis(), lc.Cusum(), lc.Eta(), lc.Duration()
        )
        self._bazin = lc.BazinFit("mcmc-ceres", mcmc_niter=16, ceres_niter=20)

    def __call__(self, item: Labelled) -> Floats:
        mjd, wavelength, flux, err, detected = item.curve.columns
        peak = main_peak(mjd, flux, err)
        scale = abs(flux[peak]) + err[peak]
        day = mjd - mjd[peak] + 1e-7 * np.arange(len(mjd))  # the package wants distinct times
        inside = (day > WINDOW_DAYS[0]) & (day < WINDOW_DAYS[1])

        def extract(feature: object, keep: Array) -> Floats:
            columns = day[keep], flux[keep] / scale, err[keep] / scale
            return np.asarray(feature(*columns, fill_value=np.nan, sorted=True, check=False))  # type: ignore[operator]

        z = item.context.redshift or np.nan
        parts = [
            np.array([z, np.log10(scale), np.log10(scale * dimming(z)), wavelength[peak], day[-1]]),
            np.array([detected.sum(), day[detected][0], day[detected][-1]]),
            extract(self._overall, np.ones(len(day), bool)),
            extract(self._overall, inside),
            extract(self._bazin, inside & (wavelength > 4000) & (wavelength < 7000)),
            extract(self._bazin, inside & (wavelength > 7000)),
        ]
        phase = np.digitize(day, PHASE_EDGES)
        for band in LSST_AA:
            own = wavelength == band
            weight = own / (err / scale) ** 2
            sums = (
                np.bincount(phase, x, len(PHASE_EDGES) + 1) for x in (weight * flux / scale, weight)
            )
            with np.errstate(invalid="ignore"):
                parts += [extract(self._per_band, own & inside), np.divide(*sums)]
        return np.asarray(np.clip(np.concatenate(parts), -1e30, 1e30))


def train_baseline(
    objects: Sequence[Labelled],
    simulator: Simulator,
    prior: Mapping[str, float],
    count: int,
    seed: int,
) -> Predictor:
    """It learns from the training objects, and from `count` of the network's kind of examples."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    rng, features, classes = np.random.default_rng(seed), _Features(), list(prior)
    examples = [item for item in objects if item.curve.detected.sum() > 1]
    examples += [replace(item, curve=degrade.cut(item.curve, rng)) for item in examples]
    for label in rng.choice(classes, count, p=list(prior.values())):
        if drawn := simulator.draw(label, rng):
            examples.append(
                Labelled(
                    "",
                    label,
                    degrade.as_streamed(drawn.curve, rng),
                    drawn.context,
                )
            )
    examples = [
        replace(item, context=NO_CONTEXT) if rng.random() < 0.5 else item for item in examples
    ]
    labels = np.array([classes.index(item.label) for item in examples])
    trees = HistGradientBoostingClassifier(
        learning_rate=0.08, max_iter=250, l2_regularization=5.0, max_features=0.3,
        early_stopping=False, random_state=seed,
    )  # fmt: skip
    weights = weights_for_prior(labels, list(prior.values()))
    trees.fit(np.array(list(map(features, examples))), labels, weights / weights.mean())

    def predict(asked: Sequence[Labelled]) -> Floats:
        usable = np.array([item.curve.detected.sum() > 1 for item in asked])
        out = np.full((len(asked), len(classes)), np.nan)
        rows = [features(item) for item, ok in zip(asked, usable, strict=True) if ok]
        out[usable] = trees.predict_proba(np.array(rows))
        return out

    return Predictor(prior, predict)
