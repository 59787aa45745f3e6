"""Show a labelled object as a survey would see it at another redshift, cadence and depth.

The idea is Avocado's (Boone 2019): a GP of the object stands in for its true flux.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator

from broker.base.arrays import Bools, Floats
from broker.base.jit import compiled
from broker.gp.compiled import CompiledFit
from broker.gp.process import Problem
from broker.photometry.bands import LSST_AA
from broker.photometry.cosmology import dimming
from broker.photometry.curve import LightCurve
from broker.photometry.peak import main_peak
from broker.training.augment.chance import (
    jittered,
    pick_number,
)
from broker.training.augment.rises import Join, Rise
from broker.training.data.samples import Labelled

_BANDS = np.array(LSST_AA)
TRUSTED_DAYS = 8.0  # how far from an observation the GP may stand in for one
MAX_STRETCH = 1.5  # of 1 + z; past it, too much of the spectrum was never seen
SWIFT_AA = 3_000.0  # no telescope on the ground has a bluer band
NEAREST, LEAST_REDSHIFT = 1 / 30, 0.002  # the first is against the farthest at which it is seen


@dataclass(frozen=True, eq=False)
class Source:
    item: Labelled
    peak_mjd: float
    peak_snr: float
    softening_njy: float
    surface: Floats  # asinh(flux / softening), by day from the first point and by `bands_aa`
    trusted: Bools  # by day
    depth_njy: Floats  # the usual error, by LSST band
    blue_ratio: float  # u over g at the peak
    bands_aa: tuple[float, ...] = LSST_AA
    most_stretch: float = MAX_STRETCH
    join: Join | None = None  # if its rise was seen, and so can be drawn from the explosion on

    @classmethod
    def of(cls, item: Labelled, warp: Callable[[Floats], Floats] = lambda mjd: mjd) -> Self:
        """The GP is fitted on a magnitude-like scale, on which a rise and a tail are alike.

        It is also fitted in warped time, which lets it follow a part that changes faster.
        """
        mjd, wavelength, flux, err, detected = item.curve.columns
        peak = main_peak(mjd, flux, err)
        softening = max(3 * float(np.median(err)), 0.1 * abs(flux[peak]))
        level, level_err = np.arcsinh(flux / softening), err / np.hypot(softening, flux)
        scaled = LightCurve.of(warp(mjd), wavelength, level, level_err, detected)
        days = mjd[0] + np.arange(math.ceil(mjd[-1] - mjd[0]) + 2.0)
        fit = CompiledFit(Problem.of(scaled, 6000.0, (10.0, 300.0), 0.01))
        surface = fit.mean(warp(days), _BANDS)

        after = np.minimum(mjd.searchsorted(days), len(mjd) - 1)
        before = np.maximum(after - 1, 0)
        near = np.minimum(abs(mjd[after] - days), abs(mjd[before] - days)) < TRUSTED_DAYS
        level = np.abs(surface[:, 1:4]).max(axis=1)
        quiet = level[(mjd - mjd[0]).astype(int)] < 0.25 * level.max()
        near[[0, -1]] = False  # these two also answer for all earlier and later days
        band = np.abs(wavelength[:, None] - _BANDS).argmin(axis=1)
        depth = [np.median(err[band == b] if b in band else err) for b in range(len(_BANDS))]
        u, g = np.sinh(surface[int(mjd[peak] - mjd[0]), :2])
        return cls(
            item=item,
            peak_mjd=float(mjd[peak]),
            peak_snr=float(np.max(np.abs(flux) / err)),
            softening_njy=softening,
            surface=np.ascontiguousarray(surface, np.float32),
            trusted=near | (quiet[before] & quiet[after]),
            depth_njy=np.array(depth),
            blue_ratio=float(np.clip(u / g, 0.15, 1.0)) if g else 1.0,
        )

    def is_trusted(self, mjd: Floats) -> Bools:
        nearest_day = (mjd - (self.item.curve.mjd[0] - 0.5)).astype(int)
        return np.asarray(self.trusted.take(nearest_day, mode="clip"))

    def flux(self, mjd: Floats, wavelength_aa: Floats) -> Floats:
        days, bands_aa = mjd - self.item.curve.mjd[0], np.array(self.bands_aa)
        shape = _interpolated(self.surface, bands_aa, self.blue_ratio, days, wavelength_aa)
        return self.softening_njy * shape


@compiled
def _interpolated(
    surface: Floats, bands_aa: Floats, blue_ratio: float, days: Floats, wavelength_aa: Floats
) -> Floats:
    """Beyond the bluest band, the flux falls by `blue_ratio` in each 1,000 Å."""
    flux = np.empty(len(days))
    for i in range(len(days)):
        day, aa = min(max(days[i], 0.0), len(surface) - 1.001), wavelength_aa[i]
        t, b = int(day), 0
        while b < len(bands_aa) - 2 and aa > bands_aa[b + 1]:
            b += 1
        db = min(max((aa - bands_aa[b]) / (bands_aa[b + 1] - bands_aa[b]), 0.0), 1.0)
        early = surface[t, b] * (1 - db) + surface[t, b + 1] * db
        late = surface[t + 1, b] * (1 - db) + surface[t + 1, b + 1] * db
        flux[i] = math.sinh(early + (day - t) * (late - early))
        if aa < bands_aa[0]:
            flux[i] *= blue_ratio ** ((bands_aa[0] - aa) / 1000)
    return flux


@dataclass(frozen=True)
class Move:
    redshift: float | None
    stretch: float  # of time and wavelength
    gain: float  # of flux
    reddening: float  # E(B−V), about zero
    pace: float = 1.0  # how much faster than the real one it changes
    days_unseen: float = 0.0  # its peak is placed this long before a time when the survey looked
    infant_days: float | None = None  # or else its explosion is, this long before

    def gain_at(self, wavelength_aa: Floats) -> Floats:
        return np.asarray(self.gain * np.exp(-2.85 * self.reddening * (5500 / wavelength_aa - 0.8)))


def draw_move(source: Source, rng: Generator, depth_ratio: float = 1.0) -> Move:
    """From its own distance to where it fades out, under errors `depth_ratio` times its own."""
    reddening, scatter = rng.normal(0.01, 0.035), math.exp(rng.normal(0, 0.1))
    reach = math.sqrt(max(source.peak_snr / 6, 1.0))
    if rng.random() < 0.35:
        farther = math.exp(rng.normal(0, 0.12))
    else:
        farther = 0.8 * (reach / 0.8) ** (rng.random() ** 0.7)
    z = source.item.true_redshift
    if z is None and source.item.context.redshift:  # a photo-z is too unsure a place to move from
        farther = 1.0
    farther /= math.sqrt(depth_ratio)
    if z is None:
        return Move(None, math.exp(rng.normal(0, 0.05)), scatter / farther**2, reddening)
    new_z = min(
        z * farther, (1 + z) * rng.uniform(0.8 * source.most_stretch, source.most_stretch) - 1
    )
    return Move(new_z, (1 + new_z) / (1 + z), scatter * dimming(z) / dimming(new_z), reddening)


def draw_nearer_move(source: Source, rng: Generator, depth_ratio: float) -> Move:
    """To any distance at which it can be seen, down to the nearest galaxies."""
    z = source.item.true_redshift or LEAST_REDSHIFT
    reach = math.sqrt(max(source.peak_snr / 8, 1.0) / depth_ratio)
    farthest = min(z * reach, (1 + z) * source.most_stretch - 1)
    new_z = max(farthest * NEAREST ** rng.random() ** 2, LEAST_REDSHIFT)
    # Dust hides a distant supernova, and only reddens a near one.
    reddening = rng.normal(0.0, 0.035) + rng.exponential(0.25) * (rng.random() < 0.2)
    gain = jittered(math.exp(-2.3 * max(reddening, 0.0)), 0.2, rng) * dimming(z) / dimming(new_z)
    return Move(new_z, (1 + new_z) / (1 + z), gain, reddening)


def at_own_times(source: Source, move: Move, depth_njy: Floats, rng: Generator) -> LightCurve:
    """Each real point, with the GP supplying only the change of colour."""
    mjd, wavelength, flux, err, _ = source.item.curve.columns
    keep = rng.random(len(mjd)) < rng.uniform(0.7, 1.2) / move.stretch
    if len(mjd) > 200 and rng.random() < 0.6:  # thin a deep field to the wide survey's cadence
        keep &= rng.random(len(mjd)) < 0.4
    mjd, wavelength, flux, err = mjd[keep], wavelength[keep], flux[keep], err[keep]
    colour = source.flux(mjd, wavelength / move.stretch) - source.flux(mjd, wavelength)
    gain = move.gain_at(wavelength)
    flux, err = gain * (flux + colour), gain * err
    sky = np.interp(wavelength, _BANDS, depth_njy) * np.exp(rng.normal(0, 0.3, len(mjd)))
    new_err = np.maximum(err, _with_source_noise(sky, flux))
    flux = flux + rng.normal(size=len(mjd)) * np.sqrt(new_err**2 - err**2)
    times = source.peak_mjd + (mjd - source.peak_mjd) * move.stretch
    detected = np.abs(flux) > 5 * new_err
    return LightCurve(times, wavelength, flux, new_err, detected, np.zeros(len(mjd), bool))


def at_other_times(
    source: Source, move: Move, cadence: LightCurve, rng: Generator, *, erratic: bool
) -> LightCurve:
    """The source at the times, bands and errors of `cadence`.

    An erratic source changes faster than any GP can follow, so its own points are drawn at random.
    """
    item, speed = source.item, move.pace / move.stretch
    rise = source.join and Rise.drawn(item.label, source.join, item.true_redshift or 0.0, rng)
    if rise and move.infant_days is not None:
        at_visit_mjd = rise.explosion_mjd + move.infant_days
    else:
        at_visit_mjd = (
            source.peak_mjd + (rng.uniform(-10, 10) / move.pace + move.days_unseen) * speed
        )
    own_mjd = at_visit_mjd + (cadence.mjd - _a_visit(cadence, rng)) * speed
    if not erratic:
        keep = source.is_trusted(own_mjd) | (own_mjd < rise.join.mjd if rise else False)
        cadence, own_mjd = cadence[keep], own_mjd[keep]
    mjd, wavelength, _, sky, _ = cadence.columns
    gain, own_aa = move.gain_at(wavelength), wavelength / move.stretch
    if erratic:
        flux = _points_at_random(item.curve, wavelength, rng)
    elif rise:
        flux = source.flux(np.maximum(own_mjd, rise.join.mjd), own_aa)
        start, stop = own_mjd.searchsorted((rise.explosion_mjd, rise.join.mjd))
        flux[:start] = 0.0
        if stop > start:
            flux[start:stop] *= rise.dimming(own_mjd[start:stop], own_aa[start:stop])
    else:
        flux = source.flux(own_mjd, own_aa)
    if not rise:  # never deeper than its own data, whose noise before it rose would pass for signal
        floor = gain * np.interp(own_aa, _BANDS, source.depth_njy)
        sky = np.maximum(sky, floor * (1.5 if erratic else 0.7))
    flux *= gain
    err = _with_source_noise(sky, flux)
    flux += rng.standard_normal(len(mjd)) * err
    return LightCurve(mjd, wavelength, flux, err, np.abs(flux) > 5 * err, cadence.flagged)


def _a_visit(cadence: LightCurve, rng: Generator) -> float:
    """One near which to place a transient. Swift looks only at those that have just been found."""
    by_swift = cadence.mjd[cadence.wavelength_aa < SWIFT_AA]
    if len(by_swift) and rng.random() < 0.8:
        return pick_number(by_swift[: len(by_swift) // 2 + 1], rng)
    return pick_number(cadence.mjd, rng)


def _points_at_random(curve: LightCurve, wavelength_aa: Floats, rng: Generator) -> Floats:
    """For each wavelength, one of the curve's fluxes in the nearest band."""
    order = np.argsort(curve.wavelength_aa, kind="stable")
    bands, starts, sizes = np.unique(curve.wavelength_aa[order], True, False, True)
    band = np.abs(wavelength_aa[:, None] - bands).argmin(axis=1)
    return np.asarray(curve.flux_njy[order[starts[band] + rng.integers(sizes[band])]])


@compiled
def _with_source_noise(sky_njy: Floats, flux_njy: Floats) -> Floats:
    """Photon noise at about LSST's gain, and half a per cent for the calibration."""
    own_njy = 0.005 * np.abs(flux_njy)
    err: Floats = np.sqrt(sky_njy**2 + own_njy * (sky_njy + own_njy))
    return err
