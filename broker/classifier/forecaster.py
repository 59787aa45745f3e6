"""The small network that turns a light curve's trends into a forecast."""

import hashlib
import math
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Self
from zipfile import BadZipFile

import numpy as np

from broker.base import resources
from broker.base.arrays import Bools, Floats, Ints
from broker.base.errors import FluxbrokerError
from broker.base.jit import compiled, nogil
from broker.classifier.forecast import (
    ERROR,
    N_ESTIMATES,
    PEAK_DATE,
    PEAK_MAGNITUDE,
    VALUE,
    Forecast,
)
from broker.classifier.missed_peak import move_missed_peak
from broker.classifier.mixture import mixed
from broker.classifier.questions import Questions
from broker.classifier.tree import SUPERNOVA_FORECAST
from broker.classifier.trends import N_TRENDS, Trends, trends_of
from broker.context.record import NO_CONTEXT, Context
from broker.photometry.bands import band_name
from broker.photometry.curve import LightCurve
from broker.photometry.units import NJY_ZERO_POINT

FOLDER_NAME = "forecast"
SHIPPED = resources.MODELS / FOLDER_NAME

# A network's outputs are a forecast's values, each less its value in `Trends`, and then the
# logarithms of their errors.
LOG_ERROR_RANGE = (-5.0, 5.0)


