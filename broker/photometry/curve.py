"""One object's photometry, in canonical form."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from broker.arrays import Bools, Floats, Ints

# Values past these are placeholders or corruption, and would overflow a fit.
MAX_FLUX_NJY = 1e14  # AB magnitude −3.6
MIN_FLUX_ERR_NJY = 1e-30
MAX_ABS_MJD = 1e7


def is_measurement(mjd: Floats, flux_njy: Floats, flux_err_njy: Floats) -> Bools:
    """False for points with a missing, non-finite or absurd value."""
    return np.asarray(
        (np.abs(mjd) < MAX_ABS_MJD)
        & (np.abs(flux_njy) < MAX_FLUX_NJY)
        & (flux_err_njy > MIN_FLUX_ERR_NJY)
        & (flux_err_njy < MAX_FLUX_NJY)
    )


@dataclass(frozen=True, eq=False)
class LightCurve:
    """Valid points, sorted by time and wavelength, one per epoch (time and band).

    Build one with `of`, so that neither the order of the points nor repeats can matter.
    """

    mjd: Floats
    wavelength_aa: Floats
    flux_njy: Floats
    flux_err_njy: Floats
    detected: Bools

    @classmethod
    def of(
        cls,
        mjd: ArrayLike = (),
        wavelength_aa: ArrayLike = (),
        flux_njy: ArrayLike = (),
        flux_err_njy: ArrayLike = (),
        detected: ArrayLike = (),
    ) -> Self:
        """Drop invalid points, and keep one per epoch.

        Among repeats a detection wins, then a measured flux over a bare limit, then the smaller
        error, then the larger flux. That is a total order, so arrival order never decides.
        """
        time, wave, flux, err = (
            np.asarray(column, dtype=np.float64)
            for column in (mjd, wavelength_aa, flux_njy, flux_err_njy)
        )
        seen = np.asarray(detected, dtype=bool)
        order = np.lexsort((-flux, err, flux == 0, ~seen, wave, time))
        order = order[(is_measurement(time, flux, err) & (wave > 0))[order]]
        first = np.ones(len(order), dtype=bool)
        first[1:] = (time[order[1:]] != time[order[:-1]]) | (wave[order[1:]] != wave[order[:-1]])
        return cls(time, wave, flux, err, seen)[order[first]]

    @property
    def columns(self) -> tuple[Floats, Floats, Floats, Floats, Bools]:
        return self.mjd, self.wavelength_aa, self.flux_njy, self.flux_err_njy, self.detected

    def __len__(self) -> int:
        return len(self.mjd)

    def __getitem__(self, keep: Bools | Ints | slice) -> Self:
        return type(self)(
            self.mjd[keep],
            self.wavelength_aa[keep],
            self.flux_njy[keep],
            self.flux_err_njy[keep],
            self.detected[keep],
        )

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, LightCurve)
            and len(self) == len(other)
            and all(map(np.array_equal, self.columns, other.columns))
        )

    def until(self, mjd: float) -> Self:
        """The points up to and including a time."""
        return self[: int(np.searchsorted(self.mjd, mjd, side="right"))]

    def detections(self) -> Self:
        return self[self.detected]

    def merged(self, other: "LightCurve") -> Self:
        return self.of(*map(np.concatenate, zip(self.columns, other.columns, strict=True)))

    def not_in(self, other: "LightCurve") -> Self:
        """The points that `other` lacks, or holds with other values."""
        if not len(other):
            return self
        # Complex numbers sort by real part, then imaginary: the order of the epochs.
        at = np.searchsorted(other.mjd + 1j * other.wavelength_aa, self.mjd + 1j * self.wavelength_aa)
        nearest = other[np.minimum(at, len(other) - 1)]
        differs = [a != b for a, b in zip(self.columns, nearest.columns, strict=True)]
        return self[np.logical_or.reduce(differs)]
