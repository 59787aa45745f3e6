"""ATLAS's forced-photometry server (Shingles et al. 2021)."""

import numpy as np
import pandas as pd

from broker.base.arrays import Bools, Floats
from broker.photometry import times
from broker.photometry.bands import BY_NAME
from broker.tables.conventions import values
from broker.tables.formats.baseline import Forced, baseline_of
from broker.tables.formats.brokers import ids_in, rows_by_object
from broker.tables.metadata import facts_in
from broker.tables.rows import Rows
from broker.tables.sheet import Header, Measured, Reader

NJY_PER_UJY = 1e3
# The recipe in the server's FAQ: a sound point lies between these.
SOUND_RANGES = {
    "dujy": (0, 10_000),
    "x": (100, 10_460),
    "y": (100, 10_460),
    "maj": (1.6, 5),
    "min": (1.6, 5),
    "apfit": (-1, -0.1),
    "mag5sig": (17, np.inf),
    "sky": (17, np.inf),
}
MAX_CHI_SQUARED = 100.0  # as in the ATLAS team's plotting script
PSF_MISMATCH = 0.05  # a bright source has a high χ² even in a good image, by this part of its flux
# The templates were replaced around these dates, and at any one place up to some weeks from them.
TEMPLATE_CHANGES_MJD = (58_417.0, 58_882.0)
CHANGE_DAYS = 40.0
STEADY_SIGMAS, CLEAR_STEP_SIGMAS = 1.5, 10.0  # the median misfit, and the gain in their sum

_BANDS = {"c": BY_NAME["atlasc"], "o": BY_NAME["atlaso"]}


def reader_for(rows: Rows, header: Header) -> Reader | None:
    if not {"mjd", "ujy", "dujy", "f"} <= set(rows.frame.columns):
        return None
    words = "fluxes in uJy, less each template's baseline; MJD in UTC"
    return Reader("ATLAS's forced photometry", words, _read, _BANDS.get, needs_all_rows=True)


def _read(rows: Rows) -> Measured:
    flux, err = rows.numbers("ujy") * NJY_PER_UJY, rows.numbers("dujy") * NJY_PER_UJY
    mjd, bands, ids = (
        times.mjd_from_utc(rows.numbers("mjd")),
        rows.text("f"),
        ids_in(rows, "object_id"),
    )
    flagged = _fails_cuts(rows, flux / err)
    is_sound = ~flagged & np.isfinite(flux + mjd) & (err > 0)
    points = Forced(mjd, flux, err, is_sound, pd.factorize(bands)[0])
    for own in rows_by_object(ids, len(rows)):
        flux[own] -= baseline_of(_with_changes(points.of_rows(own))).level
    detected = values.is_significant(flux, err)
    return Measured(mjd, bands, flux, err, detected, flagged, ids, facts_in(rows))


def _with_changes(points: Forced) -> Forced:
    """From one template for each band, to one for each band and time between the changes."""
    templates = points.template * (len(TEMPLATE_CHANGES_MJD) + 1)
    for band in np.unique(points.template):
        is_own = points.template == band
        sound = points.of_rows(is_own & points.is_sound)
        for usual_mjd in TEMPLATE_CHANGES_MJD:
            templates += is_own & (points.mjd >= _change_near(usual_mjd, sound))
    return points._replace(template=templates)


def _change_near(usual_mjd: float, points: Forced) -> float:
    """The date of a clear step from one steady level to another, or else the usual date."""
    near = points.of_rows(np.abs(points.mjd - usual_mjd) < 2 * CHANGE_DAYS)
    nights = np.unique(np.floor(near.mjd))
    nights = nights[1:][np.abs(nights[1:] - usual_mjd) < CHANGE_DAYS]

    def misfits(change_mjd: float) -> Floats:
        is_later = near.mjd >= change_mjd
        levels = pd.Series(near.flux).groupby(is_later).transform("median").to_numpy()
        return np.asarray(np.abs(near.flux - levels) / near.err)

    if not len(nights):
        return usual_mjd
    best = float(min(nights, key=lambda night: misfits(night).sum()))
    is_steady = np.median(misfits(best)) < STEADY_SIGMAS
    is_clear = misfits(usual_mjd).sum() - misfits(best).sum() > CLEAR_STEP_SIGMAS
    return best if is_steady and is_clear else usual_mjd


def _fails_cuts(rows: Rows, snr: Floats) -> Bools:
    fails: Bools = np.abs(rows.numbers_or_nan("err")) > 0
    fails |= rows.numbers_or_nan("chi/n") > np.maximum(MAX_CHI_SQUARED, (PSF_MISMATCH * snr) ** 2)
    for name, (low, high) in SOUND_RANGES.items():
        cells = rows.numbers_or_nan(name)
        fails |= (cells <= low) | (cells >= high)
    return fails
