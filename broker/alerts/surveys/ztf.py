"""ZTF's packets, schemas 3.2 to 4.02."""

import numpy as np

from broker.alerts.alert import Alert, Unreadable
from broker.alerts.fields import DETECTION, FORCED, TRIGGER, Fields, Points, Survey
from broker.alerts.plan import Wanted
from broker.alerts.walk import text_code
from broker.base.arrays import Floats
from broker.context.record import Context
from broker.photometry import units
from broker.photometry.times import JD_MINUS_MJD, TAI_MINUS_UTC_DAYS

# ZTF names any asteroid within 30″, and at that distance the source is seldom the asteroid.
ASTEROID_ARCSEC = 5.0
MAX_NAME_CHARS = 100

_NO_FORCED_FLUX = -99999


def _magnitudes(values: Floats) -> Floats:
    return np.where((values > 0) & (values < 40), values, np.nan)


def _points(fields: Fields) -> Points:
    """A row is a detection in magnitudes, a limit, or forced photometry in counts."""
    magnitude, sign = fields.column("magpsf"), fields.column("isdiffpos")
    is_forced = fields.groups == FORCED
    # A detection that has lost its magnitude still has its sign, and is no limit.
    is_limit = (fields.groups == DETECTION) & np.isnan(magnitude) & ~(sign > 0)

    flux, err = units.flux_from_magnitudes(_magnitudes(magnitude), fields.column("sigmapsf"))
    flux = np.where((sign == text_code("f")) | (sign == text_code("0")), -flux, flux)
    limits = units.flux_from_limits(_magnitudes(fields.column("diffmaglim")))
    flux, err = np.where(is_limit, limits, (flux, err))

    counts, count_err = fields.column("forcediffimflux"), fields.column("forcediffimfluxunc")
    scale = units.njy_per_count(_magnitudes(fields.column("magzpsci")))
    scale = np.where(counts == _NO_FORCED_FLUX, np.nan, scale)
    flux, err = np.where(is_forced, (counts * scale, count_err * scale), (flux, err))
    return Points(
        mjd=fields.column("jd") - JD_MINUS_MJD + TAI_MINUS_UTC_DAYS,
        wavelength_aa=fields.wavelengths("fid"),
        flux_njy=flux,
        flux_err_njy=err,
        detected=~is_forced & ~is_limit,
    )


def _is_asteroid(fields: Fields) -> bool:
    is_named = fields.text("candidate.ssnamenr") not in ("", "null")
    return is_named and not fields.number("candidate.ssdistnr") > ASTEROID_ARCSEC


def _read(fields: Fields) -> Alert:
    name = fields.text("objectId").strip()
    if len(name) > MAX_NAME_CHARS or not name.isprintable():
        raise Unreadable(f"objectId must be at most {MAX_NAME_CHARS} printable characters")
    return fields.alert(
        name,
        _points(fields),
        Context.of(ra=fields.number("candidate.ra"), dec=fields.number("candidate.dec")),
        alert_id_field="candid",
        solar_system=_is_asteroid(fields),
    )


SURVEY = Survey(
    name="ztf",
    schema_prefix="ztf.",
    signature="candidate.jd",
    bands={1: "ztfg", 2: "ztfr", 3: "ztfi"},
    wanted=Wanted(
        {"candidate": TRIGGER, "prv_candidates": DETECTION, "fp_hists": FORCED},
        columns=(
            "jd",
            "fid",
            "magpsf",
            "sigmapsf",
            "diffmaglim",
            "isdiffpos",
            "forcediffimflux",
            "forcediffimfluxunc",
            "magzpsci",
        ),
        head=(
            "objectId",
            "candid",
            "candidate.ra",
            "candidate.dec",
            "candidate.ssnamenr",
            "candidate.ssdistnr",
        ),
    ),
    read=_read,
)
