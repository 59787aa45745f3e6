"""Any table with the usual columns: the plain one, sncosmo's, SkyPortal's and a journal's."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from broker.base.arrays import Bools, Floats
from broker.base.errors import FluxbrokerError
from broker.photometry.bands import LSST_AA, Band, find_band
from broker.tables.conventions import flags, mag_errors, systems, times, values
from broker.tables.conventions import scale as scales
from broker.tables.conventions.columns import Column, by_role, is_difference, is_sure_id, role_of
from broker.tables.conventions.values import Marks, Values
from broker.tables.metadata import FACT_COLUMNS, facts_in, facts_in_header
from broker.tables.rows import Rows
from broker.tables.sheet import Header, Measured, Reader

_NAME_KEYS = ("object_id", "snid", "object", "name", "sn", "target")
_MAG_UNITS = re.compile(r"(?i)|-+|mags?|magnitudes?")


@dataclass(frozen=True)
class _Layout:
    columns: Mapping[str, Column]  # by role
    band: str  # from the header, for a table without that column
    band_of: Callable[[str], Band | None]
    scale: scales.Scale | None  # None without fluxes
    system: str  # of rows that don't say
    mag_per_error: float
    unread: list[str]

    def name(self, role: str) -> str | None:
        return self.columns[role].name if role in self.columns else None

    def band_names(self, rows: Rows) -> pd.Series:
        name = self.name("band")
        return rows.text(name) if name else pd.Series(self.band, rows.frame.index, object)


def reader_for(rows: Rows, header: Header) -> Reader:
    """Raises if the table lacks a column, or could be read in two ways."""
    columns = columns_of(rows, header)
    has_band = "band" in columns
    layout = _Layout(
        columns=columns,
        band=header.first_of("band"),
        band_of=band_finder(rows.text(columns["band"].name)) if has_band else find_band,
        scale=scales.required_scale(rows, columns, header) if "flux" in columns else None,
        system=_stated_system(rows, columns, header),
        mag_per_error=(
            mag_errors.magnitudes_per_unit(rows, columns["mag_err"], header)
            if "mag" in columns
            else 1.0
        ),
        unread=_unread(rows, columns),
    )
    return Reader(
        format="a table",
        units=_describe(rows, layout),
        read=lambda rows: _read(rows, layout),
        band_of=layout.band_of,
        object_id=header.first_of(*_NAME_KEYS),
        facts=facts_in_header(header, rows.source),
        unread=layout.unread,
    )


def columns_of(rows: Rows, header: Header) -> dict[str, Column]:
    columns = by_role(rows.frame.columns, header.units)
    if (error := columns.pop("error", None)) and ("flux" in columns) != ("mag" in columns):
        columns.setdefault("flux_err" if "flux" in columns else "mag_err", error)
    for value in ("flux", "mag"):
        if not {value, f"{value}_err"} <= columns.keys():
            columns.pop(value, None)
    limit = columns.get("is_limit")
    if limit and "mag" in columns and values.holds_depths(rows, limit.name):
        columns.setdefault("depth", columns.pop("is_limit"))
    if "id" in columns and not _names_objects(rows, columns["id"]):
        del columns["id"]
    _check_columns(rows, columns, header)
    return columns


def _names_objects(rows: Rows, column: Column) -> bool:
    """A column `id` may number the rows, and `sn` may be the signal-to-noise ratio."""
    if is_sure_id(column):
        return True
    given = pd.Series(rows.text(column.name).unique())
    is_ratio = column.bare == "sn" and not given.str.contains(r"\d[a-z]|^SN", case=False).any()
    if is_ratio or len(given) == len(rows) > 1:
        return False
    if len(given) > max(len(rows) / 2, 1):
        raise FluxbrokerError(
            f"{rows.source}: the column {column.name} could name objects or single points: "
            "rename it to object_id, or remove it"
        )
    return True


def _check_columns(rows: Rows, columns: Mapping[str, Column], header: Header) -> None:
    names = [name for name in rows.frame.columns if not name.startswith("#")]
    needs = {
        "mjd (or jd, time or date)": "time" in columns,
        "band (or filter)": "band" in columns or "band" in header.values,
        "flux and flux_err (or mag and mag_err)": "flux" in columns or "mag" in columns,
    }
    if missing := [name for name, present in needs.items() if not present]:
        found = ", ".join(names)[:300]
        raise FluxbrokerError(f"{rows.source} needs {'; '.join(missing)}. It has {found}")
    flux = columns["flux"].name if "flux" in columns else ""
    if flux and not is_difference(flux) and (other := next(filter(is_difference, names), None)):
        raise FluxbrokerError(
            f"{rows.source} has both {flux} and {other}. Only the difference from the template can "
            "be classified: remove the other, with its errors"
        )
    if name := scales.unknown_but_meaningful([n for n in names if role_of(n) is None]):
        raise FluxbrokerError(
            f"{rows.source}: the column {name} may change what the rows mean, and is not known: "
            "rename it to upper_limit, limiting_mag, zp, magsys or flux_unit, or remove it"
        )


def _unread(rows: Rows, columns: Mapping[str, Column]) -> list[str]:
    read = {*FACT_COLUMNS, *(column.name for column in columns.values())}
    return [name for name in rows.frame.columns if name not in read and name[0] != "#"]


def band_finder(names: Iterable[str]) -> Callable[[str], Band | None]:
    """A table with G or Z, and no B, V or small letter, is LSST's written in capitals."""
    given = set(names)
    if given & {"G", "Z"} and not given & {*"BVugriz"}:
        return lambda name: find_band(name.lower() if name in tuple("URI") else name)
    return find_band


