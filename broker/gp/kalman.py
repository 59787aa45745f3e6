"""The paper's GP, solved exactly in time linear in the number of points.

k = σ² · M(|Δt|/ℓ_t) · M(|Δλ|/ℓ_λ), with M(r) = (1 + √3 r) exp(−√3 r).

Matérn-3/2 in time is a linear system with two states, a value and its slope (scaled by ℓ_t/√3),
so B bands make 2B states. A Kalman filter gives the likelihood. One sweep back (Durbin & Koopman
2012, §4.4) gives its analytic gradient and the posterior.

A state matrix is held as four B × B blocks, flattened: value-value, value-slope, slope-value and
slope-slope. The filter tracks D, the covariance minus the prior's, which needs no process noise.
"""

import math
from typing import NamedTuple

import numpy as np

from broker.base.arrays import Floats, Ints
from broker.base.jit import compiled

SQRT3 = math.sqrt(3.0)

VARIANCE_RANGE = (1e-6, 1e4)  # σ², in units of the largest flux squared
TOLERANCE = 1e-5  # stop when the next step promises no more than this in the log likelihood
USUAL_DAYS = 30.0  # every allowed range of ℓ_t includes it
# Where to look for peaks: ℓ_t, and ln σ² above the data's power, which rises with ℓ_t on a ridge.
SCAN = ((0.05, 0.0), (0.3, 0.0), (2.0, 0.0), (8.0, 0.0), (30.0, 0.3), (150.0, 1.0), (3000.0, 1.5))


# Day, wavelength, flux, noise and ℓ_λ. From Python, a named tuple would pass far more slowly.
Points = tuple[Floats, Floats, Floats, Floats, float]


class Series(NamedTuple):
    """Points in time order. A point of infinite noise is a place to predict at."""

    day: Floats
    band: Ints  # rows of `band_kernel`
    flux: Floats
    noise: Floats  # variance
    band_kernel: Floats


class Tape(NamedTuple):
    """What the filter leaves for the sweep back, per point."""

    mean: Floats  # predicted state, (n, 2, B)
    deficit: Floats  # predicted D, (n, 4, B²)
    gain: Floats  # (n, 2, B)
    step: Floats  # √3 Δt / ℓ_t and its negative exponential, (n, 2)
    residual: Floats  # innovation / its variance
    precision: Floats  # 1 / that variance
    weight: Floats  # K⁻¹ y, filled by the sweep back


@compiled
def matern(a: Floats, b: Floats, scale: float) -> Floats:
    out = np.empty((len(a), len(b)))
    for i in range(len(a)):
        for j in range(len(b)):
            r = SQRT3 * abs(a[i] - b[j]) / scale
            out[i, j] = (1.0 + r) * math.exp(-r)
    return out


@compiled
def series_of(points: Points) -> tuple[Series, Floats]:
    """With the distinct wavelengths."""
    day, wavelength_aa, flux, noise, scale_aa = points
    bands, count = np.empty(len(day)), 0
    for value in wavelength_aa:
        if value not in bands[:count]:
            bands[count] = value
            count += 1
    bands = np.sort(bands[:count])
    places = np.searchsorted(bands, wavelength_aa)
    return Series(day, places, flux, noise, matern(bands, bands, scale_aa)), bands


@compiled
def new_tape(series: Series) -> Tape:
    n, b = len(series.day), len(series.band_kernel)
    return Tape(
        np.empty((n, 2, b)),
        np.empty((n, 4, b * b)),
        np.empty((n, 2, b)),
        np.empty((n, 2)),
        np.empty(n),
        np.empty(n),
        np.empty(n),
    )


@compiled
def _transform(vector: Floats, matrix: Floats, p: float, q: float, r: float, s: float) -> None:
    """v ← A v and M ← A M Aᵀ in place, for A = [[p, q], [r, s]] on each band."""
    for i in range(vector.shape[1]):
        value, slope = vector[0, i], vector[1, i]
        vector[0, i] = p * value + q * slope
        vector[1, i] = r * value + s * slope
    for i in range(matrix.shape[1]):
        a = p * matrix[0, i] + q * matrix[2, i]
        b = p * matrix[1, i] + q * matrix[3, i]
        c = r * matrix[0, i] + s * matrix[2, i]
        d = r * matrix[1, i] + s * matrix[3, i]
        matrix[0, i] = p * a + q * b
        matrix[1, i] = r * a + s * b
        matrix[2, i] = p * c + q * d
        matrix[3, i] = r * c + s * d


