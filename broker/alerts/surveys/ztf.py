"""ZTF's packets, schemas 3.2 to 4.02."""

import numpy as np

from broker.alerts import fields as f
from broker.alerts.alert import Alert, Unreadable
from broker.alerts.plan import Wanted
from broker.base.arrays import Array
from broker.photometry import units
from broker.photometry.bands import ZTF_AA

# ZTF names any asteroid within 30″, and at that distance the source is seldom the asteroid.
ASTEROID_ARCSEC = 5.0
MAX_NAME_CHARS = 100

_MAG, _MAG_ERR, _LIMIT, _SIGN, _ZERO_POINT = range(f.EXTRA, f.EXTRA + 5)
_ASTEROID, _ASTEROID_ARCSEC = f.HEAD_EXTRA, f.HEAD_EXTRA + 1
_WAVELENGTH_OF_FID = np.array([np.nan, *ZTF_AA])
_NO_FORCED_FLUX = -99999

WANTED = Wanted(
    {"candidate": f.TRIGGER, "prv_candidates": f.DETECTION, "fp_hists": f.FORCED},
    {
        "jd": f.TIME,
        "fid": f.BAND,
        "magpsf": _MAG,
        "sigmapsf": _MAG_ERR,
        "diffmaglim": _LIMIT,
        "isdiffpos": _SIGN,
        "forcediffimflux": f.FLUX,
        "forcediffimfluxunc": f.FLUX_ERR,
        "magzpsci": _ZERO_POINT,
    },
    {
        ("objectId",): f.OBJECT,
        ("candid",): f.ALERT,
        ("candidate", "ra"): f.RA,
        ("candidate", "dec"): f.DEC,
        ("candidate", "ssnamenr"): _ASTEROID,
        ("candidate", "ssdistnr"): _ASTEROID_ARCSEC,
    },
)


def read(fields: f.Fields) -> Alert:
    name = fields.text(f.OBJECT).strip()
    if len(name) > MAX_NAME_CHARS or not name.isprintable():
        raise Unreadable(f"objectId must be at most {MAX_NAME_CHARS} printable characters")
    points = fields.points
    mag, limit, zero_point = (_magnitudes(points[c]) for c in (_MAG, _LIMIT, _ZERO_POINT))
    forced = points[f.GROUP] == f.FORCED
    is_limit = (points[f.GROUP] == f.DETECTION) & np.isnan(points[_MAG])
    is_limit &= ~(points[_SIGN] > 0)  # a detection that has lost its magnitude is no limit

    flux, err = units.flux_from_magnitudes(mag, points[_MAG_ERR])
    flux = np.where((points[_SIGN] == ord("f")) | (points[_SIGN] == ord("0")), -flux, flux)
    flux, err = np.where(is_limit, units.flux_from_limits(limit), (flux, err))
    scale = np.where(points[f.FLUX] == _NO_FORCED_FLUX, np.nan, units.njy_per_count(zero_point))
    flux, err = np.where(forced, points[[f.FLUX, f.FLUX_ERR]] * scale, (flux, err))

    mjd = points[f.TIME] - 2_400_000.5 + units.TAI_MINUS_UTC_DAYS
    named = fields.text(_ASTEROID) not in ("", "null")
    return f.build(
        fields,
        "ztf",
        name,
        (mjd, f.by_code(points[f.BAND], _WAVELENGTH_OF_FID), flux, err, ~forced & ~is_limit),
        solar_system=named and not fields.number(_ASTEROID_ARCSEC) > ASTEROID_ARCSEC,
    )


def _magnitudes(values: Array) -> Array:
    return np.where((values > 0) & (values < 40), values, np.nan)
