"""ZTF's alert photometry, as ALeRCE, Fink and Lasair give it. It reads as the packets do."""

import numpy as np

from broker.base.arrays import Bools, Floats
from broker.photometry import times, ztf
from broker.photometry.bands import BY_NAME
from broker.photometry.quality import holds_asteroid
from broker.tables.conventions import values
from broker.tables.formats.brokers import OWN_FLAGS, broker_facts, ids_in
from broker.tables.formats.ztf_forced import flagged_by_status
from broker.tables.rows import Rows
from broker.tables.sheet import Header, Measured, Reader

BANDS = {
    code: BY_NAME[f"ztf{letter}"]
    for number, letter in enumerate("gri", start=1)
    for code in (f"{number}", f"{number}.0", letter, f"ztf{letter}")
}


def reader_for(rows: Rows, header: Header) -> Reader | None:
    has_band = "fid" in rows or ("band" in rows and rows.first_of("measurement_id", "survey_id"))
    has_values = rows.first_of("magpsf", "diffmaglim", "isdiffpos")
    if not (has_band and has_values and rows.first_of("jd", "mjd")):
        return None
    if "magpsf" in rows and "sigmapsf" not in rows:
        return None
    words = "AB difference magnitudes, signed by isdiffpos; 5-sigma limits; UTC"
    return Reader("ZTF's alert photometry", words, _read, BANDS.get, own_flags=OWN_FLAGS)


def _read(rows: Rows) -> Measured:
    mag = rows.numbers_or_nan("magpsf", "mag")
    has_sign, sign = np.zeros(len(rows), bool), np.ones(len(rows))
    if "isdiffpos" in rows:
        has_sign = ~rows.text("isdiffpos").str.lower().isin(("", "nan", "none")).to_numpy(bool)
        sign[values.is_negative(rows, "isdiffpos")] = -1
    has_counts = _is_given(rows, "forcediffimflux")
    is_forced = has_counts | _is_given(rows, "procstatus")
    alerts = ztf.AlertRows(
        magnitude=mag,
        magnitude_err=rows.numbers_or_nan("sigmapsf", "e_mag"),
        sign=sign,
        depth=rows.numbers_or_nan("diffmaglim"),
        may_be_limit=~has_sign & ~is_forced,
    )
    flux, err, is_limit = ztf.alert_fluxes(alerts)
    counts = map(rows.numbers_or_nan, ("forcediffimflux", "forcediffimfluxunc", "magzpsci"))
    flux, err = np.where(has_counts, ztf.forced_fluxes(*counts), (flux, err))
    detected = ~is_forced & ~is_limit
    mjd, ids = _mjd(rows), ids_in(rows, "object_id", "oid")
    has_failed = flagged_by_status(rows, ids, mjd, flux, err)
    return Measured(
        mjd,
        rows.text("fid" if "fid" in rows else "band"),
        flux,
        err,
        detected,
        flagged=has_failed | _holds_asteroid(rows, values.measured(mag)) | _is_bad_for_fink(rows),
        ids=ids,
        facts=broker_facts(rows, detected),
    )


def _is_given(rows: Rows, name: str) -> Bools:
    return np.asarray(rows.text(name) != "") if name in rows else np.zeros(len(rows), bool)


def _mjd(rows: Rows) -> Floats:
    jd = rows.numbers_or_nan("jd")
    from_mjd = times.mjd_from_utc(rows.numbers_or_nan("mjd"))
    return np.where(np.isnan(jd), from_mjd, times.mjd_from_jd(jd))


def _holds_asteroid(rows: Rows, mag: Floats) -> Bools:
    return holds_asteroid(rows.numbers_or_nan("ssdistnr"), rows.numbers_or_nan("ssmagnr"), mag)


def _is_bad_for_fink(rows: Rows) -> Bools | bool:
    return np.asarray(rows.text("tag") == "badquality") if "tag" in rows else False
