"""Rubin's packets, schemas 7.0 to 11.2."""

import numpy as np

from broker.alerts.alert import Alert, Epoch
from broker.alerts.fields import DETECTION, FORCED, TRIGGER, Fields, PacketPoints, Survey
from broker.alerts.needs import CODE, ID, NUMBER, Needs, within
from broker.alerts.plan import Wanted
from broker.alerts.wrappers import fink
from broker.context.record import Context
from broker.photometry.quality import RUBIN_FLAGS

GROUPS = {"diaSource": TRIGGER, "prvDiaSources": DETECTION, "prvDiaForcedSources": FORCED}
BANDS: dict[int | str, str] = {letter: f"lsst{letter.lower()}" for letter in "ugrizyUGRIZY"}
CUTOUTS = ("cutoutScience", "cutoutTemplate", "cutoutDifference")
POINT_COLUMNS = {"midpointMjdTai": NUMBER, "band": CODE, "psfFlux": NUMBER, "psfFluxErr": NUMBER}
NEEDS = Needs(
    within("diaSource", diaSourceId=ID, diaObjectId=ID, ra=NUMBER, dec=NUMBER)
    | within(*GROUPS, **POINT_COLUMNS)
)


def points_of(fields: Fields) -> PacketPoints:
    return PacketPoints(
        mjd=fields.column("midpointMjdTai"),
        wavelength_aa=fields.wavelengths("band"),
        flux_njy=fields.column("psfFlux"),
        flux_err_njy=fields.column("psfFluxErr"),
        detected=fields.groups != FORCED,
    )


def with_flags(fields: Fields, points: PacketPoints) -> PacketPoints:
    """Flag what Rubin does, and the forced fluxes of exactly 0, which stand for missing data."""
    is_missing = (fields.groups == FORCED) & (points.flux_njy == 0)
    return points._replace(flagged=fields.any_set(RUBIN_FLAGS) | is_missing)


def _withdrawn(fields: Fields, points: PacketPoints) -> frozenset[Epoch]:
    gone = fields.column("timeWithdrawnMjdTai") > 0
    if not gone.any():
        return frozenset()
    gone &= np.isfinite(points.mjd + points.wavelength_aa)
    epochs = zip(points.mjd[gone].tolist(), points.wavelength_aa[gone].tolist(), strict=True)
    return frozenset(epochs)


def _context(fields: Fields) -> Context:
    own = {
        "ra": fields.number("diaSource.ra"),
        "dec": fields.number("diaSource.dec"),
        "real_bogus": fields.number("diaSource.reliability"),
        "template_flux_njy": fields.number("diaSource.templateFlux"),
        "n_times_seen": fields.number("diaObject.nDiaSources"),
    }
    # Older packets leave this null. Fink's is only the earliest detection in the packet.
    if (first_seen := fields.number("diaObject.firstDiaSourceMjdTai")) > 0:
        own["first_seen_mjd"] = first_seen
    return Context.of(**(fink.facts_in(fields) | own))


def _read(fields: Fields) -> Alert:
    number, points = fields.integer("diaSource.diaObjectId"), points_of(fields)
    return fields.alert(
        str(number) if number else "",
        with_flags(fields, points),
        _context(fields),
        alert_id_field="diaSource.diaSourceId",
        withdrawn=_withdrawn(fields, points),
        # A source that also has an object of its own may be more than a passing asteroid.
        solar_system=not number and fields.integer("diaSource.ssObjectId") != 0,
        cutouts=fields.stamps(CUTOUTS),
    )


SURVEY = Survey(
    name="rubin",
    schema_prefix="lsst.",
    needs=NEEDS,
    bands=BANDS,
    wanted=Wanted(
        GROUPS,
        columns=(*POINT_COLUMNS, "timeWithdrawnMjdTai", *RUBIN_FLAGS),
        head=(
            "diaSource.diaSourceId",
            "diaSource.diaObjectId",
            "diaSource.ssObjectId",
            "diaSource.ra",
            "diaSource.dec",
            "diaSource.reliability",
            "diaSource.templateFlux",
            "diaObject.firstDiaSourceMjdTai",
            "diaObject.nDiaSources",
            *fink.HEAD,
            *CUTOUTS,
        ),
    ),
    read=_read,
)
