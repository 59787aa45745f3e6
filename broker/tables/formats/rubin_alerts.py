"""Rubin's sources and forced sources, as its data releases, ALeRCE, Fink and Lasair give them."""

import numpy as np

from broker.base.arrays import Bools
from broker.base.errors import FluxbrokerError
from broker.photometry.bands import BY_NAME
from broker.photometry.quality import is_unmeasured_by_rubin
from broker.tables.conventions import flags, scale, times, values
from broker.tables.conventions.columns import Column, by_role
from broker.tables.formats.brokers import OWN_FLAGS, broker_facts, ids_in
from broker.tables.rows import Rows
from broker.tables.sheet import Header, Measured, Reader

_ALERCE_NUMBERS = {"g": 1, "r": 2, "i": 3, "z": 4, "y": 5, "u": 6}
_BANDS = {
    code: BY_NAME[f"lsst{letter}"]
    for letter, number in _ALERCE_NUMBERS.items()
    for code in (letter, letter.upper(), f"{number}", f"{number}.0", f"lsst{letter}")
}
# A data release's forced sources have the whole flux in psfFlux, and the difference apart. In
# alerts and in DiaSource, psfFlux is the difference. These columns tell the two kinds apart.
DIFFERENCE, PSF_FLUX = "psfdiffflux", "psfflux"
_OF_DIFFERENCES = (
    *("midpointmjdtai", "diasourceid", "diaforcedsourceid", "measurement_id"),
    *("scienceflux", "reliability"),
)
_OF_WHOLE_FLUXES = (
    *("forcedsourceid", "forcedsourceondiaobjectid"),
    *("psfdiffflux_flag", "diff_pixelflags_nodatacenter"),
)
_OF_EITHER = ("diaobjectid", "expmidptmjd", "coord_ra")
# All that is read of a data release's points, besides ids, context and a user's own flags.
COLUMNS = (
    *("midpointmjdtai", "band", "psfflux", "psffluxerr", "psfdiffflux", "psfdifffluxerr"),
    *("timewithdrawnmjdtai", "diasourceid", "diaforcedsourceid", "snr", *flags.RUBIN_COLUMNS),
)


def reader_for(rows: Rows, header: Header) -> Reader | None:
    names = ["midpointmjdtai"] if "midpointmjdtai" in rows else rows.frame.columns
    time = by_role(names, header.units).get("time")
    flux = rows.first_of(DIFFERENCE, PSF_FLUX)
    is_rubin = rows.first_of(DIFFERENCE, *_OF_DIFFERENCES, *_OF_WHOLE_FLUXES, *_OF_EITHER)
    has_band = rows.first_of("band_name", "band")
    if not (flux and f"{flux}err" in rows and is_rubin and time and has_band):
        return None
    if np.isnan(rows.numbers(flux)).all():  # ALeRCE gives both surveys' columns for either
        return None
    if flux == PSF_FLUX and (
        rows.first_of(*_OF_WHOLE_FLUXES) or not rows.first_of(*_OF_DIFFERENCES)
    ):
        raise only_whole_fluxes(rows.source)
    columns = {
        role: Column(name, name, header.units.get(name, ""))
        for role, name in (("flux", flux), ("flux_err", f"{flux}err"))
    }
    unit = scale.stated_scale(rows, columns, Header()) or scale.NJY
    return Reader(
        "Rubin's sources",
        f"difference {unit.words}; MJD in TAI",
        lambda rows: _read(rows, columns | {"time": time}, unit),
        _BANDS.get,
        own_flags=OWN_FLAGS,
    )


def only_whole_fluxes(source: str) -> FluxbrokerError:
    return FluxbrokerError(
        f"{source} needs psfDiffFlux and psfDiffFluxErr. In Rubin's forced sources, psfFlux is the "
        "whole flux, and only the difference from the template can be classified. If these are "
        "rows of DiaSource, keep their column diaSourceId or midpointMjdTai"
    )


def _read(rows: Rows, columns: dict[str, Column], unit: scale.Scale) -> Measured:
    factor = unit.njy_per_unit(rows)
    flux = rows.numbers(columns["flux"].name) * factor
    err = scale.flux_errors(rows, columns["flux_err"], factor) * factor
    is_withdrawn = rows.numbers_or_nan("timewithdrawnmjdtai") > 0
    detected = _is_source(rows, otherwise=values.is_significant(flux, err))
    return Measured(
        times.mjd_of(rows, columns["time"]),
        rows.text("band_name" if "band_name" in rows else "band"),
        np.where(is_withdrawn, np.nan, flux),
        err,
        detected,
        flags.flagged_by(rows, flags.RUBIN_COLUMNS) | is_unmeasured_by_rubin(flux),
        ids=ids_in(rows, "diaobjectid", "oid", "object_id"),
        facts=broker_facts(rows, detected),
    )


def _is_source(rows: Rows, otherwise: Bools) -> Bools:
    """As opposed to a forced source, where the columns tell them apart."""
    if "diaforcedsourceid" in rows:
        return np.asarray(~rows.is_filled("diaforcedsourceid"))
    if column := rows.first_of("diasourceid", "reliability", "snr"):
        return np.asarray(rows.is_filled(column) | otherwise)
    return otherwise