@compiled
def forward(series: Series, variance: float, scale_days: float, tape: Tape) -> float:
    """Run the filter, and return the log marginal likelihood."""
    day, band, flux, noise, band_kernel = series
    means, deficits, gains, steps, residuals, precisions, _ = tape
    bands = len(band_kernel)
    mean, deficit, cross = np.zeros((2, bands)), np.zeros((4, bands * bands)), np.empty((2, bands))
    total = 0.0
    for t in range(len(day)):
        x = SQRT3 * (day[t] - day[t - 1]) / scale_days if t else 0.0
        decay = math.exp(-x)
        steps[t, 0], steps[t, 1] = x, decay
        _transform(mean, deficit, decay * (1 + x), decay * x, -decay * x, decay * (1 - x))
        for block in range(4):
            for i in range(bands * bands):
                deficits[t, block, i] = deficit[block, i]

        b = band[t]
        if noise[t] == math.inf:  # a place to predict at changes nothing
            precisions[t] = residuals[t] = 0.0
            for i in range(bands):
                means[t, 0, i], means[t, 1, i] = mean[0, i], mean[1, i]
            continue
        for i in range(bands):
            cross[0, i] = variance * band_kernel[b, i] + deficit[0, b * bands + i]
            cross[1, i] = deficit[1, b * bands + i]
        precision = 1.0 / (max(cross[0, b], 0.0) + noise[t])
        innovation = flux[t] - mean[0, b]
        precisions[t], residuals[t] = precision, innovation * precision
        total += math.log(precision / (2 * math.pi)) - innovation * innovation * precision

        for i in range(bands):
            value_gain, slope_gain = cross[0, i] * precision, cross[1, i] * precision
            gains[t, 0, i], gains[t, 1, i] = value_gain, slope_gain
            means[t, 0, i], means[t, 1, i] = mean[0, i], mean[1, i]
            mean[0, i] += value_gain * innovation
            mean[1, i] += slope_gain * innovation
            for j in range(bands):
                k = np.uint64(i * bands + j)
                deficit[0, k] -= value_gain * cross[0, j]
                deficit[1, k] -= value_gain * cross[1, j]
                deficit[2, k] -= slope_gain * cross[0, j]
                deficit[3, k] -= slope_gain * cross[1, j]
    return 0.5 * total


