"""A made-up detection with its history, as each of the other brokers would send it.

The schemas are our own. They have those brokers' names and layouts, for the fields that we read.
"""

import io
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import fastavro

from broker.photometry.bands import band_name
from broker.photometry.curve import LightCurve
from broker.photometry.times import JD_MINUS_MJD, TAI_MINUS_UTC_DAYS
from broker.photometry.units import NJY_ZERO_POINT

Record = dict[str, Any]

_BABAMUL_UNITS_PER_NJY = {"ztf": 1e6, "rubin": 1.0}
_SCORE = 0.99


@dataclass(frozen=True)
class Sighting:
    """The curve's newest detection is the alert. It has the survey's bands, and no flags."""

    survey: str  # ztf, or rubin, whose ids are digits
    object_id: str
    alert_id: int
    curve: LightCurve
    ra: float
    dec: float


class Message(NamedTuple):
    key: bytes | None
    value: bytes


class _Point(NamedTuple):
    mjd: float
    band: str
    flux_njy: float
    flux_err_njy: float

    @property
    def jd(self) -> float:
        return self.mjd - TAI_MINUS_UTC_DAYS + JD_MINUS_MJD

    @property
    def magnitude(self) -> float:
        return NJY_ZERO_POINT - 2.5 * math.log10(abs(self.flux_njy))


def _points(sighting: Sighting) -> tuple[list[_Point], list[_Point]]:
    """The detections, oldest first, and the forced points."""
    found: dict[bool, list[_Point]] = {True: [], False: []}
    columns = (column.tolist() for column in sighting.curve.columns)
    for mjd, wavelength_aa, flux, error, detected in zip(*columns, strict=True):
        found[detected].append(_Point(mjd, band_name(wavelength_aa)[-1], flux, error))
    return found[True], found[False]


def _record(name: str, **kinds: Any) -> Record:
    fields = [{"name": field, "type": kind} for field, kind in kinds.items()]
    return {"type": "record", "name": name, "fields": fields}


def _array(items: Any) -> Record:
    return {"type": "array", "items": items}


def _doubles(*names: str) -> Record:
    return dict.fromkeys(names, "double")


def _spark_record(name: str, **kinds: Any) -> Record:
    """Every field may be null, and null comes second. So a body starts with a zero byte."""
    return _record(name, **{field: [kind, "null"] for field, kind in kinds.items()})


_RUBIN_POINT = {"band": "string", **_doubles("midpointMjdTai", "psfFlux", "psfFluxErr")}
_ZTF_POINT = {"fid": "int", "isdiffpos": "string", **_doubles("jd", "magpsf", "sigmapsf")}
_ZTF_FORCED = {"fid": "int", "procstatus": "string"}
_ZTF_FORCED |= _doubles("jd", "forcediffimflux", "forcediffimfluxunc", "magzpsci")
_FINK_SCHEMAS = {
    "rubin": _spark_record(
        "topLevelRecord",
        diaSourceId="long",
        diaSource=_spark_record(
            "source",
            diaSourceId="long",
            diaObjectId="long",
            **_doubles("ra", "dec", "reliability"),
            **_RUBIN_POINT,
        ),
        prvDiaSources=_array(_spark_record("earlier", **_RUBIN_POINT)),
        prvDiaForcedSources=_array(_spark_record("forced", **_RUBIN_POINT)),
        xm=_spark_record("xm", **_doubles("legacydr8_zphot", "legacydr8_e_zphot")),
    ),
    "ztf": _spark_record(
        "topLevelRecord",
        candid="long",
        objectId="string",
        candidate=_spark_record("candidate", **_doubles("ra", "dec", "drb"), **_ZTF_POINT),
        prv_candidates=_array(_spark_record("earlier", **_ZTF_POINT, diffmaglim="double")),
        fp_hists=_array(_spark_record("forced", **_ZTF_FORCED)),
    ),
}


def _rubin_point(point: _Point) -> Record:
    return {
        "midpointMjdTai": point.mjd,
        "band": point.band,
        "psfFlux": point.flux_njy,
        "psfFluxErr": point.flux_err_njy,
    }


def _rubin_source(sighting: Sighting, point: _Point) -> Record:
    ids = {"diaSourceId": sighting.alert_id, "diaObjectId": int(sighting.object_id)}
    place = {"ra": sighting.ra, "dec": sighting.dec}
    return _rubin_point(point) | ids | place | {"reliability": _SCORE}


def _ztf_epoch(point: _Point) -> Record:
    return {"jd": point.jd, "fid": 1 + "gri".index(point.band)}


def _ztf_detection(point: _Point) -> Record:
    return _ztf_epoch(point) | {
        "magpsf": point.magnitude,
        "sigmapsf": 2.5 / math.log(10) * point.flux_err_njy / abs(point.flux_njy),
        "diffmaglim": math.nan,
        "isdiffpos": "t" if point.flux_njy > 0 else "f",
    }


