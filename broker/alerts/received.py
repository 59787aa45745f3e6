"""A message once it has been read: its alerts, or else a dead letter."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from broker.alerts.alert import Alert, Unreadable
from broker.alerts.decode import Decoder
from broker.alerts.fields import Walked
from broker.alerts.reading import Unread, alerts_in

_LATEST_MS = 4_102_444_800_000  # the year 2100: a producer may set any timestamp
_ALERT_BYTES, _POINT_BYTES = 1_000, 40  # in memory, once they are read


class Position(NamedTuple):
    topic: str
    partition: int
    offset: int


@dataclass(frozen=True)
class DeadLetter:
    source: str
    topic: str | None
    cause: str
    payload: bytes
    sent_ms: int | None = None

    @property
    def id(self) -> str:
        """The same whenever that message comes again. A topic that is made again reuses places."""
        origin = f"{self.source}{self.sent_ms or ''}"
        return hashlib.sha256(origin.encode() + self.payload).hexdigest()[:24]


class Received(NamedTuple):
    alerts: list[Alert]
    dead_letter: DeadLetter | None = None
    position: Position | None = None
    # The message itself is kept, since its alerts may yet prove unanswerable.
    data: bytes = b""
    source: str = ""
    topic: str | None = None
    sent_ms: int | None = None

    def as_dead_letter(self, cause: str) -> DeadLetter:
        return DeadLetter(
            printable(self.source), self.topic, printable(cause), self.data, self.sent_ms
        )

    def refused(self, error: Unreadable) -> "Received":
        return self._replace(dead_letter=self.as_dead_letter(str(error)))


class Opened(NamedTuple):
    """A message whose packets have been walked. It has no alerts yet."""

    message: Received
    packets: Sequence[Unread] = ()

    @property
    def n_bytes(self) -> int:
        """About how much memory it holds. Its packets may be in blocks that were decompressed."""
        sizes, n_own = {id(self.message.data): len(self.message.data)}, 0
        for packet in self.packets:
            if isinstance(packet, Walked):
                sizes[id(packet.data)] = len(packet.data)
                n_own += _ALERT_BYTES + _POINT_BYTES * len(packet.rows)
        return n_own + sum(sizes.values())


def open_message(
    decoder: Decoder, data: bytes, origin: Position | str, sent_ms: int | None = None
) -> Opened:
    """`origin` is a place in Kafka, or a file's name."""
    position = origin if isinstance(origin, Position) else None
    topic = position.topic if position else None
    source = "{}[{}]@{}".format(*position) if position else str(origin)
    message = Received([], None, position, data, source, topic, sent_ms)
    try:
        return Opened(message, decoder.walk(data, topic))
    except Unreadable as error:
        return Opened(message.refused(error))


def read_all(opened: Sequence[Opened]) -> list[Received]:
    """Read the alerts of all these messages at once. If one is unreadable, halving finds it."""
    try:
        alerts = iter(alerts_in([packet for one in opened for packet in one.packets]))
    except Unreadable as error:
        if len(opened) == 1:
            return [opened[0].message.refused(error)]
        return read_all(opened[: len(opened) // 2]) + read_all(opened[len(opened) // 2 :])
    return [_with_alerts(message, list(islice(alerts, len(own)))) for message, own in opened]


def _with_alerts(message: Received, alerts: list[Alert]) -> Received:
    if message.sent_ms is not None and 0 < message.sent_ms < _LATEST_MS:
        alerts = [alert._replace(sent_ms=message.sent_ms) for alert in alerts]
    return message._replace(alerts=alerts)


def receive(
    decoder: Decoder, data: bytes, origin: Position | str, sent_ms: int | None = None
) -> Received:
    return read_all([open_message(decoder, data, origin, sent_ms)])[0]


def printable(text: str) -> str:
    return "".join(char if char.isprintable() else "?" for char in text[:1_000])
