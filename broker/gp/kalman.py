"""The paper's GP, solved exactly in time linear in the number of points.

k = σ² · M(|Δt|/ℓ_t) · M(|Δλ|/ℓ_λ), with M(r) = (1 + √3 r) exp(−√3 r).

Matérn-3/2 in time is a linear system with two states, a value and its slope (scaled by ℓ_t/√3),
so B bands make 2B states. A Kalman filter gives the likelihood. One sweep back (Durbin & Koopman
2012, §4.4) gives its analytic gradient and the posterior.

A state matrix is held as four B × B blocks: value-value, value-slope, slope-value and slope-slope.
The filter tracks D, the covariance minus the prior's, which needs no process noise. Every row over
the bands is padded with zeros to W, a whole number of lanes, and is worked on lanes at a time.
"""

import math
from typing import NamedTuple

import numpy as np

from broker.base.arrays import Floats, Ints
from broker.base.jit import compiled, inlined
from broker.base.lanes import WIDTH, Lanes, filled, load, store, total
from broker.base.ordering import rising_order

SQRT3 = math.sqrt(3.0)

VARIANCE_RANGE = (1e-6, 1e4)  # σ², in units of the largest flux squared
TOLERANCE = 1e-5  # stop when the next step promises no more than this in the log likelihood
USUAL_DAYS = 30.0  # every allowed range of ℓ_t includes it
# Where to look for peaks: ℓ_t, and ln σ² above the data's power, which rises with ℓ_t on a ridge.
SCAN = ((0.05, 0.0), (0.3, 0.0), (2.0, 0.0), (8.0, 0.0), (30.0, 0.3), (150.0, 1.0), (3000.0, 1.5))


# Day, wavelength, flux, noise and ℓ_λ. From Python, a named tuple would pass far more slowly.
Points = tuple[Floats, Floats, Floats, Floats, float]
Step = tuple[float, float, float, float]  # a matrix A on a value and its slope, by rows
Blocks = tuple[Lanes, Lanes, Lanes, Lanes]


class Series(NamedTuple):
    """Points in time order. A point of infinite noise is a place to predict at."""

    day: Floats
    band: Ints  # rows of `band_kernel`
    flux: Floats
    noise: Floats  # variance
    band_kernel: Floats  # (B, W)


class Tape(NamedTuple):
    """What the filter leaves for the sweep back, per point."""

    mean: Floats  # predicted state, (n, 2, W)
    deficit: Floats  # predicted D, (n, B, 4, W)
    gain: Floats  # (n, 2, W)
    step: Floats  # √3 Δt / ℓ_t and its negative exponential, (n, 2)
    residual: Floats  # innovation / its variance
    precision: Floats  # 1 / that variance
    weight: Floats  # K⁻¹ y, filled by the sweep back