@compiled
def backward(series: Series, tape: Tape, information: Floats) -> tuple[float, float]:
    """Sweep back, and return the likelihood's gradient in (ln σ², ln ℓ_t).

    If `information` has room, it receives Durbin & Koopman's N at each place to predict at, and the
    gradient is not worked out.
    """
    _, band, flux, noise, band_kernel = series
    means, deficits, gains, steps, residuals, precisions, weights = tape
    bands = len(band_kernel)
    r, n, z = np.zeros((2, bands)), np.zeros((4, bands * bands)), np.empty((2, bands))
    by_variance = by_scale = 0.0
    slot = len(information)
    for t in range(len(band) - 1, -1, -1):
        if precisions[t] > 0.0:
            b = band[t]
            weight, inverse = residuals[t], precisions[t]  # become (K⁻¹ y)_t and (K⁻¹)_tt
            for i in range(bands):
                value = slope = 0.0
                for j in range(bands):
                    k = np.uint64(i * bands + j)
                    value += n[0, k] * gains[t, 0, j] + n[1, k] * gains[t, 1, j]
                    slope += n[2, k] * gains[t, 0, j] + n[3, k] * gains[t, 1, j]
                z[0, i], z[1, i] = value, slope
                weight -= gains[t, 0, i] * r[0, i] + gains[t, 1, i] * r[1, i]
                inverse += gains[t, 0, i] * value + gains[t, 1, i] * slope
            for i in range(bands):
                n[0, b * bands + i] -= z[0, i]
                n[0, i * bands + b] -= z[0, i]
                n[1, b * bands + i] -= z[1, i]
                n[2, i * bands + b] -= z[1, i]
            n[0, b * bands + b] += inverse
            r[0, b] += weight
            weights[t] = weight
            by_variance += weight * flux[t] - 1.0 - noise[t] * (weight * weight - inverse)
        elif slot > 0:
            slot -= 1
            for block in range(4):
                for i in range(bands * bands):
                    information[slot, block, i] = n[block, i]

        # A step is exp(F x) with F = [[0, 1], [−1, −2]], so its derivative in ln ℓ_t is −x F A.
        change = 0.0
        for i in range(0 if len(information) else bands):
            change += r[0, i] * means[t, 1, i] - r[1, i] * (means[t, 0, i] + 2 * means[t, 1, i])
            for j in range(bands):
                k = np.uint64(i * bands + j)
                vv, vs = deficits[t, 0, k], deficits[t, 1, k]
                sv, ss = deficits[t, 2, k], deficits[t, 3, k]
                change += (
                    (r[0, i] * r[0, j] - n[0, k]) * sv + (r[0, i] * r[1, j] - n[1, k]) * ss
                ) - (
                    (r[1, i] * r[0, j] - n[2, k]) * (vv + 2 * sv)
                    + (r[1, i] * r[1, j] - n[3, k]) * (vs + 2 * ss)
                )
        x, decay = steps[t, 0], steps[t, 1]
        by_scale -= x * change
        _transform(r, n, decay * (1 + x), -decay * x, decay * x, decay * (1 - x))
    return 0.5 * by_variance, by_scale


@compiled
def _climb(
    series: Series, tape: Tape, u: float, v: float, scale_range: tuple[float, float]
) -> tuple[float, float, float]:
    """Bounded BFGS from (u, v) = (ln σ², ln ℓ_t). Returns the likelihood and where it peaks."""
    unused = np.empty((0, 0, 0))
    lower = math.log(VARIANCE_RANGE[0]), math.log(scale_range[0])
    upper = math.log(VARIANCE_RANGE[1]), math.log(scale_range[1])
    best = forward(series, math.exp(u), math.exp(v), tape)
    gu, gv = backward(series, tape, unused)
    # The inverse curvature starts along the ridge on which σ² and ℓ_t trade against each other.
    size = 4.0 / (len(series.day) + 4.0)
    huu, huv, hvv = 2.0 * size, 0.7 * size, 0.6 * size
    for _ in range(100):
        u_held = (u <= lower[0] and gu < 0) or (u >= upper[0] and gu > 0)
        v_held = (v <= lower[1] and gv < 0) or (v >= upper[1] and gv > 0)
        du, dv = huu * gu + huv * gv, huv * gu + hvv * gv
        if u_held or (u <= lower[0] and du < 0) or (u >= upper[0] and du > 0):
            du, dv = 0.0, 0.0 if v_held else (hvv - huv * huv / huu) * gv
        elif v_held or (v <= lower[1] and dv < 0) or (v >= upper[1] and dv > 0):
            du, dv = (huu - huv * huv / hvv) * gu, 0.0
        if not du * gu + dv * gv > TOLERANCE:
            break

        length = min(1.0, 2.0 / max(abs(du), abs(dv)))
        for _ in range(20):
            new_u = min(max(u + length * du, lower[0]), upper[0])
            new_v = min(max(v + length * dv, lower[1]), upper[1])
            value = forward(series, math.exp(new_u), math.exp(new_v), tape)
            if value > best:
                break
            length *= 0.3
        else:
            break

        new_gu, new_gv = backward(series, tape, unused)
        su, sv, yu, yv = new_u - u, new_v - v, gu - new_gu, gv - new_gv
        curvature = su * yu + sv * yv
        if curvature > 1e-14:
            hu, hv = huu * yu + huv * yv, huv * yu + hvv * yv
            stretch = 1.0 + (yu * hu + yv * hv) / curvature
            huu += (stretch * su * su - 2 * hu * su) / curvature
            huv += (stretch * su * sv - hu * sv - hv * su) / curvature
            hvv += (stretch * sv * sv - 2 * hv * sv) / curvature
        else:  # not yet concave: take longer steps
            huu, huv, hvv = 3 * huu, 3 * huv, 3 * hvv
        u, v, gu, gv, best = new_u, new_v, new_gu, new_gv, value
    return best, u, v


