"""The usual names of a light curve's columns, and the units that a name may hold."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from broker.photometry.units import JANSKY
from broker.tables.conventions import band_columns
from broker.tables.rows import column_name
from broker.tables.sheet import TEXT_COLUMNS, Sought

# Without underscores, and best first. `filter` has already become `band`.
_SURE_IDS = "objectid diaobjectid objid oid snid ztfid"
_LIKELY_IDS = "name object objectname objname iauname tnsname sn snname supernova transient id"
_DIFFERENCES = "psfdiffflux diffflux fluxdiff"
_NAMES = {
    "id": f"{_SURE_IDS} {_LIKELY_IDS}",
    "time": "mjd mjdobs obsmjd midpointmjd midpointmjdtai midpointtai expmidptmjd "
    "jd obsjd jdobs juliandate hjd bjd hmjd time date dateobs obsdate "
    "utdate datetime utc ut timestamp epoch t phase",
    "band": "band passband bandpass flt filt filtername bandname filtercode fid",
    "flux": f"flux {_DIFFERENCES} fnu fluxdensity psfflux psflux counts f",
    "flux_err": "fluxerr fluxerror errflux eflux dflux fluxunc fluxuncertainty fluxsigma sigmaflux "
    "psfdifffluxerr difffluxerr fluxdifferr fnuerr fnuunc efnu fluxdensityerr fluxdensityerror "
    "psffluxerr psfluxerr countserr ferr fe df",
    "mag": "mag magnitude magpsf psfmag m",
    "mag_err": "magerr magerror errmag emag dmag magunc maguncertainty magsigma sigmamag sigmag "
    "emagnitude magnitudeerr magnitudeerror sigmapsf psfmagerr merr dm",
    "error": "err error unc uncertainty sigma",
    "zp": "zp zpt zeropt zeropoint magzp zpmag magzpsci",
    "system": "magsys zpsys zpmagsys magsystem photsys system",
    "unit": "fluxunit fluxunits unit units",
    "detected": "detected isdetected detection isdetection",
    "is_limit": "upperlimit isupperlimit upperlim uplim isul ul islimit limitflag limflag nondet "
    "nondetection isnondetection lmag lflux limit lim",
    "depth": "limitingmag limitingmagnitude limmag maglim maglimit diffmaglim mag5sig",
    "sign": "isdiffpos",
}
_ROLE_AND_RANK = {
    name: (role, rank) for role, names in _NAMES.items() for rank, name in enumerate(names.split())
}
_UNIT_WORD = re.compile(rf"{JANSKY.pattern}|[cm]mag|ab|vega|utc|tai|days?|24\d{{5}}(\.\d)?")
_LEAST_ESSENTIALS, _SURE_ESSENTIALS = 3, 4
_ESSENTIAL = ("id", "time", "band", "flux", "flux_err", "mag", "mag_err", "error", "depth")
# The services' own names for a value, by which their headers are told from the prose above them.
_SERVICES = {"forcediffimflux", "forcediffimfluxunc", "fluxcal", "fluxcalerr", "unforcedmag"}


class Column(NamedTuple):
    name: str  # as in the rows
    bare: str  # without its unit and underscores
    unit: str


@lru_cache(maxsize=4096)
def split_unit(name: str) -> Column:
    """As in `flux_ujy_err`, `flux_(mjy)`, `ab_mag` and `jd_2450000`."""
    if bracketed := re.fullmatch(r"(.+?)_?[(\[](.+)[)\]]", name):
        return Column(name, split_unit(bracketed[1]).bare, bracketed[2].strip("_"))
    if JANSKY.fullmatch(name):
        return Column(name, "flux", name)
    if name[:1] == "d" and JANSKY.fullmatch(name[1:]):
        return Column(name, "fluxerr", name[1:])
    spaced = re.sub(r"^(ab|vega)mag", r"\1_mag", re.sub(r"^mag(ab|vega)", r"mag_\1", name))
    words = re.split(r"[_/]", re.sub(r"^[a-z]:", "", spaced))
    units = [word for word in words if _UNIT_WORD.fullmatch(word)] if len(words) > 1 else []
    return Column(name, "".join(word for word in words if word not in units), "".join(units[:1]))


def role_of(name: str) -> str | None:
    return _ROLE_AND_RANK.get(split_unit(name).bare, (None, 0))[0]


def is_sure_id(column: Column) -> bool:
    """Names such as `id` may as well number the rows."""
    return column.bare in _SURE_IDS.split()


def is_difference(name: str) -> bool:
    """Whether a column of fluxes says that a template was subtracted."""
    return split_unit(name).bare in _DIFFERENCES.split()


def by_role(names: Iterable[str], units: Mapping[str, str] = {}) -> dict[str, Column]:
    """The best column for each role that has one."""

    def rank(column: Column) -> tuple[int, bool]:
        return _ROLE_AND_RANK[column.bare][1], bool(column.unit)

    known = [column for column in map(split_unit, names) if column.bare in _ROLE_AND_RANK]
    return {
        _ROLE_AND_RANK[column.bare][0]: column._replace(
            unit=column.unit or units.get(column.name, "")
        )
        for column in sorted(known, key=rank, reverse=True)
    }


def columns_by_band(names: list[str]) -> dict[str, list[band_columns.BandColumn]]:
    """Empty unless the table has times, and its bands in the names of its columns."""
    roles = by_role(map(column_name, names)).keys()
    is_wide = "time" in roles and not roles & {"band", "flux", "mag"}
    by_band = band_columns.by_band(names) if is_wide else {}
    values = [
        c.name.lower() for own in by_band.values() for c in own if c.role == band_columns.VALUE
    ]
    return {} if values == ["z"] else by_band  # a list of objects has a date and a redshift too


def _names_of(cells: list[str]) -> list[str]:
    """A band's columns keep their spelling, since R is another band than r."""
    spelt = band_columns.numbered(cell.strip().lstrip("#").strip() for cell in cells)
    kept = {column.name for own in columns_by_band(spelt).values() for column in own}
    return [
        own if own in kept else column_name(cell) for own, cell in zip(spelt, cells, strict=True)
    ]


def _likeness(names: list[str]) -> int:
    if by_band := columns_by_band(names):
        return _LEAST_ESSENTIALS + len(by_band)
    services = {split_unit(name).bare for name in names} & _SERVICES
    n_essentials = len(by_role(names).keys() & _ESSENTIAL) + len(services)
    return n_essentials if n_essentials >= _LEAST_ESSENTIALS else 0


def _key_of(names: list[str]) -> str:
    roles = by_role(names)
    return roles["time"].name if "time" in roles else names[0]


LIGHT_CURVES = Sought(
    described="a time, a band and a flux or magnitude",
    likeness=_likeness,
    sure_likeness=_SURE_ESSENTIALS,
    key_of=_key_of,
    names_of=_names_of,
    is_text=lambda name: name in (*TEXT_COLUMNS, "procstatus") or role_of(name) == "id",
)
