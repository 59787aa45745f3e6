"""A table with a value and an error for each band, as papers print them.

Each band's columns, with those that all bands share, are read as a plain table.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from broker.base.arrays import Array
from broker.base.errors import FluxbrokerError
from broker.photometry.bands import unknown_band
from broker.photometry.units import JANSKY
from broker.tables.conventions import scale, values
from broker.tables.conventions.band_columns import (
    ERROR,
    VALUE,
    BandColumn,
    values_among,
    without_number,
)
from broker.tables.conventions.columns import by_role, columns_by_band
from broker.tables.formats.plain import band_finder
from broker.tables.rows import BLANKS, Rows, column_name
from broker.tables.sheet import Header, Measured, Reader

USUAL_MAGNITUDES = (5.0, 35.0)
_PLACEHOLDERS = (0, 9.99, 9.999, 99, 99.9, 99.99, 99.999, 999, 9999)  # of either sign


class _Band(NamedTuple):
    """How one band's cells become a plain table."""

    band: str
    names: dict[str, str]  # from the table's own to the plain table's, with the shared ones
    units: dict[str, str]  # by the plain table's names

    def rows_in(self, rows: Rows) -> Rows:
        frame = rows.frame[list(self.names)].rename(columns=self.names).assign(band=self.band)
        return Rows(f"{rows.source} (band {self.band})", frame)


def is_wide(rows: Rows) -> bool:
    return bool(columns_by_band(list(rows.frame.columns)))


def reader_for(
    rows: Rows, header: Header, plain_reader_for: Callable[[Rows, Header], Reader]
) -> Reader:
    by_band = columns_by_band(list(rows.frame.columns))
    taken = {column.name for own in by_band.values() for column in own}
    shared = {name: name for name in rows.frame.columns if name not in taken}
    _check_unpaired(rows, shared)
    for band in [band for band, own in by_band.items() if _is_redshift(rows, own)]:
        shared |= {c.name: "z" if c.role == VALUE else "z_err" for c in by_band.pop(band)}
    band_of = band_finder(by_band)
    if unknown := [band for band in by_band if band_of(band) is None]:
        raise FluxbrokerError(f"{rows.source}: {unknown_band(unknown[0])}")
    # Alone, R and I would not show that this table has LSST's bands in capitals.
    is_lsst = band_of("R") == band_of("r")
    bands = [
        _band(rows, header, band.lower() if is_lsst and band in tuple("URI") else band, own, shared)
        for band, own in by_band.items()
    ]
    readers = [
        plain_reader_for(band.rows_in(rows), replace(header, units={**header.units, **band.units}))
        for band in bands
    ]

    def read(rows: Rows) -> Measured:
        parts = (_filled(band.rows_in(rows)) for band in bands)
        return _joined([r.read(own) for r, own in zip(readers, parts, strict=True) if len(own)])

    words = dict.fromkeys(part for reader in readers for part in reader.units.split("; "))
    return replace(readers[0], format="a table by band", units="; ".join(words), read=read)


def _given(rows: Rows, name: str) -> pd.Series:
    numbers = pd.Series(values.values_of(rows, name)[0]).dropna()
    return numbers[~numbers.abs().isin(_PLACEHOLDERS)]


def _check_unpaired(rows: Rows, names: Iterable[str]) -> None:
    """A band without errors cannot be fitted, and must not be lost unawares."""
    for column in values_among(names):
        given = pd.to_numeric(rows.text(column.name).str.replace(",", "."), errors="coerce")
        if column.kind or given.between(*USUAL_MAGNITUDES).any():
            raise FluxbrokerError(
                f"{rows.source}: {column.name} has no errors: add a column {column.name}_err, "
                "or remove it"
            )


def _is_redshift(rows: Rows, own: list[BandColumn]) -> bool:
    value = next(column for column in own if column.role == VALUE)
    if value.name.lower() != "z" or len(own) > 2:
        return False
    given = _given(rows, value.name)
    is_repeated = given.duplicated().any()
    return bool(is_repeated and given.between(0, USUAL_MAGNITUDES[0]).all())


def _band(
    rows: Rows, header: Header, band: str, own: list[BandColumn], shared: dict[str, str]
) -> _Band:
    units = {c: c.unit or header.units.get(column_name(without_number(c.name)), "") for c in own}
    value = next(column for column in own if column.role == VALUE)
    usual = "flux" if JANSKY.fullmatch(units[value]) else value.kind
    if not usual:
        _check_magnitudes(rows, header, value)
    names = {}
    for column in own:
        kind = column.kind or usual or "mag"
        names[column.name] = {VALUE: kind, ERROR: f"{kind}_err"}.get(column.role, column.role)
    if len(set(names.values())) < len(names):
        raise FluxbrokerError(
            f"{rows.source} has several values or errors for the band {band}, among "
            f"{', '.join(names)}: keep one of each"
        )
    replaced = {*names.values()}
    others = {name: plain for name, plain in shared.items() if plain not in replaced}
    return _Band(band, others | names, {names[column.name]: unit for column, unit in units.items()})


def _check_magnitudes(rows: Rows, header: Header, value: BandColumn) -> None:
    """A column with only its band's name holds magnitudes, unless something speaks against it."""
    is_odd = ~_given(rows, value.name).between(*USUAL_MAGNITUDES)
    if is_odd.any() or scale.speaks_of_fluxes(by_role(rows.frame.columns), header):
        raise FluxbrokerError(
            f"{rows.source}: the column {value.name} could hold fluxes or magnitudes: "
            f"name it as in {value.band}_flux_uJy or {value.band}_mag"
        )


def _filled(rows: Rows) -> Rows:
    """The rows that have a value in this band, or the depth of a limit."""
    is_filled = np.zeros(len(rows), bool)
    for name in filter(rows.__contains__, ("flux", "mag", "limit")):
        if name != "limit" or values.holds_depths(rows, name):
            is_filled |= ~rows.each(name, lambda text: text.str.lower().isin(BLANKS)).to_numpy(bool)
    return Rows(rows.source, rows.frame[is_filled])


def _joined(parts: list[Measured]) -> Measured:
    """With a new index, since a row of the table may give several points."""
    if not parts:
        return Measured(np.empty(0), pd.Series([], dtype=object), *values.nothing(0))

    def joined(field: str) -> pd.Series | pd.DataFrame | None:
        columns = [getattr(part, field) for part in parts]
        return None if columns[0] is None else pd.concat(columns, ignore_index=True)

    def array(field: str) -> Array:
        return np.concatenate([np.broadcast_to(getattr(p, field), len(p.mjd)) for p in parts])

    return Measured(
        mjd=array("mjd"),
        flux_njy=array("flux_njy"),
        flux_err_njy=array("flux_err_njy"),
        detected=array("detected"),
        flagged=array("flagged"),
        bands=joined("bands"),
        ids=joined("ids"),
        facts=joined("facts"),
    )
