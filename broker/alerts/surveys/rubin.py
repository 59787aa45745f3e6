"""Rubin's packets, schemas 7.0 to 11.2."""

from typing import Any

import numpy as np

from broker.alerts.alert import Alert, Epoch
from broker.alerts.fields import DETECTION, FORCED, TRIGGER, Fields, PacketPoints, Survey
from broker.alerts.needs import CODE, ID, NUMBER, Needs, within
from broker.alerts.plan import Wanted
from broker.alerts.surveys import motion
from broker.alerts.wrappers import fink
from broker.context.record import TEMPLATE_FACTS, Context
from broker.photometry.bands import wavelength_of
from broker.photometry.quality import RUBIN_FLAGS, is_unmeasured_by_rubin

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
        flagged=fields.flagged,
    )


def with_flags(fields: Fields, points: PacketPoints) -> PacketPoints:
    """Also flag the fluxes that stand for missing data."""
    is_missing = is_unmeasured_by_rubin(points.flux_njy) & (fields.groups <= FORCED)  # not a limit
    return points._replace(flagged=fields.flagged | is_missing)


def _withdrawn(fields: Fields, points: PacketPoints) -> list[frozenset[Epoch]]:
    is_gone = fields.column("timeWithdrawnMjdTai") > 0
    is_gone &= np.isfinite(points.mjd + points.wavelength_aa)
    withdrawn = [frozenset[Epoch]()] * len(fields)
    for packet, own in fields.spans_with(is_gone):
        epochs = np.array([points.mjd[own], points.wavelength_aa[own]]).T[is_gone[own]]
        withdrawn[packet] = frozenset(map(tuple, epochs.tolist()))
    return withdrawn


def detection_facts(fields: Fields, record: str, time_column: str) -> dict[str, Any]:
    """What each packet says of its detections. `record` is the name of the triggering one."""
    ra, dec = fields.number(f"{record}.ra"), fields.number(f"{record}.dec")
    times, bands = fields.column(time_column), fields.wavelengths("band")
    is_detection, of_trigger = fields.groups <= DETECTION, fields.number(f"{record}.templateFlux")
    templates = np.where(
        fields.groups == TRIGGER, fields.per_point(of_trigger), fields.column("templateFlux")
    )
    in_bands = {
        fact: fields.at_latest(times, templates, is_detection & (bands == wavelength_of(band)))
        for band, fact in TEMPLATE_FACTS.items()
    }
    return in_bands | {
        "ra": ra,
        "dec": dec,
        "real_bogus": fields.number(f"{record}.reliability"),
        "extendedness": fields.at_latest(times, fields.column("extendedness"), is_detection),
        "motion_arcsec": motion.motion_arcsec(fields, time_column, ra, dec),
        "template_flux_njy": of_trigger,
    }


def _contexts(fields: Fields) -> list[Context]:
    own = detection_facts(fields, "diaSource", "midpointMjdTai") | {
        "n_times_seen": fields.number("diaObject.nDiaSources"),
        # Older packets leave this null. Fink's is only the earliest detection in the packet.
        "first_seen_mjd": fields.number("diaObject.firstDiaSourceMjdTai"),
    }
    return Context.of_each(own, fink.facts_in(fields))


def _read(fields: Fields) -> list[Alert]:
    numbers, points = fields.integer("diaSource.diaObjectId"), points_of(fields)
    asteroids = fields.integer("diaSource.ssObjectId")
    return fields.alerts(
        [str(number) if number else "" for number in numbers],
        with_flags(fields, points),
        _contexts(fields),
        alert_id_field="diaSource.diaSourceId",
        # A source that also has an object of its own may be more than a passing asteroid.
        solar_system=np.equal(numbers, 0) & np.not_equal(asteroids, 0),
        withdrawn=_withdrawn(fields, points),
        cutouts=fields.stamps(CUTOUTS),
    )


SURVEY = Survey(
    name="rubin",
    schema_prefix="lsst.",
    needs=NEEDS,
    bands=BANDS,
    wanted=Wanted(
        GROUPS,
        columns=(
            *POINT_COLUMNS,
            "timeWithdrawnMjdTai",
            "templateFlux",
            "extendedness",
            *motion.COLUMNS,
        ),
        flags=RUBIN_FLAGS,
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
