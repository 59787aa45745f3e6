"""What a forecast is made from: a light curve's latest course and its peak so far, as numbers.

Fluxes are taken against the latest detection's and wavelengths against its band's, so that any
bands will do.
"""

import math
from typing import NamedTuple

import numpy as np

from broker.base.arrays import Bools, Floats, Ints
from broker.base.jit import compiled, nogil
from broker.classifier.questions import Questions
from broker.context.record import FROM_SURVEY, FROM_USER
from broker.photometry.curve import Columns
from broker.photometry.curves import points_between
from broker.photometry.peak import EVENT_DAYS, main_peak
from broker.photometry.summary import ends_below_template
from broker.photometry.times import NIGHT_DAYS

MOST_UNSEEN_DAYS = 30.0  # from the latest detection to the last point
MOST_DAYS_PAST_PEAK = 500.0
BREAK_DAYS = 40.0  # a detection this long before the next is no part of the rise
SOFTENING = 0.2  # of the latest flux: levels are logarithms above this, and linear below
CALIBRATION = 0.02  # of a flux

LATEST_SCALES_DAYS = (2.5, 6.0, 16.0)
PEAK_SCALES_DAYS = (5.0, 14.0)
N_RECENT = (4, 2, 2)  # points that are given singly: of the band, of bluer and of redder ones

# A local fit's terms are 1, time, time², colour, colour × time and colour². These are their priors.
_TERM_SIGMAS = (3.0, 1.0, 0.3, 1.5, 0.5, 3.0)
_REACH = 4.0  # in time scales
_PER_POINT, _PER_FIT, _N_OVERALL = 5, 9, 16
N_TRENDS = (
    _N_OVERALL
    + _PER_POINT * (sum(N_RECENT) + 4)
    + _PER_FIT * (len(LATEST_SCALES_DAYS) + len(PEAK_SCALES_DAYS))
)
_REDSHIFT_TRUST = {FROM_USER: 1.0, FROM_SURVEY: -1.0}  # a catalogue's is between the two


class Trends(NamedTuple):
    """A network's input, and the values from which its outputs are counted.

    Each has an entry for each of `rows`: those of a batch's sources that were lately seen to shine.
    """

    rows: Ints
    values: Floats
    wavelength_aa: Floats  # of the latest detection
    last_mjd: Floats
    latest_njy: Floats
    bright_mjd: Floats  # the middle of the brightest detections
    brightest_njy: Floats
    first_mjd: Floats  # of the first detection


_N_ANCHORS = len(Trends._fields) - 2


def trends_of(batch: Questions, rows: Ints) -> Trends:
    """Describe those rows of a batch."""
    contexts = [batch.contexts[row].for_models() for row in rows.tolist()]
    redshifts = np.array([context.redshift or 0.0 for context in contexts])
    trust = np.array([_REDSHIFT_TRUST.get(c.redshift_source or FROM_USER, 0.0) for c in contexts])
    measured, cleaned = batch.curves, batch.cleaned.curves
    values, anchors = _describe_all(
        (measured.points.columns, measured.starts),
        measured.points.flagged,
        (cleaned.points.columns, cleaned.starts),
        rows,
        redshifts,
        trust,
    )
    is_shining = ~np.isnan(anchors[0])
    return Trends(rows[is_shining], values[is_shining], *(own[is_shining] for own in anchors))


_Ragged = tuple[Columns, Ints]  # points, and where each curve starts


@nogil
def _describe_all(
    measured: _Ragged, flags: Bools, cleaned: _Ragged, rows: Ints, redshifts: Floats, trust: Floats
) -> tuple[Floats, Floats]:
    """The values, and the other fields of `Trends`, which are NaN for a source that is dark."""
    values, anchors = np.zeros((len(rows), N_TRENDS)), np.full((_N_ANCHORS, len(rows)), np.nan)
    for i, row in enumerate(rows):
        own_mjd, own_aa, own_flux, _, is_seen = points_between(measured[0], measured[1], row)
        flagged = flags[measured[1][row] : measured[1][row + 1]]
        mjd, wavelength, flux, err, detected = points_between(cleaned[0], cleaned[1], row)
        band, latest, shining = _latest(
            own_aa, is_seen, flagged, mjd, wavelength, flux, err, detected
        )
        if latest < 0 or ends_below_template(own_flux, is_seen, flagged):
            continue
        peak, last_mjd = shining[main_peak(mjd[shining], flux[shining], err[shining])], own_mjd[-1]
        if last_mjd - mjd[latest] > MOST_UNSEEN_DAYS or last_mjd - mjd[peak] > MOST_DAYS_PAST_PEAK:
            continue
        points = _points(mjd, wavelength, flux, err, detected, band, latest)
        bright_mjd = _describe(
            values[i], points, shining, latest, peak, last_mjd, band, redshifts[i], trust[i]
        )
        first_mjd = own_mjd[is_seen.argmax()]
        for k, value in enumerate(
            (band, last_mjd, flux[latest], bright_mjd, flux[peak], first_mjd)
        ):
            anchors[k, i] = value
    return values, anchors


