"""The small network that turns a light curve's trends into a forecast."""

import hashlib
import math
from pathlib import Path
from typing import NamedTuple, Self
from zipfile import BadZipFile

import numpy as np

from broker.base import resources
from broker.base.arrays import Floats
from broker.base.errors import FluxbrokerError
from broker.base.jit import compiled
from broker.classifier.forecast import DAYS, Forecast
from broker.classifier.missed_peak import with_missed_peak
from broker.classifier.tree import SUPERNOVA_FORECAST
from broker.classifier.trends import N_TRENDS, trends_of
from broker.context.record import NO_CONTEXT, Context
from broker.photometry.bands import band_name
from broker.photometry.cleaning import clean
from broker.photometry.curve import LightCurve
from broker.photometry.summary import ends_below_template
from broker.photometry.units import NJY_ZERO_POINT

FOLDER_NAME = "forecast"
SHIPPED = resources.MODELS / FOLDER_NAME

# The outputs are a magnitude for each of `DAYS` and the peak's date and magnitude, each less its
# value in `Trends`. The logarithms of their errors follow.
PEAK_DATE, PEAK_MAGNITUDE, N_ESTIMATES = len(DAYS), len(DAYS) + 1, len(DAYS) + 2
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
    """A network for each sort of transient, by the name that a tree gives as its `forecast`.

    None of them reads class probabilities.
    """

    def __init__(self, folder: Path = SHIPPED) -> None:
        self._weights = {path.stem: Weights.read(path) for path in sorted(folder.glob("*.npz"))}
        arrays = (array for weights in self._weights.values() for array in weights)
        self.version = hashlib.sha256(b"".join(a.tobytes() for a in arrays)).hexdigest()[:12]

    def forecast(
        self, curve: LightCurve, context: Context = NO_CONTEXT, name: str = SUPERNOVA_FORECAST
    ) -> Forecast | None:
        """Takes the source for one of that sort. None unless it was lately seen to shine."""
        return self.forecast_cleaned(curve, clean(curve).curve, context, name)

    def forecast_cleaned(
        self, curve: LightCurve, cleaned: LightCurve, context: Context, name: str
    ) -> Forecast | None:
        """As `forecast`, for a light curve that has been cleaned already."""
        weights = self._weights.get(name)
        if weights is None or ends_below_template(curve.flux_njy, curve.detected, curve.flagged):
            return None
        if (trends := trends_of(curve, cleaned, context)) is None:
            return None
        estimates, errors = _estimates(
            outputs_of(trends.values, *weights),
            trends.latest_njy,
            trends.bright_mjd,
            trends.brightest_njy,
        ).tolist()
        if not math.isfinite(sum(estimates) + sum(errors)):
            return None
        forecast = Forecast(
            band=band_name(trends.wavelength_aa),
            mjd=trends.last_mjd,
            magnitudes=tuple(estimates[:PEAK_DATE]),
            magnitude_errors=tuple(errors[:PEAK_DATE]),
            peak_mjd=estimates[PEAK_DATE],
            peak_mjd_error=errors[PEAK_DATE],
            peak_magnitude=estimates[PEAK_MAGNITUDE],
            peak_magnitude_error=errors[PEAK_MAGNITUDE],
        )
        return (
            with_missed_peak(forecast, curve, context) if name == SUPERNOVA_FORECAST else forecast
        )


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


@compiled
def _estimates(
    outputs: Floats, latest_njy: float, bright_mjd: float, brightest_njy: float
) -> Floats:
    """A row of values, and one of errors."""
    out = np.empty((2, N_ESTIMATES))
    for i in range(N_ESTIMATES):
        out[0, i] = outputs[i]
        log_error = min(max(outputs[N_ESTIMATES + i], LOG_ERROR_RANGE[0]), LOG_ERROR_RANGE[1])
        out[1, i] = math.exp(log_error)
    out[0, :PEAK_DATE] += NJY_ZERO_POINT - 2.5 * math.log10(latest_njy)
    out[0, PEAK_DATE] += bright_mjd
    peak = out[0, PEAK_MAGNITUDE] + NJY_ZERO_POINT - 2.5 * math.log10(brightest_njy)
    out[0, PEAK_MAGNITUDE] = min(peak, out[0, :PEAK_DATE].min())  # no day outshines the peak
    return out
