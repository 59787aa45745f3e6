"""What a survey's module declares, and the fields of one packet that its reader is given."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from broker.alerts.alert import Alert, Epoch, Stamps, Unreadable
from broker.alerts.limits import MAX_NAME_CHARS
from broker.alerts.needs import Needs, SchemaFields
from broker.alerts.plan import Path, Wanted
from broker.alerts.walk import text_code
from broker.base.arrays import Bools, Floats, Ints
from broker.base.jit import compiled
from broker.context.record import Context
from broker.photometry.bands import wavelength_of
from broker.photometry.curve import LightCurve
from broker.photometry.times import CALENDAR_MJD

TRIGGER, DETECTION, FORCED = range(3)  # the groups of a packet's points


def code_table(values: Mapping[int | str, float]) -> Floats:
    """What each small number or single letter in a packet stands for, for `Fields.looked_up`."""
    table = np.full(256, np.nan)
    for code, value in values.items():
        table[text_code(code) if isinstance(code, str) else code] = value
    return table


@dataclass(frozen=True)
class Survey:
    name: str
    schema_prefix: str  # of the full name of its alerts' schema
    needs: Needs  # they also tell its schema, whatever another broker renames that to
    bands: Mapping[int | str, str]  # from a packet's number or letter to the band's name
    wanted: Wanted
    read: Callable[["Fields"], Alert]

    @cached_property
    def wavelength_by_code(self) -> Floats:
        return code_table({code: wavelength_of(band) for code, band in self.bands.items()})


class PacketPoints(NamedTuple):
    """A value for each row of the packet, with NaN where it has none."""

    mjd: Floats
    wavelength_aa: Floats
    flux_njy: Floats
    flux_err_njy: Floats
    detected: Bools
    flagged: Bools | None = None


@dataclass(frozen=True)
class Fields:
    """The wanted fields of one packet, as `walk` leaves them. A null is NaN, 0 or empty text."""

    survey: Survey
    schema_fields: SchemaFields
    data: bytes
    rows: Floats
    head: list[float]
    exact: Ints

    @property
    def groups(self) -> Floats:
        return self.rows[:, 0]

    def column(self, name: str) -> Floats:
        return self.rows[:, self.survey.wanted.column_of[name]]

    def any_set(self, flags: Sequence[str]) -> Bools:
        """For each row. The flags are neighbours among the wanted columns, in this order."""
        first = self.survey.wanted.column_of[flags[0]]
        return _any_set(self.rows, first, first + len(flags))

    def looked_up(self, name: str, table: Floats) -> Floats:
        """A column of codes, with NaN for any that the table lacks."""
        return _by_code(self.column(name), table)

    def wavelengths(self, band_column: str) -> Floats:
        return self.looked_up(band_column, self.survey.wavelength_by_code)

    def number(self, path: Path) -> float:
        return self.head[self.survey.wanted.slot_of[path]]

    def integer(self, path: Path) -> int:
        return int(self.exact[self.survey.wanted.slot_of[path]])

    def text(self, path: Path) -> str:
        if self.schema_fields.get(path) != "string":
            return ""
        start, size = divmod(self.integer(path), 2**32)
        return self.data[start : start + size].decode(errors="replace")

    def name(self, path: Path) -> str:
        """Text that is to be an object's id."""
        name = self.text(path).strip()
        if len(name) > MAX_NAME_CHARS or not name.isprintable():
            raise Unreadable(f"{path} must be at most {MAX_NAME_CHARS} printable characters")
        return name

    def stamps(self, paths: Sequence[Path]) -> Stamps | None:
        """They are not copied, since few alerts' are ever read."""
        whole, found = memoryview(self.data), []
        for path in paths:
            start, size = divmod(self.integer(path), 2**32)
            if not size or self.schema_fields.get(path) != "bytes":
                return None
            found.append(whole[start : start + size])
        science, template, difference = found
        return Stamps(science, template, difference)

    def alert(
        self,
        object_id: str,
        points: PacketPoints,
        context: Context,
        *,
        alert_id_field: Path | None,
        packet_id: int = 0,
        withdrawn: frozenset[Epoch] = frozenset(),
        solar_system: bool = False,
        cutouts: Stamps | None = None,
    ) -> Alert:
        """Check and put together what the survey's reader found. With no field, the id is 0."""
        (triggers,) = (self.groups == TRIGGER).nonzero()
        if len(triggers) != 1 or (alert_id_field and math.isnan(self.number(alert_id_field))):
            raise Unreadable("the packet lacks its triggering detection, or that detection's id")
        trigger, alert_id = triggers[0], self.integer(alert_id_field) if alert_id_field else 0
        mjd = float(points.mjd[trigger])
        skipped = "solar_system" if solar_system else None if object_id else "no_object_id"
        if not skipped and not CALENDAR_MJD[0] <= mjd <= CALENDAR_MJD[1]:
            raise Unreadable(f"the alert's MJD, {mjd:g}, is outside the years 1900 to 2100")
        times = _plausible(points.mjd, *CALENDAR_MJD)
        curve, n_dropped = LightCurve.counting_drops(
            times,
            points.wavelength_aa,
            points.flux_njy,
            points.flux_err_njy,
            points.detected,
            flagged=points.flagged,
        )
        return Alert(
            survey=self.survey.name,
            object_id=object_id,
            alert_id=alert_id,
            packet_id=packet_id or alert_id,
            mjd=mjd,
            wavelength_aa=float(points.wavelength_aa[trigger]),
            flux_njy=float(points.flux_njy[trigger]),
            flux_err_njy=float(points.flux_err_njy[trigger]),
            curve=curve,
            context=context,
            withdrawn=withdrawn,
            n_dropped=n_dropped,
            skipped=skipped,
            cutouts=cutouts,
        )


def with_newest_as_trigger(rows: Floats, mjd: Floats) -> Floats | None:
    """For the rows of a light curve that names no alert. None if it has no dated detection."""
    is_dated = (rows[:, 0] == DETECTION) & (mjd >= CALENDAR_MJD[0]) & (mjd <= CALENDAR_MJD[1])
    if not is_dated.any():
        return None
    marked = rows.copy()
    marked[np.where(is_dated, mjd, -np.inf).argmax(), 0] = TRIGGER
    return marked


@compiled
def _by_code(codes: Floats, table: Floats) -> Floats:
    """Look small whole numbers up in a table; any other value gives NaN."""
    return np.array([table[int(code)] if 0 <= code < len(table) else np.nan for code in codes])


@compiled
def _any_set(rows: Floats, start: int, stop: int) -> Bools:
    found = np.zeros(len(rows), np.bool_)
    for row in range(len(rows)):
        for column in range(start, stop):
            found[row] |= rows[row, column] > 0
    return found


@compiled
def _plausible(mjd: Floats, first: float, last: float) -> Floats:
    return np.where((mjd >= first) & (mjd <= last), mjd, np.nan)