@compiled
def _padded(count: int) -> int:
    return -(-count // WIDTH) * WIDTH


@compiled
def _room(size: int) -> Floats:
    """It starts at a cache line, since lanes that straddle two take twice as long."""
    whole = np.empty(size + WIDTH)
    start = -np.int64(whole.ctypes.data // whole.itemsize) % WIDTH
    return whole[start : start + size]


@compiled
def _matrices(count: int, bands: int) -> Floats:
    width = _padded(bands)
    return _room(count * bands * 4 * width).reshape((count, bands, 4, width))


@compiled
def _matern(a: Floats, b: Floats, scale: float) -> Floats:
    """With padded rows."""
    out = np.zeros((len(a), _padded(len(b))))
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
        if not _is_among(value, bands, count):
            bands[count] = value
            count += 1
    bands, places = bands[rising_order(bands[:count])], np.zeros(len(day), np.int64)
    for value in bands:
        for t in range(len(day)):
            places[t] += value < wavelength_aa[t]
    return Series(day, places, flux, noise, _matern(bands, bands, scale_aa)), bands


@compiled
def _is_among(value: float, values: Floats, count: int) -> bool:
    found = False
    for i in range(count):
        found |= values[i] == value
    return found


@compiled
def new_tape(series: Series) -> Tape:
    n, (bands, width) = len(series.day), series.band_kernel.shape
    return Tape(
        mean=_room(n * 2 * width).reshape((n, 2, width)),
        deficit=_matrices(n, bands),
        gain=_room(n * 2 * width).reshape((n, 2, width)),
        step=np.empty((n, 2)),
        residual=np.empty(n),
        precision=np.empty(n),
        weight=np.empty(n),
    )


@compiled
def _moved(value: Lanes, slope: Lanes, a: Step) -> tuple[Lanes, Lanes]:
    """A v."""
    return a[0] * value + a[1] * slope, a[2] * value + a[3] * slope


@compiled
def _moved_blocks(vv: Lanes, vs: Lanes, sv: Lanes, ss: Lanes, a: Step) -> Blocks:
    """A M Aᵀ."""
    (vv, sv), (vs, ss) = _moved(vv, sv, a), _moved(vs, ss, a)
    (vv, vs), (sv, ss) = _moved(vv, vs, a), _moved(sv, ss, a)
    return vv, vs, sv, ss


@inlined
def _blocks(matrices: Floats, t: int, i: int, j: int) -> Blocks:
    return (
        load(matrices, (t, i, 0, j)),
        load(matrices, (t, i, 1, j)),
        load(matrices, (t, i, 2, j)),
        load(matrices, (t, i, 3, j)),
    )


@inlined
def _set_blocks(matrices: Floats, t: int, i: int, j: int, blocks: Blocks) -> None:
    store(matrices, (t, i, 0, j), blocks[0])
    store(matrices, (t, i, 1, j), blocks[1])
    store(matrices, (t, i, 2, j), blocks[2])
    store(matrices, (t, i, 3, j), blocks[3])


@compiled
def forward(series: Series, variance: float, scale_days: float, tape: Tape) -> float:
    """Run the filter, and return the log marginal likelihood."""
    day, band, flux, noise, band_kernel = series
    means, deficits, gains, steps, residuals, precisions, _ = tape
    (bands, width), rate = band_kernel.shape, SQRT3 / scale_days
    for t in range(len(day)):
        steps[t, 0] = rate * (day[t] - day[t - 1]) if t else 0.0
        steps[t, 1] = math.exp(-steps[t, 0])
    means[0], deficits[0], misfit = 0.0, 0.0, 0.0
    for t in range(len(day)):
        b = band[t]
        # At a place to predict at, the precision is zero, and so nothing changes.
        precision = 1.0 / (max(variance + deficits[t, b, 0, b], 0.0) + noise[t])
        innovation = flux[t] - means[t, 0, b]
        precisions[t], residuals[t] = precision, innovation * precision
        misfit += innovation * innovation * precision
        for j in range(0, width, WIDTH):
            with_value = variance * load(band_kernel, (b, j)) + load(deficits, (t, b, 0, j))
            store(gains, (t, 0, j), precision * with_value)
            store(gains, (t, 1, j), precision * load(deficits, (t, b, 1, j)))
        if t + 1 == len(day):
            break

        x, decay = steps[t + 1, 0], steps[t + 1, 1]
        step = decay * (1 + x), decay * x, -decay * x, decay * (1 - x)
        for j in range(0, width, WIDTH):
            value, slope = _moved(
                load(means, (t, 0, j)) + innovation * load(gains, (t, 0, j)),
                load(means, (t, 1, j)) + innovation * load(gains, (t, 1, j)),
                step,
            )
            store(means, (t + 1, 0, j), value)
            store(means, (t + 1, 1, j), slope)
            with_value = variance * load(band_kernel, (b, j)) + load(deficits, (t, b, 0, j))
            with_slope = load(deficits, (t, b, 1, j))
            for i in range(bands):
                vv, vs, sv, ss = _blocks(deficits, t, i, j)
                vv, vs = vv - gains[t, 0, i] * with_value, vs - gains[t, 0, i] * with_slope
                sv, ss = sv - gains[t, 1, i] * with_value, ss - gains[t, 1, i] * with_slope
                _set_blocks(deficits, t + 1, i, j, _moved_blocks(vv, vs, sv, ss, step))
    return 0.5 * (_log_product(precisions) - misfit)


@compiled
def _log_product(precisions: Floats) -> float:
    """Of each measured point's precision over 2π, with a logarithm only every so often."""
    logarithm, product = 0.0, 1.0
    for precision in precisions:
        if precision > 0.0:
            product *= precision * (0.5 / math.pi)
        if not 1e-100 < product < 1e100:
            logarithm, product = logarithm + math.log(product), 1.0
    return logarithm + math.log(product)


@compiled
def backward(series: Series, tape: Tape, information: Floats) -> tuple[float, float]:
    """Sweep back, and return the likelihood's gradient in (ln σ², ln ℓ_t).

    `information` receives Durbin & Koopman's N at each place to predict at.
    """
    _, band, flux, noise, band_kernel = series
    means, deficits, gains, steps, residuals, precisions, weights = tape
    (bands, width), slot = band_kernel.shape, len(information)
    n, vectors = _matrices(1, bands), _room(4 * width).reshape((4, width))
    n[:], vectors[:] = 0.0, 0.0
    r, z, unit = vectors[:2], vectors[2:], np.eye(bands, width)
    by_variance, by_scale = 0.0, filled(0.0)
    for t in range(len(band) - 1, -1, -1):
        b, gain_r, gain_z = band[t], filled(0.0), filled(0.0)
        for j in range(0, width, WIDTH):  # z = N gain, and N is symmetric
            value, slope = filled(0.0), filled(0.0)
            for i in range(bands):
                vv, vs, sv, ss = blocks = _blocks(n, 0, i, j)
                value += gains[t, 0, i] * vv + gains[t, 1, i] * sv
                slope += gains[t, 0, i] * vs + gains[t, 1, i] * ss
                if noise[t] == math.inf:
                    _set_blocks(information, slot - 1, i, j, blocks)
            store(z, (0, j), value)
            store(z, (1, j), slope)
            value_gain, slope_gain = load(gains, (t, 0, j)), load(gains, (t, 1, j))
            gain_r += value_gain * load(r, (0, j)) + slope_gain * load(r, (1, j))
            gain_z += value_gain * value + slope_gain * slope
        # (K⁻¹ y)_t and (K⁻¹)_tt
        weights[t] = weight = residuals[t] - total(gain_r)
        inverse = precisions[t] + total(gain_z)
        if noise[t] == math.inf:
            slot -= 1
        else:
            by_variance += weight * flux[t] - 1.0 - noise[t] * (weight * weight - inverse)
        for j in range(0, width, WIDTH):
            store(r, (0, j), load(r, (0, j)) + weight * load(unit, (b, j)))
            row = inverse * load(unit, (b, j)) - load(z, (0, j))
            store(n, (0, b, 0, j), load(n, (0, b, 0, j)) + row)
            store(n, (0, b, 1, j), load(n, (0, b, 1, j)) - load(z, (1, j)))

        # A step is exp(F x) with F = [[0, 1], [−1, −2]], so its derivative in ln ℓ_t is −x F A.
        x, decay = steps[t, 0], steps[t, 1]
        step = decay * (1 + x), -decay * x, decay * x, decay * (1 - x)
        for j in range(0, width, WIDTH):
            r_value, r_slope, column = load(r, (0, j)), load(r, (1, j)), load(unit, (b, j))
            value, slope = load(means, (t, 0, j)), load(means, (t, 1, j))
            change = r_value * slope - r_slope * (value + 2.0 * slope)
            for i in range(bands):
                vv, vs, sv, ss = _blocks(n, 0, i, j)
                vv, sv = vv - z[0, i] * column, sv - z[1, i] * column
                dvv, dvs, dsv, dss = _blocks(deficits, t, i, j)
                change += ((r[0, i] * r_value - vv) * dsv + (r[0, i] * r_slope - vs) * dss) - (
                    (r[1, i] * r_value - sv) * (dvv + 2.0 * dsv)
                    + (r[1, i] * r_slope - ss) * (dvs + 2.0 * dss)
                )
                _set_blocks(n, 0, i, j, _moved_blocks(vv, vs, sv, ss, step))
            by_scale -= x * change
        for j in range(0, width, WIDTH):
            value, slope = _moved(load(r, (0, j)), load(r, (1, j)), step)
            store(r, (0, j), value)
            store(r, (1, j), slope)
    return 0.5 * by_variance, total(by_scale)


@compiled
def _climb(
    series: Series, tape: Tape, u: float, v: float, scale_range: tuple[float, float]
) -> tuple[float, float, float]:
    """Bounded BFGS from (u, v) = (ln σ², ln ℓ_t). Returns the likelihood and where it peaks."""
    unused = np.empty((0, 0, 0, 0))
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
    power = weights = 0.0
    for t in range(len(series.flux)):
        weight = 1.0 / math.sqrt(series.noise[t] + 0.01 * series.flux[t] ** 2)
        power += weight * series.flux[t] ** 2
        weights += weight
    power = max(power / weights, float(np.mean(series.flux**2 - series.noise)), VARIANCE_RANGE[0])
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
    to_bands = _matern(bands_aa, wavelength_aa, points[-1])
    tape = new_tape(series)
    forward(series, variance, scale_days, tape)
    backward(series, tape, np.empty((0, 0, 0, 0)))
    mean = _kernel_sum(series, tape.weight, variance, scale_days, days, to_bands)
    return mean[:, : len(wavelength_aa)].copy()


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
    out = np.empty((len(days), to_bands.shape[1]))
    for i in range(len(days)):
        for j in range(0, to_bands.shape[1], WIDTH):
            mean = filled(0.0)
            for b in range(bands):
                mean += per_band[i, b] * load(to_bands, (b, j))
            store(out, (i, j), mean)
    return out


@compiled
def _solve(kernel: Floats, right: Floats) -> Floats:
    """kernel⁻¹ right, by elimination; a kernel needs no pivoting."""
    left = kernel + 1e-12 * np.eye(len(kernel), kernel.shape[1])  # bands can be 4 Å apart
    out = right.copy()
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
def _explained(
    series: Series, tape: Tape, information: Floats, variance: float, mix: Floats
) -> Floats:
    """How far the points lower the variance, at each place to predict at and each wavelength."""
    deficits, (bands, columns) = tape.deficit, mix.shape
    out, cross = np.empty((len(information), columns)), np.empty((2, bands, WIDTH))
    for slot, t in enumerate(np.nonzero(np.isinf(series.noise))[0]):
        for c in range(0, columns, WIDTH):
            explained = filled(0.0)
            for i in range(bands):  # each state's covariance with the flux at those wavelengths
                prior, value, slope = filled(0.0), filled(0.0), filled(0.0)
                for j in range(bands):
                    share = load(mix, (j, c))
                    prior += series.band_kernel[i, j] * share
                    value += deficits[t, i, 0, j] * share
                    slope += deficits[t, i, 2, j] * share
                explained -= value * load(mix, (i, c))
                store(cross, (0, i, 0), value + variance * prior)
                store(cross, (1, i, 0), slope)
            for i in range(bands):
                vv, vs, ss = filled(0.0), filled(0.0), filled(0.0)
                for j in range(bands):
                    vv += information[slot, i, 0, j] * load(cross, (0, j, 0))
                    vs += information[slot, i, 1, j] * load(cross, (1, j, 0))
                    ss += information[slot, i, 3, j] * load(cross, (1, j, 0))
                explained += load(cross, (0, i, 0)) * (vv + 2.0 * vs) + load(cross, (1, i, 0)) * ss
            store(out, (slot, c), explained)
    return out


@compiled
def _with_places(data: Series, days: Floats) -> Series:
    """The points, and among them a place to predict at for each of the rising days."""
    count, t = len(data.day) + len(days), 0
    day, band = np.empty(count), np.zeros(count, np.int64)
    flux, noise = np.zeros(count), np.full(count, np.inf)
    for k in range(count):
        if t < len(data.day) and (k - t == len(days) or data.day[t] <= days[k - t]):
            day[k], band[k] = data.day[t], data.band[t]
            flux[k], noise[k] = data.flux[t], data.noise[t]
            t += 1
        else:
            day[k] = days[k - t]
    return Series(day, band, flux, noise, data.band_kernel)


@compiled
def posterior(
    points: Points, variance: float, scale_days: float, days: Floats, wavelength_aa: Floats
) -> tuple[Floats, Floats]:
    """`posterior_mean` and its uncertainty, from a sweep that also stops at each of the days."""
    data, bands_aa = series_of(points)
    to_bands, series = _matern(bands_aa, wavelength_aa, points[-1]), _with_places(data, days)
    mix = _solve(data.band_kernel, to_bands)  # each wavelength as a sum of the bands
    tape, information = new_tape(series), _matrices(len(days), len(mix))
    forward(series, variance, scale_days, tape)
    backward(series, tape, information)
    weight = tape.weight[np.isfinite(series.noise)]
    mean = _kernel_sum(data, weight, variance, scale_days, days, to_bands)[:, : len(wavelength_aa)]
    explained = _explained(series, tape, information, variance, mix)[:, : len(wavelength_aa)]
    return mean.copy(), np.sqrt(np.maximum(variance - explained, 0.0))
