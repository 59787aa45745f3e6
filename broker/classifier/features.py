"""What a normalised heatmap loses: where the main event is, and what else the object did.

All of it goes by signal-to-noise, not by `detected`, whose rule differs between surveys.
"""

import math

import numpy as np

from broker.base.arrays import Floats
from broker.base.jit import compiled

SIGNIFICANT_SNR = 4.0
EVENT_DAYS = 30.0


@compiled
def main_peak(mjd: Floats, flux: Floats, err: Floats) -> int:
    """The index of the brightest point of the best-attested event.

    Each point's say is capped, so that one stray detection cannot outvote a supernova.
    """
    evidence = np.minimum(np.maximum(np.abs(flux) / err - 2.5, 0.0), 4.0)
    totals = np.concatenate((np.zeros(1), np.cumsum(evidence)))
    first = np.searchsorted(mjd, mjd - EVENT_DAYS)
    last = np.searchsorted(mjd, mjd + EVENT_DAYS, side="right")
    peak, most = len(mjd) - 1, 0.0
    for i in range(len(mjd)):
        support = totals[last[i]] - totals[first[i]]
        if evidence[i] > 0 and support >= most - 1e-9:  # the later of equals
            peak, most = i, support
    sure_flux = np.abs(flux) - 3.0 * err
    while True:
        brighter = first[peak] + np.argmax(sure_flux[first[peak] : last[peak]])
        if not sure_flux[brighter] > sure_flux[peak]:
            return int(peak)
        peak = brighter


@compiled
def history(
    mjd: Floats, flux: Floats, err: Floats, peak: int, start: int, stop: int, scale_njy: float
) -> Floats:
    """Numbers of order 1 about the points inside the heatmap's window [start, stop) and outside."""
    counts = np.zeros((2, 2))  # significant points: inside or outside, positive or negative
    first = last = peak
    earliest = latest = mjd[peak]
    top_snr = chi2_outside = top_outside = deepest = quiet = limits = 0.0
    for i in range(len(mjd)):
        snr, outside = abs(flux[i]) / err[i], not start <= i < stop
        quiet += snr < 3.0
        limits += flux[i] == 0.0
        if outside:
            chi2_outside += min(snr * snr, 100.0)
        if snr < SIGNIFICANT_SNR:
            continue
        counts[int(outside), int(flux[i] < 0)] += 1
        earliest, latest = min(earliest, mjd[i]), max(latest, mjd[i])
        deepest = max(deepest, -flux[i] / scale_njy)
        if outside:
            top_outside = max(top_outside, abs(flux[i]) / scale_njy)
        else:
            first, last, top_snr = min(first, i), max(last, i), max(top_snr, snr)
    n_outside = len(mjd) - (stop - start)
    night_before = np.searchsorted(mjd, mjd[first] - 0.5) - 1
    unseen_days = mjd[first] - mjd[night_before] if night_before >= 0 else 200.0
    return np.array(
        [
            math.log10(min(max(top_snr, 3.0), 300.0)) - 1.0,
            math.asinh((mjd[peak] - mjd[first]) / 10),
            math.asinh((mjd[last] - mjd[peak]) / 20),
            math.asinh(min(mjd[-1] - mjd[peak], 400.0) / 30) - 1.0,
            math.asinh(min(latest - earliest, 1000.0) / 30) - 1.0,
            math.asinh(min(unseen_days, 200.0) / 5) / 2,
            math.log1p(min(counts[0, 0], 150.0)) / 2 - 1.0,
            math.log1p(min(counts[0, 1], 50.0)) / 2,
            math.log1p(min(counts[1, 0], 50.0)) / 2,
            math.log1p(min(counts[1, 1], 50.0)) / 2,
            math.log1p(min(stop - start, 200)) / 2 - 1.5,
            math.log1p(min(n_outside, 300)) / 3 - 1.0,
            math.log((chi2_outside + 3.0) / (n_outside + 3.0)) / 2,
            math.sqrt(min(top_outside, 2.0)),
            math.sqrt(min(deepest, 2.0)),
            math.asinh(min(max(flux[peak] / scale_njy, -20.0), 20.0)) - 0.9,
            quiet / len(mjd),
            limits / len(mjd),
            1.0 if mjd[-1] - mjd[0] < 0.5 else 0.0,
        ]
    )


@compiled
def channels(mean: Floats, std: Floats, scale_njy: float, days_past_end: Floats) -> Floats:
    """Flux, flux on a magnitude-like scale, its uncertainty, and a mask of the future."""
    image = np.empty((*mean.shape, 4), dtype=np.float32)
    for t in range(mean.shape[0]):
        future = min(max(days_past_end[t] / 5.0, 0.0), 1.0)
        for w in range(mean.shape[1]):
            flux = mean[t, w] / scale_njy
            image[t, w, 0] = flux
            image[t, w, 1] = math.asinh(flux / 0.05) / 3
            image[t, w, 2] = math.sqrt(min(std[t, w] / scale_njy, 2.0))
            image[t, w, 3] = future
    return image