def _ztf_forced(point: _Point) -> Record:
    return _ztf_epoch(point) | {
        "forcediffimflux": point.flux_njy,
        "forcediffimfluxunc": point.flux_err_njy,
        "magzpsci": NJY_ZERO_POINT,
        "procstatus": "0",
    }


def fink(sighting: Sighting, photo_z: float | None = None) -> Message:
    """Only Rubin's alerts have a photo-z."""
    (*earlier, trigger), forced = _points(sighting)
    record: Record
    if sighting.survey == "rubin":
        record = {
            "diaSourceId": sighting.alert_id,
            "diaSource": _rubin_source(sighting, trigger),
            "prvDiaSources": list(map(_rubin_point, earlier)),
            "prvDiaForcedSources": list(map(_rubin_point, forced)),
            "xm": {"legacydr8_zphot": photo_z, "legacydr8_e_zphot": photo_z and photo_z / 2},
        }
    else:
        place = {"ra": sighting.ra, "dec": sighting.dec, "drb": _SCORE}
        record = {
            "candid": sighting.alert_id,
            "objectId": sighting.object_id,
            "candidate": _ztf_detection(trigger) | place,
            "prv_candidates": list(map(_ztf_detection, earlier)),
            "fp_hists": list(map(_ztf_forced, forced)),
        }
    schema = _FINK_SCHEMAS[sighting.survey]
    fastavro.schemaless_writer(body := io.BytesIO(), schema, record)
    return Message(json.dumps(schema).encode(), body.getvalue())


def lasair(sighting: Sighting, *, full: bool = False, columns: Mapping[str, Any] = {}) -> Message:
    """For Rubin. A lite light curve has no alert's id. `columns` are more that a filter selects."""
    (*earlier, trigger), forced = _points(sighting)
    lite = [_rubin_point(point) | {"reliability": _SCORE} for point in (*earlier, trigger)]
    alert: Record = {
        "diaSourcesList": lite,
        "diaForcedSourcesList": list(map(_rubin_point, forced)),
    }
    row = {"diaObjectId": int(sighting.object_id), "ra": sighting.ra, "decl": sighting.dec}
    if full:
        alert["diaSourcesList"] = [*lite[:-1], _rubin_source(sighting, trigger)]
        alert["diaObject"] = row | {"firstDiaSourceMjdTai": math.nan}
    message = {**row, **columns, "UTC": "2026-01-01 00:00:00", "alert": alert}
    return Message(None, json.dumps(message).encode())


def _babamul_schema(survey: str) -> Record:
    bands = {"type": "enum", "name": "Band", "symbols": list("grizyu")}
    values = _doubles("jd", "psfFlux", "psfFluxErr")
    score = "drb" if survey == "ztf" else "reliability"
    candidate = _record("Candidate", **values, **_doubles("ra", "dec", "magpsf", score), band=bands)
    lists = {
        "prv_candidates": _array(_record("Photometry", **values, band="Band")),
        "fp_hists": _array("Photometry"),
    }
    if survey == "ztf":
        limit = _record("Limit", **_doubles("jd", "psfFluxErr"), band="Band")
        lists["prv_nondetections"] = _array(limit)
    match = _record(
        "Match",
        objectId="string",
        **_doubles("ra", "dec"),
        **dict.fromkeys(("prv_candidates", "fp_hists"), _array("Photometry")),
    )
    return _record(
        "BabamulZtfAlert" if survey == "ztf" else "BabamulLsstAlert",
        candid="long",
        objectId="string",
        candidate=candidate,
        **lists,
        survey_matches=_record("Matches", ztf=["null", match], lsst=["null", "Match"]),
    )


def _babamul_curve(sighting: Sighting) -> Record:
    scale = _BABAMUL_UNITS_PER_NJY[sighting.survey]

    def written(point: _Point) -> Record:
        values = {"psfFlux": point.flux_njy * scale, "psfFluxErr": point.flux_err_njy * scale}
        return values | {"jd": point.jd, "band": point.band}

    detections, forced = _points(sighting)
    return {
        "objectId": sighting.object_id,
        "ra": sighting.ra,
        "dec": sighting.dec,
        "prv_candidates": list(map(written, detections)),  # with the alert's own
        "prv_nondetections": [],
        "fp_hists": list(map(written, forced)),
    }


def babamul(sighting: Sighting, match: Sighting | None = None) -> Message:
    """`match` is the other survey's light curve of the same place."""
    own, (*_, trigger) = _babamul_curve(sighting), _points(sighting)[0]
    more = {"ra": sighting.ra, "dec": sighting.dec, "magpsf": trigger.magnitude}
    scores = dict.fromkeys(("drb", "reliability"), _SCORE)
    matches: Record = {"ztf": None, "lsst": None}
    if match:
        matches["ztf" if match.survey == "ztf" else "lsst"] = _babamul_curve(match)
    record = own | {
        "candid": sighting.alert_id,
        "candidate": own["prv_candidates"][-1] | more | scores,
        "survey_matches": matches,
    }
    file = io.BytesIO()
    fastavro.writer(file, _babamul_schema(sighting.survey), [record], sync_marker=bytes(range(16)))
    return Message(None, file.getvalue())