@compiled
def _latest(
    measured_aa: Floats,
    measured_detected: Bools,
    flagged: Bools,
    mjd: Floats,
    wavelength: Floats,
    flux: Floats,
    err: Floats,
    detected: Bools,
) -> tuple[float, int, Ints]:
    """The band to forecast, the cleaned detection to start from (or −1), and all positive ones."""
    sound, seen = np.nonzero(measured_detected & ~flagged)[0], np.nonzero(detected)[0]
    shining = seen[flux[seen] > 0]
    if not len(sound) or not len(seen):
        return 0.0, -1, shining
    band, latest = measured_aa[sound[-1]], seen[-1]
    for i in seen[::-1]:
        if mjd[i] < mjd[seen[-1]] - NIGHT_DAYS:
            break
        if wavelength[i] == band:
            latest = i
            break
    return band, latest if flux[latest] > err[latest] else -1, shining


_TIME, _COLOUR, _LEVEL, _ERROR, _DETECTED, _FLUX = range(6)


@compiled
def _points(
    mjd: Floats,
    wavelength: Floats,
    flux: Floats,
    err: Floats,
    detected: Bools,
    band: float,
    latest: int,
) -> Floats:
    """A row for each point. The latest detection's level is zero."""
    points = np.empty((len(mjd), 6))
    soft, zero = SOFTENING * flux[latest], math.asinh(1 / SOFTENING)
    for i in range(len(mjd)):
        ratio = flux[i] / soft
        root = math.sqrt(1 + ratio**2)
        points[i, _TIME], points[i, _DETECTED], points[i, _FLUX] = mjd[i], detected[i], flux[i]
        points[i, _COLOUR] = 2 * (wavelength[i] - band) / (wavelength[i] + band)
        points[i, _LEVEL] = math.copysign(math.log(abs(ratio) + root), ratio) - zero
        points[i, _ERROR] = math.sqrt((err[i] / soft) ** 2 + (CALIBRATION * ratio) ** 2) / root
    return points


@compiled
def _squeezed(days: float) -> float:
    return math.asinh(days / 3)


@compiled
def _put_point(out: Floats, at: int, points: Floats, i: int, origin_mjd: float) -> int:
    """A point that is missing, with an index of −1, leaves zeros. Gives the next free place."""
    if i >= 0:
        out[at] = 1.0 if points[i, _DETECTED] else -1.0
        out[at + 1] = _squeezed(origin_mjd - points[i, _TIME])
        out[at + 2], out[at + 3] = points[i, _COLOUR], points[i, _LEVEL]
        out[at + 4] = math.log(points[i, _ERROR])
    return at + _PER_POINT


@compiled
def _put_fit(out: Floats, at: int, points: Floats, origin_mjd: float, scale_days: float) -> int:
    """A parabola in time and colour, in which far points count for less, and how sure it is."""
    n = len(_TERM_SIGMAS)
    system = np.zeros((n, n + 1))  # the normal equations, with their right side
    for row in range(n):
        system[row, row] = _TERM_SIGMAS[row] ** -2
    for i in range(len(points)):
        time, colour = (points[i, _TIME] - origin_mjd) / scale_days, points[i, _COLOUR]
        if abs(time) < _REACH:
            weight = 1 / (points[i, _ERROR] ** 2 + (0.04 * time**2) ** 2 + (0.15 * colour) ** 2)
            terms = (1.0, time, time**2, colour, colour * time, colour**2, points[i, _LEVEL])
            for row in range(n):
                for column in range(n + 1):
                    system[row, column] += weight * terms[row] * terms[column]
    for pivot in range(n - 1, -1, -1):  # last to first: a pivot is then its term's precision
        if pivot < 3:
            out[at + 5 + pivot] = math.log(abs(system[pivot, pivot]))
        for row in range(n):
            if row != pivot:
                factor = system[row, pivot] / system[pivot, pivot]
                for column in range(n + 1):
                    system[row, column] -= factor * system[pivot, column]
    for term in range(5):
        out[at + term] = system[term, n] / system[term, term]
    days_to_top = scale_days * out[at + 1] / (2 * max(-out[at + 2], 0.01))
    out[at + 8] = _squeezed(days_to_top)
    return at + _PER_FIT


