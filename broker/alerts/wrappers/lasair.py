"""Lasair's messages: a row of a user's filter as JSON, with the object's light curve if chosen.

A message describes an object, and names no alert. Its newest detection stands for one.
"""

import io
import itertools
import json
import math
import re
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from broker.alerts.alert import Alert, Unreadable
from broker.alerts.fields import DETECTION, FORCED, TRIGGER, Layout, Walked, with_newest_as_trigger
from broker.alerts.limits import MAX_MESSAGE_BYTES, MAX_POINTS_PER_ALERT
from broker.alerts.surveys import rubin, ztf
from broker.alerts.walk import GROUP, text_code
from broker.base.arrays import Floats
from broker.context.lasair import Record, facts_in, number
from broker.context.record import Context
from broker.photometry.curve import LightCurve

# Reasons for a skip. Each says what to choose.
NO_LIGHT_CURVE = "no_photometry_choose_lasairs_kafka_stream_with_lite_lightcurve"
NO_OBJECT_ID = "no_object_id_select_diaObjectId_in_lasairs_filter"
NO_ZTF_LIGHT_CURVE = "no_photometry_from_lasair_for_ztf_choose_fink_or_babamul"

_DETECTIONS = "diaSourcesList"
_LISTS = {_DETECTIONS: DETECTION, "diaForcedSourcesList": FORCED}
_ANY_MESSAGE_HAS = {"UTC", "diaObjectId", "objectId", _DETECTIONS}  # one of these
_JSON_OBJECT = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*["}]')
_SAVED = re.compile(rb'(\xef\xbb\xbf)?[\s[]*\{.*"(UTC|diaObjectId|diaSourcesList)"\s*:', re.DOTALL)
_NEXT_MESSAGE = re.compile(r"[^\s,[\]]")
_LAYOUT, _WANTED = Layout(rubin.SURVEY, {}), rubin.SURVEY.wanted


def is_json(data: bytes) -> bool:
    return _JSON_OBJECT.match(data) is not None


def is_saved(start: bytes) -> bool:
    """Whether a file that starts so holds messages: one, a list, or one on each line."""
    return _SAVED.match(start) is not None


def saved_messages(file: IO[bytes]) -> Iterator[bytes]:
    """The file is read a part at a time, so it may be of any size."""
    reader, parser = io.TextIOWrapper(file, "utf-8-sig", "replace"), json.JSONDecoder()
    text, at = "", 0
    for place in itertools.count(1):
        if len(text) - at < MAX_MESSAGE_BYTES and (more := reader.read(MAX_MESSAGE_BYTES)):
            text, at = text[at:] + more, 0
        if (found := _NEXT_MESSAGE.search(text, at)) is None:
            return
        try:
            _, at = parser.raw_decode(text, found.start())
        except (ValueError, RecursionError):
            raise Unreadable(
                f"message {place} is not valid JSON, "
                f"or is over the limit of {MAX_MESSAGE_BYTES // 2**20} MiB"
            ) from None
        yield text[found.start() : at].encode()


def walk(data: bytes) -> Walked | Alert:
    """As one of Rubin's own packets, or else as an alert that is skipped."""
    message = _parsed(data)
    # A file may hold the alert alone, and so does the API's answer for an object.
    packet = message["alert"] if isinstance(message.get("alert"), dict) else message
    dia_object = packet["diaObject"] if isinstance(packet.get("diaObject"), dict) else {}
    object_id = _id(message, "diaObjectId") or _id(dia_object, "diaObjectId")
    if not object_id and "objectId" in message:
        return _skipped(ztf.SURVEY.name, NO_ZTF_LIGHT_CURVE)
    points = _points_in(packet)
    if missing := _missing_from(message, packet, dia_object):
        raise Unreadable(f"the message does not fit Lasair's alerts: {missing} is missing")
    if not object_id:
        return _skipped(rubin.SURVEY.name, NO_OBJECT_ID)
    rows = np.array([_row(group, point) for group, point in points]).reshape(
        len(points), _WANTED.width
    )
    marked = with_newest_as_trigger(rows, rows[:, _WANTED.column_of["midpointMjdTai"]])
    if marked is None:
        if any(group == DETECTION for group, _ in points):
            raise Unreadable("no detection has a midpointMjdTai in the years 1900 to 2100")
        return _skipped(rubin.SURVEY.name, NO_LIGHT_CURVE)._replace(object_id=str(object_id))
    _, source = points[int(np.argmax(marked[:, GROUP] == TRIGGER))]
    return _as_rubins(message, dia_object, source, object_id, marked)


def _parsed(data: bytes) -> dict[str, Any]:
    try:
        message: dict[str, Any] = json.loads(data)
    except RecursionError:
        raise Unreadable("the JSON nests too deeply") from None
    except ValueError as error:
        raise Unreadable(f"the JSON is damaged: {error}") from None
    if _ANY_MESSAGE_HAS.isdisjoint(message):
        raise Unreadable(
            "the JSON is not a message from Lasair: it has neither diaObjectId nor UTC"
        )
    return message


def _missing_from(message: Record, packet: Record, dia_object: Record) -> str | None:
    """A field that a message with a light curve needs. A plain row has neither, and is skipped."""
    if not any(map(packet.get, _LISTS)):
        # A light curve under another name would pass for a plain row.
        if any(isinstance(part, dict) and part.get(_DETECTIONS) for part in message.values()):
            return "alert"
        return (
            _DETECTIONS if packet and packet is not message and _DETECTIONS not in packet else None
        )
    for name in _LISTS:
        if name not in packet:
            return name
        for point in packet[name] or ():
            if not point.keys() >= rubin.POINT_COLUMNS.keys():
                return f"{name}.{min(rubin.POINT_COLUMNS.keys() - point.keys())}"
    if "diaObjectId" not in message and "diaObjectId" not in dia_object:
        return "diaObjectId"
    has_ra, has_dec = "ra" in message, "decl" in message or "dec" in message
    if has_ra != has_dec and not _position(dia_object):  # a filter need not select a position
        return "decl" if has_ra else "ra"
    return None


def _id(record: Record, name: str) -> int:
    """0 if there is none."""
    value = record.get(name)
    if value is None:
        return 0
    if not re.fullmatch(r"[0-9]{1,19}", str(value)) or int(value) >= 2**63:
        raise Unreadable(f"{name} must be a whole number of 64 bits, with all its digits")
    return int(value)


def _points_in(packet: Record) -> list[tuple[int, Record]]:
    """Each with its group."""
    points: list[tuple[int, Record]] = []
    for name, group in _LISTS.items():
        listed = packet.get(name) or []
        if not isinstance(listed, list) or not all(isinstance(point, dict) for point in listed):
            raise Unreadable(f"{name} is not a list of points")
        if len(points) + len(listed) > MAX_POINTS_PER_ALERT:
            raise Unreadable(
                f"the alert has more than the limit of {MAX_POINTS_PER_ALERT:,} points"
            )
        points += [(group, point) for point in listed]
    return points


def _row(group: int, point: Record) -> list[float]:
    """As the walk through one of Rubin's own packets would leave it."""
    is_flagged = any(number(point[flag]) > 0 for flag in _WANTED.flags if point.get(flag))
    values = (number(point[name]) if name in point else math.nan for name in _WANTED.columns)
    row = [group, float(is_flagged), *values]
    row[_WANTED.column_of["dec"]] = number(point.get("decl", point.get("dec")))
    band = str(point.get("band"))
    row[_WANTED.column_of["band"]] = text_code(band) if band.isascii() else math.nan
    return row


def _as_rubins(
    message: Record, dia_object: Record, source: Record, object_id: int, rows: Floats
) -> Walked:
    """A lite light curve has no ids or positions, so the filter's columns fill in what they can."""
    ra, dec = next(filter(None, map(_position, (source, dia_object, message))), (math.nan,) * 2)
    ids = {"diaSource.diaSourceId": _id(source, "diaSourceId"), "diaSource.diaObjectId": object_id}
    numbers: dict[str, float] = {"diaSource.ra": ra, "diaSource.dec": dec, **ids}
    for name in ("reliability", "templateFlux"):
        numbers[f"diaSource.{name}"] = number(source.get(name))
    for name in ("firstDiaSourceMjdTai", "nDiaSources"):
        rubins, lasairs = number(dia_object.get(name)), number(message.get(name))
        numbers[f"diaObject.{name}"] = lasairs if math.isnan(rubins) else rubins
    return Walked(
        layout=_LAYOUT,
        data=b"",
        rows=rows,
        head=np.array([numbers.get(path, math.nan) for path in _WANTED.head], float),
        exact=np.array([ids.get(path, 0) for path in _WANTED.head], np.int64),
        added=Context.of(**facts_in(message)),
    )


def _position(record: Record) -> tuple[float, float] | None:
    ra, dec = number(record.get("ra")), number(record.get("decl", record.get("dec")))
    return (ra, dec) if math.isfinite(ra + dec) else None


def _skipped(survey: str, reason: str) -> Alert:
    return Alert(
        survey=survey,
        object_id="",
        alert_id=0,
        packet_id=0,
        mjd=math.nan,
        wavelength_aa=math.nan,
        flux_njy=math.nan,
        flux_err_njy=math.nan,
        curve=LightCurve.of(),
        skipped=reason,
    )
