"""ZTF's rules for turning its columns into points, in packets and in tables alike."""

from typing import NamedTuple

import numpy as np

from broker.base.arrays import Bools, Floats
from broker.photometry import units
from broker.photometry.quality import blanked

NO_FORCED_FLUX = -99999


class AlertRows(NamedTuple):
    """A value for each row, with NaN where it has none."""

    magnitude: Floats  # `magpsf`
    magnitude_err: Floats
    sign: Floats  # `isdiffpos`, as 1 or −1
    depth: Floats  # `diffmaglim`
    may_be_limit: Bools  # false for forced photometry, and for a row that has a sign


def alert_fluxes(rows: AlertRows) -> tuple[Floats, Floats, Bools]:
    """The flux and error of detections and limits in nJy, and which rows are limits.

    A limit lacks a magnitude or its error: Lasair repeats the depth in `magpsf`.
    """
    magnitude, depth = _measured(rows.magnitude), _measured(rows.depth)
    is_limit = rows.may_be_limit & np.isnan(rows.magnitude + rows.magnitude_err)
    flux, err = units.flux_from_magnitudes(magnitude, rows.magnitude_err)
    limits = units.flux_from_limits(np.where(np.isnan(depth), magnitude, depth))
    flux, err = np.where(is_limit, limits, (flux * rows.sign, err))
    return flux, err, is_limit


def forced_fluxes(counts: Floats, count_err: Floats, zero_point: Floats) -> tuple[Floats, Floats]:
    """The flux and error of forced photometry in nJy, with NaN where none was measured."""
    scale = np.where(counts == NO_FORCED_FLUX, np.nan, units.njy_per_count(_measured(zero_point)))
    return counts * scale, count_err * scale


def flagged_by_status(
    is_warned: Bools, has_bad_pixel: Bools, mjd: Floats, flux: Floats, err: Floats
) -> Bools:
    """Which of one object's points have failed, or have been blanked by a bad pixel.

    `is_warned` is for any `procstatus` but a sound one, and so includes those with a bad pixel.
    """
    has_failed = is_warned & ~has_bad_pixel
    return has_failed | blanked(has_bad_pixel, mjd, np.where(has_failed, np.nan, flux), err)


def _measured(magnitudes: Floats) -> Floats:
    """ZTF writes 0, 99 or −999 for a magnitude that it lacks."""
    return np.where((magnitudes > 0) & (magnitudes < 40), magnitudes, np.nan)