def _stated_system(rows: Rows, columns: Mapping[str, Column], header: Header) -> str:
    unit = columns["mag"].unit if "mag" in columns else ""
    if _MAG_UNITS.fullmatch(unit):
        return systems.system_in(header, rows.source)
    if not systems.system_named(unit):
        raise FluxbrokerError(f"{rows.source}: magnitudes in {unit[:40]!r} are neither AB nor Vega")
    return systems.system_named(unit)


def _describe(rows: Rows, layout: _Layout) -> str:
    parts = [layout.scale.words] if layout.scale else []
    if column := layout.name("system"):
        parts.append(f"AB or Vega as {column} says")
    elif "mag" in layout.columns and not layout.scale:
        bands = {name: layout.band_of(name) for name in layout.band_names(rows).unique()}
        vega = [n for n, b in bands.items() if b and systems.customary_system(n, b) == systems.VEGA]
        usual = f"Vega magnitudes in {' '.join(vega)}, and else AB" if vega else "AB magnitudes"
        parts.append(f"{layout.system} magnitudes" if layout.system else usual)
    if layout.mag_per_error != 1:
        parts.append(f"errors in {layout.mag_per_error:g} mag")
    parts.append(times.describe(rows, layout.columns["time"]))
    parts += [f"limits by {n}" for n in map(layout.name, ("is_limit", "depth")) if n]
    return "; ".join(parts)


def _read(rows: Rows, layout: _Layout) -> Measured:
    """From the flux columns where a row has them, else its magnitude, else its depth."""
    names, marks = layout.band_names(rows), values.marks_of(rows, layout.columns)
    bands = {name: layout.band_of(name) for name in names.unique()}
    stated = systems.systems_of(rows, layout.name("system"), layout.system).to_numpy()

    def ab_offsets(needed: Bools, otherwise: str = "") -> Floats:
        own = np.where(needed, np.where(stated == "", otherwise, stated), systems.AB)
        return systems.ab_offsets(rows.source, names, bands, own)

    found = values.nothing(len(rows))
    has_flux = np.zeros(len(rows), bool)
    if layout.scale:
        found, has_flux = _fluxes(rows, layout, layout.scale, marks)
        if layout.scale.is_zero_point:
            fainter = 10 ** (-0.4 * ab_offsets(~np.isnan(found.flux_njy), systems.AB))
            found = Values(found.flux_njy * fainter, found.flux_err_njy * fainter, found.detected)
    if "mag" in layout.columns and not has_flux.all():
        from_mag = _magnitudes(rows, layout, marks, names, ab_offsets(~has_flux))
        found = found.where(has_flux | np.isnan(from_mag.flux_err_njy), from_mag)
    if (only_depth := np.isnan(found.flux_njy) & (marks.detected != 1) & (marks.depth > 0)).any():
        found = values.limits(marks.depth + ab_offsets(only_depth)).where(only_depth, found)
    if sign := layout.name("sign"):
        negative = values.is_negative(rows, sign) & (found.flux_njy > 0)
        found = found._replace(flux_njy=np.where(negative, -found.flux_njy, found.flux_njy))
    _check_remarks(rows, layout, found.detected)
    owner = layout.name("id")
    ids = rows.ids(owner) if owner else None
    return Measured(
        times.mjd_of(rows, layout.columns["time"]),
        names,
        *found,
        flagged=_is_unmeasured(rows, layout, marks, found, ids),
        ids=ids,
        facts=facts_in(rows),
    )