@compiled
def optimise(points: Points, scale_range: tuple[float, float]) -> tuple[float, float, float]:
    """The highest log likelihood, and its σ² and ℓ_t.

    The likelihood can peak at several time scales, so scan them first, then climb from each peak.
    """
    series, _ = series_of(points)
    tape = new_tape(series)
    power = total = 0.0
    for t in range(len(series.flux)):
        weight = 1.0 / math.sqrt(series.noise[t] + 0.01 * series.flux[t] ** 2)
        power += weight * series.flux[t] ** 2
        total += weight
    power = max(power / total, float(np.mean(series.flux**2 - series.noise)), VARIANCE_RANGE[0])
    u = math.log(power)
    allowed = np.array([scale_range[0] <= days <= scale_range[1] for days, _ in SCAN])
    scan = np.full(len(SCAN) + 2, -np.inf)
    for i, (days, lift) in enumerate(SCAN):
        if allowed[i]:  # a lone place to start from needs no comparing
            is_lone = allowed.sum() == 1
            scan[i + 1] = 0.0 if is_lone else forward(series, math.exp(u + lift), days, tape)
    best = (-np.inf, u, math.log(USUAL_DAYS))
    for i, (days, lift) in enumerate(SCAN):
        # A few points leave a flat likelihood that the scan misreads, and cost little to climb.
        sparse = len(series.day) < 8 and i % 2 == 0 and scan[i + 1] > -np.inf
        if scan[i] <= scan[i + 1] > scan[i + 2] or sparse:
            peak = _climb(series, tape, u + lift, math.log(days), scale_range)
            if peak[0] > best[0]:
                best = peak
    return best[0], math.exp(best[1]), math.exp(best[2])


@compiled
def posterior_mean(
    points: Points, variance: float, scale_days: float, days: Floats, wavelength_aa: Floats
) -> Floats:
    """The mean at rising `days`, at each of the wavelengths."""
    series, bands_aa = series_of(points)
    to_bands = matern(bands_aa, wavelength_aa, points[-1])
    tape = new_tape(series)
    forward(series, variance, scale_days, tape)
    backward(series, tape, np.empty((0, 0, 0)))
    return _kernel_sum(series, tape.weight, variance, scale_days, days, to_bands)


@compiled
def _kernel_sum(
    series: Series,
    weight: Floats,
    variance: float,
    scale_days: float,
    days: Floats,
    to_bands: Floats,
) -> Floats:
    """The sum over the points before each day obeys a recursion, as does that over the points
    after it, so two passes replace a days × points matrix.
    """
    day, band = series.day, series.band
    bands, rate = len(series.band_kernel), SQRT3 / scale_days
    per_band = np.zeros((len(days), bands))
    for sign in (1, -1):
        plain, ramp = np.zeros(bands), np.zeros(bands)  # Σ w e^−x and Σ w x e^−x
        t = 0 if sign > 0 else len(day) - 1
        for k in range(len(days)):
            i = k if sign > 0 else len(days) - 1 - k
            x = rate * abs(days[i] - days[i - sign]) if k else 0.0
            decay = math.exp(-x)
            for b in range(bands):
                ramp[b] = decay * (ramp[b] + x * plain[b])
                plain[b] *= decay
            while 0 <= t < len(day) and (day[t] <= days[i]) == (sign > 0):
                x = rate * abs(days[i] - day[t])
                term = weight[t] * math.exp(-x)
                plain[band[t]] += term
                ramp[band[t]] += term * x
                t += sign
            for b in range(bands):
                per_band[i, b] += variance * (plain[b] + ramp[b])
    out = np.zeros((len(days), to_bands.shape[1]))
    for i in range(len(days)):
        for b in range(bands):
            for j in range(to_bands.shape[1]):
                out[i, j] += per_band[i, b] * to_bands[b, j]
    return out


