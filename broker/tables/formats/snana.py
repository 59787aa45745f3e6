"""SNANA's photometry, and so that of DES, YSE, ELAsTiCC and their kin, and YSE-PZ's downloads."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from broker.base.arrays import Bools, Floats, Ints
from broker.base.errors import FluxbrokerError
from broker.context.record import FROM_SURVEY, FROM_USER, MAX_REDSHIFT, PHOTOMETRIC, SPECTROSCOPIC
from broker.photometry import units
from broker.photometry.bands import VEGA_LETTERS, Band, find_band
from broker.tables.conventions import systems, values
from broker.tables.formats.brokers import ids_in
from broker.tables.metadata import facts_in_header
from broker.tables.rows import BLANKS, Rows
from broker.tables.sheet import Header, Measured, Reader

ZERO_POINT = 27.5
USUAL_DETECTION_BIT = 4096
DES_REJECTED_BITS = 1016  # as in the fits of its five-year sample
SPECTROSCOPIC_ERROR = 0.005  # a redshift that is less sure counts as photometric
SIMULATED = 2  # in FAKE; 1 is a fake source in real images

_PREFIX_BY_SURVEY = {
    **{"DES": "des", "SDSS": "sdss", "SNLS": "megacampsf::", "LSST": "lsst", "ZTF": "ztf"},
    **dict.fromkeys(("PS1", "FOUNDATION", "YSE"), "ps1::"),
    **{"HSC": "hsc::", "ATLAS": "atlas", "SKYMAPPER": "skymapper"},
}
_PREFIX_BY_INSTRUMENT = {"GPC1": "ps1::", "GPC2": "ps1::", "UVOT": "uvot::"}
_YSE_BANDS = {"X": "ztfg", "Y": "ztfr"}


def reader_for(rows: Rows, header: Header) -> Reader | None:
    band_column = rows.first_of("band", "flt")
    if band_column is None or not {"mjd", "fluxcal", "fluxcalerr"} <= set(rows.frame.columns):
        return None
    survey = (header.first_of("survey").upper().split() or [""])[0]
    stated = header.number("zp_fluxcal")
    zero_point = stated if stated > 0 else ZERO_POINT
    band_of = _band_finder(survey, set(_band_names(rows, band_column)), rows.source)

    def read(rows: Rows) -> Measured:
        names = _band_names(rows, band_column)
        factor = units.njy_per_count(zero_point + _ab_offsets(rows, names, band_of))
        flux, err = rows.numbers("fluxcal") * factor, rows.numbers("fluxcalerr") * factor
        bits = _bits(rows)
        detected = bits & _bit(header, "photflag_detect", USUAL_DETECTION_BIT) > 0
        if not header.number("photflag_detect") > 0:
            detected |= values.is_significant(flux, err)
        rejected = _bit(header, "photflag_saturate", 0)
        if survey.startswith("DES"):
            rejected |= DES_REJECTED_BITS
        flagged = (bits & rejected > 0) | _has_fault(rows)
        ids, facts = ids_in(rows, "snid", "object_id"), _facts(rows, header)
        return Measured(rows.numbers("mjd"), names, flux, err, detected, flagged, ids, facts)

    name = f"SNANA's photometry from {survey}" if survey else "SNANA's photometry"
    words = f"FLUXCAL at zero point {zero_point:g}; MJD"
    return Reader(
        name,
        words,
        read,
        band_of,
        object_id=header.first_of("snid", "name"),
        facts={} if "snid" in header.values else facts_in_header(header, rows.source),
        own_flags="photflag|dq|sim_.*",
    )


def _has_fault(rows: Rows) -> Bools:
    """YSE-PZ lists a point's faults in DQ, and writes None if it has none."""
    if "dq" not in rows:
        return np.zeros(len(rows), bool)
    return np.asarray(~rows.text("dq").str.lower().isin([*BLANKS, "0"]))


def _band_names(rows: Rows, column: str) -> pd.Series:
    """YSE-PZ mixes instruments, and gives some of their bands only a letter."""
    names = rows.text(column)
    if "instrument" not in rows:
        return names
    prefixes = rows.text("instrument").str.upper().map(_PREFIX_BY_INSTRUMENT).fillna("")
    return names.mask(names.str.len() == 1, prefixes + names)