def _is_unmeasured(
    rows: Rows, layout: _Layout, marks: Marks, found: Values, ids: pd.Series | None
) -> Bools | bool:
    """Rubin gives exactly 0 nJy for some forced fluxes that it has not measured.

    Other tables write a limit so. The 0 is Rubin's only in its bands and unit, and among fluxes
    that noise takes below zero. What we write ourselves has a zero point, and is left alone.
    """
    if not layout.scale or layout.scale.words != scales.NJY.words or "zp" in layout.columns:
        return False
    is_zero = (values.values_of(rows, layout.columns["flux"].name)[0] == 0) & ~marks.is_limit
    if not is_zero.any():
        return False
    names = layout.band_names(rows)
    bands = {name: layout.band_of(name) for name in names.unique()}
    is_rubins = names.isin([n for n, b in bands.items() if b and b.wavelength_aa in LSST_AA])
    is_noise = is_rubins & (found.flux_njy < 0) & ~found.detected
    has_noise = is_noise.any() if ids is None else ids.isin(ids[is_noise])
    return np.asarray(is_zero & is_rubins & has_noise)


def _check_remarks(rows: Rows, layout: _Layout, detected: Bools) -> None:
    """A column of notes, whatever its name, may say that a detection is something else."""
    said = {"upper_limit": r"(upper.?)?lim(it)?|non.?det(ection)?|ul|[<>]"}
    said |= {} if flags.OUR_FLAG in rows else {flags.OUR_FLAG: r"bad|rejected|saturated|outlier"}
    said |= {} if layout.system or "system" in layout.columns else {"magsys": r"ab|vega"}
    texts = [n for n in layout.unread if n in rows and rows.frame[n].dtype.kind in "OU"]
    for name in (name for name in texts if not flags.is_flag(name)):
        cells = rows.frame[name].astype(str).str.strip().str.lower()
        for column, words in said.items():
            rows.refuse(
                cells.str.fullmatch(words, na=False) & detected,
                name,
                f"may change what the row means: say it in a column {column}, or remove {name}",
            )


def _fluxes(rows: Rows, layout: _Layout, scale: scales.Scale, marks: Marks) -> tuple[Values, Bools]:
    """With the rows that give a flux."""
    flux, has_sign = values.values_of(rows, layout.columns["flux"].name)
    factor = scale.njy_per_unit(rows)
    marks = marks._replace(is_limit=marks.is_limit | has_sign)
    err = scales.flux_errors(rows, layout.columns["flux_err"], factor)
    own = values.from_fluxes(flux, err, marks, blanks_are_limits=True)
    return Values(own.flux_njy * factor, own.flux_err_njy * factor, own.detected), ~np.isnan(flux)


def _magnitudes(
    rows: Rows, layout: _Layout, marks: Marks, names: pd.Series, offsets: Floats
) -> Values:
    name = layout.columns["mag"].name
    mag, has_sign = values.values_of(rows, name)
    mag = values.measured(mag)
    # ATLAS writes a negative flux as a negative magnitude. Any other such is absolute.
    is_negative = mag < values.BRIGHTEST_MAGNITUDE
    if is_negative.any():
        bands = {name: layout.band_of(name) for name in names.unique()}
        is_atlas = names.map({n: bool(b and b.name.startswith("atlas")) for n, b in bands.items()})
        if (is_negative & ~is_atlas).sum() > np.isfinite(mag).sum() / 2:
            rows.refuse(is_negative & ~is_atlas, name, "is not an apparent magnitude")
        mag = np.where(is_negative, np.where(is_atlas, -mag, np.nan), mag)
    marks = marks._replace(is_limit=marks.is_limit | has_sign)
    err = rows.numbers(layout.columns["mag_err"].name) * layout.mag_per_error
    own = values.from_magnitudes(mag + offsets, err, marks)
    return own._replace(flux_njy=np.where(is_negative, -own.flux_njy, own.flux_njy))
