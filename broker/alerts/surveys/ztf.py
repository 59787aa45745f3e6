"""ZTF's packets, schemas 3.2 to 4.02."""

import numpy as np

from broker.alerts.alert import Alert, Stamps
from broker.alerts.fields import (
    DETECTION,
    FORCED,
    TRIGGER,
    Fields,
    PacketPoints,
    Survey,
    code_table,
)
from broker.alerts.needs import CODE, ID, NUMBER, TEXT, Needs, within
from broker.alerts.plan import Wanted
from broker.alerts.surveys import motion
from broker.alerts.walk import text_code
from broker.alerts.wrappers import fink
from broker.base.arrays import Bools
from broker.context.record import Context
from broker.photometry import quality, ztf
from broker.photometry.times import mjd_from_jd

ESTABLISHED_DAYS = 0.5  # no asteroid stays in one place from one night to the next
CUTOUTS = tuple(f"cutout{kind}.stampData" for kind in ("Science", "Template", "Difference"))

_EPOCH = {"jd": NUMBER, "fid": NUMBER}
_DETECTION = _EPOCH | {"magpsf": NUMBER, "sigmapsf": NUMBER, "isdiffpos": CODE}
_FORCED_COLUMNS = ("forcediffimflux", "forcediffimfluxunc", "magzpsci")
_FORCED = _EPOCH | dict.fromkeys(_FORCED_COLUMNS, NUMBER)
_SIGN_BY_CODE = code_table({"t": 1.0, "1": 1.0, "f": -1.0, "0": -1.0})
_SOUND_STATUSES, _BAD_PIXEL_STATUSES = (
    np.array([code for code in map(text_code, statuses) if code], float)  # long text has no code
    for statuses in (quality.ZTF_SOUND_STATUSES, quality.ZTF_BAD_PIXEL_STATUSES)
)


def with_flags(fields: Fields, points: PacketPoints) -> PacketPoints:
    """Flag the forced points that failed, and the detections that hold an asteroid's light."""
    status = fields.column("procstatus")
    has_bad_pixel = (status[:, None] == _BAD_PIXEL_STATUSES).any(axis=1)
    is_warned = (status >= 0) & (status[:, None] != _SOUND_STATUSES).all(axis=1)
    has_failed = is_warned.copy()
    for _, own in fields.spans_with(has_bad_pixel):  # which is judged by the object's other points
        mjd, flux, err = points.mjd[own], points.flux_njy[own], points.flux_err_njy[own]
        has_failed[own] = ztf.flagged_by_status(is_warned[own], has_bad_pixel[own], mjd, flux, err)
    holds_asteroid = quality.holds_asteroid(
        fields.column("ssdistnr"), fields.column("ssmagnr"), fields.column("magpsf")
    )
    return points._replace(flagged=has_failed | holds_asteroid)


def _points(fields: Fields) -> PacketPoints:
    """A row is a detection in magnitudes, a limit, or forced photometry in counts."""
    rows = ztf.AlertRows(
        magnitude=fields.column("magpsf"),
        magnitude_err=fields.column("sigmapsf"),
        sign=fields.looked_up("isdiffpos", _SIGN_BY_CODE),
        depth=fields.column("diffmaglim"),
        may_be_limit=(fields.groups == DETECTION) & ~(fields.column("isdiffpos") > 0),
    )
    flux, err, is_limit = ztf.alert_fluxes(rows)
    is_forced = fields.groups == FORCED
    forced = ztf.forced_fluxes(*map(fields.column, _FORCED_COLUMNS))
    flux, err = np.where(is_forced, forced, (flux, err))
    return PacketPoints(
        mjd=mjd_from_jd(fields.column("jd")),
        wavelength_aa=fields.wavelengths("fid"),
        flux_njy=flux,
        flux_err_njy=err,
        detected=~is_forced & ~is_limit,
        flagged=fields.flagged,
    )


def are_asteroids(fields: Fields, points: PacketPoints) -> Bools:
    """For each packet, whether a known one is there, and nothing was on any earlier night."""
    is_named = [name not in ("", "null") for name in fields.text("candidate.ssnamenr")]
    is_far = fields.of_triggers(fields.column("ssdistnr")) > quality.ASTEROID_ARCSEC
    tonight = fields.per_point(fields.of_triggers(points.mjd) - ESTABLISHED_DAYS)
    was_there = fields.any(points.detected & (points.mjd < tonight))
    return np.asarray(np.array(is_named) & ~is_far & ~was_there)


def contexts_of(fields: Fields) -> list[Context]:
    deep_score = fields.number("candidate.drb")  # alerts from before it existed lack it, or say 0
    nearest_arcsec = fields.number("candidate.distpsnr1")
    ra, dec = fields.number("candidate.ra"), fields.number("candidate.dec")
    own = {
        "ra": ra,
        "dec": dec,
        "real_bogus": np.where(deep_score > 0, deep_score, fields.number("candidate.rb")),
        "nearest_arcsec": nearest_arcsec,
        "star_score": fields.number("candidate.sgscore1"),
        "nearest_g_mag": fields.number("candidate.sgmag1"),
        "nearest_r_mag": fields.number("candidate.srmag1"),
        "nearest_i_mag": fields.number("candidate.simag1"),
        "first_seen_mjd": mjd_from_jd(fields.number("candidate.jdstarthist")),
        "n_times_seen": fields.number("candidate.ndethist"),
        "motion_arcsec": motion.motion_arcsec(fields, "jd", ra, dec),
        "asteroid_arcsec": fields.of_triggers(fields.column("ssdistnr")),
    }
    return Context.of_each(own, fink.facts_in(fields, nearest_arcsec))


def _stamps(fields: Fields) -> list[Stamps | None]:
    columns, rows = (fields.number(f"candidate.{axis}pos").tolist() for axis in "xy")
    return [
        stamps and stamps._replace(chip_pixel=(column, row))
        for stamps, column, row in zip(fields.stamps(CUTOUTS), columns, rows, strict=True)
    ]


def _read(fields: Fields) -> list[Alert]:
    points = with_flags(fields, _points(fields))
    return fields.alerts(
        fields.names("objectId"),
        points,
        contexts_of(fields),
        alert_id_field="candid",
        solar_system=are_asteroids(fields, points),
        cutouts=_stamps(fields),
    )


SURVEY = Survey(
    name="ztf",
    schema_prefix="ztf.",
    needs=Needs(
        {"objectId": TEXT, "candid": ID}
        | within("candidate", **_DETECTION, ra=NUMBER, dec=NUMBER)
        | within("prv_candidates", **_DETECTION, diffmaglim=NUMBER),
        parts=[within("fp_hists", **_FORCED, procstatus=CODE)],
    ),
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
            *_FORCED_COLUMNS,
            "procstatus",
            "ssdistnr",
            "ssmagnr",
            *motion.COLUMNS,
        ),
        head=(
            "objectId",
            "candid",
            "candidate.ra",
            "candidate.dec",
            "candidate.ssnamenr",
            "candidate.drb",
            "candidate.rb",
            "candidate.distpsnr1",
            "candidate.sgscore1",
            *(f"candidate.s{band}mag1" for band in "gri"),
            "candidate.jdstarthist",
            "candidate.ndethist",
            "candidate.xpos",
            "candidate.ypos",
            *fink.HEAD,
            *CUTOUTS,
        ),
    ),
    read=_read,
)
