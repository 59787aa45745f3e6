"""Two surveys subtract different templates, so one may see a band lower by a constant.

Light in a template can only lower the fluxes, so the lower survey is the one that is raised.
"""

import math

import numpy as np

from broker.base.arrays import Floats, Ints
from broker.base.jit import compiled
from broker.photometry.bands import LSST_AA, ZTF_AA
from broker.photometry.curve import Columns

TWIN_BANDS_AA = np.array([LSST_AA[1:4], ZTF_AA]).T.copy()  # g, r and i
LONGEST_SPAN_DAYS = 12.0  # over which one survey's flux is interpolated to the other's date
LEAST_PAIRS = 2
# Of the flux. The filters differ a little, and a light curve is not straight between two nights.
FILTER_ERROR, INTERPOLATION_ERROR = 0.04, 0.05
LEAST_SIGMAS = 3.0


@compiled
def on_one_template(points: Columns) -> tuple[Columns, float]:
    """The points with the twin bands level, and the most that was added."""
    mjd, wavelength, flux, err, detected = points
    if not (
        _has_any(wavelength, TWIN_BANDS_AA[:, 0]) and _has_any(wavelength, TWIN_BANDS_AA[:, 1])
    ):
        return points, 0.0
    level, most = flux.copy(), 0.0
    is_measured = (flux != 0) | detected  # and so no bare limit
    for twins in TWIN_BANDS_AA:
        rubin = np.nonzero(is_measured & (wavelength == twins[0]))[0]
        ztf = np.nonzero(is_measured & (wavelength == twins[1]))[0]
        offset = _offset(rubin, ztf, mjd, flux, err)
        for i in ztf if offset > 0 else rubin:
            level[i] += abs(offset)
        most = max(most, abs(offset))
    return (mjd, wavelength, level, err, detected), most


@compiled
def _has_any(wavelength: Floats, bands: Floats) -> bool:
    for own in wavelength:  # noqa: SIM110  # numba compiles no generator
        if own in (bands[0], bands[1], bands[2]):
            return True
    return False


@compiled
def _offset(one: Ints, other: Ints, mjd: Floats, flux: Floats, err: Floats) -> float:
    """How far the first lies above the second, or 0 if that is not sure."""
    above, below = (
        _differences(one, other, mjd, flux, err),
        _differences(other, one, mjd, flux, err),
    )
    differences = np.concatenate((above[0], -below[0]))
    errors, levels = np.concatenate((above[1], below[1])), np.concatenate((above[2], below[2]))
    if len(differences) < LEAST_PAIRS:
        return 0.0
    weights = errors**-2 / (errors**-2).sum()
    mean = (weights * differences).sum()
    chi2 = (((differences - mean) / errors) ** 2).sum() / (len(errors) - 1)
    # Each point can be in two differences, so they hold half as much as independent ones would.
    noise = math.sqrt(2 * max(chi2, 1.0) / (errors**-2).sum())
    is_sure = abs(mean) > LEAST_SIGMAS * math.hypot(noise, FILTER_ERROR * (weights * levels).sum())
    return float(mean) if is_sure else 0.0


@compiled
def _differences(own: Ints, other: Ints, mjd: Floats, flux: Floats, err: Floats) -> Floats:
    """For each point that lies between two of the other's: its excess, the error, and the flux."""
    found, n = np.empty((3, len(own))), 0
    times = mjd[other]
    for i in own:
        place = np.searchsorted(times, mjd[i])
        if place == 0 or place == len(other):
            continue
        before, after = other[place - 1], other[place]
        span = mjd[after] - mjd[before]
        if span <= LONGEST_SPAN_DAYS:
            share = (mjd[i] - mjd[before]) / span
            between = (1 - share) * flux[before] + share * flux[after]
            noise = math.hypot(err[i], math.hypot((1 - share) * err[before], share * err[after]))
            level = max(abs(flux[i]), abs(between))
            found[0, n], found[2, n] = flux[i] - between, level
            found[1, n] = math.hypot(noise, INTERPOLATION_ERROR * level)
            n += 1
    return found[:, :n].copy()