@compiled
def _put_recent(out: Floats, at: int, points: Floats, origin_mjd: float) -> int:
    for group, count in enumerate(N_RECENT):
        side, stop = (0, -1, 1)[group], at + count * _PER_POINT
        for i in range(len(points) - 1, -1, -1):
            if at == stop or points[i, _TIME] < origin_mjd - 2 * BREAK_DAYS:
                break
            is_telling = points[i, _DETECTED] or points[i, _ERROR] < 2
            if is_telling and np.sign(points[i, _COLOUR]) == side:
                at = _put_point(out, at, points, i, origin_mjd)
        at = stop
    return at


@compiled
def _rise(points: Floats, shining: Ints, peak: int) -> tuple[int, int]:
    """The event's first detection, and the point before it that best shows it absent, or −1."""
    first = peak
    for i in shining[::-1]:
        if i < first and points[first, _TIME] - points[i, _TIME] < BREAK_DAYS:
            first = i
    dark, least = -1, math.inf
    for i in range(first - 1, -1, -1):
        days = points[first, _TIME] - points[i, _TIME]
        if days > EVENT_DAYS:
            break
        ceiling = points[i, _LEVEL] + math.asinh(2 * points[i, _ERROR]) + days / 5
        if ceiling < least:
            dark, least = i, ceiling
    return first, dark


@compiled
def _bright_time(points: Floats, shining: Ints, peak: int) -> tuple[float, float]:
    """The mean time of the detections near the peak, by a high power of flux, and its spread."""
    total = moment = square = 0.0
    for i in shining:
        days = points[i, _TIME] - points[peak, _TIME]
        if abs(days) < 2 * EVENT_DAYS:
            share = min(points[i, _FLUX] / points[peak, _FLUX], 1.0)
            weight = share**8 / (points[i, _ERROR] ** 2 + 0.01)
            total, moment, square = (
                total + weight,
                moment + weight * days,
                square + weight * days**2,
            )
    mean = moment / total
    return points[peak, _TIME] + mean, math.sqrt(max(square / total - mean**2, 0.0))


@compiled
def _describe(
    out: Floats,
    points: Floats,
    shining: Ints,
    latest: int,
    peak: int,
    last_mjd: float,
    band: float,
    redshift: float,
    redshift_trust: float,
) -> float:
    """Fill `out`, and give the middle of the brightest detections."""
    now = points[latest, _TIME]
    first, dark = _rise(points, shining, peak)
    bright_mjd, bright_days = _bright_time(points, shining, peak)
    first_mjd, brightest = points[first, _TIME], math.log10(points[peak, _FLUX])
    out[0], out[1] = math.log(band / 6000), math.log10(points[latest, _FLUX])
    out[2], out[3] = _squeezed(last_mjd - now), min(last_mjd - now, 10.0)
    out[4], out[5] = min(now - first_mjd, 30.0), min(now - bright_mjd, 30.0)
    out[6], out[7] = _squeezed(now - bright_mjd), _squeezed(bright_mjd - first_mjd)
    out[8], out[9] = _squeezed(bright_days), _squeezed(points[peak, _TIME] - bright_mjd)
    out[10], out[11] = math.log(len(shining)), math.log(1 + peak - first)
    if redshift:
        out[12], out[13], out[14] = 1.0, redshift_trust, math.log1p(redshift)
        out[15] = brightest + 2 * math.log10(redshift * (1 + redshift / 2)) - 2.5  # luminosity
    at = _put_recent(out, _N_OVERALL, points, now)
    at = _put_point(out, at, points, first, now)
    at = _put_point(out, at, points, dark, first_mjd)
    at = _put_point(out, at, points, peak, now)
    at = _put_point(out, at, points, len(points) - 1, now)
    for scale_days in LATEST_SCALES_DAYS:
        at = _put_fit(out, at, points, now, scale_days)
    for scale_days in PEAK_SCALES_DAYS:
        at = _put_fit(out, at, points, bright_mjd, scale_days)
        out[at - _PER_FIT] -= points[peak, _LEVEL]
    return bright_mjd