def _band_finder(survey: str, names: set[str], source: str) -> Callable[[str], Band | None]:
    """A letter means what its survey says. Those of an unknown survey must be the usual ones."""
    prefix = next((p for name, p in _PREFIX_BY_SURVEY.items() if survey.startswith(name)), None)
    letters = {name for name in names if len(name) == 1}
    if prefix is None and not letters <= {*"ugrizyY-", *VEGA_LETTERS}:
        raise FluxbrokerError(
            f"{source}: the bands {' '.join(sorted(letters))} of the survey {survey or '(none)'} "
            "are not known: replace them by sncosmo's names"
        )

    def band_of(name: str) -> Band | None:
        if survey.startswith("YSE") and name in _YSE_BANDS:
            return find_band(_YSE_BANDS[name])
        own = find_band(f"{prefix}{name}") if prefix and len(name) == 1 else None
        return own or find_band(name.partition("/")[0]) or find_band(_letter(name))

    return band_of


def _letter(name: str) -> str:
    """As in `CFA3K-B/h`, where the last part is only SNANA's shorthand."""
    return re.split(r"[-_]", name.partition("/")[0])[-1]


def _ab_offsets(rows: Rows, names: pd.Series, band_of: Callable[[str], Band | None]) -> Floats:
    """By each row's MAGSYS, where YSE-PZ gives one."""
    bands = {name: band_of(name) for name in names.unique()}
    usual = names.map({name: _ab_offset(name, band) for name, band in bands.items()})
    stated = systems.systems_of(rows, rows.first_of("magsys"), "").to_numpy()
    given = systems.ab_offsets(
        rows.source, names, bands, np.where(stated == "", systems.AB, stated)
    )
    return np.where(stated == "", usual.to_numpy(float), given)


def _ab_offset(name: str, band: Band | None) -> float:
    """FLUXCAL is in its band's own system."""
    if band is None or _letter(name.removeprefix("uvot::")) not in VEGA_LETTERS:
        return 0.0
    return (
        0.0
        if band.name.startswith(tuple(_PREFIX_BY_SURVEY.values()))
        else band.ab_minus_vega or 0.0
    )


def _bit(header: Header, key: str, otherwise: int) -> int:
    return int(stated) if (stated := header.number(key)) > 0 else otherwise


def _bits(rows: Rows) -> Ints:
    if "photflag" not in rows:
        return np.zeros(len(rows), int)

    def number(text: str) -> int:
        if re.fullmatch(r"(?i)0x[\da-f]{1,15}", text):
            return int(text, 16)
        return int(float(text)) if re.fullmatch(r"\d{1,15}(\.0)?", text) else 0

    return np.asarray(rows.each("photflag", lambda text: text.map(number)), dtype=np.int64)


def _facts(rows: Rows, header: Header) -> pd.DataFrame:
    """No `SIM_` value is read, so no truth of a simulation can leak through."""
    redshift, is_exact = np.full(len(rows), np.nan), np.zeros(len(rows), bool)
    error = np.full(len(rows), np.nan)
    for name in ("redshift_helio", "redshift_final", "hostgal_specz", "hostgal_photoz"):
        own = rows.numbers_or_nan(name)
        takes = np.isnan(redshift) & (own > 0) & (own <= MAX_REDSHIFT)
        error[takes] = rows.numbers_or_nan(f"{name}_err")[takes]
        is_rough = error > SPECTROSCOPIC_ERROR
        redshift[takes], is_exact[takes] = own[takes], ~is_rough[takes] & ("photoz" not in name)
    is_simulated = rows.numbers_or_nan("fake") == SIMULATED
    is_simulated |= header.first_of("datatype").startswith("SIM")
    mwebv, separation = rows.numbers_or_nan("mwebv"), rows.numbers_or_nan("hostgal_snsep")
    facts = {
        "ra": rows.numbers_or_nan("ra"),
        "dec": rows.numbers_or_nan("dec"),
        "redshift": redshift,
        "redshift_source": np.where(is_exact, FROM_USER, FROM_SURVEY),
        "redshift_err": error,
        "redshift_kind": np.where(is_exact, SPECTROSCOPIC, PHOTOMETRIC),
        "mwebv": np.where(mwebv > 0, mwebv, np.nan),  # 0 asks SNANA to look it up
        "host_arcsec": np.where(separation >= 0, separation, np.nan),
        "simulated": np.where(is_simulated, 1.0, np.nan),
    }
    return pd.DataFrame(facts, rows.frame.index)
