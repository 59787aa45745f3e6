"""The unit of a table's fluxes."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from broker.base.arrays import Floats
from broker.base.errors import FluxbrokerError
from broker.photometry import units
from broker.photometry.bands import Band
from broker.tables.conventions.columns import Column, split_unit
from broker.tables.conventions.values import values_of
from broker.tables.delimited import Rows
from broker.tables.sheet import Header

_COUNTS = re.compile(r"(?i)|-+|ct|counts?|adu|dn")
_ZERO_POINT_KEYS = ("zp", "zpt", "zeropt", "zeropoint", "zero_point", "magzp")
_ZERO_POINT_SCATTER = 0.02  # magnitudes are rounded
_MOST_VEGA_OFFSET = 1.0  # in the optical: magnitudes beside fluxes in nJy may be Vega
# The least error, in nJy, that one exposure has: 5σ depths of 24.6, 30.9 and 26.7.
_SMALL_TELESCOPE = re.compile("ztf|atlas|goto|skymapper|2mass|tess")
_SPACE_TELESCOPE = re.compile(r"(uv|nic)?f\d|euclid")
_LEAST_ERROR_SMALL, _LEAST_ERROR_SPACE, _LEAST_ERROR_LARGE = 100.0, 0.3, 15.0


class Scale(NamedTuple):
    words: str
    njy_per_unit: Callable[[Rows], Floats | float]
    is_zero_point: bool = False  # which has a magnitude system
    is_stated: bool = True


def scale_of(rows: Rows, columns: Mapping[str, Column], header: Header) -> Scale:
    """A unit outranks a zero point, and a column outranks the header."""
    flux = columns["flux"]
    for unit in (flux.unit, columns["flux_err"].unit):
        if not _COUNTS.fullmatch(unit):
            return _in_unit(rows, unit)
    if "unit" in columns and not rows.text(columns["unit"].name).str.fullmatch(_COUNTS).all():
        name = columns["unit"].name
        return Scale(f"fluxes in the unit in {name}", lambda rows: _by_row(rows, name, flux.name))
    if "zp" in columns:
        name = columns["zp"].name
        words = f"fluxes at the zero point in {name}"
        return Scale(words, lambda rows: _by_zero_point(rows, name, flux.name), is_zero_point=True)
    if unit := header.first_of("flux_unit", "flux_units") or _unit_in_notes(header):
        return _in_unit(rows, unit)
    if np.isfinite(zero_point := header.number(*_ZERO_POINT_KEYS)):
        return at_zero_point(zero_point)
    if np.isfinite(zero_point := _implied_zero_point(rows, columns)):
        if abs(zero_point - units.NJY_ZERO_POINT) < _MOST_VEGA_OFFSET:
            return _in_unit(rows, "nJy")
        return at_zero_point(zero_point, ", as the magnitudes imply")
    if flux.unit.strip("-") or flux.bare == "counts":
        raise FluxbrokerError(f"{rows.source}: fluxes in counts need a zp column")
    return Scale("fluxes taken to be in nJy", lambda _: 1.0, is_stated=False)


def at_zero_point(zero_point: float, why: str = "") -> Scale:
    words = f"fluxes at zero point {zero_point:g}{why}"
    return Scale(words, lambda _: units.njy_per_count(zero_point), is_zero_point=True)


def njy_per_unit(rows: Rows, unit: str) -> float:
    if (factor := units.njy_per_unit(unit)) is None:
        raise FluxbrokerError(
            f"{rows.source}: fluxes in {unit[:40]!r} cannot be read: "
            "give nJy, uJy, mJy or Jy, or counts with a zp column"
        )
    return factor


def _in_unit(rows: Rows, unit: str) -> Scale:
    factor = njy_per_unit(rows, unit)
    name = {1.0: "nJy", 1e3: "uJy", 1e6: "mJy", 1e9: "Jy"}[factor]
    return Scale(f"fluxes in {name}", lambda _: factor)


def _unit_in_notes(header: Header) -> str:
    notes = " ".join(line for line in header.notes if re.search(r"(?i)flux|unit", line))
    words = re.findall(rf"(?i)(?<![^\W_])(?:{units.JANSKY.pattern})\b", notes)
    if len({units.njy_per_unit(f"{prefix}jy") for prefix in words}) > 1:
        return " or ".join(f"{prefix}Jy" for prefix in dict.fromkeys(words))  # and so refused
    return f"{words[0]}Jy" if words else ""


def _by_row(rows: Rows, name: str, flux: str) -> Floats:
    factors = rows.each(name, lambda text: text.map(units.njy_per_unit).astype(float))
    rows.refuse(factors.isna() & (rows.text(flux) != ""), name, "is not nJy, uJy, mJy or Jy")
    return np.asarray(factors)


def _by_zero_point(rows: Rows, name: str, flux: str) -> Floats:
    zero_points = rows.numbers(name)
    unknown = np.isnan(zero_points) & ~np.isnan(values_of(rows, flux)[0])
    rows.refuse(pd.Series(unknown, rows.frame.index), flux, f"has no {name}; for nJy, write 31.4")
    return units.njy_per_count(zero_points)


def _implied_zero_point(rows: Rows, columns: Mapping[str, Column]) -> float:
    """Where each row has its magnitude too, and they agree on one."""
    if "mag" not in columns:
        return np.nan
    flux, mag = (values_of(rows, columns[role].name)[0] for role in ("flux", "mag"))
    both = (flux > 0) & (mag > 0) & (mag < 40)
    implied = mag[both] + 2.5 * np.log10(flux[both])
    if len(implied) < 3:
        return np.nan
    middle = float(np.median(implied))
    is_clear = np.median(np.abs(implied - middle)) < _ZERO_POINT_SCATTER
    return round(middle, 2) if is_clear else np.nan


def check_could_be_njy(source: str, errors: Floats, bands: list[Band | None]) -> None:
    """Refuses errors of which most are smaller than their telescope can have."""
    least = {band: _least_error_njy(band) for band in set(bands)}
    given = errors > 0
    too_small = errors < np.array([least[band] for band in bands])
    if (given & too_small).sum() > given.sum() / 2:
        raise FluxbrokerError(
            f"{source}: the fluxes have no unit, and cannot be nJy: no telescope has errors of "
            f"{np.median(errors[given]):.2g} nJy in those bands. Name the column by its unit, "
            "as in flux_uJy or flux_nJy, or add a zp column"
        )


def _least_error_njy(band: Band | None) -> float:
    if band is None or _SPACE_TELESCOPE.match(band.name):
        return _LEAST_ERROR_SPACE
    return _LEAST_ERROR_SMALL if _SMALL_TELESCOPE.match(band.name) else _LEAST_ERROR_LARGE


def unknown_but_meaningful(names: list[str]) -> str | None:
    """The first of these unread columns that may change what a row means."""
    telling = re.compile(r"upperlim|nondet|islim|zerop|^zp|zp$|mag.*sys|fluxunit")
    harmless = re.compile(r"err|unc|rms|sig|cov|med|^n(um)?nondet")
    bare = {name: split_unit(name).bare for name in names}
    return next(
        (n for n in names if telling.search(bare[n]) and not harmless.search(bare[n])), None
    )
