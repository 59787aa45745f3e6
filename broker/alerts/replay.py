"""PLAsTiCC's tables as a time-ordered stream of Rubin-shaped alerts, in bounded memory."""

import hashlib
import io
import math
import struct
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

import fastavro
import numpy as np
import pandas as pd

from broker.alerts.schemas import REPLAY_SCHEMA_ID
from broker.base.arrays import Array
from broker.base.errors import FluxbrokerError
from broker.photometry.bands import LSST_AA, band_name
from broker.photometry.curve import LightCurve
from broker.tables.grouping import append_by_key
from broker.tables.metadata import read_metadata

Facts = tuple[float, float, float]  # redshift, ra and dec, NaN where unknown

_HEADER = b"\0" + REPLAY_SCHEMA_ID.to_bytes(4)
_LETTERS = dict(zip(LSST_AA, (bytes([letter]) for letter in b"ugrizy"), strict=True))
_MEASUREMENT = struct.Struct("<dBcdd")  # time, a band of one letter, flux and error
# Where on disk the parts of one alert are: each object's records are encoded once, in time order.
_ALERT = np.dtype(
    [
        ("mjd", "f8"),
        *(
            (name, "i8")
            for name in ("object", "id", "sources", "own", "end", "forced", "forced_end")
        ),
        ("n_sources", "i4"),
        ("n_forced", "i4"),
        ("redshift", "f8"),
    ]
)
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


def _optional(value: float) -> bytes:
    return b"\0" if math.isnan(value) else b"\2" + struct.pack("<d", value)


def _array(count: int, items: bytes) -> bytes:
    return b"\2" + _long(count) + items + b"\0" if count else b"\0"


def _source_ids(number: int, curve: LightCurve) -> list[int]:
    """The same for an object and epoch in any replay, so that a second one stores nothing new."""
    epochs = zip(curve.mjd.tolist(), curve.wavelength_aa.tolist(), strict=True)
    digests = (hashlib.blake2b(struct.pack("<qdd", number, *e), digest_size=8) for e in epochs)
    return [int.from_bytes(digest.digest()) >> 2 | 1 << 62 for digest in digests]


def facts_from(metadata: Path | None) -> Callable[[str], Facts]:
    table = read_metadata(metadata) if metadata else pd.DataFrame()
    values = table.to_numpy()

    def facts(object_id: str) -> Facts:
        if object_id not in table.index:
            return math.nan, math.nan, math.nan
        redshift, ra, dec = values[table.index.get_loc(object_id)]
        return redshift, ra, dec

    return facts


class Replay:
    """Making one sorts the input on disk. As a context, it clears that up."""

    def __init__(
        self,
        curves: Iterable[tuple[str, LightCurve]],
        facts: Callable[[str], Facts],
        first_mjd: float = -math.inf,
        last_mjd: float = math.inf,
    ) -> None:
        self._facts, self._range = facts, (first_mjd, last_mjd)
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
        redshift, ra, dec = self._facts(object_id)
        ids, owner, place = (
            _source_ids(number, curve),
            _long(number),
            _optional(ra) + _optional(dec),
        )
        records: tuple[list[bytes], list[bytes]] = [], []
        points = zip(ids, *(column.tolist() for column in curve.columns), strict=True)
        for source_id, mjd, wavelength, flux, err, detected in points:
            measured = _MEASUREMENT.pack(mjd, 2, _LETTERS[wavelength], flux, err)
            records[detected].append(_long(source_id) + owner + place * detected + measured)
        starts = []
        for own in records:
            starts.append(file.tell() + np.cumsum([0, *map(len, own)]))
            file.write(b"".join(own))

        (rank,) = wanted.nonzero()
        alerts = np.empty(len(rank), _ALERT)
        alerts["mjd"], alerts["object"], alerts["redshift"] = times[rank], number, redshift
        alerts["id"], alerts["n_sources"] = np.array(ids)[curve.detected][rank], rank
        alerts["n_forced"] = curve.mjd[~curve.detected].searchsorted(times[rank], side="right")
        forced, sources = starts
        alerts["sources"], alerts["own"], alerts["end"] = (
            sources[0],
            sources[rank],
            sources[rank + 1],
        )
        alerts["forced"], alerts["forced_end"] = forced[0], forced[alerts["n_forced"]]
        return alerts

    def __iter__(self) -> Iterator[Packet]:
        with self._records.open("rb", buffering=0) as file:
            for night in sorted(self._nights.iterdir(), key=lambda path: int(path.name)):
                alerts = np.fromfile(night, _ALERT)
                for row in alerts[np.argsort(alerts["mjd"], kind="stable")].tolist():
                    mjd, number, source_id, sources, own, end, forced, forced_end, *rest = row
                    n_sources, n_forced, redshift = rest
                    file.seek(forced)
                    data = file.read(end - forced)
                    parts = (
                        _HEADER + _long(source_id) + data[own - forced :],
                        _array(n_sources, data[sources - forced : own - forced]),
                        _array(n_forced, data[: forced_end - forced]),
                        _long(number) + _optional(redshift),
                    )
                    yield Packet(mjd, f"plasticc:{number}", b"".join(parts))
