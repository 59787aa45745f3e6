"""Photometry tables, PLAsTiCC's or plain, as points in the one unit system."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from broker.base.arrays import Array, Floats, Ints
from broker.base.errors import FluxbrokerError
from broker.base.parallel import ordered_map
from broker.photometry import units
from broker.photometry.bands import LSST_AA, wavelength_of
from broker.photometry.curve import LightCurve
from broker.tables.delimited import OnProgress, Rows, Table, read_blocks

POINT = np.dtype(
    [
        ("mjd", "f8"),
        ("wavelength_aa", "f8"),
        ("flux_njy", "f8"),
        ("flux_err_njy", "f8"),
        ("detected", "?"),
        ("flagged", "?"),
    ]
)


class Points(NamedTuple):
    names: list[str]  # object ids, in order of first appearance
    owners: Ints  # for each point, its place among them
    values: Array  # of `POINT`, with NaN for a blank cell
    is_plasticc: bool = False


def read_points(
    table: Table,
    on_progress: OnProgress | None = None,
    default_id: str | None = None,
    workers: int = 1,
) -> Iterator[Points]:
    """With a `default_id`, the table may do without an `object_id` column."""
    blocks = read_blocks(table, on_progress, "object_id" if default_id is None else "mjd")
    return filter(
        None, ordered_map(lambda block: _points(block(), default_id or ""), blocks, workers)
    )


def _points(rows: Rows, default_id: str) -> Points | None:
    band_column = _check_columns(rows)
    # A footer or a note has neither a time nor a band.
    is_point = rows.frame["mjd"].notna() | rows.frame[band_column].notna()
    rows = Rows(rows.source, rows.frame[is_point])
    if not len(rows):
        return None
    points = np.empty(len(rows), dtype=POINT)
    points["mjd"] = rows.numbers("mjd")
    points["wavelength_aa"] = _wavelengths(rows) if "band" in rows else _passbands(rows)
    points["flux_njy"], points["flux_err_njy"], points["detected"] = _fluxes(rows)
    points["flagged"] = rows.flags("flagged") == 1 if "flagged" in rows else False
    if "object_id" not in rows:
        return Points([default_id], np.zeros(len(rows), dtype=int), points)
    owners, names = pd.factorize(rows.ids())
    return Points(list(names), owners, points, is_plasticc=band_column == "passband")


def curve_from(points: Array) -> tuple[LightCurve, int]:
    """The light curve of an array of `POINT`, and how many of them were invalid."""
    *columns, flagged = (points[name] for name in POINT.names or ())
    return LightCurve.counting_drops(*columns, flagged=flagged)


def read_curve(table: Table, object_id: str) -> tuple[LightCurve, int]:
    """One object's light curve, and how many of its points were invalid."""
    chunks = read_points(table, default_id=object_id)
    parts = [c.values[c.owners == c.names.index(object_id)] for c in chunks if object_id in c.names]
    points = np.concatenate([np.empty(0, POINT), *parts])
    curve, n_dropped = curve_from(points)
    if not len(curve):
        source = "the table" if isinstance(table, pd.DataFrame) else table
        raise FluxbrokerError(f"{source} has no valid point of object {object_id}")
    return curve, n_dropped


def _check_columns(rows: Rows) -> str:
    """Return the name of the band column."""
    has_flux = "flux" in rows and "flux_err" in rows
    has_magnitudes = "mag" in rows and "mag_err" in rows
    needs = {
        "mjd": "mjd" in rows,
        "band (or PLAsTiCC's passband)": "band" in rows or "passband" in rows,
        "flux and flux_err (or mag and mag_err)": has_flux or has_magnitudes,
    }
    if missing := [name for name, present in needs.items() if not present]:
        found = ", ".join(name for name in rows.frame.columns if not name.startswith("#"))
        raise FluxbrokerError(f"{rows.source} needs {'; '.join(missing)}. It has {found[:300]}")
    return "band" if "band" in rows else "passband"


def _wavelengths(rows: Rows) -> Floats:
    names = rows.text("band")
    known = {"": np.nan}
    for line, name in names[names != ""].drop_duplicates().items():
        try:
            known[name] = wavelength_of(name)
        except FluxbrokerError as error:
            raise FluxbrokerError(f"{rows.source}, line {line}: {error}") from None
    return np.asarray(names.map(known), dtype=np.float64)


def _passbands(rows: Rows) -> Floats:
    text = rows.text("passband")
    known = {f"{i}{tail}": aa for i, aa in enumerate(LSST_AA) for tail in ("", ".0", ",0")}
    wavelengths = text.map(known)
    rows.refuse(
        wavelengths.isna() & (text != ""),
        "passband",
        "is not one of PLAsTiCC's 0 to 5; for band names, call the column `band`",
    )
    return np.asarray(wavelengths, dtype=np.float64)


def _fluxes(rows: Rows) -> tuple[Floats, Floats, Array]:
    """Flux, error and detection, from the flux columns where a row has them, else magnitudes."""
    flux, err = np.full(len(rows), np.nan), np.full(len(rows), np.nan)
    stated = rows.flags("detected") if "detected" in rows else np.full(len(rows), np.nan)
    detected = stated == 1
    if "flux" in rows and "flux_err" in rows:
        flux, err = rows.numbers("flux"), rows.numbers("flux_err")
        with np.errstate(all="ignore"):
            detected |= np.isnan(stated) & (np.abs(flux) >= units.DETECTION_SNR * err)
            scale = units.njy_per_count(_zero_points(rows, flux))
            flux, err = flux * scale, err * scale
    if "mag" in rows and "mag_err" in rows:
        mag = rows.numbers("mag")
        # Catalogues write 0, 99 or −99 for a magnitude that wasn't measured.
        mag = np.where((mag != 0) & (mag < 40), mag, np.nan)
        measured = units.flux_from_magnitudes(mag, rows.numbers("mag_err"))
        values = np.where(stated == 0, units.flux_from_limits(mag), measured)
        from_mag = np.isnan(flux)
        flux, err = np.where(from_mag, values, (flux, err))
        detected = np.where(from_mag, stated != 0, detected)
    return flux, err, detected


def _zero_points(rows: Rows, flux: Floats) -> Floats | float:
    if "zp" not in rows:
        return units.PLASTICC_ZERO_POINT if "passband" in rows else units.NJY_ZERO_POINT
    zero_points = rows.numbers("zp")
    unknown = pd.Series(np.isnan(zero_points) & ~np.isnan(flux), index=rows.frame.index)
    rows.refuse(unknown, "flux", "has no zp; for nJy, write 31.4")
    return zero_points
