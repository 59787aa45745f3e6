"""PLAsTiCC's tables as a time-ordered stream of Rubin-shaped alerts, in bounded memory."""

import hashlib
import io
import math
import struct
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple, Self

import fastavro
import numpy as np

from broker.alerts.schemas import REPLAY_SCHEMA_ID
from broker.base.arrays import Array
from broker.base.errors import FluxbrokerError
from broker.context.record import NO_CONTEXT, Context
from broker.photometry.bands import LSST_AA, band_name
from broker.photometry.curve import LightCurve
from broker.tables.grouping import append_by_key

_HEADER = b"\0" + REPLAY_SCHEMA_ID.to_bytes(4)
_LETTERS = dict(zip(LSST_AA, (bytes([letter]) for letter in b"ugrizy"), strict=True))
_MEASUREMENT = struct.Struct("<dBcdd")  # time, a band of one letter, flux and error


class _Parts(NamedTuple):
    """Where on disk one alert is. An object's forced points come first, then its detections."""

    mjd: float
    object_number: int
    source_id: int
    redshift: float
    n_forced: int
    n_earlier: int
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


def _long(value: int) -> bytes:
    body = io.BytesIO()
    fastavro.schemaless_writer(body, "long", value)
    return body.getvalue()


def _optional(value: float | None) -> bytes:
    return b"\0" if value is None or math.isnan(value) else b"\2" + struct.pack("<d", value)


def _array(count: int, items: bytes) -> bytes:
    return b"\2" + _long(count) + items + b"\0" if count else b"\0"


def _source_ids(number: int, curve: LightCurve) -> list[int]:
    """The same for an object and epoch in any replay, so that a second one stores nothing new."""
    epochs = zip(curve.mjd.tolist(), curve.wavelength_aa.tolist(), strict=True)
    digests = (hashlib.blake2b(struct.pack("<qdd", number, *e), digest_size=8) for e in epochs)
    return [int.from_bytes(digest.digest()) >> 2 | 1 << 62 for digest in digests]


class Replay:
    """Making one sorts the input on disk. As a context, it clears that up."""

    def __init__(
        self,
        curves: Iterable[tuple[str, LightCurve]],
        contexts: Mapping[str, Context],
        first_mjd: float = -math.inf,
        last_mjd: float = math.inf,
    ) -> None:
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
        if not (object_id.isascii() and object_id.isdigit() and int(object_id) < 2**63):
            raise FluxbrokerError(
                f"object {object_id!r}: Rubin-shaped alerts need whole-number ids"
            )
        if foreign := set(curve.wavelength_aa.tolist()) - _LETTERS.keys():
            raise FluxbrokerError(f"object {object_id}: {band_name(foreign.pop())} is no LSST band")
        times = curve.mjd[curve.detected]
        wanted = (times >= self._range[0]) & (times <= self._range[1])
        if not wanted.any():
            return np.empty(0, _ALERT)
        curve = curve.until(times[wanted][-1])
        number = int(object_id)
        context, ids = self._contexts.get(object_id, NO_CONTEXT), _source_ids(number, curve)
        owner, place = _long(number), _optional(context.ra) + _optional(context.dec)
        forced: list[bytes] = []
        sources: list[bytes] = []
        points = zip(ids, *(column.tolist() for column in curve.columns), strict=True)
        for source_id, mjd, wavelength, flux, err, detected in points:
            measured = _MEASUREMENT.pack(mjd, 2, _LETTERS[wavelength], flux, err)
            if detected:
                sources.append(_long(source_id) + owner + place + measured)
            else:
                forced.append(_long(source_id) + owner + measured)
        forced_starts, source_starts = _append(forced, file), _append(sources, file)

        (rank,) = wanted.nonzero()
        n_forced = curve.mjd[~curve.detected].searchsorted(times[rank], side="right")
        alerts = np.empty(len(rank), _ALERT)
        alerts["mjd"] = times[rank]
        alerts["object_number"] = number
        alerts["source_id"] = np.array(ids)[curve.detected][rank]
        alerts["redshift"] = context.redshift or math.nan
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
    file.seek(origin := parts.forced_start)
    data = file.read(parts.trigger_end - origin)
    trigger = data[parts.trigger_start - origin :]
    earlier = data[parts.earlier_start - origin : parts.trigger_start - origin]
    body = (
        _HEADER + _long(parts.source_id) + trigger,
        _array(parts.n_earlier, earlier),
        _array(parts.n_forced, data[: parts.forced_end - origin]),
        _long(parts.object_number) + _optional(parts.redshift),
    )
    return Packet(parts.mjd, f"plasticc:{parts.object_number}", b"".join(body))
