"""Where a light curve's main event is. It goes by signal-to-noise, not by `detected`."""

import numpy as np

from broker.base.arrays import Floats
from broker.base.jit import compiled

EVENT_DAYS = 30.0  # points this close support each other
LEAST_SNR = 2.5  # a fainter point is no evidence
MOST_EVIDENCE = 4.0  # of one point, in σ above that
SURE_SIGMAS = 3.0  # a point's flux is surely above its value less this many errors


@compiled
def main_peak(mjd: Floats, flux: Floats, err: Floats) -> int:
    """The index of the brightest point of the best-attested event.

    Each point's say is capped, so that one stray detection cannot outvote a supernova.
    """
    evidence = np.minimum(np.maximum(np.abs(flux) / err - LEAST_SNR, 0.0), MOST_EVIDENCE)
    totals = np.zeros(len(mjd) + 1)  # of the evidence before each point
    first, last = np.empty(len(mjd), np.int64), np.empty(len(mjd), np.int64)  # within its reach
    start = stop = 0
    for i in range(len(mjd)):
        while mjd[start] < mjd[i] - EVENT_DAYS:
            start += 1
        while stop < len(mjd) and mjd[stop] <= mjd[i] + EVENT_DAYS:
            stop += 1
        totals[i + 1], first[i], last[i] = totals[i] + evidence[i], start, stop
    peak, most = len(mjd) - 1, 0.0
    for i in range(len(mjd)):
        support = totals[last[i]] - totals[first[i]]
        if evidence[i] > 0 and support >= most - 1e-9:  # the later of equals
            peak, most = i, support
    sure_flux = np.abs(flux) - SURE_SIGMAS * err
    while True:
        brighter = first[peak] + np.argmax(sure_flux[first[peak] : last[peak]])
        if not sure_flux[brighter] > sure_flux[peak]:
            return int(peak)
        peak = brighter
