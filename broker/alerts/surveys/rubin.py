"""Rubin's packets, schemas 7.0 to 11.2."""

import numpy as np

from broker.alerts.alert import Alert, Epoch
from broker.alerts.fields import DETECTION, FORCED, TRIGGER, Fields, PacketPoints, Survey
from broker.alerts.needs import CODE, ID, NUMBER, Needs, within
from broker.alerts.plan import Wanted
from broker.alerts.surveys import motion
from broker.alerts.wrappers import fink
from broker.base.arrays import Floats
from broker.base.jit import compiled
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
_TEMPLATE_WAVELENGTHS = np.array([wavelength_of(band) for band in TEMPLATE_FACTS])


def points_of(fields: Fields) -> PacketPoints:
    return PacketPoints(
        mjd=fields.column("midpointMjdTai"),
        wavelength_aa=fields.wavelengths("band"),
        flux_njy=fields.column("psfFlux"),
        flux_err_njy=fields.column("psfFluxErr"),
        detected=fields.groups != FORCED,
    )


def with_flags(fields: Fields, points: PacketPoints) -> PacketPoints:
    """Flag what Rubin does, and the fluxes that stand for missing data."""
    is_missing = is_unmeasured_by_rubin(points.flux_njy) & (fields.groups <= FORCED)  # not a limit
    return points._replace(flagged=fields.any_set(RUBIN_FLAGS) | is_missing)


def _withdrawn(fields: Fields, points: PacketPoints) -> frozenset[Epoch]:
    gone = fields.column("timeWithdrawnMjdTai") > 0
    if not gone.any():
        return frozenset()
    gone &= np.isfinite(points.mjd + points.wavelength_aa)
    epochs = zip(points.mjd[gone].tolist(), points.wavelength_aa[gone].tolist(), strict=True)
    return frozenset(epochs)


def detection_facts(fields: Fields, record: str, time_column: str) -> dict[str, float]:
    """What a packet says of its detections. `record` is the name of the triggering one."""
    ra, dec = fields.number(f"{record}.ra"), fields.number(f"{record}.dec")
    times, template_njy = fields.column(time_column), fields.number(f"{record}.templateFlux")
    templates = _latest_templates(
        fields.groups,
        times,
        fields.wavelengths("band"),
        fields.column("templateFlux"),
        template_njy,
    )
    return {
        "ra": ra,
        "dec": dec,
        "real_bogus": fields.number(f"{record}.reliability"),
        "extendedness": _latest(fields.groups, times, fields.column("extendedness")),
        "motion_arcsec": motion.motion_arcsec(fields, time_column, ra, dec),
        "template_flux_njy": template_njy,
        **dict(zip(TEMPLATE_FACTS.values(), templates.tolist(), strict=True)),
    }


@compiled
def _latest(groups: Floats, times: Floats, values: Floats) -> float:
    """The value of the latest detection that has one."""
    found, latest = np.nan, -np.inf
    for row in range(len(groups)):
        if groups[row] <= DETECTION and not np.isnan(values[row]) and times[row] > latest:
            found, latest = values[row], times[row]
    return found


@compiled
def _latest_templates(
    groups: Floats, times: Floats, wavelengths: Floats, templates: Floats, of_trigger: float
) -> Floats:
    """For each band, the template's flux at the latest detection that has one."""
    known = np.where(groups == TRIGGER, of_trigger, templates)
    found = np.empty(len(_TEMPLATE_WAVELENGTHS))
    for band, wavelength in enumerate(_TEMPLATE_WAVELENGTHS):
        found[band] = _latest(groups, times, np.where(wavelengths == wavelength, known, np.nan))
    return found


def _context(fields: Fields) -> Context:
    own = detection_facts(fields, "diaSource", "midpointMjdTai") | {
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
        columns=(
            *POINT_COLUMNS,
            "timeWithdrawnMjdTai",
            *RUBIN_FLAGS,
            "templateFlux",
            "extendedness",
            *motion.COLUMNS,
        ),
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
