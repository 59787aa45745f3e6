"""An object's points as they are drawn, each with what the fit made of it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from itertools import product
from typing import Literal, NamedTuple, Self

import numpy as np

from broker.base.arrays import Array, Bools, Floats
from broker.photometry.cleaning import clean
from broker.photometry.cleaning.nights import by_night
from broker.photometry.curve import LightCurve
from broker.photometry.units import DETECTION_SNR, MAGNITUDES_PER_FRACTION, NJY_ZERO_POINT

LIMIT_SNR = 3.0  # below this, a forced point's magnitude would mean nothing
SHALLOW_RATIO = 2.5  # a limit this far above the brightest detection would flatten the plot

# A magnitude cannot show a negative flux, so that is drawn apart, by the size of its flux.
Kind = Literal["detection", "negative", "forced", "limit"]


class Use(StrEnum):
    """Each reads well after a count of points."""

    FITTED = "fitted"
    NO_FIT = "without a fit"
    OUTSIDE = "outside the days of the fit"
    DOUBTED = "not fitted, as a limit among detections"
    WILD = "not fitted, as an outlier"
    FLAGGED = "not fitted, as flagged by the survey"

    @property
    def is_sound(self) -> bool:
        return self not in (Use.WILD, Use.FLAGGED)


class Marks(NamedTuple):
    """Points of one band that look alike, in nJy or in magnitudes."""

    kind: Kind
    use: Use
    are_shallow: bool  # they show nothing, and could not have shown the source at its brightest
    mjd: Floats
    value: Floats
    error: Floats
    raised_njy: Floats  # what the value has gained for light in the template

    def within(self, first_mjd: float, last_mjd: float) -> Self:
        keep = (self.mjd >= first_mjd) & (self.mjd <= last_mjd)
        columns = self.mjd, self.value, self.error, self.raised_njy
        return type(self)(
            self.kind, self.use, self.are_shallow, *(column[keep] for column in columns)
        )


class Detection(NamedTuple):
    mjd: float
    wavelength_aa: float
    flux_njy: float  # as measured
    flux_err_njy: float
    raised_njy: float = 0.0


def scaled(flux_njy: Floats, magnitudes: bool) -> Floats:
    return NJY_ZERO_POINT - 2.5 * np.log10(np.maximum(flux_njy, 1e-3)) if magnitudes else flux_njy


def _among(curve: LightCurve, others: LightCurve) -> Bools:
    """By time and band, which a complex number holds as one value."""
    return np.isin(curve.mjd + 1j * curve.wavelength_aa, others.mjd + 1j * others.wavelength_aa)


@dataclass(frozen=True)
class Points:
    measured: LightCurve  # one for each night and band, and each flagged one
    uses: Array  # of `Use`
    raised_njy: Floats
    n_combined: int  # the visits that went into another of their night

    @classmethod
    def of(cls, curve: LightCurve, fitted: LightCurve | None) -> Self:
        cleaned = clean(curve)
        measured = by_night(curve.unflagged()).merged(curve[curve.flagged])
        is_kept = _among(measured, cleaned.curve)
        uses = np.full(len(measured), Use.DOUBTED.value, object)
        uses[is_kept] = Use.NO_FIT if fitted is None else Use.OUTSIDE
        uses[_among(measured, cleaned.wild)] = Use.WILD
        uses[measured.flagged] = Use.FLAGGED
        if fitted is not None:
            uses[_among(measured, fitted)] = Use.FITTED
        raised = np.zeros(len(measured))
        raised[is_kept] = cleaned.curve.flux_njy - measured.flux_njy[is_kept]
        raised[(measured.flux_njy == 0) & ~measured.detected] = 0  # a bare limit has only a depth
        return cls(measured, uses, raised, n_combined=len(curve) - len(measured))

    def tally(self) -> dict[Use, int]:
        counts = Counter(self.uses.tolist())
        return {use: counts[use] for use in Use if counts[use]}

    def sound_detections(self) -> list[Detection]:
        mjd, wavelength, flux, err, detected = self.measured.columns
        keep = detected & np.isin(self.uses, [use for use in Use if use.is_sound])
        rows = np.column_stack([mjd, wavelength, flux, err, self.raised_njy])[keep]
        return [Detection(*row) for row in rows.tolist()]

    @cached_property
    def are_shallow(self) -> Bools:
        _, _, flux, err, detected = self.measured.columns
        sizes = [abs(one.flux_njy + one.raised_njy) for one in self.sound_detections()]
        is_high = DETECTION_SNR * err > SHALLOW_RATIO * max(sizes, default=np.inf)
        shallow: Bools = is_high & ~detected & (np.abs(flux) < LIMIT_SNR * err)
        return shallow

    def marks(self, band_aa: float, magnitudes: bool) -> Iterator[Marks]:
        """Of each kind and use that the band has."""
        in_band = self.measured.wavelength_aa == band_aa
        mjd, _, measured, err, detected = self.measured[in_band].columns
        uses, raised = self.uses[in_band], self.raised_njy[in_band]
        is_negative = detected & (measured <= 0)
        if magnitudes:  # raised to near zero, it would pass for a faint positive one
            raised[is_negative] = 0
        flux = measured + raised
        is_limit = ~detected & ((np.abs(flux) < LIMIT_SNR * err) if magnitudes else (measured == 0))
        is_negative |= ~is_limit & (flux <= 0) & magnitudes
        raised[is_limit] = 0
        size = np.where(is_limit, DETECTION_SNR * err, np.abs(flux) if magnitudes else flux)
        bars = MAGNITUDES_PER_FRACTION * err / np.maximum(size, err) if magnitudes else err
        columns = mjd, scaled(size, magnitudes), np.where(is_limit, 0.0, bars), raised
        kinds: dict[Kind, Bools] = {
            "detection": detected & ~is_negative,
            "negative": is_negative,
            "forced": ~detected & ~is_limit & ~is_negative,
            "limit": is_limit,
        }
        are_shallow = self.are_shallow[in_band]
        for use, kind, shallow in product(map(Use, dict.fromkeys(uses)), kinds, (False, True)):
            if (keep := kinds[kind] & (uses == use) & (are_shallow == shallow)).any():
                yield Marks(kind, use, shallow, *(column[keep] for column in columns))
