"""ZTF's forced-photometry service (Masci et al. 2023)."""

import numpy as np
import pandas as pd

from broker.base.arrays import Bools, Floats
from broker.photometry import times, ztf
from broker.photometry.quality import ZTF_BAD_PIXEL_STATUSES, ZTF_SOUND_STATUSES
from broker.tables.conventions import values
from broker.tables.formats.baseline import Forced, baseline_of
from broker.tables.formats.brokers import ids_in, rows_by_object
from broker.tables.rows import Rows
from broker.tables.sheet import Header, Measured, Reader

# The service's own cuts.
CLOUDY_BIT, MAX_NOISE_DN, MAX_SEEING = 2**25, 25.0, 4.0

_NEEDED = {"forcediffimflux", "forcediffimfluxunc", "zpdiff", "jd", "band"}


def reader_for(rows: Rows, header: Header) -> Reader | None:
    if not set(rows.frame.columns) >= _NEEDED:
        return None
    return Reader(
        "ZTF's forced photometry",
        "counts at zpdiff, less each field and band's baseline; JD in UTC",
        _read,
        facts={
            "ra": header.number("requested_input_r.a."),
            "dec": header.number("requested_input_dec."),
        },
        own_flags="procstatus|infobitssci",
        needs_all_rows=True,
    )


def flagged_by_status(
    rows: Rows, ids: pd.Series | None, mjd: Floats, flux: Floats, err: Floats
) -> Bools:
    """The points that `procstatus` says have failed, or that a bad pixel has blanked."""
    if "procstatus" not in rows:
        return np.zeros(len(rows), bool)
    statuses = rows.each("procstatus", lambda text: text.str.replace(r"[.,]0$|\s", "", regex=True))
    has_bad_pixel = statuses.isin(ZTF_BAD_PIXEL_STATUSES).to_numpy(bool)
    flagged: Bools = ~statuses.isin(["", *ZTF_SOUND_STATUSES]).to_numpy(bool)
    for own in rows_by_object(ids, len(rows)):
        flagged[own] = ztf.flagged_by_status(
            flagged[own], has_bad_pixel[own], mjd[own], flux[own], err[own]
        )
    return flagged


def _read(rows: Rows) -> Measured:
    columns = map(rows.numbers, ("forcediffimflux", "forcediffimfluxunc", "zpdiff"))
    flux, err = ztf.forced_fluxes(*columns)
    mjd, ids = times.mjd_from_jd(rows.numbers("jd")), ids_in(rows, "object_id")
    flagged = (
        flagged_by_status(rows, ids, mjd, flux, err)
        | (rows.numbers_or_nan("infobitssci") >= CLOUDY_BIT)
        | (rows.numbers_or_nan("scisigpix") > MAX_NOISE_DN)
        | (rows.numbers_or_nan("sciinpseeing") > MAX_SEEING)
    )
    names = [name for name in ("band", "field", "ccdid", "qid") if name in rows]
    templates = pd.DataFrame({name: rows.text(name) for name in names}).groupby(names).ngroup()
    is_sound = ~flagged & np.isfinite(flux + mjd) & (err > 0)
    points = Forced(mjd, flux, err, is_sound, templates.to_numpy())
    for own in rows_by_object(ids, len(rows)):
        baseline = baseline_of(points.of_rows(own))
        flux[own] -= baseline.level
        err[own] *= baseline.scatter
    detected = values.is_significant(flux, err)
    return Measured(mjd, rows.text("band"), flux, err, detected, flagged, ids)
