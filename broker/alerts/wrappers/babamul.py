"""Babamul's messages: one layout for both surveys, with the other survey's light curve inside."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from broker.alerts.alert import Alert, Unreadable
from broker.alerts.fields import (
    DETECTION,
    FORCED,
    TRIGGER,
    Fields,
    Layout,
    PacketPoints,
    Survey,
    Walked,
    with_newest_as_trigger,
)
from broker.alerts.needs import CODE, ID, NUMBER, TEXT, Needs, within
from broker.alerts.plan import Wanted
from broker.alerts.surveys import rubin, ztf
from broker.alerts.walk import GROUP
from broker.context.record import Context
from broker.photometry.quality import RUBIN_FLAGS
from broker.photometry.times import mjd_from_jd
from broker.photometry.units import magnitude_of

# Babamul's source says that both are in nJy, but ZTF's are µJy times 10⁹.
NJY_PER_UNIT = {"ztf": 1e-6, "rubin": 1.0}
MATCHES = {"ztf": "survey_matches.ztf", "rubin": "survey_matches.lsst"}

_LIMIT = FORCED + 1
_LISTS = {"prv_candidates": DETECTION, "fp_hists": FORCED, "prv_nondetections": _LIMIT}
# A row's group is its list's number, plus this for the light curve that it belongs to.
_OWN, _OF_MATCH, _STEP = 0, {"ztf": 10, "rubin": 20}, 10
_SCALE_TOLERANCE_MAGNITUDES = 5.0  # the two scales are 15 apart
_ASTEROID_PREFIX = "sso"

_WANTED = Wanted(
    groups={"candidate": TRIGGER, **_LISTS}
    | {
        f"{MATCHES[survey]}.{name}": first + group
        for survey, first in _OF_MATCH.items()
        for name, group in _LISTS.items()
    },
    columns=(
        *ztf.SURVEY.wanted.columns,
        *("band", "psfFlux", "psfFluxErr", "templateFlux", "extendedness"),
    ),
    flags=RUBIN_FLAGS,
    head=(
        *ztf.SURVEY.wanted.head,
        *("candidate.reliability", "candidate.templateFlux"),
        *(f"{match}.{name}" for match in MATCHES.values() for name in ("objectId", "ra", "dec")),
    ),
)
_SURVEYS = {
    "ztf": replace(ztf.SURVEY, wanted=_WANTED, bands={band: f"ztf{band}" for band in "gri"}),
    "rubin": replace(rubin.SURVEY, wanted=_WANTED),
}


def _parts(fields: Fields, survey: str, first_group: int) -> list[Walked]:
    """Each message with the rows of just one of its light curves, as a packet of that survey."""
    layout, parts = Layout(_SURVEYS[survey], fields.schema_fields), []
    for packet in fields.packets:
        rows = packet.rows[packet.rows[:, GROUP] // _STEP * _STEP == first_group]
        rows[:, GROUP] -= first_group
        parts.append(packet._replace(layout=layout, rows=rows))
    return parts


def _points(fields: Fields) -> PacketPoints:
    """Times are Julian dates in UTC for both surveys. Only the trigger has flags."""
    scale, is_ztf = NJY_PER_UNIT[fields.survey.name], fields.survey.name == "ztf"
    points = PacketPoints(
        mjd=mjd_from_jd(fields.column("jd")),
        wavelength_aa=fields.wavelengths("band"),
        flux_njy=np.where(fields.groups == _LIMIT, 0.0, fields.column("psfFlux") * scale),
        flux_err_njy=fields.column("psfFluxErr") * scale,
        detected=fields.groups <= DETECTION,
        flagged=fields.flagged,
    )
    return ztf.with_flags(fields, points) if is_ztf else rubin.with_flags(fields, points)


def _check_scale(alert: Alert, stated: float) -> None:
    """Should Babamul mend its units, every flux would be wrong a millionfold without this."""
    found = magnitude_of(abs(alert.flux_njy)) or math.nan
    if abs(found - stated) > _SCALE_TOLERANCE_MAGNITUDES:
        raise Unreadable(
            f"psfFlux is not on the scale that Babamul has used for {alert.survey}: "
            f"it gives magnitude {found:.1f}, where magpsf is {stated:.1f}"
        )


def _rubins_contexts(fields: Fields) -> list[Context]:
    history = {
        "first_seen_mjd": mjd_from_jd(fields.number("candidate.jdstarthist")),
        "n_times_seen": fields.number("candidate.ndethist"),
    }
    return Context.of_each(rubin.detection_facts(fields, "candidate", "jd") | history)


def _companions(fields: Fields, survey: str) -> list[tuple[Alert, ...]]:
    """For each message, that survey's light curve of the place, if it has one."""
    match, matched = MATCHES[survey], dict[int, Walked]()
    names, parts = fields.names(f"{match}.objectId"), _parts(fields, survey, _OF_MATCH[survey])
    for number, (name, part) in enumerate(zip(names, parts, strict=True)):
        if name and not name.startswith(_ASTEROID_PREFIX):
            mjd = mjd_from_jd(part.rows[:, _WANTED.column_of["jd"]])
            if (rows := with_newest_as_trigger(part.rows, mjd)) is not None:
                matched[number] = part._replace(rows=rows)
    companions: list[tuple[Alert, ...]] = [()] * len(fields)
    if matched:
        own = Fields(list(matched.values()))
        contexts = Context.of_each({name: own.number(f"{match}.{name}") for name in ("ra", "dec")})
        alerts = own.alerts(
            [names[i] for i in matched], _points(own), contexts, alert_id_field=None
        )
        for number, alert in zip(matched, alerts, strict=True):
            companions[number] = (alert,)
    return companions


def _read(survey: str, fields: Fields) -> list[Alert]:
    is_ztf, own = survey == "ztf", Fields(_parts(fields, survey, _OWN))
    names, points = fields.names("objectId"), _points(own)
    are_named_so = [name.startswith(_ASTEROID_PREFIX) for name in names]
    alerts = own.alerts(
        names,
        points,
        ztf.contexts_of(own) if is_ztf else _rubins_contexts(own),
        alert_id_field="candid",
        solar_system=ztf.are_asteroids(own, points) if is_ztf else are_named_so,
        companions=_companions(fields, "rubin" if is_ztf else "ztf"),
    )
    for alert, stated in zip(alerts, own.of_triggers(own.column("magpsf")).tolist(), strict=True):
        _check_scale(alert, stated)
    return alerts


def _needs(survey: str) -> Needs:
    limit = {"jd": NUMBER, "band": CODE, "psfFluxErr": NUMBER}
    point = limit | {"psfFlux": NUMBER}
    own = {"objectId": TEXT, "candid": ID} | within("prv_candidates", "fp_hists", **point)
    own |= within("candidate", **point, magpsf=NUMBER, ra=NUMBER, dec=NUMBER)
    if survey == "ztf":
        own |= within("prv_nondetections", **limit)
    match = MATCHES["rubin" if survey == "ztf" else "ztf"]
    matched = within(match, objectId=TEXT, ra=NUMBER, dec=NUMBER)
    matched |= within(f"{match}.prv_candidates", f"{match}.fp_hists", **point)
    return Needs(own, parts=[matched, within(f"{match}.prv_nondetections", **limit)])


LAYOUTS = tuple(
    Survey(
        name=f"Babamul's {survey}",
        schema_prefix=prefix,
        needs=_needs(survey),
        bands={},
        wanted=_WANTED,
        read=partial(_read, survey),
    )
    for survey, prefix in (("rubin", "BabamulLsst"), ("ztf", "BabamulZtf"))
)
