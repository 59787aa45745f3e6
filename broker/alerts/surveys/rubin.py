"""Rubin's packets, schemas 7.0 to 11.x, and the replay's, which borrow their field names."""

import numpy as np

from broker.alerts import fields as f
from broker.alerts.alert import Alert, Epoch
from broker.alerts.plan import Wanted
from broker.photometry.bands import LSST_AA

_WITHDRAWN = f.EXTRA
_ASTEROID = f.HEAD_EXTRA

GROUPS = {"diaSource": f.TRIGGER, "prvDiaSources": f.DETECTION, "prvDiaForcedSources": f.FORCED}
WANTED = Wanted(
    GROUPS,
    {
        "midpointMjdTai": f.TIME,
        "band": f.BAND,
        "psfFlux": f.FLUX,
        "psfFluxErr": f.FLUX_ERR,
        "timeWithdrawnMjdTai": _WITHDRAWN,
    },
    {
        ("diaSource", "diaSourceId"): f.ALERT,
        ("diaSource", "diaObjectId"): f.OBJECT,
        ("diaSource", "ssObjectId"): _ASTEROID,
        ("diaSource", "ra"): f.RA,
        ("diaSource", "dec"): f.DEC,
        ("diaObject", "hostPhotoZ"): f.REDSHIFT,  # only the replay has one
    },
)

WAVELENGTH_OF_LETTER = np.full(256, np.nan)
WAVELENGTH_OF_LETTER[list(b"ugrizyUGRIZY")] = LSST_AA * 2


def read(fields: f.Fields, survey: str) -> Alert:
    points = fields.points
    mjd, wavelength = points[f.TIME], f.by_code(points[f.BAND], WAVELENGTH_OF_LETTER)
    gone = points[_WITHDRAWN] > 0
    withdrawn: frozenset[Epoch] = frozenset()
    if gone.any():
        gone &= np.isfinite(mjd + wavelength)
        withdrawn = frozenset(zip(mjd[gone].tolist(), wavelength[gone].tolist(), strict=True))
    number = fields.integer(f.OBJECT)
    return f.build(
        fields,
        survey,
        str(number) if number or survey == "plasticc" else "",
        (mjd, wavelength, points[f.FLUX], points[f.FLUX_ERR], points[f.GROUP] != f.FORCED),
        withdrawn=withdrawn,
        # A source that also has an object of its own may be more than a passing asteroid.
        solar_system=not number and fields.integer(_ASTEROID) != 0,
    )
