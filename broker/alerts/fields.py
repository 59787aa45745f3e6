"""What a survey's module declares, and the fields of the packets that its reader is given."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from broker.alerts.alert import Alert, Stamps, Unreadable
from broker.alerts.limits import MAX_NAME_CHARS
from broker.alerts.needs import Needs, SchemaFields
from broker.alerts.plan import Path, Wanted
from broker.alerts.walk import FLAGGED, GROUP, text_code
from broker.base import ragged
from broker.base.arrays import Bools, Floats, Ints
from broker.base.jit import compiled
from broker.context.record import Context
from broker.photometry.bands import wavelength_of
from broker.photometry.curves import Curves
from broker.photometry.times import CALENDAR_MJD

TRIGGER, DETECTION, FORCED = range(3)  # the groups of a packet's points


def code_table(values: Mapping[int | str, float]) -> Floats:
    """What each small number or single letter in a packet stands for, for `Fields.looked_up`."""
    table = np.full(256, np.nan)
    for code, value in values.items():
        table[text_code(code) if isinstance(code, str) else code] = value
    return table


@dataclass(frozen=True, eq=False)
class Survey:
    name: str
    schema_prefix: str  # of the full name of its alerts' schema
    needs: Needs  # they also tell its schema, whatever another broker renames that to
    bands: Mapping[int | str, str]  # from a packet's number or letter to the band's name
    wanted: Wanted
    read: Callable[["Fields"], list[Alert]]  # raises `Unreadable` if any of the packets is

    @cached_property
    def wavelength_by_code(self) -> Floats:
        return code_table({code: wavelength_of(band) for code, band in self.bands.items()})


@dataclass(frozen=True, eq=False)
class Layout:
    """Packets that have the same one are read together."""

    survey: Survey
    schema_fields: SchemaFields


class Walked(NamedTuple):
    """The wanted fields of one packet, as `walk` leaves them."""

    layout: Layout
    data: bytes
    rows: Floats  # one for each point
    head: Floats
    exact: Ints
    added: Context | None = None  # by a broker, outside the packet


class PacketPoints(NamedTuple):
    """A value for each row of the packets, with NaN where it has none."""

    mjd: Floats
    wavelength_aa: Floats
    flux_njy: Floats
    flux_err_njy: Floats
    detected: Bools
    flagged: Bools


class Fields:
    """Packets of one layout, as columns. A null is NaN, 0 or empty text.

    The points of all packets lie end to end, and `column` has a value for each of them. `number`,
    `integer` and `text` have a value for each packet.
    """

    def __init__(self, packets: Sequence[Walked]) -> None:
        self.packets = packets
        self.survey, self.schema_fields = packets[0].layout.survey, packets[0].layout.schema_fields
        self.starts = ragged.starts_of([len(packet.rows) for packet in packets])
        self._head = np.array([packet.head for packet in packets]).T
        self._exact = np.array([packet.exact for packet in packets]).T

    def __len__(self) -> int:
        return len(self.packets)

    @cached_property
    def _table(self) -> Floats:
        table = np.empty((self.survey.wanted.width, self.starts[-1]))
        return np.concatenate([packet.rows.T for packet in self.packets], axis=1, out=table)

    @property
    def groups(self) -> Floats:
        return self._table[GROUP, :]

    @property
    def flagged(self) -> Bools:
        """Whether any of the wanted flags is set."""
        return self._table[FLAGGED, :] > 0

    def column(self, name: str) -> Floats:
        return self._table[self.survey.wanted.column_of[name], :]

    def looked_up(self, name: str, table: Floats) -> Floats:
        """A column of codes, with NaN for any that the table lacks."""
        return _by_code(self.column(name), table)

    def wavelengths(self, band_column: str) -> Floats:
        return self.looked_up(band_column, self.survey.wavelength_by_code)

    @cached_property
    def _triggers(self) -> Ints:
        if (ragged.count(is_trigger := self.groups == TRIGGER, self.starts) != 1).any():
            raise Unreadable("the packet lacks its triggering detection, or that detection's id")
        return np.flatnonzero(is_trigger)

    def of_triggers(self, column: Floats) -> Floats:
        """The value of each packet's triggering detection."""
        return column[self._triggers]

    def per_point(self, values: Floats) -> Floats:
        return np.repeat(values, np.diff(self.starts))

    def any(self, is_marked: Bools) -> Bools:
        """Whether each packet has a marked point."""
        return ragged.count(is_marked, self.starts) > 0

    def spans_with(self, is_marked: Bools) -> Iterator[tuple[int, slice]]:
        """Each packet that has a marked point, with the places of all of its points."""
        for packet in np.flatnonzero(self.any(is_marked)).tolist():
            yield packet, slice(self.starts[packet], self.starts[packet + 1])

    def at_latest(self, times: Floats, column: Floats, among: Bools) -> Floats:
        """The value of each packet's latest marked point that has one, or else NaN."""
        places = ragged.argmax(times, among & ~np.isnan(times + column), self.starts)
        return np.where(places < 0, np.nan, column[places])

    def number(self, path: Path) -> Floats:
        return self._head[self.survey.wanted.slot_of[path], :]

    def integer(self, path: Path) -> list[int]:
        return list(self._exact[self.survey.wanted.slot_of[path]].tolist())

    def _bytes(self, path: Path, kind: str) -> list[memoryview]:
        if self.schema_fields.get(path) != kind:
            return [memoryview(b"")] * len(self)
        places = (divmod(place, 2**32) for place in self.integer(path))
        return [
            memoryview(packet.data)[start : start + size]
            for packet, (start, size) in zip(self.packets, places, strict=True)
        ]

    def text(self, path: Path) -> list[str]:
        return [str(data, errors="replace") for data in self._bytes(path, "string")]

    def names(self, path: Path) -> list[str]:
        """Text that is to be an object's id."""
        names = [text.strip() for text in self.text(path)]
        if any(len(name) > MAX_NAME_CHARS or not name.isprintable() for name in names):
            raise Unreadable(f"{path} must be at most {MAX_NAME_CHARS} printable characters")
        return names

    def stamps(self, paths: Sequence[Path]) -> list[Stamps | None]:
        """They are not copied, since few alerts' are ever read."""
        files = zip(*(self._bytes(path, "bytes") for path in paths), strict=True)
        return [Stamps(*three) if all(three) else None for three in files]

    def alerts(
        self,
        object_ids: Sequence[str],
        points: PacketPoints,
        contexts: Sequence[Context],
        *,
        alert_id_field: Path | None,
        solar_system: Iterable[bool] = (),
        **more: Sequence[Any],
    ) -> list[Alert]:
        """Check and put together what the survey's reader found. With no field, the ids are 0.

        `more` has other fields of `Alert`, with a value for each packet.
        """
        mjds = self.of_triggers(points.mjd).tolist()
        if alert_id_field and np.isnan(self.number(alert_id_field)).any():
            raise Unreadable("the packet lacks its triggering detection, or that detection's id")
        alert_ids = self.integer(alert_id_field) if alert_id_field else [0] * len(self)
        skipped = [None if name else "no_object_id" for name in object_ids]
        for packet in np.flatnonzero(list(solar_system)).tolist():
            skipped[packet] = "solar_system"
        for mjd, reason in zip(mjds, skipped, strict=True):
            if not reason and not CALENDAR_MJD[0] <= mjd <= CALENDAR_MJD[1]:
                raise Unreadable(f"the alert's MJD, {mjd:g}, is outside the years 1900 to 2100")
        times = np.where(_is_dated(points.mjd), points.mjd, np.nan)
        curves, n_dropped = Curves.counting_drops((times, *points[1:]), self.starts)
        columns = {
            "survey": [self.survey.name] * len(self),
            "object_id": object_ids,
            "alert_id": alert_ids,
            "packet_id": alert_ids,
            "mjd": mjds,
            "wavelength_aa": self.of_triggers(points.wavelength_aa).tolist(),
            "flux_njy": self.of_triggers(points.flux_njy).tolist(),
            "flux_err_njy": self.of_triggers(points.flux_err_njy).tolist(),
            "curve": curves,
            "context": contexts,
            "n_dropped": n_dropped.tolist(),
            "skipped": skipped,
        }
        defaults = {name: [value] * len(self) for name, value in Alert._field_defaults.items()}
        given = defaults | columns | more
        return list(map(Alert, *(given[name] for name in Alert._fields)))


def _is_dated(mjd: Floats) -> Bools:
    return (mjd >= CALENDAR_MJD[0]) & (mjd <= CALENDAR_MJD[1])


def with_newest_as_trigger(rows: Floats, mjd: Floats) -> Floats | None:
    """For the rows of a light curve that names no alert. None if it has no dated detection."""
    is_dated = (rows[:, GROUP] == DETECTION) & _is_dated(mjd)
    if not is_dated.any():
        return None
    marked = rows.copy()
    marked[np.where(is_dated, mjd, -np.inf).argmax(), GROUP] = TRIGGER
    return marked


@compiled
def _by_code(codes: Floats, table: Floats) -> Floats:
    """Look small whole numbers up in a table; any other value gives NaN."""
    values = np.empty(len(codes))
    for i, code in enumerate(codes):
        values[i] = table[int(code)] if 0 <= code < len(table) else np.nan
    return values
