"""Light curves as a time-ordered stream of alerts, in bounded memory."""

import itertools
import math
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple, Self

import numpy as np

from broker.alerts.replay_layouts import Encoded, as_plasticc, avro_long
from broker.base.arrays import Array
from broker.context.record import NO_CONTEXT, Context
from broker.photometry.curve import LightCurve
from broker.tables.grouping import append_by_key

Encoder = Callable[[str, LightCurve, Context], Encoded]


class _Parts(NamedTuple):
    """Where on disk one alert is: its object's key, two endings, forced points and detections."""

    mjd: float
    schema_id: int
    source_id: int
    n_forced: int
    n_earlier: int
    key_start: int
    key_end: int
    ending_start: int
    ending_end: int
    forced_start: int
    forced_end: int
    earlier_start: int
    trigger_start: int
    trigger_end: int


_ALERT = np.dtype(list(_Parts.__annotations__.items()))
_SPILL_EVERY = 200_000


@dataclass(frozen=True)
class Packet:
    mjd: float
    key: str
    data: bytes


def _array(count: int, items: bytes) -> bytes:
    return b"\2" + avro_long(count) + items + b"\0" if count else b"\0"


class Replay:
    """Making one sorts the input on disk. As a context, it clears that up."""

    def __init__(
        self,
        curves: Iterable[tuple[str, LightCurve]],
        contexts: Mapping[str, Context],
        first_mjd: float = -math.inf,
        last_mjd: float = math.inf,
        encode: Encoder = as_plasticc,
    ) -> None:
        self._encode = encode
        self._contexts, self._range = contexts, (first_mjd, last_mjd)
        self.total = 0
        self._scratch = tempfile.TemporaryDirectory(prefix="fluxbroker-")
        self._records = Path(self._scratch.name) / "records"
        self._nights = Path(self._scratch.name) / "nights"
        self._nights.mkdir()
        pending: list[Array] = []
        spilled = 0
        with self._records.open("wb") as file:
            for object_id, curve in curves:
                pending.append(self._write(object_id, curve, file))
                self.total += len(pending[-1])
                if self.total + len(pending) > spilled + _SPILL_EVERY:
                    self._spill(pending)
                    spilled = self.total
        self._spill(pending)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._scratch.cleanup()

    def _spill(self, pending: list[Array]) -> None:
        alerts = np.concatenate([np.empty(0, _ALERT), *pending])
        append_by_key(alerts, np.floor(alerts["mjd"]).astype(int), self._nights)
        pending.clear()

    def _write(self, object_id: str, curve: LightCurve, file: IO[bytes]) -> Array:
        times = curve.mjd[curve.detected]
        wanted = (times >= self._range[0]) & (times <= self._range[1])
        if not wanted.any():
            return np.empty(0, _ALERT)
        curve = curve.until(times[wanted][-1])
        encoded = self._encode(object_id, curve, self._contexts.get(object_id, NO_CONTEXT))
        starts = _append([encoded.key.encode(), encoded.ending, encoded.last_ending], file)
        forced_starts = _append([*itertools.compress(encoded.records, ~curve.detected)], file)
        source_starts = _append([*itertools.compress(encoded.records, curve.detected)], file)

        (rank,) = wanted.nonzero()
        n_forced = curve.mjd[~curve.detected].searchsorted(times[rank], side="right")
        alerts = np.empty(len(rank), _ALERT)
        alerts["mjd"] = times[rank]
        alerts["schema_id"] = encoded.schema_id
        alerts["source_id"] = np.array(encoded.ids)[curve.detected][rank]
        alerts["key_start"], alerts["key_end"] = starts[:2]
        ending = np.where(rank == len(times) - 1, 2, 1)
        alerts["ending_start"], alerts["ending_end"] = starts[ending], starts[ending + 1]
        alerts["n_forced"] = n_forced
        alerts["n_earlier"] = rank
        alerts["forced_start"] = forced_starts[0]
        alerts["forced_end"] = forced_starts[n_forced]
        alerts["earlier_start"] = source_starts[0]
        alerts["trigger_start"] = source_starts[rank]
        alerts["trigger_end"] = source_starts[rank + 1]
        return alerts

    def __iter__(self) -> Iterator[Packet]:
        with self._records.open("rb", buffering=0) as file:
            for night in sorted(self._nights.iterdir(), key=lambda path: int(path.name)):
                alerts = np.fromfile(night, _ALERT)
                for row in alerts[np.argsort(alerts["mjd"], kind="stable")].tolist():
                    yield _packet(_Parts._make(row), file)


def _append(records: list[bytes], file: IO[bytes]) -> Array:
    """Returns where each record starts, and where the last one ends."""
    starts: Array = file.tell() + np.cumsum([0, *map(len, records)])
    file.write(b"".join(records))
    return starts


def _packet(parts: _Parts, file: IO[bytes]) -> Packet:
    file.seek(origin := parts.key_start)
    data = file.read(parts.trigger_end - origin)

    def between(start: int, end: int) -> bytes:
        return data[start - origin : end - origin]

    body = (
        b"\0" + parts.schema_id.to_bytes(4) + avro_long(parts.source_id),
        between(parts.trigger_start, parts.trigger_end),
        _array(parts.n_earlier, between(parts.earlier_start, parts.trigger_start)),
        _array(parts.n_forced, between(parts.forced_start, parts.forced_end)),
        between(parts.ending_start, parts.ending_end),
    )
    return Packet(parts.mjd, between(origin, parts.key_end).decode(), b"".join(body))