class Weights(NamedTuple):
    """Of rectified layers. Each matrix has a row for each input, and a last one of biases."""

    scaling: Floats  # rows of each trend's least and greatest value in training, mean and spread
    first: Floats
    hidden: Floats  # a stack of matrices, whose outputs are added to their inputs
    last: Floats

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with np.load(path, allow_pickle=False) as saved:
                weights = cls(*(np.ascontiguousarray(saved[n], np.float32) for n in cls._fields))
        except (OSError, ValueError, KeyError, EOFError, BadZipFile) as error:
            raise FluxbrokerError(f"cannot load the forecaster {path}: {error}") from None
        width = weights.first.shape[-1]
        if [array.shape for array in weights] != [
            (4, N_TRENDS),
            (N_TRENDS + 1, width),
            (len(weights.hidden), width + 1, width),
            (width + 1, 2 * N_ESTIMATES),
        ]:
            raise FluxbrokerError(f"the forecaster {path} is another release's")
        return weights

    def write(self, folder: Path, name: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        np.savez(folder / f"{name}.npz", **self._asdict())


class Forecaster:
    """A network for each sort of transient, by the name that a tree gives as its `forecast`."""

    def __init__(self, folder: Path = SHIPPED) -> None:
        self._weights = {path.stem: Weights.read(path) for path in sorted(folder.glob("*.npz"))}
        arrays = (array for weights in self._weights.values() for array in weights)
        self.version = hashlib.sha256(b"".join(a.tobytes() for a in arrays)).hexdigest()[:12]

    def forecast(
        self, curve: LightCurve, context: Context = NO_CONTEXT, name: str = SUPERNOVA_FORECAST
    ) -> Forecast | None:
        """Takes the source for one of that sort. None unless it was lately seen to shine."""
        batch = Questions.of([(curve, context)])
        return self.forecast_all(batch, np.zeros(1, int), {name: np.ones(1)}).get(0)

    def forecast_all(
        self, batch: Questions, rows: Ints, shares: Mapping[str, Floats]
    ) -> dict[int, Forecast]:
        """Forecast those rows of a batch, each as a mixture of sorts in these shares.

        A source that was not lately seen to shine is left out. The rows must rise.
        """
        trends = trends_of(batch, rows)
        places = rows.searchsorted(trends.rows)
        known = {name: own[places] for name, own in shares.items() if name in self._weights}
        if not known:
            return {}
        first_seen_mjd = batch.numbers("first_seen_mjd")[trends.rows]
        unknown_mjd = np.full(len(places), np.nan)  # only a supernova's rise is known well enough
        by_sort = [
            _estimates_for(
                trends,
                own > 0,
                first_seen_mjd if name == SUPERNOVA_FORECAST else unknown_mjd,
                self._weights[name],
            )
            for name, own in known.items()
        ]
        estimates = mixed(np.array(by_sort), np.array(list(known.values())))
        is_sound = np.isfinite(estimates).all(axis=(1, 2))
        columns = trends.rows, trends.wavelength_aa, trends.last_mjd, estimates
        return {
            row: Forecast(
                band=band_name(wavelength_aa),
                mjd=mjd,
                magnitudes=tuple(values[:PEAK_DATE]),
                magnitude_errors=tuple(errors[:PEAK_DATE]),
                peak_mjd=values[PEAK_DATE],
                peak_mjd_error=errors[PEAK_DATE],
                peak_magnitude=values[PEAK_MAGNITUDE],
                peak_magnitude_error=errors[PEAK_MAGNITUDE],
            )
            for row, wavelength_aa, mjd, (values, errors) in zip(
                *(column[is_sound].tolist() for column in columns), strict=True
            )
        }


@compiled
def _layer(inputs: Floats, matrix: Floats) -> Floats:
    """Four rows at a time, so that each sum is loaded and stored less often."""
    out: Floats = matrix[-1].copy()
    active = np.nonzero(inputs)[0]
    for n in range(0, len(active) - 3, 4):
        i, j, k, m = active[n], active[n + 1], active[n + 2], active[n + 3]
        a, b, c, d = inputs[i], inputs[j], inputs[k], inputs[m]
        for o in range(len(out)):
            out[o] += a * matrix[i, o] + b * matrix[j, o] + c * matrix[k, o] + d * matrix[m, o]
    for i in active[len(active) // 4 * 4 :]:
        a = inputs[i]
        for o in range(len(out)):
            out[o] += a * matrix[i, o]
    return out


@compiled
def outputs_of(
    values: Floats, scaling: Floats, first: Floats, hidden: Floats, last: Floats
) -> Floats:
    """A trend beyond any in training counts as the most extreme there."""
    scaled = np.empty(len(values), np.float32)
    for i in range(len(values)):
        scaled[i] = (min(max(values[i], scaling[0, i]), scaling[1, i]) - scaling[2, i]) / scaling[
            3, i
        ]
    state = _layer(scaled, first)
    for matrix in hidden:
        state += _layer(np.maximum(state, np.float32(0)), matrix)
    return _layer(np.maximum(state, np.float32(0)), last)


@nogil
def _estimates_for(
    trends: Trends, is_wanted: Bools, first_seen_mjd: Floats, weights: Weights
) -> Floats:
    """Each object's forecast as an array, or NaN if it is not wanted."""
    scaling, first, hidden, last = weights
    found = np.full((len(is_wanted), 2, N_ESTIMATES), np.nan)
    for i in np.flatnonzero(is_wanted):
        outputs = outputs_of(trends.values[i], scaling, first, hidden, last)
        values, errors = found[i, VALUE], found[i, ERROR]
        for k in range(N_ESTIMATES):
            log_error = min(max(outputs[N_ESTIMATES + k], LOG_ERROR_RANGE[0]), LOG_ERROR_RANGE[1])
            values[k], errors[k] = outputs[k], math.exp(log_error)
        values[:PEAK_DATE] += NJY_ZERO_POINT - 2.5 * math.log10(trends.latest_njy[i])
        values[PEAK_DATE] += trends.bright_mjd[i]
        peak = values[PEAK_MAGNITUDE] + NJY_ZERO_POINT - 2.5 * math.log10(trends.brightest_njy[i])
        values[PEAK_MAGNITUDE] = min(peak, values[:PEAK_DATE].min())  # no day outshines the peak
        move_missed_peak(found[i], trends.first_mjd[i], first_seen_mjd[i])
    return found