@compiled
def _solve(kernel: Floats, right: Floats) -> Floats:
    """kernel⁻¹ right, by elimination; a kernel needs no pivoting."""
    left, out = kernel + 1e-12 * np.eye(len(kernel)), right.copy()  # bands can be 4 Å apart
    for i in range(len(left)):
        for j in range(len(left)):
            factor = left[j, i] / left[i, i] if j != i else 0.0
            for k in range(len(left)):
                left[j, k] -= factor * left[i, k]
            for k in range(out.shape[1]):
                out[j, k] -= factor * out[i, k]
    for i in range(len(left)):
        for k in range(out.shape[1]):
            out[i, k] /= left[i, i]
    return out


@compiled
def _uncertainty(
    deficits: Floats, information: Floats, band_kernel: Floats, variance: float, mix: Floats
) -> Floats:
    """At each place and wavelength. The inner loops run over the places, several at a time."""
    (bands, columns), count = mix.shape, len(deficits)
    d, n = np.empty((2, bands * bands, count)), np.empty((3, bands * bands, count))
    for t in range(count):
        for k in range(bands * bands):
            d[0, k, t], d[1, k, t] = deficits[t, 0, k], deficits[t, 2, k]
            n[0, k, t], n[1, k, t] = information[t, 0, k], information[t, 1, k]
            n[2, k, t] = information[t, 3, k]
    out = np.empty((count, columns))
    for c in range(columns):
        value, slope, total = np.zeros((bands, count)), np.zeros((bands, count)), np.zeros(count)
        for i in range(bands):
            prior = 0.0
            for j in range(bands):
                k, share = i * bands + j, mix[j, c]
                prior += variance * band_kernel[i, j] * share
                _add_multiple(value[i], d[0, k], share)
                _add_multiple(slope[i], d[1, k], share)
            _add_multiple(total, value[i], -mix[i, c])
            for t in range(count):
                value[i, t] += prior
        for i in range(bands):
            for j in range(bands):
                k = i * bands + j
                vv, vs, ss = n[0, k], n[1, k], n[2, k]
                value_i, value_j, slope_i, slope_j = value[i], value[j], slope[i], slope[j]
                for t in range(count):
                    by_value = value_j[t] * vv[t] + 2 * slope_j[t] * vs[t]
                    total[t] += value_i[t] * by_value + slope_i[t] * slope_j[t] * ss[t]
        for t in range(count):
            out[t, c] = math.sqrt(max(variance - total[t], 0.0))
    return out


@compiled
def _add_multiple(total: Floats, more: Floats, factor: float) -> None:
    for t in range(len(total)):
        total[t] += factor * more[t]


@compiled
def posterior(
    points: Points, variance: float, scale_days: float, days: Floats, wavelength_aa: Floats
) -> tuple[Floats, Floats]:
    """`posterior_mean` and its uncertainty, from a sweep that also stops at each of the days."""
    data, bands_aa = series_of(points)
    to_bands = matern(bands_aa, wavelength_aa, points[-1])
    all_days, blank = np.concatenate((data.day, days)), np.zeros(len(days))
    order = np.argsort(all_days, kind="mergesort")
    series = Series(
        all_days[order],
        np.concatenate((data.band, np.zeros(len(days), dtype=np.int64)))[order],
        np.concatenate((data.flux, blank))[order],
        np.concatenate((data.noise, blank + np.inf))[order],
        data.band_kernel,
    )
    places = np.nonzero(np.isinf(series.noise))[0]
    mix = _solve(data.band_kernel, to_bands)  # each wavelength as a sum of the bands
    bands = len(mix)
    tape, information = new_tape(series), np.empty((len(places), 4, bands * bands))
    forward(series, variance, scale_days, tape)
    backward(series, tape, information)
    std = _uncertainty(tape.deficit[places], information, data.band_kernel, variance, mix)
    weight = tape.weight[np.isfinite(series.noise)]
    return _kernel_sum(data, weight, variance, scale_days, days, to_bands), std
